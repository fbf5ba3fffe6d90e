"""PDF: its pages as one outline, with Tesseract for those that are scanned."""

import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from itertools import groupby
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from adapters.files import refusals
from adapters.files.formats.outline import LIST_MARKER, File, Outline, unwrap
from adapters.files.formats.pdf_layout import (
    Paragraph,
    Table,
    blocks,
    take_watermarks,
    with_code,
    without_furniture,
)
from adapters.files.formats.pdf_words import (
    BROKEN,
    LONGEST_SIDE_PIXELS,
    PrintedPage,
    Run,
    join_words,
)
from adapters.files.formats.tables import Row, add_table
from core.base.errors import Problem

_MOST_PAGES = 3_000
_DOTS_PER_INCH = 300
_PAGE_SECONDS = 60
_NO_LANGUAGE = ("osd", "equ")
_MOST_LANGUAGES = 4  # Each one slows the reading, and adds ways to misread a letter.
# For an installation with many languages: the most used ones of each script that Tesseract names.
_BY_SCRIPT = {
    "Latin": "eng deu fra spa",
    "Cyrillic": "rus ukr eng",
    "Greek": "ell eng",
    "Arabic": "ara fas eng",
    "Hebrew": "heb eng",
    "Devanagari": "hin eng",
    "Thai": "tha eng",
    "Han": "chi_sim chi_tra jpn eng",
    "Japanese": "jpn eng",
    "Katakana": "jpn eng",
    "Hiragana": "jpn eng",
    "Korean": "kor eng",
    "Hangul": "kor eng",
}


def _has_tesseract() -> bool:
    return shutil.which("tesseract") is not None


