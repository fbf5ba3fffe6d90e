"""Writing to the index. An entry is one thing that can be found, such as a document.

Deleting an entry's row deletes all that the index holds of it.
"""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache

from core.base.store.database import Connection, one, rows
from core.knowledge.search.graph import entities, subject_of
from core.knowledge.search.keywords import stored_keywords
from core.knowledge.search.passages import Passage, PassageBlock

_PASSAGES_AT_ONCE = 200
_TITLE_WEIGHT = 2
_LARGEST_SMALLINT = 32_767

_INSERT = """
WITH given AS (
    SELECT * FROM jsonb_to_recordset(%(passages)s::jsonb) AS given (
        entry_id bigint, position integer, overview boolean, headings text[], text text, sentences jsonb,
        chunks jsonb, keys bigint[], occurrences smallint[], length smallint, mentions jsonb)
), inserted AS (
    INSERT INTO passages (entry_id, position, overview, headings, text, sentences)
    SELECT entry_id, position, overview, headings, text, sentences FROM given
    ORDER BY entry_id, position RETURNING id, entry_id, position
), new AS (
    SELECT * FROM inserted JOIN given USING (entry_id, position)
), new_chunks AS (
    INSERT INTO chunks (shelf_id, passage_id, start, stop)
    SELECT %(shelf)s, id, (span -> 0)::integer, (span -> 1)::integer
    FROM new, jsonb_array_elements(chunks) span
), new_postings AS (
    INSERT INTO postings (passage_id, shelf_id, passage_terms, keys, occurrences)
    SELECT id, %(shelf)s, length, keys, occurrences FROM new
), new_mentions AS (
    INSERT INTO mentions (shelf_id, passage_id, entity, about)
    SELECT %(shelf)s, id, key, value::boolean FROM new, jsonb_each(mentions)
)
UPDATE entries SET stamp = DEFAULT, passages = passages + added, terms = terms + length
FROM (SELECT entry_id, count(*) AS added, sum(length) AS length FROM given GROUP BY entry_id) sums
WHERE id = entry_id AND id = ANY (%(entries)s::bigint[])
"""

# The earlier passages stand at negative positions. A window, since a join might be quadratic.
_INHERIT_VECTORS = """
WITH twins AS (
    SELECT passage_id, start, position,
        first_value(passage_id) OVER alike AS earlier_id, first_value(start) OVER alike AS earlier_start
    FROM passages JOIN chunks ON passage_id = passages.id WHERE entry_id = %s
    WINDOW alike AS (
        PARTITION BY md5(headings::text || substr(text, start + 1, stop - start)) ORDER BY position))
UPDATE chunks SET (model, signs, vector) = (
    SELECT model, signs, vector FROM chunks WHERE (passage_id, start) = (earlier_id, earlier_start))
FROM twins WHERE (chunks.passage_id, chunks.start) = (twins.passage_id, twins.start) AND position >= 0
"""


@dataclass(slots=True, kw_only=True)
class Entry:
    """One that is being written."""

    id: int
    shelf_id: int
    title: str  # What it is about.
    name: str = ""  # A further label that it is found by.
    passages: int = 0

    async def add(
        self, db: Connection, passages: Sequence[Passage], *, keywords_only: bool = False
    ) -> None:
        """They are found by keyword at once. Their vectors are left to `embeddings`."""
        for start in range(0, len(passages), _PASSAGES_AT_ONCE):
            some = passages[start : start + _PASSAGES_AT_ONCE]
            await _insert(db, self.shelf_id, [(self, some)], keywords_only)
            self.passages += len(some)


async def new_entry(db: Connection, shelf_id: int, *, title: str, name: str = "") -> Entry:
    row = await one(
        db,
        "INSERT INTO entries (shelf_id, title, passages, terms) VALUES (%s, %s, 0, 0) RETURNING id",
        (shelf_id, title),
    )
    return Entry(id=row["id"], shelf_id=shelf_id, title=title, name=name)


async def add_entry(
    db: Connection, shelf_id: int, passages: Sequence[Passage], *, title: str, name: str = ""
) -> int:
    entry = await new_entry(db, shelf_id, title=title, name=name)
    await entry.add(db, passages)
    return entry.id


async def add_short_entries(
    db: Connection, shelf_id: int, texts: Sequence[tuple[str, str]]
) -> list[int]:
    """Many at once, each given as a title and the text of its one passage."""
    made = await rows(
        db,
        "INSERT INTO entries (shelf_id, title, passages, terms)"
        " SELECT %s, unnest(%s::text[]), 0, 0 RETURNING id",
        (shelf_id, [title for title, _ in texts]),
    )
    ids = sorted(row["id"] for row in made)
    entries = [
        (
            Entry(id=id, shelf_id=shelf_id, title=title),
            [Passage(text=text, blocks=(PassageBlock(0, len(text)),))],
        )
        for id, (title, text) in zip(ids, texts, strict=True)
    ]
    await _insert(db, shelf_id, entries, keywords_only=False)
    return ids


