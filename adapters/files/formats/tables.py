"""Tables, in any format and as CSV. Each row is written with its headers, to make sense alone.

A table's layout is judged from its opening rows. The rest pass through, and are never all held.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise, zip_longest
from operator import itemgetter

from adapters.files.formats.outline import MAX_CHARACTERS, File, Outline, unmarked

_FIGURE = re.compile(
    r"[-−+(~<>≤≥]?(?:[A-Z]{3} |[$€£¥] ?)?-?\d[\d.,'\s]*(?:[eE][-+]?\d+)?(?:[-%$€£¥)]|[A-Z]{3})?"
)
_YEAR = re.compile(r"(19|20)\d\d")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_DASHES = ("", "-", "–", "—")
_MOST_TITLE_ROWS = 10
_OPENING_ROWS = 200
_CAPTION_LEVEL = 20


@dataclass(frozen=True, slots=True)
class Row:
    cells: Sequence[str]  # A merged cell's text is repeated in each place that it covers.
    where: str = ""
    header: bool = False  # The file marks it as one.
    bold: bool = False  # As headers are, but titles and totals too.
    marked: Sequence[str] = ()  # The cells with their links' marks, which no layout is judged by.

    @property
    def values(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def is_banner(self) -> bool:
        """One text, alone or merged across the table."""
        return len(set(self.values)) == 1 and not self.has_figures

    @property
    def has_figures(self) -> bool:
        return "figure" in map(_shape, self.cells)


def _shape(cell: str) -> str:
    """Years are not among the figures, since they often head columns."""
    if _FIGURE.fullmatch(cell):
        return "year" if _YEAR.fullmatch(cell) else "figure"
    is_code = re.search(r"\w@\w|://", cell) or (len(cell) < 40 and re.search(r"\d", cell))
    return "code" if is_code else "words"  # Dates and addresses are codes too.


def add_table(outline: Outline, rows: Iterable[Row], *, sheet: bool = False) -> None:
    """A sheet may hold titles and several tables."""
    rows = (_bare(row, linked=not sheet) for row in rows)
    numbered = _by_table(rows, outline) if sheet else ((0, row) for row in rows if any(row.cells))
    for _, group in groupby(numbered, key=itemgetter(0)):
        table = (row for _, row in group)
        opening = list(islice(table, _OPENING_ROWS))
        for side in _side_by_side(opening) if sheet else [opening]:
            _add(outline, side, table, sheet)
            outline.close(_CAPTION_LEVEL)


def _bare(row: Row, *, linked: bool) -> Row:
    cells = [cell.strip() for cell in row.cells]
    if not linked:
        return Row(cells, row.where, row.header, row.bold)
    return replace(row, cells=[unmarked(cell).strip() for cell in cells], marked=cells)


def _by_table(rows: Iterable[Row], outline: Outline) -> Iterator[tuple[int, Row]]:
    """Each row with its table's number. An empty row parts tables only if new headers follow."""
    number = 0
    above: list[Row] = []
    titles: list[Row] = []
    for stretch in (group for filled, group in groupby(rows, lambda r: any(r.cells)) if filled):
        opening = list(islice(stretch, _OPENING_ROWS))
        full = [row for row in opening if not row.is_banner]
        if not full and len(titles) + len(opening) < _MOST_TITLE_ROWS:
            titles += opening
            continue
        if len(above) > 1 and full and not full[0].has_figures:
            if _opens_table(full, above, titled=bool(titles) or opening[0].is_banner):
                number, above = number + 1, []
            elif len(full) > 1 and not above[0].header and not any(r.has_figures for r in above):
                outline.note("rows that follow an empty row were read under the headers above it.")
        yield from ((number, row) for row in chain(titles, opening, stretch))
        above, titles = (above + full)[:_MOST_TITLE_ROWS], []
    yield from ((number, row) for row in titles)


def _opens_table(rows: list[Row], above: list[Row], *, titled: bool) -> bool:
    first, below = rows[0], rows[1:3]
    widest = max(len(row.values) for row in above)
    stands_out = first.bold and not any(
        r.bold or len(r.values) > len(first.values) + 1 for r in below
    )
    if below and (first.header or stands_out or len(first.values) > widest):
        return True
    if not any(row.has_figures for row in above):
        narrower = all(len(row.values) < widest for row in rows)
        return bool(below) and ((titled and narrower) or _has_headers(rows) is True)
    return any(not row.cells[0] for row in rows[:3]) or any(
        top and _shape(cell) == "figure"
        for row in below
        for top, cell in zip(first.cells, row.cells, strict=False)
    )


