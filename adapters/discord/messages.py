"""Messages in one Discord channel, be it a text channel, a thread or a DM."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from discord import ChannelType
from discord.utils import snowflake_time, time_snowflake

from adapters.discord.api import Api, Code, Json, Refused
from core.base.chat.platform import Destination, Part, Unfindable, before_posting, ignoring
from core.base.text.plain import shorten

_EPHEMERAL = 1 << 6
_LOADING = 1 << 7

_LINK = re.compile(r"\[((?:\\.|[^\]\\])*)\]\([^)]*\)")
_MARKUP = re.compile(r"\\(.)|^-?#+ |^> |[*`\u200b]|<[@#][!&]?\d+>")

CHANNEL = "/channels/{channel_id}"
_MESSAGES = CHANNEL + "/messages"
MESSAGE = _MESSAGES + "/{message_id}"
PAGE_SIZE = 100
MOST_PAGES = 50
# Discord honours a nonce for "a few minutes".
NONCE_SURELY_HOLDS = timedelta(seconds=60)

MENTION_HINT = "-# Mention me when you write here. Discord shows me no other messages."
FORUMS = (ChannelType.forum.value, ChannelType.media.value)
WITH_THREADS = (ChannelType.text.value, ChannelType.news.value)
GONE = (Code.UNKNOWN_CHANNEL, Code.UNKNOWN_MESSAGE)
MOST_REMEMBERED_THREADS = 10_000

WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
ANSWER = WEBHOOK + "/messages/{message_id}"
ORIGINAL = WEBHOOK + "/messages/@original"
EXPIRED = (Code.UNKNOWN_WEBHOOK, Code.EXPIRED_TOKEN)
SETTLING_SECONDS = (0.0, 0.25)

# Discord's types of first response
REPLY, THINKING, SILENT, UPDATE, SUGGESTIONS, FORM = 4, 5, 6, 7, 8, 9

HOME_MARK = "@"


class PublicMessages:
    """Messages for everyone: in a channel, in a thread, or as a forum post.

    A thread has the id of the message that it began with, and so has a forum post.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._hinted: set[str] = set()

    async def send(self, to: Destination, part: Part, key: str) -> str:
        if thread := to.thread or await self._open_thread(to):
            await self._ask_for_mentions(thread)
            return await post(self._api, thread, part, key)
        if await self.is_forum(to.channel):
            return await self._start_post(to.channel, part)
        return await post(self._api, to.channel, part, key, reply_to=to.under)

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        if not (to.thread or to.under) and await self.is_forum(to.channel):
            return await self._find_post(to, part, since)
        for place in await self._places(to):
            reply_to = to.under if place == to.channel else None
            with ignoring(Code.UNKNOWN_CHANNEL):
                return await _find(self._api, place, part, key, since, reply_to)
        return None

    async def change(self, to: Destination, ref: str, part: Part | None) -> None:
        *others, last = await self._places(to) or [ref]
        for place in others:
            with ignoring(*GONE):
                return await _change(self._api, place, ref, part)
        return await _change(self._api, last, ref, part)

    async def is_forum(self, channel: str) -> bool:
        return await self._api.type_of(channel) in FORUMS

    async def _places(self, to: Destination) -> list[str]:
        """Where a message for `to` may be, likeliest first. None, if it is a post of its own."""
        if to.thread:
            return [to.thread]
        if await self.is_forum(to.channel):
            return [to.under] if to.under else []
        if to.under and await self._api.type_of(to.channel) in WITH_THREADS:
            return [to.under, to.channel]
        return [to.channel]

    async def _open_thread(self, to: Destination) -> str | None:
        """The thread under a message. None where the answer has to be a reply instead."""
        if not to.under or await self.is_forum(to.channel):
            return to.under
        if await self._api.type_of(to.channel) not in WITH_THREADS:
            return None
        try:
            with before_posting():
                await self._start_thread(to.channel, to.under)
        except Refused as refusal:
            # A thread outlives its first message. If there is none, posting to it says so.
            if refusal.reason not in (Code.THREAD_EXISTS, Code.UNKNOWN_MESSAGE):
                return None  # Discord has many codes for "no thread here". A reply may still work.
        return to.under

    async def _start_thread(self, channel: str, ref: str) -> None:
        root = await self._api.get(MESSAGE, channel_id=channel, message_id=ref)
        if not root.get("thread"):
            await self._api.call(
                "POST",
                MESSAGE + "/threads",
                {"name": _thread_name(root), "auto_archive_duration": 1440},
                repeatable=True,
                channel_id=channel,
                message_id=ref,
            )

    async def _ask_for_mentions(self, thread: str) -> None:
        """A message of its own, since the first answer may be progress that is later deleted."""
        if thread in self._hinted or await self._api.reads_content():
            return
        bot = await self._api.bot_id()
        latest = await self._api.get(_MESSAGES, {"limit": 100}, channel_id=thread)
        # Leave out the card that a forum post begins with, and Discord's own notices.
        said = [m for m in latest if m["id"] != thread and (m["content"] or m["embeds"])]
        if not any(message["author"]["id"] == bot for message in said):
            await post(self._api, thread, note(MENTION_HINT), f"hint-{thread}")
        if len(self._hinted) >= MOST_REMEMBERED_THREADS:
            self._hinted.clear()
        self._hinted.add(thread)

    async def _start_post(self, forum: str, part: Part) -> str:
        body = {"name": _thread_name(part.payload), "message": _creation(part)}
        path = CHANNEL + "/threads"
        post = await self._api.call("POST", path, body, files=part.files, channel_id=forum)
        return str(post["id"])

    async def _find_post(self, to: Destination, part: Part, since: datetime) -> str | None:
        """A forum post takes no nonce, so it is known by its first message alone."""
        bot = await self._api.bot_id()
        active = await self._api.get("/guilds/{guild_id}/threads/active", guild_id=to.workspace)
        path = CHANNEL + "/threads/archived/public"
        archived = await self._api.get(path, {"limit": 100}, channel_id=to.channel)
        first_id = _first_id_since(self._api, since)
        for post in active["threads"] + archived["threads"]:
            ref: str = post["id"]
            if (post["parent_id"], post["owner_id"]) != (to.channel, bot) or int(ref) < first_id:
                continue
            with ignoring(*GONE):
                opening = await self._api.get(MESSAGE, channel_id=ref, message_id=ref)
                if _shows(opening, part):
                    return ref
        return None


