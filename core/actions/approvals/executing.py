"""Attempting an approved action, at most once for each approval.

The attempt is committed as `running` before it is made, under a lock that dies with its process.
Whoever finds it `running` with the lock free cannot know what happened, and asks a person.
"""

from core.actions.approvals.changes import audit, close, doubt, lapsed, set_status
from core.actions.approvals.desk import Approvals
from core.actions.approvals.outcome import acted
from core.actions.approvals.records import Approval, locked
from core.actions.tools.calls import Approved, Caller, Outcome
from core.chat.channels import channel_by_id
from core.store.database import Connection, connect, one
from core.store.jobs import Jobs

_LOCKS = 0x61707072  # With the request's id, the lock's key.


async def execute(desk: Approvals, jobs: Jobs, *, approval_id: int) -> None:
    async with await connect(desk.database.url) as db:
        query = "SELECT pg_try_advisory_lock(%s::int, %s::int) AS got"
        if not (await one(db, query, [_LOCKS, approval_id]))["got"]:
            return
        async with db.transaction():
            approval = await _claim(desk, db, jobs, approval_id)
        if not approval:
            return
        outcome = await _attempt(desk, db, approval)
        async with desk.database.transaction() as other:  # Postgres may have closed the first.
            await _record(other, jobs, approval, outcome)


async def noticed(desk: Approvals, db: Connection, approval: Approval) -> Approval:
    """The locked request, put in doubt first if the process that was running it is gone."""
    query = "SELECT pg_try_advisory_xact_lock(%s::int, %s::int) AS free"
    if approval.status == "running" and (await one(db, query, [_LOCKS, approval.id]))["free"]:
        return await lost(desk, db, approval)
    return approval


async def lost(desk: Approvals, db: Connection, approval: Approval) -> Approval:
    await audit(desk, db, approval, "unknown")
    return await doubt(db, approval)


async def _claim(desk: Approvals, db: Connection, jobs: Jobs, approval_id: int) -> Approval | None:
    approval = await lapsed(desk, db, jobs, await locked(db, approval_id))
    if approval.status == "running":
        await lost(desk, db, approval)
    if approval.status != "approved":
        return None
    await db.execute("UPDATE approvals SET attempts = attempts + 1 WHERE id = %s", [approval_id])
    return await set_status(db, approval, "running")


async def _attempt(desk: Approvals, db: Connection, approval: Approval) -> Outcome:
    channel = await channel_by_id(db, approval.channel_id)
    requester = await desk.people.last_known(db, channel, approval.requester)
    yes = approval.chose("approve", "again")
    proof = Approved(
        id=str(approval.id), hash=yes[0].hash, by=tuple(dict.fromkeys(each.author for each in yes))
    )
    caller = Caller(channel=channel, person=requester, run=str(approval.run_id))
    return await desk.toolbox.execute(
        caller, approval.call, key=approval.action_key, approved=proof
    )


async def _record(db: Connection, jobs: Jobs, attempted: Approval, outcome: Outcome) -> None:
    approval = await locked(db, attempted.id)
    result = acted(approval.call.tool, None, outcome)
    if approval.attempts != attempted.attempts:
        return  # It was given up for lost and tried again. The audit has this outcome.
    # A second attempt that fails says nothing of the first.
    certain = outcome.status == "done" or (outcome.status != "unknown" and approval.attempts == 1)
    if certain:
        await close(db, jobs, approval, outcome.status, result)
    elif approval.status == "running":
        await doubt(db, approval, result)
