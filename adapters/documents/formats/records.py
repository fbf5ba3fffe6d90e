"""JSON and JSON Lines: each object becomes a row of its fields."""

import json
from contextlib import suppress
from typing import Any

from adapters.documents.formats import code, markdown, prose
from adapters.documents.formats.file import File
from adapters.documents.formats.outline import Outline

# Numbers stay as written: version 1.10 is not 1.1.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def read(file: File, text: str, outline: Outline) -> None:
    try:
        value = _DECODER.decode(text)
    except ValueError:
        _read_lines(file, text, outline)
        return
    if isinstance(value, dict) and "nbformat" in value and "cells" in value:
        _read_notebook(value["cells"], outline)
    elif isinstance(value, dict) and "id" in value and isinstance(value.get("text"), str):
        _read_document(value, outline)
    else:
        _add(value, "", "", outline)


def _read_lines(file: File, text: str, outline: Outline) -> None:
    lines = text.split("\n")
    values = {}
    for number, line in enumerate(lines, 1):
        with suppress(ValueError):
            if line.lstrip().startswith(("{", "[")):
                values[number] = _DECODER.decode(line)
    if len(values) * 2 <= sum(1 for line in lines if line.strip()):
        # JSON with comments, or text that only begins with a bracket.
        (code if file.path.suffix == ".json" else prose).read(file, text, outline)
        return
    for number, line in enumerate(lines, 1):
        _add(values.get(number, line), "", f"line {number}", outline)


def _read_document(record: dict[str, Any], outline: Outline) -> None:
    outline.title = str(record.get("title") or "")
    outline.date_from(str(record.get("date") or record.get("published") or ""))
    paragraphs = record["text"].split("\n\n") if record["text"].strip() else [outline.title]
    for paragraph in paragraphs:
        outline.add(paragraph)
    rest = {key: value for key, value in record.items() if key not in ("id", "title", "text")}
    _add(rest, "", "", outline)


def _read_notebook(cells: list[dict[str, Any]], outline: Outline) -> None:
    for number, cell in enumerate(cells, 1):
        source = "".join(cell.get("source", ""))
        if cell.get("cell_type") == "markdown":
            markdown.add_markdown(source, outline)
        else:
            outline.add(source, f"cell {number}", "code")


def _add(value: Any, path: str, where: str, outline: Outline) -> None:
    if _is_flat(value):
        outline.add(f"{path}: {_shown(value)}" if path else _shown(value), where or path, "row")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _add(item, f"{path}[{index}]", where, outline)
    else:
        paths = {key: f"{path}.{key}" if path else key for key in value}
        # A list's index says nothing, but the keys that lead to a setting do.
        labels = {key: key for key in value} if path.endswith("]") else paths
        fields = _fields(value, labels)
        outline.add("; ".join(fields), where or path, "row")
        for key, item in value.items():
            if not _is_flat(item) and not _is_flat_object(item):
                _add(item, paths[key], where, outline)


def _fields(record: dict[str, Any], labels: dict[str, str]) -> list[str]:
    fields = []
    for key, item in record.items():
        if _is_flat_object(item):
            fields += _fields(item, {inner: f"{labels[key]}.{inner}" for inner in item})
        elif _is_flat(item) and _shown(item):
            fields.append(f"{labels[key]}: {_shown(item)}")
    return fields


def _is_flat(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, dict | list) for item in items)


def _is_flat_object(value: Any) -> bool:
    """Small enough to stay in its parent's row, as an address does in a customer's."""
    return isinstance(value, dict) and len(value) <= 6 and all(map(_is_flat, value.values()))


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return value if isinstance(value, str) else json.dumps(value)