class PrivateMessages:
    """Messages for one person: through the interaction while its token lives, and else in a DM."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def send(self, to: Destination, part: Part, key: str) -> str:
        if to.ticket:
            with ignoring(*EXPIRED):
                return await Responder(self._api, to.ticket).send(part)
        dm = await self._dm(to)
        return await post(self._api, dm, _carried(part, to, dm), key)

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        if to.ticket:
            with ignoring(*EXPIRED):
                return await Responder(self._api, to.ticket).find(part)
        dm = await self._dm(to)
        return await _find(self._api, dm, _carried(part, to, dm), key, since)

    async def change(self, to: Destination, ref: str, part: Part | None) -> None:
        if to.ticket:
            with ignoring(*EXPIRED, Code.UNKNOWN_MESSAGE):
                return await Responder(self._api, to.ticket).change(ref, part)
        dm = await self._dm(to)
        return await _change(self._api, dm, ref, part and _carried(part, to, dm))

    async def _dm(self, to: Destination) -> str:
        body = {"recipient_id": to.only_for}
        with before_posting():
            dm = await self._api.call("POST", "/users/@me/channels", body, repeatable=True)
        return str(dm["id"])


def button_and_home(custom_id: str) -> tuple[str, int | None]:
    """The core's id for a button and, if it was carried into a DM, the channel it belongs to."""
    button, mark, home = custom_id.rpartition(HOME_MARK)
    return (button, int(home)) if mark and home.isdecimal() else (custom_id, None)


def _carried(part: Part, to: Destination, dm: str) -> Part:
    """A button works only in its own channel, so one that goes into a DM names that channel."""
    if dm == to.channel or not part.payload.get("components"):
        return part

    def marked(button: Json) -> Json:
        return button | {"custom_id": f"{button['custom_id']}{HOME_MARK}{to.channel}"}

    rows = [
        row | {"components": [marked(button) for button in row["components"]]}
        for row in part.payload["components"]
    ]
    return replace(part, payload={**part.payload, "components": rows})


