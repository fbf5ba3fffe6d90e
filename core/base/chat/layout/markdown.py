"""A Message as a Markdown document (CommonMark, with GitHub's tables)."""

import re
import string

from core.base.chat.layout.tidy import by_line, labelled, tidy
from core.base.chat.message import (
    Block,
    Bullets,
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

_MARKUP = re.compile(
    r"[\\`*\[\]<|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|!\Z"
    r"|^[#>+=:-]|#$",  # What opens a block, and what closes a heading.
    re.MULTILINE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?!\S)", re.MULTILINE)
_EMPHASIS = {"bold": "**", "italic": "*"}


def to_markdown(message: Message) -> str:
    """Buttons and files are left out."""
    blocks = tidy(message.blocks)
    return "\n\n".join(_block(block, first=n == 0) for n, block in enumerate(blocks)) + "\n"


def _block(block: Block, first: bool) -> str:
    match block:
        case Title():
            return ("# " if first else "## ") + inline((Span(block.text, url=block.url),))
        case Paragraph() | Footnote():
            return inline(block.text)
        case Field():
            return inline(labelled(block))
        case Bullets():
            return "\n".join(
                mark + inline(item).replace("\n", "\n" + " " * len(mark))
                for mark, item in block.marked("-")
            )
        case Quote():
            source = (Span("\n\n— "), *block.source) if block.source else ()
            return "> " + inline((Span(block.text), *source)).replace("\n", "\n> ")
        case CodeBlock():
            fence = _backticks(block.text, least=3)
            return f"{fence}{block.language}\n{block.text}\n{fence}"
        case Table():
            rows = [[_escape(cell) for cell in row] for row in (block.header, *block.rows)]
            rows.insert(1, ["---"] * len(block.header))
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def inline(text: Text) -> str:
    spans = list(by_line(text))
    written = [""]
    for span, following in zip(spans, [*spans[1:], Span("")], strict=True):
        written.append(_span(span, written[-1][-1:], following.text[:1]))
    # Indented lines would become code, and single line breaks would be lost.
    lines = "\n".join(line.strip() for line in "".join(written).split("\n"))
    return re.sub(r"(?<=.)\n(?=.)", "  \n", lines)


def _span(span: Span, before: str, after: str) -> str:
    if span.url:
        label = _span(Span(span.text, span.style), "[", "]")
        return f"[{label}]({re.sub(r'&(?=#?[A-Za-z0-9]+;)', '&amp;', span.url)})"
    if span.style == "code" and before != "`":
        fence, space = _backticks(span.text, least=1), " " * ("`" in span.text)
        return f"{fence}{space}{span.text}{space}{fence}"
    # Where Markdown would print the stars instead of reading them, the emphasis is given up.
    holds = before != "*" and _flanks(span.text[0], before) and _flanks(span.text[-1], after)
    stars = _EMPHASIS.get(span.style, "") if holds else ""
    return f"{stars}{_escape(span.text)}{stars}"


def _flanks(inside: str, outside: str) -> bool:
    return inside.isalnum() or outside in string.punctuation + " \t\n"


def _escape(text: str) -> str:
    text = re.sub(r"(?<=\n)[^\S\n]+", "", text)
    indent, rest = text[: len(text) - len(text.lstrip())], text.lstrip()
    return indent + _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", rest))


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
