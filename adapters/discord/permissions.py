"""What a member may do, worked out from roles and overwrites in the order that Discord does."""

from functools import reduce
from operator import or_

from discord import Permissions

from adapters.discord.api import Json
from core.chat.events import Role


def role_of(permissions: Permissions) -> Role:
    return Role.ADMIN if permissions.administrator or permissions.manage_guild else Role.MEMBER


def in_server(server: Json, member: Json) -> Permissions:
    held = {server["id"], *member["roles"]}  # @everyone has the server's id.
    bits = (int(role["permissions"]) for role in server["roles"] if role["id"] in held)
    granted = Permissions(reduce(or_, bits, 0))
    is_owner = server["owner_id"] == member["user"]["id"]
    return Permissions.all() if is_owner or granted.administrator else granted


def in_channel(server: Json, channel: Json, member: Json) -> Permissions:
    granted = in_server(server, member)
    if granted.administrator:
        return granted
    for ids in ([server["id"]], member["roles"], [member["user"]["id"]]):
        layer = [rule for rule in channel.get("permission_overwrites") or [] if rule["id"] in ids]
        granted.value &= ~reduce(or_, (int(rule["deny"]) for rule in layer), 0)
        granted.value |= reduce(or_, (int(rule["allow"]) for rule in layer), 0)
    return granted