# An interaction's token: the way to answer one person privately, for 15 minutes.


class Responder:
    """Once the token has expired, answers are Refused with one of the EXPIRED codes.

    A ticket is stored with its event, as KIND:APPLICATION:INTERACTION:TOKEN. After a `command` the
    "original" response is ours to fill. After a `click`, or a `choice` in a menu, it is the card.
    """

    def __init__(self, api: Api, ticket: str) -> None:
        self._api = api
        self._kind, self._application, self._interaction, self._token = ticket.split(":", 3)

    async def respond(self, kind: int, data: Json | None = None) -> None:
        """Give the first response, unless it was given or is overdue. Discord takes just one."""
        with ignoring(Code.ALREADY_ACKNOWLEDGED, Code.UNKNOWN_INTERACTION):
            await self._api.call(
                "POST",
                "/interactions/{webhook_id}/{webhook_token}/callback",
                {"type": kind} | ({} if data is None else {"data": data}),
                repeatable=True,
                webhook_id=self._interaction,
                webhook_token=self._token,
            )

    async def acknowledge(self) -> None:
        if self._kind == "command":
            await self.respond(THINKING, {"flags": _EPHEMERAL})
        elif self._kind == "choice":
            # An update of nothing clears the choice, which could not be made again otherwise.
            await self.respond(UPDATE, {})
        else:
            await self.respond(SILENT)

    async def send(self, part: Part) -> str:
        if _is_loading(await self._original()):
            message = await self._call("PATCH", ORIGINAL, _revision(part), part)
        else:
            message = await self._call("POST", WEBHOOK, ephemeral(part), part)
        return str(message["id"])

    async def find(self, part: Part) -> str | None:
        original = await self._original()
        if _is_loading(original):
            return None
        if original and _shows(original, part):
            return str(original["id"])
        raise Unfindable("Discord does not list private follow-ups.")

    async def change(self, ref: str, part: Part | None) -> None:
        method = "PATCH" if part else "DELETE"
        await self._call(method, ANSWER, _revision(part) if part else None, part, message_id=ref)

    async def stop_thinking(self) -> None:
        if self._kind == "command" and _is_loading(await self._original()):
            await self._call("DELETE", ORIGINAL)

    async def _original(self) -> Json | None:
        """A command's own response, if it is still there. Also shows whether the token lives."""
        with before_posting(), ignoring(Code.UNKNOWN_MESSAGE):
            original = await self._acknowledged_original()
            return original if self._kind == "command" else None
        return None

    async def _acknowledged_original(self) -> Any:
        # The token works only once the interaction is acknowledged. A worker can get here before
        # the listener has done that, or after it died, so the worker does it too.
        for pause in SETTLING_SECONDS:
            with ignoring(Code.UNKNOWN_WEBHOOK):
                return await self._call("GET", ORIGINAL)
            await self.acknowledge()
            await asyncio.sleep(pause)
        return await self._call("GET", ORIGINAL)

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        part: Part | None = None,
        message_id: str = "",
    ) -> Any:
        return await self._api.call(
            method,
            path,
            body,
            files=part.files if part else (),
            webhook_id=self._application,
            webhook_token=self._token,
            message_id=message_id,
        )


def _is_loading(original: Json | None) -> bool:
    return bool(original and original.get("flags", 0) & _LOADING)


async def post(api: Api, channel: str, part: Part, key: str, reply_to: str | None = None) -> str:
    body = _creation(part) | {"nonce": key, "enforce_nonce": True}
    if reply_to:
        body["message_reference"] = {"message_id": reply_to, "fail_if_not_exists": False}
    message = await api.call("POST", _MESSAGES, body, files=part.files, channel_id=channel)
    return str(message["id"])


