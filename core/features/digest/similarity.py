"""The items that are ranked, how alike they are, and picking some that are not alike."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from core.base.text.memo import remembered
from core.base.text.terms import terms
from core.features.digest.interests import phrases_used, topics_of
from core.features.digest.items import Item
from core.knowledge.memory.recall import Interest
from core.knowledge.search.entries import term_hash
from core.knowledge.search.postings import Terms, joined
from core.knowledge.search.rank import rarity

Relevance = Literal["relevant", "adjacent", "distant"]
Basis = Literal["focus", "votes", "both", "freshness"]

Scores = NDArray[np.float32]

NEAR_FOCUS = 0.17
_MOST_MATCHED = 4

_TEXT_CHARS = 2000
_TITLE_WEIGHT = 2
_TERMS_THAT_SETTLE_A_TOPIC = 4  # Of a long topic, an item need not use every word.
_SCATTERED_KEEPS = 0.7  # "Standard Ebooks on the web" is not about web standards.
_COLUMNS_AT_ONCE = 2048

_MEANING_SHARE = 0.25  # Cosines of vectors spread several times as widely as those of words.
_NEIGHBOURS = 8
_NEIGHBOURS_SHARE = 0.4
# A handful of items says little about what is ordinary in a channel's sources.
_ITEMS_FOR_HALF_TRUST = 20

_EXPLORE_EVERY = 5
_REMEMBERED_CARDS = 9  # Repetition further apart than this goes unnoticed.
_SAME_TOPIC, _SAME_STORY = 0.3, 0.6
_SAME_STORY_KEEPS = 0.25
_SAME_SOURCE_KEEPS, _MOST_REPEATS = 0.88, 4  # For each recent card from that source.
_OUT_OF_TURN_KEEPS = 0.6  # Items off the focus have a place of their own.
_LEAST_MERIT = 1e-9  # Lets variety order even the items that scored nothing.


@dataclass(frozen=True, slots=True)
class Example:
    """A save or a seed, which is liked, or an ignored card."""

    title: str
    text: str
    vector: NDArray[np.float32] | None = field(compare=False, repr=False)
    liked: bool


@dataclass(frozen=True, slots=True)
class Taste:
    focus: str = ""
    # One row for each text of `focus_parts(focus)`, in that order.
    focus_vectors: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    examples: tuple[Example, ...] = ()

    @property
    def topics(self) -> tuple[str, ...]:
        return topics_of(self.focus).wanted

    @property
    def saves(self) -> int:
        return sum(example.liked for example in self.examples)

    @property
    def basis(self) -> Basis:
        if self.topics:
            return "both" if self.examples else "focus"
        return "votes" if self.examples else "freshness"


@dataclass(frozen=True, slots=True)
class RankedItem:
    item: Item
    score: float  # From 0 to 1.
    kind: Relevance
    fit: Mapping[str, float] = field(default_factory=dict)  # To each topic of the focus.
    like: str | None = None  # The title of a saved example that it is really close to.
    unlike: str | None = None  # The same, of an ignored one.
    recalls: Interest | None = None  # What the channel did that lifted it.

    @property
    def topic(self) -> str | None:
        """The part of the focus that it is on or near."""
        near = [topic for topic, fit in self.fit.items() if fit >= NEAR_FOCUS]
        return max(near, key=self.fit.__getitem__, default=None)

    @property
    def matched(self) -> tuple[str, ...]:
        """Words of the focus that the item uses, as the reader wrote them.

        Part of a topic counts only in an item near it: "time" alone is not "time series".
        """
        _, running = _wording(self.item.title, self.item.text[:_TEXT_CHARS])

        def uses(phrase: str) -> bool:
            return bool(own := terms(phrase)) and f" {' '.join(own)} " in running

        phrases = [
            phrase
            for topic in sorted(self.fit, key=lambda topic: -self.fit[topic])[:_MOST_MATCHED]
            for phrase in phrases_used(topic, uses)
            if self.fit[topic] >= NEAR_FOCUS or phrase == topic or " " in phrase
        ]
        return tuple(dict.fromkeys(phrases))[:_MOST_MATCHED]


class Similarity:
    """By their words and, where they have vectors, by their meaning."""

    def __init__(self, items: Sequence[Item | Example]) -> None:
        self.keywords = Keywords(items)
        self.embedded = np.array([item.vector is not None for item in items])
        width = max((len(item.vector) for item in items if item.vector is not None), default=0)
        self.vectors = np.array(
            [np.zeros(width) if item.vector is None else item.vector for item in items], np.float32
        )
        self._words = self.keywords.similarities()
        self._meaning = self.vectors @ self.vectors.T

    def likeness(self) -> Scores:
        """For each pair: about 0.1 in one field, 0.35 on one topic, and 0.6 for one story."""
        both = np.outer(self.embedded, self.embedded)
        # Some embedders put even unrelated texts at 0.7, so the least alike pair marks zero.
        floor = float(np.clip(self._meaning.min(where=both, initial=1), 0, 0.9))
        blend = (self._words + ramp(self._meaning, floor, 1) ** 2) / 2
        return np.maximum(self._words, blend)

    def kernel(self) -> Scores:
        """What sets items apart from the rest of the stream, each blurred with its neighbours.

        The unvoted items do the work here: they show which traits are ordinary, and they carry a
        vote over to items that share a topic with the voted one but few of its words.
        """
        trust = len(self._words) / (len(self._words) + _ITEMS_FOR_HALF_TRUST)
        kernel = (1 - _MEANING_SHARE) * _centred(self._words, trust)
        both = np.ix_(self.embedded, self.embedded)
        if self.embedded.any():
            kernel[both] += _MEANING_SHARE * _centred(self._meaning[both], trust)
        blur = _blur(kernel, _NEIGHBOURS_SHARE * trust)
        return _unit_diagonal(blur @ kernel @ blur.T)


class Keywords:
    """The words of a set of items, as a sparse matrix."""

    def __init__(self, items: Sequence[Item | Example], *, text_chars: int = _TEXT_CHARS) -> None:
        wordings = [_wording(item.title, item.text[:text_chars]) for item in items]
        self._running = [running for _, running in wordings]
        self._size = len(items)
        self._rows, (self._hashes, self._times) = joined([counted for counted, _ in wordings])
        _, self._columns = np.unique(self._hashes, return_inverse=True)
        # By how many items have a term. Damped, since a taste shows in common words too: "model".
        by_holders = [rarity(holders, self._size) for holders in range(self._size + 1)]
        self._rarity = np.sqrt(by_holders, dtype=np.float32)
        self._items_with = np.bincount(self._columns)
        weights = (1 + np.log(self._times)) * self._rarity[self._items_with[self._columns]]
        self._weights = weights / np.sqrt(self._sum_by_item(weights**2))[self._rows]

    def coverage(self, topic: str) -> Scores:
        """From 0 to 1: how much of the topic each item mentions, and how insistently."""
        own = list(dict.fromkeys(terms(topic)))
        if not own:
            return np.zeros(self._size, dtype=np.float32)
        times = np.zeros((len(own), self._size))
        for row, term in enumerate(own):
            uses = self._hashes == term_hash(term)
            times[row, self._rows[uses]] = self._times[uses]
        telling = self._rarity[np.count_nonzero(times, axis=1)]
        enough = np.sort(telling)[-_TERMS_THAT_SETTLE_A_TOPIC:].sum()
        share = (telling @ (1 - 0.4**times) / enough).clip(max=1)
        if pairs := [f" {left} {right} " for left, right in pairwise(own)]:
            for at in np.flatnonzero(share).tolist():
                if not any(pair in self._running[at] for pair in pairs):
                    share[at] *= _SCATTERED_KEEPS
        # Half of "vector databases" is far less than half a match.
        return np.asarray(share**1.5, dtype=np.float32)

    def similarity_to(self, blend: Scores) -> Scores:
        """Each item's cosine with every item, summed with the weights in `blend`."""
        profile = np.bincount(self._columns, self._weights * blend[self._rows])
        return self._sum_by_item(self._weights * profile[self._columns])

    def similarities(self) -> Scores:
        """The cosine of every pair. Only terms that two items share take up a column."""
        shared = self._items_with > 1
        place = np.where(shared, np.cumsum(shared) - 1, -1)[self._columns]
        cosines = np.zeros((self._size, self._size), dtype=np.float32)
        width = int(shared.sum())
        for first in range(0, width, _COLUMNS_AT_ONCE):
            inside = (place >= first) & (place < first + _COLUMNS_AT_ONCE)
            block = np.zeros((self._size, min(width - first, _COLUMNS_AT_ONCE)), dtype=np.float32)
            block[self._rows[inside], place[inside] - first] = self._weights[inside]
            cosines += block @ block.T
        np.fill_diagonal(cosines, 1)
        return cosines

    def _sum_by_item(self, values: NDArray[np.floating]) -> Scores:
        return np.bincount(self._rows, values, minlength=self._size).astype(np.float32)


