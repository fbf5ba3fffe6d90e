"""Who made an event and where, with the rights that the platform gives them at this moment."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import wraps
from typing import Final, Protocol

from psycopg.types.json import Jsonb

from core.base.chat.channels import (
    LOCAL,
    Channel,
    Person,
    channel_by_id,
    channel_from,
    channels_called,
    record_room,
)
from core.base.chat.events import Event, Profile, Role, Room
from core.base.chat.platform import Group, Platform, Roster, Undeliverable
from core.base.chat.transcript import HIDDEN_PAST, MISSING_INTENT, Transcript
from core.base.errors import Problem, Throttled
from core.base.store.database import Connection, Database, Row, first, one, rows
from core.base.store.jobs import JobHandlers, Jobs
from core.base.text.plain import one_line, shorten

# How long a platform's word on a person or channel is trusted. Granted roles apply at once.
_TRUSTED_FOR = timedelta(seconds=60)

# Only Slack has outsiders. It limits how often it may be asked, so it is asked where that matters:
# for a row of `channels` that would see more with no outsiders than with them.
AT_STAKE: Final = """(channels.platform = 'slack' AND EXISTS (
    SELECT FROM channels owner
    WHERE owner.workspace = channels.workspace AND owner.id <> channels.id AND owner.id = ANY (ARRAY(
        SELECT channel_id FROM shelves WHERE to_workspace
        UNION ALL SELECT channel_id FROM skills WHERE to_workspace))))"""
# The channels whose messages this one has drawn on, be they from their history or read live.
_OVERHEARD = """
    SELECT channels.*, array_agg(DISTINCT entry_id) AS entry_ids
    FROM provenance edge JOIN entries ON entries.id = entry_id
    JOIN shelves ON shelves.id = shelf_id AND shelves.kind IN ('conversation', 'speaker')
    JOIN channels ON channels.id = shelves.channel_id
    WHERE edge.channel_id = %s AND source_kind = 'memory' GROUP BY channels.id
