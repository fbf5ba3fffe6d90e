"""What Discord holds: people, servers, channels, messages and interactions, and their JSON."""

import asyncio
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePosixPath

EPOCH_MS = 1_420_070_400_000
TEXT, DM, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 11, 12, 15
EPHEMERAL, LOADING = 1 << 6, 1 << 7

ADMINISTRATOR, MANAGE_SERVER, VIEW, SEND = 1 << 3, 1 << 5, 1 << 10, 1 << 11
REACT, EMBED, ATTACH, HISTORY = 1 << 6, 1 << 14, 1 << 15, 1 << 16
CREATE_THREADS, SEND_IN_THREADS = 1 << 35, 1 << 38
EVERYTHING = (1 << 51) - 1


class Refusal(Exception):
    def __init__(self, status, code, message, errors=None):
        super().__init__(status, code, message, errors)
        self.status = status
        self.body = {"code": code, "message": message} | ({"errors": errors} if errors else {})


class Clock:
    def __init__(self):
        self.ahead_seconds = 0.0
        self._last_id = 0

    def now(self):
        return time.time() + self.ahead_seconds

    def new_id(self):
        self._last_id = max(self._last_id + 1, (int(self.now() * 1000) - EPOCH_MS) << 22)
        return str(self._last_id)


def created_at(snowflake):
    return ((int(snowflake) >> 22) + EPOCH_MS) / 1000


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@dataclass(eq=False)
class User:
    id: str
    name: str
    bot: bool = False
    takes_dms: bool = True
    blocks_bot: bool = False

    def json(self):
        plain = {"discriminator": "0", "avatar": None, "global_name": None}
        return {"id": self.id, "username": self.name, "bot": self.bot} | plain


@dataclass(eq=False)
class Server:
    """@everyone grants nothing here, so the bot has only what its own role was given."""

    id: str
    name: str
    owner: User
    bot: User
    admin_role: str
    bot_role: str
    bot_permissions: int = 0
    bot_joined_at: float | None = None
    members: dict = field(default_factory=dict)  # User -> role ids
    roles: dict = field(default_factory=dict)  # id -> name, of those that grant nothing
    channels: list = field(default_factory=list)

    @property
    def general(self):
        return self.channels[0]

    def permissions(self, user):
        if user is self.bot:
            return self.bot_permissions
        if user is self.owner:
            return EVERYTHING
        return VIEW | SEND | (MANAGE_SERVER if self.admin_role in self.members[user] else 0)

    def member_json(self, user):
        roles = [self.bot_role] if user is self.bot else self.members[user]
        joined = self.bot_joined_at if user is self.bot else created_at(self.id)
        return {"user": user.json(), "roles": roles, "joined_at": iso(joined), "flags": 0}

    def json(self):
        def role(id, name, permissions):
            colors = {"primary_color": 0, "secondary_color": None, "tertiary_color": None}
            return {"id": id, "name": name, "permissions": str(permissions), "colors": colors}

        managed = {"managed": True, "tags": {"bot_id": self.bot.id}}
        return {
            "id": self.id,
            "name": self.name,
            "owner_id": self.owner.id,
            "system_channel_id": self.general.id,
            "roles": [
                role(self.id, "@everyone", 0),
                role(self.admin_role, "staff", MANAGE_SERVER),
                role(self.bot_role, self.bot.name, self.bot_permissions) | managed,
                *(role(id, name, 0) | {"mentionable": True} for id, name in self.roles.items()),
            ],
        }

    def gateway_json(self):
        active = [channel for channel in self.channels if not channel.archived]
        return self.json() | {
            "member_count": len(self.members) + 1,
            "members": [self.member_json(self.bot)],
            "channels": [channel.json() for channel in active if not channel.parent],
            "threads": [channel.json() for channel in active if channel.parent],
        }


@dataclass(eq=False)
class Channel:
    id: str
    type: int
    name: str = ""
    server: Server | None = field(default=None, repr=False)
    parent: "Channel | None" = field(default=None, repr=False)
    owner: User | None = None  # who started the thread, or the person in a DM
    denied_to_bot: int = 0
    hidden_from: set = field(default_factory=set)
    past_hidden_from: set = field(default_factory=set)
    archived: bool = False
    locked: bool = False
    requires_tag: bool = False
    full_of_threads: bool = False
    last_message_id: str | None = None

    def bot_may(self, permission):
        if not self.server:
            return True
        granted = self.server.bot_permissions & ~(self.parent or self).denied_to_bot
        return self.server.bot_joined_at is not None and granted & permission == permission

    def json(self):
        if self.type == DM:
            return {"id": self.id, "type": DM, "recipients": [self.owner.json()]}
        found = {"id": self.id, "type": self.type, "name": self.name, "guild_id": self.server.id}
        found["last_message_id"] = self.last_message_id
        if not self.parent:
            return found | {"position": 0, "permission_overwrites": self._overwrites()}
        return found | {
            "parent_id": self.parent.id,
            "owner_id": self.owner.id,
            "message_count": 0,
            "member_count": 1,
            "thread_metadata": {
                "archived": self.archived,
                "locked": self.locked,
                "auto_archive_duration": 1440,
                "archive_timestamp": iso(created_at(self.last_message_id or self.id)),
            },
        }

    def _overwrites(self):
        def rule(id, type, allow=0, deny=0):
            return {"id": id, "type": type, "allow": str(allow), "deny": str(deny)}

        def rule_for(user):
            deny = VIEW * (user in self.hidden_from) | HISTORY * (user in self.past_hidden_from)
            return rule(user.id, 1, (VIEW | HISTORY) & ~deny, deny)

        return [
            rule(self.server.bot_role, 0, deny=self.denied_to_bot),
            *map(rule_for, self.server.members),
        ]


