"""What every renderer may take for granted: no control codes, honest links, nothing empty."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import groupby
from operator import attrgetter
from urllib.parse import quote, unquote, urlsplit

from core.base.chat.message import (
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
    bold,
    paragraph,
)
from core.base.text.links import host_of
from core.base.text.plain import clean, one_line

_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?|[0-9a-f:]+")
_ADDRESS = re.compile(
    r"(?<![\w.-])(?P<scheme>\w+://)?"
    r"(?P<host>(?:[\w-]+\.)+(?P<ending>[^\W\d_]{2,})|\d{1,3}(?:\.\d{1,3}){3})"
    r"(?::\d+)?(?P<path>/\S*)?"
)
# "Node.js" and "budget.pdf" are names that nobody takes for a site.
_FILE_ENDINGS = re.compile(r"c?js|ts|py|rs|md|cpp|txt|pdf|csv|jsonl?|html?|(?:doc|ppt|xls)x?|ya?ml")
_look = attrgetter(*(field.name for field in fields(Span)[1:]))  # All but its text.


def tidy(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in map(_tidy_block, blocks) if block and plain(block).strip()]


def words(text: Text) -> str:
    return "".join(span.text for span in text)


def plain(block: Block) -> str:
    """The block's words with no styling."""
    match block:
        case Title() | CodeBlock():
            return block.text
        case Paragraph() | Footnote():
            return words(block.text)
        case Field():
            return f"{block.label}: {words(block.text)}"
        case Bullets():
            return "\n".join(mark + words(item) for mark, item in block.marked("•"))
        case Quote():
            return f"“{block.text}” {words(block.source)}".rstrip()
        case Table():
            return "\n".join("  ".join(row) for row in (block.header, *block.rows))


def spans_of(block: Block) -> Text:
    match block:
        case Paragraph() | Footnote() | Field():
            return block.text
        case Bullets():
            return tuple(span for item in block.items for span in item)
        case Quote():
            return block.source
    return ()


def labelled(field: Field) -> Text:
    return (bold(field.label), Span("\n"), *field.text)


def attributed(quote: Quote) -> Text:
    return (Span(quote.text), Span("\n— "), *quote.source) if quote.source else (Span(quote.text),)


def as_list(table: Table) -> Bullets | Paragraph:
    """One item for each row, with every value beside its column's name."""
    if not table.rows:
        return paragraph(bold(" · ".join(filter(None, table.header))))
    return Bullets(tuple(_item(table.header, row) for row in table.rows))


def _item(header: tuple[str, ...], row: tuple[str, ...]) -> Text:
    named = [
        (f"{name}: " * bool(name), cell) for name, cell in zip(header, row, strict=True) if cell
    ]
    (name, first), *others = named
    spans = (Span(name), bold(first), Span("".join(f"\n{name}{cell}" for name, cell in others)))
    return tuple(span for span in spans if span.text)


def trimmed(text: Iterable[Span]) -> Text:
    """Without the blank space at either end."""
    spans = list(text)
    filled = [n for n, span in enumerate(spans) if span.text.strip()]
    if not filled:
        return ()
    spans = spans[filled[0] : filled[-1] + 1]
    spans[0] = replace(spans[0], text=spans[0].text.lstrip())
    spans[-1] = replace(spans[-1], text=spans[-1].text.rstrip())
    return tuple(spans)


def by_line(text: Text) -> Iterator[Span]:
    """The same text with no style over a line break or outer space, which markup cannot express."""
    for span in text:
        if span == Span(span.text):
            yield span
            continue
        for n, piece in enumerate(re.split(r"(\S(?:.*\S)?)", span.text)):
            if piece:
                yield replace(span, text=piece) if n % 2 else Span(piece)


def file_name(name: str) -> str:
    """A name that is one ordinary, visible file on any system."""
    name = re.sub(r'[<>:"|?*]', "_", re.split(r"[/\\]", one_line(name))[-1]).strip(". ")
    stem, dot, ending = name.rpartition(".")
    if not dot or len(ending) > 10:
        stem, dot, ending = name, "", ""
    return (stem.encode()[:120].decode(errors="ignore") or "file") + dot + ending


