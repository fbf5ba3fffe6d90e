"""What another assistant can do about actions: see which there are, and follow its own requests."""

from core.actions.approvals.deciding import current
from core.actions.approvals.desk import Approvals
from core.actions.approvals.records import find_approval, latest
from core.actions.approvals.replies import fields_of
from core.actions.approvals.wording import story_of
from core.actions.tools.assistant import assistant_may_request, is_assistant
from core.actions.tools.showing import show_output
from core.actions.tools.spec import ToolSpec, canonical
from core.chat.message import Block, CodeBlock, Message, code, paragraph
from core.chat.request import Request, Result
from core.chat.scope import LOCAL
from core.errors import Problem
from core.runs.records import record_of
from core.text.plain import shorten


async def list_actions(desk: Approvals, request: Request) -> Result:
    listing = await desk.toolbox.catalog.listing(request.channel.id)
    specs = [spec for spec in listing.tools if assistant_may_request(spec)]
    blocks = [block for spec in specs for block in _described(spec)]
    actions = [
        {
            "name": spec.name,
            "description": spec.description,
            "off": spec.off,
            "input_schema": spec.input_schema,
        }
        for spec in specs
    ]
    message = Message(blocks=tuple(blocks) or (paragraph("This channel has no actions."),))
    return Result(messages=(message,), fields={"actions": actions}, notes=listing.notes)


async def action_status(desk: Approvals, request: Request, *, approval: str) -> Result:
    """An edit is a new request, so the one that took its place answers for it."""
    db = request.db
    try:
        asked = await find_approval(db, request.channel, approval)
    except Problem:
        raise _not_its_own(approval) from None
    if not is_assistant((await record_of(db, asked.run_id)).person):
        raise _not_its_own(approval)
    now = await current(desk, request, await latest(db, asked.run_id, asked.key) or asked)
    acted, notes = now.acted, list(now.acted.notes)
    if now.id != asked.id:
        notes.append(f"A person edited request {asked.id}, which made it request {now.id}.")
    if now.undecided:
        notes.append(_where_it_waits(request, now.id))
    if acted.problem:
        notes.append(acted.problem.cause)
    told = paragraph(f"Request {now.id} (", code(now.call.tool), f"): {story_of(now)}")
    return Result(
        messages=(Message(blocks=(told, *show_output(acted.output or {})), place="private"),),
        fields={**fields_of(acted), "arguments": None if now.call.erased else now.call.arguments},
        notes=tuple(notes),
    )


def _where_it_waits(request: Request, approval_id: int) -> str:
    channel = request.channel
    if channel.platform != LOCAL:
        return f"A running serve posts its card in {channel.key}, where a person decides."
    there = f" --channel {channel.key}" * (channel.key != LOCAL)
    return f"A person decides at the command line: insightgap approve {approval_id}{there}"


def _not_its_own(written: str) -> Problem:
    cause = f"No assistant made a request “{shorten(written, 40)}” in this channel."
    return Problem("not_found", cause, "Give the approval that request_action returned.")


def _described(spec: ToolSpec) -> tuple[Block, ...]:
    if spec.off:
        return (paragraph(code(spec.name), f" is off. {spec.off}"),)
    schema = CodeBlock(canonical(spec.input_schema), "json")
    return (paragraph(code(spec.name), f" {spec.description}"), schema)
