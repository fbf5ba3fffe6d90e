"""The outline of a challenge. The names of its nodes are a stored format."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph

from core.research.challenge.case import Case, case_of
from core.research.challenge.publishing import publish
from core.research.challenge.searching import plan, search
from core.research.challenge.weighing import weigh
from core.research.desk import Desk, State
from core.runs.graph import node
from core.runs.run import Run

Step = Callable[[Desk, Run, Case], Awaitable[None]]


def challenge_graph(desk: Desk) -> StateGraph[Any, Any, Any, Any]:
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(State)
    steps: dict[str, Step] = {"plan": plan, "search": search, "weigh": weigh}
    nodes = [(name, node(partial(_unless_withdrawn, step, desk))) for name, step in steps.items()]
    graph.add_sequence([*nodes, ("publish", node(lambda run, _: publish(desk, run)))])
    return graph.add_edge(START, "plan").add_edge("publish", END)


async def _unless_withdrawn(step: Step, desk: Desk, run: Run, state: State) -> None:
    async with run.transaction() as db:
        case = await case_of(run, db)
    if case:
        await step(desk, run, case)
