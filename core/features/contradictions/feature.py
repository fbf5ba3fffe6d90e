"""`docs check`, and the check that a new or changed document gets by itself."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.layout.markdown import to_markdown
from core.base.chat.message import (
    Block,
    File,
    Message,
    Quote,
    bold,
    footnote,
    link,
    paragraph,
    say,
    text,
)
from core.base.chat.outbox import post
from core.base.chat.request import Request, Result, answer, with_notes
from core.base.chat.router import Feature
from core.base.errors import Problem
from core.base.models.budgets import budgets_of
from core.base.runs.run import Graph, OneStep, Run, start
from core.base.services import Services
from core.base.store.database import Connection, one
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import count, shorten
from core.features.contradictions import commands, records
from core.features.contradictions.check import PURPOSE, Check
from core.features.contradictions.records import Conflict, documents_of
from core.knowledge.documents.catalog import find_readable, select_own
from core.knowledge.evidence.lines import Line
from core.knowledge.evidence.sources import citations
from core.knowledge.provenance import POST, Kind, Loss, draw_on

log = logging.getLogger(__name__)

CHECK_NEW = Job("contradictions.check_new")
LISTING = Kind("contradictions")  # A run's result.

MOST_SHOWN = 3
# For what nobody asked for. `docs check` does the rest.
ARRIVAL_TOKENS = 60_000
DAILY_TOKENS = 250_000  # for a channel
DAILY_NOTICES = 3
_ARRIVAL_DOCUMENTS = 200
_NOTICE = "contradictions:new:"
_NAME_CHARS = 160
_NO_MODEL = (
    "No chat model is set up, so I looked only for differing figures in near-identical sentences."
)

_USED_TODAY = """
    SELECT coalesce(sum(input_tokens + output_tokens), 0) AS workspace,
        coalesce(sum(input_tokens + output_tokens) FILTER (WHERE channel_id = %(id)s), 0) AS channel, (
            SELECT count(*) FROM outbox WHERE channel_id = %(id)s AND starts_with(key, %(notice)s)
                AND created_at >= date_trunc('day', now())) AS notices
    FROM model_calls JOIN channels ON channels.id = channel_id
    WHERE workspace = %(workspace)s AND purpose = %(purpose)s AND run_id IS NULL
        AND called_at >= date_trunc('day', now())
