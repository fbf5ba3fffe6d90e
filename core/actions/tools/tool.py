"""What it takes to write a tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from core.actions.tools.calls import Call, Caller
from core.actions.tools.spec import Json, ToolSpec
from core.chat.message import File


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
