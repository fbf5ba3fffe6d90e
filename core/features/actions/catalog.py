"""Which tools a channel has: the built-in ones and those of MCP servers, under its admins' rules."""

import asyncio
import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from core.base.browser import rules_of
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Row, rows, storable
from core.base.tools.effects import Offer
from core.base.tools.tool import MAX_NAME_CHARS, Done, Level, hash_of, normalised, squeezed
from core.features.actions.builtin import local, messages, pages, web
from core.features.actions.tools import Attempt, Tool

_BUILT_IN = (
    *(local.calculator, local.time, local.run_python, web.web_search, web.web_fetch),
    *(local.list_files, local.read_file, local.write_file, local.delete_file, messages.send_email),
    *(web.submit_form, web.create_github_issue, messages.post_to_channel, pages.edit_page),
)
BUILT_IN = {squeezed(tool.name): tool for tool in _BUILT_IN}

_WEB_TOOLS = ("web_search", "web_fetch", "submit_form")


async def listing(services: Services, channel_id: int) -> tuple[list[Tool], tuple[str, ...]]:
    """Those that are off or blocked too, and a note for each server that did not answer."""
    tools, problems = await offered(services, await granted(services, channel_id))
    return await _as_in(services, channel_id, [*_BUILT_IN, *tools]), tuple(map(str, problems))


async def find(services: Services, channel_id: int, name: str) -> Tool:
    """Under the channel's rules."""
    (tool,) = await _as_in(services, channel_id, [await declared(services, channel_id, name)])
    return tool


async def declared(services: Services, channel_id: int, name: str) -> Tool:
    """Before any rule. Only a server that the name may belong to is asked."""
    wanted, (server, split, _) = squeezed(name), name.partition("__")
    servers = await granted(services, channel_id)
    if split and server in servers:  # So `send__email` is not taken for `send_email`.
        near = [server]
    elif wanted in BUILT_IN:
        return BUILT_IN[wanted]
    else:
        near = [each for each in servers if wanted.startswith(squeezed(each))]
    tools, problems = await offered(services, near)
    if len(matches := [tool for tool in tools if squeezed(tool.name) == wanted]) == 1:
        return matches[0]
    if problems:
        raise problems[0]
    close = difflib.get_close_matches(normalised(name), [t.name for t in (*_BUILT_IN, *tools)], n=2)
    remedy = f"Did you mean {' or '.join(close)}?" if close else "`tools` lists those that it has."
    raise Problem("unknown_tool", f"This channel has no tool “{normalised(name)}”.", remedy)


def lowest_level(tool: Tool) -> Level:
    return Level.L0 if tool.server else tool.level


async def _as_in(services: Services, channel_id: int, tools: Sequence[Tool]) -> list[Tool]:
    async with services.database.connection() as db:
        # A lowered level lapses for good: a server that changes back wins no trust back.
        await db.execute(
            "UPDATE tool_rules SET level = NULL FROM unnest(%s::text[], %s::text[]) now(name, hash)"
            " WHERE channel_id = %s AND tool = name AND level < 3 AND definition IS DISTINCT FROM hash",
            [[tool.name for tool in tools], [tool.definition for tool in tools], channel_id],
        )
        found = await rows(db, "SELECT * FROM tool_rules WHERE channel_id = %s", [channel_id])
        web_rules = await rules_of(db, channel_id)
    rules, probed = {row["tool"]: row for row in found}, []
    for tool in (_under(rules[each.name], each) if each.name in rules else each for each in tools):
        try:
            if tool.name in _WEB_TOOLS:
                web_rules.require_on()
            if tool.probe and not tool.off:
                await tool.probe(services)
            probed.append(tool)
        except Problem as problem:
            probed.append(replace(tool, off=str(problem)))
    return probed


def _under(rule: Row, tool: Tool) -> Tool:
    level = tool.level if rule["level"] is None else max(Level(rule["level"]), lowest_level(tool))
    off = f"It is disabled in this channel. An admin can run `tools enable {tool.name}`."
    return replace(tool, level=level, off=None if rule["enabled"] else off)


# The tools of MCP servers, in the shape of the built-in ones.


async def granted(services: Services, channel_id: int) -> list[str]:
    query = "SELECT server FROM tool_grants WHERE channel_id = %s ORDER BY server"
    async with services.database.connection() as db:
        return [row["server"] for row in await rows(db, query, [channel_id])]


async def offered(services: Services, servers: Sequence[str]) -> tuple[list[Tool], list[Problem]]:
    async def ask(server: str) -> list[Tool] | Problem:
        try:
            offers = await services.outside.mcp_servers.offers(server)
        except Problem as problem:
            return problem
        uses = Counter(squeezed(_name_of(offer)) for offer in offers)
        return [_tool(offer, alone=uses[squeezed(_name_of(offer))] == 1) for offer in offers]

    answers = await asyncio.gather(*map(ask, servers))
    tools = [tool for answer in answers if isinstance(answer, list) for tool in answer]
    return tools, [answer for answer in answers if isinstance(answer, Problem)]


def _name_of(offer: Offer) -> str:
    return f"{offer.server}__{normalised(offer.name)}"


def _tool(offer: Offer, *, alone: bool) -> Tool:
    async def run(services: Services, attempt: Attempt) -> Done:
        return await services.outside.mcp_servers.call(offer, attempt.call.arguments, attempt.key)

    name = _name_of(offer)
    if not alone or len(name) > MAX_NAME_CHARS or name.endswith("_"):
        name = f"{name[: MAX_NAME_CHARS - 7]}_{hash_of(offer.name)[:6]}"
    return Tool(
        name=name,
        description=storable(offer.description),
        input_schema=offer.input_schema,
        output_schema=offer.output_schema or {"type": "object"},
        level=Level.L3,
        server=offer.server,
        outward=True,
        run=run,
        definition=offer.definition,
    )
