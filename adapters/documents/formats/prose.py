"""Plain text: paragraphs, with lines that were wrapped by hand joined again."""

import re

from adapters.documents.formats.file import File
from adapters.documents.formats.outline import LIST_MARKER, Outline, unwrap

_UNDERLINE = re.compile(r"={3,}|-{3,}|~{3,}")
_OWN_LINE = re.compile(r"[\w.-]+( ?=|: )|\[?\d{4}-\d\d-\d\d[ T]\d\d:")  # A setting, a log entry.


def read(file: File, text: str, outline: Outline) -> None:
    lines = [line.strip() for line in text.split("\n")]
    lengths = sorted(len(line) for line in lines if line)
    width = min(lengths[len(lengths) * 9 // 10], 80) if lengths else 0
    start = 0
    for end, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if _wraps(line, following, width):
            continue
        paragraph, where = unwrap(lines[start:end]), line_range(start + 1, end)
        if _UNDERLINE.fullmatch(following) and 0 < len(paragraph) <= len(following) + 2:
            outline.heading(paragraph, "=-~".index(following[0]) + 1, where)
        elif not _UNDERLINE.fullmatch(paragraph):
            outline.add(paragraph, where)
        start = end


def line_range(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first}-{last}"


def _wraps(line: str, following: str, width: int) -> bool:
    if not line or not following or _UNDERLINE.fullmatch(line):
        return False
    if LIST_MARKER.match(following) or _OWN_LINE.match(following) or _UNDERLINE.match(following):
        return False
    reach = len(line) + 1 + len(following.split()[0])
    if following[0].islower():
        return reach >= max(20, 0.7 * width)
    return reach >= max(40, 0.9 * width) and len(line) < 140
