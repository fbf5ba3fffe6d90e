"""Making a restored database safe to serve from.

The machine that made the backup may have worked on after it. Nothing that it may have posted or
done is repeated.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Final

from bot.wiring import Bot
from core.actions.approvals.restoring import doubt_unfinished
from core.chat.restoring import doubt_pending
from core.chat.slots import next_slot
from core.store.database import Connection, one, rows

# For digests, skills and briefs: those whose slot has come, and how to move one on.
_SCHEDULES: Final = (
    (
        "SELECT channel_id AS id, cron, zone, now() FROM schedules"
        " WHERE next_at <= now() OR owed_since IS NOT NULL",
        "UPDATE schedules SET next_at = %(slot)s, owed_since = NULL, deferred_at = NULL"
        " WHERE channel_id = %(id)s",
    ),
    (
        "SELECT id, cron, zone, now() FROM skill_schedules"
        " WHERE next_at <= now() OR deferred_at IS NOT NULL",
        "UPDATE skill_schedules SET next_at = %(slot)s, deferred_at = NULL WHERE id = %(id)s",
    ),
    (
        "SELECT id, cron, zone, now() FROM watch_chores JOIN brief_schedules USING (channel_id)"
        " WHERE kind = 'brief' AND due_at <= now()",
        "UPDATE watch_chores SET due_at = %(slot)s, offer_at = %(slot)s WHERE id = %(id)s",
    ),
)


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
    for due, move in _SCHEDULES:
        for row in await rows(db, due):
            slot = next_slot(row["cron"], row["zone"], row["now"])
            await db.execute(move, {"id": row["id"], "slot": slot})
            skipped += 1
    return skipped
