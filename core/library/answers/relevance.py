"""Which sentences of the passages that a search found bear on the question."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from core.evidence.sources import Sentence
from core.models.embedding import Embedder
from core.text.terms import terms

_CONTEXT_WEIGHT = 0.4  # Of a term from earlier in the thread, beside one of the question itself.
_HEADING_WEIGHT = 0.3  # Of a term in the title or the heading, beside one in the sentence.
_SEARCH_WEIGHT = 0.2
_MOST_EMBEDDED = 32
_SENTENCE_TOKENS = 96
_CLOSE_IN_MEANING = 0.45
_LEAST_COVERED = 0.15
_LEAST_SHARE_OF_BEST = 0.5


@dataclass(frozen=True, slots=True)
class Candidate:
    sentence: Sentence
    weights: Mapping[str, float]  # For each term of the question that it has. All add up to 1.
    standing: float  # From 0 to 1, by how high the search put it.
    likeness: float = 0.0  # In meaning.

    def score(self, covered: frozenset[str] = frozenset()) -> float:
        """Terms that another quote has `covered` count less, so that a second one adds something."""
        shared = sum(w / 3 if term in covered else w for term, w in self.weights.items())
        return shared + self.likeness + _SEARCH_WEIGHT * self.standing

    @property
    def worth_quoting(self) -> bool:
        return sum(self.weights.values()) >= _LEAST_COVERED or self.likeness >= _CLOSE_IN_MEANING


def as_found(sentences: Iterable[Sentence]) -> list[Candidate]:
    """For a summary, to which every sentence is as relevant as the next."""
    return [Candidate(sentence, {}, standing=1, likeness=1) for sentence in sentences]


def by_terms(standings: Mapping[Sentence, float], question: str, context: str) -> list[Candidate]:
    """Best first. A term counts for more the fewer of the sentences have it."""
    own = {sentence: set(terms(sentence.text)) for sentence in standings}
    having = Counter(term for found in own.values() for term in found)
    asked = dict.fromkeys(terms(context), _CONTEXT_WEIGHT) | dict.fromkeys(terms(question), 1.0)
    weights = {t: w * math.log(1 + len(own) / (1 + having[t])) for t, w in asked.items()}
    total = sum(weights.values())

    def weigh(sentence: Sentence) -> dict[str, float]:
        above = dict.fromkeys(terms(sentence.excerpt.heading), _HEADING_WEIGHT)
        shares = above | dict.fromkeys(own[sentence], 1.0)
        return {t: shares[t] * weight / total for t, weight in weights.items() if t in shares}

    candidates = [Candidate(each, weigh(each), standing) for each, standing in standings.items()]
    return sorted(candidates, key=Candidate.score, reverse=True)


async def by_meaning(
    embedder: Embedder, candidates: Sequence[Candidate], question: str
) -> list[Candidate]:
    """The leading candidates in a new order, then the rest. Raises Problem."""
    leading = candidates[:_MOST_EMBEDDED]
    texts = [question, *(candidate.sentence.text for candidate in leading)]
    vectors = await embedder.embed(texts, max_tokens=_SENTENCE_TOKENS)
    weighed = [
        Candidate(each.sentence, each.weights, each.standing, max(float(likeness), 0.0))
        for each, likeness in zip(leading, vectors[1:] @ vectors[0], strict=True)
    ]
    return [*sorted(weighed, key=Candidate.score, reverse=True), *candidates[_MOST_EMBEDDED:]]


def best_quotes(candidates: Sequence[Candidate], limit: int) -> tuple[Sentence, ...]:
    left = [candidate for candidate in candidates if candidate.worth_quoting]
    left = [each for each in left if each.score() >= _LEAST_SHARE_OF_BEST * left[0].score()]
    chosen: list[Candidate] = []
    while left and len(chosen) < limit:
        covered = frozenset(term for each in chosen for term in each.weights)
        _, position = max((each.score(covered), -at) for at, each in enumerate(left))
        chosen.append(left.pop(-position))
    return tuple(candidate.sentence for candidate in chosen)
