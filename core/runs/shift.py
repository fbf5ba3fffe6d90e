"""One process's spell of work on a run, which all its nodes share."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field

from psycopg.types.json import Jsonb

from core.chat.exchanges import Observer
from core.chat.message import Block
from core.chat.request import Progress
from core.chat.scope import Channel
from core.models.budgets import Budgets
from core.runs.holding import Hold
from core.runs.records import Record
from core.runs.showing import show_progress
from core.runs.values import plain
from core.store.database import Connection, Database
from core.store.jobs import Jobs


@dataclass(slots=True, kw_only=True)
class Shift:
    record: Record
    channel: Channel
    budgets: Budgets
    hold: Hold
    jobs: Jobs
    database: Database
    transactions: asyncio.Semaphore
    report: Progress  # for runs with no thread
    observe: Observer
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
