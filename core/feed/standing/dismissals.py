"""Pairs of statements that someone has declared to be no conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

from core.evidence.comparison import figures
from core.store.database import Connection, rows
from core.text.terms import terms, words

_ALIKE = 0.6  # of the shorter sentence's terms: another outlet words the same news in its own way


@dataclass(frozen=True, slots=True)
class Pair:
    ours: int
    their_figures: int
    their_terms: frozenset[int]

    @classmethod
    def of(cls, ours: str, theirs: str, their_figure: str) -> "Pair":
        stated = their_figure or " ".join(figure.text for figure in figures(theirs))
        numbers = [word for word in words(stated) if not word.isalpha()] or words(stated)
        return cls(mark(ours), mark(" ".join(numbers)), frozenset(map(mark, terms(theirs))))

    def is_among(self, dismissed: Sequence["Pair"]) -> bool:
        return any(
            (self.ours, self.their_figures) == (other.ours, other.their_figures)
            and len(self.their_terms & other.their_terms)
            >= _ALIKE * min(len(self.their_terms), len(other.their_terms))
            for other in dismissed
        )


def mark(text: str) -> int:
    """Equal for the same words, however they are wrapped or punctuated."""
    digest = blake2b(" ".join(words(text)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


async def dismissed_in(db: Connection, channel_id: int) -> list[Pair]:
    found = await rows(db, "SELECT * FROM dismissed_conflicts WHERE channel_id = %s", [channel_id])
    return [Pair(r["ours"], r["their_figures"], frozenset(r["their_terms"])) for r in found]


async def dismiss(db: Connection, channel_id: int, pair: Pair) -> None:
    await db.execute(
        "INSERT INTO dismissed_conflicts VALUES (%s, %s, %s, %s::bigint[]) ON CONFLICT DO NOTHING",
        [channel_id, pair.ours, pair.their_figures, sorted(pair.their_terms)],
    )
