"""Which sections a model reads together.

Showing each section beside its neighbours would show most of them many times. So each block is looked
up locally, and sections that are close to each other are packed into shared prompts.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from heapq import nlargest
from itertools import groupby

from core.base.chat.channels import Channel
from core.base.services import Services
from core.base.store.database import Connection
from core.features.contradictions.records import Section
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND
from core.knowledge.documents.lines import document_lines
from core.knowledge.evidence.lines import changes_in
from core.knowledge.evidence.relate import size_of
from core.knowledge.search.embeddings import catch_up
from core.knowledge.search.touches import Change, touched_by

Transaction = Callable[[], AbstractAsyncContextManager[Connection]]
Ties = Mapping[int, Mapping[int, float]]  # How much is gained by showing two sections together.

_NEXT_PLACE = 0.8  # By closeness itself, repeated boilerplate would fill the prompts.
_BLOCK_TOKENS = 128
_VECTOR_BATCHES = 30
_STANDS_ALONE = 60  # characters. A shorter block is looked up with its heading.
_ROOM_FOR_A_PAIR = 8000


async def ties_of(
    services: Services,
    transaction: Transaction,
    channel: Channel,
    sections: Sequence[Section],
    wanted: Sequence[Section],
) -> Ties:
    """Between those that are wanted and the sections of other documents, by passage."""
    async with services.database.connection() as db:
        shelves = await visible(db, channel.audience, SHELF_KIND)
        if wanted and services.models.available:  # What has just been added has no vectors yet.
            await catch_up(services.database, db, services.embedder, shelves, _VECTOR_BATCHES)
    known = {each.id for each in sections}
    ties: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for document_id, own in groupby(wanted, lambda each: each.document_id):
        async with transaction() as db:
            lines = await document_lines(db, [each.id for each in own])
        blocks = [
            (id, Change(" ".join(its[0].excerpt.headings[-1:]) * (len(text) < _STANDS_ALONE), text))
            for id, its in sorted(lines.items())
            for text in changes_in(its)
        ]
        changes = await _embedded(services, [change for _, change in blocks])
        async with transaction() as db:
            touched = await touched_by(
                db,
                shelves,
                [[change] for change in changes],
                passages=len(sections),
                embedder=services.embedder,
                but={each.id for each in sections if each.document_id == document_id},
            )
        for (id, _), near in zip(blocks, touched, strict=True):
            for place, other in enumerate(filter(known.__contains__, near)):
                tie = max(ties[id][other], _NEXT_PLACE**place)
                ties[id][other] = ties[other][id] = tie
    return ties


async def _embedded(services: Services, changes: list[Change]) -> list[Change]:
    """With no model only near-identical sentences count, and their words find those."""
    if not (changes and services.embedder and services.models.available):
        return changes
    texts = [f"{each.title}\n{each.text}" for each in changes]
    vectors = await services.embedder.embed(texts, max_tokens=_BLOCK_TOKENS)
    return [replace(each, vector=vector) for each, vector in zip(changes, vectors, strict=True)]


async def batches_of(
    transaction: Transaction, ties: Ties, calls: int, call_chars: int
) -> list[list[int]]:
    async with transaction() as db:
        lines = await document_lines(db, ties)
    sizes = await asyncio.to_thread(lambda: {id: size_of(its) for id, its in lines.items()})
    return await asyncio.to_thread(_packed, ties, sizes, calls, call_chars)


def _packed(ties: Ties, sizes: Mapping[int, int], calls: int, call_chars: int) -> list[list[int]]:
    """A prompt starts with the closest pair that is left, and grows by what adds most for its size."""
    left = {id: {o: tie for o, tie in ties[id].items() if o in sizes} for id in sizes}
    pairs = sorted((-tie, id, o) for id in left for o, tie in left[id].items() if id < o)
    closest = ((id, other) for _, id, other in pairs if other in left[id])
    batches: list[list[int]] = []
    while len(batches) < calls and (adding := [*next(closest, ())]):
        batch, room, gains = set[int](), call_chars, defaultdict[int, float](float)
        while adding:
            for id in adding:
                batch.add(id)
                room -= sizes[id]
                for other, tie in list(left[id].items()):
                    gains[other] += tie
                    if other in batch:
                        del left[id][other], left[other][id]
            fitting = [id for id in gains if id not in batch and sizes[id] <= room]
            adding = nlargest(1, fitting, key=lambda id: (gains[id] / sizes[id], id))
            if not adding and room >= _ROOM_FOR_A_PAIR:  # The subject is used up.
                adding = [*next(closest, ())]
        batches.append(sorted(batch))
    return batches
