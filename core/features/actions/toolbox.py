"""The one way to call a tool: check it, have it approved if it needs that, then execute it.

It uses connections of its own, so that the audit outlives a caller's rollback. An artifact can
therefore be attached only once it is committed, and only by a caller who has not locked it.
"""

import logging
from dataclasses import replace

from core.base.chat.channels import Person
from core.base.chat.events import Role
from core.base.errors import Problem, Uncertain
from core.base.services import Services
from core.base.tools.audit import AuditEntry, entry_for, masked, record
from core.base.tools.schemas import check_arguments, checked_output, read_arguments
from core.base.tools.shown import ShownCall, show_arguments
from core.base.tools.tool import (
    Approved,
    Blocked,
    Call,
    Caller,
    Json,
    Level,
    Outcome,
    ToolSpec,
    assistant_may_request,
    canonical,
    changed,
    hash_of,
    is_assistant,
    normalised,
    outcome_of,
    squeezed,
)
from core.features.actions import catalog
from core.features.actions.tools import Attempt, Prepared, Tool

log = logging.getLogger(__name__)


async def check(
    services: Services, caller: Caller, name: str, arguments: Json | str
) -> Call | Outcome:
    """The call, frozen; or why it is `blocked` or `failed`, which is then in the audit.

    `arguments` may be JSON text. Nothing is done yet.
    """
    entry = AuditEntry(
        channel_id=caller.channel.id,
        person=caller.person.key,
        # Until it is found, the name is only a person's word, so it goes where it can be erased.
        tool="",
        arguments={"tool": normalised(masked(name[:500]))},
        hash=hash_of(caller.channel.id, name, repr(arguments)),
        run=caller.run,
    )
    try:
        tool = await catalog.find(services, caller.channel.id, name)
        entry = replace(entry, tool=tool.name, level=tool.level, arguments=None)
        entry = replace(entry, arguments=(read := read_arguments(arguments)))
        return await _frozen(services, caller, tool, read)
    except Problem as problem:
        return await audited(services, entry, outcome_of(normalised(name), problem))


async def show(services: Services, call: Call) -> ShownCall:
    """All that would be sent. Raises Problem if an attachment can no longer be had."""
    shown = show_arguments(call)
    tool = None if call.definition else catalog.BUILT_IN.get(squeezed(call.tool))
    attached = await tool.files(services, call) if tool and tool.files else ()
    return replace(shown, files=(*shown.files, *attached))


async def execute(
    services: Services, caller: Caller, call: Call, *, key: str, approved: Approved | None = None
) -> Outcome:
    """Check it again, and attempt it once. Calling this only once is the caller's part.

    `key` names the action for the other side, as its Message-ID or Idempotency-Key. Make it
    random, store it, and give the same one if a person chooses to try again.
    """
    entry = entry_for(call, caller.person, caller.run)
    if approved:
        entry = replace(entry, approval=approved.id, approvers=approved.by)
        caller = replace(caller, typed=True)  # An approver has read the arguments.
    try:
        tool = await _cleared(services, caller, call, approved)
    except Problem as problem:
        return await audited(services, entry, outcome_of(call.tool, problem))
    async with services.database.connection() as db:
        started = await record(db, entry, "started")
    outcome = await _attempt(services, tool, Attempt(caller, call, hash_of(key, call.hash)[:32]))
    try:
        await audited(services, entry, outcome, started)
    except Exception:  # What happened matters more to the caller than the line about it.
        log.exception("The outcome of audit line %s was not recorded", started)
    return outcome


async def audited(
    services: Services, entry: AuditEntry, outcome: Outcome, ends: int | None = None
) -> Outcome:
    async with services.database.connection() as db:
        await record(db, entry, outcome.status, outcome.error[0] if outcome.error else "", ends)
    return outcome


def refusal(person: Person, spec: ToolSpec) -> Blocked | None:
    """Why this person may not use the tool, whatever its arguments."""
    if spec.level is Level.L4:
        cause = f"{spec.name} is at level L4, so it is blocked."
        return Blocked("tool_blocked", cause, "No approval can allow it.")
    if is_assistant(person) and not assistant_may_request(spec):
        cause = f"An assistant may not use {spec.name}."
        return Blocked("not_allowed", cause, "list_actions gives those that it may ask for.")
    if spec.off:
        return Blocked("tool_off", f"{spec.name} is off.", spec.off)
    if person.role < (Role.MANAGER if spec.level >= Level.L2 else Role.MEMBER):
        remedy = "Ask a manager to do it, or an admin to give you the role."
        return Blocked("not_allowed", f"Your role may not use {spec.name}.", remedy)
    return None


async def _cleared(
    services: Services, caller: Caller, call: Call, approved: Approved | None
) -> Tool:
    if approved and approved.hash != call.hash:
        cause = "The approval was given for another call."
        raise Blocked("not_approved", cause, "Ask for approval of this one.")
    tool = await catalog.find(services, caller.channel.id, call.tool)
    if tool.definition != call.definition:
        raise changed(f"The description or a schema of {call.tool}")
    now = await _frozen(services, caller, tool, call.arguments)
    if now.hash != call.hash:
        raise changed(f"What {call.tool} would send")
    if (now.needs_approval or call.needs_approval) and not approved:
        cause = f"{call.tool} runs only after a person's approval."
        raise Blocked("not_approved", cause, "Ask for it with `do`.")
    return tool


async def _frozen(services: Services, caller: Caller, tool: Tool, given: Json) -> Call:
    if refused := refusal(caller.person, tool):
        raise refused
    if tool.no_model and not caller.typed:
        cause = f"A model may not write the arguments of {tool.name}."
        raise Blocked("not_allowed", cause, "Type them yourself, with `do`.")
    check_arguments(tool, given)
    prepared = await tool.prepare(services, caller, given) if tool.prepare else Prepared(given)
    return Call(
        channel_id=caller.channel.id,
        tool=tool.name,
        level=tool.level,
        definition=tool.definition,
        written=canonical(prepared.arguments),
        pinned=prepared.pinned,
    )


async def _attempt(services: Services, tool: Tool, attempt: Attempt) -> Outcome:
    # It is started, so one that writes may have written, unless it says itself that it has not.
    spoiled = Problem if tool.level < Level.L2 else Uncertain
    try:
        done = await tool.run(services, attempt)
    except Problem as problem:
        return outcome_of(tool.name, problem)
    except Exception:
        log.exception("%s failed", tool.name)
        cause = f"{tool.name} stopped with an error of the bot's own."
        return outcome_of(
            tool.name, spoiled("internal", cause, "The operator finds it in the log.")
        )
    try:
        output = checked_output(tool, done.output)
    except Problem as problem:
        return outcome_of(tool.name, spoiled(*problem.args))
    return Outcome(status="done", tool=tool.name, output=output, notes=done.notes)
