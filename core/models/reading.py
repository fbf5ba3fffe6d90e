"""Reading a typed value out of whatever a model wrote around it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from core.text.plain import clean

Shape = TypeVar("Shape", bound=BaseModel)

_MOST_OBJECTS = 50
_OBJECT_START = re.compile(r'\{\s*["}]')
_STRING_OR_TRAILING_COMMA = re.compile(r'"(?:[^"\\]|\\.)*+"|,(?=\s*[}\]])', re.DOTALL)
# \b and \f are legal, but a model that writes them means \beta and \frac.
_ESCAPE = re.compile(r'(\\(?:["\\/nrt]|u[0-9a-fA-F]{4}))|\\(\')|\\')
_DECODER = json.JSONDecoder(strict=False)  # Lets raw line breaks stand inside strings.


class Unreadable(Exception):
    """The message says what is wrong, in words meant for the model."""


def read_reply(shape: type[Shape], reply: str) -> Shape:
    faults = []
    for found in _objects(_without_thinking(reply)):
        try:
            return _validate(shape, found)
        except Unreadable as error:
            faults.append(str(error))
    raise Unreadable(faults[0] if faults else "It holds no complete JSON object.")


def _validate(shape: type[Shape], found: dict[str, object]) -> Shape:
    # Where every field has a default, any object at all would pass for an empty answer.
    if found and found.keys().isdisjoint(shape.model_fields):
        raise Unreadable(f"The object must have the keys {', '.join(shape.model_fields)}.")
    try:
        return shape.model_validate(_cleaned(found))
    except ValidationError as error:
        raise Unreadable(_describe(error)) from error
    except RecursionError as error:
        raise Unreadable("It is nested too deeply.") from error


def _without_thinking(reply: str) -> str:
    """Servers may drop the opening tag, and reasoning that ran out has no closing one."""
    if reply.lstrip().startswith(("{", "```")):
        return reply
    _, closed, answer = reply.partition("</think>")
    return answer if closed else reply.partition("<think>")[0]


def _objects(text: str) -> Iterator[dict[str, object]]:
    """The outermost JSON objects, up to the first broken one: its parts are no answer."""
    end = 0
    for _ in range(_MOST_OBJECTS):
        start = _OBJECT_START.search(text, end)
        if start is None:
            return
        text = _STRING_OR_TRAILING_COMMA.sub(_mend, text[start.start() :])
        try:
            found, end = _DECODER.raw_decode(text)
        except (ValueError, RecursionError):
            return
        yield found


def _mend(match: re.Match[str]) -> str:
    if match[0] == ",":
        return ""
    return _ESCAPE.sub(lambda escape: escape[1] or escape[2] or "\\\\", match[0])


def _cleaned(value: object) -> object:
    match value:
        case str():
            return clean(value)
        case list():
            return [_cleaned(item) for item in value]
        case dict():
            return {key: _cleaned(item) for key, item in value.items()}
    return value


def _describe(error: ValidationError) -> str:
    return " ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        for fault in islice(error.errors(), 5)
    )
