"""Where the queue departs from procrastinate: which job is next, and how its end is recorded."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, LiteralString

from procrastinate import manager
from procrastinate.connector import BaseConnector
from procrastinate.exceptions import ConnectorException, UniqueViolation
from procrastinate.jobs import Job, Notification, Status

_PAUSES_SECONDS = (0.2, 0.5, 1, 2)


class JobManager(manager.JobManager):
    """Each of procrastinate's workers must have one queue."""

    def __init__(self, connector: BaseConnector) -> None:
        super().__init__(connector)
        # For each queue, the channel that each workspace was last served in, the latest last.
        # Every process that takes turns by itself is fair, and so all of them together are.
        self._served = defaultdict[str, dict[str, int]](dict)
        self._announcements = Counter[str]()

    async def listen_for_jobs(
        self, *, on_notification: manager.NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        (queue,) = queues or ()

        async def heard(*, channel: str, notification: Notification) -> None:
            self._announcements[queue] += 1
            await on_notification(channel=channel, notification=notification)

        await super().listen_for_jobs(on_notification=heard, queues=[queue])

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        """procrastinate forgets what is announced during a fetch, until its next poll."""
        (queue,) = queues or ()
        while True:
            before = self._announcements[queue]
            job = await self._start_next(queue, worker_id)
            if job or self._announcements[queue] == before:
                return job

    async def _start_next(self, queue: str, worker_id: int) -> Job | None:
        served = self._served[queue]
        try:
            started = await self.connector.execute_query_all_async(
                "SELECT * FROM start_job(%(queue)s, %(worker)s, %(served)s, %(served_in)s::bigint[])",
                queue=queue,
                worker=worker_id,
                served=list(served),
                served_in=list(served.values()),
            )
        except UniqueViolation:  # Another worker has just started a job with the same lock.
            return None
        if not started:
            return None
        (row,) = started
        served.pop(row["workspace"], None)
        served[row["workspace"]] = row["channel_id"]
        return Job.from_row(row)

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        await self._record("DELETE FROM procrastinate_jobs WHERE id = %(id)s", id=job.id)

    async def retry_job(
        self, job: Job, retry_at: datetime | None = None, *_: Any, **__: Any
    ) -> None:
        """A worker that wakes up from a freeze must not hand out what another is now running."""
        await self._record(
            "UPDATE procrastinate_jobs SET status = 'todo', attempts = attempts + 1,"
            " scheduled_at = %(retry_at)s WHERE id = %(id)s AND attempts = %(attempts)s",
            id=job.id,
            attempts=job.attempts,
            retry_at=retry_at,
        )

    async def _record(self, query: LiteralString, **values: object) -> None:
        """A worker can outlive a restart of Postgres. A job whose end it failed to record would
        count as running, and hold its lock, for as long as that worker lives."""
        record = partial(self.connector.execute_query_async, query, **values)
        for pause_seconds in _PAUSES_SECONDS:
            with suppress(ConnectorException):
                return await record()
            await asyncio.sleep(pause_seconds)
        return await record()
