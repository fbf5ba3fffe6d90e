"""Several actions in one run, as an agent proposes them."""

import operator
from functools import partial
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph

from core.base.chat.commands import Command, Parameter
from core.base.chat.message import say
from core.base.chat.request import Result
from core.base.chat.router import Feature
from core.base.runs.nodes import node
from core.base.runs.run import Graph, start
from core.features.actions.calls import ProposedCall, act, begin, withdraw_all
from tests.features.actions.office import MAIL, column
from tests.harness import add_feature

PROPOSE = Command(
    name="propose", help="Propose.", parameters=(Parameter(name="shape", help="How."),)
)
NOTE = ProposedCall(tool="write_file", arguments={"path": "note.txt", "content": "Asked."})


class State(TypedDict):
    statuses: Annotated[list[str], operator.add]


def mailing(subject):
    return ProposedCall(
        tool="send_email", arguments=MAIL | {"subject": subject}, why="It was asked for."
    )


async def both(bot, run, state):
    await act(bot, run, "note", NOTE)
    subjects = ("First", "Second")
    for each in subjects:
        await begin(bot, run, each, mailing(each))
    return {"statuses": [f"{s} {(await act(bot, run, s, mailing(s))).status}" for s in subjects]}


async def branch(bot, subject, run, state):
    if subject == "First":
        await act(bot, run, "note", NOTE)
    return {"statuses": [f"{subject} {(await act(bot, run, subject, mailing(subject))).status}"]}


async def report(run, state):
    await run.set_result(Result(messages=(say("Came to: ", ", ".join(sorted(state["statuses"]))),)))


def proposing(bot):
    shapes = {
        "step": {"both": partial(both, bot)},
        "branches": {subject: partial(branch, bot, subject) for subject in ("First", "Second")},
    }

    def build(steps):
        graph = StateGraph(State).add_node("report", node(report))
        for name, step in steps.items():
            graph.add_node(name, node(step)).add_edge(START, name)
        return graph.add_edge(list(steps), "report")

    graphs = {
        name: Graph(name=name, version=1, build=partial(build, steps), on_stop=withdraw_all)
        for name, steps in shapes.items()
    }

    async def propose(request, *, shape):
        return await start(request, graphs[shape], title="Two mails", input={})

    return Feature(commands={PROPOSE: propose}, graphs=tuple(graphs.values()))


@pytest.fixture(autouse=True)
def with_propose(monkeypatch):
    add_feature(monkeypatch, proposing, PROPOSE)


@pytest.mark.parametrize(
    ("alone", "shape"), [("slack", "step"), ("discord", "branches")], indirect=["alone"]
)
async def test_of_two_actions_only_the_approved_one_runs_once(team, shape, mail, database):
    posts = await team.command("mia", f"propose {shape}")
    first, second = posts.one("First"), posts.one("Second")
    assert "Came to" not in (await team.fill_in("max", second, "Reject")).text
    assert "First done, Second rejected" in (await team.press("max", first, "Approve")).text
    assert [each.message["Subject"] for each in mail.received] == ["First"]
    written = await column(
        database, "SELECT outcome FROM audit WHERE tool = 'write_file' ORDER BY id"
    )
    assert written == ["started", "done"]


@pytest.mark.parametrize("alone", ["slack"], indirect=True)
async def test_the_second_action_need_not_wait_for_the_first(team, mail):
    posts = await team.command("mia", "propose step")
    await team.press("max", posts.one("Second"), "Approve")
    assert [each.message["Subject"] for each in mail.received] == ["Second"]
    await team.press("mia", posts.one("Two mails"), "Cancel")
    assert "withdrawn" in posts.one("First").text and "It ran." in posts.one("Second").text
