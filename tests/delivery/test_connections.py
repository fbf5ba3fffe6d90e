import asyncio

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


async def test_a_task_that_is_cancelled_just_as_it_gets_a_connection_ends(database_url):
    async def work(database):
        await backend_of(database)
        await asyncio.Event().wait()

    async with Database(database_url, max_connections=1) as database:
        for loop_turns in range(6):
            async with database.connection():
                waiting = asyncio.create_task(work(database))
                await asyncio.sleep(0.01)
            for _ in range(loop_turns):
                await asyncio.sleep(0)
            waiting.cancel()
            await asyncio.wait([waiting], timeout=5)
            assert waiting.cancelled()
