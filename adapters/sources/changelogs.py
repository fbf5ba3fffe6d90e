"""A changelog that has no feed: each section that a version or a date heads is an entry."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

from adapters.files.formats.detect import read
from adapters.files.formats.html import fragment_line
from adapters.files.formats.outline import File
from adapters.sources.entries import MAX_ENTRIES, entry
from adapters.web.replies import moment
from core.base.errors import Problem
from core.base.outside.documents import Block
from core.base.outside.sources import FeedEntry, Listing
from core.base.text.links import CHANGELOG_NAME
from core.base.text.plain import clean

FIRST_SECTIONS = 3  # The rest of what a changelog holds when it is first read is history.
_MOST_CHARACTERS = 2_000_000
_LONGEST_TITLE = 120
_LONGEST_DATE_LINE = 45
_VERSION = re.compile(
    r"(?<![\w.])v?(\d{1,4}(?:\.\d{1,8})+(?:[-.~+]?(?:[a-z]*\d+|alpha|beta|rc|[a-z]\b))*)", re.I
)
_MONTH = r"(?P<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>(?:19|20)\d\d)"
_DATES = [
    re.compile(rf"\b{pattern}\b", re.I)
    for pattern in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}",
        rf"{_DAY} {_MONTH},? {_YEAR}",
        rf"{_MONTH} (?:{_DAY},? )?{_YEAR}",
    )
]
_SIGNATURE = re.compile(r"@[\w.-]+> \w{3}, .{10,40}$")  # Debian dates a release at its end.
_HEADING_ID = re.compile(r"""<h\d\s[^<>]*?\bid=["']([^"'<>]+)[^<>]*>(.{1,400}?)</h\d""", re.S)

_TITLE = re.compile(r"<title[^<>]*>([^<]{1,300})</title|\A\s*#? ?([^<\n]{1,120})\n", re.I)
_TITLE_PARTS = re.compile(r"\s[-–—|·•»/]\s|: ")
_AFTER_A_NAME = re.compile(r"(?:^|\s)(?:\[?v?\d+\.\d|documentation\b|docs\b).*", re.I)
_NAMED_LOG = re.compile(r"(.*?) ?(?:change ?log|release notes|(?-i:NEWS|^Changes|^Releases))", re.I)
_NAME_WORDS = 3


@dataclass(slots=True)
class _Section:
    heading: Block
    version: str
    dated: datetime | None
    blocks: list[Block] = field(default_factory=list)

    @property
    def label(self) -> str:
        """What stays when the page is reordered, restyled or mended."""
        return self.version or f"{self.dated:%Y-%m-%d}"

    @property
    def key(self) -> str:
        return hashlib.blake2b(self.label.encode(), digest_size=4).hexdigest()


def read_changelog(
    text: str, address: str, cursor: Mapping[str, str], *, url: str | None, name: str
) -> Listing | None:
    """None if it is no changelog. It blocks. `name` says whose it is."""
    text = text[:_MOST_CHARACTERS]
    named = bool(cursor or CHANGELOG_NAME.search(urlsplit(address).path))
    if len(sections := _sections_in(text, address, named)) < 2 and named:
        sections = max(sections, _sections_in(_headed(text), address, named), key=len)
    if not sections:
        return None
    if "history" not in cursor:
        recent = sections[:FIRST_SECTIONS]
        history = {each.key for each in sections} - {each.key for each in recent}
        since = min((each.dated.isoformat() for each in recent if each.dated), default="")
        cursor = {"history": " ".join(sorted(history)), "since": since}
    history, earliest = set(cursor["history"].split()), moment(cursor["since"])
    news = [
        each
        for each in sections[:MAX_ENTRIES]
        if each.key not in history and not (earliest and each.dated and each.dated < earliest)
    ]
    anchors = {
        _letters(re.sub("<[^<>]*>|&#?\\w+;", "", h)): i for i, h in _HEADING_ID.findall(text)
    }
    return Listing(
        address=address,
        name=f"{name} changelog",
        entries=tuple(_entry(each, name, url, anchors) for each in news),
        cursor={"history": cursor["history"], "since": cursor["since"]},
    )


def product_in(text: str) -> str:
    """What its title names: Rocket, for "Changelog — Rocket 1.5 documentation". It may be empty."""
    found = _TITLE.search(clean(text[:_MOST_CHARACTERS]))
    title = fragment_line(found[1] or found[2]) if found else ""
    pieces = [_AFTER_A_NAME.sub("", piece).strip() for piece in _TITLE_PARTS.split(title)]
    own = [named[1] for named in map(_NAMED_LOG.fullmatch, pieces) if named]
    site = [each for each in pieces if not (CHANGELOG_NAME.search(each) or _dated(each)[0])]
    names = [name.split() for name in (*site[-1:], *own[:1]) if own]
    return " ".join(dict.fromkeys(word for n in names if len(n) <= _NAME_WORDS for word in n))


def _sections_in(text: str, address: str, named: bool) -> list[_Section]:
    """Newest first, or none if they are not what the page is made of."""
    try:
        blocks = read(File(name=address, content=text.encode())).blocks
    except (Problem, RecursionError):
        return []
    sections = [each for each in _sections(blocks) if each.blocks]
    held = sum(len(block.text) for each in sections for block in (each.heading, *each.blocks))
    if not sections or not (named or 2 * held > sum(len(block.text) for block in blocks)):
        return []
    numbers = [[*map(int, re.findall(r"\d+", each.version))] for each in sections]
    # A manual numbers its sections too, but upwards and without dates.
    is_manual = numbers == sorted(numbers) and not any(each.dated for each in sections)
    if not named and (len(sections) < 2 or is_manual):
        return []
    if numbers[0] < numbers[-1]:
        sections.reverse()
    if all(each.dated for each in sections):
        sections.sort(key=lambda each: str(each.dated), reverse=True)
    return [each for each in sections if "unreleased" not in each.heading.text.lower()]


def _sections(blocks: Sequence[Block]) -> list[_Section]:
    repeated = Counter(block.text for block in blocks if block.kind == "heading")
    beside = _dates_beside(blocks)
    sections: list[_Section] = []
    section = None
    for at, block in enumerate(blocks):
        if block.kind == "heading":
            dated, rest = _dated(block.text)
            version = found[1].lower() if (found := _VERSION.search(rest)) else ""
            begun = _Section(block, version, dated or beside.get(at))
            if (version or begun.dated) and not (section and _is_part(begun, section)):
                if section and not section.blocks and not section.version:
                    begun.dated = begun.dated or section.dated
                sections.append(section := begun)
                continue
            # "Bug fixes" may stand on the level of its release, but then under many of them.
            if section and section.blocks and repeated[block.text] == 1:
                section = section if _is_under(block, section) else None
        if section and (signed := _SIGNATURE.search(block.text)):
            section.dated = section.dated or _dated(signed[0])[0]
        if section and not _date_line(block):
            section.blocks.append(block)
        elif section and not section.blocks:
            section.dated = section.dated or _date_line(block)
    return sections


def _is_under(heading: Block, section: _Section) -> bool:
    return len(heading.headings) > len(section.heading.headings)


def _is_part(inner: _Section, outer: _Section) -> bool:
    """Under 1.2, "Python 3.13 is supported" is a part, and 1.2.1 is a release of its own."""
    if not _is_under(inner.heading, outer):
        return False
    if not outer.version:
        return bool(outer.blocks) and not inner.dated
    same_series = inner.version.partition(".")[0] == outer.version.partition(".")[0]
    return not (same_series and len(re.findall(r"[^\W\d]{2,}", _dated(inner.heading.text)[1])) < 3)


def _dates_beside(blocks: Sequence[Block]) -> dict[int, datetime]:
    """For headings whose date has a line of its own. A page puts all above, or all below."""
    lines = {at: dated for at, block in enumerate(blocks) if (dated := _date_line(block))}
    headings = {at for at, block in enumerate(blocks) if block.kind == "heading"}
    sides = ({at + s: d for at, d in lines.items() if at + s in headings} for s in (-1, 1))
    return max(sides, key=len)


def _date_line(block: Block) -> datetime | None:
    if block.kind != "paragraph" or len(block.text) > _LONGEST_DATE_LINE:
        return None
    dated, rest = _dated(block.text)
    return dated if len(rest.split()) < 4 else None


def _dated(text: str) -> tuple[datetime | None, str]:
    """The date that it holds, and the text without it."""
    for found in filter(None, (pattern.search(text) for pattern in _DATES)):
        written = f"{found['year']} {found['month']} {found['day'] or 1}"
        with suppress(ValueError):
            shape = "%Y %m %d" if found["month"].isdigit() else "%Y %b %d"
            return datetime.strptime(written, shape).replace(tzinfo=UTC), text.replace(found[0], "")
    return None, text


def _headed(text: str) -> str:
    """Plain text has no headings. Its releases begin with lines that start alike: underline them."""
    lines = text.splitlines()
    starts = {
        at: re.split(r"\d", line)[0]
        for at, line in enumerate(lines)
        if line[:1].strip(" \t<") and len(line) <= _LONGEST_TITLE
        if _VERSION.search(line) or _dated(line)[0]
    }
    counts = Counter(starts.values())
    # The newest releases may begin otherwise than most do.
    usual = [start for start, times in counts.items() if times > 1][:1]
    usual += [start for start, _ in counts.most_common(1)]
    return "\n".join(
        f"\n{line.lstrip('*-+= ')}\n{'=' * len(line)}\n" if starts.get(at) in usual else line
        for at, line in enumerate(lines)
    )


def _entry(section: _Section, name: str, url: str | None, anchors: Mapping[str, str]) -> FeedEntry:
    heading = section.heading.text
    words = _dated(heading)[1].strip(" -–—:,()[]")
    # Where the page names no anchor, the one that GitHub and most site generators make.
    anchor = anchors.get(_letters(heading)) or re.sub(r"[^\w -]", "", heading.lower())
    above = len(section.heading.headings)
    return entry(
        title=f"{name} {section.label}" if section.version or not words else f"{name}: {words}",
        blocks=[replace(block, headings=block.headings[above:]) for block in section.blocks],
        url=url and f"{url}#{quote(anchor.replace(' ', '-'))}",
        guid=section.label,
        published=section.dated,
    )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
