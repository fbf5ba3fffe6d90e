"""What waits in a channel."""

from core.actions.approvals.cards import card, forwarded_card
from core.actions.approvals.desk import Approvals
from core.actions.approvals.records import (
    SEEN_HERE,
    Approval,
    approvals_where,
    find_approval,
    name_of,
)
from core.actions.approvals.sweeping import expire, notice_lost
from core.actions.approvals.wording import state_of
from core.actions.tools.showing import in_brief, show_arguments
from core.chat.message import Block, Bullets, Message, bold, code, footnote, text, whisper
from core.chat.request import Request, Result, answer
from core.chat.scope import Channel
from core.store.database import Connection, one
from core.text.plain import shorten

# A stopped run's requests are closed as it winds up, which may wait for the next tick.
_OPEN = f"""closed_at IS NULL AND {SEEN_HERE} AND (status = 'running'
    OR NOT EXISTS (SELECT FROM runs WHERE runs.id = run_id AND cancelled_by IS NOT NULL))"""
_MOST_IN_CHAT, _MOST_AT_COMMAND_LINE = 20, 1000


async def list_approvals(desk: Approvals, request: Request, *, id: str | None = None) -> Result:
    db, here = request.db, request.channel
    await expire(desk, db, request.jobs, here)  # With no serve, there is no tick.
    await notice_lost(desk, db, request.jobs, here)
    if id:
        return await _show_one(desk, request, id)
    scope = {"here": here.id, "most": _MOST_IN_CHAT if request.origin else _MOST_AT_COMMAND_LINE}
    waiting = await approvals_where(db, f"{_OPEN} ORDER BY id DESC LIMIT %(most)s", scope)
    total = (await one(db, f"SELECT count(*) FROM approvals WHERE {_OPEN}", scope))["count"]
    lines = [text(bold(str(each.id)), " ", code(_summary(each)), _by(each)) for each in waiting]
    blocks: list[Block] = [Bullets(tuple(lines)), footnote("approvals ID shows one in full.")]
    if total > len(waiting):
        blocks.append(footnote(f"These are the newest {len(waiting):,} of {total:,}."))
    message = Message(blocks=tuple(blocks), place="private")
    return answer(
        message if waiting else whisper("Nothing waits for approval here."),
        approvals=[_described(each, here) for each in waiting],
        total=total,
    )


async def suggest_approvals(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    waiting = await approvals_where(
        db,
        f"{_OPEN} AND strpos(concat(id, ' ', call ->> 'tool'), %(typed)s) > 0"
        " ORDER BY id DESC LIMIT 25",
        {"here": channel.id, "typed": typed.strip().lower()},
    )
    return [(str(each.id), shorten(f"{each.id}: {_summary(each)}", 100)) for each in waiting]


async def _show_one(desk: Approvals, request: Request, written: str) -> Result:
    here = request.channel
    approval = await find_approval(request.db, here, written)
    # A private message cannot be taken back when a source is removed, so it has no attachment.
    attaching = approval.undecided and not request.origin
    shown = await desk.toolbox.show(approval.call) if attaching else show_arguments(approval.call)
    blocks = (card(approval) if not approval.forwarded else forwarded_card(approval)).blocks
    if request.origin and approval.undecided and approval.call.arguments.get("attachments"):
        blocks += (footnote("Its attachments are just above its card."),)
    message = Message(blocks=blocks, files=shown.files, place="private")
    return answer(message, approvals=[_described(approval, here)], total=1)


def _summary(approval: Approval) -> str:
    return f"{approval.call.tool} {shorten(in_brief(approval.call.arguments), 80)}"


def _by(approval: Approval) -> str:
    return f", asked by {name_of(approval.requester)}. {state_of(approval)}"


def _described(approval: Approval, here: Channel) -> dict[str, object]:
    own = approval.channel_id == here.id
    return {
        "id": str(approval.id),
        "status": approval.status,
        "tool": approval.call.tool,
        "arguments": None if approval.call.erased else approval.call.arguments,
        "hash": approval.call.hash,
        "requester": approval.requester.key,
        "why": approval.why if own else None,
        "run": str(approval.run_id) if own else None,
        "approved_by": [decision.author for decision in approval.chose("approve")],
        "expires": approval.expires_at,
    }
