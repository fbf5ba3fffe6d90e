"""Telling a change from agreement, and from a change that was told already."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace

from core.evidence.checker import shared_terms
from core.evidence.comparison import figures, mismatches, unstated_figures
from core.evidence.contrast.local import contrasts
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.negation import reverses
from core.evidence.sources import Excerpt, Sentence, whole
from core.text.terms import words
from core.watches.conclusions import Change, Conclusion, alone

_SAME_POINT = 0.5  # The share of terms by which two sentences are about one thing.
_CLOSEST = 10


def changes_among(found: Sequence[Contrast], conclusion: Conclusion) -> list[Change]:
    """What merely repeats a quote is none, even if it goes against the claim or another quote."""
    changes = [_change(each) for each in found if _is_change(each)]
    changes.sort(key=lambda change: not change.ours.source)  # A quote says more than the claim.
    if not conclusion.quotes:
        changes += [replace(_change(each), supports=True) for each in found if _bears_out(each)]
    return [
        change
        for change in changes
        if not any(_echoes(change, quote) for quote in conclusion.quotes if quote != change.ours)
    ]


def changes_in_source(quotes: Sequence[Excerpt], now: Sequence[Sentence]) -> list[Change]:
    """What became of the quotes, in the page or the document that they were taken from."""
    spelled = _spelled(" ".join(sentence.text for sentence in now))
    found = (_became(quote, now) for quote in quotes if _spelled(quote.text) not in spelled)
    return [change for change in found if change]


def untold(changes: Iterable[Change], told: Iterable[Change]) -> list[Change]:
    known = list(told)
    start = len(known)
    # A dropped sentence is the least that can be said, so it gives way to a new figure.
    for change in sorted(changes, key=lambda change: not change.theirs.text):
        if not any(_same(change, earlier) for earlier in known):
            known.append(change)
    return known[start:]


def _is_change(contrast: Contrast) -> bool:
    """Words alone cannot tell whether later news of the same case changes anything."""
    if contrast.relation is Relation.UPDATES:
        return contrast.by_model or bool(contrast.their_figure)
    return contrast.relation is Relation.CONFLICTS


def _bears_out(contrast: Contrast) -> bool:
    ours, theirs = contrast.ours.text, contrast.theirs.text
    return contrast.relation is Relation.KNOWN and not unstated_figures(ours, theirs)


def _change(contrast: Contrast) -> Change:
    return Change(
        ours=alone(contrast.ours),
        theirs=alone(contrast.theirs),
        our_figure=contrast.our_figure,
        their_figure=contrast.their_figure,
        certain=contrast.by_model,
    )


def _became(quote: Excerpt, now: Sequence[Sentence]) -> Change | None:
    """None if it was only reworded."""
    near = heapq.nlargest(_CLOSEST, now, key=lambda each: shared_terms(quote.text, each.text))
    closest, found = near[0], contrasts([whole(quote)], near)
    if any(each.relation is Relation.KNOWN for each in found):
        return None
    if moved := next(filter(_is_change, found), None):
        return replace(_change(moved), certain=True)
    if shared_terms(quote.text, closest.text) < _SAME_POINT:
        return Change(ours=quote, theirs=replace(closest.excerpt, text="", where=""), certain=True)
    change = Change(ours=quote, theirs=alone(closest), certain=True)
    differences = mismatches(quote.text, closest.text)
    if rival := next((each for each in differences if each.stated), None):
        return replace(change, our_figure=rival.claimed, their_figure=rival.stated[0])
    return change if differences or reverses(quote.text, closest.text) else None


def _echoes(change: Change, quote: Excerpt) -> bool:
    said = change.theirs.text
    if change.their_figure:
        agrees = _same_point(said, quote.text) and not reverses(said, quote.text)
        return agrees and _gives(quote.text, change.their_figure)
    found = contrasts([whole(quote)], [whole(change.theirs)])
    return _spelled(said) == _spelled(quote.text) or any(
        each.relation is Relation.KNOWN for each in found
    )


def _gives(sentence: str, figure: str) -> bool:
    """In any unit. The checker passes over a faint figure, such as "two", so that must be spelled."""
    if all(each.faint for each in figures(figure)):
        return _spelled(figure) in _spelled(sentence)
    return not unstated_figures(figure, sentence)


def _same(change: Change, earlier: Change) -> bool:
    """Outlets differ in wording and in units, so a change is known by its figure if it has one."""
    if change.supports or earlier.supports:  # Support is news only as the first word on a claim.
        return change.supports and change.ours == earlier.ours
    theirs, told = change.theirs.text, earlier.theirs.text
    if theirs and _spelled(theirs) == _spelled(told):
        return True
    if not (_same_point(change.ours.text, earlier.ours.text) or _same_point(theirs, told)):
        return False
    if change.their_figure:
        return _gives(told, change.their_figure)
    if theirs and earlier.their_figure:
        return _gives(theirs, earlier.their_figure)
    return not theirs or bool(told)


def _same_point(one: str, other: str) -> bool:
    shares = (shared_terms(one, other), shared_terms(other, one)) if one and other else (0,)
    return max(shares) >= _SAME_POINT


def _spelled(text: str) -> str:
    """Whatever its spacing and punctuation, and so that "180" is not found in "1800"."""
    return f" {' '.join(words(text))} "
