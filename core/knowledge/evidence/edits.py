"""What became of a quoted line in a later version of its source. It needs no model."""

import heapq
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

import regex

from core.base.text.sentences import Excerpt, Sentence, sentences
from core.base.text.terms import words

_LIST_MARK = regex.compile(r"^\s*(?:[-*+•▪◦]|\d{1,3}[.)])\s+")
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
_ALIKE = 0.5  # The share of their words that a line and its successor have in common,
_SAME_PLACE = 0.2  # less this much where both stand under one heading or on one page.
_NEARLY_SAME = 0.75


def substance(line: str) -> str:
    """Its letters, figures and signs, without spacing, case, punctuation or a list's mark."""
    plain = _DASH.sub("-", unicodedata.normalize("NFKC", _LIST_MARK.sub("", line))).casefold()
    return "".join(_SUBSTANCE.findall(plain))


def lines_of(quote: Sentence) -> list[Sentence]:
    """Each is a block, a part of one, or a line of code."""
    found = regex.finditer(r"\S[^\n]*", quote.text)
    lines = (Sentence(quote.excerpt, quote.start + m.start(), quote.start + m.end()) for m in found)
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
        if _Wording("\n".join(block.text for block in here)).holds(line.text):
            return None
        # It has moved, unless it was edited where it stood and another section says the same.
        knows_its_neighbours = line.excerpt.text != line.text
        return _closest(line, here, _NEARLY_SAME + _SAME_PLACE) if knows_its_neighbours else None


def _closest(line: Sentence, blocks: Sequence[Sentence], least: float) -> Sentence | None:
    own, before = words(line.text), _Wording(line.excerpt.text)
    vocabulary = set(own)

    def nearby(other: Sentence) -> float:
        return _SAME_PLACE * (other.excerpt.where == line.excerpt.where)

    def overlap(block: Sentence) -> float:
        return len(vocabulary.intersection(words(block.text))) / (len(vocabulary) or 1) + nearby(
            block
        )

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
