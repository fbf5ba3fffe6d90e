"""Connections to Postgres. Rows are dictionaries, and every table is in the schema `insightgap`."""

import asyncio
import json
import os
import re
import secrets
import select
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any, Generic, LiteralString, TypeVar
from weakref import WeakKeyDictionary

import psycopg
from psycopg.rows import DictRow, dict_row
from psycopg.types.json import Jsonb
from psycopg_pool import AsyncConnectionPool, PoolTimeout
from pydantic import ConfigDict, TypeAdapter

from core.base.store.shares import PLENTY, Shares
from core.base.text.plain import map_strings

Connection = psycopg.AsyncConnection[DictRow]
Row = DictRow
Parameters = Sequence[Any] | Mapping[str, Any] | None

APPLICATION = "insightgap"  # How the names of the program's connections begin in pg_stat_activity.

# `public` and `extensions` are where hosted services install pgvector. JIT compilation costs more
# than any of these queries takes. The rest are the usual defaults, which a server may have changed.
_SESSION = """
    SET search_path = insightgap, public, extensions; SET TIME ZONE 'UTC'; SET jit = off;
    SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET client_encoding = 'UTF8';
    SET default_transaction_isolation = 'read committed'; SET extra_float_digits = 1;
    SET standard_conforming_strings = on; SET array_nulls = on; SET transform_null_equals = off
"""
_OPTIONS: dict[str, Any] = {"row_factory": dict_row, "connect_timeout": 10}
_TRUSTED_SECONDS = 2
_RECONNECT_SECONDS = 3
_SPARE_SECONDS = 3  # One unused connection closes this often. Each costs Postgres some megabytes.
_PLACE_SECONDS = 10
# libpq gives no error code for a refused connection.
_NOT_YET = re.compile(
    r"too many (clients|connections)|connection slots|recovery mode|starting up|not yet accepting"
)

# What this task, and those that started it, took from the pool. A list is emptied on its return.
_HELD = ContextVar[Sequence[Connection]]("held", default=())

T = TypeVar("T")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNSTORABLE_IN_JSON = re.compile(r"\\u(?:0000|d[89a-f])")
_BYTES_AS_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Database:
    def __init__(
        self, url: str, *, max_connections: int = 20, reserved: int = 0, shares: Shares = PLENTY
    ) -> None:
        """`reserved` connections go only to those who hold one already. Or all could be held by
        tasks that each wait for a second."""
        self.url = url
        self.shares = shares
        self._firsts = asyncio.Semaphore(max_connections - reserved)
        self._signed = False
        self._trusted_until = WeakKeyDictionary[Connection, float]()
        self.pool = _Pool(
            url,
            kwargs=_OPTIONS,
            min_size=1,
            max_size=max_connections,
            max_idle=_SPARE_SECONDS,
            configure=self._configure,
            check=self._check,
            # Left to itself the pool doubles its pauses, and after an outage of a minute stays away
            # for up to another. So it gives up early, and `check` has it start again.
            reconnect_timeout=_RECONNECT_SECONDS,
            reconnect_failed=_Pool.check,
            open=False,
        )

    async def __aenter__(self) -> "Database":
        await self.pool.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.pool.close()

    async def sign_as_worker(self) -> None:
        """Name the connections after this process, so that others can end them if it freezes."""
        self._signed = True
        await self.pool.drain()

    async def _configure(self, db: Connection) -> None:
        await _prepare(db)
        if self._signed:
            await db.execute("SELECT set_config('application_name', %s, false)", [_signature()])

    async def _check(self, db: Connection) -> None:
        # Asking each time would nearly double the round trips of a busy process.
        if time.monotonic() < self._trusted_until.get(db, 0) and not _has_hung_up(db):
            return
        self._trusted_until[db] = time.monotonic() + _TRUSTED_SECONDS
        try:
            await AsyncConnectionPool.check_connection(db)
        except psycopg.OperationalError:
            # After a restart of Postgres all idle connections are dead. Left to itself the pool
            # finds them one by one, with a pause that doubles each time.
            await self.pool.check()
            raise

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """Each statement commits by itself."""
        outer, deadline = _HELD.get(), time.monotonic() + self.pool.timeout
        async with (
            nullcontext() if outer else self._first(),
            self.pool.connection(deadline - time.monotonic()) as db,
        ):
            held = [db]
            _HELD.set(outer or held)
            try:
                yield db
            finally:
                held.clear()

    @asynccontextmanager
    async def _first(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.pool.timeout):
                await self._firsts.acquire()
        except TimeoutError:
            raise PoolTimeout(f"no connection came free in {self.pool.timeout:.0f} s") from None
        try:
            yield
        finally:
            self._firsts.release()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as db, db.transaction():
            yield db


