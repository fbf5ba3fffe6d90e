"""What a Slack workspace holds: people, channels, messages and files."""

import html
import itertools
import re
import time
from dataclasses import dataclass, field

TEAM, OTHER_TEAM, BOT_USER, BOT_ID, APP = "T0HOME", "T0OTHER", "U0BOT", "B0BOT", "A0APP"


class SlackError(Exception):
    def __init__(self, error, **details):
        super().__init__(error)
        self.reply = {"ok": False, "error": error, **details}


@dataclass
class Channel:
    id: str
    name: str = ""
    kind: str = "channels"  # As in the scopes' names: channels, groups, im or mpim.
    has_bot: bool = True
    shared: bool = False
    org_shared: bool = False  # With other workspaces of an Enterprise Grid.
    archived: bool = False
    read_only: bool = False
    user: str | None = None  # The other side of a DM.
    absent: set[str] = field(default_factory=set)  # Everyone else is a member.


@dataclass
class Group:
    id: str
    handle: str
    users: list[str]


@dataclass
class File:
    id: str
    name: str
    size: int
    url: str
    content: bytes | None = None
    shared: bool = False
    deleted: bool = False

    @property
    def is_canvas(self):
        return b"quip-canvas-content" in (self.content or b"")

    def as_json(self):
        if self.deleted:
            return {"id": self.id, "mode": "tombstone"}
        if self.is_canvas:  # Its size is not that of the HTML that is sent for it.
            kind = {"mode": "quip", "filetype": "quip", "mimetype": "application/vnd.slack-docs"}
            return {"id": self.id, "title": self.name, "size": 12, "url_private": self.url, **kind}
        names = {"id": self.id, "name": self.name, "title": self.name, "mode": "hosted"}
        return {**names, "size": self.size, "url_private_download": self.url}


@dataclass(eq=False)
class Message:
    channel: str
    ts: str
    user: str
    content: dict  # text, blocks and metadata, as they were sent
    thread: str | None = None
    private_to: str | None = None  # Set for an ephemeral message.
    files: list[File] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)  # Earlier texts, oldest first.
    deleted: bool = False
    posted_at: float = field(default_factory=time.monotonic)
    edited_ts: str | None = None  # by its author
    edited_at: float | None = None
    reactions: set[str] = field(default_factory=set)  # The bot's.

    @property
    def text(self):
        """What a reader sees, without the buttons."""
        blocks = [block for block in self.content.get("blocks", ()) if block["type"] != "actions"]
        return "\n".join(map(words_in, blocks)) or shown(self.content.get("text", ""))

    @property
    def buttons(self):
        return [label for label, _ in self.controls()]

    @property
    def menu(self):
        return [label for label, action in self.controls() if "selected_option" in action]

    @property
    def notified(self):
        """The ids of the people and groups whom posting it, as it is now, would notify."""
        return set(mentions_in(self.content.get("blocks", [])))

    def controls(self):
        """The label of each button and of each entry of a menu, with the action that it sends."""
        found = []
        for block in (b for b in self.content.get("blocks", ()) if b["type"] == "actions"):
            for one in block["elements"]:
                action = {**one, "block_id": block.get("block_id", "auto")}
                options = action.pop("options", ())
                entries = [(o["text"]["text"], action | {"selected_option": o}) for o in options]
                found += entries or [(one["text"]["text"], action)]
        return found

    def as_json(self, all_metadata=False):
        message = {"type": "message", "ts": self.ts, "user": self.user, "text": "", **self.content}
        if "metadata" in message and not all_metadata:
            message["metadata"] = {"event_type": message["metadata"]["event_type"]}
        if self.user == BOT_USER:
            message |= {"bot_id": BOT_ID, "app_id": APP}
        if self.edited_ts:
            message["edited"] = {"user": self.user, "ts": self.edited_ts}
        if self.thread:
            message["thread_ts"] = self.thread
        if self.files:
            message |= {"files": [file.as_json() for file in self.files], "upload": False}
        return message


