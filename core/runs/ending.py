"""Recording how a spell of work ended. Each of these runs in one transaction."""

from dataclasses import replace

from core.chat.erasure import NOBODY
from core.chat.exchanges import EndedRun, Exchange
from core.chat.results import messages_of
from core.chat.scope import Channel
from core.errors import Problem
from core.models.replies import forget_run_replies
from core.runs.control import WIND_UP, cancel, resume
from core.runs.records import Record, Status, children_of, record_from, record_of
from core.runs.shift import Shift
from core.runs.showing import deliver, drop_buttons, failure_message, outbox_key, show_progress
from core.runs.values import dump_result
from core.store.database import Connection, one
from core.store.tallies import tally


async def pause(db: Connection, shift: Shift, status: Status) -> None:
    if status == "waiting" and not await _open_children(db, shift):
        shift.line = ""  # What it was last doing is no longer true.
    await shift.note_progress(db)
    await db.execute("UPDATE runs SET status = %s WHERE id = %s", [status, shift.record.id])
    await show_progress(db, shift.record.root_id)


async def end(db: Connection, shift: Shift, status: Status, note: str | None = None) -> None:
    await cancel_children(db, shift)
    await shift.note_progress(db)
    result = (await record_of(db, shift.record.id)).result
    if note:
        result = replace(result, notes=(*result.notes, note))
    query = "UPDATE runs SET result = %s WHERE id = %s"
    await db.execute(query, [dump_result(result), shift.record.id])
    record = await _close(db, shift, status)
    await _drop_buttons_of_questions(db, record)
    await prune(db, [record.id])
    if record.parent_id or record.cancelled_by == NOBODY:
        return
    # Notes with no message would be whispered, and a whisper cannot reach everyone this late.
    messages = [m if result.messages else replace(m, place="thread") for m in messages_of(result)]
    if result.problem:
        messages.append(failure_message(record, result.problem, retry=False))
    for position, message in enumerate(messages):
        if record.origin:  # The command line prints the result itself.
            await deliver(db, shift.channel, record, f"result:{position}", message)


async def fail(db: Connection, shift: Shift, problem: Problem) -> None:
    """The checkpoints and the working data stay, for Retry."""
    await shift.note_progress(db)
    await db.execute(
        "UPDATE runs SET failure = %s WHERE id = %s",
        [[problem.code, problem.cause, problem.remedy], shift.record.id],
    )
    record = await _close(db, shift, "failed")
    if record.origin and not record.parent_id:
        key = f"failure:{record.retries}"
        await deliver(db, shift.channel, record, key, failure_message(record, problem))


async def cancel_children(db: Connection, shift: Shift) -> bool:
    """True while some have yet to end."""
    open_ones = await _open_children(db, shift)
    for child in open_ones:
        await cancel(db, shift.jobs, child.id, shift.record.person.key)
    return bool(open_ones)


async def _open_children(db: Connection, shift: Shift) -> list[Record]:
    return [child for child in await children_of(db, shift.record.id) if not child.ended_at]


async def _close(db: Connection, shift: Shift, status: Status) -> Record:
    query = "UPDATE runs SET status = %s, ended_at = now(), dedupe = NULL WHERE id = %s RETURNING *"
    record = record_from(await one(db, query, [status, shift.record.id]))
    await tally(db, "runs_ended", **{status: 1})
    if record.parent_id and record.parent_key:
        woken = await resume(db, shift.jobs, record.parent_id, record.parent_key, {})
        if not woken:  # A cancelled parent winds up after its last child.
            await shift.jobs.defer(db, WIND_UP, run_id=record.parent_id)
    await show_progress(db, record.root_id)
    if not record.parent_id:
        await shift.observe(db, shift.jobs, _exchange(shift.channel, record))
    return record


def _exchange(channel: Channel, record: Record) -> Exchange:
    origin = record.origin
    return Exchange(
        channel=channel,
        person=record.person,
        name=record.graph,
        result=record.result,
        arguments=record.input,
        thread=(origin.thread or origin.message) if origin else None,
        in_chat=origin is not None,
        run=EndedRun(
            id=record.id, title=record.title, status=record.status, cancelled_by=record.cancelled_by
        ),
    )


async def _drop_buttons_of_questions(db: Connection, record: Record) -> None:
    query = "SELECT array(SELECT key FROM run_waits WHERE run_id = %s AND takes_reply) AS keys"
    for key in (await one(db, query, [record.id]))["keys"]:
        await drop_buttons(db, record.channel_id, outbox_key(record.id, key))


async def prune(db: Connection, run_ids: list[int]) -> None:
    """Delete what is only needed for going on."""
    await db.execute(
        """
        WITH a AS (DELETE FROM checkpoints WHERE thread_id = ANY(%(threads)s)),
             b AS (DELETE FROM checkpoint_blobs WHERE thread_id = ANY(%(threads)s)),
             c AS (DELETE FROM checkpoint_writes WHERE thread_id = ANY(%(threads)s)),
             d AS (DELETE FROM run_waits WHERE run_id = ANY(%(runs)s))
        DELETE FROM run_data WHERE run_id = ANY(%(runs)s)
        """,
        {"threads": [str(each) for each in run_ids], "runs": run_ids},
    )
    await forget_run_replies(db, run_ids)
