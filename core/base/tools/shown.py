"""A call with every argument in full, for the person who decides on it, and what came of it."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from core.base.chat.message import Block, CodeBlock, Field, File, code, paragraph, text
from core.base.text.plain import one_line, shorten
from core.base.tools.audit import masked
from core.base.tools.tool import Call, Json

MAX_INLINE_CHARS = 1200  # With the rest of a card, that fits one message on Discord.
MAX_INLINE_ARGUMENTS = 8
_LINE_CHARS = 200
_OUTPUT_CHARS = 300
_OUTPUT_LINES = 6
_LABEL_CHARS = 40
_UNUSUAL = re.compile(r"[^\n\t -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


@dataclass(frozen=True, slots=True)
class ShownCall:
    blocks: tuple[Block, ...]
    files: tuple[File, ...] = ()  # The arguments if they are long, and what would be attached.


def show_arguments(call: Call) -> ShownCall:
    """Values are shown as code, where no platform turns them into links, mentions or emoji."""
    if call.erased:
        return ShownCall(
            (paragraph("An admin, or the removal of a source, has erased its arguments."),)
        )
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
        return ShownCall(tuple(blocks) or (paragraph("It has no arguments."),))
    # No value can forge a heading, since the mark depends on all of them.
    mark = f"===== {call.hash[:12]}"
    whole = "\n".join(f"{mark} {one_line(label)}\n{value}\n" for label, value in values)
    name = f"{call.tool}-arguments.txt"
    blocks.append(paragraph("That is not all. Every argument is in full in ", code(name), "."))
    return ShownCall(tuple(blocks), (File(name, whole.encode()),))


def in_brief(arguments: Json) -> str:
    """For a list. Short arguments come first, since they tell one call from another."""
    lines = sorted(_lines(arguments), key=lambda line: (line[0] != "To", len(line[1])))
    return " · ".join(f"{label}: {value}" for label, value in lines)


def show_output(output: Json) -> tuple[Block, ...]:
    """As much as fits a receipt, a line for each value."""
    blocks: list[Block] = []
    room = _OUTPUT_CHARS
    for label, value in _lines(masked(output)):
        if room <= 0 or len(blocks) == _OUTPUT_LINES:
            return (*blocks, paragraph("The result has more."))
        blocks.append(Field(label, text(code(shorten(value, max(room, _LABEL_CHARS))))))
        room -= len(value)
    return tuple(blocks)


def whole_output_fits(output: Json) -> bool:
    values = [value for _, value in _lines(masked(output))]
    return len(values) <= _OUTPUT_LINES and sum(map(len, values)) <= _OUTPUT_CHARS


def _lines(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Each label and its value. What is empty says nothing, and is left out."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _lines(inner, f"{path} {name}")
    elif isinstance(value, list) and any(isinstance(each, Mapping | list) for each in value):
        for n, inner in enumerate(value, 1):
            yield from _lines(inner, f"{path} {n}")
    elif said := one_line(visible(_in_words(value))):
        label = shorten(visible(path.replace("_", " ")), _LABEL_CHARS) or "Result"
        yield re.sub(r"\b(?:[Ii]d|[Uu]rl)\b", lambda m: m[0].upper(), label.capitalize()), said


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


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
    return (paragraph(code(label)), CodeBlock(value, "diff" * (label == "diff")))
