"""Moving a request on. Each of these runs in a transaction that has it `locked`."""

from psycopg.types.json import Jsonb

from core.actions.approvals.desk import Approvals
from core.actions.approvals.outcome import Acted, acted, cut_short
from core.actions.approvals.records import Approval, Status, approval_of
from core.actions.approvals.showing import remind_approvers, show, tell_requester
from core.actions.tools.audit import Entry
from core.runs.control import resume
from core.runs.values import plain
from core.store.database import Connection
from core.store.jobs import Job, Jobs

# Not part of the run, which may be busy in another branch or have failed. Nor on the short queue,
# where a slow mail server would hold up clicks.
EXECUTE = Job("approvals.execute", "runs")


async def set_status(
    db: Connection,
    approval: Approval,
    status: Status,
    *,
    closed: bool = False,
    outcome: Acted | None = None,
) -> Approval:
    await db.execute(
        "UPDATE approvals SET status = %s, changed_at = now(), outcome = coalesce(%s, outcome),"
        " closed_at = CASE WHEN %s THEN now() END WHERE id = %s",
        [status, outcome and Jsonb(plain(outcome)), closed, approval.id],
    )
    return await approval_of(db, approval.id)


async def release(db: Connection, jobs: Jobs, approval: Approval) -> Approval:
    """For one attempt."""
    approval = await set_status(db, approval, "approved")
    await show(db, approval)
    await jobs.defer(db, EXECUTE, approval_id=approval.id)
    return approval


async def close(
    db: Connection, jobs: Jobs, approval: Approval, status: Status, outcome: Acted | None = None
) -> Approval:
    approval = await set_status(db, approval, status, closed=True, outcome=outcome)
    await show(db, approval)
    if status != "withdrawn":
        await tell_requester(db, approval)
    await resume(db, jobs, approval.run_id, approval.key, {})
    return approval


async def drop(
    desk: Approvals, db: Connection, jobs: Jobs, approval: Approval, status: Status
) -> Approval:
    """Close it with no further attempt. Nobody can promise that an earlier one had no effect."""
    status = "unknown" if approval.attempts else status
    await audit(desk, db, approval, status)
    return await close(db, jobs, approval, status)


async def doubt(db: Connection, approval: Approval, outcome: Acted | None = None) -> Approval:
    """Hand an unknown outcome to the approvers, who get the whole time again."""
    tool = approval.call.tool
    query = "UPDATE approvals SET expires_at = now() + %s WHERE id = %s"
    await db.execute(query, [approval.rule.expiry, approval.id])
    outcome = outcome or acted(tool, None, cut_short(tool))
    approval = await set_status(db, approval, "unknown", outcome=outcome)
    await show(db, approval)
    await tell_requester(db, approval)
    if approval.forwarded or approval.rule.approvers:
        await remind_approvers(db, approval)
    return approval


async def lapsed(desk: Approvals, db: Connection, jobs: Jobs, approval: Approval) -> Approval:
    """The request, closed first if its time or its run is over."""
    waits = approval.undecided or approval.in_doubt
    if approval.abandoned and (waits or approval.status == "approved"):
        return await drop(desk, db, jobs, approval, "withdrawn")
    if approval.overdue and waits:
        return await drop(desk, db, jobs, approval, "expired")
    return approval


async def audit(desk: Approvals, db: Connection, approval: Approval, outcome: str) -> None:
    call = approval.call
    entry = Entry(
        channel_id=approval.channel_id,
        person=approval.requester.key,
        tool=call.tool,
        hash=call.hash,
        level=call.level,
        arguments=call.arguments,
        run=str(approval.run_id),
        approval=str(approval.id),
        approvers=tuple(each.author for each in approval.chose("reject", "leave")),
    )
    await desk.toolbox.audit.record(db, entry, outcome)
