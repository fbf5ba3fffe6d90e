"""The reaction that tells an asker that the bot is at work.

The listener adds it, so that it waits in no queue. Its row has it taken away, even after a crash.
"""

import logging
from contextlib import suppress
from datetime import timedelta

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.people import People
from core.base.chat.platform import Undeliverable
from core.base.errors import Problem
from core.base.store.database import Connection, Database, first, rows
from core.base.store.jobs import Job, Jobs

log = logging.getLogger(__name__)

UNMARK = Job("chat.unmark", "short")
_LEASE = timedelta(minutes=1)


async def plan_mark(db: Connection, inbox_id: int, thread: str | None, message: str) -> None:
    """It is held at first, or a quick answer would have it removed before it is there."""
    query = "INSERT INTO work_marks VALUES (%s, %s, %s, now() + %s)"
    await db.execute(query, [inbox_id, thread, message, _LEASE])


async def mark(database: Database, people: People, *, inbox_id: int) -> None:
    try:
        await _react(database, people, inbox_id, shown=True)
    except Problem as problem:
        log.warning("A request could not be marked as seen. %s", problem)
    async with database.connection() as db:
        await db.execute("UPDATE work_marks SET held_until = now() WHERE inbox_id = %s", [inbox_id])


async def sweep_marks(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    if only:
        return
    done = await rows(
        db,
        """
        UPDATE work_marks SET held_until = now() + %s FROM inbox
        WHERE inbox.id = inbox_id AND handled_at IS NOT NULL AND held_until <= now() AND NOT EXISTS (
            SELECT FROM runs WHERE channel_id = inbox.channel_id AND status IN ('queued', 'running')
                AND origin ->> 'message' = message)
        RETURNING inbox_id AS event_id
        """,
        [_LEASE],
    )
    for row in done:
        await jobs.defer(db, UNMARK, **row)


async def unmark(database: Database, people: People, jobs: Jobs, *, event_id: int) -> None:
    with suppress(Problem):  # The sweep comes back to it.
        with suppress(Undeliverable):
            await _react(database, people, event_id, shown=False)
        async with database.connection() as db:
            await db.execute("DELETE FROM work_marks WHERE inbox_id = %s", [event_id])


async def _react(database: Database, people: People, inbox_id: int, *, shown: bool) -> None:
    async with database.connection() as db:
        row = await first(
            db,
            "SELECT channel_id, thread, message FROM work_marks JOIN inbox ON id = inbox_id"
            " WHERE inbox_id = %s",
            [inbox_id],
        )
        channel = row and await channel_by_id(db, row["channel_id"])
    if row and channel and (transcript := people.transcript(channel)):
        await transcript.mark(row["thread"], row["message"], shown=shown)
