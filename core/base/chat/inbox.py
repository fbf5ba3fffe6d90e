"""Taking events in. Each is stored once, with its job, before the platform hears back."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Final, TypeVar

import psycopg

from core.base.chat.channels import (
    LOCAL,
    Channel,
    channel_by_id,
    channel_from,
    key_of,
    open_channel,
)
from core.base.chat.events import (
    Event,
    FileDeleted,
    Pressed,
    Said,
)
from core.base.chat.grammar import has_prefix
from core.base.chat.marks import mark, plan_mark
from core.base.chat.message import Form
from core.base.chat.outbox import PROGRESS, form_of
from core.base.chat.people import People
from core.base.chat.platform import Undeliverable
from core.base.chat.router import Router
from core.base.chat.talk import is_between
from core.base.chat.transcript import Reread
from core.base.errors import Problem
from core.base.store.database import Connection, Database, Stored, first, one, rows, storable
from core.base.store.jobs import Job, Jobs
from core.base.store.migrations import created_at
from core.base.text.plain import one_line

T = TypeVar("T")

EVENT = Stored(Event)
HANDLE = Job("chat.handle", "short")

# Both platforms show an error for a press that is not acknowledged within three seconds.
_LATE_SECONDS = 2.5
_RETRIED_WITHIN = timedelta(minutes=2)
_THREAD_SECONDS = 10


@dataclass
class Inbox:
    """The Reception that listeners are given."""

    database: Database
    router: Router
    jobs: Jobs
    workspaces: Collection[str]
    # Hears how long each event kept its platform waiting, stored or not.
    timed: Callable[[str, float], None] = lambda platform, seconds: None
    # These two are needed wherever people talk to each other. `follow` gets a channel's key and the
    # rest of `message_changed`.
    people: People | None = None
    follow: Callable[[str, str, Reread | None], Awaitable[None]] | None = None

    def __post_init__(self) -> None:
        self.commands = [command.as_offered_in_chat() for command in self.router.commands]
        self._first: dict[str, str] = {}  # never changes once it is stored

    async def serves(self, platform: str, workspace: str) -> bool:
        if platform == LOCAL:
            return True
        if self.workspaces:
            return workspace in self.workspaces or f"{platform}:{workspace}" in self.workspaces
        if platform not in self._first:
            async with self.database.connection() as db:
                row = await one(
                    db,
                    "INSERT INTO first_workspaces VALUES (%s, %s) ON CONFLICT (platform)"
                    " DO UPDATE SET ref = first_workspaces.ref RETURNING ref",
                    [platform, workspace],
                )
            self._first[platform] = row["ref"]
        return self._first[platform] == workspace

    async def receive(self, event: Event) -> Form | int | None:
        body = event.body
        if isinstance(body, Said) and not (body.addressed or has_prefix(self.commands, body.text)):
            if not await self._follows_up(event, body):
                await self._pass_on(event, body)
                return None
            event = replace(event, body=replace(body, addressed=True))
        began = time.monotonic()
        try:
            return await _despite_a_hang_up(partial(self._take, event, began))
        finally:
            self.timed(event.platform, time.monotonic() - began)

    async def mark(self, number: int) -> None:
        if self.people:
            await mark(self.database, self.people, inbox_id=number)

    async def _follows_up(self, event: Event, said: Said) -> bool:
        """In a thread where only they and the bot have spoken, a person needs no mention."""
        private_thread = not event.thread and event.room and event.room.private
        if said.to_others or not (self.people and (event.thread or private_thread)):
            return False
        async with self.database.connection() as db:
            answered_in = await first(
                db,
                """
                SELECT * FROM channels WHERE key = %(key)s AND EXISTS (
                    SELECT FROM outbox WHERE channel_id = channels.id AND asker = %(asker)s
                        AND (coalesce(thread, under) = %(thread)s OR %(thread)s::text IS NULL)
                        AND NOT outbox.private)
                """,
                {
                    "key": key_of(event.platform, event.workspace, event.channel),
                    "asker": f"{event.platform}:{event.user}",
                    "thread": event.thread,
                },
            )
        if answered_in and (transcript := self.people.transcript(channel_from(answered_in))):
            with suppress(Problem, TimeoutError):  # In doubt, it was not meant for the bot.
                async with asyncio.timeout(_THREAD_SECONDS):
                    if thread := event.thread or await transcript.own_thread():
                        await transcript.check()
                        return await is_between(transcript, thread, event.user)
        return False

    async def _pass_on(self, event: Event, said: Said) -> None:
        """To the jobs that asked to overhear it. Its words are not stored."""
        thread, message = event.thread or "", event.message or ""
        # A forum's post is the first message of its own thread.
        root = "" if thread == message else thread or said.reply_to or ""
        async with self.database.connection() as db:
            for row in await rows(
                db,
                """
                SELECT channel_id, thread AS root, job FROM channels JOIN overhearing ON channel_id = id
                WHERE key = %(key)s AND thread = ANY (%(root)s::text || ARRAY(
                    SELECT key FROM outbox WHERE channel_id = channels.id AND refs @> ARRAY[%(root)s]))
                """,
                {"key": key_of(event.platform, event.workspace, event.channel), "root": root},
            ):
                job = Job(row.pop("job"))
                lock = f"overheard:{row['channel_id']}:{row['root'] or message}"
                await self.jobs.defer(db, job, lock=lock, thread=thread, message=message, **row)

    async def _take(self, event: Event, began: float) -> Form | int | None:
        if not await self.serves(event.platform, event.workspace):
            raise Problem(
                "not_served",
                "This installation of insightgap does not serve this workspace.",
                f"Its operator can add {event.platform}:{event.workspace} to INSIGHTGAP_WORKSPACES.",
            )
        body = event.body
        press = body if isinstance(body, Pressed) and body.answers is None else None
        async with self.database.transaction() as db:
            key = key_of(event.platform, event.workspace, event.channel)
            if press and (form := await form_of(db, key, press.button)):
                return form
            new = await store_event(db, self.jobs, event)
            if press and time.monotonic() - began > _LATE_SECONDS:
                query = "UPDATE inbox SET late_button = %s WHERE platform = %s AND key = %s"
                await db.execute(query, [storable(press.button), event.platform, event.key])
            if new and self.people and isinstance(body, Said) and event.message:
                await plan_mark(db, new, event.thread, event.message)
                return new
        return None

    async def message_changed(
        self, platform: str, workspace: str, channel: str, ref: str, read: Reread | None = None
    ) -> None:
        if self.follow:
            await self.follow(key_of(platform, workspace, channel), ref, read)

    async def remembers_since(self) -> datetime:
        async with self.database.connection() as db:
            return await created_at(db)

    async def file_deleted(self, platform: str, workspace: str, ref: str) -> None:
        async with self.database.connection() as db:
            given_in = await rows(
                db,
                "SELECT channels.ref FROM given_files JOIN channels ON channels.id = channel_id"
                " WHERE given_files.ref = %s AND workspace = %s",
                [ref, f"{platform}:{workspace}"],
            )
        for row in given_in:
            await self.receive(_deletion(platform, workspace, row["ref"], ref))

    async def doubt_files(self, platform: str) -> None:
        async with self.database.connection() as db:
            await db.execute(
                "UPDATE given_files SET check_at = now() FROM channels"
                " WHERE channels.id = channel_id AND platform = %s AND check_at > now()",
                [platform],
            )
            await db.execute(
                "UPDATE histories SET due_at = now(), held_until = now() FROM channels"
                " WHERE channels.id = channel_id AND platform = %s",
                [platform],
            )

    async def suggest(
        self, platform: str, workspace: str, channel: str, topic: str, typed: str
    ) -> list[tuple[str, str]]:
        key = key_of(platform, workspace, channel)
        async with self.database.connection() as db:
            row = await first(db, "SELECT * FROM channels WHERE key = %s", [key])
            suggester = self.router.suggesters.get(topic)
            if not row or not suggester or not await self.serves(platform, workspace):
                return []
            return (await suggester(db, channel_from(row), one_line(typed)))[:25]


async def overhear(db: Connection, channel_id: int, job: Job, thread: str = "") -> None:
    """Run a long job for each unaddressed message in a thread, or else outside the threads.

    A thread goes by its first message's ref, or by its key if that is the bot's. Discord's replies
    to that message count too. The job gets this name as `root`, with `channel_id`, `thread` and
    `message`, and reads the words with `Transcript.message`. It may get one message twice.
    """
    query = "INSERT INTO overhearing VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
    await db.execute(query, [channel_id, thread, job.name])


async def stop_overhearing(db: Connection, channel_id: int, job: Job, thread: str = "") -> None:
    query = "DELETE FROM overhearing WHERE (channel_id, thread, job) = (%s, %s, %s)"
    await db.execute(query, [channel_id, thread, job.name])


async def store_event(db: Connection, jobs: Jobs, event: Event) -> int | None:
    """Gives its id, if it is new and will be handled."""
    author = f"{event.platform}:{event.user}"
    channel = await open_channel(db, event.platform, event.workspace, event.channel)
    row = await first(
        db,
        "INSERT INTO inbox (platform, key, channel_id, author, event)"
        " VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING id",
        [event.platform, event.key, channel.id, author, EVENT.dump(event)],
    )
    if not row:
        return None
    if isinstance(event.body, Pressed) and await _repeats_a_late_press(db, author, event.body):
        await mark_handled(db, row["id"])
        return None
    places = [each for each in (event.thread, event.channel) if each] if event.message else None
    for attachment in event.attachments:
        await db.execute(
            "INSERT INTO given_files (ref, channel_id, places) VALUES (%s, %s, %s)"
            " ON CONFLICT DO NOTHING",
            [attachment.ref, channel.id, places],
        )
    await jobs.defer(db, HANDLE, lock=f"{channel.id}:{author}", event_id=row["id"])
    return int(row["id"])


async def _repeats_a_late_press(db: Connection, author: str, press: Pressed) -> bool:
    """The first is carried out in spite of the error, and a second Save would take it back."""
    # Only the person's very next act, which has just been stored, counts as a retry.
    late = await first(
        db,
        """
        SELECT 1 FROM inbox late WHERE author = %(author)s AND late_button = %(button)s
            AND received_at > now() - %(within)s AND (
                SELECT count(*) FROM inbox WHERE author = %(author)s AND id > late.id
                    AND received_at > late.received_at) = 1
        """,
        {"author": author, "button": storable(press.button), "within": _RETRIED_WITHIN},
    )
    return late is not None


def _deletion(platform: str, workspace: str, channel: str, ref: str) -> Event:
    return Event(
        key=f"deleted:{channel}:{ref}",
        platform=platform,
        workspace=workspace,
        channel=channel,
        user="",
        body=FileDeleted(ref),
    )


def progress_key(event_id: int) -> str:
    return f"{PROGRESS}{event_id}"


async def mark_handled(db: Connection, event_id: int) -> None:
    """Its words and its files go."""
    await db.execute(
        "WITH files AS (DELETE FROM uploads WHERE inbox_id = %(id)s)"
        " UPDATE inbox SET handled_at = now(), event = NULL WHERE id = %(id)s",
        {"id": event_id},
    )


async def _despite_a_hang_up(repeatable: Callable[[], Awaitable[T]]) -> T:
    """No platform repeats a click, and Postgres may close a connection just as it is taken."""
    for _ in range(3):
        with suppress(psycopg.errors.AdminShutdown):
            return await repeatable()
    return await repeatable()


CHECK_FILE = Job("chat.check_file", "short")
_CHECKS_A_TICK = 3  # Slack answers about 100 questions on files in a minute.
_CHECK_EVERY = timedelta(days=1)
_CHECK_AGAIN_AFTER = timedelta(minutes=15)


# Looking for files that were deleted unheard.


async def sweep_files(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """The latest come first, since they are the likeliest to have been deleted."""
    if only:
        return
    due = await rows(
        db,
        """
        UPDATE given_files SET check_at = now() + %s WHERE (ref, channel_id) IN (
            SELECT ref, channel_id FROM given_files WHERE check_at <= now()
            ORDER BY check_at, ref DESC LIMIT %s FOR UPDATE SKIP LOCKED)
        RETURNING ref, channel_id
        """,
        [_CHECK_AGAIN_AFTER, _CHECKS_A_TICK],
    )
    for row in due:
        await jobs.defer(db, CHECK_FILE, lock="files", channel_id=row["channel_id"], ref=row["ref"])


async def check_file(
    database: Database, people: People, jobs: Jobs, *, channel_id: int, ref: str
) -> None:
    """Neither platform tells a bot that was away what was deleted meanwhile."""
    this: Final = "ref = %(ref)s AND channel_id = %(channel)s"
    key = {"ref": ref, "channel": channel_id}
    async with database.connection() as db:
        channel = await channel_by_id(db, channel_id)
        if not (file := await first(db, f"SELECT places FROM given_files WHERE {this}", key)):
            return
    places = file["places"] or [channel.ref]
    try:
        there = await people.has_file(channel, ref, places)
    except Undeliverable:  # The bot may no longer look there, which deletes nothing.
        there = None
    except Problem:
        return
    async with database.transaction() as db:
        # A file whose place is not known may be in a thread, or have no message at all.
        if there is False and file["places"]:
            workspace = channel.workspace.rpartition(":")[2]
            await store_event(db, jobs, _deletion(channel.platform, workspace, channel.ref, ref))
            await db.execute(f"DELETE FROM given_files WHERE {this}", key)
        else:
            await db.execute(
                "UPDATE given_files SET check_at = now() + %(pause)s, places = %(places)s"
                f" WHERE {this}",
                key | {"pause": _CHECK_EVERY, "places": places if there else file["places"]},
            )
