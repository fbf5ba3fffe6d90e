"""What Slack says about people and channels."""

from adapters.slack.api import Api, Identity, Json
from adapters.slack.refusals import Refused, refusal
from core.chat.events import Profile, Role, Room


async def profile(api: Api, user_id: str) -> Profile:
    try:
        user = (await api.call(api.web.users_info(user=user_id)))["user"]
    except Refused as refused:
        if refused.error != "user_not_visible":
            raise
        return Profile(name=user_id, role=Role.MEMBER, guest=True)
    names = user.get("profile", {})
    guest = not _is_full_member(user, await api.identity())
    return Profile(
        name=names.get("display_name") or names.get("real_name") or user.get("name") or user_id,
        # An outside member's admin flags are about their own workspace.
        role=Role.MEMBER if guest else _role(user),
        guest=guest,
        zone=user.get("tz") or None,
    )


def _is_full_member(user: Json, bot: Identity) -> bool:
    if any(map(user.get, ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted"))):
        return False
    # On Enterprise Grid `team_id` names only one of a person's workspaces.
    return bot.team in (user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ()))


def _role(user: Json) -> Role:
    runs_it = any(map(user.get, ("is_admin", "is_owner", "is_primary_owner")))
    return Role.ADMIN if runs_it else Role.MANAGER


async def room(api: Api, channel_id: str) -> Room:
    channel = (await api.call(api.web.conversations_info(channel=channel_id)))["channel"]
    if channel.get("is_archived"):
        raise refusal("is_archived")
    shared = bool(channel.get("is_ext_shared") or channel.get("is_pending_ext_shared"))
    if channel.get("is_im"):
        # A guest must not reach the whole workspace's documents by asking in private.
        guest = "user" in channel and (await profile(api, channel["user"])).guest
        return Room(direct=True, outsiders=shared or guest)
    if not channel.get("is_member", True):
        raise refusal("not_in_channel")
    return Room(name=channel.get("name", ""), outsiders=shared)
