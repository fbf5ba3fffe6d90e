"""The HTTP port: /healthz, /readyz, /metrics, and whatever the platforms receive there."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

import psycopg
from aiohttp import web

from bot.metrics import Metrics
from bot.platforms import Listening
from core.errors import Problem
from core.store.database import Connection, Database
from core.store.queue import live_workers

T = TypeVar("T")

_PATIENCE_SECONDS = 2
_PROMETHEUS_TEXT = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


class _Reading(Generic[T]):
    """A question to the database that is answered in time, if only with None.

    A timeout would not do: cancelling a query waits for the server, which may be frozen or cut off.
    Requests share a reading that is under way, so however many come, they take one connection.
    """

    def __init__(self, database: Database, read: Callable[[Connection], Awaitable[T]]) -> None:
        self._database = database
        self._read = read
        self._under_way: asyncio.Task[T | None] | None = None

    async def value(self) -> T | None:
        if not self._under_way or self._under_way.done():
            self._under_way = asyncio.create_task(self._ask())
        done, _ = await asyncio.wait([self._under_way], timeout=_PATIENCE_SECONDS)
        return done.pop().result() if done else None

    async def _ask(self) -> T | None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._database.connection() as db:
                return await self._read(db)
        except (psycopg.Error, TimeoutError):
            return None


@asynccontextmanager
async def http_port(
    address: tuple[str, int],
    database: Database,
    listening: Mapping[str, Listening],
    metrics: Metrics,
) -> AsyncIterator[int]:
    workers, figures = _Reading(database, _workers_if_writable), _Reading(database, metrics.stored)

    def connected() -> dict[str, bool]:
        return {name: each.listener.connected for name, each in listening.items()}

    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def ready(_: web.Request) -> web.Response:
        count = await workers.value()
        parts = {"database": count is not None, "workers": bool(count), **connected()}
        everything = all(parts.values())
        return web.json_response({"ready": everything, **parts}, status=200 if everything else 503)

    async def measured(_: web.Request) -> web.Response:
        page = metrics.page(await figures.value(), connected())
        return web.Response(body=page, headers=_PROMETHEUS_TEXT)

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", measured)]
    )
    app.add_routes(web.post(*route) for each in listening.values() for route in each.routes.items())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        await _bind(runner, *address)
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        raise Problem(
            "cannot_listen",
            f"I cannot listen on {host}:{port}: {error.strerror}.",
            "Stop what is using that port, which may be another serve, or set INSIGHTGAP_LISTEN.",
        ) from error


async def _workers_if_writable(db: Connection) -> int:
    # After a failover, or with a full disk at some hosts, a server answers and takes no event.
    await db.execute("DELETE FROM tallies WHERE false")
    return await live_workers(db)
