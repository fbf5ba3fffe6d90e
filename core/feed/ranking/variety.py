"""Choosing the cards of a digest so that they are not five of the same."""

from collections.abc import Sequence

import numpy as np

from core.feed.ranking.model import Kind, Ranked
from core.feed.ranking.similarity import Similarity, ramp

_EXPLORE_EVERY = 5
_REMEMBERED_CARDS = 9  # Repetition further apart than this goes unnoticed.
_SAME_TOPIC, _SAME_STORY = 0.3, 0.6
_SAME_STORY_KEEPS = 0.25
_SAME_SOURCE_KEEPS, _MOST_REPEATS = 0.88, 4  # For each recent card from that source.
_OUT_OF_TURN_KEEPS = 0.6  # Items off the focus have a place of their own.
_LEAST_MERIT = 1e-9  # Lets variety order even the items that scored nothing.


def pick(ranked: Sequence[Ranked], size: int) -> list[Ranked]:
    """`ranked` is best first. The best stays first, and no place is left empty for variety."""
    if min(size, len(ranked)) <= 1:
        return list(ranked[:size])
    likeness = Similarity([each.candidate for each in ranked]).likeness()
    novelty = 1 - (1 - _SAME_STORY_KEEPS) * ramp(likeness, _SAME_TOPIC, _SAME_STORY)
    sources = np.unique([each.candidate.source for each in ranked], return_inverse=True)[1]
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


def _kinds_due(cards: Sequence[Ranked]) -> tuple[Kind, ...]:
    """The last of each five places goes off the focus, unless one of the other four did."""
    turn, past_it = divmod(len(cards) + 1, _EXPLORE_EVERY)
    if past_it or any(card.kind != "relevant" for card in cards[1 - _EXPLORE_EVERY :]):
        return ()
    return ("adjacent", "distant") if turn % 2 else ("distant", "adjacent")
