"""Calls to Slack: each ends in time and fails in the core's terms. Only look-ups are repeated."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.web.transport import proxy_for
from core.base.chat.hold import require_hold
from core.base.chat.platform import NotSent, TooLong, Unanswered, Undeliverable, retried
from core.base.errors import Throttled

INVITE_ME = "Invite me with /invite @insightgap, or write to me in a direct message."
REINSTALL = (
    "Paste the output of `insightgap manifest` under App Manifest at api.slack.com/apps,"
    " then reinstall the app."
)
NEW_TOKEN = (
    "Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…)"
    " under OAuth & Permissions at api.slack.com/apps."
)

_BAD_TOKEN = {"not_authed", "invalid_auth", "token_revoked", "token_expired", "account_inactive"}
_THROTTLED = {"ratelimited", "rate_limited"}
_TOO_LONG = {
    "attachment_payload_limit_exceeded",
    "msg_blocks_too_long",
    "msg_too_long",
    "view_too_large",
}
# Slack may have done some or all of the work before it gave one of these.
_PASSING = {
    "external_channel_migrating",
    "fatal_error",
    "file_update_failed",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}
_UNSEEN = ("I am not in this conversation, or it no longer exists.", INVITE_ME)
_ARCHIVED = ("This channel is archived.", "Unarchive it and invite me, or use another.")
_CLOSED = {
    "not_in_channel": ("I am not in this channel.", INVITE_ME),
    "channel_not_found": _UNSEEN,
    "invalid_channel": _UNSEEN,  # The word for a file
    "is_archived": _ARCHIVED,
    "is_inactive": _ARCHIVED,  # The word for an edit
}
_THREAD_GONE = ("That thread is gone, or takes no replies.", "Ask again in the channel.")
_NO_UPLOADS = ("This workspace does not let me upload that file.", "Ask a Slack admin to allow it.")
_NO_POSTS = ("This workspace does not let me post there.", "Ask a Slack admin to allow it.")
_EXPLAINED = {
    "cannot_reply_to_message": _THREAD_GONE,
    "thread_not_found": _THREAD_GONE,
    "restricted_action_thread_locked": _THREAD_GONE,
    "restricted_action_non_threadable_channel": _THREAD_GONE,
    "restricted_action": _NO_POSTS,
    "restricted_action_read_only_channel": _NO_POSTS,
    "restricted_action_thread_only_channel": _NO_POSTS,
    "ekm_access_denied": _NO_POSTS,
    "posting_to_channel_denied": _NO_POSTS,
    "file_type_not_allowed": _NO_UPLOADS,
    "file_upload_size_restricted": _NO_UPLOADS,
    "file_uploads_disabled": _NO_UPLOADS,
    "file_uploads_except_images_disabled": _NO_UPLOADS,
    "message_limit_exceeded": (
        "This workspace has sent more messages than Slack allows it.",
        "Ask a Slack admin about its usage limits.",
    ),
    "storage_limit_reached": ("This workspace's file storage is full.", "Delete some files."),
    "message_not_found": ("That message was deleted.", "Ask again for a new one."),
    "messages_tab_disabled": ("Direct messages are switched off for this app.", REINSTALL),
}

Json = Mapping[str, Any]
Method = Callable[..., Awaitable[AsyncSlackResponse]]

CALL_TIMEOUT = aiohttp.ClientTimeout(total=20, connect=8)
TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=8, sock_read=30)


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    """Who the bot token belongs to."""

    team: str
    team_name: str
    url: str  # The workspace's address, with a slash at its end.
    enterprise: str | None
    user: str
    user_name: str
    scopes: frozenset[str] | None  # None when Slack did not list them.


class Api:
    def __init__(self, bot_token: str, url: str | None = None) -> None:
        self.token = bot_token.strip()
        self.custom_url = url
        self._identity: Identity | None = None

    @cached_property
    def http(self) -> aiohttp.ClientSession:
        hooks = aiohttp.TraceConfig()
        hooks.on_request_chunk_sent.append(require_hold)
        return aiohttp.ClientSession(
            timeout=CALL_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar(), trace_configs=[hooks]
        )

    @cached_property
    def web(self) -> AsyncWebClient:
        # By default the SDK sends again after a dropped connection, which posts twice.
        web = AsyncWebClient(
            token=self.token,
            base_url=self.custom_url or AsyncWebClient.BASE_URL,
            session=self.http,
            retry_handlers=[],
        )
        web.proxy = proxy_for(web.base_url)  # The SDK's own choice ignores NO_PROXY.
        return web

    async def close(self) -> None:
        await self.http.close()

    async def call(self, request: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
        """Await one method of `web`."""
        with network_failures():
            try:
                return await request
            except SlackApiError as error:
                raise _failure_of(error.response) from error

    async def look_up(self, method: Method, **arguments: Any) -> AsyncSlackResponse:
        """For a method that is safe to repeat, so that a passing fault costs nobody their press."""
        return await retried(lambda: self.call(method(**arguments)), after=Unanswered)

    async def pages(self, method: Method, **arguments: Any) -> AsyncIterator[AsyncSlackResponse]:
        """A short page is not the end. Only an empty cursor is."""
        cursor = None
        while cursor != "":
            page = await self.look_up(method, cursor=cursor, **arguments)
            yield page
            cursor = (page.get("response_metadata") or {}).get("next_cursor") or ""

    async def identity(self) -> Identity:
        if self._identity is None:
            reply = await self.call(self.web.auth_test())
            scopes = reply.headers.get("x-oauth-scopes")
            self._identity = Identity(
                team=reply["team_id"],
                team_name=reply["team"] or reply["team_id"],
                url=reply["url"],
                enterprise=reply["enterprise_id"],
                user=reply["user_id"],
                user_name=reply["user"] or reply["user_id"],
                scopes=None if scopes is None else frozenset(scopes.replace(",", " ").split()),
            )
        return self._identity

    async def respond(self, response_url: str, payload: Json) -> None:
        """Post to the address that came with a command or a click. It needs no token."""
        with network_failures():
            async with self.http.post(
                response_url, json=payload, proxy=self.web.proxy, allow_redirects=False
            ) as reply:
                error = _error_word(await reply.text(errors="replace"))
        if reply.status == 200 and not error:
            return
        if 300 <= reply.status < 500:
            error = error or "expired_url"
        raise failure(reply.status, error, reply.headers.get("Retry-After"))


@contextmanager
def network_failures() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise NotSent("Slack", "no connection could be made") from error
    except TimeoutError as error:
        raise Unanswered("Slack", "it took too long") from error
    except aiohttp.ClientError as error:
        raise Unanswered("Slack", "the connection broke") from error


def _failure_of(reply: object) -> Exception:
    if not isinstance(reply, AsyncSlackResponse):
        return Unanswered("Slack", "the reply was not JSON")
    body = reply.data if isinstance(reply.data, dict) else {}
    retry_after = reply.headers.get("Retry-After")
    return failure(reply.status_code, body.get("error", ""), retry_after, body.get("needed", ""))


def _error_word(body: str) -> str:
    """A response_url answers with a bare word, or with JSON as the Web API does."""
    try:
        return str(json.loads(body).get("error", ""))
    except (ValueError, AttributeError):
        word = body.strip()
        return word if word.isidentifier() and word != "ok" else ""


# What Slack's error words mean for a delivery, and for the person who asked.


def refusal(error: str, needed_scope: str = "") -> Undeliverable:
    if error in _BAD_TOKEN:
        cause, remedy = f"Slack does not accept the bot token ({error}).", NEW_TOKEN
    elif error == "missing_scope":
        cause, remedy = f"The Slack app lacks the scope {needed_scope}.", REINSTALL
    else:
        unexplained = (f"Slack refused the request ({error}).", "Tell whoever runs the bot.")
        cause, remedy = (_CLOSED | _EXPLAINED).get(error, unexplained)
    return Undeliverable(cause, remedy, reason=error, channel_closed=error in _CLOSED)


def failure(status: int, error: str, retry_after: str | None, needed_scope: str = "") -> Exception:
    """What to raise for a reply that was not ok."""
    if status == 429 or error in _THROTTLED:
        return Throttled("Slack asks for a pause.", _seconds(retry_after))
    if status == 413 or error in _TOO_LONG:
        return TooLong(error)
    if status >= 500 or error in _PASSING or not error:
        return Unanswered("Slack", error or f"HTTP {status}")
    return refusal(error, needed_scope)


def _seconds(retry_after: str | None) -> float:
    return float(retry_after) if retry_after and retry_after.replace(".", "", 1).isdecimal() else 5
