"""Turning what nodes hand over into JSON that Postgres takes, and back."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from psycopg.types.json import Jsonb
from pydantic_core import to_jsonable_python

from core.chat.outbox import MESSAGE
from core.chat.request import Result
from core.chat.results import json_of
from core.errors import Problem, redacted
from core.store.stored import Stored, storable

T = TypeVar("T")


def plain(value: object) -> Any:
    """JSON values, dataclasses, pydantic models, times and numpy's numbers."""
    made = to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=_unusual)
    return storable(made)


def without_secrets(value: Any) -> Any:
    """Plain JSON, fit for a trace."""
    match value:
        case str():
            return redacted(value)
        case list():
            return [without_secrets(item) for item in value]
        case dict():
            return {redacted(key): without_secrets(item) for key, item in value.items()}
    return value


def _unusual(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no JSON form")


def typed(kind: type[T], stored: object) -> T:
    value: T = _reader(kind).load(stored)  # type: ignore[arg-type]
    return value


@cache
def _reader(kind: type) -> Stored[Any]:
    return Stored(kind)


def dump_result(result: Result) -> Jsonb:
    whole = storable(json.loads(json_of(result)))
    return Jsonb({"messages": [MESSAGE.dump(each).obj for each in result.messages], "json": whole})


def load_result(stored: Any) -> Result:
    if stored is None:
        return Result()
    fields = dict(stored["json"])
    notes, error = fields.pop("notes"), fields.pop("error", None)
    return Result(
        messages=tuple(map(MESSAGE.load, stored["messages"])),
        fields=fields,
        notes=tuple(notes),
        problem=Problem(**error) if error else None,
    )
