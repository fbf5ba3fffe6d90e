"""A loopback Discord, and the people who use it.

    async with Discord() as discord:
        ana = discord.add_user("ana", admin=True)
        ...  # start a bot, here or in another process, with discord.settings
        await discord.command(ana, "docs add", files={"notes.md": b"..."})
        answer = await discord.expect("notes.md")

`where` is a channel, a thread or `discord.dm(user)`; by default it is `discord.server.general`.
Acts return at once. They raise AssertionError for what Discord's app would not let a person do.
"""

import asyncio
import secrets
import time

from aiohttp import web

from tests.standins.discord import rules, world
from tests.standins.discord.faults import Faults
from tests.standins.discord.rest import FILE_BYTES, Rest
from tests.standins.discord.state import USUAL_PERMISSIONS, State
from tests.standins.discord.world import Interaction, User

COMMAND, CLICK, AUTOCOMPLETE, SUBMISSION = 2, 3, 4, 5


class Discord(State):
    def __init__(self):
        super().__init__()
        self.faults = Faults()
        self.rest = Rest(self)
        self.download_headers = []
        self._last_press = {}

    async def __aenter__(self):
        app = web.Application(client_max_size=100 * 2**20)
        app.add_routes(self.rest.routes())
        app.router.add_get("/gateway", self.gateway.serve)
        app.router.add_get("/gateway/resume", self.gateway.serve_resumed)
        app.router.add_get("/attachments/{id}/{name}", self._download)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_url = f"{self.url}/api/v10"
        self.gateway_url = f"{self.url}/gateway".replace("http", "ws")
        return self

    async def __aexit__(self, *_):
        await self.gateway.drop()
        await self._runner.cleanup()

    @property
    def settings(self):
        return {
            "DISCORD_TOKEN": self.token,
            "DISCORD_API_URL": self.api_url,
            "DISCORD_GATEWAY_URL": self.gateway_url,
        }

    # What people see

    def messages(self, where=None):
        """The bot's messages, oldest first. A channel's include those in its threads."""
        return [
            post
            for post in self.posts.values()
            if post.author is self.bot
            and not post.loading
            and where in (None, post.channel, post.channel.parent)
        ]

    @property
    def thinking(self):
        return [post for post in self.posts.values() if post.loading]

    @property
    def ack_seconds(self):
        return [act.ack_seconds for act in self.interactions.values() if act.response]

    async def until(self, condition, seconds=20):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            seen = [post.text for post in self.messages()]
            assert time.monotonic() < deadline, f"Saw {seen}, refused {self.rest.refusals}"
            await asyncio.sleep(0.01)
        return found

    async def expect(self, words, where=None, seconds=20):
        """Wait for a message of the bot's that holds these words, and give the latest such."""
        found = await self.until(
            lambda: [m for m in self.messages(where) if words in m.text], seconds
        )
        return found[-1]

    # What people do

    async def say(
        self, user, text, *, mention=False, where=None, thread=None, reply_to=None, files=None
    ):
        """`thread` is the message to write under. With `mention`, a reply to the bot pings it."""
        if thread:
            where = self.thread_under(thread, user)
        where = where or (reply_to.channel if reply_to else self.server.general)
        pings_reply = reply_to and reply_to.author is self.bot
        if mention and not pings_reply:
            text = f"<@{self.bot.id}> {text}"
        mentions = [self.bot] * bool(mention or f"<@{self.bot.id}>" in text)
        mentions += [one for one in self.users.values() if f"<@{one.id}>" in text]
        id = None
        if where.type == world.FORUM:
            where = self.add_thread(where, user, "A post")
            id = where.id
        files = (files or {}).items()
        body = {"content": text}
        return self.publish(where, user, body, files, id=id, reply_to=reply_to, mentions=mentions)

    async def edit_message(self, post, text):
        post.body["content"] = text
        post.edits += 1
        self.announce_edit(post)

    async def delete_message(self, post):
        self.erase(post)

    async def command(self, user, name, /, *, where=None, files=None, **options):
        """A User as a value picks that person. `files` has one name and its content."""
        declared = self._options_of(name, where)
        uploads = self.uploaded((files or {}).items())
        slots = [one["name"] for one in declared if one["type"] == rules.ATTACHMENT]
        assert len(uploads) <= len(slots), f"/{name} does not take that many files"
        options |= {slot: upload.id for slot, upload in zip(slots, uploads, strict=False)}
        options = {key: one.id if isinstance(one, User) else one for key, one in options.items()}
        faults = rules.option_faults(declared, options)
        assert not faults, faults
        resolved = {"attachments": {upload.id: upload.json() for upload in uploads}}
        data = _invocation(name, declared, options) | ({"resolved": resolved} if uploads else {})
        return self._interact(COMMAND, user, where, data)

    async def complete(self, user, name, /, *, where=None, **typed):
        """The (value, label) pairs that are offered while one option is being typed."""
        declared = self._options_of(name, where)
        assert all(one.get("autocomplete") for one in declared if one["name"] in typed)
        data = _invocation(name, declared, typed, focused=True)
        act = self._interact(AUTOCOMPLETE, user, where, data)
        assert await act.acknowledged(), "Loading options failed"
        return [(one["value"], one["name"]) for one in act.response["data"]["choices"]]

    async def shortcut(self, user, message, label):
        self._offered(label, rules.MESSAGE_MENU, message.channel)
        resolved = {"messages": {message.id: message.json(self.bot, readable=True)}}
        data = {"type": rules.MESSAGE_MENU, "name": label, "target_id": message.id}
        return self._interact(COMMAND, user, message.channel, data | {"resolved": resolved})

    async def press(self, user, message, label):
        """`label` may be the start of one, such as "Save" for "Save · 2"."""
        ids = message.clicks
        fitting = (
            [ids[label]] if label in ids else [ids[one] for one in ids if one.startswith(label)]
        )
        assert fitting and message.private_to in (None, user), f"No {label} among {message.buttons}"
        data = fitting[0]
        act = self._last_press[user] = self._interact(CLICK, user, message.channel, data, message)
        return act

    async def form(self, user):
        """The modal that the person's last press opened."""
        press = self._last_press[user]
        assert await press.acknowledged() and press.response["type"] == 9, "No form opened"
        return press.response["data"]

    async def submit(self, user, answers):
        """By each input's name or label. Choices are a list, or one value a line."""
        form, press = await self.form(user), self._last_press.pop(user)
        filled = [{"type": 18, "component": _filled(one, answers)} for one in form["components"]]
        data = {"custom_id": form["custom_id"], "components": filled}
        return self._interact(SUBMISSION, user, press.channel, data, press.message)

    async def invite(self, server, permissions=USUAL_PERMISSIONS):
        self.join(server, permissions, self.clock.now())

    async def kick(self, server):
        server.bot_joined_at = None
        self.gateway.dispatch("GUILD_DELETE", {"id": server.id})

    async def archive(self, thread, *, locked=False):
        thread.archived, thread.locked = True, locked
        self.announce_channel(thread)

    async def delete_channel(self, channel):
        del self.channels[channel.id]
        channel.server.channels.remove(channel)
        for post in list(self.posts.values()):
            if post.channel is channel:
                del self.posts[post.id]
        self.announce_channel(channel, "DELETE")

    async def deny(self, channel, permissions):
        channel.denied_to_bot = permissions
        self.announce_channel(channel)

    async def replay(self, act):
        """Send the event for a message or an interaction again."""
        self.gateway.dispatch(*self.events[act])

    def advance(self, seconds):
        self.clock.ahead_seconds += seconds

    def _offered(self, name, kind, where):
        found = [one for one in self.commands if (one["name"], one["type"]) == (name, kind)]
        context = int(bool(where and where.type == world.DM))
        assert found and context in found[0]["contexts"], f"{name} is not offered here"
        return found[0]

    def _options_of(self, name, where):
        first, *rest = name.split()
        command = self._offered(first, rules.SLASH, where)
        for word in rest:
            members = {one["name"]: one for one in command["options"]}
            assert word in members, f"/{name} is not offered"
            command = members[word]
        options = command.get("options", [])
        assert all(one["type"] != rules.SUBCOMMAND for one in options), f"/{name} is a group"
        return options

    def _interact(self, kind, user, where, data, message=None):
        where, token = where or self.server.general, secrets.token_urlsafe(24)
        act = Interaction(self.clock.new_id(), token, kind, user, where, self.clock.now(), message)
        payload = {
            "id": act.id,
            "token": token,
            "type": kind,
            "version": 1,
            "data": data,
            "application_id": self.bot.id,
            "attachment_size_limit": FILE_BYTES,
            "channel_id": where.id,
            "channel": where.json(),
            **({"message": message.json(self.bot)} if message else {}),
        }
        if server := where.server:
            member = server.member_json(user) | {"permissions": str(server.permissions(user))}
            payload |= {"guild_id": server.id, "member": member}
        else:
            payload["user"] = user.json()
        self.interactions[token] = act
        self.events[act] = ("INTERACTION_CREATE", payload)
        self.gateway.dispatch(*self.events[act])
        return act

    async def _download(self, request):
        self.download_headers.append(dict(request.headers))
        upload = self.uploads.get(request.match_info["id"])
        signed = upload and upload.url.endswith(f"?{request.query_string}")
        if not signed or int(request.query["ex"], 16) < self.clock.now():
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=upload.content)


def _invocation(name, declared, values, **more):
    types = {one["name"]: one["type"] for one in declared}
    options = [{"name": key, "type": types[key], "value": values[key]} | more for key in values]
    first, *rest = name.split()
    if rest:
        options = [{"name": rest[0], "type": rules.SUBCOMMAND, "options": options}]
    return {"type": rules.SLASH, "name": first} | ({"options": options} if options else {})


def _filled(labelled, answers):
    one = labelled["component"]
    given = answers.get(one["custom_id"], answers.get(labelled["label"]))
    if "options" not in one:
        answer = {"value": one.get("value", "") if given is None else given}
    elif given is None:
        answer = {"values": [option["value"] for option in one["options"] if option.get("default")]}
    else:
        answer = {"values": given.splitlines() if isinstance(given, str) else list(given)}
        assert set(answer["values"]) <= {option["value"] for option in one["options"]}
    assert any(answer.values()) or not one.get("required"), f"{labelled['label']} is required"
    return {"type": one["type"], "custom_id": one["custom_id"]} | answer
