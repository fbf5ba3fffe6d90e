"""Choosing the sentences of a passage that answer a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from core.index.keywords import stored_keywords
from core.index.passages import Passage, Sentence
from core.index.query import Query, holds_phrase
from core.index.vectors import Nearness

_QUOTE_CHARS = 450
_MOST_MATCHED = 5
_NEARNESS_WEIGHT = 0.5
# What the title or a heading says is true of every sentence, so it tells them apart less.
_CONTEXT_TERM_WEIGHT = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Quotation:
    matched: tuple[int, ...]  # Positions among the passage's sentences, best first.
    text: str
    where: str


def quotation(
    passage: Passage,
    title: str,
    query: Query,
    weights: Mapping[str, float],
    nearness: Nearness | None,
) -> Quotation:
    context = set(stored_keywords("\n".join((title, *passage.headings))))
    weights = {
        term: weight * (_CONTEXT_TERM_WEIGHT if term in context else 1)
        for term, weight in weights.items()
    }
    held = [weights.keys() & stored_keywords(sentence.text) for sentence in passage.sentences]
    scores = [
        sum(weights[term] for term in terms)
        + sum(holds_phrase(sentence.text, phrase) for phrase in query.phrases)
        + (_NEARNESS_WEIGHT * nearness.at(sentence.start) if nearness else 0)
        for sentence, terms in zip(passage.sentences, held, strict=True)
    ]
    best, *others = sorted(range(len(scores)), key=lambda position: -scores[position])
    first, last = (best, best) if passage.overview else _widened(passage.sentences, held, best)
    return Quotation(
        matched=(best, *(position for position in others if held[position]))[:_MOST_MATCHED],
        text=passage.text[passage.sentences[first].start : passage.sentences[last].end],
        where=passage.sentences[best].where,
    )


def _widened(sentences: Sequence[Sentence], held: Sequence[set[str]], best: int) -> tuple[int, int]:
    """The answer often stands next to the words of the question. A quote keeps to one place."""
    first = last = best
    covered = set(held[best])

    def fits(at: int) -> bool:
        return (
            0 <= at < len(sentences)
            and sentences[at].where == sentences[best].where
            and sentences[max(last, at)].end - sentences[min(first, at)].start <= _QUOTE_CHARS
        )

    def worth(at: int) -> tuple[int, float]:
        return len(held[at] - covered), -abs(at - best - 0.6)  # What follows goes first.

    while neighbours := list(filter(fits, (last + 1, first - 1))):
        chosen = max(neighbours, key=worth)
        first, last = min(first, chosen), max(last, chosen)
        covered |= held[chosen]
    return first, last
