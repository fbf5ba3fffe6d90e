"""What a run shows in its thread."""

from dataclasses import replace

from core.chat.message import Button, Message, bold, footnote, paragraph
from core.chat.outbox import MESSAGE, post, revise
from core.chat.results import problem_message
from core.chat.scope import LOCAL, Channel
from core.errors import Problem
from core.runs.records import Record, record_of
from core.store.database import Connection, first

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


def state_of(record: Record) -> str:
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
            footnote(f"Run {record.id}: {state_of(record)}"),
        ),
        buttons=() if over else (cancel_button(record.id),),
        place="thread",
        subject=record.subject,
        key=_progress_key(record.id),
    )


def _progress_key(run_id: int) -> str:
    return f"progress:run:{run_id}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


async def show_progress(db: Connection, root_id: int) -> None:
    # Parent and children share the message. The lock keeps an older state from landing last.
    await db.execute("SELECT FROM runs WHERE id = %s FOR NO KEY UPDATE", [root_id])
    root = await record_of(db, root_id)
    key = _progress_key(root_id)
    query = "SELECT FROM outbox WHERE channel_id = %s AND key = %s AND message IS NULL"
    if await first(db, query, [root.channel_id, key]) is None:
        await revise(db, root.channel_id, key, progress_message(root))


async def withdraw_progress(db: Connection, record: Record) -> None:
    await revise(db, record.channel_id, _progress_key(record.id), None)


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
    query = "SELECT message FROM outbox WHERE channel_id = %s AND key = %s AND message IS NOT NULL"
    if row := await first(db, query, [channel_id, key]):
        await revise(db, channel_id, key, replace(MESSAGE.load(row["message"]), buttons=()))
