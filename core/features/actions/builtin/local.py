"""The tools that reach nothing outside: the channel's files, the time, Python and arithmetic."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfoNotFoundError

from core.base.chat.slots import clock_of
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import first, lock, one, rows
from core.base.text.plain import one_line, shorten
from core.base.tools.schemas import INTEGER, TEXT, fields, list_of, string
from core.base.tools.shown import visible
from core.base.tools.tool import Blocked, Caller, Done, Failed, Json, Level
from core.features.actions.tools import Attempt, Prepared, tool
from core.knowledge.memory.preferences import zone_of

MAX_DIGITS = 3000

MAX_FILE_CHARS = 100_000
MAX_FILES = 500
MAX_CHANNEL_BYTES = 10_000_000


# A channel's files are rows in Postgres, so no path reaches a disk.

_PATH = string("Within the channel's files, like notes/plan.md.", 200)
_CONTENT = string("All of its text.", MAX_FILE_CHARS, minLength=0)
_FILE = fields(path=TEXT, bytes=INTEGER)


async def _with_path(services: Services, caller: Caller, arguments: Json) -> Prepared:
    written = unicodedata.normalize("NFC", arguments["path"]).replace("\\", "/")
    parts = [part.strip() for part in written.split("/") if part.strip() not in ("", ".")]
    path = "/".join(parts)
    if re.match(r"\s*/", written) or re.match("~|[A-Za-z]+:", path) or ".." in parts:
        cause = f"“{shorten(written, 80)}” leads out of this channel's files."
        raise Blocked("bad_path", cause, "Write a path like notes/plan.md.")
    if not path or path != visible(path) or re.search("[\n\t]", path):
        cause = f"“{one_line(visible(written))}” is not a file's name."
        raise Problem("bad_path", cause, "Write a path like notes/plan.md.")
    return Prepared({**arguments, "path": path})


@tool(Level.L1, takes=fields(), gives=fields(files=list_of(_FILE)))
async def list_files(services: Services, attempt: Attempt) -> Done:
    """List the files that were written in this channel. Documents are not among them."""
    query = (
        "SELECT path, octet_length(content) AS bytes FROM channel_files"
        " WHERE channel_id = %s ORDER BY path"
    )
    async with services.database.connection() as db:
        return Done({"files": await rows(db, query, [attempt.call.channel_id])})


@tool(Level.L1, takes=fields(path=_PATH), gives=fields(path=TEXT, content=TEXT), prepare=_with_path)
async def read_file(services: Services, attempt: Attempt) -> Done:
    """Read one of the files that were written in this channel."""
    path = attempt.call.arguments["path"]
    query = "SELECT path, content FROM channel_files WHERE (channel_id, path) = (%s, %s)"
    async with services.database.connection() as db:
        if row := await first(db, query, [attempt.call.channel_id, path]):
            return Done(row)
    raise Problem("not_found", f"This channel has no file {path}.", "list_files names its files.")


@tool(Level.L2, takes=fields(path=_PATH, content=_CONTENT), gives=_FILE, prepare=_with_path)
async def write_file(services: Services, attempt: Attempt) -> Done:
    """Write a text file for this channel, replacing any at the same path."""
    given, caller, channel_id = attempt.call.arguments, attempt.caller, attempt.call.channel_id
    size = len(given["content"].encode())
    async with services.database.transaction() as db:
        # One writer at a time, or two could each find room for one more.
        await lock(db, "files", channel_id)
        others = await one(
            db,
            "SELECT count(*) AS files, coalesce(sum(octet_length(content)), 0) AS bytes"
            " FROM channel_files WHERE channel_id = %s AND path <> %s",
            [channel_id, given["path"]],
        )
        if others["files"] >= MAX_FILES or others["bytes"] + size > MAX_CHANNEL_BYTES:
            limit = f"{MAX_FILES} files and {MAX_CHANNEL_BYTES / 1e6:g} MB"
            cause = f"That would take this channel past its limit of {limit}."
            raise Problem("too_large", cause, "Write over a file that is no longer needed.")
        await db.execute(
            "INSERT INTO channel_files (channel_id, path, content, author, run)"
            " VALUES (%s, %s, %s, %s, %s) ON CONFLICT (channel_id, path) DO UPDATE SET content ="
            " excluded.content, author = excluded.author, run = excluded.run, written_at = now()",
            [channel_id, given["path"], given["content"], caller.person.key, caller.run],
        )
    return Done({"path": given["path"], "bytes": size})


# It exists so that a request to delete is understood, refused and audited.
@tool(Level.L4, takes=fields(path=_PATH), gives=fields())
async def delete_file(services: Services, attempt: Attempt) -> Done:
    """Delete one of the channel's files. It is always blocked."""
    raise Blocked("tool_blocked", "Files are never deleted.", "Write over the file instead.")


# The time, and Python where it can do no harm.


@tool(
    Level.L0,
    takes=fields("zone", zone=string("Like Europe/Berlin. By default the asker's.", 64)),
    gives=fields(time={**TEXT, "format": "date-time"}, weekday=TEXT, zone=TEXT),
)
async def time(services: Services, attempt: Attempt) -> Done:
    """Give the current date and time."""
    if not (zone := attempt.call.arguments.get("zone")):
        async with services.database.connection() as db:
            zone = await zone_of(db, attempt.caller.channel, attempt.caller.person) or "UTC"
    try:
        now = datetime.now(clock_of(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        cause = f"“{shorten(zone, 64)}” is not a time zone."
        raise Problem("bad_arguments", cause, "Name one like Europe/Berlin or UTC.") from None
    return Done({"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "zone": zone})


@tool(
    Level.L0,
    takes=fields(code=string("The whole program. It has to print its results.", 50_000)),
    gives=fields(stdout=TEXT, stderr=TEXT),
    probe=lambda services: services.outside.sandbox.probe(),
)
async def run_python(services: Services, attempt: Attempt) -> Done:
    """Run a Python program with the standard library and no files, network or threads."""
    ran = await services.outside.sandbox.run(attempt.call.arguments["code"])
    output = {"stdout": ran.stdout, "stderr": ran.stderr}
    if ran.stopped_for:
        cause = f"The program was stopped at the limit of {ran.stopped_for}."
        raise Failed("limit_reached", cause, "Give it less to do.", output)
    if ran.exit_code:
        last = shorten(ran.stderr.strip().rpartition("\n")[2], 300)
        cause = f"The program ended with {last or f'exit status {ran.exit_code}'}."
        raise Failed("program_failed", cause, "Correct it and run it again.", output)
    return Done(output)


# Arithmetic is read from a syntax tree. Nothing is evaluated as code, and every size is bounded.

Number = int | float

_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "})
_CONSTANTS = {"pi": math.pi, "e": math.e}


def _power(base: Number, exponent: Number) -> Number:
    if base and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise OverflowError
    return base**exponent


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


def _round(number: Number, digits: int = 0) -> Number:
    return round(number, max(-MAX_DIGITS, min(digits, MAX_DIGITS)))


def _factorial(n: int) -> int:
    if n > MAX_DIGITS:
        raise OverflowError
    return math.factorial(n)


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


@tool(
    Level.L0,
    takes=fields(expression=string(f"Made of {_SYNTAX}.", 1000)),
    gives=fields(result={"type": "number"}),
)
async def calculator(services: Services, attempt: Attempt) -> Done:
    """Work out an arithmetic expression."""
    return Done({"result": calculate(attempt.call.arguments["expression"])})
