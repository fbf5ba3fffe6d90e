"""Ranking a channel's stories by its focus, its votes and what it remembers.

Keywords make a shortlist, and only that is embedded.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from core.base.chat.request import Progress
from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.services import Services
from core.base.store.database import Connection, Database, rows
from core.base.text.plain import one_line, shorten
from core.features.digest.interests import topics_of
from core.features.digest.items import Item
from core.features.digest.similarity import (
    NEAR_FOCUS,
    Example,
    Keywords,
    RankedItem,
    Relevance,
    Scores,
    Similarity,
    Taste,
    ramp,
)
from core.knowledge.memory.recall import Interest, interests_of
from core.knowledge.search.touches import YARDSTICKS

_MEANING_SHARE = 0.65
_WHOLE_FOCUS_SHARE = 0.25  # The other topics tell "Python" the language from the snake.
_LEAST_BELIEF = 0.4
_SECOND_TOPIC_SHARE = 0.3
_UNRELATED, _SQUARELY_ON = 0.1, 0.6

_IGNORE_WEIGHT = 0.4  # People ignore a card for many reasons, and save it for one.
_RIDGE = 1.0
_STEEPNESS = 8.0
_EVEN_ODDS = 0.15
_REALLY_CLOSE = 0.28

EMBEDDING_TOKENS = 256
_SHORTLIST_TEXT_CHARS = 700
_SHORTLIST_FRESH_SHARE = 0.2  # For items on the focus that use none of its words.
_HALF_FRESH_DAYS = 7
_FRESHNESS_SHARE = 0.02  # Beside a focus or saves, age only settles near ties.
_MOST_VOTES_SHARE = 0.6
_VOTES_FOR_HALF_SHARE = 4
_ON_FOCUS = 0.38
_APPEALING, _SOMEWHAT_APPEALING = 0.55, 0.35

_MOST_LIFT = 0.2
_MOST_LIFT_OVER_FRESHNESS = 0.6  # With no focus and no votes, it is all that is known.
_WORDS_FROM, _WORDS_TO = 0.15, 0.6
_MEANING_FROM, _MEANING_TO = 0.2, 0.45  # above the cosine of an ordinary item
_ON_IT = 0.2

SHORTLIST = 1000
_MOST_EXAMPLES = 300  # the latest votes; older ones stop counting
_BATCH = 100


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


@dataclass(frozen=True, slots=True)
class Leaning:
    """What the votes say about each item."""

    appeal: Scores  # From 0 to 1, and about 0.2 where they say nothing.
    tolerance: Scores  # 1, unless the item takes after what was ignored.
    like: Sequence[str | None]
    unlike: Sequence[str | None]


async def weigh(
    services: Services,
    db: Connection,
    channel_id: int,
    items: Sequence[Item],
    focus: str,
    progress: Progress,
) -> tuple[list[RankedItem], Taste, list[str]]:
    """With notes on what was degraded."""
    voted = await _voted(db, channel_id)
    taste = Taste(focus, None, tuple(voted.values()))
    listed = await asyncio.to_thread(shortlist, items, taste, SHORTLIST, services.clock())
    wanted = {each.id for each in listed}
    items = [each for each in items if each.id in wanted or each.always]
    notes = []
    if embedder := services.embedder:
        try:
            texts = voted | {each.id: each for each in items}
            vectors = await item_vectors(services.database, db, embedder, texts, progress)
            parts = focus_parts(focus)
            examples = tuple(replace(each, vector=vectors[id]) for id, each in voted.items())
            taste = Taste(focus, await embedder.embed(parts) if parts else None, examples)
            items = [each._replace(vector=vectors[each.id]) for each in items]
        except Problem as problem:
            notes.append(f"Ranked by keywords only. {problem}")
    else:
        notes.append("Ranked by keywords only, since the embedder is off.")
    ranked = await asyncio.to_thread(rank, items, taste, services.clock())
    if interests := await interests_of(db, channel_id):
        topics = None
        if embedder and not notes:
            with suppress(Problem):  # Their words will do.
                topics = await embedder.embed([each.topic for each in interests])
        ranked = await asyncio.to_thread(_reminded, ranked, taste, interests, topics)
    return ranked, taste, notes


async def _voted(db: Connection, channel_id: int) -> dict[int, Example]:
    """Seeds, and the items on which the votes that train do not cancel out."""
    found = await rows(
        db,
        """
        SELECT id, title, text, liked FROM (
            SELECT item_id AS id, sum(CASE WHEN saved THEN 1 ELSE -1 END) > 0 AS liked,
                   max(voted_at) AS at
            FROM votes JOIN cards ON (cards.channel_id, cards.id) = (votes.channel_id, card_id)
            WHERE votes.channel_id = %(channel)s AND trains
            GROUP BY item_id HAVING sum(CASE WHEN saved THEN 1 ELSE -1 END) <> 0
            UNION ALL
            SELECT id, true, first_seen_at FROM items JOIN subscriptions USING (source_id)
            WHERE channel_id = %(channel)s AND asked_as = 'seeds' AND held
        ) AS voted JOIN items USING (id)
        ORDER BY at DESC, id LIMIT %(most)s
        """,
        {"channel": channel_id, "most": _MOST_EXAMPLES},
    )
    return {row["id"]: Example(row["title"], row["text"], None, row["liked"]) for row in found}


async def item_vectors(
    database: Database,
    db: Connection,
    embedder: Embedder,
    texts: Mapping[int, Item | Example],
    progress: Progress,
) -> dict[int, Scores]:
    """Each item is embedded once, for all channels, and kept even if `db` rolls back."""
    vectors: dict[int, Scores] = {}
    missing = sorted(texts)
    while missing:  # Each time round, since another digest may be embedding the same items.
        query = "SELECT item_id, vector FROM item_vectors WHERE model = %s AND item_id = ANY(%s)"
        stored = await db.execute(query, [embedder.name, missing], binary=True)
        vectors |= {
            r["item_id"]: np.frombuffer(r["vector"], "<f4") for r in await stored.fetchall()
        }
        missing = [item_id for item_id in missing if item_id not in vectors]
        batch, missing = missing[:_BATCH], missing[_BATCH:]
        if not batch:
            break
        await progress(f"Weighing items: {len(vectors):,} of {len(texts):,}")
        wording = [embedding_text(texts[each].title, texts[each].text) for each in batch]
        made = await embedder.embed(wording, max_tokens=EMBEDDING_TOKENS)
        vectors.update(zip(batch, made, strict=True))
        async with database.connection() as apart:
            await apart.execute(
                "INSERT INTO item_vectors SELECT unnest(%s::bigint[]), %s, unnest(%b::bytea[])"
                " ON CONFLICT DO NOTHING",
                [batch, embedder.name, [vector.astype("<f4").tobytes() for vector in made]],
            )
    return vectors


# Scoring needs no database, and blocks.


def shortlist(candidates: Sequence[Item], taste: Taste, limit: int, now: datetime) -> list[Item]:
    """The candidates that are worth embedding, judged by their words alone."""
    if len(candidates) <= limit:
        return list(candidates)
    promise = _promise(candidates, taste)
    places = limit - int(limit * _SHORTLIST_FRESH_SHARE)
    best = [at for at in np.argsort(-promise, kind="stable")[:places].tolist() if promise[at] > 0]
    chosen = list(dict.fromkeys([*best, *_newest_of_each_source(candidates, now)]))
    return [candidates[at] for at in chosen[:limit]]


def rank(candidates: Sequence[Item], taste: Taste, now: datetime) -> list[RankedItem]:
    """Best first. Time and memory grow with the square of candidates plus examples."""
    if not candidates:
        return []
    items = Similarity([*candidates, *taste.examples])
    fit = _fit_to_focus(taste, items)
    votes = _leaning(items, taste.examples)
    scores = _scores(taste, fit, votes, _freshness(candidates, now))
    kinds, fits = _kinds(taste, fit, votes), fit.wanted.T.tolist()
    ranked = [
        RankedItem(
            item=item,
            score=float(scores[at]),
            kind=kinds[at],
            fit=dict(zip(taste.topics, fits[at], strict=True)),
            like=votes.like[at],
            unlike=votes.unlike[at],
        )
        for at, item in enumerate(candidates)
    ]
    return sorted(ranked, key=lambda each: (each.score, each.item.published_at), reverse=True)


def embedding_text(title: str, text: str) -> str:
    return ". ".join(filter(None, (one_line(title), one_line(text[: EMBEDDING_TOKENS * 8]))))


def _promise(candidates: Sequence[Item], taste: Taste) -> Scores:
    promise = np.zeros(len(candidates) + len(taste.examples), dtype=np.float32)
    if taste.basis != "freshness":
        keywords = Keywords([*candidates, *taste.examples], text_chars=_SHORTLIST_TEXT_CHARS)
        if taste.examples:
            votes = _targets(taste.examples)
            # Words that every item uses are no sign of taste.
            ordinary = np.full(len(candidates), -votes.sum() / len(candidates))
            appeal = keywords.similarity_to(np.concatenate([ordinary, votes]))
            promise = appeal / max(appeal[: len(candidates)].max(), 1e-6)
        for topic in taste.topics:
            promise = np.maximum(promise, 0) + keywords.coverage(topic)
    return promise[: len(candidates)]


def _newest_of_each_source(candidates: Sequence[Item], now: datetime) -> list[int]:
    """Every source's newest item, then every source's second newest, and so on."""
    taken: Counter[str] = Counter()
    turn: dict[int, int] = {}
    for at in np.argsort(-_freshness(candidates, now), kind="stable").tolist():
        turn[at] = taken[candidates[at].source]
        taken[candidates[at].source] += 1
    return sorted(turn, key=turn.__getitem__)


def _freshness(candidates: Sequence[Item], now: datetime) -> Scores:
    """1 for the newest, however old that is. A date in the future counts as now."""
    days = np.array([(now - each.published_at) / timedelta(days=1) for each in candidates]).clip(0)
    return np.asarray(1 / (1 + (days - days.min()) / _HALF_FRESH_DAYS), dtype=np.float32)


def _scores(taste: Taste, fit: Fit, votes: Leaning, freshness: Scores) -> Scores:
    count = len(freshness)
    allowed = 1 - 0.9 * fit.ruled_out[:count]
    if taste.topics:
        interest = fit.overall[:count] * votes.tolerance[:count]
        share = _MOST_VOTES_SHARE * taste.saves / (taste.saves + _VOTES_FOR_HALF_SHARE)
        interest += share * (votes.appeal[:count] - interest)
    elif taste.saves:
        interest = votes.appeal[:count]
    else:
        interest = votes.tolerance[:count] * freshness
    return np.asarray(allowed * interest * (1 - _FRESHNESS_SHARE * (1 - freshness)))


def _kinds(taste: Taste, fit: Fit, votes: Leaning) -> list[Relevance]:
    """With a focus, only the focus makes an item relevant."""
    like_a_save = np.array([title is not None for title in votes.like])
    if taste.topics:
        on = fit.best >= _ON_FOCUS
        near = (fit.best >= NEAR_FOCUS) | (votes.appeal >= _APPEALING) | like_a_save
    elif taste.saves:
        on = votes.appeal >= _APPEALING
        near = (votes.appeal >= _SOMEWHAT_APPEALING) | like_a_save
    else:  # All that is known is that the channel chose these sources.
        on = near = np.array([title is None for title in votes.unlike])
    on = on & (fit.ruled_out < 0.5)
    return [
        "relevant" if is_on else "adjacent" if is_near else "distant"
        for is_on, is_near in zip(on, near, strict=True)
    ]


# How well items fit a focus, on a scale that does not depend on what else is on offer.


def focus_parts(focus: str) -> list[str]:
    """The texts to embed for `Taste.focus_vectors`. They are not for showing."""
    topics = topics_of(focus)
    listed = [*topics.wanted, *topics.unwanted]
    return [*listed, ", ".join(topics.wanted or listed), *YARDSTICKS] if listed else []


def _fit_to_focus(taste: Taste, items: Similarity) -> Fit:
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


def _meaning(cosines: Scores, wanted: int) -> Scores:
    """`cosines` has a row for each of `focus_parts`, and the result one for each topic."""
    floor = float(np.clip(np.median(cosines[-len(YARDSTICKS) :]), 0, 0.9))
    closeness = ramp(cosines[: -len(YARDSTICKS)], floor, 1)
    by_topic, whole = closeness[:-1], closeness[-1]
    by_topic[:wanted] += _WHOLE_FOCUS_SHARE * (whole - by_topic[:wanted])
    return ramp(by_topic, _UNRELATED, _SQUARELY_ON)


def _blend(words: Scores, meaning: Scores) -> Scores:
    """Words count less where the meaning is far off: gene networks are not "networking"."""
    belief = _LEAST_BELIEF + (1 - _LEAST_BELIEF) * ramp(meaning, 0, 0.3)
    return _MEANING_SHARE * meaning + (1 - _MEANING_SHARE) * belief * words


# Learning a taste from a few saves and ignores.


def _leaning(items: Similarity, examples: Sequence[Example]) -> Leaning:
    """The examples are the last of the items."""
    if not examples:
        nothing = np.zeros(len(items.embedded), dtype=np.float32)
        return Leaning(nothing, nothing + 1, [None] * len(nothing), [None] * len(nothing))
    predicted = _predict(items.kernel()[:, -len(examples) :], _targets(examples))
    likeness = items.likeness()[:, -len(examples) :]
    return Leaning(
        appeal=1 / (1 + np.exp(_STEEPNESS * (_EVEN_ODDS - predicted))),
        tolerance=np.exp(_STEEPNESS * predicted.clip(max=0)),
        like=_closest(likeness, examples, liked=True),
        unlike=_closest(likeness, examples, liked=False),
    )


def _targets(examples: Sequence[Example]) -> Scores:
    return np.array([1 if each.liked else -_IGNORE_WEIGHT for each in examples], dtype=np.float32)


def _predict(to_examples: Scores, votes: Scores) -> Scores:
    """Kernel ridge regression. Unlike the distance to an average save, it does not let ten saves
    on one topic drown one on another."""
    among_examples = to_examples[-len(votes) :] + _RIDGE * np.eye(len(votes))
    return np.asarray(to_examples @ np.linalg.solve(among_examples, votes), dtype=np.float32)


def _closest(likeness: Scores, examples: Sequence[Example], *, liked: bool) -> list[str | None]:
    near = likeness * [example.liked == liked for example in examples]
    titles = [example.title or shorten(example.text[:200], 80) for example in examples]
    close = zip(near.argmax(axis=1), near.max(axis=1) >= _REALLY_CLOSE, strict=True)
    return [titles[at] if is_close else None for at, is_close in close]


# What a channel researched or asked about lifts the items on it, less than a vote does.


def _reminded(
    ranked: Sequence[RankedItem],
    taste: Taste,
    interests: Sequence[Interest],
    vectors: Scores | None,
) -> list[RankedItem]:
    """`vectors` has a row for each interest, where the items have vectors too."""
    items = [each.item for each in ranked]
    keywords = Keywords(items)
    close = ramp(np.array([keywords.coverage(i.topic) for i in interests]), _WORDS_FROM, _WORDS_TO)
    if vectors is not None:
        cosines = vectors @ np.array([item.vector for item in items]).T
        above = cosines - np.quantile(cosines, 0.25, axis=1, keepdims=True)
        close = np.maximum(close, ramp(above, _MEANING_FROM, _MEANING_TO))
    pulls = np.where(close >= _ON_IT, close, 0) * [[each.weight] for each in interests]
    pulls *= [each.unlike is None for each in ranked]
    if not pulls.any():
        return list(ranked)
    lift = _MOST_LIFT_OVER_FRESHNESS if taste.basis == "freshness" else _MOST_LIFT
    lifted = [
        replace(
            each,
            score=each.score * float(1 + lift * pull.max()) / (1 + lift),
            recalls=interests[pull.argmax()] if pull.any() else None,
        )
        for each, pull in zip(ranked, pulls.T, strict=True)
    ]
    return sorted(lifted, key=lambda each: each.score, reverse=True)
