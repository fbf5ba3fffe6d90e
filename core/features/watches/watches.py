"""The ways to start a watch: `watch`, and the Watch button. And what a watch then rests on."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from uuid import UUID, uuid4

from core.base.browser import rules_of
from core.base.chat.channels import LOCAL, Channel, channel_by_id
from core.base.chat.events import Role
from core.base.chat.grammar import bad_usage
from core.base.chat.message import Block, Message, code, footnote, paragraph, say
from core.base.chat.outbox import revise
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, lock, one
from core.base.text.plain import count
from core.base.text.terms import words
from core.features.answers.claims import claims_in, factual
from core.features.answers.records import WATCH, AnswerRecord, send, store
from core.features.answers.verify import judged
from core.features.artifacts.records import find as find_artifact
from core.features.research.queries import Repeated, repeated_by
from core.features.watches import commands, messages, records
from core.features.watches.messages import controls, watch_fields
from core.features.watches.records import CONCLUSION, QUOTES, Conclusion, Watch, watches_where
from core.knowledge.evidence.sources import References
from core.knowledge.provenance import DOCUMENT, MEMORY, Loss, draw_on, standing_for

MOST_IN_A_CHANNEL = 2000
MOST_OF_A_MEMBER = 50

_MOST_CLAIMS = 5
_ENDED = "This watch has ended, because a source that it quoted was removed."
_SOURCE_GONE = "A document that this rests on is no longer in this channel."


async def watch(
    services: Services, request: Request, *, claim: str = "", report: int = 0, web: bool = False
) -> Result:
    if bool(claim) == bool(report):
        raise bad_usage(commands.WATCH, "watch needs either a claim or a report.")
    if report:
        return await watch_report(services, request, artifact=str(report), web=web)
    claims = factual(claims_in(claim), least_terms=2)
    if not 0 < len(claims) <= _MOST_CLAIMS:
        cause = f"A watch is on one to {_MOST_CLAIMS} sentences that each state a fact."
        remedy = "Write it like “Kestrel keeps logs for 180 days”. For a question, use research."
        raise Problem("no_claim", cause, f"{remedy} Its report has a Watch button.")
    if known := await _admit(request, _claim_key(claim), web=web):  # Before a model is paid.
        return known
    reply = await judged(services, request, claim, claims)
    others = tuple(button for button in reply.buttons if button.action != WATCH)
    verdict = await send(request, replace(reply, buttons=others))
    if verdict.problem:
        return verdict
    (shown,) = verdict.messages
    conclusion, asker = await records.of_verdict(request.db, request.channel.id, reply.id)
    started = await _start(services, request, conclusion, asker, shown, web=web)
    return replace(started, fields={**verdict.fields, **started.fields}, notes=verdict.notes)


async def watch_verdict(services: Services, request: Request, *, answer: str) -> Result:
    conclusion, asker = await records.of_verdict(request.db, request.channel.id, UUID(answer))
    return await _start(services, request, conclusion, asker)


async def watch_report(
    services: Services, request: Request, *, artifact: str, web: bool = False
) -> Result:
    report = await find_artifact(request.db, request.channel.id, int(artifact))
    conclusion = records.of_report(report)
    if not conclusion.held:
        cause = f"This {report.kind} cites nothing, so it has no evidence that could change."
        raise Problem("no_evidence", cause, "Watch a claim instead, with `watch CLAIM`.")
    return await _start(services, request, conclusion, report.author, web=web)


async def search_daily(request: Request, *, id: str) -> Result:
    watch = await records.find(request.db, request.channel, id)
    if request.person.key not in (watch.author, watch.asker):
        request.require(Role.MANAGER, "have someone else's watch searched for")
    await request.db.execute("UPDATE watches SET searchable = true WHERE id = %s", [watch.id])
    told = say(f"Watch {watch.id} is now checked against a daily web search too.")
    return answer(replace(told, place="thread"), **_fields(replace(watch, searchable=True)))


def _claim_key(claim: str) -> str:
    return "claim:" + hashlib.sha256(" ".join(words(claim)).encode()).hexdigest()


def _fields(watch: Watch) -> dict[str, object]:
    return {
        **watch_fields(watch),
        "citations": messages.cited_by(watch.conclusion.quotes).citations,
    }


async def _admit(request: Request, key: str, *, web: bool) -> Result | None:
    """The reply, if that is watched already. Raises Problem if there is no room for it."""
    same = "channel_id = %(channel)s AND key = %(key)s"
    for watch in await watches_where(request.db, same, channel=request.channel.id, key=key):
        if web and not watch.searchable:
            return await search_daily(request, id=str(watch.id))
        told = paragraph(f"This is watched already, as watch {watch.id}.")
        blocks = (told, footnote(messages.standing(watch)))
        message = Message(blocks=blocks, buttons=controls(watch), place="private")
        return answer(message, **_fields(watch))
    held = await one(
        request.db,
        "SELECT count(*) AS all, count(*) FILTER (WHERE author = %s) AS own FROM watches"
        " WHERE channel_id = %s",
        [request.person.key, request.channel.id],
    )
    remedy = "End one with `watches end`."
    if held["all"] >= MOST_IN_A_CHANNEL:
        raise Problem("too_many", f"A channel has at most {MOST_IN_A_CHANNEL:,} watches.", remedy)
    if held["own"] >= MOST_OF_A_MEMBER and request.person.role < Role.MANAGER:
        cause = f"A member has at most {MOST_OF_A_MEMBER} watches in a channel."
        raise Problem("too_many", cause, remedy)
    return None


async def _start(
    services: Services,
    request: Request,
    conclusion: Conclusion,
    asker: str,
    shown: Message | None = None,
    *,
    web: bool = False,
) -> Result:
    db, channel, author = request.db, request.channel, request.person.key
    key = f"report:{conclusion.report}" if conclusion.report else _claim_key(conclusion.title)
    await lock(db, "watches", channel.id)
    if known := await _admit(request, key, web=web):
        return known
    message = shown or Message(blocks=(), place="thread", key=f"{records.OWN_MESSAGE}{uuid4()}")
    answer_id = await _ground(services, db, channel, author, str(message.key), conclusion)
    # The question of a report that cites a page was put to the web by whoever asked it.
    web = web or bool(conclusion.report and conclusion.of_pages)
    row = await one(
        db,
        "INSERT INTO watches (channel_id, key, author, asker, answer_id, message_key, conclusion,"
        " searchable) VALUES (%s, %s, %s, %s, %s, %s, %s, %s) RETURNING id",
        [channel.id, key, author, asker, answer_id, message.key, CONCLUSION.dump(conclusion), web],
    )
    await db.execute(
        "UPDATE watch_chores SET before_watch = %s WHERE id = ANY (ARRAY("
        " SELECT id FROM watch_chores WHERE channel_id = %s AND kind = 'news'"
        " AND before_watch IS NULL FOR UPDATE SKIP LOCKED))",
        [row["id"], channel.id],
    )
    await records.start_daily_visits(db, channel)
    started = await records.find(db, channel, str(row["id"]))
    blocks = (*message.blocks, *await _promise(request, started, named=not shown))
    message = replace(message, blocks=blocks, buttons=(*message.buttons, *controls(started)))
    if request.origin and not conclusion.quotes:
        message = await messages.search_offer(db, message, started)
    return answer(message, **_fields(started))


async def _promise(request: Request, watch: Watch, *, named: bool) -> list[Block]:
    pages = len({each.url for each in watch.conclusion.of_pages})
    against, remark = ["new items", "documents"], ""
    if not (await rules_of(request.db, request.channel.id)).on:
        remark = " The web is off in this channel."
    else:
        against += [count(pages, "cited page")] * bool(pages) + ["a web search"] * watch.searchable
        if not watch.searchable:
            remark = " Nothing is sent to a search engine unless you ask for that."
    if len(watch.conclusion.quotes) == records.MOST_QUOTES:
        remark += f" Only the first {records.MOST_QUOTES} quotes are watched."
    listed = f"{', '.join(against[:-1])} and {against[-1]}"
    subject = (
        [": ", messages.title_of(watch)]
        if named
        else [". I will say here if the evidence changes."]
    )
    told = " I will say here if the evidence changes." * named
    blocks: list[Block] = [
        paragraph(messages.WATCHING, *subject),
        footnote(f"Watch {watch.id} is checked against {listed}.{remark}{told}"),
    ]
    if request.origin is None and request.channel.platform == LOCAL:
        blocks.append(footnote("Nothing runs by itself here. Use ", code("watches check"), "."))
    return blocks


# What a watch rests on.


async def _ground(
    services: Services,
    db: Connection,
    channel: Channel,
    author: str,
    key: str,
    conclusion: Conclusion,
) -> UUID:
    """The answer that a watch goes with."""
    # A report keeps its question when a document goes, and so may its watch.
    goes_with = Repeated()
    if not conclusion.report:
        goes_with = await repeated_by(services, db, channel, conclusion.title)
    answer_id = uuid4()
    record = AnswerRecord(
        turn=None,
        references=References(),
        memories=goes_with.memories,
        entries=[each.origin for each in goes_with.documents if each.origin],
        rests_on=[QUOTES(answer_id), *conclusion.reports],
        if_withdrawn=_ENDED,
    )
    today = await records.all_standing_for(db, channel, conclusion.documents)
    if (
        today is None
        or not await store(db, channel, author, record, answer_id=answer_id, key=key)
        or await draw_on(db, channel, QUOTES(answer_id), today.values())
    ):
        raise Problem("source_changed", _SOURCE_GONE, "Verify or research it again.")
    return answer_id


async def follow_new_versions(services: Services, channel: Channel) -> None:
    """A report that was challenged has a new conclusion, and the old one is of no more use."""
    async with services.database.connection() as db:
        for behind in await watches_where(
            db,
            "channel_id = %(channel)s AND (conclusion ->> 'version')::integer <"
            " (SELECT latest FROM artifacts WHERE id = (conclusion ->> 'report')::bigint)",
            channel=channel.id,
        ):
            async with db.transaction():
                await _renew(services, db, channel, behind)


async def withdraw(db: Connection, loss: Loss) -> bool:
    """The watch goes on with what is left, if anything is."""
    which = "answer_id = %(answer)s::uuid FOR NO KEY UPDATE"
    for watch in await watches_where(db, which, answer=loss.key):
        left = await _without(db, watch, loss.ids(DOCUMENT, MEMORY))
        if not left.held:
            return True
        query = "UPDATE watches SET conclusion = %s WHERE id = %s"
        await db.execute(query, [CONCLUSION.dump(left), watch.id])
        news = "goes on without a source that was removed."
        await revise(db, loss.channel_id, watch.message_key, messages.notice(watch, news))
    return False


async def _renew(services: Services, db: Connection, channel: Channel, watch: Watch) -> None:
    try:
        conclusion = records.of_report(
            await find_artifact(db, channel.id, watch.conclusion.report or 0)
        )
        answer_id = await _ground(
            services, db, channel, watch.author, watch.message_key, conclusion
        )
    except Problem:
        return  # The report or one of its documents has just gone.
    query = "UPDATE watches SET conclusion = %s, answer_id = %s WHERE id = %s"
    await db.execute(query, [CONCLUSION.dump(conclusion), answer_id, watch.id])
    await db.execute("UPDATE answers SET message_keys = '{}' WHERE id = %s", [watch.answer_id])


async def _without(db: Connection, watch: Watch, lost: set[int]) -> Conclusion:
    conclusion, channel = watch.conclusion, await channel_by_id(db, watch.channel_id)
    today = await standing_for(db, channel, conclusion.documents)
    # One may be an older version of one that was lost.
    kept = tuple(sorted(old for old, new in today.items() if lost.isdisjoint((old, new))))
    said = conclusion.title  # A verdict is withdrawn with any of its sources.
    if conclusion.report:
        with suppress(Problem):  # It was deleted. If not, it has lost the documents by now.
            report = await find_artifact(db, channel.id, conclusion.report, conclusion.version)
            said = records.of_report(report).said
    quotes = tuple(each for each in conclusion.quotes if not each.origin or each.origin in kept)
    return replace(conclusion, said=said, quotes=quotes, documents=kept)
