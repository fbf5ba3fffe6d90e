"""What people do with runs: list them, cancel them, answer them and retry them."""

import asyncio
from dataclasses import replace
from functools import partial

from core.chat.events import Role
from core.chat.message import File, Message, Table, code, footnote, paragraph, whisper
from core.chat.request import Request, Result, answer
from core.chat.scope import Channel
from core.errors import Problem
from core.runs import control
from core.runs.outcome import outcome_of
from core.runs.records import Record, find_run, record_from
from core.runs.showing import drop_buttons, duration, outbox_key, show_progress
from core.runs.sweeping import KEPT_FOR
from core.runs.trace import Summary, summary_of, trace_of
from core.runs.trace_page import page_of
from core.store.database import Connection, rows
from core.text.plain import shorten

_LISTED = 20
_MOST_STEERS = 20


async def list_runs(request: Request) -> Result:
    found = await rows(
        request.db,
        "SELECT * FROM runs WHERE channel_id = %s AND parent_id IS NULL"
        " ORDER BY ended_at IS NULL DESC, id DESC LIMIT %s",
        [request.channel.id, _LISTED],
    )
    listed = [await summary_of(request.db, record_from(row)) for row in found]
    if not listed:
        return answer(whisper("This channel has no runs yet."), runs=[])
    blocks = (
        paragraph("The open runs of this channel, then the latest."),
        Table(("Run", "What", "Status", "By", "Time", "Tokens"), tuple(map(_row, listed))),
        footnote(code("trace ID"), " replays one, and ", code("cancel ID"), " stops it."),
    )
    return answer(Message(blocks=blocks, place="private"), runs=listed)


def _row(run: Summary) -> tuple[str, ...]:
    tokens = run.usage.input_tokens + run.usage.output_tokens
    what = shorten(run.title, 40)
    outcome = run.outcome.replace("_", " ")
    return (run.id, what, outcome, run.author, duration(run.seconds), f"{tokens:,}")


async def suggest_runs(
    db: Connection, channel: Channel, typed: str, *, only_open: bool
) -> list[tuple[str, str]]:
    found = await rows(
        db,
        """
        SELECT id::text, title, status FROM runs
        WHERE channel_id = %(channel)s AND parent_id IS NULL AND NOT erased
          AND (ended_at IS NULL OR NOT %(only_open)s)
          AND (starts_with(id::text, %(typed)s) OR strpos(lower(title), lower(%(typed)s)) > 0)
        ORDER BY runs.id DESC LIMIT 25
        """,
        {"channel": channel.id, "typed": typed, "only_open": only_open},
    )
    return [(r["id"], shorten(f"{r['id']} ({r['status']}): {r['title']}", 100)) for r in found]


async def _own_run(request: Request, id: str, to_do: str) -> Record:
    record = await find_run(request.db, request.channel, id)
    if request.person.key != record.person.key and request.person.role < Role.MANAGER:
        raise Problem(
            "not_allowed",
            f"Only the person who started run {record.id}, or a manager, may {to_do} it.",
            "Ask one of them. To ask me something else here, start with ask: or research:.",
        )
    return record


async def cancel(request: Request, id: str) -> Result:
    record = await _own_run(request, id, "cancel")
    if record.ended_at:
        message = whisper(f"Run {record.id} has ended already.")
        return answer(message, run=str(record.id), status=record.status)
    await control.cancel(request.db, request.jobs, record.id, request.person.key)
    await show_progress(request.db, record.root_id)
    return Result(
        messages=(whisper(f"I am cancelling run {record.id}."),),
        final=partial(outcome_of, run_id=record.id),
    )


async def retry(request: Request, id: str) -> Result:
    record = await _own_run(request, id, "retry")
    if record.erased:
        raise Problem("expired", f"Run {record.id} is too old to go on.", "Start it again.")
    if not await control.retry(request.db, request.jobs, record.id):
        return answer(whisper(f"Run {record.id} was retried already."))
    key = outbox_key(record.id, f"failure:{record.retries}")
    await drop_buttons(request.db, record.channel_id, key)
    await show_progress(request.db, record.id)
    return Result()


async def answer_question(
    request: Request, id: str, key: str, choice: str | None = None, text: str = ""
) -> Result:
    record = await _own_run(request, id, "answer")
    given = {"choice": choice, "text": text}
    if await control.resume(
        request.db, request.jobs, record.id, key, given, author=request.person.key
    ):
        return Result()
    return answer(whisper("That question is no longer open."))


async def steer(request: Request, id: str, text: str) -> Result:
    record = await _own_run(request, id, "steer")
    cursor = await request.db.execute(
        "INSERT INTO run_steering (run_id, author, text) SELECT %(run)s, %(author)s, %(text)s"
        " WHERE (SELECT count(*) FROM run_steering WHERE run_id = %(run)s) < %(most)s",
        {"run": record.id, "author": request.person.key, "text": text, "most": _MOST_STEERS},
    )
    if not cursor.rowcount:
        cause = f"A run takes {_MOST_STEERS} such replies at most."
        raise Problem("too_many", cause, "Cancel it, and ask again in one message.")
    noted = whisper("Noted. I will take that into the next step, if one is left.")
    return answer(replace(noted, place="thread"))


async def attach_trace(request: Request, id: str) -> Result:
    record = await find_run(request.db, request.channel, id)
    if record.erased:
        cause = f"The trace of run {record.id} was erased, {KEPT_FOR.days} days after its end."
        raise Problem("expired", cause, "Pick a later one from runs.")
    trace = await trace_of(request.db, record)
    page = await asyncio.to_thread(page_of, trace)
    message = Message(
        blocks=(
            paragraph(f"Run {record.id} ({trace.outcome.replace('_', ' ')}): {trace.title}"),
            footnote(f"{trace.usage}. Open the file in a browser."),
        ),
        files=(File(f"trace-{record.id}.html", page.encode()),),
    )
    return answer(message, trace=trace)
