"""How the signs that a memory is the one asked for add up to its score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.memory.dates import Period
from core.memory.records import Memory

_HALF_LIFE_DAYS = 30
_EVENT_SHARE = 0.5  # That a question was asked, in its very words, must not outrank its answer.
_LEAST_SPREAD = 0.25  # Of cosines, so that the best of a few poor matches does not look perfect.


@dataclass(frozen=True, slots=True, kw_only=True)
class Blend:
    similarity: float = 0.45
    keywords: float = 0.45
    importance: float = 0.08
    recency: float = 0.02
    # Shares of the match of the turns around it, by their distance. An answer seldom repeats the
    # words of the question before it.
    neighbours: tuple[tuple[int, float], ...] = ((-2, 0.2), (-1, 0.45), (1, 0.15), (2, 0.1))
    thread: float = 0.6  # of the best match in its thread
    date: float = 0.8  # when it was said on the days that the question names
    substance: float = 0.35  # for telling something, as against a greeting or a question


BLEND = Blend()


@dataclass(frozen=True, slots=True)
class Candidate:
    memory: Memory
    keywords: float
    cosine: float | None  # None while it has no vector.


@dataclass(frozen=True, slots=True, kw_only=True)
class Asked:
    periods: Sequence[Period]
    now: datetime

    def on_the_day(self, memory: Memory) -> float:
        return max((each.nearness(memory.said_at.date()) for each in self.periods), default=0.0)


def scores(candidates: Sequence[Candidate], asked: Asked, blend: Blend) -> dict[int, float]:
    """By memory id."""
    matches = _matches(candidates, blend)
    memories = [candidate.memory for candidate in candidates]
    around = _surroundings(memories, matches, blend)
    return {
        memory.id: (matches[memory.id] + around[memory.id] + _standing(memory, asked, blend))
        * (_EVENT_SHARE if memory.kind == "event" and not asked.periods else 1)
        for memory in memories
    }


def _matches(candidates: Sequence[Candidate], blend: Blend) -> dict[int, float]:
    """Where there is no vector, its weight goes to the keywords."""
    cosines = sorted(each.cosine for each in candidates if each.cosine is not None) or [0.0]
    # Embedders differ in where they put unrelated texts, so the far end of those found marks zero.
    floor = min(cosines[len(cosines) // 4], cosines[-1] - _LEAST_SPREAD)
    best = max((each.keywords for each in candidates), default=0) or 1

    def match(each: Candidate) -> float:
        keywords = each.keywords / best
        similar = keywords if each.cosine is None else (each.cosine - floor) / (cosines[-1] - floor)
        return blend.keywords * keywords + blend.similarity * max(similar, 0)

    return {each.memory.id: match(each) for each in candidates}


def _surroundings(
    memories: Sequence[Memory], matches: Mapping[int, float], blend: Blend
) -> dict[int, float]:
    threads: dict[object, dict[int, int]] = {}
    for memory in memories:
        key = (memory.channel_id, memory.kind, memory.thread or memory.id)
        threads.setdefault(key, {})[memory.turn or 0] = memory.id
    gains = {}
    for turns in threads.values():
        best = max(matches[each] for each in turns.values())
        for turn, own in turns.items():
            # With no neighbour it stands for itself, so that a lone fact can compete with talk.
            beside = (w * matches[turns.get(turn + step, own)] for step, w in blend.neighbours)
            gains[own] = sum(beside) + blend.thread * best
    return gains


def _standing(memory: Memory, asked: Asked, blend: Blend) -> float:
    age_days = max((asked.now - memory.said_at).total_seconds() / 86_400, 0)
    return float(
        blend.importance * memory.importance
        + blend.recency * 0.5 ** (age_days / _HALF_LIFE_DAYS)
        + blend.date * asked.on_the_day(memory)
        + blend.substance * _substance(memory)
    )


def _substance(memory: Memory) -> float:
    told = min(len(memory.text) / 200, 1) if memory.thread else 1
    return told / 2 if memory.text.endswith("?") else told
