"""Comparing the figures of two texts. Code does this, since models wave near misses through."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from core.base.text.terms import terms
from core.knowledge.evidence.figures import Amount, Bound, Label, Parts, find_amounts, find_labels
from core.knowledge.evidence.numerals import Unit, units_of, value_of

Figure = Amount | Label

_ABOUT = 0.1  # How far "about 200" may be from what is stated.
_CONVERSION_ROUNDING = 0.01  # 5 miles are 8 km.
_FACTOR_ROUNDING = 0.001  # A mile is 1.609 km.
_NO_UNIT = Unit("")
_FLOORS: tuple[Bound, ...] = ("over", "at_least")
_CEILINGS: tuple[Bound, ...] = ("under", "at_most")
# Digits that state nothing: addresses, reference marks and the numbers of a list.
_NO_FIGURE = re.compile(r"https?://\S+|\[[0-9, ]{1,12}\]|^ *[0-9]{1,2}[.)] ", re.MULTILINE)
_DIGITS = re.compile("[0-9]+")
_CLAUSE_END = re.compile(r"\n|[;。]|[,.] | (?:and|but|while|whereas) ")
_TIME_WORDS = frozenset(terms("now currently today only just still later since"))


@dataclass(frozen=True, slots=True)
class Mismatch:
    claimed: str
    stated: tuple[str, ...]  # What the quotes give in its place. Empty if they give nothing.


@lru_cache(maxsize=32)  # Each sentence of a reply is held against the same evidence.
def figures(text: str) -> tuple[Figure, ...]:
    labels, rest = find_labels(_NO_FIGURE.sub(lambda match: "\0" * len(match[0]), _plain(text)))
    found: list[Figure] = [*labels, *find_amounts(rest)]
    return tuple(sorted(found, key=lambda figure: figure.start))


def unstated_figures(text: str, known: str) -> list[str]:
    """The figures of `text` that `known` does not have, in any spelling or unit."""
    written = [figure for figure in figures(text) if not figure.faint or _is_code(figure)]
    stated = _stated(known) if written else []
    return [
        figure.text
        for figure in written
        if not any(_repeats(figure, each) for each in stated) and not _spelled_in(figure, known)
    ]


def unproved_figures(text: str, known: str, results: Sequence[float] = ()) -> list[str]:
    """The figures in digits that neither `known` nor the `results` of sums have, in any language.

    A number in words may be no figure at all, as in "two things matter", so a judge decides on it.
    """
    unstated = set(unstated_figures(text, known))
    return [
        figure.text
        for figure in figures(text)
        if figure.text in unstated
        and _DIGITS.search(figure.text)
        and not _in_other_words(figure, known)
        and not any(_rounds(result, figure) for result in results)
    ]


def roundings(text: str, results: Sequence[float]) -> list[str]:
    return [f.text for f in figures(text) if any(_rounds(result, f) for result in results)]


def converts(result: float, numbers: Collection[object], known: str) -> bool:
    """Whether it is, in another unit, an amount that `known` states with one of these numbers.

    One with no unit may be a temperature, as in "350 degrees".
    """
    return any(
        math.isclose(*pair, rel_tol=_FACTOR_ROUNDING)
        for stated in figures(known)
        if isinstance(stated, Amount) and not _values(stated).isdisjoint(numbers)
        for own in ([stated.unit] if stated.unit else units_of("temperature"))
        for other in units_of(own.measure)
        if other != own
        for pair in in_one_unit(
            replace(stated, value=result, unit=other), replace(stated, unit=own)
        )
    )


def numbers_in(text: str) -> set[float]:
    """Whatever they count. A date or a time gives each of its parts."""
    found: set[float] = set()
    for figure in figures(text):
        if isinstance(figure, Amount):
            found |= _values(figure)
        elif figure.kind in ("date", "time"):
            found |= {part for parts in figure.readings for part in parts if isinstance(part, int)}
    return found


def _values(amount: Amount) -> set[float]:
    """A short sentence does not show whether its "1.500" is fifteen hundred."""
    digits = amount.digits or "0"  # "Twice" has none.
    values = {value_of(digits, decimal_comma=comma) for comma in (False, True)}
    return values if abs(amount.value) in values else {amount.value}


def _in_other_words(figure: Figure, known: str) -> bool:
    """The same number, where one side has a unit or a month that is not in our tables."""
    if isinstance(figure, Label):
        loose = {each.value for each in figures(known) if isinstance(each, Amount)}
        written = {int(digits) for digits in _DIGITS.findall(figure.text[:40])} - {0}
        by_number = len(written) > 2 and figure.kind == "date"
        in_calendar = figure.kind in ("date", "time") and bool(written)
        return in_calendar and len(written - loose) <= by_number
    same = [e for e in figures(known) if isinstance(e, Amount) and _values(e) & _values(figure)]
    if not figure.unit:
        return not numbers_in(known).isdisjoint(_values(figure))
    # Only another unit of the same kind is surely wrong: "pounds" may be money or weight.
    kind = _measure(figure).split()[:1]
    return any(each.unit == figure.unit or _measure(each).split()[:1] != kind for each in same)


def _rounds(result: float, figure: Figure) -> bool:
    """Whether the figure is the result, to as many places as it is written with."""
    if isinstance(figure, Label) or not figure.digits:
        return False
    written = min(
        (value_of(figure.digits, decimal_comma=c) for c in (False, True)),
        key=lambda v: abs(v - figure.value),
    )
    places = len(f"{written:f}".rstrip("0").partition(".")[2])
    *whole, last = _DIGITS.findall(figure.digits) or ["0"]
    if whole and written < float("".join([*whole, last])):  # The zero of "14.0" counts too.
        places = max(places, len(last))
    step = 10.0**-places * (abs(figure.value / written) if written else 1)
    return any(abs(abs(result) - abs(value)) <= step / 2 for value in _values(figure))


def mismatches(claim: str, quotes: str, headings: str = "") -> list[Mismatch]:
    """The figures of a claim that do not follow from the quotes.

    The `headings` above the quotes may supply a year, a date or a version that these leave out.
    """
    claimed, above = figures(claim), [each for each in _stated(headings) if _names(each)]
    stated = _stated(quotes, above)
    spare = [each for each in stated if not any(_accords(figure, each) for figure in claimed)]
    found = []
    for figure in claimed:
        rivals = [each for each in spare if _rival(figure, each)]
        if agreeing := [each for each in stated if _follows(figure, each)]:
            subject = _clause_terms(figure, claim)
            rivals = [each for each in rivals if _fits_better(each, agreeing, subject, quotes)]
        elif _spelled_in(figure, quotes):
            continue
        if rivals or not (agreeing or figure.faint or any(_follows(figure, a) for a in above)):
            found.append(Mismatch(figure.text, tuple(dict.fromkeys(each.text for each in rivals))))
    return list(dict.fromkeys(found))


def _plain(text: str) -> str:
    """The digits of any script, thin spaces and wrapped units, written the ordinary way."""
    # A pattern that ignores case takes the Turkish letters for an "i", but no table has them.
    text = re.sub("[İı]", "i", unicodedata.normalize("NFKC", text))
    text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
    return re.sub(r"(?<=[0-9])\n(?=[a-z])", " ", text)


def _stated(text: str, nearby: Sequence[Figure] = ()) -> list[Figure]:
    """A date also states its year, and a date with no year may lean on one given nearby."""
    stated = list(figures(text))
    dates = [each for each in stated if isinstance(each, Label) and each.kind == "date"]
    stated += [
        Amount(text=date.text, start=date.start, value=year, digits=str(year))
        for date in dates
        if isinstance(year := date.readings[0][0], int)
    ]
    years = {int(f.value) for f in (*stated, *nearby) if isinstance(f, Amount) and f.year_like}
    return stated + [
        Label(date.text, date.start, "date", tuple((year, *rest) for year in years), date.faint)
        for date in dates
        for own_year, *rest in date.readings[:1]
        if own_year is None and years
    ]


def _names(figure: Figure) -> bool:
    return isinstance(figure, Label) or figure.year_like


def _is_code(figure: Figure) -> bool:
    return isinstance(figure, Label) and figure.kind.startswith("code")


def _spelled_in(figure: Figure, text: str) -> bool:
    """Whether a name with a number is there with other spacing: "GPT-4", "GPT 4" or "gpt4"."""
    if isinstance(figure, Amount):
        spelled = f"{figure.name} {figure.digits}" if figure.name and not figure.unit else ""
    else:
        spelled = figure.text if _is_code(figure) else ""
    pieces = map(re.escape, re.findall(r"[A-Za-z]+|[0-9.]+", spelled))
    pattern = rf"(?<![a-z]){'[-_ ‐–]?'.join(pieces)}(?![0-9])"
    return bool(spelled and re.search(pattern, _plain(text), re.IGNORECASE))


def _repeats(figure: Figure, stated: Figure) -> bool:
    if isinstance(figure, Amount) and isinstance(stated, Amount):
        bounds = {figure.bound, stated.bound}
        opposed = bounds & set(_FLOORS) and bounds & set(_CEILINGS)
        return not opposed and _equal(figure, stated)
    return _follows(figure, stated)


def _follows(claimed: Figure, stated: Figure) -> bool:
    if isinstance(claimed, Amount) and isinstance(stated, Amount):
        return _amount_follows(claimed, stated)
    own, other = _as_label(claimed), _as_label(stated)
    return own.kind == other.kind and any(
        _narrows(reading, given) for reading in own.readings for given in other.readings
    )


def _as_label(figure: Figure) -> Label:
    """Next to a version, a plain "2.3" is one too."""
    if isinstance(figure, Label):
        return figure
    if figure.unit or not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", figure.text):
        return Label(figure.text, figure.start, "amount", ())
    numbers = tuple(int(number) for number in figure.text.split("."))
    # A lone "2" is a version only after a name. Otherwise "v2.3" would vouch for "2 servers".
    kind = "version" if figure.name or len(numbers) > 1 or not figure.noun else "amount"
    return Label(figure.text, figure.start, kind, (numbers,))


def _narrows(claimed: Parts, stated: Parts) -> bool:
    """March 2024 follows from 3 March 2024, and version 2.3 from 2.3.1."""
    padded = (*stated, *[0] * len(claimed))
    return all(own in (None, other) for own, other in zip(claimed, padded, strict=False))


def _amount_follows(claimed: Amount, stated: Amount) -> bool:
    floor, ceiling = claimed.bound in _FLOORS, claimed.bound in _CEILINGS
    if (floor and stated.bound in _CEILINGS) or (ceiling and stated.bound in _FLOORS):
        return False
    if _equal(claimed, stated):
        if claimed.bound in ("over", "under"):
            return stated.bound not in ("exactly", "about") or stated.ends_range
        if claimed.bound == "exactly" and not claimed.ends_range:
            during = _measure(stated) == "time" and stated.text.lower().startswith("over")
            return not stated.ends_range and (during or stated.bound not in ("over", "under"))
        return True
    if claimed.ends_range or not _could_bound(claimed, stated):
        return False
    return any(
        (floor and other > own)
        or (ceiling and other < own)
        or (claimed.bound == "about" and math.isclose(own, other, rel_tol=_ABOUT))
        for own, other in in_one_unit(claimed, stated)
    )


def _could_bound(claimed: Amount, stated: Amount) -> bool:
    # "Up to 90 days" names a limit, which a limit of 30 days does not bear out.
    both_limits = claimed.bound in ("at_least", "at_most") and stated.bound != "exactly"
    alike = _measure(claimed) == _measure(stated) and claimed.year_like == stated.year_like
    return alike and not both_limits and not stated.ends_range and not stated.faint


def _measure(amount: Amount) -> str:
    return (amount.unit or _NO_UNIT).measure


def _equal(claimed: Amount, stated: Amount) -> bool:
    if not claimed.unit or not stated.unit:
        bare, other = (stated, claimed) if claimed.unit else (claimed, stated)
        if other.unit and (bare.noun or bare.faint):
            return False  # "180 days" are not "180 users".
        if bare.name and bare.name == other.name and "." in bare.digits and "." in other.digits:
            return bare.digits == other.digits  # Python 3.10 is not Python 3.1.
    elif claimed.unit.measure != stated.unit.measure:
        return False
    converted = claimed.unit and stated.unit and claimed.unit.imperial != stated.unit.imperial
    tolerance = _CONVERSION_ROUNDING if converted else 1e-12
    return any(math.isclose(*pair, rel_tol=tolerance) for pair in in_one_unit(claimed, stated))


def in_one_unit(claimed: Amount, stated: Amount) -> list[tuple[float, float]]:
    """Both values, under each custom for the sizes of units."""

    def size(amount: Amount, custom: int) -> float:
        unit = amount.unit if amount.unit and claimed.unit and stated.unit else _NO_UNIT
        per = amount.per if amount.per and claimed.per and stated.per else _NO_UNIT
        return (amount.value - unit.zero) * unit.sizes[custom] / per.sizes[custom]

    return [(size(claimed, custom), size(stated, custom)) for custom in (0, 1)]


def _accords(claimed: Figure, stated: Figure) -> bool:
    # "7 May" says less than "7 May 2018", but nothing else.
    says_less = isinstance(claimed, Label) and _follows(stated, claimed)
    return says_less or _follows(claimed, stated)


def _rival(claimed: Figure, stated: Figure) -> bool:
    """Whether one could stand in the other's place."""
    if not (isinstance(claimed, Amount) and isinstance(stated, Amount)):
        return _as_label(claimed).kind == _as_label(stated).kind
    if stated.faint:
        return False
    if claimed.faint:
        return bool(claimed.noun) and claimed.noun == stated.noun
    if claimed.unit or stated.unit:
        return _measure(claimed).split()[:1] == _measure(stated).split()[:1]
    if claimed.year_like or stated.year_like:
        return claimed.year_like == stated.year_like
    return claimed.noun == stated.noun or bool(claimed.name and claimed.name == stated.name)


def _fits_better(rival: Figure, agreeing: list[Figure], subject: set[str], quotes: str) -> bool:
    """In "logs for 180 days and backups for 270 days", the 270 says nothing about logs."""
    own = _clause_terms(rival, quotes)
    restates = len(own - subject) <= len(own & subject) and not rival.faint
    clauses = [_clause_terms(figure, quotes) - _TIME_WORDS for figure in agreeing]
    return restates and all(
        clause & subject < own & subject and clause - subject for clause in clauses
    )


def _clause_terms(figure: Figure, text: str) -> set[str]:
    text = _plain(text)
    before = _CLAUSE_END.split(text[: figure.start])[-1]
    after = _CLAUSE_END.split(text[figure.start + len(figure.text) :], maxsplit=1)[0]
    return set(terms(f"{before} {after}"))
