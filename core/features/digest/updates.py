"""Draft an update: a draft for each outdated document, and a run that writes it back on approval."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count as counting

from core.base.chat.message import link, say
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.outside.connectors import CHANGED
from core.base.runs.records import deliver, record_of
from core.base.runs.run import Graph, Run, start
from core.base.services import Services
from core.base.store.database import Connection
from core.base.text.plain import count, shorten
from core.features.actions import catalog
from core.features.actions.builtin.pages import edit_page
from core.features.actions.calls import ProposedCall, act, begin
from core.features.actions.records import CALLS, fields_of
from core.features.actions.toolbox import refusal
from core.features.artifacts.artifacts import Output, present_artifact
from core.features.artifacts.layout import to_markdown
from core.features.digest.cards import Comparison
from core.features.digest.conflicts import conflict_on
from core.features.digest.drafts import Draft, draft_message, drafted, save_draft
from core.features.digest.holdings import still_held
from core.knowledge.documents.markup import diff_of
from core.knowledge.documents.pages import (
    fingerprint,
    not_writable,
    placed,
    sync_page,
    writable_page,
)
from core.knowledge.evidence.sources import Citation
from core.knowledge.provenance import draw_on

_FILE = Output("md")


async def draft_update(services: Services, graph: Graph, request: Request, card: str) -> Result:
    db, payer = request.db, Payer(request.channel, request.person)
    shown, item, every = await conflict_on(request, card)
    await request.progress("Drafting the update…")
    by_holding: dict[tuple[str, int], list[Comparison]] = {}
    for pair in (pair for pair in every.pairs if pair.outdates):
        by_holding.setdefault((pair.holding.kind, pair.holding.id), []).append(pair)
    blanks = (Draft(card=shown.id, title=shown.title, pairs=(*p,)) for p in by_holding.values())
    drafts = await asyncio.gather(*(drafted(services, payer, e, item.text) for e in blanks))
    results = [
        await _offer(services, graph, request, draft, item.text)
        for draft in drafts
        if draft and await _is_held(db, payer, draft)
    ]
    if not results:
        cause = f"Since this card was made, {every.our_name} has changed."
        raise Problem("outdated", cause, "Use Verify to check the item against what it says now.")
    return replace(_joined(results), final=partial(_at_the_end, results))


async def _is_held(db: Connection, payer: Payer, draft: Draft) -> bool:
    every = Comparison.of(draft.pairs)
    return every is not None and await still_held(db, payer.channel, every) == every


async def _offer(
    services: Services, graph: Graph, request: Request, draft: Draft, item: str
) -> Result:
    db, channel, (pair, after) = request.db, request.channel, draft.lines[0]
    run, remark = Result(), ""
    try:
        if await _may_write(services, request, draft):
            run = await start(
                request,
                graph,
                title=f"Update after “{shorten(draft.title, 120)}”",
                input={"page": pair.ours.url},
                dedupe=f"{draft.card} {pair.ours.url}",
                data={"draft": draft, "item": item},
            )
            await draw_on(db, channel, CALLS(run.fields["run"]), [pair.holding.id])
    except Problem as problem:
        remark = f"I cannot write it back. {problem}"
    saved = await save_draft(db, Payer(channel, request.person), request.person.key, draft)
    # The command line writes no file unasked.
    attached = _FILE if request.origin and not run.final else None
    message = draft_message(draft, saved, remark)
    presented = await present_artifact(services, db, saved, message, attached)
    sides = enumerate((pair.ours, pair.theirs), 1)
    fields = {
        "artifact": str(saved.id),
        "before": pair.ours.quote,
        "after": after,
        "draft": to_markdown(saved.document),
        "citations": [Citation(n, side.source, side.where, side.quote) for n, side in sides],
        "approval": None,
    }
    # The request's card stands in for the run's progress message.
    under_way = [each for each in run.messages if each.place == "private"]
    messages, notes = under_way or [presented.message], (*draft.notes, *presented.notes)
    return Result(messages=(*messages,), fields=fields, notes=notes, final=run.final)


async def _may_write(services: Services, request: Request, draft: Draft) -> bool:
    """Raises Problem where its source can be written to, but not for this person."""
    pair, channel_id = draft.pairs[0], request.channel.id
    if not (pair.holding.kind == "document" and pair.ours.url and any(draft.wording)):
        return False
    if not await writable_page(services, channel_id, pair.ours.url):
        return False
    tool = await catalog.find(services, channel_id, edit_page.name)
    if refused := refusal(request.person, tool):
        raise refused
    return True


def _joined(results: list[Result]) -> Result:
    return Result(
        messages=tuple(message for each in results for message in each.messages),
        fields={**results[0].fields, "updates": [each.fields for each in results]},
        notes=tuple(dict.fromkeys(note for each in results for note in each.notes)),
    )


async def _at_the_end(results: list[Result], db: Connection) -> Result:
    """For the command line, once each run has made its request."""
    ends = []
    for each in results:
        run = await each.final(db) if each.final else Result()
        fields = {**each.fields, "approval": run.fields.get("approval")}
        notes = (*each.notes, *run.notes, *[str(run.problem)] * bool(run.problem))
        ends.append(Result(messages=(*each.messages, *run.messages), fields=fields, notes=notes))
    return _joined(ends)


async def write_back(services: Services, run: Run) -> None:
    """Every turn waits for an approval of its own, so it cannot spin."""
    for turn in map(str, counting()):
        if not (
            calls := await run.memo(turn, list[ProposedCall], partial(_calls, services, run, turn))
        ):
            break
        await run.set_result(Result(fields=fields_of(await begin(services, run, turn, calls[0]))))
        acted = await act(services, run, turn, calls[0])
        await run.set_result(Result(fields=fields_of(acted)))
        if acted.problem and not acted.approval:
            await _show(services, run, "refused", f"I cannot write it back. {acted.problem}", _FILE)
        elif url := (acted.output or {}).get("pull_request"):
            told = say("The file changes when ", link("the pull request", url), " is merged.")
            await run.post("opened", told)
        elif acted.status == "done":
            with suppress(Problem):  # It is written, and the hourly sync will come to it.
                if page := await writable_page(services, run.channel.id, run.input["page"]):
                    await sync_page(services, run.jobs, page)
        elif acted.status == "failed" and acted.problem and acted.problem.code == CHANGED:
            continue
        break


async def _calls(services: Services, run: Run, turn: str) -> list[ProposedCall]:
    """The edit for the page as it is now, if there is one. People are told what it leaves out."""
    url, earlier = run.input["page"], await run.load("draft", Draft)
    assert earlier
    try:
        if not (page := await writable_page(services, run.channel.id, url)):
            raise not_writable()
        await sync_page(services, run.jobs, page)
        read = await page.connector.read(page.id)
        if not read.markup:
            raise Problem("not_writable", "It is no text file.", "Change it at its source.")
        draft = await drafted(services, run.payer, earlier, await run.load("item", str) or "")
    except Problem as problem:
        await _show(services, run, turn, f"I cannot write it back. {problem}", _FILE)
        return []
    if not draft:
        await run.post(turn, say("The page has changed, and no longer has the outdated lines."))
        return []
    await run.save("draft", draft)
    markup, left_out = read.markup, list[Comparison]()
    for pair, after in zip(draft.pairs, draft.wording, strict=True):
        line = pair.ours.where, pair.ours.quote.strip(), after
        reworded = after and await placed(services, page, read, markup, line)
        markup = reworded or markup
        left_out += [] if reworded else [pair]
    if left_out:
        remark = (
            f"I could not word or place {count(len(left_out), 'line')} of {len(draft.pairs)} beyond"
            " doubt in the page's own markup. Please make that change by hand, from this file."
        )
        await _show(services, run, turn, remark, _FILE, only=left_out)
    elif draft.wording != earlier.wording:
        await _show(services, run, turn, "The page has changed, so I drafted it again.", None)
    if markup == read.markup:
        return []
    arguments = {"page": url, "diff": diff_of(read.markup, markup), "version": fingerprint(read)}
    note = shorten(f"Follows {draft.pairs[0].theirs.url or draft.title}", 250)
    again = " The page has changed since the last draft." * (turn != "0")
    why = f"“{shorten(draft.title, 120)}” outdates these lines.{again}"
    given = arguments | {"note": note}
    return [ProposedCall(tool=edit_page.name, arguments=given, why=why, typed=True)]


async def _show(
    services: Services,
    run: Run,
    key: str,
    remark: str,
    file: Output | None,
    only: Collection[Comparison] = (),
) -> None:
    draft, payer = await run.load("draft", Draft), Payer(run.channel, run.person)
    async with run.transaction() as db:
        message = say(remark)
        if draft and await _is_held(db, payer, draft):
            saved = await save_draft(db, payer, run.person.key, draft)
            shown = draft_message(draft, saved, remark, only)
            message = replace(shown, key=f"update:{run.id}:{key}")
            attached = file if run.origin else None
            message = (await present_artifact(services, db, saved, message, attached)).message
        await deliver(db, run.channel, await record_of(db, run.id), key, message)
