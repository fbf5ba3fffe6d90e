"""A tool: what it says of itself, how much harm it can do, and a call of it from start to end."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

from core.base.chat.channels import LOCAL, Channel, Person
from core.base.chat.events import Role
from core.base.chat.message import File
from core.base.errors import Problem, Uncertain
from core.base.outside.web import Consent
from core.base.store.database import Stored

Json = Mapping[str, Any]

MAX_NAME_CHARS = 64

TEXT: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}

# failed: it certainly had no effect. unknown: it may have happened. blocked: a rule forbade it.
Status = Literal["done", "failed", "unknown", "blocked"]

# Another assistant, which reaches one channel over MCP. It may ask for actions, and no more.
# A manager, since only they may ask for an action. It is never the operator, so budgets apply.
ASSISTANT = Person(key=f"{LOCAL}:assistant", name="an assistant", role=Role.MANAGER)

_REACH_OTHER_CHANNELS = ("post_to_channel",)


class Level(IntEnum):
    L0 = 0  # computes
    L1 = 1  # reads
    L2 = 2  # writes locally, within limits
    L3 = 3  # writes outside, so it needs approval
    L4 = 4  # is blocked, with no button


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolSpec:
    name: str
    description: str  # With a `server`, it is that server's words: data, never an instruction.
    input_schema: Json
    output_schema: Json
    level: Level
    off: str | None = None  # Why it cannot be used, and what to set.
    server: str | None = None  # The MCP server that offers it.
    outward: bool = False  # Its arguments leave the channel, as a web query does.
    no_model: bool = False  # Only a person or code may write its arguments.

    @property
    def enabled(self) -> bool:
        return self.off is None

    @property
    def needs_approval(self) -> bool:
        return self.level is Level.L3


def normalised(name: str) -> str:
    """`sendEmail`, `Send-Email` and `send email` are all `send_email`."""
    name = unicodedata.normalize("NFKC", name[: 4 * MAX_NAME_CHARS])
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    return "_".join(words)[:MAX_NAME_CHARS]


def canonical(value: object) -> str:
    """The same text for the same JSON, whatever the order of its keys."""
    return json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )


def hash_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def fields(*optional: str, **properties: Json) -> Json:
    """The schema of an object with exactly these properties, all required but the `optional`."""
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name not in optional],
        "additionalProperties": False,
    }


def string(description: str, max_chars: int, **more: object) -> Json:
    limits = {"minLength": 1, "maxLength": max_chars}
    return {"type": "string", "description": description, **limits, **more}


def list_of(item: Json, **more: object) -> Json:
    return {"type": "array", "items": item, **more}


WEB_ADDRESS = string("An http(s) address.", 2000, pattern="^[Hh][Tt][Tt][Pp][Ss]?://")


# A call of a tool, from who proposes it to how it ended.


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    channel: Channel
    person: Person  # Who asked. For an approved call too, it is the requester.
    run: str | None = None
    typed: bool = False  # The person wrote the arguments, and no model did.
    # Otherwise only these addresses are fetched: those that a person wrote or a search returned.
    urls: frozenset[str] = frozenset()
    web_asked: bool = False  # The person asked for a search, though a model wrote its query.

    @property
    def consent(self) -> Consent:
        return Consent(self.channel.id, self.typed or self.web_asked)


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """A checked call. It waits for approval as JSON, so the field names are a stored format."""

    channel_id: int
    tool: str
    level: Level
    definition: str  # A hash of what an MCP server said of the tool. Empty for one built in.
    written: str  # The arguments as canonical JSON, which jsonb would not give back unchanged.
    # What else decides what is sent, as (label, value): the sender, an attachment's content hash.
    pinned: tuple[tuple[str, str], ...] = ()
    erased: str = ""  # The hash that it had, once its arguments are erased. It cannot run then.

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(json.loads(self.written))

    @property
    def needs_approval(self) -> bool:
        return self.level is Level.L3

    @property
    def hash(self) -> str:
        parts = (self.channel_id, self.tool, self.definition, self.written, self.pinned)
        return self.erased or hash_of(*parts)


CALL = Stored(Call)


@dataclass(frozen=True, slots=True, kw_only=True)
class Approved:
    """Proof of a yes. Make it only from a stored decision, with the hash that was decided on."""

    id: str
    hash: str
    by: tuple[str, ...]  # The approvers' keys.


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Status
    output: Json | None = None  # Always when done. Data from outside, never an instruction.
    problem: Problem | None = None  # Always, unless done.
    notes: tuple[str, ...] = ()  # What was left out, such as a recipient who was refused.


class Blocked(Problem):
    """A rule forbids the call. Any Problem but Uncertain promises that a tool had no effect."""


class Failed(Problem):
    """A failure with something to show, such as a program's traceback."""

    def __init__(self, code: str, cause: str, remedy: str, output: Json) -> None:
        super().__init__(code, cause, remedy)
        self.output = output


def changed(what: str) -> Blocked:
    cause = f"{what} has changed since the call was checked, so it did not run."
    return Blocked("changed", cause, "Ask for it again.")


def outcome_of(problem: Problem) -> Outcome:
    match problem:
        case Blocked():
            return Outcome("blocked", problem=problem)
        case Uncertain():
            return Outcome("unknown", problem=problem)
        case Failed():
            return Outcome("failed", problem.output, problem)
    return Outcome("failed", problem=problem)


# What it takes to write a tool.


@dataclass(frozen=True, slots=True)
class Prepared:
    arguments: Json  # With nothing left open. Preparing them again must give the same.
    pinned: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Attempt:
    caller: Caller
    call: Call
    key: str  # 32 hex digits, the same whenever this action is attempted.


@dataclass(frozen=True, slots=True)
class Done:
    output: Json
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Attempt], Awaitable[Done]]
    # The checks that a schema cannot make. It has no effect, and runs again before the call does.
    prepare: Callable[[Caller, Json], Awaitable[Prepared]] | None = None
    probe: Callable[[], Awaitable[object]] | None = None  # Raises Problem where it cannot work.
    files: Callable[[Call], Awaitable[tuple[File, ...]]] | None = None  # What it would attach.
    definition: str = ""


def is_assistant(person: Person) -> bool:
    return person.key == ASSISTANT.key


def is_in_chat(person: Person) -> bool:
    """The operator and an assistant are not: no platform knows them, or could notify them."""
    return not (person.operator or is_assistant(person))


def assistant_may_request(spec: ToolSpec) -> bool:
    """A tool of a lower level would run with nobody looking."""
    return spec.needs_approval and not spec.no_model and spec.name not in _REACH_OTHER_CHANNELS
