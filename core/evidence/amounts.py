"""Figures that count or measure: "40k", "at most two weeks", "$10 a month", "3–5 GB"."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from core.evidence.numerals import (
    IN_DIGITS,
    IN_WORDS,
    SCALE,
    scale_of,
    value_of,
    writes_decimal_commas,
)
from core.evidence.units import CURRENCY, PERCENT, TIMES, UNIT, Unit, any_of, unit_named
from core.text.terms import STOP_WORDS, stem

Bound = Literal["exactly", "about", "over", "at_least", "under", "at_most"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Amount:
    text: str
    start: int
    value: float
    digits: str = ""  # The number alone, as it was written.
    unit: Unit | None = None
    per: Unit | None = None
    noun: str = ""  # What is counted, where there is no unit.
    name: str = ""  # The capitalised word before it, as in "Python 3.10".
    bound: Bound = "exactly"
    ends_range: bool = False
    faint: bool = False  # It has other uses or spellings, so its absence proves nothing.

    @property
    def year_like(self) -> bool:
        return self.unit is None and len(self.digits) == 4 and 1500 <= self.value <= 2100


_BOUND_WORDS: dict[Bound, str] = {
    "about": "about|around|approximately|approx.|roughly|nearly|almost|circa|ca.|~|≈",
    "over": "more than|greater than|longer than|higher than|over|above|exceeds|exceeding|>",
    "at_least": "at least|no less than|no fewer than|not less than|minimum of|>=|≥",
    "under": "less than|fewer than|shorter than|lower than|under|below|<",
    "at_most": "at most|up to|no more than|not more than|no longer than|maximum of|within|<=|≤",
}
_BOUNDS = {word: bound for bound, words in _BOUND_WORDS.items() for word in words.split("|")}
_BOUNDS_AFTER: dict[str, Bound] = {"+": "at_least", " or more": "at_least", " or less": "at_most"}
_PERIOD = "(?:second|sec|minute|min|hour|hr|day|week|fortnight|month|year|yr|decade)"
_PERIOD_WORDS = {
    "hourly": "hour",
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "mo": "month",
    "yearly": "year",
    "annually": "year",
}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_LONE_WORDS: dict[str, tuple[float, Unit | None]] = {
    **{word: (n, None) for n, word in enumerate(_ORDINALS.split(), start=1)},
    "single": (1, None),
    "both": (2, None),
    "once": (1, TIMES),
    "twice": (2, TIMES),
    "doubled": (2, TIMES),
    "tripled": (3, TIMES),
    "half": (50, PERCENT),
}

# "For a year" is a length of time, where "$10 a year" is a rate.
_ONE_PERIOD = (
    rf"(?:half |(?(bound)|(?:(?<=for )|(?<=in )|(?<=after )|(?<=is ))))an?(?= {_PERIOD}\b)"
)
# As in "25 vacation days", and unlike "in 2020 several days" or "3 outages days later".
_KIND_OF_TIME = (
    rf"(?<![0-9]{{4}} )(?!(?:{any_of(STOP_WORDS)}|per|{UNIT}) )[a-z]+(?<!s)"
    r"(?= (?:hours|days|weeks|months)\b)"
)
_AMOUNT = re.compile(
    rf"(?:(?<![A-Za-z])(?P<bound>(?i:{any_of(_BOUNDS)})) ?)?"
    rf"(?P<minus>(?<![^\s(=:])[-−])?(?:(?<![A-Za-z])(?P<currency>{CURRENCY}) ?)?"
    rf"(?P<number>(?<![0-9])(?!(?<=\w)\.){IN_DIGITS}|{IN_WORDS}"
    rf"|{_ONE_PERIOD})"
    rf"(?P<scale>{SCALE}|(?(currency)[mb]\b|m(?= [a-z]+s\b)))?(?P<plus>\+(?![0-9]))?"
    rf"(?:st\b|nd\b|rd\b|th\b)?(?P<half> and a half)?"
    rf"(?:[ -]?(?:(?:business|working|calendar|consecutive|full|more|{_KIND_OF_TIME}) )?"
    rf"(?P<unit>{UNIT})(?![A-Za-z]))?(?P<after> or more| or less)?"
)
_PER = re.compile(
    rf"(?:(?:[ /](?!and |or )[a-z]+){{0,3}}?"
    rf"(?: (?:per|an?|each|every) | ?/ ?)({_PERIOD}|mo|s|h)"
    rf"|(?: [a-z]+s)? ({any_of(_PERIOD_WORDS)}))\b"
)
_LONE_WORD = re.compile(rf"\b(?:{any_of(_LONE_WORDS)})\b", re.IGNORECASE)
_NOUN = re.compile(r"[ -]?([a-z]{2,})")
_NAME = re.compile(r"\b([A-Z][A-Za-z]*)[ -]$")
# A column or a setting that names the unit first: "Retention (days): 180", "timeout_ms = 50".
_UNIT_BEFORE = re.compile(rf"(?:[(\[_]|\bin )(?P<unit>{UNIT})[)\]\"]? ?[:=] ?$")
_JOINS_RANGE = re.compile(r" ?(?:[-–—~]|to|and|or|bis) ?")
_LOOK_BACK_CHARS = 30


def find_amounts(text: str) -> list[Amount]:
    decimal_comma = writes_decimal_commas(text)
    amounts: list[Amount] = []
    previous = None
    for match in _AMOUNT.finditer(text):
        amount = _read(match, decimal_comma)
        if previous and _JOINS_RANGE.fullmatch(text, previous.end(), match.start()):
            amounts[-1], amount = _as_range(amounts[-1], previous, amount, match)
        amounts.append(amount)
        previous = match
    return amounts + [_read_lone_word(match) for match in _LONE_WORD.finditer(text)]


def _read(match: re.Match[str], decimal_comma: bool) -> Amount:
    digits = match["number"]
    value = value_of(digits, decimal_comma=decimal_comma) + (0.5 if match["half"] else 0)
    before = _before(match)
    unit = _unit(match, before)
    name = _NAME.search(before)
    per = _PER.match(match.string, match.end())
    period = unit_named(_PERIOD_WORDS.get(per[1] or per[2], per[1])) if per else None
    return Amount(
        text=match[0] + (per[0] if per else ""),
        start=match.start(),
        value=(-value if match["minus"] else value) * scale_of(match["scale"]),
        digits=digits,
        unit=unit,
        per=period,
        noun="" if unit else _noun(match),
        name=name[1].lower() if name and name[1].lower() not in STOP_WORDS else "",
        bound=_bound(match),
        faint=not unit and _may_be_no_figure(match, before),
    )


def _may_be_no_figure(match: re.Match[str], before: str) -> bool:
    """As in "one of them", "一般" (in general) and "interleukin-2"."""
    ends_a_name = re.search("[a-z]-$", before) and re.fullmatch("[0-9]{1,2}", match[0])
    return bool(ends_a_name) or match[0].lower() in ("one", "zero") or match["number"] >= "\u3000"


def _read_lone_word(match: re.Match[str]) -> Amount:
    value, unit = _LONE_WORDS[match[0].casefold()]
    noun = _noun(match)
    return Amount(text=match[0], start=match.start(), value=value, unit=unit, noun=noun, faint=True)


def _before(match: re.Match[str]) -> str:
    return match.string[max(match.start() - _LOOK_BACK_CHARS, 0) : match.start()]


def _unit(match: re.Match[str], before: str) -> Unit | None:
    if re.search(r"\b[12][0-9]{2}0s$", match[0]):
        return None  # "The 1990s" are not seconds.
    label = _UNIT_BEFORE.search(before)
    after = unit_named(match["unit"] or "")
    if match["currency"] and not (after and after.measure.startswith("money")):
        return unit_named(match["currency"])
    return after or (unit_named(label["unit"]) if label else None)


def _noun(match: re.Match[str]) -> str:
    noun = _NOUN.match(match.string, match.end())
    return stem(noun[1]) if noun and noun[1] not in STOP_WORDS else ""


def _bound(match: re.Match[str]) -> Bound:
    if match["bound"]:
        return _BOUNDS[match["bound"].casefold()]
    return _BOUNDS_AFTER.get(match["plus"] or match["after"] or "", "exactly")


def _as_range(
    low: Amount, low_match: re.Match[str], high: Amount, high_match: re.Match[str]
) -> tuple[Amount, Amount]:
    """In "$3–5 million" each end has what only one of them was written with."""
    if low.year_like or (low.unit and high.unit and low.unit.measure != high.unit.measure):
        return low, high
    joint = low_match.string[low_match.end() : high_match.start()].strip()
    opener = _before(low_match).lower()
    listed = joint == "or" or (joint == "and" and not opener.endswith("between "))
    scaled = low.value * scale_of(high_match["scale"])
    if not low_match["scale"] and scaled <= high.value:
        low = replace(low, value=scaled)
    # "From 3 to 5" may tell of a change, after which 5 is simply true.
    is_range = not listed and not opener.endswith("from ") and low.value < high.value
    return (
        replace(
            low,
            unit=low.unit or high.unit,
            per=low.per or high.per,
            noun=high.noun,
            ends_range=is_range,
        ),
        replace(high, unit=high.unit or (None if listed else low.unit), ends_range=is_range),
    )
