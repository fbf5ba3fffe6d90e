"""Sources that disagree. Code finds rival figures and denials; a model may point at more."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from core.evidence.comparison import mismatches
from core.evidence.sources import Sentence
from core.text.terms import terms

Pair = tuple[Sentence, Sentence]

_SAME_STATEMENT = 0.7  # The share of their words that two sentences have in common.
_LEAST_SHARED_TERMS = 2
_DENIAL = re.compile(
    r"\b(?:not|no|never|cannot|neither|nicht|kein\w*|pas)\b|n['’]t\b|[不没未]", re.IGNORECASE
)


def evident(sentences: Sequence[Sentence]) -> list[Pair]:
    """The same statement with another figure, or with and without a denial."""
    wording = {sentence: _wording(sentence) for sentence in sentences}
    return [
        (one, other)
        for one, other in combinations(wording, 2)
        if _apart(one, other)
        and len(shared := wording[one] & wording[other]) >= _LEAST_SHARED_TERMS
        and len(shared) >= _SAME_STATEMENT * len(wording[one] | wording[other])
        and _opposed(one.text, other.text, same_words=wording[one] == wording[other])
    ]


def plausible(pointed_at: Iterable[Sequence[Sentence]]) -> list[Pair]:
    """Of a model's pairs, those that are two sources speaking of one thing."""
    return [
        (pair[0], pair[1])
        for pair in pointed_at
        if len(pair) == 2
        and _apart(*pair)
        and len(_wording(pair[0]) & _wording(pair[1])) >= _LEAST_SHARED_TERMS
    ]


def distinct(pairs: Iterable[Pair]) -> list[Pair]:
    return list({frozenset(pair): pair for pair in pairs}.values())


def _apart(one: Sentence, other: Sentence) -> bool:
    return one.excerpt.source != other.excerpt.source and one.text != other.text


def _opposed(one: str, other: str, *, same_words: bool) -> bool:
    rivals = [each for each in mismatches(one, other) if each.stated]
    if any(re.search(r"\b(?:19|20)\d\d\b", each.claimed) for each in rivals):
        return len(rivals) == 1  # Other figures for another year are no disagreement.
    return bool(rivals) or (same_words and bool(_DENIAL.search(one)) != bool(_DENIAL.search(other)))


def _wording(sentence: Sentence) -> set[str]:
    return {term for term in terms(_DENIAL.sub(" ", sentence.text)) if term.isalpha()}
