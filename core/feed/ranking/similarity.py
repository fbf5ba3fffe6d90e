"""How alike items are, by their words and, where they have vectors, by their meaning."""

from collections.abc import Sequence

import numpy as np

from core.feed.ranking.keywords import Keywords, Scores
from core.feed.ranking.model import Candidate, Example

_MEANING_SHARE = 0.25  # Cosines of vectors spread several times as widely as those of words.
_NEIGHBOURS = 8
_NEIGHBOURS_SHARE = 0.4
# A handful of items says little about what is ordinary in a channel's sources.
_ITEMS_FOR_HALF_TRUST = 20


def ramp(values: Scores, low: float, high: float) -> Scores:
    return ((values - low) / (high - low)).clip(0, 1)


class Similarity:
    def __init__(self, items: Sequence[Candidate | Example]) -> None:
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
