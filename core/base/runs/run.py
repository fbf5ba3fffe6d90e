"""A run: how a feature declares its graph, how it starts and stops, and what its nodes are given.

    async def plan(services: Services, run: Run, state: State) -> dict[str, object]: ...

    def build(services: Services) -> StateGraph:
        graph = StateGraph(State)
        graph.add_node("plan", node(partial(plan, services)))
        ...
        return graph  # not compiled

    research = Graph(name="research", version=1, build=...)
    Feature(commands=..., graphs=(research,))

A handler then ends with `return await start(request, research, title=..., input=...)`.

A node starts again from its top after a crash, a Retry and every wait, so its own writes must be
safe to repeat, as `save`, `memo`, `post`, `trace` and model calls are. Keep the state to plain JSON
and keys. After a `wait`, the next node starts only when every branch has finished, so act in the
node that waited. The names of a graph and its nodes are a stored format.

LangGraph is slow to load, so importing this module does not load it.
"""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import psycopg
from psycopg.types.json import Json, Jsonb

from core.base.chat.message import Block, Button, Form, Message, whisper
from core.base.chat.outbox import revise
from core.base.chat.request import Request, Result
from core.base.models.budgets import Allowance, Payer, Tab, Usage, allowance_of
from core.base.outside.web import Consent
from core.base.runs.records import (
    ANSWER_ACTION,
    Record,
    cancel_button,
    deliver,
    dump_result,
    family_of,
    outcome_of,
    plain,
    progress_key,
    progress_message,
    record_from,
    steering_of,
    typed,
    usage_of,
    without_secrets,
)
from core.base.runs.shift import Shift
from core.base.store.database import Connection, first, one, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import shorten

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

ADVANCE = Job("runs.advance", "runs")
WIND_UP = Job("runs.wind_up", "long")  # A cancelled run does not queue behind those that work.

