"""The weekly brief: asked for now, or posted at its slot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, pairwise
from uuid import UUID, uuid4

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.layout.tidy import words
from core.base.chat.message import (
    Block,
    Bullets,
    Message,
    Title,
    bold,
    code,
    footnote,
    link,
    paragraph,
    say,
    text,
    whisper,
)
from core.base.chat.outbox import post
from core.base.chat.request import Request, Result, answer
from core.base.chat.slots import OFF, next_slot, slots_in_words
from core.base.errors import Problem
from core.base.models.chat import Payer
from core.base.outside import exports
from core.base.services import Services
from core.base.store.database import Connection, first, rows
from core.base.store.jobs import Jobs
from core.base.text.links import masked
from core.base.text.plain import count, shorten
from core.features.answers.records import AnswerRecord, store
from core.features.answers.verdicts import LABELS
from core.features.artifacts.records import ARTIFACT, Artifact, search
from core.features.digest.cards import COMPARISON
from core.features.gaps.gaps import link_to, open_gaps, sort_out
from core.features.research.challenge.revision import disputes_in
from core.features.research.writeup import MISSING_HEADINGS
from core.features.watches import records
from core.features.watches.messages import sides_of, title_of, what_changed
from core.features.watches.records import all_standing_for, of_report, watches_where
from core.knowledge.evidence.sources import References
from core.knowledge.memory.preferences import timetable_of
from core.knowledge.provenance import standing_for, words_of

WEEK = timedelta(days=7)

_LINE_CHARS = 220
_MOST_READ = 200
_VOTES_COUNT_FOR = timedelta(days=30)
_LEAST_IGNORED = 3
_OPEN = (LABELS["not_found"], LABELS["mixed"], LABELS["unjudged"])

_HEADINGS = {
    "changed": "What changed",
    "conclusions": "Conclusions",
    "saves": "Saved",
    "gaps": "Asked, and not answered",
    "open_questions": "Open questions",
    "ignored_sources": "Sources that only bring ignored cards",
}
_LINES_SHOWN = 4
_OVERTAKEN = " · the evidence has changed since"
_EXAMPLE = "brief fridays 16:00"
_HOW = f"Name one day and a time, as in `{_EXAMPLE}`."
_WITHDRAWN = "This brief was withdrawn, because something that it repeated was erased."


@dataclass(frozen=True, slots=True, kw_only=True)
class BriefLine:
    text: str
    url: str | None = None
    people: Sequence[str] = ()  # What the brief is withdrawn with: these people's words,
    answers: Sequence[UUID] = ()  # these answers,
    report: int | None = None  # this report,
    documents: Sequence[int] = ()  # and these documents.


async def brief(services: Services, request: Request, *, when: str = "") -> Result:
    db, channel = request.db, request.channel
    if when.lower() in OFF:
        await records.drop_timer(db, channel.id, "brief")
        await db.execute("DELETE FROM brief_schedules WHERE channel_id = %s", [channel.id])
        return answer(say("The weekly brief is off."), schedule=None, next=[])
    if when:
        return await _schedule(request, when, services.clock())
    slot = await first(db, "SELECT * FROM brief_schedules WHERE channel_id = %s", [channel.id])
    sections = await _learned_in(services, db, channel)
    written = await _brief_message(db, channel, sections) or whisper(
        "There is nothing to tell this week."
    )
    small_print = (
        footnote(f"It comes every week: {slot['written']}")
        if slot
        else footnote("To get this every week: ", code(_EXAMPLE))
    )
    return answer(
        replace(written, blocks=(*written.blocks, small_print)),
        **{name: [{"text": x.text, "url": x.url} for x in sections[name]] for name in sections},
        schedule=slot and slot["written"],
    )


async def post_brief(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    """The brief and its next slot commit together. Any number of missed slots make one brief."""
    now = services.clock()
    async with services.database.transaction() as db:
        query = "SELECT * FROM brief_schedules WHERE channel_id = %s"
        if not await records.is_due(db, channel_id, "brief", now):
            return
        channel, slot = await channel_by_id(db, channel_id), await first(db, query, [channel_id])
        assert slot  # It goes together with the timer, which is held.
        await records.set_timer(db, channel, "brief", next_slot(slot["cron"], slot["zone"], now))
        if await records.is_open(db, channel_id) and (
            written := await _brief_message(db, channel, await _learned_in(services, db, channel))
        ):
            await post(db, channel_id, written)


async def _schedule(request: Request, when: str, now: datetime) -> Result:
    db, channel = request.db, request.channel
    try:
        cron, zone, slots, notes = await timetable_of(request, when, now)
    except Problem as problem:
        if problem.code != "bad_schedule":
            raise
        # The usual remedy offers daily times, which a brief refuses.
        raise Problem(problem.code, problem.cause, _HOW) from problem
    if any(later.date() - slot.date() != timedelta(days=7) for slot, later in pairwise(slots)):
        raise Problem("bad_schedule", "The brief comes once a week.", _HOW)
    await records.set_timer(db, channel, "brief", slots[0])
    await db.execute(
        "INSERT INTO brief_schedules VALUES (%s, %s, %s, %s, %s) ON CONFLICT (channel_id)"
        " DO UPDATE SET (written, cron, zone, author) ="
        " (excluded.written, excluded.cron, excluded.zone, excluded.author)",
        [channel.id, when, cron, zone, request.person.key],
    )
    blocks = (
        paragraph("The weekly brief is on: ", bold(when)),
        footnote(f"Next, in {zone}: {slots_in_words(slots[:1])}"),
    )
    fields = {"schedule": when, "zone": zone, "next": slots}
    return Result(messages=(Message(blocks=blocks),), fields=fields, notes=notes)


async def _brief_message(
    db: Connection, channel: Channel, sections: Mapping[str, Sequence[BriefLine]]
) -> Message | None:
    """None for a week with nothing to tell."""
    if not (shown := [line for lines in sections.values() for line in lines[:_LINES_SHOWN]]):
        return None
    key = f"brief:{uuid4()}"
    today = await all_standing_for(db, channel, {each for line in shown for each in line.documents})
    people = {words_of(channel.workspace, each) for line in shown for each in line.people}
    record = AnswerRecord(
        turn=None,
        references=References(),
        earlier=list({each for line in shown for each in line.answers}),
        entries=(today or {}).values(),
        rests_on=people | {ARTIFACT(line.report) for line in shown if line.report},
        if_withdrawn=_WITHDRAWN,
    )
    # It is the channel's, so it has no author with whom it would go.
    if today is None or not await store(db, channel, "", record, answer_id=uuid4(), key=key):
        cause = "A document was removed while I was writing the brief."
        raise Problem("source_changed", cause, "Ask again.")
    blocks: list[Block] = [Title("What we learned this week")]
    for name, lines in sections.items():
        items = [text(link(line.text, line.url)) for line in lines[:_LINES_SHOWN]]
        items += [text(f"and {len(lines) - _LINES_SHOWN:,} more")] * (len(lines) > _LINES_SHOWN)
        blocks += [paragraph(bold(_HEADINGS[name])), Bullets(tuple(items))] if lines else []
    return Message(blocks=tuple(blocks), place="channel", key=key)


# What a channel learned in the last week, section by section.


async def _learned_in(
    services: Services, db: Connection, channel: Channel
) -> dict[str, list[BriefLine]]:
    overtaken = await _overtaken(db, channel)
    settled, unsettled = await _answers(db, channel, overtaken)
    concluded, disputed, missing = await _reports(db, channel, overtaken)
    sections = {
        "changed": [*await _changed(db, channel), *await _outdating(db, channel), *disputed],
        "conclusions": [*concluded, *settled],
        "saves": await _saves(db, channel),
        "gaps": await _unanswered(services, db, channel),
        "open_questions": [*unsettled, *missing],
        "ignored_sources": await _ignored_sources(db, channel),
    }
    seen = await standing_for(
        db, channel, {d for x in chain(*sections.values()) for d in x.documents}
    )
    return {
        name: [each for each in lines if seen.keys() >= set(each.documents)]
        for name, lines in sections.items()
    }


async def _unanswered(services: Services, db: Connection, channel: Channel) -> list[BriefLine]:
    notes = await sort_out(services, db, Payer(channel))
    return [BriefLine(text=note) for note in notes] + [
        BriefLine(
            text=f"{shorten(gap.question, _LINE_CHARS)} ({gap.how_often})",
            url=await link_to(services, channel, gap.askings[-1]),
            people=[gap.askings[0]["author"]],
            answers=[gap.askings[0]["answer_id"]],
        )
        for gap in await open_gaps(db, channel)
        if gap.askings[-1]["created_at"] > datetime.now(UTC) - WEEK
    ]


async def _overtaken(db: Connection, channel: Channel) -> set[str]:
    """The ids of the week's verdicts and reports that a correction or an alert has followed."""
    found = await rows(
        db,
        """
        WITH concluded AS (
            SELECT id::text, 'answer:' || id AS message_key, question AS title, NULL AS report,
                created_at
            FROM answers WHERE channel_id = %(channel)s AND claims <> '{}'
            UNION ALL
            SELECT id::text, message_key, NULL, id::text, own.created_at FROM artifacts
            JOIN artifact_versions own ON (artifact_id, version) = (id, latest)
            LEFT JOIN artifact_copies USING (artifact_id, version) WHERE channel_id = %(channel)s)
        SELECT id FROM concluded WHERE created_at > now() - %(week)s AND (
            message_key IN (SELECT message_key FROM corrections WHERE channel_id = %(channel)s)
            OR EXISTS (
                SELECT FROM watches JOIN alerts ON watch_id = watches.id
                WHERE channel_id = %(channel)s AND alerts.created_at > concluded.created_at
                    AND (conclusion ->> 'title' = title OR conclusion ->> 'report' = report)))
        """,
        {"channel": channel.id, "week": WEEK},
    )
    return {row["id"] for row in found}


