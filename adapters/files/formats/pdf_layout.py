"""A PDF page's runs as tables, code and paragraphs, without what is printed around them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from adapters.files.formats.outline import LIST_MARKER
from adapters.files.formats.pdf_words import BROKEN, LETTER_WIDTH, Run, is_under

_PAGE_NUMBER = re.compile(r"(page|seite|p\.)?[-– ]*\d{1,4}( ?(of|/|von) ?\d+)?[-– ]*", re.I)


def without_furniture(pages: list[list[Run]]) -> list[list[Run]]:
    """A running header stays where it first occurs, since it may say what nothing else does."""
    pages = [_without_line_numbers(runs) for runs in pages]
    margins = [_in_margins(runs) for runs in pages]
    repeats = Counter(key for n, runs in enumerate(margins) for key in {_key(r, n) for r in runs})
    seen = set()
    for number, (runs, margin) in enumerate(zip(pages, margins, strict=True)):
        for run in margin:
            key = _key(run, number)
            running = key in seen and repeats[key] >= max(3, len(pages) / 4)
            if running or (_PAGE_NUMBER.fullmatch(run.text) and len(runs) > 1):
                runs.remove(run)
            seen.add(key)
    return pages


def take_watermarks(pages: list[list[Run]]) -> list[list[str]]:
    """Takes them off the pages, and gives each once, for the page where it first occurs."""
    pale = Counter(run.text for runs in pages for run in runs if run.faint and run.size > 17)
    seen: set[str] = set()
    found = []
    for runs in pages:
        marks = [run for run in runs if run.slanted or (run.faint and pale[run.text] > 1)]
        runs[:] = [run for run in runs if run not in marks]
        found.append(
            [text for text in dict.fromkeys(run.text for run in marks) if text not in seen]
        )
        seen.update(found[-1])
    return found


def _key(run: Run, page: int) -> tuple[str, int]:
    """Equal for "Report, page 7" and the next page's "Report, page 8", but not for two amounts."""
    numbered = re.search(r"^\d{1,4}\b|\b\d{1,4}(?=( of \d+)?$)", run.text)
    text = run.text
    if numbered and abs(int(numbered[0]) - page) < 30:
        text = f"{text[: numbered.start()]}{int(numbered[0]) - page}{text[numbered.end() :]}"
    return text, round(run.top / 10)


def _in_margins(runs: list[Run]) -> list[Run]:
    """The first and last line, where each stands apart from the rest."""
    found: list[Run] = []
    ordered = sorted(runs, key=lambda run: run.top)
    for side in (ordered, ordered[::-1]) if runs else ():
        line = [run for run in side if run.beside(side[0])]
        rest = [run for run in side if not run.beside(side[0])]
        if line and rest and len(line) < 4 and abs(rest[0].top - side[0].top) > 2.1 * side[0].size:
            found += [run for run in line if run not in found]
    return found


def _without_line_numbers(runs: list[Run]) -> list[Run]:
    kept = []
    for is_number, group in groupby(runs, key=lambda run: run.text.isdecimal()):
        stretch = list(group)
        counted = [run.text for run in stretch] == [str(n + 1) for n in range(len(stretch))]
        if not (is_number and counted and len(stretch) > 9 and not stretch[0].beside(stretch[1])):
            kept += stretch
    return kept


Cell = list[Run]  # Its lines.
Paragraph = list[Run]
_TALLEST_CELL = 8


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[list[Cell]]  # Of equal length.


def with_code(runs: list[Run]) -> Iterator[Paragraph | Table | str]:
    """Whole lines in a monospaced font are code, whose spaces are worked out from the places."""
    lines: list[list[Run]] = []
    for run in runs:
        if lines and run.beside(lines[-1][-1]):
            lines[-1].append(run)
        else:
            lines.append([run])
    others: list[Run] = []
    for monospaced, group in groupby(lines, lambda line: all(run.monospaced for run in line)):
        stretch = list(group)
        if monospaced and len(stretch) > 1:
            yield from (*blocks(others), _code(stretch))
            others = []
        else:
            others += [run for line in stretch for run in line]
    yield from blocks(others)


def _code(lines: list[list[Run]]) -> str:
    margin, written = min(line[0].left for line in lines), []
    for above, line in pairwise([lines[0], *lines]):
        text = ""
        for run in line:
            column = round((run.left - margin) / (LETTER_WIDTH * run.size))
            text = text.ljust(max(column, len(text) + bool(text))) + run.text
        written += [""] * (line[0].top - above[0].top > 2 * line[0].size) + [text]
    return "\n".join(written).replace(BROKEN, "-")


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
        elif len(row) > 1 and is_under(run, row[-1][-1]) and run.left > row[-2][-1].right:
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
        if not (level and is_under(cell[0], above) and above.right < neighbour.left):
            return
        cell.insert(0, rows.pop(-2)[0][0])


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
    opens = LIST_MARKER.match(line.text) or line.text.startswith(("☐", "☑", "☒"))
    if abs(line.size - last.size) > 0.12 * line.size or opens or last.filled:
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
