"""A page's text as runs: words that stand close together on one line, in drawing order."""

import ctypes
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pypdfium2.raw as pdfium

from adapters.documents.formats.outline import LIST_MARKER, raised

BROKEN = "\ufffe"  # PDFium's mark for a hyphen at the end of a line.
_WORD = re.compile(f"[^\\s{BROKEN}]+{BROKEN}?")
_BOLD = re.compile(rb"bold|black|medi$|bx\d", re.I)


@dataclass(slots=True)
class Run:
    """Places are in points, from the left and downwards as the text is read."""

    text: str
    left: float
    right: float
    top: float
    bottom: float
    size: float
    bold: bool = False

    def beside(self, other: "Run") -> bool:
        overlap = min(self.bottom, other.bottom) - max(self.top, other.top)
        return overlap > 0.4 * min(self.bottom - self.top, other.bottom - other.top)

    def absorb(self, other: "Run", space: str) -> None:
        self.text += space + other.text
        self.right = other.right
        if other.size > self.size and len(other.text) * 2 > len(self.text):
            self.top, self.bottom, self.size = other.top, other.bottom, other.size
        self.bold = self.bold and other.bold


def read_runs(page: Any) -> list[Run]:
    layer = page.get_textpage()
    text = layer.get_text_range()
    if len(text) != layer.count_chars():  # Some were dropped, so places would not match.
        codes = (pdfium.FPDFText_GetUnicode(layer, i) for i in range(layer.count_chars()))
        text = "".join(chr(min(code, 0x10FFFF)) for code in codes).replace("\x02", BROKEN)
    words: list[Run] = []
    for line in re.finditer(f"[^\r\n{BROKEN}]+{BROKEN}?", text):
        words += _words(layer.raw, list(_WORD.finditer(text, *line.span())))
    layer.close()
    return join_words(words)


def _words(layer: Any, found: list[re.Match[str]]) -> list[Run]:
    if not found:
        return []
    start, matrix, box = found[0].start(), pdfium.FS_MATRIX(), pdfium.FS_RECTF()
    pdfium.FPDFText_GetMatrix(layer, start, matrix)
    size = abs(pdfium.FPDFText_GetFontSize(layer, start) * complex(matrix.c, matrix.d)) or 1
    bold = _is_bold(layer, start) and _is_bold(layer, found[-1].start())
    sideways = abs(matrix.b) > abs(matrix.a)
    backwards = (matrix.b if sideways else matrix.a) < 0

    def edges(index: int) -> tuple[float, float, float, float]:
        pdfium.FPDFText_GetLooseCharBox(layer, index, box)
        if sideways:
            left, right, top, bottom = box.bottom, box.top, box.left, box.right
        else:
            left, right, top, bottom = box.left, box.right, -box.top, -box.bottom
        return (-right, -left, -bottom, -top) if backwards else (left, right, top, bottom)

    words = []
    for word in found:
        left, _, top, bottom = edges(word.start())
        words.append(Run(word[0], left, edges(word.end() - 1)[1], top, bottom, size, bold))
    return words


def _is_bold(layer: Any, index: int) -> bool:
    name = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetFontInfo(layer, index, name, len(name), None)
    return bool(_BOLD.search(name.value))


def join_words(words: list[Run]) -> list[Run]:
    lines: list[list[Run]] = []
    for word in words:
        if lines and word.beside(lines[-1][-1]) and word.left > lines[-1][-1].left - 3 * word.size:
            lines[-1].append(word)
        else:
            lines.append([word])
    return [run for line in lines for run in _split(line)]


def _split(line: list[Run]) -> list[Run]:
    """Cut at the gaps that are wider than this line's spaces, which justifying stretches."""
    gaps = [word.left - before.right for before, word in pairwise(line)]
    runs, size = line[:1], line[0].size
    widest_space = min(max(0.55 * size, 2.1 * min(gaps, default=0)), 1.3 * size)
    for word, gap in zip(line[1:], gaps, strict=True):
        run = runs[-1]
        if gap < widest_space or (
            len(run.text) < 5 and LIST_MARKER.fullmatch(run.text + " " * (len(run.text) > 1))
        ):
            touching = abs(gap) < 0.08 * size and word.size != run.size
            if touching and word.size < run.size and word.bottom < run.bottom - 0.2 * size:
                word.text = raised(word.text)
            run.absorb(word, "" if touching and not word.text[0].isdecimal() else " ")
        else:
            runs.append(word)
    return runs
