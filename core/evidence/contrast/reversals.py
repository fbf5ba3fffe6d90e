"""One sentence denies, withdraws or forbids what the other states."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from core.evidence.contrast.editions import PERIODS
from core.evidence.contrast.placing import Pair, Placed
from core.evidence.contrast.relation import Contrast, Relation
from core.evidence.contrast.statements import Statement
from core.evidence.contrast.subjects import other_subject, restricted, shared_names
from core.evidence.contrast.tense import relation_in_time, reports_the_past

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
    r"[;:]|, (?:and|but|so|as|under|the \w+ said)\b| (?:but|while|whereas|although|because) "
)
_LEAST_SHARED = 3
_LEAST_COVER = 0.5
_LEAST_COVER_OF_DENIAL = 0.65


@dataclass(frozen=True, slots=True)
class _Clause:
    terms: frozenset[str]
    denied: bool


def denies(side: Placed) -> bool:
    return any(clause.denied for clause in _clauses(side.said))


def reversals(pairs: Sequence[Pair]) -> Iterator[Contrast]:
    for own, other in pairs:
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
    for ours in _clauses(own.said):
        for theirs in _clauses(other.said):
            met = ours.terms & other.around, theirs.terms & own.around
            if len(ours.terms & theirs.terms) < 2 or len(met[0] | met[1]) < _LEAST_SHARED:
                continue
            cover = len(met[0]) / len(ours.terms), len(met[1]) / len(theirs.terms)
            if min(cover) >= _LEAST_COVER and cover[theirs.denied] >= _LEAST_COVER_OF_DENIAL:
                if ours.denied == theirs.denied:
                    return 0
                best = max(best, sum(cover) / 2)
    return best


def _rival(own: Placed, other: Placed) -> bool:
    if reports_the_past(own) or other_subject(own, other) or restricted(own, other):
        return False
    if {each.series for each in other.figures.editions} - {*PERIODS} - _series(own):
        return False  # To drop Python 3.7 is not to drop Python.
    alike = len(own.said.terms ^ other.said.terms) <= 2
    same = alike or shared_names(own, other)
    return bool(same) and relation_in_time(own, other) is Relation.CONFLICTS


def _series(side: Placed) -> set[str]:
    return {edition.series for edition in side.editions}


@lru_cache(maxsize=4096)
def _clauses(said: Statement) -> tuple[_Clause, ...]:
    cuts = [
        0,
        *(at for cut in _CLAUSE_END.finditer(said.text) for at in cut.span()),
        len(said.text),
    ]
    return tuple(_clause(said, *span) for span in zip(cuts[::2], cuts[1::2], strict=True))


def _clause(said: Statement, start: int, end: int) -> _Clause:
    denials = [match.span() for match in _DENIAL.finditer(said.text, start, end)]
    terms = frozenset(
        word.term
        for word in said.words
        if start <= word.start < end and not any(at <= word.start < to for at, to in denials)
    )
    return _Clause(terms, denied=len(denials) % 2 == 1)
