"""DOCX, as it reads with every tracked change accepted.

python-docx leaves out insertions, footnotes, content controls and text boxes, so this reads the XML.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from itertools import groupby
from zipfile import ZipFile

from lxml import etree

from adapters.files.formats.outline import (
    MONOSPACED,
    Element,
    File,
    Outline,
    in_font,
    part,
    raised,
    read_date,
    scripts,
    tick,
    typeset,
    unmarked,
)
from adapters.files.formats.tables import Row, add_table

_LEFT_OUT = {"del", "moveFrom", "Fallback", "pPr", "rPr", "rt", "txbxContent"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_MARKS = ("footnoteReference", "endnoteReference")
_UNREAD = {
    "chart": "charts",
    "relIds": "diagrams",
    "OLEObject": "embedded objects",
    "altChunk": "embedded documents",
}
_CODE_STYLE = re.compile(r"\b(code|preformatted|verbatim)\b")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]+)"(?:\s+\\l\s+"([^"]+)")?')
_OFF = ("0", "false", "off")
_BULLET = "•"
_TICKS = tuple("☐☑☒✓✗")
_TALLEST_ICON = 914_400  # An inch.
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def read(file: File, outline: Outline) -> None:
    package = ZipFile(BytesIO(file.content))
    names = package.namelist()
    read_date(package, outline)
    body = _linked_part(package, min(name for name in names if name.startswith("word/document")))
    document = _Document(package, body, outline)
    document.blocks(body)
    for found in _find(body, *_UNREAD):
        outline.note(f"{_UNREAD[found.tag]} were not read.")
    outline.close()
    for place in ("header", "footer"):
        parts = [part(package, name) for name in names if name.startswith(f"word/{place}")]
        for text in dict.fromkeys(map(document.all_text, parts)):
            if not re.fullmatch(r"(page|of|[\W\d])*", text, re.I):
                outline.add(text, f"page {place}")


def _linked_part(package: ZipFile, name: str) -> Element:
    """Word has three ways to write a link. The element that each ends with gets an `address`."""
    root, related = part(package, name), part(package, name.replace("/", "/_rels/") + ".rels")
    targets = {each.get("Id"): each.get("Target", "") for each in related}
    instruction = ""
    for each in root.iter("hyperlink", "fldSimple", "instrText", "fldChar"):
        instruction += each.get("instr") or (each.text or "") * (each.tag == "instrText")
        if target := targets.get(each.get("id")):
            each.set("address", "#".join(filter(None, (target, each.get("anchor")))))
        elif each.tag == "fldSimple" or each.get("fldCharType") == "end":
            if field := _LINK_FIELD.match(instruction):
                ending = each if each.tag == "fldSimple" else each.getparent()
                ending.set("address", "#".join(filter(None, field.groups())))
            instruction = ""
    return root


class _Document:
    def __init__(self, package: ZipFile, body: Element, outline: Outline) -> None:
        self._outline = outline
        self._styles = {s.get("styleId"): s for s in part(package, "word/styles.xml").iter("style")}
        self._numbering = _Numbering(part(package, "word/numbering.xml"))
        self._notes = {
            (f"{kind}Reference", note.get("id")): note
            for kind in ("footnote", "endnote")
            for note in _linked_part(package, f"word/{kind}s.xml")
        }
        self._marks: dict[str, dict[str, str]] = defaultdict(dict)
        # Where most of it is set as by a typewriter, that font is no sign of code.
        typed = [_is_monospaced(run) for run in body.iter("r")]
        self._typewritten = sum(typed) > 0.8 * len(typed)

    def blocks(self, parent: Element) -> None:
        carried = ""
        for is_code, group in groupby(_find(parent, "p", "tbl"), self._is_code):
            if is_code:
                lines = (self._text(line) + "\n" * (not _runs_on(line)) for line in group)
                self._outline.add("".join(lines), kind="code")
            for block in () if is_code else group:
                if block.tag == "tbl":
                    self._outline.add(carried)
                    self._table(block)
                elif _runs_on(block):
                    carried += self._text(block)
                    continue
                else:
                    self._paragraph(block, carried + self._text(block))
                carried = ""
        self._outline.add(carried)

    def all_text(self, parent: Element) -> str:
        return " ".join(map(self._text, _find(parent, "p")))

    def _is_code(self, block: Element) -> bool:
        styles = self._styled(block)
        name = (_setting(styles, "name") or "").lower()
        has_more = next(_find(block, "txbxContent", *_NOTE_MARKS), None) is not None
        is_listed = _setting(styles, "pPr/numPr/numId")
        if block.tag != "p" or has_more or is_listed or _heading_level(name, styles):
            return False
        if _CODE_STYLE.search(name):
            return True
        # An empty line has its font in the paragraph's own mark.
        runs = list(_find(block, "r")) or block.findall("pPr")
        return not self._typewritten and bool(runs) and all(map(_is_monospaced, runs))

    def _paragraph(self, paragraph: Element, text: str) -> None:
        styles = self._styled(paragraph)
        name = (_setting(styles, "name") or "").lower()
        list_id, depth = (_setting(styles, f"pPr/numPr/{key}") for key in ("numId", "ilvl"))
        label = self._numbering.next(list_id, int(depth or 0))
        number = "" if label == _BULLET else label
        level = _heading_level(name, styles)
        if not text.strip() or re.match(r"toc \d", name):
            pass
        elif level or (label != _BULLET and _looks_like_heading(paragraph, unmarked(text))):
            self._outline.heading(f"{number} {text}", level or 11)
        elif label:
            # The styles "List Bullet 2" and on are lists of their own, which only look nested.
            styled = re.fullmatch(r"list \w+ (\d)", name)
            nested = int(depth or 0) or (int(styled[1]) - 1 if styled else 0)
            text, number = (f"{label} {text}", "") if label in _TICKS else (text, number)
            self._outline.item(text, depth=nested, number=number)
        else:
            self._outline.add(text)
        self._asides(paragraph)

    def _styled(self, element: Element, style_path: str = "pPr/pStyle") -> list[Element]:
        """The paragraph or run, its style, and the styles on which that is based."""
        chain = [element]
        style = self._styles.get(_setting(chain, style_path))
        while style is not None and style not in chain:
            chain.append(style)
            style = self._styles.get(_setting([style], "basedOn"))
        return chain

    def _asides(self, block: Element) -> None:
        """Notes and text boxes follow the paragraph that they belong to."""
        for aside in _find(block, *_NOTE_MARKS, "txbxContent"):
            if aside.tag == "txbxContent":
                self.blocks(aside)
                continue
            note = self._notes.get((aside.tag, aside.get("id")))
            mark = self._marks[aside.tag].get(aside.get("id"))  # None if its run is not shown.
            if note is not None and mark is not None:
                self._outline.add(f"{mark} {self.all_text(note)}", note.tag)

    def _table(self, table: Element) -> None:
        lines = [line for line in _find(table, "tr") if not _on(line, "trPr/del")]
        if all(len(list(_find(line, "tc"))) < 2 for line in lines):  # A frame around text.
            for line in lines:
                self.blocks(line)
            return
        rows: list[Row] = []
        for line in lines:
            header = _on(line, "trPr/tblHeader") or (not rows and _is_bold(line))
            rows.append(Row(self._cells(line, rows[-1] if rows else Row([])), header=header))
        add_table(self._outline, rows)
        self._asides(table)

    def _cells(self, line: Element, above: Row) -> list[str]:
        cells = [""] * int(_setting([line], "trPr/gridBefore") or 0)
        for cell in _find(line, "tc"):
            continues = _on(cell, "tcPr/vMerge") and _setting([cell], "tcPr/vMerge") != "restart"
            text = "".join(above.cells[len(cells) :][:1]) if continues else self.all_text(cell)
            if not text.strip() and cell.find(".//blip") is not None:
                self._outline.note("a table has pictures with no label, which were not read.")
            cells += [text] * int(_setting([cell], "tcPr/gridSpan") or 1)
        return cells

    def _text(self, paragraph: Element) -> str:
        return typeset(self._pieces(paragraph, self._styled(paragraph)[1:]))

    def _pieces(self, parent: Element, styles: list[Element]) -> Iterator[tuple[str, str]]:
        """Each piece of text that is shown, after how it stands to the line."""
        for piece in _find(parent, "r", "oMath", "sdt", "hyperlink", "fldSimple"):
            if piece.tag == "r":
                yield self._run(piece, styles)
            elif piece.tag == "oMath":
                yield "", formula(piece)
            elif piece.find("sdtPr/checkbox") is not None:
                yield "", tick(_on(piece, "sdtPr/checkbox/checked"))
            else:
                yield from self._pieces(piece, styles)
            if address := piece.get("address"):
                yield "", self._outline.link(address)

    def _run(self, run: Element, styles: list[Element]) -> tuple[str, str]:
        chain = self._styled(run, "rPr/rStyle") + styles
        look = {each.tag: each for styled in chain[::-1] for each in styled.iterfind("rPr/*")}
        on = {tag: value for tag, each in look.items() if (value := each.get("val")) not in _OFF}
        if left_out := on.keys() & {"vanish", "strike", "dstrike"}:
            if (run.findtext("t") or "").strip():
                kind = "hidden" if "vanish" in left_out else "struck-out"
                self._outline.note(f"{kind} text was left out.")
            return "", ""
        font = look["rFonts"].get("ascii", "") if "rFonts" in look else ""
        parts = _find(run, "t", "sym", "ffData", "inline", "anchor", *_CHARACTERS, *_NOTE_MARKS)
        text = "".join(self._character(each, font) for each in parts)
        # Text can also be lifted by hand, in half points. Less than this only evens out a line.
        lifted = re.fullmatch(r"[6-9]|\d\d", on.get("position") or "")
        return on.get("vertAlign") or ("superscript" if lifted else ""), text

    def _character(self, element: Element, font: str) -> str:
        match element.tag:
            case "t":
                return in_font(element.text or "", font)
            case "sym":
                return in_font(chr(int(element.get("char"), 16)), element.get("font", ""))
            case "ffData":
                return _field_value(element)
            case "inline" | "anchor":
                height = next((int(size.get("cy")) for size in element.iterfind("extent")), 0)
                return "".join(icon_label(about, height) for about in element.iterfind("docPr"))
            case "footnoteReference" | "endnoteReference":
                marks = self._marks[element.tag]
                if element.get("customMarkFollows"):
                    return marks.setdefault(element.get("id"), "")
                number = len(marks) + 1
                roman = f"[{numeral(number, 'lowerRoman')}]"
                mark = raised(str(number)) if element.tag == "footnoteReference" else roman
                return marks.setdefault(element.get("id"), mark)
        return _CHARACTERS[element.tag]


def _heading_level(name: str, styles: list[Element]) -> int:
    if name == "title":
        return 1
    if heading := re.fullmatch(r"heading (\d)", name):
        return int(heading[1]) + 1
    level = _setting(styles, "pPr/outlineLvl") or ""
    return int(level) + 2 if level.isdecimal() and int(level) < 9 else 0


def _looks_like_heading(paragraph: Element, text: str) -> bool:
    """Many writers make a heading by setting a short line in bold."""
    return len(text) < 80 and not text.rstrip().endswith((".", ",")) and _is_bold(paragraph)


def _field_value(field: Element) -> str:
    """Of a tick box or a list to choose from. What is typed into a field is ordinary text."""
    if (box := field.find("checkBox")) is not None:
        return tick(_on(box, "default" if box.find("checked") is None else "checked"))
    choices = [entry.get("val") for entry in field.iterfind("ddList/listEntry")]
    chosen = int(_value(field, "ddList/result") or _value(field, "ddList/default") or 0)
    return "".join(choices[chosen : chosen + 1])


def icon_label(about: Element, height: int) -> str:
    """An icon stands for its alternative text. That of a larger picture only describes it."""
    label: str = (about.get("descr") or about.get("title") or "").strip().partition("\n")[0]
    is_file_name = re.search(r"\.[a-zA-Z]{3,4}$", label)
    return f" {label} " if label and height <= _TALLEST_ICON and not is_file_name else ""


def formula(element: Element) -> str:
    """Office's mathematics on one line, in Word and PowerPoint alike: (a+b)/2, x², √(n)."""
    tag = etree.QName(element).localname
    if tag == "t":
        return element.text or ""
    if tag in _LEFT_OUT or tag.endswith("Pr"):
        return ""
    parts = [(etree.QName(child).localname, formula(child)) for child in element]
    parts = [(name, text) for name, text in parts if not name.endswith("Pr")]
    named, texts = defaultdict(str, parts), [text for _, text in parts]

    def setting(name: str, default: str) -> str:
        found = element.find(f"{{*}}{tag}Pr/{{*}}{name}")
        return default if found is None else "".join(found.values()[:1])

    shifted = scripts(named["sub"], named["sup"])
    forms = {
        "f": f" {_grouped(named['num'])}/{_grouped(named['den'])} ",
        "rad": f"{scripts(above=named['deg'])}√({named['e']})",
        "d": setting("begChr", "(") + setting("sepChr", "|").join(texts) + setting("endChr", ")"),
        "nary": f"{setting('chr', '∫')}{shifted} {named['e']}",
        "func": f"{named['fName']} {named['e']}",
        "sPre": shifted + named["e"],
        "limLow": f"{named['e']}_({named['lim']})",
        "limUpp": f"{named['e']}^({named['lim']})",
        "acc": named["e"] + setting("chr", "\u0302"),
        "bar": named["e"] + "\u0305",
        "mr": ", ".join(texts),
        **dict.fromkeys(("m", "eqArr"), "; ".join(texts)),
        **dict.fromkeys(("sSub", "sSup", "sSubSup"), named["e"] + shifted),
    }
    return forms.get(tag, "".join(texts))


