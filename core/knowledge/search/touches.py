"""The passages that a text's changes touch, for many texts at once and with no chat model.

Each change is its own query: one line of a long release may be all that touches a document. All of
them share one read of the postings, and one of the vectors' signs.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.store.database import Connection
from core.base.text.memo import remembered
from core.knowledge.search.keywords import keywords
from core.knowledge.search.postings import Integers, Shared, Terms, holders_of, joined

_POSTINGS = 400_000
_PER_CHANGE = 10
_SHORTLIST = 64  # chunks, by the signs that they share with a change
_AT_ONCE = 64  # changes
_FEW_CHUNKS = 1000  # Among fewer, a shortlist costs more than it saves.
# Closeness is the share of a change's words that a passage has, plus their cosine.
CLOSE = 0.6
_NEXT_PLACE = 0.85  # Each change gets its best passages before any gets its last.
_TITLE_WEIGHT = 0.3
_SIGN_LOSS = 0.8  # What is left of a cosine when one vector is cut down to its signs.

# These show what "unrelated" is: a cosine of 0.0 to one embedder, and of 0.7 to another.
YARDSTICKS = ("knitting a woollen scarf", "medieval church bells", "parking fines")
_unrelated: dict[str, float] = {}  # by embedder

_SIGNS = """
SELECT string_agg(int8send(passage_id) || varbit_send(signs), '') AS packed FROM chunks
WHERE shelf_id = ANY (%s::bigint[]) AND model = %s AND length(signs) = %s
"""


@dataclass(frozen=True, slots=True)
class Change:
    title: str  # Of its text. It often alone names the subject.
    text: str
    vector: NDArray[np.float32] | None = None  # Of both.

    @property
    def terms(self) -> Terms:
        return _weighted(self.title, self.text)


Touched = dict[int, float]  # What a text touches, with its closeness, the likeliest first.


async def touched_by(
    db: Connection,
    shelves: Sequence[int],
    texts: Sequence[Sequence[Change]],
    *,
    passages: int,
    embedder: Embedder | None,
    but: Collection[int] = (),
) -> list[Touched]:
    """`passages` is how many the shelves hold, and `embedder` made the vectors. `but` are left out."""
    if not passages:
        return [{} for _ in texts]
    changes = [change for text in texts for change in text]
    terms = await asyncio.to_thread(lambda: [change.terms for change in changes])
    wanted, _ = np.unique_counts(joined(terms)[1].hashes)  # Sorting is faster than `unique` alone.
    holders = await holders_of(db, shelves, wanted, passages, postings=_POSTINGS)
    size = next((len(c.vector) for c in changes if c.vector is not None), 0)
    signs = await _signs_on(db, shelves, embedder, size) if embedder and size else None

    def near() -> Iterator[tuple[int, int, float]]:
        for start in range(0, len(changes), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            shared = holders.shares(terms[some], _SHORTLIST)
            for at, passage, closeness in _near(changes[some], shared, signs, but):
                yield start + at, passage, closeness

    return await asyncio.to_thread(by_text, texts, near())


def by_text(
    texts: Sequence[Sequence[Change]], near: Iterable[tuple[int, int, float]]
) -> list[Touched]:
    """`near` gives a change's position among all, something that it touches, and their closeness."""
    touched: list[Touched] = [{} for _ in texts]
    of_change = [own for own, text in zip(touched, texts, strict=True) for _ in text]
    for change, what, closeness in sorted(near, key=lambda each: -each[2]):
        of_change[change].setdefault(what, closeness)
    return touched


@remembered
def _weighted(title: str, text: str) -> Terms:
    """A bare number is what a change changes, or else a version or a ticket."""
    weights = dict.fromkeys(keywords(title), _TITLE_WEIGHT) | dict.fromkeys(keywords(text), 1.0)
    return Terms.of({term: weight for term, weight in weights.items() if not term.isdigit()})


