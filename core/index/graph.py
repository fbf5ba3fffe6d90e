"""From a passage, by the entities that it names, to passages of other entries."""

import math
from collections.abc import Collection, Sequence

from core.index.entities import possible_subjects
from core.store.database import Connection, rows

# An entity that is named in more passages than this says nothing about any two of them.
_MOST_MENTIONS = 10
# How strong a link is, from 0 to 1, when it is the entity's only one.
_TO_ITS_SUBJECT = 0.7  # The passage names what the other is about.
_FROM_ITS_SUBJECT = 0.4  # The other names what the passage is about.
_BY_A_SHARED_NAME = 0.25


async def about_names_in(
    db: Connection, shelves: Sequence[int], text: str, *, any_case: bool = False
) -> dict[int, float]:
    """Passages about something that the text names, each with how surely it is the one meant."""
    spans = possible_subjects(text, any_case=any_case)
    found = await _mentions(db, shelves, spans, about=True)
    # "Battle of Guam" does not name Guam.
    longest = {
        entity: passages
        for entity, passages in found.items()
        if not any(other != entity and _covers(spans[other], spans[entity]) for other in found)
    }
    return _strongest(*(_shared_out(1, passages) for passages in longest.values()))


async def links_from(
    db: Connection, shelves: Sequence[int], passage_id: int, text: str, asked: Collection[str]
) -> dict[int, float]:
    """Linked passages with the strength of the link. Entities that were `asked` for link nothing."""
    own = await rows(db, "SELECT entity, about FROM mentions WHERE passage_id = %s", [passage_id])
    strengths = {
        row["entity"]: _FROM_ITS_SUBJECT if row["about"] else _BY_A_SHARED_NAME
        for row in own
        if row["about"] or row["entity"] not in asked
    }
    naming = await _mentions(db, shelves, strengths, about=False)
    subjects = await about_names_in(db, shelves, text)
    return _strongest(
        {passage: _TO_ITS_SUBJECT * sureness for passage, sureness in subjects.items()},
        *(_shared_out(strengths[entity], naming[entity] - {passage_id}) for entity in naming),
    )


async def _mentions(
    db: Connection, shelves: Sequence[int], entities: Collection[str], *, about: bool
) -> dict[str, set[int]]:
    found = await rows(
        db,
        """
        SELECT entity, array_agg(passage_id) AS passages
        FROM unnest(%(entities)s::text[]) wanted (entity), LATERAL (
            SELECT passage_id FROM mentions
            WHERE entity = wanted.entity AND about = %(about)s
                AND shelf_id = ANY (%(shelves)s::bigint[])
            LIMIT %(most)s + 1) mention
        GROUP BY entity HAVING count(*) <= %(most)s
        """,
        {
            "entities": list(entities),
            "about": about,
            "shelves": list(shelves),
            "most": _MOST_MENTIONS,
        },
    )
    return {row["entity"]: set(row["passages"]) for row in found}


def _covers(outer: tuple[int, int], inner: tuple[int, int]) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _shared_out(strength: float, passages: Collection[int]) -> dict[int, float]:
    return {passage: strength / math.sqrt(len(passages)) for passage in passages}


def _strongest(*links: dict[int, float]) -> dict[int, float]:
    return dict(sorted((link for some in links for link in some.items()), key=lambda pair: pair[1]))
