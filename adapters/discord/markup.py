"""Blocks in Discord's own dialect of Markdown."""

import re

import regex

from core.chat.layout.split import Piece
from core.chat.layout.tidy import attributed, by_line, labelled
from core.chat.message import (
    Bullets,
    CodeBlock,
    Field,
    Footnote,
    Paragraph,
    Quote,
    Span,
    Text,
    Title,
)
from core.text.links import host_of

ZERO_WIDTH = "\u200b"

_MARKUP = re.compile(
    r"[\\*_`\[\]]|<(?! )|(?<=<)[@#]"
    r"|(?<! )[~|]|[~|](?! )"  # Alone between spaces, as in "Title | Site", these mean nothing.
    r"|:(?=//|[\w+-]+:)|(?<=discord)\.(?=gg|com)",  # Bare addresses, :emoji: and invitations.
    re.IGNORECASE,
)
_BLOCK_OPENER = re.compile(r"^[^\S\n]*(?:(?=[#>+-])|\d+(?=\.(?!\S)))", re.MULTILINE)
# Inside a link's label Discord prints backslashes, and gives up the link at an emoji or an address.
_UNFIT_FOR_LABEL = regex.compile(
    r"[\\*~`|\[\]<@\p{Extended_Pictographic}\p{RI}\u20e3]|_.*_|://|:[\w+-]+:"
)
_STARS = {"bold": "**", "italic": "*"}


def block(piece: Piece) -> str:
    match piece:
        case Title():
            return "### " + inline((Span(piece.text, url=piece.url),))
        case Paragraph():
            return inline(piece.text)
        case Field():
            return inline(labelled(piece))
        case Bullets():
            return "\n".join("- " + inline(item).replace("\n", "\n  ") for item in piece.items)
        case Quote():
            return "> " + inline(attributed(piece)).replace("\n", "\n> ")
        case CodeBlock():
            # Discord has no longer fence, so three backticks inside would close this one.
            code = re.sub("(?<=``)(?=`)", ZERO_WIDTH, quiet(piece.text))
            return f"```{piece.language}\n{code}\n```"
        case Footnote():
            lines = inline(piece.text).split("\n")
            return "\n".join(f"-# {line.strip()}" for line in lines if line.strip())


def inline(text: Text) -> str:
    written = [""]
    for marked in map(_span, by_line(text)):
        touching = written[-1].endswith(("*", "`")) and marked.startswith(("*", "`"))
        written.append(ZERO_WIDTH * touching + marked)
    return "".join(written)


def escape(text: str) -> str:
    return _BLOCK_OPENER.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", quiet(text)))


def quiet(text: str) -> str:
    """allowed_mentions stops the ping. This stops it from looking like one."""
    return re.sub("@(?=everyone|here)", "@" + ZERO_WIDTH, text)


def mentioned(span: Span) -> str | None:
    id = span.person or span.group
    return id if id and re.fullmatch("[0-9]{1,20}", id) else None


def _span(span: Span) -> str:
    if id := mentioned(span):
        return f"<@{id}>" if span.person else f"<@&{id}>"
    if span.style == "code" and not span.url and "``" not in span.text:
        return f"`` {quiet(span.text)} ``" if "`" in span.text else f"`{quiet(span.text)}`"
    stars = _STARS.get(span.style, "")
    return stars + (_link(span.text, span.url) if span.url else escape(span.text)) + stars


def _link(label: str, url: str) -> str:
    if label == url:
        return f"<{url}>"
    if re.fullmatch(r"\[\d+\]", label) or not _UNFIT_FOR_LABEL.search(label):
        return f"[{label}](<{url}>)"
    host = host_of(url)
    return f"{escape(label)} ({_link(url if _UNFIT_FOR_LABEL.search(host) else host, url)})"
