"""Making a restored database safe to serve from.

The machine that made the backup may have worked on after it. Nothing that it may have posted or
done is repeated.
"""

from dataclasses import dataclass
from datetime import datetime

from psycopg.sql import SQL, Identifier

from adapters.postgres import catalogue
from bot.wiring import Bot
from core.actions.approvals.restoring import doubt_unfinished
from core.chat.restoring import doubt_pending
from core.chat.slots import next_slot
from core.store.database import Connection, one

_TIMETABLE = {"cron", "zone", "next_at"}  # the columns by which a table of schedules is known
_OWED = {"owed_since", "deferred_at"}  # set from a slot's coming until its work is done


@dataclass(frozen=True, slots=True, kw_only=True)
class Settled:
    unknown_posts: int
    unknown_actions: int
    unknown_requests: int
    skipped_schedules: int
    waiting_approvals: int
    open_runs: int


async def settle(bot: Bot, db: Connection, made_at: datetime) -> Settled:
    await db.execute(
        "UPDATE procrastinate_jobs SET status = 'todo', worker_id = NULL WHERE status = 'doing';"
        " DELETE FROM procrastinate_workers"
    )
    doubted = await doubt_pending(db, made_at)  # First, since the next one posts.
    actions = await doubt_unfinished(bot.approvals, db)
    going_on = await one(
        db,
        """
        SELECT (SELECT count(*) FROM approvals WHERE status IN ('unconfirmed', 'waiting')) AS approvals,
               (SELECT count(DISTINCT coalesce(root_id, id)) FROM runs
                WHERE status IN ('queued', 'running')) AS runs
        """,
    )
    return Settled(
        unknown_posts=doubted.posts,
        unknown_actions=actions,
        unknown_requests=doubted.requests,
        skipped_schedules=await _skip_due_slots(db),
        waiting_approvals=going_on["approvals"],
        open_runs=going_on["runs"],
    )


async def _skip_due_slots(db: Connection) -> int:
    skipped = 0
    for table, columns in (await catalogue.tables(db)).items():
        if _TIMETABLE.issubset(columns):
            owed = [Identifier(column) for column in columns if column in _OWED]
            skipped += await _skip_in(db, Identifier(table), owed)
    return skipped


async def _skip_in(db: Connection, table: Identifier, owed: list[Identifier]) -> int:
    is_owed = SQL("").join(SQL(" OR {} IS NOT NULL").format(column) for column in owed)
    cleared = SQL("").join(SQL(", {} = NULL").format(column) for column in owed)
    query = SQL("SELECT ctid, cron, zone, now() FROM {} WHERE next_at <= now(){}")
    due = await (await db.execute(query.format(table, is_owed))).fetchall()
    await db.cursor().executemany(
        SQL("UPDATE {} SET next_at = %s{} WHERE ctid = %s::tid").format(table, cleared),
        [(next_slot(row["cron"], row["zone"], row["now"]), row["ctid"]) for row in due],
    )
    return len(due)