def _side_by_side(rows: list[Row]) -> list[list[Row]]:
    """An empty column parts two tables if one ends before the other, or their headers repeat."""
    columns = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    for gap in range(2, len(columns) - 2) if len(rows) < _OPENING_ROWS else ():
        if any(columns[gap]) or not any(columns[gap + 1]):
            continue
        left, right = (
            [replace(row, cells=row.cells[side]) for row in rows if any(row.cells[side])]
            for side in (slice(gap), slice(gap + 1, None))
        )
        ours, theirs = ([row for row in side if not row.is_banner] for side in (left, right))
        named = all(re.search(r"[^\W\d]", row.cells[0]) for row in theirs)
        if len(ours) > 1 and len(theirs) > 1 and named:
            unbroken = theirs[-1].where in [row.where for row in rows[: len(right) + 2]]
            uneven = unbroken and ours[-1].where != theirs[-1].where
            if uneven or ours[0].values == theirs[0].values:
                return [left, *_side_by_side(right)]
    return [rows]


def _add(outline: Outline, rows: list[Row], rest: Iterable[Row], sheet: bool) -> None:
    start = _first_full_row(rows)
    if start and _names_groups(rows[start - 1], rows[start]):
        start -= 1
        rows = [
            replace(row, header=True) if start <= n < start + 2 else row
            for n, row in enumerate(rows)
        ]
    for title in rows[:start]:
        outline.heading("; ".join(dict.fromkeys(title.values)), _CAPTION_LEVEL, title.where)
    rows = rows[start:]
    headed = _has_headers(rows)
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    unused = sum(bool(top) and not any(below) for top, *below in columns)
    heads_nothing = not sheet and 2 * unused > len(rows[0].values)  # As in a form left blank.
    if headed is None or (headed and heads_nothing):  # Or what it says would be lost.
        outline.add(_written(rows[0], []), rows[0].where, "row")
    if headed is None and sheet:
        outline.note(f"{rows[0].where} was taken for headers, though nothing marks it as such.")
    depth = 0 if headed is False else 1
    while 0 < depth < min(3, len(rows) - 1) and _refines(rows[depth], rows[depth - 1]):
        depth += 1
    labels = _labels(rows[:depth])
    if depth and _gives_units(rows[depth], rows[depth + 1 :]):
        units = zip_longest(labels, rows[depth].cells, fillvalue="")
        labels = [_with_unit(label, unit) for label, unit in units]
        depth += 1
    headers = [row.cells for row in rows[:depth]]
    for row in chain(rows[depth:], rest):
        if row.cells not in headers:  # Long tables repeat them on each page.
            outline.add(_written(row, labels), row.where, "row")


def _first_full_row(rows: list[Row]) -> int:
    """What comes before it are titles, such as "Sales report" or "Exported on | 3 May"."""
    sample = rows[: 3 * _MOST_TITLE_ROWS]
    width = max(len(row.values) for row in sample)
    for number, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if row.is_banner and width > 1 and not (row.header and len(row.values) == 1):
            continue
        if row.header or len(row.values) > min(width / 2, 2):
            return number
    return 0


def _names_groups(upper: Row, lower: Row) -> bool:
    """Whether a sparse row, such as "Details | | Costs |", opens groups of the headers below."""
    places = [column for column, cell in enumerate(upper.cells) if cell]
    spaced = all(right - left > 1 for left, right in pairwise(places))
    # A last label above the last column is a caption set to the right, such as a period.
    inside = len(upper.values) > 2 or any(lower.cells[places[-1] + 1 :])
    return len(set(upper.values)) > 1 and spaced and inside and not lower.has_figures


