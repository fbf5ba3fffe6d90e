"""From a query to the passages that answer it best."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from core.errors import Problem
from core.index.bm25 import KeywordScores, Totals, keyword_scores, totals_of
from core.index.filling import count_unfilled, discard_other_dimensions
from core.index.passages import Passage
from core.index.query import Query
from core.index.quoting import Quotation, quotations
from core.index.ranking import Candidate, Ranking
from core.index.signals import ALL_SIGNALS, Signals
from core.index.stored import StoredPassage, read_passages
from core.index.vectors import Probe, has_vectors, literal, nearest
from core.models.embedding import Embedder
from core.store.database import Connection, Database
from core.text.plain import count

_EMBEDDING_SECONDS = 30
# Further passages of the best entries are read too, since they may hold a better quote.
_CLOSELY_READ = 2
_SPARE_PASSAGES = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Match:
    entry_id: int
    passage: Passage
    quotation: Quotation
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Retrieved:
    matches: tuple[Match, ...]
    notes: tuple[str, ...]
    entries_searched: int


@dataclass(frozen=True, slots=True)
class _Meaning:
    probe: Probe | None = None
    nearest: Mapping[int, float] = field(default_factory=dict)
    note: str | None = None  # What was degraded.


async def retrieve(
    database: Database,
    db: Connection,
    embedder: Embedder | None,
    shelves: Sequence[int],
    query: Query,
    limit: int,
    *,
    named_entries: Collection[int] = (),
    signals: Signals = ALL_SIGNALS,
) -> Retrieved:
    """Keywords are read through `db`, so what its transaction has added is found too."""
    (totals, keywords), meaning = await asyncio.gather(
        _keywords(db, shelves, query.terms if signals.keywords else {}),
        _meaning(database, embedder if signals.vectors else None, shelves, query),
    )
    if not totals.entries:
        return Retrieved(matches=(), notes=(), entries_searched=0)
    ranking = Ranking(db, shelves, query, keywords, meaning.probe, meaning.nearest)
    await ranking.gather(limit)
    await _refine(ranking, query, named_entries, signals)
    best = _worth_reading(ranking.varied(), limit)
    return Retrieved(
        matches=await _matches(db, best, query, keywords.weights, limit),
        notes=(meaning.note,) if meaning.note else await _missing_vectors(db, embedder, shelves),
        entries_searched=totals.entries,
    )


async def scan(
    database: Database,
    db: Connection,
    embedder: Embedder | None,
    shelves: Sequence[int],
    query: Query,
) -> tuple[KeywordScores, _Meaning]:
    """The two scans alone, for a feature that ranks in a way of its own."""
    (_, keywords), meaning = await asyncio.gather(
        _keywords(db, shelves, query.terms), _meaning(database, embedder, shelves, query)
    )
    return keywords, meaning


async def _keywords(
    db: Connection, shelves: Sequence[int], terms: Mapping[str, float]
) -> tuple[Totals, KeywordScores]:
    totals = await totals_of(db, shelves)
    return totals, await keyword_scores(db, shelves, terms, totals)


async def _meaning(
    database: Database, embedder: Embedder | None, shelves: Sequence[int], query: Query
) -> _Meaning:
    """On a connection of its own, so that the two long scans of a search run side by side."""
    if embedder is None or not any(character.isalnum() for character in query.text):
        return _Meaning()
    async with database.connection() as db:
        if not await has_vectors(db, shelves, embedder.name):
            return _Meaning()
    try:
        async with asyncio.timeout(_EMBEDDING_SECONDS):
            (vector,) = await embedder.embed([query.text])
    except Problem as problem:
        return _Meaning(note=f"Searched by keyword only. {problem}")
    except TimeoutError:
        return _Meaning(note="Searched by keyword only. The embedder did not answer in time.")
    probe = Probe(embedder.name, literal(vector.tolist()), len(vector))
    async with database.connection() as db:
        if not (near := await nearest(db, shelves, probe)):
            await discard_other_dimensions(db, shelves, probe.model, probe.dimensions)
    return _Meaning(probe, near)


async def _refine(
    ranking: Ranking, query: Query, named_entries: Collection[int], signals: Signals
) -> None:
    if named_entries:
        await ranking.raise_named(named_entries)
    for phrase in query.phrases:
        await ranking.raise_phrase(phrase)
    if signals.graph:
        await ranking.raise_subjects()
    if query.wants_summary:
        await ranking.raise_overviews()
    elif signals.graph and not named_entries:
        await ranking.follow_links()


def _worth_reading(ranked: Sequence[Candidate], limit: int) -> list[Candidate]:
    chosen = list(ranked[: limit + 1])
    for entry_id in list(dict.fromkeys(candidate.entry_id for candidate in chosen))[:_CLOSELY_READ]:
        chosen += [c for c in ranked[limit + 1 :] if c.entry_id == entry_id][:_SPARE_PASSAGES]
    return chosen


async def _matches(
    db: Connection,
    best: Sequence[Candidate],
    query: Query,
    weights: Mapping[str, float],
    limit: int,
) -> tuple[Match, ...]:
    stored = await read_passages(db, [candidate.id for candidate in best])
    by_entry: dict[int, list[Candidate]] = {}
    for candidate in best:
        if candidate.id in stored:
            by_entry.setdefault(candidate.entry_id, []).append(candidate)
    matches = (
        match
        for candidates in by_entry.values()
        for match in _of_one_entry(candidates, stored, query, weights)
    )
    return tuple(sorted(matches, key=lambda match: -match.score)[:limit])


def _of_one_entry(
    candidates: Sequence[Candidate],
    stored: Mapping[int, StoredPassage],
    query: Query,
    weights: Mapping[str, float],
) -> list[Match]:
    """The entry keeps its places in the list, and its best quotes take the best of them."""
    passages = [(stored[candidate.id].passage, candidate.nearness) for candidate in candidates]
    quoted = quotations(passages, stored[candidates[0].id].title, query, weights)
    pairs = [(passage, quote) for (passage, _), quote in zip(passages, quoted, strict=True)]
    if not query.wants_summary:
        pairs.sort(key=lambda pair: (pair[0].overview, -pair[1].fit))
    matches: list[Match] = []
    for passage, quote in pairs:
        if not any(quote.text in earlier.quotation.text for earlier in matches):
            place = candidates[len(matches)]
            matches.append(
                Match(entry_id=place.entry_id, passage=passage, quotation=quote, score=place.score)
            )
    return matches


async def _missing_vectors(
    db: Connection, embedder: Embedder | None, shelves: Sequence[int]
) -> tuple[str, ...]:
    if embedder is None:
        return ("Searched by keyword only: the embedder is off.",)
    if unfilled := await count_unfilled(db, shelves, embedder.name):
        return (
            f"Vectors are still missing for {count(unfilled, 'chunk')}, so that text was searched"
            " by keyword only. A running bot fills them in, and so does docs sync.",
        )
    return ()