def ramp(values: Scores, low: float, high: float) -> Scores:
    return ((values - low) / (high - low)).clip(0, 1)


def _centred(cosines: Scores, trust: float) -> Scores:
    """The cosines after that share of the mean item is taken from every item."""
    to_mean = cosines.mean(axis=0)
    return _unit_diagonal(
        cosines - trust * (to_mean + to_mean[:, None]) + trust**2 * to_mean.mean()
    )


def _unit_diagonal(kernel: Scores) -> Scores:
    lengths = np.sqrt(kernel.diagonal().clip(min=1e-6))
    return np.asarray(kernel / np.outer(lengths, lengths), dtype=np.float32)


def _blur(kernel: Scores, share: float) -> Scores:
    """Row i: where a short random walk from item i along its nearest neighbours ends."""
    identity = np.eye(len(kernel), dtype=np.float32)
    links = (kernel * (1 - identity)).clip(min=0)
    weakest = np.sort(links, axis=1)[:, -_NEIGHBOURS:][:, :1]
    links = np.where(links >= weakest, links, 0)
    links += links.T
    links /= links.sum(axis=1, keepdims=True).clip(min=1e-6)
    return np.asarray((1 - share) * np.linalg.inv(identity - share * links), dtype=np.float32)


@remembered
def _wording(title: str, text: str) -> tuple[Terms, str]:
    """How often it has each term, and its terms in their order."""
    above, below = terms(title), terms(text)
    counts = Counter(above * _TITLE_WEIGHT + below)
    return Terms.of(counts), " ".join(["", *above, "|", *below, ""])


