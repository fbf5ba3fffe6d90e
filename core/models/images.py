"""Pictures for the vision tier."""

import base64
import re

from core.errors import Problem
from core.text.plain import shorten

MAX_IMAGES = 4
MAX_IMAGE_BYTES = 5_000_000

# By content, since a chat app's name for a file proves nothing.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def image_type(content: bytes) -> str | None:
    kinds = (kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL))
    return next(kinds, None)


def data_url(name: str, content: bytes) -> str:
    if len(content) > MAX_IMAGE_BYTES:
        limit = f"{MAX_IMAGE_BYTES / 1e6:g} MB"
        cause = f"{shorten(name, 100)} is over the limit of {limit} for an image."
        raise Problem("too_large", cause, "Crop it, or save it as a smaller JPEG.")
    return f"data:{image_type(content)};base64,{base64.b64encode(content).decode()}"
