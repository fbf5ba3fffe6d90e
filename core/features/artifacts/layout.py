"""A Document as every format sets it: cleaned, with its quotes and its source list written out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.base.chat.layout import markdown
from core.base.chat.layout.tidy import tidy_text, web_address, words
from core.base.chat.message import CodeBlock, Message, Span, Text, text, with_code
from core.base.outside.exports import (
    Block,
    Bullets,
    Cited,
    Document,
    Heading,
    Paragraph,
    Prose,
    Quote,
    Source,
    Statement,
    Table,
    statement,
)
from core.base.text.plain import clean, one_line

REMOVED = "This source was removed."

_OPENINGS = {"title": "# ", "heading": "## ", "subheading": "### ", "closing": "---\n\n"}
# Code and links are passed over. Elsewhere GitHub would make a link of any bare address.
_BARE_ADDRESS = re.compile(
    r"\\.|(`+).*?(?<!`)\1(?!`)|\[(?:\\.|[^\]\\])*\]\([^)]*\)|(?P<mark>:(?=//)|(?<=www)\.)",
    re.IGNORECASE,
)

_LONGEST_WORD = 20  # characters; a longer one is broken
_PADDING = 3


@dataclass(frozen=True, slots=True)
class Phrase:
    """Words on one line, whose links are http(s) and honest, and the markers that follow them."""

    spans: Text
    cites: tuple[int, ...] = ()  # Each is in the source list.


Line = tuple[Phrase, ...]


@dataclass(frozen=True, slots=True)
class TextPart:
    """It has one line, except a list, and a quote or code, whose second line names its source."""

    kind: Literal[
        "title", "subtitle", "heading", "subheading", "plain", "lead", "note", "bullets",
        "numbered", "quote", "code", "source", "origin", "closing",
    ]  # fmt: skip
    lines: tuple[Line, ...]
    first: int = 1  # Of numbered lines.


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


Piece = TextPart | Grid | Reference


def lay_out(document: Document, *, on_paper: bool = True) -> list[Piece]:
    """Nothing that it gives is empty. Paper shows no link, so there an address is written out."""
    layout = _Layout(document)
    pieces = (
        TextPart("title", (_line(document.title),)),
        TextPart("subtitle", (_line(document.subtitle),)),
        *map(layout.piece, document.blocks),
        TextPart("heading", (_line(document.sources_heading * bool(document.sources)),)),
        *(_by_source(document, on_paper) if document.quotes_heading else _by_quote(document)),
        TextPart("closing", (_line(document.closing),)),
    )
    return [each for each in pieces if each and (not isinstance(each, TextPart) or any(each.lines))]


def widths(grid: Grid) -> list[float]:
    """Shares of the page. A column fits its longest word, and grows slowly with its text."""
    needs = [max(map(_need, column)) + _PADDING for column in zip(*grid.rows, strict=True)]
    return [need / sum(needs) for need in needs]


class _Layout:
    def __init__(self, document: Document) -> None:
        self._cited, self._marks = document.cited(), document.marks()

    def piece(self, block: Block) -> Piece | None:
        match block:
            case Heading():
                return TextPart(
                    "heading" if block.level == 1 else "subheading", (_line(block.text),)
                )
            case Paragraph(look="code"):
                return self._code(block.prose[0])
            case Paragraph():
                return TextPart(block.look, (self._prose(block.prose),))
            case Bullets():
                items = tuple(filter(None, map(self._prose, block.items)))
                return TextPart("numbered" if block.numbered else "bullets", items, block.first)
            case Table():
                return self._grid(block)
            case Quote():
                return self._quote(*self._cited[block.n]) if block.n in self._cited else None

    def _prose(self, prose: Prose) -> Line:
        """Sentences in a row that have the same marks show them once, at their end."""
        marks = [sorted({self._marks[n] for n in s.cites if n in self._marks}) for s in prose]
        phrases = (
            Phrase(_spans(*said.text), () if marks[at + 1 : at + 2] == [own] else tuple(own))
            for at, (said, own) in enumerate(zip(prose, marks, strict=True))
        )
        return tuple(phrase for phrase in phrases if phrase.spans or phrase.cites)

    def _grid(self, table: Table) -> Grid | None:
        rows = [tuple(map(_line, table.header))]
        rows += [tuple(map(self._prose, row)) for row in table.rows]
        width = max(map(len, rows))
        return Grid(tuple(row + ((),) * (width - len(row)) for row in rows)) if width else None

    def _code(self, said: Statement) -> TextPart:
        sources = dict.fromkeys(self._cited[n][0] for n in said.cites if n in self._cited)
        names = [piece for each in sources for piece in ("— ", _named(each, "plain"), " ")]
        lines = Phrase((Span(clean(words(said.text))),))
        return TextPart("code", ((lines,), self._prose((statement(*names, cites=said.cites),))))

    def _quote(self, source: Source, cited: Cited) -> TextPart:
        mark = (self._marks[cited.n],)
        if source.removed:
            return TextPart("note", ((Phrase(_spans(REMOVED), mark),),))
        origin = _spans("— ", _named(source, "plain"), f", {cited.where}" * bool(cited.where))
        return TextPart("quote", (_line(cited.quote), (Phrase(origin, mark),)))


def _line(*pieces: str | Span) -> Line:
    spans = _spans(*pieces)
    return (Phrase(spans),) if spans else ()


def _spans(*pieces: str | Span) -> Text:
    spans = tidy_text(tuple(Span(span.text, span.style, span.url) for span in text(*pieces)))
    return tuple(Span(re.sub(r"\s+", " ", span.text), span.style, span.url) for span in spans)


def _named(source: Source, style: Literal["plain", "bold"]) -> Span:
    return Span(one_line(source.title) or source.name, style, source.url)


def _by_quote(document: Document) -> Iterator[Piece]:
    for source in document.sources:
        if source.removed:
            yield TextPart("source", (_line(Span("Removed source", "bold")),))
            yield from (Reference(cited.n, _line(REMOVED)) for cited in source.quotes)
        else:
            yield TextPart("source", (_line(_named(source, "bold")),))
            yield TextPart("origin", (_line(*_facts(source)[1:]),))
            yield from (Reference(cited.n, _line(_quoted(cited))) for cited in source.quotes)


def _by_source(document: Document, on_paper: bool) -> Iterator[Piece]:
    numbered = list(enumerate(document.sources, start=1))
    for n, source in numbered:
        named = _line(_named(source, "bold"), *_facts(source, on_paper))
        yield Reference(n, _line(REMOVED) if source.removed else named)
    yield TextPart("heading", (_line(document.quotes_heading),))
    code = [b for b in document.blocks if isinstance(b, Paragraph) and b.look == "code"]
    shown = {n for block in code for said in block.prose for n in said.cites}
    for n, source in numbered:
        if not source.removed and (quotes := [q for q in source.quotes if q.n not in shown]):
            yield TextPart("note", (_line(Span(f"Source {n}", "bold")),))
            yield TextPart("bullets", tuple(_line(*with_code(_quoted(q))) for q in quotes))


def _facts(source: Source, on_paper: bool = True) -> list[Span]:
    """Each after a dot."""
    name, url = _named(source, "plain").text, web_address(source.url)
    facts = (
        Span("" if source.name in (source.url, name) else source.name),
        Span(source.dated),
        Span(source.remark),
        Span(url if on_paper and url and name != source.url else "", url=url),
    )
    return [piece for fact in facts if fact.text.strip() for piece in (Span(" · "), fact)]


def _quoted(cited: Cited) -> str:
    return f"“{one_line(cited.quote)}”" + f" ({cited.where})" * bool(cited.where)


def _need(cell: Line) -> float:
    shown = " ".join(f"{words(phrase.spans)} {'[n]' * len(phrase.cites)}" for phrase in cell)
    longest = min(max(map(len, shown.split()), default=0), _LONGEST_WORD)
    return max(longest, float(min(len(shown), 300) ** 0.7))


# Markdown is CommonMark, with GitHub's tables.


def to_markdown(document: Document) -> str:
    written: list[str] = []
    previous = ""
    for piece in lay_out(document, on_paper=False):
        gap = "\n" if piece.kind == previous == "reference" else "\n\n"
        written += [gap, _piece(piece)]
        previous = piece.kind
    return "".join(written[1:]) + "\n"


def _piece(piece: Piece) -> str:
    match piece:
        case Reference():
            return f"- [{piece.n}] {_markdown_line(piece.line)}"
        case Grid():
            rows = [[_cell(cell) for cell in row] for row in piece.rows]
            rows.insert(1, ["---"] * len(rows[0]))
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case TextPart(kind="bullets"):
            return "\n".join(f"- {_markdown_line(line)}" for line in piece.lines)
        case TextPart(kind="numbered"):
            return "\n".join(
                f"{n}. {_markdown_line(line)}" for n, line in enumerate(piece.lines, piece.first)
            )
        case TextPart(kind="quote"):
            return "\n>\n".join(f"> {_markdown_line(line)}" for line in piece.lines)
        case TextPart(kind="code", lines=((code,), origin)):
            return f"{_fenced(words(code.spans))}\n\n{_markdown_line(origin)}"
        case TextPart():
            return _OPENINGS.get(piece.kind, "") + _markdown_line(piece.lines[0])


def _fenced(code: str) -> str:
    return markdown.to_markdown(Message(blocks=(CodeBlock(code),))).rstrip()


def _markdown_line(line: Line) -> str:
    return " ".join(map(_markdown_phrase, line))


def _markdown_phrase(phrase: Phrase) -> str:
    words = _BARE_ADDRESS.sub(
        lambda m: "\\" * bool(m["mark"]) + m[0], markdown.inline(phrase.spans)
    )
    return f"{words} {''.join(f'[{n}]' for n in phrase.cites)}".strip()


def _cell(line: Line) -> str:
    # Text comes with its bars escaped, but code does not, and a bar ends a cell even there.
    return re.sub(r"(?<!\\)\|", r"\\|", _markdown_line(line))
