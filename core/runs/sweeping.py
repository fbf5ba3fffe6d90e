"""Finding runs that nobody works on or answers, and erasing those that ended long ago."""

from dataclasses import replace
from datetime import timedelta

from core.chat.message import say
from core.chat.outbox import post
from core.chat.scope import Channel
from core.runs.control import advance, cancel
from core.runs.ending import prune
from core.runs.holding import LOCKS, STALLED_AFTER, end_stalled_holders
from core.runs.records import record_from
from core.store.database import Connection, rows
from core.store.jobs import Jobs

KEPT_FOR = timedelta(days=30)
_ANSWERED_WITHIN = timedelta(days=3)  # A question of Friday evening is still open on Monday.
# A command line has no row in the queue, so one that is still getting to its run looks the same.
_FORGOTTEN_AFTER = timedelta(minutes=1)


async def revive(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    await end_stalled_holders(db)
    orphans = await rows(
        db,
        """
        UPDATE runs SET changed_at = now() WHERE id IN (
            SELECT id FROM runs
            WHERE status IN ('queued', 'running') AND channel_id = coalesce(%(only)s, channel_id)
              AND changed_at < now() - CASE status WHEN 'running' THEN %(stalled)s ELSE %(lost)s END
              AND NOT EXISTS (
                  SELECT FROM procrastinate_jobs
                  WHERE lock = 'run:' || runs.id AND status IN ('todo', 'doing'))
              AND id NOT IN (
                  SELECT objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
                  WHERE locktype = 'advisory' AND classid = %(locks)s AND objsubid = 2
                    AND datname = current_database())
            FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id
        """,
        {"only": only and only.id, "locks": LOCKS}
        | {"stalled": STALLED_AFTER, "lost": _FORGOTTEN_AFTER},
    )
    for row in orphans:
        await advance(db, jobs, row["id"])


async def give_up_asking(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """Else a forgotten question would take some later message for its answer."""
    found = await rows(
        db,
        """
        SELECT * FROM runs
        WHERE ended_at IS NULL AND status = 'waiting' AND changed_at < now() - %s
          AND channel_id = coalesce(%s, channel_id)
          AND EXISTS (
              SELECT FROM run_waits WHERE run_id = runs.id AND takes_reply AND answer IS NULL)
        LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED
        """,
        [_ANSWERED_WITHIN, only and only.id],
    )
    words = f"Nobody answered in {_ANSWERED_WITHIN.days} days, so I stopped. Ask again to go on."
    for record in map(record_from, found):
        if await cancel(db, jobs, record.id, record.person.key):
            await post(db, record.channel_id, replace(say(words), place="thread"), record.origin)


async def erase_old(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    found = await rows(
        db,
        """
        UPDATE runs SET erased = true, input = '{}', subject = NULL, result = NULL,
                        progress_blocks = '[]'
        WHERE id IN (
            SELECT id FROM runs WHERE NOT erased AND ended_at < now() - %s
              -- A parent that still waits will read its child's result.
              AND NOT EXISTS (
                  SELECT FROM runs root WHERE root.id = runs.root_id AND root.ended_at IS NULL)
            LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id
        """,
        [KEPT_FOR],
    )
    if old := [row["id"] for row in found]:
        await empty(db, old)


async def empty(db: Connection, run_ids: list[int]) -> None:
    await prune(db, run_ids)
    for table in ("run_steps", "run_events", "run_steering", "run_messages"):
        await db.execute(f"DELETE FROM {table} WHERE run_id = ANY(%s)", [run_ids])
