"""What Discord says about people and channels, asked over REST."""

from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import Any

from discord import ChannelType, Permissions

from adapters.discord.api import Api, Code, Json, Refused, about_channel
from adapters.discord.messages import CHANNEL, MESSAGE
from core.base.chat.events import Profile, Role, Room
from core.base.chat.platform import Group, Roster, Undeliverable, ignoring
from core.base.chat.transcript import HIDDEN_PAST
from core.base.errors import Problem
from core.base.text.plain import shorten

SERVER = "/guilds/{guild_id}"
MEMBER = "/guilds/{guild_id}/members/{user_id}"
_MANY = 100


class Directory:
    def __init__(self, api: Api) -> None:
        self.api = api

    async def profile(self, workspace: str, user: str) -> Profile:
        if user.isdigit():  # INSIGHTGAP_ADMINS may name people of Slack too.
            with ignoring(Code.UNKNOWN_MEMBER, Code.UNKNOWN_USER):
                member = await self._member(workspace, user)
                granted = _in_server(await self.api.get(SERVER, guild_id=workspace), member)
                name = member.get("nick") or name_of(member["user"])
                return Profile(name=name, role=role_of(granted))
        raise Problem("not_found", "That person is not in this server.", "Pick one of its members.")

    async def room(self, workspace: str, channel: str) -> Room:
        with about_channel():
            found = await self.api.get(CHANNEL, channel_id=channel)
            if found["type"] == ChannelType.private.value:
                return Room(direct=True)
            if found.get("guild_id") != workspace:
                raise Undeliverable(
                    "That channel is not in this server.", "Check both ids.", channel_closed=True
                )
            private = await _checked_privacy(self.api, found)
        return Room(name=found["name"], open_to_all=True, private=private)

    async def members(self, workspace: str, channel: str) -> None:
        return None

    async def has_guests(self, channel: str) -> bool:
        return False

    async def group(self, workspace: str, written: str) -> Group:
        server = await self.api.get(SERVER, guild_id=workspace)
        roles = [role for role in server["roles"] if role["id"] != workspace]  # without @everyone
        found = [role for role in roles if written.lower() in (role["id"], role["name"].lower())]
        if len(found) != 1:
            cause = f"“{shorten(written, 40)}” names no one person or role of this server."
            raise Problem("not_found", cause, "Pick them from the list that opens when you type @.")
        (role,) = found
        silent = f"To have @{role['name']} notified, turn on “Allow anyone to @mention this role”."
        return Group(role["id"], role["name"], None if role.get("mentionable") else silent)

    async def in_group(self, workspace: str, user: str, group: str) -> bool:
        return group in (await self._member(workspace, user))["roles"]

    async def others(self, workspace: str, user: str, group: str | None) -> Roster:
        """Listing a role's members takes a privileged intent. Counting them does not."""
        held = (await self._member(workspace, user))["roles"]
        server = await self.api.get(SERVER, guild_id=workspace)
        ids = [group] if group else [role["id"] for role in server["roles"] if _manages(role)]
        counts = (
            await self.api.get(SERVER + "/roles/member-counts", guild_id=workspace) if ids else {}
        )
        counts[workspace] = _MANY  # @everyone is not counted.
        unnamed = sum(max(0, counts.get(each, 0) - (each in held)) for each in ids)
        owner = server["owner_id"]
        return Roster(() if group or owner == user else (owner,), unnamed)

    async def has_file(self, ref: str, places: Collection[str]) -> bool:
        """A file goes by the id of its message."""
        for place in places:
            with ignoring(Code.UNKNOWN_MESSAGE, Code.UNKNOWN_CHANNEL):
                await self.api.get(MESSAGE, channel_id=place, message_id=ref)
                return True
        return False

    async def channels_of(self, workspace: str, user: str, among: Collection[str]) -> set[str]:
        server = await self.api.get(SERVER, guild_id=workspace)
        member = await self._member(workspace, user)
        listed = await self.api.get(SERVER + "/channels", guild_id=workspace)
        seen = {one["id"] for one in listed if in_channel(server, one, member).view_channel}
        unlisted = set(among).difference(one["id"] for one in listed)
        return seen | {id for id in unlisted if await _is_in_unlisted(self.api, id, user, seen)}

    async def _member(self, workspace: str, user: str) -> Any:
        return await self.api.get(MEMBER, guild_id=workspace, user_id=user)


def name_of(user: Json) -> str:
    return str(user.get("global_name") or user["username"])


