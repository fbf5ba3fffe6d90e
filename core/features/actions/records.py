"""A request for approval as it is stored, with its decisions, and where it stands in words."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, LiteralString

from core.base.chat.channels import Channel, Person
from core.base.errors import Problem, Uncertain
from core.base.runs.records import typed
from core.base.store.database import Connection, Parameters, one, rows
from core.base.text.plain import count, shorten
from core.base.tools.tool import Call, Outcome, outcome_of
from core.features.actions.approvers import Rule
from core.knowledge.provenance import Kind

# unconfirmed -> waiting -> approved -> running -> done, failed, blocked or unknown.
# From unknown a person may send it back to approved. The rest end a request that has not run.
Status = Literal[
    "unconfirmed",
    "waiting",
    "approved",
    "running",
    "unknown",
    "done",
    "failed",
    "blocked",
    "rejected",
    "withdrawn",
    "expired",
    "replaced",
]
Choice = Literal["approve", "reject", "withdraw", "edit", "again", "leave"]

ATTACHMENTS = Kind("attachments")  # Of a request, by its id.
CALLS = Kind("calls")  # The arguments of all that a run calls, by the run's id.

# A request from a DM is the approvals channel's business only once it was sent there.
SEEN_HERE = "(channel_id = %(here)s OR decided_in = %(here)s AND confirmed)"

_VERBS = {
    "approve": "Approved",
    "reject": "Rejected",
    "withdraw": "Withdrawn",
    "edit": "Edited",
    "again": "Tried again",
    "leave": "Left as it is",
}
_STATES = {
    "unconfirmed": "It waits for its requester to send it to the approvers.",
    "approved": "It is about to run.",
    "running": "It is running.",
    "done": "It ran.",
    "failed": "It failed, and had no effect.",
    "blocked": "It was blocked, and did not run.",
    "unknown": "It is unknown whether it happened.",
    "rejected": "It did not run.",
    "withdrawn": "It was withdrawn, and did not run.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    choice: Choice
    author: str
    name: str
    hash: str
    reason: str
    time: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    id: int
    channel_id: int
    decided_in: int
    run_id: int
    key: str
    replaces: int | None
    replaced_by: int | None
    requester: Person
    why: str
    call: Call
    rule: Rule
    action_key: str
    status: Status
    confirmed: bool
    attempts: int
    outcome: Outcome | None  # Of the last attempt.
    decisions: tuple[Decision, ...]
    expires_at: datetime
    closed_at: datetime | None
    overdue: bool
    abandoned: bool  # Its run is cancelled, or over.

    @property
    def forwarded(self) -> bool:
        return self.decided_in != self.channel_id

    @property
    def undecided(self) -> bool:
        return self.status in ("unconfirmed", "waiting")

    @property
    def in_doubt(self) -> bool:
        return self.status == "unknown" and not self.closed_at

    def chose(self, *choices: Choice) -> list[Decision]:
        return [decision for decision in self.decisions if decision.choice in choices]

    @property
    def acted(self) -> Outcome:
        acted = Outcome(status="waiting", tool=self.call.tool)
        match self.status:
            case "unconfirmed" | "waiting" | "approved" | "running" | "replaced":
                pass
            case status:
                acted = replace(self.outcome or acted, status=status)
        against = self.chose("reject", "withdraw")
        by = tuple(decision.name for decision in against or self.chose("approve"))
        reason = against[0].reason if against else ""
        return replace(acted, approval=str(self.id), by=by, reason=reason)


async def approvals_where(
    db: Connection, condition: LiteralString, parameters: Parameters
) -> list[Approval]:
    found = await rows(
        db,
        f"""
        SELECT *, expires_at <= now() AS overdue,
            (SELECT id FROM approvals next WHERE next.replaces = approvals.id) AS replaced_by,
            (SELECT cancelled_by IS NOT NULL OR status = 'done' FROM runs WHERE id = run_id)
                AS abandoned,
            (SELECT coalesce(jsonb_agg(made ORDER BY time), '[]') FROM approval_decisions made
             WHERE approval_id = approvals.id) AS decisions
        FROM approvals WHERE {condition}
        """,
        parameters,
    )
    return [typed(Approval, row) for row in found]


async def approval_of(db: Connection, approval_id: int) -> Approval:
    (approval,) = await approvals_where(db, "id = %s", [approval_id])
    return approval


async def locked(db: Connection, approval_id: int) -> Approval:
    """Every change starts here, so that clicks which race take turns."""
    # A statement that waited for the lock would not see the decisions made meanwhile.
    await one(db, "SELECT FROM approvals WHERE id = %s FOR NO KEY UPDATE", [approval_id])
    return await approval_of(db, approval_id)


async def latest(db: Connection, run_id: int, key: str) -> Approval | None:
    condition = "run_id = %s AND key = %s AND status <> 'replaced'"
    return next(iter(await approvals_where(db, condition, [run_id, key])), None)


async def find_approval(db: Connection, channel: Channel, written: str) -> Approval:
    number = written.removeprefix("#")
    if number.isascii() and number.isdigit() and len(number) < 19:
        scope = {"id": int(number), "here": channel.id}
        if found := await approvals_where(db, f"id = %(id)s AND {SEEN_HERE}", scope):
            return found[0]
    cause = f"This channel has no request {shorten(written, 40)}."
    raise Problem("not_found", cause, "The command approvals lists those that wait.")


async def record_decision(
    db: Connection, approval: Approval, person: Person, choice: Choice, reason: str = ""
) -> Approval:
    await db.execute(
        "INSERT INTO approval_decisions (approval_id, attempt, author, choice, name, hash, reason)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [
            *(approval.id, approval.attempts, person.key, choice),
            *(name_of(person), approval.call.hash, reason),
        ],
    )
    return await approval_of(db, approval.id)


def cut_short(tool: str) -> Outcome:
    cause = f"I was interrupted while running {tool}, so I do not know whether it happened."
    return outcome_of(tool, Uncertain("interrupted", cause, "Look before you repeat it."))


def fields_of(acted: Outcome) -> dict[str, object]:
    return {
        "status": acted.status,
        "approval": acted.approval,
        "tool": acted.tool,
        "output": acted.output,
        "reason": acted.reason or None,
    }


def story_of(approval: Approval) -> str:
    return " ".join([*map(decided, approval.decisions), state_of(approval)])


def state_of(approval: Approval) -> str:
    match approval.status:
        case "waiting":
            missing = max(1, approval.rule.quorum - len(approval.chose("approve")))
            return f"It waits for {count(missing, 'approval')} until {when(approval.expires_at)}."
        case "expired":
            return f"It expired on {when(approval.expires_at)}, and did not run."
        case "replaced":
            return f"It was replaced by request {approval.replaced_by}, and did not run."
        case "withdrawn" if not approval.chose("withdraw"):
            return "It was withdrawn because its run was stopped, and did not run."
    return _STATES[approval.status]


def decided(decision: Decision) -> str:
    line = f"{_VERBS[decision.choice]} by {decision.name} on {when(decision.time)}"
    return f"{line}: “{decision.reason}”." if decision.reason else f"{line}."


def name_of(person: Person) -> str:
    return "the operator" if person.operator else person.name or person.user


def when(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"
