"""discord.py's messages and interactions as the core's events."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import discord

from adapters.discord.directory import role_of
from adapters.discord.written import plain, without_mentions
from core.chat.events import Attachment, Called, Event, Invited, Pressed, Profile, Room, Said

PLATFORM = "discord"


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """Who acted, and where."""

    workspace: str
    channel: str
    thread: str | None
    room: Room
    user: str
    profile: Profile | None

    def event(
        self,
        key: str,
        body: Said | Called | Pressed | Invited,
        *,
        message: str | None = None,
        attachments: tuple[Attachment, ...] = (),
        ticket: str | None = None,
    ) -> Event:
        return Event(
            key=key,
            platform=PLATFORM,
            workspace=self.workspace,
            channel=self.channel,
            thread=self.thread,
            room=self.room,
            user=self.user,
            profile=self.profile,
            body=body,
            message=message,
            attachments=attachments,
            ticket=ticket,
        )


def scene_of(member: discord.Member, place: discord.abc.Snowflake) -> Scene:
    """A public thread or forum post belongs to its parent. A private thread keeps its own."""
    channel, thread, name = place.id, None, getattr(place, "name", None)
    if isinstance(place, discord.Thread) and not place.is_private():
        channel, thread, name = place.parent_id, str(place.id), place.parent and place.parent.name
    direct = isinstance(place, discord.DMChannel)
    permissions = member.guild_permissions | (member.resolved_permissions or discord.Permissions())
    return Scene(
        workspace=str(member.guild.id),
        channel=str(channel),
        thread=thread,
        room=Room(direct=True) if direct else Room(name=name or "", open_to_all=True),
        user=str(member.id),
        profile=Profile(name=member.display_name, role=role_of(permissions)),
    )


def owners_scene(channel: discord.TextChannel) -> Scene:
    """Discord does not say who invited the bot, so the server's owner stands in."""
    return Scene(
        workspace=str(channel.guild.id),
        channel=str(channel.id),
        thread=None,
        room=Room(name=channel.name, open_to_all=True),
        user=str(channel.guild.owner_id),
        profile=None,
    )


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
    text = plain(without_mentions(message.content, *names))
    if not (addressed or text):
        return None
    return Said(text, addressed, str(reference.message_id) if reference else None)


def files_in(message: discord.Message) -> tuple[Attachment, ...]:
    return tuple(attachment_of(file.to_dict(), str(message.id)) for file in message.attachments)


def attachment_of(file: Mapping[str, Any], ref: str) -> Attachment:
    return Attachment(name=file["filename"], url=file["url"], size_bytes=file["size"], ref=ref)


def text_of(picked: Mapping[str, Any]) -> str:
    """The words of a message picked for a context menu: its own, or else what it shows."""
    forwarded = [text_of(one["message"]) for one in picked.get("message_snapshots") or []]
    embeds = picked.get("embeds") or []
    shown = [embed.get("description") or embed.get("title") or "" for embed in embeds]
    return plain(picked.get("content") or "\n".join(forwarded or shown))
