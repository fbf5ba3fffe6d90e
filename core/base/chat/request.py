"""What a handler is given, what it gives back, and how that is shown to people and to scripts."""

import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from datetime import date
from io import BytesIO
from typing import IO

from core.base.chat.channels import Channel, Person
from core.base.chat.events import Role
from core.base.chat.message import Footnote, Message, Subject, bold, footnote, paragraph
from core.base.chat.outbox import Origin
from core.base.chat.people import People
from core.base.errors import Problem
from core.base.store.database import Connection
from core.base.store.disk import full_disk
from core.base.store.jobs import Jobs

log = logging.getLogger(__name__)

Progress = Callable[[str], Awaitable[None]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Upload:
    """A file that came with the request. One that could not be fetched has a `problem`."""

    name: str
    ref: str
    file: IO[bytes] = field(default_factory=BytesIO)
    problem: Problem | None = None

    @property
    def content(self) -> bytes:
        """Read anew each time, so that a message's files are never all in memory."""
        self.file.seek(0)
        return self.file.read()


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversation:
    """Who asks, and where. A feature needs no more to find or keep something, also for a run."""

    # One transaction. A request's commits together with the result's messages, and is rolled back
    # if the handler raises. A handler that is run again after a crash finds none of its writes.
    # Work that should be kept regardless, and is safe to repeat, takes another connection.
    db: Connection
    channel: Channel
    person: Person
    thread: str | None = None  # The thread that the answer lands in, where there is one.
    subject: Subject | None = None

    def require(self, role: Role, to_do: str) -> None:
        require_role(self.person, role, to_do)


@dataclass(frozen=True, slots=True, kw_only=True)
class Request(Conversation):
    jobs: Jobs
    progress: Progress  # Call it as often as you like: the reader sees one line, at a polite rate.
    origin: Origin | None = None  # For answering later. None at the command line.
    uploads: tuple[Upload, ...] = ()
    people: People | None = None  # None on a schedule, where no person names a channel.

    async def find_channel(self, written: str) -> Channel:
        if not self.people:
            cause = "Another channel can be named only in a command."
            raise Problem("bad_usage", cause, "Give the command by itself.")
        return await self.people.find_channel(self.db, self.channel, self.person, written)


def require_role(person: Person, role: Role, to_do: str) -> None:
    if person.role < role:
        who = "an admin" if role is Role.ADMIN else "a manager"
        raise Problem(
            "not_allowed",
            f"Only {who} may {to_do}.",
            f"Ask {who} to do it, or an admin to give you the role.",
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """One outcome in two forms: `messages` for people, and `fields` for --json."""

    messages: tuple[Message, ...] = ()
    fields: Mapping[str, object] = field(default_factory=dict)  # JSON values, dataclasses and times
    notes: tuple[str, ...] = ()  # What was degraded. Shown under the last message, if not in one.
    problem: Problem | None = None  # Some of the inputs failed. What did succeed is kept.
    # The command line finishes the request's jobs, and then prints what this gives instead.
    final: "Callable[[Connection], Awaitable[Result]] | None" = None
    # The command that plain words came to, with its arguments.
    ran: tuple[str, Mapping[str, object]] | None = None


def answer(message: Message, /, **fields: object) -> Result:
    return Result(messages=(message,), fields=fields)


async def unreported(line: str) -> None:
    """The Progress of work that nobody waits for."""


# A Result as people see it, and as scripts do.


def unexpected(error: Exception) -> Problem:
    log.error("A request failed unexpectedly.", exc_info=error)
    return full_disk(error) or Problem(
        "internal",
        "Something went wrong on my side, and nothing was changed.",
        "Try again. If it goes on, the operator finds the details in the log.",
    )


def problem_message(problem: Problem) -> Message:
    blocks = (paragraph(bold("That did not work."), " ", problem.cause), paragraph(problem.remedy))
    return Message(blocks=blocks, place="private")


def messages_of(result: Result) -> list[Message]:
    """The result's messages, with any note that they do not show already."""
    messages = list(result.messages)
    shown = "\n".join(
        "".join(span.text for span in block.text)
        for message in messages
        for block in message.blocks
        if isinstance(block, Footnote)
    )
    if notes := tuple(footnote(note) for note in dict.fromkeys(result.notes) if note not in shown):
        last = messages.pop() if messages else Message(blocks=(), place="private")
        messages.append(replace(last, blocks=last.blocks + notes))
    return messages


def json_of(result: Result) -> str:
    whole = {**result.fields, "notes": list(dict.fromkeys(result.notes))}
    if result.problem:
        whole["error"] = result.problem
    return json.dumps(whole, default=_plain, allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, Problem):
        return {"code": value.code, "cause": value.cause, "remedy": value.remedy}
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"{type(value).__name__} has no JSON form")


# What was asked and what came of it, for features that learn from all the others.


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


def with_notes(message: Message, notes: Iterable[str]) -> Message:
    return messages_of(Result(messages=(message,), notes=tuple(notes)))[0]
