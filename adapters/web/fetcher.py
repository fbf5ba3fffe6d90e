"""The one way to fetch a URL that came from a person, a feed, a page or a model."""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from adapters.web.guard import Guard, Resolver, literal_address, system_resolver
from adapters.web.replies import Fetched, refuse_challenge
from core.base.errors import Problem, Uncertain

if TYPE_CHECKING:
    from aiohttp import ClientSession
    from yarl import URL

MAX_BYTES = 10 * 2**20
TIMEOUT_SECONDS = 20.0
MAX_REDIRECTS = 8

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Any other header may be a credential, and stays with the origin that it was meant for.
_HARMLESS_HEADERS = frozenset(
    {"accept", "accept-language", "if-modified-since", "if-none-match", "user-agent"}
)


class Fetcher:
    def __init__(
        self,
        allow_hosts: Sequence[str] = (),
        resolver: Resolver | None = None,
        *,
        contact: str | None = None,
    ) -> None:
        self._contact = contact
        self._guard = Guard(allow_hosts, resolver or system_resolver)
        self._sessions: dict[bool, ClientSession] = {}

    async def get(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        max_bytes: int = MAX_BYTES,
        timeout_seconds: float = TIMEOUT_SECONDS,
        admit: Callable[[str], None] = lambda _: None,
    ) -> Fetched:
        """The reply, whatever its status: see `Fetched.require_success`. Raises Problem.

        A challenge to bots is a Problem too, so that no caller can take it for content.
        `admit` hears of each address before it is asked for, redirects too, and may raise.
        """
        from adapters.web.transport import exact_url, explained, redirected

        target = exact_url(url)
        sent = {**_sign_in(target), **(headers or {})}
        async with explained(target.host or "", timeout_seconds):
            for _ in range(MAX_REDIRECTS + 1):
                admit(str(target.with_user(None)))
                reply = await self._get_once(target.with_user(None), sent, max_bytes)
                refuse_challenge(reply)
                if reply.status not in _REDIRECTS or "location" not in reply.headers:
                    return reply
                previous, target = target, redirected(target, reply.headers["location"])
                if _origin(target) != _origin(previous):
                    sent = {k: v for k, v in sent.items() if k.lower() in _HARMLESS_HEADERS}
        cause = f"{target.host} redirects more than {MAX_REDIRECTS} times."
        raise Problem("too_many_redirects", cause, "Check the address in a browser.")

    async def post(self, url: str, body: bytes, *, headers: Mapping[str, str]) -> Fetched:
        """One attempt, and no redirect. Raises Uncertain if it may have arrived, else Problem."""
        from adapters.web.transport import (
            GuardedResolver,
            exchange,
            explained,
            open_session,
            web_url,
        )

        target, connected = web_url(url), asyncio.Event()
        try:
            async with explained(target.host or "", TIMEOUT_SECONDS):
                proxy = await self._route(target)
                # A connection of its own: a kept one may be dead, and leave the outcome open.
                resolver = None if proxy else GuardedResolver(self._guard)
                async with open_session(resolver, connected.set, contact=self._contact) as session:
                    return await exchange(
                        session,
                        target.with_user(None),
                        headers={**_sign_in(target), **headers},
                        proxy=proxy,
                        max_bytes=MAX_BYTES,
                        data=body,
                    )
        except Problem as problem:
            if not connected.is_set():
                raise
            cause = f"{problem.cause} The request may or may not have been acted on."
            raise Uncertain("unconfirmed", cause, "Look there before you send it again.") from None

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _get_once(self, url: "URL", headers: Mapping[str, str], max_bytes: int) -> Fetched:
        from adapters.web.transport import exchange

        proxy = await self._route(url)
        session = self._session(proxied=bool(proxy))
        return await exchange(session, url, headers=headers, proxy=proxy, max_bytes=max_bytes)

    async def _route(self, url: "URL") -> str | None:
        """The proxy to go through, if any. It refuses what the session's resolver would not see."""
        from adapters.web.transport import proxy_for

        _, host, port = _origin(url)
        proxy = proxy_for(url)
        if proxy:
            await self._guard.check_for_proxy(host, port)
        elif literal_address(host):
            # aiohttp asks its resolver, and so the guard, only about names.
            await self._guard.addresses(host, port)
        return proxy

    def _session(self, *, proxied: bool) -> "ClientSession":
        from adapters.web.transport import GuardedResolver, open_session

        if proxied not in self._sessions:
            # The proxy is the operator's own, and usually has a private address.
            resolver = None if proxied else GuardedResolver(self._guard)
            self._sessions[proxied] = open_session(resolver, contact=self._contact)
        return self._sessions[proxied]


def _origin(url: "URL") -> tuple[str, str, int]:
    return url.scheme, url.raw_host or "", url.port or 0


def _sign_in(url: "URL") -> dict[str, str]:
    if url.user is None and url.password is None:
        return {}
    pair = f"{url.user or ''}:{url.password or ''}"
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}


# Calls to services whose address the operator chose. They are trusted, so they pass no guard.


async def call_service(
    name: str,
    url: str,
    *,
    query: Mapping[str, str | int] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    data: bytes | None = None,
    method: str = "",
    max_bytes: int = MAX_BYTES,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Fetched:
    """GET, or POST a body. No redirect is followed, so a key goes nowhere else. Raises Problem."""
    from adapters.web.transport import exchange, explained, open_session, proxy_for, web_url

    target = web_url(url).update_query(query or {})
    async with explained(name, timeout_seconds), open_session() as session:
        return await exchange(
            session,
            target,
            headers=headers or {},
            json=json,
            data=data,
            method=method,
            proxy=proxy_for(target),
            max_bytes=max_bytes,
        )
