"""What people do on Slack, and what they see. Each act returns after its first delivery."""

import asyncio
import random
import secrets
import time
from dataclasses import dataclass

from tests.standins.slack.delivery import Envelope
from tests.standins.slack.methods import Grant
from tests.standins.slack.workspace import (
    APP,
    BOT_USER,
    OTHER_TEAM,
    TEAM,
    Channel,
    Group,
    Message,
    as_slack_sends,
)

CHANNEL_TYPES = {"channels": "channel", "groups": "group", "im": "im", "mpim": "mpim"}


@dataclass
class Act:
    envelopes: list[Envelope]
    message: Message | None = None  # What the person wrote.

    @property
    def acked(self):
        return any(envelope.acked for envelope in self.envelopes)


async def until(look, seconds=20, otherwise=lambda: ""):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain. {otherwise()}"
        await asyncio.sleep(0.02)
    return found


class People:
    """The people's half of `Slack`. Where no channel is named, it is `self.channel`."""

    def __init__(self, workspace, methods, courier, subscriptions):
        self.workspace = workspace
        self.methods = methods
        self.courier = courier
        self.subscriptions = set(subscriptions)
        self.shortcuts = {"Verify": "verify"}
        self.has_home_tab = True
        self.channel = self.add_channel("general")
        self._order = random.Random(0)

    def install(self, manifest):
        """Know only the scopes, events and shortcuts that this manifest asks for."""
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.subscriptions = set(manifest["settings"]["event_subscriptions"]["bot_events"])
        self.has_home_tab = manifest["features"]["app_home"].get("home_tab_enabled", False)
        shortcuts = manifest["features"].get("shortcuts", ())
        self.shortcuts = {shortcut["name"]: shortcut["callback_id"] for shortcut in shortcuts}

    def add_user(self, name, *, admin=False, guest=False, outside=False, zone="Europe/Berlin"):
        user = self.workspace.new_id("U")
        self.workspace.users[user] = {
            "id": user,
            "team_id": OTHER_TEAM if outside else TEAM,
            "name": name.lower(),
            "profile": {"display_name": "", "real_name": name},
            "tz": zone,
            "is_admin": admin,
            "is_restricted": guest,
        }
        return user

    def add_group(self, handle, *users):
        group = Group(self.workspace.new_id("S"), handle, list(users))
        return self.workspace.groups.setdefault(group.id, group)

    def add_channel(self, name, *, private=False, shared=False, has_bot=True):
        kind = "groups" if private else "channels"
        channel = Channel(self.workspace.new_id("C"), name, kind, has_bot, shared)
        self.workspace.channels[channel.id] = channel
        return channel.id

    def dm(self, user):
        return self.workspace.dm(user)

    def archive(self, channel=None):
        self.workspace.channels[channel or self.channel].archived = True

    def change_id(self):
        """As when a private channel is shared outside. Gives the event, to be announced."""
        room = self.workspace.channels.pop(self.channel)
        old, room.id, room.shared = room.id, self.workspace.new_id("C"), True
        self.workspace.channels[room.id], self.channel = room, room.id
        for post in self.workspace.posts:
            post.channel = room.id if post.channel == old else post.channel
        return {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": room.id}

    def remove_bot(self, channel=None):
        self.workspace.channels[channel or self.channel].has_bot = False

    async def invite(self, user, channel=None):
        room = self.workspace.channels[channel or self.channel]
        room.has_bot, room.archived = True, False
        joined = {"type": "member_joined_channel", "user": BOT_USER, "inviter": user}
        return await self.announce({**joined, "channel": room.id})

    async def command(self, user, text, *, channel=None):
        channel = channel or self.channel
        payload = {"command": "/insightgap", "text": as_slack_sends(text), "api_app_id": APP}
        payload |= {"team_id": TEAM, "channel_id": channel, "user_id": user}
        payload |= self._grants(user, channel)
        return Act([await self.courier.deliver("slash_commands", payload)])

    async def say(self, user, text, *, mention=False, thread=None, files=(), channel=None):
        """`thread` is a message to reply under, and `files` maps names to bytes."""
        room = self.workspace.channels[thread.channel if thread else channel or self.channel]
        text = as_slack_sends(f"<@{BOT_USER}> {text}".strip() if mention else text)
        shared = [self.methods.new_file(n, len(body), body) for n, body in dict(files).items()]
        root = thread and (thread.thread or thread.ts)
        post = self.workspace.post(room.id, user, {"text": text}, thread=root, files=shared)
        events = [self.message_event(post)]
        if f"<@{BOT_USER}>" in text and room.kind != "im":
            events.append(post.as_json() | {"type": "app_mention", "channel": room.id})
            if self._order.random() < 0.5:
                events[-1].pop("files", None)  # Slack does not always repeat them.
            self._order.shuffle(events)
        return Act((await self.announce(*events)).envelopes, post)

    async def edit(self, message, text):
        before = message.as_json()
        message.content["text"], message.edited_ts = as_slack_sends(text), self.workspace.new_ts()
        after = message.as_json()
        events = [self._change(message, "message_changed", previous_message=before, message=after)]
        if f"<@{BOT_USER}>" in text:
            events.append(after | {"type": "app_mention", "channel": message.channel})
        return await self.announce(*events)

    async def delete(self, message):
        before, message.deleted = message.as_json(), True
        details = {"subtype": "message_deleted", "deleted_ts": message.ts}
        if self.workspace.replies(message.channel, message.ts):
            left = {"type": "message", "subtype": "tombstone", "user": "USLACKBOT"}
            details = {"subtype": "message_changed", "message": {**left, "ts": message.ts}}
        return await self.announce(self._change(message, previous_message=before, **details))

    async def delete_file(self, file):
        """`file` is one of a message's `files`."""
        file.deleted = True
        return await self.announce({"type": "file_deleted", "file_id": file.id})

    async def open_home(self, user, tab="home"):
        opened = {"type": "app_home_opened", "user": user, "channel": self.dm(user), "tab": tab}
        return await self.announce(opened)

    async def press(self, user, message, label):
        """The label may be cut short: "Save" also presses "Save 2"."""
        assert message.private_to in (None, user), "This person cannot see that message."
        matching = [one for one in message.controls() if label in one[0]]
        assert matching, f"No {label!r} among {message.buttons}."
        _, action = min(matching, key=lambda one: len(one[0]))
        if (
            message.content.get("type") == "home"
        ):  # No channel, message or response_url comes along.
            return await self._interact(
                "block_actions",
                user,
                actions=[{**action, "action_ts": self.workspace.new_ts()}],
                container={"type": "view", "view_id": "V0HOME"},
                view={**message.content, "id": "V0HOME"},
                trigger_id=self._grants(user, None)["trigger_id"],
            )
        container = {"type": "message", "message_ts": message.ts, "channel_id": message.channel}
        container["is_ephemeral"] = bool(message.private_to)
        if message.thread:
            container["thread_ts"] = message.thread
        return await self._interact(
            "block_actions",
            user,
            actions=[{**action, "action_ts": self.workspace.new_ts()}],
            container=container,
            **self._about(message, user, clicked=message),
        )

    async def form(self, user):
        """The modal that is open for this person."""
        return await until(
            lambda: self.methods.views.get(user), otherwise=lambda: "No form opened."
        )

    async def submit(self, user, answers):
        """Answers go by an input's name or label. Choices are a list, or one a line."""
        view = await self.form(user)
        inputs = [block for block in view["blocks"] if block["type"] == "input"]
        known = {name for block in inputs for name in (block["block_id"], block["label"]["text"])}
        assert answers.keys() <= known, f"The form asks only for {known}."
        values = {
            block["block_id"]: {block["element"]["action_id"]: filled_in(block, answers)}
            for block in inputs
        }
        act = await self._interact(
            "view_submission", user, view=view | {"state": {"values": values}}
        )
        if act.acked and self.methods.views.get(user) is view:
            del self.methods.views[user]
        return act

    async def shortcut(self, user, message, label):
        picked = {"callback_id": self.shortcuts[label], "message_ts": message.ts}
        return await self._interact("message_action", user, **picked, **self._about(message, user))

    async def replay(self, act):
        """Deliver the same payloads again, as Slack does when an acknowledgement gets lost."""
        return all([await self.courier.attempt(envelope) for envelope in act.envelopes])

    def messages(self, channel=None, *, thread=None, containing=""):
        """What the bot has posted and not deleted, oldest first: by default, anywhere."""
        return [
            post
            for post in self.workspace.posts
            if post.user == BOT_USER and not post.deleted and channel in (None, post.channel)
            if thread is None or post.thread == (thread.thread or thread.ts)
            if not containing or containing in post.text
        ]

    async def wait_for(self, containing="", *, channel=None, thread=None, count=1, seconds=20):
        """The `count`th message of the bot that holds these words."""
        found = await until(
            lambda: self.messages(channel, thread=thread, containing=containing)[count - 1 :],
            seconds,
            lambda: f"No {containing!r} in {[post.text for post in self.messages()]}.",
        )
        return found[0]

    async def announce(self, *events):
        """Deliver those of these Events API events that the app would get."""
        wanted = [self._wrapped(event) for event in events if self._subscribed(event)]
        sending = (self.courier.deliver("events_api", payload) for payload in wanted)
        return Act(list(await asyncio.gather(*sending)))

    def message_event(self, post):
        kind = CHANNEL_TYPES[self.workspace.channels[post.channel].kind]
        subtype = {"subtype": "file_share"} if post.files else {}
        return post.as_json() | subtype | {"channel": post.channel, "channel_type": kind}

    def _change(self, post, subtype, **details):
        where = {"channel": post.channel, "ts": self.workspace.new_ts(), "hidden": True}
        where["channel_type"] = CHANNEL_TYPES[self.workspace.channels[post.channel].kind]
        return {"type": "message", "subtype": subtype, **where, **details}

    def _subscribed(self, event):
        room = self.workspace.channels.get(event.get("channel"))
        name = f"message.{room.kind}" if event["type"] == "message" else event["type"]
        return name in self.subscriptions and (room is None or room.has_bot)

    def _wrapped(self, event):
        room = self.workspace.channels.get(event.get("channel"))
        return {
            "type": "event_callback",
            "team_id": self.workspace.users.get(event.get("user"), {}).get("team_id", TEAM),
            "api_app_id": APP,
            "event_id": self.workspace.new_id("Ev"),
            "event_time": int(time.time()),
            "is_ext_shared_channel": bool(room and room.shared),
            "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
            "event": {"event_ts": event.get("ts") or self.workspace.new_ts(), **event},
        }

    def _grants(self, user, channel, clicked=None):
        # As at Slack, no later workspace gives the same one again, which a kept database may hold.
        name, now = secrets.token_hex(8), self.workspace.now()
        self.methods.triggers[name] = Grant(user, channel, now)
        self.methods.response_urls[name] = Grant(user, channel, now, clicked)
        return {"trigger_id": name, "response_url": f"{self.url}/respond/{name}"}

    def _about(self, message, user, clicked=None):
        about = {"channel": {"id": message.channel}, **self._grants(user, message.channel, clicked)}
        if not message.private_to:
            about["message"] = message.as_json()
            if self.workspace.replies(message.channel, message.ts):
                about["message"]["thread_ts"] = message.ts
        return about

    async def _interact(self, kind, user, **details):
        team = self.workspace.users[user]["team_id"]
        who = {"team": {"id": team}, "user": {"id": user, "team_id": team}, "api_app_id": APP}
        return Act([await self.courier.deliver("interactive", {"type": kind, **who, **details})])


def filled_in(block, answers):
    element = block["element"]
    given = answers.get(block["block_id"], answers.get(block["label"]["text"]))
    if element["type"] == "plain_text_input":
        name, value = "value", (element.get("initial_value") if given is None else given) or None
    elif given is None:
        name, value = "selected_options", element.get("initial_options", [])
    else:
        picks = given.splitlines() if isinstance(given, str) else given
        options = [o for o in element["options"] if {o["value"], o["text"]["text"]} & set(picks)]
        assert len(options) == len(picks), f"Not all of {picks} are on offer."
        name, value = "selected_options", options
    assert value or block.get("optional"), f"Slack asks for {block['label']['text']!r} first."
    return {"type": element["type"], name: value}
