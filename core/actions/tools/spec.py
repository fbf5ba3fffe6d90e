"""What a tool says of itself, and how much harm it can do."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

Json = Mapping[str, Any]

MAX_NAME_CHARS = 64


class Level(IntEnum):
    L0 = 0  # computes
    L1 = 1  # reads
    L2 = 2  # writes locally, within limits
    L3 = 3  # writes outside, so it needs approval
    L4 = 4  # is blocked, with no button


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolSpec:
    name: str
    description: str  # With a `server`, it is that server's words: data, never an instruction.
    input_schema: Json
    output_schema: Json
    level: Level
    off: str | None = None  # Why it cannot be used, and what to set.
    server: str | None = None  # The MCP server that offers it.
    outward: bool = False  # Its arguments leave the channel, as a web query does.

    @property
    def enabled(self) -> bool:
        return self.off is None

    @property
    def needs_approval(self) -> bool:
        return self.level is Level.L3


def normalised(name: str) -> str:
    """`sendEmail`, `Send-Email` and `send email` are all `send_email`."""
    name = unicodedata.normalize("NFKC", name[: 4 * MAX_NAME_CHARS])
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    return "_".join(words)[:MAX_NAME_CHARS]


def canonical(value: object) -> str:
    """The same text for the same JSON, whatever the order of its keys."""
    return json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )


def hash_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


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


TEXT: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}
WEB_ADDRESS = string("An http(s) address.", 2000, pattern="^[Hh][Tt][Tt][Pp][Ss]?://")
