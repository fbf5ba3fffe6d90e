"""Slack as the core sees it: a place to post, edit, look up and fetch.

A ref is a message's `ts` where it can be. The others are `CHANNEL/ts` for a private message that
went to a DM instead, `file:ID` (sharing gives no `ts`), `ephemeral:KEY`, and `home`.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.slack import files
from adapters.slack.api import Api, Json
from adapters.slack.directory import Directory, is_direct
from adapters.slack.render import render, with_rich_text
from adapters.slack.transcript import SlackTranscript
from core.base.chat.events import Attachment
from core.base.chat.message import Button, Message, footnote
from core.base.chat.platform import (
    FILE_POST,
    Destination,
    Part,
    Undeliverable,
    Unfindable,
    before_posting,
    ignoring,
)

EVENT_TYPE = "insightgap_post"
CLOCK_SKEW = timedelta(minutes=5)
PAGE_SIZE = 999
MAX_PAGES = 50

HOME = "home"

_MOST_BLOCKS = 100
_CUT = Message(blocks=(footnote("There is more than fits here."),))

EPHEMERAL = "ephemeral:"
NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}


class SlackPlatform(Directory):
    name = "slack"
    post_interval_seconds = 1.0
    read_interval_seconds = 2.0  # Slack allows about 50 pages a minute.
    sharing_seconds = 5.0  # How long a shared file may take to show in its channel.

    def __init__(self, bot_token: str, api_url: str | None = None) -> None:
        super().__init__(Api(bot_token, api_url))

    async def close(self) -> None:
        await self.api.close()

    def render(self, message: Message, squeeze: int = 0) -> Sequence[Part]:
        if message.place == "home":
            return [_render_home(message, squeeze)]
        return render(message, squeeze)

    async def send(self, to: Destination, part: Part, key: str) -> str:
        if to.only_for is None:
            return await self._post(to, part, key)
        if _is_home(part):
            return await _publish(self.api, to.only_for, to.channel, part)
        if is_direct(to.channel):
            # Refused when the command was typed in a DM between people, which the bot is not in.
            with suppress(Undeliverable):
                return await self._post(to, part, key)
        if _may_be_whispered(to, part) and await self._whisper(to, to.only_for, part):
            return EPHEMERAL + key
        direct = await self._direct(to, to.only_for)
        return _ref_elsewhere(direct, await self._post(direct, part, key))

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        if _is_home(part):
            return None  # Showing it twice does no harm.
        if to.only_for is None:
            return await self._look_up(to, part, key, since)
        if is_direct(to.channel):
            with suppress(Undeliverable):
                return await self._look_up(to, part, key, since)
        if _may_be_whispered(to, part):
            raise Unfindable
        direct = await self._direct(to, to.only_for)
        ref = await self._look_up(direct, part, key, since)
        return ref and _ref_elsewhere(direct, ref)

    async def edit(self, to: Destination, ref: str, part: Part, key: str) -> None:
        if _is_home(part):
            await self.send(to, part, key)
            return
        if ref.startswith((FILE_POST, EPHEMERAL)) or part.files:
            raise Undeliverable(
                "Slack cannot change a file, or a message that only one person sees.",
                "Ask again for a new one.",
            )
        with ignoring("block_mismatch"):
            await self._update(to, ref, part.payload, key)
            return
        await self._update(to, ref, with_rich_text(part.payload), key)

    async def delete(self, to: Destination, ref: str) -> None:
        if ref.startswith((EPHEMERAL, HOME)):
            return  # Slack offers no way, and drops it by itself when the reader reloads.
        with ignoring("message_not_found", "file_not_found", "file_deleted"):
            if ref.startswith(FILE_POST):
                await self.api.call(self.api.web.files_delete(file=ref.removeprefix(FILE_POST)))
            else:
                channel, ts = _locate(to, ref)
                await self.api.call(self.api.web.chat_delete(channel=channel, ts=ts))

    def transcript(self, workspace: str, channel: str) -> SlackTranscript:
        return SlackTranscript(self.api, self, channel)

    async def download(self, attachment: Attachment, limit_bytes: int) -> bytes:
        return await files.download(self.api, attachment, limit_bytes)

    async def has_file(self, ref: str, places: Collection[str]) -> bool:
        return await files.exists(self.api, ref)

    async def _post(self, to: Destination, part: Part, key: str) -> str:
        thread = to.thread or to.under
        if part.files:
            return FILE_POST + await files.upload(self.api, part.files[0], to.channel, thread, key)
        content = _marked({**part.payload, **NO_PREVIEWS}, key)
        posted = await self.api.call(
            self.api.web.chat_postMessage(channel=to.channel, thread_ts=thread, **content)
        )
        return str(posted["ts"])

    async def _update(self, to: Destination, ref: str, payload: Json, key: str) -> None:
        channel, ts = _locate(to, ref)
        # Unlike a post, an edit looks for names and addresses in its text unless told not to.
        content = _marked({**payload, "parse": "none"}, key)
        await self.api.call(self.api.web.chat_update(channel=channel, ts=ts, **content))

    async def _whisper(self, to: Destination, user: str, part: Part) -> bool:
        """Show the part to one person in the channel. False if Slack refuses every way."""
        # `under` is ignored: an ephemeral reply in a thread that has no others is never shown.
        content = {**part.payload, **({"thread_ts": to.thread} if to.thread else {})}
        if to.ticket:
            # Left to itself, the answer to a click replaces the message that was clicked.
            private = {"response_type": "ephemeral", "replace_original": False}
            with suppress(Undeliverable):
                await self.api.respond(to.ticket, content | private | NO_PREVIEWS)
                return True
        with suppress(Undeliverable):
            await self.api.call(
                self.api.web.chat_postEphemeral(channel=to.channel, user=user, **content)
            )
            return True
        return False

    async def _direct(self, to: Destination, user: str) -> Destination:
        with before_posting():
            direct = await self.direct_channel(user)
        return replace(to, channel=direct, thread=None, under=None)

    async def _look_up(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        ref = await self._scan(to, part, key, since)
        if ref is None and part.files:
            await asyncio.sleep(self.sharing_seconds)
            return await self._scan(to, part, key, since)
        return ref

    async def _scan(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        """Among the bot's posts in the thread, or else at the top level, from about `since` on."""
        api, oldest = self.api, f"{(since - CLOCK_SKEW).timestamp():.6f}"
        pages = partial(
            api.pages, channel=to.channel, oldest=oldest, include_all_metadata=True, limit=PAGE_SIZE
        )
        bot = (await api.identity()).user
        if thread := to.thread or to.under:
            # A reply whose root had been deleted may have landed at the top level.
            with ignoring("thread_not_found"):
                return await _ref_in(
                    pages(api.web.conversations_replies, ts=thread), bot, part, key
                )
        return await _ref_in(pages(api.web.conversations_history), bot, part, key)


