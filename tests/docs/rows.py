"""A Slack message's Block Kit as rows of styled words, for the worked day and for the picture."""

import html
import re
from dataclasses import dataclass

_MRKDWN = re.compile(r"(\*[^*]+\*|`[^`]+`|\b_[^_]+_\b|<[^<>]+>)")
_MARKS = {"*": "bold", "`": "code", "_": "italic"}


@dataclass(frozen=True)
class Row:
    kind: str  # header, section, context, quote, bullet, preformatted, file or actions
    spans: list  # Each is its text and a set of styles.

    def __str__(self):
        if self.kind == "actions":
            return " ".join(f"[{label}]" for label, _ in self.spans)
        mark = {"quote": "│ ", "bullet": "• ", "file": "File: "}.get(self.kind, "")
        lines = "".join(text for text, _ in self.spans).splitlines()
        return "\n".join(mark + line for line in lines)


def rows_of(post):
    rows = [row for block in post.content.get("blocks", ()) for row in _rows(block)]
    return rows + [Row("file", [(file.name, set())]) for file in post.files]


def _rows(node):
    kind = node["type"].removeprefix("rich_text_")
    if kind == "rich_text":
        return [row for element in node["elements"] for row in _rows(element)]
    if kind == "list":
        return [Row("bullet", _spans(item)) for item in node["elements"]]
    return [Row(kind, _spans(node))]


def _spans(node):
    match node:
        case {"type": "button"}:
            return [(node["text"]["text"], {node.get("style")})]
        case {"type": "overflow"}:
            return [("⋯", set())]
        case {"type": "mrkdwn"}:
            return _styled(node["text"], set())
        case {"text": str(text)}:
            return [(text, {node["type"], *node.get("style", ())})]
        case {"text": inner}:
            return _spans(inner)
    return [span for element in node["elements"] for span in _spans(element)]


def _styled(mrkdwn, styles):
    spans = []
    for at, piece in enumerate(_MRKDWN.split(mrkdwn)):
        if at % 2 == 0:
            spans += [(html.unescape(piece), styles)] * bool(piece)
        elif piece[0] == "<":
            spans.append((html.unescape(piece[1:-1].split("|", 1)[-1]), styles | {"link"}))
        else:
            spans += _styled(piece[1:-1], styles | {_MARKS[piece[0]]})
    return spans