# Which addresses become links, and when a link must say where it leads.


def web_address(url: str | None) -> str | None:
    """The address in ASCII with nothing that could end a link, or None unless it is http(s)."""
    try:
        parts = urlsplit((url or "").strip())
        host = (parts.hostname or "").encode("idna").decode()
        port = f":{parts.port}" if parts.port else ""
        rest = parts._replace(scheme="", netloc="x").geturl().removeprefix("//x")
        rest = quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest), safe="%/?#:@!$&'+,;=")
    except ValueError:
        return None
    # A user name is refused because https://bank.example@evil.example reads as the bank.
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or not _HOST.fullmatch(host):
        return None
    path, mark, fragment = rest.partition("#")
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}{port}{path}{mark}{fragment.replace('#', '%23')}"


def true_target(label: str, url: str) -> str | None:
    """What to show beside a label that reads as some other address. None for an honest label."""
    seen = "".join(
        c for c in unicodedata.normalize("NFKC", label) if c.isprintable() or c.isspace()
    )
    for found in _ADDRESS.finditer(seen.lower()):
        host, path = found["host"].removeprefix("www."), found["path"] or ""
        if not (found["scheme"] or path) and _FILE_ENDINGS.fullmatch(found["ending"] or ""):
            continue
        if not f".{host_of(url)}".endswith(f".{host}"):
            return host_of(url)
        target = url.split("/", 3)[3:]
        if not unquote("".join(target)).lower().startswith(unquote(path[1:]).rstrip("….,;:)/")):
            return url.partition("://")[2]
    return None


def _tidy_block(block: Block) -> Block | None:
    match block:
        case Title():
            return replace(_tidy_title(one_line(block.text), web_address(block.url)), id=block.id)
        case Paragraph() | Footnote():
            return replace(block, text=tidy_text(block.text))
        case Field():
            label, text = one_line(block.label), tidy_text(block.text)
            return Field(label, text) if label and text else Paragraph(text or (bold(label),))
        case Bullets():
            return replace(block, items=tuple(filter(None, map(tidy_text, block.items))))
        case Quote():
            quoted, source = clean(block.text).strip(), tidy_text(block.source)
            return Quote(quoted, source) if quoted else Footnote(source)
        case CodeBlock():
            known = re.fullmatch(r"[A-Za-z0-9+#.-]{1,20}", block.language)
            return CodeBlock(clean(block.text).strip("\n"), block.language if known else "")
        case Table():
            return _tidy_table(block)


def _tidy_title(title: str, url: str | None) -> Title:
    target = url and true_target(title, url)
    return Title(f"{title} ({target})" if target else title or url or "", url)


def _tidy_table(table: Table) -> Table:
    width = max(map(len, (table.header, *table.rows)))
    header, *rows = (
        (*map(one_line, row), *[""] * (width - len(row))) for row in (table.header, *table.rows)
    )
    return Table(header, tuple(filter(any, rows)))


def tidy_text(text: Text) -> Text:
    spans = (piece for span in text for piece in _tidy_span(span) if piece.text)
    # Joined, so that markup spread over neighbouring spans is seen by whatever escapes it.
    return trimmed(
        Span("".join(span.text for span in run), *look) for look, run in groupby(spans, _look)
    )


def _tidy_span(span: Span) -> Text:
    if mentioned := span.person or span.group:
        return (replace(span, text=one_line(span.text) or one_line(mentioned), url=None),)
    url = web_address(span.url)
    if not url:
        return (Span(clean(span.text), span.style),)
    label = one_line(span.text) or url
    target = true_target(label, url)
    shown = (
        (Span(label, span.style), Span(" ("), Span(target, url=url), Span(")"))
        if target
        else (Span(label, span.style, url),)
    )
    before, after = (Span(" " * end.isspace()) for end in (span.text[:1], span.text[-1:]))
    return (before, *shown, after)
