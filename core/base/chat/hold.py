"""How long a sender may still speak in its channel."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar


class LeaseLost(Exception):
    """Another process has taken over the channel, or may have."""


class Hold:
    """Times are by the wall clock, which goes on while a machine sleeps."""

    def __init__(self, timer: asyncio.Timeout, until: float) -> None:
        self._timer = timer
        self.renew(until)

    def renew(self, until: float) -> None:
        if not self._timer.expired():
            self.until = until
            self._timer.reschedule(asyncio.get_running_loop().time() + until - time.time())


_HOLD = ContextVar[Hold | None]("hold", default=None)


@asynccontextmanager
async def holding(until: float) -> AsyncIterator[Hold]:
    """For the rest of a task. When the hold runs out, the block ends with a TimeoutError."""
    async with asyncio.timeout(None) as timer:
        _HOLD.set(hold := Hold(timer, until))
        yield hold


async def require_hold(*_: object) -> None:
    """A hook for just before a request's body is written to its socket.

    A frozen process wakes up in the middle of what it was doing, before any timer can stop it. By
    then another may have looked for its post, found none, and sent it.
    """
    if (hold := _HOLD.get()) and time.time() > hold.until:
        raise LeaseLost
