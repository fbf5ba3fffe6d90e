"""The outlines of research, rework and challenge. The names of their nodes are a stored format."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph

from core.base.runs.nodes import node
from core.base.runs.run import Run
from core.base.services import Services
from core.features.research.challenge import evidence, revision
from core.features.research.challenge.claims import Challenge, case_of
from core.features.research.draft import judge_claim, outline, write
from core.features.research.findings import assess, extract, read_documents, recall
from core.features.research.notebook import ResearchState
from core.features.research.plan import adapt, confirm, plan, review
from core.features.research.publication import publish, rework
from core.features.research.searches import search

Builder = StateGraph[Any, Any, Any, Any]
ResearchStep = Callable[[Services, Run, ResearchState], Awaitable[object]]

ChallengeStep = Callable[[Services, Run, Challenge], Awaitable[None]]


def research_graph(services: Services) -> Builder:
    graph = _with_nodes(
        services,
        plan=plan,
        confirm=confirm,
        search=search,
        extract=extract,
        assess=assess,
        read_documents=read_documents,
        recall=recall,
        adapt=adapt,
        review=review,
        outline=outline,
        write=write,
        judge_claim=judge_claim,
        publish=publish,
    )
    graph.add_edge(START, "plan")
    graph.add_conditional_edges("plan", _chosen, ["confirm", "search"])
    graph.add_conditional_edges("confirm", _chosen, ["plan", "search"])

    readers = ["extract", "assess", "read_documents", "recall"]
    graph.add_conditional_edges("search", _read_side_by_side, readers)
    for reader in readers:
        graph.add_edge(reader, "adapt")
    graph.add_conditional_edges("adapt", _chosen, ["review", "outline"])
    graph.add_conditional_edges("review", _chosen, ["search", "outline"])

    graph.add_conditional_edges("outline", _chosen, ["write", "judge_claim", "publish"])
    graph.add_edge("write", "publish").add_edge("judge_claim", "publish")
    graph.add_edge("publish", END)
    return graph


def rework_graph(services: Services) -> Builder:
    return _with_nodes(services, rework=rework).add_edge(START, "rework").add_edge("rework", END)


def challenge_graph(services: Services) -> Builder:
    graph: Builder = StateGraph(ResearchState)
    steps: dict[str, ChallengeStep] = {
        "plan": evidence.plan,
        "search": evidence.search,
        "weigh": evidence.weigh,
    }
    nodes = [
        (name, node(partial(_unless_withdrawn, step, services))) for name, step in steps.items()
    ]
    graph.add_sequence([*nodes, ("publish", node(lambda run, _: revision.publish(services, run)))])
    return graph.add_edge(START, "plan").add_edge("publish", END)


def _with_nodes(services: Services, **steps: ResearchStep) -> Builder:
    graph: Builder = StateGraph(ResearchState)
    for name, step in steps.items():
        graph.add_node(name, node(partial(step, services)))
    return graph


# LangGraph would send a plain function to a thread, where it waits behind the ranking of pages.
async def _chosen(state: ResearchState) -> str:
    return state["next"]


async def _read_side_by_side(state: ResearchState) -> list[str]:
    return ["extract", "assess", *(["read_documents", "recall"] if state["round"] == 1 else [])]


async def _unless_withdrawn(
    step: ChallengeStep, services: Services, run: Run, state: ResearchState
) -> None:
    async with run.transaction() as db:
        case = await case_of(run, db)
    if case:
        await step(services, run, case)


BUILDERS = {"research": research_graph, "rework": rework_graph, "challenge": challenge_graph}
