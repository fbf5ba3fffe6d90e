"""The operator's `mcpServers` file, as other assistants write it too."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from adapters.web.decoding import decode
from core.base.errors import MASK, Problem, secrets_in_address
from core.base.text.plain import shorten
from core.base.tools.audit import masked
from core.base.tools.tool import server_name

MAX_FILE_BYTES = 1_000_000

# Strings are passed over. Editors that write these files allow comments and a comma too many.
_STRING = r'("(?:\\.|[^"\\\n])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_EXAMPLE = '{"mcpServers": {"NAME": {"command": "...", "args": []}}}'

# Long, in one piece and no path or address: unlike LOG_LEVEL=debug or ROOT=/srv/wiki.
_LIKE_A_KEY = re.compile(r"(?![/.~]|\w+://|application/|text/)\S{12,}")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)


@dataclass(frozen=True, slots=True, repr=False)
class LocalServer:
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: Path


@dataclass(frozen=True, slots=True, repr=False)
class RemoteServer:
    url: str
    headers: dict[str, str]


def read_servers(file: Path) -> dict[str, LocalServer | RemoteServer | Problem]:
    """By normalised name. A mistake in one entry spoils only that one."""
    servers: dict[str, LocalServer | RemoteServer | Problem] = {}
    for written, entry in _entries(file).items():
        if isinstance(entry, dict) and entry.get("disabled") in (True, "true"):
            continue
        name = server_name(written)
        if not name or name in servers:
            why = "reads like another" if name else "has no Latin letter or digit"
            raise _bad(f"has a server “{shorten(written, 40)}” whose name {why}", "Rename it.")
        try:
            servers[name] = _server(entry, file.parent)
        except ValueError as error:
            cause = f"The MCP server {name} is not set up properly: {error}."
            servers[name] = Problem(
                "bad_setting", cause, "Correct it in INSIGHTGAP_MCP_CONFIG's file."
            )
    return servers


def _entries(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _bad(f"cannot be read: {str(error.strerror).lower()}", "Check its path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise _bad("is larger than 1 MB", "Keep only mcpServers in it.")
    text = re.sub("\r\n?", "\n", decode(content))
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    try:
        whole = json.loads(text, object_pairs_hook=_without_twins)
    except json.JSONDecodeError as error:
        raise _bad(
            f"is not JSON at line {error.lineno}: {error.msg.lower()}", "Correct it."
        ) from None
    except RecursionError:
        whole = None
    match whole:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            return entries
    raise _bad("has no mcpServers object", f"Write it like {_EXAMPLE}.")


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise _bad(f"has “{shorten(name, 40)}” twice in one object", "Keep one of them.")
    return found


def _server(entry: object, folder: Path) -> LocalServer | RemoteServer:
    given = {k: v for k, v in entry.items() if v} if isinstance(entry, dict) else {}
    if "sse" in (given.get("type"), given.get("transport")):
        raise ValueError("it uses the old SSE transport, and only streamable HTTP and stdio work")
    url = given.get("url") or given.get("serverUrl") or given.get("httpUrl")
    if bool(url) == ("command" in given):
        raise ValueError("it needs either a command or a url")
    if url:
        if not re.match("https?://", url := _text(url, "url").strip()):
            raise ValueError("its url must start with https:// or http://")
        return RemoteServer(url, _pairs(given, "headers"))
    if not isinstance(args := given.get("args", []), list):
        raise ValueError("its args must be a list")
    return LocalServer(
        os.path.expanduser(_text(given["command"], "command").strip()),  # noqa: PTH111 (keeps "./")
        [_text(each, "args") for each in args],
        _pairs(given, "env"),
        folder / Path(_text(given.get("cwd", "."), "cwd")).expanduser(),
    )


def _pairs(given: Mapping[str, Any], key: str) -> dict[str, str]:
    if not isinstance(pairs := given.get(key, {}), dict):
        raise ValueError(f"its {key} must be an object")
    return {name: _text(value, key) for name, value in pairs.items()}


def _text(value: object, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError(f"its {key} must hold text")
    return _VARIABLE.sub(_filled_in, value) if isinstance(value, str) else json.dumps(value)


def _filled_in(variable: re.Match[str]) -> str:
    if (value := os.environ.get(variable[1]) or variable[2]) is None:
        raise ValueError(f"it uses the environment variable {variable[1]}, which is not set")
    return value


def _bad(why: str, remedy: str) -> Problem:
    return Problem("bad_setting", f"The file that INSIGHTGAP_MCP_CONFIG names {why}.", remedy)


# Which of the values in the `mcpServers` file are secrets.


def mcp_secrets(file: Path) -> Iterator[str]:
    with suppress(Problem):  # It is reported when a server is first used.
        for server in read_servers(file).values():
            if isinstance(server, RemoteServer):
                yield from secrets_in_address(server.url)
                yield from _in_pairs(server.headers)
            elif isinstance(server, LocalServer):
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
