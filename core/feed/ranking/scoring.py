"""Scoring candidates against a channel's focus and votes."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

import numpy as np

from core.feed.ranking.focus import Fit, fit_to_focus, focus_parts
from core.feed.ranking.keywords import Keywords, Scores
from core.feed.ranking.model import Basis, Candidate, Kind, Ranked, Taste
from core.feed.ranking.similarity import Similarity
from core.feed.ranking.topics import phrases_used, topics_of
from core.feed.ranking.votes import Leaning, leaning, targets
from core.text.plain import one_line

__all__ = ["EMBEDDING_TOKENS", "embedding_text", "focus_parts", "rank", "shortlist"]

EMBEDDING_TOKENS = 256
_SHORTLIST_TEXT_CHARS = 700
_SHORTLIST_FRESH_SHARE = 0.2  # For items on the focus that use none of its words.
_HALF_FRESH_DAYS = 7
_FRESHNESS_SHARE = 0.02  # Beside a focus or saves, age only settles near ties.
_MOST_VOTES_SHARE = 0.6
_VOTES_FOR_HALF_SHARE = 4
_ON_FOCUS, _NEAR_FOCUS = 0.38, 0.17
_APPEALING, _SOMEWHAT_APPEALING = 0.55, 0.35
_MOST_MATCHED = 4


def embedding_text(title: str, text: str) -> str:
    return ". ".join(filter(None, (one_line(title), one_line(text[: EMBEDDING_TOKENS * 8]))))


def shortlist(
    candidates: Sequence[Candidate], taste: Taste, limit: int, now: datetime
) -> list[Candidate]:
    """The candidates that are worth embedding, judged by their words alone."""
    if len(candidates) <= limit:
        return list(candidates)
    promise = _promise(candidates, taste)
    places = limit - int(limit * _SHORTLIST_FRESH_SHARE)
    best = [at for at in np.argsort(-promise, kind="stable")[:places].tolist() if promise[at] > 0]
    chosen = list(dict.fromkeys([*best, *_newest_of_each_source(candidates, now)]))
    return [candidates[at] for at in chosen[:limit]]


def rank(candidates: Sequence[Candidate], taste: Taste, now: datetime) -> list[Ranked]:
    """Best first. Time and memory grow with the square of candidates plus examples."""
    if not candidates:
        return []
    items = Similarity([*candidates, *taste.examples])
    fit = fit_to_focus(taste, items)
    votes = leaning(items, taste.examples)
    scores = _scores(taste, fit, votes, _freshness(candidates, now))
    topics = topics_of(taste.focus).wanted
    kinds = _kinds(taste, fit, votes)
    ranked = [
        Ranked(
            candidate=candidate,
            score=float(scores[at]),
            kind=kinds[at],
            matched=_matched(topics, fit.wanted[:, at], partial(items.keywords.uses, at)),
            like=votes.like[at],
            unlike=votes.unlike[at],
            basis=_basis(taste),
            topic=_nearest_topic(topics, fit.wanted[:, at]),
        )
        for at, candidate in enumerate(candidates)
    ]
    return sorted(ranked, key=lambda each: (each.score, each.candidate.published), reverse=True)


def _promise(candidates: Sequence[Candidate], taste: Taste) -> Scores:
    promise = np.zeros(len(candidates) + len(taste.examples), dtype=np.float32)
    if _basis(taste) != "freshness":
        keywords = Keywords([*candidates, *taste.examples], text_chars=_SHORTLIST_TEXT_CHARS)
        if taste.examples:
            votes = targets(taste.examples)
            # Words that every item uses are no sign of taste.
            ordinary = np.full(len(candidates), -votes.sum() / len(candidates))
            appeal = keywords.similarity_to(np.concatenate([ordinary, votes]))
            promise = appeal / max(appeal[: len(candidates)].max(), 1e-6)
        for topic in topics_of(taste.focus).wanted:
            promise = np.maximum(promise, 0) + keywords.coverage(topic)
    return promise[: len(candidates)]


def _newest_of_each_source(candidates: Sequence[Candidate], now: datetime) -> list[int]:
    """Every source's newest item, then every source's second newest, and so on."""
    taken: Counter[str] = Counter()
    turn: dict[int, int] = {}
    for at in np.argsort(-_freshness(candidates, now), kind="stable").tolist():
        turn[at] = taken[candidates[at].source]
        taken[candidates[at].source] += 1
    return sorted(turn, key=turn.__getitem__)


def _freshness(candidates: Sequence[Candidate], now: datetime) -> Scores:
    """1 for the newest, however old that is. A date in the future counts as now."""
    days = np.array([max(0, (now - each.published).total_seconds()) for each in candidates]) / 86400
    return np.asarray(1 / (1 + (days - days.min()) / _HALF_FRESH_DAYS), dtype=np.float32)


def _basis(taste: Taste) -> Basis:
    if topics_of(taste.focus).wanted:
        return "both" if taste.examples else "focus"
    return "votes" if taste.examples else "freshness"


def _scores(taste: Taste, fit: Fit, votes: Leaning, freshness: Scores) -> Scores:
    count = len(freshness)
    allowed = 1 - 0.9 * fit.ruled_out[:count]
    if topics_of(taste.focus).wanted:
        interest = fit.overall[:count] * votes.tolerance[:count]
        saves = sum(example.liked for example in taste.examples)
        share = _MOST_VOTES_SHARE * saves / (saves + _VOTES_FOR_HALF_SHARE)
        interest += share * (votes.appeal[:count] - interest)
    elif _has_saves(taste):
        interest = votes.appeal[:count]
    else:
        interest = votes.tolerance[:count] * freshness
    return np.asarray(allowed * interest * (1 - _FRESHNESS_SHARE * (1 - freshness)))


def _kinds(taste: Taste, fit: Fit, votes: Leaning) -> list[Kind]:
    """With a focus, only the focus makes an item relevant."""
    like_a_save = np.array([title is not None for title in votes.like])
    if topics_of(taste.focus).wanted:
        on = fit.best >= _ON_FOCUS
        near = (fit.best >= _NEAR_FOCUS) | (votes.appeal >= _APPEALING) | like_a_save
    elif _has_saves(taste):
        on = votes.appeal >= _APPEALING
        near = (votes.appeal >= _SOMEWHAT_APPEALING) | like_a_save
    else:  # All that is known is that the channel chose these sources.
        on = near = np.array([title is None for title in votes.unlike])
    on = on & (fit.ruled_out < 0.5)
    return [
        "relevant" if is_on else "adjacent" if is_near else "distant"
        for is_on, is_near in zip(on, near, strict=True)
    ]


def _has_saves(taste: Taste) -> bool:
    return any(example.liked for example in taste.examples)


def _nearest_topic(topics: Sequence[str], fit: Scores) -> str | None:
    return topics[int(fit.argmax())] if fit.max(initial=0) >= _NEAR_FOCUS else None


def _matched(topics: Sequence[str], fit: Scores, uses: Callable[[str], bool]) -> tuple[str, ...]:
    """Part of a topic counts only in an item near it: "time" alone is not "time series"."""
    phrases = [
        phrase
        for at in np.argsort(-fit, kind="stable")[:_MOST_MATCHED]
        for phrase in phrases_used(topics[at], uses)
        if fit[at] >= _NEAR_FOCUS or phrase == topics[at] or " " in phrase
    ]
    return tuple(dict.fromkeys(phrases))[:_MOST_MATCHED]
