"""What people do with runs: list them, cancel them, answer them and retry them."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from core.base.chat.channels import LOCAL, Channel
from core.base.chat.commands import Command
from core.base.chat.events import Event, Role, Said
from core.base.chat.grammar import has_prefix, parse_message
from core.base.chat.message import File, Message, Table, code, footnote, paragraph, whisper
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Action, Feature, Handler
from core.base.errors import Problem
from core.base.runs.engine import ERASER, KEPT_FOR, erase_old, give_up_asking, revive
from core.base.runs.records import (
    ANSWER_ACTION,
    CANCEL_ACTION,
    RETRY_ACTION,
    Record,
    drop_buttons,
    duration,
    find_run,
    outbox_key,
    outcome_of,
    record_from,
    show_progress,
)
from core.base.runs.run import ADVANCE, WIND_UP, cancel, resume, retry
from core.base.runs.trace import RunSummary, page_of, summary_of, trace_of
from core.base.services import Services
from core.base.store.database import Connection, first, rows
from core.base.text.plain import clean, shorten
from core.base.text.terms import terms
from core.features.admin.commands import CANCEL, RUNS, TRACE

_LISTED = 20
_MOST_STEERS = 20

_MOST_CHARS = 2000
_FEW_TERMS = 3
_FRESH = timedelta(minutes=15)  # Later, a message outside the thread is about something else.
_STOP_WORDS = ("cancel", "stop")

# Questions come before steering, one's own run before another's, and the newest first.
_MEANT_RUN = """
    SELECT runs.id, coalesce(root_id, runs.id) AS root_id, graph, title, question.key FROM runs
    LEFT JOIN run_waits question ON run_id = runs.id AND takes_reply AND answer IS NULL
    WHERE channel_id = %(channel)s AND ended_at IS NULL AND cancelled_by IS NULL
      AND (question.key IS NOT NULL OR %(stop)s OR steerable AND status <> 'waiting')
      AND (NOT %(asks)s OR question.key IS NOT NULL AND NOT %(alone)s)
      AND (thread = %(thread)s
          OR %(alone)s AND runs.author = %(author)s AND origin IS NOT NULL
              AND (question.key IS NOT NULL AND runs.changed_at > now() - %(fresh)s OR %(stop)s)
          OR EXISTS (
              SELECT FROM outbox WHERE outbox.channel_id = runs.channel_id AND refs && %(refs)s
              AND (outbox.key = 'progress:run:' || coalesce(root_id, runs.id)
                  OR starts_with(outbox.key, 'run:' || runs.id || ':'))))
    ORDER BY question.key IS NULL, runs.author <> %(author)s, runs.id DESC, question.key LIMIT 1
