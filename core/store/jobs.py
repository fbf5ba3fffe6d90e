"""Background work, as features see it."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from core.store.database import Connection


@dataclass(frozen=True, slots=True)
class Job:
    """A job may run twice, so its handler must be safe to repeat.

    The handler is called with a Jobs, for further work, and then the arguments by keyword.
    """

    name: str  # A stored format: queued jobs outlive an upgrade.
    queue: Literal["short", "long", "runs"] = "long"


JobHandlers = Mapping[Job, Callable[..., Awaitable[None]]]


class Jobs(Protocol):
    async def defer(
        self, db: Connection, job: Job, *, lock: str | None = None, **ids: int | str
    ) -> None:
        """Run the job once `db` commits. Jobs with the same lock run one at a time, in order."""


class InlineJobs:
    """For a one-shot command, which finishes its own jobs and claims nobody else's."""

    def __init__(self, handlers: JobHandlers | Callable[[], JobHandlers]) -> None:
        """A function is asked for the handlers only when there is a job to run."""
        self._handlers = handlers if callable(handlers) else lambda: handlers
        self._waiting: deque[tuple[Job, dict[str, int | str]]] = deque()

    async def defer(
        self, db: Connection, job: Job, *, lock: str | None = None, **ids: int | str
    ) -> None:
        self._waiting.append((job, ids))

    async def finish(self) -> None:
        while self._waiting:
            job, ids = self._waiting.popleft()
            await self._handlers()[job](self, **ids)
