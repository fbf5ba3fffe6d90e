"""A rendered part as the body of a request, and how to know it again in a fetched message."""

import re
from collections.abc import Mapping
from typing import Any

from adapters.discord.api import Json
from core.chat.platform import Part
from core.text.plain import shorten

EPHEMERAL = 1 << 6
LOADING = 1 << 7

_LINK = re.compile(r"\[((?:\\.|[^\]\\])*)\]\([^)]*\)")
_MARKUP = re.compile(r"\\(.)|^-?#+ |^> |[*`\u200b]|<[@#][!&]?\d+>")


def note(words: str) -> Part:
    """Our own words, which may hold markup."""
    return Part(payload={"content": words, "allowed_mentions": {"parse": []}})


def creation(part: Part) -> Json:
    files = [{"id": str(index), "filename": file.name} for index, file in enumerate(part.files)]
    return dict(part.payload) | ({"attachments": files} if files else {})


def ephemeral(part: Part) -> Json:
    return creation(part) | {"flags": part.payload.get("flags", 0) | EPHEMERAL}


def revision(part: Part) -> Json:
    """An edit keeps whatever it does not name."""
    return {"attachments": []} | creation(part)


def button_ids(message: Mapping[str, Any]) -> list[str]:
    rows = message.get("components") or []
    return [one["custom_id"] for row in rows for one in row["components"] if "custom_id" in one]


def shows(message: Json, part: Part) -> bool:
    """Whether the message could be this part. Button ids are unique, so they settle it."""
    if ids := button_ids(part.payload):
        return button_ids(message) == ids
    sizes = [attachment["size"] for attachment in message.get("attachments") or []]
    return _texts(message) == _texts(part.payload) and sizes == [len(f.content) for f in part.files]


def thread_name(message: Mapping[str, Any]) -> str:
    lines = (line for text in _texts(message) for line in text.splitlines())
    plain = (_MARKUP.sub(lambda found: found[1] or "", _LINK.sub(r"\1", line)) for line in lines)
    name = shorten(next((line for line in plain if line.strip()), "insightgap"), 90)
    # The limit is 100, and an emoji may count twice.
    return name if len(name.encode("utf-16-le")) <= 200 else shorten(name, 50)


def _texts(message: Mapping[str, Any]) -> list[str]:
    texts = [message.get("content")]
    for embed in message.get("embeds") or []:
        if embed.get("type", "rich") == "rich":  # The others are previews that Discord added.
            texts += [embed.get("title"), embed.get("description")]
            texts += [field["value"] for field in embed.get("fields") or []]
            texts.append((embed.get("footer") or {}).get("text"))
    return [text.strip() for text in texts if text and text.strip()]
