"""What was asked and what came of it, for features that learn from all the others."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from core.chat.request import Result
from core.chat.scope import Channel, Person
from core.store.database import Connection
from core.store.jobs import Jobs


@dataclass(frozen=True, slots=True, kw_only=True)
class EndedRun:
    id: int
    title: str
    status: str
    cancelled_by: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """A request that was handled, or a run that a person started and that has ended."""

    channel: Channel
    person: Person
    name: str  # Of the command, the button's action or the run's graph. Empty for plain words.
    result: Result
    arguments: Mapping[str, object] = field(default_factory=dict)
    said: str = ""  # The message, where it was one.
    thread: str | None = None
    in_chat: bool = False
    run: EndedRun | None = None


# Called in the transaction that holds the reply. In chat it leaves all real work to a job.
Observer = Callable[[Connection, Jobs, Exchange], Awaitable[None]]


async def unobserved(db: Connection, jobs: Jobs, exchange: Exchange) -> None:
    """The Observer of a bot that remembers nothing."""
