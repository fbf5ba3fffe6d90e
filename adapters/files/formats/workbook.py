"""XLSX: every visible sheet, with its cells as the sheet shows them.

openpyxl either holds a whole workbook, or streams it slowly and without hidden rows, merged cells
and struck-out words. So this reads the XML, a row at a time.
"""

import operator
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from io import BytesIO
from itertools import chain
from zipfile import ZipFile

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from adapters.files import refusals
from adapters.files.formats.outline import SHIFTS, Element, File, Outline, in_font, part, read_date
from adapters.files.formats.tables import Row, add_table

_MOST_CELLS = 15_000_000
_MOST_COLUMNS = 16_384
_WIDEST_MERGE = 100
_BLOCK_BYTES = 2**22
_FILLED = re.compile(rb"</(?:\w+:)?c>")
# What a sheet says of its rows, mostly after the last of them.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FILTERED = re.compile(rb'autoFilter ref="[A-Z]+(\d+)')
_DRAWN = re.compile(rb"(?:drawing|control) [^>]*:id=")
_is_date = cache(is_date_format)
_CONTROL_CODE = re.compile(r"_x00[01][0-9A-F]_")
# Built-in formats that differ by country, and which openpyxl does not list: East Asian dates.
_FORMATS = dict.fromkeys([*range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd") | BUILTIN_FORMATS
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|AM/PM|E[+-]0+|y+|m+|d+|h+|s+|.', re.I)
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)(-?[\d.]+)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
# These two follow the reader's country. The file does not say which, so the date is written in ISO.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}
_DATE_PARTS = {
    "yy": "%y",
    "yyyy": "%Y",
    "mmm": "%b",
    "mmmm": "%B",
    "mm": "%m",
    "m": "%-m",
    "ddd": "%a",
    "dddd": "%A",
    "dd": "%d",
    "d": "%-d",
    "ss": "%S",
    "s": "%-S",
    "am/pm": "%p",
}


@dataclass(frozen=True, slots=True)
class _Font:
    name: str = ""
    bold: bool = False
    struck: bool = False
    shift: str = ""

    @classmethod
    def of(cls, font: Element) -> "_Font":
        set_to = {etree.QName(each).localname: each.get("val", "1") for each in font}
        bold, struck = (set_to.get(key) in ("1", "true") for key in ("b", "strike"))
        name = set_to.get("name") or set_to.get("rFont", "")
        return cls(name, bold, struck, set_to.get("vertAlign", ""))


# A cell's text, or its runs where their fonts differ. A run without one has the cell's.
_Text = str | list[tuple[str, _Font | None]]


@dataclass(slots=True)
class _Sheet:
    name: str
    path: str
    header_rows: set[int] = field(default_factory=set)
    # By their first row: the columns that they start and stop at, and their last row.
    merges: dict[int, list[tuple[int, int, int]]] = field(default_factory=lambda: defaultdict(list))
    _open: list[tuple[int, int, int, str]] = field(default_factory=list)

    def fill_merged(self, number: int, cells: list[str]) -> None:
        """Rows come in order."""
        self._open = [merge for merge in self._open if merge[2] >= number]
        for left, right, bottom in self.merges.pop(number, ()):
            self._open.append((left, right, bottom, "".join(cells[left : left + 1])))
        for left, right, _, text in self._open if any(cells) else ():
            cells += [""] * (right - len(cells))
            cells[left:right] = [text] * (right - left)


def read(file: File, outline: Outline) -> None:
    package = ZipFile(BytesIO(file.content))
    read_date(package, outline)
    outline.title = file.path.stem  # Or the first sheet's name, often "Sheet1", would be taken.
    book = _Book(package, outline)
    for sheet in book.sheets:
        rows = book.rows(sheet)
        if first := next((row for row in rows if any(row.cells)), None):
            outline.heading(sheet.name, 1, f"sheet {sheet.name}")
            add_table(outline, chain([first], rows), sheet=True)


class _Book:
    def __init__(self, package: ZipFile, outline: Outline) -> None:
        self._package, self._outline = package, outline
        self._cells = 0
        book = part(package, "xl/workbook.xml")
        links = part(package, "xl/_rels/workbook.xml.rels")
        paths = {link.get("Id"): posixpath.join("/xl", link.get("Target"))[1:] for link in links}
        self.sheets = []
        for sheet in book.iterfind("sheets/sheet"):
            if sheet.get("state", "visible") == "visible":
                self.sheets.append(self._survey(_Sheet(sheet.get("name"), paths[sheet.get("id")])))
            else:
                outline.note(f"the hidden sheet {sheet.get('name')} was not read.")
        from_1904 = any(_is_set(each, "date1904") for each in book.iter("workbookPr"))
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        self._styles = self._read_styles()
        shared = (paths[link.get("Id")] for link in links if link.get("Type").endswith("Strings"))
        self._strings = [_text(each) for path in shared for each in self._elements(path, "si")]

    def _survey(self, sheet: _Sheet) -> _Sheet:
        """A quick pass over the bytes, so that a workbook past the limit is refused at once."""
        with self._package.open(sheet.path) as stream:
            rest = b""
            while block := stream.read(_BLOCK_BYTES):
                tags, end, rest = (rest + block).rpartition(b">")  # A block may end inside a tag.
                self._cells += len(_FILLED.findall(tags + end))
                if self._cells > _MOST_CELLS:
                    raise refusals.too_large(self._outline.name, f"has over {_MOST_CELLS:,} cells")
                for merged in _MERGED.findall(tags):
                    left, top, right, bottom = (n or 0 for n in range_boundaries(merged.decode()))
                    sheet.merges[top].append((left - 1, min(right, left + _WIDEST_MERGE), bottom))
                sheet.header_rows.update(map(int, _FILTERED.findall(tags)))
                if b":id=" in tags and _DRAWN.search(tags):
                    drawn = "pictures, charts, text boxes or tick boxes"
                    self._outline.note(f"sheet {sheet.name} has {drawn}, which were not read.")
        return sheet

    def _read_styles(self) -> dict[str, tuple[str, _Font]]:
        styles = part(self._package, "xl/styles.xml")
        own = {int(f.get("numFmtId")): f.get("formatCode") for f in styles.iterfind("numFmts/*")}
        patterns = _FORMATS | own
        fonts = dict(enumerate(map(_Font.of, styles.iterfind("fonts/font"))))
        if any(_Font.of(font).struck for font in styles.iterfind("dxfs/dxf/font")):
            self._outline.note("a conditional format may strike out cells, which were still read.")
        return {
            str(number): (
                patterns.get(int(style.get("numFmtId", 0))) or "General",
                fonts.get(int(style.get("fontId", 0)), _Font()),
            )
            for number, style in enumerate(styles.iterfind("cellXfs/xf"))
        }

    def _elements(self, path: str, *tags: str) -> Iterator[Element]:
        """Each is thrown away once it has been read."""
        with self._package.open(path) as stream:
            wanted = [f"{{*}}{tag}" for tag in tags]
            for _, element in etree.iterparse(stream, tag=wanted, resolve_entities=False):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def rows(self, sheet: _Sheet) -> Iterator[Row]:
        hidden: set[int] = set()
        number = 0
        for line in self._elements(sheet.path, "col", "row"):
            is_hidden = _is_set(line, "hidden") or line.get("width", line.get("ht")) == "0"
            if line.tag.endswith("col"):
                columns = range(int(line.get("min")) - 1, min(int(line.get("max")), _MOST_COLUMNS))
                hidden.update(columns if is_hidden else ())
                continue
            last, number = number, int(line.get("r", number + 1))
            if number > last + 1:
                yield Row([])
            cells, bold = self._read_cells(line, sheet)
            sheet.fill_merged(number, cells)
            if is_hidden:
                if any(cells):
                    self._outline.note(f"the hidden rows of sheet {sheet.name} were not read.")
                continue
            if any(cell for column, cell in enumerate(cells if hidden else ()) if column in hidden):
                self._outline.note(f"the hidden columns of sheet {sheet.name} were not read.")
            cells = [cell for column, cell in enumerate(cells) if column not in hidden]
            yield Row(cells, f"sheet {sheet.name}, row {number}", number in sheet.header_rows, bold)

    def _read_cells(self, line: Element, sheet: _Sheet) -> tuple[list[str], bool]:
        """A row's texts by column, and whether all of them are bold."""
        cells: list[str] = []
        bold = True
        for cell in line:
            if not len(cell):
                cells += [""] * (cell.get("r") is None)
                continue
            pattern, font = self._styles.get(cell.get("s", "0")) or ("General", _Font())
            text = self._typeset(self._value(cell, pattern, sheet), font)
            bold = bold and (font.bold or not text)
            if place := cell.get("r"):
                cells += [""] * (
                    column_index_from_string(place.rstrip("0123456789")) - 1 - len(cells)
                )
            cells.append(text)
        return cells, bold

    def _value(self, cell: Element, pattern: str, sheet: _Sheet) -> _Text:
        kind, saved = cell.get("t", "n"), cell[-1]
        if pattern == ";;;":  # The format that shows nothing.
            self._outline.note(f"the hidden cells of sheet {sheet.name} were not read.")
            return ""
        if kind == "inlineStr":
            return _text(saved)
        value: str = saved.text if saved.tag[-1] == "v" else cell.findtext("{*}v")
        if not value:
            if kind != "str" and cell.find("{*}f") is not None:
                self._outline.note(
                    f"sheet {sheet.name} has formulas with no saved result."
                    " Open and save it in a spreadsheet program, then add it again."
                )
            return ""
        match kind:
            case "s":
                return self._strings[int(value)]
            case "n":
                return _saved_number(value, pattern, self._epoch)
            case "b":
                return "TRUE" if value in ("1", "true") else "FALSE"
            case "d":
                return shown(from_ISO8601(value) or time(), pattern)
        return value

    def _typeset(self, text: _Text, font: _Font) -> str:
        if not isinstance(text, str):
            return "".join(self._typeset(run, own or font) for run, own in text)
        if font.struck and text:
            self._outline.note("struck-out text was left out.")
            return ""
        return SHIFTS.get(font.shift, str)(in_font(text, font.name))


def _is_set(element: Element, attribute: str) -> bool:
    return element.get(attribute) in ("1", "true")


def _text(string: Element) -> _Text:
    if len(string) == 1 and string[0].tag[-1] == "t":
        return _CONTROL_CODE.sub(" ", string[0].text or "")
    runs: list[tuple[str, _Font | None]] = []
    for run in (string, *string.iterfind("{*}r")):
        font = next(map(_Font.of, run.iterfind("{*}rPr")), None)
        runs.append((_CONTROL_CODE.sub(" ", run.findtext("{*}t") or ""), font))
    return runs


@lru_cache(maxsize=2**14)  # Columns repeat their dates and amounts.
def _saved_number(value: str, pattern: str, epoch: datetime) -> str:
    if pattern == "General" and len(value) < 16 and value[-1] != "0" and "E" not in value.upper():
        return value
    number = int(value) if value.isdecimal() else float(value)
    if _is_date(pattern):
        with suppress(OverflowError, ValueError):  # Excel shows #### for these.
            return shown(from_excel(number, epoch, is_timedelta_format(pattern)), pattern)
        pattern = "General"
    return shown(number, pattern)


def shown(value: float | date | time | timedelta, pattern: str) -> str:
    """A value as a spreadsheet shows it: 0.256 under "0.0%" is 25.6%."""
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), pattern)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in pattern else "")
    return _moment(value, _LOCAL_DATES.get(pattern, pattern))


