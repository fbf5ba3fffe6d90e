"""When a document, a report or a memory is taken away, the cards that quote it lose that quote."""

from collections.abc import Collection, Sequence

from core.chat.scope import Channel
from core.feed.redrawing import redraw
from core.feed.standing.comparison import COMPARISON
from core.library.library import Erasers
from core.models.replies import forget_replies
from core.store.database import Connection, Row, rows
from core.store.jobs import Jobs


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
    erasers: Erasers, db: Connection, memory_ids: Sequence[int], but_in: int
) -> None:
    """From cards and from drafted updates, in every channel `but_in` one."""
    quoting = " WHERE memory_id = ANY (%s::bigint[]) AND channel_id <> %s"
    wanted = [list(memory_ids), but_in]
    await withdraw(db, await rows(db, "SELECT * FROM comparisons" + quoting, wanted))
    for draft in await rows(db, "DELETE FROM drafted_updates" + quoting + " RETURNING *", wanted):
        key = str(draft["artifact_id"])
        await erasers["artifact"](db, draft["channel_id"], key, [draft["memory_id"]])


async def sweep_deleted_reports(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """A comparison goes with its report at once. This takes it off the posted message too."""
    orphans = await rows(
        db,
        "SELECT channel_id, id AS card_id FROM cards WHERE quotes_report AND NOT EXISTS ("
        " SELECT FROM comparisons WHERE (channel_id, card_id) = (cards.channel_id, cards.id))"
        " FOR NO KEY UPDATE SKIP LOCKED",
    )
    await withdraw(db, orphans)


async def withdraw(db: Connection, cards: Sequence[Row]) -> None:
    for row in cards:
        card = [row["channel_id"], row["card_id"]]
        # This takes the card's lock, so that no vote draws it again from what it read before.
        query = "UPDATE cards SET quotes_report = false WHERE channel_id = %s AND id = %s"
        await db.execute(query, card)
        await db.execute("DELETE FROM comparisons WHERE channel_id = %s AND card_id = %s", card)
        await redraw(db, *card)
        await forget_replies(db, row["channel_id"])
