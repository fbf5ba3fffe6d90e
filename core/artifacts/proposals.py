"""New versions that wait for a person's yes. A run makes each, and it has that run's id.

A proposal is locked through its artifact: call `records.find` before you change one.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from core.artifacts.document import Document
from core.chat.message import say
from core.chat.outbox import revise
from core.chat.request import Result
from core.models.replies import forget_run_replies
from core.runs.values import dump_result
from core.store.database import Connection, Row, first, rows
from core.store.stored import Stored

Status = Literal["none", "open", "accepted", "dismissed", "outdated"]


@dataclass(frozen=True, slots=True)
class Change:
    """A passage as it reads in each version, with its citation markers."""

    before: str  # Empty for one that is new.
    after: str


@dataclass(frozen=True, slots=True)
class Revision:
    """A stored format."""

    document: Document
    changes: tuple[Change, ...]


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


_REVISION = Stored(Revision)


def message_keys(proposal_id: int) -> tuple[str, str]:
    """Of the message that says why, and of the one that shows the changes."""
    return f"proposal:{proposal_id}:why", f"proposal:{proposal_id}:changes"


async def begin(db: Connection, proposal: Proposal) -> None:
    await db.execute(
        "INSERT INTO proposals (id, channel_id, artifact_id, version, author, document_ids)"
        " VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [
            *(proposal.id, proposal.channel_id, proposal.artifact_id, proposal.version),
            *(proposal.author, list(proposal.document_ids)),
        ],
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


def withdrawn(why: str) -> Result:
    return Result(
        messages=(say(f"This challenge was withdrawn, because {why}."),),
        fields={"status": "partial", "outcome": "withdrawn", "citations": (), "proposal": None},
    )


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


def _proposal(row: Row) -> Proposal:
    stored = row.pop("revision")
    return Proposal(**row, revision=_REVISION.load(stored) if stored else None)
