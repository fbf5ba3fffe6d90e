"""What they say that we hold already."""

from collections.abc import Sequence

from core.evidence.contrast.agreement import agree, comparable
from core.evidence.contrast.placing import Pair, Placed
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.contrast.reversals import denies, opposite_ways
from core.evidence.contrast.subjects import other_edition, other_subject, shared_names
from core.evidence.contrast.tense import announces_change

_SUBSTANCE = 0.45  # The share of their text that must be held for it to be known.
# The share of a sentence's terms that must be ours: alone, with our figure, and with our name too.
_LEAST_REPEATED = 0.55
_LEAST_BESIDE_A_FIGURE = 0.4
_LEAST_BESIDE_A_NAME = 0.2


def known(pairs: Sequence[Pair], theirs: Sequence[Placed]) -> list[Contrast]:
    """Nothing, unless what is repeated is the substance of their text."""
    best: dict[Placed, Contrast] = {}
    for own, other in pairs:
        strength = _restatement(own, other)
        if strength > (best[other].strength if other in best else 0):
            best[other] = Contrast(
                relation=Relation.KNOWN, ours=own.sentence, theirs=other.sentence, strength=strength
            )
    body = [each for each in theirs if each in best or _is_prose(each)]
    # News comes first, so each sentence weighs less than the one before it.
    weights = {each: place**-0.7 for place, each in enumerate(body, start=1)}
    held = sum(weights[each] for each in best)
    return list(best.values()) if held >= _SUBSTANCE * sum(weights.values()) else []


def _is_prose(side: Placed) -> bool:
    return len(side.said.terms) >= 2 and side.sentence.text != side.sentence.excerpt.title


def _restatement(own: Placed, other: Placed) -> float:
    """How fully their sentence only repeats ours, from 0 to 1."""
    shared = other.said.terms & own.around
    share = len(shared) / max(len(other.said.terms), 1)
    if share < _LEAST_BESIDE_A_NAME or own.said.unsettled != other.said.unsettled:
        return 0
    if len(shared | (own.said.terms & other.near)) < 2 and not shared_names(own, other):
        return 0
    held, disputed, fresh = _values_held(own, other)
    if disputed or fresh > held or other_edition(own, other):
        return 0
    if held:
        alike = share >= _LEAST_BESIDE_A_FIGURE or shared_names(own, other)
        strange = other.said.names - own.around and own.said.names - other.around
        return 0.5 + share / 2 if alike and not strange else 0
    if announces_change(other) and not announces_change(own) and share < 1:
        return 0
    enough = share >= _LEAST_REPEATED and len(shared) >= min(len(own.said.terms), 3)
    same = enough and denies(own) == denies(other) and not opposite_ways(own, other)
    return share if same and not other_subject(own, other) else 0


def _values_held(own: Placed, other: Placed) -> tuple[int, int, int]:
    """How many of their values we have, have otherwise, and do not have."""
    ours = [value for value in own.figures.values if not value.former]
    theirs = [value for value in other.figures.values if not value.former]
    equal = [(a, b) for a in ours for b in theirs if a.kind == b.kind and agree(a, b)]
    spare = [a for a in ours if all(a is not each for each, _ in equal)]
    rest = [b for b in theirs if all(b is not each for _, each in equal)]
    disputed = sum(any(comparable(a, b) for a in spare) for b in rest)
    return len(theirs) - len(rest), disputed, len(rest) - disputed
