"""The figures that a sentence tells, each with its clause and the part that it plays there."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from core.evidence.amounts import Amount
from core.evidence.comparison import Figure
from core.evidence.contrast.editions import Edition, editions_of, yearly
from core.evidence.contrast.kinds import figures_in, kind_of, noun_after
from core.evidence.contrast.statements import Statement, before
from core.evidence.contrast.vocabulary import FILLER, concept
from core.text.terms import STOP_WORDS, words

Role = Literal["", "floor", "ceiling", "default", "change"]

_CLAUSE_END = re.compile(r"; |, (?=and |but |so |which )| (?:but|while|whereas|although|because) ")
_BETWEEN_VALUES = re.compile(r",? and |, ")
_FORMER = re.compile(
    r"\b(?:(?:up|down) from|previous(?:ly)?|formerly|originally|instead of|rather than|used to"
    r"|replac(?:es|ing)|compared (?:with|to)|versus|not(?= $)|no longer|old|former|(?<=\()was)"
    r"(?: (?!now|to |and )[a-z]+){0,3} $",
    re.IGNORECASE,
)
_FROM = re.compile(r"\bfrom (?:[a-z]+ )?$", re.IGNORECASE)
_TO = re.compile(r"(?:[ -][\w/]+){0,4}? to (?:[a-z]+ )?")
_TO_ONE = re.compile(r"(?: [a-z]+){0,2} to one\b")  # Alone, "one" is not read as a figure.
_DENIED = re.compile(r"(?:\bnot|n['’]t|\bno longer|\brejects?)(?: [a-z]+){1,5} $")
_CHANGE_BEFORE = re.compile(r"\b(?:by|extra|additional|another|further|up|down|rose|fell|grew) $")
_CHANGE_AFTER = re.compile(
    r" (?:more|less|fewer|(?:fast|slow|cheap|high|low|long|short|small|larg|earli|lat)er|ago|off"
    r"|increase|rise|cut|drop|reduction|discount)\b"
)
_ROLES: tuple[tuple[Role, re.Pattern[str]], ...] = (
    (
        "floor",
        re.compile(
            r"\b(?:minimum|lowest|oldest|smallest|floor|as (?:small|low|little) as)\b", re.I
        ),
    ),
    ("floor", re.compile(r"\bor (?:later|newer|higher)\b")),
    ("ceiling", re.compile(r"\b(?:max(?:imum)?|limit(?:s|ed)?|cap(?:s|ped)?|exceed)\b", re.I)),
    ("default", re.compile(r"\bdefaults?\b", re.I)),
    ("ceiling", re.compile(r"\b(?:can|may|allows?)\b")),
)
_BOUND_ROLES: dict[str, Role] = {
    "over": "floor",
    "at_least": "floor",
    "under": "ceiling",
    "at_most": "ceiling",
}
_DEMANDED = re.compile(
    r"\b(?:requir\w+|needs?|minimum|at least|oldest|defaults? to|must \w+)\b[^,;]{0,60}$", re.I
)
_WHOSE = re.compile(r"\b(?:for|of|in|by) (?:the )?(?:[A-Z]\w* ){0,2}$")
_OR_LATER = re.compile(
    r"\+| (?:or|and) (?:later|newer|higher|above|up)\b| is (?:now )?(?:required|the minimum)\b"
)
_CONDITION = re.compile(r"\b(?:at|after|with|when|if|the|an?|for(?= $))(?: [a-z]+ing)? $", re.I)
_COUNTED = re.compile(r"(?:[ -](?!per\b|an?\b)[A-Za-z]+){1,3}")
_NOUN = re.compile(r" [a-z]+(?= per )")
_EACH = re.compile(
    r"(?: per | an? | each | ?/ ?)(?:(?:[0-9,]+|million|thousand) )?(\w+(?: \w+s\b)?)"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Value:
    figure: Figure
    kind: str  # Only values of one kind can stand in each other's place.
    clause: tuple[int, int]
    counted: frozenset[str] = frozenset()  # "Requests", in "600 requests per user".
    each: frozenset[str] = frozenset()  # And "user".
    role: Role = ""
    condition: bool = False  # As in "keeps for a year at -20 °C" and "the 100 GB plan costs $2".
    former: bool = False  # As the 180 in "from 180 to 270".

    @property
    def end(self) -> int:
        return self.figure.start + len(self.figure.text)


@dataclass(frozen=True, slots=True)
class Figures:
    values: tuple[Value, ...]
    editions: tuple[Edition, ...]


@lru_cache(maxsize=8192)
def figures_of(said: Statement) -> Figures:
    text = said.text
    found = figures_in(text)
    amounts = [each for each in found if kind_of(each, text) not in ("date", "version", "code")]
    valued = [each for each in found if each in amounts or _is_value(each, text, amounts)]
    values = tuple(_value(each, valued, text) for each in valued)
    return Figures(values, editions_of([each for each in found if each not in valued], text))


def _is_value(figure: Figure, text: str, amounts: list[Figure]) -> bool:
    """A date or a version is a value where it is what the sentence tells, not what it tells of."""
    kind = kind_of(figure, text)
    if kind == "date":
        named = figure.faint or yearly(figure, text)
        return not named and not any(isinstance(each, Amount) for each in amounts)
    if kind != "version":
        return False
    demanded = _DEMANDED.search(text, 0, figure.start)
    return bool(
        (demanded and not before(_WHOSE, text, figure.start))
        or _OR_LATER.match(text, figure.start + len(figure.text.rstrip("+")))
    )


def _value(figure: Figure, siblings: list[Figure], text: str) -> Value:
    kind = kind_of(figure, text)
    clause = _clause(figure, siblings, text)
    return Value(
        figure=figure,
        kind=kind,
        clause=clause,
        counted=_counted(figure, text) if kind == "count" else frozenset(),
        each=_each(figure, text),
        role=_role(figure, text, clause),
        condition=_is_condition(figure, siblings, text, clause),
        former=_is_former(figure, siblings, text),
    )


def _clause(figure: Figure, siblings: list[Figure], text: str) -> tuple[int, int]:
    """In "logs for 180 days and backups for 30", each value has only its own words."""
    cuts = [match.span() for match in _CLAUSE_END.finditer(text)]
    for left, right in pairwise(siblings):
        joint = _BETWEEN_VALUES.search(text, left.start + len(left.text), right.start)
        if joint and not before(_FORMER, text, right.start):
            cuts.append(joint.span())
    start = max((stop for _, stop in cuts if stop <= figure.start), default=0)
    return start, min((at for at, _ in cuts if at > figure.start), default=len(text))


def _counted(figure: Figure, text: str) -> frozenset[str]:
    assert isinstance(figure, Amount)
    number_end = text.find(figure.digits, figure.start) + len(figure.digits)
    after = re.sub(r"^(?:[kKMB]\b|\+| (?:thousand|million|billion))", "", text[number_end:])
    nouns = []
    for word in re.findall(r"\w+", run[0].lower() if (run := _COUNTED.match(after)) else ""):
        if word in STOP_WORDS:
            break
        nouns.append(concept(word))
        if word.endswith("s"):
            break
    return frozenset(nouns)


def _each(figure: Figure, text: str) -> frozenset[str]:
    """What a rate is for, other than a time: "per seat", "a kilometre"."""
    end = figure.start + len(figure.text)
    if noun := _NOUN.match(text, end):
        end = noun.end()
    rates = (rate for rate in _EACH.finditer(text, figure.start) if rate.start() <= end)
    return frozenset(concept(word) for rate in rates for word in words(rate[1])) - FILLER


def _role(figure: Figure, text: str, clause: tuple[int, int]) -> Role:
    if isinstance(figure, Amount):
        after = _CHANGE_AFTER.match(text, figure.start + len(figure.text))
        if after or before(_CHANGE_BEFORE, text, figure.start):
            return "change"
        if figure.bound == "over" and before(_DENIED, text, figure.start):
            return "ceiling"
        if figure.bound in _BOUND_ROLES:
            return _BOUND_ROLES[figure.bound]
    return next((role for role, cue in _ROLES if cue.search(text, *clause)), "")


def _is_condition(
    figure: Figure, siblings: list[Figure], text: str, clause: tuple[int, int]
) -> bool:
    kind, cue = kind_of(figure, text), before(_CONDITION, text, figure.start)
    describes = isinstance(figure, Amount) and figure.unit and noun_after(figure, text)
    if not (cue or describes) or kind.startswith(("money", "percent", "date")):
        return False
    others = [kind_of(each, text) for each in siblings if clause[0] <= each.start < clause[1]]
    if not cue or cue[0].lower() == "for ":
        return any(other.startswith("money") for other in others)
    return any(other not in (kind, "date", "weekday") for other in others)


def _is_former(figure: Figure, siblings: list[Figure], text: str) -> bool:
    if before(_FORMER, text, figure.start):
        return True
    if not before(_FROM, text, figure.start):
        return False
    end = figure.start + len(figure.text)
    return bool(_TO_ONE.match(text, end)) or any(
        _TO.fullmatch(text, end, other.start)
        if other.start > figure.start
        else text.endswith(" to ", 0, other.start) and kind_of(other, text) == kind_of(figure, text)
        for other in siblings
        if other is not figure
    )
