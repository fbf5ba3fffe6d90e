"""The HTTP port: /healthz, /readyz, and whatever the platforms receive there."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import psycopg
from aiohttp import web

from bot.platforms import Listening
from core.errors import Problem
from core.store.database import Database
from core.store.queue import has_live_worker

_PATIENCE_SECONDS = 2


@asynccontextmanager
async def http_port(
    address: tuple[str, int], database: Database, listening: Mapping[str, Listening]
) -> AsyncIterator[int]:
    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def ready(_: web.Request) -> web.Response:
        parts = await _database_state(database)
        parts |= {name: each.listener.connected for name, each in listening.items()}
        everything = all(parts.values())
        return web.json_response({"ready": everything, **parts}, status=200 if everything else 503)

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready)])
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


async def _database_state(database: Database) -> dict[str, bool]:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), database.connection() as db:
            return {"database": True, "workers": await has_live_worker(db)}
    except (psycopg.OperationalError, TimeoutError):
        return {"database": False, "workers": False}
