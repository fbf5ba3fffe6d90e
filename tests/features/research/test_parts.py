"""The rules that need no database, and research below another run."""

from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from core.base.chat.channels import named_channel
from core.base.chat.request import Request, Result
from core.base.chat.router import Feature
from core.base.runs.nodes import node
from core.base.runs.run import Graph, start
from core.base.store.jobs import InlineJobs
from core.base.text.sentences import Excerpt
from core.base.text.terms import language_of
from core.features.research.copies import original_of, sketch
from core.features.research.feature import research_as_child
from core.knowledge.evidence.relate import relate_plainly
from core.knowledge.evidence.sources import Evidence
from tests.features.research.world import MEMORY, QUESTION, REVIEW
from tests.harness import add_feature


def test_a_reprint_is_a_copy_and_one_with_other_figures_is_not():
    long = " ".join(f"word{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(600))
    known = {"short": sketch(REVIEW), "long": sketch(long)}
    assert original_of(sketch(f"From the wire. {long[: len(long) // 2]}"), known) == "long"
    assert original_of(sketch(f"{REVIEW} Posted in 2024."), known) == "short"
    assert original_of(sketch(REVIEW.replace("8 GB", "16 GB")), known) is None


@pytest.mark.parametrize(
    ("one", "other", "disagree"),
    [
        ("Logs are kept for 180 days.", "Logs are kept for 270 days.", True),
        ("The bridge opened in 1932.", "The bridge opened in 1934.", True),
        ("Logs are kept for 14 days.", "Logs are kept for two weeks.", False),
        ("Logs are kept for 180 days.", "Backups are kept for 270 days.", False),
        ("Sales were 40 million dollars in 2022.", "Sales were 55 million dollars in 2023.", False),
    ],
)
def test_code_tells_a_disagreement_from_a_difference(one, other, disagree):
    both = Evidence.of(Excerpt(source="a", text=one), Excerpt(source="b", text=other))
    assert (
        any(p.outdates for p in relate_plainly(both.sentences[:1], both.sentences[1:])) == disagree
    )


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Wie schnell ist der neue Index?", "German"),
        ("Quel est le prix du serveur ?", "French"),
        ("Does the LA office use Postgres?", "English"),
        ("pgvector は速いですか", "Japanese"),
    ],
)
def test_the_language_of_a_question(text, language):
    assert language_of(text) == language


async def test_another_run_starts_research_and_reads_its_result(bot, web, monkeypatch):
    got = []

    async def delegate(run, state):
        question = f"{QUESTION} {web.site.url('/composed')}"
        got.append(await research_as_child(bot.wired, run, "first", question, "quick"))
        await run.set_result(Result())

    def build():
        graph = StateGraph(TypedDict("State", {"unused": int}))
        return graph.add_node("delegate", node(delegate)).add_edge(START, "delegate")

    parent = Graph(name="parent", version=1, build=build)
    add_feature(monkeypatch, lambda _: Feature(graphs=(parent,)))
    jobs = InlineJobs(bot.wired.router.jobs)
    async with bot.database.transaction() as db:
        channel = await named_channel(db, "local")
        request = Request(
            db=db, jobs=jobs, channel=channel, person=bot.wired.operator, progress=None
        )
        await start(request, parent, title="Parent", input={}, web_asked=True)
    await jobs.finish()
    (researched,) = got
    assert researched.status == "done"
    assert MEMORY in (await bot.run(["artifacts", "get", researched.artifact_id]))["markdown"]
    assert "composed" not in str(web.site.visits)
