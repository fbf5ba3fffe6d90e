"""The card that shows a request, and later its receipt."""

from typing import Literal

from core.actions.approvals.forms import edit_form
from core.actions.approvals.records import Approval, name_of
from core.actions.approvals.wording import decided, deciders, mention, state_of
from core.actions.tools.assistant import is_assistant
from core.actions.tools.showing import show_arguments, show_output
from core.chat.message import (
    Block,
    Button,
    Field,
    Form,
    Message,
    Question,
    Span,
    bold,
    code,
    footnote,
    paragraph,
    text,
)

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
    why = [Field("Why", text(approval.why))] if approval.why else []
    blocks = [_heading(approval), *why, *show_arguments(approval.call).blocks]
    if approval.forwarded:
        blocks += _forwarding(approval, destination)
        deciding: tuple[Button, ...] = ()
    else:
        blocks += _approvers(approval)
        deciding = _deciding(approval)
    blocks += [*_receipt(approval), *_result(approval), _small_print(approval)]
    return Message(blocks=tuple(blocks), buttons=(*deciding, *_changing(approval)))


def forwarded_card(approval: Approval) -> Message:
    """In the approvals channel: nothing from the DM but the arguments, and none of the output."""
    shown = show_arguments(approval.call).blocks
    blocks = (_heading(approval), *shown, *_approvers(approval), *_receipt(approval))
    return Message(blocks=(*blocks, _small_print(approval)), buttons=_deciding(approval))


def named_approvers(approval: Approval) -> list[Span]:
    done = {decision.author.partition(":")[2] for decision in approval.chose("approve")}
    wanted = [each for each in approval.rule.approvers if approval.in_doubt or each.id not in done]
    return [span for each in wanted for span in (mention(each), Span(" "))]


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
    return [
        Field("Who decides", text(*named_approvers(approval) or [Span(deciders(approval.rule))]))
    ]


def _receipt(approval: Approval) -> list[Block]:
    lines = "".join(f"{decided(decision)}\n" for decision in approval.decisions)
    advice = " I do not repeat it unless an approver says so." * approval.in_doubt
    return [paragraph(lines, bold(state_of(approval)), advice)]


def _result(approval: Approval) -> list[Block]:
    acted = approval.acted
    blocks: list[Block] = [paragraph(str(acted.problem))] if acted.problem else []
    return [*blocks, *show_output(acted.output or {}), *map(footnote, acted.notes)]


def _small_print(approval: Approval) -> Block:
    return footnote(f"Hash of the arguments: {approval.call.hash[:12]}")


def _deciding(approval: Approval) -> tuple[Button, ...]:
    if approval.in_doubt:
        attempt = {"id": str(approval.id), "attempt": str(approval.attempts)}
        return (
            Button(label="Run it again", action=AGAIN_ACTION, arguments=attempt, style="danger"),
            _button(approval, "Leave it", REJECT_ACTION, attempt=attempt["attempt"]),
        )
    if approval.status != "waiting":
        return ()
    return (
        _button(approval, "Approve", APPROVE_ACTION, "primary"),
        _button(approval, "Reject", REJECT_ACTION, "danger", _REASON),
    )


def _changing(approval: Approval) -> tuple[Button, ...]:
    if not approval.undecided:
        return ()
    form = edit_form(approval.call)
    return (
        *[_button(approval, "Send", CONFIRM_ACTION, "primary")] * (not approval.confirmed),
        *[_button(approval, "Edit", EDIT_ACTION, form=form)] * bool(form.questions),
        *[_button(approval, "Withdraw", WITHDRAW_ACTION)] * (not is_assistant(approval.requester)),
    )


def _button(
    approval: Approval,
    label: str,
    action: str,
    style: Literal["plain", "primary", "danger"] = "plain",
    form: Form | None = None,
    **more: str,
) -> Button:
    arguments = {"id": str(approval.id), "hash": approval.call.hash, **more}
    return Button(label=label, action=action, arguments=arguments, style=style, form=form)
