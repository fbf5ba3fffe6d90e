"""For whom and when a statement holds. One that holds only for some disputes no general one."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from core.evidence.contrast.kinds import figures_in, kind_of
from core.evidence.contrast.placing import Placed
from core.evidence.contrast.statements import Statement, before
from core.evidence.contrast.tense import announces_change
from core.evidence.contrast.vocabulary import ANYONE, PROPERTIES

Span = tuple[int, int]

_WHO_SAYS_FIRST = re.compile(
    r"^.*\b(?:said|says|found|finds|show[sn]?|showed|confirm\w+|announce\w+|report\w+) that "
    r"|^(?:According to|Contrary to|Despite|Because|After|As|To) [^,]{1,80}, "
)
_WHO_SAYS_LAST = re.compile(
    r",[\"”]? (?:according to|said|says"
    r"|(?:[^,]|,[0-9]){1,80} (?:said|says|told|found|confirmed|announced|reports)\b)"
)
_QUALIFIER = re.compile(
    r"\b(?:for|in(?! an? | force| effect| place| light)"
    r"|on|across|outside|inside|among|during|via|using|without|when|if|where"
    r"|(?:with|at|to|from|under)(?= (?:the )?(?-i:[A-Z])))"
    r" (?!(?:all|every|each|any|both|new and|now|up|at|about|only|just)\b)"
    r"(?:(?:the|an?|its|their|it|you) )?"
    r"((?:(?!(?:is|are|has|have|to|in|on|at|of|for|and|from|by|now)\b)[^\W\d][\w'’-]* ?){1,3})",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:for|under|in|on) (?:them|it|those|these|such|that)\b|\bthere(?! (?:is|are|will)\b)\b",
    re.IGNORECASE,
)
# "Lorries on the A12 have", "Students pay": a group that the sentence is about.
_GROUP = re.compile(r"(?:[A-Z][a-z-]+ )?[A-Za-z][a-z]+[^su\W]s(?= (?!(?:the|an?|its|[0-9])\b))")
_BINDS = re.compile(r" (?:(?:at|in|of|for|on) (?:the |[0-9,]+ )?)?")
_AT_FIRST = re.compile(r"\b(?:for|in|during) (?:the|your|their) first\b", re.IGNORECASE)
_UNTIL = re.compile(
    r"\b(?:until|till|through|before|between|(?<!from )this) (?:the end of )?$", re.IGNORECASE
)


def claimed(said: Statement, span: Span) -> Span:
    """A clause without the words that tell who says so, or why."""
    first, last = _WHO_SAYS_FIRST.match(said.text), _WHO_SAYS_LAST.search(said.text)
    start = max(span[0], first.end() if first else 0)
    return start, min(span[1], last.start()) if last and last.start() > start else span[1]


def narrower(side: Placed, span: Span, other: Placed) -> bool:
    """Whether the clause is limited to a group, place, kind or case that `other` leaves out."""
    points_back = _POINTS_BACK.search(side.said.text, *span)
    return bool(points_back) or _any_unmet(_limits(side, span, other), other)


def governed(side: Placed, added: frozenset[str], held: frozenset[str]) -> bool:
    """Whether an added word makes another thing of a held one: "catering at the hall"."""
    text = side.said.text
    return any(
        left.term in added and right.term in held and _BINDS.fullmatch(text, left.end, right.start)
        for left, right in pairwise(side.said.words)
    )


def for_a_while(side: Placed) -> bool:
    """Whether it holds only at first or up to some day, as an offer or a holiday timetable does."""
    text = side.said.text
    days = (each for each in figures_in(text) if kind_of(each, text) in ("date", "weekday"))
    return bool(_AT_FIRST.search(text)) or any(before(_UNTIL, text, day.start) for day in days)


def set_apart(side: Placed, other: Placed) -> bool:
    """Whether what stands above it makes it another case: a proposal, or "Boardly for schools"."""
    limits = _qualifiers(side.heading, (0, len(side.heading.text)))
    return any(each.unsettled for each in side.lead) or _any_unmet(limits, other)


def _any_unmet(limits: Iterable[frozenset[str]], other: Placed) -> bool:
    telling = (terms - PROPERTIES - ANYONE for terms in limits)
    return any(terms and not terms & other.around for terms in telling)


def _qualifiers(said: Statement, span: Span) -> Iterator[frozenset[str]]:
    return (said.terms_in(*phrase.span(1)) for phrase in _QUALIFIER.finditer(said.text, *span))


def _limits(side: Placed, span: Span, other: Placed) -> Iterator[frozenset[str]]:
    said = side.said
    yield from _qualifiers(said, span)
    # News calls its readers merchants or tourists, so there a group counts only beside our words.
    group = _GROUP.match(said.text)
    if group and (other.said.terms - PROPERTIES <= side.around or not announces_change(side)):
        yield said.terms_in(*group.span()) - said.names
    for left, right in pairwise(word for word in said.words if span[0] <= word.start < span[1]):
        joined = said.text[left.end : right.start] == " "
        if joined and left.capital and right.capital and left.term in other.around:
            yield frozenset({right.term})  # "Ternbase Enterprise", where they have "Ternbase".
