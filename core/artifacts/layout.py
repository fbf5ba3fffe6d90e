"""A Document as every format sets it: cleaned, with its quotes and its source list written out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.artifacts.document import (
    Block,
    Bullets,
    Cited,
    Document,
    Heading,
    Paragraph,
    Prose,
    Quote,
    Source,
    Table,
)
from core.chat.layout.links import web_address
from core.chat.layout.tidy import tidy_text
from core.chat.message import Span, Text, text
from core.text.plain import one_line

REMOVED = "This source was removed."


@dataclass(frozen=True, slots=True)
class Run:
    """Words on one line, whose links are http(s) and honest, and the markers that follow them."""

    spans: Text
    cites: tuple[int, ...] = ()  # Each is in the source list.


Line = tuple[Run, ...]


@dataclass(frozen=True, slots=True)
class Part:
    """It has one line, except a list, and a quote, whose second line names its source."""

    kind: Literal[
        "title", "subtitle", "heading", "subheading", "plain", "lead", "note", "bullets",
        "numbered", "quote", "source", "origin", "closing",
    ]  # fmt: skip
    lines: tuple[Line, ...]


@dataclass(frozen=True, slots=True)
class Grid:
    rows: tuple[tuple[Line, ...], ...]  # All of one width. The first is the header.
    kind: Literal["grid"] = "grid"


@dataclass(frozen=True, slots=True)
class Reference:
    """Where the markers of this number lead."""

    n: int
    line: Line
    kind: Literal["reference"] = "reference"


Piece = Part | Grid | Reference


def lay_out(document: Document) -> list[Piece]:
    """Nothing that it gives is empty."""
    layout = _Layout(document)
    pieces = (
        Part("title", (_line(document.title),)),
        Part("subtitle", (_line(document.subtitle),)),
        *map(layout.piece, document.blocks),
        Part("heading", (_line(document.sources_heading * bool(document.sources)),)),
        *(piece for source in document.sources for piece in _listed(source)),
        Part("closing", (_line(document.closing),)),
    )
    return [each for each in pieces if each and (not isinstance(each, Part) or any(each.lines))]


class _Layout:
    def __init__(self, document: Document) -> None:
        self._cited = document.cited()

    def piece(self, block: Block) -> Piece | None:
        match block:
            case Heading():
                return Part("heading" if block.level == 1 else "subheading", (_line(block.text),))
            case Paragraph():
                return Part(block.look, (self._prose(block.prose),))
            case Bullets():
                items = tuple(filter(None, map(self._prose, block.items)))
                return Part("numbered" if block.numbered else "bullets", items)
            case Table():
                return self._grid(block)
            case Quote():
                return self._quote(*self._cited[block.n]) if block.n in self._cited else None

    def _prose(self, prose: Prose) -> Line:
        runs = (
            Run(_spans(*said.text), tuple(n for n in said.cites if n in self._cited))
            for said in prose
        )
        return tuple(run for run in runs if run.spans or run.cites)

    def _grid(self, table: Table) -> Grid | None:
        rows = [tuple(map(_line, table.header))]
        rows += [tuple(map(self._prose, row)) for row in table.rows]
        width = max(map(len, rows))
        return Grid(tuple(row + ((),) * (width - len(row)) for row in rows)) if width else None

    def _quote(self, source: Source, cited: Cited) -> Part:
        if source.removed:
            return Part("note", ((Run(_spans(REMOVED), (cited.n,)),),))
        origin = _spans("— ", _named(source, "plain"), f", {cited.where}" * bool(cited.where))
        return Part("quote", (_line(cited.quote), (Run(origin, (cited.n,)),)))


def _listed(source: Source) -> Iterator[Piece]:
    if source.removed:
        yield Part("source", (_line(Span("Removed source", "bold")),))
        yield from (Reference(cited.n, _line(REMOVED)) for cited in source.quotes)
        return
    named, url = _named(source, "bold"), web_address(source.url)
    yield Part("source", (_line(named),))
    facts = (
        Span("" if source.name in (source.url, named.text) else source.name),
        Span(source.dated),
        Span(source.remark),
        Span(url if url and named.text != source.url else "", url=url),  # for readers on paper
    )
    dotted = [piece for fact in facts if fact.text.strip() for piece in (Span(" · "), fact)]
    yield Part("origin", (_line(*dotted[1:]),))
    for cited in source.quotes:
        where = f" ({cited.where})" * bool(cited.where)
        yield Reference(cited.n, _line(f"“{one_line(cited.quote)}”{where}"))


def _named(source: Source, style: Literal["plain", "bold"]) -> Span:
    return Span(one_line(source.title) or source.name, style, source.url)


def _line(*pieces: str | Span) -> Line:
    spans = _spans(*pieces)
    return (Run(spans),) if spans else ()


def _spans(*pieces: str | Span) -> Text:
    spans = tidy_text(tuple(Span(span.text, span.style, span.url) for span in text(*pieces)))
    return tuple(Span(re.sub(r"\s+", " ", span.text), span.style, span.url) for span in spans)
