"""planner -> dispatcher -> agents -> a gate after each -> evaluator -> response"""

from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send

from core.actions.approvals.acting import withdraw_all
from core.agent.desk import Desk
from core.agent.evaluating import evaluator
from core.agent.gate import gate
from core.agent.responding import set_result
from core.agent.steps import State, Turn, agent, dispatcher, planner
from core.runs.graph import node
from core.runs.run import Run


def agent_graph(desk: Desk) -> StateGraph[Any, Any, Any, Any]:
    work = node(partial(agent, desk))

    async def work_then_gate(turn: Any) -> Command[Any]:
        return Command(goto=Send("gate", await work(turn)))

    graph = StateGraph(State)
    graph.add_node("planner", node(partial(planner, desk)))
    graph.add_node("dispatcher", node(dispatcher))
    graph.add_node("agent", work_then_gate, input_schema=Turn)  # type: ignore[call-overload]
    graph.add_node("gate", node(partial(gate, desk)))
    graph.add_node("evaluator", node(partial(evaluator, desk)))
    graph.add_node("response", node(_response))
    graph.add_edge(START, "planner")
    graph.add_edge("planner", "dispatcher")
    graph.add_conditional_edges("dispatcher", _onwards, ["agent", "evaluator"])
    graph.add_edge("gate", "dispatcher")
    graph.add_edge("evaluator", "response")
    graph.add_edge("response", END)
    return graph


async def stop(desk: Desk, run: Run) -> None:
    await withdraw_all(desk.approvals, run)
    await set_result(run, "cancelled" if run.cancelled else "partial")


def _onwards(state: State) -> list[Send] | str:
    return [Send("agent", turn) for turn in state["turns"]] or "evaluator"


async def _response(run: Run, state: State) -> State:
    await set_result(run, state["status"])
    await run.withdraw_progress()
    await run.verdict(state["status"])
    return {"status": state["status"]}
