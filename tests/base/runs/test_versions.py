"""Renaming a node would silently end the runs that are paused in it."""

from dataclasses import replace

from bot.command_line import FEATURES
from core.base.runs.nodes import compiled

# Add to this, and never change or remove a line of a released version.
RELEASED = {
    ("agent", 1): "planner dispatcher agent gate evaluator response",
    # Migration 0049 takes a run that was at write_section or write_lead back to its outline.
    ("research", 1): "plan confirm search extract assess read_documents recall adapt review"
    " outline write judge_claim publish",
    ("roadmap", 1): "search plan publish",
    ("rework", 1): "rework",
    ("challenge", 1): "plan search weigh publish",
    ("contradictions", 1): "check",
    ("do", 1): "call",
    ("update", 1): "write",
}


async def test_every_graph_keeps_the_names_that_its_runs_stored(bot, monkeypatch):
    monkeypatch.delitem(FEATURES, "added_feature")
    declared = bot.wired.router.graphs
    assert sorted((graph.name, graph.version) for graph in declared) == sorted(RELEASED)
    for graph in declared:
        assert set(compiled(graph.build).builder.nodes) == set(
            RELEASED[graph.name, graph.version].split()
        )


async def test_a_paused_run_goes_on_in_the_version_that_it_began_with(bot, play, stage):
    await play(bot, "twice")
    declared = bot.wired.router.graphs
    buggy = next(graph for graph in declared if graph.name == "buggy")
    declared.insert(0, replace(buggy, name="twice", version=2))
    async with bot.serving():
        for key in ("first", "second"):
            await stage.resume(bot, key, "Ana")
        await stage.until("done")
    assert await stage.marks() == ["conclude"]


async def test_a_run_of_an_unknown_version_fails_and_keeps_its_checkpoints(bot, play, stage):
    await play(bot, "twice")
    await stage.column("UPDATE runs SET version = 2 RETURNING id")
    async with bot.serving():
        await stage.resume(bot, "first", "Ana")
        await stage.until("failed")
    assert "does not have version 2" in (await bot.run("trace 1"))["trace"]["notes"][0]
    assert await stage.column("SELECT DISTINCT thread_id FROM checkpoints") == ["1"]
