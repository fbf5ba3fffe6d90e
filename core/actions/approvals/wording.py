"""Saying where a request stands."""

from datetime import UTC, datetime

from core.actions.approvals.records import Approval, Decision
from core.actions.approvals.rules import Approver, Rule
from core.chat.message import Span
from core.text.plain import count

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


def when(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def deciders(rule: Rule) -> str:
    if not rule.approvers:
        return "a manager" if rule.quorum == 1 else f"{rule.quorum} managers"
    names = [f"@{each.name}" if each.group else each.name for each in rule.approvers]
    return " or ".join(names) if rule.quorum == 1 else f"{rule.quorum} of {', '.join(names)}"


def mention(approver: Approver) -> Span:
    if approver.group:
        return Span(f"@{approver.name}", group=approver.id, notifies=True)
    return Span(approver.name, person=approver.id, notifies=True)


def decided(decision: Decision) -> str:
    line = f"{_VERBS[decision.choice]} by {decision.name} on {when(decision.time)}"
    return f"{line}: “{decision.reason}”." if decision.reason else f"{line}."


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


def story_of(approval: Approval) -> str:
    return " ".join([*map(decided, approval.decisions), state_of(approval)])
