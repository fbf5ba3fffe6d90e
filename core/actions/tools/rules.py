"""What admins decided for a channel: its MCP servers, and each tool's switch and level."""

from collections.abc import Sequence
from dataclasses import replace

from core.actions.tools.spec import Level
from core.actions.tools.tool import Tool
from core.chat.request import Request
from core.errors import Problem
from core.store.database import Connection, Row, rows


async def granted(db: Connection, channel_id: int) -> list[str]:
    query = "SELECT server FROM tool_grants WHERE channel_id = %s ORDER BY server"
    return [row["server"] for row in await rows(db, query, [channel_id])]


async def ruled(db: Connection, channel_id: int, tools: Sequence[Tool]) -> list[Tool]:
    """The tools as this channel has them."""
    found = await rows(db, "SELECT * FROM tool_rules WHERE channel_id = %s", [channel_id])
    rules = {row["tool"]: row for row in found}
    for tool in tools:
        if (rule := rules.get(tool.spec.name)) and _is_outdated(rule, tool):
            # For good: a server that changes back does not win the admin's trust back.
            await db.execute(
                "UPDATE tool_rules SET level = NULL"
                " WHERE (channel_id, tool, definition) = (%s, %s, %s)",
                [channel_id, tool.spec.name, rule["definition"]],
            )
            rule["level"] = None
    return [_under(rules[t.spec.name], t) if t.spec.name in rules else t for t in tools]


def _is_outdated(rule: Row, tool: Tool) -> bool:
    lowered = rule["level"] is not None and rule["level"] < Level.L3
    return lowered and rule["definition"] != tool.definition


def _under(rule: Row, tool: Tool) -> Tool:
    spec = tool.spec
    if rule["level"] is not None:
        spec = replace(spec, level=max(Level(rule["level"]), _lowest(tool)))
    if not rule["enabled"]:
        off = f"It is disabled in this channel. An admin can run `tools enable {spec.name}`."
        spec = replace(spec, off=off)
    return replace(tool, spec=spec)


def _lowest(tool: Tool) -> Level:
    return Level.L0 if tool.spec.server else tool.spec.level


async def set_enabled(request: Request, tool: Tool, *, enabled: bool) -> None:
    await request.db.execute(
        "INSERT INTO tool_rules (channel_id, tool, enabled, author) VALUES (%s, %s, %s, %s)"
        " ON CONFLICT (channel_id, tool)"
        " DO UPDATE SET enabled = excluded.enabled, author = excluded.author",
        [request.channel.id, tool.spec.name, enabled, request.person.key],
    )


async def set_level(request: Request, tool: Tool, level: Level) -> None:
    """`tool` is as it was declared, before any rule."""
    if level < _lowest(tool):
        cause = f"{tool.spec.name} is built in at {tool.spec.level.name}, and is never lower."
        raise Problem("not_allowed", cause, "Only the tools of MCP servers can be lowered.")
    await request.db.execute(
        "INSERT INTO tool_rules (channel_id, tool, level, definition, author)"
        " VALUES (%s, %s, %s, %s, %s) ON CONFLICT (channel_id, tool) DO UPDATE"
        " SET level = excluded.level, definition = excluded.definition, author = excluded.author",
        [request.channel.id, tool.spec.name, int(level), tool.definition, request.person.key],
    )


async def grant(request: Request, server: str) -> None:
    await request.db.execute(
        "INSERT INTO tool_grants (channel_id, server, author) VALUES (%s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [request.channel.id, server, request.person.key],
    )


async def revoke(request: Request, server: str) -> bool:
    """Whether it was granted. Levels that were lowered go with the grant."""
    scope = [request.channel.id, server]
    await request.db.execute(
        "UPDATE tool_rules SET level = NULL"
        " WHERE channel_id = %s AND starts_with(tool, %s || '__') AND level < 3",
        scope,
    )
    query = "DELETE FROM tool_grants WHERE (channel_id, server) = (%s, %s) RETURNING server"
    return bool(await rows(request.db, query, scope))
