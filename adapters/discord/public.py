"""Messages for everyone: in a channel, in a thread, or as a forum post."""

from datetime import datetime

from discord import ChannelType

from adapters.discord import channels, payloads
from adapters.discord.api import Api, before_posting
from adapters.discord.refusals import Code, Refused, ignoring
from core.chat.platform import Destination, Part

MENTION_HINT = "-# Mention me when you write here. Discord shows me no other messages."
FORUMS = (ChannelType.forum.value, ChannelType.media.value)
WITH_THREADS = (ChannelType.text.value, ChannelType.news.value)
GONE = (Code.UNKNOWN_CHANNEL, Code.UNKNOWN_MESSAGE)
MOST_REMEMBERED_THREADS = 10_000


class PublicMessages:
    """A thread has the id of the message that it began with, and so has a forum post."""

    def __init__(self, api: Api, *, message_content: bool) -> None:
        self._api = api
        self._message_content = message_content
        self._types: dict[str, int] = {}
        self._hinted: set[str] = set()

    async def send(self, to: Destination, part: Part, key: str) -> str:
        if thread := to.thread or await self._open_thread(to):
            await self._ask_for_mentions(thread)
            return await channels.post(self._api, thread, part, key)
        if await self.is_forum(to.channel):
            return await self._start_post(to.channel, part)
        return await channels.post(self._api, to.channel, part, key, reply_to=to.under)

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        if not (to.thread or to.under) and await self.is_forum(to.channel):
            return await self._find_post(to, part, since)
        for place in await self._places(to):
            reply_to = to.under if place == to.channel else None
            with ignoring(Code.UNKNOWN_CHANNEL):
                return await channels.find(self._api, place, part, key, since, reply_to)
        return None

    async def edit(self, to: Destination, ref: str, part: Part) -> None:
        *others, last = await self._places(to) or [ref]
        for place in others:
            with ignoring(*GONE):
                return await channels.edit(self._api, place, ref, part)
        return await channels.edit(self._api, last, ref, part)

    async def delete(self, to: Destination, ref: str) -> None:
        for place in await self._places(to) or [ref]:
            with ignoring(*GONE):
                await channels.delete(self._api, place, ref)
                return

    async def is_forum(self, channel: str) -> bool:
        return await self._type(channel) in FORUMS

    async def _type(self, channel: str) -> int:
        if channel not in self._types:
            found = await self._api.get(channels.CHANNEL, channel_id=channel)
            self._types[channel] = found["type"]
        return self._types[channel]

    async def _places(self, to: Destination) -> list[str]:
        """Where a message for `to` may be, likeliest first. None, if it is a post of its own."""
        if to.thread:
            return [to.thread]
        if await self.is_forum(to.channel):
            return [to.under] if to.under else []
        if to.under and await self._type(to.channel) in WITH_THREADS:
            return [to.under, to.channel]
        return [to.channel]

    async def _open_thread(self, to: Destination) -> str | None:
        """The thread under a message. None where the answer has to be a reply instead."""
        if not to.under or await self.is_forum(to.channel):
            return to.under
        if await self._type(to.channel) not in WITH_THREADS:
            return None
        try:
            with before_posting():
                await self._start_thread(to.channel, to.under)
        except Refused as refusal:
            # A thread outlives its first message. If there is none, posting to it says so.
            if refusal.code not in (Code.THREAD_EXISTS, Code.UNKNOWN_MESSAGE):
                return None  # Discord has many codes for "no thread here". A reply may still work.
        return to.under

    async def _start_thread(self, channel: str, ref: str) -> None:
        root = await self._api.get(channels.MESSAGE, channel_id=channel, message_id=ref)
        if not root.get("thread"):
            await self._api.call(
                "POST",
                channels.MESSAGE + "/threads",
                {"name": payloads.thread_name(root), "auto_archive_duration": 1440},
                repeatable=True,
                channel_id=channel,
                message_id=ref,
            )

    async def _ask_for_mentions(self, thread: str) -> None:
        """A message of its own, since the first answer may be progress that is later deleted."""
        if self._message_content or thread in self._hinted:
            return
        bot = await self._api.bot_id()
        latest = await self._api.get(channels.MESSAGES, {"limit": 100}, channel_id=thread)
        # Leave out the card that a forum post begins with, and Discord's own notices.
        said = [m for m in latest if m["id"] != thread and (m["content"] or m["embeds"])]
        if not any(message["author"]["id"] == bot for message in said):
            await channels.post(self._api, thread, payloads.note(MENTION_HINT), f"hint-{thread}")
        if len(self._hinted) >= MOST_REMEMBERED_THREADS:
            self._hinted.clear()
        self._hinted.add(thread)

    async def _start_post(self, forum: str, part: Part) -> str:
        body = {"name": payloads.thread_name(part.payload), "message": payloads.creation(part)}
        path = channels.CHANNEL + "/threads"
        post = await self._api.call("POST", path, body, files=part.files, channel_id=forum)
        return str(post["id"])

    async def _find_post(self, to: Destination, part: Part, since: datetime) -> str | None:
        """A forum post takes no nonce, so it is known by its first message alone."""
        bot = await self._api.bot_id()
        active = await self._api.get("/guilds/{guild_id}/threads/active", guild_id=to.workspace)
        path = channels.CHANNEL + "/threads/archived/public"
        archived = await self._api.get(path, {"limit": 100}, channel_id=to.channel)
        first_id = channels.first_id_since(self._api, since)
        for post in active["threads"] + archived["threads"]:
            ref: str = post["id"]
            if (post["parent_id"], post["owner_id"]) != (to.channel, bot) or int(ref) < first_id:
                continue
            with ignoring(*GONE):
                opening = await self._api.get(channels.MESSAGE, channel_id=ref, message_id=ref)
                if payloads.shows(opening, part):
                    return ref
        return None
