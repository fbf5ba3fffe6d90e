"""The documents that a channel sees: listed, searched, and found by the names that people write."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from urllib.parse import unquote

from core.base.chat.channels import Channel
from core.base.errors import Problem
from core.base.outside.connectors import Connectors
from core.base.services import Services
from core.base.store.database import Connection, Row, first, lock, one, rows
from core.base.store.jobs import Job
from core.base.text.plain import count, one_line, shorten
from core.base.text.sentences import Excerpt, Sentence
from core.base.text.terms import fold
from core.knowledge.access import sharing_names, sharing_of, visible
from core.knowledge.search import search as index
from core.knowledge.search.passages import (
    Passage,
    PassageSentence,
    passages_of_entries,
    read_passages,
)
from core.knowledge.search.quotes import Quote

SUGGEST_SOURCES = Job("feed.suggest")  # The digest's, which hears of new documents by it.

SHELF_KIND = "document"
# Where a document waits, with its sharing, while its source no longer has it. Nothing searches there.
GONE_SHELF_KIND = "gone document"
GONE_DAYS = 7  # Then it is erased.
MEMORY_SHELF_KIND = "memory"
PASTED = "text/markdown; charset=utf-8"  # The media type of text that someone pasted.


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    id: int  # A row of `documents`. A new version has a new id.
    name: str
    other_names: tuple[str, ...] = ()  # under which the same content came as well
    title: str
    url: str | None  # The original, where it is on the web.
    dated: date | None  # When it was edited, or else what the file itself says.
    added: date
    edited: date | None = None  # What its wiki or drive says.

    @property
    def excerpt(self) -> Excerpt:
        """With no text yet."""
        return Excerpt(
            source=self.name,
            text="",
            title=self.title,
            url=self.url,
            dated=f"edited {self.edited}"
            if self.edited
            else str(self.dated or f"added {self.added}"),
            origin=self.id,
        )


_DOCUMENTS = """
SELECT documents.id, documents.channel_id, title, dated, added_at::date AS added, notes,
    shelf_id, names, url, link_id, edited
FROM documents JOIN entries USING (id), LATERAL (
    SELECT array_agg(name ORDER BY gone_at IS NOT NULL, id) AS names,
        (array_agg(url ORDER BY id) FILTER (WHERE url IS NOT NULL AND gone_at IS NULL))[1] AS url,
        max(link_id) AS link_id, max(edited) AS edited
    FROM document_names WHERE document_id = documents.id) named
"""


async def take_turn(db: Connection, channel_id: int) -> None:
    """Wait until no other transaction is changing this channel's documents."""
    await lock(db, "documents", channel_id)
    # A plan made while the tables were small would otherwise scan them for each file of a batch.
    await db.execute("SET LOCAL enable_seqscan = off")


async def turn_is_free(db: Connection, channel_id: int) -> bool:
    """Take the turn, for work that would rather come back than wait."""
    query = "SELECT pg_try_advisory_xact_lock(hashtextextended('documents', %s)) AS free"
    return bool((await one(db, query, [channel_id]))["free"])


async def documents_by_id(db: Connection, ids: Collection[int]) -> dict[int, Document]:
    found = await rows(db, _DOCUMENTS + "WHERE documents.id = ANY (%s::bigint[])", [list(ids)])
    return {row["id"]: _document(row) for row in found}


async def listing(db: Connection, channel: Channel, containing: str = "") -> list[Row]:
    """Newest first, as `docs list` gives them. Only its own channel learns whom one is shared with."""
    found = await rows(
        db,
        _DOCUMENTS + "WHERE shelf_id = ANY (%s::bigint[])"
        " AND strpos(lower(array_to_string(names || title, ' ')), lower(%s)) > 0"
        " ORDER BY documents.id DESC",
        (await visible(db, channel.audience, SHELF_KIND), containing),
    )
    sharings = {
        shelf_id: await sharing_names(db, await sharing_of(db, shelf_id))
        for shelf_id in {row["shelf_id"] for row in found if row["channel_id"] == channel.id}
    }
    return [
        {
            "name": row["names"][0],
            "status": "ready",
            "error": None,
            "other_names": row["names"][1:],
            **{field: row[field] for field in ("title", "url", "added", "edited", "notes")},
            "own": row["channel_id"] == channel.id,
            "linked": row["link_id"] is not None,
            "shared_with": sharings.get(row["shelf_id"], ()),
        }
        for row in found
    ]


