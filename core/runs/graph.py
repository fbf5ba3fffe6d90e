"""How a feature declares a graph. This module does not import LangGraph.

    async def plan(desk: Desk, run: Run, state: State) -> dict[str, object]: ...

    def build(desk: Desk) -> StateGraph:
        graph = StateGraph(State)
        graph.add_node("plan", node(partial(plan, desk)))
        ...
        return graph  # not compiled

    research = Graph(name="research", version=1, build=...)
    Feature(commands=..., graphs=(research,))

A handler then ends with `return await start(request, research, title=..., input=...)`.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

    from core.runs.run import Run


@dataclass(frozen=True, slots=True, kw_only=True)
class Graph:
    """The name, the version and the names of the nodes are a stored format.

    To rename a node or reshape the state, declare a new version and keep the old one declared.
    The state starts empty. Keep it small and plain JSON: keys into `run.save`, not text.
    """

    name: str
    version: int
    # Called when a run first needs it. Import the module that imports LangGraph in here.
    build: Callable[[], StateGraph[Any, Any, Any, Any]]
    # Called when the run was cancelled (`run.cancelled`) or ran out of budget, after its nodes were
    # aborted and its children ended. It withdraws what waits, and may `set_result` from what is
    # saved. Models refuse it. It should be quick, and safe to repeat.
    on_stop: Callable[[Run], Awaitable[None]] | None = None
    steerable: bool = False  # Replies in its thread go to `run.steering()` while it works.


def node(step: Callable[[Run, Any], Awaitable[Any]]) -> Any:
    """Make a LangGraph node of `step(run, state)`, which then shows in the trace.

    A node starts again from its top after a crash, a Retry and every wait. If it raises a Problem,
    the run fails with those words and a Retry button.
    """
    from core.runs.steps import traced

    return traced(step)
