"""A run's row, the JSON that its nodes may store, and what it shows in its thread."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache
from typing import Any, Literal, TypeVar, cast

from psycopg.types.json import Jsonb
from pydantic_core import to_jsonable_python

from core.base.chat.channels import LOCAL, Channel, Person
from core.base.chat.message import Block, Button, Message, Subject, bold, footnote, paragraph, say
from core.base.chat.outbox import MESSAGE, PROGRESS, Origin, message_to_edit, post, revise
from core.base.chat.request import Result, json_of, problem_message
from core.base.errors import Problem, redacted
from core.base.models.budgets import Usage, usage_of_runs
from core.base.store.database import Connection, Row, Stored, first, one, rows, storable
from core.base.text.plain import map_strings, shorten

T = TypeVar("T")

Status = Literal["queued", "running", "waiting", "done", "failed", "cancelled"]

CANCEL_ACTION = "runs.cancel"
RETRY_ACTION = "runs.retry"
ANSWER_ACTION = "runs.answer"

WORKING = "Working…"

_STATES = {
    "queued": "Starting…",
    "running": WORKING,
    "waiting": "Waiting for a person to answer or decide.",
    "done": "Done.",
    "failed": "Failed.",
    "cancelled": "Cancelled.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    id: int
    channel_id: int
    graph: str
    version: int
    title: str
    input: dict[str, Any]
    subject: Subject | None
    person: Person
    origin: Origin | None
    parent_id: int | None
    parent_key: str | None
    root_id: int
    status: Status
    cancelled_by: str | None
    turn: int
    crashes: int
    retries: int
    worked_seconds: float
    progress_line: str
    progress_blocks: tuple[Block, ...]
    result: Result  # What it has so far. Its fields are plain JSON.
    failure: Problem | None
    started_at: datetime
    ended_at: datetime | None
    erased: bool
    web_asked: bool

    @property
    def outcome(self) -> str:
        """A run is "done" once it reaches its end, however little it has to show."""
        if self.status != "done":
            return self.status
        return str(self.result.fields.get("status", "failed" if self.result.problem else "done"))


def record_from(row: Row) -> Record:
    read = {
        **row,
        "subject": row["subject"] and typed(Subject, row["subject"]),
        "person": typed(Person, row["person"]),
        "origin": row["origin"] and typed(Origin, row["origin"]),
        "root_id": row["root_id"] or row["id"],
        "progress_blocks": typed(tuple[Block, ...], row["progress_blocks"]),
        "result": _load_result(row["result"]),
        "failure": row["failure"] and Problem(*row["failure"]),
    }
    return Record(**{field.name: read[field.name] for field in fields(Record)})


async def record_of(db: Connection, run_id: int) -> Record:
    return record_from(await one(db, "SELECT * FROM runs WHERE id = %s", [run_id]))


async def find_run(db: Connection, channel: Channel, written: str) -> Record:
    number = written.removeprefix("#")
    if number.isascii() and number.isdigit() and len(number) < 19:
        query = "SELECT * FROM runs WHERE id = %s AND channel_id = %s"
        if row := await first(db, query, [int(number), channel.id]):
            return record_from(row)
    cause = f"This channel has no run {shorten(written, 40)}."
    raise Problem("not_found", cause, "The command runs lists them.")


async def steering_of(db: Connection, run_id: int) -> list[str]:
    query = "SELECT text FROM run_steering WHERE run_id = %s ORDER BY id"
    return [row["text"] for row in await rows(db, query, [run_id])]


async def family_of(db: Connection, run_id: int) -> list[int]:
    """The run and all below it, parents first."""
    found = await rows(
        db,
        """
        WITH RECURSIVE family AS (
            SELECT id FROM runs WHERE id = %s
            UNION ALL SELECT runs.id FROM runs JOIN family ON runs.parent_id = family.id)
        SELECT id FROM family ORDER BY id
        """,
        [run_id],
    )
    return [row["id"] for row in found]


async def usage_of(db: Connection, run_id: int) -> Usage:
    """With that of all below it."""
    return await usage_of_runs(db, await family_of(db, run_id))


# What a run shows in its thread.


def _state_of(record: Record) -> str:
    if record.status == "done" and record.result.problem:  # Its end was a refusal.
        return _STATES["failed"]
    if record.ended_at:
        return _STATES[record.status]
    if record.cancelled_by:
        return "Cancelling…"
    return record.progress_line or _STATES[record.status]


def cancel_button(run_id: int) -> Button:
    return Button(label="Cancel", action=CANCEL_ACTION, arguments={"id": str(run_id)})


def progress_message(record: Record) -> Message:
    over = record.ended_at or record.cancelled_by
    return Message(
        blocks=(
            paragraph(bold(record.title)),
            *record.progress_blocks,
            footnote(f"Run {record.id}: {_state_of(record)}"),
        ),
        buttons=() if over else (cancel_button(record.id),),
        place="thread",
        subject=record.subject,
        key=progress_key(record.id),
    )


def progress_key(run_id: int) -> str:
    return f"{PROGRESS}run:{run_id}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


async def show_progress(db: Connection, root_id: int) -> None:
    # Parent and children share the message. The lock keeps an older state from landing last.
    await db.execute("SELECT FROM runs WHERE id = %s FOR NO KEY UPDATE", [root_id])
    root = await record_of(db, root_id)
    key = progress_key(root_id)
    query = "SELECT FROM outbox WHERE channel_id = %s AND key = %s AND message IS NULL"
    if await first(db, query, [root.channel_id, key]) is None:
        await revise(db, root.channel_id, key, progress_message(root))


def failure_message(record: Record, problem: Problem, *, retry: bool = True) -> Message:
    button = Button(label="Retry", action=RETRY_ACTION, arguments={"id": str(record.id)})
    return replace(problem_message(problem), place="thread", buttons=(button,) * retry)


def outbox_key(run_id: int, key: str) -> str:
    """For editing a run's message from outside the run, with `outbox.revise`."""
    return f"run:{run_id}:{key}"


