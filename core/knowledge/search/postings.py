"""Postings: which passages have which terms, on the shelves that are searched.

One query is scored by BM25, with the statistics of those shelves alone. Many texts are looked up at
once for about the same price, which finds the passages that are worth a closer look.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.base.store.database import Connection, one
from core.knowledge.search.entries import term_hash
from core.knowledge.search.rank import rarity, saturation

_POSTING = np.dtype([("passage", ">i8"), ("occurrences", ">i2"), ("length", ">i2")])
_LEAST_SHARED_TERMS = 2
_FEWEST_HOLDERS, _MOST_HOLDERS = 30, 3000
_FEWEST_REMEMBERED = 500
_REMEMBERED_BYTES = 32_000_000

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

    def _summed(self, terms: Collection[str]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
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
    read = await _packed(db, shelves, [term for term in terms if term not in known], most=2**31)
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
    db: Connection, shelves: Sequence[int], terms: Collection[str], *, most: int
) -> dict[str, bytes]:
    """Without the terms that no passage has, or over `most`."""
    by_hash = {term_hash(term): term for term in terms}
    query = "SELECT * FROM postings_of(%s::bigint[], %s::bigint[], %s) WHERE packed IS NOT NULL"
    found = await db.execute(query, (list(shelves), list(by_hash), most), binary=True)
    return {by_hash[row["hash"]]: row["packed"] for row in await found.fetchall()}


def _gains(postings: NDArray[np.void], totals: Totals) -> NDArray[np.float64]:
    occurrences = postings["occurrences"].astype(np.float64)
    length = postings["length"].astype(np.float64) * totals.passages / max(totals.terms, 1)
    return saturation(occurrences, length)


def _looked_up(
    ids: NDArray[np.int64], scores: NDArray[np.float64], passages: Iterable[int]
) -> dict[int, float]:
    wanted = list(passages)
    return {
        passage: float(scores[at]) if at < len(ids) and ids[at] == passage else 0.0
        for passage, at in zip(wanted, np.searchsorted(ids, wanted), strict=True)
    }


class Holders:
    """Which texts have which terms."""

    def __init__(
        self,
        by_term: Mapping[str, NDArray[np.int64]],
        total: int,
        gains: Mapping[str, NDArray[np.float64]] | None = None,
    ) -> None:
        """`gains` say how much a term counts for each of its holders, where that is not 1."""
        self._gains = gains or {term: np.ones(len(ids)) for term, ids in by_term.items()}
        self._by_term = by_term
        self._rarity = {t: rarity(len(ids), total) for t, ids in by_term.items()}
        self._of_absent = rarity(1, total) / 2  # News has words that no document has yet.

    @classmethod
    def among(cls, texts: Sequence[Collection[str]], wanted: Collection[str]) -> "Holders":
        """Of texts in memory, each given as its terms and known by its position."""
        by_term: dict[str, list[int]] = {}
        for at, text in enumerate(texts):
            for term in text:
                if term in wanted:
                    by_term.setdefault(term, []).append(at)
        return cls({term: np.array(ids) for term, ids in by_term.items()}, len(texts))

    def shares(self, terms: Mapping[str, float], limit: int) -> dict[int, float]:
        """Those that have the most of these terms, by weight and rarity, with their shares."""
        weights = {t: weight * self._rarity.get(t, self._of_absent) for t, weight in terms.items()}
        ids, shared = self.sharing(terms, weights)
        best = np.argsort(-shared, kind="stable")[:limit]
        shares = shared[best] / math.fsum(weights.values())
        return dict(zip(ids[best].tolist(), shares.tolist(), strict=True))

    def sharing(
        self, terms: Collection[str], weights: Mapping[str, float]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Those that have several of these terms, each with the weight of the ones that it has."""
        held = sorted(term for term in terms if term in self._by_term)
        if len(held) < _LEAST_SHARED_TERMS:
            return np.empty(0, np.int64), np.empty(0)
        holders = [self._by_term[term] for term in held]
        gains = np.concatenate([weights[term] * self._gains[term] for term in held])
        ids, at, shared = np.unique(
            np.concatenate(holders), return_inverse=True, return_counts=True
        )
        enough = shared >= _LEAST_SHARED_TERMS
        return ids[enough], np.bincount(at, gains).astype(np.float64)[enough]


async def holders_of(
    db: Connection, shelves: Sequence[int], terms: Collection[str], passages: int, *, postings: int
) -> Holders:
    """Reads about so many `postings` at most, whatever the number of `passages` on the shelves.

    A term with more than its share is left out: common words cost the most and tell the least.
    """
    most = min(max(postings // max(len(terms), 1), _FEWEST_HOLDERS), _MOST_HOLDERS)
    packed = await _packed(db, shelves, sorted(terms), most=most)
    read = {term: np.frombuffer(each, _POSTING) for term, each in packed.items()}
    by_term = {term: each["passage"].astype(np.int64) for term, each in read.items()}
    gains = {
        t: saturation(each["occurrences"].astype(np.float64), np.ones(1))
        for t, each in read.items()
    }
    return Holders(by_term, passages, gains)
