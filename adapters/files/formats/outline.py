"""Collects a document's blocks in reading order, each under its headings."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import groupby, islice
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit
from zipfile import ZipFile

from lxml import etree

from adapters.files import refusals
from adapters.web.replies import web_link
from core.base.outside.documents import Block, BlockKind, Parsed
from core.base.text.plain import clean, one_line, shorten
from core.base.text.sentences import Link
from core.knowledge.evidence.figures import find_labels

MAX_CHARACTERS = 20_000_000
MAX_ROW_CHARACTERS = 300_000_000  # On top of those. Each row repeats its table's headers.
_LONGEST_HEADING = 200
_LONGEST_PARENT = 600
_OPENING_BLOCKS = 8
_MOST_LINKS = 30  # In one block.
_MARK = re.compile("\x98[0-9]+\x9c")  # Between control codes, which no stored text holds.
_MAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,200}")
_BLANK_START = re.compile(r"\A\s*\n")
_DATE_LINE = re.compile(
    r"(?:date|(?:last )?(?:updated|revised|edited)|effective)(?: date| on| from)?:? (.{8,30})", re.I
)
# Ligatures, soft hyphens and zero-width spaces look like nothing, but hide a word from search.
_TYPESETTING = str.maketrans(
    {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
    | dict.fromkeys("\u00ad\u200b\u2060", "")
)
_RAISED = str.maketrans("0123456789-−–+()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻⁺⁽⁾")
_LOWERED = str.maketrans("0123456789-−–+()", "₀₁₂₃₄₅₆₇₈₉₋₋₋₊₍₎")
# Each font's codes, and what it shows for them: all of Symbol, and the others' ticks and bullets.
_SYMBOL_FONTS = {
    "symbol": (
        bytes([*range(33, 127), *range(160, 230), 241, 242]).decode("latin-1"),
        "!∀#∃%&∋()*+,-./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ"
        "{|}~€ϒ′≤/∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⟩∫",
    ),
    "wingdings": ("ûüýþ¨opqrx§\x9flnuvØßàáâçèéêïðJKL«(*", "✗✓☒☑☐☐☐☐☐☒▪•●■◆❖➢←→↑↓←→↑↓⇦⇨☺😐☹★☎✉"),
    "wingdings2": ("OPQRST£*\x97\x98\x99", "✗✓☒☑☒☒☐☐•●○"),
    "wingdings3": ("pqtu}", "▲▼◀▶▶"),
    "webdings": ("acgnr", "✓☐■●✗"),
    "zapfdingbats": ("345678Hlnoqu", "✓✓✗✗✗✗★●■☐☐◆"),
}
_UNSPACED = re.compile("[\u2e80-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")

MONOSPACED = re.compile(r"courier|consol|mono(?!type)|menlo|monaco|(?<!uni)code|cmtt|sftt", re.I)
UNREAD = "\ufffd"
LIST_MARKER = re.compile(r"(?:[•◦▪■●○‣·➢❖\uf0a7\uf0b7]|[-–*+]\s|\(?(?:\d{1,2}|[a-z])[.)]\s)")


class Outline:
    def __init__(self, name: str) -> None:
        self.name = name
        self.base = name  # What a relative link starts from, if it is a web address.
        self._addresses: dict[str, str] = {}  # By their marks.
        self.title = ""
        self.dated: date | None = None
        self.notes: list[str] = []
        self._blocks: list[Block] = []
        self._open: list[tuple[int, str]] = []
        self._lead_in: tuple[str, ...] = ()
        self._items: list[tuple[int, str]] = []
        self._in_list = False
        self._characters = self._row_characters = 0

    def heading(self, text: str, level: int, where: str = "") -> None:
        if words := tidy(unmarked(text)):
            self.close(level)
            self._open.append((level, shorten(words, _LONGEST_HEADING)))
            self.add(text, where, "heading")

    def close(self, level: int = 0) -> None:
        """End the sections of this level and below."""
        self._open = [section for section in self._open if section[0] < level]

    def item(self, text: str, where: str = "", *, depth: int = 0, number: str = "") -> None:
        """`text` comes without its bullet or `number`, which is written as shown: "3." or "b)"."""
        self._add(text, where, "item", depth, f"{'  ' * depth}{number or '-'} ")

    def add(
        self, text: str, where: str = "", kind: BlockKind = "paragraph", *, depth: int = 0
    ) -> None:
        """Without `where`, the place is the nearest heading. `depth` counts the items around it."""
        self._add(text, where, kind, depth, "")

    def link(self, written: str) -> str:
        """A mark to put after a link's words. The block that it ends up in gets the address."""
        if not (address := _address(written.strip(), self.base)):
            return ""
        mark = f"\x98{len(self._addresses)}\x9c"
        self._addresses[mark] = address
        return mark

    def _links(self, text: str) -> Iterator[Link]:
        for mark in islice(_MARK.finditer(text), _MOST_LINKS):
            before = tidy(unmarked(text[: mark.start()]))
            if before and (address := self._addresses.get(mark[0])):
                yield from [(len(before), address)] * (not before.endswith(address))

    def _add(self, text: str, where: str, kind: BlockKind, depth: int, marker: str) -> None:
        links = tuple(self._links(text)) if self._addresses and kind != "code" else ()
        text = unmarked(text)
        text = _BLANK_START.sub("", clean(text)).rstrip("\n") if kind == "code" else tidy(text)
        if not text.strip():
            return
        if UNREAD in text:
            self.note(f"some characters could not be read. Each is written as {UNREAD}.")
        self._count(len(text), kind)
        headings = tuple(heading for _, heading in self._open)
        self._blocks.append(
            Block(
                text=text,
                where=shorten(where or "".join(headings[-1:]), 80),
                headings=headings,
                kind=kind,
                parents=self._parents(text, kind, depth),
                marker=marker,
                links=links,
            )
        )

    def _parents(self, text: str, kind: BlockKind, depth: int) -> tuple[str, ...]:
        """The parents of the block that comes now, which may in turn be a parent of the next."""
        self._items = [item for item in self._items if item[0] < depth]
        if not depth and self._blocks:
            last = self._blocks[-1]
            if kind in ("heading", "paragraph"):
                self._lead_in = ()
            elif last.kind == "paragraph" and not self._in_list:
                # Any paragraph leads into a list. Before a table or code, only a colon shows it.
                leads = kind == "item" or last.text.endswith((":", "\uff1a"))
                self._lead_in = (shorten(last.text, _LONGEST_PARENT),) if leads else ()
            elif kind != ("item" if self._in_list else last.kind):
                self._lead_in = ()
        parents = self._lead_in + tuple(outer for _, outer in self._items)
        self._in_list = kind == "item" or depth > 0
        if kind == "item":
            self._items.append((depth, shorten(text, _LONGEST_PARENT)))
        return parents

    def note(self, sentence: str) -> None:
        """Say, once, what was left out or is not sure: "hidden text was left out." """
        if (note := f"In {self.name}, {sentence}") not in self.notes:
            self.notes.append(note)

    def _count(self, characters: int, kind: BlockKind) -> None:
        if kind == "row" and characters <= MAX_CHARACTERS:
            self._row_characters += characters
        else:
            self._characters += characters
        if self._characters > MAX_CHARACTERS:
            raise refusals.too_large(self.name, f"holds over {MAX_CHARACTERS:,} characters")
        if self._row_characters > MAX_ROW_CHARACTERS:
            excess = f"has over {MAX_ROW_CHARACTERS:,} characters in its rows, with their headers"
            raise refusals.too_large(self.name, excess)

    def date_from(self, written: str) -> None:
        """Take the first date offered that starts as 2024-05-17 or 20240517 does."""
        found = re.match(r"\s*(\d{4})-?(\d\d)-?(\d\d)", written)
        if found and not self.dated:
            with suppress(ValueError):
                self.dated = date(*map(int, found.groups()))

    def parsed(self) -> Parsed:
        if not self._blocks:
            raise refusals.empty(self.name)
        opening = next((s.text for s in self._blocks[:3] if s.kind == "heading"), "")
        return Parsed(
            title=shorten(tidy(self.title) or opening, _LONGEST_HEADING),
            blocks=tuple(self._blocks),
            dated=_stated_date(self._blocks[:_OPENING_BLOCKS]) or self.dated,
            notes=tuple(map(one_line, self.notes)),
        )


