"""What procrastinate leaves undone at the end of a job."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psycopg
from procrastinate import manager
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status

_PAUSES_SECONDS = (0.2, 0.5, 1, 2)


class JobManager(manager.JobManager):
    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        await _insisting(partial(super().finish_job, job, status, delete_job))
        if job.lock:
            with suppress(ConnectorException):  # Polling finds it too, only later.
                await self._announce_next(job.lock, job.queue)

    async def retry_job(self, *arguments: Any, **options: Any) -> None:
        await _insisting(partial(super().retry_job, *arguments, **options))

    async def _announce_next(self, lock: str, queue: str) -> None:
        """The job that waited for this lock was announced when no worker could take it."""
        (channel,) = manager.get_channel_for_queues([queue])
        await self.connector.execute_query_async(
            """
            SELECT pg_notify(%(channel)s, json_build_object('type', 'job_inserted', 'job_id', id)::text)
            FROM procrastinate_jobs WHERE lock = %(lock)s AND status = 'todo' LIMIT 1
            """,
            channel=channel,
            lock=lock,
        )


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
