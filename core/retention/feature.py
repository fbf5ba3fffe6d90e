"""When pruning happens: hourly from the tick, or after a command line's heavier commands."""

from dataclasses import dataclass, replace
from datetime import timedelta

from core.chat.commands import Command
from core.chat.feature import Feature, Handler
from core.chat.request import Request, Result
from core.chat.scope import Channel
from core.store.database import Connection, Database, first
from core.store.jobs import Job, Jobs

PRUNE = Job("retention.prune")

_EVERY = timedelta(hours=1)
_SECONDS_IN_A_WORKER = 1800
_SECONDS_WHILE_SOMEONE_WAITS = 1


@dataclass(frozen=True, slots=True)
class Retention:
    database: Database
    days: int  # 0 switches it off.

    def added_to(self, feature: Feature) -> Feature:
        jobs = {**feature.jobs, PRUNE: self._prune}
        return replace(feature, jobs=jobs, sweeps=(*feature.sweeps, self._sweep))

    def after(self, feature: Feature, *commands: Command) -> Feature:
        """At the command line, these commands and free text stand in for the tick."""
        followed = {each: self._following(feature.commands[each]) for each in commands}
        return replace(
            feature,
            commands={**feature.commands, **followed},
            on_other_text=feature.on_other_text and self._following(feature.on_other_text),
        )

    def _following(self, handler: Handler) -> Handler:
        async def handle(request: Request, /, **arguments: object) -> Result:
            result = await handler(request, **arguments)
            if not request.origin:
                await self._sweep(request.db, request.jobs, request.channel)
            return result

        return handle

    async def _sweep(self, db: Connection, jobs: Jobs, only: Channel | None) -> None:
        if self.days and await _take_turn(db):
            seconds = _SECONDS_WHILE_SOMEONE_WAITS if only else _SECONDS_IN_A_WORKER
            await jobs.defer(db, PRUNE, lock="retention", seconds=seconds)

    async def _prune(self, jobs: Jobs, *, seconds: int) -> None:
        from core.retention.pruning import prune

        if self.days and not await prune(self.database, jobs, timedelta(self.days), seconds):
            async with self.database.connection() as db:
                await db.execute("UPDATE retention SET due_at = now()")


async def _take_turn(db: Connection) -> bool:
    taken = await first(
        db,
        "UPDATE retention SET due_at = now() + %s WHERE due_at = ("
        " SELECT due_at FROM retention WHERE due_at <= now() FOR UPDATE SKIP LOCKED) RETURNING 1",
        [_EVERY],
    )
    return taken is not None
