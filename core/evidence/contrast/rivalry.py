"""Why two figures that differ, in like words, may still both be true. One reason is enough."""

import re
from dataclasses import dataclass

from core.evidence.contrast.placing import Placed
from core.evidence.contrast.scope import claimed, for_a_while, governed, narrower, set_apart
from core.evidence.contrast.subjects import name_one_thing, narrowed, other_part, strangers
from core.evidence.contrast.tense import announces_change, reports_the_past
from core.evidence.contrast.values import Value
from core.evidence.contrast.vocabulary import ANYONE, PROPERTIES

_STRONG = 3.0  # shared words
_ABOUT_US = re.compile(r"\W*(?:we|our|i|my)\b", re.IGNORECASE)
_ADVICE = re.compile(r"\b(?:should|ought to|please(?! note))\b", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(?:[Ww]e|[Oo]ur|[Mm]y)\b")


@dataclass(frozen=True, slots=True)
class Match:
    """One of our values and one of theirs that may be the same property."""

    own: Placed
    held: Value
    other: Placed
    told: Value
    replaced: bool  # They name our value as the one that theirs replaces.


def described(side: Placed, value: Value) -> frozenset[str]:
    """The terms of the value's clause, without the words of any figure."""
    start, end = value.clause
    spans = [(each.figure.start, each.end) for each in side.figures.values]
    return value.counted | {
        word.term
        for word in side.said.words
        if start <= word.start < end and not any(at <= word.start < to for at, to in spans)
    }


def rivals(match: Match, weight: float) -> bool:
    """Whether both give the same property of the same thing, for the same case and time."""
    if other_part(match.own, match.other) or _someone_else(match.own, match.other):
        return False
    return match.replaced or not (
        _our_own_choice(match, weight)
        or _only_advice(match.own, match.other)
        or _special_case(match)
        or _another_event(match)
        or _another_statement(match, weight)
    )


def _someone_else(own: Placed, other: Placed) -> bool:
    """With no name in common, a text that says "we" or names anybody tells of their practice."""
    if name_one_thing(own, other):
        return False
    parts = () if one_voice(own, other) else (other.said, other.heading, *other.lead)
    return any(_FIRST_PERSON.search(each.text) for each in parts) or bool(strangers(own, other))


def one_voice(own: Placed, other: Placed) -> bool:
    """Their "we" is ours in one of the team's documents, and in the same page at a later time."""
    ours, theirs = own.sentence.excerpt, other.sentence.excerpt
    return bool(theirs.origin) or ours.source == theirs.source


def _our_own_choice(match: Match, weight: float) -> bool:
    """What we chose or spend is not what a vendor offers, nor what another team chose."""
    other = match.other
    if one_voice(match.own, other):
        return False
    news = announces_change(other) and not _ABOUT_US.match(other.said.text)
    about_us = _ABOUT_US.match(match.own.said.text, match.held.clause[0])
    return bool(about_us) and not (news and weight >= _STRONG)


def _only_advice(own: Placed, other: Placed) -> bool:
    """What should be so disputes only other advice, unless it tells of a change."""
    ours, theirs = (_ADVICE.search(side.said.text) for side in (own, other))
    return bool(theirs) and not ours and not announces_change(other)


def _special_case(match: Match) -> bool:
    """Theirs holds for some people, places, kinds or days, and ours for the rest."""
    own, other = match.own, match.other
    if narrower(other, claimed(other.said, match.told.clause), own):
        return True
    if match.told.kind != "date" and for_a_while(other) and not for_a_while(own):
        return True
    if announces_change(other):
        return narrowed(own, other) and bool(_unmet(other, match.told, own))
    return set_apart(other, own) or narrowed(own, other) or narrowed(other, own)


def _another_event(match: Match) -> bool:
    """Two studies or outages are told in the same words, and both took place."""
    own, other = match.own, match.other
    ours, theirs = _unmet(own, match.held, other), _unmet(other, match.told, own)
    if not reports_the_past(own):
        return reports_the_past(other) and bool(theirs - PROPERTIES or not announces_change(other))
    undated = {each.series for each in own.figures.editions} - other.series
    return bool(undated or ours or theirs) or not name_one_thing(own, other)


def _another_statement(match: Match, weight: float) -> bool:
    """They bring words of their own. Only news of a change may, unless it is about those words."""
    own, other = match.own, match.other
    theirs = _unmet(other, match.told, own) - ANYONE
    added = theirs - PROPERTIES
    if not announces_change(other):
        return bool(added)
    opening = added & other.said.terms_in(0, 1)
    if added & other.heading.terms or governed(other, opening, own.said.terms):
        return True
    # One word for another may be a synonym, or another thing.
    swapped = theirs and _unmet(own, match.held, other) - PROPERTIES - ANYONE
    return bool(swapped) and weight < _STRONG and not name_one_thing(own, other)


def _unmet(side: Placed, value: Value, other: Placed) -> frozenset[str]:
    """The terms that describe the value and that `other` has nowhere."""
    claim = side.said.terms_in(*claimed(side.said, value.clause))
    return described(side, value) & claim - other.around
