"""`tools`, and the admins' commands under it."""

import json

from core.actions.tools import rules
from core.actions.tools.audit import record_change
from core.actions.tools.catalog import Catalog
from core.actions.tools.servers import server_name, tools_of
from core.actions.tools.spec import Json, Level, ToolSpec
from core.chat.events import Role
from core.chat.message import (
    Block,
    Bullets,
    CodeBlock,
    Message,
    Text,
    Title,
    bold,
    code,
    paragraph,
    text,
    whisper,
)
from core.chat.request import Request, Result, answer
from core.errors import Problem
from core.text.plain import count, shorten

_MEANINGS = {
    Level.L0: "computes",
    Level.L1: "reads",
    Level.L2: "writes locally",
    Level.L3: "needs approval",
    Level.L4: "is blocked",
}


async def list_tools(catalog: Catalog, request: Request, tool: str | None = None) -> Result:
    if tool:
        spec = (await catalog.find(request.channel.id, tool)).spec
        return answer(_described(spec), tools=[_fields(spec)])
    listing = await catalog.listing(request.channel.id)
    blocks: list[Block] = []
    for level in Level:
        if lines := tuple(_line(spec) for spec in listing.tools if spec.level is level):
            blocks += [paragraph(bold(_meaning(level))), Bullets(lines)]
    return Result(
        messages=(Message(blocks=tuple(blocks), place="private"),),
        fields={"tools": [_fields(spec) for spec in listing.tools]},
        notes=(*listing.notes, *await _not_granted(catalog, request)),
    )


async def switch(catalog: Catalog, request: Request, *, tool: str, enabled: bool) -> Result:
    found = await catalog.declared(request.channel.id, tool)
    await rules.set_enabled(request, found, enabled=enabled)
    now = "no longer disabled" if enabled else "disabled"
    name = found.spec.name
    await record_change(request, "tools enable" if enabled else "tools disable", tool=name)
    return answer(whisper(code(name), f" is {now} in this channel."), tool=name, enabled=enabled)


async def set_level(catalog: Catalog, request: Request, *, tool: str, level: str) -> Result:
    found, wanted = await catalog.declared(request.channel.id, tool), Level[level.upper()]
    await rules.set_level(request, found, wanted)
    await record_change(request, "tools level", tool=found.spec.name, level=wanted.name)
    said = f" is now at {_meaning(wanted)}."
    if found.spec.server and wanted < Level.L3:
        said += " It runs without approval until its description or a schema changes."
    return answer(whisper(code(found.spec.name), said), tool=found.spec.name, level=wanted.name)


async def grant(catalog: Catalog, request: Request, *, server: str) -> Result:
    name, known = server_name(server), catalog.servers.names()
    if name not in known:
        how = "The operator names servers in the file that INSIGHTGAP_MCP_CONFIG points to."
        remedy = f"Choose from {', '.join(known)}." if known else how
        raise Problem("not_found", f"There is no MCP server “{shorten(server, 40)}”.", remedy)
    await rules.grant(request, name)
    await record_change(request, "tools grant", server=name)
    try:
        offered, notes = [tool.spec.name for tool in await tools_of(catalog.servers, name)], []
        said = (
            f", with {count(len(offered), 'tool')}. Each needs approval until you lower its level."
        )
    except Problem as problem:
        offered, notes, said = [], [str(problem)], ", once it answers."
    return Result(
        messages=(whisper("This channel may use ", code(name), said),),
        fields={"server": name, "tools": offered},
        notes=tuple(notes),
    )


async def revoke(request: Request, *, server: str) -> Result:
    name = server_name(server)
    if not await rules.revoke(request, name):
        cause = f"This channel was not granted “{shorten(server, 40)}”."
        raise Problem("not_found", cause, "`tools` lists what it has.")
    await record_change(request, "tools revoke", server=name)
    return answer(whisper("This channel may no longer use ", code(name), "."), server=name)


async def _not_granted(catalog: Catalog, request: Request) -> list[str]:
    if request.person.role < Role.ADMIN:
        return []
    granted = await rules.granted(request.db, request.channel.id)
    try:
        others = [name for name in catalog.servers.names() if name not in granted]
    except Problem as problem:
        return [str(problem)]
    return [f"`tools grant` can add these MCP servers: {', '.join(others)}."] if others else []


def _meaning(level: Level) -> str:
    return f"{level.name}: {_MEANINGS[level]}"


def _line(spec: ToolSpec) -> Text:
    said = text(bold("Off."), f" {spec.off}") if spec.off else text(shorten(spec.description, 120))
    return (*text(code(spec.name), " "), *said)


def _described(spec: ToolSpec) -> Message:
    state = f" It is off. {spec.off}" if spec.off else ""
    blocks = (
        Title(spec.name),
        paragraph(spec.description),
        paragraph(bold(f"{_meaning(spec.level)}."), state),
        CodeBlock(json.dumps(spec.input_schema, indent=2, ensure_ascii=False), "json"),
    )
    return Message(blocks=blocks, place="private")


def _fields(spec: ToolSpec) -> Json:
    return {
        "name": spec.name,
        "description": spec.description,
        "level": spec.level.name,
        "needs_approval": spec.needs_approval,
        "enabled": spec.enabled,
        "off": spec.off,
        "server": spec.server,
        "input_schema": spec.input_schema,
        "output_schema": spec.output_schema,
    }
