"""Rate rules of outside services, kept in Postgres so that all processes obey them together."""

import asyncio
from datetime import timedelta
from typing import Final

from core.base.errors import Throttled
from core.base.store.database import Database, one

_LONGEST_WAIT_SECONDS = 30
_NOT_BEFORE: Final = """
    INSERT INTO service_turns (service, next_at) VALUES (%s, clock_timestamp() + %s)
    ON CONFLICT (service) DO UPDATE SET next_at = greatest(service_turns.next_at, excluded.next_at)
"""
_WAIT: Final = "next_at - clock_timestamp() AS wait"


class SharedPacer:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def wait_turn(self, service: str, interval_seconds: float) -> None:
        interval = timedelta(seconds=interval_seconds)
        async with self._database.transaction() as db:
            row = await one(db, f"{_NOT_BEFORE} RETURNING {_WAIT}", [service, timedelta()])
            wait_seconds = max(0.0, row["wait"].total_seconds())
            if wait_seconds > _LONGEST_WAIT_SECONDS:
                raise _used_up(service, wait_seconds)
            query = "UPDATE service_turns SET next_at = next_at + %s WHERE service = %s"
            await db.execute(query, [interval, service])
        if wait_seconds:
            await asyncio.sleep(wait_seconds)
            await self._respect_hold(service, interval_seconds)

    async def _respect_hold(self, service: str, interval_seconds: float) -> None:
        """One that came during the wait: turns alone never put the next one this far off."""
        async with self._database.connection() as db:
            row = await one(db, f"SELECT {_WAIT} FROM service_turns WHERE service = %s", [service])
        if row["wait"] > timedelta(seconds=_LONGEST_WAIT_SECONDS + interval_seconds):
            raise _used_up(service, row["wait"].total_seconds())

    async def hold(self, service: str, seconds: float) -> None:
        async with self._database.connection() as db:
            await db.execute(_NOT_BEFORE, [service, timedelta(seconds=seconds)])


def _used_up(service: str, seconds: float) -> Throttled:
    return Throttled(f"The rate limit of {service} is used up for now.", seconds)
