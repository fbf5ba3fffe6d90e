"""Slow work shows one message, edited at a polite rate and removed when the answer is ready."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from core.chat.message import Message, footnote
from core.chat.outbox import Origin, post
from core.chat.request import Progress
from core.store.database import Database

_EVERY_SECONDS = 3  # Quick work shows nothing at all.


@asynccontextmanager
async def progress_message(
    database: Database, channel_id: int, key: str, thread: str | None
) -> AsyncIterator[Progress]:
    latest = ""
    writing = asyncio.Lock()

    async def report(line: str) -> None:
        nonlocal latest
        latest = line

    async def keep_showing() -> None:
        while True:
            await asyncio.sleep(_EVERY_SECONDS)
            if latest:
                message = Message(blocks=(footnote(latest),), key=key)
                with suppress(psycopg.OperationalError):
                    async with writing, database.transaction() as db:
                        await post(db, channel_id, message, Origin(thread=thread))

    showing = asyncio.create_task(keep_showing())
    try:
        yield report
    finally:
        try:
            async with writing:  # A write that landed after the withdrawal would stay for ever.
                pass
        finally:
            showing.cancel()
