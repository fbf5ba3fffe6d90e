"""Ranking a channel's stories: keywords make a shortlist, and only that is embedded."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from core.chat.request import Progress
from core.errors import Problem
from core.feed.feeds import Feeds
from core.feed.ranking.focus import focus_parts
from core.feed.ranking.model import Candidate, Example, Ranked, Taste
from core.feed.ranking.reminding import reminded
from core.feed.ranking.scoring import EMBEDDING_TOKENS, embedding_text, rank, shortlist
from core.feed.stories import Story
from core.memory.knowledge import interests_of
from core.models.embedding import Embedder
from core.store.database import Connection, Database, Row, rows

SHORTLIST = 1000
_MOST_EXAMPLES = 300  # the latest votes; older ones stop counting
_BATCH = 100


@dataclass(frozen=True, slots=True)
class Weighed:
    ranked: list[Ranked]
    taste: Taste
    notes: tuple[str, ...] = ()


async def weigh(
    feeds: Feeds,
    db: Connection,
    channel_id: int,
    stories: Sequence[Story],
    focus: str,
    progress: Progress,
) -> Weighed:
    """Each Ranked has the id of its story's lead item."""
    voted = await _voted(db, channel_id)
    taste = Taste(
        focus, None, tuple(Example(v["title"], v["text"], None, v["liked"]) for v in voted)
    )
    leads = [story.lead for story in stories]
    everything = [Candidate(i.id, i.title, i.text, i.published_at, i.source) for i in leads]
    listed = await asyncio.to_thread(shortlist, everything, taste, SHORTLIST, feeds.clock())
    wanted = {each.id for each in listed} | {item.id for item in leads if item.always}
    candidates = [each for each in everything if each.id in wanted]
    notes: tuple[str, ...] = ()
    if not feeds.embedder:
        notes = ("Ranked by keywords only, since the embedder is off.",)
    else:
        try:
            candidates, taste = await _embedded(
                feeds.database, feeds.embedder, candidates, taste, voted, progress
            )
        except Problem as problem:
            notes = (f"Ranked by keywords only. {problem}",)
    ranked = await asyncio.to_thread(rank, candidates, taste, feeds.clock())
    return Weighed(await _with_memory(feeds, db, channel_id, ranked), taste, notes)


async def _with_memory(
    feeds: Feeds, db: Connection, channel_id: int, ranked: list[Ranked]
) -> list[Ranked]:
    if not (ranked and (interests := await interests_of(db, channel_id))):
        return ranked
    vectors = None
    if feeds.embedder and ranked[0].candidate.vector is not None:
        with suppress(Problem):  # Their words will do.
            vectors = await feeds.embedder.embed([each.topic for each in interests])
    return await asyncio.to_thread(reminded, ranked, interests, vectors)


async def _voted(db: Connection, channel_id: int) -> list[Row]:
    """Seeds, and the items on which the votes that train do not cancel out."""
    return await rows(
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


async def _embedded(
    database: Database,
    embedder: Embedder,
    candidates: list[Candidate],
    taste: Taste,
    voted: Sequence[Row],
    progress: Progress,
) -> tuple[list[Candidate], Taste]:
    texts = {each.id: (each.title, each.text) for each in candidates}
    texts |= {row["id"]: (row["title"], row["text"]) for row in voted}
    vectors = await _vectors(database, embedder, texts, progress)
    examples = tuple(
        replace(example, vector=vectors[row["id"]])
        for example, row in zip(taste.examples, voted, strict=True)
    )
    topics = focus_parts(taste.focus)
    return (
        [replace(each, vector=vectors[each.id]) for each in candidates],
        Taste(taste.focus, await embedder.embed(topics) if topics else None, examples),
    )


async def _vectors(
    database: Database, embedder: Embedder, texts: dict[int, tuple[str, str]], progress: Progress
) -> dict[int, NDArray[np.float32]]:
    """Each item is embedded once, for all channels, and kept even if this digest fails."""
    vectors: dict[int, NDArray[np.float32]] = {}
    missing = sorted(texts)
    while missing:
        async with database.connection() as db:  # Another digest may be embedding the same items.
            query = (
                "SELECT item_id, vector FROM item_vectors WHERE model = %s AND item_id = ANY(%s)"
            )
            stored = await db.execute(query, [embedder.name, missing], binary=True)
            for row in await stored.fetchall():
                vectors[row["item_id"]] = np.frombuffer(row["vector"], "<f4")
        missing = [item_id for item_id in missing if item_id not in vectors]
        batch, missing = missing[:_BATCH], missing[_BATCH:]
        if not batch:
            break
        await progress(f"Weighing items: {len(vectors):,} of {len(texts):,}")
        wording = [embedding_text(*texts[each]) for each in batch]
        made = await embedder.embed(wording, max_tokens=EMBEDDING_TOKENS)
        vectors.update(zip(batch, made, strict=True))
        async with database.connection() as db:
            await db.execute(
                "INSERT INTO item_vectors SELECT unnest(%s::bigint[]), %s, unnest(%b::bytea[])"
                " ON CONFLICT DO NOTHING",
                [batch, embedder.name, [vector.astype("<f4").tobytes() for vector in made]],
            )
    return vectors
