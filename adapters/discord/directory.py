"""What Discord says about people and channels, asked over REST."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_

from discord import ChannelType, Permissions

from adapters.discord.api import Api, Json
from adapters.discord.refusals import Code, Refused, explained
from core.chat.events import Profile, Role, Room
from core.chat.platform import NotSent, Undeliverable
from core.errors import Problem

CHANNEL = "/channels/{channel_id}"
MEMBER = "/guilds/{guild_id}/members/{user_id}"


def role_of(permissions: Permissions) -> Role:
    return Role.ADMIN if permissions.administrator or permissions.manage_guild else Role.MEMBER


async def profile(api: Api, server_id: str, user: str) -> Profile:
    with _reaching_discord(), explained(about_channel=False):
        try:
            member = await api.get(MEMBER, guild_id=server_id, user_id=user)
        except Refused as refusal:
            if refusal.code not in (Code.UNKNOWN_MEMBER, Code.UNKNOWN_USER):
                raise
            raise Problem(
                "not_found", "That person is not in this server.", "Pick one of its members."
            ) from refusal
        server = await api.get("/guilds/{guild_id}", guild_id=server_id)
    name = member.get("nick") or member["user"].get("global_name") or member["user"]["username"]
    return Profile(name=name, role=role_of(_in_server(server, member)))


async def room(api: Api, server_id: str, channel_id: str) -> Room:
    with _reaching_discord(), explained(about_channel=True):
        channel = await api.get(CHANNEL, channel_id=channel_id)
        if channel["type"] == ChannelType.private.value:
            return Room(direct=True)
        if channel.get("guild_id") != server_id:
            raise Undeliverable(
                "That channel is not in this server.", "Check both ids.", channel_closed=True
            )
        await _check_may_post(api, channel)
    return Room(name=channel["name"], open_to_all=True)


async def _check_may_post(api: Api, channel: Json) -> None:
    in_thread = "thread_metadata" in channel
    ruling = await api.get(CHANNEL, channel_id=channel["parent_id"]) if in_thread else channel
    server = await api.get("/guilds/{guild_id}", guild_id=channel["guild_id"])
    bot = await api.get(MEMBER, guild_id=server["id"], user_id=await api.bot_id())
    granted = _in_channel(server, ruling, bot)
    if not (granted.send_messages_in_threads if in_thread else granted.send_messages):
        raise Undeliverable(
            f"The bot may not post in #{channel['name']}.",
            f"Ask an admin to give its role Send Messages{' in Threads' * in_thread} there.",
            channel_closed=True,
        )


def _in_server(server: Json, member: Json) -> Permissions:
    held = {server["id"], *member["roles"]}  # @everyone has the server's id.
    bits = (int(role["permissions"]) for role in server["roles"] if role["id"] in held)
    granted = Permissions(reduce(or_, bits, 0))
    is_owner = server["owner_id"] == member["user"]["id"]
    return Permissions.all() if is_owner or granted.administrator else granted


def _in_channel(server: Json, channel: Json, member: Json) -> Permissions:
    granted = _in_server(server, member)
    if granted.administrator:
        return granted
    for ids in ([server["id"]], member["roles"], [member["user"]["id"]]):
        layer = [rule for rule in channel.get("permission_overwrites") or [] if rule["id"] in ids]
        granted.value &= ~reduce(or_, (int(rule["deny"]) for rule in layer), 0)
        granted.value |= reduce(or_, (int(rule["allow"]) for rule in layer), 0)
    return granted


@contextmanager
def _reaching_discord() -> Iterator[None]:
    try:
        yield
    except NotSent as error:
        raise Problem("unreachable", "Discord did not answer.", "Try again shortly.") from error