async def _answers(
    db: Connection, channel: Channel, overtaken: set[str]
) -> tuple[list[BriefLine], list[BriefLine]]:
    """Verdicts that settle a claim, and the others."""
    found = await rows(
        db,
        """
        SELECT * FROM (
            SELECT DISTINCT ON (lower(question)) id, author, question, answer, created_at,
                ARRAY(SELECT entry_id FROM provenance WHERE (kind, key, source_kind)
                    = ('answer', answers.id::text, 'document')) AS documents
            FROM answers WHERE channel_id = %s AND created_at > now() - %s AND question <> ''
                AND claims <> '{}'
            ORDER BY lower(question), created_at DESC) latest
        ORDER BY created_at DESC LIMIT %s
        """,
        [channel.id, WEEK, _MOST_READ],
    )
    settled, unsettled = list[BriefLine](), list[BriefLine]()
    for row in found:
        said = shorten(f"{row['answer']}: {row['question']}", _LINE_CHARS)
        line = BriefLine(
            text=said + _OVERTAKEN * (str(row["id"]) in overtaken),
            people=[row["author"]],
            answers=[row["id"]],
            documents=row["documents"],
        )
        (settled if row["answer"] not in _OPEN else unsettled).append(line)
    return settled, unsettled


async def _reports(
    db: Connection, channel: Channel, overtaken: set[str]
) -> tuple[list[BriefLine], list[BriefLine], list[BriefLine]]:
    """What each concluded, its latest dispute, and the first thing that it could not find."""
    concluded, disputed, missing = list[BriefLine](), list[BriefLine](), list[BriefLine]()
    for report in await search(db, channel.id, "", _MOST_READ):
        if report.kind != "report" or report.created_at < datetime.now(UTC) - WEEK:
            continue
        conclusion = of_report(report)
        said = conclusion.said
        if conclusion.title not in said:
            title = shorten(conclusion.title, 100)
            said = f"{title}{':' * title[-1:].isalnum()} {said}"
        line = partial(_from_report, report, conclusion.documents)
        concluded.append(line(said, _OVERTAKEN * (str(report.id) in overtaken)))
        for claim, against in disputes_in(report.document)[-1:]:
            disputed.append(
                line(f"“{shorten(claim, _LINE_CHARS // 2)}” is challenged by {against}")
            )
        missing += map(line, _gaps(report)[:1])
    return concluded, disputed, missing


