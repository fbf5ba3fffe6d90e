"""Calling a tool from a run: from a node of any graph, or as `do`, a run of that one step.

    proposal = ProposedCall(tool="send_email", arguments={...}, why="To tell the vendor.")
    acted = await act(services, run, "step-2", proposal)

The key names the action within its run. Once a key has been used, its proposal is not read again: a
node that is replayed gets the first one's outcome. To try something else, use another key. A graph
whose nodes act has `withdraw_all` as its `on_stop`.
"""

import json
from dataclasses import dataclass, field
from functools import partial

from core.base.chat.message import CodeBlock, Message
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.runs.run import Graph, OneStep, Run, start
from core.base.services import Services
from core.base.store.database import rows
from core.base.tools.audit import entry_for
from core.base.tools.shown import whole_output_fits
from core.base.tools.tool import (
    Caller,
    Json,
    Level,
    Outcome,
    hash_of,
    is_assistant,
    normalised,
    outcome_of,
)
from core.features.actions import toolbox
from core.features.actions.approvals import ask, draft, drop
from core.features.actions.cards import straightened
from core.features.actions.records import cut_short, fields_of, latest, locked

_DO_KEY = "call"


@dataclass(frozen=True, slots=True, kw_only=True)
class ProposedCall:
    """It is checked here. For a Call that was checked before, give its tool and arguments."""

    tool: str
    arguments: Json | str = field(default_factory=dict)  # A string is read as JSON.
    why: str = ""  # One sentence, for the approver.
    typed: bool = False  # This and the next two are as in Caller.
    urls: frozenset[str] = frozenset()
    web_asked: bool = False


async def act(services: Services, run: Run, key: str, proposal: ProposedCall) -> Outcome:
    """Run the call now, or pause as `run.wait` does until it is decided. Never gives `waiting`."""
    outcome = await begin(services, run, key, proposal)
    if not outcome.approval:
        return outcome
    await run.wait(f"act:{key}")
    return await begin(services, run, key, proposal)


async def begin(services: Services, run: Run, key: str, proposal: ProposedCall) -> Outcome:
    """Like `act`, but it gives `waiting` where that would pause. `act` then takes it up."""
    key = f"act:{key}"
    if known := await run.load(key, Outcome):
        return known
    async with run.transaction() as db:
        if approval := await latest(db, run.id, key):
            return approval.acted
    caller = Caller(
        channel=run.channel,
        person=run.person,
        run=str(run.id),
        typed=proposal.typed,
        urls=proposal.urls,
        web_asked=proposal.web_asked and run.consent.given,
    )
    call = await toolbox.check(services, caller, proposal.tool, proposal.arguments)
    if isinstance(call, Outcome):
        outcome = call
    elif call.needs_approval:
        try:
            new = await draft(services, caller, call)
            async with run.transaction() as db:
                return (await ask(db, new, run_id=run.id, key=key, why=proposal.why)).acted
        except Problem as problem:
            entry = entry_for(call, run.person, caller.run)
            outcome = await toolbox.audited(services, entry, outcome_of(call.tool, problem))
    else:
        if call.level >= Level.L2:  # What a replay finds, should the process die in the attempt.
            await run.save(key, cut_short(call.tool))
        action_key = hash_of(run.channel.key, run.id, key)
        outcome = await toolbox.execute(services, caller, call, key=action_key)
    await run.save(key, outcome)
    return outcome


async def withdraw_all(run: Run) -> None:
    """For `Graph.on_stop`. An action that is running already goes on to its receipt."""
    async with run.transaction() as db:
        query = "SELECT id FROM approvals WHERE run_id = %s AND status <> 'replaced' ORDER BY id"
        for approval in [await locked(db, row["id"]) for row in await rows(db, query, [run.id])]:
            if not approval.closed_at and approval.status != "running":
                await drop(db, run.jobs, approval, "withdrawn")


# `do` is one call of a tool, with no model.


async def do(
    graph: Graph, request: Request, *, tool: str, arguments: str = "", why: str = ""
) -> Result:
    given = {"tool": tool, "arguments": straightened(arguments), "why": why}
    # An assistant whose call timed out tries again, which must not post a second card.
    same = repr((normalised(tool), arguments)) if is_assistant(request.person) else None
    return await start(request, graph, title=f"do {normalised(tool)}", input=given, dedupe=same)


def graph_of(services: Services) -> Graph:
    build = OneStep("call", partial(_call, services))
    return Graph(name="do", version=1, build=build, on_stop=withdraw_all)


async def _call(services: Services, run: Run) -> None:
    why = run.input["why"] or "No reason was given. It was typed with the command do."
    proposal = ProposedCall(
        tool=run.input["tool"], arguments=run.input["arguments"], why=why, typed=True
    )
    await run.set_result(_result(await begin(services, run, _DO_KEY, proposal)))
    acted = await act(services, run, _DO_KEY, proposal)
    await run.set_result(_result(acted))


def _result(acted: Outcome) -> Result:
    shown = CodeBlock(json.dumps(acted.output, ensure_ascii=False, indent=2), "json")
    output = () if acted.output is None else (Message(blocks=(shown,)),)
    result = Result(
        messages=output, fields=fields_of(acted), notes=acted.notes, problem=acted.problem
    )
    if not acted.approval:
        return result
    # The receipt says all of it, but for a long output.
    messages = () if whole_output_fits(acted.output or {}) else output
    return Result(messages=messages, fields=result.fields)
