"""The timers: expiry, the one reminder, and actions whose process is gone."""

from datetime import timedelta
from typing import LiteralString

from core.actions.approvals.changes import EXECUTE, lapsed, set_status
from core.actions.approvals.desk import Approvals
from core.actions.approvals.executing import lost, noticed
from core.actions.approvals.records import Approval, approvals_where
from core.actions.approvals.showing import remind_approvers
from core.chat.scope import Channel
from core.store.database import Connection, rows
from core.store.jobs import Jobs

_FORGOTTEN_AFTER = timedelta(seconds=10)
_FROZEN_AFTER = timedelta(minutes=15)  # Longer than any tool may take.


async def expire(desk: Approvals, db: Connection, jobs: Jobs, only: Channel | None) -> None:
    over = "closed_at IS NULL AND expires_at <= now() AND status NOT IN ('approved', 'running')"
    for approval in await _due(db, only, over):
        await lapsed(desk, db, jobs, approval)


async def remind(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    for approval in await _due(db, only, "status = 'waiting' AND remind_at <= now()"):
        await db.execute("UPDATE approvals SET remind_at = NULL WHERE id = %s", [approval.id])
        if not (approval.overdue or approval.abandoned):
            await remind_approvers(db, approval)


async def notice_lost(desk: Approvals, db: Connection, jobs: Jobs, only: Channel | None) -> None:
    stale = "status = 'running' AND changed_at < now() - %(age)s"
    for approval in await _due(db, only, stale, _FROZEN_AFTER):
        await lost(desk, db, approval)
    for approval in await _due(db, only, "status = 'running'"):
        await noticed(desk, db, approval)


async def revive(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """A command line that was killed after its `approve` leaves no job behind."""
    stale = "status = 'approved' AND changed_at < now() - %(age)s"
    for approval in await _due(db, only, stale, _FORGOTTEN_AFTER):
        await set_status(db, approval, "approved")
        await jobs.defer(db, EXECUTE, approval_id=approval.id)


async def _due(
    db: Connection, only: Channel | None, condition: LiteralString, age: timedelta | None = None
) -> list[Approval]:
    found = await rows(
        db,
        f"SELECT id FROM approvals WHERE {condition} AND channel_id = coalesce(%(only)s, channel_id)"
        " LIMIT 50 FOR NO KEY UPDATE SKIP LOCKED",
        {"only": only and only.id, "age": age},
    )
    ids = [row["id"] for row in found]
    return await approvals_where(db, "id = ANY(%s) ORDER BY id", [ids]) if ids else []