# The cards of a digest should not be five of the same.


def pick(ranked: Sequence[RankedItem], size: int) -> list[RankedItem]:
    """`ranked` is best first. The best stays first, and no place is left empty for variety."""
    if min(size, len(ranked)) <= 1:
        return list(ranked[:size])
    likeness = Similarity([each.item for each in ranked]).likeness()
    novelty = 1 - (1 - _SAME_STORY_KEEPS) * ramp(likeness, _SAME_TOPIC, _SAME_STORY)
    sources = np.unique([each.item.source for each in ranked], return_inverse=True)[1]
    scores = np.array([max(each.score, _LEAST_MERIT) for each in ranked])
    scores *= [1 if each.kind == "relevant" else _OUT_OF_TURN_KEEPS for each in ranked]
    # What takes after an ignored card is no discovery.
    discoveries = np.array(["" if each.unlike else each.kind for each in ranked])
    chosen = [0]
    while len(chosen) < min(size, len(ranked)):
        recent = chosen[-_REMEMBERED_CARDS:]
        repeats = (sources[recent, None] == sources).sum(axis=0).clip(max=_MOST_REPEATS)
        merit = scores * novelty[recent].prod(axis=0) * _SAME_SOURCE_KEEPS**repeats
        merit[chosen] = 0
        for kind in _kinds_due([ranked[at] for at in chosen]):
            if (of_kind := merit * (discoveries == kind)).any():
                merit = of_kind
                break
        chosen.append(int(merit.argmax()))
    return [ranked[at] for at in chosen]


def _kinds_due(cards: Sequence[RankedItem]) -> tuple[Relevance, ...]:
    """The last of each five places goes off the focus, unless one of the other four did."""
    turn, past_it = divmod(len(cards) + 1, _EXPLORE_EVERY)
    if past_it or any(card.kind != "relevant" for card in cards[1 - _EXPLORE_EVERY :]):
        return ()
    return ("adjacent", "distant") if turn % 2 else ("distant", "adjacent")