async def deliver(
    db: Connection, channel: Channel, record: Record, key: str, message: Message
) -> None:
    if record.origin or (message.place == "channel" and channel.platform != LOCAL):
        place = "thread" if message.place == "reply" else message.place
        keyed = replace(message, key=message.key or outbox_key(record.id, key), place=place)
        await post(db, channel.id, keyed, record.origin)
    else:
        await db.execute(
            "INSERT INTO run_messages (run_id, key, message) VALUES (%s, %s, %s)"
            " ON CONFLICT (run_id, key) DO UPDATE SET message = excluded.message",
            [record.id, key, MESSAGE.dump(message)],
        )


async def drop_buttons(db: Connection, channel_id: int, key: str) -> None:
    if message := await message_to_edit(db, channel_id, key):
        await revise(db, channel_id, key, replace(message, buttons=()))


async def outcome_of(db: Connection, run_id: int) -> Result:
    """What a run has come to, for the command line: `Result(final=partial(outcome_of, run_id=...))`."""
    record, family = await record_of(db, run_id), await family_of(db, run_id)
    query = "SELECT message FROM run_messages WHERE run_id = ANY(%s) ORDER BY id"
    said = [MESSAGE.load(row["message"]) for row in await rows(db, query, [family])]
    result = record.result
    fields = {"run": str(run_id), "status": record.status, **result.fields}
    fields["usage"] = await usage_of_runs(db, family)
    if record.status in ("cancelled", "failed"):
        fields["status"] = record.status
    messages = [*said, *result.messages]
    if record.status not in ("done", "failed"):
        messages.append(say(f"Run {run_id}: {_state_of(record)}"))
    return replace(
        result, messages=tuple(messages), fields=fields, problem=record.failure or result.problem
    )


# Turning what nodes hand over into JSON that Postgres takes, and back.


def plain(value: object) -> Any:
    """JSON values, dataclasses, pydantic models, times and numpy's numbers."""
    made = to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=_unusual)
    return storable(made)


def without_secrets(value: Any) -> Any:
    """Plain JSON, fit for a trace."""
    return map_strings(redacted, value)


def _unusual(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no JSON form")


_reader: Callable[[Any], Stored[Any]] = cache(Stored)


def typed(kind: type[T], stored: object) -> T:
    return cast(T, _reader(kind).load(stored))


def dump_result(result: Result) -> Jsonb:
    whole = storable(json.loads(json_of(result)))
    return Jsonb({"messages": [MESSAGE.dump(each).obj for each in result.messages], "json": whole})


def _load_result(stored: Any) -> Result:
    if stored is None:
        return Result()
    fields = dict(stored["json"])
    notes, error = fields.pop("notes"), fields.pop("error", None)
    return Result(
        messages=tuple(map(MESSAGE.load, stored["messages"])),
        fields=fields,
        notes=tuple(notes),
        problem=Problem(**error) if error else None,
    )
