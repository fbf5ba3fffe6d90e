"""Writing JSON Schemas, and holding arguments and outputs to them and to their limits."""

import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from core.base.errors import Problem
from core.base.store.database import storable
from core.base.text.plain import shorten
from core.base.tools.tool import Json, ToolSpec, canonical

if TYPE_CHECKING:
    from jsonschema import FormatChecker, ValidationError

MAX_ARGUMENT_CHARS = 200_000
MAX_OUTPUT_CHARS = 1_000_000
MAX_DEPTH = 20

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LABEL = r"[^\W_](?:(?:[^\W_]|-){0,61}[^\W_])?"
# One bare address. "=?" opens an encoded word, which mail programs would show as another address.
_EMAIL = re.compile(rf"(?!.*=\?){_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*")


TEXT: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}


def fields(*optional: str, **properties: Json) -> Json:
    """The schema of an object with exactly these properties, all required but the `optional`."""
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name not in optional],
        "additionalProperties": False,
    }


def string(description: str, max_chars: int, **more: object) -> Json:
    limits = {"minLength": 1, "maxLength": max_chars}
    return {"type": "string", "description": description, **limits, **more}


def list_of(item: Json, **more: object) -> Json:
    return {"type": "array", "items": item, **more}


WEB_ADDRESS = string("An http(s) address.", 2000, pattern="^[Hh][Tt][Tt][Pp][Ss]?://")


def is_email(written: str) -> bool:
    return len(written) <= 254 and bool(_EMAIL.fullmatch(written))


def read_arguments(given: object) -> Json:
    """From JSON text or a value: a copy that can be hashed, shown and stored just as it is."""
    try:
        written = given if isinstance(given, str) else canonical(given)
        if len(written) > MAX_ARGUMENT_CHARS:
            cause = f"The arguments have {len(written):,} characters."
            raise Problem("too_long", cause, f"Shorten them to at most {MAX_ARGUMENT_CHARS:,}.")
        arguments = json.loads(written.strip() or "{}", object_pairs_hook=_without_twins)
        canonical(arguments)
    except json.JSONDecodeError as error:
        raise _unreadable(
            f"are not JSON: {error.msg.lower()} (character {error.pos + 1})"
        ) from None
    except (TypeError, ValueError, RecursionError):
        raise _unreadable("hold a value that JSON cannot carry") from None
    if not isinstance(arguments, dict):
        raise _unreadable("are not a JSON object")
    if _deeper_than(MAX_DEPTH, arguments):
        raise _unreadable(f"are nested more than {MAX_DEPTH} deep")
    if storable(arguments) != arguments:
        raise _unreadable("hold a NUL or half of a surrogate pair")
    return arguments


def check_arguments(spec: ToolSpec, arguments: Json) -> None:
    if faults := _faults(spec, spec.input_schema, arguments):
        takes = ", ".join(spec.input_schema.get("properties", ())) or "no named arguments"
        cause = f"The arguments do not fit {spec.name}: {faults}."
        remedy = f"It takes {shorten(takes, 200)}. `tools {spec.name}` describes them."
        raise Problem("bad_arguments", cause, remedy)


def checked_output(spec: ToolSpec, output: Json) -> dict[str, Any]:
    try:
        kept = dict(storable(dict(output)))
        written = canonical(kept)
    except (TypeError, ValueError, RecursionError):
        raise _bad_output(spec, "it is not JSON") from None
    if len(written) > MAX_OUTPUT_CHARS:
        raise _bad_output(spec, f"it has more than {MAX_OUTPUT_CHARS:,} characters")
    if faults := _faults(spec, spec.output_schema, json.loads(written)):
        raise _bad_output(spec, faults)
    return kept


def _faults(spec: ToolSpec, schema: Json, value: Json) -> str:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        dialect = validator_for(schema, default=Draft202012Validator)
        if spec.server:
            dialect.check_schema(dict(schema))
        # Without a registry of its own, jsonschema would download what a $ref names.
        validator = dialect(schema, registry=Registry(), format_checker=_formats())
        errors = zip(range(3), validator.iter_errors(value), strict=False)
        return "; ".join(_worded(error) for _, error in errors)
    except Unresolvable:
        why = "refers to another document, which is never fetched"
    except (SchemaError, RecursionError, re.error, TypeError, AttributeError):
        why = "is not valid"
    raise Problem("bad_schema", f"A schema of {spec.name} {why}.", "Its server has to mend that.")


@cache
def _formats() -> "FormatChecker":
    from jsonschema import FormatChecker

    formats = FormatChecker()
    # The library's own test only looks for an @.
    formats.checks("email")(lambda value: not isinstance(value, str) or is_email(value))
    return formats


def _worded(error: "ValidationError") -> str:
    """Without the value, which may be long or a secret."""
    where = shorten(".".join(map(str, error.absolute_path)), 60) or "the whole"
    rule = error.validator_value
    match str(error.validator):
        case "required" | "additionalProperties":
            return shorten(error.message, 150)
        case "type" | "format":
            kinds = " or ".join(rule) if isinstance(rule, list) else rule
            return f"{where} must have the {error.validator} {kinds}"
        case "maxLength":
            return f"{where} must have at most {rule} characters"
        case "minLength" | "minItems" if rule == 1:
            return f"{where} must not be empty"
    return f"{where} breaks the rule {error.validator}: {shorten(json.dumps(rule), 100)}"


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise _unreadable("name the same key twice")
    return dict(pairs)


def _deeper_than(depth: int, value: object) -> bool:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(depth == 0 or _deeper_than(depth - 1, each) for each in inside)


def _unreadable(why: str) -> Problem:
    remedy = 'Write one JSON object, such as {"name": "value"}. For the names, say: tools TOOL'
    return Problem("bad_arguments", f"The arguments {why}.", remedy)


def _bad_output(spec: ToolSpec, why: str) -> Problem:
    cause = f"{spec.name} answered, but its output was dropped: {why}."
    return Problem("bad_output", cause, "See what it did before you call it again.")
