"""Discord's REST API, as far as the bot uses it."""

import asyncio
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from email.utils import formatdate

from aiohttp import web

from tests.standins import discord_rules
from tests.standins.discord import rules, world
from tests.standins.discord.world import EPHEMERAL, LOADING, Refusal

NONCE_SECONDS = 180
TOKEN_SECONDS = 15 * 60
ACK_SECONDS = 3
FILE_BYTES, REQUEST_BYTES = 10 * 2**20, 25 * 2**20
EDITABLE = ("content", "embeds", "components")
CHANNEL = "/channels/{channel_id}"
MESSAGE = CHANNEL + "/messages/{message_id}"
WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
ROUTES = []


def route(method, *paths):
    def register(handler):
        ROUTES.extend((method, path, handler) for path in paths)
        return handler

    return register


@dataclass
class Call:
    ids: dict
    query: dict
    body: object
    files: list  # (name, content)


class Rest:
    def __init__(self, discord):
        self.calls = []  # "METHOD /path"
        self.refusals = []  # (call, body)
        self.posts_per_five_seconds = None  # in one channel. Discord's is about five.
        self.discord = discord
        self._windows = defaultdict(lambda: [0.0, 0])

    def routes(self):
        def bound(path, handler):
            async def serve(request):
                return await self._serve(request, path, handler)

            return serve

        return [web.route(verb, "/api/v10" + path, bound(path, run)) for verb, path, run in ROUTES]

    async def _serve(self, request, path, handler):
        name = f"{request.method} {request.path.removeprefix('/api/v10')}"
        self.calls.append(name)
        call = Call(request.match_info, request.query, *await _read(request))
        fault = self.discord.faults.draw(name)
        kind = fault and fault.kind
        if kind in ("429", "global 429"):
            return self._limited(fault.seconds, everywhere=kind != "429")
        if kind == "slow":
            await asyncio.sleep(fault.seconds)
        if kind != "500 before":
            response = self._answer(request, name, path, handler, call)
        if kind == "dropped" and request.transport:
            request.transport.abort()
        if kind in ("500 before", "500 after"):
            return self._json({"code": 0, "message": "500: Internal Server Error"}, 500)
        return response

    def _answer(self, request, name, path, handler, call):
        headers = {}
        try:
            authorized = request.headers.get("Authorization") == f"Bot {self.discord.token}"
            if not (authorized or "token}" in path):
                raise Refusal(401, 0, "401: Unauthorized")
            sizes = [len(content) for _, content in call.files]
            if max(sizes, default=0) > FILE_BYTES or sum(sizes) > REQUEST_BYTES:
                raise Refusal(413, 40005, "Request entity too large")
            if handler is create_message and self.posts_per_five_seconds:
                left, wait, headers = self._count_post(call.ids["channel_id"])
                if left < 0:
                    return self._limited(wait)
            if call.body is not None:
                rules.refuse(rules.schema_faults(request.method, path, call.body))
            return self._json(handler(self.discord, call), headers=headers)
        except Refusal as refusal:
            self.refusals.append((name, refusal.body))
            return self._json(refusal.body, refusal.status)

    def _count_post(self, channel_id):
        window, now = self._windows[channel_id], self.discord.clock.now()
        if now >= window[0]:
            window[:] = [now + 5, self.posts_per_five_seconds]
        window[1] -= 1
        limit = {"Bucket": "posts", "Limit": self.posts_per_five_seconds, "Remaining": window[1]}
        limit["Reset-After"] = f"{window[0] - now:.3f}"
        return window[1], window[0] - now, {f"X-RateLimit-{k}": str(v) for k, v in limit.items()}

    def _limited(self, seconds, everywhere=False):
        body = {"message": "You are being rate limited.", "retry_after": seconds}
        return self._json(
            body | {"global": everywhere}, 429, {"Retry-After": str(int(seconds) + 1)}
        )

    def _json(self, body, status=200, headers=None):
        dated = {"Date": formatdate(self.discord.clock.now(), usegmt=True), "Via": "1.1 google"}
        if body is None:
            return web.Response(status=204, headers=dated)
        # With a charset in the content type, discord.py would not take it for JSON.
        headers = dated | (headers or {}) | {"Content-Type": "application/json"}
        return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


