"""Ranking the passages of a round's pages, so that a model reads only the best of them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from rank_bm25 import BM25Okapi

from core.browsing.browser import Page
from core.evidence.sources import Excerpt, Sentence
from core.text.sentences import sentence_spans
from core.text.terms import terms

_PASSAGE_CHARS = 450
_SECOND_OF_A_PAGE = 0.75  # Each further passage of one page counts for this much of the last.
_LEAST_TERMS_OF_A_QUOTE = 3
_HEADING_CHARS = 100  # About what naming a passage's source adds to a prompt.
_ENGINES_WEIGHT = 2  # Against 1 for the passage and 1 for its whole page.
MOST_CHARS_OF_A_PAGE = 300_000


class _Bm25(BM25Okapi):  # type: ignore[misc]
    def _calc_idf(self, nd: dict[str, int]) -> None:
        # Every page here is on the subject. Okapi's weight would be negative for its main words.
        for term, holders in nd.items():
            self.idf[term] = math.log(1 + (self.corpus_size - holders + 0.5) / (holders + 0.5))


class Ranking:
    """Scores a small collection of texts from 0 to 1, where 1 is the best of them."""

    def __init__(self, texts: Sequence[Sequence[str]]) -> None:
        self._size = len(texts)
        self._bm25 = _Bm25(texts, k1=1.2) if any(texts) else None

    def scores(self, query: str) -> list[float]:
        if not self._bm25:
            return [0.0] * self._size
        scores = self._bm25.get_scores(list(dict.fromkeys(terms(query))))
        return [float(score) for score in scores / (scores.max() or 1)]


class Pool:
    """The passages of some pages. Building one takes a while, so do it off the event loop."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self._passages = [passage for page in pages for passage in _passages(page)]
        self._urls = [page.url for page in pages]
        own = [terms(passage.text) for passage in self._passages]
        titles = {page.url: terms(page.title) for page in pages}
        whole = {url: list(title) for url, title in titles.items()}
        for passage, words in zip(self._passages, own, strict=True):
            whole[passage.source] += words
        self._by_page = Ranking([whole[url] for url in self._urls])
        self._by_passage = Ranking(
            [titles[each.source] + words for each, words in zip(self._passages, own, strict=True)]
        )

    def best(self, query: str, standing: Mapping[str, float]) -> list[Excerpt]:
        """Those that share a term with the query. `standing` is each page's with the engines."""
        of_page = dict(zip(self._urls, self._by_page.scores(query), strict=True))
        matching = [
            (score + of_page[each.source] + _ENGINES_WEIGHT * standing.get(each.source, 0), each)
            for each, score in zip(self._passages, self._by_passage.scores(query), strict=True)
            if score
        ]
        taken: Counter[str] = Counter()
        varied = []
        for score, passage in sorted(matching, key=lambda pair: -pair[0]):
            varied.append((score * _SECOND_OF_A_PAGE ** taken[passage.source], passage))
            taken[passage.source] += 1
        return [passage for _, passage in sorted(varied, key=lambda pair: -pair[0])]


def within(passages: Iterable[Excerpt], room_chars: int) -> Iterator[Excerpt]:
    """As many as a prompt has room for."""
    for passage in passages:
        # A character of Chinese costs about as many tokens as its three bytes of English would.
        size = len(passage.text.encode()) + _HEADING_CHARS
        if size <= room_chars:
            room_chars -= size
            yield passage


def best_sentence(sentences: Iterable[Sentence], query: str) -> Sentence | None:
    """The one with most of the query's terms. A heading or a question states nothing."""
    wanted = set(terms(query))
    statements = [
        (len(wanted & own), sentence)
        for sentence in sentences
        if len(own := set(terms(sentence.text))) >= _LEAST_TERMS_OF_A_QUOTE
        and not sentence.text.endswith(("?", "？"))
    ]
    return max(statements, key=lambda pair: pair[0])[1] if statements else None


def _passages(page: Page) -> Iterator[Excerpt]:
    room = MOST_CHARS_OF_A_PAGE
    for part in page.excerpts:
        text = part.text[:room].removeprefix(f"{page.title}\n").strip()
        yield from (replace(part, text=text[start:end]) for start, end in _stretches(text))
        room = max(0, room - len(part.text))


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    opened = None
    for start, end in sentence_spans(text):
        opened = start if opened is None else opened
        if end - opened >= _PASSAGE_CHARS or end == len(text):
            yield opened, end
            opened = None
