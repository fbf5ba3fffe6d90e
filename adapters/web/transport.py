"""One HTTP exchange through aiohttp, within caps on time and size.

Importing aiohttp takes a good part of a command's start-up, so import this module on first use.
"""

import asyncio
import errno
import re
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from adapters.web.guard import Guard, literal_address
from adapters.web.replies import Fetched
from core.base.errors import Problem

# What says "Mozilla" is taken for a browser, and gets a challenge that only a browser can pass.
USER_AGENT = f"insightgap/{version('insightgap')}"
CONNECTIONS_PER_HOST = 16
CONNECTIONS = 200
_LONGEST_HEADER_BYTES = 65_536  # Content-Security-Policy often passes aiohttp's 8 KB.
_ESCAPED = re.compile(r"(?:[\w.~:/?@!$&'()*+,;=-]|%[\dA-Fa-f]{2})*+", re.ASCII)


class GuardedResolver(AbstractResolver):
    """Checks at the moment of connecting, so that a name cannot change between check and use."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in await self._guard.addresses(host, port)
        ]

    async def close(self) -> None:
        """It holds nothing."""


def open_session(
    resolver: AbstractResolver | None = None,
    on_connected: Callable[[], None] | None = None,
    *,
    contact: str | None = None,
) -> aiohttp.ClientSession:
    # No cookies and no trust_env: one channel's sign-in, or the operator's .netrc, would
    # otherwise go along with a URL that somebody else chose.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            resolver=resolver,
            use_dns_cache=False,
            limit=CONNECTIONS,
            limit_per_host=CONNECTIONS_PER_HOST,
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"{USER_AGENT} (+{contact})" if contact else USER_AGENT},
        timeout=aiohttp.ClientTimeout(total=None),
        max_line_size=_LONGEST_HEADER_BYTES,
        max_field_size=_LONGEST_HEADER_BYTES,
        trace_configs=[_telling(on_connected)] if on_connected else None,
    )


def _telling(on_connected: Callable[[], None]) -> aiohttp.TraceConfig:
    async def tell(*_: object) -> None:
        on_connected()

    trace = aiohttp.TraceConfig()
    trace.on_connection_create_end.append(tell)
    return trace


def web_url(written: str) -> URL:
    with suppress(ValueError):
        url = URL(written.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    raise Problem(
        "bad_address",
        "That is not a web address.",
        "Give one that starts with https:// or http://.",
    )


def exact_url(written: str) -> URL:
    """With its escapes as they were written: yarl undoes some, which breaks a signed link."""
    url, parts = web_url(written), urlsplit(written.strip())
    if "/." in parts.path or not _ESCAPED.fullmatch(parts.path + parts.query):
        return url
    return URL.build(
        scheme=url.scheme,
        authority=url.raw_authority,
        path=parts.path,
        query_string=parts.query,
        encoded=True,
    )


def redirected(url: URL, location: str) -> URL:
    try:
        return exact_url(urljoin(str(url), location.strip()))
    except (ValueError, Problem):
        cause = f"{url.host} redirects to something that is not a web address."
        raise Problem("bad_address", cause, "Check the address in a browser.") from None


def proxy_for(target: URL | str) -> str | None:
    """What HTTPS_PROXY, HTTP_PROXY and NO_PROXY say. This machine is never behind the proxy."""
    url = URL(target)
    proxy, host = getproxies().get(url.scheme.replace("ws", "http")), url.raw_host or ""
    address = literal_address(host)
    if not proxy or host == "localhost" or (address and address.is_loopback):
        return None
    if proxy_bypass(f"{host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def exchange(
    session: aiohttp.ClientSession,
    url: URL,
    *,
    headers: Mapping[str, str],
    proxy: str | None,
    max_bytes: int,
    json: object = None,
    data: bytes | None = None,
    method: str = "",
) -> Fetched:
    """By default GET, or POST when there is a body to send. Redirects are the caller's to follow."""
    method = method or ("GET" if json is None and data is None else "POST")
    async with session.request(
        method, url, headers=headers, json=json, data=data, proxy=proxy, allow_redirects=False
    ) as response:
        body = await _read(response, max_bytes)
        return Fetched(str(url.with_user(None)), response.status, response.headers, body)


async def _read(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    if response.status != 304 and (response.content_length or 0) > max_bytes:
        raise _too_large(response.url, max_bytes)
    body = bytearray()
    # aiohttp unpacks only as much as is read, so a compression bomb stops at the cap too.
    async for chunk in response.content.iter_chunked(65_536):
        body += chunk
        if len(body) > max_bytes:
            raise _too_large(response.url, max_bytes)
    return bytes(body)


def _too_large(url: URL, max_bytes: int) -> Problem:
    limit = f"{max_bytes / 2**20:.3g} MB" if max_bytes >= 2**20 else f"{max_bytes:,} bytes"
    cause = f"The reply from {url.host} is larger than the limit of {limit}."
    return Problem("too_large", cause, "Use a smaller feed, page or file.")


@asynccontextmanager
async def explained(name: str, timeout_seconds: float) -> AsyncIterator[None]:
    """Limit the time, and turn what the network raises into a Problem.

    The original is not chained: aiohttp's errors quote the URL and the proxy, keys included.
    """
    try:
        async with asyncio.timeout(timeout_seconds):
            yield
    except TimeoutError:
        cause = f"{name} did not answer within {timeout_seconds:g} seconds."
        raise Problem("timeout", cause, "Try again later.") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise _problem(name, error) from None


def _problem(name: str, error: Exception) -> Problem:
    check = "Check the address and the network, or try again later."
    match error:
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            cause = f"The proxy did not connect to {name}."
            return Problem("unreachable", cause, "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.")
        case aiohttp.ClientConnectorCertificateError():
            remedy = "If a private authority signed it, name that authority in SSL_CERT_FILE."
            return Problem("unreachable", f"The certificate of {name} is not valid.", remedy)
        case aiohttp.ClientSSLError():
            return Problem("unreachable", f"No secure connection to {name} could be made.", check)
        case aiohttp.ClientConnectorDNSError():
            return Problem("unreachable", f"The name {name} could not be looked up.", check)
        case aiohttp.ClientConnectorError(errno=errno.ECONNREFUSED):
            return Problem("unreachable", f"{name} refused the connection.", check)
        case aiohttp.ClientPayloadError() | aiohttp.ClientResponseError():
            cause = f"The reply from {name} was cut off or damaged."
            return Problem("bad_reply", cause, "Try again later.")
        case ValueError():
            cause = f"The address or key for {name} cannot be sent as it is written."
            return Problem("bad_address", cause, "Check it for stray characters.")
    return Problem("unreachable", f"The connection to {name} failed.", check)