"""


def feature(services: Services) -> Feature:
    build = OneStep("check", partial(_check, services))
    graph = Graph(name="contradictions", version=1, build=build, on_stop=partial(_report, services))
    return Feature(
        commands={commands.CHECK: partial(_start, services, graph), commands.DISMISS: _dismiss},
        jobs={CHECK_NEW: partial(_check_new, services)},
        graphs=(graph,),
        on_new_documents=_defer,
        withdrawers={records.CONTRADICTION: records.withdraw, LISTING: _withdraw_listing},
    )


async def _start(services: Services, graph: Graph, request: Request, *, name: str = "") -> Result:
    named = request.db, services.connectors, request.channel, name
    try:
        ids = (await select_own(*named)).document_ids if name else []
    except Problem as problem:
        if problem.code != "not_allowed":  # That one was shared with this channel.
            raise
        ids = [(await find_readable(*named))["document_id"]]
    if name and not ids:
        raise Problem("not_found", "That link has brought no documents.", "Try docs sync.")
    title = "Checking documents against each other"
    return await start(request, graph, title=title, input={"documents": ids}, dedupe=str(ids))


async def _dismiss(request: Request, *, id: int) -> Result:
    query = "UPDATE contradictions SET dismissed = true WHERE id = %s AND channel_id = %s"
    if not (await request.db.execute(query, [id, request.channel.id])).rowcount:
        raise Problem("not_found", f"This channel has no pair {id}.", "docs check lists them.")
    return answer(say(f"Dismissed pair {id}, until one of its lines changes."), dismissed=id)


async def _check(services: Services, run: Run) -> None:
    tokens, named = (await run.budget()).tokens, set(run.input["documents"])
    check = Check(services=services, channel=run.channel, tokens=tokens, documents=named, run=run)
    await _report(services, run, await check.go())


async def _report(services: Services, run: Run, problem: Problem | None = None) -> None:
    by_model, key = services.models.available, f"contradictions:{run.id}"
    notes = [f"Used {await run.usage()}." if by_model else _NO_MODEL]
    if problem and problem.code == "over_budget":
        notes, problem = [*notes, f"{problem.cause} {problem.remedy}"], None
    async with run.transaction() as db:
        channel = await channel_by_id(db, run.channel.id)  # Who reads it may have changed.
        sections = await records.sections_of(db, channel, by_model=by_model)
        every = {each.document_id for each in sections}
        own = set(run.input["documents"]) or every
        found = await records.conflicts_in(db, channel, sections, by_model=by_model)
        found = [each for each in found if own & documents_of(each.sides)]
        # The result first, so that a withdrawal waits for a run that is posting it.
        await draw_on(db, channel, LISTING(run.id), _quoted(found))
        found = await _telling(db, channel, key, found)
        if left := sum(not each.checked for each in sections if each.document_id in own):
            notes.append(f"{count(left, 'section')} left unchecked. To go on, ask again.")
        headline = f"I found {_counted(found, by_model)}{' so far' * bool(left)}."
        if len(every) < 2:
            headline = "It takes two documents to compare. Add some with docs add."
        result = Result(
            messages=(_message(headline, found, key, file=bool(found)),),
            fields={"conflicts": list(map(_described, found)), "unchecked": left},
            notes=tuple(notes),
            problem=problem,
        )
        await run.set_result(result, db)


async def _withdraw_listing(db: Connection, loss: Loss) -> bool:
    await db.execute("UPDATE runs SET result = NULL WHERE id = %s", [int(loss.key)])
    return True


async def _defer(db: Connection, jobs: Jobs, owner_id: int, document_ids: Sequence[int]) -> None:
    ids = " ".join(map(str, document_ids[:_ARRIVAL_DOCUMENTS]))
    await jobs.defer(db, CHECK_NEW, lock=f"contradictions:{owner_id}", channel_id=owner_id, ids=ids)


async def _check_new(services: Services, jobs: Jobs, *, channel_id: int, ids: str) -> None:
    by_model = services.models.available
    async with services.database.connection() as db:
        channel = await channel_by_id(db, channel_id)
        budgets = await budgets_of(db, channel.workspace, services.models.budgets)
        whose = {"id": channel_id, "workspace": channel.workspace}
        used = await one(db, _USED_TODAY, whose | {"purpose": PURPOSE, "notice": _NOTICE})
    # Digests keep at least half of what is set aside for scheduled work.
    share = budgets.workspace_tokens * budgets.digest_percent // 200
    tokens = min(ARRIVAL_TOKENS, DAILY_TOKENS - used["channel"], share - used["workspace"])
    if used["notices"] >= DAILY_NOTICES or (by_model and tokens <= 0):
        return
    documents = set(map(int, ids.split()))
    check = Check(services=services, channel=channel, tokens=tokens, documents=documents)
    try:
        problem = await check.go()
    except Problem as failure:
        problem = failure
    if problem:
        log.warning("New documents are left to docs check. %s", problem.cause)
    async with services.database.transaction() as db:
        channel, key = await channel_by_id(db, channel_id), f"{_NOTICE}{secrets.token_hex(8)}"
        sections = await records.sections_of(db, channel, by_model=by_model)
        found = await records.conflicts_in(db, channel, sections, by_model=by_model)
        if found := await _telling(db, channel, key, [each for each in found if not each.told]):
            headline = f"In new or changed documents, I found {_counted(found, by_model)}."
            message = _message(headline, found, key, file=len(found) > MOST_SHOWN)
            notes = [_NO_MODEL] * (not by_model)
            notes += ["docs check looks at the rest."] * any(not s.checked for s in sections)
            await post(db, channel_id, with_notes(replace(message, place="channel"), notes))


# Showing the pairs.


def _quoted(conflicts: Sequence[Conflict]) -> set[int]:
    return documents_of([side for each in conflicts for side in each.sides])


async def _telling(
    db: Connection, channel: Channel, key: str, conflicts: Sequence[Conflict]
) -> list[Conflict]:
    """Those that the message with this key may show. It is withdrawn with any of their documents."""
    gone = await draw_on(db, channel, POST(key), _quoted(conflicts))
    query = "UPDATE contradictions SET told = true WHERE id = ANY (%s::bigint[]) AND NOT told"
    await db.execute(query, [[each.id for each in conflicts]])
    return [each for each in conflicts if gone.isdisjoint(documents_of(each.sides))]


def _described(conflict: Conflict) -> dict[str, object]:
    cited = zip(citations(conflict.sides), conflict.sides, strict=True)
    return {"id": str(conflict.id), "citations": [asdict(c) | {"lead": s.lead} for c, s in cited]}


def _counted(conflicts: Sequence[Conflict], by_model: bool) -> str:
    noun = "contradiction" if by_model else "possible contradiction"
    return count(len(conflicts), noun) if conflicts else f"no {noun}"


def _message(headline: str, conflicts: Sequence[Conflict], key: str, *, file: bool) -> Message:
    pairs: list[list[Block]] = [
        [paragraph(bold(f"Pair {each.id}")), *map(_quote, each.sides)] for each in conflicts
    ]
    shown = [block for pair in pairs[:MOST_SHOWN] for block in pair]
    shown += [footnote(f"The file has all {len(pairs):,}.")] * (len(pairs) > MOST_SHOWN)
    shown += [footnote("If a pair is no contradiction: docs dismiss NUMBER")] * bool(pairs)
    whole = Message(blocks=(paragraph(headline), *(block for pair in pairs for block in pair)))
    files = (File("contradictions.md", to_markdown(whole).encode()),) * file
    return Message(blocks=(paragraph(headline), *shown), files=files, key=key)


def _quote(line: Line) -> Quote:
    source = line.excerpt
    place = "".join(
        f", {shorten(each, _NAME_CHARS)}" for each in (source.where, source.dated) if each
    )
    name = link(shorten(source.source, _NAME_CHARS), source.url)
    return Quote(" … ".join(filter(None, (line.lead, line.text))), text(name, place))
