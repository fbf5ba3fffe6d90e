import pytest

from core.base.errors import Problem
from core.base.runs.nodes import node
from core.base.runs.run import retry
from core.base.store.database import one
from core.base.store.jobs import InlineJobs
from core.features.research import graph
from tests.features.research.world import QUESTION, step_of
from tests.machine import ROOT


@pytest.mark.parametrize("checkpointed", [True, False])
async def test_a_run_that_an_earlier_release_left_among_its_sections_is_written_whole(
    start_bot, settings, model, monkeypatch, checkpointed
):
    async def stop(*_):
        raise Problem("stopped", "It stopped here.", "Retry.")

    def with_sections(services):
        old = graph.research_graph(services).add_node("write_section", node(stop))
        del old.branches["outline"]
        return old.add_edge("outline", "write_section")

    with monkeypatch.context() as old:
        old.setitem(graph.BUILDERS, "research", with_sections)
        stopped = await (await start_bot(**settings)).run(["research", QUESTION])
    assert stopped["status"] == "failed" and "sections" not in map(step_of, model.requests)

    bot = await start_bot(**settings)
    jobs = InlineJobs(bot.wired.router.jobs)
    async with bot.database.transaction() as db:
        if not checkpointed:  # Killed after the outline's writes, and before the next checkpoint.
            await db.execute(
                "DELETE FROM checkpoints WHERE checkpoint->'versions_seen' ? 'outline'"
            )
        await db.execute((ROOT / "migrations/0049_whole_reports.sql").read_text())
        assert await retry(db, jobs, int(stopped["run"]))
    await jobs.finish()

    async with bot.database.connection() as db:
        assert (await one(db, "SELECT status FROM runs"))["status"] == "done"
    steps = [*map(step_of, model.requests)]
    assert steps.count("sections") == steps.count("aspects") == 1
