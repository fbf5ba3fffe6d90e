"""Source code, cut between its top-level blocks."""

from adapters.documents.formats.file import File
from adapters.documents.formats.outline import Outline
from adapters.documents.formats.prose import line_range

_FEWEST_LINES = 6
_MOST_LINES = 40


def read(file: File, text: str, outline: Outline) -> None:
    lines = text.rstrip().split("\n")
    start = 0
    for end in range(1, len(lines) + 1):
        if not lines[start].strip():
            start = end
        elif end == len(lines) or _ends_block(lines, end, end - start):
            block = "\n".join(lines[start:end]).rstrip()
            outline.add(block, line_range(start + 1, start + 1 + block.count("\n")), "code")
            start = end


def _ends_block(lines: list[str], end: int, length: int) -> bool:
    after_blank = not lines[end - 1].strip()
    at_top_level = bool(lines[end][:1].strip())
    wanted = _FEWEST_LINES if at_top_level else _MOST_LINES // 2
    return length >= (wanted if after_blank else _MOST_LINES)
