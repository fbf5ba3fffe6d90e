"""The outline of a roadmap's run. The names of its nodes are a stored format."""

from functools import partial
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from core.learning.desk import Desk
from core.learning.planning import plan
from core.learning.publishing import publish
from core.learning.searching import search
from core.runs.graph import node


class State(TypedDict):
    """Empty: the steps hand their work on through `run.save`."""


def roadmap_graph(desk: Desk) -> StateGraph[Any, Any, Any, Any]:
    steps = {"search": search, "plan": plan, "publish": publish}
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(State)
    graph.add_sequence([(name, node(partial(step, desk))) for name, step in steps.items()])
    return graph.add_edge(START, "search")
