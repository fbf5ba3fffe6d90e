"""When a document, a report or a memory is taken away, the cards that quote it lose that quote."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import LiteralString

from core.feed.redrawing import redraw
from core.feed.standing.comparison import COMPARISON, report_origin
from core.models.replies import forget_replies
from core.store.database import Connection, Parameters, Row, rows

ArtifactEraser = Callable[[Connection, int, str, Collection[int]], Awaitable[None]]


async def erase_document(
    db: Connection, channel_id: int, card_id: str, document_ids: Collection[int]
) -> None:
    query = "SELECT * FROM comparisons WHERE channel_id = %s AND card_id = %s"
    for row in await rows(db, query, [channel_id, card_id]):
        # Since a preview quoted the document, the card may have come to quote something else.
        holding = COMPARISON.load(row["content"]).holding
        if holding.kind == "document" and holding.id in document_ids:
            await withdraw(db, [row])


async def erase_from_report(
    db: Connection, channel_id: int, report_id: str, document_ids: Collection[int]
) -> None:
    """The report has lost what it took from these documents."""
    query = "SELECT * FROM comparisons WHERE channel_id = %s AND report_id = %s"
    for row in await rows(db, query, [channel_id, int(report_id)]):
        if set(COMPARISON.load(row["content"]).holding.documents) & set(document_ids):
            await withdraw(db, [row])


async def erase_memories(
    erase_from_artifact: ArtifactEraser, db: Connection, memory_ids: Sequence[int], but_in: int
) -> None:
    """In every channel `but_in` one."""
    quoting = "memory_id = ANY (%s::bigint[]) AND channel_id <> %s"
    await _erase(erase_from_artifact, db, quoting, [list(memory_ids), but_in])


async def erase_deleted_reports(
    erase_from_artifact: ArtifactEraser, db: Connection, channel_ids: Sequence[int]
) -> None:
    quoting = (
        "channel_id = ANY (%s::bigint[]) AND report_id IS NOT NULL"
        " AND NOT EXISTS (SELECT FROM artifacts WHERE id = report_id)"
    )
    await _erase(erase_from_artifact, db, quoting, [list(channel_ids)])


async def _erase(
    erase_from_artifact: ArtifactEraser, db: Connection, quoting: LiteralString, values: Parameters
) -> None:
    """From cards and from drafted updates."""
    await withdraw(db, await rows(db, f"SELECT * FROM comparisons WHERE {quoting}", values))
    for draft in await rows(db, f"DELETE FROM drafted_updates WHERE {quoting} RETURNING *", values):
        origin = draft["memory_id"] or report_origin(draft["report_id"])
        await erase_from_artifact(db, draft["channel_id"], str(draft["artifact_id"]), [origin])


async def withdraw(db: Connection, cards: Sequence[Row]) -> None:
    for row in cards:
        card = [row["channel_id"], row["card_id"]]
        # Locked, so that no vote draws it again from what it read before.
        query = "SELECT FROM cards WHERE channel_id = %s AND id = %s FOR NO KEY UPDATE"
        await db.execute(query, card)
        await db.execute("DELETE FROM comparisons WHERE channel_id = %s AND card_id = %s", card)
        await redraw(db, *card)
        await forget_replies(db, row["channel_id"])
