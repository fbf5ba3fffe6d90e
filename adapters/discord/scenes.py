"""Finding the workspace and channel that an act belongs to, which for a DM takes asking."""

from contextlib import suppress
from dataclasses import dataclass

import discord

from adapters.discord.gateway import Gateway
from adapters.discord.reading import PLATFORM, Scene, scene_in, scene_of
from core.chat.platform import Reception
from core.errors import Problem

Person = discord.User | discord.Member


@dataclass(frozen=True, slots=True)
class Scenes:
    """Raises Problem for people and places that are not served."""

    gateway: Gateway
    reception: Reception
    dms: bool

    async def of(self, person: Person, place: discord.abc.Snowflake | None) -> Scene:
        if isinstance(place, discord.DMChannel):
            return scene_of(await self._as_member(person), place)
        if not (place and isinstance(person, discord.Member)):
            raise _not_served("The bot does not work here.")
        if isinstance(place, discord.PartialMessageable):  # It may be a thread that was archived.
            place = await person.guild.fetch_channel(place.id)
        return scene_of(person, place)

    async def of_message(self, message: discord.Message) -> Scene:
        if message.guild and not isinstance(message.author, discord.Member):
            # A message from a channel's history comes without its author's roles.
            return scene_in(message.guild, message.channel, str(message.author.id))
        return await self.of(message.author, message.channel)

    async def back_in(self, channel_id: int, person: Person) -> Scene:
        """For a button that was carried from a channel into a DM."""
        client = self.gateway.client
        with suppress(discord.NotFound, discord.Forbidden):
            place = client.get_channel(channel_id) or await client.fetch_channel(channel_id)
            if isinstance(place, discord.abc.GuildChannel | discord.Thread):
                member = await place.guild.fetch_member(person.id)
                if isinstance(place, discord.Thread):
                    await place.fetch_member(person.id)
                if place.permissions_for(member).view_channel:
                    return scene_of(member, place)
        raise _not_served("This button belongs to a channel that you are no longer in.")

    async def served_servers(self) -> list[discord.Guild]:
        servers = sorted(self.gateway.client.guilds, key=lambda server: server.id)
        return [one for one in servers if await self.reception.serves(PLATFORM, str(one.id))]

    async def _as_member(self, person: Person) -> discord.Member:
        if not self.dms:
            raise _not_served("The bot takes no direct messages.")
        for server in await self.served_servers():
            with suppress(discord.NotFound):
                return await server.fetch_member(person.id)
        raise _not_served("The bot takes direct messages only from members of its servers.")


def _not_served(cause: str) -> Problem:
    return Problem("not_served", cause, "Use it in a channel of your server.")