def _has_headers(rows: list[Row]) -> bool | None:
    """Whether the first row names the columns. None where nothing shows it either way."""
    first, body = rows[0], [row for row in rows[1:30] if row.cells != rows[0].cells]
    if first.header or not body or (first.bold and not body[len(body) // 2].bold):
        return bool(body)
    if not first.has_figures and _gives_units(body[0], body[1:]):
        return True
    # "Owner | Ana" above "Status | Done" heads nothing, and loses nothing if it did.
    is_form = all(len(row.values) <= 2 for row in rows)
    if is_form and all(row.values[0].endswith(":") for row in rows):
        return False
    like_data = first.has_figures
    for top, *column in zip_longest(first.cells, *(row.cells for row in body), fillvalue=""):
        shapes = Counter(_shape(cell) for cell in column if cell not in _DASHES)
        if not top or not shapes:
            continue
        usual = max(shapes, key=lambda shape: (shapes[shape], shape != "words"))
        even = not is_form or shapes[usual] >= max(0.8 * shapes.total(), shapes.total() - 1)
        if usual != "words" and even and _shape(top) not in (usual, "figure"):
            return True
        like_data = like_data or top in column[1:] or (usual == _shape(top) == "code")
    if like_data or is_form:
        return False
    return True if any(row.has_figures for row in body) else None


def _gives_units(row: Row, below: list[Row]) -> bool:
    """Whether a row says only what the columns are measured in: "$", "kg", "(days)"."""
    columns = zip_longest(row.cells, *(each.cells for each in below[:5]), fillvalue="")
    units = [(top, column) for top, *column in columns if top not in _DASHES]
    return (
        bool(below)
        and any(row.cells[1:])
        and all(
            len(unit) < 16
            and _shape(unit) not in ("figure", "year")
            and unit not in column
            and (_BRACKETED.fullmatch(unit) or Row(column).has_figures)
            for unit, column in units
        )
    )


def _with_unit(label: str, unit: str) -> str:
    return label if unit in (*_DASHES, label) else f"{label} ({unit.strip('()[]')})".lstrip()


def _refines(lower: Row, upper: Row) -> bool:
    """Whether `lower` names the columns within the groups of `upper`."""
    if lower.header or lower.has_figures:
        return lower.header and upper.header
    pairs = [pair for pair in zip_longest(upper.cells, lower.cells, fillvalue="") if any(pair)]
    stub_above, stub = pairs[0]
    grouped = any(
        below and above in ("", pairs[column][0]) for column, (above, below) in enumerate(pairs[1:])
    )
    stub_is_grouped = len(pairs) > 1 and pairs[1][0] == stub_above
    return grouped and (not stub or stub_above in ("", stub) or stub_is_grouped)


def _labels(headers: list[Row]) -> list[str]:
    levels = [list(row.cells) for row in headers]
    for upper, lower in pairwise(levels):
        _spread(upper, lower)
    columns = zip_longest(*levels, fillvalue="")
    return [" ".join(dict.fromkeys(filter(None, column))).rstrip(":") for column in columns]


def _spread(upper: list[str], lower: list[str]) -> None:
    """A group's name that stands above its first column also covers the next ones."""
    upper += [""] * (len(lower) - len(upper))
    named = [column for column, cell in enumerate(lower) if cell and column]
    if named and any(upper[: named[0] + 1]) and (upper[named[0]] or lower[0]):
        for column in named:
            upper[column] = upper[column] or (upper[column - 1] if lower[column - 1] else "")


def _written(row: Row, labels: list[str]) -> str:
    cells = row.marked or row.cells
    values = list(filter(None, cells))
    if row.is_banner:
        if len(values) > 2 or len(values[0]) > 80:
            return values[0]
    elif not labels and len(values) == 2:
        return f"{values[0]}{':' * (not row.values[0].endswith(':'))} {values[1]}"
    # A cell that is merged under a header that is merged is written once.
    pairs = groupby(pair for pair in zip_longest(labels, cells, fillvalue="") if pair[1])
    return "; ".join(
        [
            f"{label}: {cell}" if label else "; ".join([c for _, c in same])
            for (label, cell), same in pairs
        ]
    )


def read_csv(file: File, text: str, outline: Outline) -> None:
    """CSV and TSV, with whichever delimiter the writer's country or program chose."""
    csv.field_size_limit(MAX_CHARACTERS)
    if fenced := re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.S):  # Copied from a chat.
        text = fenced[1]
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's own line, which it does not show.
        delimiter, text = hint[1], text[hint.end() :]
    else:
        delimiter = max("\t;,|", key=lambda delimiter: _evenness(text[:100_000], delimiter))
    text = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.M)
    records = _records(_lines(text), delimiter)
    try:
        deque(csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True), 0)
    except csv.Error:  # A quote that is never closed would swallow every later row.
        records = (next(_records([line], delimiter)) for line in _lines(text))
        outline.note("a quote is out of place, so each line was read as one row.")
    rows = (Row(cells, f"row {number}") for number, cells in enumerate(records, 1))
    add_table(outline, rows, sheet=True)


def _lines(text: str) -> Iterator[str]:
    """StringIO would copy the text, at four bytes a character."""
    return (line[0] for line in re.finditer(".*\n|.+", text))


def _records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        # Programs write ="00123" to keep a spreadsheet from dropping the zeros.
        yield [c[2:-1] if c[:2] == '="' and c[-1] == '"' else c for c in cells]


def _evenness(text: str, delimiter: str) -> int:
    """How many rows split into the same number of cells."""
    records = islice(csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True), 200)
    widths = Counter(len(cells) for cells in records if len(cells) > 1)
    return max(widths.values(), default=0) if widths else -(delimiter != ",")
