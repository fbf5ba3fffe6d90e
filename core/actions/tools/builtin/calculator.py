"""Arithmetic, read from a syntax tree. Nothing is evaluated as code, and every size is bounded."""

import ast
import math
import operator
from collections.abc import Callable

from core.actions.tools.spec import Level, ToolSpec, fields, string
from core.actions.tools.tool import Attempt, Done, Tool
from core.errors import Problem

MAX_DIGITS = 3000

Number = int | float

_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "})
_CONSTANTS = {"pi": math.pi, "e": math.e}


def _power(base: Number, exponent: Number) -> Number:
    if base and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise OverflowError
    return base**exponent


def _factorial(n: int) -> int:
    if n > MAX_DIGITS:
        raise OverflowError
    return math.factorial(n)


def _round(number: Number, digits: int = 0) -> Number:
    return round(number, max(-MAX_DIGITS, min(digits, MAX_DIGITS)))


_OPERATORS: dict[type[ast.AST], Callable[..., Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "floor", "ceil")
_FUNCTIONS: dict[str, Callable[..., Number]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "factorial": _factorial,
    **{name: getattr(math, name) for name in _FROM_MATH},
}
_SYNTAX = f"numbers, + - * / // % ^, brackets, pi, e and {', '.join(_FUNCTIONS)}"


def calculate(expression: str) -> Number:
    try:
        result = _value(ast.parse(expression.translate(_SIGNS).strip(), mode="eval").body)
    except ZeroDivisionError:
        raise Problem("no_result", "That divides by zero.", "Check the divisor.") from None
    except OverflowError:
        remedy = f"Whole numbers end at {MAX_DIGITS:,} digits, and others at about 1e308."
        raise Problem("no_result", "A number in that is too large.", remedy) from None
    except (SyntaxError, RecursionError, MemoryError):
        remedy = f"Use {_SYNTAX}. Write numbers without commas."
        raise Problem("bad_arguments", "That is not arithmetic that I can read.", remedy) from None
    except (ValueError, TypeError):
        cause = "That has no result among the real numbers."
        raise Problem("no_result", cause, "Check what each function is given.") from None
    # The last digits of a float are noise: 0.1 + 0.2 is 0.3.
    return result if isinstance(result, int) else float(f"{result:.15g}")


def _value(node: ast.expr) -> Number:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            result = number
        case ast.Name(name) if name in _CONSTANTS:
            result = _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), given, []) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*map(_value, given))
        case _:
            raise SyntaxError
    if isinstance(result, complex):
        raise ValueError
    if not abs(result) < 10**MAX_DIGITS:
        raise OverflowError
    return result


async def _run(attempt: Attempt) -> Done:
    return Done({"result": calculate(attempt.call.arguments["expression"])})


CALCULATOR = Tool(
    spec=ToolSpec(
        name="calculator",
        description="Work out an arithmetic expression.",
        input_schema=fields(expression=string(f"Made of {_SYNTAX}.", 1000)),
        output_schema=fields(result={"type": "number"}),
        level=Level.L0,
    ),
    run=_run,
)