async def _find(
    api: Api, channel: str, part: Part, key: str, since: datetime, reply_to: str | None = None
) -> str | None:
    bot = await api.bot_id()
    alike = []
    async for message in _history(api, channel, _first_id_since(api, since)):
        if message["author"]["id"] != bot:
            continue
        if message.get("nonce") == key:
            return str(message["id"])
        if not message.get("nonce") and _shows(message, part):
            alike.append(int(message["id"]))
    if not alike:
        return None
    if _button_ids(part.payload) or not _nonce_holds(api, min(alike)):
        return str(max(alike))
    # The same words may have been another answer. While the nonce holds, Discord can tell: it
    # gives back the first message if there was one.
    return await post(api, channel, part, key, reply_to)


def _first_id_since(api: Api, since: datetime) -> int:
    """The lowest id that a message sent from `since` on can have, whichever clock is behind."""
    behind = min(timedelta(), api.now() - datetime.now(UTC))
    return time_snowflake(since + behind - timedelta(seconds=2))


def _nonce_holds(api: Api, message_id: int) -> bool:
    return api.now() - snowflake_time(message_id) < NONCE_SURELY_HOLDS


async def _history(api: Api, channel: str, after: int) -> AsyncIterator[Json]:
    for _ in range(MOST_PAGES):
        page = await api.get(_MESSAGES, {"after": after, "limit": PAGE_SIZE}, channel_id=channel)
        for message in page:
            yield message
        if len(page) < PAGE_SIZE:
            return
        after = max(int(message["id"]) for message in page)
    raise Unfindable("Too much has been said in the channel since.")


async def _change(api: Api, channel: str, ref: str, part: Part | None) -> None:
    """Edit it or, with no part, delete it."""

    async def attempt() -> None:
        method, body, files = (
            ("PATCH", _revision(part), part.files) if part else ("DELETE", None, ())
        )
        await api.call(method, MESSAGE, body, files=files, channel_id=channel, message_id=ref)

    with ignoring(Code.THREAD_ARCHIVED):
        return await attempt()
    await api.call("PATCH", CHANNEL, {"archived": False}, channel_id=channel)
    return await attempt()


# A rendered part as the body of a request, and how to know it again in a fetched message.


def note(words: str) -> Part:
    """Our own words, which may hold markup."""
    return Part(payload={"content": words, "allowed_mentions": {"parse": []}})


def _creation(part: Part) -> Json:
    files = [{"id": str(index), "filename": file.name} for index, file in enumerate(part.files)]
    return dict(part.payload) | ({"attachments": files} if files else {})


def ephemeral(part: Part) -> Json:
    return _creation(part) | {"flags": part.payload.get("flags", 0) | _EPHEMERAL}


def _revision(part: Part) -> Json:
    """An edit keeps whatever it does not name."""
    return ({} if part.keeps_files else {"attachments": []}) | _creation(part)


def _button_ids(message: Mapping[str, Any]) -> list[str]:
    rows = message.get("components") or []
    return [one["custom_id"] for row in rows for one in row["components"] if "custom_id" in one]


def _shows(message: Json, part: Part) -> bool:
    """Whether the message could be this part. Button ids are unique, so they settle it."""
    if ids := _button_ids(part.payload):
        return _button_ids(message) == ids
    sizes = [attachment["size"] for attachment in message.get("attachments") or []]
    return _texts(message) == _texts(part.payload) and sizes == [len(f.content) for f in part.files]


def _thread_name(message: Mapping[str, Any]) -> str:
    lines = (line for text in _texts(message) for line in text.splitlines())
    plain = (_MARKUP.sub(lambda found: found[1] or "", _LINK.sub(r"\1", line)) for line in lines)
    name = shorten(next((line for line in plain if line.strip()), "insightgap"), 90)
    # The limit is 100, and an emoji may count twice.
    return name if len(name.encode("utf-16-le")) <= 200 else shorten(name, 50)


def _texts(message: Mapping[str, Any]) -> list[str]:
    texts = [message.get("content")]
    for embed in message.get("embeds") or []:
        if embed.get("type", "rich") == "rich":  # The others are previews that Discord added.
            texts += [embed.get("title"), embed.get("description")]
            texts += [field["value"] for field in embed.get("fields") or []]
            texts.append((embed.get("footer") or {}).get("text"))
    return [text.strip() for text in texts if text and text.strip()]
