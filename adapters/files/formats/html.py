"""HTML as a browser shows it, in blocks: for documents, feed items and researched pages alike.

Converters to text or Markdown will not do. They read `35<sup>1</sup>` as 351, keep what a style
strikes out, and lose icons and the values of forms.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from html import escape

import lxml.html
from lxml import etree
from lxml.html import HtmlElement

from adapters.files import refusals
from adapters.files.formats.outline import File, Outline, in_font, lowered, raised, scripts, tidy
from adapters.files.formats.tables import Row, add_table
from adapters.web.decoding import unescape
from adapters.web.replies import web_link
from core.base.errors import Problem
from core.base.outside.documents import Block
from core.base.text.plain import clean

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_LISTS = {"ul", "ol", "dl"}
_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dt fieldset
figcaption figure footer form header hr legend li main p pre section summary table tbody td tfoot
th thead tr"""
_BLOCKS = {*_BLOCK_TAGS.split(), *_HEADINGS, *_LISTS}
_NO_TEXT = {"head", "script", "style", "template", "noscript", "iframe", "rt", "rp", "datalist"}
_NAVIGATION = """//nav | //*[@role='navigation' or @role='search' or @role='contentinfo']
| //body/footer[.//a] | //*[@id='footer' or @id='breadcrumb-section' or @id='navigation']
| //a[contains(@class, 'headerlink')] | //*[contains(@class, 'mw-editsection')]"""
_DATES = """//meta[@property='article:modified_time' or @property='article:published_time'
or @name='date' or @name='last-modified']/@content"""
_DEEPEST = 2000  # A little deeper, the parser stops without a word.
_SIGN_IN = re.compile(
    r"\b(sign[ -]?(in|on)|log[ -]?(in|on)|sso|anmeld(en|ung)|connexion|iniciar sesión)\b|登录|ログイン",
    re.I,
)


def read_html(file: File, text: str, outline: Outline) -> None:
    """All of a page but its navigation: an article extractor would drop tables and lists."""
    root = parse(text)
    if _depth_at_end(root) > _DEEPEST:
        raise refusals.damaged(file.name)
    outline.title = outline.title or root.findtext("head/title") or ""
    for written in sorted(root.xpath(_DATES), reverse=True):
        outline.date_from(written)
    scripted = root.find(".//script") is not None
    for element in root.xpath(_NAVIGATION):
        _write(element, "")
    asks_who = bool(root.xpath("//input[not(@type) or @type='email' or @type='text']"))
    show(root, outline.note)
    if _asks_to_sign_in(root, outline.title, asks_who=asks_who):
        raise refusals.sign_in_page(file.name)
    if scripted and re.fullmatch(r"\W*(loading\W*)?", text_in(root), re.I):
        raise Problem(
            "empty",
            f"{file.name} has no text until its scripts run.",
            "Export it, or print it to PDF, and add the file.",
        )
    mains = root.xpath("//main | //*[@role='main']")
    content = mains[0] if len(mains) == 1 and text_in(mains[0]).strip() else root
    for base in root.xpath("head/base/@href")[:1]:
        outline.base = web_link(base, outline.base) or ""
    _Walk(outline).read(_with_links(content, outline))


def _with_links(root: HtmlElement, outline: Outline) -> HtmlElement:
    """Each link's mark goes right after its last word, which may be in a block inside it."""
    for link in root.iterfind(".//a[@href]"):
        for last in [text for text in link.xpath(".//text()") if text.strip()][-1:]:
            marked = last.rstrip() + outline.link(link.get("href")) + last[len(last.rstrip()) :]
            with suppress(ValueError):  # lxml reads control codes, and refuses to write them.
                setattr(last.getparent(), "tail" if last.is_tail else "text", marked)
    return root


def _depth_at_end(element: HtmlElement) -> int:
    depth = 0
    while (element := next(element.iterchildren(reversed=True), None)) is not None:
        depth += 1
    return depth


def _asks_to_sign_in(root: HtmlElement, title: str, *, asks_who: bool) -> bool:
    """A short page that is there to take a password. A guide to signing in is not one."""
    length = len(tidy(text_in(root)))
    named = _SIGN_IN.search(" ".join([title, *root.xpath("//h1//text() | //h2//text()")]))
    if root.xpath("//*[translate(@type, 'PASWORD', 'pasword')='password']"):
        return length < (3000 if named else 300)
    offers = any(_SIGN_IN.search(link.text_content()) for link in root.iter("a"))
    return bool(named) and length < (1000 if asks_who else 300 if offers else 60)


