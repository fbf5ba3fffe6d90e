"""What it takes to write a tool: a function under `@tool`, which `catalog.py` lists."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from core.base.chat.message import File
from core.base.services import Services
from core.base.tools.tool import Call, Caller, Done, Json, Level, ToolSpec


@dataclass(frozen=True, slots=True)
class Prepared:
    arguments: Json  # With nothing left open. Preparing them again must give the same.
    pinned: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Attempt:
    caller: Caller
    call: Call
    key: str  # 32 hex digits, the same whenever this action is attempted.


Runner = Callable[[Services, Attempt], Awaitable[Done]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool(ToolSpec):
    run: Runner
    # The checks that a schema cannot make. It has no effect, and runs again before the call does.
    prepare: Callable[[Services, Caller, Json], Awaitable[Prepared]] | None = None
    probe: Callable[[Services], Awaitable[object]] | None = None  # Raises where it cannot work.
    files: Callable[[Services, Call], Awaitable[tuple[File, ...]]] | None = None  # It attaches.
    definition: str = ""


def tool(level: Level, *, takes: Json, gives: Json, **more: Any) -> Callable[[Runner], Tool]:
    """The function's name and its docstring are the tool's. `more` are further fields of Tool."""
    more |= {"level": level, "input_schema": takes, "output_schema": gives}
    return lambda run: Tool(name=run.__name__, description=run.__doc__ or "", run=run, **more)
