"""Messages as Block Kit, and forms as modals.

Slack's mrkdwn has no escape for * _ ~ or `. So text is sent as mrkdwn only where none of it could
be read as markup, and otherwise as rich text, whose strings are never parsed.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from core.base.chat.layout.pages import Measure, Page, Piece, clip, lay_out, utf16_length
from core.base.chat.layout.tidy import attributed, by_line, labelled, plain, words
from core.base.chat.message import (
    Bullets,
    Button,
    CodeBlock,
    Field,
    Footnote,
    Form,
    Message,
    Paragraph,
    Question,
    Quote,
    Span,
    Text,
    Title,
    footnote,
)
from core.base.chat.platform import Part
from core.base.text.plain import clean

Json = dict[str, Any]

_MARKUP = re.compile(r"[*~`]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:[\w+-]+:|^ *>", re.MULTILINE)
_PING = re.compile(r"<(?=!(?:channel|everyone|group|here|subteam)|@\w)")
_MARKS = {"plain": "", "bold": "*", "italic": "_", "code": "`"}
_FILES_APART = "Files that only you may see come as a direct message."
_BEFORE_MARK, _AFTER_MARK = " \n(", " \n.,:;!?)"


def render(message: Message, squeeze: int = 0) -> list[Part]:
    measure = _PRIVATE if message.place == "private" else _PUBLIC
    if message.place == "private" and any(file.content for file in message.files):
        message = replace(message, blocks=(*message.blocks, footnote(_FILES_APART)))
    pages, files = lay_out(message, measure.squeezed(squeeze))
    return [
        *(Part(payload=_payload(page)) for page in pages),
        *(Part(payload={}, files=(file,)) for file in files),
    ]


def render_form(form: Form, private_metadata: str) -> Json:
    return {
        "type": "modal",
        "callback_id": "form",
        "private_metadata": private_metadata,
        "title": _label(form.title, 24),
        "submit": _label(form.submit, 24),
        "close": _label("Cancel", 24),
        "blocks": [_input(question) for question in form.questions],
    }


def with_rich_text(payload: Mapping[str, Any]) -> Json:
    """The same to the eye, for when Slack will not let an edit take away all of the rich text."""
    blank = _rich_text(_rich("section", (Span(" "),)))
    return {**payload, "blocks": [*payload["blocks"], blank]}


def read_form(view: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: "\n".join(option["value"] for option in answer.get("selected_options") or ())
        or answer.get("value")
        or ""
        for block in view["state"]["values"].values()
        for name, answer in block.items()
    }


def _payload(page: Page) -> Json:
    blocks = [_block(piece) for piece in page.blocks]
    if page.buttons:
        buttons = [_button(one) for one in page.buttons if not one.in_menu]
        menu = [_overflow(listed)] if (listed := [b for b in page.buttons if b.in_menu]) else []
        blocks.append({"type": "actions", "elements": buttons + menu})
    return {"text": _fallback(page), "blocks": blocks}


def _fallback(page: Page) -> str:
    """What notifications and screen readers say. Counted in bytes, to be safe in any script."""
    said = " ".join(map(plain, page.blocks)) or ", ".join(one.label for one in page.buttons)
    said = re.sub("@(?=channel|everyone|here)", "@\u200b", said)
    return _escape(clip(said, 3000, lambda text: len(_escape(text).encode()))) or "…"


def _block(piece: Piece) -> Json:
    match piece:
        case Title(url=None) if utf16_length(_literal(piece.text)) <= 150:
            return {"type": "header", "text": _plain_text(piece.text)}
        case Title():
            return _section((Span(piece.text, "bold", piece.url),))
        case Paragraph():
            return _section(piece.text)
        case Field():
            return _section(labelled(piece))
        case Bullets():
            items = [_rich("section", item) for item in piece.items]
            steps = {"style": "ordered", "offset": piece.start - 1}
            look = steps if piece.start else {"style": "bullet"}
            return _rich_text({"type": "rich_text_list", **look, "elements": items})
        case Quote():
            return _rich_text(_rich("quote", attributed(piece)))
        case CodeBlock():
            return _rich_text(_rich("preformatted", (Span(piece.text),)))
        case Footnote():
            return _context(piece.text)


def _section(text: Text) -> Json:
    if mrkdwn := _mrkdwn(text):
        return {"type": "section", "text": mrkdwn, "expand": True}
    return _rich_text(_rich("section", text))


def _context(text: Text) -> Json:
    if mrkdwn := _mrkdwn(text):
        return {"type": "context", "elements": [mrkdwn]}
    if any(span.url or _notified(span) for span in text):
        return _rich_text(_rich("section", text))
    return {"type": "context", "elements": [_plain_text(words(text))]}


def _mrkdwn(text: Text) -> Json | None:
    """None if Slack would read the text as anything but what it says."""
    if _MARKUP.search(words(text)):
        return None
    spans = [Span(" "), *by_line(text), Span(" ")]
    written = []
    for before, span, after in zip(spans, spans[1:], spans[2:], strict=False):
        mark = _MARKS[span.style]
        apart = before.text[-1] in _BEFORE_MARK and after.text[0] in _AFTER_MARK
        if mark and (not apart or mark in span.text or before.style != "plain" or before.url):
            return None
        shown = f"<{_escape(span.url)}|{_escape(span.text)}>" if span.url else _escape(span.text)
        if id := _notified(span):
            shown = f"<@{id}>" if span.person else f"<!subteam^{id}>"
        written.append(f"{mark}{shown}{mark}")
    return {"type": "mrkdwn", "text": "".join(written), "verbatim": True}


def _rich_text(element: Json) -> Json:
    return {"type": "rich_text", "elements": [element]}


def _rich(kind: str, text: Text) -> Json:
    return {"type": f"rich_text_{kind}", "elements": [_leaf(span) for span in text]}


def _notified(span: Span) -> str | None:
    """Every mention notifies on Slack, so the others are shown as names."""
    id = span.person or span.group
    return id if span.notifies and id and re.fullmatch("[A-Z0-9]{1,30}", id) else None


def _leaf(span: Span) -> Json:
    if id := _notified(span):
        mention = "user" if span.person else "usergroup"
        return {"type": mention, f"{mention}_id": id}
    kind: Json = {"type": "link", "url": span.url} if span.url else {"type": "text"}
    style = {} if span.style == "plain" else {"style": {span.style: True}}
    return {**kind, "text": _literal(span.text), **style}


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _literal(text: str) -> str:
    """Slack should not parse these strings. Should it ever, a zero-width space stops the ping."""
    return _PING.sub("<\u200b", text)


def _plain_text(text: str) -> Json:
    return {"type": "plain_text", "text": _literal(text), "emoji": False}


def _label(text: str, limit: int) -> Json:
    return _plain_text(clip(_literal(clean(text)), limit) or "…")


def _button(button: Button) -> Json:
    style = {} if button.style == "plain" else {"style": button.style}
    ids = {"action_id": button.id, "value": button.id}
    return {"type": "button", "text": _label(button.label, 75), **ids, **style}


def _overflow(buttons: Sequence[Button]) -> Json:
    options = [{"text": _label(one.label, 75), "value": one.id} for one in buttons]
    return {"type": "overflow", "action_id": "menu", "options": options}


def _input(question: Question) -> Json:
    element = _choices(question) if question.choices else _text_input(question)
    return {
        "type": "input",
        "block_id": question.name,
        "label": _label(question.label, 2000),
        "optional": not question.required,
        "element": {**element, "action_id": question.name},
        **({"hint": _label(question.hint, 2000)} if question.hint else {}),
    }


def _text_input(question: Question) -> Json:
    initial = clean(question.initial).encode("utf-16-le")[:6000].decode("utf-16-le", "ignore")
    return {
        "type": "plain_text_input",
        "multiline": question.multiline,
        **({"initial_value": initial} if initial else {}),
    }


def _choices(question: Question) -> Json:
    options = [
        {"text": _label(label, 75), "value": value} for value, label in question.choices[:100]
    ]
    ticked = [option for option in options if option["value"] in question.initial.split("\n")]
    return {
        "type": "checkboxes" if len(options) <= 10 else "multi_static_select",
        "options": options,
        **({"initial_options": ticked} if ticked else {}),
    }


def _size(piece: Piece) -> int:
    return _characters(_block(piece))


def _characters(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_characters, value))
    if not isinstance(value, dict):
        return 0
    shown = (value[key] for key in ("text", "url") if isinstance(value.get(key), str))
    return sum(map(utf16_length, shown)) + _characters(list(value.values()))


# With 25 full buttons a page stays under 10,000 characters. Slack has refused 11,341.
_PUBLIC = Measure(size=_size, block_limit=3000, page_limit=8000, blocks_per_page=49)
# A private message cannot carry a file, so it runs as far as one response_url goes.
_PRIVATE = replace(
    _PUBLIC, most_pages=5, attached="The whole text is in a file in your direct messages."
)
