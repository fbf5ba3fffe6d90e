"""Reading passages back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from core.index.passages import Passage, PassageSentence
from core.store.database import Connection, Row, rows


@dataclass(frozen=True, slots=True)
class StoredPassage:
    passage: Passage
    title: str  # of its entry
    entry_id: int


async def read_passages(db: Connection, ids: Collection[int]) -> dict[int, StoredPassage]:
    cursor = await db.execute(
        "SELECT passages.*, title FROM passages JOIN entries ON entries.id = entry_id"
        " WHERE passages.id = ANY (%s::bigint[])",
        [list(ids)],
        prepare=False,
    )
    found = await cursor.fetchall()
    return {row["id"]: StoredPassage(_passage(row), row["title"], row["entry_id"]) for row in found}


async def passages_of_entries(
    db: Connection, shelves: Sequence[int], entry_ids: Collection[int]
) -> list[int]:
    found = await rows(
        db,
        "SELECT passages.id FROM passages JOIN entries ON entries.id = entry_id"
        " WHERE entry_id = ANY (%s::bigint[]) AND shelf_id = ANY (%s::bigint[]) ORDER BY position",
        (list(entry_ids), list(shelves)),
    )
    return [row["id"] for row in found]


async def first_passages(db: Connection, entry_ids: Collection[int]) -> list[int]:
    """An entry's first passage is its overview, if it is long enough to have one."""
    query = "SELECT id FROM passages WHERE entry_id = ANY (%s::bigint[]) AND position = 0"
    return [row["id"] for row in await rows(db, query, [list(entry_ids)])]


def _passage(row: Row) -> Passage:
    text = row["text"]
    return Passage(
        text=text,
        sentences=tuple(
            PassageSentence(text[start:end], where, start, end)
            for start, end, where in row["sentences"]
        ),
        headings=tuple(row["headings"]),
        overview=row["overview"],
    )
