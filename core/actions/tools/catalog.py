"""Which tools a channel has."""

import asyncio
import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.actions.tools import rules
from core.actions.tools.servers import ToolServers, squeezed, tools_of
from core.actions.tools.spec import ToolSpec, normalised
from core.actions.tools.tool import Tool
from core.browsing.rules import rules_of
from core.errors import Problem
from core.store.database import Database

WEB_TOOLS = ("web_search", "web_fetch", "submit_form")


@dataclass(frozen=True, slots=True)
class Listing:
    tools: tuple[ToolSpec, ...]  # Those that are off or blocked too.
    notes: tuple[str, ...]  # The servers that did not answer.


class Catalog:
    def __init__(self, database: Database, built_in: Sequence[Tool], servers: ToolServers) -> None:
        self.database = database
        self.built_in = {squeezed(tool.spec.name): tool for tool in built_in}
        self.servers = servers

    async def listing(self, channel_id: int) -> Listing:
        offered, problems = await self._offered(await self._granted(channel_id))
        tools = await self._as_in(channel_id, [*self.built_in.values(), *offered])
        return Listing(tuple(tool.spec for tool in tools), tuple(map(str, problems)))

    async def find(self, channel_id: int, name: str) -> Tool:
        """Under the channel's rules."""
        (tool,) = await self._as_in(channel_id, [await self.declared(channel_id, name)])
        return tool

    async def declared(self, channel_id: int, name: str) -> Tool:
        """Before any rule. Only a server that the name may belong to is asked."""
        wanted, (server, split, _) = squeezed(name), name.partition("__")
        granted = await self._granted(channel_id)
        if split and server in granted:  # So `send__email` is not taken for `send_email`.
            near = [server]
        elif wanted in self.built_in:
            return self.built_in[wanted]
        else:
            near = [each for each in granted if wanted.startswith(squeezed(each))]
        offered, problems = await self._offered(near)
        matches = [tool for tool in offered if squeezed(tool.spec.name) == wanted]
        if len(matches) == 1:
            return matches[0]
        raise problems[0] if problems else _no_such(name, [*self.built_in.values(), *offered])

    async def _granted(self, channel_id: int) -> list[str]:
        async with self.database.connection() as db:
            return await rules.granted(db, channel_id)

    async def _offered(self, servers: Sequence[str]) -> tuple[list[Tool], list[Problem]]:
        async def ask(server: str) -> list[Tool] | Problem:
            try:
                return await tools_of(self.servers, server)
            except Problem as problem:
                return problem

        answers = await asyncio.gather(*map(ask, servers))
        tools = [tool for answer in answers if isinstance(answer, list) for tool in answer]
        return tools, [answer for answer in answers if isinstance(answer, Problem)]

    async def _as_in(self, channel_id: int, tools: Sequence[Tool]) -> list[Tool]:
        async with self.database.connection() as db:
            tools = await rules.ruled(db, channel_id, tools)
            web = await rules_of(db, channel_id)
        probed = []
        for tool in tools:
            try:
                if tool.spec.name in WEB_TOOLS:
                    web.require_on()
                if tool.probe and tool.spec.enabled:
                    await tool.probe()
                probed.append(tool)
            except Problem as problem:
                probed.append(replace(tool, spec=replace(tool.spec, off=str(problem))))
        return probed


def _no_such(name: str, tools: Sequence[Tool]) -> Problem:
    close = difflib.get_close_matches(normalised(name), [tool.spec.name for tool in tools], n=2)
    return Problem(
        "unknown_tool",
        f"This channel has no tool “{normalised(name)}”.",
        f"Did you mean {' or '.join(close)}?" if close else "`tools` lists those that it has.",
    )
