"""The jobs that take a run, work on it, and let go of it."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import psycopg

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.erasure import NOBODY, THEIRS, Eraser, Erasure
from core.base.chat.message import say
from core.base.chat.outbox import post
from core.base.chat.request import EndedRun, Exchange, Observer, Progress, messages_of
from core.base.errors import Problem
from core.base.models.budgets import Budgets, budgets_of
from core.base.models.chat import forget_run_replies
from core.base.runs.records import (
    WORKING,
    Record,
    Status,
    deliver,
    drop_buttons,
    dump_result,
    failure_message,
    outbox_key,
    record_from,
    record_of,
    show_progress,
)
from core.base.runs.run import WIND_UP, Graph, Run, advance, cancel, resume
from core.base.runs.shift import LOCKS, STALLED_AFTER, Shift, end_stalled_holders, holding
from core.base.store.database import Connection, Database, first, one, rows, tally
from core.base.store.disk import full_disk
from core.base.store.jobs import InlineJobs, Jobs, working_on

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_SHOW_SECONDS = 3
_GRACE_SHARE = 0.2  # of the time budget, for a graph to end by itself once that is spent
_HOOK_SECONDS = 30
_MOST_CRASHES = 5  # A run that takes its worker down must not do so for ever.

KEPT_FOR = timedelta(days=30)
_ANSWERED_WITHIN = timedelta(days=3)  # A question of Friday evening is still open on Monday.
# A command line has no row in the queue, so one that is still getting to its run looks the same.
_FORGOTTEN_AFTER = timedelta(minutes=1)

_OPEN_CHILDREN = "SELECT id FROM runs WHERE parent_id = %s AND ended_at IS NULL ORDER BY id"


class Engine:
    def __init__(
        self,
        database: Database,
        graphs: Callable[[], Iterable[Any]],
        budgets: Budgets,
        report: Progress,
        observe: Observer,
    ) -> None:
        self._database = database
        self._graphs = graphs
        self._budgets = budgets
        self._report = report
        self._observe = observe
        self._transactions = asyncio.Semaphore(database.shares.transactions)
        self._loading = asyncio.Lock()  # Or every thread would wait for the same import.

    async def wind_up(self, jobs: Jobs, *, run_id: int) -> None:
        async with self._database.connection() as db:
            record = await record_of(db, run_id)
        if record.cancelled_by:
            await self.advance(jobs, run_id=run_id)

    async def advance(self, jobs: Jobs, *, run_id: int) -> None:
        async with self._database.connection() as db:
            record = await record_of(db, run_id)
        if record.ended_at:
            return
        try:
            await self._hold_and_work(jobs, record)
        except asyncio.CancelledError:
            if isinstance(jobs, InlineJobs):  # Ctrl-C. A worker that stops leaves it to the next.
                async with self._database.transaction() as db:
                    await cancel(db, jobs, record.root_id, record.person.key)
                await jobs.finish()
            raise

    async def _hold_and_work(self, jobs: Jobs, record: Record) -> None:
        wanted = (record.graph, record.version)
        graph = next((each for each in self._graphs() if (each.name, each.version) == wanted), None)
        if graph and not record.cancelled_by:
            # Loading LangGraph takes a second or two, in which no click would be acknowledged.
            with suppress(Exception):  # It is raised again where it can fail the run.
                async with self._loading:
                    await asyncio.to_thread(_load, graph)
        async with holding(self._database.url, record.id) as db:
            if not (shift := await self._take(jobs, db, record.id)):
                return
            try:
                await _work(graph, shift)
            except asyncio.CancelledError:
                with suppress(psycopg.OperationalError):
                    await shift.atomically(lambda db: _pause(db, shift, "queued"))
                raise
            finally:
                async with shift.turns:  # Writes that are under way land first.
                    pass

    async def _take(self, jobs: Jobs, db: Connection, run_id: int) -> Shift | None:
        row = await first(
            db,
            """
            UPDATE runs SET status = 'running', turn = turn + 1, changed_at = now(),
                            crashes = crashes + (status = 'running')::int
            WHERE id = %s AND ended_at IS NULL RETURNING *
            """,
            [run_id],
        )
        if not row:
            return None
        channel = await channel_by_id(db, row["channel_id"])
        working_on(run=str(run_id), channel=channel.key)
        return Shift(
            record=record_from(row),
            channel=channel,
            budgets=await budgets_of(db, channel.workspace, self._budgets),
            db=db,
            jobs=jobs,
            database=self._database,
            transactions=self._transactions,
            report=self._report,
            observe=self._observe,
            cancelled=row["cancelled_by"] is not None,
            line=row["progress_line"] or WORKING,
        )


def _load(graph: Graph) -> None:
    from core.base.runs.nodes import compiled

    compiled(graph.build)


async def _work(graph: Graph | None, shift: Shift) -> None:
    try:
        finished = None if shift.cancelled else await _watched(graph, shift)
    except Exception as error:
        lost = _first_of(error, psycopg.OperationalError)
        if lost and not isinstance(
            lost, psycopg.errors.ProgramLimitExceeded | psycopg.errors.DiskFull
        ):
            raise lost from None  # The job is tried again, here or elsewhere.
        problem = _first_of(error, Problem) or _unexpected(lost or error, shift)
        if problem.code != "over_budget":
            await shift.atomically(lambda db: fail(db, shift, problem))
            return
        finished = None
    if finished is None:
        await _stop(graph, shift)
    elif finished:
        budget = await (run := Run(shift)).budget()
        ran_out = budget.spent and (shift.seconds_left <= 0 or (await run.usage()).calls)
        note = budget.note if ran_out else None
        await shift.atomically(lambda db: _end(db, shift, "done", note))
    else:
        await shift.atomically(lambda db: _pause(db, shift, "waiting"))


async def _watched(graph: Graph | None, shift: Shift) -> bool | None:
    """Whether the graph reached its end, or None if it had to be stopped."""
    from core.base.runs.nodes import drive

    record = shift.record
    if not graph:
        cause = f"This version of the bot does not have version {record.version} of {record.graph}."
        raise Problem("unknown_graph", cause, "Retry when every worker has been upgraded.")
    if record.crashes >= _MOST_CRASHES:
        cause = "I was interrupted each time I worked on this run."
        raise Problem("interrupted", cause, "Retry later, or ask for less.")
    driving = asyncio.create_task(drive(graph, shift))
    overtime = -_GRACE_SHARE * shift.budgets.run_minutes * 60
    show_at = time.monotonic() + _SHOW_SECONDS / 3
    try:
        while not (await asyncio.wait([driving], timeout=_WATCH_SECONDS))[0]:
            query = "SELECT cancelled_by FROM runs WHERE id = %s"
            (row,) = await shift.query(query, [shift.record.id])
            shift.cancelled = row["cancelled_by"] is not None
            if shift.cancelled or shift.seconds_left < overtime:
                return None
            if time.monotonic() >= show_at:
                await shift.atomically(shift.note_progress)
                show_at = time.monotonic() + _SHOW_SECONDS
        return driving.result()
    finally:
        driving.cancel()
        await asyncio.gather(driving, return_exceptions=True)


async def _stop(graph: Graph | None, shift: Shift) -> None:
    """Cancelled, or out of budget: the run ends with what it has."""
    if shift.cancelled and await shift.atomically(lambda db: _cancel_children(db, shift)):
        await shift.atomically(lambda db: _pause(db, shift, "waiting"))
        return
    note = None if shift.cancelled else (await Run(shift).budget()).note
    shift.stopping = True
    if graph and graph.on_stop:
        await _call_hook(asyncio.ensure_future(graph.on_stop(Run(shift))), shift)
    await shift.atomically(
        lambda db: _end(db, shift, "cancelled" if shift.cancelled else "done", note)
    )


async def _call_hook(hook: asyncio.Future[None], shift: Shift) -> None:
    try:
        async with asyncio.timeout(_HOOK_SECONDS):
            while not (await asyncio.wait([hook], timeout=1))[0]:
                await shift.query("SELECT 1")  # A silent holder counts as frozen.
        hook.result()
    except psycopg.OperationalError:
        raise
    except Exception:
        log.exception("Run %s could not keep what it had. It ends all the same.", shift.record.id)
    finally:
        hook.cancel()


def _unexpected(error: Exception, shift: Shift) -> Problem:
    log.error("Run %s failed unexpectedly.", shift.record.id, exc_info=error)
    remedy = "Try again. If it goes on, the operator finds the details in the log."
    return full_disk(error) or Problem("internal", "Something went wrong on my side.", remedy)


def _first_of(error: BaseException, kind: type[Any]) -> Any:
    """Nodes that use a TaskGroup raise their errors in groups."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, (_first_of(each, kind) for each in error.exceptions)), None)
    return error if isinstance(error, kind) else None


