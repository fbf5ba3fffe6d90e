"""Whether two values could stand in each other's place, and whether they then say the same."""

import math

from core.evidence.amounts import Amount
from core.evidence.comparison import in_one_unit
from core.evidence.contrast.kinds import date_of, number_of
from core.evidence.contrast.values import Value
from core.evidence.labels import Label

_ABOUT = 0.1
_CONVERSION = 0.025  # Three months are 13 weeks, and 5 miles are 8 km.
_CROSSED_RATES = {(True, False), (False, True)}  # So many a message, and so many a day.


def comparable(own: Value, other: Value) -> bool:
    if own.kind != other.kind or (own.role == "change") != (other.role == "change"):
        return False
    if own.condition != other.condition:
        return False
    if own.counted and other.counted:
        return bool(own.counted & other.counted)
    return True


def agree(own: Value, other: Value) -> bool:
    """Equal, in whatever unit, or as near as rounding explains."""
    a, b = own.figure, other.figure
    if own.kind == "date":
        readings = [[*f.readings] if isinstance(f, Label) else [date_of(f)] for f in (a, b)]
        return any(
            all(None in pair or pair[0] == pair[1] for pair in zip(x, y, strict=True))
            for x in readings[0]
            for y in readings[1]
        )
    if own.kind == "version":
        return all(x == y for x, y in zip(number_of(a), number_of(b), strict=False))
    if isinstance(a, Amount) and isinstance(b, Amount):
        return any(math.isclose(*pair, rel_tol=_tolerance(a, b)) for pair in in_one_unit(a, b))
    return isinstance(a, Label) and isinstance(b, Label) and a.readings == b.readings


def exclude_each_other(own: Value, other: Value, *, changed: bool) -> bool:
    """Whether two values that differ cannot both hold, if they are about the same thing."""
    if own.condition or (own.role and other.role and own.role != other.role):
        return False
    if own.each and other.each and not own.each & other.each:
        return False
    a, b = own.figure, other.figure
    if not (isinstance(a, Amount) and isinstance(b, Amount)) or own.kind in ("date", "version"):
        return True
    if a.ends_range or b.ends_range or (a.per and b.per and a.per != b.per):
        return False
    if {(bool(own.each), bool(a.per)), (bool(other.each), bool(b.per))} == _CROSSED_RATES:
        return False
    ours, theirs = in_one_unit(a, b)[0]
    if own.kind == "percent" and math.isclose(ours + theirs, 100):
        return False  # The two sides of one split.
    if changed and other.role and (own.role == other.role or b.bound in ("at_least", "at_most")):
        return True  # "Now up to 8" sets a new limit, whether or not we call ours one.
    # "You now have 48 hours" sets a new limit, where "it took 48 hours" keeps to the old one.
    new_limit = changed and a.bound in ("at_least", "at_most")
    return not (
        (_within(a, other, theirs - ours) and not new_limit) or _within(b, own, ours - theirs)
    )


def _within(bounded: Amount, plain: Value, excess: float) -> bool:
    """As 3 GB is within "up to 5 GB", unless the 3 GB are a limit too."""
    if plain.role and bounded.bound not in ("over", "under"):
        return False
    if bounded.bound in ("over", "at_least"):
        return excess > 0
    return bounded.bound in ("under", "at_most") and excess < 0


def _tolerance(a: Amount, b: Amount) -> float:
    if "about" in (a.bound, b.bound):
        return _ABOUT
    if a.unit != b.unit or (a.per and b.per and a.per != b.per):
        return _CONVERSION
    coarse, fine = sorted((a, b), key=_rounding, reverse=True)
    rounded = _is_scaled(coarse) and _rounding(coarse) > _rounding(fine) * 5
    return min(_rounding(coarse), _ABOUT / 2) if rounded else 1e-9


def _is_scaled(amount: Amount) -> bool:
    """As "4.2 million" is, which may stand for 4,213,000."""
    return abs(amount.value) >= 1000 and len(amount.digits.replace(".", "")) < 4


def _rounding(amount: Amount) -> float:
    digits = "".join(filter(str.isdecimal, amount.digits[:15]))
    return 0.5 / max(int(digits or 1), 1)
