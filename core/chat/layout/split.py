"""Cutting a block that is too large into blocks that fit, where a reader would pause."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import regex

from core.chat.layout.tables import for_phone
from core.chat.layout.tidy import labelled, trimmed, words
from core.chat.message import (
    Block,
    Bullets,
    CodeBlock,
    Field,
    Footnote,
    Paragraph,
    Quote,
    Span,
    Table,
    Text,
    Title,
)
from core.text.plain import one_line

Piece = Title | Paragraph | Field | Bullets | Quote | CodeBlock | Footnote

_GRAPHEME = regex.compile(r"\X")
_PAUSES = (
    regex.compile(r"\n\s*\n"),
    regex.compile(r"\n"),
    regex.compile(r"[.!?…][\"'”’)\]]*(?: ?\[\d+\])* +(?![\p{Ll}\[])|[。！？][」』”）]*"),
    regex.compile(r"\s+|[、，；]"),
)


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
        piece = for_phone(block) if isinstance(block, Table) else block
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
                yield from self._cut_list(piece.items)
            case Quote():
                yield from self._cut((Span(piece.text),), lambda text: Quote(words(text).strip()))
                yield from self._cut(piece.source, lambda text: Footnote(trimmed(text)))
            case CodeBlock(language=language):
                yield from self._cut(
                    (Span(piece.text),), lambda text: CodeBlock(words(text).strip("\n"), language)
                )

    def _fits(self, piece: Piece) -> bool:
        return self.size(piece) <= self.limit

    def _cut_list(self, items: tuple[Text, ...]) -> Iterator[Piece]:
        while items:
            counts = range(1, min(len(items), self.limit) + 1)
            taken = bisect_right(counts, self.limit, key=lambda n: self.size(Bullets(items[:n])))
            if taken:
                yield Bullets(items[:taken])
            else:
                yield from self._cut((Span("• "), *items[0]), _paragraph)
            items = items[taken or 1 :]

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
