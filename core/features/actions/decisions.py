"""What people do with a request: approve, reject, edit, withdraw and list it.

Rights are looked up before the row is locked, so that a slow platform holds up no other click.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from psycopg.types.json import Jsonb

from core.base.chat.channels import LOCAL, Channel, channel_by_id
from core.base.chat.message import (
    Block,
    Bullets,
    CodeBlock,
    Message,
    Text,
    bold,
    code,
    footnote,
    paragraph,
    say,
    text,
    whisper,
)
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Handler
from core.base.errors import Problem
from core.base.runs.records import outcome_of, plain, record_of
from core.base.services import Services
from core.base.store.database import Connection, one
from core.base.text.plain import shorten
from core.base.tools.shown import in_brief, show_arguments, show_output
from core.base.tools.tool import (
    Caller,
    Outcome,
    ToolSpec,
    assistant_may_request,
    canonical,
    is_assistant,
)
from core.features.actions import approvers, catalog, toolbox
from core.features.actions.approvals import (
    EXECUTE,
    ask,
    audit,
    draft,
    drop,
    expire,
    lapsed,
    notice_lost,
    noticed,
    release,
    set_status,
)
from core.features.actions.approvers import Rule, rule_for
from core.features.actions.cards import (
    card,
    edited,
    forwarded_card,
    require_files_posted,
    show,
    show_files,
)
from core.features.actions.records import (
    CALLS,
    SEEN_HERE,
    Approval,
    Choice,
    Status,
    approval_of,
    approvals_where,
    fields_of,
    find_approval,
    latest,
    locked,
    name_of,
    record_decision,
    state_of,
    story_of,
)
from core.knowledge.provenance import repeating

_REASON_CHARS = 300

# A stopped run's requests are closed as it winds up, which may wait for the next tick.
_OPEN = f"""closed_at IS NULL AND {SEEN_HERE} AND (status = 'running'
    OR NOT EXISTS (SELECT FROM runs WHERE runs.id = run_id AND cancelled_by IS NOT NULL))"""
_MOST_IN_CHAT, _MOST_AT_COMMAND_LINE = 20, 1000


async def approve(
    services: Services, request: Request, *, id: str, hash: str | None = None, again: bool = False
) -> Result:
    if again:
        return await run_again(services, request, id=id)
    approval = await _found(request, id, hash)
    person, rule, void = request.person, approval.rule, set[str]()
    if approval.undecided:
        rule = await _require_approver(services, request, approval)
        if not person.operator:
            await require_files_posted(request.db, approval)
            earlier = [each.author.partition(":")[2] for each in approval.chose("approve")]
            void = await approvers.no_longer_approvers(
                services.people, request.channel, rule, earlier
            )
        await _require_not_own(services, request, approval, rule)
    approval = await _current(request, approval)
    if not approval.undecided:
        if approval.status == "approved":  # In case that the first command was killed.
            await request.jobs.defer(request.db, EXECUTE, approval_id=approval.id)
        return _too_late(request, approval)
    query = "UPDATE approvals SET rule = %s WHERE id = %s"
    await request.db.execute(query, [Jsonb(plain(rule)), approval.id])
    await request.db.execute(
        "DELETE FROM approval_decisions WHERE approval_id = %s AND choice = 'approve'"
        " AND author = ANY (%s::text[])",
        [approval.id, [f"{request.channel.platform}:{user}" for user in void]],
    )
    approval = await record_decision(request.db, approval, person, "approve")
    if person.operator or len(approval.chose("approve")) >= rule.quorum:
        return _reply(await release(request.db, request.jobs, approval))
    await show(request.db, approval)
    return _reply(approval)


async def run_again(
    services: Services, request: Request, *, id: str, attempt: str | None = None
) -> Result:
    seen = await _found(request, id)
    rule = await _require_approver(services, request, seen)
    if not seen.closed_at:
        await _require_not_own(services, request, seen, rule)
    approval = await _current(request, seen)
    if not approval.in_doubt or approval.attempts != int(attempt or seen.attempts):
        return _too_late(request, approval)
    approval = await record_decision(request.db, approval, request.person, "again")
    return _reply(await release(request.db, request.jobs, approval))


async def reject(
    services: Services,
    request: Request,
    *,
    id: str,
    hash: str | None = None,
    reason: str = "",
    attempt: str | None = None,
) -> Result:
    """From its requester, that is a withdrawal. After an unknown outcome, it means leave it."""
    seen = await _found(request, id, hash)
    own = not request.person.operator and await _is_own(request, seen)
    if not (own or seen.closed_at):
        await _require_approver(services, request, seen)
    approval = await _current(request, seen)
    # A Reject that was pressed before the attempt is no answer to what came of it.
    if approval.in_doubt and (not hash or attempt == str(approval.attempts)):
        return await _end(request, approval, "leave", reason)
    if not approval.undecided:
        return _too_late(request, approval)
    return await _end(request, approval, "withdraw" if own else "reject", reason)


async def withdraw(request: Request, *, id: str, hash: str) -> Result:
    approval = await _found(request, id, hash)
    if approval.undecided and not await _is_own(request, approval):
        cause = "Only the person who asked may withdraw a request."
        raise Problem("not_allowed", cause, "An approver can reject it.")
    approval = await _current(request, approval)
    if not approval.undecided:
        return _too_late(request, approval)
    return await _end(request, approval, "withdraw")


async def confirm(services: Services, request: Request, *, id: str, hash: str) -> Result:
    """Let a request leave its DM."""
    approval = await _found(request, id, hash)
    if not await _is_own(request, approval):
        cause = "Only the person who asked may send a request on."
        raise Problem("not_allowed", cause, "Ask them to.")
    shown = await toolbox.show(services, approval.call) if approval.undecided else None
    approval = await _current(request, approval)
    if not shown or approval.status != "unconfirmed":
        return _too_late(request, approval)
    await request.db.execute(
        "UPDATE approvals SET confirmed = true, remind_at = now() + %s, expires_at = now() + %s"
        " WHERE id = %s",
        [approval.rule.expiry / 2, approval.rule.expiry, approval.id],
    )
    approval = await set_status(request.db, approval, "waiting")
    await show_files(request.db, approval, shown.files)
    await show(request.db, approval)
    return _reply(approval)


async def edit(
    services: Services, request: Request, /, *, id: str, hash: str, **answers: str
) -> Result:
    """An edit is a new request, by whoever made it. The old one's approvals do not carry over."""
    db, old = request.db, await _found(request, id, hash)
    if not old.undecided:
        return _too_late(request, old)
    if not await _is_own(request, old):
        rule = await rule_for(db, old.decided_in, old.call.tool)
        await approvers.require_approver(services.people, request.channel, rule, request.person)
    caller = Caller(channel=request.channel, person=request.person, run=str(old.run_id), typed=True)
    call = await toolbox.check(services, caller, old.call.tool, edited(old.call, answers))
    if isinstance(call, Outcome):
        return Result(problem=call.problem)
    if call.hash == old.call.hash:
        return Result(messages=(whisper("Nothing was changed, so the request stays as it is."),))
    new = await draft(services, caller, call)

    old = await _current(request, old)
    if not old.undecided:
        return _too_late(request, old)
    await record_decision(db, old, request.person, "edit")
    await audit(db, await set_status(db, old, "replaced", closed=True), "replaced")
    asked = await ask(db, new, run_id=old.run_id, key=old.key, why=old.why, replaces=old.id)
    await show(db, await approval_of(db, old.id))
    return _reply(asked)


