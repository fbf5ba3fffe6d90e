"""Postings: which passages have which terms, on the shelves that are searched.

One query is scored by BM25, with the statistics of those shelves alone. Many texts are looked up at
once for about the same price, which finds the passages that are worth a closer look.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.base.store.database import Connection, one
from core.knowledge.search.entries import term_hash
from core.knowledge.search.rank import rarity, saturation

_POSTING = np.dtype([("passage", ">i8"), ("occurrences", ">i2"), ("length", ">i2")])
_HELD = np.dtype([("term", ">i8"), ("passage", ">i8"), ("occurrences", ">i2")])
_LEAST_SHARED_TERMS = 2
_FEWEST_HOLDERS, _MOST_HOLDERS = 30, 3000
_FEWEST_REMEMBERED = 500
_REMEMBERED_BYTES = 32_000_000

_LOOK_UPS_A_PASSAGE = 8  # Reading all of a passage's terms costs as much as looking up so many.
_LOOK_UP = "SELECT * FROM postings_of(%s::bigint[], %s::bigint[], %s) WHERE packed IS NOT NULL"
_SCAN = """
SELECT coalesce(string_agg(held, ''), '') AS packed FROM (
    SELECT int8send(unnest(keys) # shelf_id) || int8send(passage_id) || int2send(unnest(occurrences))
    FROM postings WHERE passage_id = ANY (ARRAY(
        SELECT id FROM passages WHERE entry_id = ANY (ARRAY(
            SELECT id FROM entries WHERE shelf_id = ANY (%s::bigint[])))))) AS every (held)
"""

Integers = NDArray[np.int64]

# The postings of common terms, by stamp and term, the last used last. Each costs a microsecond to read.
_remembered: dict[tuple[int, str], bytes] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    entries: int
    passages: int
    terms: int
    stamp: int = 0  # The same only for the same passages.


async def totals_of(db: Connection, shelves: Sequence[int]) -> Totals:
    query = (
        "SELECT count(*) AS entries, coalesce(sum(passages), 0) AS passages,"
        " coalesce(sum(terms), 0) AS terms, coalesce(bit_xor(stamp), 0) AS stamp"
        " FROM entries WHERE shelf_id = ANY (%s::bigint[])"
    )
    return Totals(**await one(db, query, [list(shelves)]))


class KeywordScores:
    """A passage of average length that has each of the query's terms once scores about 1."""

    def __init__(
        self, terms: Mapping[str, float], packed: Mapping[str, bytes], totals: Totals
    ) -> None:
        self.totals = totals
        postings = {term: np.frombuffer(packed.get(term, b""), _POSTING) for term in terms}
        # A term that no passage has should leave room for vectors, without drowning the others.
        telling = {
            term: terms[term] * rarity(len(held), totals.passages) / (1 if len(held) else 2)
            for term, held in postings.items()
        }
        whole = sum(telling.values())
        self.weights = {term: telling[term] / whole for term in terms}
        self._passages = {term: postings[term]["passage"].astype(np.int64) for term in terms}
        self._gains = {term: self.weights[term] * _gains(postings[term], totals) for term in terms}
        self._ids, self._scores = self._summed(terms)

    def best(self, limit: int, among: Collection[int] | None = None) -> list[int]:
        ids, scores = self._ids, self._scores
        if among is not None:
            kept = np.isin(ids, list(among))
            ids, scores = ids[kept], scores[kept]
        return [int(passage) for passage in ids[np.argsort(-scores, kind="stable")[:limit]]]

    def of(self, passages: Iterable[int]) -> dict[int, float]:
        return _looked_up(self._ids, self._scores, passages)

    def beyond(self, seen: int, passages: Iterable[int]) -> dict[int, float]:
        """Scores for the part of the query that the passage `seen` leaves open."""
        lacking = [term for term, holders in self._passages.items() if seen not in holders]
        return _looked_up(*self._summed(lacking), passages)

    def holding_all(self, terms: Iterable[str]) -> set[int]:
        holders = [set(self._passages[term].tolist()) for term in terms if term in self._passages]
        return set.intersection(*holders) if holders else set()

    def _summed(self, terms: Collection[str]) -> tuple[Integers, NDArray[np.float64]]:
        passages = np.concatenate([np.empty(0, np.int64), *(self._passages[t] for t in terms)])
        gains = np.concatenate([np.empty(0), *(self._gains[term] for term in terms)])
        ids, positions = np.unique(passages, return_inverse=True)
        return ids, np.bincount(positions, gains).astype(np.float64)


async def keyword_scores(
    db: Connection, shelves: Sequence[int], terms: Mapping[str, float]
) -> KeywordScores:
    totals = await totals_of(db, shelves)
    keys = {term: (totals.stamp, term) for term in terms}
    known = {term: _remembered[key] for term, key in keys.items() if key in _remembered}
    unknown = {term_hash(term): term for term in terms if term not in known}
    read = {unknown[h]: p for h, p in (await _packed(db, shelves, unknown, most=2**31)).items()}
    common = {t: p for t, p in read.items() if len(p) >= _FEWEST_REMEMBERED * _POSTING.itemsize}
    # A document may have come or gone since the stamp was taken. Asking again has its price too.
    worth_it = sum(map(len, common.values())) > totals.entries * _POSTING.itemsize / 2
    sure = worth_it and await totals_of(db, shelves) == totals
    _remember({keys[term]: packed for term, packed in (known | (common if sure else {})).items()})
    return KeywordScores(terms, known | read, totals)


def _remember(postings: Mapping[tuple[int, str], bytes]) -> None:
    for key, packed in postings.items():
        _remembered.pop(key, None)
        _remembered[key] = packed
    excess = sum(map(len, _remembered.values())) - _REMEMBERED_BYTES
    while excess > 0:
        excess -= len(_remembered.pop(next(iter(_remembered))))


async def _packed(
    db: Connection, shelves: Sequence[int], hashes: Iterable[int], *, most: int
) -> dict[int, bytes]:
    """Without the terms that no passage has, or over `most`."""
    array = f"{{{','.join(map(str, hashes))}}}"  # The driver is slow to adapt a list of thousands.
    found = await db.execute(_LOOK_UP, (list(shelves), array, most), binary=True)
    return {row["hash"]: row["packed"] for row in await found.fetchall()}


def _gains(postings: NDArray[np.void], totals: Totals) -> NDArray[np.float64]:
    occurrences = postings["occurrences"].astype(np.float64)
    length = postings["length"].astype(np.float64) * totals.passages / max(totals.terms, 1)
    return saturation(occurrences, length)


def _looked_up(
    ids: Integers, scores: NDArray[np.float64], passages: Iterable[int]
) -> dict[int, float]:
    wanted = list(passages)
    return {
        passage: float(scores[at]) if at < len(ids) and ids[at] == passage else 0.0
        for passage, at in zip(wanted, np.searchsorted(ids, wanted), strict=True)
    }


class Terms(NamedTuple):
    """The terms of one text, each once. Thousands of such texts are joined without a loop."""

    hashes: Integers
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, weights: Mapping[str, float]) -> "Terms":
        hashes = np.fromiter(map(term_hash, weights), np.int64, len(weights))
        return cls(hashes, np.fromiter(weights.values(), np.float32, len(weights)))


