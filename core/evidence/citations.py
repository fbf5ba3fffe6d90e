"""References, built by code from the sentences that were picked."""

from collections.abc import Iterable
from dataclasses import dataclass

from core.evidence.sources import Sentence


@dataclass(frozen=True, slots=True)
class Citation:
    n: int
    source: str
    where: str
    quote: str


class References:
    """Numbers the sentences that one piece of writing cites, in the order of first use."""

    def __init__(self) -> None:
        self.numbers: dict[Sentence, int] = {}

    def cite(self, sentences: Iterable[Sentence]) -> str:
        """The markers to put after a statement, such as "[1][3]"."""
        numbers = {self.numbers.setdefault(each, len(self.numbers) + 1) for each in sentences}
        return "".join(f"[{n}]" for n in sorted(numbers))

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
