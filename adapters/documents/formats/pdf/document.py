"""A PDF's pages, read into one outline."""

import re
import signal
import time
from collections import Counter
from itertools import groupby
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from adapters.documents import refusals
from adapters.documents.formats.file import File
from adapters.documents.formats.outline import Outline, unwrap
from adapters.documents.formats.pdf import ocr
from adapters.documents.formats.pdf.furniture import without_furniture
from adapters.documents.formats.pdf.layout import Paragraph, Table, blocks
from adapters.documents.formats.pdf.runs import BROKEN, Run, read_runs
from adapters.documents.formats.tables import Row, add_table
from core.errors import Problem

_MOST_PAGES = 3_000
_BREAK = re.compile(f"([\\w-]*){BROKEN} ?(\\w*)")
# TeX's fonts put ligatures where some encodings have these.
_TEX_LIGATURE = re.compile("(?<=[a-z])↵|↵(?=[a-z])")


def read(file: File, outline: Outline) -> None:
    document = _open(file)
    outline.date_from(document.get_metadata_value("ModDate").removeprefix("D:"))
    outline.date_from(document.get_metadata_value("CreationDate").removeprefix("D:"))
    pages, scanned = [], []
    for number, page in enumerate(document, 1):
        pages.append(read_runs(page))
        if _is_scanned(page, pages[-1]):
            scanned.append(number)
        page.close()
    unread = _recognise(file, document, pages, scanned)
    if len(unread) == len(pages) or (unread and not any(pages)):
        cause = f"{file.name} is scanned: its pages are pictures, and no text was read from them."
        raise Problem("scanned", cause, _ocr_remedy())
    if unread:
        outline.notes.append(f"In {file.name}, scanned {_listed(unread)} not read. {_ocr_remedy()}")
    if recognised := [number for number in scanned if number not in unread]:
        outline.notes.append(f"In {file.name}, {_listed(recognised)} read by OCR, which can err.")
    if any(pages):
        _Writer(outline, pages).write()


def _open(file: File) -> Any:
    try:
        document = pypdfium2.PdfDocument(file.content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise refusals.encrypted(file.name) from error
        raise refusals.damaged(file.name) from error
    if len(document) > _MOST_PAGES:
        raise refusals.too_large(file.name, f"has over {_MOST_PAGES:,} pages")
    return document


def _is_scanned(page: Any, runs: list[Run]) -> bool:
    """A picture with no text, or a page-sized one with no more than a stamp."""
    characters = sum(len(run.text) for run in runs)
    if characters > 100:
        return False
    pictures = (each.get_bounds() for each in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    areas = [(right - left) * (top - bottom) for left, bottom, right, top in pictures]
    return bool(areas) and (not runs or sum(areas) > 0.7 * page.get_width() * page.get_height())


def _recognise(file: File, document: Any, pages: list[list[Run]], scanned: list[int]) -> list[int]:
    """Fills in the pages that OCR can read in its time, and returns the others."""
    if not scanned or not ocr.installed():
        return scanned
    if remaining := signal.getitimer(signal.ITIMER_REAL)[0]:
        signal.setitimer(signal.ITIMER_REAL, remaining + file.ocr_seconds)
    deadline = time.monotonic() + file.ocr_seconds
    unread = []
    for number in scanned:
        in_time = time.monotonic() < deadline
        if in_time and (runs := ocr.recognise(document[number - 1])):
            pages[number - 1] = runs
        else:
            unread.append(number)
    return unread


def _ocr_remedy() -> str:
    if ocr.installed():
        return "Add a clearer or shorter scan, or a copy with text."
    return "Install Tesseract where the bot runs, or add a copy with text."


def _listed(numbers: list[int]) -> str:
    stretches = [
        [number for _, number in group]
        for _, group in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    ]
    text = ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in stretches)
    return f"pages {text} were" if len(numbers) > 1 else f"page {text} was"


class _Writer:
    def __init__(self, outline: Outline, pages: list[list[Run]]) -> None:
        self._outline = outline
        self._pages = without_furniture(pages)
        sizes: Counter[int] = Counter()
        self._words: set[str] = set()
        for run in (run for runs in pages for run in runs):
            sizes[round(run.size)] += len(run.text)
            self._words.update(word.strip(".,;:()") for word in run.text.lower().split())
        self._body_size = max(sizes, key=sizes.__getitem__)
        self._table: list[Row] = []

    def write(self) -> None:
        for number, runs in enumerate(self._pages, 1):
            where = f"p. {number}"
            for index, block in enumerate(blocks(runs)):
                if not isinstance(block, Table):
                    self._end_table()
                    self._paragraph(block, where)
                    continue
                # A table that opens a page goes on under the headers of the page before.
                if index or (self._table and len(self._table[0].cells) != len(block.rows[0])):
                    self._end_table()
                for cells in block.rows:
                    header = not self._table and all(run.bold for cell in cells for run in cell)
                    self._table.append(Row([self._text(cell) for cell in cells], where, header))
        self._end_table()

    def _end_table(self) -> None:
        add_table(self._outline, self._table)
        self._table = []

    def _paragraph(self, lines: Paragraph, where: str) -> None:
        text, size = self._text(lines), round(lines[0].size)
        stands_out = size > 1.15 * self._body_size or (lines[0].bold and size >= self._body_size)
        is_label = len(lines) < 4 and len(text) < 150 and not text.endswith((".", ",", "。"))
        if stands_out and is_label and re.search(r"[^\W\d]{2}", text):
            self._outline.heading(text, max(1, 12 + self._body_size - size), where)
        else:
            self._outline.add(text, where)

    def _text(self, lines: list[Run]) -> str:
        text = _TEX_LIGATURE.sub("ff", unwrap([line.text for line in lines]))
        return _BREAK.sub(self._mended, text) if BROKEN in text else text

    def _mended(self, broken: re.Match[str]) -> str:
        """The rest of the document shows whether a hyphen belongs to the word."""
        start, end = broken.groups()
        if (start + end).lower() in self._words and end:
            return start + end
        both_are_words = min(len(start), len(end)) > 3 and {start.lower(), end} <= self._words
        is_compound = f"{start}-{end}".lower() in self._words or "-" in start or both_are_words
        return f"{start}-{end}" if is_compound or not end[:1].islower() else start + end
