"""The Web API methods that the bot calls, with Slack's refusals."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.standins.slack.workspace import BOT_ID, BOT_USER, TEAM, File, Message, SlackError
from tests.standins.slack_rules import check_message, check_view

SPECS = Path(__file__).resolve().parents[4] / "shared/specs/slack/methods"
SCOPE_OF = {
    "chat.delete": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.open": "im:write",
    "files.completeUploadExternal": "files:write",
    "files.delete": "files:write",
    "files.getUploadURLExternal": "files:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "reactions.remove": "reactions:write",
    "usergroups.list": "usergroups:read",
    "usergroups.users.list": "usergroups:read",
    "users.info": "users:read",
    "users.list": "users:read",
}
TOMBSTONE = {"type": "message", "subtype": "tombstone", "user": "USLACKBOT"}
TRIGGER_SECONDS = 3
VIEW_BYTES = 250_000
RESPONSE_URL_SECONDS, RESPONSE_URL_USES = 30 * 60, 5


@dataclass
class Grant:
    """A trigger_id or a response_url."""

    user: str
    channel: str
    given_at: float
    clicked: object = None
    uses: int = 0


@cache
def spec_of(method):
    path = SPECS / f"{method}.json"
    return json.loads(path.read_text()) if path.exists() else None


def check_arguments(method, arguments, as_json):
    """Stricter than Slack, which ignores an argument that it does not know."""
    if spec := spec_of(method):
        missing = set(spec["args"]["required"]) - {"token", *arguments}
        unknown = arguments.keys() - spec["args"]["properties"].keys()
        if missing or unknown or (as_json and not spec.get("json_input_supported")):
            raise SlackError("invalid_arguments", detail=sorted(missing | unknown))
    if any(not isinstance(arguments.get(name, ""), str) for name in ("ts", "thread_ts")):
        raise SlackError("invalid_arguments")


def decoded(value):
    return json.loads(value) if isinstance(value, str) else value


def content_of(arguments):
    if error := check_message(arguments):
        raise SlackError(error)
    content = {name: decoded(arguments[name]) for name in {"blocks", "metadata"} & arguments.keys()}
    if not re.fullmatch(r"[\w-]+", content.get("metadata", {}).get("event_type", "")):
        content.pop("metadata", None)
    return {"text": arguments.get("text", ""), **content}


def has_rich_text(content):
    return any(block["type"] == "rich_text" for block in decoded(content.get("blocks", ())))


class Methods:
    """`chat.postMessage` is served by `chat_postMessage`, and so on."""

    def __init__(self, slack):
        self.slack = slack
        self.workspace = slack.workspace
        self.triggers = {}
        self.response_urls = {}
        self.views = {}
        self.homes = {}  # Each person's Home tab, as a Message that is in no channel.

    def call(self, method, arguments, token, as_json):
        if "." not in method or not (serve := getattr(self, method.replace(".", "_"), None)):
            raise SlackError("unknown_method")
        self.authorize(method, token)
        check_arguments(method, arguments, as_json)
        return {"ok": True, **serve(arguments)}

    def authorize(self, method, token):
        if not token:
            raise SlackError("not_authed")
        if token not in (self.slack.bot_token, self.slack.app_token):
            raise SlackError("invalid_auth")
        if (token == self.slack.app_token) != (method == "apps.connections.open"):
            raise SlackError("not_allowed_token_type")
        if method in SCOPE_OF:
            self.require(SCOPE_OF[method])
        if method.startswith("usergroups.") and not self.slack.paid:
            raise SlackError("plan_upgrade_required")

    def require(self, scope):
        if scope not in self.slack.scopes:
            raise SlackError("missing_scope", needed=scope, provided=",".join(self.slack.scopes))

    def auth_test(self, _):
        names = {"team": "Home", "user": "insightgap", "url": "https://home.slack.example/"}
        return {**names, "team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT_ID}

    def apps_connections_open(self, _):
        return {"url": f"ws{self.slack.url[4:]}/link/{self.slack.courier.new_link()}"}

    def chat_postMessage(self, arguments):
        thread = arguments.get("thread_ts")
        channel = self.workspace.writable(arguments["channel"], thread)
        content = content_of(arguments)
        if not self.slack.keeps_metadata:
            content.pop("metadata", None)
        post = self.workspace.post(channel.id, BOT_USER, content, thread=thread)
        self.slack.echo(post)
        return {"channel": channel.id, "ts": post.ts, "message": post.as_json()}

    def chat_postEphemeral(self, arguments):
        channel = self.workspace.writable(arguments["channel"])
        if arguments["user"] not in self.workspace.users:
            raise SlackError("user_not_in_channel")
        return {"message_ts": self.whisper(channel.id, arguments["user"], arguments).ts}

    def whisper(self, channel, user, arguments):
        thread = arguments.get("thread_ts")
        content = content_of(arguments)
        post = self.workspace.post(channel, BOT_USER, content, thread=thread, private_to=user)
        post.deleted = bool(thread) and not self.workspace.replies(channel, thread)  # Never shown.
        return post

    def respond(self, name, arguments):
        grant = self.response_urls.get(name)
        if grant is None or self.workspace.now() - grant.given_at > RESPONSE_URL_SECONDS:
            raise SlackError("expired_url")
        if grant.uses >= RESPONSE_URL_USES:
            raise SlackError("used_url")
        if grant.clicked and arguments.get("replace_original", True):
            self.rewrite(grant.clicked, arguments)
        elif arguments.get("response_type") == "in_channel":
            self.workspace.post(grant.channel, BOT_USER, content_of(arguments))
        else:
            self.whisper(grant.channel, grant.user, arguments)
        grant.uses += 1
        return {"ok": True}

    def chat_update(self, arguments):
        post = self.own_post(arguments, "cant_update_message")
        if self.workspace.channels[post.channel].archived:
            raise SlackError("is_inactive")
        if self.slack.guards_rich_text and has_rich_text(post.content) > has_rich_text(arguments):
            raise SlackError("block_mismatch")
        self.rewrite(post, arguments)
        return {"channel": post.channel, "ts": post.ts}

    def rewrite(self, post, arguments):
        content = content_of(arguments)
        post.edits.append(post.text)
        post.content |= content
        post.edited_at = time.monotonic()

    def chat_delete(self, arguments):
        self.own_post(arguments, "cant_delete_message").deleted = True
        return {}

    def own_post(self, arguments, error):
        channel = self.workspace.visible(arguments["channel"])
        if not (post := self.workspace.find(channel.id, arguments["ts"])):
            raise SlackError("message_not_found")
        if post.user != BOT_USER:
            raise SlackError(error)
        return post

    def conversations_history(self, arguments):
        posts = self.workspace.history(self.readable(arguments), tombstones=True)
        latest = {post.thread: post.ts for post in posts if post.thread and not post.deleted}
        roots = [p for p in reversed(posts) if not p.thread and (not p.deleted or p.ts in latest)]
        page = self.page(roots, arguments)
        for root in page["messages"]:
            if root["ts"] in latest:
                root |= {"thread_ts": root["ts"], "latest_reply": latest[root["ts"]]}
        return page

    def conversations_replies(self, arguments):
        """The first message leads every page, whatever times were asked for."""
        channel, ts = self.readable(arguments), arguments["ts"]
        posts = self.workspace.history(channel, tombstones=True)
        root = next((post for post in posts if post.ts == ts), None)
        replies = [post for post in posts if post.thread == ts and not post.deleted]
        if not root or (root.deleted and not replies):
            raise SlackError("thread_not_found")
        page = self.page(replies, arguments)
        page["messages"][:0] = self.page([root], {})["messages"]
        return page

    def reactions_add(self, arguments):
        if arguments["name"] in (reactions := self.reactions_on(arguments)):
            raise SlackError("already_reacted")
        reactions.add(arguments["name"])
        return {}

    def reactions_remove(self, arguments):
        if arguments["name"] not in (reactions := self.reactions_on(arguments)):
            raise SlackError("no_reaction")
        reactions.remove(arguments["name"])
        return {}

    def reactions_on(self, arguments):
        channel = self.workspace.joined(arguments["channel"])
        if not (post := self.workspace.find(channel.id, arguments["timestamp"])):
            raise SlackError("message_not_found")
        return post.reactions

    def readable(self, arguments):
        channel = self.workspace.joined(arguments["channel"])
        self.require(f"{channel.kind}:history")
        return channel.id

    def page(self, posts, arguments):
        """Pages are short whatever limit was asked for, as Slack's may be."""
        if not 1 <= (limit := int(arguments.get("limit", 100))) <= 999:
            raise SlackError("invalid_arguments")
        ends = float(arguments.get("oldest", 0)), float(arguments.get("latest", "inf"))
        also = ends if arguments.get("inclusive") in (True, "1", "true") else ()
        posts = [post for post in posts if ends[0] < (at := float(post.ts)) < ends[1] or at in also]
        start = int(arguments.get("cursor") or 0)
        end = start + min(limit, self.slack.page_size)
        all_metadata = arguments.get("include_all_metadata") in (True, "1", "true")
        return {
            "messages": [
                TOMBSTONE | {"ts": post.ts} if post.deleted else post.as_json(all_metadata)
                for post in posts[start:end]
            ],
            "has_more": end < len(posts),
            "response_metadata": {"next_cursor": str(end) if end < len(posts) else ""},
        }

    def conversations_info(self, arguments):
        channel = self.workspace.visible(arguments["channel"])
        self.require(f"{channel.kind}:read")
        info = {"id": channel.id, "is_archived": channel.archived, "is_ext_shared": channel.shared}
        info["is_org_shared"] = channel.org_shared
        if channel.kind == "im":
            return {"channel": {**info, "is_im": True, "user": channel.user}}
        kind = {"is_private": channel.kind != "channels", "is_mpim": channel.kind == "mpim"}
        return {"channel": {**info, **kind, "name": channel.name, "is_member": channel.has_bot}}

    def conversations_open(self, arguments):
        if arguments["users"] not in self.workspace.users:
            raise SlackError("user_not_found")
        return {"channel": {"id": self.workspace.dm(arguments["users"])}}

    def users_info(self, arguments):
        if arguments["user"] not in self.workspace.users:
            raise SlackError("user_not_found")
        return {"user": self.workspace.users[arguments["user"]]}

    def users_list(self, arguments):
        slackbot = {"id": "USLACKBOT", "team_id": TEAM, "name": "slackbot", "is_bot": False}
        own = [user for user in self.workspace.users.values() if user["team_id"] == TEAM]
        return self.page_of_members([slackbot, *own], arguments)

    def conversations_members(self, arguments):
        channel = self.workspace.visible(arguments["channel"])
        self.require(f"{channel.kind}:read")
        everyone = [channel.user, BOT_USER] if channel.user else self.workspace.users
        return self.page_of_members([u for u in everyone if u not in channel.absent], arguments)

    def page_of_members(self, members, arguments):
        start = int(arguments.get("cursor") or 0)
        end = start + min(int(arguments["limit"]), self.slack.page_size)
        cursor = str(end) if end < len(members) else ""
        return {"members": members[start:end], "response_metadata": {"next_cursor": cursor}}

    def usergroups_list(self, _):
        groups = self.workspace.groups.values()
        return {"usergroups": [{"id": group.id, "handle": group.handle} for group in groups]}

    def usergroups_users_list(self, arguments):
        if not (group := self.workspace.groups.get(arguments["usergroup"])):
            raise SlackError("no_such_subteam")
        return {"users": group.users}

    def views_open(self, arguments):
        if not (trigger := self.triggers.get(arguments["trigger_id"])):
            raise SlackError("invalid_trigger_id")
        if trigger.uses:
            raise SlackError("exchanged_trigger_id")
        if self.workspace.now() - trigger.given_at > TRIGGER_SECONDS:
            raise SlackError("expired_trigger_id")
        if error := check_view(arguments["view"]):
            raise SlackError(error)
        trigger.uses += 1
        self.views[trigger.user] = {**decoded(arguments["view"]), "id": self.workspace.new_id("V")}
        return {"view": self.views[trigger.user]}

    def views_publish(self, arguments):
        view, user = decoded(arguments["view"]), arguments["user_id"]
        if not self.slack.has_home_tab:
            raise SlackError("not_enabled")
        if user not in self.workspace.users or view["type"] != "home" or check_view(view):
            raise SlackError("invalid_arguments")
        if len(json.dumps(view, ensure_ascii=False).encode()) > VIEW_BYTES:
            raise SlackError("view_too_large")
        self.homes.setdefault(user, Message("", "", BOT_USER, {}, private_to=user)).content = view
        return {"view": view}

    def users_conversations(self, arguments):
        user, found = arguments["user"], []
        for name in arguments.get("types", "public_channel").split(","):
            kind = {"public_channel": "channels", "private_channel": "groups"}.get(name, name)
            self.require(f"{kind}:read")
            found += [
                {"id": channel.id}
                for channel in self.workspace.channels.values()
                if channel.kind == kind and (channel.has_bot or kind == "channels")
                if user not in channel.absent and channel.user in (None, user)
                if not (channel.archived and arguments.get("exclude_archived"))
            ]
        page = self.page_of_members(found, arguments)
        return {"channels": page.pop("members"), **page}

    def new_file(self, name, size, content=None):
        file_id = self.workspace.new_id("F")
        file = File(file_id, name, size, f"{self.slack.url}/files/{file_id}", content)
        self.workspace.files[file_id] = file
        return file

    def files_getUploadURLExternal(self, arguments):
        if int(arguments["length"]) < 1:
            raise SlackError("invalid_arguments")
        file = self.new_file(arguments["filename"], int(arguments["length"]))
        return {"file_id": file.id, "upload_url": f"{self.slack.url}/upload/{file.id}"}

    def files_completeUploadExternal(self, arguments):
        files = [self.live_file(named["id"]) for named in decoded(arguments["files"])]
        if any(file.shared or file.content is None for file in files):
            raise SlackError("file_not_found")
        if channel := arguments.get("channel_id"):
            thread = arguments.get("thread_ts")
            self.workspace.writable(channel, thread)
            captioned = "blocks" in arguments and self.slack.keeps_metadata
            content = content_of(arguments) if captioned else {}
            self.share_soon(channel, content, thread=thread, files=files)
        for file in files:
            file.shared = True
        return {"files": [{"id": file.id, "title": file.name} for file in files]}

    def share_soon(self, channel, content, **details):
        def share():
            self.slack.echo(self.workspace.post(channel, BOT_USER, content, **details))

        if self.slack.sharing_seconds:
            asyncio.get_running_loop().call_later(self.slack.sharing_seconds, share)
        else:
            share()

    def files_info(self, arguments):
        return {"file": self.live_file(arguments["file"]).as_json()}

    def files_delete(self, arguments):
        self.live_file(arguments["file"]).deleted = True
        return {}

    def live_file(self, file_id):
        if not (file := self.workspace.files.get(file_id)):
            raise SlackError("file_not_found")
        if file.deleted:
            raise SlackError("file_deleted")
        return file
