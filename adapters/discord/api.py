"""Discord's REST API through discord.py, held to one try for any call that could post twice."""

import asyncio
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from enum import IntEnum
from typing import Any

import aiohttp
import discord
from discord.http import HTTPClient, Route

from adapters.web.transport import proxy_for
from core.base.chat.hold import require_hold
from core.base.chat.message import File
from core.base.chat.platform import (
    PATIENCE_SECONDS,
    NotSent,
    TooLong,
    Unanswered,
    Undeliverable,
    before_posting,
    retried,
)
from core.base.chat.transcript import MISSING_INTENT
from core.base.errors import Problem, Throttled

_DMS_CLOSED = ("The person takes no direct messages from the bot.", "Use a slash command instead.")
_LOCKED = ("The thread is locked.", "Ask a moderator to unlock it, or ask in the channel.")
_NO_PERMISSION = (
    "The bot lacks a permission in the channel.",
    "Ask an admin to give its role Send Messages, Send Messages in Threads, Embed Links,"
    " Attach Files, Add Reactions and Read Message History there.",
)

_OVERSIZED = re.compile("MAX_LENGTH|SIZE_EXCEEDED")

API_URL = "https://discord.com/api/v10"
CALL_SECONDS = 20.0
UPLOAD_SECONDS = 90.0
_CONTENT_FLAGS = 1 << 18 | 1 << 19  # The portal's switch, for verified apps and for the others.

Json = dict[str, Any]


class Api:
    """Raises Refused, Throttled or Unanswered, and needs no gateway connection."""

    def __init__(self, token: str, url: str | None = None, *, message_content: bool = True) -> None:
        self._wants_content = message_content
        self._has_content: bool | None = None
        self._types: dict[str, int] = {}
        self.token = token.strip().removeprefix("Bot ")
        self.url = (url or API_URL).rstrip("/")
        self._http: HTTPClient | None = None
        self._logging_in = asyncio.Lock()
        self._bot_id = ""
        self._quiet_until = 0.0
        self._clock_lead = timedelta()

    async def bot_id(self) -> str:
        await self._client()
        return self._bot_id

    async def reads_content(self, *, fresh: bool = False) -> bool:
        """Whether it sees the words of messages that do not mention it."""
        if self._wants_content and (fresh or self._has_content is None):
            application = await self.get("/applications/@me")
            self._has_content = bool(application.get("flags", 0) & _CONTENT_FLAGS)
        return bool(self._has_content)

    async def type_of(self, channel: str) -> int:
        if channel not in self._types:
            found = await self.get("/channels/{channel_id}", channel_id=channel)
            self._types[channel] = found["type"]
        return self._types[channel]

    def now(self) -> datetime:
        """The time by Discord's clock, which dates messages. Up to a second early."""
        return datetime.now(UTC) + self._clock_lead

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        files: Sequence[File] = (),
        query: Mapping[str, str | int] | None = None,
        repeatable: bool = False,
        **ids: str,
    ) -> Any:
        """`path` has discord.py's placeholders, by whose names it tells rate limits apart."""
        route = Route(method, path, metadata=None, **ids)
        route.url = self.url + route.url.removeprefix(Route.BASE)
        fault = Unanswered if repeatable or method != "POST" else ()
        return await retried(lambda: self._try(route, body, files, query), after=fault)

    async def get(self, path: str, query: Mapping[str, str | int] | None = None, **ids: str) -> Any:
        with before_posting():
            return await self.call("GET", path, None, files=(), query=query, repeatable=True, **ids)

    async def close(self) -> None:
        if self._http:
            await self._http.close()
            self._http = None

    async def _try(
        self, route: Route, body: object, files: Sequence[File], query: Mapping[str, Any] | None
    ) -> Any:
        # Answers to interactions are exempt from the limit on all of a bot's calls.
        if not route.webhook_token and (wait := self._quiet_until - time.monotonic()) > 0:
            raise _throttled(wait)
        http = await self._client()
        try:
            async with asyncio.timeout(UPLOAD_SECONDS if files else CALL_SECONDS):
                return await http.request(route, params=query, **_content(body, files))
        except discord.RateLimited as error:
            raise _throttled(error.retry_after) from error
        except (TimeoutError, aiohttp.ClientError) as error:
            raise Unanswered("Discord", type(error).__name__) from None

    async def _client(self) -> HTTPClient:
        if self._http:
            return self._http
        try:
            async with asyncio.timeout(CALL_SECONDS), self._logging_in:
                self._http = self._http or await self._log_in()
                return self._http
        except (TimeoutError, aiohttp.ClientError, Unanswered) as error:
            raise NotSent("Discord", "the bot could not log in") from error

    async def _log_in(self) -> HTTPClient:
        # discord.py sleeps through a 429, and posts again after a 500 or a reset. These hooks see
        # each outcome first, and raise what its retry loop does not catch.
        hooks = aiohttp.TraceConfig()
        hooks.on_request_chunk_sent.append(require_hold)
        hooks.on_request_end.append(self._on_answer)
        hooks.on_request_exception.append(_on_failure)
        http = HTTPClient(asyncio.get_running_loop(), http_trace=hooks, proxy=proxy_for(self.url))
        http.max_ratelimit_timeout = PATIENCE_SECONDS  # The constructor would raise it to 30.
        self.become_default()
        try:
            self._bot_id = str((await http.static_login(self.token))["id"])
        except BaseException:
            await http.close()
            raise
        return http

    def become_default(self) -> None:
        """discord.py has one address for the whole process, which its own calls use."""
        Route.BASE = self.url

    async def _on_answer(self, _: object, __: object, end: aiohttp.TraceRequestEndParams) -> None:
        response = end.response
        with suppress(KeyError, TypeError, ValueError):
            self._clock_lead = parsedate_to_datetime(response.headers["Date"]) - datetime.now(UTC)
        if response.status < 400:
            return
        body = await _error_body(response)
        if response.status >= 500:
            raise Unanswered("Discord", f"HTTP {response.status}")
        if response.status != 429:
            invalid = body.get("code") == Code.INVALID_BODY
            oversized = invalid and _OVERSIZED.search(json.dumps(body.get("errors")))
            raise (_Oversized if oversized else Refused)(response.status, body)
        wait = float(body.get("retry_after") or response.headers.get("Retry-After") or 5)
        if body.get("global") or not body:  # With no JSON it is Cloudflare, barring our address.
            self._quiet_until = time.monotonic() + wait
        raise _throttled(wait)


