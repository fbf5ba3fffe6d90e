"""Where the queue departs from procrastinate: which job is next, and how its end is recorded."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

import psycopg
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
        await _insisting(partial(super().finish_job, job, status, delete_job))

    async def retry_job(self, *arguments: Any, **options: Any) -> None:
        await _insisting(partial(super().retry_job, *arguments, **options))


async def _insisting(record: Callable[[], Awaitable[None]]) -> None:
    """A worker can outlive a restart of Postgres. A job whose end it failed to record would count
    as running, and hold its lock, for as long as that worker lives."""
    for pause_seconds in _PAUSES_SECONDS:
        try:
            return await record()
        except ConnectorException as error:
            if isinstance(error.__cause__, psycopg.errors.RaiseException):
                return None  # It is no longer marked as running.
            await asyncio.sleep(pause_seconds)
    return await record()
