"""The sentences and quotes that are closest to a question or a claim, found with no chat model."""

import asyncio
import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from core.base.chat.channels import Channel
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection
from core.base.text.sentences import Excerpt, Sentence, sentences_of, whole
from core.base.text.terms import terms
from core.features.answers.records import is_memory
from core.knowledge.documents.catalog import Found, Hit, search
from core.knowledge.evidence.sources import Evidence
from core.knowledge.search.keywords import analyse
from core.knowledge.search.quotes import quotes_of
from core.knowledge.search.rank import Ranked, rank, rerank

_PASSAGES = 8
_CLOSEST = 3
_QUOTES = 5
_QUOTED_CHARS = 1750
_CLOSE = -6.25  # The reranker's log odds for the best quote. Below them, nothing is shown.
_MOST_BEHIND = 7.0  # A further quote may be this much less likely.
_OTHERS_RERANKED = 30  # Sentences of the card and of memories.
_LONGEST_LABEL_TERMS = 4
_SEARCH_WEIGHT = 0.2
_CLOSE_IN_MEANING = 0.45
_LEAST_COVERED = 0.15
_LEAST_SHARE_OF_BEST = 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Gathered:
    closest: tuple[Sentence, ...]  # To set beside a claim, best first. Empty when none is close.
    documents_searched: int
    notes: tuple[str, ...]
    quotes: tuple[Sentence, ...]  # For a person to read in place of an answer, likewise.


@dataclass(frozen=True, slots=True)
class _Judged:
    """What the reranker read."""

    quote: Sentence
    relevance: float
    hit: Hit | None = None


async def gather(
    services: Services,
    db: Connection,
    channel: Channel,
    question: str,
    *,
    context: str = "",
    card: Excerpt | None = None,
    remembered: Sequence[Excerpt] = (),
    asked: bool = False,
) -> Gathered:
    """`context` is what the question may lean on, such as the one before it.

    The reranker reads only for a question that someone `asked`. Claims come by the dozen.
    """
    found = [
        await search(services, db, channel, query, _PASSAGES, rerank=asked)
        for query in dict.fromkeys((question, f"{question}\n{context}".strip()))
    ]
    notes = [note for each in found for note in each.notes]
    on_card = sentences_of(card) if card else []
    others = dict.fromkeys(on_card, 1.0)
    for place, fact in enumerate(remembered):
        # A reply that was kept begins with its question, which alone would match best.
        parts = [whole(fact)] if fact.url and is_memory(fact) else sentences_of(fact)
        others |= dict.fromkeys(parts, 1 / (1 + place / 2))
    judged = await _judged(services, question, found, list(others))
    hits = [*(each.hits for each in found), [each.hit for each in judged[:_QUOTES] if each.hit]]
    standings = others | _standings(hits)
    wants_summary = analyse(question).wants_summary
    candidates = as_found(standings) if wants_summary else by_terms(standings, question, context)
    if judged:
        candidates = _by_relevance(candidates, judged)
    elif services.embedder and candidates and not wants_summary:
        try:
            candidates = await rerank(services.embedder, question, candidates)
        except Problem as problem:
            notes = notes or [f"Quotes were chosen by keyword only. {problem}"]
    closest = best_quotes(candidates, _CLOSEST)
    if judged:
        # "Why does it matter?" is about the card, though no sentence of it looks like an answer.
        quotes = _close_ones(judged) or [each for each in closest if each in on_card]
    else:
        quotes = [_with_its_block(each, [hit for some in hits for hit in some]) for each in closest]
    return Gathered(
        closest=closest,
        quotes=_few(quotes),
        documents_searched=found[0].documents_searched,
        notes=tuple(dict.fromkeys(notes)),
    )


async def _judged(
    services: Services, question: str, found: Sequence[Found], others: Sequence[Sentence]
) -> list[_Judged]:
    """Best first. Empty where the reranker did not read the documents."""
    if not (services.reranker and any(each.reranked for each in found)):
        return []
    own = set(terms(question))

    def relevance(hit: Hit) -> float:
        named = hit.best.has_rows and own and own.issubset(terms(hit.quote))
        return max(hit.best.relevance or 0, _CLOSE if named else -math.inf)

    alone, *in_context = (
        [_Judged(hit.cited, relevance(hit), hit) for hit in each.reranked] for each in found
    )
    # Else the answer to the question before would come first again.
    leaning = [
        each
        for some in in_context
        for each in some
        if 2 * len(own.intersection(terms(each.quote.text))) >= len(own)
    ]
    others = others[:_OTHERS_RERANKED]
    scores = await services.reranker.scores(question, [each.text for each in others])
    beside = sorted(map(_Judged, others, scores or ()), key=lambda each: -each.relevance)
    return list(heapq.merge(alone, leaning, beside, key=lambda each: -each.relevance))


def _close_ones(judged: Sequence[_Judged]) -> list[Sentence]:
    best = max(each.relevance for each in judged)
    likely = (each.quote for each in judged if each.relevance >= best - _MOST_BEHIND)
    return list(likely) if best >= _CLOSE else []