async def _on_failure(_: object, __: object, failure: aiohttp.TraceRequestExceptionParams) -> None:
    if isinstance(failure.exception, aiohttp.ClientConnectorError):
        raise NotSent("Discord", "no connection could be made") from failure.exception
    if isinstance(failure.exception, OSError):
        raise Unanswered("Discord", "the connection broke") from failure.exception


async def _error_body(response: aiohttp.ClientResponse) -> Json:
    try:
        body = json.loads(await response.read())
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _throttled(wait_seconds: float) -> Throttled:
    return Throttled("Discord is limiting the bot's requests.", wait_seconds)


def _content(body: object, files: Sequence[File]) -> Json:
    if not files:
        return {} if body is None else {"json": body}
    uploads = [
        {"name": f"files[{index}]", "value": file.content, "filename": file.name}
        for index, file in enumerate(files)
    ]
    return {"form": [{"name": "payload_json", "value": json.dumps(body)}, *uploads]}


# What Discord's error codes mean, and what a person can do about them.


class Code(IntEnum):
    UNKNOWN_CHANNEL = 10003
    UNKNOWN_SERVER = 10004
    UNKNOWN_MEMBER = 10007
    UNKNOWN_MESSAGE = 10008
    UNKNOWN_USER = 10013
    UNKNOWN_WEBHOOK = 10015
    UNKNOWN_INTERACTION = 10062
    FILE_TOO_LARGE = 40005
    ALREADY_ACKNOWLEDGED = 40060
    TAG_REQUIRED = 40067
    NO_ACCESS = 50001
    BOT_BLOCKED = 50007
    NO_PERMISSION = 50013
    EXPIRED_TOKEN = 50027
    INVALID_BODY = 50035
    THREAD_ARCHIVED = 50083
    DMS_OFF = 50278  # Discord words it as "no mutual guilds".
    NO_HISTORY = 160002
    THREAD_EXISTS = 160004
    THREAD_LOCKED = 160005


class Refused(Undeliverable):
    """Discord answered with a status from 400 to 499, so the call had no effect."""

    def __init__(self, status: int, body: Mapping[str, Any]) -> None:
        self.status, self.body = status, body
        code = body.get("code", 0)
        unforeseen = f"Discord refused the request (status {status}, code {code})."
        worded = _WORDING.get(Code.FILE_TOO_LARGE if status == 413 else code)
        worded = (bad_token().cause, bad_token().remedy) if status == 401 else worded
        super().__init__(*worded or (unforeseen, "Tell whoever runs the bot."), reason=code)


class _Oversized(Refused, TooLong):
    pass


def bad_token() -> Problem:
    return Problem(
        "bad_token",
        "Discord does not accept the bot's token.",
        "In the Developer Portal open Bot, press Reset Token, and put the result in DISCORD_TOKEN.",
    )


def no_content_intent() -> Problem:
    return Problem(
        MISSING_INTENT,
        "Discord does not let this bot read messages that do not mention it.",
        "Its operator can turn on Message Content Intent under Bot in the Developer Portal, and"
        " restart it. INSIGHTGAP_DISCORD_MESSAGE_CONTENT must not be false.",
    )


_WORDING: Mapping[int, tuple[str, str]] = {
    Code.UNKNOWN_CHANNEL: ("The channel or thread was deleted.", "Ask again in another one."),
    Code.UNKNOWN_SERVER: ("The bot is no longer in that server.", "Ask an admin to invite it."),
    Code.UNKNOWN_MESSAGE: ("The message was deleted.", "Ask again in the channel."),
    Code.FILE_TOO_LARGE: ("The file is larger than this server allows.", "Ask for a smaller one."),
    Code.TAG_REQUIRED: (
        "This forum requires a tag on every post.",
        "Ask an admin to make tags optional, or use a text channel.",
    ),
    Code.NO_ACCESS: (
        "The bot cannot see the channel.",
        "Ask an admin to give its role View Channel there.",
    ),
    Code.NO_PERMISSION: _NO_PERMISSION,
    Code.NO_HISTORY: _NO_PERMISSION,
    Code.BOT_BLOCKED: _DMS_CLOSED,
    Code.DMS_OFF: _DMS_CLOSED,
    Code.THREAD_ARCHIVED: _LOCKED,
    Code.THREAD_LOCKED: _LOCKED,
}
_OUT_OF_REACH = (Code.UNKNOWN_CHANNEL, Code.UNKNOWN_SERVER, Code.NO_ACCESS)


@contextmanager
def about_channel(whole: bool = True) -> Iterator[None]:
    """A refusal may close the channel, unless it is about a thread or a DM and not the `whole`."""
    try:
        yield
    except Refused as refusal:
        refusal.channel_closed = whole and refusal.reason in _OUT_OF_REACH
        raise
