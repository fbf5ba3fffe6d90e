"""CSV and TSV, with whichever delimiter the writer's country or program chose."""

import csv
import re
from collections import Counter
from io import StringIO
from itertools import islice

from adapters.documents.formats.file import File
from adapters.documents.formats.outline import MAX_CHARACTERS, Outline
from adapters.documents.formats.tables import Row, add_table


def read(file: File, text: str, outline: Outline) -> None:
    csv.field_size_limit(MAX_CHARACTERS)
    if fenced := re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.S):  # Copied from a chat.
        text = fenced[1]
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's own line, which it does not show.
        delimiter, text = hint[1], text[hint.end() :]
    else:
        delimiter = max("\t;,|", key=lambda delimiter: _evenness(text[:100_000], delimiter))
    # As rows, the text takes thirty times the memory.
    outline.require_room(len(text) - sum(map(text.count, {delimiter, *'"= \t\n'})))
    try:
        records = _records(text, delimiter, strict=True)
    except csv.Error:
        # A quote that is never closed would swallow every later row.
        records = [
            next(iter(_records(line, delimiter, strict=False)), []) for line in text.split("\n")
        ]
        outline.notes.append(f"{file.name} has a stray quote, so each line was read as one row.")
    rows = [Row(cells, f"row {number}") for number, cells in enumerate(records, 1)]
    add_table(outline, rows, sheet=True)


def _records(text: str, delimiter: str, *, strict: bool) -> list[list[str]]:
    text = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.M)
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    # Programs write ="00123" to keep a spreadsheet from dropping the zeros.
    return [[c[2:-1] if c[:2] == '="' and c[-1] == '"' else c for c in row] for row in reader]


def _evenness(text: str, delimiter: str) -> int:
    """How many rows split into the same number of cells."""
    records = islice(csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True), 200)
    widths = Counter(len(cells) for cells in records if len(cells) > 1)
    return max(widths.values(), default=0) if widths else -(delimiter != ",")