async def _read(request):
    if request.content_type != "multipart/form-data":
        return await request.json() if request.can_read_body else None, []
    form = await request.post()
    files = []
    for name, upload in form.items():
        if name.startswith("files["):
            with upload.file as file:
                files.append((upload.filename, file.read()))
    return json.loads(form["payload_json"]), files


def _channel(discord, call):
    if not (channel := discord.channels.get(call.ids["channel_id"])):
        raise Refusal(404, 10003, "Unknown Channel")
    if not channel.bot_may(world.VIEW):
        raise Refusal(403, 50001, "Missing Access")
    return channel


def _server(discord, call):
    if server := next((one for one in discord.joined if one.id == call.ids["guild_id"]), None):
        return server
    raise Refusal(404, 10004, "Unknown Guild")


def _post(discord, call):
    channel, post = _channel(discord, call), discord.posts.get(call.ids["message_id"])
    if not post or post.channel is not channel or post.ephemeral_for:
        raise Refusal(404, 10008, "Unknown Message")
    return post


def _own_post(discord, call):
    post = _post(discord, call)
    if post.author is not discord.bot:
        raise Refusal(403, 50005, "Cannot edit a message authored by another user")
    return post


def _need(channel, permission):
    if not channel.bot_may(permission):
        raise Refusal(403, 50013, "Missing Permissions")


def _checked(body, files):
    """The fields that a message keeps."""
    attachments = body.get("attachments") or []
    named = sorted(int(one["id"]) for one in attachments) == list(range(len(files)))
    rules.refuse(
        discord_rules.check_message(body) + ([] if named else ["attachments do not match"])
    )
    assert body.get("allowed_mentions", {}).get("parse") == [], "Discord would ping people"
    kept = {key: body[key] for key in EDITABLE if key in body} | {"flags": body.get("flags", 0)}
    return kept | ({"content": body["content"].strip()} if body.get("content") else {})


def _check_may_post(channel, body, files):
    _need(channel, world.SEND_IN_THREADS if channel.parent else world.SEND)
    _need(channel, world.EMBED * bool(body.get("embeds")) | world.ATTACH * bool(files))
    if channel.locked:
        raise Refusal(403, 160005, "Thread is locked")
    if channel.type == world.DM and channel.owner.blocks_bot:
        raise Refusal(403, 50007, "Cannot send messages to this user")
    if channel.type == world.DM and not channel.owner.takes_dms:
        raise Refusal(
            403, 50278, "Cannot send messages to this user due to having no mutual guilds"
        )


def _edit(discord, post, call):
    changes = _checked(call.body, call.files)
    changes["flags"] = changes["flags"] & ~EPHEMERAL | post.body.get("flags", 0) & EPHEMERAL
    post.edits += not post.loading
    post.body |= changes
    if "attachments" in call.body:
        post.uploads = discord.uploaded(call.files)
    discord.announce_edit(post)
    return post.json(discord.bot)


@route("GET", "/users/@me")
def own_user(discord, call):
    return discord.bot.json()


@route("GET", "/applications/@me", "/oauth2/applications/@me")
def application(discord, call):
    return {
        "id": discord.bot.id,
        "name": discord.bot.name,
        "description": "",
        "icon": None,
        "bot_public": False,
        "bot_require_code_grant": False,
        "verify_key": "0",
        "owner": discord.server.owner.json(),
        "flags": discord.content_intent << 19,
        "interactions_endpoint_url": discord.interactions_endpoint_url,
    }


