"""The life of a request for approval: it is raised, waits, and is tried at most once or expires."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import LiteralString

from psycopg.types.json import Jsonb

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.chat.message import File
from core.base.errors import Problem, Uncertain
from core.base.runs.engine import blank, erase_ended
from core.base.runs.records import plain
from core.base.runs.run import abandon, resume
from core.base.services import Services
from core.base.store.database import Connection, connect, first, lock, one, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import shorten
from core.base.tools.audit import entry_for, record
from core.base.tools.tool import (
    CALL,
    Approved,
    Blocked,
    Call,
    Caller,
    Outcome,
    is_assistant,
    outcome_of,
)
from core.features.actions import toolbox
from core.features.actions.approvers import Rule, approvals_channel, require_quorum, rule_for
from core.features.actions.builtin.messages import pinned_artifact
from core.features.actions.cards import (
    EDIT_ACTION,
    remind_approvers,
    show,
    show_files,
    tell_requester,
    withdraw_files,
)
from core.features.actions.records import (
    ATTACHMENTS,
    Approval,
    Status,
    approval_of,
    approvals_where,
    cut_short,
    locked,
)
from core.features.artifacts.records import ARTIFACT
from core.knowledge.provenance import Loss, inherit, tie

# Not part of the run, which may be busy in another branch or have failed. Nor on the short queue,
# where a slow mail server would hold up clicks.
EXECUTE = Job("approvals.execute", "runs")

_WHY_CHARS = 300
_MOST_OF_AN_ASSISTANT = 10  # One that is stuck in a loop must not bury a channel in cards.

_LOCKS = 0x61707072  # With a request's id, the key of the lock that its attempt holds.

_FORGOTTEN_AFTER = timedelta(seconds=10)
_FROZEN_AFTER = timedelta(minutes=15)  # Longer than any tool may take.


@dataclass(frozen=True, slots=True)
class NewApproval:
    caller: Caller
    call: Call
    decided_in: Channel
    rule: Rule
    files: tuple[File, ...]


async def draft(services: Services, caller: Caller, call: Call) -> NewApproval:
    """Raises Problem if nobody could approve it, or if it cannot be shown in full."""
    channel = caller.channel
    if channel.direct and is_assistant(caller.person):
        # It could not press Send, which takes a request to the approvers.
        cause = "An assistant cannot ask for an action in a direct message."
        raise Blocked("no_approver", cause, "Ask the bot for it there yourself.")
    async with services.database.connection() as db:
        if channel.direct and not caller.person.operator:
            channel = await approvals_channel(db, channel.workspace) or channel
        rule = await rule_for(db, channel.id, call.tool)
    await require_quorum(services.people, channel, rule, caller.person)
    return NewApproval(caller, call, channel, rule, (await toolbox.show(services, call)).files)


async def ask(
    db: Connection,
    new: NewApproval,
    *,
    run_id: int,
    key: str,
    why: str,
    replaces: int | None = None,
) -> Approval:
    """Store it and post its card. Raises Blocked if an assistant has too many that wait."""
    person, here = new.caller.person, new.caller.channel.id
    if is_assistant(person):
        await _require_room(db, new.caller)
    confirmed = new.decided_in.id == here
    row = await one(
        db,
        """
        INSERT INTO approvals (channel_id, decided_in, run_id, key, replaces, author, requester,
                               why, call, rule, status, confirmed, remind_at, expires_at)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, now() + %s, now() + %s)
        RETURNING id
        """,
        [
            *(here, new.decided_in.id, run_id, key, replaces, person.key, Jsonb(plain(person))),
            *(shorten(why, _WHY_CHARS), Jsonb(plain(new.call)), Jsonb(plain(new.rule))),
            *("waiting" if confirmed else "unconfirmed", confirmed),
            *(new.rule.expiry / 2, new.rule.expiry),
        ],
    )
    approval = await approval_of(db, row["id"])
    if new.call.tool == "send_email":
        attached = [ARTIFACT(a["artifact"]) for a in new.call.arguments.get("attachments", ())]
        await tie(db, here, ATTACHMENTS(approval.id), attached)
        await inherit(db, ATTACHMENTS(approval.id), attached)
    await audit(db, approval, "waiting")
    await show_files(db, approval, new.files)
    await show(db, approval)
    return approval


async def _require_room(db: Connection, caller: Caller) -> None:
    # One request at a time, or several could each find room for one more.
    await lock(db, "requests", caller.channel.id)
    waiting = await one(
        db,
        "SELECT count(*) FROM approvals"
        " WHERE channel_id = %s AND author = %s AND status = 'waiting' AND expires_at > now()",
        [caller.channel.id, caller.person.key],
    )
    if waiting["count"] >= _MOST_OF_AN_ASSISTANT:
        cause = f"{waiting['count']} requests of an assistant already wait in this channel."
        raise Blocked("too_many", cause, "Ask again when people have decided some of them.")


# Each change of status runs in a transaction that has the request `locked`.


async def release(db: Connection, jobs: Jobs, approval: Approval) -> Approval:
    """Approve it for one attempt."""
    approval = await set_status(db, approval, "approved")
    await show(db, approval)
    await jobs.defer(db, EXECUTE, approval_id=approval.id)
    return approval


async def close(
    db: Connection, jobs: Jobs, approval: Approval, status: Status, outcome: Outcome | None = None
) -> Approval:
    approval = await set_status(db, approval, status, closed=True, outcome=outcome)
    await show(db, approval)
    if status != "withdrawn":
        await tell_requester(db, approval)
    await resume(db, jobs, approval.run_id, approval.key, {})
    return approval


async def drop(db: Connection, jobs: Jobs, approval: Approval, status: Status) -> Approval:
    """Close it with no further attempt. Nobody can promise that an earlier one had no effect."""
    status = "unknown" if approval.attempts else status
    await audit(db, approval, status)
    return await close(db, jobs, approval, status)


async def doubt(db: Connection, approval: Approval, outcome: Outcome) -> Approval:
    """Hand an unknown outcome to the approvers, who get the whole time again."""
    query = "UPDATE approvals SET expires_at = now() + %s WHERE id = %s"
    await db.execute(query, [approval.rule.expiry, approval.id])
    approval = await set_status(db, approval, "unknown", outcome=outcome)
    await show(db, approval)
    await tell_requester(db, approval)
    if approval.forwarded or approval.rule.approvers:
        await remind_approvers(db, approval)
    return approval


async def lapsed(db: Connection, jobs: Jobs, approval: Approval) -> Approval:
    """The request, closed first if its time or its run is over."""
    waits = approval.undecided or approval.in_doubt
    if approval.abandoned and (waits or approval.status == "approved"):
        return await drop(db, jobs, approval, "withdrawn")
    if approval.overdue and waits:
        return await drop(db, jobs, approval, "expired")
    return approval


async def set_status(
    db: Connection,
    approval: Approval,
    status: Status,
    *,
    closed: bool = False,
    outcome: Outcome | None = None,
) -> Approval:
    await db.execute(
        "UPDATE approvals SET status = %s, changed_at = now(), outcome = coalesce(%s, outcome),"
        " closed_at = CASE WHEN %s THEN now() END WHERE id = %s",
        [status, outcome and Jsonb(plain(outcome)), closed, approval.id],
    )
    return await approval_of(db, approval.id)


async def audit(db: Connection, approval: Approval, outcome: str) -> None:
    entry = entry_for(approval.call, approval.requester, str(approval.run_id))
    against = tuple(each.author for each in approval.chose("reject", "leave"))
    await record(db, replace(entry, approval=str(approval.id), approvers=against), outcome)


# An attempt is committed as `running` before it is made, under a lock that dies with its process.
# Whoever finds it `running` with the lock free cannot know what happened, and asks a person.


async def execute(services: Services, jobs: Jobs, *, approval_id: int) -> None:
    async with await connect(services.database.url) as db:
        query = "SELECT pg_try_advisory_lock(%s::int, %s::int) AS got"
        if not (await one(db, query, [_LOCKS, approval_id]))["got"]:
            return
        async with db.transaction():
            approval = await lapsed(db, jobs, await locked(db, approval_id))
            if approval.status == "running":
                await _give_up(db, approval)
            if approval.status != "approved":
                return
            query = "UPDATE approvals SET attempts = attempts + 1 WHERE id = %s"
            await db.execute(query, [approval_id])
            approval = await set_status(db, approval, "running")
        outcome = await _attempt(services, db, approval)
        async with services.database.transaction() as other:  # Postgres may have closed the first.
            await _record(other, jobs, approval, outcome)


async def noticed(db: Connection, approval: Approval) -> Approval:
    """The locked request, put in doubt first if the process that was running it is gone."""
    query = "SELECT pg_try_advisory_xact_lock(%s::int, %s::int) AS free"
    if approval.status == "running" and (await one(db, query, [_LOCKS, approval.id]))["free"]:
        return await _give_up(db, approval)
    return approval


async def doubt_unfinished(db: Connection) -> int:
    """After a restore: an approved action may have run since, where the backup was made."""
    # It counts as an attempt, so that no later ending can say that it did not run.
    await db.execute("UPDATE approvals SET attempts = attempts + 1 WHERE status = 'approved'")
    unfinished = await approvals_where(db, "status IN ('approved', 'running') ORDER BY id", None)
    cause = "I was restored from a backup that was made before this had finished."
    problem = Uncertain("restored", cause, "Look before you repeat it.")
    for approval in unfinished:
        await audit(db, approval, "unknown")
        await doubt(db, approval, outcome_of(approval.call.tool, problem))
    return len(unfinished)


async def _give_up(db: Connection, approval: Approval) -> Approval:
    await audit(db, approval, "unknown")
    return await doubt(db, approval, cut_short(approval.call.tool))


async def _attempt(services: Services, db: Connection, approval: Approval) -> Outcome:
    channel = await channel_by_id(db, approval.channel_id)
    requester = await services.people.last_known(db, channel, approval.requester)
    yes = approval.chose("approve", "again")
    proof = Approved(
        id=str(approval.id), hash=yes[0].hash, by=tuple(dict.fromkeys(each.author for each in yes))
    )
    caller = Caller(channel=channel, person=requester, run=str(approval.run_id))
    return await toolbox.execute(
        services, caller, approval.call, key=approval.action_key, approved=proof
    )


async def _record(db: Connection, jobs: Jobs, attempted: Approval, outcome: Outcome) -> None:
    approval = await locked(db, attempted.id)
    if approval.attempts != attempted.attempts:
        return  # It was given up for lost and tried again. The audit has this outcome.
    # A second attempt that fails says nothing of the first.
    certain = outcome.status == "done" or (outcome.status != "unknown" and approval.attempts == 1)
    if certain:
        await close(db, jobs, approval, outcome.status, outcome)
    elif approval.status == "running":
        await doubt(db, approval, outcome)


# What each tick looks for.


async def expire(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    over = "closed_at IS NULL AND expires_at <= now() AND status NOT IN ('approved', 'running')"
    for approval in await _due(db, only, over):
        await lapsed(db, jobs, approval)


async def remind(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    for approval in await _due(db, only, "status = 'waiting' AND remind_at <= now()"):
        await db.execute("UPDATE approvals SET remind_at = NULL WHERE id = %s", [approval.id])
        if not (approval.overdue or approval.abandoned):
            await remind_approvers(db, approval)


async def notice_lost(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    stale = "status = 'running' AND changed_at < now() - %(age)s"
    for approval in await _due(db, only, stale, _FROZEN_AFTER):
        await _give_up(db, approval)
    for approval in await _due(db, only, "status = 'running'"):
        await noticed(db, approval)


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


# Taking arguments and files back, when they are erased or their source is gone.


async def erase_copies(
    db: Connection, run_ids: Collection[int], approval_ids: Collection[int]
) -> None:
    """What runs and requests hold of a call, for `audit erase`. Refused while one is open."""
    approvals = await approvals_where(db, "id = ANY(%s::bigint[])", [list(approval_ids)])
    if waiting := next((each for each in approvals if not each.closed_at), None):
        cause = f"Request {waiting.id} is still open, and needs these arguments."
        raise Problem("still_open", cause, "Reject it or let it finish, then erase them.")
    query = "SELECT id FROM runs WHERE id = ANY(%s::bigint[]) AND ended_at IS NULL"
    if run := await first(db, query, [list(run_ids)]):
        cause = f"Run {run['id']} is still open, and holds these arguments."
        raise Problem("still_open", cause, f"Erase them after its end, or `cancel {run['id']}`.")
    for approval in approvals:
        await _erase_request(db, approval, "an admin has erased its arguments.")
    await blank(db, list(run_ids), "Erased")


async def withdraw_calls(db: Connection, loss: Loss) -> bool:
    """Their arguments were filled in from a source that is gone. Nothing that waits will run.

    What was attempted is the record of what left. Only an admin may erase that.
    """
    await abandon(db, int(loss.key))
    condition, attempted = "run_id = %s ORDER BY id FOR NO KEY UPDATE", []
    for approval in await approvals_where(db, condition, [int(loss.key)]):
        if approval.status in ("running", "unknown", "done", "failed"):
            attempted.append(approval.call.hash)
        else:
            await _erase_request(db, approval, "it quoted a source that was removed.")
    await db.execute(
        "DELETE FROM audit_arguments USING audit"
        " WHERE audit.id = audit_id AND channel_id = %s AND run = %s AND hash <> ALL (%s::text[])",
        [loss.channel_id, loss.key, attempted],
    )
    return True


async def withdraw_attachments(db: Connection, loss: Loss) -> bool:
    for approval in await approvals_where(db, "id = %s", [int(loss.key)]):
        if await _is_outdated(db, approval):
            why = "an attachment quoted a source that was removed, so its files were withdrawn."
            await withdraw_files(db, approval, why)
            if not approval.closed_at and approval.status != "running":
                await abandon(db, approval.run_id)
            return True
    return False


async def _erase_request(db: Connection, approval: Approval, why: str) -> None:
    """An output or an error may repeat the arguments. Who decided what stays."""
    call = replace(approval.call, written="{}", pinned=(), erased=approval.call.hash)
    await db.execute(
        "UPDATE approvals SET call = %s, why = '', outcome = NULL WHERE id = %s",
        [CALL.dump(call), approval.id],
    )
    await db.execute(  # The form behind Edit is filled with them.
        "UPDATE buttons SET form = NULL WHERE action = %s AND arguments ->> 'id' = %s",
        [EDIT_ACTION, str(approval.id)],
    )
    await withdraw_files(db, approval, why)
    await show(db, await approval_of(db, approval.id))


async def _is_outdated(db: Connection, approval: Approval) -> bool:
    for each in approval.call.arguments.get("attachments", ()):
        try:
            _, pin = await pinned_artifact(db, approval.channel_id, each)
        except Problem:  # It was deleted.
            return True
        if ("attached", pin) not in approval.call.pinned:
            return True
    return False


async def _erase_person(erasure: Erasure) -> Sequence[str]:
    asked = await erasure.run(
        f"""
        SELECT approvals.id, run_id, ended_at IS NOT NULL AND NOT EXISTS (
            SELECT FROM approvals open
            WHERE open.run_id = runs.id AND closed_at IS NULL AND status <> 'replaced') AS over
        FROM approvals JOIN runs ON runs.id = run_id WHERE runs.channel_id = ANY (%(channels)s)
            AND (runs.author = %(author)s OR run_id IN (SELECT run_id FROM approvals WHERE {THEIRS}))
        """
    )
    over = [row["id"] for row in asked if row["over"]]
    await erasure.run(
        """
        DELETE FROM buttons WHERE starts_with(action, 'approvals.')
            AND channel_id = ANY (%(channels)s) AND arguments ->> 'id' = ANY (%(ids)s)
        """,
        ids=list(map(str, over)),
    )
    await erasure.run("DELETE FROM approvals WHERE id = ANY (%(ids)s)", ids=over)
    explained = await erasure.run(
        """
        WITH theirs AS (
            UPDATE approval_decisions decision SET name = 'someone', reason = '' FROM approvals
            WHERE approvals.id = approval_id AND decision.author = %(author)s
                AND channel_id = ANY (%(channels)s)
            RETURNING approval_id)
        UPDATE approvals SET outcome = outcome || '{"reason": "", "by": []}'
        WHERE id IN (TABLE theirs) RETURNING run_id, status
        """
    )
    rejected = [row["run_id"] for row in explained if row["status"] == "rejected"]
    await erase_ended(erasure.db, [*rejected, *(row["run_id"] for row in asked)])
    still_open = ["Requests of yours, until they are withdrawn or their outcome is settled."]
    return still_open * (len(over) < len(asked))


ERASER = Eraser(
    erase=_erase_person,
    erases=("approvals", "approval_decisions"),
    disowns=("approval_rules", "approval_channels"),
)
