"""Whether a page only copies another: two that carry one text count once."""

import re
from collections.abc import Mapping, Sequence

from core.features.research.notebook import Sketch
from core.features.research.queries import runs_of_words

_SKETCH_SIZE = 128
_SAME_TEXT = 0.7  # The share of the shorter text that is in the other.
_LEAST_COMPARED = 8


def sketch(text: str) -> Sketch:
    numbers = list(dict.fromkeys(re.findall(r"\d{1,12}", text)))[:_SKETCH_SIZE]
    return Sketch(tuple(sorted(runs_of_words(text))[:_SKETCH_SIZE]), tuple(numbers))


def original_of(own: Sketch, others: Mapping[str, Sketch]) -> str | None:
    copied = (
        name
        for name, other in others.items()
        if _same_words(own.runs, other.runs) and _same_figures(own.numbers, other.numbers)
    )
    return next(copied, None)


def _same_words(one: Sequence[int], other: Sequence[int]) -> bool:
    if not set(one).intersection(other):
        return False
    # Above the end of a full sketch, nothing is known about its text.
    reach = min((each[-1] for each in (one, other) if len(each) == _SKETCH_SIZE), default=2**32)
    ours, theirs = ({run for run in each if run <= reach} for each in (one, other))
    compared = min(len(ours), len(theirs))
    return compared >= _LEAST_COMPARED and len(ours & theirs) >= _SAME_TEXT * compared


def _same_figures(one: Sequence[str], other: Sequence[str]) -> bool:
    """A text whose figures were changed is no copy: it disagrees."""
    return _SKETCH_SIZE in (len(one), len(other)) or {*one} <= {*other} or {*other} <= {*one}
