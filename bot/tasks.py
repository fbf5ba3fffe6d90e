"""Background loops that live as long as a block of code."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any


@asynccontextmanager
async def running(loop: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """If the loop dies, so does the block: half a bot would look healthy and do nothing."""
    owner = asyncio.current_task()
    task = asyncio.create_task(loop)

    def on_done(done: asyncio.Task[None]) -> None:
        if owner and not done.cancelled() and done.exception():
            owner.cancel()

    task.add_done_callback(on_done)
    try:
        yield
    finally:
        task.remove_done_callback(on_done)
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