def _manages(role: Json) -> bool:
    of_a_bot = "bot_id" in (role.get("tags") or {})
    return not of_a_bot and role_of(Permissions(int(role["permissions"]))) is Role.ADMIN


async def _checked_privacy(api: Api, channel: Json) -> bool:
    """Whether it is a private thread, or denied to @everyone. Raises if the bot may not post there."""
    in_thread = "thread_metadata" in channel
    ruling = await api.get(CHANNEL, channel_id=channel["parent_id"]) if in_thread else channel
    server = await api.get(SERVER, guild_id=channel["guild_id"])
    bot = await api.get(MEMBER, guild_id=server["id"], user_id=await api.bot_id())
    granted = in_channel(server, ruling, bot)
    if not (granted.send_messages_in_threads if in_thread else granted.send_messages):
        raise Undeliverable(
            f"The bot may not post in #{channel['name']}.",
            f"Ask an admin to give its role Send Messages{' in Threads' * in_thread} there.",
            channel_closed=True,
        )
    return channel["type"] == ChannelType.private_thread.value or any(
        rule["id"] == server["id"] and Permissions(int(rule["deny"])).view_channel
        for rule in ruling.get("permission_overwrites") or []
    )


async def check_history(api: Api, server_id: str, channel_id: str, reader: str | None) -> None:
    """Whoever lacks Read Message History sees only what is written while they look on."""
    ruling = await api.get(CHANNEL, channel_id=channel_id)
    if "thread_metadata" in ruling:
        ruling = await api.get(CHANNEL, channel_id=ruling["parent_id"])
    server = await api.get(SERVER, guild_id=server_id)
    bot = await api.get(MEMBER, guild_id=server_id, user_id=await api.bot_id())
    if not in_channel(server, ruling, bot).read_message_history:
        raise Undeliverable(
            f"The bot may not read earlier messages in #{ruling['name']}.",
            "Ask an admin to give its role Read Message History there.",
        )
    # Members cannot be listed, so each role and each person with a rule stands for its own.
    roles = [role["id"] for role in server["roles"] if "bot_id" not in (role.get("tags") or {})]
    readers: list[Json] = [{"user": {"id": ""}, "roles": [role]} for role in roles]
    if reader:
        readers.append(await api.get(MEMBER, guild_id=server_id, user_id=reader))
    granted = [in_channel(server, ruling, each) for each in readers]
    denied = (Permissions(int(rule["deny"])) for rule in ruling.get("permission_overwrites") or [])
    if any(each.view_channel and not each.read_message_history for each in granted) or any(
        each.read_message_history and not each.view_channel for each in denied
    ):
        raise Problem(
            HIDDEN_PAST,
            f"Not everyone in #{ruling['name']} may read its earlier messages, so I do not repeat them.",
            "An admin can give them Read Message History there.",
        )


async def _is_in_unlisted(api: Api, channel_id: str, user: str, seen: Collection[str]) -> bool:
    """A DM, a private thread, or a channel that is gone."""
    try:
        channel = await api.get(CHANNEL, channel_id=channel_id)
        if channel.get("parent_id") not in seen:
            return any(each["id"] == user for each in channel.get("recipients", ()))
        await api.get(CHANNEL + "/thread-members/{user_id}", channel_id=channel_id, user_id=user)
    except Refused as refusal:
        if refusal.status not in (403, 404):
            raise
        return False
    return True


# What a member may do, worked out from roles and overwrites in the order that Discord does.


def role_of(permissions: Permissions) -> Role:
    return Role.ADMIN if permissions.administrator or permissions.manage_guild else Role.MEMBER


def _in_server(server: Json, member: Json) -> Permissions:
    held = {server["id"], *member["roles"]}  # @everyone has the server's id.
    bits = (int(role["permissions"]) for role in server["roles"] if role["id"] in held)
    granted = Permissions(reduce(or_, bits, 0))
    is_owner = server["owner_id"] == member["user"]["id"]
    return Permissions.all() if is_owner or granted.administrator else granted


def in_channel(server: Json, channel: Json, member: Json) -> Permissions:
    granted = _in_server(server, member)
    if granted.administrator:
        return granted
    for ids in ([server["id"]], member["roles"], [member["user"]["id"]]):
        layer = [rule for rule in channel.get("permission_overwrites") or [] if rule["id"] in ids]
        granted.value &= ~reduce(or_, (int(rule["deny"]) for rule in layer), 0)
        granted.value |= reduce(or_, (int(rule["allow"]) for rule in layer), 0)
    return granted
