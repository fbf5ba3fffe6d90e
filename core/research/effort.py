"""How far a run goes."""

from dataclasses import dataclass

_PAGES_PER_QUERY = 5
_PAGES_PER_LATER_QUERY = 3  # It asks for one thing, and the model reads as much either way.


@dataclass(frozen=True, slots=True, kw_only=True)
class Effort:
    queries: int  # In each round, over all aspects.
    levels: int  # Rounds before the review.
    rounds_after_review: int
    aspects: int
    passage_chars: int  # What one call of the model reads for an aspect.
    sources: int  # The most that a report cites.

    @property
    def pages(self) -> int:
        """What a run sets out to read, at the least."""
        return self.queries * _PAGES_PER_QUERY

    def pages_of_a_round(self, queries: int, read_so_far: int) -> int:
        return max(self.pages - read_so_far, queries * _PAGES_PER_LATER_QUERY)


EFFORTS = {
    "quick": Effort(
        queries=2, levels=1, rounds_after_review=0, aspects=2, passage_chars=2400, sources=8
    ),
    "thorough": Effort(
        queries=4, levels=2, rounds_after_review=2, aspects=4, passage_chars=3600, sources=12
    ),
    "deep": Effort(
        queries=7, levels=3, rounds_after_review=2, aspects=5, passage_chars=3600, sources=30
    ),
}
