"""A table's row as clauses that stand alone: "Pro price: $12; Pro seats: 85"."""

import re

from core.evidence.sources import Sentence

_TABLE_CHARS = 4000
_TABLE_HEAD = re.compile(r"^(\|.*)\n\|[-:| ]+$", re.MULTILINE)
# The readers of documents write a row as "Plan: Pro; Price: $12".
_LABELLED = re.compile(r"[^:;]{1,60}: [^;]+(?:; [^:;]{1,60}: [^;]+)+")
_FIGURE = re.compile(r"(?<![A-Za-z0-9])[0-9]")
# Such a column says no more than that it has the figure.
_BLANK_COLUMNS = {"amount", "value", "rate", "figure", "current", "setting"}


def is_row(text: str) -> bool:
    return text.startswith("|") or bool(_LABELLED.fullmatch(text))


def spelled_out(sentence: Sentence) -> str:
    """Any other sentence stays as it is."""
    cells = _cells(sentence) if is_row(sentence.text) else []
    told = next((at for at, (_, cell) in enumerate(cells) if at and _FIGURE.search(cell)), 1)
    subject = " ".join(cell for _, cell in cells[:told])
    clauses = (f"{subject}{_column(name)}: {cell}" for name, cell in cells[told:])
    return "; ".join(clauses) or sentence.text


def _column(name: str) -> str:
    name = name.strip().lower()
    return "" if name in _BLANK_COLUMNS else f" {name}"


def _cells(row: Sentence) -> list[tuple[str, str]]:
    """Each with the name of its column."""
    if not row.text.startswith("|"):
        parts = (cell.partition(": ") for cell in row.text.split("; "))
        return [(name, cell) for name, _, cell in parts]
    heads = _TABLE_HEAD.findall(row.excerpt.text, max(row.start - _TABLE_CHARS, 0), row.start)
    names = heads[-1].strip().strip("|").split("|") if heads else []
    return list(zip(names, map(str.strip, row.text.strip("|").split("|")), strict=False))