def joined(texts: Sequence[Terms]) -> tuple[Integers, Terms]:
    """All their terms, and for each the position of its text."""
    hashes, weights = zip(Terms.of({}), *texts, strict=True)
    positions = np.repeat(np.arange(len(texts)), list(map(len, hashes[1:])))
    return positions, Terms(np.concatenate(hashes), np.concatenate(weights))


class Shared(NamedTuple):
    """Pairs of a query, known by its position, and a text that has several of its terms."""

    queries: Integers
    holders: Integers
    weights: NDArray[np.float64]  # Of those terms.


class Holders:
    """Which texts have which terms. Many queries are answered at once, for about the price of one."""

    def __init__(self, ids: Integers, held: Terms, total: int) -> None:
        """`held` lists terms with how much they count for the texts of those `ids`, of `total`."""
        order = np.argsort(held.hashes)
        self._ids, self._gains = ids[order], held.weights[order]
        self._width = ids.max(initial=0) + 1
        terms, counts = np.unique(held.hashes, return_counts=True)
        # The last column is for any term that none has.
        self._terms, self._counts = np.append(terms, np.iinfo(np.int64).max), np.append(counts, 0)
        self._starts = np.cumsum(self._counts) - self._counts
        # News has words that no document has yet.
        by_count = [rarity(n, total) / (1 if n else 2) for n in range(self._counts.max() + 1)]
        self._rarity = np.array(by_count)[self._counts]

    @classmethod
    def among(cls, texts: Sequence[Terms]) -> "Holders":
        """Of texts in memory, each known by its position."""
        return cls(*joined(texts), len(texts))

    def shares(self, queries: Sequence[Terms], limit: int) -> Shared:
        """For each, those that have the most of its terms by weight and rarity, as a share of 1."""
        rows, terms = joined(queries)
        columns = self._columns(terms.hashes)
        weights = terms.weights * self._rarity[columns]
        found = self._summed(rows, columns, weights / np.bincount(rows, weights)[rows])
        order = np.lexsort((-found.weights, found.queries))
        places = np.arange(len(order)) - np.searchsorted(found.queries, found.queries)
        best = order[places < limit]
        return Shared(found.queries[best], found.holders[best], found.weights[best])

    def sharing(self, terms: Terms) -> Shared:
        """All that have several of these terms."""
        return self._summed(np.zeros_like(terms.hashes), self._columns(terms.hashes), terms.weights)

    def _columns(self, hashes: Integers) -> Integers:
        at = np.searchsorted(self._terms, hashes)
        return np.where(self._terms[at] == hashes, at, -1)

    def _summed(self, rows: Integers, columns: Integers, weights: NDArray[np.floating]) -> Shared:
        counts, width = self._counts[columns], self._width
        offsets = self._starts[columns] - (np.cumsum(counts) - counts)
        postings = np.repeat(offsets, counts) + np.arange(counts.sum())
        pairs, at, shared = np.unique(
            np.repeat(rows, counts) * width + self._ids[postings],
            return_inverse=True,
            return_counts=True,
        )
        sums = np.bincount(at, np.repeat(weights, counts) * self._gains[postings])
        enough = shared >= _LEAST_SHARED_TERMS
        return Shared(*np.divmod(pairs[enough], width), sums[enough].astype(np.float64))


