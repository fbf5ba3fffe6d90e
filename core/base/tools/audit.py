"""The record of every call. Postgres refuses to change or remove a line; its arguments can go."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from core.base.chat.channels import Person
from core.base.chat.erasure import Eraser, Erasure
from core.base.chat.request import Request
from core.base.errors import MASK, redacted
from core.base.store.database import Connection, Row, one, rows
from core.base.text.plain import map_strings
from core.base.tools.tool import Call, Json, Level, hash_of

_SHORTEST = 8  # Masking a shorter setting would blot out ordinary words.
_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token(?!s|iz)|authorization|cookie|credential"
    r"|(?:api|access|private|secret)[ _-]?key|signature)"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}|(?:^|[ _-])(?:auth|pass|pin|key)$", re.IGNORECASE)
# What stands before the secret is the first group that takes part, if any does.
_SECRET_TEXT = re.compile(
    r"(://)[^\s/@]{1,500}(?=@)"
    r"|(\b(?:Bearer|Basic) )(?=[a-z]*[0-9A-Z=._-])[\w.~+/=-]{12,}"
    rf"""|((?i:{_SECRET_WORD})s?["']? ?[:=] ?)"""
    r"""(?:"[^"\n]*"|'[^'\n]*'|(?:(?:Bearer|Basic) )?[^\s&"']+)"""
    r"|([?&](?i:key|sig|code|auth)=)[^\s&#]+"
    r"|(hooks\.[\w.]{1,40}/|/(?:web)?hooks?(?:b2)?/)[^\s?#]+"
    r"|\b(?:xox[a-z]-|xapp-|gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|tvly-|AKIA|AIza)[\w-]{12,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditEntry:
    """What a line is about."""

    channel_id: int
    person: str
    tool: str
    hash: str
    level: Level | None = None
    arguments: Json | None = None  # None if they could not be read.
    run: str | None = None
    approval: str | None = None
    approvers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditLine:
    id: int
    time: datetime
    who: str
    name: str
    tool: str
    level: str
    outcome: str
    reason: str
    hash: str
    run: str
    approval: str
    approvers: str
    arguments: str | None  # As JSON, with secrets masked. None once erased.


def entry_for(call: Call, person: Person, run: str | None) -> AuditEntry:
    return AuditEntry(
        channel_id=call.channel_id,
        person=person.key,
        tool=call.tool,
        hash=call.hash,
        level=call.level,
        arguments=call.arguments,
        run=run,
    )


async def record(
    db: Connection, entry: AuditEntry, outcome: str, reason: str = "", ends: int | None = None
) -> int:
    """Add a line. `outcome` and `reason` stay for good, so they are codes and nobody's words.

    A line that `ends` an earlier one is shown in its place.
    """
    safe = masked(map_strings(redacted, entry.arguments))
    written = None if safe is None or ends else json.dumps(safe, ensure_ascii=False)
    row = await one(
        db,
        """
        WITH line AS (
            INSERT INTO audit (channel_id, person, tool, level, outcome, reason, hash, run,
                               approval, approvers, ends)
            VALUES (%(channel_id)s, %(person)s, %(tool)s, %(level)s, %(outcome)s, %(reason)s,
                    %(hash)s, %(run)s, %(approval)s, %(approvers)s, %(ends)s) RETURNING id, person),
        beside AS (
            INSERT INTO audit_arguments (audit_id, author, arguments)
            SELECT id, person, %(written)s FROM line WHERE %(written)s::text IS NOT NULL)
        SELECT id FROM line
        """,
        to_jsonable_python(replace(entry, arguments=None))
        | {"outcome": outcome, "reason": reason, "ends": ends, "written": written},
    )
    return int(row["id"])


async def record_change(request: Request, command: str, **what: object) -> None:
    """An admin's change of the rules. `what` cannot be erased, so it is only names, figures and ids."""
    reason = " ".join(f"{name}={value}" for name, value in what.items() if value)
    channel_id, person = request.channel.id, request.person.key
    entry = AuditEntry(
        channel_id=channel_id, person=person, tool=command, hash=hash_of(command, reason)
    )
    await record(request.db, entry, "changed", reason)


async def lines(
    db: Connection, channel_id: int, limit: int, before: int | None, most_bytes: int
) -> tuple[list[AuditLine], bool]:
    """Newest first, and whether there are more. A call that a crash cut short stays `started`."""
    found = await rows(
        db,
        """
        WITH latest AS (
            SELECT audit.id, time, audit.person AS who, coalesce(members.name, '') AS name, tool,
                coalesce('L' || level, '') AS level, outcome, reason, hash, coalesce(run, '') AS run,
                coalesce(approval, '') AS approval, array_to_string(approvers, ' ') AS approvers,
                arguments
            FROM audit JOIN channels ON channels.id = channel_id
                LEFT JOIN members ON (members.workspace, members.person)
                    = (channels.workspace, audit.person)
                LEFT JOIN audit_arguments ON audit_id = coalesce(ends, audit.id)
            WHERE channel_id = %(channel)s AND audit.id < coalesce(%(before)s::bigint, audit.id + 1)
                AND NOT EXISTS (SELECT FROM audit later WHERE later.ends = audit.id)
            ORDER BY audit.id DESC LIMIT %(limit)s + 1),
        sized AS (
            SELECT *, count(*) OVER () AS listed,
                coalesce(sum(octet_length(arguments)) OVER (ORDER BY id DESC), 0) AS bytes
            FROM latest)
        SELECT * FROM sized WHERE bytes <= %(bytes)s ORDER BY id DESC LIMIT %(limit)s
        """,
        {"channel": channel_id, "limit": limit, "before": before, "bytes": most_bytes},
    )
    given = [
        AuditLine(**{field.name: row[field.name] for field in fields(AuditLine)}) for row in found
    ]
    return given, bool(found) and found[0]["listed"] > len(found)


async def erase_arguments(db: Connection, channel_id: int, line_id: int) -> list[Row]:
    """Gives each line's `run` and `approval`, or nothing if the channel has no such line.

    Lines with its hash hold the same words, and go too. So do the edits of their requests.
    """
    return await rows(
        db,
        """
        WITH same AS (
            SELECT id, approval FROM audit WHERE channel_id = %(channel)s AND hash = (
                SELECT hash FROM audit WHERE id = %(line)s AND channel_id = %(channel)s)),
        versions AS (
            SELECT other.id::text FROM same JOIN approvals ON approvals.id::text = same.approval
                JOIN approvals other USING (run_id, key)),
        found AS (
            SELECT id, run, approval FROM audit WHERE channel_id = %(channel)s
                AND (id IN (SELECT id FROM same) OR approval IN (TABLE versions))),
        erased AS (DELETE FROM audit_arguments WHERE audit_id IN (SELECT id FROM found))
        SELECT DISTINCT run, approval FROM found
        """,
        {"channel": channel_id, "line": line_id},
    )


async def _erase(erasure: Erasure) -> Sequence[str]:
    await erasure.run(
        "DELETE FROM audit_arguments USING audit"
        " WHERE audit.id = audit_id AND author = %(author)s AND channel_id = ANY (%(channels)s)"
    )
    return ("Audit lines: who used which tool and when, without the arguments.",)


ERASER = Eraser(
    erase=_erase,
    erases=("audit_arguments",),
    deletes=("channel_files",),
    disowns=("tool_grants", "tool_rules"),
)


def masked(value: Any, known: Collection[str] = ()) -> Any:
    """JSON without what is named or shaped like a secret, or is one of the `known`."""
    match value:
        case str():
            for secret in known:
                value = value.replace(secret, MASK) if len(secret) >= _SHORTEST else value
            return _SECRET_TEXT.sub(lambda m: (m[m.lastindex] if m.lastindex else "") + MASK, value)
        case list():
            return [masked(item, known) for item in value]
        case dict():
            return {
                masked(name, known): MASK if _SECRET_NAME.search(name) else masked(item, known)
                for name, item in value.items()
            }
    return value
