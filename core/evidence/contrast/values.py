"""The part that each figure plays in its sentence: a value, an old value, or an edition's name."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from core.evidence.amounts import Amount
from core.evidence.comparison import Figure, figures
from core.evidence.contrast.statements import Statement, before
from core.evidence.contrast.vocabulary import FILLER, concept
from core.evidence.labels import Label
from core.text.terms import STOP_WORDS, words

Role = Literal["", "floor", "ceiling", "default", "change"]

_MOST_FIGURES = 16
# Most sentences have no figure, and this is far quicker than looking for them.
_MAY_HAVE_FIGURES = re.compile(
    r"[0-9\u3000-\u9fff]|day|week|month|year|hour|minute|daily|nightly|annual|teen|(?:en|ir|or|f|x|h|ne)ty"
    r"|(?i:\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|hundred)\b)"
    r"|ber\b|uary|March|April|May|June|July|August|illion|thousand"
)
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
_CHANGE_BEFORE = re.compile(r"\b(?:by|extra|additional|another|further|up|down|rose|fell|grew) $")
_CHANGE_AFTER = re.compile(
    r" (?:more|less|fewer|(?:fast|slow|cheap|high|low|long|short|small|larg|earli|lat)er|ago|off"
    r"|increase|rise|cut|drop|reduction|discount)\b"
)
_ROLES: tuple[tuple[Role, re.Pattern[str]], ...] = (
    ("floor", re.compile(r"\b(?:minimum|lowest|oldest|floor|or (?:later|newer|higher))\b", re.I)),
    (
        "ceiling",
        re.compile(r"\b(?:max(?:imum)?|limit(?:s|ed)?|cap(?:s|ped)?|ceiling|exceed)\b", re.I),
    ),
    ("default", re.compile(r"\bdefaults?\b", re.I)),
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
_OR_LATER = re.compile(r"\+| (?:or|and) (?:later|newer|higher|above|up)\b")
_NO_NUMBER = re.compile(r"^[A-Za-z]-|[0-9](?:st|nd|rd|th|E[0-9]|,[0-9]-|:)")
_CONDITION = re.compile(r"\b(?:at|after|with|when|if|the|an?|for(?= $))(?: [a-z]+ing)? $", re.I)
_COUNTED = re.compile(r"(?:[ -](?!per\b|an?\b)[A-Za-z]+){1,3}")
_NEXT_WORD = re.compile(r" ([a-z]+)\b")
_PLURAL = re.compile(r" [a-z]{2,}[^s\W]s\b")
_EACH = re.compile(
    r"(?: per | an? | each | ?/ ?)(?:(?:[0-9,]+|million|thousand) )?(\w+(?: \w+s\b)?)"
)
_TAKES_EFFECT = re.compile(
    r"\b(?:from|since|starting|beginning|effective|as of)(?: on| in)? $", re.I
)
_NAME_BEFORE = re.compile(r"\b([A-Z][\w.]*|[a-z]+[A-Z]\w*)[ -]$")
_NAME_AFTER = re.compile(r" of (?:the )?([A-Z]\w*)")
_NAME_OF_RELEASE = re.compile(r"\b(?!The\b)([A-Z]\w*)(?: [a-z]+){1,3} $")
_PART_OF_YEAR = re.compile(
    r"\b(?:[QH](?P<digit>[1-4])|(?P<nth>first|second|third|fourth)[ -](?:quarter|half)"
    r"|(?P<season>spring|summer|autumn|winter))\b",
    re.IGNORECASE,
)
_NTH = ("first", "second", "third", "fourth", "spring", "summer", "autumn", "winter")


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
class Edition:
    """Which one of a series is meant: a version, a model, a year, a quarter or a month."""

    series: str
    number: tuple[int, ...]
    text: str


@dataclass(frozen=True, slots=True)
class Figures:
    values: tuple[Value, ...]
    editions: tuple[Edition, ...]


PERIODS = ("year", "part of year", "month")


@lru_cache(maxsize=8192)
def figures_of(said: Statement) -> Figures:
    text = said.text
    written = figures(text) if _MAY_HAVE_FIGURES.search(text) else []
    found = [each for each in written[:_MOST_FIGURES] if _counts(each, text)]
    amounts = [each for each in found if _kind(each, text) not in ("date", "version", "code")]
    valued = [each for each in found if each in amounts or _is_value(each, text, amounts)]
    values = tuple(_value(each, valued, text) for each in valued)
    named = [each for each in found if each not in valued and not _takes_effect(each, text)]
    editions = [edition for each in named for edition in _editions(each, text)]
    return Figures(values, (*editions, *map(_part_of_year, _PART_OF_YEAR.finditer(text))))


def _counts(figure: Figure, text: str) -> bool:
    """Not the digits in "1,4-dioxane" or "10E8", nor those of "the 2nd district"."""
    if isinstance(figure, Label):
        return figure.kind != "frequency" or not re.search("[0-9]", text)
    written = text[max(figure.start - 2, 0) : figure.start + len(figure.text) + 1]
    return not figure.faint and bool(figure.unit or not _NO_NUMBER.search(written))


@lru_cache(maxsize=256)
def _kind(figure: Figure, text: str) -> str:
    if isinstance(figure, Label):
        return {"time": "clock"}.get(figure.kind, figure.kind.split()[0])
    if figure.unit:
        return figure.unit.measure
    if figure.year_like and not figure.per and not _counts_plural(figure, text):
        return "date"
    name = before(_NAME_BEFORE, text, figure.start)
    named = name and figure.name and not (name.start() == 0 and _counts_plural(figure, text))
    plain = re.fullmatch(r"[0-9.]+\+?", figure.text)
    asked = not figure.noun and re.search(r"(?i)\bversion\b[^,;0-9]*$", text[: figure.start])
    return "version" if plain and (named or asked) else "count"


def _counts_plural(figure: Figure, text: str) -> bool:
    if isinstance(figure, Amount) and re.fullmatch(r"[0-9]+\.[0-9]+", figure.text):
        return False  # "Webra 4.2 requires" counts nothing.
    return bool(_PLURAL.match(text, figure.start + len(figure.text)))


def _takes_effect(figure: Figure, text: str) -> bool:
    return _kind(figure, text) == "date" and bool(before(_TAKES_EFFECT, text, figure.start))


def _is_value(figure: Figure, text: str, amounts: list[Figure]) -> bool:
    """A date or a version is a value where it is what the sentence tells, not what it tells of."""
    kind = _kind(figure, text)
    if kind == "date":
        named = figure.faint or _yearly(figure, text)
        return not named and not any(isinstance(each, Amount) for each in amounts)
    if kind != "version":
        return False
    demanded = _DEMANDED.search(text, 0, figure.start)
    return bool(
        (demanded and not before(_WHOSE, text, figure.start))
        or _OR_LATER.match(text, figure.start + len(figure.text.rstrip("+")))
    )


def _yearly(figure: Figure, text: str) -> str:
    """The series of which a year names one, as in "the 2026 edition"."""
    named = figure.text.isdecimal() and text.endswith(("the ", "The ", "its "), 0, figure.start)
    return _noun_after(figure, text) if named else ""


def _value(figure: Figure, all_of_them: list[Figure], text: str) -> Value:
    kind = _kind(figure, text)
    clause = _clause(figure, all_of_them, text)
    return Value(
        figure=figure,
        kind=kind,
        clause=clause,
        counted=_counted(figure, text) if kind == "count" else frozenset(),
        each=_each(figure, text),
        role=_role(figure, text, clause),
        condition=_is_condition(figure, all_of_them, text, clause),
        former=_is_former(figure, all_of_them, text),
    )


def _clause(figure: Figure, all_of_them: list[Figure], text: str) -> tuple[int, int]:
    """In "logs for 180 days and backups for 30", each value has only its own words."""
    cuts = [match.span() for match in _CLAUSE_END.finditer(text)]
    for left, right in zip(all_of_them, all_of_them[1:], strict=False):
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
    rates = (rate for rate in _EACH.finditer(text, figure.start) if rate.start() <= end)
    return frozenset(concept(word) for rate in rates for word in words(rate[1])) - FILLER


def _role(figure: Figure, text: str, clause: tuple[int, int]) -> Role:
    if isinstance(figure, Amount):
        after = _CHANGE_AFTER.match(text, figure.start + len(figure.text))
        if after or before(_CHANGE_BEFORE, text, figure.start):
            return "change"
        if figure.bound in _BOUND_ROLES:
            return _BOUND_ROLES[figure.bound]
    return next((role for role, cue in _ROLES if cue.search(text, *clause)), "")


def _is_condition(
    figure: Figure, all_of_them: list[Figure], text: str, clause: tuple[int, int]
) -> bool:
    kind, cue = _kind(figure, text), before(_CONDITION, text, figure.start)
    describes = isinstance(figure, Amount) and figure.unit and _noun_after(figure, text)
    if not (cue or describes) or kind.startswith(("money", "percent", "date")):
        return False
    others = [_kind(each, text) for each in all_of_them if clause[0] <= each.start < clause[1]]
    if not cue or cue[0].lower() == "for ":
        return any(other.startswith("money") for other in others)
    return any(other not in (kind, "date", "weekday") for other in others)


def _noun_after(figure: Figure, text: str) -> str:
    """What it describes, as in "the 2026 edition"."""
    word = _NEXT_WORD.match(text, figure.start + len(figure.text))
    noun = concept(word[1]) if word and word[1] not in STOP_WORDS else ""
    return "" if noun in FILLER else noun


def _is_former(figure: Figure, all_of_them: list[Figure], text: str) -> bool:
    if before(_FORMER, text, figure.start):
        return True
    if not before(_FROM, text, figure.start):
        return False
    end = figure.start + len(figure.text)
    return any(
        _TO.fullmatch(text, end, other.start)
        if other.start > figure.start
        else text.endswith(" to ", 0, other.start) and _kind(other, text) == _kind(figure, text)
        for other in all_of_them
        if other is not figure
    )


def _editions(figure: Figure, text: str) -> list[Edition]:
    kind = _kind(figure, text)
    if kind == "date":
        year, month = date_of(figure)[:2]
        parts = (("year", year), ("month", month), (_yearly(figure, text), year))
        return [
            Edition(name, (n,), figure.text) for name, n in parts if name and isinstance(n, int)
        ]
    numbers = number_of(figure)
    if isinstance(figure, Label) and kind == "code":
        series = figure.kind.split()[1]
        if series in ("q", "h"):
            return []
        return [Edition("year" if series == "fy" else f"model {series}", numbers, figure.text)]
    name = before(_NAME_BEFORE, text, figure.start)
    if name and name[1].lower() not in STOP_WORDS:
        return [Edition(concept(name[1].lower()), numbers, name[0] + figure.text)]
    # "Version 3.1 of CardSafe", or "the latest Tessel release is v2.3".
    name = _NAME_AFTER.match(text, figure.start + len(figure.text))
    name = name or before(_NAME_OF_RELEASE, text, figure.start)
    return [Edition(concept(name[1].lower()) if name else "", numbers, figure.text)]


def _part_of_year(match: re.Match[str]) -> Edition:
    word = (match["nth"] or match["season"] or "").casefold()
    number = _NTH.index(word) % 4 + 1 if word in _NTH else int(match["digit"] or 0)
    return Edition("part of year", (number,), match[0])


def date_of(figure: Figure) -> tuple[int | str | None, ...]:
    return figure.readings[0] if isinstance(figure, Label) else (int(figure.value), None, None)


def number_of(figure: Figure) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"[0-9]{1,9}", figure.text))
