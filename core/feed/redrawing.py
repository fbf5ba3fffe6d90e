"""Bringing a posted card up to date with its votes and its standing."""

from core.chat.outbox import revise
from core.feed.card_message import card_key, card_message
from core.feed.cards import CARD
from core.feed.items import channel_items
from core.feed.standing.comparison import comparison_of, measured
from core.store.database import Connection, first, rows


async def redraw(db: Connection, channel_id: int, card_id: str) -> None:
    """The caller holds the card's row lock. A card that is not showing is left alone."""
    this = [channel_id, card_id]
    row = await first(
        db,
        "SELECT item_id, content FROM cards WHERE channel_id = %s AND id = %s"
        " AND content IS NOT NULL AND posted_at IS NOT NULL AND removed_by IS NULL",
        this,
    )
    if not row:
        return
    (item,) = await channel_items(db, channel_id, "items.id = %(id)s", {"id": row["item_id"]})
    query = "SELECT name, saved FROM votes WHERE channel_id = %s AND card_id = %s ORDER BY voted_at"
    votes = await rows(db, query, this)
    names = ([v["name"] for v in votes if v["saved"] == side] for side in (True, False))
    comparison = await comparison_of(db, channel_id, card_id)
    card = measured(CARD.load(row["content"]), comparison)
    await revise(db, channel_id, card_key(card_id), card_message(card, item, comparison, *names))
