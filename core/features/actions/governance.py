"""The admins' side of tools: which of them a channel has, and the audit of their use."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import fields, replace

from core.base.chat.events import Role
from core.base.chat.message import (
    Block,
    Bullets,
    CodeBlock,
    File,
    Message,
    Text,
    Title,
    bold,
    code,
    paragraph,
    text,
    whisper,
)
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import rows
from core.base.text.plain import count, shorten
from core.base.tools.audit import AuditLine, erase_arguments, lines, record_change
from core.base.tools.shown import in_brief
from core.base.tools.tool import Json, Level, ToolSpec, server_name
from core.features.actions import catalog
from core.features.actions.approvals import erase_copies

_MEANINGS = {
    Level.L0: "computes",
    Level.L1: "reads",
    Level.L2: "writes locally",
    Level.L3: "needs approval",
    Level.L4: "is blocked",
}

MAX_SHOWN = 100
MAX_EXPORTED = 10_000
MAX_FILE_BYTES = 8_000_000  # Under what Discord lets a bot attach.
_BRIEF_CHARS = 120

# What a spreadsheet would run as a formula, or turn into a number as it does "12e45".
_NOT_TEXT = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|\d+(?:[eE]\d+)?$")


async def list_tools(services: Services, request: Request, tool: str | None = None) -> Result:
    if tool:
        spec = await catalog.find(services, request.channel.id, tool)
        return answer(_described(spec), tools=[_fields(spec)])
    tools, notes = await catalog.listing(services, request.channel.id)
    blocks: list[Block] = []
    for level in Level:
        if lines := tuple(_line(spec) for spec in tools if spec.level is level):
            blocks += [paragraph(bold(_meaning(level))), Bullets(lines)]
    return Result(
        messages=(Message(blocks=tuple(blocks), place="private"),),
        fields={"tools": [_fields(spec) for spec in tools]},
        notes=(*notes, *await _not_granted(services, request)),
    )


async def switch(services: Services, request: Request, *, tool: str, enabled: bool) -> Result:
    name = (await catalog.declared(services, request.channel.id, tool)).name
    await request.db.execute(
        "INSERT INTO tool_rules (channel_id, tool, enabled, author) VALUES (%s, %s, %s, %s)"
        " ON CONFLICT (channel_id, tool)"
        " DO UPDATE SET enabled = excluded.enabled, author = excluded.author",
        [request.channel.id, name, enabled, request.person.key],
    )
    await record_change(request, "tools enable" if enabled else "tools disable", tool=name)
    now = "no longer disabled" if enabled else "disabled"
    return answer(whisper(code(name), f" is {now} in this channel."), tool=name, enabled=enabled)


async def set_level(services: Services, request: Request, *, tool: str, level: str) -> Result:
    found, wanted = await catalog.declared(services, request.channel.id, tool), Level[level.upper()]
    if wanted < catalog.lowest_level(found):
        cause = f"{found.name} is built in at {found.level.name}, and is never lower."
        raise Problem("not_allowed", cause, "Only the tools of MCP servers can be lowered.")
    await request.db.execute(
        "INSERT INTO tool_rules (channel_id, tool, level, definition, author)"
        " VALUES (%s, %s, %s, %s, %s) ON CONFLICT (channel_id, tool) DO UPDATE"
        " SET level = excluded.level, definition = excluded.definition, author = excluded.author",
        [request.channel.id, found.name, int(wanted), found.definition, request.person.key],
    )
    await record_change(request, "tools level", tool=found.name, level=wanted.name)
    said = f" is now at {_meaning(wanted)}."
    if found.server and wanted < Level.L3:
        said += " It runs without approval until its description or a schema changes."
    return answer(whisper(code(found.name), said), tool=found.name, level=wanted.name)


async def grant(services: Services, request: Request, *, server: str) -> Result:
    name, known = server_name(server), services.outside.mcp_servers.names()
    if name not in known:
        how = "The operator names servers in the file that INSIGHTGAP_MCP_CONFIG points to."
        remedy = f"Choose from {', '.join(known)}." if known else how
        raise Problem("not_found", f"There is no MCP server “{shorten(server, 40)}”.", remedy)
    await request.db.execute(
        "INSERT INTO tool_grants (channel_id, server, author) VALUES (%s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [request.channel.id, name, request.person.key],
    )
    await record_change(request, "tools grant", server=name)
    tools, problems = await catalog.offered(services, [name])
    said = f"with {count(len(tools), 'tool')}. Each needs approval until you lower its level."
    said = "once it answers." if problems else said
    return Result(
        messages=(whisper("This channel may use ", code(name), f", {said}"),),
        fields={"server": name, "tools": [tool.name for tool in tools]},
        notes=tuple(map(str, problems)),
    )


async def revoke(request: Request, *, server: str) -> Result:
    scope = [request.channel.id, name := server_name(server)]
    query = "DELETE FROM tool_grants WHERE (channel_id, server) = (%s, %s) RETURNING server"
    if not await rows(request.db, query, scope):
        cause = f"This channel was not granted “{shorten(server, 40)}”."
        raise Problem("not_found", cause, "`tools` lists what it has.")
    await request.db.execute(  # Levels that were lowered go with the grant.
        "UPDATE tool_rules SET level = NULL"
        " WHERE channel_id = %s AND starts_with(tool, %s || '__') AND level < 3",
        scope,
    )
    await record_change(request, "tools revoke", server=name)
    return answer(whisper("This channel may no longer use ", code(name), "."), server=name)


def _described(spec: ToolSpec) -> Message:
    state = f" It is off. {spec.off}" if spec.off else ""
    blocks = (
        Title(spec.name),
        paragraph(spec.description),
        paragraph(bold(f"{_meaning(spec.level)}."), state),
        CodeBlock(json.dumps(spec.input_schema, indent=2, ensure_ascii=False), "json"),
    )
    return Message(blocks=blocks, place="private")


def _meaning(level: Level) -> str:
    return f"{level.name}: {_MEANINGS[level]}"


def _fields(spec: ToolSpec) -> Json:
    return {
        "name": spec.name,
        "description": spec.description,
        "level": spec.level.name,
        "needs_approval": spec.needs_approval,
        "enabled": not spec.off,
        "off": spec.off,
        "server": spec.server,
        "input_schema": spec.input_schema,
        "output_schema": spec.output_schema,
    }


def _line(spec: ToolSpec) -> Text:
    said = text(bold("Off."), f" {spec.off}") if spec.off else text(shorten(spec.description, 120))
    return (*text(code(spec.name), " "), *said)


async def _not_granted(services: Services, request: Request) -> list[str]:
    if request.person.role < Role.ADMIN:
        return []
    granted = await catalog.granted(services, request.channel.id)
    try:
        others = [name for name in services.outside.mcp_servers.names() if name not in granted]
    except Problem as problem:
        return [str(problem)]
    return [f"`tools grant` can add these MCP servers: {', '.join(others)}."] if others else []


# The audit, in chat and as a spreadsheet.


async def show_audit(
    request: Request, *, csv: bool = False, limit: int | None = None, before: int | None = None
) -> Result:
    limit = limit or (MAX_EXPORTED if csv else 20)
    if not csv and not request.person.operator:
        limit = min(limit, MAX_SHOWN)
    found, more = await lines(request.db, request.channel.id, limit, before, MAX_FILE_BYTES)
    given = found
    if csv:
        content, written = _sheet(given)
        given = given[:written]
        message = whisper(f"The file holds {count(written, 'line')}, newest first.")
        message = replace(message, files=(File("audit.csv", content),))
    elif given:
        message = Message(blocks=(Bullets(tuple(map(_shown, given))),), place="private")
    else:
        message = whisper(f"No tool was called in this channel{' before that' * bool(before)}.")
    older = (
        (f"For older lines add --before {given[-1].id}.",) if more or found[len(given) :] else ()
    )
    shown = {"lines": len(given)} if csv else {"audit": given}
    return Result(messages=(message,), fields=shown, notes=older)


async def erase(request: Request, *, line: int) -> Result:
    if not (found := await erase_arguments(request.db, request.channel.id, line)):
        raise Problem("not_found", f"This channel's audit has no line {line}.", "See `audit`.")
    runs = {int(row["run"]) for row in found if row["run"]}
    await erase_copies(request.db, runs, {int(row["approval"]) for row in found if row["approval"]})
    await record_change(request, "audit erase", line=line)
    said = f"The arguments of line {line} are erased from the audit, and from its run and request."
    return answer(whisper(said), erased=line)


def _sheet(given: Sequence[AuditLine]) -> tuple[bytes, int]:
    """The file, and how many lines fit in it. Its byte order mark tells Excel that it is UTF-8."""
    names = [field.name for field in fields(AuditLine)]
    content = bytearray(f"\ufeff{_row(names)}".encode())
    for written, line in enumerate(given):
        cells = {"id": str(line.id), "time": line.time.isoformat(timespec="seconds")}
        row = _row([cells.get(name) or _cell(getattr(line, name) or "") for name in names]).encode()
        if len(content) + len(row) > MAX_FILE_BYTES:
            return bytes(content), written
        content += row
    return bytes(content), len(given)


def _row(cells: Sequence[str]) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerow(cells)
    return written.getvalue()


def _cell(value: str) -> str:
    return "'" * bool(_NOT_TEXT.match(value)) + value


def _shown(line: AuditLine) -> Text:
    # A change's reason names what was set, as it is typed. Any other is a code such as no_result.
    reason = line.reason if line.outcome == "changed" else line.reason.replace("_", " ")
    why = f" ({shorten(reason, _BRIEF_CHARS)})" * bool(reason)
    arguments = shorten(in_brief(json.loads(line.arguments or "{}")), _BRIEF_CHARS)
    return text(
        f"{line.id} · {line.time:%Y-%m-%d %H:%M} UTC · {line.name or line.who} · ",
        bold(line.tool or "no known tool"),
        f" {line.outcome}{why} ",
        code(arguments) if arguments else "",
    )
