"""Messages as bodies for Create Message, and forms as modals."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import regex

from core.base.chat.layout.pages import Measure, Page, Piece, clip, lay_out, utf16_length
from core.base.chat.layout.tidy import attributed, by_line, labelled, spans_of, words
from core.base.chat.message import (
    Bullets,
    Button,
    CodeBlock,
    Field,
    File,
    Footnote,
    Form,
    Message,
    Paragraph,
    Question,
    Quote,
    Span,
    Text,
    Title,
)
from core.base.chat.platform import Part
from core.base.text.links import host_of
from core.base.text.plain import clean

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

Json = dict[str, Any]

_ROW, _BUTTON, _SELECT, _TEXT_INPUT, _LABEL = 1, 2, 3, 4, 18
_BUTTON_STYLES = {"primary": 1, "plain": 2, "danger": 4}
_SUPPRESS_EMBEDS = 1 << 2
_CARD_COLOUR = 0x2F81F7
_MOST_NOTIFIED = 100
_FILES_PER_PART = 10
_BYTES_PER_PART = 10 * 2**20


def render(message: Message, squeeze: int = 0) -> list[Part]:
    notifies = any(span.notifies for block in message.blocks for span in spans_of(block))
    card = not notifies and any(isinstance(block, Title) for block in message.blocks[:1])
    pages, files = lay_out(message, (_CARD if card else _TEXT).squeezed(squeeze))
    parts = [Part(payload=_payload(page, card)) for page in pages]
    for n, batch in enumerate(_batches(files)):
        # A file that only some servers take goes alone, so that its refusal loses no text.
        if n == 0 and parts and len(batch[0].content) <= _BYTES_PER_PART:
            parts[-1] = replace(parts[-1], files=batch)
        else:
            parts.append(Part(payload=_payload(Page(), card), files=batch))
    return parts


def render_form(form: Form, custom_id: str) -> Json:
    return {
        "custom_id": custom_id,
        "title": _label(form.title, 45),
        "components": [_labelled_input(question) for question in form.questions],
    }


def read_form(interaction_data: Mapping[str, Any]) -> dict[str, str]:
    return {
        answer["custom_id"]: "\n".join(answer.get("values") or ()) or answer.get("value") or ""
        for holder in interaction_data["components"]
        for answer in holder.get("components") or [holder.get("component")]
        if answer
    }


def _payload(page: Page, card: bool) -> Json:
    """Every key is always there, since an edit keeps whatever it does not name."""
    buttons = [_button(button) for button in page.buttons if not button.in_menu]
    rows = [buttons[n : n + 5] for n in range(0, len(buttons), 5)]
    if listed := [button for button in page.buttons if button.in_menu]:
        rows.append([_menu(listed)])  # A select takes a row to itself.
    return {
        "content": "" if card else _written(page.blocks),
        "embeds": [_embed(page.blocks)] if card and page.blocks else [],
        "components": [{"type": _ROW, "components": row} for row in rows],
        "allowed_mentions": {"parse": [], "replied_user": False, **_notified(page)},
        # The flag would hide a card too. An address inside an embed is never previewed.
        "flags": 0 if card else _SUPPRESS_EMBEDS,
    }


def _notified(page: Page) -> Json:
    """Discord notifies only these ids, and only for a mention outside an embed."""
    spans = [span for piece in page.blocks for span in spans_of(piece) if span.notifies]
    users = [id for span in spans if span.person and (id := _mentioned(span))]
    roles = [id for span in spans if not span.person and (id := _mentioned(span))]
    named = {"users": users, "roles": roles}
    return {kind: sorted(set(ids))[:_MOST_NOTIFIED] for kind, ids in named.items() if ids}


def _written(pieces: Sequence[Piece]) -> str:
    written = ""
    for before, piece in zip([None, *pieces], pieces, strict=False):
        close = isinstance(before, Title) or isinstance(piece, Footnote)
        written += ("" if before is None else "\n" if close else "\n\n") + block(piece)
    return written


def _embed(pieces: Sequence[Piece]) -> Json:
    """Title, fields and footer take what fits them without changing the order of the text."""
    rest = list(pieces)
    embed: Json = {"color": _CARD_COLOUR}
    if title := _title(rest[0]):
        embed |= title
        del rest[0]
    if len(rest) > 1 and (footer := _footer(rest[-1])):
        embed["footer"] = footer
        rest.pop()
    fields: list[Json] = []
    while rest and len(fields) < 25 and (field := _field(rest[-1])):
        fields.insert(0, field)
        rest.pop()
    if rest:
        embed["description"] = _written(rest)
    return embed | ({"fields": fields} if fields else {})


def _title(piece: Piece) -> Json | None:
    if not isinstance(piece, Title) or utf16_length(title := _escape(piece.text)) > 256:
        return None
    if not piece.url:
        return {"title": title}
    # Discord refuses the whole message over an address such as http://wiki/page.
    accepted = len(piece.url) <= 2048 and "." in host_of(piece.url).strip(".")
    return {"title": title, "url": piece.url} if accepted else None


def _field(piece: Piece) -> Json | None:
    if not isinstance(piece, Field):
        return None
    name, value = _escape(piece.label), inline(piece.text)
    fits = utf16_length(name) <= 256 and utf16_length(value) <= 1024
    return {"name": name, "value": value, "inline": False} if fits else None


def _footer(piece: Piece) -> Json | None:
    """A footer shows no markup, so it needs no escapes and cannot hold a link or a person."""
    if not isinstance(piece, Footnote) or any(s.url or _mentioned(s) for s in piece.text):
        return None
    text = quiet(words(piece.text))
    return {"text": text} if utf16_length(text) <= 2048 else None


def _batches(files: Sequence[File]) -> Iterator[tuple[File, ...]]:
    batch: tuple[File, ...] = ()
    for file in files:
        size_bytes = sum(len(one.content) for one in (*batch, file))
        if batch and (len(batch) == _FILES_PER_PART or size_bytes > _BYTES_PER_PART):
            yield batch
            batch = ()
        batch += (file,)
    if batch:
        yield batch


def _label(text: str, limit: int) -> str:
    return clip(text, limit) or "…"


def _button(button: Button) -> Json:
    return {
        "type": _BUTTON,
        "style": _BUTTON_STYLES[button.style],
        "label": _label(button.label, 80),
        "custom_id": button.id,
    }


def _menu(buttons: Sequence[Button]) -> Json:
    options = [{"label": _label(button.label, 100), "value": button.id} for button in buttons]
    return {"type": _SELECT, "custom_id": "menu", "placeholder": "More…", "options": options}


def _labelled_input(question: Question) -> Json:
    component = _select(question) if question.choices else _text_input(question)
    return {
        "type": _LABEL,
        "label": _label(question.label, 45),
        "component": {**component, "custom_id": question.name, "required": question.required},
        **({"description": _label(question.hint, 100)} if question.hint else {}),
    }


def _text_input(question: Question) -> Json:
    initial = clean(question.initial).encode("utf-16-le")[:8000].decode("utf-16-le", "ignore")
    return {
        "type": _TEXT_INPUT,
        "style": 2 if question.multiline else 1,
        **({"value": initial} if initial else {}),
    }


def _select(question: Question) -> Json:
    ticked = question.initial.split("\n")
    options = [
        {"label": _label(label, 100), "value": value, "default": value in ticked}
        for value, label in question.choices[:25]
    ]
    return {
        "type": _SELECT,
        "options": options,
        "min_values": int(question.required),
        "max_values": len(options),
    }


def _size(piece: Piece) -> int:
    return utf16_length(block(piece)) + len("\n\n")


_TEXT = Measure(size=_size, block_limit=2000, page_limit=2000, blocks_per_page=100)
_CARD = Measure(size=_size, block_limit=3700, page_limit=4096, blocks_per_page=100)


# Blocks in Discord's own dialect of Markdown.


def block(piece: Piece) -> str:
    match piece:
        case Title():
            return "### " + inline((Span(piece.text, url=piece.url),))
        case Paragraph():
            return inline(piece.text)
        case Field():
            return inline(labelled(piece))
        case Bullets():
            return "\n".join(
                mark + inline(item).replace("\n", "\n" + " " * len(mark))
                for mark, item in piece.marked("-")
            )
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


def _escape(text: str) -> str:
    return _BLOCK_OPENER.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", quiet(text)))


def quiet(text: str) -> str:
    """allowed_mentions stops the ping. This stops it from looking like one."""
    return re.sub("@(?=everyone|here)", "@" + ZERO_WIDTH, text)


def _mentioned(span: Span) -> str | None:
    id = span.person or span.group
    return id if id and re.fullmatch("[0-9]{1,20}", id) else None


def _span(span: Span) -> str:
    if id := _mentioned(span):
        return f"<@{id}>" if span.person else f"<@&{id}>"
    if span.style == "code" and not span.url and "``" not in span.text:
        return f"`` {quiet(span.text)} ``" if "`" in span.text else f"`{quiet(span.text)}`"
    stars = _STARS.get(span.style, "")
    return stars + (_link(span.text, span.url) if span.url else _escape(span.text)) + stars


def _link(label: str, url: str) -> str:
    if label == url:
        return f"<{url}>"
    if re.fullmatch(r"\[\d+\]", label) or not _UNFIT_FOR_LABEL.search(label):
        return f"[{label}](<{url}>)"
    host = host_of(url)
    return f"{_escape(label)} ({_link(url if _UNFIT_FOR_LABEL.search(host) else host, url)})"
