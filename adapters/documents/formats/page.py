"""HTML: all of a page's content, less its navigation.

An article extractor is no use here, because it drops the tables and lists that documents are for.
"""

import re

import lxml.html
from lxml.html import HtmlElement

from adapters.documents import refusals
from adapters.documents.formats.file import File
from adapters.documents.formats.outline import Outline, raised
from adapters.documents.formats.tables import Row, add_table
from core.errors import Problem

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset
figcaption figure footer form header hr legend li main ol p pre section summary table tbody td tfoot
th thead tr ul"""
_BLOCKS = {*_BLOCK_TAGS.split(), *_HEADINGS}
_UNSEEN = """//head | //script | //style | //template | //noscript | //svg | //iframe | //select
| //button[not(@aria-expanded)] | //del | //s | //strike | //rt | //annotation
| //*[@hidden][@hidden!='until-found'][not(@role='tabpanel')]
| //body//*[contains(translate(@style, ' ', ''), 'display:none')][not(@role='tabpanel')]"""
_NAVIGATION = """//nav | //*[@role='navigation' or @role='search' or @role='contentinfo']
| //body/footer[.//a] | //*[@id='footer' or @id='breadcrumb-section' or @id='navigation']
| //a[contains(@class, 'headerlink')] | //*[contains(@class, 'mw-editsection')]"""
_DATES = """//meta[@property='article:modified_time' or @property='article:published_time'
or @name='date' or @name='last-modified']/@content"""
_SIGN_IN = re.compile(
    r"\b(sign[ -]?(in|on)|log[ -]?(in|on)|sso|anmeld(en|ung)|connexion|iniciar sesión)\b|登录|ログイン",
    re.I,
)
_WIDEST_SPAN = 100


def read(file: File, text: str, outline: Outline) -> None:
    root = _tree(text)
    outline.title = root.findtext("head/title") or ""
    for written in sorted(root.xpath(_DATES), reverse=True):
        outline.date_from(written)
    scripted = root.find(".//script") is not None
    _drop(root, _UNSEEN)
    _drop(root, _NAVIGATION)
    if _asks_to_sign_in(root, outline.title):
        raise refusals.sign_in_page(file.name)
    if scripted and re.fullmatch(r"\W*(loading\W*)?", root.text_content(), re.I):
        raise Problem(
            "empty",
            f"{file.name} has no text until its scripts run.",
            "Export it, or print it to PDF, and add the file.",
        )
    mains = root.xpath("//main | //*[@role='main']")
    _Walk(outline).block(mains[0] if len(mains) == 1 and _text(mains[0]).strip() else root)


def add_html(text: str, outline: Outline) -> None:
    root = _tree(text)
    _drop(root, _UNSEEN)
    _Walk(outline).block(root)


def _tree(text: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    # Browsers read on after a closing body tag. The added element keeps an empty text parsable.
    text = re.sub(r"</(body|html)\s*>", "", text, flags=re.I) + "<p>"
    root = lxml.html.document_fromstring(text.encode(errors="replace"), parser)
    for element in root.xpath("//sup | //sup//*"):
        element.text = raised(element.text or "")
    return root


def _drop(root: HtmlElement, path: str) -> None:
    for element in root.xpath(path):
        if element.getparent() is not None:
            element.drop_tree()


def _asks_to_sign_in(root: HtmlElement, title: str) -> bool:
    """A short page that is there to take a password. A guide to signing in is not one."""
    length = len(" ".join(root.text_content().split()))
    named = _SIGN_IN.search(" ".join([title, *root.xpath("//h1//text() | //h2//text()")]))
    if root.xpath("//input[translate(@type, 'PASWORD', 'pasword')='password']"):
        return length < (3000 if named else 300)
    asks_who = root.xpath("//input[not(@type) or @type='email' or @type='text']")
    offers = any(_SIGN_IN.search(link.text_content()) for link in root.iter("a"))
    return bool(named) and length < (1000 if asks_who else 300 if offers else 60)


class _Walk:
    """Gathers inline text until a block ends it."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._pieces: list[str] = []

    def block(self, element: HtmlElement) -> None:
        self._flush()
        if element.tag in _HEADINGS:
            self._outline.heading(_text(element), int(element.tag[1]))
        elif element.tag == "pre":
            self._outline.add(_text(element), kind="code")
        elif element.tag == "table" and _holds_data(element):
            self._outline.add(" ".join(map(_text, element.findall("caption"))))
            add_table(self._outline, _rows(element))
        else:
            self._inside(element)
            self._flush()

    def _inside(self, element: HtmlElement) -> None:
        self._pieces.append(element.text or "")
        for child in element:
            if child.tag in _BLOCKS:
                self.block(child)
            elif child.tag == "br" and not "".join(self._pieces[-2:]).strip(" \xa0\t\n"):
                self._flush()  # Two in a row end a paragraph.
            elif child.tag == "br":
                self._pieces.append(" ")
            else:
                self._inside(child)
            self._pieces.append(child.tail or "")

    def _flush(self) -> None:
        self._outline.add("".join(self._pieces))
        self._pieces.clear()


def _text(element: HtmlElement) -> str:
    inner = (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
    return inner + "\n" if element.tag in _BLOCKS or element.tag == "br" else inner


def _holds_data(table: HtmlElement) -> bool:
    """Old pages and mail use tables to lay out whole sections."""
    if table.xpath("tr/th | */tr/th"):
        return True
    sections = table.xpath(".//table | .//h1 | .//h2 | .//h3")
    return table.get("role") != "presentation" and not sections and bool(table.xpath(".//tr/td[2]"))


def _rows(table: HtmlElement) -> list[Row]:
    lines = table.xpath("thead/tr") + table.xpath("tr | tbody/tr") + table.xpath("tfoot/tr")
    grid: list[dict[int, str]] = [{} for _ in lines]
    rows = []
    for number, line in enumerate(lines):
        cells, column = line.xpath("td | th"), 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            covered = range(column, column + _span(cell, "colspan"))
            for places in grid[number : number + _span(cell, "rowspan")]:
                places.update(dict.fromkeys(covered, _text(cell)))
        header = line.getparent().tag == "thead" or all(cell.tag == "th" for cell in cells)
        width = max(grid[number], default=-1) + 1
        rows.append(Row([grid[number].get(place, "") for place in range(width)], header=header))
    return rows


def _span(cell: HtmlElement, attribute: str) -> int:
    written = cell.get(attribute, "").strip()
    return min(max(int(written), 1), _WIDEST_SPAN) if written.isdecimal() else 1