def _by_relevance(
    ranked: Sequence[Ranked[Sentence]], judged: Sequence[_Judged]
) -> list[Ranked[Sentence]]:
    """A sentence is as like the question as the best quote that holds it."""

    def likeness(sentence: Sentence) -> float:
        holding = (each.relevance for each in judged if sentence.text in each.quote.text)
        return 0.5 + math.tanh((max(holding, default=-math.inf) - _CLOSE) / _MOST_BEHIND) / 2

    weighed = (replace(each, likeness=likeness(each.item)) for each in ranked)
    return sorted(weighed, key=Ranked.score, reverse=True)


async def closest_in(texts: Sequence[Excerpt], question: str) -> tuple[Sentence, ...]:
    """For texts that are in no index."""

    def closest() -> tuple[Sentence, ...]:
        standings, asked = dict.fromkeys(Evidence.of(*texts).sentences, 1.0), analyse(question)
        whole = asked.wants_summary or not asked.terms
        return best_quotes(as_found(standings) if whole else by_terms(standings, question, ""), 3)

    return await asyncio.to_thread(closest)


def _with_its_block(sentence: Sentence, hits: Sequence[Hit]) -> Sentence:
    excerpt = sentence.excerpt
    around = (
        replace(hit, best=quote).cited
        for hit in hits
        if (hit.document.id, hit.text) == (excerpt.origin, excerpt.text)
        for quote in quotes_of(hit.best.passage)
        if sentence.start < quote.own[1]
    )
    return next(around, sentence)


def _few(quotes: Sequence[Sentence]) -> tuple[Sentence, ...]:
    """The first, and those of the next that say something else and fit."""
    chosen: list[Sentence] = []
    room = _QUOTED_CHARS
    for quote in quotes[: _QUOTES + 2]:
        if not chosen or (
            len(quote.text) <= room and all(quote.text not in c.text for c in chosen)
        ):
            chosen.append(quote)
            room -= len(quote.text)
    return tuple(chosen[:_QUOTES])


def as_found(sentences: Iterable[Sentence]) -> list[Ranked[Sentence]]:
    """For a summary, to which every sentence is as relevant as the next."""
    return [Ranked(sentence, sentence.text, {}, likeness=1) for sentence in sentences]


def by_terms(
    standings: Mapping[Sentence, float], question: str, context: str
) -> list[Ranked[Sentence]]:
    """A sentence's standing is from 0 to 1, by how high the search put it."""
    return rank(
        question,
        standings,
        lambda each: each.text,
        context=context,
        heading=lambda each: each.excerpt.heading,
        standing=lambda each: _SEARCH_WEIGHT * standings[each],
    )


def best_quotes(ranked: Sequence[Ranked[Sentence]], limit: int) -> tuple[Sentence, ...]:
    left = [
        each
        for each in ranked
        if sum(each.shares.values()) >= _LEAST_COVERED or each.likeness >= _CLOSE_IN_MEANING
    ]
    left = [each for each in left if each.score() >= _LEAST_SHARE_OF_BEST * left[0].score()]
    chosen: list[Ranked[Sentence]] = []
    while left and len(chosen) < limit:
        covered = {term for each in chosen for term in each.shares}
        _, position = max((each.score(covered), -at) for at, each in enumerate(left))
        chosen.append(left.pop(-position))
    return tuple(each.item for each in chosen)


def _standings(searches: Iterable[Sequence[Hit]]) -> dict[Sentence, float]:
    """In reading order within a passage. A sentence that was found twice is listed once."""
    ranked = sorted((pair for hits in searches for pair in enumerate(hits)), key=lambda p: p[0])
    standings: dict[Sentence, float] = {}
    seen: set[tuple[int, str, str]] = set()
    for place, hit in ranked:
        for sentence in _sentences(hit):
            key = (hit.document.id, sentence.excerpt.where, sentence.text)
            if key not in seen and not _is_heading(sentence):
                seen.add(key)
                standings[sentence] = (
                    1 if hit.best.own[0] <= sentence.start < hit.best.own[1] else 0.5
                ) / (1 + place / 2)
    return standings


def _is_heading(sentence: Sentence) -> bool:
    """A citation shows its heading anyway. Only one that reads as a statement is worth quoting."""
    text, excerpt = sentence.text, sentence.excerpt
    states = len(terms(text)) > _LONGEST_LABEL_TERMS or any(sign.isdigit() for sign in text)
    return text in (excerpt.title, excerpt.where) and text != excerpt.text and not states


def _sentences(hit: Hit) -> Iterator[Sentence]:
    code = tuple((each.start, each.end) for each in hit.best.passage.blocks if each.kind == "code")
    for sentence in hit.sentences:
        excerpt = replace(hit.excerpt, where=sentence.where, code=code)
        yield Sentence(excerpt, sentence.start, sentence.end)
