"""Messages in a terminal: wrapped and coloured on a screen, plain and unwrapped in a pipe.

Strings reach rich only as Text, which it never reads as markup.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text as Line

from core.base.chat.layout.tidy import as_list, labelled, tidy
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    CodeBlock,
    Field,
    Footnote,
    Message,
    Paragraph,
    Quote,
    Span,
    Table,
    Text,
    Title,
)
from core.base.text.plain import one_line

_WIDEST = 100  # Longer lines are hard to follow.
_WIDEST_PIPED_TABLE = 160
_FRAME = "blue"
_STYLES = {"plain": "", "bold": "bold", "italic": "italic", "code": "cyan"}
_BUTTON_STYLES = {"plain": "bold cyan", "primary": "bold green", "danger": "bold red"}


def show(message: Message, console: Console, numbers: Mapping[str, int] | None = None) -> None:
    """`numbers` maps a button's id to what the reader types. Other buttons are left out."""
    blocks = tidy(message.blocks)
    card = console.is_terminal and any(isinstance(block, Title) for block in blocks[:1])
    width = min(console.width, _WIDEST) - 2 * card if console.is_terminal else None
    lines = list(_Writer(width).lines(blocks))
    if offered := actions(message.buttons, numbers or {}, width):
        lines += [Line(), *offered] if card else offered
    if lines:
        console.print(Line("\n").join(_framed(lines) if card else lines), soft_wrap=True)


def remark(words: str, console: Console) -> None:
    """A line from the chat itself, never broken, since it may hold a path."""
    console.print(Line(one_line(words), "dim"), soft_wrap=True)


def actions(buttons: Sequence[Button], numbers: Mapping[str, int], width: int | None) -> list[Line]:
    lines: list[Line] = []
    for button in buttons:
        if button.id not in numbers:
            continue
        label = one_line(button.label) + "…" * bool(button.form)
        action = Line.assemble(
            (f"({numbers[button.id]})", _BUTTON_STYLES[button.style]), " ", label
        )
        if lines and (width is None or lines[-1].cell_len + 2 + action.cell_len <= width):
            lines[-1] += Line("  ") + action
        else:
            lines.append(action)
    return lines


def _framed(lines: Sequence[Line]) -> list[Line]:
    """Open on the right, so that an address wider than the screen stays in one piece."""
    edges = ["╭ ", *["│ "] * (len(lines) - 2), "╰ "] if len(lines) > 1 else [""]
    return [Line.assemble((edge, _FRAME), line) for edge, line in zip(edges, lines, strict=True)]


class _Writer:
    def __init__(self, width: int | None) -> None:
        self._width = width
        self._addresses: set[str] = set()  # Each is spelled out once in a message.

    def lines(self, blocks: Sequence[Block]) -> Iterator[Line]:
        for before, block in zip([None, *blocks], blocks, strict=False):
            if before and not (isinstance(before, Footnote) and isinstance(block, Footnote)):
                yield Line()
            yield from self._block(block)

    def _block(self, block: Block) -> list[Line]:
        match block:
            case Title():
                address = (Span(block.url, url=block.url),) if block.url else ()
                title = () if block.text == block.url else (Span(block.text, "bold"),)
                named = (Span("  " * bool(title)), Span(block.id, "code")) if block.id else ()
                return [
                    line
                    for row in ((*title, *named), address)
                    if row
                    for line in self._wrapped(row)
                ]
            case Paragraph():
                return self._wrapped(block.text)
            case Field():
                return self._wrapped(labelled(block))
            case Bullets():
                return [
                    line
                    for mark, item in block.marked("•")
                    for line in self._wrapped(item, mark, " " * len(mark))
                ]
            case Quote():
                bar = "▎ " if self._width else "> "
                source = (Span("\n— "), *block.source) if block.source else ()
                return self._wrapped((Span(block.text, "italic"), *source), bar, bar)
            case CodeBlock():
                # Neither wrapped nor indented, so that it can be copied and run.
                return [Line(line, "cyan") for line in block.text.split("\n")]
            case Table():
                return self._grid(block) or self._block(as_list(block))
            case Footnote():
                return self._wrapped(block.text, style="dim")

    def _grid(self, table: Table) -> list[Line] | None:
        rows = [row for row in (table.header, *table.rows) if any(row)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        if sum(widths) + 2 * (len(widths) - 1) > (self._width or _WIDEST_PIPED_TABLE):
            return None
        return [
            Line("  ".join(map(_padded, row, widths)).rstrip(), "bold" * (row is table.header))
            for row in rows
        ]

    def _wrapped(self, text: Text, first: str = "", later: str = "", style: str = "") -> list[Line]:
        whole = Line(style=style)
        for span in text:
            whole.append(self._span(span))
        whole.expand_tabs(4)
        lines = list(whole.split("\n", allow_blank=True))
        if self._width:
            room = max(self._width - len(first), 8)
            lines = [part for line in lines for part in line.divide(_breaks(line.plain, room))]
        for line in lines:
            line.rstrip()
        return [Line.assemble((later if n else first, "dim"), line) for n, line in enumerate(lines)]

    def _span(self, span: Span) -> Line:
        line = Line(span.text, _STYLES[span.style])
        if not span.url:
            return line
        if span.text == span.url:
            line.stylize("underline blue")
        elif span.url not in self._addresses:
            line = Line.assemble(line, (f" <{span.url}>", "dim"))
        self._addresses.add(span.url)
        return line


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - cell_len(cell))


def _breaks(line: str, width: int) -> list[int]:
    """Where to start new lines: between words, and inside a long one unless it is an address."""
    breaks, used = [], 0
    for found in re.finditer(r"\s*\S+\s*", line):
        word, at = found[0], found.start()
        long = cell_len(word.rstrip()) > width and "://" not in word
        for piece in chop_cells(word, width) if long else [word]:
            if used and piece.strip() and used + cell_len(piece.rstrip()) > width:
                breaks.append(at)
                used = 0
            used += cell_len(piece)
            at += len(piece)
    return breaks