@route("GET", "/gateway/bot")
def gateway(discord, call):
    limit = {"total": 1000, "remaining": discord.gateway.identifies_left, "max_concurrency": 1}
    limit["reset_after"] = discord.gateway.identifies_reset_seconds * 1000
    return {"url": discord.gateway_url, "shards": 1, "session_start_limit": limit}


@route("GET", "/applications/{application_id}/commands")
def list_commands(discord, call):
    return discord.commands


@route("PUT", "/applications/{application_id}/commands")
def replace_commands(discord, call):
    rules.refuse(rules.command_faults(call.body))
    added = {"application_id": discord.bot.id, "default_member_permissions": None, "nsfw": False}
    discord.commands = [
        {"id": discord.clock.new_id(), "description": ""} | added | _without_defaults(command)
        for command in sorted(call.body, key=lambda command: command["name"])
    ]
    return discord.commands


def _without_defaults(one):
    kept = {key: value for key, value in one.items() if value is not False and value != []}
    if "options" in kept:
        kept["options"] = [_without_defaults(option) for option in kept["options"]]
    return kept


@route("GET", "/users/@me/guilds")
def own_servers(discord, call):
    return [
        {"id": server.id, "name": server.name, "permissions": str(server.bot_permissions)}
        for server in discord.joined
    ]


@route("GET", "/guilds/{guild_id}")
def get_server(discord, call):
    return _server(discord, call).json()


@route("GET", "/guilds/{guild_id}/channels")
def list_channels(discord, call):
    return [one.json() for one in _server(discord, call).channels if not one.parent]


@route("GET", "/guilds/{guild_id}/members/{user_id}")
def get_member(discord, call):
    server = _server(discord, call)
    for user in (*server.members, discord.bot):
        if user.id == call.ids["user_id"]:
            return server.member_json(user)
    raise Refusal(404, 10007, "Unknown Member")


@route("GET", "/guilds/{guild_id}/roles/member-counts")
def count_role_members(discord, call):
    server = _server(discord, call)
    return Counter([server.bot_role, *(role for held in server.members.values() for role in held)])


@route("GET", "/guilds/{guild_id}/threads/active")
def active_threads(discord, call):
    threads = [one for one in _server(discord, call).channels if one.parent and not one.archived]
    return {"threads": [thread.json() for thread in threads], "members": []}


@route("GET", CHANNEL + "/threads/archived/public")
def archived_threads(discord, call):
    parent = _channel(discord, call)
    _need(parent, world.HISTORY)
    limit = int(call.query.get("limit", 50))
    rules.refuse([] if 2 <= limit <= 100 else ["limit"])

    def archived_at(thread):
        return datetime.fromisoformat(thread["thread_metadata"]["archive_timestamp"])

    own = (one for one in parent.server.channels if one.parent is parent and one.archived)
    threads = [one.json() for one in own if one.type == world.PUBLIC_THREAD]
    if before := call.query.get("before"):
        threads = [one for one in threads if archived_at(one) < datetime.fromisoformat(before)]
    threads.sort(key=archived_at, reverse=True)
    return {"threads": threads[:limit], "members": [], "has_more": len(threads) > limit}


@route("POST", "/users/@me/channels")
def open_dm(discord, call):
    if not (user := discord.users.get(call.body["recipient_id"])):
        raise Refusal(400, 50033, "Invalid Recipient(s)")
    return discord.dm(user).json()


@route("GET", CHANNEL)
def get_channel(discord, call):
    return _channel(discord, call).json()


@route("GET", CHANNEL + "/thread-members/{user_id}")
def thread_member(discord, call):
    thread, user = _channel(discord, call), discord.users.get(call.ids["user_id"])
    writers = [post.author for post in discord.posts.values() if post.channel is thread]
    if user not in (thread.owner, *writers):
        raise Refusal(404, 10007, "Unknown Member")
    joined = world.iso(world.created_at(thread.id))
    return {"id": thread.id, "user_id": user.id, "join_timestamp": joined, "flags": 0}


