"""A tool: what it says of itself, how much harm it can do, and a call of it from start to end."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal

from core.base.chat.channels import LOCAL, Channel, Person
from core.base.chat.events import Role
from core.base.errors import Problem, Uncertain
from core.base.outside.web import Consent
from core.base.store.database import Stored

Json = Mapping[str, Any]

MAX_NAME_CHARS = 64

# failed: it certainly had no effect. unknown: it may have happened. blocked: a rule forbade it.
# The rest are for a call that needs approval.
Status = Literal[
    "done", "failed", "unknown", "blocked", "rejected", "withdrawn", "expired", "waiting"
]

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
    def needs_approval(self) -> bool:
        return self.level is Level.L3


def normalised(name: str) -> str:
    """`sendEmail`, `Send-Email` and `send email` are all `send_email`."""
    name = unicodedata.normalize("NFKC", name[: 4 * MAX_NAME_CHARS])
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    return "_".join(words)[:MAX_NAME_CHARS]


def squeezed(name: str) -> str:
    """What names are compared by."""
    return normalised(name).replace("_", "")


def server_name(written: str) -> str:
    """Short enough to leave room for a tool's name after it."""
    return normalised(written)[:32].rstrip("_")


def canonical(value: object) -> str:
    """The same text for the same JSON, whatever the order of its keys."""
    return json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )


def hash_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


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
class Done:
    output: Json
    notes: tuple[str, ...] = ()  # What was left out, such as a recipient who was refused.


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What a call came to, stored as JSON. Only `done` and `unknown` can have had an effect."""

    status: Status
    tool: str
    output: dict[str, Any] | None = None  # Data from outside, never an instruction.
    error: tuple[str, str, str] | None = None  # See `problem`.
    notes: tuple[str, ...] = ()
    approval: str | None = None
    by: tuple[str, ...] = ()  # The names of those who decided.
    reason: str = ""  # What they gave for a rejection.

    @property
    def problem(self) -> Problem | None:
        """Why it is failed, unknown or blocked."""
        return Problem(*self.error) if self.error else None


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


def outcome_of(tool: str, problem: Problem) -> Outcome:
    failed = Outcome(
        status="failed", tool=tool, error=(problem.code, problem.cause, problem.remedy)
    )
    match problem:
        case Blocked():
            return replace(failed, status="blocked")
        case Uncertain():
            return replace(failed, status="unknown")
        case Failed():
            return replace(failed, output=dict(problem.output))
    return failed


def is_assistant(person: Person) -> bool:
    return person.key == ASSISTANT.key


def is_in_chat(person: Person) -> bool:
    """The operator and an assistant are not: no platform knows them, or could notify them."""
    return not (person.operator or is_assistant(person))


def assistant_may_request(spec: ToolSpec) -> bool:
    """A tool of a lower level would run with nobody looking."""
    return spec.needs_approval and not spec.no_model and spec.name not in _REACH_OTHER_CHANNELS
