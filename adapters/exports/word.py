"""A Document as a DOCX file, with Word's own headings, lists, tables and links."""

import io
from datetime import UTC, datetime

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Cm, Emu, Pt, RGBColor
from docx.text.paragraph import Paragraph

from core.base.chat.message import Span
from core.base.outside.exports import Document
from core.base.text.plain import shorten
from core.features.artifacts.layout import Grid, Line, Piece, Reference, TextPart, lay_out, widths

_ACCENT = RGBColor.from_string("1F4E8C")
_MUTED = RGBColor.from_string("5C6675")
_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Cm(21), Cm(29.7), Cm(2.5)
_STYLES = {
    "title": "Title",
    "subtitle": "Note",
    "heading": "Heading 1",
    "subheading": "Heading 2",
    "plain": "Normal",
    "lead": "Lead",
    "note": "Note",
    "bullets": "List Bullet",
    "numbered": "List Number",
    "quote": "Quote",
    "code": "Code",
    "source": "Source",
    "origin": "Note",
    "closing": "Note",
}


def to_docx(document: Document) -> bytes:
    """It blocks."""
    writer = _Writer(document.title)
    for piece in lay_out(document):
        writer.add(piece)
    return writer.content()


class _Writer:
    def __init__(self, title: str) -> None:
        self._file = docx.Document()
        about, page = self._file.core_properties, self._file.sections[0]
        about.title, about.comments = shorten(title, 255), ""
        about.author = about.last_modified_by = "insightgap"
        about.created = about.modified = datetime.now(UTC)
        page.page_width, page.page_height = _PAGE_WIDTH, _PAGE_HEIGHT
        page.left_margin = page.right_margin = _MARGIN
        self._define_styles()

    def add(self, piece: Piece) -> None:
        match piece:
            case Grid():
                self._table(piece)
            case Reference():
                paragraph = self._file.add_paragraph(f"[{piece.n}]\t", "Reference")
                paragraph._p.append(_element("bookmarkStart", id=piece.n, name=_anchor(piece.n)))
                paragraph._p.append(_element("bookmarkEnd", id=piece.n))
                _write(paragraph, piece.line)
            case TextPart():
                self._part(piece)

    def content(self) -> bytes:
        self._file.save(saved := io.BytesIO())
        return saved.getvalue()

    def _part(self, part: TextPart) -> None:
        paragraphs = [self._file.add_paragraph(style=_STYLES[part.kind]) for _ in part.lines]
        for paragraph, line in zip(paragraphs, part.lines, strict=True):
            _write(paragraph, line)
        if part.kind in ("quote", "code"):
            paragraphs[-1].style = "Quote Source"
        if part.kind == "numbered":
            self._count_from(part.first, paragraphs)

    def _count_from(self, first: int, paragraphs: list[Paragraph]) -> None:
        """Word would go on counting from the list before."""
        numbering = self._file.part.numbering_part.element
        usual = self._file.styles["List Number"].element.pPr.numPr.numId.val
        fresh = numbering.add_num(numbering.num_having_numId(usual).abstractNumId.val)
        fresh.add_lvlOverride(0).add_startOverride(first)
        for paragraph in paragraphs:
            paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = fresh.numId

    def _table(self, grid: Grid) -> None:
        table = self._file.add_table(0, len(grid.rows[0]), "Medium Shading 1 Accent 1")
        table.autofit = False
        table._tbl.tblPr.find(qn("w:tblLook")).attrib.update(
            {qn("w:firstColumn"): "0", qn("w:val"): "0420"}
        )
        for column, share in zip(table.columns, widths(grid), strict=True):
            column.width = Emu(int(share * (_PAGE_WIDTH - 2 * _MARGIN)))
        for lines in grid.rows:
            for cell, line in zip(table.add_row().cells, lines, strict=True):
                cell.paragraphs[0].style = "Cell"
                _write(cell.paragraphs[0], line)
        table.rows[0]._tr.get_or_add_trPr().append(_element("tblHeader"))
        self._file.add_paragraph(style="Cell")  # Word joins tables that touch.

    def _define_styles(self) -> None:
        styles = self._file.styles
        styles["Normal"].font.name = "Calibri"
        styles["Title"].font.size = Pt(22)
        styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER).font.color.rgb = _ACCENT
        for name, size, before, after in (
            ("Lead", 12.5, 0, 12),
            ("Note", 9, 0, 6),
            ("Code", 9, 0, 2),
            ("Cell", 9.5, 3, 3),
            ("Quote Source", 9, 0, 10),
            ("Source", 11, 10, 0),
            ("Reference", 9.5, 0, 4),
        ):
            style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            style.base_style, style.font.size = styles["Normal"], Pt(size)
            style.paragraph_format.space_before = Pt(before)
            style.paragraph_format.space_after = Pt(after)
        styles["Code"].font.name = "Consolas"
        styles["Note"].font.color.rgb = styles["Quote Source"].font.color.rgb = _MUTED
        for name in ("Quote", "Code", "Quote Source", "Reference"):
            styles[name].paragraph_format.left_indent = Cm(1)
        styles["Reference"].paragraph_format.first_line_indent = Cm(-1)
        styles["Quote"].paragraph_format.space_after = Pt(2)
        for name in ("Quote", "Source"):
            styles[name].paragraph_format.keep_with_next = True


def _write(paragraph: Paragraph, line: Line) -> None:
    for position, run in enumerate(line):
        if position:
            paragraph.add_run(" ")
        for span in run.spans:
            _span(paragraph, span)
        if run.cites:
            paragraph.add_run("\N{NO-BREAK SPACE}")
        for n in run.cites:
            _link(paragraph, paragraph.add_run(f"[{n}]")._r).set(qn("w:anchor"), _anchor(n))


def _span(paragraph: Paragraph, span: Span) -> None:
    run = paragraph.add_run(span.text)
    run.bold, run.italic = span.style == "bold" or None, span.style == "italic" or None
    if span.style == "code":
        run.font.name = "Consolas"
    if span.url:
        target = paragraph.part.relate_to(span.url, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
        _link(paragraph, run._r).set(qn("r:id"), target)


def _link(paragraph: Paragraph, run: BaseOxmlElement) -> BaseOxmlElement:
    run.style = "Hyperlink"
    paragraph._p.append(link := _element("hyperlink"))
    link.append(run)
    return link


def _element(tag: str, **attributes: object) -> BaseOxmlElement:
    named = {qn(f"w:{name}"): str(value) for name, value in attributes.items()}
    element: BaseOxmlElement = OxmlElement(f"w:{tag}", named)
    return element


def _anchor(n: int) -> str:
    return f"source_{n}"