def unmarked(text: str) -> str:
    """Without the marks of `Outline.link`."""
    return _MARK.sub("", text) if "\x98" in text else text


def _address(written: str, base: str) -> str | None:
    """None unless it is sure where the link leads from anywhere else."""
    if written.startswith("mailto:"):
        return found[0] if (found := _MAIL_ADDRESS.match(written, len("mailto:"))) else None
    # A member of an archive has no address, /docs may have been a redirect to /docs/, and the root
    # of a repository is not that of its host.
    folder_is_known = "#" not in base and re.search(r"://.*/([^/]*\.\w+)?$", base.partition("?")[0])
    from_root = written.startswith("/") and "#" not in base and "/blob/" not in base
    sure = from_root or (folder_is_known and not written.startswith(("/", "#")))
    address = web_link(written, base if sure else "")
    return address if address and "@" not in urlsplit(address).netloc else None


def _stated_date(opening: list[Block]) -> date | None:
    """A line such as "Last updated: 3 May 2024" says more than the day that a file was saved."""
    for line in filter(None, (_DATE_LINE.fullmatch(block.text) for block in opening)):
        for label in find_labels(line[1])[0]:
            match label.kind, label.readings:
                case "date", [(int(year), int(month), int(day))]:
                    with suppress(ValueError):
                        return date(year, month, day)
    return None


def tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_TYPESETTING))
    return one_line(text)


def unwrap(lines: list[str]) -> str:
    """Join wrapped lines. Chinese and Japanese wrap without a space."""
    pieces = lines[:1]
    for line in lines[1:]:
        pieces += ["" if _UNSPACED.match(pieces[-1][-1:] + line[:1]) else " ", line]
    return "".join(pieces)


def raised(text: str) -> str:
    """Text set above the line, kept apart: 10⁶, or 40 with note ², must not become 106 or 402."""
    return _shifted(text, _RAISED, "^")


def lowered(text: str) -> str:
    return _shifted(text, _LOWERED, "_")


SHIFTS = {"superscript": raised, "subscript": lowered}  # As Office names them.


def typeset(pieces: Iterable[tuple[str, str]]) -> str:
    """Each piece comes after its shift. Office cuts text anywhere, also inside an exponent."""
    runs = groupby(pieces, lambda piece: piece[0])
    return "".join(SHIFTS.get(shift, str)("".join(text for _, text in run)) for shift, run in runs)


def scripts(below: str = "", above: str = "") -> str:
    """The index and the exponent of a formula's term."""
    return "".join(
        f"{sign}({text.strip()})" if text and shift(text) == text else shift(text)
        for text, shift, sign in ((below, lowered, "_"), (above, raised, "^"))
    )


def tick(ticked: bool) -> str:
    return " ☑ " if ticked else " ☐ "


def _shifted(text: str, figures: dict[int, int], sign: str) -> str:
    """Unicode has small figures. The rest is written as in 2^n, but for words: 1st, Acme™."""
    mark = text.strip()
    if re.fullmatch(r"[-−+(]*\d[-−–+()\d, ]*|[-−+]", mark):
        return text.translate(figures)
    if re.fullmatch("[a-zA-Z]", mark):
        return text.replace(mark, sign + mark)
    return text.replace(mark, f"{sign}({mark})") if re.search(r"^[-−+.\w/]*\d", mark) else text


def in_font(text: str, font: str) -> str:
    """What a font of symbols shows: Symbol's "m" is µ. A sign that is not known becomes UNREAD."""
    signs = _signs(font)
    if signs is None:
        return text
    # Office stores these characters 0xF000 higher. Others are already what they show.
    codes = (chr(ord(c) - 0xF000) if "\uf020" <= c <= "\uf0ff" else c for c in text)
    return "".join(signs.get(c, UNREAD) if " " < c <= "\xff" else c for c in codes)


@cache
def _signs(font: str) -> dict[str, str] | None:
    name = re.sub(r"^\w{6}\+|[- ,]|regular|mt$", "", font.lower())
    pair = _SYMBOL_FONTS.get(name)
    return pair and dict(zip(*pair, strict=True))


# A file to be read.


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    name: str
    content: bytes
    media_type: str = ""
    ocr_seconds: float = 0

    @property
    def from_web(self) -> bool:
        return self.name.startswith(("http://", "https://"))

    @property
    def path(self) -> PurePosixPath:
        if not self.from_web:
            return PurePosixPath(self.name.lower())
        # A member of a linked archive is named by the archive's address, "#" and its own path.
        address = urlsplit(self.name.lower())
        return PurePosixPath(address.fragment or address.path)


# What Word, PowerPoint and Excel files share: a ZIP of XML parts.

Element = Any  # lxml has no type hints.

_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


def part(package: ZipFile, name: str) -> Element:
    """An XML part without its namespaces, which differ by dialect. A missing part is empty."""
    if name not in package.namelist():
        return etree.Element("missing")
    root = etree.fromstring(package.read(name), _PARSER)
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
        for key, value in element.items():
            element.set(key.rpartition("}")[2], value)
    return root


def read_date(package: ZipFile, outline: Outline) -> None:
    """The title among these properties is not used: it is often that of a template."""
    properties = part(package, "docProps/core.xml")
    outline.date_from(properties.findtext("modified") or properties.findtext("created") or "")