def add_fragment(markup: str, outline: Outline) -> None:
    """For HTML mixed with text, as in Markdown and feeds."""
    _Walk(outline, typed=True).read(_with_links(_fragment(markup, outline.note), outline))


def fragment_blocks(markup: str) -> tuple[Block, ...]:
    return blocks_in(_fragment(markup), typed=True)


def text_blocks(text: str) -> tuple[Block, ...]:
    """Plain text with its wrapped lines joined. Blank lines and bullets start a block."""
    return fragment_blocks(escape(text))


def fragment_line(markup: str) -> str:
    return tidy(text_in(_fragment(markup)) if "<" in markup else unescape(markup))


def blocks_in(
    root: HtmlElement, chosen: Callable[[str], bool] | None = None, *, typed: bool = False
) -> tuple[Block, ...]:
    """There may be none. With `chosen`, they are only those whose text it accepts."""
    outline = Outline("")
    with suppress(Problem):
        _Walk(outline, chosen, typed=typed).read(root)
        return tuple(outline.parsed().blocks)
    return ()


def first_blocks(blocks: Sequence[Block], characters: int) -> tuple[Block, ...]:
    """As many as fit with blank lines between them, the last cut between words.

    Each is stored with its headings and parents, which a list of short items would multiply.
    """
    kept, room, spare = [], characters, 20 * characters
    for block in blocks:
        spare -= sum(map(len, (*block.headings, *block.parents)))
        if room <= 0 or spare < 0:
            break
        text = block.text
        if len(text) > room:
            text = "".join(text[:room].rsplit(maxsplit=1)[:1])
        kept += [replace(block, text=text)] if text else []
        room -= len(block.text) + 2
    return tuple(kept)


_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.S)
_MARKUP = re.compile(
    r"""(?P<unseen><!--.*?(?:-->|\Z)|<(?:!doctype|\?xml|!\[if|!\[endif)[^<>]*+>)
    | <(?P<closing>/)?(?P<name>[a-z][\w:-]*+)
      (?P<attributes>(?>(?:\s*+[\w:.@-]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>"']++))?){0,60}))
      \s*+(?P<empty>/)?>
    | < | &(?!\#?\w{1,32};)""",
    re.I | re.S | re.X,
)
_NEVER_CLOSED = {"br", "hr", "img", "li", "p", "wbr"}
_CLOSED_BY = {"td": "table", "th": "table", "tr": "table", "dt": "dl", "dd": "dl"}
_SWALLOWING = {*_NO_TEXT, "title", "textarea", "plaintext", "xmp", "svg", "select", "button"}


