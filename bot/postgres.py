"""Getting a database that is running and up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import psycopg

from adapters.postgres.cluster import Cluster
from bot.settings import Settings
from core.errors import Problem
from core.store.database import Database, connect
from core.store.migrations import migrate


def embedded(settings: Settings) -> Cluster | None:
    return None if settings.database_url else Cluster(settings.home, settings.cache)


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    with ExitStack() as stack:
        url = settings.database_url or ""
        if cluster := embedded(settings):
            url = await asyncio.to_thread(stack.enter_context, cluster.in_use())
        await _migrate(url)
        async with Database(url) as database:
            yield database


async def _migrate(url: str) -> None:
    try:
        db = await connect(url)
    except psycopg.ProgrammingError:  # Its text would repeat the address, password and all.
        cause = "DATABASE_URL is not a Postgres address."
        raise Problem("bad_setting", cause, "Write postgresql://USER:PASSWORD@HOST/NAME.") from None
    except psycopg.OperationalError as error:
        raise unreachable(error) from None
    async with db:
        await migrate(db)


def unreachable(error: psycopg.OperationalError) -> Problem:
    reason = str(error).strip().partition("\n")[0]
    return Problem(
        "database_unreachable",
        f"The database cannot be used: {reason}.",
        "Check that Postgres is running and DATABASE_URL is right, or unset it for the embedded one.",
    )
