"""Documents, web pages and feed items as one thing: numbered sentences, each with its place."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from core.text.plain import one_line, shorten
from core.text.sentences import sentence_spans

_HEADING_CHARS = 160


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    """A stretch of one source that has one place: a page, a section, or all of a short item."""

    source: str  # A document's name, or a URL.
    text: str
    where: str = ""
    title: str = ""
    url: str | None = None
    dated: str = ""  # For display.
    origin: int | None = None  # The id of the stored thing that it was taken from.

    @property
    def heading(self) -> str:
        return ", ".join(filter(None, (self.title or self.source, self.where)))


@dataclass(frozen=True, slots=True)
class Sentence:
    excerpt: Excerpt
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.excerpt.text[self.start : self.end]


def whole(excerpt: Excerpt) -> Sentence:
    return Sentence(excerpt, 0, len(excerpt.text))


def sentences_of(excerpt: Excerpt) -> list[Sentence]:
    return [Sentence(excerpt, start, end) for start, end in sentence_spans(excerpt.text)]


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

    def listing(self) -> str:
        """One sentence a line, so that no source can pass its text off as another's."""
        lines = []
        numbered = enumerate(self.sentences, start=1)
        for excerpt, run in groupby(numbered, key=lambda pair: pair[1].excerpt):
            dated = f" ({excerpt.dated})" if excerpt.dated else ""
            lines.append(f"Source: {shorten(excerpt.heading, _HEADING_CHARS)}{dated}")
            lines += [f"[{number}] {one_line(sentence.text)}" for number, sentence in run]
        return "\n".join(lines)

    def pick(self, numbers: Iterable[int]) -> tuple[Sentence, ...]:
        """The sentences with these numbers. A number that was never listed picks nothing."""
        listed = range(1, len(self.sentences) + 1)
        return tuple(self.sentences[n - 1] for n in dict.fromkeys(numbers) if n in listed)