async def gone_from(db: Connection, channel: Channel) -> list[str]:
    """The names of the channel's own documents that wait to come back or to be erased."""
    found = await rows(
        db,
        "SELECT name FROM shelves JOIN entries ON shelf_id = shelves.id"
        " JOIN document_names ON document_id = entries.id"
        " WHERE shelves.channel_id = %s AND kind = %s ORDER BY name",
        (channel.id, GONE_SHELF_KIND),
    )
    return [row["name"] for row in found]


def _document(row: Row) -> Document:
    name, *other_names = row["names"]
    return Document(
        id=row["id"],
        name=name,
        other_names=tuple(other_names),
        title=row["title"],
        url=row["url"],
        dated=row["edited"] or row["dated"],
        added=row["added"],
        edited=row["edited"],
    )


_KEY_CHARS = 200
_LONGEST_NAME_WORDS = 8
_MOST_NAMED = 10
_SUGGESTION_CHARS = 100  # Discord's limit
_WITH_EXTENSION = re.compile(r"\w\.[a-z][a-z0-9]{0,7}$")
_AROUND_A_NAME = "\"'“”‘’`()<>,;:?!."


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """One document, or all that came in one link, folder or archive."""

    names: Sequence[Row]  # of `document_names`
    whole_source: bool = False
    link_id: int | None = None

    @property
    def document_ids(self) -> list[int]:
        return list(dict.fromkeys(row["document_id"] for row in self.names))


def last_part(name: str) -> str:
    """The file name in a path, in an address, or in "ADDRESS#PATH" for a linked archive."""
    if "://" in name:
        address, _, member = name.partition("#")
        name = member or unquote(address.partition("?")[0])
    return name.rstrip("/").rpartition("/")[2]


def key_of(name: str) -> str:
    return fold(one_line(last_part(name)))[:_KEY_CHARS]


async def _named_in(db: Connection, shelves: Sequence[int], query: str) -> list[int]:
    """Documents whose file name stands in the query, or whose name is all of it."""
    words = [word.strip(_AROUND_A_NAME).removesuffix("'s") for word in query.split()]
    keys = {
        key_of(" ".join(words[start : end + 1]))
        for end, word in enumerate(words)
        if _WITH_EXTENSION.search(word.lower())
        for start in range(max(0, end - _LONGEST_NAME_WORDS), end + 1)
    }
    found = await rows(
        db,
        "SELECT document_id, name FROM document_names JOIN entries ON entries.id = document_id"
        " WHERE key = ANY (%s::text[]) AND shelf_id = ANY (%s::bigint[])",
        ([*keys, key_of(query.strip(_AROUND_A_NAME))], list(shelves)),
    )
    # Of a/README.md and b/README.md, the query may spell out one.
    spelled = [row for row in found if "/" in row["name"] and fold(row["name"]) in fold(query)]
    return [row["document_id"] for row in spelled or found][:_MOST_NAMED]


async def all_names(db: Connection, channel: Channel) -> list[str]:
    """One for each document, newest first."""
    found = await rows(
        db,
        "SELECT DISTINCT ON (document_id) name FROM document_names"
        " JOIN entries ON entries.id = document_id WHERE shelf_id = ANY (%s::bigint[])"
        " ORDER BY document_id DESC, document_names.id",
        [await visible(db, channel.audience, SHELF_KIND)],
    )
    return [row["name"] for row in found]


async def named_in(db: Connection, channel: Channel, words: str) -> list[Document]:
    ids = await _named_in(db, await visible(db, channel.audience, SHELF_KIND), words)
    return sorted((await documents_by_id(db, ids)).values(), key=lambda each: each.name)


async def whole(db: Connection, channel: Channel, document: Document) -> list[Passage]:
    return await passages_at(db, await passage_ids(db, channel, document))


