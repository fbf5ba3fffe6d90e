"""Handling a stored event: its effect and its answer commit together, exactly once."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from tempfile import TemporaryFile

import psycopg

from core.base.chat.channels import LOCAL, Channel, Person, channel_by_id, key_of
from core.base.chat.events import (
    MAX_ATTACHMENT_BYTES,
    Attachment,
    Event,
    FileDeleted,
    HomeOpened,
    Notice,
    Role,
    Said,
)
from core.base.chat.inbox import EVENT, HANDLE, mark_handled, progress_key
from core.base.chat.message import Message, footnote
from core.base.chat.outbox import Origin, post, revise, subject_of
from core.base.chat.people import People
from core.base.chat.platform import Platform, Undeliverable
from core.base.chat.request import (
    Observer,
    Progress,
    Request,
    Result,
    Upload,
    messages_of,
    problem_message,
    require_role,
    unexpected,
)
from core.base.chat.router import Route, Router
from core.base.errors import Problem
from core.base.store.database import Connection, Database, first, one
from core.base.store.jobs import Job, JobHandlers, Jobs, working_on
from core.base.text.plain import one_line

_PROGRESS_SECONDS = 3  # Quick work shows nothing at all.

MAX_FILES = 10


HANDLE_SLOW = Job("chat.handle_slow", "long")

_MAX_ATTEMPTS = 12  # An event that takes its worker down must not do so for ever.
_LOOKUP_ATTEMPTS = 4


class _Unanswered(Exception):
    """The event gets no answer, since answering each of a flood would be a flood too."""


class _PlatformBusy(Exception):
    """The platform could not say who asked. The queue runs the job again shortly."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Received:
    id: int
    channel_id: int
    author: str
    attempts: int
    received_at: datetime
    event: Event

    @property
    def origin(self) -> Origin:
        event = self.event
        asker = self.author if event.user else None
        return Origin(
            asker=asker,
            thread=event.thread,
            message=event.message,
            ticket=event.ticket,
            reply_to=event.body.reply_to if isinstance(event.body, Said) else None,
        )


@dataclass(frozen=True, slots=True)
class Dispatcher:
    database: Database
    router: Router
    platforms: Mapping[str, Platform]
    people: People
    observe: Observer
    operator: Person
    requests_per_minute: int

    @property
    def jobs(self) -> JobHandlers:
        return {
            HANDLE: partial(self._handle, on_long_queue=False),
            HANDLE_SLOW: partial(self._handle, on_long_queue=True),
        }

    async def _handle(self, jobs: Jobs, *, event_id: int, on_long_queue: bool) -> None:
        if not (received := await self._take(event_id)):
            return
        event = received.event
        working_on(channel=key_of(event.platform, event.workspace, event.channel))
        try:
            channel, person, route = await self._admit(received)
            if route.slow and not on_long_queue:
                await self._hand_over(jobs, received, route)
            else:
                await self._run(jobs, received, channel, person, route)
        except psycopg.errors.DiskFull as error:
            if isinstance(event.body, FileDeleted):  # Nobody would ask for that again.
                raise
            await self._refuse(received, error)
        except (psycopg.OperationalError, _PlatformBusy):
            raise
        except Exception as error:
            await self._refuse(received, error)

    async def _take(self, event_id: int) -> _Received | None:
        async with self.database.connection() as db:
            row = await first(
                db,
                "UPDATE inbox SET attempts = attempts + 1 WHERE id = %s AND handled_at IS NULL"
                " RETURNING id, channel_id, author, attempts, received_at, event",
                [event_id],
            )
        return _Received(**{**row, "event": EVENT.load(row["event"])}) if row else None

    async def _admit(self, received: _Received) -> tuple[Channel, Person, Route]:
        if received.attempts > _MAX_ATTEMPTS:
            raise Problem(
                "interrupted",
                "I was interrupted each time I worked on that, and nothing was changed.",
                "Try again later, or with a smaller request.",
            )
        channel, person = await self._identify(received)
        async with self.database.connection() as db:
            if not person.operator:
                await self._check_welcome(db, received, person)
            route = await self.router.route(db, channel, received.event)
        require_role(person, route.role, f"use {route.name}")
        return channel, person, route

    async def _identify(self, received: _Received) -> tuple[Channel, Person]:
        event = received.event
        if event.platform == LOCAL or isinstance(event.body, Notice):
            async with self.database.connection() as db:
                channel = await channel_by_id(db, received.channel_id)
            anybody = Person(key=received.author, name="", role=Role.MEMBER)
            return channel, self.operator if event.platform == LOCAL else anybody
        self._platform(event)  # Without its token, the event is left to another process.
        try:
            channel = await self.people.channel_of(event, received.channel_id)
            return channel, await self.people.author_of(event, channel)
        except Problem as problem:
            if not isinstance(problem, Undeliverable) and received.attempts < _LOOKUP_ATTEMPTS:
                raise _PlatformBusy(problem.cause) from None
            raise

    def _platform(self, event: Event) -> Platform:
        if event.platform not in self.platforms:
            raise _PlatformBusy(f"This process has no token for {event.platform}.")
        return self.platforms[event.platform]

    async def _check_welcome(self, db: Connection, received: _Received, person: Person) -> None:
        body = received.event.body
        if isinstance(body, Notice):
            return
        if person.role is Role.BLOCKED:
            if isinstance(body, Said | HomeOpened):
                raise _Unanswered
            raise Problem("blocked", "You may not use this bot here.", "Ask an admin about it.")
        limit = self.requests_per_minute
        recent = await one(
            db,
            "SELECT count(*) FROM inbox"
            " WHERE author = %s AND id < %s AND received_at > %s - interval '1 minute'",
            [received.author, received.id, received.received_at],
        )
        if recent["count"] > limit and isinstance(body, Said | HomeOpened):
            raise _Unanswered
        if recent["count"] >= limit:
            cause = f"Sorry, I take at most {limit} requests a minute from one person."
            raise Problem("rate_limited", cause, "Please wait a minute and try again.")

    async def _hand_over(self, jobs: Jobs, received: _Received, route: Route) -> None:
        event = received.event
        if route.takes_files and event.attachments:
            await _fetch_uploads(
                self.database, self._platform(event), received.id, event.attachments
            )
        async with self.database.connection() as db:
            lock = f"slow:{received.channel_id}:{received.author}"
            await jobs.defer(db, HANDLE_SLOW, lock=lock, event_id=received.id)

    async def _run(
        self, jobs: Jobs, received: _Received, channel: Channel, person: Person, route: Route
    ) -> None:
        event = received.event
        async with self.database.transaction() as db:
            if not await _claim(db, received):
                return
            showing = _progress_message(
                self.database, channel.id, progress_key(received.id), event.thread
            )
            async with showing as progress, _uploads_of(db, received) as uploads:
                request = Request(
                    db=db,
                    jobs=jobs,
                    channel=channel,
                    person=person,
                    progress=progress,
                    thread=event.thread or event.message,
                    origin=received.origin,
                    subject=await subject_of(db, channel.id, event),
                    people=self.people,
                    uploads=uploads,
                )
                result = await route.run(request)
            await _finish(db, received, result)
            said = event.body.text if isinstance(event.body, Said) else ""
            await self.observe(db, jobs, route.exchange(request, result, said))

    async def _refuse(self, received: _Received, error: Exception) -> None:
        problem = None
        if not isinstance(error, _Unanswered):
            problem = error if isinstance(error, Problem) else unexpected(error)
        async with self.database.transaction() as db:
            if await _claim(db, received):
                await _finish(db, received, Result(problem=problem))


