"""The passages that a text's changes touch, for many texts at once and with no chat model.

Each change is its own query: one line of a long release may be all that touches a document. All of
them share one read of the postings, and one of the vectors' signs.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.store.database import Connection
from core.knowledge.search.keywords import keywords
from core.knowledge.search.postings import holders_of

_POSTINGS = 400_000
_PER_CHANGE = 10
_SHORTLIST = 64  # chunks, by the signs that they share with a change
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
    terms = await asyncio.to_thread(lambda: [[change.terms for change in text] for text in texts])
    wanted = {term for of_text in terms for of_change in of_text for term in of_change}
    holders = await holders_of(db, shelves, wanted, passages, postings=_POSTINGS)
    size = next((len(c.vector) for text in texts for c in text if c.vector is not None), 0)
    signs = await _signs_on(db, shelves, embedder, size) if embedder and size else None

    def touched(text: Sequence[Change], its_terms: Sequence[Mapping[str, float]]) -> Touched:
        shares = (holders.shares(each, _SHORTLIST) for each in its_terms)
        return _merged([_near(c, own, signs, but) for c, own in zip(text, shares, strict=True)])

    return await asyncio.to_thread(lambda: list(map(touched, texts, terms)))


@lru_cache(maxsize=4096)  # Channels that follow one source look the same changes up.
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

    def cosines(self, vector: NDArray[np.float32], also: Sequence[int]) -> dict[int, float]:
        """Estimates, for the nearest passages and for those named."""
        probe = _as_words(np.packbits(vector[None] > 0, axis=1))[0]
        distances = np.bitwise_count(self._columns ^ probe[:, None]).sum(axis=0, dtype=np.uint16)
        near = np.argpartition(distances, min(_SHORTLIST, len(distances)) - 1)[:_SHORTLIST]
        near = np.concatenate([near, np.flatnonzero(np.isin(self._passages, also))])
        bits = np.unpackbits(self._chunks["signs"][near], axis=1, count=len(vector))
        cosines = (2 * (bits @ vector) - vector.sum()) / np.sqrt(len(vector)) / _SIGN_LOSS
        cosines = (cosines - self._unrelated) / (1 - self._unrelated)
        rising = np.argsort(cosines)  # So a passage is left with its best chunk's.
        return dict(
            zip(self._passages[near][rising].tolist(), cosines[rising].tolist(), strict=True)
        )


def _as_words(signs: NDArray[np.uint8]) -> NDArray[np.uint64]:
    padded = np.zeros((len(signs), -(-signs.shape[1] // 8) * 8), np.uint8)
    padded[:, : signs.shape[1]] = signs
    return padded.view(np.uint64)


def _near(
    change: Change,
    shares: dict[int, float],
    signs: _Signs | None,
    but: Collection[int],
) -> list[tuple[int, float]]:
    cosines = shares  # With no vector, it is taken to be as near as its words suggest.
    if signs and change.vector is not None:
        cosines = shares | signs.cosines(change.vector, list(shares))
    closeness = {id: shares.get(id, 0) + cosine for id, cosine in cosines.items() if id not in but}
    return sorted(closeness.items(), key=lambda each: (-each[1], each[0]))[:_PER_CHANGE]


def _merged(near: Sequence[Sequence[tuple[int, float]]]) -> Touched:
    placed = [
        (closeness * _NEXT_PLACE**place, passage)
        for of_change in near
        for place, (passage, closeness) in enumerate(of_change)
        if closeness >= CLOSE
    ]
    passages = dict.fromkeys(passage for _, passage in sorted(placed, key=lambda each: -each[0]))
    return Touched(list(passages), max((each[0][1] for each in near if each), default=0))
