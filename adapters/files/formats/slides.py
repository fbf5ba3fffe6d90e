"""PPTX: each shown slide's title, its shapes from the top down, then the speaker's notes."""

import re
from bisect import bisect
from collections.abc import Iterable
from io import BytesIO
from itertools import accumulate, groupby
from typing import Any
from zipfile import ZipFile

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.package import Package
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from adapters.files.formats.outline import (
    MONOSPACED,
    Element,
    File,
    Outline,
    in_font,
    part,
    read_date,
    typeset,
)
from adapters.files.formats.tables import Row, add_table
from adapters.files.formats.word import formula, icon_label, numeral
from adapters.files.formats.workbook import shown

_FURNITURE = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE)
_BULLETED = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_NUMBER_STYLES = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}


def read(file: File, outline: Outline) -> None:
    package = ZipFile(BytesIO(file.content))
    read_date(package, outline)
    # pptx.Presentation() would refuse a slide show (.ppsx), which holds the same.
    main: Any = Package.open(BytesIO(file.content)).main_document_part
    deck = _Deck(package, main.presentation, outline)
    for number, slide in enumerate(main.presentation.slides, 1):
        if slide.element.get("show") in ("0", "false"):
            outline.note(f"the hidden slide {number} was not read.")
        else:
            deck.add_slide(slide, f"slide {number}")


class _Deck:
    def __init__(self, package: ZipFile, presentation: Any, outline: Outline) -> None:
        self._package, self._outline = package, outline
        self._width, self._height = presentation.slide_width, presentation.slide_height
        self._stamps: set[str] = set()

    def add_slide(self, slide: Any, where: str) -> None:
        # python-pptx passes over a shape that is offered in two versions, as one with a formula is.
        for choice in slide.element.findall(".//{*}AlternateContent/{*}Choice/{*}sp"):
            choice.getparent().getparent().addprevious(choice)
        self._outline.close()
        shapes = self._shown(slide.shapes, on_slide=True)
        if (title := slide.shapes.title) in shapes and title.has_text_frame:
            self._outline.heading(self._all_text(title.element), 1, where)
        self._add_shapes([shape for shape in shapes if shape != title], where)
        for link in slide.part.rels.values():
            if link.reltype.endswith("/diagramData"):  # SmartArt
                for paragraph in part(self._package, link.target_part.partname[1:]).iter("p"):
                    self._outline.add(self._text(paragraph), where)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
            self._add_text(notes.element, f"{where}, notes", bulleted=False)

    def _shown(self, shapes: Iterable[Any], *, on_slide: bool) -> list[Any]:
        """From the top down. Within a group, places are not those of the slide."""
        kept = []
        for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
            left, top, right, bottom = _box(shape)
            outside = (
                left > (self._width or left)
                or top > (self._height or top)
                or min(right, bottom) < 0
            )
            if _about(shape).get("hidden") in ("1", "true") or (outside and on_slide):
                if any(text.text for text in shape.element.iter("{*}t")):
                    self._outline.note("text that is hidden or lies beside its slide was left out.")
            elif not (shape.is_placeholder and shape.placeholder_format.type in _FURNITURE):
                kept.append(shape)
        return kept

    def _add_shapes(self, shapes: list[Any], where: str) -> None:
        icons = [shape for shape in shapes if isinstance(shape, Picture)]
        tables = {
            n: self._rows(s, icons, where)
            for n, s in enumerate(shapes)
            if getattr(s, "has_table", False)
        }
        for number, shape in enumerate(shapes):
            if isinstance(shape, GroupShape):
                self._add_shapes(self._shown(shape.shapes, on_slide=False), where)
            elif shape.has_text_frame and not self._repeats_watermark(shape):
                bulleted = shape.is_placeholder and shape.placeholder_format.type in _BULLETED
                self._add_text(shape.element, where, bulleted=bulleted)
            elif number in tables:
                add_table(self._outline, tables[number])
            elif getattr(shape, "has_chart", False):
                _add_chart(shape.chart, f"{where}, chart", self._outline)
            elif shape in icons:
                self._outline.add(icon_label(_about(shape), shape.height or 0), where)
            elif shape.element.find(".//{*}oleObj") is not None:
                self._outline.note(f"an embedded object on {where} was not read.")

    def _repeats_watermark(self, shape: Any) -> bool:
        if not 15 < shape.rotation % 90 < 75:
            return False
        seen = shape.text in self._stamps
        self._stamps.add(shape.text)
        return seen

    def _rows(self, frame: Any, icons: list[Any], where: str) -> list[Row]:
        """A cell cannot hold a picture, so icons are laid over it. Those are taken from `icons`."""
        table = frame.table
        grid = [[self._all_text(cell._tc) for cell in row.cells] for row in table.rows]
        lefts = list(accumulate((column.width for column in table.columns), initial=frame.left))
        tops = list(accumulate((row.height for row in table.rows), initial=frame.top))
        for icon in list(icons):
            left, top, right, bottom = _box(icon)
            column, row = bisect(lefts, (left + right) / 2), bisect(tops, (top + bottom) / 2)
            if 0 < column < len(lefts) and 0 < row < len(tops):
                icons.remove(icon)
                grid[row - 1][column - 1] += icon_label(_about(icon), bottom - top)
                if not grid[row - 1][column - 1]:
                    self._outline.note(f"the table on {where} has unlabelled pictures, not read.")
        for top, line in enumerate(table.rows):
            for left, cell in enumerate(line.cells):
                for cells in grid[top : top + cell.span_height] if cell.is_merge_origin else ():
                    cells[left : left + cell.span_width] = [grid[top][left]] * cell.span_width
        return [Row(cells, where, table.first_row and not n) for n, cells in enumerate(grid)]

    def _add_text(self, shape: Element, where: str, *, bulleted: bool) -> None:
        for is_code, paragraphs in groupby(shape.iter("{*}p"), _is_code):
            if is_code:
                self._outline.add("\n".join(map(self._text, paragraphs)), where, "code")
            else:
                self._add_prose(paragraphs, where, bulleted=bulleted)

    def _add_prose(self, paragraphs: Iterable[Element], where: str, *, bulleted: bool) -> None:
        counts: dict[int, int] = {}
        for paragraph in paragraphs:
            text = self._text(paragraph)
            depth = next((int(each.get("lvl", 0)) for each in paragraph.iterfind("{*}pPr")), 0)
            sign, counter, none = (
                paragraph.find(f"{{*}}pPr/{{*}}bu{kind}") for kind in ("Char", "AutoNum", "None")
            )
            counts = {
                level: n for level, n in counts.items() if level < depth + (counter is not None)
            }
            if counter is not None and text.strip():
                counts[depth] = counts.get(depth, int(counter.get("startAt", 1)) - 1) + 1
                style = _NUMBER_STYLES.get(counter.get("type")[:7], "decimal")
                number = numeral(counts[depth], style) + (
                    ")" if "Paren" in counter.get("type") else "."
                )
                self._outline.item(text, where, depth=depth, number=number)
            elif sign is not None or (bulleted and none is None):
                self._outline.item(_tick_before(paragraph) + text, where, depth=depth)
            else:
                self._outline.add(text, where)

    def _all_text(self, parent: Element) -> str:
        return " ".join(map(self._text, parent.iter("{*}p")))

    def _text(self, paragraph: Element) -> str:
        return typeset(map(self._piece, paragraph))

    def _piece(self, run: Element) -> tuple[str, str]:
        """How it stands to the line, and its text."""
        if (mathematics := run.find(".//{*}oMath")) is not None:
            return "", formula(mathematics)
        text = "\n" if run.tag.endswith("br") else run.findtext("{*}t") or ""
        look: dict[str, str] = next((each.attrib for each in run.iterfind("{*}rPr")), {})
        if look.get("strike", "noStrike") != "noStrike" and text.strip():
            self._outline.note("struck-out text was left out.")
            return "", ""
        # The font for symbols is used only for the characters that are stored as such.
        text = re.sub("[\uf020-\uf0ff]+", lambda found: in_font(found[0], _font(run, "sym")), text)
        height = float(look.get("baseline", "0").rstrip("%"))
        shift = "superscript" if height > 0 else "subscript" if height else ""
        return shift, in_font(text, _font(run, "latin"))


