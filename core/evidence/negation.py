"""Noticing a "not", which the comparison of terms leaves out."""

import re

from core.text.terms import terms

NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|none|nicht|kein\w*|pas)\b|n['’]t\b", re.I
)
# Not the "No:" that opens an answer, nor the bound in "no more than".
_DENIAL = re.compile(
    r"\b(?:not|never|no(?= )|cannot|\w+n['’]t)\b(?! (?:more|less|fewer|longer|later|only)\b)", re.I
)


def reverses(text: str, quote: str) -> bool:
    """Whether the two say the same, in the same order, except that one of them denies it."""
    (own, denials), (theirs, their_denials) = _DENIAL.subn("", text), _DENIAL.subn("", quote)
    plain = not any(map(NEGATION.search, (own, theirs)))
    return plain and denials + their_denials == 1 and terms(own) == terms(theirs)
