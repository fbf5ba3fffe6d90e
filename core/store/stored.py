"""Dataclasses in jsonb columns."""

import re
from functools import cached_property
from typing import Any, Generic, TypeVar

from psycopg.types.json import Jsonb
from pydantic import ConfigDict, TypeAdapter

T = TypeVar("T")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_BYTES_AS_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Stored(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self._kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[list[T]]:
        # pydantic takes settings for a list of dataclasses, and not for a dataclass.
        return TypeAdapter(list[self._kind], config=_BYTES_AS_BASE64)  # type: ignore[name-defined]

    def dump(self, value: T) -> Jsonb:
        plain = self._adapter.dump_python([value], mode="json")
        return Jsonb(storable(plain[0]))

    def load(self, stored: object) -> T:
        return self._adapter.validate_python([stored])[0]


def storable(value: Any) -> Any:
    """JSON without the two things that Postgres refuses: NUL and halves of surrogate pairs."""
    match value:
        case str():
            return _UNSTORABLE.sub("", value)
        case list() | tuple():
            return [storable(item) for item in value]
        case dict():
            return {storable(key): storable(item) for key, item in value.items()}
    return value