@route("PATCH", CHANNEL)
def unarchive(discord, call):
    thread = _channel(discord, call)
    if thread.locked or call.body != {"archived": False}:
        raise Refusal(403, 50013, "Missing Permissions")
    discord.reopen(thread)
    return thread.json()


@route("GET", CHANNEL + "/messages")
def history(discord, call):
    channel, limit = _channel(discord, call), int(call.query.get("limit", 50))
    rules.refuse([] if 1 <= limit <= 100 else ["limit"])
    posts = [p for p in discord.posts.values() if p.channel is channel and not p.ephemeral_for]
    if "before" in call.query:
        posts = [post for post in posts if int(post.id) < int(call.query["before"])]
    if "after" in call.query:
        posts = [post for post in posts if int(post.id) > int(call.query["after"])][:limit]
    shown = reversed(posts[-limit:]) if channel.bot_may(world.HISTORY) else []
    return [post.json(discord.bot, readable=discord.content_intent) for post in shown]


@route("POST", CHANNEL + "/messages")
def create_message(discord, call):
    channel, body = _channel(discord, call), call.body
    if channel.type == world.FORUM:
        raise Refusal(400, 50008, "Cannot send messages in a non-text channel")
    _check_may_post(channel, body, call.files)
    kept, nonce = _checked(body, call.files), body.get("nonce")
    first = discord.nonces.get(nonce) if body.get("enforce_nonce") else None
    if not first or discord.clock.now() - world.created_at(first.id) > NONCE_SECONDS:
        reply_to = _replied_to(discord, channel, body.get("message_reference"))
        first = discord.publish(
            channel, discord.bot, kept, call.files, reply_to=reply_to, nonce=nonce
        )
        first.notified = _notified(body)
    return first.json(discord.bot) | {"nonce": nonce}


def _notified(body):
    """A mention in an embed notifies nobody."""
    allowed, content = body["allowed_mentions"], body.get("content") or ""
    users = {id for id in allowed.get("users", ()) if f"<@{id}>" in content}
    return users | {id for id in allowed.get("roles", ()) if f"<@&{id}>" in content}


def _replied_to(discord, channel, reference):
    if not reference:
        return None
    if not channel.bot_may(world.HISTORY):
        raise Refusal(400, 160002, "Cannot reply without permission to read message history")
    post = discord.posts.get(reference["message_id"])
    if post and post.channel is channel:
        return post
    return rules.refuse(["Unknown message"] if reference.get("fail_if_not_exists", True) else [])


@route("GET", MESSAGE)
def get_message(discord, call):
    post = _post(discord, call)
    _need(post.channel, world.HISTORY)
    return post.json(discord.bot, readable=discord.content_intent)


@route("PUT", MESSAGE + "/reactions/{emoji_name}/@me")
def add_reaction(discord, call):
    post = _post(discord, call)
    _need(post.channel, world.REACT | world.HISTORY)
    post.reactions.add(call.ids["emoji_name"])


@route("DELETE", MESSAGE + "/reactions/{emoji_name}/@me")
def remove_reaction(discord, call):
    _post(discord, call).reactions.discard(call.ids["emoji_name"])


@route("PATCH", MESSAGE)
def edit_message(discord, call):
    if (post := _own_post(discord, call)).channel.archived:  # Deleting is allowed there.
        raise Refusal(400, 50083, "Thread is archived")
    return _edit(discord, post, call)


@route("DELETE", MESSAGE)
def delete_message(discord, call):
    discord.erase(_own_post(discord, call))


@route("POST", MESSAGE + "/threads")
def start_thread(discord, call):
    post = _post(discord, call)
    if post.channel.type != world.TEXT:
        raise Refusal(400, 50024, "Cannot execute action on this channel type")
    _need(post.channel, world.CREATE_THREADS)
    if post.channel.full_of_threads:
        raise Refusal(400, 160007, "Maximum number of active announcement threads reached")
    if post.has_thread:
        raise Refusal(400, 160004, "A thread has already been created for this message")
    rules.refuse(discord_rules.size("name", call.body["name"].strip(), 1, 100))
    return discord.thread_under(post, discord.bot, call.body["name"]).json()