def _has_hung_up(db: Connection) -> bool:
    """Postgres says nothing on an idle connection, unless it is ending it."""
    if db.closed:
        return True
    waiting = select.poll()
    waiting.register(db.fileno(), select.POLLIN)
    return bool(waiting.poll(0))


async def connect(url: str) -> Connection:
    """A connection of its own, outside the pool, for listening and for session locks."""
    db = await connect_plainly(url)
    await _prepare(db)
    return db


async def connect_plainly(url: str) -> Connection:
    """With the server's own settings. It waits a while for a place, or for a recovery to end."""
    deadline = time.monotonic() + _PLACE_SECONDS
    while True:
        try:
            return await psycopg.AsyncConnection.connect(url, **_OPTIONS)
        except psycopg.OperationalError as error:
            if not _NOT_YET.search(str(error)) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.2)


async def rows(db: Connection, query: LiteralString, parameters: Parameters = None) -> list[Row]:
    return await (await db.execute(query, parameters)).fetchall()


async def first(db: Connection, query: LiteralString, parameters: Parameters = None) -> Row | None:
    return await (await db.execute(query, parameters)).fetchone()


async def one(db: Connection, query: LiteralString, parameters: Parameters = None) -> Row:
    """For a query that always returns a row."""
    (row,) = await rows(db, query, parameters)
    return row


async def lock(db: Connection, what: str, key: int) -> None:
    """Wait for the turn at `what` of a channel or the like. It lasts until the transaction ends."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, %s))", [what, key])


# Counts that all processes add to, and that never go down.


async def tally(db: Connection, name: str, **amounts: int) -> None:
    """Each keyword is a label, from a short and closed list."""
    await db.execute(
        "INSERT INTO tallies (name, label, amount)"
        " SELECT %s, * FROM unnest(%s::text[], %s::bigint[])",
        [name, list(amounts), list(amounts.values())],
    )


async def totals(db: Connection, name: str) -> dict[str, int]:
    query = "SELECT label, sum(amount) AS total FROM tallies WHERE name = %s GROUP BY label"
    return {row["label"]: int(row["total"]) for row in await rows(db, query, [name])}


async def fold_tallies(db: Connection) -> None:
    """One statement, so that a reader sees either the parts or their sum."""
    await db.execute(
        """
        WITH parts AS (
            DELETE FROM tallies WHERE id IN (
                SELECT id FROM tallies WHERE (name, label) IN (
                    SELECT name, label FROM tallies GROUP BY name, label HAVING count(*) > 1)
                FOR UPDATE SKIP LOCKED)
            RETURNING *)
        INSERT INTO tallies (name, label, amount)
        SELECT name, label, sum(amount) FROM parts GROUP BY name, label
        """
    )


class Stored(Generic[T]):
    """A dataclass in a jsonb column."""

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[list[T]]:
        # pydantic takes settings for a list of dataclasses, and not for a dataclass.
        return TypeAdapter(list[self._kind], config=_BYTES_AS_BASE64)  # type: ignore[name-defined]

    def dump(self, value: T) -> Jsonb:
        (plain,) = self._adapter.dump_python([value], mode="json")
        # Searching the whole is several times as quick as cleaning each string.
        suspect = _UNSTORABLE_IN_JSON.search(json.dumps(plain))
        return Jsonb(storable(plain) if suspect else plain)

    def load(self, stored: object) -> T:
        return self._adapter.validate_python([stored])[0]


def storable(value: Any) -> Any:
    """JSON without the two things that Postgres refuses: NUL and halves of surrogate pairs."""
    return map_strings(lambda text: _UNSTORABLE.sub("", text), value)


class _Pool(AsyncConnectionPool[Connection]):
    async def getconn(self, timeout: float | None = None) -> Connection:  # noqa: ASYNC109
        """Python 3.11's wait_for drops a cancellation that comes together with the connection."""
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        db = await super().getconn(timeout)
        if task.cancelling() > cancellations:
            await self.putconn(db)
            raise asyncio.CancelledError
        return db


async def _prepare(db: psycopg.AsyncConnection[Any]) -> None:
    # Not among the options: the queue copies those to a connection where it sets this itself.
    await db.set_autocommit(True)
    await db.execute(_SESSION)


@cache
def _signature() -> str:
    return f"{APPLICATION} worker {os.getpid()} {secrets.token_hex(4)}"
