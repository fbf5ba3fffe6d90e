"""The one way to call a tool: check it, have it approved if it needs that, then execute it."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from core.base.chat.channels import Person
from core.base.chat.events import Role
from core.base.chat.message import Block, CodeBlock, Field, File, code, paragraph, text
from core.base.errors import Problem, Uncertain
from core.base.store.database import Database
from core.base.text.plain import one_line, shorten
from core.base.tools.audit import Audit, AuditEntry, entry_for, masked
from core.base.tools.catalog import Catalog, squeezed
from core.base.tools.schemas import check_arguments, checked_output, read_arguments
from core.base.tools.tool import (
    Approved,
    Attempt,
    Blocked,
    Call,
    Caller,
    Json,
    Level,
    Outcome,
    Prepared,
    Tool,
    ToolSpec,
    assistant_may_request,
    canonical,
    changed,
    hash_of,
    is_assistant,
    normalised,
    outcome_of,
)

log = logging.getLogger(__name__)

MAX_INLINE_CHARS = 1200  # With the rest of a card, that fits one message on Discord.
MAX_INLINE_ARGUMENTS = 8
_LINE_CHARS = 200
_OUTPUT_CHARS = 300
_OUTPUT_LINES = 6
_LABEL_CHARS = 40
_UNUSUAL = re.compile(r"[^\n\t -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


# A call with every argument in full, for the person who decides on it, and what came of it.


@dataclass(frozen=True, slots=True)
class ShownCall:
    blocks: tuple[Block, ...]
    files: tuple[File, ...] = ()  # The arguments if they are long, and what would be attached.


class Toolbox:
    """It uses connections of its own, so that the audit outlives a caller's rollback.

    An artifact can therefore be attached only once it is committed, and only by a caller whose
    open transaction has not locked it.
    """

    def __init__(self, database: Database, catalog: Catalog, audit: Audit) -> None:
        self._database = database
        self.catalog = catalog
        self.audit = audit

    async def check(self, caller: Caller, name: str, arguments: Json | str) -> Call | Outcome:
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
            tool = await self.catalog.find(caller.channel.id, name)
            entry = replace(entry, tool=tool.spec.name, level=tool.spec.level, arguments=None)
            entry = replace(entry, arguments=(read := read_arguments(arguments)))
            return await _frozen(caller, tool, read)
        except Problem as problem:
            return await self._record(entry, outcome_of(problem))

    async def show(self, call: Call) -> ShownCall:
        """All that would be sent. Raises Problem if an attachment can no longer be had."""
        shown = show_arguments(call)
        tool = None if call.definition else self.catalog.built_in.get(squeezed(call.tool))
        attached = await tool.files(call) if tool and tool.files else ()
        return replace(shown, files=(*shown.files, *attached))

    async def execute(
        self, caller: Caller, call: Call, *, key: str, approved: Approved | None = None
    ) -> Outcome:
        """Check it again, and attempt it once. Calling this only once is the caller's part.

        `key` names the action for the other side, as its Message-ID or Idempotency-Key. Make it
        random, store it, and give the same one if a person chooses to try again.
        """
        entry = entry_for(caller, call, approved)
        # An approver has read the arguments, which is as good as having typed them.
        caller = replace(caller, typed=True) if approved else caller
        try:
            tool = await self._cleared(caller, call, approved)
        except Problem as problem:
            return await self._record(entry, outcome_of(problem))
        async with self._database.connection() as db:
            started = await self.audit.record(db, entry, "started")
        outcome = await _attempt(tool, Attempt(caller, call, hash_of(key, call.hash)[:32]))
        try:
            await self._record(entry, outcome, started)
        except Exception:  # What happened matters more to the caller than the line about it.
            log.exception("The outcome of audit line %s was not recorded", started)
        return outcome

    async def _cleared(self, caller: Caller, call: Call, approved: Approved | None) -> Tool:
        if approved and approved.hash != call.hash:
            cause = "The approval was given for another call."
            raise Blocked("not_approved", cause, "Ask for approval of this one.")
        tool = await self.catalog.find(caller.channel.id, call.tool)
        if tool.definition != call.definition:
            raise changed(f"The description or a schema of {call.tool}")
        now = await _frozen(caller, tool, call.arguments)
        if now.hash != call.hash:
            raise changed(f"What {call.tool} would send")
        if (now.needs_approval or call.needs_approval) and not approved:
            cause = f"{call.tool} runs only after a person's approval."
            raise Blocked("not_approved", cause, "Ask for it with `do`.")
        return tool

    async def _record(
        self, entry: AuditEntry, outcome: Outcome, ends: int | None = None
    ) -> Outcome:
        reason = outcome.problem.code if outcome.problem else ""
        async with self._database.connection() as db:
            await self.audit.record(db, entry, outcome.status, reason, ends)
        return outcome


async def _frozen(caller: Caller, tool: Tool, arguments: Json) -> Call:
    if refused := refusal(caller.person, tool.spec):
        raise refused
    if tool.spec.no_model and not caller.typed:
        cause = f"A model may not write the arguments of {tool.spec.name}."
        raise Blocked("not_allowed", cause, "Type them yourself, with `do`.")
    check_arguments(tool.spec, arguments)
    prepared = await tool.prepare(caller, arguments) if tool.prepare else Prepared(arguments)
    return Call(
        channel_id=caller.channel.id,
        tool=tool.spec.name,
        level=tool.spec.level,
        definition=tool.definition,
        written=canonical(prepared.arguments),
        pinned=prepared.pinned,
    )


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


async def _attempt(tool: Tool, attempt: Attempt) -> Outcome:
    try:
        done = await tool.run(attempt)
    except Problem as problem:
        return outcome_of(problem)
    except Exception:
        log.exception("%s failed", tool.spec.name)
        cause = f"{tool.spec.name} stopped with an error of the bot's own."
        return _spoiled(tool, Problem("internal", cause, "The operator finds it in the log."))
    try:
        return Outcome("done", checked_output(tool.spec, done.output), notes=done.notes)
    except Problem as problem:
        return _spoiled(tool, problem)


def _spoiled(tool: Tool, problem: Problem) -> Outcome:
    """The tool was started, so one that writes may have written."""
    if tool.spec.level < Level.L2:
        return outcome_of(problem)
    return outcome_of(Uncertain(problem.code, problem.cause, problem.remedy))


def show_arguments(call: Call) -> ShownCall:
    """Values are shown as code, where no platform turns them into links, mentions or emoji."""
    if call.erased:
        return ShownCall(
            (paragraph("An admin, or the removal of a source, has erased its arguments."),)
        )
    values = [(visible(name), _written(value)) for name, value in call.arguments.items()]
    values.sort(key=lambda pair: (not _is_line(pair[1]), pair[0] != "to", pair[0] == "body"))
    values += [(label, visible(value)) for label, value in call.pinned]
    blocks: list[Block] = []
    room, left_out = MAX_INLINE_CHARS, False
    for at, (label, value) in enumerate(values):
        size = len(label) + len(value)
        # Chat has no way to show a code fence inside one.
        if size > room or at >= MAX_INLINE_ARGUMENTS or "```" in value:
            left_out = True
        else:
            room -= size
            blocks += _blocks(label, value)
    if not left_out:
        return ShownCall(tuple(blocks) or (paragraph("It has no arguments."),))
    # No value can forge a heading, since the mark depends on all of them.
    mark = f"===== {call.hash[:12]}"
    whole = "\n".join(f"{mark} {one_line(label)}\n{value}\n" for label, value in values)
    name = f"{call.tool}-arguments.txt"
    blocks.append(paragraph("That is not all. Every argument is in full in ", code(name), "."))
    return ShownCall(tuple(blocks), (File(name, whole.encode()),))


def in_brief(arguments: Json) -> str:
    """For a list. Short arguments come first, since they tell one call from another."""
    lines = sorted(_lines(arguments), key=lambda line: (line[0] != "To", len(line[1])))
    return " · ".join(f"{label}: {value}" for label, value in lines)


def show_output(output: Json) -> tuple[Block, ...]:
    """As much as fits a receipt, a line for each value."""
    blocks: list[Block] = []
    room = _OUTPUT_CHARS
    for label, value in _lines(masked(output)):
        if room <= 0 or len(blocks) == _OUTPUT_LINES:
            return (*blocks, paragraph("The result has more."))
        blocks.append(Field(label, text(code(shorten(value, max(room, _LABEL_CHARS))))))
        room -= len(value)
    return tuple(blocks)


def whole_output_fits(output: Json) -> bool:
    values = [value for _, value in _lines(masked(output))]
    return len(values) <= _OUTPUT_LINES and sum(map(len, values)) <= _OUTPUT_CHARS


def _lines(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Each label and its value. What is empty says nothing, and is left out."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _lines(inner, f"{path} {name}")
    elif isinstance(value, list) and any(isinstance(each, Mapping | list) for each in value):
        for n, inner in enumerate(value, 1):
            yield from _lines(inner, f"{path} {n}")
    elif said := one_line(visible(_in_words(value))):
        label = shorten(visible(path.replace("_", " ")), _LABEL_CHARS) or "Result"
        yield re.sub(r"\b(?:[Ii]d|[Uu]rl)\b", lambda m: m[0].upper(), label.capitalize()), said


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def visible(value: str) -> str:
    """With the characters that take no room, or that reorder others, spelled out."""
    return _UNUSUAL.sub(lambda m: f"⟨U+{ord(m[0]):04X}⟩" if _is_hidden(m[0]) else m[0], value)


def _is_hidden(character: str) -> bool:
    kind = unicodedata.category(character)
    selector = "\U000e0100" <= character <= "\U000e01ef" or "\ufe00" <= character <= "\ufe0d"
    return kind[0] == "C" or kind in ("Zl", "Zp") or selector or character in _BLANK_LETTERS


def _written(value: object) -> str:
    if isinstance(value, str) and value and value == value.strip(" "):
        return visible(value if value.strip() else json.dumps(value))
    line = json.dumps(value, ensure_ascii=False)
    return visible(line if _is_line(line) else json.dumps(value, ensure_ascii=False, indent=2))


def _is_line(value: str) -> bool:
    return len(value) <= _LINE_CHARS and not re.search("[\n\t`]", value)


def _blocks(label: str, value: str) -> tuple[Block, ...]:
    if _is_line(value):
        return (Field(label, text(code(value))),)
    return (paragraph(code(label)), CodeBlock(value, "diff" * (label == "diff")))