@route("POST", CHANNEL + "/threads")
def start_forum_post(discord, call):
    forum, body = _channel(discord, call), call.body["message"]
    if forum.type != world.FORUM:
        raise Refusal(400, 50024, "Cannot execute action on this channel type")
    _check_may_post(forum, body, call.files)
    if forum.requires_tag:
        raise Refusal(400, 40067, "A tag is required to create a forum post in this channel")
    rules.refuse(discord_rules.size("name", call.body["name"].strip(), 1, 100))
    kept = _checked(body, call.files)
    thread = discord.add_thread(forum, discord.bot, call.body["name"])
    post = discord.publish(thread, discord.bot, kept, call.files, id=thread.id)
    return thread.json() | {"message": post.json(discord.bot)}


@route("POST", "/interactions/{interaction_id}/{interaction_token}/callback")
def respond(discord, call):
    act = discord.interactions.get(call.ids["interaction_token"])
    if act and act.response:
        raise Refusal(400, 40060, "Interaction has already been acknowledged.")
    seconds = act and discord.clock.now() - act.sent_at
    if not act or act.id != call.ids["interaction_id"] or seconds > ACK_SECONDS:
        raise Refusal(404, 10062, "Unknown interaction")
    kind, data = call.body["type"], call.body.get("data", {})
    allowed = {2: (4, 5, 9), 3: (4, 5, 6, 7, 9), 4: (8,), 5: (4, 5, 6)}[act.type]
    rules.refuse([] if kind in allowed else ["this type of response does not fit"])
    if kind == 4:
        act.original = _answer(discord, act, _checked(data, call.files), call.files)
    elif kind == 5:
        act.original = _answer(discord, act, {"flags": data.get("flags", 0) | LOADING}, [])
    elif kind == 6 or (kind == 7 and not data):
        act.original = act.message
    else:
        check = (
            discord_rules.check_modal if kind == 9 else lambda d: rules.choice_faults(d["choices"])
        )
        rules.refuse(check(data))
    act.response, act.ack_seconds = call.body, seconds
    act.responded.set()


def _answer(discord, act, body, files):
    reader = act.user if body["flags"] & EPHEMERAL else None
    return discord.publish(
        act.channel, discord.bot, body, files, ephemeral_for=reader, interaction=act
    )


def _interaction(discord, call):
    act = discord.interactions.get(call.ids["webhook_token"])
    if not (act and act.response and call.ids["webhook_id"] == discord.bot.id):
        raise Refusal(404, 10015, "Unknown Webhook")
    if discord.clock.now() - act.sent_at > TOKEN_SECONDS:
        raise Refusal(401, 50027, "Invalid Webhook Token")
    return act


def _answered(discord, call):
    act, id = _interaction(discord, call), call.ids.get("message_id")
    post = discord.posts.get(id or (act.original and act.original.id))
    if not post or not (post is act.original or post.interaction is act):
        raise Refusal(404, 10008, "Unknown Message")
    return post


@route("POST", WEBHOOK)
def follow_up(discord, call):
    act = _interaction(discord, call)
    if act.original and act.original.loading and act.original.id in discord.posts:
        return _edit(discord, act.original, call)  # It takes the place of "thinking".
    return _answer(discord, act, _checked(call.body, call.files), call.files).json(discord.bot)


ANSWERS = (WEBHOOK + "/messages/@original", WEBHOOK + "/messages/{message_id}")


@route("GET", *ANSWERS)
def get_answer(discord, call):
    return _answered(discord, call).json(discord.bot)


@route("PATCH", *ANSWERS)
def edit_answer(discord, call):
    return _edit(discord, _answered(discord, call), call)


@route("DELETE", *ANSWERS)
def delete_answer(discord, call):
    discord.erase(_answered(discord, call))
