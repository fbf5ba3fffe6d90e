"""Items: the entries of sources, as stored."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import LiteralString

from core.feed.reading import Entry
from core.feed.sameness import Known, StoryKeys, marks, recognise, stock_texts
from core.store.database import Connection, rows
from core.text.links import masked
from core.text.plain import clean, one_line, shorten

_MAX_TITLE_CHARS = 500
_MAX_TEXT_CHARS = 20_000
_MAX_URL_CHARS = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """An item as one channel sees it."""

    id: int
    title: str
    text: str
    url: str | None
    story_keys: list[str]
    published_at: datetime
    source_id: int
    source: str
    always: bool
    seeded: bool

    @property
    def headline(self) -> str:
        """Microblogs have no titles."""
        return self.title or shorten(self.text, 100) or self.url or "Untitled"


async def channel_items(
    db: Connection, channel_id: int, condition: LiteralString, parameters: Mapping[str, object]
) -> list[Item]:
    """The items that meet the condition, which may refer to `followed`, the subscription."""
    found = await rows(
        db,
        f"""
        SELECT items.id, title, text, url, story_keys, published_at, items.source_id,
               coalesce(nullif(sources.name, ''), followed.name, sources.address) AS source,
               coalesce(always, false) AS always, items.author IS NOT NULL AS seeded
        FROM items JOIN sources ON sources.id = items.source_id
        LEFT JOIN subscriptions followed
            ON followed.source_id = items.source_id AND followed.channel_id = %(channel)s
        WHERE {condition}
        """,
        {"channel": channel_id, **parameters},
    )
    return [Item(**{**row, "source": masked(row["source"])}) for row in found]


async def store_entries(
    db: Connection, source_id: int, listed: Sequence[Entry], *, author: str | None = None
) -> list[int]:
    """Store entries that are new and update those that changed. Gives the item of each.

    The caller holds the source's row lock, so a source's item ids grow in the order of commits.
    """
    entries = [_tidy(entry) for entry in listed]
    entry_marks = await asyncio.to_thread(lambda: [marks(entry) for entry in entries])
    known = await _known(db, source_id, [each for found in entry_marks for each in found])
    matches, story_keys = await asyncio.to_thread(_match, entries, known)
    new, changed = [], []
    for entry, match, own_marks, keys in zip(
        entries, matches, entry_marks, story_keys, strict=True
    ):
        values = [entry.title, entry.text, entry.url, entry.guid, own_marks, keys]
        if not match:
            new.append([*values, entry.published, source_id, author])
        elif replace(entry, published=None) != match.entry:
            changed.append([*values, match.id])
    await db.cursor().executemany(
        "UPDATE items SET (title, text, url, guid, marks, story_keys) = (%s, %s, %s, %s, %s, %s)"
        " WHERE id = %s",
        changed,
    )
    new_ids = iter(await _insert(db, new))
    return [match.id if match else next(new_ids) for match in matches]


def _match(
    entries: Sequence[Entry], known: Sequence[Known]
) -> tuple[list[Known | None], list[list[str]]]:
    stock = stock_texts(entries)
    matches, keys = recognise(entries, known, stock), StoryKeys(known, stock)
    # An edited item keeps its first keys, under which it may have been posted, and its latest.
    return matches, [
        list(dict.fromkeys([*(match.story_keys[:3] if match else ()), *keys.of(entry)]))
        for entry, match in zip(entries, matches, strict=True)
    ]


async def _insert(db: Connection, values: Sequence[Sequence[object]]) -> list[int]:
    if not values:
        return []
    cursor = db.cursor()
    await cursor.executemany(
        # An item without a date, or with one in the future, is dated when it is first seen.
        "INSERT INTO items (title, text, url, guid, marks, story_keys, published_at, source_id, author)"
        " VALUES (%s, %s, %s, %s, %s, %s, least(%s, now()), %s, %s) RETURNING id",
        values,
        returning=True,
    )
    return [row["id"] async for result in cursor.results() for row in await result.fetchall()]


async def _known(db: Connection, source_id: int, wanted: list[str]) -> list[Known]:
    found = await rows(
        db,
        "SELECT id, title, text, url, guid, story_keys FROM items WHERE source_id = %s"
        " AND EXISTS (SELECT FROM unnest(marks) mark WHERE mark IN (SELECT unnest(%s::text[])))"
        " ORDER BY id",
        [source_id, wanted],
    )
    return [
        Known(
            id=row["id"],
            entry=Entry(title=row["title"], text=row["text"], url=row["url"], guid=row["guid"]),
            story_keys=tuple(row["story_keys"]),
        )
        for row in found
    ]


def _tidy(entry: Entry) -> Entry:
    url = one_line(entry.url or "")
    believable = entry.published and entry.published > datetime(1971, 1, 1, tzinfo=UTC)
    return Entry(
        title=shorten(entry.title, _MAX_TITLE_CHARS),
        text=clean(entry.text[:_MAX_TEXT_CHARS]).strip(),
        url=url if 0 < len(url) <= _MAX_URL_CHARS else None,
        guid=one_line(entry.guid or "")[:_MAX_URL_CHARS] or None,
        published=entry.published if believable else None,
    )