async def _signs_on(
    db: Connection, shelves: Sequence[int], embedder: Embedder, size: int
) -> "_Signs | None":
    wanted = [list(shelves), embedder.name, size]
    row = await (await db.execute(_SIGNS, wanted, binary=True, prepare=False)).fetchone()
    if not (row and row["packed"]):
        return None
    if embedder.name not in _unrelated:
        try:
            one, *others = await embedder.embed(YARDSTICKS)
        except Problem:
            return None
        _unrelated[embedder.name] = float(np.clip(np.min(np.array(others) @ one), 0, 0.9))
    return _Signs(row["packed"], size, _unrelated[embedder.name])


class _Signs:
    """One bit for each dimension of each chunk's vector."""

    def __init__(self, packed: bytes, size: int, unrelated: float) -> None:
        self._unrelated = unrelated
        layout = [("passage", ">i8"), ("length", ">i4"), ("signs", "u1", (-(-size // 8),))]
        self._chunks = np.frombuffer(packed, np.dtype(layout))
        self._passages = self._chunks["passage"].astype(np.int64)
        self._columns = np.ascontiguousarray(_as_words(self._chunks["signs"]).T)

    def cosines(
        self, vectors: NDArray[np.float32], also: Integers
    ) -> tuple[Integers, NDArray[np.float64]]:
        """The passages that are near any of them and those named, with a column of estimates each."""
        near = np.isin(self._passages, also) | (len(self._passages) <= _FEW_CHUNKS)
        for probe in () if near.all() else _as_words(np.packbits(vectors > 0, axis=1)):
            apart = np.bitwise_count(self._columns ^ probe[:, None]).sum(axis=0, dtype=np.uint16)
            near[np.argpartition(apart, _SHORTLIST)[:_SHORTLIST]] = True
        chunks = np.flatnonzero(near)[np.argsort(self._passages[near])]
        size = vectors.shape[1]
        bits = np.unpackbits(self._chunks["signs"][chunks], axis=1, count=size).astype(np.float32)
        cosines = vectors @ (2 * bits - 1).T / np.sqrt(size) / _SIGN_LOSS
        passages, firsts = np.unique(self._passages[chunks], return_index=True)
        of_best_chunk = np.maximum.reduceat(cosines, firsts, axis=1)
        return passages, (of_best_chunk - self._unrelated) / (1 - self._unrelated)


def _as_words(signs: NDArray[np.uint8]) -> NDArray[np.uint64]:
    padded = np.zeros((len(signs), -(-signs.shape[1] // 8) * 8), np.uint8)
    padded[:, : signs.shape[1]] = signs
    return padded.view(np.uint64)


def _near(
    changes: Sequence[Change], shared: Shared, signs: _Signs | None, but: Collection[int]
) -> Iterator[tuple[int, int, float]]:
    """Each one's position with its closest passages, and what their closeness counts for."""
    vectors = {at: each.vector for at, each in enumerate(changes) if each.vector is not None}
    embedded, cosines = np.empty(0, np.int64), np.empty((len(vectors), 0))
    if signs and vectors:
        embedded, cosines = signs.cosines(np.array(list(vectors.values())), shared.holders)
    passages = np.union1d(embedded, shared.holders)
    shares = np.zeros((len(changes), len(passages)))
    shares[shared.queries, np.searchsorted(passages, shared.holders)] = shared.weights
    meaning = shares.copy()  # With no vector, it is taken to be as near as its words suggest.
    meaning[np.ix_(np.fromiter(vectors, np.intp), np.searchsorted(passages, embedded))] = cosines
    closeness = np.where(np.isin(passages, list(but)), 0, shares + meaning)
    best = np.argsort(-closeness, axis=1, kind="stable")[:, :_PER_CHANGE]
    closeness = np.take_along_axis(closeness, best, 1)
    rows, places = close = np.nonzero(closeness >= CLOSE)
    counted = closeness[close] * _NEXT_PLACE**places
    return zip(rows.tolist(), passages[best[close]].tolist(), counted.tolist(), strict=True)