def _ocr_runs(page: Any) -> list[Run]:
    """A scanned page's text. Empty if Tesseract finds no text, or fails."""
    scale = min(_DOTS_PER_INCH / 72, LONGEST_SIDE_PIXELS / max(page.get_size()))
    picture = page.render(scale=scale, grayscale=True).to_pil()
    image = b"P5 %d %d 255\n" % picture.size + picture.tobytes()
    table = _ocr(image, "-l", "+".join(_languages_for(image)), "tsv")
    records = [line.split("\t") for line in table.splitlines()[1:]]
    records = [record for record in records if len(record) == 12 and record[11].strip(" |")]
    if not records:
        return []
    # Heights of words vary with their letters, so the page's usual one stands for all.
    size = sorted(int(record[9]) for record in records)[len(records) * 3 // 4] * 1.1 / scale
    words = []
    for _, group in groupby(records, key=lambda record: record[2:5]):
        line = list(group)
        bottom = sorted(int(word[7]) + int(word[9]) for word in line)[len(line) // 3] / scale
        for word in line:
            left, right = int(word[6]) / scale, (int(word[6]) + int(word[8])) / scale
            words.append(Run(word[11].strip(" |"), left, right, bottom - size, bottom, size))
        if words[-1].text.endswith("-") and words[-1].text[:-1].isalpha():
            words[-1].text = words[-1].text[:-1] + BROKEN
    runs = join_words(words)
    for run in runs:  # Tesseract cuts Chinese and Japanese into words, which no query would match.
        run.text = unwrap(run.text.split(" "))
    return runs


def _languages_for(image: bytes) -> list[str]:
    listed = _tesseract("--list-langs").splitlines()[1:]
    languages = sorted(set(listed).difference(_NO_LANGUAGE), key=lambda name: (name == "eng", name))
    if len(languages) <= _MOST_LANGUAGES:
        return languages
    found = re.search(r"Script: (\w+)", _ocr(image, "--psm", "0", "-c", "min_characters_to_try=10"))
    usual = _BY_SCRIPT.get(found[1] if found else "", _BY_SCRIPT["Latin"]).split()
    return [name for name in usual if name in languages] or languages[:_MOST_LANGUAGES]


def _ocr(image: bytes, *options: str) -> str:
    return _tesseract("-", "-", "--dpi", str(_DOTS_PER_INCH), *options, image=image)


def _tesseract(*arguments: str, image: bytes = b"") -> str:
    command = ["tesseract", *arguments]
    try:
        done = subprocess.run(command, input=image, capture_output=True, timeout=_PAGE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")


_BREAK = re.compile(f"([\\w-]*){BROKEN} ?(\\w*)")
# TeX's fonts put ligatures where some encodings have these.
_TEX_LIGATURE = re.compile("(?<=[a-z])↵|↵(?=[a-z])")


def read(file: File, outline: Outline) -> None:
    document = _open(file)
    outline.date_from(document.get_metadata_value("ModDate").removeprefix("D:"))
    outline.date_from(document.get_metadata_value("CreationDate").removeprefix("D:"))
    if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        outline.note(
            "the form is of a kind (XFA) that was not read. Print it to PDF, and add that."
        )
    pages, scanned = [], []
    for number, page in enumerate(document, 1):
        pages.append(PrintedPage(page, outline).runs())
        if _is_scanned(page, pages[-1]):
            scanned.append(number)
        page.close()
    unread = _recognise(file, document, pages, scanned)
    if len(unread) == len(pages) or (unread and not any(pages)):
        cause = f"{file.name} is scanned: its pages are pictures, and no text was read from them."
        raise Problem("scanned", cause, _ocr_remedy())
    if unread:
        outline.note(f"scanned {_listed(unread)} not read. {_ocr_remedy()}")
    if recognised := [number for number in scanned if number not in unread]:
        outline.note(f"{_listed(recognised)} read by OCR, which can err.")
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
    document.init_forms()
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
    if not scanned or not _has_tesseract():
        return scanned
    if remaining := signal.getitimer(signal.ITIMER_REAL)[0]:
        signal.setitimer(signal.ITIMER_REAL, remaining + file.ocr_seconds)
    deadline = time.monotonic() + file.ocr_seconds
    unread = []
    for number in scanned:
        in_time = time.monotonic() < deadline
        if in_time and (runs := _ocr_runs(document[number - 1])):
            pages[number - 1] = runs
        else:
            unread.append(number)
    return unread


def _ocr_remedy() -> str:
    if _has_tesseract():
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
        self._watermarks = take_watermarks(pages)
        self._pages = without_furniture(pages)
        sizes: Counter[int] = Counter()
        self._words: set[str] = set()
        for run in (run for runs in pages for run in runs):
            sizes[round(run.size)] += len(run.text)
            self._words.update(word.strip(".,;:()") for word in run.text.lower().split())
        self._body_size = max(sizes, key=sizes.__getitem__, default=0)
        typed = sum(len(run.text) for runs in pages for run in runs if run.monospaced)
        self._typewritten = typed > 0.7 * sizes.total()  # Then that font is no sign of code.
        self._table: list[Row] = []
        self._indents: list[float] = []  # Of the list items that are open.

    def write(self) -> None:
        for number, runs in enumerate(self._pages, 1):
            where = f"p. {number}"
            for index, block in enumerate(blocks(runs) if self._typewritten else with_code(runs)):
                # A table that opens a page goes on under the headers of the page before.
                width = len(block.rows[0]) if isinstance(block, Table) and not index else 0
                if self._table and len(self._table[0].cells) != width:
                    self._end_table()
                if isinstance(block, str):
                    self._outline.add(block, where, "code")
                elif isinstance(block, Table):
                    for cells in block.rows:
                        header = not self._table and all(run.bold for cell in cells for run in cell)
                        self._table.append(Row([self._text(c) for c in cells], where, header))
                else:
                    self._paragraph(block, where)
        self._end_table()
        self._outline.close()
        for number, marks in enumerate(self._watermarks, 1):
            for mark in marks:
                self._outline.add(mark, f"p. {number}")

    def _end_table(self) -> None:
        add_table(self._outline, self._table)
        self._table = []

    def _paragraph(self, lines: Paragraph, where: str) -> None:
        text, size = self._text(lines), round(lines[0].size)
        stands_out = lines[0].size > 1.15 * self._body_size or (
            lines[0].bold and size >= self._body_size
        )
        is_label = len(lines) < 4 and len(text) < 150 and not text.endswith((".", ",", "。"))
        marker = LIST_MARKER.match(text)
        number = marker[0].strip() if marker and marker[0].strip().endswith((".", ")", "*")) else ""
        is_heading = stands_out and is_label and re.search(r"[^\W\d]{2}", text)
        left = lines[0].left
        self._indents = [each for each in self._indents if marker and 3 < left - each < 150]
        if is_heading and (number or not marker):
            self._outline.heading(text, max(1, 12 + self._body_size - size), where)
        elif marker:
            self._outline.item(text[marker.end() :], where, depth=len(self._indents), number=number)
            self._indents.append(left)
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