async def spoken(handler: Handler, request: Request, **arguments: object) -> Result:
    """For a command, which is answered even where a press is not."""
    result = await handler(request, **arguments)
    return replace(
        result, messages=result.messages or (whisper("Noted. Its card shows the rest."),)
    )


async def _found(request: Request, written: str, hash: str | None = None) -> Approval:
    """`hash` is that of the call which the pressed card showed."""
    approval = await find_approval(request.db, request.channel, written)
    if hash and hash != approval.call.hash:
        cause = f"Request {approval.id} is not what that card shows."
        raise Problem("changed", cause, "Cancel its run, and ask again.")
    return approval


async def _require_approver(services: Services, request: Request, approval: Approval) -> Rule:
    if request.channel.id != approval.decided_in and not request.person.operator:
        name = (await channel_by_id(request.db, approval.decided_in)).name
        remedy = "Wait for them." if approval.confirmed else "Press Send on its card."
        raise Problem("not_allowed", f"This request is for the approvers in #{name}.", remedy)
    rule = await rule_for(request.db, approval.decided_in, approval.call.tool)
    await approvers.require_approver(services.people, request.channel, rule, request.person)
    return rule


async def _require_not_own(
    services: Services, request: Request, approval: Approval, rule: Rule
) -> None:
    person = request.person
    own = person.key == approval.requester.key and not person.operator
    if own and not await approvers.may_approve_own(services.people, request.channel, rule, person):
        cause = "You cannot approve your own request."
        raise Problem("not_allowed", cause, "Ask another approver, or withdraw it.")