async def _claim(db: Connection, received: _Received) -> bool:
    # Only a lock. A row that is being changed would make a replay of the event wait for its ack.
    query = "SELECT 1 FROM inbox WHERE id = %s AND handled_at IS NULL FOR NO KEY UPDATE"
    return await first(db, query, [received.id]) is not None


async def _finish(db: Connection, received: _Received, result: Result) -> None:
    origin = received.origin
    messages = messages_of(result) + ([problem_message(result.problem)] if result.problem else [])
    await revise(db, received.channel_id, progress_key(received.id), None)
    for position, message in enumerate(messages):
        private = message.place == "private"
        if origin.asker or not private:
            # A ticket is good for only a few uses.
            used = origin if private or position == 0 else replace(origin, ticket=None)
            await post(db, received.channel_id, message, used)
    await mark_handled(db, received.id)


@asynccontextmanager
async def _progress_message(
    database: Database, channel_id: int, key: str, thread: str | None
) -> AsyncIterator[Progress]:
    """Slow work shows one message, edited at a polite rate and removed when the answer is ready."""
    latest = ""
    writing = asyncio.Lock()

    async def report(line: str) -> None:
        nonlocal latest
        latest = line

    async def keep_showing() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            if latest:
                message = Message(blocks=(footnote(latest),), key=key)
                with suppress(psycopg.OperationalError):
                    async with writing, database.transaction() as db:
                        await post(db, channel_id, message, Origin(thread=thread))

    showing = asyncio.create_task(keep_showing())
    try:
        yield report
    finally:
        try:
            async with writing:  # A write that landed after the withdrawal would stay for ever.
                pass
        finally:
            showing.cancel()


async def _fetch_uploads(
    database: Database, platform: Platform, event_id: int, attachments: Sequence[Attachment]
) -> None:
    """Their links expire, so they are fetched before any slow work."""
    for position, attachment in enumerate(attachments):
        content, problem = b"", None
        try:
            if position >= MAX_FILES:
                cause = f"One message may bring at most {MAX_FILES} files."
                remedy = "Send the rest in another message, or as a ZIP file."
                raise Problem("too_many", cause, remedy)
            content = await platform.download(attachment, MAX_ATTACHMENT_BYTES)
        except Problem as error:
            problem = [error.code, error.cause, error.remedy]
        async with database.connection() as db:
            await db.execute(
                "INSERT INTO uploads VALUES (%s, %s, %s, %s, %b, %s) ON CONFLICT DO NOTHING",
                [event_id, position, one_line(attachment.name), attachment.ref, content, problem],
            )


@asynccontextmanager
async def _uploads_of(db: Connection, received: _Received) -> AsyncIterator[tuple[Upload, ...]]:
    uploads = []
    with ExitStack() as files:
        for position in range(len(received.event.attachments)):
            # One at a time, and in binary: as text, it would take three times its size.
            query = "SELECT * FROM uploads WHERE inbox_id = %s AND position = %s"
            async for row in await db.execute(query, [received.id, position], binary=True):
                file = files.enter_context(TemporaryFile())
                await asyncio.to_thread(file.write, row.pop("content"))
                problem = Problem(*row["problem"]) if row["problem"] else None
                uploads.append(Upload(name=row["name"], ref=row["ref"], file=file, problem=problem))
        yield tuple(uploads)
