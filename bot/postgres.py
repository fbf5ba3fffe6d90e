"""Getting a database that is running and up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import psycopg
from psycopg.conninfo import make_conninfo

from adapters.postgres.cluster import Cluster
from adapters.postgres.vacancy import APPLICATION
from bot.settings import Settings
from core.errors import Problem
from core.store.database import Connection, Database, connect
from core.store.migrations import migrate


def embedded(settings: Settings) -> Cluster | None:
    return None if settings.database_url else Cluster(settings.home, settings.cache)


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    async with open_server(settings) as url:
        async with await reach(url) as db:
            await migrate(db)
        async with Database(url) as database:
            yield database


@asynccontextmanager
async def open_server(settings: Settings) -> AsyncIterator[str]:
    """The address of a running server, whose schema may be old or missing."""
    with ExitStack() as stack:
        url = settings.database_url or ""
        if cluster := embedded(settings):
            url = await asyncio.to_thread(stack.enter_context, cluster.in_use())
        try:
            url = make_conninfo(url, fallback_application_name=APPLICATION)
        except psycopg.ProgrammingError:  # Its text would repeat the address, password and all.
            raise _no_address() from None
        yield url


async def reach(url: str) -> Connection:
    try:
        return await connect(url)
    except psycopg.ProgrammingError:
        raise _no_address() from None
    except psycopg.OperationalError as error:
        raise unreachable(error) from None


def _no_address() -> Problem:
    cause = "DATABASE_URL is not a Postgres address."
    return Problem("bad_setting", cause, "Write postgresql://USER:PASSWORD@HOST/NAME.")


def unreachable(error: psycopg.OperationalError) -> Problem:
    reason = str(error).strip().partition("\n")[0]
    return Problem(
        "database_unreachable",
        f"The database cannot be used: {reason}.",
        "Check that Postgres is running and DATABASE_URL is right, or unset it for the embedded one.",
    )