@cache
def _sections(pattern: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency, as in [$€-407].
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # Colours, conditions and padding.
        return ""
    return token.strip('"').removeprefix("\\")


def _moment(value: date | time, pattern: str) -> str:
    tokens = _sections(pattern)[0]
    parts = [token.lower() for token in tokens]
    units = [(place, part[0]) for place, part in enumerate(parts) if part[0] in "ymdhs"]
    if not units:
        return value.isoformat(" ") if isinstance(value, datetime) else value.isoformat()
    hour = "I" if "am/pm" in parts else "H"
    codes = _DATE_PARTS | {"hh": f"%{hour}", "h": f"%-{hour}"}
    written = [codes.get(token.lower(), _literal(token).replace("%", "%%")) for token in tokens]
    order = " " + "".join(unit for _, unit in units) + " "
    for index, (place, unit) in enumerate(units):
        if unit == "m" and (order[index] == "h" or order[index + 2] == "s"):
            written[place] = "%M"
    return value.strftime("".join(written))


def _number(value: Decimal, pattern: str) -> str:
    tokens, sign = _section_for(value, _sections(pattern))
    value = abs(value) * 100 ** tokens.count("%")
    places = [place for place, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        plain = f"{value.normalize():f}"
        texts = [plain if t.lower() in ("general", "@") else _literal(t) for t in tokens]
        return sign + "".join(texts).strip()
    start, end = places[0] - (tokens[: places[0]][-1:] == ["."]), places[-1] + 1
    while tokens[end : end + 1] == [","]:  # Each comma after the digits means "in thousands".
        value /= 1000
        tokens = tokens[:end] + tokens[end + 1 :]
    before, after = ("".join(map(_literal, side)) for side in (tokens[:start], tokens[end:]))
    if exponent := re.match(r"E[+-]0+", after, re.I):
        decimals = "".join(tokens[start:end]).partition(".")[2]
        return f"{sign}{before}{float(value):.{len(decimals)}E}{after[exponent.end() :]}"
    digits = _digits(value, tokens[start:end])
    if re.fullmatch(r"\d,\d{3}", before.strip() + digits + after.strip()):
        digits = digits.replace(",", "")  # Alone, 3,128 is read as a fraction in many countries.
    return f"{sign}{before.lstrip()}{digits}{after}".strip()


def _section_for(value: Decimal, sections: list[list[str]]) -> tuple[list[str], str]:
    """Sections are for positive, negative and zero values, unless they state conditions."""
    sign = "-" if value < 0 else ""
    conditions = [_CONDITION.search("".join(section)) for section in sections]
    if any(conditions):
        for section, test in zip(sections, conditions, strict=True):
            if not test or _COMPARE.get(test[1], operator.eq)(value, Decimal(test[2])):
                return section, sign
    elif value < 0 and len(sections) > 1 and "@" not in sections[1]:
        # Where only a colour marks it as negative, text needs the sign.
        return sections[1], "" if re.search(
            r"[-−(▲△]", "".join(map(_literal, sections[1]))
        ) else "-"
    elif value == 0 and len(sections) > 2:
        return [token for token in sections[2] if token != "?"], ""
    return sections[0], sign


def _digits(value: Decimal, tokens: list[str]) -> str:
    mask = "".join(map(_literal, tokens))
    if re.search(r"\?/[?\d]", mask):
        units, rest = divmod(Fraction(value).limit_denominator(100), 1)
        return " ".join(str(part) for part in (units, rest) if part) or "0"
    whole_mask, _, decimal_mask = mask.partition(".")
    rounded = value.quantize(Decimal(1).scaleb(-len(decimal_mask)), context=_ROUNDING)
    whole, _, decimals = f"{rounded:f}".partition(".")
    whole = whole.zfill(whole_mask.count("0"))
    decimals = decimals.rstrip("0").ljust(decimal_mask.count("0"), "0")
    if "," in whole_mask:
        whole = f"{int(whole):,}"
    elif whole_mask.strip("0#?"):
        whole = _into_mask(whole, whole_mask)
    return f"{whole}.{decimals}" if decimals else whole


def _into_mask(digits: str, mask: str) -> str:
    """For telephone numbers and codes, such as 000-0000."""
    text = ""
    for character in reversed(mask):
        if character in _DIGITS:
            character, digits = digits[-1:], digits[:-1]
        text = character + text
    return digits + text
