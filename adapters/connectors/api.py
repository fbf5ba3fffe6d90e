"""Requests to a service that the operator signed in to, at the pace that it allows."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from html import escape
from typing import Any

from adapters.connectors.web import TIMEOUT_SECONDS
from adapters.web.fetcher import call_service
from adapters.web.replies import Fetched, moment, record_of, text_of
from core.base.errors import Problem, Throttled, Uncertain
from core.base.outside.connectors import DENIED, GONE, PRIVATE, page_changed
from core.base.outside.documents import MAX_FILE_BYTES
from core.base.outside.web import Pacer
from core.base.text.plain import shorten

Json = dict[str, Any]
HTML = "text/html; charset=utf-8"

_TRIES = 5
_TRY_LATER = "Try again later. If it goes on, check the service's address in the settings."


class _Record(dict[str, Any]):
    def __missing__(self, field: str) -> Any:
        raise Problem("bad_reply", f"The service sent a reply without {field}.", _TRY_LATER)


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """Every request goes to `url`, and no redirect is followed, so the credential stays there."""

    name: str
    url: str
    setting: str  # that holds the credential
    how_to_share: str
    headers: Callable[[], Awaitable[Mapping[str, str]]]
    pacer: Pacer | None
    interval_seconds: float
    how_to_write: str = ""

    def allowed(self, credentials: bool) -> "Api":
        async def refuse() -> Mapping[str, str]:
            cause = f"Only an admin may connect {self.name}, with the operator's credential."
            raise Problem("not_allowed", cause, "Ask an admin to add the link.")

        return self if credentials else replace(self, headers=refuse)

    async def json(self, path: str, body: Json | None = None, **query: str | int) -> Any:
        reply = await self.ask(path, body, **query)
        try:
            return json.loads(reply.body, object_hook=_Record)
        except ValueError:
            cause = f"{self.name} sent something other than JSON."
            raise Problem("bad_reply", cause, _TRY_LATER) from None

    async def listing(self, path: str, body: Json | None = None, **query: str | int) -> Any:
        """A part that is refused must not pass for a source that is gone."""
        if (found := await self.if_shown(path, body, **query)) is None:
            raise Problem("bad_reply", f"{self.name} broke its list of pages off.", _TRY_LATER)
        return found

    async def if_shown(self, path: str, body: Json | None = None, **query: str | int) -> Any:
        """None for what the service keeps from the bot."""
        try:
            return await self.json(path, body, **query)
        except Problem as problem:
            if problem.code in (GONE, PRIVATE):
                return None
            raise

    async def ask(self, path: str, body: Json | None = None, **query: str | int) -> Fetched:
        """For reading, which may be repeated. A short pause is waited out."""
        for attempt in range(_TRIES):
            reply = await self.send("POST" if body else "GET", path, body, query)
            if not (seconds := _pause(reply, attempt)):
                return self.accepted(reply)
            if not self.pacer:
                break
            await self.pacer.hold(self.name, seconds)
        raise Throttled(f"{self.name} asks for fewer requests.", seconds)

    async def write(self, method: str, path: str, body: Json) -> None:
        """One attempt. Raises Uncertain unless the service has clearly taken or refused it."""
        look = "Look there before you run it again."
        try:
            reply = await self.send(method, path, body, {})
        except Throttled:  # It was never sent.
            raise
        except Problem as problem:
            raise Uncertain("unconfirmed", problem.cause, look) from None
        if reply.status == 409:
            raise page_changed()
        said = shorten(text_of(record_of(reply.json()), "message"), 200)
        answered = f"{self.name} answered with HTTP {reply.status}{f' ({said})' * bool(said)}"
        if 400 <= reply.status < 500:
            remedy = "Ask again later." if _pause(reply, 0) else self.how_to_write
            raise Problem("refused", f"{answered}.", remedy)
        if reply.status >= 300:
            raise Uncertain("unconfirmed", f"{answered}, which leaves open whether it acted.", look)

    async def send(
        self, method: str, path: str, body: Json | None, query: Mapping[str, str | int]
    ) -> Fetched:
        """One attempt, whatever its status."""
        if self.pacer:
            await self.pacer.wait_turn(self.name, self.interval_seconds)
        return await call_service(
            self.name,
            self.url + path,
            method=method,
            query=query,
            headers={"Accept": "application/json", **await self.headers()},
            json=body,
            max_bytes=MAX_FILE_BYTES,
            timeout_seconds=TIMEOUT_SECONDS,
        )

    def accepted(self, reply: Fetched) -> Fetched:
        if reply.status == 401 or 300 <= reply.status < 400:  # A redirect leads to a sign-in.
            cause = f"{self.name} does not accept the bot's credential."
            raise Problem(DENIED, cause, f"The operator can renew {self.setting}, and run doctor.")
        if reply.status == 403 and b"exportSizeLimitExceeded" in reply.body:
            cause = f"{self.name} exports no more than 10 MB."
            raise Problem("too_large", cause, "Split it, or download it and add the file.")
        if reply.status == 403:
            raise Problem(
                PRIVATE, f"{self.name} does not let the bot read that.", self.how_to_share
            )
        if reply.status in (404, 410):
            raise self.gone()
        reply.require_success(self.name)
        return reply

    def gone(self) -> Problem:
        cause = f"{self.name} shows the bot nothing there."
        return Problem(GONE, cause, f"Check the address. {self.how_to_share}")


def _pause(reply: Fetched, attempt: int) -> float:
    """Google and Confluence Data Center also throttle with 403, and Notion with 529."""
    limited = reply.retry_after_seconds or b"ratelimitexceeded" in reply.body[:2000].lower()
    if reply.status in (429, 529) or (reply.status in (403, 503) and limited):
        return reply.retry_after_seconds or 2.0**attempt
    return 0


def not_set_up(name: str, settings: str) -> Problem:
    cause = f"{name} is not set up."
    return Problem("not_set_up", cause, f"The operator can set {settings}: see docs/documents.md.")


def page_id(address: str, own_id: str) -> str:
    """With the link in it, so that two links which overlap each keep their own names."""
    return f"{address} {own_id}"


def own_id(id: str) -> str:
    if " " not in id:  # From the time when the link was read as a public page.
        raise Problem(GONE, f"{id} is now read through its service.", "Nothing needs doing.")
    return id.rpartition(" ")[2]


def day_of(written: str) -> date | None:
    return found.date() if (found := moment(written)) else None


def titled(title: str, html: str) -> bytes:
    """With its title as a heading, a page that was emptied is still a new version."""
    head = f"<title>{escape(title)}</title>"
    page = f"<html><head>{head}</head><body><h1>{escape(title)}</h1>{html}</body></html>"
    return page.encode(errors="replace")
