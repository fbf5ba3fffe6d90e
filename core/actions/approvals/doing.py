"""`do`: one call of a tool, with no model, as a run of one step."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from core.actions.approvals.acting import Proposal, act, begin, withdraw_all
from core.actions.approvals.desk import Approvals
from core.actions.approvals.outcome import Acted
from core.actions.approvals.replies import fields_of
from core.actions.approvals.typed_json import straightened
from core.actions.tools.assistant import is_assistant
from core.actions.tools.showing import whole_output_fits
from core.actions.tools.spec import normalised
from core.chat.message import CodeBlock, Message
from core.chat.request import Request, Result
from core.runs.control import start
from core.runs.graph import Graph, node
from core.runs.run import Run

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

_KEY = "call"


class State(TypedDict, total=False):
    status: str


def graph_of(desk: Approvals) -> Graph:
    build, on_stop = partial(_build, desk), partial(withdraw_all, desk)
    return Graph(name="do", version=1, build=build, on_stop=on_stop)


async def do(
    graph: Graph, request: Request, *, tool: str, arguments: str = "", why: str = ""
) -> Result:
    given = {"tool": tool, "arguments": straightened(arguments), "why": why}
    # An assistant whose call timed out tries again, which must not post a second card.
    same = repr((normalised(tool), arguments)) if is_assistant(request.person) else None
    return await start(request, graph, title=f"do {normalised(tool)}", input=given, dedupe=same)


def _build(desk: Approvals) -> StateGraph[Any, Any, Any, Any]:
    from langgraph.graph import START, StateGraph

    graph = StateGraph(State)
    graph.add_node("call", node(partial(_call, desk)))
    return graph.add_edge(START, "call")


async def _call(desk: Approvals, run: Run, state: State) -> State:
    why = run.input["why"] or "No reason was given. It was typed with the command do."
    proposal = Proposal(
        tool=run.input["tool"], arguments=run.input["arguments"], why=why, typed=True
    )
    await run.set_result(_result(await begin(desk, run, _KEY, proposal)))
    acted = await act(desk, run, _KEY, proposal)
    await run.set_result(_result(acted))
    return {"status": acted.status}


def _result(acted: Acted) -> Result:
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