def _grouped(term: str) -> str:
    return term if re.fullmatch(r"[\d.]+|\w", term) else f"({term.strip()})"


class _Numbering:
    """Automatic numbers, by which people cite a clause though the text does not hold them."""

    def __init__(self, definitions: Element) -> None:
        self._lists = {each.get("numId"): each for each in definitions.iterfind("num")}
        self._schemes = {
            scheme.get("abstractNumId"): {int(lvl.get("ilvl")): lvl for lvl in scheme.iter("lvl")}
            for scheme in definitions.iterfind("abstractNum")
        }
        # Lists of one scheme count on from each other, unless one asks to start again.
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()

    def next(self, list_id: str | None, depth: int) -> str:
        """The label of the list's next item, such as "4.2", "(b)" or a bullet. Empty if no list."""
        scheme = _value(self._lists.get(list_id), "abstractNumId")
        levels = self._schemes.get(scheme, {})
        if _value(levels.get(depth), "numFmt") in ("", "none"):
            return ""
        if _value(levels[depth], "numFmt") == "bullet":
            font = next((f.get("ascii", "") for f in levels[depth].iter("rFonts")), "")
            sign = in_font(_value(levels[depth], "lvlText"), font)
            return sign if sign in _TICKS else _BULLET
        counts = self._counts[scheme]
        restart = _value(self._lists[list_id], f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts.get(depth, int(_value(levels[depth], "start") or 1) - 1) + 1
        self._begun.add((list_id, depth))
        for deeper in [level for level in counts if level > depth]:
            del counts[deeper]

        def number(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            count = counts.get(level, int(_value(levels.get(level), "start") or 1))
            return numeral(count, _value(levels.get(level), "numFmt"))

        return re.sub(r"%(\d)", number, _value(levels[depth], "lvlText"))


def numeral(count: int, style: str) -> str:
    """`style` is one of Word's names, such as "upperRoman"."""
    text = str(count)
    if style.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    elif style.endswith("Roman") and count < 40:
        text = "x" * (count // 10) + _ROMAN_UNITS[count % 10]
    return text.upper() if style.startswith("upper") else text


def _find(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements of these kinds, through content controls, links and insertions."""
    for child in parent:
        if child.tag == "sdt" and _on(child, "sdtPr/showingPlcHdr") and child.find(".//tc") is None:
            continue  # Nobody filled it in, and it shows a prompt.
        if child.tag in tags:
            yield child
        elif child.tag not in _LEFT_OUT:
            yield from _find(child, *tags)


def _runs_on(paragraph: Element) -> bool:
    """Its end was deleted."""
    return _on(paragraph, "pPr/rPr/del")


def _is_bold(parent: Element) -> bool:
    runs = [run for run in _find(parent, "r") if (run.findtext("t") or "").strip()]
    return bool(runs) and all(_on(run, "rPr/b") for run in runs)


def _is_monospaced(run: Element) -> bool:
    return any(MONOSPACED.search(font.get("ascii", "")) for font in run.iterfind("rPr/rFonts"))


def _on(element: Element, path: str) -> bool:
    found = element.find(path)
    return found is not None and found.get("val") not in _OFF


def _value(element: Element, path: str) -> str:
    return "" if element is None else _setting([element], path) or ""


def _setting(elements: list[Element], path: str) -> str | None:
    return next((found.get("val", "") for e in elements for found in e.iterfind(path)), None)
