"""Whether two sentences speak of the same thing. Most false alarms are stopped here."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise

from core.evidence.contrast.editions import PERIODS, Edition
from core.evidence.contrast.placing import Placed
from core.evidence.contrast.statements import Statement, Word
from core.evidence.contrast.vocabulary import EXCLUSIVE, PROPERTIES

Slots = Mapping[str, set[str]]

_NO_MODIFIER = re.compile(r"(?:[^su]s|ly|ed)$")
_PHRASE = re.compile(
    r"\b(for|of|in|on) (?!(?:all|every|each|any|both|new and|now|up|at|about|only|just)\b)"
    r"(?:the |an? )?([^\W\d][\w-]*(?: (?!is|are|has|to|in|on|at|of|for|and|from)[^\W\d][\w-]*)?)"
)
_CALENDAR = re.compile(
    r"(?:Jan|Febr)uary|March|April|May|June|July|August|[A-Z][a-z]+(?:ber|day)\b|Q[1-4]"
)
_JOINTS = (" ", "-", "'s ", "’s ")
_PLURAL = re.compile(r"[^su]s$")
_AUXILIARY = re.compile(r" (?:is|are|can|may|must|will|now|has|have)\b")
_VERB = re.compile(r" [a-z]+[^s\W] (?:an?|the|with|for|at|in|after|up|[$€£]?[0-9])")


def shared_names(own: Placed, other: Placed) -> frozenset[str]:
    return (own.capitals & other.capitals) - own.common - other.common


def name_one_thing(own: Placed, other: Placed) -> bool:
    """Whether they share a name for certain, and not only a word that opens both, as "Uploads"."""
    shared = shared_names(own, other)
    parts = (each for side in (own, other) for each in (side.said, *side.lead))
    certain = own.heading_names.union(other.heading_names, *(each.names for each in parts))
    return bool(shared & certain)


def strangers(own: Placed, other: Placed) -> frozenset[str]:
    """The names that only one side has. Our headings, such as "HR notes", name no subject."""
    theirs = (other.names | other.heading_names) - own.around - other.common
    return theirs | (own.names - other.around - own.common)


def other_subject(own: Placed, other: Placed) -> bool:
    """Whether anything shows that the two are about different things."""
    return _other_name(own, other) or _other_kind(own, other)


def _other_name(own: Placed, other: Placed) -> bool:
    """Each has a name that the other lacks, and one of them is in the sentence itself."""
    ours, theirs = _unshared_names(own, other), _unshared_names(other, own)
    if ours & own.names and theirs & other.names:
        return True
    if shared := shared_names(own, other):
        named = shared & (own.names | other.names)
        if named and not (ours & own.names and theirs):
            return False
    return bool((ours & own.names and theirs) or (theirs & other.names and ours))


def _unshared_names(side: Placed, other: Placed) -> frozenset[str]:
    maybe = side.names | side.heading_names | side.heading.openers
    unmet = maybe - other.near if other.names - side.near else maybe - other.around
    return unmet - side.common


def _other_kind(own: Placed, other: Placed) -> bool:
    """As with input and output, "audit logs" and "debug logs", "for adults" and "for dogs"."""
    for line in EXCLUSIVE:
        ours = line & own.said.terms or line & own.near
        theirs = line & other.said.terms or line & other.near
        if ours and theirs and not ours & theirs:
            return True
    return any(
        _filled_differently(slots(own.said), slots(other.said), own, other)
        for slots in (_modifiers, _phrases, _openers)
    )


def _filled_differently(ours: Slots, theirs: Slots, own: Placed, other: Placed) -> bool:
    return any(
        not ours[slot] & other.near and not theirs[slot] & own.near
        for slot in ours.keys() & theirs.keys()
    )


def other_part(own: Placed, other: Placed) -> bool:
    """As with "Memtide keys" and "Memtide tags", though these could be two words for one thing."""
    return _filled_differently(_heads(own.said), _heads(other.said), own, other)


def narrowed(own: Placed, other: Placed) -> bool:
    """Whether `other` speaks of only a kind of our thing: "debug logs" where we have "logs"."""
    theirs = _modifiers(other.said)
    heads = (theirs.keys() & own.said.terms) - PROPERTIES
    return any(not theirs[head] & own.around for head in heads)


@lru_cache(maxsize=4096)
def _modifiers(said: Statement) -> Slots:
    found: dict[str, set[str]] = {}
    for left, right in _compounds(said):
        found.setdefault(right.term, set()).add(left.term)
    return found


def _heads(said: Statement) -> Slots:
    """The nouns that follow each word, as in "Voltix batteries are" and "keeps logs for"."""
    found: dict[str, set[str]] = {}
    for left, right in pairwise(said.words):
        joined = said.text[left.end : right.start] in _JOINTS
        if joined and right.term not in PROPERTIES and _is_noun(left, right, said.text):
            found.setdefault(left.term, set()).add(right.term)
    return found


def _is_noun(left: Word, word: Word, text: str) -> bool:
    plural = _PLURAL.search(text, word.start, word.end)
    is_object = left.term in PROPERTIES or _PLURAL.search(text, left.start, left.end)
    is_subject = _AUXILIARY.match(text, word.end) or (plural and _VERB.match(text, word.end))
    return bool(is_subject or (plural and is_object and not left.capital))


def _openers(said: Statement) -> Slots:
    first = {word.term for word in said.words[:1] if word.start == 0} & said.openers
    return {"": first} if first else {}


def _compounds(said: Statement) -> list[tuple[Word, Word]]:
    return [
        (left, right)
        for left, right in pairwise(said.words)
        if said.text[left.end : right.start] in (" ", "-")
        and not _NO_MODIFIER.search(said.text, left.start, left.end)
    ]


@lru_cache(maxsize=4096)
def _phrases(said: Statement) -> Slots:
    found: dict[str, set[str]] = {}
    for phrase in _PHRASE.finditer(said.text):
        terms = said.terms_in(*phrase.span(2))
        if terms and not _CALENDAR.match(phrase[2]):
            found.setdefault(phrase[1], set()).update(terms)
    return found


def other_edition(own: Placed, other: Placed) -> tuple[Edition, Edition] | None:
    """The latest of each side, in the first series where they have none in common."""
    for series in dict.fromkeys((*PERIODS, *(each.series for each in own.editions))):
        ours = {each.number: each for each in own.editions if each.series == series}
        theirs = {each.number: each for each in other.editions if each.series == series}
        if ours and theirs and not ours.keys() & theirs.keys():
            return ours[max(ours)], theirs[max(theirs)]
    return None
