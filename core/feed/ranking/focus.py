"""How well items fit a focus, on a scale that does not depend on what else is on offer."""

from dataclasses import dataclass

import numpy as np

from core.feed.ranking.keywords import Scores
from core.feed.ranking.model import Taste
from core.feed.ranking.similarity import Similarity, ramp
from core.feed.ranking.topics import topics_of

# Embedded with every focus to show what "unrelated" is: 0.0 to one embedder, 0.7 to another.
_YARDSTICKS = ("knitting a woollen scarf", "medieval church bells", "parking fines")
_MEANING_SHARE = 0.65
_WHOLE_FOCUS_SHARE = 0.25  # The other topics tell "Python" the language from the snake.
_LEAST_BELIEF = 0.4
_SECOND_TOPIC_SHARE = 0.3
_UNRELATED, _SQUARELY_ON = 0.1, 0.6


@dataclass(frozen=True, slots=True)
class Fit:
    """From 0 to 1, for each topic (rows) and item (columns)."""

    wanted: Scores
    unwanted: Scores

    @property
    def best(self) -> Scores:
        return np.asarray(self.wanted.max(axis=0, initial=0))

    @property
    def overall(self) -> Scores:
        """The best topic, and a little more where a second one fits too."""
        second = np.sort(self.wanted, axis=0)[:-1].max(axis=0, initial=0)
        return np.asarray(self.best + _SECOND_TOPIC_SHARE * second * (1 - self.best))

    @property
    def ruled_out(self) -> Scores:
        return ramp(self.unwanted.max(axis=0, initial=0), 0.2, 0.5)


def focus_parts(focus: str) -> list[str]:
    """The texts to embed for `Taste.focus_vectors`. They are not for showing."""
    topics = topics_of(focus)
    listed = [*topics.wanted, *topics.unwanted]
    return [*listed, ", ".join(topics.wanted or listed), *_YARDSTICKS] if listed else []


def fit_to_focus(taste: Taste, items: Similarity) -> Fit:
    topics = topics_of(taste.focus)
    listed = [*topics.wanted, *topics.unwanted]
    fit = np.zeros((len(listed), len(items.embedded)), dtype=np.float32)
    for row, topic in enumerate(listed):
        fit[row] = items.keywords.coverage(topic)
    if listed and taste.focus_vectors is not None and items.embedded.any():
        meaning = _meaning(
            taste.focus_vectors @ items.vectors[items.embedded].T, len(topics.wanted)
        )
        fit[:, items.embedded] = _blend(fit[:, items.embedded], meaning)
    return Fit(fit[: len(topics.wanted)], fit[len(topics.wanted) :])


def _blend(words: Scores, meaning: Scores) -> Scores:
    """Words count less where the meaning is far off: gene networks are not "networking"."""
    belief = _LEAST_BELIEF + (1 - _LEAST_BELIEF) * ramp(meaning, 0, 0.3)
    return _MEANING_SHARE * meaning + (1 - _MEANING_SHARE) * belief * words


def _meaning(cosines: Scores, wanted: int) -> Scores:
    """`cosines` has a row for each of `focus_parts`, and the result one for each topic."""
    floor = float(np.clip(np.median(cosines[-len(_YARDSTICKS) :]), 0, 0.9))
    closeness = ramp(cosines[: -len(_YARDSTICKS)], floor, 1)
    by_topic, whole = closeness[:-1], closeness[-1]
    by_topic[:wanted] += _WHOLE_FOCUS_SHARE * (whole - by_topic[:wanted])
    return ramp(by_topic, _UNRELATED, _SQUARELY_ON)
