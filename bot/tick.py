"""The one timer. Everything that is due is a row, and the tick looks for such rows."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

import psycopg
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from bot.postgres import embedded
from bot.wiring import Bot
from core.chat.scope import Channel
from core.errors import Problem
from core.store.jobs import Jobs

log = logging.getLogger(__name__)

_EVERY_SECONDS = 2


async def keep_ticking(tick: Callable[[], Awaitable[None]]) -> None:
    due = asyncio.Event()

    async def ring() -> None:
        due.set()

    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.add_job(ring, "interval", seconds=_EVERY_SECONDS, next_run_time=datetime.now(UTC))
    scheduler.start()
    try:
        while await due.wait():  # The tick runs in this task, so that cancelling it is clean.
            due.clear()
            try:
                await tick()
            except (psycopg.OperationalError, Problem) as error:
                log.warning("Timers are waiting: %s", str(error).partition("\n")[0])
    finally:
        scheduler.shutdown(wait=False)


async def sweep(bot: Bot, jobs: Jobs, only: Channel | None = None) -> None:
    if cluster := embedded(bot.settings):
        await asyncio.to_thread(cluster.start)  # Nobody else would start it again after a crash.
    for each in bot.router.sweeps:
        try:
            async with bot.database.transaction() as db:
                await each(db, jobs, only)
        except psycopg.OperationalError:
            raise
        except Exception:
            log.exception("A timer failed. The others go on.")
