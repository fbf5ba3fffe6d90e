"""The one way to fetch a URL that came from a person, a feed, a page or a model."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing

from yarl import URL

from adapters.web.guard import Guard, Resolver, system_resolver
from adapters.web.replies import Fetched, refuse_challenge
from adapters.web.transport import Client, exact_url, explained, redirected, web_url
from core.base.errors import Problem, Uncertain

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
        resolver: Resolver = system_resolver,
        *,
        contact: str | None = None,
    ) -> None:
        self._contact = contact
        self._guard = Guard(allow_hosts, resolver)
        self._client = Client(self._guard, contact)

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
        target = exact_url(url)
        sent = {**_sign_in(target), **(headers or {})}
        async with explained(target.host or "", timeout_seconds):
            for _ in range(MAX_REDIRECTS + 1):
                admit(str(target.with_user(None)))
                reply = await self._client.send("GET", target.with_user(None), sent, max_bytes)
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
        target = web_url(url)
        # A connection of its own: a kept one may be dead, and leave the outcome open.
        client, sent = Client(self._guard, self._contact), {**_sign_in(target), **headers}
        try:
            async with explained(target.host or "", TIMEOUT_SECONDS), aclosing(client):
                return await client.send("POST", target.with_user(None), sent, MAX_BYTES, data=body)
        except Problem as problem:
            if not client.has_connected:
                raise
            cause = f"{problem.cause} The request may or may not have been acted on."
            raise Uncertain("unconfirmed", cause, "Look there before you send it again.") from None

    async def close(self) -> None:
        await self._client.aclose()


def _origin(url: URL) -> tuple[str, str, int]:
    return url.scheme, url.raw_host or "", url.port or 0


def _sign_in(url: URL) -> dict[str, str]:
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
    target = web_url(url).update_query(query or {})
    method = method or ("GET" if json is None and data is None else "POST")
    async with explained(name, timeout_seconds), aclosing(Client()) as client:
        return await client.send(method, target, headers or {}, max_bytes, json=json, data=data)