def parse(markup: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    # Browsers read on after a closing body tag. The added element keeps an empty text parsable.
    markup = re.sub(r"</(body|html)\s*>", "", _without_cdata(clean(markup)), flags=re.I) + "<p>"
    try:
        return lxml.html.document_fromstring(markup.replace("</br", "<br").encode(), parser)
    except etree.ParserError:  # All of it is a comment that never ends.
        return lxml.html.document_fromstring("<p>")


def _without_cdata(markup: str) -> str:
    return _CDATA.sub(lambda section: escape(section[1], quote=False), markup)


def _fragment(markup: str, note: Callable[[str], None] | None = None) -> HtmlElement:
    """A parser would drop the `<T>` of `Vec<T>`, so a tag counts only where it clearly is one."""
    markup = _without_cdata(markup)
    closed = {name.lower() for name in re.findall(r"</([\w:-]++)\s*+>", markup)}
    root = parse("<body>" + _MARKUP.sub(lambda found: _escaped_if_text(found, closed), markup))
    show(root, note)
    return root


def _escaped_if_text(found: re.Match[str], closed: set[str]) -> str:
    if not found["name"]:
        return "" if found["unseen"] else escape(found[0])
    name, attributes = found["name"].lower(), found["attributes"]
    if found["closing"] or found["empty"]:
        is_tag = True
    elif name in _SWALLOWING:
        is_tag = name in closed
    elif re.search("=[\"']|^ hidden$", attributes) or (name == "input" and attributes):
        is_tag = True
    else:
        after_word = found.string[found.start() - 1 : found.start()].isalnum()
        is_formula = len(name) == 1 and "=" not in attributes
        is_formula &= bool(attributes) or (after_word and found["name"].isupper())
        is_tag = not is_formula and (_CLOSED_BY.get(name, name) in closed or name in _NEVER_CLOSED)
    return found[0] if is_tag else escape(found[0])


_TICKS = {True: " ☑ ", False: " ☐ "}
_ICONS = {"img", "svg", "i", "span", "ac:emoticon"}
_LONGEST_LABEL = 40
_WIDEST_ICON = 64
_CONFLUENCE = {
    "ac:plain-text-body": "pre",
    "ac:rich-text-body": "div",
    "ac:layout-cell": "div",
    "ac:task-list": "ul",
    "ac:task": "li",
    "ac:placeholder": "template",
    "ac:task-id": "template",
    "ac:task-uuid": "template",
    "ac:adf-attribute": "template",
    "ac:adf-fallback": "template",
}


def show(root: HtmlElement, note: Callable[[str], None] | None = None) -> None:
    """Change the tree so that its text is what a person sees. `note` hears what was left out."""
    note = note or (lambda _: None)
    styles = _Styles(" ".join(sheet.text or "" for sheet in root.iter("style")))
    for element in reversed(list(root.iter())):  # Children come before their parents.
        element.tag = _CONFLUENCE.get(element.tag, element.tag)
        if element.tag in _BLOCKS and not element.keys():
            continue
        style = styles.of(element)
        if font := element.get("face") or style.get("font-family"):
            element.text = in_font(element.text or "", font.partition(",")[0].strip("\"' "))
        if _is_hidden(element, style):
            if text_in(element).strip():
                note("hidden text was left out.")
            element.attrib.clear()
            element.tag = element.tag if element.tag in _BLOCKS else "span"
            _write(element, "")
        elif (text := _shown(element, style, note)) is not None:
            _write(element, text)


def _write(element: HtmlElement, text: str) -> None:
    """The element stays, since a cell that vanished would move the next under another header."""
    del element[:]
    element.text = text
    if element.tag not in _BLOCKS:
        element.tag = "span"


def _is_hidden(element: HtmlElement, style: dict[str, str]) -> bool:
    hidden = element.get("hidden", "until-found") != "until-found"
    hidden |= style.get("display") == "none" or style.get("visibility") in ("hidden", "collapse")
    # These wait for a script or a click, or are the readable twin of a formula's picture.
    return (
        hidden
        and element.tag not in ("html", "body")
        and element.get("role") != "tabpanel"
        and not re.search(r"tab-?(pane|content)|collapse|accordion|math", element.get("class", ""))
        and not element.get("id", "").startswith("S:")
    )


def _shown(element: HtmlElement, style: dict[str, str], note: Callable[[str], None]) -> str | None:
    """The text that stands for an element, unless that is just its content."""
    tag, classes = element.tag, element.get("class", "")
    position = style.get("vertical-align")
    decoration = style.get("text-decoration", "") + style.get("text-decoration-line", "")
    # A task that is done may be struck out too, and is not thereby withdrawn.
    if tag in ("del", "s", "strike") or ("line-through" in decoration and "checked" not in classes):
        return ""
    if (tag == "button" and element.get("aria-expanded") is None) or "katex-html" in classes:
        return _tick(element) or ""
    if tag == "sup" or (position == "super" and tag not in _BLOCKS):
        return raised(text_in(element))
    if tag == "sub" or (position == "sub" and tag not in _BLOCKS):
        return lowered(text_in(element))
    if tag == "math":
        return _formula(element)
    if tag == "script" and element.get("type", "").startswith("math/tex"):
        return str(element.text or "")
    return _in_words(element, note)


def _in_words(element: HtmlElement, note: Callable[[str], None]) -> str | None:
    """What a box, a field or a picture shows that is not in its content."""
    tag = element.tag
    if tick := _tick(element):
        element.text = tick + (element.text or "")
        return None
    if tag in ("input", "select", "textarea"):
        return f" {_value(element)} "
    if tag.startswith(("ac:", "ri:")) and tag not in _ICONS:
        return _confluence(element, note)
    if tag == "time" and not element.text and not len(element):
        return str(element.get("datetime", ""))
    if tag == "svg" or (tag in _ICONS and not len(element) and not tidy(element.text or "")):
        return _icon(element, note) or ("" if tag == "svg" else None)
    return None


def _tick(element: HtmlElement) -> str | None:
    classes = element.get("class", "").split()
    if element.tag == "input" and element.get("type", "").lower() in ("checkbox", "radio"):
        return _TICKS[element.get("checked") is not None]
    if state := element.get("aria-checked"):
        return _TICKS[state == "true"]
    if "checkbox-on" in classes or "checkbox-off" in classes:  # Notion
        element.tag = "span"
        return _TICKS["checkbox-on" in classes]
    if element.get("data-inline-task-id"):  # Confluence
        return _TICKS["checked" in classes]
    return None


def _value(field: HtmlElement) -> str:
    if field.tag == "select":
        return ", ".join(option.text or "" for option in field.xpath(".//option[@selected]"))
    if field.get("type", "").lower() in ("hidden", "password", "submit", "reset", "button"):
        return ""
    return str(field.get("value") or field.text or "")


def _icon(element: HtmlElement, note: Callable[[str], None]) -> str:
    """The label of a picture that stands for a word. That of a photograph or a link says nothing."""
    names = ("aria-label", "alt", "title", "ac:name")
    label = tidy(next(filter(None, map(element.get, names)), element.findtext("title") or ""))
    holder = next(
        (up for up in element.iterancestors() if up.tag in _BLOCKS or up.tag == "a"), None
    )
    width = re.match(r"\d{1,5}", element.get("width", ""))
    if holder is None or holder.tag == "a" or (width and int(width[0]) > _WIDEST_ICON):
        return ""
    in_cell = "td" in (holder.tag, holder.getparent().tag)
    alone = in_cell and len(holder) == 1 and tidy(holder.text_content()) in ("", label)
    if alone and not label and (element.tag != "span" or element.get("class")):
        note("table cells hold pictures with no label, which were not read.")
    if not 0 < len(label) <= _LONGEST_LABEL or element.get("aria-hidden") == "true":
        return ""
    if alone or not re.search(r"\w", label):
        return label
    in_line = (
        in_cell or element.tag != "img" or (len(label.split()) < 3 and _has_neighbour(element))
    )
    return f" [{label}] " if in_line else ""


def _has_neighbour(element: HtmlElement) -> bool:
    """Whether words stand on its line, as they do not on a screenshot's."""
    previous = element.getprevious()
    before = element.getparent().text if previous is None else previous.tail
    line = (before or "").rpartition("\n")[2] + (element.tail or "").partition("\n")[0]
    return bool(line.strip())


def _confluence(element: HtmlElement, note: Callable[[str], None]) -> str | None:
    """Its storage format keeps code, tasks and links in elements of its own."""
    name = element.get("ac:name", "")
    match element.tag:
        case "ac:parameter":
            return f" {text_in(element)} " if name in ("title", "key") else ""
        case "ac:task-status":
            return _TICKS[text_in(element).strip() == "complete"]
        case "ac:link":
            targets = (each.get("ri:content-title") or each.get("ri:filename") for each in element)
            return tidy(text_in(element)) or next(filter(None, targets), "")
        case "ri:user":
            note("people who are mentioned were not read: Confluence stores only their ids.")
        case "ac:structured-macro" if name not in ("toc", "anchor") and not tidy(text_in(element)):
            note(f"what the macro {tidy(name)[:40]} shows was not read.")
    return None


def _formula(element: HtmlElement, depth: int = 0) -> str:
    """MathML on one line. Its bare text would give 12 for a half."""
    if element.tag.startswith("annotation") or element.tag == "mphantom" or depth > 50:
        return ""
    parts = [_formula(child, depth + 1) for child in element]
    terms = [part if re.fullmatch(r"[\w.]*|\([^()]*\)", part) else f"({part})" for part in parts]
    match element.tag, parts:
        case "mfrac", [_, _]:
            return f" {terms[0]}/{terms[1]} "
        case (("msup" | "mover"), [base, above]):
            return base + scripts(above=above)
        case (("msub" | "munder"), [base, below]):
            return base + scripts(below)
        case (("msubsup" | "munderover"), [base, below, above]):
            return base + scripts(below, above)
        case "mroot", [base, degree]:
            return f"{raised(degree)}√({base})"
        case "msqrt", _:
            return f"√({''.join(parts)})"
        case (("mfenced" | "mtr"), _):
            return f"({', '.join(parts)})"
    own = re.sub("[\u2061-\u2064]", "", element.text or "").strip()  # Operators that do not show.
    text = own + "".join(parts)
    return f" {text} " if element.tag == "mtext" or own in tuple("=<>≤≥≈≠×") else text


_PROPERTY = re.compile(
    r"(?<![\w-])(display|visibility|vertical-align|font-family|text-decoration(?:-line)?)"
    r"\s*:\s*([^;!]*)"
)
_SELECTOR = re.compile(r"[a-z\d]*[.#][\w-]+")


class _Styles:
    """What a page's own style sheets set for one class or id. Google Docs strikes out that way."""

    def __init__(self, sheets: str) -> None:
        self._rules: defaultdict[str, dict[str, str]] = defaultdict(dict)
        revealed: set[str] = set()
        for selectors, properties, always in _rules(sheets):
            if properties.get("display", "none") != "none" or (
                properties.get("visibility") == "visible"
            ):
                revealed.update(re.findall(r"[.#][\w-]+", selectors))
            for selector in map(str.strip, selectors.split(",")):
                if always and _SELECTOR.fullmatch(selector):
                    self._rules[selector] |= properties
        # What another rule may show, such as an open tab, is there to be read.
        for selector, properties in self._rules.items():
            if re.sub(r"^\w+", "", selector) in revealed:
                properties.update(display="", visibility="")

    def of(self, element: HtmlElement) -> dict[str, str]:
        style: dict[str, str] = {}
        if self._rules:
            names = [f".{name}" for name in element.get("class", "").split()]
            for name in (*names, f"#{element.get('id')}"):
                style |= self._rules.get(name, {}) | self._rules.get(element.tag + name, {})
        return style | _properties(element.get("style", ""))


def _rules(sheets: str) -> Iterator[tuple[str, dict[str, str], bool]]:
    """With each rule, whether it stands outside any condition, such as `@media print`."""
    opened: list[str] = []
    sheets = re.sub(r"/\*.*?(?:\*/|\Z)|<!--|-->", "", sheets, flags=re.S)
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", sheets):
        if brace == "{":
            opened.append(text.rpartition(";")[2])
        elif opened:
            yield opened.pop(), _properties(text), not opened


def _properties(written: str) -> dict[str, str]:
    return {name: value.strip() for name, value in _PROPERTY.findall(written.lower())}


def _events(root: HtmlElement) -> Iterator[tuple[bool, HtmlElement, Callable[[], None]]]:
    """Each element as it starts and ends, and a way to skip it. Pages nest too deep to recurse."""
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "start" and element.tag in _NO_TEXT:
            walk.skip_subtree()
        else:
            yield event == "start", element, walk.skip_subtree


def text_in(root: HtmlElement) -> str:
    pieces = [""]
    for starts, element, _ in _events(root):
        new_line = element.tag in _BLOCKS and not pieces[-1].endswith("\n") and len(pieces) > 1
        if new_line or (starts and element.tag == "br"):
            pieces.append("\n")
        if text := element.text if starts else element is not root and element.tail:
            pieces.append(text)
    return "".join(pieces)


_BREAK = "\0"  # Stands for <br>. No parsed text holds it.
# A long line that goes on in lower case was only wrapped.
_LINE_END = re.compile(r"\0\s*+\0|\0(?:(?<![^\0]{45}\0)|(?!\s*+[a-zß-ÿа-я]))")
_TYPED_END = re.compile(rf"{_LINE_END.pattern}|\n[^\S\n]*+(?:\n|(?=[-*•] ))")
_BULLET = re.compile(r"\s*+[-*•·▪]\s+(?=[^\d\s*•·-])")
_DEEPEST_LIST = 10
_WIDEST_SPAN = 100


@dataclass(slots=True)
class _List:
    style: str  # "1", "a" or "A". Empty for bullets.
    count: int

    def number(self, item: HtmlElement) -> str:
        self.count = _whole(item, "value", self.count + 1)
        if self.style in ("a", "A") and 0 < self.count <= 26:
            return f"{chr(ord(self.style) + self.count - 1)}."
        return f"{self.count}." if self.style else ""


class _Walk:
    """Gathers inline text until a block ends it. In `typed` text, a blank line does that too."""

    def __init__(
        self, outline: Outline, chosen: Callable[[str], bool] | None = None, *, typed: bool = False
    ) -> None:
        self._outline = outline
        self._chosen = chosen or (lambda _: True)
        self._ends = _TYPED_END if typed else _LINE_END
        self._pieces: list[str] = []
        self._lists: list[_List] = []
        self._number: str | None = None  # Of the item whose first text is still to come.

    def read(self, root: HtmlElement) -> None:
        for starts, element, skip in _events(root):
            if element.tag in _BLOCKS:
                self._flush()
            if not starts:
                self._end(element)
                self._pieces.append((element is not root and element.tail) or "")
            elif self._add_whole(element):
                skip()
            else:
                self._start(element)
                self._pieces.append(_BREAK if element.tag == "br" else element.text or "")
        self._flush()

    @property
    def _depth(self) -> int:
        return min(len(self._lists), _DEEPEST_LIST)

    def _add_whole(self, element: HtmlElement) -> bool:
        if element.tag in _HEADINGS:
            if self._chosen(text := text_in(element)):
                self._outline.heading(text, int(element.tag[1]))
        elif element.tag == "pre":
            if self._chosen(text := text_in(element)):
                self._outline.add(text, kind="code", depth=self._depth)
        elif element.tag == "table" and _holds_data(element):
            rows = _rows(element)
            cells = [cell for row in rows for cell in row.cells if cell.strip()]
            if 2 * sum(map(self._chosen, cells)) > len(cells):
                self._outline.add(" ".join(map(text_in, element.findall("caption"))))
                add_table(self._outline, rows)
        else:
            return False
        return True

    def _start(self, element: HtmlElement) -> None:
        if element.tag in _LISTS:
            style = element.get("type", "1") if element.tag == "ol" else ""
            self._lists.append(_List(style, _whole(element, "start", 1) - 1))
        elif element.tag in ("li", "dt"):  # A term is the parent of its definitions.
            self._number = self._lists[-1].number(element) if self._lists else ""

    def _end(self, element: HtmlElement) -> None:
        if element.tag in _LISTS:
            self._lists.pop()
        elif element.tag in ("li", "dt"):
            self._number = None

    def _flush(self) -> None:
        gathered = "".join(self._pieces)
        self._pieces.clear()
        if not gathered.strip():
            return
        lines = [line.replace(_BREAK, " ") for line in self._ends.split(gathered)]
        for line in filter(self._chosen, filter(str.strip, lines)):
            if self._number is not None:
                self._outline.item(line, depth=max(self._depth - 1, 0), number=self._number)
                self._number = None
            elif bullet := _BULLET.match(line):
                self._outline.item(line[bullet.end() :], depth=self._depth)
            else:
                self._outline.add(line, depth=self._depth)


def _holds_data(table: HtmlElement) -> bool:
    """Old pages, feeds and mail use tables to lay out whole sections."""
    cells = table.xpath("tr/td | tr/th | */tr/td | */tr/th")
    places = sum(_span(cell, "colspan") * _span(cell, "rowspan") for cell in cells)
    if places > 20 * len(cells) + _WIDEST_SPAN:
        return False
    if any(cell.tag == "th" for cell in cells):
        return True
    one_row = len({cell.getparent() for cell in cells}) == 1
    sections = ("table", "h1", "h2", "h3", "pre", *(("p", "div", "br") if one_row else ()))
    return (
        table.get("role") != "presentation"
        and next(table.iterdescendants(*sections), None) is None
        and bool(table.xpath(".//tr/td[2]"))
    )


def _rows(table: HtmlElement) -> list[Row]:
    lines = table.xpath("thead/tr") + table.xpath("tr | tbody/tr") + table.xpath("tfoot/tr")
    grid: list[dict[int, str]] = [{} for _ in lines]
    rows = []
    for number, line in enumerate(lines):
        cells, column = line.xpath("td | th"), 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            covered = dict.fromkeys(range(column, column + _span(cell, "colspan")), text_in(cell))
            for places in grid[number : number + _span(cell, "rowspan")]:
                places.update(covered)
        header = line.getparent().tag == "thead" or all(cell.tag == "th" for cell in cells)
        width = max(grid[number], default=-1) + 1
        rows.append(Row([grid[number].get(place, "") for place in range(width)], header=header))
    return rows


def _span(cell: HtmlElement, attribute: str) -> int:
    return min(max(_whole(cell, attribute, 1), 1), _WIDEST_SPAN)


def _whole(element: HtmlElement, attribute: str, default: int) -> int:
    written = element.get(attribute, "").strip()
    return int(written) if written.isdecimal() and len(written) < 10 else default
