"""Sources as numbered sentences, and the references that code builds from those picked."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Annotated

from pydantic import Field

from core.base.text.plain import one_line, shorten
from core.base.text.sentences import Excerpt, Sentence, sentences_of
from core.knowledge.evidence.addresses import with_links
from core.knowledge.search.passages import Passage, spans_of

_HEADING_CHARS = 240


def units_of(passage: Passage, excerpt: Excerpt) -> list[Sentence]:
    """A section to cite from: a paragraph by its sentences, and any other block whole.

    `excerpt` names its document. An item keeps its marker, which tells a step's number and depth.
    """
    text, units = passage.text, []
    code = tuple((each.start, each.end) for each in passage.blocks if each.kind == "code")
    section = replace(excerpt, text=text, code=code, headings=passage.headings)
    for block in passage.blocks:
        placed, at = replace(section, where=block.where), block.start
        if block.kind == "paragraph":
            spans = spans_of(text[at : block.end], block.kind)
            units += [Sentence(placed, at + start, at + end) for start, end in spans]
        else:
            start = text.rfind("\n", 0, at) + 1 if block.kind == "item" else at
            units.append(Sentence(placed, start, block.end))
    return units


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a model is shown. It answers with numbers, which count from 1, and never with quotes."""

    sentences: tuple[Sentence, ...]

    @classmethod
    def of(cls, *excerpts: Excerpt) -> "Evidence":
        return cls(tuple(sentence for excerpt in excerpts for sentence in sentences_of(excerpt)))

    def within(self, limit_chars: int) -> "Evidence":
        """The first sentences, as many as fit."""
        for kept, sentence in enumerate(self.sentences):
            limit_chars -= sentence.end - sentence.start
            if limit_chars < 0:
                return Evidence(self.sentences[:kept])
        return self

    def listing(self, only: Collection[Sentence] | None = None) -> str:
        """Only a number begins a line, so that no source can pass its text off as another's."""
        lines = []
        numbered = [p for p in enumerate(self.sentences, start=1) if only is None or p[1] in only]
        for heading, run in groupby(numbered, key=lambda pair: _heading(pair[1].excerpt)):
            lines.append(f"Source: {heading}")
            at = 0
            for number, unit in run:
                lines += [*_gap(unit.excerpt, at, unit.start), f"[{number}] {_listed(unit)}"]
                at = unit.end
            lines += _gap(unit.excerpt, at, None)
        return "\n".join(lines)

    def around(self, cited: Iterable[Sentence]) -> tuple[Sentence, ...]:
        """All that is shown of the sections that these stand in."""
        sections = {(each.excerpt.source, each.excerpt.text) for each in cited}
        return tuple(s for s in self.sentences if (s.excerpt.source, s.excerpt.text) in sections)

    def pick(self, numbers: Iterable[int]) -> tuple[Sentence, ...]:
        """The sentences with these numbers. A number that was never listed picks nothing."""
        listed = range(1, len(self.sentences) + 1)
        return tuple(self.sentences[n - 1] for n in dict.fromkeys(numbers) if n in listed)


def _heading(excerpt: Excerpt) -> str:
    dated = f" ({excerpt.dated})" if excerpt.dated else ""
    dated += " (part {} of {})".format(*excerpt.part) if excerpt.part else ""
    if not excerpt.headings:
        return shorten(excerpt.heading, _HEADING_CHARS) + dated
    # A section may begin with short ones that were joined on, and those have their own place.
    joined_on = excerpt.where not in excerpt.headings and excerpt.where in excerpt.text.split("\n")
    trail = excerpt.headings[:1] if joined_on else excerpt.headings
    names = dict.fromkeys(filter(None, (excerpt.source, excerpt.title, *trail, excerpt.where)))
    return shorten(" > ".join(names), _HEADING_CHARS) + dated


def _gap(excerpt: Excerpt, start: int, end: int | None) -> list[str]:
    """A numbered part would pass for whole, unless its cuts are marked."""
    return ["(…)"] if excerpt.part and excerpt.text[start:end].strip() else []


def _listed(sentence: Sentence) -> str:
    if sentence.is_code:
        return "\n    ".join(["(code)", *sentence.text.splitlines()])
    return " " * (len(sentence.text) - len(sentence.text.lstrip(" "))) + one_line(
        with_links(sentence)
    )


@dataclass(frozen=True, slots=True)
class Citation:
    n: int
    source: str
    where: str
    quote: str


class References:
    """Numbers the sentences that one piece of writing cites, in the order of first use.

    Given all that it will cite, it has one mark for each passage, whose quote spans those sentences.
    """

    def __init__(self, cited: Iterable[Sentence] = ()) -> None:
        self.numbers: dict[Sentence, int] = {}
        self._quotes: dict[Excerpt, Sentence] = {}
        for each in cited:
            quote = self._quotes.get(each.excerpt, each)
            start, end = min(quote.start, each.start), max(quote.end, each.end)
            self._quotes[each.excerpt] = Sentence(each.excerpt, start, end)

    def marks(self, sentences: Iterable[Sentence]) -> set[int]:
        quotes = (self._quotes.get(each.excerpt, each) for each in sentences)
        return {self.numbers.setdefault(each, len(self.numbers) + 1) for each in quotes}

    def cite(self, sentences: Iterable[Sentence]) -> str:
        """The markers to put after a statement, such as "[1][3]"."""
        return "".join(f"[{n}]" for n in sorted(self.marks(sentences)))

    @property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(
            Citation(n, sentence.excerpt.source, sentence.excerpt.where, sentence.text)
            for sentence, n in self.numbers.items()
        )


def citations(sentences: Iterable[Sentence]) -> tuple[Citation, ...]:
    references = References()
    references.cite(sentences)
    return references.citations


# How a model's reply names the sentences that it picked.
MOST_PICKED = 4

# A server that follows the schema keeps a small model from writing -1, or counting on for ever.
# The limits are not validated: a number too many is no reason to ask again.
Picked = Annotated[
    list[int],
    Field(json_schema_extra={"items": {"type": "integer", "minimum": 1}, "maxItems": MOST_PICKED}),
]
