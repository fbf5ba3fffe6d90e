"""Messages in one Discord channel, be it a text channel, a thread or a DM."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from discord.utils import snowflake_time, time_snowflake

from adapters.discord import payloads
from adapters.discord.api import Api, Json
from adapters.discord.refusals import Code, Refused
from core.chat.platform import Part, Unfindable

CHANNEL = "/channels/{channel_id}"
MESSAGES = CHANNEL + "/messages"
MESSAGE = MESSAGES + "/{message_id}"
PAGE_SIZE = 100
MOST_PAGES = 50
# Discord honours a nonce for "a few minutes".
NONCE_SURELY_HOLDS = timedelta(seconds=60)


async def post(api: Api, channel: str, part: Part, key: str, reply_to: str | None = None) -> str:
    body = payloads.creation(part) | {"nonce": key, "enforce_nonce": True}
    if reply_to:
        body["message_reference"] = {"message_id": reply_to, "fail_if_not_exists": False}
    message = await api.call("POST", MESSAGES, body, files=part.files, channel_id=channel)
    return str(message["id"])


async def find(
    api: Api, channel: str, part: Part, key: str, since: datetime, reply_to: str | None = None
) -> str | None:
    bot = await api.bot_id()
    alike = []
    async for message in _history(api, channel, first_id_since(api, since)):
        if message["author"]["id"] != bot:
            continue
        if message.get("nonce") == key:
            return str(message["id"])
        if not message.get("nonce") and payloads.shows(message, part):
            alike.append(int(message["id"]))
    if not alike:
        return None
    if payloads.button_ids(part.payload) or not _nonce_holds(api, min(alike)):
        return str(max(alike))
    # The same words may have been another answer. While the nonce holds, Discord can tell: it
    # gives back the first message if there was one.
    return await post(api, channel, part, key, reply_to)


async def edit(api: Api, channel: str, ref: str, part: Part) -> None:
    await _change(api, "PATCH", channel, ref, part)


async def delete(api: Api, channel: str, ref: str) -> None:
    await _change(api, "DELETE", channel, ref, None)


def first_id_since(api: Api, since: datetime) -> int:
    """The lowest id that a message sent from `since` on can have, whichever clock is behind."""
    behind = min(timedelta(), api.now() - datetime.now(UTC))
    return time_snowflake(since + behind - timedelta(seconds=2))


def _nonce_holds(api: Api, message_id: int) -> bool:
    return api.now() - snowflake_time(message_id) < NONCE_SURELY_HOLDS


async def _history(api: Api, channel: str, after: int) -> AsyncIterator[Json]:
    for _ in range(MOST_PAGES):
        page = await api.get(MESSAGES, {"after": after, "limit": PAGE_SIZE}, channel_id=channel)
        for message in page:
            yield message
        if len(page) < PAGE_SIZE:
            return
        after = max(int(message["id"]) for message in page)
    raise Unfindable("Too much has been said in the channel since.")


async def _change(api: Api, method: str, channel: str, ref: str, part: Part | None) -> None:
    async def attempt() -> None:
        body, files = (payloads.revision(part), part.files) if part else (None, ())
        await api.call(method, MESSAGE, body, files=files, channel_id=channel, message_id=ref)

    try:
        await attempt()
    except Refused as refusal:
        if refusal.code != Code.THREAD_ARCHIVED:
            raise
        await api.call("PATCH", CHANNEL, {"archived": False}, channel_id=channel)
        await attempt()