@asynccontextmanager
async def rewriting(
    db: Connection, entry_id: int, *, title: str, name: str
) -> AsyncIterator[Entry]:
    """What is added takes the place of its passages. A chunk that is as it was keeps its vector."""
    earlier = await one(db, "SELECT shelf_id, title FROM entries WHERE id = %s", [entry_id])
    await db.execute("UPDATE passages SET position = -1 - position WHERE entry_id = %s", [entry_id])
    query = "UPDATE entries SET title = %s, passages = 0, terms = 0 WHERE id = %s"
    await db.execute(query, (title, entry_id))
    yield Entry(id=entry_id, shelf_id=earlier["shelf_id"], title=title, name=name)
    if title == earlier["title"]:  # It is embedded with each chunk.
        await db.execute(_INHERIT_VECTORS, [entry_id], prepare=False)
    await db.execute("DELETE FROM passages WHERE entry_id = %s AND position < 0", [entry_id])


@lru_cache(maxsize=50_000)
def term_hash(term: str) -> int:
    digest = hashlib.md5(term.encode(), usedforsecurity=False).digest()
    return int.from_bytes(digest[:8], signed=True)


async def move_entries(db: Connection, entry_ids: Sequence[int], shelf_id: int) -> None:
    await db.execute(
        """
        WITH moved AS (
            UPDATE entries SET shelf_id = %(shelf)s
            WHERE id = ANY (%(entries)s) AND shelf_id <> %(shelf)s RETURNING id
        ), theirs AS (
            SELECT passages.id FROM passages JOIN moved ON moved.id = entry_id
        ), moved_chunks AS (
            UPDATE chunks SET shelf_id = %(shelf)s FROM theirs WHERE passage_id = theirs.id
        ), moved_mentions AS (
            UPDATE mentions SET shelf_id = %(shelf)s FROM theirs WHERE passage_id = theirs.id
        )
        UPDATE postings SET shelf_id = %(shelf)s FROM theirs WHERE passage_id = theirs.id
        """,
        {"entries": list(entry_ids), "shelf": shelf_id},
        prepare=False,
    )


async def _insert(
    db: Connection,
    shelf_id: int,
    new: Sequence[tuple[Entry, Sequence[Passage]]],
    keywords_only: bool,
) -> None:
    batch = await asyncio.to_thread(_batch, new, keywords_only)
    ids = [entry.id for entry, _ in new]
    await db.execute(_INSERT, {"entries": ids, "shelf": shelf_id, "passages": batch})


def _batch(new: Sequence[tuple[Entry, Sequence[Passage]]], keywords_only: bool) -> str:
    return json.dumps(
        [
            {
                "entry_id": entry.id,
                "position": position,
                "overview": passage.overview,
                "headings": passage.headings,
                "text": passage.text,
                "sentences": passage.layout,
                "chunks": [] if keywords_only else passage.chunks,
                **_postings(passage, entry),
                "mentions": {}
                if keywords_only
                else _mentions(passage, "" if position else entry.title),
            }
            for entry, passages in new
            for position, passage in enumerate(passages, entry.passages)
        ],
        ensure_ascii=False,
    )


def _postings(passage: Passage, entry: Entry) -> dict[str, object]:
    body = [
        sentence.text for sentence in passage.sentences if sentence.text not in passage.headings
    ]
    counts = Counter(stored_keywords("\n".join(body)))
    labels = "\n".join(dict.fromkeys((entry.title, *passage.headings)))
    counts.update(stored_keywords(labels) * _TITLE_WEIGHT)
    counts.update(set(stored_keywords(entry.name)) - counts.keys())
    by_key = {term_hash(term) ^ entry.shelf_id: count for term, count in counts.items()}
    keys = sorted(by_key)
    return {
        "keys": keys,
        "occurrences": [min(by_key[key], _LARGEST_SMALLINT) for key in keys],
        "length": min(counts.total(), _LARGEST_SMALLINT),
    }


def _mentions(passage: Passage, title: str) -> dict[str, bool]:
    """For each entity, whether the passage is about it rather than only names it."""
    opened = [sentence.text for sentence in passage.sentences if sentence.text in passage.headings]
    subjects = filter(None, map(subject_of, (title, *opened)))
    named = () if passage.overview else entities(passage.text)
    return dict.fromkeys(named, False) | dict.fromkeys(subjects, True)