async def holders_of(
    db: Connection, shelves: Sequence[int], terms: Integers, passages: int, *, postings: int
) -> Holders:
    """Reads about so many `postings` at most, whatever the number of `passages` on the shelves.

    A term with more than its share is left out: common words cost the most and tell the least.
    """
    most = min(max(postings // max(len(terms), 1), _FEWEST_HOLDERS), _MOST_HOLDERS)
    if passages * _LOOK_UPS_A_PASSAGE < len(terms):
        (scanned,) = await (await db.execute(_SCAN, [list(shelves)], binary=True)).fetchall()
        read = np.frombuffer(scanned["packed"], _HELD)
        _, columns, counts = np.unique(read["term"], return_inverse=True, return_counts=True)
        read = read[counts[columns] <= most]
        hashes = read["term"].astype(np.int64)
    else:
        packed = await _packed(db, shelves, terms.tolist(), most=most)
        read = np.frombuffer(b"".join(packed.values()), _POSTING)
        counts = np.fromiter(map(len, packed.values()), np.int64) // _POSTING.itemsize
        hashes = np.repeat(np.fromiter(packed, np.int64), counts)
    gains = saturation(read["occurrences"].astype(np.float64), np.ones(1)).astype(np.float32)
    return Holders(read["passage"].astype(np.int64), Terms(hashes, gains), passages)
