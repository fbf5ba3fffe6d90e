"""The cards that the person saved."""

from core.feed.commands import SAVE, WHY
from core.home.section import Entry, Section, Viewer, runs_command
from core.store.database import Connection, Row, rows


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    found = await rows(
        db,
        """
        SELECT cards.id, cards.channel_id, url, voted_at,
            coalesce(nullif(title, ''), left(text, 100)) AS title
        FROM votes JOIN cards ON (cards.channel_id, cards.id) = (votes.channel_id, card_id)
        JOIN items ON items.id = item_id
        WHERE votes.author = %(person)s AND votes.channel_id = ANY (%(channels)s)
            AND saved AND removed_by IS NULL
        ORDER BY voted_at DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    return list(map(_entry, found))


def _entry(card: Row) -> Entry:
    return Entry(
        channel_id=card["channel_id"],
        id=card["id"],
        title=card["title"],
        url=card["url"],
        detail=f"Saved {card['voted_at'].date()}",
        buttons=[
            runs_command("Details", WHY, card=card["id"]),
            runs_command("Unsave", SAVE, card=card["id"], undo=True),
        ],
    )


SECTION = Section(name="saved", title="Saved cards", empty="Press Save on a card.", entries=entries)
