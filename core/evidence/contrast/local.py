"""Comparing without a model. It needs only the processor, so call it off the event loop."""

import heapq
from collections.abc import Iterable, Sequence

from core.evidence.contrast.differences import differing_figures
from core.evidence.contrast.placing import Pair, Placed, placed
from core.evidence.contrast.relation import Contrast, in_order
from core.evidence.contrast.repeats import known
from core.evidence.contrast.reversals import reversals
from core.evidence.contrast.subjects import shared_names
from core.evidence.contrast.successors import later_versions, same_case
from core.evidence.sources import Sentence

MOST_SENTENCES = 400  # Of each side. The rest is not read.
_PAIRS_FOR_EACH = 5  # Of their sentences, how many of ours it is compared with...
_MOST_PAIRS = 150  # ...and how many pairs in all, beyond the closest for each.


def contrasts(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> list[Contrast]:
    """Conflicts, then updates, then what is known. An empty list means that `theirs` is new."""
    held, told = _read(ours), _read(theirs)
    pairs = _closest(held, told)
    asserted = [
        (own, other)
        for own, other in pairs
        if not (own.said.unsettled or other.said.unsettled or other.heading.unsettled)
    ]
    changes = [*differing_figures(asserted), *reversals(asserted), *later_versions(held, told)]
    repeated = known(pairs, told)
    return _once_each(in_order([*changes, *(repeated or same_case(held, told))]))


def worth_judging(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> bool:
    """Whether the two are close enough in subject for a model call to be worth its cost."""
    return any(_close(*pair) for pair in closest_pairs(ours, theirs))


def closest_pairs(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> list[Pair]:
    return _closest(_read(ours), _read(theirs))


def _close(own: Placed, other: Placed) -> bool:
    shared = own.near & other.near
    least = min(len(own.said.terms), len(other.said.terms))
    return len(shared) >= max(2, least / 3) or bool(shared & shared_names(own, other))


def _closest(ours: Sequence[Placed], theirs: Sequence[Placed]) -> list[Pair]:
    """The pairs with most words in common, closest first. Only these are read any further."""
    ranked: list[list[tuple[float, Pair]]] = []
    for other in theirs:
        scored = [
            (
                (shared + len(own.said.terms & other.said.terms)) / len(own.near | other.near),
                (own, other),
            )
            for own in ours
            if not own.said.terms.isdisjoint(other.near)
            or not own.near.isdisjoint(other.said.terms)
            for shared in [len(own.near & other.near)]
        ]
        ranked.append(heapq.nlargest(_PAIRS_FOR_EACH, scored, key=_score))
    every = sorted((each for best in ranked for each in best), key=_score, reverse=True)
    return [pair for at, (score, pair) in enumerate(every) if at < _MOST_PAIRS or score >= 1]


def _score(scored: tuple[float, Pair]) -> float:
    return scored[0]


def _read(sentences: Sequence[Sentence]) -> list[Placed]:
    return [placed(sentence) for sentence in sentences[:MOST_SENTENCES]]


def _once_each(found: Iterable[Contrast]) -> list[Contrast]:
    first: dict[tuple[Sentence, Sentence], Contrast] = {}
    for contrast in found:
        first.setdefault((contrast.ours, contrast.theirs), contrast)
    return list(first.values())
