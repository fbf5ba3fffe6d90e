"""One sentence denies, withdraws or forbids what the other states."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from core.evidence.contrast.editions import PERIODS
from core.evidence.contrast.placing import Pair, Placed
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.contrast.scope import Span, claimed, governed, narrower
from core.evidence.contrast.statements import Statement
from core.evidence.contrast.subjects import name_one_thing, other_subject, strangers
from core.evidence.contrast.tense import announces_change, relation_in_time, reports_the_past
from core.evidence.contrast.vocabulary import DOWN, UP
from core.text.terms import stem

_DENIAL = re.compile(
    r"\b(?:(?:no longer|not|never|cannot|no(?= )|\w+n['’]t)"
    r"(?! (?:only|more|less|fewer|later|than|exceed|chang|affect))|lacks?"
    r"|deprecat(?:e[sd]|ing)|discontinu(?:e[sd]|ing)|withdr(?:awn|aws|ew)|un(?:supported|available)"
    r"|ban(?:s|ned)|prohibit(?:s|ed)|forbid(?:s|den)|optional|retire[sd]|scrap(?:s|ped)"
    r"|(?:been|is|are|be|has|have) (?:removed|dropped|disabled|abolished|closed|shut down)"
    r"|(?:drop|remov|end)(?:s|e[sd]|ped)(?= support)|stop(?:s|ped)(?= \w+ing))\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[;:]|, (?:and|but|so|as|under)\b| (?:but|while|whereas|although|because) "
)
_WORD = re.compile(r"[a-z]+")
_LEAST_SHARED = 3
_LEAST_COVER = 0.5


@dataclass(frozen=True, slots=True)
class _Clause:
    span: Span
    terms: frozenset[str]
    denied: bool
    direction: int  # 1 for "increases", -1 for "reduces", else 0.


def denies(side: Placed) -> bool:
    return any(clause.denied for clause in _clauses(side.said))


def opposite_ways(own: Placed, other: Placed) -> bool:
    ours, theirs = ({c.direction for c in _clauses(side.said)} - {0} for side in (own, other))
    return bool(ours and theirs and not ours & theirs)


def reversals(pairs: Sequence[Pair]) -> Iterator[Contrast]:
    for own, other in pairs:
        if len(own.said.terms & other.said.terms) < 2:
            continue
        if (denies(own) or denies(other)) and (cover := _cover(own, other)) and _rival(own, other):
            yield Contrast(
                relation=Relation.CONFLICTS,
                ours=own.sentence,
                theirs=other.sentence,
                strength=cover * 2 / 3,
            )


def _cover(own: Placed, other: Placed) -> float:
    """How fully a clause that denies and one that affirms are about the same. 0 if too little."""
    best = 0.0
    for ours, theirs in product(_clauses(own.said), _clauses(other.said)):
        met = ours.terms & other.around, theirs.terms & own.around
        if len(ours.terms & theirs.terms) < 2 or len(met[0] | met[1]) < _LEAST_SHARED:
            continue
        cover = len(met[0]) / len(ours.terms), len(met[1]) / len(theirs.terms)
        if min(cover) < _LEAST_COVER:
            continue
        if ours.denied == theirs.denied:
            return 0
        denial = theirs if theirs.denied else ours
        # Each word of a denial narrows it, but news has words of its own.
        news = announces_change(other) and not governed(other, theirs.terms - met[1], ours.terms)
        whole = news or cover[theirs.denied] == 1
        # "Does not increase" is no denial of "reduces".
        one_way = not denial.direction or ours.direction == theirs.direction
        if one_way and whole and not narrower(other, theirs.span, own):
            best = max(best, sum(cover) / 2)
    return best


def _rival(own: Placed, other: Placed) -> bool:
    if reports_the_past(own) or other_subject(own, other):
        return False
    if {each.series for each in other.figures.editions} - {*PERIODS} - own.series:
        return False  # To drop Python 3.7 is not to drop Python.
    alike = len(_claim(own.said) ^ _claim(other.said)) <= 2 and not strangers(own, other)
    same = alike or name_one_thing(own, other)
    return same and relation_in_time(own, other) is Relation.CONFLICTS


def _claim(said: Statement) -> frozenset[str]:
    return said.terms_in(*claimed(said, (0, len(said.text))))


@lru_cache(maxsize=4096)
def _clauses(said: Statement) -> tuple[_Clause, ...]:
    cuts = [
        0,
        *(at for cut in _CLAUSE_END.finditer(said.text) for at in cut.span()),
        len(said.text),
    ]
    spans = zip(cuts[::2], cuts[1::2], strict=True)
    return tuple(_clause(said, *claimed(said, span)) for span in spans)


def _clause(said: Statement, start: int, end: int) -> _Clause:
    denials = [match.span() for match in _DENIAL.finditer(said.text, start, end)]
    terms = frozenset(
        word.term
        for word in said.words
        if start <= word.start < end and not any(at <= word.start < to for at, to in denials)
    )
    rest = set(map(stem, _WORD.findall(_DENIAL.sub("", said.text[start:end]).lower())))
    direction = bool(rest & UP) - bool(rest & DOWN)
    return _Clause((start, end), terms, denied=len(denials) % 2 == 1, direction=direction)