# Recording how a spell of work ended. Each of these runs in one transaction.


async def _pause(db: Connection, shift: Shift, status: Status) -> None:
    if status == "waiting" and not await rows(db, _OPEN_CHILDREN, [shift.record.id]):
        shift.line = ""  # What it was last doing is no longer true.
    await shift.note_progress(db)
    await db.execute("UPDATE runs SET status = %s WHERE id = %s", [status, shift.record.id])
    await show_progress(db, shift.record.root_id)


async def _end(db: Connection, shift: Shift, status: Status, note: str | None = None) -> None:
    await _cancel_children(db, shift)
    await shift.note_progress(db)
    result = (await record_of(db, shift.record.id)).result
    if note:
        result = replace(result, notes=(*result.notes, note))
    query = "UPDATE runs SET result = %s WHERE id = %s"
    await db.execute(query, [dump_result(result), shift.record.id])
    record = await _close(db, shift, status)
    query = "SELECT key FROM run_waits WHERE run_id = %s AND takes_reply"
    for question in await rows(db, query, [record.id]):
        await drop_buttons(db, record.channel_id, outbox_key(record.id, question["key"]))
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


async def _cancel_children(db: Connection, shift: Shift) -> bool:
    """True while some have yet to end."""
    open_ones = await rows(db, _OPEN_CHILDREN, [shift.record.id])
    for child in open_ones:
        await cancel(db, shift.jobs, child["id"], shift.record.person.key)
    return bool(open_ones)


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
        ended = EndedRun(
            id=record.id, title=record.title, status=status, cancelled_by=record.cancelled_by
        )
        exchange = Exchange(
            channel=shift.channel,
            person=record.person,
            name=record.graph,
            result=record.result,
            arguments=record.input,
            thread=(record.origin.thread or record.origin.message) if record.origin else None,
            in_chat=record.origin is not None,
            run=ended,
        )
        await shift.observe(db, shift.jobs, exchange)
    return record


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


