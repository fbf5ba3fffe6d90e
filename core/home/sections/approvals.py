"""Requests that wait for the person, and their own that wait for others."""

from dataclasses import replace

from core.actions.approvals.cards import card, forwarded_card
from core.actions.approvals.desk import Approvals
from core.actions.approvals.listing import list_approvals
from core.actions.approvals.records import Approval, approvals_where, find_approval, name_of
from core.actions.approvals.wording import state_of
from core.chat.events import Role
from core.chat.message import Button
from core.chat.request import Request, Result
from core.chat.scope import Person
from core.home.section import Entry, Section, Viewer
from core.store.database import Connection

REVIEW = "home.review"


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    waiting = await approvals_where(
        db,
        """
        closed_at IS NULL AND (status = 'unknown'
            OR status IN ('unconfirmed', 'waiting') AND expires_at > now())
        AND (channel_id = ANY (%(channels)s) OR decided_in = ANY (%(channels)s) AND confirmed)
        ORDER BY id DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    return [_entry(each, viewer) for each in waiting if _concerns(each, viewer.person)]


async def review(desk: Approvals, request: Request, *, id: str) -> Result:
    """Approve is offered only here, under the whole request, and never beside a summary."""
    shown = await list_approvals(desk, request, id=id)
    approval = await find_approval(request.db, request.channel, id)
    whole = (
        card(approval) if approval.channel_id == request.channel.id else forwarded_card(approval)
    )
    return replace(shown, messages=(replace(shown.messages[0], buttons=whole.buttons),))


def _concerns(approval: Approval, person: Person) -> bool:
    if person.operator or person.key == approval.requester.key:
        return True
    if approval.undecided and any(each.author == person.key for each in approval.chose("approve")):
        return False
    # Who is in a group is asked only at the press.
    named = approval.rule.approvers
    return (
        any(a.group or a.id == person.user for a in named) if named else person.role >= Role.MANAGER
    )


def _entry(approval: Approval, viewer: Viewer) -> Entry:
    at_its_source = any(each.id == approval.channel_id for each in viewer.channels)
    return Entry(
        channel_id=approval.channel_id if at_its_source else approval.decided_in,
        id=str(approval.id),
        title=f"Request {approval.id}: {approval.call.tool}",
        detail=f"Asked by {name_of(approval.requester)}. {state_of(approval)}",
        buttons=[Button(label="Review", action=REVIEW, arguments={"id": str(approval.id)})],
    )


SECTION = Section(
    name="approvals", title="Waiting approvals", empty="Nothing waits for you.", entries=entries
)
