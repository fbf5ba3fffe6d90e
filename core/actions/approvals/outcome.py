"""What a proposed call came to."""

from dataclasses import dataclass
from typing import Any, Literal

from core.actions.tools.calls import Outcome
from core.errors import Problem

Status = Literal[
    "done", "failed", "unknown", "blocked", "rejected", "withdrawn", "expired", "waiting"
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Acted:
    """Stored as JSON. Only `done` and `unknown` can have had an effect."""

    status: Status
    tool: str
    arguments: dict[str, Any] | None = None  # As last edited. None if they failed their check.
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


def acted(tool: str, arguments: dict[str, Any] | None, outcome: Outcome) -> Acted:
    problem = outcome.problem
    return Acted(
        status=outcome.status,
        tool=tool,
        arguments=arguments,
        output=None if outcome.output is None else dict(outcome.output),
        error=(problem.code, problem.cause, problem.remedy) if problem else None,
        notes=outcome.notes,
    )


def cut_short(tool: str) -> Outcome:
    cause = f"I was interrupted while running {tool}, so I do not know whether it happened."
    return Outcome("unknown", problem=Problem("interrupted", cause, "Look before you repeat it."))
