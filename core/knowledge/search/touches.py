"""The passages that a text's changes touch, for many texts at once and with no chat model.

Each change is its own query: one line of a long release may be all that touches a document. All of
them share one read of the postings, and one of the vectors' signs.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.store.database import Connection
from core.knowledge.search.keywords import keywords
from core.knowledge.search.postings import Shared, holders_of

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
    def terms(self) -> Mapping[str, float]:
        return _weighted(self.title, self.text)


@dataclass(frozen=True, slots=True)
class Touched:
    passages: list[int]  # The likeliest first. None for an unrelated text.
    closeness: float  # Of the closest.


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
        return [Touched([], 0) for _ in texts]
    changes = [change for text in texts for change in text]
    terms = await asyncio.to_thread(lambda: [change.terms for change in changes])
    wanted = set[str]().union(*terms)
    holders = await holders_of(db, shelves, wanted, passages, postings=_POSTINGS)
    size = next((len(c.vector) for c in changes if c.vector is not None), 0)
    signs = await _signs_on(db, shelves, embedder, size) if embedder and size else None

    def touched() -> list[Touched]:
        batches = (slice(at, at + _AT_ONCE) for at in range(0, len(changes), _AT_ONCE))
        near = (
            of_change
            for some in batches
            for of_change in _near(
                changes[some], holders.shares(terms[some], _SHORTLIST), signs, but
            )
        )
        return [_merged(list(islice(near, len(text)))) for text in texts]

    return await asyncio.to_thread(touched)


@lru_cache(maxsize=8192)  # Channels that follow one source look the same changes up.
def _weighted(title: str, text: str) -> Mapping[str, float]:
    """A bare number is what a change changes, or else a version or a ticket."""
    weights = dict.fromkeys(keywords(title), _TITLE_WEIGHT) | dict.fromkeys(keywords(text), 1.0)
    return {term: weight for term, weight in weights.items() if not term.isdigit()}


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
        self, vectors: NDArray[np.float32], also: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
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
) -> list[list[tuple[int, float]]]:
    """For each, its closest passages with their closeness."""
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
    rows = zip(
        passages[best].tolist(), np.take_along_axis(closeness, best, 1).tolist(), strict=True
    )
    return [list(zip(*row, strict=True)) for row in rows]


def _merged(near: Sequence[Sequence[tuple[int, float]]]) -> Touched:
    placed = [
        (closeness * _NEXT_PLACE**place, passage)
        for of_change in near
        for place, (passage, closeness) in enumerate(of_change)
        if closeness >= CLOSE
    ]
    passages = dict.fromkeys(passage for _, passage in sorted(placed, key=lambda each: -each[0]))
    return Touched(list(passages), max((each[0][1] for each in near if each), default=0))
