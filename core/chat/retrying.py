"""Trying a call to a platform again, after a short rate limit or a passing fault."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from core.errors import Throttled

T = TypeVar("T")

PATIENCE_SECONDS = 1.0  # A longer wait for a rate limit is left to the caller.
_PAUSES_SECONDS = (0.1, 0.3)  # before the second and the third try


async def retried(
    attempt: Callable[[], Awaitable[T]],
    *,
    after: type[Exception] | tuple[()],
    pauses_seconds: Sequence[float] = _PAUSES_SECONDS,
    patience_seconds: float = PATIENCE_SECONDS,
) -> T:
    """`after` is the fault that is safe to try again after. A throttled call always is."""
    for pause in pauses_seconds:
        try:
            return await attempt()
        except Throttled as throttled:
            if throttled.retry_after_seconds > patience_seconds:
                raise
            await asyncio.sleep(throttled.retry_after_seconds)
        except after:
            await asyncio.sleep(pause)
    return await attempt()
