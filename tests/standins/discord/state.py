"""Changes to what Discord holds, each announced on the gateway as Discord would."""

import base64
import secrets
from urllib.parse import quote

from tests.standins.discord import world
from tests.standins.discord.gateway import (
    DIRECT_MESSAGES,
    GUILD_MESSAGES,
    GUILDS,
    MESSAGE_CONTENT,
    Gateway,
)
from tests.standins.discord.world import Channel, Clock, Post, Server, Upload, User

USUAL_PERMISSIONS = (
    world.VIEW
    | world.SEND
    | world.REACT
    | world.EMBED
    | world.ATTACH
    | world.HISTORY
    | world.CREATE_THREADS
    | world.SEND_IN_THREADS
)
LONG_AGO_SECONDS = 90 * 86_400
LINK_SECONDS = 86_400


class State:
    def __init__(self):
        self.url = ""
        self.clock = Clock()
        self.bot = User(self.clock.new_id(), "insightgap", bot=True)
        self.token = base64.b64encode(self.bot.id.encode()).decode().rstrip("=") + ".stand.in"
        self.content_intent = False  # the switch in the Developer Portal
        self.interactions_endpoint_url = None
        self.gateway = Gateway(self)
        self.commands, self.servers = [], []
        self.users, self.channels, self.posts, self.nonces = {}, {}, {}, {}
        self.interactions, self.uploads, self.events = {}, {}, {}
        self.server = self.add_server("Acme")

    @property
    def joined(self):
        return [server for server in self.servers if server.bot_joined_at is not None]

    def add_server(self, name, *, with_bot=True):
        """It has an `owner` and a channel `general`, which is also its system channel."""
        new_id, owner = self.clock.new_id, User(self.clock.new_id(), "owner")
        server = Server(new_id(), name, owner, self.bot, new_id(), new_id(), members={owner: []})
        self.users[owner.id] = owner
        self.servers.append(server)
        self.add_channel("general", server)
        if with_bot:
            self.join(server, USUAL_PERMISSIONS, self.clock.now() - LONG_AGO_SECONDS)
        return server

    def join(self, server, permissions, at):
        server.bot_permissions, server.bot_joined_at = permissions, at
        self.gateway.dispatch("GUILD_CREATE", server.gateway_json(), GUILDS)

    def add_user(self, name, server=None, *, admin=False, bot=False, takes_dms=True):
        """An admin has Manage Server."""
        user, server = User(self.clock.new_id(), name, bot, takes_dms), server or self.server
        self.users[user.id] = user
        server.members[user] = [server.admin_role] * admin
        for channel in server.channels:
            self.announce_channel(channel)
        return user

    def add_role(self, name, *users):
        role = self.clock.new_id()
        self.server.roles[role] = name
        for user in users:
            self.server.members[user].append(role)
        return role

    def add_channel(self, name, server=None, *, forum=False):
        kind = world.FORUM if forum else world.TEXT
        return self._added(Channel(self.clock.new_id(), kind, name, server or self.server))

    def add_thread(self, parent, owner, name, *, private=False, id=None):
        kind = world.PRIVATE_THREAD if private else world.PUBLIC_THREAD
        id = id or self.clock.new_id()
        return self._added(Channel(id, kind, name, parent.server, parent, owner))

    def thread_under(self, post, owner, name="talk"):
        if post.id == post.channel.id:  # the first message of a forum post
            return post.channel
        post.has_thread = post.has_thread or self.add_thread(post.channel, owner, name, id=post.id)
        return post.has_thread

    def dm(self, user):
        for channel in self.channels.values():
            if channel.type == world.DM and channel.owner is user:
                return channel
        channel = Channel(self.clock.new_id(), world.DM, owner=user)
        return self.channels.setdefault(channel.id, channel)

    def _added(self, channel):
        self.channels[channel.id] = channel
        channel.server.channels.append(channel)
        self.announce_channel(channel, "CREATE")
        return channel

    def announce_channel(self, channel, change="UPDATE"):
        if channel.server.bot_joined_at is not None:
            name = f"{'THREAD' if channel.parent else 'CHANNEL'}_{change}"
            self.gateway.dispatch(name, channel.json(), GUILDS)

    def reopen(self, thread):
        thread.archived = False
        self.announce_channel(thread)

    def uploaded(self, files):
        uploads = []
        for name, content in files:
            id, expiry = self.clock.new_id(), int(self.clock.now() + LINK_SECONDS)
            url = (
                f"{self.url}/attachments/{id}/{quote(name)}?ex={expiry:x}&hm={secrets.token_hex(4)}"
            )
            uploads.append(self.uploads.setdefault(id, Upload(id, name, content, url)))
        return uploads

    def publish(self, channel, author, body, files, *, id=None, **more):
        post = Post(id or self.clock.new_id(), channel, author, body, self.uploaded(files), **more)
        self.posts[post.id] = post
        if post.nonce:
            self.nonces[post.nonce] = post
        if not post.ephemeral_for:
            channel.last_message_id = post.id
            if channel.archived:
                self.reopen(channel)
            self.events[post] = self._announce_post("MESSAGE_CREATE", post)
        return post

    def announce_edit(self, post):
        if not post.ephemeral_for:
            self._announce_post("MESSAGE_UPDATE", post)

    def erase(self, post):
        del self.posts[post.id]
        for upload in post.uploads:
            del self.uploads[upload.id]
        self._announce_in(post.channel, "MESSAGE_DELETE", lambda _: {"id": post.id})

    def _announce_post(self, name, post):
        def data(intents):
            found = post.json(self.bot, readable=bool(intents & MESSAGE_CONTENT))
            server = post.channel.server
            return found | ({"member": server.member_json(post.author)} if server else {})

        return self._announce_in(post.channel, name, data)

    def _announce_in(self, channel, name, data):
        place = {"channel_id": channel.id} | (
            {"guild_id": channel.server.id} if channel.server else {}
        )
        intent = GUILD_MESSAGES if channel.server else DIRECT_MESSAGES
        event = (name, lambda intents: data(intents) | place, intent)
        if channel.bot_may(world.VIEW):
            self.gateway.dispatch(*event)
        return event