async def _current(request: Request, approval: Approval) -> Approval:
    """Locked, and with whatever the next tick would have found."""
    approval = await noticed(request.db, await locked(request.db, approval.id))
    return await lapsed(request.db, request.jobs, approval)


def _too_late(request: Request, approval: Approval) -> Result:
    told = f"Request {approval.id}: {story_of(approval)}"
    if request.origin:
        return Result(messages=(whisper(told),))
    return Result(final=partial(_refusal, approval.id))


async def _refusal(approval_id: int, db: Connection) -> Result:
    approval = await approval_of(db, approval_id)
    cause = f"Nothing was changed. Request {approval.id}: {story_of(approval)}"
    problem = Problem("already_decided", cause, "The command approvals lists those that wait.")
    return Result(fields=fields_of(approval.acted), problem=_choices(approval) or problem)


def _choices(approval: Approval) -> Problem | None:
    if not (approval.in_doubt and (problem := approval.acted.problem)):
        return None
    remedy = (
        f"Look, then run `approve {approval.id} --again`, or `reject {approval.id}` to leave it."
    )
    return Problem(problem.code, problem.cause, remedy)


def _reply(approval: Approval) -> Result:
    """A press needs no answer but the change of its card."""
    decided = {"decided": f"request {approval.id}, {approval.call.tool}"}
    return Result(fields=decided, final=partial(_outcome, approval.id))


async def _outcome(approval_id: int, db: Connection) -> Result:
    """Once the command line has finished the action, and then the run."""
    approval = await approval_of(db, approval_id)
    run, acted = await outcome_of(db, approval.run_id), approval.acted
    left = bool(approval.chose("leave"))
    return replace(
        run,
        messages=run.messages or (say(f"Request {approval.id}: {state_of(approval)}"),),
        fields={**run.fields, **fields_of(acted)},
        notes=(*run.notes, *acted.notes),
        problem=None if left else _choices(approval) or acted.problem or run.problem,
    )


async def _is_own(request: Request, approval: Approval) -> bool:
    """After someone else's edit, it is both theirs and the first requester's."""
    run = await record_of(request.db, approval.run_id)
    return request.person.key in (approval.requester.key, run.person.key)


async def _end(request: Request, approval: Approval, choice: Choice, reason: str = "") -> Result:
    db, reason = request.db, shorten(reason, _REASON_CHARS)
    approval = await record_decision(db, approval, request.person, choice, reason)
    ending: Status = "withdrawn" if choice == "withdraw" else "rejected"
    return _reply(await drop(db, request.jobs, approval, ending))


# What waits in a channel.