"""


def feature(services: Services) -> Feature:
    return Feature(
        commands={RUNS: _list_runs, CANCEL: _cancel, TRACE: _attach_trace},
        actions={
            CANCEL_ACTION: Action(handler=_cancel),
            RETRY_ACTION: Action(handler=_retry),
            ANSWER_ACTION: Action(handler=_answer_question),
        },
        jobs={ADVANCE: services.engine.advance, WIND_UP: services.engine.wind_up},
        claims=(partial(_claim_reply, services),),
        sweeps=(revive, give_up_asking, erase_old),
        suggesters={
            "runs": partial(_suggest_runs, only_open=False),
            "open_runs": partial(_suggest_runs, only_open=True),
        },
        erasers=(ERASER,),
    )


async def _list_runs(request: Request) -> Result:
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


def _row(run: RunSummary) -> tuple[str, ...]:
    tokens = run.usage.input_tokens + run.usage.output_tokens
    what = shorten(run.title, 40)
    outcome = run.outcome.replace("_", " ")
    return (run.id, what, outcome, run.author, duration(run.seconds), f"{tokens:,}")


async def _suggest_runs(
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


async def _cancel(request: Request, id: str) -> Result:
    record = await _own_run(request, id, "cancel")
    if record.ended_at:
        message = whisper(f"Run {record.id} has ended already.")
        return answer(message, run=str(record.id), status=record.status)
    await cancel(request.db, request.jobs, record.id, request.person.key)
    await show_progress(request.db, record.root_id)
    return Result(
        messages=(whisper(f"I am cancelling run {record.id}."),),
        final=partial(outcome_of, run_id=record.id),
    )


async def _retry(request: Request, id: str) -> Result:
    record = await _own_run(request, id, "retry")
    if record.erased:
        raise Problem("expired", f"Run {record.id} is too old to go on.", "Start it again.")
    if not await retry(request.db, request.jobs, record.id):
        return answer(whisper(f"Run {record.id} was retried already."))
    key = outbox_key(record.id, f"failure:{record.retries}")
    await drop_buttons(request.db, record.channel_id, key)
    await show_progress(request.db, record.id)
    return Result()


async def _answer_question(
    request: Request, id: str, key: str, choice: str | None = None, text: str = ""
) -> Result:
    record = await _own_run(request, id, "answer")
    given = {"choice": choice, "text": text}
    if await resume(request.db, request.jobs, record.id, key, given, author=request.person.key):
        return Result()
    return answer(whisper("That question is no longer open."))


async def _steer(request: Request, id: str, text: str) -> Result:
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


async def _attach_trace(request: Request, id: str) -> Result:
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


async def _claim_reply(
    services: Services, db: Connection, channel: Channel, event: Event
) -> Handler | None:
    """A message to the bot may be meant for a run: as the answer to its question, or to steer it."""
    said = event.body
    if not isinstance(said, Said) or event.attachments or not (text := clean(said.text).strip()):
        return None
    refs = [ref for ref in (event.thread, said.reply_to) if ref]
    alone = not refs and (channel.direct or channel.platform == LOCAL)  # where threads are unusual
    stop = text.lower().rstrip(".!") in _STOP_WORDS
    if not (refs or alone) or (
        not stop and _is_command(services.commands, text, in_thread=bool(refs))
    ):
        return None
    where = {"channel": channel.id, "thread": event.thread, "refs": refs, "alone": alone}
    # What a run is told may go to a search engine, and a new question was not meant for that.
    where |= {"asks": text.endswith(("?", "？", "؟"))}
    author = f"{event.platform}:{event.user}"
    meant = await first(db, _MEANT_RUN, {**where, "author": author, "stop": stop, "fresh": _FRESH})
    if not meant:
        return None
    if stop:
        return partial(_cancel, id=str(meant["root_id"]))
    if len(text) > _MOST_CHARS:
        cause = f"A reply to a run may have {_MOST_CHARS:,} characters at most."
        return partial(_refuse, Problem("too_long", cause, "Shorten it."))
    if meant["graph"] == "research" and await _quotes_the_team(
        services, db, channel, text, meant["title"]
    ):
        cause = (
            "That repeats the team's documents or memories, and what research is told may go to a"
            " search engine, so I did not pass it on."
        )
        remedy = "Name only the topic. Research reads the documents by itself."
        return partial(_refuse, Problem("private_words", cause, remedy))
    if meant["key"] is None:
        return partial(_steer, id=str(meant["id"]), text=text)
    return partial(_answer_question, id=str(meant["id"]), key=meant["key"], text=text)


def _is_command(commands: Sequence[Command], text: str, *, in_thread: bool) -> bool:
    """In a run's thread, "focus on prices" is about the run. "usage" and "trace 12" are not."""
    if has_prefix(commands, text):
        return True
    try:
        call = parse_message(commands, text)
    except Problem:
        return not in_thread
    if not call or not in_thread:
        return call is not None
    return all(str(argument).isdigit() for argument in call.arguments.values())


async def _quotes_the_team(
    services: Services, db: Connection, channel: Channel, text: str, question: str
) -> bool:
    """A few words, such as "and the warranty", are in some document whatever they are."""
    from core.features.research.queries import repeated_by  # `runs` need not load search.

    repeated = await repeated_by(services, db, channel, text, public=question)
    return any(len(terms(each)) > _FEW_TERMS for each in repeated.sentences)


async def _refuse(problem: Problem, request: Request) -> Result:
    raise problem
