"""Finding a page's tables and paragraphs.

Programs draw text in reading order, column by column and cell by cell, so that order is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from adapters.documents.formats.outline import LIST_MARKER
from adapters.documents.formats.pdf.runs import BROKEN, Run

Cell = list[Run]  # Its lines.
Paragraph = list[Run]
_TALLEST_CELL = 8


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[list[Cell]]  # Of equal length.


def blocks(runs: list[Run]) -> list[Paragraph | Table]:
    found: list[Paragraph | Table] = []
    lines: list[Run] = []
    for has_cells, group in groupby(_rows(runs), key=lambda row: len(row) > 1):
        rows = list(group)
        grid = _grid(rows) if has_cells else None
        if grid is None:
            lines += [line for row in rows for line in _lines(row)]
        elif _is_prose(grid):
            lines += [line for column in zip(*grid, strict=True) for c in column for line in c]
        else:
            found += [*_paragraphs(lines), Table(grid)]
            lines = []
    return [*found, *_paragraphs(lines)]


def _rows(runs: list[Run]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for run in runs:
        row = rows[-1] if rows else []
        if row and _is_next_cell(run, row):
            if len(row) == 1:
                _claim_lines_above(rows, run)
            row.append([run])
        elif len(row) > 1 and _is_under(run, row[-1][-1]) and run.left > row[-2][-1].right:
            row[-1].append(run)
        else:
            rows.append([[run]])
    return rows


def _is_next_cell(run: Run, row: list[Cell]) -> bool:
    last = row[-1][-1]
    within_reach = last.bottom - _TALLEST_CELL * 1.3 * last.size < run.top < last.bottom + 0.2
    return run.left >= last.right and within_reach


def _claim_lines_above(rows: list[list[Cell]], neighbour: Run) -> None:
    """The earlier lines of a first cell passed for prose until a second cell came."""
    cell = rows[-1][0]
    while len(rows) > 1 and len(rows[-2]) == 1 and len(cell) < _TALLEST_CELL:
        above = rows[-2][0][0]
        level = above.bottom > neighbour.top - (cell[-1].bottom - neighbour.bottom) + 1
        if not (level and _is_under(cell[0], above) and above.right < neighbour.left):
            return
        cell.insert(0, rows.pop(-2)[0][0])


def _is_under(run: Run, above: Run) -> bool:
    near = 0.5 * run.size < run.bottom - above.bottom < 2 * run.size
    return near and run.left < above.right and above.left < run.right


def _span(cell: Cell) -> tuple[float, float]:
    return min(run.left for run in cell), max(run.right for run in cell)


def _grid(rows: list[list[Cell]]) -> list[list[Cell]] | None:
    """The cells by column, or None if they do not line up as a table's do."""
    width = max(map(len, rows))
    if len(rows) < (3 if width == 2 else 2):
        return None
    columns: list[list[float]] = []
    fullest = (row for row in rows if len(row) == width)
    for left, right in sorted(_span(cell) for row in fullest for cell in row):
        if columns and left < columns[-1][1]:
            columns[-1][1] = max(columns[-1][1], right)
        else:
            columns.append([left, right])
    if len(columns) < max(2, 0.7 * width):
        return None
    grid: list[list[Cell]] = [[[] for _ in columns] for _ in rows]
    for row, places in zip(rows, grid, strict=True):
        for cell in row:
            left, right = _span(cell)
            overlaps = [min(right, end) - max(left, start) for start, end in columns]
            places[overlaps.index(max(overlaps))] += cell
    return grid


def _is_prose(grid: list[list[Cell]]) -> bool:
    """Columns of text that were drawn across the page, line by line."""
    return all(
        2 * sum(1 for c in column if c and c[0].text[0].islower() and c[0].text.count(" ") > 2)
        > len(column)
        for column in zip(*grid, strict=True)
    )


def _lines(row: list[Cell]) -> list[Run]:
    lines: list[Run] = []
    for run in (run for cell in row for run in cell):
        if lines and run.beside(lines[-1]):
            lines[-1].absorb(run, " ")
        else:
            lines.append(run)
    return lines


def _paragraphs(lines: list[Run]) -> Iterator[Paragraph]:
    steps = sorted(
        step
        for above, line in pairwise(lines)
        if (step := (line.bottom - above.bottom) / line.size) > 0.8
    )
    leading = min(steps[len(steps) // 3], 2.8) if steps else 1.2
    paragraph: Paragraph = []
    for line in lines:
        if paragraph and not _continues(paragraph, line, leading):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    if paragraph:
        yield paragraph


def _continues(paragraph: Paragraph, line: Run, leading: float) -> bool:
    last = paragraph[-1]
    if abs(line.size - last.size) > 0.12 * line.size or LIST_MARKER.match(line.text):
        return False
    step = (line.bottom - last.bottom) / line.size
    ended = last.text.endswith((".", "!", "?", ":", "。"))
    if last.text.endswith(BROKEN) or (not ended and line.text[0].islower() and step < 2 * leading):
        return True
    if line.bold != last.bold or not 0 < step < 1.25 * leading:
        return False
    # A line that had room for the next word was ended on purpose.
    room = max(line.right, paragraph[0].right) - last.right
    first_word = (line.right - line.left) * min(len(line.text.split()[0]) + 2, 12) / len(line.text)
    is_short = last.right - last.left < 12 * last.size and not last.bold
    return not is_short and room < first_word + (0 if ended else 3 * line.size)
