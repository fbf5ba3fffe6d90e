import asyncio

import pytest
from psycopg_pool import AsyncConnectionPool

from core.store.database import Database, connect, one


async def backend_of(database):
    async with database.connection() as db:
        return (await one(db, "SELECT pg_backend_pid() AS pid"))["pid"]


async def test_a_connection_that_postgres_just_closed_is_not_handed_out(database_url):
    async with Database(database_url, max_connections=1) as database:
        closed = await backend_of(database)
        async with await connect(database_url) as other:
            await other.execute("SELECT pg_terminate_backend(%s, 5000)", [closed])
        assert await backend_of(database) != closed


async def test_a_task_that_is_cancelled_during_a_health_check_ends(database, monkeypatch):
    checking = asyncio.Event()

    async def hang_once(_):
        if not checking.is_set():
            checking.set()
            await asyncio.Event().wait()

    monkeypatch.setattr(AsyncConnectionPool, "check_connection", hang_once)
    work = asyncio.create_task(backend_of(database))
    await checking.wait()
    work.cancel()
    with pytest.raises(asyncio.CancelledError):
        await work
    assert await backend_of(database)
