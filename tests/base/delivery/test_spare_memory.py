import gc
import weakref

from bot import serve
from bot.tick import running
from core.base.runs.nodes import compiled
from tests.features.research.world import QUESTION, Web
from tests.harness import eventually, started


class Cycle:
    def __init__(self):
        self.itself = self


async def test_a_worker_frees_the_cycles_that_its_work_left(monkeypatch):
    monkeypatch.setattr(serve, "_EVERY_SECONDS", 0.01)
    gc.disable()
    try:
        left = weakref.ref(Cycle())
        async with running(serve.keep_giving_back()):
            await eventually(lambda: left() is None)
    finally:
        gc.enable()


async def test_a_run_leaves_no_compiled_graph_behind(database_url, site):
    Web(site)
    async with started(database_url, SEARXNG_URL=site.url()) as bot:
        kept = []
        for _ in range(2):
            await bot.run(f"research {QUESTION} --effort quick")
            kept.append(compiled.cache_info().currsize)

    assert kept[0] == kept[1] > 0
