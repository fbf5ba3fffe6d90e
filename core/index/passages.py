"""The units of the index: a passage is what is read, and its chunks are what is embedded."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence, a heading, a table's row or a few lines of code."""

    text: str
    where: str
    start: int  # Offsets into the passage's text.
    end: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """A section, or as much of one as is worth reading together."""

    text: str
    sentences: tuple[Sentence, ...]
    headings: tuple[str, ...] = ()
    overview: bool = False  # Its sentences were picked from all over the document.
