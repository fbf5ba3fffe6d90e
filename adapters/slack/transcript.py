"""What has been written in a Slack channel."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from adapters.slack import events
from adapters.slack.api import Api, Json
from adapters.slack.directory import SLACKBOT, Directory
from core.base.chat.platform import ignoring
from core.base.chat.transcript import MessagePage, Posted

_PAGE_SIZE = 999
# Slack lists a thread by the time of its first message, so a new reply to an older one is found
# only by looking further back.
_THREADS_LIVE = timedelta(days=14)
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_WRITTEN = (*events.WRITTEN_BY_PEOPLE, "bot_message")


@dataclass(frozen=True, slots=True)
class SlackTranscript:
    api: Api
    directory: Directory
    channel: str

    async def check(self, reader: str | None = None) -> None:
        """Whoever is in a channel sees all of its past, and Slack refuses aloud."""

    async def own_thread(self) -> None:
        return None

    async def page(self, thread: str | None, since: datetime | None, cursor: str) -> MessagePage:
        """The cursor is a message's time, since Slack's own cursors expire."""
        api, window = self.api, {"channel": self.channel, "limit": _PAGE_SIZE}
        if not thread:
            oldest = since and _ts(since - _THREADS_LIVE)
            listing = api.web.conversations_history
            reply = await api.look_up(listing, oldest=oldest, latest=cursor or None, **window)
            return await self._page(reply["messages"], reply.get("has_more"), since, None)
        with ignoring("thread_not_found"):
            oldest = cursor or (since and _ts(since))
            reply = await api.look_up(
                api.web.conversations_replies, ts=thread, oldest=oldest, **window
            )
            return await self._page(reply["messages"], reply.get("has_more"), None, thread)
        return MessagePage()

    async def message(self, thread: str | None, ref: str) -> Posted | None:
        api, only = self.api, {"oldest": ref, "latest": ref, "inclusive": True}
        with ignoring("thread_not_found"):
            reply = await api.look_up(
                api.web.conversations_replies, channel=self.channel, ts=thread or ref, **only
            )
            for message in reply["messages"]:
                if message["ts"] == ref:
                    return await self.posted(message)
        return None

    async def link(self, thread: str | None, ref: str) -> str:
        bot = await self.api.identity()
        within = f"?thread_ts={thread}&cid={self.channel}" if thread else ""
        return f"{bot.url}archives/{self.channel}/p{ref.replace('.', '')}{within}"

    async def mark(self, thread: str | None, ref: str, *, shown: bool) -> None:
        method = self.api.web.reactions_add if shown else self.api.web.reactions_remove
        with ignoring("already_reacted", "no_reaction", "message_not_found"):
            await self.api.look_up(method, channel=self.channel, timestamp=ref, name="eyes")

    async def posted(self, message: Json) -> Posted | None:
        """None for Slack's own notices, and for what a deleted message leaves behind."""
        if message.get("subtype") not in _WRITTEN:
            return None
        bot, ts, user = await self.api.identity(), message["ts"], message.get("user", "")
        thread, text = events.thread_of(ts, message.get("thread_ts")), events.words_of(message)
        by_app = bool(message.get("bot_id")) or user == SLACKBOT
        app = message.get("username") or message.get("bot_profile", {}).get("name") or "An app"
        named = await self.directory.known({*_MENTION.findall(text)} - {bot.user})
        words = _MENTION.sub(lambda at: f"@{named[at[1]].name}" if at[1] in named else at[0], text)
        return Posted(
            ref=ts,
            thread=thread,
            user=user,
            name=app if by_app else (await self.directory.known({user}))[user].name,
            by="bot" if user == bot.user else "app" if by_app else "person",
            to_bot=events.mentions(text, bot.user),
            text=events.plain(words, bot.user),
            at=_time(ts),
            changed_at=_time(message.get("edited", message)["ts"]),
            url=await self.link(thread, ts),
        )

    async def _page(
        self, listed: list[Json], more: object, since: datetime | None, thread: str | None
    ) -> MessagePage:
        def is_recent(ts: str) -> bool:
            return not since or _time(ts) >= since

        found = [await self.posted(each) for each in listed if is_recent(each["ts"])]
        replied = (each for each in listed if "latest_reply" in each and not thread)
        return MessagePage(
            messages=tuple(filter(None, found)),
            threads={
                m["ts"]: _time(m["latest_reply"]) for m in replied if is_recent(m["latest_reply"])
            },
            cursor=listed[-1]["ts"] if more and listed else "",
        )


def _time(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def _ts(moment: datetime) -> str:
    return f"{max(moment.timestamp(), 0):.6f}"
