"""What has been written in a Discord channel and its public threads."""

import re
from dataclasses import dataclass
from datetime import datetime

from discord import ChannelType, MessageType
from discord.utils import snowflake_time

from adapters.discord.api import Api, Code, Json, no_content_intent
from adapters.discord.directory import SERVER, check_history, name_of
from adapters.discord.events import text_of
from adapters.discord.messages import CHANNEL, FORUMS, GONE, MESSAGE, PAGE_SIZE, WITH_THREADS
from core.base.chat.platform import ignoring
from core.base.chat.transcript import MessagePage, Posted

_EYES = MESSAGE + "/reactions/{emoji}/@me"
_ARCHIVED = "archived "  # A cursor among the archived threads. The others are messages' ids.
_NEWEST = str(2**63 - 1)
_WRITTEN = (MessageType.default.value, MessageType.reply.value)
_MENTION = re.compile(r"@(\d+)")


@dataclass(frozen=True, slots=True)
class DiscordTranscript:
    api: Api
    server: str
    channel: str

    async def check(self, reader: str | None = None) -> None:
        """Without the intent or the permission, Discord gives blank messages or none."""
        if await self.api.type_of(self.channel) == ChannelType.private.value:
            return
        await check_history(self.api, self.server, self.channel, reader)
        if not await self.api.reads_content(fresh=True):
            raise no_content_intent()

    async def own_thread(self) -> str | None:
        private = await self.api.type_of(self.channel) == ChannelType.private_thread.value
        return self.channel if private else None

    async def page(self, thread: str | None, since: datetime | None, cursor: str) -> MessagePage:
        """A channel gives its active threads first, then the archived ones, then its messages."""
        if thread:
            with ignoring(Code.UNKNOWN_CHANNEL):
                return await self._messages(thread, since, cursor)
            return MessagePage()
        kind = await self.api.type_of(self.channel)
        if cursor.isdecimal() or kind not in (*WITH_THREADS, *FORUMS):
            return await self._messages(self.channel, since, cursor)
        return await self._threads(since, cursor, then="" if kind in FORUMS else _NEWEST)

    async def message(self, thread: str | None, ref: str) -> Posted | None:
        with ignoring(*GONE):
            found = await self.api.get(MESSAGE, channel_id=thread or self.channel, message_id=ref)
            return self.posted(found, await self.api.bot_id())
        return None

    async def link(self, thread: str | None, ref: str) -> str:
        return self._url(thread or self.channel, ref)

    def _url(self, place: str, ref: str) -> str:
        return f"https://discord.com/channels/{self.server}/{place}/{ref}"

    async def mark(self, thread: str | None, ref: str, *, shown: bool) -> None:
        where = {"channel_id": thread or self.channel, "message_id": ref, "emoji": "\N{EYES}"}
        with ignoring(*GONE):
            verb = "PUT" if shown else "DELETE"
            await self.api.call(verb, _EYES, files=(), query=None, repeatable=True, **where)

    def posted(self, message: Json, bot: str) -> Posted | None:
        """None for Discord's own notices."""
        if message["type"] not in _WRITTEN:
            return None
        ref, place, author = message["id"], message["channel_id"], message["author"]
        named = {each["id"]: name_of(each) for each in message["mentions"]}
        return Posted(
            ref=ref,
            thread=None if place in (self.channel, ref) else place,
            user=author["id"],
            name=name_of(author),
            by="bot" if author["id"] == bot else "app" if author.get("bot") else "person",
            to_bot=bot in named,
            text=_MENTION.sub(lambda tag: f"@{named.get(tag[1], tag[1])}", text_of(message)),
            at=snowflake_time(int(ref)),
            changed_at=datetime.fromisoformat(message["edited_timestamp"] or message["timestamp"]),
            url=self._url(place, ref),
        )

    async def _messages(self, place: str, since: datetime | None, before: str) -> MessagePage:
        query: Json = {"limit": PAGE_SIZE, "before": before or _NEWEST}
        listed = await self.api.get(CHANNEL + "/messages", query, channel_id=place)
        recent = [each for each in listed if not since or snowflake_time(int(each["id"])) >= since]
        bot = await self.api.bot_id()
        found = [self.posted(each, bot) for each in recent]
        if len(recent) == PAGE_SIZE:
            return MessagePage(messages=tuple(filter(None, found)), cursor=recent[-1]["id"])
        if place != self.channel and await self.api.type_of(self.channel) not in FORUMS:
            found.append(await self.message(None, place))  # What the thread began with.
        return MessagePage(messages=tuple(filter(None, found)))

    async def _threads(self, since: datetime | None, cursor: str, then: str) -> MessagePage:
        if not cursor:
            listing = await self.api.get(SERVER + "/threads/active", guild_id=self.server)
            then = _ARCHIVED
        else:
            before = cursor.removeprefix(_ARCHIVED)
            query: Json = {"limit": PAGE_SIZE} | ({"before": before} if before else {})
            path = CHANNEL + "/threads/archived/public"
            listing = await self.api.get(path, query, channel_id=self.channel)
            if listing["has_more"]:
                oldest = listing["threads"][-1]["thread_metadata"]["archive_timestamp"]
                if not since or datetime.fromisoformat(oldest) >= since:
                    then = _ARCHIVED + oldest
        latest = {
            each["id"]: snowflake_time(int(each.get("last_message_id") or each["id"]))
            for each in listing["threads"]
            if each["parent_id"] == self.channel
            and each["type"] != ChannelType.private_thread.value
        }
        threads = {root: at for root, at in latest.items() if not since or at >= since}
        return MessagePage(threads=threads, cursor=then)
