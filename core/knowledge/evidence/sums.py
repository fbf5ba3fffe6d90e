"""Arithmetic that a writer states and code works out: "50 + 75 + 100", "2025-03-01 + 30 days"."""

import ast
import calendar
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta

from core.knowledge.evidence.comparison import converts, numbers_in, unproved_figures

_MOST_CHARS = 200
# What turns one unit into another needs no source: 12 months, 60 minutes, 100 percent.
_CONVERSIONS = frozenset({1, 7, 12, 24, 52, 60, 100, 365, 1000, 1024})
_OPERATORS: dict[type[ast.AST], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SIGNS = str.maketrans("×÷−", "*/-", "$€£¥,")
_DATE = r"(\d{4}-\d\d-\d\d)"
_SHIFT = re.compile(rf"{_DATE} ?([-+]) ?(\d{{1,4}}) (day|weekday|week|month|year)s?")
_BETWEEN = re.compile(rf"{_DATE} ?- ?{_DATE}")


def worked_out(expression: str, known: str) -> float | date | None:
    """None unless it is arithmetic on figures that `known` states. No stated result is trusted."""
    written = expression[:_MOST_CHARS].partition("=")[0].translate(_SIGNS).strip()
    with suppress(ValueError, SyntaxError, ArithmeticError):
        if shift := _SHIFT.fullmatch(written):
            start, sign, length, unit = shift.groups()
            stated_length = int(length) in numbers_in(known) | {1}
            return _shifted(_day(start, known), int(sign + length), unit) if stated_length else None
        if between := _BETWEEN.fullmatch(written):
            return (_day(between[1], known) - _day(between[2], known)).days
        tree, stated = ast.parse(written, mode="eval").body, numbers_in(known)
        operands = {each.value for each in ast.walk(tree) if isinstance(each, ast.Constant)}
        if isinstance(tree, ast.BinOp) and not stated.isdisjoint(operands):
            value = _value(tree)
            if operands <= stated | _CONVERSIONS or converts(value, operands, known):
                return value
    return None


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left), _value(right))
    raise ValueError("not arithmetic")


def _day(written: str, known: str) -> date:
    """People leave the year out, so a day and a month are enough."""
    day = date.fromisoformat(written)
    if unproved_figures(written, known) and unproved_figures(f"{day.day} {day:%B}", known):
        raise ValueError("not a stated date")
    return day


def _shifted(day: date, length: int, unit: str) -> date:
    if unit in ("month", "year"):
        months = length * (12 if unit == "year" else 1)
        year, month = divmod(12 * day.year + day.month - 1 + months, 12)
        return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
    if unit != "weekday":
        return day + timedelta(days=length * (7 if unit == "week" else 1))
    step = timedelta(days=1 if length > 0 else -1)
    for _ in range(abs(length)):
        day += step
        while day.weekday() >= calendar.SATURDAY:
            day += step
    return day
