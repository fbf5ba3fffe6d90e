import gc
import weakref

from bot import spare_memory
from bot.tasks import running
from tests.harness import eventually


class Cycle:
    def __init__(self):
        self.itself = self


async def test_a_worker_frees_the_cycles_that_its_work_left(monkeypatch):
    monkeypatch.setattr(spare_memory, "_EVERY_SECONDS", 0.01)
    gc.disable()
    try:
        left = weakref.ref(Cycle())
        async with running(spare_memory.keep_giving_back()):
            await eventually(lambda: left() is None)
    finally:
        gc.enable()
