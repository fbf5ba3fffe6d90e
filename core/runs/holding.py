"""The right to work on a run: an advisory lock, and the connection that holds it.

Whatever is written through that connection cannot come from a process that has lost the run.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import LiteralString, TypeVar

from core.store.database import Connection, Parameters, Row, connect, one

T = TypeVar("T")

LOCKS = 0x72756E73  # With the run's id, the lock's key.
STALLED_AFTER = timedelta(seconds=10)


class Hold:
    def __init__(self, db: Connection) -> None:
        self.db = db
        self.turns = asyncio.Lock()  # Parallel nodes and the checkpointer share the connection.

    async def use(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        async def in_turn() -> T:
            async with self.turns:
                return await work(self.db)

        return await uncut(in_turn())

    async def atomically(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        async def in_transaction(db: Connection) -> T:
            async with db.transaction():
                return await work(db)

        return await self.use(in_transaction)

    async def query(self, query: LiteralString, parameters: Parameters = None) -> list[Row]:
        async def execute(db: Connection) -> list[Row]:
            cursor = await db.execute(query, parameters)
            return await cursor.fetchall() if cursor.description else []

        return await self.use(execute)


async def uncut(work: Awaitable[T]) -> T:
    """An aborted node must not leave the shared connection in the middle of an exchange."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return await asyncio.shield(task)


@asynccontextmanager
async def holding(url: str, run_id: int) -> AsyncIterator[Hold]:
    db = await connect(url)
    try:
        query = "SELECT pg_try_advisory_lock(%s::int, %s::int) AS got"
        while not (await one(db, query, [LOCKS, run_id]))["got"]:
            await end_stalled_holders(db)
            await asyncio.sleep(0.1)
        hold = Hold(db)
        try:
            yield hold
        finally:
            async with hold.turns:  # Writes that are under way land first.
                pass
    finally:
        await db.close()


async def end_stalled_holders(db: Connection) -> None:
    """A holder asks about its run twice a second, so a silent one is frozen or cut off."""
    await db.execute(
        """
        SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND classid = %s AND objsubid = 2 AND granted
          AND datname = current_database() AND state_change < clock_timestamp() - %s
        """,
        [LOCKS, STALLED_AFTER],
    )