async def passage_ids(db: Connection, channel: Channel, document: Document) -> list[int]:
    """In reading order."""
    shelves = await visible(db, channel.audience, SHELF_KIND)
    return await passages_of_entries(db, shelves, [document.id])


async def passages_at(db: Connection, ids: Sequence[int]) -> list[Passage]:
    """Without overviews, which are not the document's own words."""
    stored = await read_passages(db, ids)
    return [stored[n].passage for n in ids if n in stored and not stored[n].passage.overview]


async def find_readable(db: Connection, links: Connectors, channel: Channel, written: str) -> Row:
    """One document that the channel sees. Its own go before those that were shared with it."""
    named = await _matching(db, channel, _spellings(links, written))
    for exact in (True, False):
        alike = [row for row in named if row["exact"] == exact]
        if alike := [row for row in alike if row["channel_id"] == channel.id] or alike:
            return _only(alike, written)
    raise _not_found(written)


async def select_own(
    db: Connection, links: Connectors, channel: Channel, written: str
) -> Selection:
    spellings = _spellings(links, written)
    named = await _matching(db, channel, spellings)
    own = [row for row in named if row["channel_id"] == channel.id]
    if exact := [row for row in own if row["exact"]]:
        is_link = exact[0]["source"] == exact[0]["given_name"]
        return Selection(names=exact[:1], link_id=exact[0]["link_id"] if is_link else None)
    if source := await _source(db, channel, spellings):
        return source
    if own:
        return Selection(names=[_only(own, written)])
    if named:
        raise Problem(
            "not_allowed",
            f"{shorten(written, 100)} belongs to another channel, which shared it with this one.",
            "That channel's managers can change it, and an admin can use shared remove.",
        )
    raise _not_found(written)