# Finding runs that nobody works on or answers, and erasing what runs hold.


async def revive(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    await end_stalled_holders(db)
    orphans = await rows(
        db,
        """
        UPDATE runs SET changed_at = now() WHERE id IN (
            SELECT id FROM runs
            WHERE status IN ('queued', 'running') AND channel_id = coalesce(%(only)s, channel_id)
              AND changed_at < now() - CASE status WHEN 'running' THEN %(stalled)s ELSE %(lost)s END
              AND NOT EXISTS (
                  SELECT FROM procrastinate_jobs
                  WHERE lock = 'run:' || runs.id AND status IN ('todo', 'doing'))
              AND id NOT IN (
                  SELECT objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
                  WHERE locktype = 'advisory' AND classid = %(locks)s AND objsubid = 2
                    AND datname = current_database())
            FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id
        """,
        {"only": only and only.id, "locks": LOCKS}
        | {"stalled": STALLED_AFTER, "lost": _FORGOTTEN_AFTER},
    )
    for row in orphans:
        await advance(db, jobs, row["id"])


async def give_up_asking(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """Else a forgotten question would take some later message for its answer."""
    found = await rows(
        db,
        """
        SELECT * FROM runs
        WHERE ended_at IS NULL AND status = 'waiting' AND changed_at < now() - %s
          AND channel_id = coalesce(%s, channel_id)
          AND EXISTS (
              SELECT FROM run_waits WHERE run_id = runs.id AND takes_reply AND answer IS NULL)
        LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED
        """,
        [_ANSWERED_WITHIN, only and only.id],
    )
    words = f"Nobody answered in {_ANSWERED_WITHIN.days} days, so I stopped. Ask again to go on."
    for record in map(record_from, found):
        if await cancel(db, jobs, record.id, record.person.key):
            await post(db, record.channel_id, replace(say(words), place="thread"), record.origin)


async def erase_old(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    # With their roots, since a parent that still waits will read its child's result.
    query = """
        SELECT root.id FROM runs JOIN runs root ON root.id = coalesce(runs.root_id, runs.id)
        WHERE NOT runs.erased AND runs.ended_at < now() - %(age)s AND root.ended_at < now() - %(age)s
        LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED
    """
    if old := await rows(db, query, {"age": KEPT_FOR}):
        await erase_ended(db, [row["id"] for row in old])


async def blank(db: Connection, run_ids: list[int], title: str) -> None:
    """Take the words out of ended runs. Their steps stay, and they cannot be retried."""
    await db.execute(
        "UPDATE runs SET title = CASE title WHEN 'Erased' THEN title ELSE %s END, input = '{}',"
        " result = NULL, progress_blocks = '[]',"
        " status = CASE status WHEN 'failed' THEN 'cancelled' ELSE status END"
        " WHERE id = ANY(%s::bigint[])",
        [title, run_ids],
    )
    for table in ("run_events", "run_messages"):
        await db.execute(f"DELETE FROM {table} WHERE run_id = ANY(%s::bigint[])", [run_ids])
    await prune(db, run_ids)


async def erase_ended(db: Connection, run_ids: Sequence[int]) -> None:
    ended = await rows(
        db,
        "UPDATE runs SET erased = true, input = '{}', subject = NULL, result = NULL, failure = NULL,"
        " progress_line = '', progress_blocks = '[]'"
        " WHERE coalesce(root_id, id) IN ("
        "  SELECT id FROM runs WHERE id = ANY (%s::bigint[]) AND ended_at IS NOT NULL) RETURNING id",
        [list(run_ids)],
    )
    family = [row["id"] for row in ended]
    await prune(db, family)
    for table in ("run_steps", "run_events", "run_steering", "run_messages"):
        await db.execute(f"DELETE FROM {table} WHERE run_id = ANY(%s)", [family])


async def _erase_runs(erasure: Erasure) -> Sequence[str]:
    own = await erasure.run(f"SELECT id, ended_at FROM runs WHERE {THEIRS} AND root_id IS NULL")
    still_open = [row["id"] for row in own if not row["ended_at"]]
    # They post nothing more. When one has ended, its author's words are erased once more.
    for run_id in still_open:
        await cancel(erasure.db, erasure.jobs, run_id, NOBODY)
    query = (
        "UPDATE runs SET cancelled_by = %(nobody)s WHERE id = ANY (%(ids)s) AND ended_at IS NULL"
    )
    await erasure.run(query, ids=still_open)
    joined = await erasure.run(
        """
        SELECT coalesce(root_id, id) AS id, ended_at FROM runs
        WHERE channel_id = ANY (%(channels)s) AND author <> %(author)s AND id IN (
            SELECT run_id FROM run_steering WHERE author = %(author)s
            UNION SELECT run_id FROM run_waits WHERE author = %(author)s)
        """
    )
    await erase_ended(erasure.db, [row["id"] for row in (*own, *joined)])
    await erasure.run(
        f"""UPDATE runs SET title = 'Erased', person = person || '{{"name": "", "zone": null}}'
        WHERE {THEIRS}"""
    )
    remains = ["Your runs that were under way. They are stopping, and are erased when they have."]
    shared = ["What you told others' runs that are under way. Repeat this when they have ended."]
    return remains * bool(still_open) + shared * any(not row["ended_at"] for row in joined)


ERASER = Eraser(erases=("runs", "run_steering", "run_waits"), erase=_erase_runs)
