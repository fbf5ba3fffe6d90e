"""What became of a quoted line in a later version of its source. It needs no model."""

import heapq
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

import regex

from core.base.text.sentences import Excerpt, Sentence, sentences, whole
from core.base.text.terms import words
from core.knowledge.search.passages import WHOLE_BLOCK_CHARS

_LIST_MARK = regex.compile(r"^ *(?:[-*+•▪◦]|\d{1,3}[.)]) +")
_LINE = regex.compile(rf"(?:{_LIST_MARK.pattern})?(\S.*)", regex.MULTILINE)
_DASH = regex.compile(r"[\p{Pd}−]")
_STOP = regex.compile(r"(?<=[.!?][*_\"'”’)]*)\s+|(?<=[。！？])")
_SUBSTANCE = regex.compile(
    r"""(?![|~`])[\p{L}\p{M}\p{N}\p{S}%/@]
    | (?<=\d)[.:*](?=\d) | (?<=\d),(?=\d)(?!\d{3}\b) | (?<!\w)\.(?=\d)  # within a figure
    | (?<!\p{L})-(?=[\p{Sc}.]?\d) | (?<=\d\ ?)-(?=\ ?\d) | !(?==)  # a sign, or a range
    """,
    regex.VERBOSE,
)
_COMPARED = 20
_ALIKE = 0.7  # The share of their words that a line and its successor have in common,
_SAME_PLACE = 0.3  # less this much where both stand under one heading or on one page.
_NEARLY_SAME = 0.75


def substance(line: str) -> str:
    """Its letters, figures and signs, without spacing, case, punctuation or a list's mark."""
    plain = _DASH.sub("-", unicodedata.normalize("NFKC", _LIST_MARK.sub("", line))).casefold()
    return "".join(_SUBSTANCE.findall(plain))


def quoted_lines(quote: Sentence) -> list[Sentence]:
    """Each is a block, a part of one, or a line of code."""
    spans = (found.span(1) for found in _LINE.finditer(quote.text))
    lines = (Sentence(quote.excerpt, quote.start + a, quote.start + b) for a, b in spans)
    return [line for line in lines if substance(line.text)]


def _pieces(text: str) -> list[str]:
    lines = (_LIST_MARK.sub("", line) for line in text.splitlines())
    cut = (piece for line in lines for each in sentences(line) for piece in _STOP.split(each))
    return list(filter(None, map(substance, cut)))


class _Wording:
    def __init__(self, text: str) -> None:
        pieces = _pieces(text)
        self._whole = "".join(pieces)
        self._stops = set(accumulate(map(len, pieces), initial=0))

    def holds(self, line: str) -> bool:
        """From stop to stop, since "No refunds are given" does not say "Refunds are given"."""
        pieces = _pieces(line)
        return self._has("".join(pieces)) or all(map(self._has, pieces))

    def _has(self, piece: str) -> bool:
        at = self._whole.find(piece)
        while at >= 0 and not {at, at + len(piece)} <= self._stops:
            at = self._whole.find(piece, at + 1)
        return at >= 0


class Version:
    """A document or a page as it is now. Making and asking one blocks."""

    def __init__(self, blocks: Sequence[Sentence]) -> None:
        self._blocks = blocks
        self._wording = _Wording("\n".join(block.text for block in blocks))

    def successor(self, line: Sentence) -> Sentence | None:
        """None if the line still stands, in any place or form. An empty one if it was removed."""
        here = [block for block in self._blocks if block.excerpt.where == line.excerpt.where]
        if not self._wording.holds(line.text):
            gone = Sentence(Excerpt(source=line.excerpt.source, text=""), 0, 0)
            return _closest(line, self._blocks, _ALIKE) or gone
        if line.excerpt.text == line.text:  # Without its neighbours, none of them is known as new.
            return None
        if holders := [block for block in here if substance(line.text) in substance(block.text)]:
            return _grown(line, holders)
        # It has moved, unless it was edited where it stood and another section says the same.
        return _closest(line, here, _NEARLY_SAME + _SAME_PLACE)


def _grown(line: Sentence, holders: Sequence[Sentence]) -> Sentence | None:
    """A block that was quoted whole is changed by a further sentence, such as an exception."""
    passage = line.excerpt.text
    blocks = quoted_lines(whole(line.excerpt))
    # A long paragraph is cut between passages, and an edit elsewhere may move the cut.
    may_be_cut = len(passage) > WHOLE_BLOCK_CHARS and (not line.start or line in blocks[-1:])
    if may_be_cut or line not in blocks:
        return None
    before = _Wording(passage)
    return None if any(before.holds(block.text) for block in holders) else holders[0]


def _closest(line: Sentence, blocks: Sequence[Sentence], least: float) -> Sentence | None:
    own, before = words(line.text), _Wording(line.excerpt.text)
    vocabulary, place = set(own), line.excerpt.where
    place_is_gone = all(block.excerpt.where != place for block in blocks)

    def nearby(other: Sentence) -> float:
        return _SAME_PLACE * (place_is_gone or other.excerpt.where == place)

    def overlap(block: Sentence) -> float:
        shared = vocabulary.intersection(words(block.text))
        return len(shared) / (len(vocabulary) or 1) + nearby(block)

    def likeness(other: Sentence) -> float:
        return SequenceMatcher(None, own, words(other.text), autojunk=False).ratio() + nearby(other)

    candidates = [
        Sentence(block.excerpt, start, start + len(text))
        for block in heapq.nlargest(_COMPARED, blocks, key=overlap)
        for text in (block.text, *sentences(block.text))
        for start in [block.start + block.text.find(text)]
        if not before.holds(text)  # The row below one that was deleted is not its new wording.
    ]
    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) >= least else None
