"""Artifacts in Postgres: their versions, their posted copies, and the proposed versions."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from core.base.chat.layout.tidy import words
from core.base.chat.message import say
from core.base.chat.outbox import revise
from core.base.chat.request import Result
from core.base.errors import Problem
from core.base.models.chat import forget_run_replies
from core.base.outside.exports import Document, Heading, documents_in
from core.base.runs.records import dump_result
from core.base.store.database import Connection, Row, Stored, first, one, rows, storable
from core.base.text.plain import clean, shorten
from core.base.text.terms import fold
from core.knowledge.provenance import Kind

ARTIFACT = Kind("artifact")  # Also the kind of Subject.
STORED_DOCUMENT = Stored(Document)

_OF_RUN = "SELECT id FROM artifacts WHERE (channel_id, run, kind) = (%s, %s, %s)"
_VERSIONS = """
    SELECT id, channel_id, kind, artifacts.author, version, latest, versions.run,
        versions.created_at, document
    FROM artifacts JOIN artifact_versions versions ON artifact_id = id
"""

Status = Literal["none", "open", "accepted", "dismissed", "outdated"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Artifact:
    """One version of one."""

    id: int
    channel_id: int
    kind: str
    author: str  # The key of the person who asked for the first version.
    version: int  # Counts from 1.
    latest: int
    run: str | None  # The run that wrote this version.
    created_at: datetime
    document: Document


@dataclass(frozen=True, slots=True)
class ChangedPassage:
    """A passage as it reads in each version, with its citation markers."""

    before: str  # Empty for one that is new.
    after: str


@dataclass(frozen=True, slots=True)
class Revision:
    """A stored format."""

    document: Document
    changes: tuple[ChangedPassage, ...]


_REVISION = Stored(Revision)


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
    id: int
    channel_id: int
    artifact_id: int
    version: int  # The one that it would replace.
    author: str
    document_ids: Sequence[int]
    status: Status
    revision: Revision | None  # None while, or if, there is nothing to propose.


async def find(
    db: Connection, channel_id: int, artifact_id: int, version: int | None = None
) -> Artifact:
    """The latest version unless one is given. Until the transaction ends, no erasure changes it."""
    latest = await _lock(db, channel_id, artifact_id)
    query = f"{_VERSIONS} WHERE id = %s AND version = %s"
    if row := await first(db, query, [artifact_id, version or latest]):
        return _artifact(row)
    cause = f"Artifact {artifact_id} has no version {version}."
    raise Problem("not_found", cause, f"Its latest version is {latest}.")


async def search(db: Connection, channel_id: int, query: str, limit: int) -> list[Artifact]:
    """The latest versions that hold every word: those with all in the title first, then the newest."""
    found = await rows(
        db,
        f"""{_VERSIONS}
        WHERE channel_id = %(channel)s AND version = latest AND NOT EXISTS (
            SELECT FROM unnest(%(words)s::text[]) word
            WHERE strpos(kind || ' ' || searchable, word) = 0 AND word <> id::text)
        ORDER BY EXISTS (
            SELECT FROM unnest(%(words)s::text[]) word
            WHERE strpos(split_part(searchable, E'\\n', 1), word) = 0), versions.created_at DESC
        LIMIT %(limit)s
        """,
        {"channel": channel_id, "words": fold(clean(query)).split(), "limit": limit},
    )
    return list(map(_artifact, found))


def number_in(written: str) -> int:
    if not (found := re.fullmatch(r"#?([0-9]{1,18})\.?", written)):
        raise _not_found(f"“{shorten(written, 40)}”")
    return int(found[1])


async def artifact_for(
    db: Connection, channel_id: int, kind: str, author: str, run: str | None
) -> int:
    # It locks no row that exists: a removal takes its documents' locks first, and so must a save.
    new = await first(
        db,
        "INSERT INTO artifacts (channel_id, kind, author, run) VALUES (%s, %s, %s, %s)"
        " ON CONFLICT DO NOTHING RETURNING id",
        [channel_id, kind, author, run],
    )
    return int((new or await one(db, _OF_RUN, [channel_id, run, kind]))["id"])


async def add_version(
    db: Connection,
    channel_id: int,
    artifact_id: int,
    document: Document,
    author: str,
    run: str | None,
) -> Artifact:
    latest = await _lock(db, channel_id, artifact_id)
    stored = STORED_DOCUMENT.dump(document)
    query = "SELECT 1 FROM artifact_versions WHERE (artifact_id, version, document) = (%s, %s, %s)"
    if not await first(db, query, [artifact_id, latest, stored]):
        await db.execute(
            "INSERT INTO artifact_versions (artifact_id, version, author, run, document, searchable)"
            " VALUES (%s, %s, %s, %s, %s, %s)",
            [artifact_id, latest + 1, author, run, stored, _searchable(document)],
        )
        await db.execute("UPDATE artifacts SET latest = latest + 1 WHERE id = %s", [artifact_id])
    return await find(db, channel_id, artifact_id)


async def rewrite(db: Connection, artifact: Artifact, document: Document) -> None:
    await db.execute(
        "UPDATE artifact_versions SET document = %s, searchable = %s"
        " WHERE artifact_id = %s AND version = %s",
        [STORED_DOCUMENT.dump(document), _searchable(document), artifact.id, artifact.version],
    )


async def add_copy(db: Connection, artifact: Artifact, message_key: str) -> None:
    await db.execute(
        "INSERT INTO artifact_copies (artifact_id, version, message_key) VALUES (%s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [artifact.id, artifact.version, message_key],
    )


async def copies_of(db: Connection, artifact_id: int, version: int | None = None) -> list[str]:
    found = await rows(
        db,
        "SELECT message_key FROM artifact_copies"
        " WHERE artifact_id = %s AND version = coalesce(%s, version)",
        [artifact_id, version],
    )
    return [row["message_key"] for row in found]


async def _lock(db: Connection, channel_id: int, artifact_id: int) -> int:
    query = "SELECT latest FROM artifacts WHERE id = %s AND channel_id = %s FOR NO KEY UPDATE"
    if row := await first(db, query, [artifact_id, channel_id]):
        return int(row["latest"])
    raise _not_found(artifact_id)


def _not_found(written: object) -> Problem:
    cause = f"This channel has no artifact {written}."
    return Problem("not_found", cause, "List them with `artifacts`.")


def _artifact(row: Row) -> Artifact:
    document = STORED_DOCUMENT.load(row.pop("document"))
    return Artifact(**row, document=document)


def _searchable(document: Document) -> str:
    """Its words, with the title as the first line."""
    lines = (
        " ".join(document.title.split()),
        *(block.text for block in document.blocks if isinstance(block, Heading)),
        *(words(each.text) for each in document.statements()),
        *(f"{source.title} {source.name}" for source in document.sources),
        *(quote.quote for _, quote in document.cited().values()),
    )
    return str(storable(fold("\n".join(lines))))


# A proposal is a new version that waits for a person's yes. It has the id of the run that made it,
# and is locked through its artifact: call `find` before you change one.


async def begin(db: Connection, run_id: int, report: Artifact, author: str) -> None:
    documents = sorted(documents_in(report.document))
    await db.execute(
        "INSERT INTO proposals (id, channel_id, artifact_id, version, author, document_ids)"
        " VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [run_id, report.channel_id, report.id, report.version, author, documents],
    )


async def update(db: Connection, proposal: Proposal) -> None:
    revision = proposal.revision and _REVISION.dump(proposal.revision)
    await db.execute(
        "UPDATE proposals SET status = %s, revision = %s, document_ids = %s WHERE id = %s",
        [proposal.status, revision, list(proposal.document_ids), proposal.id],
    )


async def proposal_of(db: Connection, channel_id: int, proposal_id: int) -> Proposal | None:
    query = "SELECT * FROM proposals WHERE channel_id = %s AND id = %s"
    row = await first(db, query, [channel_id, proposal_id])
    return _proposal(row) if row else None


async def open_proposals(
    db: Connection, channel_id: int, artifact_id: int | None = None, limit: int | None = None
) -> list[Proposal]:
    """The newest first."""
    found = await rows(
        db,
        "SELECT * FROM proposals WHERE channel_id = %s AND status = 'open'"
        " AND artifact_id = coalesce(%s, artifact_id) ORDER BY id DESC LIMIT %s",
        [channel_id, artifact_id, limit],
    )
    return list(map(_proposal, found))


def message_keys(proposal_id: int) -> tuple[str, str]:
    """Of the message that says why, and of the one that shows the changes."""
    return f"proposal:{proposal_id}:why", f"proposal:{proposal_id}:changes"


async def withdraw_proposals(
    db: Connection, artifact_id: int, why: str, drawing_on: Collection[int] | None = None
) -> None:
    """All of the artifact's, or those that draw on any of these documents."""
    gone = await rows(
        db,
        "DELETE FROM proposals WHERE artifact_id = %s"
        " AND coalesce(document_ids && %s::bigint[], true) RETURNING id, channel_id",
        [artifact_id, None if drawing_on is None else list(drawing_on)],
    )
    for row in gone:
        await withdraw_proposal(db, row["channel_id"], row["id"], why)


async def withdraw_proposal(db: Connection, channel_id: int, run_id: int, why: str) -> None:
    """What its run and its messages still hold, once its row is deleted."""
    instead = withdrawn(why)
    # A run posts its result while it holds its row, so the messages are here or yet to come.
    query = "UPDATE runs SET result = %s WHERE id = %s AND NOT erased"
    await db.execute(query, [dump_result(instead), run_id])
    await db.execute("DELETE FROM run_data WHERE run_id = %s", [run_id])
    await forget_run_replies(db, [run_id])
    reasons, changes = message_keys(run_id)
    await revise(db, channel_id, reasons, instead.messages[0])
    await revise(db, channel_id, changes, None)


def withdrawn(why: str) -> Result:
    return Result(
        messages=(say(f"This challenge was withdrawn, because {why}."),),
        fields={"status": "partial", "outcome": "withdrawn", "citations": (), "proposal": None},
    )


def _proposal(row: Row) -> Proposal:
    stored = row.pop("revision")
    return Proposal(**row, revision=_REVISION.load(stored) if stored else None)
