"""A call with every argument in full, for the person who decides on it."""

import json
import re
import unicodedata
from dataclasses import dataclass

from core.actions.tools.calls import Call
from core.chat.message import Block, CodeBlock, Field, File, code, paragraph, text
from core.text.plain import one_line

MAX_INLINE_CHARS = 1200  # With the rest of a card, that fits one message on Discord.
MAX_INLINE_ARGUMENTS = 8
_LINE_CHARS = 200
_UNUSUAL = re.compile(r"[^\n\t -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


@dataclass(frozen=True, slots=True)
class Shown:
    blocks: tuple[Block, ...]
    files: tuple[File, ...] = ()  # The arguments if they are long, and what would be attached.


def show_arguments(call: Call) -> Shown:
    """Values are shown as code, where no platform turns them into links, mentions or emoji."""
    if call.erased:
        return Shown((paragraph("An admin has erased its arguments."),))
    values = [(visible(name), _written(value)) for name, value in call.arguments.items()]
    values.sort(key=lambda pair: (not _is_line(pair[1]), pair[0] != "to", pair[0] == "body"))
    values += [(label, visible(value)) for label, value in call.pinned]
    blocks: list[Block] = []
    room, left_out = MAX_INLINE_CHARS, False
    for at, (label, value) in enumerate(values):
        size = len(label) + len(value)
        # Chat has no way to show a code fence inside one.
        if size > room or at >= MAX_INLINE_ARGUMENTS or "```" in value:
            left_out = True
        else:
            room -= size
            blocks += _blocks(label, value)
    if not left_out:
        return Shown(tuple(blocks) or (paragraph("It has no arguments."),))
    # No value can forge a heading, since the mark depends on all of them.
    mark = f"===== {call.hash[:12]}"
    whole = "\n".join(f"{mark} {one_line(label)}\n{value}\n" for label, value in values)
    name = f"{call.tool}-arguments.txt"
    blocks.append(paragraph("That is not all. Every argument is in full in ", code(name), "."))
    return Shown(tuple(blocks), (File(name, whole.encode()),))


def visible(value: str) -> str:
    """With the characters that take no room, or that reorder others, spelled out."""
    return _UNUSUAL.sub(lambda m: f"⟨U+{ord(m[0]):04X}⟩" if _is_hidden(m[0]) else m[0], value)


def _is_hidden(character: str) -> bool:
    kind = unicodedata.category(character)
    selector = "\U000e0100" <= character <= "\U000e01ef" or "\ufe00" <= character <= "\ufe0d"
    return kind[0] == "C" or kind in ("Zl", "Zp") or selector or character in _BLANK_LETTERS


def _written(value: object) -> str:
    if isinstance(value, str) and value and value == value.strip(" "):
        return visible(value if value.strip() else json.dumps(value))
    line = json.dumps(value, ensure_ascii=False)
    return visible(line if _is_line(line) else json.dumps(value, ensure_ascii=False, indent=2))


def _is_line(value: str) -> bool:
    return len(value) <= _LINE_CHARS and not re.search("[\n\t`]", value)


def _blocks(label: str, value: str) -> tuple[Block, ...]:
    if _is_line(value):
        return (Field(label, text(code(value))),)
    return (paragraph(code(label)), CodeBlock(value))
