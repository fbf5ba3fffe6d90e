"""Asking a platform about its people, for rights that must be true at this very moment."""

from collections.abc import Collection, Mapping

from core.chat.channels import record_room
from core.chat.events import Role
from core.chat.identity import person_from, record_profile, role_of
from core.chat.platform import Group, Platform, Roster
from core.chat.scope import Channel, Person
from core.errors import Problem
from core.store.database import Connection, Database, first, rows


class People:
    """Whatever asks the platform raises Problem when it does not say."""

    def __init__(
        self, database: Database, platforms: Mapping[str, Platform], admins: Collection[str]
    ) -> None:
        self._database = database
        self._platforms = platforms
        self._admins = admins

    async def person(self, channel: Channel, user: str) -> Person:
        profile = await self._platform(channel).profile(_workspace(channel), user)
        row = await record_profile(self._database, channel, f"{channel.platform}:{user}", profile)
        return person_from(row, self._admins)

    async def last_known(self, db: Connection, channel: Channel, person: Person) -> Person:
        """With the role that they last had here. The platform is not asked."""
        query = "SELECT * FROM members WHERE workspace = %s AND person = %s"
        row = await first(db, query, [channel.workspace, person.key])
        return person_from(row, self._admins) if row else person

    async def members(self, channel: Channel) -> Collection[str] | None:
        return await self._platform(channel).members(_workspace(channel), channel.ref)

    async def channels_of(
        self, here: Channel, user: str, among: Collection[str]
    ) -> Collection[str]:
        return await self._platform(here).channels_of(_workspace(here), user, among)

    async def as_it_is_now(self, channel: Channel) -> Channel:
        room = await self._platform(channel).room(_workspace(channel), channel.ref)
        async with self._database.connection() as db:
            return await record_room(db, channel, room)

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

    def _platform(self, channel: Channel) -> Platform:
        if channel.platform not in self._platforms:
            cause = f"This process cannot ask {channel.platform.title()} about its people."
            raise Problem("no_token", cause, "Do this in the channel itself.")
        return self._platforms[channel.platform]


def _workspace(channel: Channel) -> str:
    return channel.workspace.rpartition(":")[2]
