"""Comparing without a model. It needs only the processor, so call it off the event loop."""

from collections.abc import Sequence

from core.evidence.checker import shared_terms
from core.evidence.comparison import mismatches
from core.evidence.contrast.relation import Contrast, Relation, in_order
from core.evidence.negation import reverses
from core.evidence.sources import Sentence
from core.text.terms import terms


def contrasts(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> list[Contrast]:
    """Conflicts, then updates, then what is known. None means that `theirs` is new."""
    return in_order(filter(None, (_contrast(*pair) for pair in _close(ours, theirs))))


def worth_judging(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> bool:
    """Whether the two are close enough in subject for a model call to be worth its cost."""
    return bool(_close(ours, theirs))


def _close(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> list[tuple[Sentence, Sentence]]:
    held = [(own, set(terms(own.text))) for own in ours]
    told = [(other, set(terms(other.text))) for other in theirs]
    return [(own, other) for own, a in held for other, b in told if len(a & b) >= 3]


def _contrast(own: Sentence, other: Sentence) -> Contrast | None:
    share = shared_terms(own.text, other.text)
    if share < 0.6:
        return None
    if reverses(own.text, other.text):
        return Contrast(relation=Relation.CONFLICTS, ours=own, theirs=other, strength=share)
    for each in mismatches(own.text, other.text):
        if each.stated:
            return Contrast(
                relation=Relation.CONFLICTS,
                ours=own,
                theirs=other,
                our_figure=each.claimed,
                their_figure=each.stated[0],
                strength=share,
            )
    if shared_terms(other.text, own.text) >= 0.8:
        return Contrast(relation=Relation.KNOWN, ours=own, theirs=other, strength=share)
    return None
