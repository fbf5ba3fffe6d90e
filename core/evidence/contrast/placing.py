"""A sentence with what stands around it, which often alone names its subject."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from core.evidence.contrast.editions import Edition
from core.evidence.contrast.rows import is_row, spelled_out
from core.evidence.contrast.statements import Statement, statement
from core.evidence.contrast.values import Figures, figures_of
from core.evidence.contrast.vocabulary import PROPERTIES
from core.evidence.sources import Sentence

_LEAD_CHARS = 300
_HEADING_CHARS = 200
_PLACE = re.compile(r"\b(?:p|pp|pages?|slides?|rows?|lines?|sheet|title)\b\.? ?[0-9–-]*", re.I)
_PRONOUN = re.compile(r"(?:It|Its|He|She|They)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\s*[-*#|])")
_FILE = re.compile(r"(?!https?:)(?:.*/)?([^/]+)\.[A-Za-z]{2,5}")


@dataclass(frozen=True, eq=False)
class Placed:
    sentence: Sentence
    said: Statement
    heading: Statement
    near: frozenset[str]  # The terms of both.

    @cached_property
    def lead(self) -> tuple[Statement, ...]:
        """The sentences just before it. The row above a row is about something else."""
        start = self.sentence.start
        above = self.sentence.excerpt.text[max(start - _LEAD_CHARS, 0) : start].strip()
        parts = _SENTENCE_END.split(above)[-2:]
        return tuple(statement(part) for part in parts if not is_row(part))

    @cached_property
    def around(self) -> frozenset[str]:
        return self.near.union(*(each.terms for each in self.lead))

    @cached_property
    def common(self) -> frozenset[str]:
        return self.said.common.union(self.heading.common, *(each.common for each in self.lead))

    @cached_property
    def heading_names(self) -> frozenset[str]:
        """None where every word has a capital, As In Some Headlines."""
        titled = not self.heading.common and len(self.heading.words) > 3
        return frozenset() if titled else self.heading.names

    @cached_property
    def names(self) -> frozenset[str]:
        """Those of the sentence, where "it" stands for what was named before."""
        if not _PRONOUN.match(self.said.text):
            return self.said.names
        earlier = next((each.names for each in reversed(self.lead) if each.names), None)
        above = {word.term for word in self.heading.words if word.capital}
        return self.said.names | (earlier or above)

    @cached_property
    def capitals(self) -> frozenset[str]:
        """All that may be a name, here or around it."""
        parts = (self.said, self.heading, *self.lead)
        return (
            frozenset(word.term for each in parts for word in each.words if word.capital)
            - PROPERTIES
        )

    @cached_property
    def figures(self) -> Figures:
        return figures_of(self.said)

    @cached_property
    def editions(self) -> tuple[Edition, ...]:
        """Its own, and its heading's in any series that it leaves out."""
        own, above = self.figures.editions, figures_of(self.heading)
        years = [
            Edition("year", (int(value.figure.text),), value.figure.text)
            for value in above.values
            if value.kind == "date" and value.figure.text.isdecimal()
        ]
        said = {each.series for each in own}
        return (*own, *(each for each in (*above.editions, *years) if each.series not in said))

    @property
    def series(self) -> set[str]:
        return {edition.series for edition in self.editions}


Pair = tuple[Placed, Placed]  # Ours, then theirs.


def placed(sentence: Sentence) -> Placed:
    excerpt = sentence.excerpt
    said = statement(spelled_out(sentence))
    title = excerpt.title or _file_name(excerpt.source)
    heading = _heading(title[:_HEADING_CHARS], excerpt.where[:_HEADING_CHARS])
    return Placed(sentence, said, heading, said.terms | heading.terms)


@lru_cache(maxsize=1024)
def _heading(title: str, where: str) -> Statement:
    return statement(" | ".join(filter(None, (title, _PLACE.sub("", where)))))


def _file_name(source: str) -> str:
    """In lower case, since a capital there marks no name."""
    named = _FILE.fullmatch(source[-_HEADING_CHARS:])
    return named[1].lower() if named else ""
