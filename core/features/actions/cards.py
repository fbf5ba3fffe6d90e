"""The card that shows a request and later its receipt, and the form that edits its arguments."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from core.base.chat.channels import channel_by_id
from core.base.chat.message import (
    Block,
    Button,
    Field,
    File,
    Form,
    Message,
    Question,
    Span,
    bold,
    code,
    footnote,
    paragraph,
    say,
    text,
)
from core.base.chat.outbox import Origin, post, revise
from core.base.errors import Problem
from core.base.runs.records import deliver, outbox_key, record_of
from core.base.store.database import Connection, first
from core.base.text.plain import clean
from core.base.tools.schemas import read_arguments
from core.base.tools.shown import show_arguments, show_output
from core.base.tools.tool import Call, is_assistant, is_in_chat
from core.features.actions.approvers import Approver, deciders
from core.features.actions.records import Approval, decided, name_of, state_of, story_of

# JSON arrives from a chat in a code span, and with the quotes that a phone curled.
_FENCED = re.compile(r"(`{1,3})(?:json\b)?(.*)\1", re.DOTALL)
# A string ends at the quote that JSON's own punctuation follows. Other quotes are its text.
_STRING = re.compile(
    r'["“”„«](?:(?P<inside>(?:[^\\]|\\.)*?)["“”»]'
    r'(?=\s*+(?:[}\]]|$|:\s*+[-\d"“”„«{\[tfn]'
    r'|,\s*+(?:["“”„«{\[]|(?:-?\d[\d.eE+-]*+|true|false|null)\s*+[,}\]])))|.*)',
    re.DOTALL,
)
_TO_ESCAPE = re.compile(r'(\\.)|["\n\t]', re.DOTALL)

_MOST_QUESTIONS = 5
_MOST_UNITS = 3000  # Slack would cut a longer text, and the cut one would come back as an edit.
_WHOLE = "arguments"
_JSON = "As JSON."

APPROVE_ACTION = "approvals.approve"
REJECT_ACTION = "approvals.reject"
WITHDRAW_ACTION = "approvals.withdraw"
EDIT_ACTION = "approvals.edit"
CONFIRM_ACTION = "approvals.confirm"
AGAIN_ACTION = "approvals.again"

_REASON = Form(
    title="Reject",
    questions=(Question(name="reason", label="Reason (optional)", multiline=True),),
    submit="Reject",
)


def card(approval: Approval, destination: str = "") -> Message:
    """Where it was asked for. `destination` names the channel that a DM's request goes to."""
    why, acted = [Field("Why", text(approval.why))] if approval.why else [], approval.acted
    blocks = [_heading(approval), *why, *show_arguments(approval.call).blocks]
    blocks += _forwarding(approval, destination) if approval.forwarded else _approvers(approval)
    blocks += [_receipt(approval), *[paragraph(str(acted.problem))] * bool(acted.problem)]
    blocks += [
        *show_output(acted.output or {}),
        *map(footnote, acted.notes),
        _small_print(approval),
    ]
    deciding = () if approval.forwarded else _deciding(approval)
    return Message(blocks=tuple(blocks), buttons=(*deciding, *_changing(approval)))


def forwarded_card(approval: Approval) -> Message:
    """In the approvals channel: nothing from the DM but the arguments, and none of the output."""
    shown = show_arguments(approval.call).blocks
    blocks = (_heading(approval), *shown, *_approvers(approval), _receipt(approval))
    return Message(blocks=(*blocks, _small_print(approval)), buttons=_deciding(approval))


def _heading(approval: Approval) -> Block:
    # No Title, with which Discord would make an embed, where a mention notifies nobody.
    edit = f", as an edit of request {approval.replaces}" if approval.replaces else ""
    asked = f" · asked by {name_of(approval.requester)}{edit}"
    return paragraph(bold(f"Request {approval.id}:"), " ", code(approval.call.tool), asked)


def _forwarding(approval: Approval, destination: str) -> list[Block]:
    if approval.status == "unconfirmed":
        sent = "They will see your name and these arguments, and nothing else from here."
        return [paragraph(f"Send this to the approvers in #{destination}? {sent}")]
    return [paragraph(f"It went to the approvers in #{destination}.")] * approval.confirmed


def _approvers(approval: Approval) -> list[Block]:
    if approval.status != "waiting" or approval.requester.operator:
        return []
    who = _named_approvers(approval) or [Span(deciders(approval.rule))]
    return [Field("Who decides", text(*who))]


def _named_approvers(approval: Approval) -> list[Span]:
    done = {decision.author.partition(":")[2] for decision in approval.chose("approve")}
    wanted = [each for each in approval.rule.approvers if approval.in_doubt or each.id not in done]
    return [span for each in wanted for span in (_mention(each), Span(" "))]


def _mention(approver: Approver) -> Span:
    if approver.group:
        return Span(f"@{approver.name}", group=approver.id, notifies=True)
    return Span(approver.name, person=approver.id, notifies=True)


def _receipt(approval: Approval) -> Block:
    lines = "".join(f"{decided(decision)}\n" for decision in approval.decisions)
    advice = " I do not repeat it unless an approver says so." * approval.in_doubt
    return paragraph(lines, bold(state_of(approval)), advice)


def _small_print(approval: Approval) -> Block:
    return footnote(f"Hash of the arguments: {approval.call.hash[:12]}")