"""


class Withdraw(Protocol):
    async def __call__(self, db: Connection, channel: Channel, also: Collection[int] = ()) -> None:
        """Take from a channel all that it made of what it no longer sees, and of these entries."""


class HeldBack(Problem):
    """A post repeats messages that not all of its readers may see."""


class People:
    """Whatever asks the platform raises Problem when it does not say."""

    def __init__(
        self,
        database: Database,
        platforms: Mapping[str, Platform],
        admins: Collection[str],
        withdraw: Withdraw,
    ) -> None:
        self._database = database
        self._platforms = platforms
        self._admins = admins
        self.withdraw = withdraw

    async def author_of(self, event: Event, channel: Channel) -> Person:
        if event.profile:
            return await self._record_profile(channel, event.user, event.profile)
        async with self._database.connection() as db:
            row = await first(
                db,
                "SELECT * FROM members"
                " WHERE workspace = %s AND person = %s AND checked_at > now() - %s",
                [channel.workspace, f"{event.platform}:{event.user}", _TRUSTED_FOR],
            )
        return self._person_from(row) if row else await self.person(channel, event.user)

    async def person(self, channel: Channel, user: str) -> Person:
        profile = await self._platform(channel).profile(_workspace(channel), user)
        return await self._record_profile(channel, user, profile)

    async def last_known(self, db: Connection, channel: Channel, person: Person) -> Person:
        """With the role that they last had here. The platform is not asked."""
        query = "SELECT * FROM members WHERE workspace = %s AND person = %s"
        row = await first(db, query, [channel.workspace, person.key])
        return self._person_from(row) if row else person

    async def members(self, channel: Channel) -> Collection[str] | None:
        return await self._platform(channel).members(_workspace(channel), channel.ref)

    async def channels_of(
        self, here: Channel, user: str, among: Collection[str]
    ) -> Collection[str]:
        return await self._platform(here).channels_of(_workspace(here), user, among)

    async def as_it_is_now(self, channel: Channel) -> Channel:
        room = await self._room(channel)
        if not (room.direct or room.outsiders) and await self.audience_matters(channel.id):
            room = replace(room, outsiders=await self._platform(channel).has_guests(channel.ref))
        return await self._record(channel, room)

    async def audience_matters(self, channel_id: int) -> bool:
        query = f"SELECT 1 FROM channels WHERE id = %s AND {AT_STAKE}"
        async with self._database.connection() as db:
            return bool(await first(db, query, [channel_id]))

    async def require_no_hidden_past(self, channel_id: int, key: str) -> None:
        """Raises HeldBack. Some may have lost the right to earlier messages since it was written."""
        async with self._database.connection() as db:
            overheard = await rows(db, _OVERHEARD, [channel_id])
        for source in overheard:
            try:
                if transcript := self.transcript(channel_from(source)):
                    await transcript.check()
            except Problem as why:
                if why.code == HIDDEN_PAST or isinstance(why, Undeliverable):
                    if await self._repeats(channel_id, key, source["entry_ids"]):
                        cause = f"I held back my answer. {why.cause}"
                        raise HeldBack(HIDDEN_PAST, cause, why.remedy) from why
                elif why.code != MISSING_INTENT:
                    raise

    async def _repeats(self, channel_id: int, key: str, entry_ids: Collection[int]) -> bool:
        """Only its feature knows what a post was made from, and shows that by withdrawing it. So
        the withdrawal is tried, and undone: the right to read may well come back."""
        query = "SELECT version FROM outbox WHERE channel_id = %s AND key = %s"
        async with self._database.connection() as db, db.transaction(force_rollback=True):
            before = await one(db, query, [channel_id, key])
            await self.withdraw(db, await channel_by_id(db, channel_id), entry_ids)
            return await one(db, query, [channel_id, key]) != before

    async def channel_of(self, event: Event, channel_id: int) -> Channel:
        async with self._database.connection() as db:
            row = await one(
                db,
                f"SELECT *, closed IS NULL AND checked_at > now() - %s AS fresh, {AT_STAKE} AS at_stake"
                " FROM channels WHERE id = %s",
                [_TRUSTED_FOR, channel_id],
            )
        channel = channel_from(row)
        if event.room:
            return await self._record(channel, event.room)
        if not row["fresh"]:
            return await self.as_it_is_now(channel)
        if row["at_stake"]:
            with suppress(Throttled):  # A public answer still waits for the platform's word.
                return await self.as_it_is_now(channel)
        return channel

    def with_fresh_audience(self, handlers: JobHandlers) -> JobHandlers:
        """The same jobs, which first learn who reads their channel. Short ones quote nothing.

        The work goes on if the platform does not say: what it writes is not posted until it does.
        """
        query = f"SELECT * FROM channels WHERE id = (SELECT channel_of_job(%s)) AND {AT_STAKE}"

        def asking(handler: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
            @wraps(handler)
            async def run(jobs: Jobs, **ids: int | str) -> None:
                async with self._database.connection() as db:
                    row = await first(db, query, [Jsonb(ids)])
                if row:
                    with suppress(Problem):
                        await self.as_it_is_now(channel_from(row))
                await handler(jobs, **ids)

            return run

        return {
            job: each if job.queue == "short" else asking(each) for job, each in handlers.items()
        }

    async def find_channel(
        self, db: Connection, here: Channel, person: Person, written: str
    ) -> Channel:
        """Another channel of the workspace. One that is hidden from the person does not exist."""
        found = await channels_called(db, here, written)
        if here.platform != LOCAL and not person.key.startswith(f"{LOCAL}:"):
            # Asked even if nothing was found, so that a failure tells nothing either.
            joined = await self.channels_of(here, person.user, [each.ref for each in found])
            found = [each for each in found if await self._is_known(each, each.ref in joined)]
        if len(found) == 1:
            return found[0]
        raise Problem(
            "not_found",
            f"I know {'several channels' if found else 'no channel'} called {shorten(written, 80)}.",
            "Pick it from the list that opens when you type #. It must have used me at least once.",
        )

    def transcript(self, channel: Channel) -> Transcript | None:
        if channel.platform == LOCAL:
            return None
        return self._platform(channel).transcript(_workspace(channel), channel.ref)

    def read_interval_seconds(self, channel: Channel) -> float:
        return self._platform(channel).read_interval_seconds

    async def has_file(self, channel: Channel, ref: str, places: Collection[str]) -> bool:
        return await self._platform(channel).has_file(ref, places)

    async def group(self, channel: Channel, written: str) -> Group:
        return await self._platform(channel).group(_workspace(channel), written)

    async def in_group(self, channel: Channel, user: str, group: str) -> bool:
        return await self._platform(channel).in_group(_workspace(channel), user, group)

    async def others_in(self, channel: Channel, user: str, group: str) -> Roster:
        return await self._platform(channel).others(_workspace(channel), user, group)

    async def other_managers(self, channel: Channel, user: str) -> Roster:
        """Those who may be managers of the workspace, by its word or by ours. `person` confirms."""
        roster = await self._platform(channel).others(_workspace(channel), user, None)
        async with self._database.connection() as db:
            query = "SELECT * FROM members WHERE workspace = %s AND granted_role IS NOT NULL"
            granted = await rows(db, query, [channel.workspace])
        raised = [row["person"] for row in granted if role_of(row) >= Role.MANAGER]
        keys = [key.removeprefix(f"{channel.platform}:") for key in (*raised, *self._admins)]
        users = dict.fromkeys(key for key in (*keys, *roster.users) if ":" not in key)
        return Roster(tuple(each for each in users if each != user), roster.unnamed)

    async def _is_known(self, channel: Channel, joined: bool) -> bool:
        """On Slack anyone may read a public channel. On Discord they are in all that they can."""
        if channel.platform == "slack":
            with suppress(Problem):
                room = await self._room(channel)
                async with self._database.connection() as db:
                    query = "UPDATE channels SET private = %s WHERE id = %s"
                    await db.execute(query, [room.private, channel.id])
                return joined or not room.private
        return joined

    async def _room(self, channel: Channel) -> Room:
        return await self._platform(channel).room(_workspace(channel), channel.ref)

    async def _record(self, channel: Channel, room: Room) -> Channel:
        """Outsiders who join can read all that is there, so for them it is unshared."""
        async with self._database.transaction() as db:
            query = "SELECT 1 FROM channels WHERE id = %s AND outsiders_since IS NULL"
            had_none = await first(db, query, [channel.id])
            channel = await record_room(db, channel, room)
            if room.outsiders and had_none:
                await self.withdraw(db, channel)
        return channel

    async def _record_profile(self, channel: Channel, user: str, profile: Profile) -> Person:
        async with self._database.connection() as db:
            row = await one(
                db,
                """
                INSERT INTO members (workspace, person, name, zone, guest, platform_role, checked_at)
                VALUES (%s, %s, %s, %s, %s, %s, now())
                ON CONFLICT (workspace, person) DO UPDATE
                SET name = excluded.name, zone = excluded.zone, guest = excluded.guest,
                    platform_role = excluded.platform_role, checked_at = now()
                RETURNING *
                """,
                [
                    *(channel.workspace, f"{channel.platform}:{user}", one_line(profile.name)),
                    *(profile.zone, profile.guest, int(profile.role)),
                ],
            )
        return self._person_from(row)

    def _person_from(self, member: Row) -> Person:
        key = member["person"]
        named = key in self._admins or key.partition(":")[2] in self._admins
        role = role_of(member, named_admin=named)
        return Person(key=key, name=member["name"], role=role, zone=member["zone"])

    def _platform(self, channel: Channel) -> Platform:
        if channel.platform not in self._platforms:
            cause = f"This process cannot ask {channel.platform.title()} about its people."
            raise Problem("no_token", cause, "Do this in the channel itself.")
        return self._platforms[channel.platform]


def _workspace(channel: Channel) -> str:
    return channel.workspace.rpartition(":")[2]


def operator(zone: str | None) -> Person:
    return Person(key=f"{LOCAL}:operator", name="you", role=Role.ADMIN, zone=zone, operator=True)


def role_of(member: Row, *, named_admin: bool = False) -> Role:
    granted = member["granted_role"]
    if named_admin or member["platform_role"] == Role.ADMIN:
        role = Role.ADMIN  # No grant lowers this, so a workspace cannot lock itself out.
    else:
        role = Role(member["platform_role"] if granted is None else granted)
    return min(role, Role.MEMBER) if member["guest"] else role
