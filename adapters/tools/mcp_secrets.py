"""Which of the values in the `mcpServers` file are secrets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from adapters.tools.mcp_config import Endpoint, Program, read_servers
from core.actions.tools.masking import masked
from core.errors import MASK, Problem, secrets_in_address

# Long, in one piece and no path or address: unlike LOG_LEVEL=debug or ROOT=/srv/wiki.
_LIKE_A_KEY = re.compile(r"(?![/.~]|\w+://|application/|text/)\S{12,}")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)


def mcp_secrets(file: Path) -> Iterator[str]:
    with suppress(Problem):  # It is reported when a server is first used.
        for server in read_servers(file).values():
            if isinstance(server, Endpoint):
                yield from secrets_in_address(server.url)
                yield from _in_pairs(server.headers)
            elif isinstance(server, Program):
                yield from _in_pairs(server.env)
                yield from _in_arguments(server.args)


def _in_pairs(pairs: dict[str, str]) -> Iterator[str]:
    for name, written in pairs.items():
        value = _SCHEME.sub("", written)
        yield from secrets_in_address(value)
        if _names_a_secret(name) or _LIKE_A_KEY.fullmatch(value):
            yield value


def _in_arguments(arguments: list[str]) -> Iterator[str]:
    for argument, following in pairwise([*arguments, ""]):
        yield from secrets_in_address(argument)
        name, _, value = argument.partition("=")
        if name.startswith("-") and _names_a_secret(name):
            yield value or following


def _names_a_secret(name: str) -> bool:
    return MASK in masked({name: ""}).values()
