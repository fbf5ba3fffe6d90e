"""`audit`: the record in chat, and as a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import fields, replace

from core.actions.tools.audit import Line, erase_arguments, lines, record_change
from core.actions.tools.showing import in_brief
from core.chat.message import Bullets, File, Message, Text, bold, code, text, whisper
from core.chat.request import Request, Result, answer
from core.errors import Problem
from core.store.database import Connection
from core.text.plain import count, shorten

MAX_SHOWN = 100
MAX_EXPORTED = 10_000
MAX_FILE_BYTES = 8_000_000  # Under what Discord lets a bot attach.
_BRIEF_CHARS = 120

# Erases what these runs and requests hold of a call. Raises Problem while one is still open.
EraseCopies = Callable[[Connection, Collection[int], Collection[int]], Awaitable[None]]

# What a spreadsheet would run as a formula, or turn into a number as it does "12e45".
_NOT_TEXT = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|\d+(?:[eE]\d+)?$")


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


async def erase(erase_copies: EraseCopies, request: Request, *, line: int) -> Result:
    if not (found := await erase_arguments(request.db, request.channel.id, line)):
        raise Problem("not_found", f"This channel's audit has no line {line}.", "See `audit`.")
    runs = {int(row["run"]) for row in found if row["run"]}
    await erase_copies(request.db, runs, {int(row["approval"]) for row in found if row["approval"]})
    await record_change(request, "audit erase", line=line)
    said = f"The arguments of line {line} are erased from the audit, and from its run and request."
    return answer(whisper(said), erased=line)


def _shown(line: Line) -> Text:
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


def _sheet(given: Sequence[Line]) -> tuple[bytes, int]:
    """The file, and how many lines fit in it. Its byte order mark tells Excel that it is UTF-8."""
    names = [field.name for field in fields(Line)]
    content = bytearray(f"\ufeff{_row(names)}".encode())
    for written, line in enumerate(given):
        cells = {"id": str(line.id), "time": line.time.isoformat(timespec="seconds")}
        row = _row([cells.get(name) or _cell(getattr(line, name) or "") for name in names]).encode()
        if len(content) + len(row) > MAX_FILE_BYTES:
            return bytes(content), written
        content += row
    return bytes(content), len(given)


def _cell(value: str) -> str:
    return "'" * bool(_NOT_TEXT.match(value)) + value


def _row(cells: Sequence[str]) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerow(cells)
    return written.getvalue()
