"""Getting what arrives into the database: in order, and in spite of a short outage."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from core.errors import Problem

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 2.0
DRAIN_SECONDS = 10.0

T = TypeVar("T")


class Arrivals:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def begin(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def store(
        self, attempt: Callable[[], Awaitable[T]], *, turn: Hashable, seconds: float
    ) -> T:
        """Try for up to `seconds`, after earlier arrivals with the same `turn`.

        Raises TimeoutError when the time is up, and at once the Problem that an attempt raises.
        """
        pause = FIRST_PAUSE_SECONDS
        async with asyncio.timeout(seconds), self._turns.setdefault(turn, asyncio.Lock()):
            while True:
                try:
                    return await attempt()
                except Problem:
                    raise
                except Exception as error:
                    if pause == FIRST_PAUSE_SECONDS:
                        log.warning("An event from Discord is not stored yet.", exc_info=error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def drain(self) -> None:
        if self._tasks:
            _, unfinished = await asyncio.wait(self._tasks, timeout=DRAIN_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("An event from Discord could not be handled.", exc_info=error)
