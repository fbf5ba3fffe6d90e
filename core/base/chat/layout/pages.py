"""Packing a Message into the few platform messages that carry it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, islice

import regex

from core.base.chat.layout.markdown import to_markdown
from core.base.chat.layout.tidy import as_list, file_name, labelled, tidy, trimmed, words
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    CodeBlock,
    Field,
    File,
    Footnote,
    Message,
    Paragraph,
    Quote,
    Span,
    Table,
    Text,
    Title,
    footnote,
    paragraph,
)
from core.base.text.plain import one_line

PHONE_COLUMNS = 34
GRID_ROWS = 20  # More would scroll the header out of sight.

Piece = Title | Paragraph | Field | Bullets | Quote | CodeBlock | Footnote

_GRAPHEME = regex.compile(r"\X")
_PAUSES = (
    regex.compile(r"\n\s*\n"),
    regex.compile(r"\n"),
    regex.compile(r"[.!?…][\"'”’)\]]*(?: ?\[\d+\])* +(?![\p{Ll}\[])|[。！？][」』”）]*"),
    regex.compile(r"\s+|[、，；]"),
)

BUTTONS_PER_PAGE = 25  # On both Slack and Discord.
LEAD_SIZE = 900
SMALLEST_PAGE = 200  # Squeezing stops here: a part this small was not refused for its size.


@dataclass(frozen=True, slots=True, kw_only=True)
class Measure:
    size: Callable[[Piece], int]  # As the platform counts it, markup included.
    block_limit: int
    page_limit: int
    blocks_per_page: int
    most_pages: int = 3
    attached: str = "The whole text is in the attached file."

    def squeezed(self, steps: int) -> "Measure":
        return replace(
            self,
            block_limit=max(self.block_limit >> steps, SMALLEST_PAGE),
            page_limit=max(self.page_limit >> steps, SMALLEST_PAGE),
            blocks_per_page=max(self.blocks_per_page >> steps, 2),
        )


@dataclass(frozen=True, slots=True)
class Page:
    blocks: tuple[Piece, ...] = ()
    buttons: tuple[Button, ...] = ()


def lay_out(message: Message, measure: Measure) -> tuple[list[Page], list[File]]:
    """The pages, with the buttons on the last, and the files that go with them."""
    # Platforms refuse an empty file and an empty message.
    empty = [footnote(f"{file.name} is empty.") for file in message.files if not file.content]
    files = [File(file_name(file.name), file.content) for file in message.files if file.content]
    blocks = tidy((*message.blocks, *empty))
    if not (blocks or files or message.buttons):
        blocks = [paragraph("Nothing to show.")]

    pages = list(islice(_pack(blocks, measure), measure.most_pages + 1))
    if len(pages) > measure.most_pages:
        pages = [_lead(blocks, measure)]
        files.insert(0, File(_name_for(blocks[0]), to_markdown(message).encode()))
    return _with_buttons(pages, message.buttons), files


def _pack(blocks: Sequence[Block], measure: Measure) -> Iterator[Page]:
    size_of = lru_cache(1)(measure.size)  # A block that fits was measured a moment ago.
    splitter = Splitter(size_of, min(measure.block_limit, measure.page_limit))
    page: list[Piece] = []
    room = measure.page_limit
    for piece in (piece for block in blocks for piece in splitter.split(block)):
        size = size_of(piece)
        if page and (size > room or len(page) == measure.blocks_per_page):
            # A heading goes over with what it heads.
            heading = page[-1] if len(page) > 1 and isinstance(page[-1], Title) else None
            moved = (
                [heading] if heading and measure.size(heading) + size <= measure.page_limit else []
            )
            yield Page(tuple(page[: len(page) - len(moved)]))
            page, room = [*moved], measure.page_limit - sum(map(measure.size, moved))
        page.append(piece)
        room -= size
    if page:
        yield Page(tuple(page))


def _lead(blocks: Sequence[Block], measure: Measure) -> Page:
    notice = footnote(measure.attached)
    room = min(LEAD_SIZE, measure.page_limit - measure.size(notice))
    short = replace(
        measure,
        block_limit=room * 2 // 3,  # Leaves room for a title above a long first paragraph.
        page_limit=room,
        blocks_per_page=min(measure.blocks_per_page - 1, 6),
    )
    return Page((*next(_pack(blocks, short)).blocks, notice))


def _name_for(first: Block) -> str:
    title = first.text if isinstance(first, Title) else ""
    return file_name(("-".join(re.findall(r"\w+", title.lower())[:8]) or "message") + ".md")


def _with_buttons(pages: list[Page], buttons: tuple[Button, ...]) -> list[Page]:
    if not buttons:
        return pages
    *earlier, last = pages or [Page()]
    first, *others = (
        buttons[n : n + BUTTONS_PER_PAGE] for n in range(0, len(buttons), BUTTONS_PER_PAGE)
    )
    return [*earlier, Page(last.blocks, first), *(Page((), more) for more in others)]


# Cutting a block that is too large into blocks that fit, where a reader would pause.


def utf16_length(text: str) -> int:
    """Most emoji count as two. A platform that counts them as one accepts the same text."""
    return len(text.encode("utf-16-le")) // 2


def clip(text: str, limit: int, length: Callable[[str], int] = utf16_length) -> str:
    """One line within `limit`, for a place that cannot go on elsewhere, such as a button."""
    text = one_line(text)
    if length(text) <= limit:
        return text
    ends = [found.end() for found in _GRAPHEME.finditer(text[: limit + 1])]
    kept = bisect_right(ends, limit, key=lambda end: length(text[:end] + "…"))
    return text[: ends[kept - 1] if kept else 0].rstrip() + "…"


@dataclass(frozen=True, slots=True)
class Splitter:
    size: Callable[[Piece], int]  # As the platform counts it, markup included.
    limit: int

    def split(self, block: Block) -> Iterator[Piece]:
        piece = _for_phone(block) if isinstance(block, Table) else block
        if self._fits(piece):
            yield piece
            return
        match piece:
            case Title():
                yield from self._cut((Span(piece.text, "bold", piece.url),), _paragraph)
            case Paragraph():
                yield from self._cut(piece.text, _paragraph)
            case Field():
                yield from self._cut(labelled(piece), _paragraph)
            case Footnote():
                yield from self._cut(piece.text, lambda text: Footnote(trimmed(text)))
            case Bullets():
                yield from self._cut_list(piece)
            case Quote():
                yield from self._cut((Span(piece.text),), lambda text: Quote(words(text).strip()))
                yield from self._cut(piece.source, lambda text: Footnote(trimmed(text)))
            case CodeBlock(language=language):
                yield from self._cut(
                    (Span(piece.text),), lambda text: CodeBlock(words(text).strip("\n"), language)
                )

    def _fits(self, piece: Piece) -> bool:
        return self.size(piece) <= self.limit

    def _cut_list(self, whole: Bullets) -> Iterator[Piece]:
        at = 0

        def following(n: int) -> Bullets:
            return Bullets(whole.items[at : at + n], whole.start and whole.start + at)

        while at < len(whole.items):
            counts = range(1, min(len(whole.items) - at, self.limit) + 1)
            taken = bisect_right(counts, self.limit, key=lambda n: self.size(following(n)))
            if taken:
                yield following(taken)
            else:
                ((mark, item),) = following(1).marked("•")
                yield from self._cut((Span(mark), *item), _paragraph)
            at += taken or 1

    def _cut(self, text: Text, wrap: Callable[[Text], Piece]) -> Iterator[Piece]:
        run = _Run(
            tuple(
                _unlinked(span) if _is_whole(span) and not self._fits(wrap((span,))) else span
                for span in text
            )
        )
        start = 0
        while start < len(run.words):
            end = self._end(run, start, wrap)
            if run.words[start:end].strip():
                yield wrap(run.between(start, end))
            start = end

    def _end(self, run: "_Run", start: int, wrap: Callable[[Text], Piece]) -> int:
        def too_large(end: int) -> bool:
            return not self._fits(wrap(run.between(start, end)))

        ends = range(start + 1, min(start + self.limit, len(run.words)) + 1)
        furthest = start + bisect_left(ends, True, key=too_large)
        pauses = (end for end in run.pauses(start, furthest) if not too_large(end))
        return next(pauses, None) or run.first_end(start)


class _Run:
    """Spans, addressed by offsets into their words."""

    def __init__(self, spans: Text) -> None:
        self.spans = spans
        self.words = words(spans)
        self.starts = [0, *accumulate(len(span.text) for span in spans)]

    def between(self, start: int, end: int) -> Text:
        return tuple(
            replace(self.spans[n], text=self.words[max(start, at) : min(end, self.starts[n + 1])])
            for n in range(self._span_at(start), self._span_at(end - 1) + 1)
            for at in [self.starts[n]]
        )

    def pauses(self, start: int, furthest: int) -> Iterator[int]:
        """The places to stop, best first. None is inside a link."""
        if furthest == len(self.words):
            yield furthest
        ends = [found.end() for found in _GRAPHEME.finditer(self.words, start, furthest + 1)]
        allowed = {end for end in ends if end <= furthest and not self._inside_whole(end)}
        worthwhile = start + (furthest - start) // 3
        for pause in _PAUSES:
            found = {match.end() for match in pause.finditer(self.words, worthwhile, furthest)}
            yield from sorted(found & allowed, reverse=True)
        yield from sorted(allowed, reverse=True)
        # One letter under thousands of accents is larger than a message.
        yield from (end for end in range(furthest, start, -1) if not self._inside_whole(end))

    def first_end(self, start: int) -> int:
        n = self._span_at(start)
        return self.starts[n + 1] if _is_whole(self.spans[n]) else start + 1

    def _span_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def _inside_whole(self, offset: int) -> bool:
        n = self._span_at(offset)
        return offset != self.starts[n] and _is_whole(self.spans[n])


def _paragraph(text: Text) -> Paragraph:
    return Paragraph(trimmed(text))


def _is_whole(span: Span) -> bool:
    return bool(span.url or span.person or span.group)


def _unlinked(span: Span) -> Span:
    address = f" ({span.url})" if span.url and span.url != span.text else ""
    return Span(span.text + address, span.style)


# Tables for platforms that have none, readable on a phone.


def _for_phone(table: Table) -> CodeBlock | Bullets | Paragraph:
    """A grid when it is small enough not to wrap. Only ASCII lines up in every font."""
    rows = [row for row in (table.header, *table.rows) if any(row)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    small = len(table.rows) <= GRID_ROWS and sum(widths) + 2 * (len(widths) - 1) <= PHONE_COLUMNS
    if small and all(cell.isascii() for row in rows for cell in row):
        return CodeBlock("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    return as_list(table)