def _from_report(
    report: Artifact, documents: Sequence[int], said: str, mark: str = ""
) -> BriefLine:
    text = f"{shorten(said, _LINE_CHARS)} (report {report.id}){mark}"
    return BriefLine(text=text, people=[report.author], report=report.id, documents=documents)


def _gaps(report: Artifact) -> list[str]:
    headings = [exports.Heading(each) for each in MISSING_HEADINGS]
    return [
        " ".join(words(each.text) for each in item)
        for block, following in pairwise(report.document.blocks)
        if block in headings and isinstance(following, exports.Bullets)
        for item in following.items
    ]


async def _changed(db: Connection, channel: Channel) -> list[BriefLine]:
    """Each watch's latest alert."""
    alerted = "id IN (SELECT watch_id FROM alerts WHERE created_at > now() - %(week)s)"
    watches = await watches_where(
        db, f"channel_id = %(id)s AND {alerted}", id=channel.id, week=WEEK
    )
    latest = [
        (watch, alert) for watch in watches for alert in (await records.alerts_of(db, watch))[-1:]
    ]
    return [
        BriefLine(
            text=f"{title_of(watch).rstrip('.')}: {what_changed(alert.changes[0])}",
            people=[watch.asker],
            answers=[alert.answer_id],
            documents=[side.origin for side in sides_of(alert.changes) if side.origin],
        )
        for watch, alert in sorted(latest, key=lambda pair: -pair[1].id)
    ]


