"""Comparing without a model. It needs only the processor, so call it off the event loop."""

import heapq
from collections.abc import Iterable, Sequence
from operator import itemgetter

from core.evidence.contrast.differences import differing_figures
from core.evidence.contrast.placing import Pair, Placed, placed
from core.evidence.contrast.relation import Contrast, in_order
from core.evidence.contrast.repeats import known
from core.evidence.contrast.reversals import reversals
from core.evidence.contrast.subjects import shared_names
from core.evidence.contrast.successors import later_versions, same_case
from core.evidence.sources import Sentence

MOST_SENTENCES = 400  # Of each side. The rest is not read.
_PAIRS_FOR_EACH = 5  # How many of our sentences each of theirs is compared with.
_MOST_PAIRS = 120  # Besides near copies, of which a long repost has more.
_COPY = 1.0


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
    return once_each(in_order([*changes, *(repeated or same_case(held, told))]))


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
    scored: list[tuple[float, Placed, Placed]] = []
    for other in theirs:
        touching = [
            (_closeness(own, other), own, other)
            for own in ours
            if not (own.said.terms.isdisjoint(other.near) and own.near.isdisjoint(other.said.terms))
        ]
        scored += heapq.nlargest(_PAIRS_FOR_EACH, touching, key=itemgetter(0))
    scored.sort(key=itemgetter(0), reverse=True)
    copies = sum(closeness >= _COPY for closeness, _, _ in scored)
    return [(own, other) for _, own, other in scored[: _MOST_PAIRS + min(copies, len(theirs))]]


def _closeness(own: Placed, other: Placed) -> float:
    """A word of the sentences themselves counts twice, one of a heading once."""
    near, said = len(own.near & other.near), len(own.said.terms & other.said.terms)
    return (near + said) / (len(own.near) + len(other.near) - near)


def _read(sentences: Sequence[Sentence]) -> list[Placed]:
    return [placed(sentence) for sentence in sentences[:MOST_SENTENCES]]


def once_each(found: Iterable[Contrast]) -> list[Contrast]:
    first: dict[tuple[Sentence, Sentence], Contrast] = {}
    for contrast in found:
        first.setdefault((contrast.ours, contrast.theirs), contrast)
    return list(first.values())
