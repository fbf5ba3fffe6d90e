"""An item's gist in its own words, picked by its structure: its headings, lists and paragraphs."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, takewhile

from core.base.outside.documents import Block
from core.base.text.memo import remembered
from core.base.text.plain import one_line, shorten
from core.base.text.sentences import sentences
from core.base.text.terms import terms, words
from core.features.digest.items import Item
from core.knowledge.evidence.sources import Citation

BULLET = "• "  # Begins each line of a summary that is a list's entry.
MOST_POINTS = 3
_ENTRY_CHARS, _PROSE_CHARS = 180, 300
_HEADING_CHARS = 60
_SENTENCES_READ = 12
_FEWEST_WORDS = 5  # A shorter sentence is a greeting, a byline or a date.

# The labels that Keep a Changelog and Conventional Commits give to what an upgrade can break.
_BREAKING = re.compile(r"\b(?:breaking|removed|deprecat)", re.IGNORECASE)
_LABEL = re.compile(r"\W*\w[\w -]{0,20}[:\]]")
# What arXiv puts before an abstract, and GitHub after a change.
_APPARATUS = re.compile(
    r"^(?:arXiv:\S+ Announce Type: \S+\s*)?(?:Abstract: )?| ?\([^()]{0,12}#\d[^()]*\)| by @\S+ in \S+$"
)
_ADDRESS = re.compile(r"https?://\S+")
_FULL_STOP = re.compile(r"[.!。！][\"”’')]?$")


@dataclass(frozen=True, slots=True)
class Gist:
    summary: str
    citations: tuple[Citation, ...]


def gist_of(item: Item, blocks: Sequence[Block], outdating: Collection[str] = ()) -> Gist:
    """`outdating` are the item's lines that outdate something of the team's."""
    entries = sorted(
        _entries(blocks),
        key=lambda each: (not is_breaking(each), not any(line in each.text for line in outdating)),
    )
    breaks = any(map(is_breaking, entries))
    before = [b for b in takewhile(lambda b: b.kind != "item", blocks) if b.kind == "paragraph"]
    # An article may have a list somewhere, but only a list of changes is mostly that.
    if not (breaks or 2 * sum(map(_listed_chars, blocks)) > sum(len(b.text) for b in blocks)):
        entries = []
    # Before such a list, a line or two give its date. More than that tells its main news.
    introduced = not breaks and sum(len(each.text) for each in before) > _PROSE_CHARS
    opening = _opening(item.title, tuple(before if entries else blocks))
    quotes = list(opening) if introduced or not entries else []
    lines = [shorten(" ".join(map(_bare, quotes)), _PROSE_CHARS)] if quotes else []
    shown = entries[: MOST_POINTS - len(lines)]
    for heading, under_it in groupby(shown, _heading):
        firsts = [sentences(each.text)[0] for each in under_it]
        lines += [f"{shorten(heading, _HEADING_CHARS).rstrip(':')}:"] * bool(heading)
        lines += [BULLET + shorten(_bare(each), _ENTRY_CHARS) for each in firsts]
        quotes += firsts
    lines += [f"And {len(entries) - len(shown):,} more."] * (len(entries) > len(shown))
    source = item.url or item.source
    cited = tuple(Citation(n, source, "", quote) for n, quote in enumerate(quotes, 1))
    title = shorten(item.headline, _PROSE_CHARS)
    whole = item.title or item.text[:_PROSE_CHARS]
    return Gist("\n".join(lines) or title, cited or (Citation(1, source, "title", whole),))


def is_breaking(block: Block) -> bool:
    label = _LABEL.match(block.text)
    return any(map(_BREAKING.search, (*block.headings, label[0] if label else "")))


def _entries(blocks: Sequence[Block]) -> Iterator[Block]:
    """A list's own entries, without those that only lead into others or elaborate on one."""
    taken: set[str] = set()
    for block in blocks:
        telling = len(words(_bare(block.text))) > 1 and not block.text.endswith(":")
        if block.kind == "item" and telling and taken.isdisjoint(p[:40] for p in block.parents):
            taken.add(block.text[:40])  # A long parent is shortened.
            yield block


def _listed_chars(block: Block) -> int:
    return len(block.text) if block.kind in ("item", "heading") or block.parents else 0


def _heading(block: Block) -> str:
    """One with a figure in it is the release's own name, which the title has."""
    return next((each for each in block.headings[-1:] if not any(map(str.isdigit, each))), "")


@remembered
def _opening(title: str, blocks: tuple[Block, ...]) -> Sequence[str]:
    """The early sentence that is most about the title, and the next if both fit."""
    prose = (block.text for block in blocks if block.kind in ("paragraph", "item"))
    read = [(at, s) for at, p in enumerate(islice(prose, _SENTENCES_READ)) for s in sentences(p)]
    telling = [each for each in read[:_SENTENCES_READ] if _tells(_bare(each[1]), title)]
    whole = [each for each in telling if _FULL_STOP.search(each[1])] or telling
    whole = whole or [each for each in read if _FULL_STOP.search(each[1])][:1]
    if not whole:
        return []
    about = set(terms(title))
    best = max(
        range(len(whole)),
        key=lambda n: (
            len(about.intersection(terms(whole[n][1]))) / (2 * len(about) + 2) + 1 / (n + 2)
        ),
    )
    paragraph, first = whole[best]
    following = read[read.index(whole[best]) + 1 :][:1]
    return [
        first,
        *(s for at, s in following if at == paragraph and len(first) + len(s) < _PROSE_CHARS),
    ]


def _tells(sentence: str, title: str) -> bool:
    own = words(_ADDRESS.sub("", sentence))
    spelled = sum(not word.isdigit() for word in own)
    return spelled >= _FEWEST_WORDS and own != words(title) and not sentence.endswith(":")


def _bare(sentence: str) -> str:
    return _APPARATUS.sub("", one_line(sentence))