def _is_code(paragraph: Element) -> bool:
    """An empty line has its font in the mark that ends it."""
    fonts = [_font(run, "latin") for run in paragraph.iterfind("{*}r")]
    marks = paragraph.iterfind("{*}endParaRPr/{*}latin")
    fonts = fonts or [font.get("typeface", "") for font in marks]
    return bool(fonts) and all(map(MONOSPACED.search, fonts))


def _tick_before(paragraph: Element) -> str:
    """The item's bullet, if that says whether it holds."""
    font = "".join(each.get("typeface", "") for each in paragraph.iterfind("{*}pPr/{*}buFont"))
    sign = in_font("".join(c.get("char") for c in paragraph.iterfind("{*}pPr/{*}buChar")), font)
    # Not the empty box, which is also one of PowerPoint's ordinary bullets.
    return f"{sign} " if sign in ("☑", "☒", "✓", "✗") and paragraph.find("{*}r") is not None else ""


def _box(shape: Any) -> tuple[int, int, int, int]:
    left, top = shape.left or 0, shape.top or 0
    return left, top, left + (shape.width or 0), top + (shape.height or 0)


def _about(shape: Any) -> Element:
    return next(shape.element.iter("{*}cNvPr"), shape.element)


def _font(run: Element, kind: str) -> str:
    return next((font.get("typeface", "") for font in run.iterfind(f"{{*}}rPr/{{*}}{kind}")), "")


def _add_chart(chart: Any, where: str, outline: Outline) -> None:
    if chart.has_title and chart.chart_title.has_text_frame:
        outline.add(chart.chart_title.text_frame.text, where)
    try:
        series = [(plot.categories, each) for plot in chart.plots for each in plot.series]
    except (NotImplementedError, ValueError):  # Three-dimensional, stock and surface charts.
        series = []
    if not series or not all(categories for categories, _ in series):  # Scatter charts have none.
        outline.note(f"the figures of {where} were not read.")
        return
    for categories, each in series:
        pattern = each._element.findtext("{*}val//{*}formatCode") or "General"
        points = zip(categories, each.values, strict=False)
        cells = [
            f"{label}: {shown(value, pattern)}" for label, value in points if value is not None
        ]
        outline.add("; ".join(filter(None, [each.name, *cells])), where, "row")