async def _outdating(db: Connection, channel: Channel) -> list[BriefLine]:
    """The cards that outdated what the team holds. A line repeats no word of that."""
    found = await rows(
        db,
        """
        SELECT coalesce(nullif(title, ''), left(text, 100)) AS title, url, posted_at,
            comparisons.content
        FROM comparisons JOIN cards ON (cards.channel_id, cards.id) = (comparisons.channel_id, card_id)
        JOIN items ON items.id = item_id
        WHERE cards.channel_id = %s AND posted_at > now() - %s AND removed_by IS NULL
            AND items.author IS NULL
        ORDER BY posted_at DESC, cards.id
        """,
        [channel.id, WEEK],
    )
    return [
        BriefLine(
            text=f"“{shorten(row['title'], _LINE_CHARS)}” {compared.reach}"
            f" (as of {row['posted_at'].date()})",
            url=row["url"],
        )
        for row in found
        if (compared := COMPARISON.load(row["content"])).outdates
        and compared.holding.kind != "card"
    ]


async def _saves(db: Connection, channel: Channel) -> list[BriefLine]:
    found = await rows(
        db,
        """
        SELECT coalesce(nullif(title, ''), left(text, 100)) AS title, url
        FROM votes JOIN cards ON (cards.channel_id, cards.id) = (votes.channel_id, card_id)
        JOIN items ON items.id = item_id
        WHERE votes.channel_id = %s AND saved AND removed_by IS NULL AND voted_at > now() - %s
            AND items.author IS NULL
        GROUP BY items.id ORDER BY count(*) DESC, max(voted_at) DESC
        """,
        [channel.id, WEEK],
    )
    return [BriefLine(text=shorten(row["title"], _LINE_CHARS), url=row["url"]) for row in found]


async def _ignored_sources(db: Connection, channel: Channel) -> list[BriefLine]:
    found = await rows(
        db,
        """
        SELECT coalesce(nullif(sources.name, ''), address) AS name, count(DISTINCT card_id) AS cards
        FROM votes JOIN cards ON (cards.channel_id, cards.id) = (votes.channel_id, card_id)
        JOIN items ON items.id = item_id JOIN sources ON sources.id = items.source_id
        JOIN subscriptions followed
            ON (followed.channel_id, followed.source_id) = (votes.channel_id, sources.id)
        WHERE votes.channel_id = %s AND voted_at > now() - %s GROUP BY sources.id
        HAVING NOT bool_or(saved) AND count(DISTINCT card_id) >= %s ORDER BY cards DESC, name
        """,
        [channel.id, _VOTES_COUNT_FOR, _LEAST_IGNORED],
    )
    return [
        BriefLine(text=f"{masked(row['name'])}: {count(row['cards'], 'card')} ignored, none saved")
        for row in found
    ]
