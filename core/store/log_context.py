"""What the current task is working on, for the lines that it logs."""

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType

WORKING_ON = ContextVar[Mapping[str, str]]("working_on", default=MappingProxyType({}))


def working_on(**names: str) -> None:
    """It holds for the rest of this task and those that it starts. Each job is a task of its own."""
    WORKING_ON.set({**WORKING_ON.get(), **names})