async def list_approvals(services: Services, request: Request, *, id: str | None = None) -> Result:
    db, here = request.db, request.channel
    await expire(db, request.jobs, here)  # With no serve, there is no tick.
    await notice_lost(db, request.jobs, here)
    if id:
        return await _show_one(services, request, id)
    scope = {"here": here.id, "most": _MOST_IN_CHAT if request.origin else _MOST_AT_COMMAND_LINE}
    waiting = await approvals_where(db, f"{_OPEN} ORDER BY id DESC LIMIT %(most)s", scope)
    total = (await one(db, f"SELECT count(*) FROM approvals WHERE {_OPEN}", scope))["count"]
    blocks: list[Block] = [
        Bullets(tuple(map(_line, waiting))),
        footnote("approvals ID shows one in full."),
    ]
    if total > len(waiting):
        blocks.append(footnote(f"These are the newest {len(waiting):,} of {total:,}."))
    message = Message(blocks=tuple(blocks), place="private")
    return answer(
        await _showing(request, message, waiting)
        if waiting
        else whisper("Nothing waits for approval here."),
        approvals=[_approval_fields(each, here) for each in waiting],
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


async def _show_one(services: Services, request: Request, written: str) -> Result:
    here = request.channel
    approval = await find_approval(request.db, here, written)
    # A private message cannot be taken back when a source is removed, so it has no attachment.
    attaching = approval.undecided and not request.origin
    shown = (
        await toolbox.show(services, approval.call) if attaching else show_arguments(approval.call)
    )
    blocks = (card(approval) if not approval.forwarded else forwarded_card(approval)).blocks
    if request.origin and approval.undecided and approval.call.arguments.get("attachments"):
        blocks += (footnote("Its attachments are just above its card."),)
    message = Message(blocks=blocks, files=shown.files, place="private")
    message = await _showing(request, message, [approval])
    return answer(message, approvals=[_approval_fields(approval, here)], total=1)


async def _showing(request: Request, message: Message, shown: Sequence[Approval]) -> Message:
    own = [CALLS(each.run_id) for each in shown if each.channel_id == request.channel.id]
    return await repeating(request, message, own)


def _approval_fields(approval: Approval, here: Channel) -> dict[str, object]:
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


def _summary(approval: Approval) -> str:
    return f"{approval.call.tool} {shorten(in_brief(approval.call.arguments), 80)}"


def _line(approval: Approval) -> Text:
    by = f", asked by {name_of(approval.requester)}. {state_of(approval)}"
    return text(bold(str(approval.id)), " ", code(_summary(approval)), by)


# Another assistant may see which actions there are, and follow its own requests.


async def list_actions(services: Services, request: Request) -> Result:
    tools, notes = await catalog.listing(services, request.channel.id)
    specs = [spec for spec in tools if assistant_may_request(spec)]
    blocks = [block for spec in specs for block in _tool_blocks(spec)]
    names = ("name", "description", "off", "input_schema")
    actions = [{name: getattr(spec, name) for name in names} for spec in specs]
    message = Message(blocks=tuple(blocks) or (paragraph("This channel has no actions."),))
    return Result(messages=(message,), fields={"actions": actions}, notes=notes)


async def action_status(services: Services, request: Request, *, approval: str) -> Result:
    """An edit is a new request, so the one that took its place answers for it."""
    db, asked = request.db, None
    with suppress(Problem):
        asked = await find_approval(db, request.channel, approval)
    if not asked or not is_assistant((await record_of(db, asked.run_id)).person):
        cause = f"No assistant made a request “{shorten(approval, 40)}” in this channel."
        raise Problem("not_found", cause, "Give the approval that request_action returned.")
    now = await _current(request, await latest(db, asked.run_id, asked.key) or asked)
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


def _tool_blocks(spec: ToolSpec) -> tuple[Block, ...]:
    if spec.off:
        return (paragraph(code(spec.name), f" is off. {spec.off}"),)
    schema = CodeBlock(canonical(spec.input_schema), "json")
    return (paragraph(code(spec.name), f" {spec.description}"), schema)


def _where_it_waits(request: Request, approval_id: int) -> str:
    channel = request.channel
    if channel.platform != LOCAL:
        return f"A running serve posts its card in {channel.key}, where a person decides."
    there = f" --channel {channel.key}" * (channel.key != LOCAL)
    return f"A person decides at the command line: insightgap approve {approval_id}{there}"
