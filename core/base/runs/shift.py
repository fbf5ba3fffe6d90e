"""One process's spell of work on a run, which all its nodes share."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import LiteralString, TypeVar

from psycopg.types.json import Jsonb

from core.base.chat.channels import Channel
from core.base.chat.message import Block
from core.base.chat.request import Observer, Progress
from core.base.models.budgets import Budgets
from core.base.runs.records import Record, plain, show_progress
from core.base.store.database import Connection, Database, Parameters, Row, connect, one
from core.base.store.jobs import Jobs

T = TypeVar("T")

LOCKS = 0x72756E73  # With the run's id, the lock's key.
STALLED_AFTER = timedelta(seconds=10)


async def uncut(work: Awaitable[T]) -> T:
    """An aborted node must not leave the shared connection in the middle of an exchange."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return await asyncio.shield(task)


@asynccontextmanager
async def holding(url: str, run_id: int) -> AsyncIterator[Connection]:
    """The right to work on a run: a connection that holds its advisory lock."""
    db = await connect(url)
    try:
        query = "SELECT pg_try_advisory_lock(%s::int, %s::int) AS got"
        while not (await one(db, query, [LOCKS, run_id]))["got"]:
            await end_stalled_holders(db)
            await asyncio.sleep(0.1)
        yield db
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


@dataclass(slots=True, kw_only=True)
class Shift:
    record: Record
    channel: Channel
    budgets: Budgets
    db: Connection  # It holds the lock, so a process that has lost the run cannot write through it.
    jobs: Jobs
    database: Database
    transactions: asyncio.Semaphore
    report: Progress  # for runs with no thread
    observe: Observer
    turns: asyncio.Lock = field(default_factory=asyncio.Lock)  # At `db`, which nodes share.
    began: float = field(default_factory=time.monotonic)
    cancelled: bool = False
    stopping: bool = False
    line: str | None = None  # The progress that is not shown yet.
    blocks: tuple[Block, ...] | None = None
    memos: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    @property
    def worked_seconds(self) -> float:
        return self.record.worked_seconds + time.monotonic() - self.began

    @property
    def seconds_left(self) -> float:
        return self.budgets.run_minutes * 60 - self.worked_seconds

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

    async def note_progress(self, db: Connection) -> None:
        line, blocks, self.line, self.blocks = self.line, self.blocks, None, None
        query = "UPDATE runs SET worked_seconds = %s, changed_at = now() WHERE id = %s"
        await db.execute(query, [self.worked_seconds, self.record.id])
        if line is not None:
            await db.execute(
                "UPDATE runs SET progress_line = %s,"
                " progress_blocks = coalesce(%s, progress_blocks) WHERE id = %s",
                [line, None if blocks is None else Jsonb(plain(blocks)), self.record.root_id],
            )
            await show_progress(db, self.record.root_id)
