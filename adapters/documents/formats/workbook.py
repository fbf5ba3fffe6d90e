"""XLSX: every visible sheet, with its cells as the sheet shows them."""

import re
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.worksheet.cell_range import CellRange

from adapters.documents import refusals
from adapters.documents.formats.file import File
from adapters.documents.formats.number_format import shown
from adapters.documents.formats.office import read_date
from adapters.documents.formats.outline import Outline
from adapters.documents.formats.tables import Row, add_table
from core.text.plain import count

_MOST_CELLS = 1_000_000
_WIDEST_MERGE = 100
_BLOCK_BYTES = 2**22
# openpyxl's streaming mode, which keeps memory low, reports neither of these.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_FILLED = re.compile(rb"</(?:\w+:)?c>")


def read(file: File, outline: Outline) -> None:
    package = ZipFile(BytesIO(file.content))
    read_date(package, outline)
    outline.title = file.path.stem  # Or the first sheet's name, often "Sheet1", would be taken.
    book: Any = load_workbook(BytesIO(file.content), read_only=True, data_only=True)
    cells = 0
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            outline.notes.append(f"In {file.name}, the hidden sheet {sheet.title} was not read.")
            continue
        source = bytearray()
        with package.open(sheet._worksheet_path) as stream:
            while block := stream.read(_BLOCK_BYTES):
                counted = source.rfind(b">") + 1  # A block may end inside a tag.
                source += block
                cells += len(_FILLED.findall(source, counted))
                if cells > _MOST_CELLS:
                    raise refusals.too_large(file.name, f"has over {_MOST_CELLS:,} cells")
        if missing := len(_UNCALCULATED.findall(source)):
            outline.notes.append(
                f"In {file.name}, sheet {sheet.title} has {count(missing, 'formula')} with no"
                " saved result. Open and save it in a spreadsheet program, then add it again."
            )
        _add_sheet(sheet, source, outline)


def _add_sheet(sheet: Any, source: bytearray, outline: Outline) -> None:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet short.
    grid = {
        number: ["" if c.value is None else shown(c.value, c.number_format) for c in cells]
        for number, cells in enumerate(sheet.iter_rows(), 1)
        if any(cell.value is not None for cell in cells)
    }
    for merged in _MERGED.findall(source):
        _fill(grid, CellRange(merged.decode()))
    rows = []
    for number, cells in grid.items():
        if number - 1 not in grid:
            rows.append(Row([]))
        rows.append(Row(cells, f"sheet {sheet.title}, row {number}"))
    if rows:
        outline.heading(sheet.title, 1, f"sheet {sheet.title}")
        add_table(outline, rows, sheet=True)


def _fill(grid: dict[int, list[str]], merged: Any) -> None:
    left, right = merged.min_col - 1, min(merged.max_col, merged.min_col + _WIDEST_MERGE)
    text = "".join(grid.get(merged.min_row, [])[left : left + 1])
    for number in range(merged.min_row, merged.max_row + 1):
        if text and (cells := grid.get(number)):
            cells += [""] * (right - len(cells))
            cells[left:right] = [text] * (right - left)
