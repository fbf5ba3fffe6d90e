"""The MCP servers that the operator named.

Every call has a session of its own, so that no two channels ever share one.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from adapters.tools.mcp_config import LocalServer, RemoteServer, read_servers
from core.base.errors import Problem
from core.base.tools.effects import Offer
from core.base.tools.tool import Done, Json

_REMEMBERED_SECONDS = 60  # A failure too, so that a hanging server does not hold up every request.
_CALLS_AT_ONCE = 4  # For each server.


class McpServers:
    def __init__(self, file: Path | None) -> None:
        self.start_seconds = 20.0
        self.call_seconds = 60.0
        self._file = file
        self._remembered: dict[str, tuple[float, Sequence[Offer] | Problem]] = {}
        self._asking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_CALLS_AT_ONCE)
        )

    def names(self) -> Sequence[str]:
        return list(self._servers)

    async def offers(self, server: str) -> Sequence[Offer]:
        async with self._asking[server]:
            until, answer = self._remembered.get(server, (0.0, ()))
            if until <= time.monotonic():
                answer = await self._ask(server)
                self._remembered[server] = (time.monotonic() + _REMEMBERED_SECONDS, answer)
        if isinstance(answer, Problem):
            raise answer.with_traceback(None)
        return answer

    async def call(self, offer: Offer, arguments: Json, key: str) -> Done:
        from adapters.tools.mcp_session import call_tool

        try:
            async with self._turns[offer.server]:
                seconds = (self.start_seconds, self.call_seconds)
                return await call_tool(self._server(offer.server), offer, arguments, key, *seconds)
        except Problem as problem:
            if problem.code == "changed":
                self._remembered.pop(offer.server, None)
            raise

    async def _ask(self, name: str) -> Sequence[Offer] | Problem:
        try:
            server = self._server(name)
            from adapters.tools.mcp_session import list_offers

            return await list_offers(name, server, self.start_seconds)
        except Problem as problem:
            return problem

    @cached_property
    def _servers(self) -> dict[str, LocalServer | RemoteServer | Problem]:
        return read_servers(self._file) if self._file else {}

    def _server(self, name: str) -> LocalServer | RemoteServer:
        server = self._servers.get(name)
        if isinstance(server, Problem):
            raise server.with_traceback(None)
        if not server:
            cause = f"The operator no longer names the MCP server {name}."
            raise Problem("not_configured", cause, f"An admin can run `tools revoke {name}`.")
        return server