_TITLE_CHARS = 200
_START_CHILD = """
    INSERT INTO runs (channel_id, graph, version, steerable, title, input, subject, author,
                      person, origin, thread, parent_id, parent_key, root_id, web_asked)
    SELECT channel_id, %(graph)s, %(version)s, %(steerable)s, %(title)s, %(input)s, subject,
           author, person, origin, thread, id, %(key)s, coalesce(root_id, id), web_asked
    FROM runs WHERE id = %(parent)s
    ON CONFLICT (parent_id, parent_key) DO NOTHING RETURNING id
"""

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class OneStep:
    """A graph of one node."""

    name: str
    step: Callable[[Run], Awaitable[object]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Graph:
    """The name, the version and the names of the nodes are a stored format.

    To rename a node or reshape the state, declare a new version and keep the old one declared.
    The state starts empty. Keep it small and plain JSON: keys into `run.save`, not text.
    """

    name: str
    version: int
    # Called when a run first needs it. Import the module that imports LangGraph in here.
    build: Callable[[], StateGraph[Any, Any, Any, Any]] | OneStep
    # Called when the run was cancelled (`run.cancelled`) or ran out of budget, after its nodes were
    # aborted and its children ended. It withdraws what waits, and may `set_result` from what is
    # saved. Models refuse it. It should be quick, and safe to repeat.
    on_stop: Callable[[Run], Awaitable[None]] | None = None
    steerable: bool = False  # Replies in its thread go to `run.steering()` while it works.


# Starting, resuming and cancelling a run, each in the caller's transaction.


async def start(
    request: Request,
    graph: Graph,
    *,
    title: str,
    input: Mapping[str, object],
    dedupe: str | None = None,
    data: Mapping[str, object] | None = None,
    web_asked: bool = False,
) -> Result:
    """Return the result from the handler. `fields["run"]` is the run's id.

    In chat it is the progress message. At the command line its `final` gives what the run set with
    `set_result`, along with `run`, `status` and `usage`. While a run of this graph with the same
    `dedupe` is open in the channel, no second one starts. `data` is there for `run.load`: unlike the
    input, it is not in the trace, and goes when the run is over. Neither the run nor its children
    can search the web without `web_asked`.
    """
    values = {
        "channel": request.channel.id,
        **_described(graph, title, input),
        "subject": request.subject and Jsonb(plain(request.subject)),
        "author": request.person.key,
        "person": Jsonb(plain(request.person)),
        "origin": request.origin and Jsonb(plain(replace(request.origin, ticket=None))),
        "thread": request.thread,
        "web_asked": web_asked,
        "dedupe": dedupe and hashlib.sha256(ascii((graph.name, dedupe)).encode()).hexdigest(),
    }
    row = await one(
        request.db,
        """
        INSERT INTO runs (channel_id, graph, version, steerable, title, input, subject, author,
                          person, origin, thread, dedupe, web_asked)
        VALUES (%(channel)s, %(graph)s, %(version)s, %(steerable)s, %(title)s, %(input)s,
                %(subject)s, %(author)s, %(person)s, %(origin)s, %(thread)s, %(dedupe)s, %(web_asked)s)
        ON CONFLICT (channel_id, dedupe) DO UPDATE SET dedupe = runs.dedupe
        RETURNING *, xmax = 0 AS fresh
        """,
        values,
    )
    record = record_from(row)
    if row["fresh"]:
        await request.db.cursor().executemany(
            "INSERT INTO run_data VALUES (%s, %s, %s)",
            [(record.id, key, Jsonb(plain(value))) for key, value in (data or {}).items()],
        )
        await advance(request.db, request.jobs, record.id)
        message = progress_message(record)
    else:
        if not request.origin:  # The command line waits for it, or goes on if its process died.
            await advance(request.db, request.jobs, record.id)
        message = whisper(f"That is under way already, as run {record.id}.")
    final = partial(outcome_of, run_id=record.id)
    return Result(messages=(message,), fields={"run": str(record.id)}, final=final)


def _described(graph: Graph, title: str, input: Mapping[str, object]) -> dict[str, object]:
    named = {"graph": graph.name, "version": graph.version, "steerable": graph.steerable}
    return {**named, "title": shorten(title, _TITLE_CHARS), "input": Jsonb(plain(input))}


async def advance(db: Connection, jobs: Jobs, run_id: int) -> None:
    await jobs.defer(db, ADVANCE, lock=f"run:{run_id}", run_id=run_id)


async def resume(
    db: Connection,
    jobs: Jobs,
    run_id: int,
    key: str,
    answer: Mapping[str, object],
    *,
    author: str | None = None,
) -> bool:
    """Answer `run.wait(key)`, whether or not the run has got there yet. Rights are yours to check.

    Only the first answer counts. False if there was one, or the run is done or cancelled.
    """
    run = await first(
        db,
        "SELECT FROM runs WHERE id = %s AND status NOT IN ('done', 'cancelled')"
        " AND cancelled_by IS NULL FOR NO KEY UPDATE",
        [run_id],
    )
    if run is None:
        return False
    cursor = await db.execute(
        """
        INSERT INTO run_waits (run_id, key, answer, author) VALUES (%s, %s, %s, %s)
        ON CONFLICT (run_id, key) DO UPDATE SET answer = excluded.answer, author = excluded.author
        WHERE run_waits.answer IS NULL
        """,
        [run_id, key, Jsonb(plain(answer)), author],
    )
    if cursor.rowcount:
        await db.execute(
            "UPDATE runs SET status = 'queued', changed_at = now()"
            " WHERE id = %s AND status = 'waiting'",
            [run_id],
        )
        await advance(db, jobs, run_id)
    return bool(cursor.rowcount)


async def cancel(db: Connection, jobs: Jobs, run_id: int, by: str) -> bool:
    """With all its children. `by` is a person's key. False if nothing was left to cancel."""
    marked = await rows(
        db,
        """
        UPDATE runs SET cancelled_by = %s, changed_at = now(),
                        status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END
        WHERE id IN (
            SELECT id FROM runs WHERE id = ANY(%s) AND ended_at IS NULL AND cancelled_by IS NULL
            ORDER BY id DESC FOR NO KEY UPDATE)  -- A child that ends locks itself, then its parent.
        RETURNING id
        """,
        [by, await family_of(db, run_id)],
    )
    for each in sorted((row["id"] for row in marked), reverse=True):
        await jobs.defer(db, WIND_UP, run_id=each)
    return bool(marked)


async def abandon(db: Connection, run_id: int) -> None:
    """Cancel it for a caller that has no jobs. A working run notices, and the tick finds another."""
    await db.execute(
        """
        UPDATE runs SET cancelled_by = author,
            status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END,
            changed_at = CASE status WHEN 'waiting' THEN now() - interval '1 hour' ELSE now() END
        WHERE id = %s AND ended_at IS NULL AND cancelled_by IS NULL
        """,
        [run_id],
    )


async def retry(db: Connection, jobs: Jobs, run_id: int) -> bool:
    cursor = await db.execute(
        """
        UPDATE runs SET status = 'queued', ended_at = NULL, failure = NULL, crashes = 0,
                        retries = retries + 1, changed_at = now()
        WHERE id = %s AND status = 'failed' AND NOT erased
        """,
        [run_id],
    )
    if cursor.rowcount:
        await advance(db, jobs, run_id)
    return bool(cursor.rowcount)


@dataclass(frozen=True, slots=True)
class Choice:
    """A button under a question. A form's one input must be named `text`."""

    label: str
    value: str
    style: Literal["plain", "primary", "danger"] = "plain"
    form: Form | None = None


@dataclass(frozen=True, slots=True)
class Response:
    choice: str | None  # None for a reply.
    text: str  # The reply, or what was written in the form.


class Run:
    """What a node is given. Everything here is safe to repeat, as a node may run more than once."""

    def __init__(self, shift: Shift, step: str = "") -> None:
        self._shift = shift
        self._step = step
        record = shift.record
        self.id = record.id
        self.input: Mapping[str, Any] = record.input
        self.channel = shift.channel
        self.person = record.person  # with the role that they had at the start
        self.subject = record.subject  # the card or message that it was started from
        self.origin = record.origin
        self.can_ask = record.origin is not None  # False at the command line
        self.is_child = record.parent_id is not None
        self.jobs = shift.jobs

    @property
    def cancelled(self) -> bool:
        return self._shift.cancelled

    @property
    def consent(self) -> Consent:
        return Consent(self.channel.id, self._shift.record.web_asked)

    async def allow_web(self) -> None:
        """For a run that learns only from its request's words that they ask for the web."""
        await self._shift.query("UPDATE runs SET web_asked = true WHERE id = %s", [self.id])
        self._shift.record = replace(self._shift.record, web_asked=True)

    # Working data

    async def save(self, key: str, value: object) -> None:
        """JSON values, dataclasses or pydantic models, kept until the run is over."""
        await self._shift.query(
            "INSERT INTO run_data VALUES (%s, %s, %s)"
            " ON CONFLICT (run_id, key) DO UPDATE SET value = excluded.value",
            [self.id, key, Jsonb(plain(value))],
        )

    async def load(self, key: str, kind: type[T]) -> T | None:
        """`kind` is a type such as `Plan` or `list[Finding]`."""
        query = "SELECT value FROM run_data WHERE run_id = %s AND key = %s"
        found = await self._shift.query(query, [self.id, key])
        return typed(kind, found[0]["value"]) if found else None

    async def load_all(self, prefix: str, kind: type[T]) -> dict[str, T]:
        """By key, in the order of the keys."""
        query = "SELECT * FROM run_data WHERE run_id = %s AND starts_with(key, %s) ORDER BY key"
        found = await self._shift.query(query, [self.id, prefix])
        return {row["key"]: typed(kind, row["value"]) for row in found}

    async def memo(self, key: str, kind: type[T], call: Callable[[], Awaitable[T]]) -> T:
        """Call once for each key (of any length), across branches and crashes. Errors are not kept.

        Model calls need none: their replies are kept through `payer`.
        """
        key = f"memo:{_fingerprint(key)}"
        async with self._shift.memos[key]:
            if kept := await self.load(key, list[kind]):  # type: ignore[valid-type]
                return kept[0]
            value = await call()
            await self.save(key, [value])
            return value

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """For a feature's own tables. A process has few: never nest them or wait for the web in one."""
        shift = self._shift
        async with shift.transactions, shift.database.transaction() as db:
            query = "SELECT FROM runs WHERE id = %s AND turn = %s"
            if await first(db, query, [self.id, shift.record.turn]) is None:
                raise psycopg.OperationalError("Another process has taken over the run.")
            yield db

    # What people see

    async def progress(self, line: str, blocks: Sequence[Block] | None = None) -> None:
        """Call it as often as you like. `blocks`, such as the plan, stay until others are given."""
        shift = self._shift
        shift.line = shorten(line, 300)
        if blocks is not None:
            shift.blocks = tuple(blocks)
        if not self.can_ask:
            await shift.report(line)

    async def withdraw_progress(self) -> None:
        """For good: beside a quick answer, "Done" is only noise."""
        key = progress_key(self.id)
        await self._shift.atomically(lambda db: revise(db, self.channel.id, key, None))

    async def post(self, key: str, message: Message) -> None:
        """In the run's thread, once. The same key again edits that message."""
        record = self._shift.record
        await self._shift.atomically(lambda db: deliver(db, self.channel, record, key, message))

    async def set_result(self, result: Result, db: Connection | None = None) -> None:
        """What the run has so far. The last one is posted when it ends, or goes to its parent.

        The command line prints it, also when the run pauses. With `db`, it is part of that
        `transaction`.
        """
        query = "UPDATE runs SET result = %s WHERE id = %s"
        await (db.execute if db else self._shift.query)(query, [dump_result(result), self.id])

    async def steering(self) -> list[str]:
        """All replies that have steered this run, oldest first."""
        return await self._shift.use(lambda db: steering_of(db, self.id))

    # Waiting. The process lets go of the run, and the node later starts again from its top. These
    # raise LangGraph's GraphInterrupt, an Exception: do not catch it, nor call them in a TaskGroup.

    async def wait(self, key: str) -> dict[str, Any]:
        """The answer that `resume` gives for this key."""
        from langgraph.types import interrupt

        # The row decides. LangGraph matches the answers to one node's interrupts by position.
        while (answer := await self.answer(key)) is None:
            interrupt(key)
        return answer

    async def ask(self, key: str, message: Message, *choices: Choice) -> Response | None:
        """Wait for a reply or a choice from the asker or a manager. None if nobody can be asked.

        Cancel is added to the buttons, and they all go once there is an answer.
        """
        if not self.can_ask:
            return None
        if await self.answer(key) is None:
            await self._shift.query(
                "INSERT INTO run_waits VALUES (%s, %s, true) ON CONFLICT DO NOTHING", [self.id, key]
            )
            which = {"id": str(self.id), "key": key}
            buttons = [
                Button(
                    label=each.label,
                    action=ANSWER_ACTION,
                    arguments={**which, "choice": each.value},
                    style=each.style,
                    form=each.form,
                )
                for each in choices
            ]
            buttons.append(cancel_button(self._shift.record.root_id))
            await self.post(key, replace(message, buttons=(*message.buttons, *buttons)))
        answer = await self.wait(key)
        await self.post(key, message)
        return Response(answer.get("choice"), answer.get("text", ""))

    async def child(
        self, key: str, graph: Graph, *, title: str, input: Mapping[str, object]
    ) -> Record:
        """Start a run below this one, and wait for its end: see `status`, `result` and `failure`.

        It shares this run's thread, progress message and tokens. Its result is not posted.
        """
        key = f"child:{key}"

        async def start(db: Connection) -> None:
            values = {"parent": self.id, "key": key, **_described(graph, title, input)}
            if row := await first(db, _START_CHILD, values):
                await advance(db, self.jobs, row["id"])

        await self._shift.atomically(start)
        await self.wait(key)
        query = "SELECT * FROM runs WHERE parent_id = %s AND parent_key = %s"
        return record_from(*await self._shift.query(query, [self.id, key]))

    async def answer(self, key: str) -> dict[str, Any] | None:
        """As `wait`, but None where that would wait."""
        query = "SELECT answer FROM run_waits WHERE run_id = %s AND key = %s"
        found = await self._shift.query(query, [self.id, key])
        return found[0]["answer"] if found else None

    # Costs

    @property
    def payer(self) -> Payer:
        """For `models.ask`, which raises the Problem `over_budget` once any budget is spent."""
        shift = self._shift
        deadline = time.monotonic() + (0 if shift.stopping else shift.seconds_left)
        tab = Tab(run_id=self.id, root_id=shift.record.root_id, step=self._step, deadline=deadline)
        return Payer(self.channel, self.person, tab)

    async def budget(self) -> Allowance:
        """What is left of the tightest budget. When it is `low`, stop gathering and write up."""
        return await self._shift.use(lambda db: allowance_of(db, self.payer, self._shift.budgets))

    async def usage(self) -> Usage:
        """With that of its children. `str()` of it is a line for a report."""
        return await self._shift.use(lambda db: usage_of(db, self.id))

    # The trace

    async def trace(self, kind: str, /, **details: object) -> None:
        """Shown under this node. Events of one kind, and lists of like objects, become tables."""
        shown = without_secrets(plain(details))
        await self._shift.query(
            "INSERT INTO run_events (run_id, step, fingerprint, kind, details)"
            " VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [self.id, self._step, _fingerprint([kind, shown]), kind, Json(shown)],
        )

    async def verdict(self, words: str) -> None:
        """A word or two beside this node in the trace, such as "dig deeper" or "retry"."""
        query = "UPDATE run_steps SET verdict = %s WHERE run_id = %s AND key = %s"
        await self._shift.query(query, [shorten(words, 80), self.id, self._step])


def _fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