def shown(mrkdwn):
    return html.unescape(re.sub(r"<(?:[^<>|]*\|)?([^<>]*)>", r"\1", mrkdwn))


def mentions_in(node):
    if isinstance(node, list):
        return [found for each in node for found in mentions_in(each)]
    if not isinstance(node, dict):
        return []
    if node.get("type") == "mrkdwn":
        return re.findall(r"<(?:@|!subteam\^|!)(\w+)", node["text"])
    named = [node[key] for key in ("user_id", "usergroup_id") if key in node]
    return named + mentions_in(list(node.values()))


def words_in(node):
    if node["type"] in ("user", "usergroup"):
        return "@" + node[f"{node['type']}_id"]
    if node["type"] == "mrkdwn":
        return shown(re.sub(r"([*`]|\b_)(\S(?:.*?\S)??)\1", r"\2", node["text"]))
    if isinstance(node.get("text"), str):
        return node["text"]
    inside = [node["text"]] if "text" in node else node.get("elements", [])
    joint = "\n" if node["type"] in ("rich_text", "rich_text_list") else ""
    return joint.join(map(words_in, inside + node.get("fields", []))) or node.get("url", "")


def as_slack_sends(typed):
    """Escape what a person typed and link its addresses. <@U1> and <#C1|name> pass through."""
    pieces = re.split(r"(<[@#!][^<>]+>|<(?:https?://|mailto:)[^<>]+>|https?://[^\s<>]+)", typed)
    for at, piece in enumerate(pieces):
        if at % 2 == 0:
            pieces[at] = html.escape(piece, quote=False)
        elif not piece.startswith("<"):
            pieces[at] = f"<{html.escape(piece, quote=False)}>"
    return "".join(pieces)


class Workspace:
    def __init__(self):
        self.users = {BOT_USER: {"id": BOT_USER, "team_id": TEAM, "name": "bot", "is_bot": True}}
        self.groups = {}
        self.channels = {}
        self.files = {}
        self.posts = []
        self.skipped_seconds = 0  # Add to it to make triggers and response_urls older.
        self._numbers = itertools.count(1)
        self._microseconds = 0

    def now(self):
        return time.monotonic() + self.skipped_seconds

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):08d}"

    def new_ts(self):
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return f"{self._microseconds // 10**6}.{self._microseconds % 10**6:06d}"

    def dm(self, user):
        for channel in self.channels.values():
            if channel.user == user:
                return channel.id
        channel = Channel(self.new_id("D"), kind="im", user=user)
        self.channels[channel.id] = channel
        return channel.id

    def visible(self, channel_id):
        channel = self.channels.get(channel_id)
        if channel is None or not (channel.has_bot or channel.kind == "channels"):
            raise SlackError("channel_not_found")
        return channel

    def joined(self, channel_id):
        if not (channel := self.visible(channel_id)).has_bot:
            raise SlackError("not_in_channel")
        return channel

    def writable(self, channel_id, thread=None):
        if self.visible(channel_id).archived:
            raise SlackError("is_archived")
        if (channel := self.joined(channel_id)).read_only:
            raise SlackError("restricted_action_read_only_channel")
        if thread and not ((root := self.find(channel_id, thread)) and root.thread is None):
            raise SlackError("cannot_reply_to_message")
        return channel

    def history(self, channel_id, *, tombstones=False):
        return [
            post
            for post in self.posts
            if post.channel == channel_id
            and (tombstones or not post.deleted)
            and not post.private_to
        ]

    def find(self, channel_id, ts):
        return next((post for post in self.history(channel_id) if post.ts == ts), None)

    def replies(self, channel_id, ts):
        return [post for post in self.history(channel_id) if post.thread == ts]

    def post(self, channel_id, user, content, **details):
        self.posts.append(Message(channel_id, self.new_ts(), user, content, **details))
        return self.posts[-1]
