"""discord.py's messages and interactions as the core's events."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import discord

from adapters.discord.directory import role_of
from adapters.discord.gateway import Gateway
from core.base.chat.events import Attachment, Event, Invited, Profile, Room, Said
from core.base.chat.platform import Reception
from core.base.errors import Problem

_REWRITES = (
    (re.compile(r"<@!?(\d+)>"), r"@\1"),
    (re.compile(r"<(@&\d+|#\d+)>"), r"\1"),  # roles and channels
    (re.compile(r"<(https?://[^\s<>]+)>"), r"\1"),  # a link with its preview turned off
    (re.compile(r"<a?(:\w+:)\d+>"), r"\1"),  # a server's own emoji
    (re.compile(r"<(/[\w -]{1,100}):\d+>"), r"\1"),  # a slash command
)

PLATFORM = "discord"

Person = discord.User | discord.Member
Scene = Event  # One that says who acted and where. Its key and its body are yet to be given.


def scene_in(server: discord.Guild, place: discord.abc.Snowflake, user: str) -> Scene:
    """A public thread or forum post belongs to its parent. A private thread keeps its own."""
    channel, thread, name = place.id, None, getattr(place, "name", None)
    if isinstance(place, discord.Thread) and not place.is_private():
        channel, thread, name = place.parent_id, str(place.id), place.parent and place.parent.name
    direct = isinstance(place, discord.DMChannel)
    room = Room(name=name or "", open_to_all=True, private=_is_private(server, place))
    return Event(
        key="",
        body=Invited(),
        platform=PLATFORM,
        workspace=str(server.id),
        channel=str(channel),
        thread=thread,
        room=Room(direct=True) if direct else room,
        user=user,
    )


def _is_private(server: discord.Guild, place: object) -> bool:
    """Discord's switch for a private channel denies it to @everyone."""
    if isinstance(place, discord.Thread) and not place.is_private():
        place = place.parent
    if not isinstance(place, discord.abc.GuildChannel):
        return True
    everyone = discord.Object(server.id, type=discord.Role)
    return place.overwrites_for(everyone).pair()[1].view_channel


def _scene_of(member: discord.Member, place: discord.abc.Snowflake) -> Scene:
    permissions = member.guild_permissions | (member.resolved_permissions or discord.Permissions())
    profile = Profile(name=member.display_name, role=role_of(permissions))
    return replace(scene_in(member.guild, place, str(member.id)), profile=profile)


def said_in(message: discord.Message, bot_id: int) -> Said | None:
    """None for what cannot be meant for the bot."""
    written = message.type in (discord.MessageType.default, discord.MessageType.reply)
    if not written or message.author.bot or message.webhook_id:
        return None
    # People often pick the role that Discord made for the bot, since it has the same name.
    role = message.guild.self_role if message.guild else None
    names = {bot_id, role.id} if role else {bot_id}
    reference = message.reference if message.type is discord.MessageType.reply else None
    quoted = reference.resolved if reference else None
    # Without the intent, a reply whose author turned the ping off arrives with nothing to answer.
    readable = bool(message.content or message.attachments)
    addressed = (
        message.guild is None
        or any(one.id in names for one in (*message.mentions, *message.role_mentions))
        or (readable and isinstance(quoted, discord.Message) and quoted.author.id == bot_id)
    )
    text = plain(_without_mentions(message.content, *names))
    if not (addressed or text):
        return None
    to_others = not addressed and bool(
        message.mentions or message.role_mentions or message.mention_everyone
    )
    return Said(text, addressed, str(reference.message_id) if reference else None, to_others)


def files_in(message: discord.Message) -> tuple[Attachment, ...]:
    files = ({**file.to_dict(), "title": file.title} for file in message.attachments)
    return tuple(attachment_of(file, str(message.id)) for file in files)


def attachment_of(file: Mapping[str, Any], ref: str) -> Attachment:
    return Attachment(name=_name_of(file), url=file["url"], size_bytes=file["size"], ref=ref)


def _name_of(file: Mapping[str, Any]) -> str:
    """Discord cuts `filename` down to ASCII, so two documents could end up with one name.

    `title` then holds the real name, without its ending.
    """
    name: str = file.get("title") or file["filename"]
    ending = PurePosixPath(file["filename"]).suffix
    return name.removesuffix(ending) + ending


def files_of(picked: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The files of a message picked for a context menu, and of any that it forwards."""
    forwarded = (one["message"] for one in picked.get("message_snapshots") or [])
    return [file for one in (picked, *forwarded) for file in one.get("attachments") or []]


def text_of(picked: Mapping[str, Any]) -> str:
    """The words of a message picked for a context menu: its own, or else what it shows."""
    forwarded = [text_of(one["message"]) for one in picked.get("message_snapshots") or []]
    embeds = picked.get("embeds") or []
    shown = [embed.get("description") or embed.get("title") or "" for embed in embeds]
    return plain(picked.get("content") or "\n".join(forwarded or shown))


# Finding the workspace and channel that an act belongs to, which for a DM takes asking.


@dataclass(frozen=True, slots=True)
class Scenes:
    """Raises Problem for people and places that are not served."""

    gateway: Gateway
    reception: Reception
    dms: bool

    async def of(self, person: Person, place: discord.abc.Snowflake | None) -> Scene:
        if isinstance(place, discord.DMChannel):
            return _scene_of(await self._as_member(person), place)
        if not (place and isinstance(person, discord.Member)):
            raise _not_served("The bot does not work here.")
        if isinstance(place, discord.PartialMessageable):  # It may be a thread that was archived.
            place = await person.guild.fetch_channel(place.id)
        return _scene_of(person, place)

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
                    return _scene_of(member, place)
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


# Discord's markup in what people write, undone.


def plain(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def _without_mentions(text: str, *ids: int) -> str:
    """Drop mentions of these users or roles, with the comma or colon that follows a name."""
    names = "|".join(map(str, ids))
    return re.sub(rf"<@[!&]?(?:{names})>[,:]? ?", "", text)
