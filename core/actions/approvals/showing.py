"""Keeping a request's cards up to date, and telling the people that it concerns."""

from dataclasses import replace

from core.actions.approvals.cards import card, forwarded_card, named_approvers
from core.actions.approvals.records import Approval
from core.actions.approvals.wording import state_of, story_of
from core.actions.tools.assistant import is_in_chat
from core.chat.channels import channel_by_id
from core.chat.message import File, Message, Span, code, paragraph, say
from core.chat.outbox import Origin, post, revise
from core.errors import Problem
from core.runs.records import record_of
from core.runs.showing import deliver, outbox_key
from core.store.database import Connection, first


async def show(db: Connection, approval: Approval) -> None:
    forwarded = approval.forwarded
    destination = (await channel_by_id(db, approval.decided_in)).name if forwarded else ""
    await _to_requester(db, approval, "card", card(approval, destination))
    if forwarded and approval.confirmed:
        await _to_approvers(db, approval, "card", forwarded_card(approval))


async def show_files(db: Connection, approval: Approval, files: tuple[File, ...]) -> None:
    """Apart from the card, since a message with a file cannot be edited."""
    if files:
        message = Message(blocks=(paragraph(f"Part of request {approval.id}:"),), files=files)
        send = _to_approvers if approval.confirmed else _to_requester
        await send(db, approval, "files", message)


async def withdraw_files(db: Connection, approval: Approval, why: str) -> None:
    key, notice = _key(approval, "files"), say(*_named(approval), why)
    await revise(db, approval.channel_id, outbox_key(approval.run_id, key), notice)
    await revise(db, approval.decided_in, key, notice)
    query = "DELETE FROM run_messages WHERE run_id = %s AND key = %s"
    await db.execute(query, [approval.run_id, key])


async def require_files_posted(db: Connection, approval: Approval) -> None:
    """Nobody approves what they could not read."""
    key = _key(approval, "files")
    missing = await first(
        db,
        "SELECT state, error FROM outbox"
        " WHERE channel_id = %s AND key = %s AND state IN ('failed', 'unknown')",
        [approval.decided_in, key if approval.forwarded else outbox_key(approval.run_id, key)],
    )
    if missing:
        fate = "could not be" if missing["state"] == "failed" else "may not have been"
        cause = f"A file of request {approval.id} {fate} posted. {missing['error'] or ''}".strip()
        raise Problem("undeliverable", cause, "Reject it, and have it asked for again.")


async def tell_requester(db: Connection, approval: Approval) -> None:
    """In a message of its own, since an edit notifies nobody."""
    run = await record_of(db, approval.run_id)
    if not run.origin and not is_in_chat(approval.requester):
        return
    people = {each.key: each for each in (run.person, approval.requester) if is_in_chat(each)}
    mentions = [Span(each.name, person=each.user, notifies=True) for each in people.values()]
    opening = [span for each in mentions for span in (each, Span(" "))]
    message = say(*opening, *_named(approval), story_of(approval))
    await _to_requester(db, approval, f"{approval.status}:{approval.attempts}", message)


async def remind_approvers(db: Connection, approval: Approval) -> None:
    choose = " Please look, and choose on its card." * approval.in_doubt
    message = say(*named_approvers(approval), *_named(approval), state_of(approval), choose)
    await _to_approvers(db, approval, f"reminder:{approval.attempts}", message)


def _key(approval: Approval, part: str) -> str:
    return f"approval:{approval.id}:{part}"


def _named(approval: Approval) -> tuple[str | Span, ...]:
    return (f"Request {approval.id}, ", code(approval.call.tool), ": ")


async def _to_requester(db: Connection, approval: Approval, key: str, message: Message) -> None:
    run = await record_of(db, approval.run_id)
    channel = await channel_by_id(db, approval.channel_id)
    placed = replace(message, place="thread" if run.origin else "channel")
    await deliver(db, channel, run, _key(approval, key), placed)


async def _to_approvers(db: Connection, approval: Approval, key: str, message: Message) -> None:
    if not approval.forwarded:
        await _to_requester(db, approval, key, message)
        return
    placed = replace(message, place="channel", key=_key(approval, key))
    await post(db, approval.decided_in, placed, Origin(asker=approval.requester.key))