async def suggest(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    found = await rows(
        db,
        "SELECT DISTINCT name FROM document_names JOIN entries ON entries.id = document_id"
        " WHERE shelf_id = ANY (%s::bigint[]) AND strpos(lower(name), lower(%s)) > 0"
        " AND length(name) <= %s ORDER BY name LIMIT 25",
        (await visible(db, channel.audience, SHELF_KIND), typed, _SUGGESTION_CHARS),
    )
    return [(row["name"], row["name"]) for row in found]


def _spellings(links: Connectors, written: str) -> list[str]:
    # Read as a link, a mistyped member of an archive would stand for the whole archive.
    address = None if "#" in written else links.link_of(written)
    return [one_line(written), *filter(None, [address])]


async def _matching(db: Connection, channel: Channel, spellings: list[str]) -> list[Row]:
    """By the whole name or, if no folder was written, by the file name in any case."""
    return await rows(
        db,
        """
        SELECT document_names.*, name = ANY (%(spellings)s) AS exact
        FROM document_names JOIN entries ON entries.id = document_id
        -- A channel's own documents include those that are gone from their source.
        WHERE (shelf_id = ANY (%(shelves)s::bigint[]) OR channel_id = %(channel)s)
            AND key = ANY (%(keys)s)
            AND (name = ANY (%(spellings)s) OR %(bare)s)
        ORDER BY name
        """,
        {
            "shelves": await visible(db, channel.audience, SHELF_KIND),
            "channel": channel.id,
            "spellings": spellings,
            "keys": [key_of(spelling) for spelling in spellings],
            "bare": "/" not in spellings[0],
        },
    )


async def _source(db: Connection, channel: Channel, spellings: list[str]) -> Selection | None:
    wanted = (channel.id, [*spellings, spellings[0].rstrip("/")])
    link = await first(
        db, "SELECT id FROM links WHERE channel_id = %s AND address = ANY (%s)", wanted
    )
    names = await rows(
        db,
        """
        SELECT * FROM (
            SELECT *, source || '#' || min(id) OVER (PARTITION BY source, origin) AS numbered
            FROM document_names WHERE channel_id = %s) named
        WHERE ARRAY[source, numbered] && %s::text[] ORDER BY id
        """,
        wanted,
    )
    # Two folders or archives may have one name, and whoever means one must not get both.
    examples = {row["numbered"]: row["name"] for row in names}
    if len(examples) > 1:
        which = ", ".join(f"{each} (with {shorten(name, 60)})" for each, name in examples.items())
        cause = f"Documents came in {len(examples)} folders or files of that name."
        raise Problem("ambiguous", cause, f"Give one of these: {shorten(which, 600)}.")
    if not (link or names):
        return None
    return Selection(names=names, whole_source=True, link_id=link["id"] if link else None)


def _only(named: Sequence[Row], written: str) -> Row:
    if (documents := len({row["document_id"] for row in named})) == 1:
        return named[0]
    examples = ", ".join(shorten(row["name"], 100) for row in named[:5])
    raise Problem(
        "ambiguous",
        f"{count(documents, 'document')} are called {shorten(written, 100)}: {examples}.",
        "Give the whole name, as docs list shows it.",
    )


def _not_found(written: str) -> Problem:
    cause = f"This channel has no document called {shorten(written, 100)}."
    return Problem("not_found", cause, "Use docs list to see the names.")


SECTIONS_CHARS = 24_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    document: Document
    best: Quote
    score: float

    @property
    def text(self) -> str:
        """The section around the quote, of about 2,500 characters at most."""
        return self.best.passage.text

    @property
    def sentences(self) -> tuple[PassageSentence, ...]:
        return self.best.passage.sentences

    @property
    def where(self) -> str:
        return self.best.where

    @property
    def excerpt(self) -> Excerpt:
        return replace(self.document.excerpt, text=self.text, where=self.where)

    @property
    def quote(self) -> str:
        return self.best.text

    @property
    def cited(self) -> Sentence:
        return self.best.within(self.excerpt)


@dataclass(frozen=True, slots=True, kw_only=True)
class Found:
    hits: tuple[Hit, ...] = ()  # One for each passage, best first.
    reranked: tuple[Hit, ...] = ()  # One for each quote that the reranker read, best first.
    notes: tuple[str, ...] = ()  # What was degraded.
    documents_searched: int = 0


async def search(
    services: Services,
    db: Connection,
    channel: Channel,
    query: str,
    limit: int,
    *,
    by_meaning: bool = True,
    rerank: bool = True,
) -> Found:
    """Reranking takes about a second of one core, so leave it to what a person is waiting for."""
    reranks = rerank and by_meaning
    return await _found(services, db, channel, query, limit, by_meaning=by_meaning, rerank=reranks)


async def sections(
    services: Services,
    db: Connection,
    channel: Channel,
    query: str,
    limit_chars: int = SECTIONS_CHARS,
    *,
    rerank: bool = True,
) -> Found:
    """For a model to read: the best whole passages, whose `text` adds up to no more than this."""
    return await _found(services, db, channel, query, limit_chars=limit_chars, rerank=rerank)


async def _found(
    services: Services,
    db: Connection,
    channel: Channel,
    query: str,
    limit: int = 0,
    *,
    limit_chars: int = 0,
    by_meaning: bool = True,
    rerank: bool,
) -> Found:
    found = await index.search(
        services, db, channel.audience, query, kinds=[SHELF_KIND], by_meaning=by_meaning
    )
    if not (found and found.keywords.totals.entries):
        return Found()
    named = await _named_in(db, found.shelves, found.query.text)
    await found.weigh(limit, named, services.reranker if rerank else None)
    matches = await (found.best(limit) if limit else found.sections(limit_chars))
    reranked = found.reranked()
    documents = await documents_by_id(db, {each.entry_id for each in (*matches, *reranked)})

    def hits(some: Sequence[index.Match]) -> tuple[Hit, ...]:
        return tuple(
            Hit(document=documents[match.entry_id], best=match.quote, score=match.score)
            for match in some
            if match.entry_id in documents  # It may have been removed a moment ago.
        )

    degraded = found.meaning.note
    if services.embedder is None:
        degraded = "Searched by keyword only: the embedder is off."
    elif found.unfilled and not degraded:
        degraded = (
            f"Vectors are still missing for {count(found.unfilled, 'chunk')}, so that text was"
            " searched by keyword only. A running bot fills them in, and so does docs sync."
        )
    return Found(
        hits=hits(matches),
        reranked=hits(reranked),
        notes=tuple(filter(None, (degraded, *found.notes))),
        documents_searched=found.keywords.totals.entries,
    )
