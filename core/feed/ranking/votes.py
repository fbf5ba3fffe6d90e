"""Learning a taste from a few saves and ignores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.feed.ranking.keywords import Scores
from core.feed.ranking.model import Example
from core.feed.ranking.similarity import Similarity
from core.text.plain import shorten

_IGNORE_WEIGHT = 0.4  # People ignore a card for many reasons, and save it for one.
_RIDGE = 1.0
_STEEPNESS = 8.0
_EVEN_ODDS = 0.15
_REALLY_CLOSE = 0.28


@dataclass(frozen=True, slots=True)
class Leaning:
    """What the votes say about each item."""

    appeal: Scores  # From 0 to 1, and about 0.2 where they say nothing.
    tolerance: Scores  # 1, unless the item takes after what was ignored.
    like: Sequence[str | None]
    unlike: Sequence[str | None]


def targets(examples: Sequence[Example]) -> Scores:
    return np.array([1 if each.liked else -_IGNORE_WEIGHT for each in examples], dtype=np.float32)


def leaning(items: Similarity, examples: Sequence[Example]) -> Leaning:
    """The examples are the last of the items."""
    if not examples:
        nothing = np.zeros(len(items.embedded), dtype=np.float32)
        return Leaning(nothing, nothing + 1, [None] * len(nothing), [None] * len(nothing))
    predicted = _predict(items.kernel()[:, -len(examples) :], targets(examples))
    likeness = items.likeness()[:, -len(examples) :]
    return Leaning(
        appeal=1 / (1 + np.exp(_STEEPNESS * (_EVEN_ODDS - predicted))),
        tolerance=np.exp(_STEEPNESS * predicted.clip(max=0)),
        like=_closest(likeness, examples, liked=True),
        unlike=_closest(likeness, examples, liked=False),
    )


def _predict(to_examples: Scores, votes: Scores) -> Scores:
    """Kernel ridge regression. Unlike the distance to an average save, it does not let ten saves
    on one topic drown one on another."""
    among_examples = to_examples[-len(votes) :] + _RIDGE * np.eye(len(votes))
    return np.asarray(to_examples @ np.linalg.solve(among_examples, votes), dtype=np.float32)


def _closest(likeness: Scores, examples: Sequence[Example], *, liked: bool) -> list[str | None]:
    near = likeness * [example.liked == liked for example in examples]
    titles = [example.title or shorten(example.text[:200], 80) for example in examples]
    return [titles[row.argmax()] if row.max() >= _REALLY_CLOSE else None for row in near]