def _deciding(approval: Approval) -> tuple[Button, ...]:
    shown = {"id": str(approval.id), "hash": approval.call.hash}
    if approval.in_doubt:
        attempt = {"id": str(approval.id), "attempt": str(approval.attempts)}
        return (
            Button(label="Run it again", action=AGAIN_ACTION, arguments=attempt, style="danger"),
            Button(label="Leave it", action=REJECT_ACTION, arguments=shown | attempt),
        )
    if approval.status != "waiting":
        return ()
    return (
        Button(label="Approve", action=APPROVE_ACTION, arguments=shown, style="primary"),
        Button(label="Reject", action=REJECT_ACTION, arguments=shown, style="danger", form=_REASON),
    )


def _changing(approval: Approval) -> tuple[Button, ...]:
    if not approval.undecided:
        return ()
    form = _edit_form(approval.call)
    button = partial(Button, arguments={"id": str(approval.id), "hash": approval.call.hash})
    return (
        *[button(label="Send", action=CONFIRM_ACTION, style="primary")] * (not approval.confirmed),
        *[button(label="Edit", action=EDIT_ACTION, form=form)] * bool(form.questions),
        *[button(label="Withdraw", action=WITHDRAW_ACTION)]
        * (not is_assistant(approval.requester)),
    )


# Keeping the cards up to date, and telling the people whom a request concerns.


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
    message = say(*_named_approvers(approval), *_named(approval), state_of(approval), choose)
    await _to_approvers(db, approval, f"reminder:{approval.attempts}", message)


async def _to_requester(db: Connection, approval: Approval, key: str, message: Message) -> None:
    run = await record_of(db, approval.run_id)
    channel = await channel_by_id(db, approval.channel_id)
    placed = replace(message, place="thread" if run.origin else "channel")
    await deliver(db, channel, run, _key(approval, key), placed)


def _key(approval: Approval, part: str) -> str:
    return f"approval:{approval.id}:{part}"


async def _to_approvers(db: Connection, approval: Approval, key: str, message: Message) -> None:
    if not approval.forwarded:
        await _to_requester(db, approval, key, message)
        return
    placed = replace(message, place="channel", key=_key(approval, key))
    await post(db, approval.decided_in, placed, Origin(asker=approval.requester.key))


def _named(approval: Approval) -> tuple[str | Span, ...]:
    return (f"Request {approval.id}, ", code(approval.call.tool), ": ")


# The form for editing a call's arguments, and reading back what a person typed.


def _edit_form(call: Call) -> Form:
    questions = [
        Question(
            name=name,
            label=key or "Arguments",
            hint="" if isinstance(value, str) else _JSON,
            initial=_written(value),
            multiline=key in (None, "body", "text") or _is_long(_written(value)),
        )
        for name, (key, value) in _inputs(call).items()
    ]
    return Form(title="Edit the request", questions=tuple(questions), submit="Ask anew")


def edited(call: Call, answers: Mapping[str, str]) -> dict[str, Any]:
    """An input that was not touched keeps its exact value. An emptied one drops its argument."""
    arguments = call.arguments
    for name, (key, value) in _inputs(call).items():
        answer = answers[name]
        if answer == clean(_written(value)).strip():
            continue
        if key is None:
            return dict(read_arguments(straightened(answer)))
        if not answer:
            del arguments[key]
        else:
            arguments[key] = answer if isinstance(value, str) else _parsed(key, answer)
    return arguments


def straightened(written: str) -> str:
    """Valid JSON is never changed, and neither are the quotes inside a text."""
    written = written.strip()
    if fenced := _FENCED.fullmatch(written):
        written = fenced[2].strip()
    try:
        json.loads(written)
    except (ValueError, RecursionError):
        return _STRING.sub(_mended, written)
    return written


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_long(written: str) -> bool:
    return len(written) > 100 or "\n" in clean(written)


def _inputs(call: Call) -> dict[str, tuple[str | None, object]]:
    """By the input's name: the argument's name, or None for all of them, and its value."""
    arguments = call.arguments
    if len(arguments) > _MOST_QUESTIONS and _fits(arguments):
        return {_WHOLE: (None, arguments)}
    pairs = [(key, value) for key, value in arguments.items() if _fits(value)]
    pairs.sort(key=lambda pair: (pair[0] != "to", pair[0] == "body"))
    return {_name(n, pair[0]): pair for n, pair in enumerate(pairs[:_MOST_QUESTIONS])}


def _fits(value: object) -> bool:
    return len(_written(value).encode("utf-16-le")) <= 2 * _MOST_UNITS


def _name(position: int, key: str) -> str:
    """Answers reach the handler by keyword, beside its own parameters."""
    usable = re.fullmatch("[a-z_]{1,40}", key) and key not in ("id", "hash")
    return key if usable else f"argument{position}"


def _parsed(key: str, answer: str) -> object:
    try:
        return json.loads(straightened(answer))
    except (ValueError, RecursionError):
        remedy = 'Press Edit again, and keep its brackets and quotes, as in ["a", "b"].'
        raise Problem("bad_arguments", f"The new value of {key} is not JSON.", remedy) from None


def _mended(string: re.Match[str]) -> str:
    if string["inside"] is None:  # It never ends.
        return string[0]
    inside = _TO_ESCAPE.sub(lambda found: found[1] or json.dumps(found[0])[1:-1], string["inside"])
    return f'"{inside}"'
