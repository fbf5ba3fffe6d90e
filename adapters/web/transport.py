"""One HTTP exchange through aiohttp, within caps on time and size.

Importing aiohttp takes a good part of a command's start-up, so that waits for the first request.
"""

import asyncio
import errno
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from adapters.web.guard import Guard, literal_address
from adapters.web.replies import Fetched
from core.base.errors import Problem

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECTIONS_PER_HOST = 16
CONNECTIONS = 200
_LONGEST_HEADER_BYTES = 65_536  # Content-Security-Policy often passes aiohttp's 8 KB.
_ESCAPED = re.compile(r"(?:[\w.~:/?@!$&'()*+,;=-]|%[\dA-Fa-f]{2})*+", re.ASCII)


class Client:
    """Without a guard it goes anywhere. Redirects are the caller's to follow."""

    def __init__(self, guard: Guard | None = None, contact: str | None = None) -> None:
        self.has_connected = False
        self._guard = guard
        # What says "Mozilla" is taken for a browser, and gets a challenge that only one can pass.
        self._agent = f"insightgap/{version('insightgap')}" + f" (+{contact})" * bool(contact)
        self._sessions: dict[Guard | None, ClientSession] = {}

    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], max_bytes: int, **body: Any
    ) -> Fetched:
        host, port, proxy = url.raw_host or "", url.port or 0, proxy_for(url)
        if self._guard and proxy:
            await self._guard.check_for_proxy(host, port)
        elif self._guard and literal_address(host):
            await self._guard.addresses(host, port)  # aiohttp asks its resolver only about names.
        # The proxy is the operator's own, and usually has a private address.
        async with self._session(None if proxy else self._guard).request(
            method, url, headers=headers, proxy=proxy, allow_redirects=False, **body
        ) as response:
            if response.status != 304 and (response.content_length or 0) > max_bytes:
                raise _too_large(url, max_bytes)
            content = bytearray()
            # aiohttp unpacks only as much as is read, so a compression bomb stops at the cap too.
            async for chunk in response.content.iter_chunked(65_536):
                content += chunk
                if len(content) > max_bytes:
                    raise _too_large(url, max_bytes)
        return Fetched(str(url.with_user(None)), response.status, response.headers, bytes(content))

    async def aclose(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def _session(self, resolver: Any) -> "ClientSession":
        import aiohttp

        if resolver not in self._sessions:
            trace = aiohttp.TraceConfig()
            trace.on_connection_create_end.append(self._note_connection)
            # No cookies and no trust_env: one channel's sign-in, or the operator's .netrc, would
            # otherwise go along with a URL that somebody else chose.
            self._sessions[resolver] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    resolver=resolver,
                    use_dns_cache=False,
                    limit=CONNECTIONS,
                    limit_per_host=CONNECTIONS_PER_HOST,
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": self._agent},
                timeout=aiohttp.ClientTimeout(total=None),
                max_line_size=_LONGEST_HEADER_BYTES,
                max_field_size=_LONGEST_HEADER_BYTES,
                trace_configs=[trace],
            )
        return self._sessions[resolver]

    async def _note_connection(self, *_: object) -> None:
        self.has_connected = True


def web_url(written: str) -> URL:
    with suppress(ValueError):
        url = URL(written.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    remedy = "Give one that starts with https:// or http://."
    raise Problem("bad_address", "That is not a web address.", remedy)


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


def _too_large(url: URL, max_bytes: int) -> Problem:
    limit = f"{max_bytes / 2**20:.3g} MB" if max_bytes >= 2**20 else f"{max_bytes:,} bytes"
    cause = f"The reply from {url.host} is larger than the limit of {limit}."
    return Problem("too_large", cause, "Use a smaller feed, page or file.")


@asynccontextmanager
async def explained(name: str, timeout_seconds: float) -> AsyncIterator[None]:
    """Limit the time, and turn what the network raises into a Problem.

    The original is not chained: aiohttp's errors quote the URL and the proxy, keys included.
    """
    from aiohttp import ClientError

    try:
        async with asyncio.timeout(timeout_seconds):
            yield
    except TimeoutError:
        cause = f"{name} did not answer within {timeout_seconds:g} seconds."
        raise Problem("timeout", cause, "Try again later.") from None
    except (ClientError, OSError, ValueError) as error:
        raise _problem(name, error) from None


def _problem(name: str, error: Exception) -> Problem:
    import aiohttp

    code, remedy = "unreachable", "Check the address and the network, or try again later."
    match error:
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            cause = f"The proxy did not connect to {name}."
            remedy = "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
        case aiohttp.ClientConnectorCertificateError():
            cause = f"The certificate of {name} is not valid."
            remedy = "If a private authority signed it, name that authority in SSL_CERT_FILE."
        case aiohttp.ClientSSLError():
            cause = f"No secure connection to {name} could be made."
        case aiohttp.ClientConnectorDNSError():
            cause = f"The name {name} could not be looked up."
        case aiohttp.ClientConnectorError(errno=errno.ECONNREFUSED):
            cause = f"{name} refused the connection."
        case aiohttp.ClientPayloadError() | aiohttp.ClientResponseError():
            cause = f"The reply from {name} was cut off or damaged."
            code, remedy = "bad_reply", "Try again later."
        case ValueError():
            cause = f"The address or key for {name} cannot be sent as it is written."
            code, remedy = "bad_address", "Check it for stray characters."
        case _:
            cause = f"The connection to {name} failed."
    return Problem(code, cause, remedy)