@dataclass(eq=False)
class Upload:
    id: str
    name: str
    content: bytes = field(repr=False)
    url: str = field(repr=False)

    def json(self):
        """Discord keeps only the plain ASCII of a name, and then gives the real one as a title."""
        ending = PurePosixPath(self.name).suffix
        stem = self.name.removesuffix(ending)
        kept = re.sub(r"[^\w.-]", "", stem.replace(" ", "_"), flags=re.ASCII) or self.id
        names = {"filename": kept + ending} | ({"title": stem} if kept != stem else {})
        addresses = {"url": self.url, "proxy_url": self.url}
        return {"id": self.id, "size": len(self.content)} | names | addresses


@dataclass(eq=False)
class Post:
    """A message, as people see it: `text`, `buttons`, `files`, `thread`, `private_to`, `edits`."""

    id: str
    channel: Channel
    author: User
    body: dict = field(default_factory=dict)  # content, embeds, components and flags
    uploads: list = field(default_factory=list)
    nonce: str | None = None
    reply_to: "Post | None" = field(default=None, repr=False)
    mentions: list = field(default_factory=list)
    ephemeral_for: User | None = None
    interaction: "Interaction | None" = field(default=None, repr=False)
    edits: int = 0
    reactions: set = field(default_factory=set)  # the bot's
    forwards: "Post | None" = field(default=None, repr=False)
    notified: set = field(default_factory=set)  # the ids of people and roles, when it was posted
    has_thread: Channel | None = field(default=None, repr=False)

    @property
    def text(self):
        """With escapes undone, as a reader sees it. `body` has it as it was sent."""
        lines = [self.body.get("content")]
        for embed in self.body.get("embeds") or []:
            lines += [embed.get("title"), embed.get("description")]
            lines += [f"{one['name']}\n{one['value']}" for one in embed.get("fields", [])]
            lines.append(embed.get("footer", {}).get("text"))
        return re.sub(r"\\([^\w\s]|_)", r"\1", "\n".join(filter(None, lines)))

    @property
    def clicks(self):
        """What Discord sends for each button, and for each entry of a menu."""
        clicks = {}
        for one in (c for row in self.body.get("components") or [] for c in row["components"]):
            data = {"component_type": one["type"], "custom_id": one["custom_id"]}
            entries = {o["label"]: data | {"values": [o["value"]]} for o in one.get("options", ())}
            clicks |= entries or {one["label"]: data}
        return clicks

    @property
    def buttons(self):
        return list(self.clicks)

    @property
    def menu(self):
        return [label for label, data in self.clicks.items() if "values" in data]

    @property
    def files(self):
        return {upload.name: upload.content for upload in self.uploads}

    @property
    def thread(self):
        """The id of the thread that it is in, which is also that of the thread's first message."""
        return self.channel.id if self.channel.parent else None

    @property
    def private_to(self):
        return self.ephemeral_for or (self.channel.owner if self.channel.type == DM else None)

    @property
    def loading(self):
        return bool(self.body.get("flags", 0) & LOADING)

    def json(self, bot, *, readable=False):
        """Unless `readable`, the content is what a bot without the intent gets."""
        readable = readable or self.author is bot or bot in self.mentions or self.channel.type == DM
        found = {
            "id": self.id,
            "channel_id": self.channel.id,
            "type": 19 if self.reply_to else 0,
            "author": self.author.json(),
            "timestamp": iso(created_at(self.id)),
            "edited_timestamp": iso(created_at(self.id)) if self.edits else None,
            "flags": self.body.get("flags", 0),
            "mentions": [user.json() for user in self.mentions],
            "mention_roles": re.findall(r"<@&(\d+)>", self.body.get("content") or ""),
            "content": (self.body.get("content") or "") * readable,
            "embeds": (self.body.get("embeds") or []) * readable,
            "components": (self.body.get("components") or []) * readable,
            "attachments": [upload.json() for upload in self.uploads] * readable,
        }
        if self.has_thread:
            found["thread"] = self.has_thread.json()
        if self.forwards and readable:
            found["message_snapshots"] = [{"message": self.forwards.json(bot, readable=True)}]
        if self.reply_to:
            found["message_reference"] = {
                "channel_id": self.reply_to.channel.id,
                "message_id": self.reply_to.id,
            }
            found["referenced_message"] = self.reply_to.json(bot)
        return found


@dataclass(eq=False)
class Interaction:
    id: str
    token: str
    type: int
    user: User
    channel: Channel
    sent_at: float
    message: Post | None = None  # the one that was pressed
    original: Post | None = None
    response: dict | None = None  # the first one, as the bot gave it
    ack_seconds: float | None = None
    responded: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    async def acknowledged(self):
        """Wait for the first response. False if Discord's three seconds pass without one."""
        try:
            await asyncio.wait_for(self.responded.wait(), 3)
        except TimeoutError:
            return False
        return True
