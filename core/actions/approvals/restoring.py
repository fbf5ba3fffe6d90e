"""After a restore: an approved action may have run since, on the machine that made the backup."""

from core.actions.approvals.changes import audit, doubt
from core.actions.approvals.desk import Approvals
from core.actions.approvals.outcome import acted
from core.actions.approvals.records import approvals_where
from core.actions.tools.calls import Outcome
from core.errors import Problem
from core.store.database import Connection


async def doubt_unfinished(desk: Approvals, db: Connection) -> int:
    # It counts as an attempt, so that no later ending can say that it did not run.
    await db.execute("UPDATE approvals SET attempts = attempts + 1 WHERE status = 'approved'")
    unfinished = await approvals_where(db, "status IN ('approved', 'running') ORDER BY id", None)
    cause = "I was restored from a backup that was made before this had finished."
    outcome = Outcome("unknown", problem=Problem("restored", cause, "Look before you repeat it."))
    for approval in unfinished:
        await audit(desk, db, approval, "unknown")
        await doubt(db, approval, acted(approval.call.tool, None, outcome))
    return len(unfinished)
