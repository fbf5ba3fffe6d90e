"""Cutting text into sentences that are verbatim slices of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import sentencex

from core.base.text.terms import STOP_WORDS

MAX_SENTENCE_CHARS = 600

Span = tuple[int, int]
Link = tuple[int, str]  # Where its words end in a text, and its address.

_LINE = re.compile(r"[^\n]+")
_STARTS_ITEM = re.compile(r"\s*(?:[-*+•▪◦]\s|\d{1,3}[.)]\s|#{1,6}\s|\||```)")
_ROW_OR_HEADING = re.compile(r"^\s*(?:#{1,6}\s|```)|\S\t|\s\|\s|^\s*\|")
_LABEL = re.compile(r"\s*[\w\"][\w \"'()/.-]{0,40}(?::\s|\s?=)")
_BARE_MARKER = re.compile(r"\d{1,3}[.)]|[\W_]+")
_MARKER = re.compile(r" *(?:[-*+]|\d{1,3}[.)]|#{1,6}) +(?=\S)")
# Such as os.Path, sys._base, ../bin and println!("hi").
_IN_A_NAME = re.compile(r"\.[^\W_]|[.?!][!-~]{0,3}[a-zA-Z0-9]")
_SHORTEST_WRAPPED_LINE = 40
_PLACES_TO_CUT = (("\n",), (". ", "? ", "! "), ("; ", "；", " | "), (", ", "，", "、"), (" ",))


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> list[Span]:
    """Offsets in order, which cover all of the text but the white space between sentences."""
    return [
        piece
        for block in _blocks(text)
        for sentence in _split(text, *block)
        for piece in _cut(text, *sentence)
    ]


def _blocks(text: str) -> Iterator[Span]:
    """Rows, headings and list items end with their line. Wrapped prose does not."""
    start = 0
    for above, below in pairwise(_LINE.finditer(text)):
        if below.start() - above.end() > 1 or not _runs_on(above[0], below[0]):
            yield start, above.end()
            start = above.end()
    yield start, len(text)


def _runs_on(above: str, below: str) -> bool:
    if not above.strip() or not below.strip():
        return False
    if _STARTS_ITEM.match(below) or _ROW_OR_HEADING.search(above):
        return False
    if _LABEL.match(above) and _LABEL.match(below):
        return False
    last_word = above.rsplit(maxsplit=1)[-1]
    return (
        len(above) >= _SHORTEST_WRAPPED_LINE
        or below.lstrip()[0].islower()
        or last_word.endswith((",", "，", "、"))
        or last_word in STOP_WORDS
    )


def _split(text: str, start: int, end: int) -> Iterator[Span]:
    # The splitter takes only valid Unicode. One "?" for each lone surrogate keeps the offsets.
    block = text[start:end].encode(errors="replace").decode()
    at = 0
    for boundary in sentencex.get_sentence_boundaries("en", block):
        stop = boundary["end_index"]
        # The "1." of a list belongs to the item after it.
        bare = stop - at <= MAX_SENTENCE_CHARS and _BARE_MARKER.fullmatch(block[at:stop].strip())
        if stop > at and not (bare or _IN_A_NAME.match(block, stop - 1)):
            yield start + at, start + stop
            at = stop
    yield start + at, end


def _cut(text: str, start: int, end: int) -> Iterator[Span]:
    while True:
        while start < end and text[start].isspace():
            start += 1
        if start == end:
            return
        stop = end if end - start <= MAX_SENTENCE_CHARS else _best_cut(text, start)
        yield start, start + len(text[start:stop].rstrip())
        start = stop


def _best_cut(text: str, start: int) -> int:
    earliest, latest = start + MAX_SENTENCE_CHARS // 4, start + MAX_SENTENCE_CHARS
    for marks in _PLACES_TO_CUT:
        found = max(text.rfind(mark, earliest, latest) for mark in marks)
        if found > 0:
            return found + 1
    return latest


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    """A stretch of one source that has one place: a page, a section, or all of a short item."""

    source: str  # A document's name, or a URL.
    text: str
    where: str = ""
    title: str = ""
    url: str | None = None
    dated: str = ""  # For display.
    origin: int | None = None  # The id of the stored thing that it was taken from.
    code: tuple[Span, ...] = ()  # Where its text is code, which is shown as it was written.
    headings: tuple[str, ...] = ()  # Those that it stands under, outermost first.
    author: str = ""  # The key of the person who said it, so that `forget me` follows it.
    part: tuple[int, ...] = ()  # (2, 5) for the second of a page's five passages.
    links: tuple[Link, ...] = ()  # Only for a model that may be asked for an address.

    @property
    def heading(self) -> str:
        return ", ".join(filter(None, (self.title or self.source, self.where)))


@dataclass(frozen=True, slots=True)
class Sentence:
    excerpt: Excerpt
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.excerpt.text[self.start : self.end]

    @property
    def is_code(self) -> bool:
        return any(start < self.end and self.start < end for start, end in self.excerpt.code)

    @property
    def unmarked(self) -> "Sentence":
        """To quote it. A list's marker is how the text was set here, and the source may lack it."""
        marker = None if self.is_code else _MARKER.match(self.excerpt.text, self.start, self.end)
        return Sentence(self.excerpt, marker.end(), self.end) if marker else self


def whole(excerpt: Excerpt) -> Sentence:
    return Sentence(excerpt, 0, len(excerpt.text))


def sentences_of(excerpt: Excerpt) -> list[Sentence]:
    return [Sentence(excerpt, start, end) for start, end in sentence_spans(excerpt.text)]
