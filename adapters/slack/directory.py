"""What Slack says about people and channels."""

import time
from collections.abc import Collection
from typing import NamedTuple

from adapters.slack.api import Api, Identity, Json, refusal
from core.base.chat.events import Profile, Role, Room
from core.base.chat.platform import Group, Roster, ignoring
from core.base.errors import Problem
from core.base.text.plain import shorten

SLACKBOT = "USLACKBOT"
_MOST_MEMBERS = 1000
_ENOUGH_MANAGERS = 100
_PAGE_SIZE = 200
_LARGEST_PAGE = 999
_FEW_PEOPLE = 20  # More are looked up in the list of everyone.
_KNOWN_SECONDS = 3600
_NO_GROUPS = "plan_upgrade_required"  # Free workspaces have none.


class _Known(NamedTuple):
    name: str
    restricted: bool  # A guest, who was let into only some channels.


class Directory:
    """A token is for one workspace, so the methods have no use for its id."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._known: dict[str, _Known] = {}
        self._known_since = time.monotonic()

    async def profile(self, workspace: str, user: str) -> Profile:
        with ignoring("user_not_found"):
            with ignoring("user_not_visible"):
                found = (await self.api.look_up(self.api.web.users_info, user=user))["user"]
                # An outside member's admin flags are about their own workspace.
                guest = not _is_full_member(found, await self.api.identity())
                role = Role.MEMBER if guest else _role(found)
                zone = found.get("tz") or None
                return Profile(name=_known(found).name, role=role, guest=guest, zone=zone)
            return Profile(name=user, role=Role.MEMBER, guest=True)
        cause = "That person is not in this workspace."
        raise Problem("not_found", cause, "Pick one of its members.")

    async def room(self, workspace: str, channel: str) -> Room:
        room = (await self.api.look_up(self.api.web.conversations_info, channel=channel))["channel"]
        if room.get("is_archived"):
            raise refusal("is_archived")
        shared = bool(room.get("is_ext_shared") or room.get("is_pending_ext_shared"))
        if room.get("is_im"):
            # A guest must not reach the whole workspace's documents by asking in private.
            guest = "user" in room and (await self.profile(workspace, room["user"])).guest
            return Room(direct=True, outsiders=shared or guest)
        if not room.get("is_member", True):
            raise refusal("not_in_channel")
        # On Enterprise Grid a channel can span workspaces. Every DM there has this flag, so it is
        # read only for channels.
        return Room(
            name=room.get("name", ""),
            outsiders=shared or bool(room.get("is_org_shared")),
            private=bool(room.get("is_private") or room.get("is_mpim")),
        )

    async def has_guests(self, channel: str) -> bool:
        """Who is in the channel is asked each time, and a newcomer is looked up at once."""
        api = self.api
        pages = api.pages(api.web.conversations_members, channel=channel, limit=_LARGEST_PAGE)
        present = {user async for page in pages for user in page["members"]}
        known = await self.known(present - {(await api.identity()).user})
        return any(each.restricted for each in known.values())

    async def known(self, users: set[str]) -> dict[str, _Known]:
        """Messages and lists of members have only ids, and Slack limits look-ups. So what it says
        of a person is kept for an hour, and only in memory."""
        if time.monotonic() - self._known_since > _KNOWN_SECONDS:
            self._known, self._known_since = {}, time.monotonic()
        api, known = self.api, self._known
        if len(users - known.keys()) > _FEW_PEOPLE:
            async for page in api.pages(api.web.users_list, limit=_LARGEST_PAGE):
                known |= {user["id"]: _known(user) for user in page["members"]}
        for user in users - known.keys():
            with ignoring("user_not_found", "user_not_visible"):
                known[user] = _known((await api.look_up(api.web.users_info, user=user))["user"])
            known.setdefault(user, _Known(user, restricted=True))
        return {user: known[user] for user in users}

    async def direct_channel(self, user: str) -> str:
        opened = await self.api.look_up(self.api.web.conversations_open, users=user)
        return str(opened["channel"]["id"])

    async def channels_of(self, workspace: str, user: str, among: Collection[str]) -> set[str]:
        """Of the private ones, Slack names those that the bot is in too."""
        pages = self.api.pages(
            self.api.web.users_conversations,
            user=user,
            types="public_channel,private_channel,mpim,im",
            exclude_archived=True,
            limit=_LARGEST_PAGE,
        )
        return {channel["id"] async for page in pages for channel in page["channels"]}

    async def members(self, workspace: str, channel: str) -> list[str] | None:
        api, found = self.api, list[str]()
        async for page in api.pages(
            api.web.conversations_members, channel=channel, limit=_PAGE_SIZE
        ):
            found += page["members"]
            if len(found) > _MOST_MEMBERS:
                return None
        bot = (await api.identity()).user
        return [user for user in found if user != bot]

    async def group(self, workspace: str, written: str) -> Group:
        with ignoring(_NO_GROUPS):
            for each in (await self.api.look_up(self.api.web.usergroups_list))["usergroups"]:
                if written.lower() in (each["id"].lower(), each["handle"].lower()):
                    return Group(each["id"], each["handle"])
        raise Problem(
            "not_found",
            f"“{shorten(written, 40)}” is neither a person nor a user group that I know.",
            "Pick them from the list that opens when you type @.",
        )

    async def in_group(self, workspace: str, user: str, group: str) -> bool:
        return user in await self._members_of(group)

    async def others(self, workspace: str, user: str, group: str | None) -> Roster:
        found = await (self._members_of(group) if group else self._managers())
        return Roster(tuple(each for each in found if each != user))

    async def _members_of(self, group: str) -> list[str]:
        with ignoring("no_such_subteam", _NO_GROUPS):
            listed = await self.api.look_up(self.api.web.usergroups_users_list, usergroup=group)
            return list(listed["users"])
        return []

    async def _managers(self) -> list[str]:
        bot, found = await self.api.identity(), list[str]()
        async for page in self.api.pages(self.api.web.users_list, limit=_PAGE_SIZE):
            found += [user["id"] for user in page["members"] if _is_full_member(user, bot)]
            if len(found) > _ENOUGH_MANAGERS:
                break
        return found


def is_direct(channel_id: str) -> bool:
    return channel_id.startswith("D")


def _known(user: Json) -> _Known:
    names = user.get("profile", {})
    name = names.get("display_name") or names.get("real_name") or user.get("name") or user["id"]
    restricted = user.get("is_restricted") or user.get("is_ultra_restricted")
    return _Known(name, bool(restricted and not user.get("deleted")))


def _is_full_member(user: Json, bot: Identity) -> bool:
    if any(map(user.get, ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted"))):
        return False
    if user.get("is_bot") or user["id"] == SLACKBOT:  # Slack does not mark its own.
        return False
    # On Enterprise Grid `team_id` names only one of a person's workspaces.
    return bot.team in (user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ()))


def _role(user: Json) -> Role:
    runs_it = any(map(user.get, ("is_admin", "is_owner", "is_primary_owner")))
    return Role.ADMIN if runs_it else Role.MANAGER