def _may_be_whispered(to: Destination, part: Part) -> bool:
    return not (part.files or to.as_direct_message)


def _ref_elsewhere(to: Destination, ref: str) -> str:
    return ref if ref.startswith(FILE_POST) else f"{to.channel}/{ref}"


def _locate(to: Destination, ref: str) -> tuple[str, str]:
    channel, _, ts = ref.rpartition("/")
    return channel or to.channel, ts


# Slack has no idempotency key, so every post carries our own, and is looked up by it.


def _marked(payload: Json, key: str) -> dict[str, Any]:
    """The key goes in twice, because Slack drops metadata that it dislikes and still posts."""
    blocks = payload.get("blocks", [])
    return {
        **payload,
        "blocks": [{**blocks[0], "block_id": key}, *blocks[1:]] if blocks else [],
        "metadata": {"event_type": EVENT_TYPE, "event_payload": {"key": key}},
    }


def _carries(message: Json, key: str) -> bool:
    if message.get("metadata", {}).get("event_payload", {}).get("key") == key:
        return True
    return any(block.get("block_id") == key for block in message.get("blocks") or ())


async def _ref_in(
    pages: AsyncIterator[AsyncSlackResponse], bot: str, part: Part, key: str
) -> str | None:
    pages_read = 0
    async for page in pages:
        if (pages_read := pages_read + 1) > MAX_PAGES:
            raise Unfindable
        for post in page["messages"]:
            alike = _carries(post, key) or any(files.shares(post, file) for file in part.files)
            # Anyone in the workspace can read a key, and another app could repeat it.
            if alike and post.get("user", bot) == bot:
                return str(FILE_POST + post["files"][0]["id"] if post.get("files") else post["ts"])
    return None


# The Home tab: a message laid out as a view.


def _render_home(message: Message, squeeze: int = 0) -> Part:
    end = len(message.blocks)
    under = defaultdict[int, list[Button]](list)
    for button in message.buttons:
        under[button.after or end].append(button)
    blocks = [
        block
        for start, stop in pairwise(sorted({0, *under, end}))
        for block in _blocks(
            Message(blocks=message.blocks[start:stop], buttons=tuple(under[stop]), place="private")
        )
    ]
    if len(blocks) > (most := _MOST_BLOCKS >> squeeze):
        blocks[most - 1 :] = _blocks(_CUT)
    return Part(payload={"type": HOME, "blocks": blocks})


def _is_home(part: Part) -> bool:
    return part.payload.get("type") == HOME


async def _publish(api: Api, user: str, direct_channel: str, part: Part) -> str:
    """Safe to repeat. A press in a view names no channel, so the view carries the person's DM."""
    view = {**part.payload, "private_metadata": direct_channel}
    await api.call(api.web.views_publish(user_id=user, view=view))
    return HOME


def _blocks(message: Message) -> list[Json]:
    return [block for part in render(message) for block in part.payload.get("blocks", ())]
