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
from core.features.research.credibility import by_rule, original_of, sketch
from core.features.research.draft import evident
from core.features.research.feature import graph_of, research_as_child
from core.features.research.queries import following_queries
from core.features.research.statements import Checker
from core.knowledge.evidence.sources import Evidence
from tests.features.research.world import MEMORY, QUESTION, REVIEW
from tests.harness import add_feature


@pytest.mark.parametrize(
    ("site", "level"),
    [
        *[("cdc.gov", "high"), ("ox.ac.uk", "high"), ("en.wikipedia.org", "medium")],
        *[("old.reddit.com", "low"), ("gov.example.com", None), ("notnature.com", None)],
        ("nature.com.example.net", None),
    ],
)
def test_rules_know_a_site_by_the_end_of_its_name(site, level):
    assert getattr(by_rule(site), "level", None) == level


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
    assert bool(evident(both.sentences)) == disagree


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


async def test_the_names_that_stored_runs_depend_on(bot):
    research, rework = graph_of(bot.wired), graph_of(bot.wired, "rework")
    assert [(g.name, g.version) for g in (research, rework)] == [
        ("research", 1),
        ("rework", 1),
    ]
    assert list(rework.build().nodes) == ["rework"]
    assert list(research.build().nodes) == [
        *("plan", "confirm", "search", "extract", "assess", "read_documents", "recall", "adapt"),
        *("review", "outline", "write_section", "write_lead", "judge_claim", "publish"),
    ]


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
    assert researched.status == "done" and researched.citations[0].quote == MEMORY
    assert researched.artifact_id and "## Answer" in researched.report
    assert "composed" not in str(web.site.visits)


def test_the_heading_of_an_abstract_is_no_name_to_follow():
    text = "CONCLUSIONS In this trial the NVIDIA Jetson board was faster. TRIAL REGISTRATION None."
    sentences = Evidence.of(Excerpt(source="trial", text=text)).sentences
    assert set(following_queries("Which board is faster?", sentences)) == {"NVIDIA Jetson"}


def test_a_weak_models_fillers_are_not_listed_as_advice():
    kept = Checker(Evidence(()), "").advice(["Yes", "No.", "N/A", "-", "Ask the vendor."])
    assert [statement.text for statement in kept] == ["Ask the vendor."]
