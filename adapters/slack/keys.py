"""Slack has no idempotency key, so every post carries our own, and is looked up by it."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.slack.api import Api, Json
from adapters.slack.refusals import ignoring
from core.chat.platform import Unfindable

EVENT_TYPE = "insightgap_post"
CLOCK_SKEW = timedelta(minutes=5)
PAGE_SIZE = 999
MAX_PAGES = 50


def marked_blocks(blocks: list[Json], key: str) -> list[Json]:
    return [{**blocks[0], "block_id": key}, *blocks[1:]] if blocks else []


def marked(payload: Json, key: str) -> dict[str, Any]:
    """The key goes in twice, because Slack drops metadata that it dislikes and still posts."""
    return {
        **payload,
        "blocks": marked_blocks(payload.get("blocks", []), key),
        "metadata": {"event_type": EVENT_TYPE, "event_payload": {"key": key}},
    }


def carries(message: Json, key: str) -> bool:
    if message.get("metadata", {}).get("event_payload", {}).get("key") == key:
        return True
    return any(block.get("block_id") == key for block in message.get("blocks") or ())


async def own_posts(
    api: Api, channel: str, thread: str | None, since: datetime
) -> AsyncIterator[Json]:
    """What the bot has posted in a thread, or else at the top level, from about `since` on."""
    bot = (await api.identity()).user
    async for message in _messages(api, channel, thread, since - CLOCK_SKEW):
        # Anyone in the workspace can read a key, and another app could repeat it.
        if message.get("user", bot) == bot:
            yield message


async def _messages(
    api: Api, channel: str, thread: str | None, oldest: datetime
) -> AsyncIterator[Json]:
    window: dict[str, Any] = {
        "channel": channel,
        "oldest": f"{oldest.timestamp():.6f}",
        "include_all_metadata": True,
        "limit": PAGE_SIZE,
    }
    if thread:
        # A reply whose root had been deleted may have landed at the top level.
        with ignoring("thread_not_found"):
            async for message in _read(
                api.pages(api.web.conversations_replies, ts=thread, **window)
            ):
                yield message
            return
    async for message in _read(api.pages(api.web.conversations_history, **window)):
        yield message


async def _read(pages: AsyncIterator[AsyncSlackResponse]) -> AsyncIterator[Json]:
    pages_read = 0
    async for page in pages:
        if (pages_read := pages_read + 1) > MAX_PAGES:
            raise Unfindable
        for message in page["messages"]:
            yield message
