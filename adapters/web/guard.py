"""Which addresses a request may go to, when its URL came from a person, a feed or a model."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from core.base.errors import Problem

Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a host name's IP addresses, or raises OSError."""

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, although some versions of Python say so. The last is Azure's host agent.
_SPECIAL = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32"))
)
# Proxies such as Clash, Surge and sing-box answer every look-up with an address from here, and
# connect by name to whatever is then asked for. Some add an IPv6 address from the other ranges.
_STAND_INS = ip_network("198.18.0.0/15")
_STAND_INS_V6 = tuple(map(ip_network, ("fc00::/18", "fdfe:dcba:9876::/48", "2001:2::/48")))
_LOCAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".corp", ".arpa")

# A dead name server blocks a thread for seconds: keep that out of the pool that parsing uses.
_LOOKUPS = ThreadPoolExecutor(32, thread_name_prefix="dns")


def literal_address(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells out, also as `127.1`, `0x7f000001` or `2130706433`."""
    try:
        return ip_address(host) if ":" in host else IPv4Address(socket.inet_aton(host.rstrip(".")))
    except (ValueError, OSError):
        return None


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address not in _GLOBAL_UNICAST:
            return False
    special = any(address in network for network in _SPECIAL)
    return address.is_global and not address.is_multicast and not special


def looks_local(host: str) -> bool:
    """Whether a name can only mean something on a private network."""
    name = host.rstrip(".")
    return "." not in name or name.endswith(_LOCAL_SUFFIXES)


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _LOOKUPS, socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class Guard:
    def __init__(self, allow_hosts: Sequence[str], resolver: Resolver) -> None:
        self._allowed = {_allowance(written) for written in allow_hosts if written.strip()}
        self._resolver = resolver

    async def addresses(self, host: str, port: int) -> Sequence[str]:
        """Where to connect. One private address among several refuses the whole host."""
        literal = literal_address(host)
        found = [str(literal)] if literal else await self._resolver(host)
        if self._allows(host, port) or all(is_public(ip_address(a)) for a in found):
            return found
        if not literal and not looks_local(host) and (stand_ins := _stand_ins(found)):
            return stand_ins
        raise _refusal(host)

    async def resolve(self, host: str, port: int, family: int = 0) -> list[dict[str, object]]:
        """As aiohttp's resolver, so that a name cannot change between its check and its use."""
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        common = {"hostname": host, "port": port, "proto": 0, "flags": flags}
        return [
            {**common, "host": each, "family": socket.AF_INET6 if ":" in each else socket.AF_INET}
            for each in await self.addresses(host, port)
        ]

    async def check_for_proxy(self, host: str, port: int) -> None:
        """Behind a proxy, outside names often do not resolve here: those go by their looks."""
        try:
            await self.addresses(host, port)
        except OSError:
            if looks_local(host) and not self._allows(host, port):
                raise _refusal(host) from None

    def _allows(self, host: str, port: int) -> bool:
        name = host.lower().rstrip(".")
        return (name, None) in self._allowed or (name, port) in self._allowed


def _stand_ins(found: Sequence[str]) -> list[str]:
    """The addresses that a proxy made up for a name, unless the name has a private one too."""
    stand_ins = [each for each in found if ip_address(each) in _STAND_INS]
    others = [ip_address(each) for each in found if each not in stand_ins]
    harmless = all(is_public(a) or any(a in net for net in _STAND_INS_V6) for a in others)
    return stand_ins if harmless else []


def _allowance(written: str) -> tuple[str, int | None]:
    """Read `host`, `host:port`, a bare IPv6 address or a pasted URL."""
    written = written.strip()
    if isinstance(address := literal_address(written), IPv6Address):
        return str(address), None
    try:
        parts = urlsplit(written if "//" in written else f"//{written}")
        return (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError as error:
        raise Problem(
            "bad_setting",
            "INSIGHTGAP_ALLOW_HOSTS has an entry that is not a host.",
            "Write it like wiki.example.org,10.0.0.5:8080.",
        ) from error


def _refusal(host: str) -> Problem:
    return Problem(
        "private_address",
        f"{host} is a private or reserved address, which the bot does not fetch.",
        "If it is meant to, the bot's operator can add the host to INSIGHTGAP_ALLOW_HOSTS.",
    )
