"""What a digest is asked to be, and the stories that it may choose from."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from core.base.models.budgets import Payer
from core.base.store.database import Connection, lock, rows
from core.features.digest.interests import Mutes, mutes_of
from core.features.digest.items import Item, Story, channel_items, group

MAX_ITEMS = 20_000  # weighed in one digest, newest first
_RETOLD_WITHIN = timedelta(days=30)

DEFAULT_SIZE = 5
MOST_IN_CHAT = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    payer: Payer
    focus: str
    size: int = DEFAULT_SIZE
    preview: bool = False
    # For `more`, the items that the first page had no room to judge. The others are not scouted again.
    waiting: frozenset[int] | None = None

    @property
    def most_always(self) -> int:
        """More than this of the items that are always posted wait for the next digest."""
        person = self.payer.person
        return 1000 if person and person.operator else MOST_IN_CHAT


async def lock_digests(db: Connection, channel_id: int) -> None:
    """One digest at a time in a channel, or two would choose the same stories."""
    await lock(db, "digest", channel_id)


async def new_items(db: Connection, channel_id: int) -> list[Item]:
    """What arrived since the last digest, and all that a newly followed source holds."""
    return await channel_items(
        db,
        channel_id,
        """
        followed.channel_id = %(channel)s AND NOT outdated
        AND (items.id > coalesce(seen_through, 0) OR items.id = ANY (waiting))
        AND (held OR seen_through IS NOT NULL) AND (title <> '' OR text <> '' OR url IS NOT NULL)
        AND (followed.channel_id, items.source_id) NOT IN (TABLE resting_subscriptions)
        ORDER BY always DESC, published_at DESC, items.id LIMIT %(most)s
        """,
        {"most": MAX_ITEMS},
    )


async def mark_weighed(
    db: Connection, channel_id: int, latest: Mapping[int, int | None], waiting: Collection[int]
) -> None:
    """By source, where None leaves it as it is. The next digest weighs those `waiting` again."""
    await db.execute(
        """
        UPDATE subscriptions SET seen_through = coalesce(latest, seen_through), waiting = ARRAY(
            SELECT id FROM items WHERE id = ANY (%s::bigint[]) AND source_id = weighed.source_id)
        FROM unnest(%s::bigint[], %s::bigint[]) AS weighed (source_id, latest)
        WHERE channel_id = %s AND subscriptions.source_id = weighed.source_id
        """,
        [list(waiting), list(latest), list(latest.values()), channel_id],
    )


async def waiting_items(db: Connection, channel_id: int) -> frozenset[int]:
    query = "SELECT unnest(waiting) AS id FROM subscriptions WHERE channel_id = %s"
    return frozenset(row["id"] for row in await rows(db, query, [channel_id]))


async def eligible_stories(db: Connection, channel_id: int, items: Sequence[Item]) -> list[Story]:
    """Without what is muted, and what the channel has had or voted on."""
    if not items:
        return []
    mutes = Mutes(await mutes_of(db, channel_id))
    had = await items_had(db, channel_id)
    told = await told_keys(db, channel_id, items)
    had_ids = {item.id for item in had}

    def sift() -> list[Story]:
        wanted = [item for item in items if item.id not in had_ids and not mutes.hit(item)]
        return [
            story
            for story in group([*wanted, *had])
            if all(i.id not in had_ids and told.keys().isdisjoint(i.story_keys) for i in story)
        ]

    return await asyncio.to_thread(sift)


async def items_had(db: Connection, channel_id: int) -> list[Item]:
    """Those of recent cards, which another source may retell in its own words, and those voted on."""
    return await channel_items(
        db,
        channel_id,
        """
        items.id IN (
            SELECT item_id FROM cards WHERE channel_id = %(channel)s AND (
                posted_at > now() - %(within)s
                OR posted_at IS NULL
                AND id IN (SELECT card_id FROM votes WHERE channel_id = %(channel)s)))
        """,
        {"within": _RETOLD_WITHIN},
    )


async def told_keys(db: Connection, channel_id: int, items: Sequence[Item]) -> dict[str, str]:
    """The card under which each of these items' story keys was posted."""
    found = await rows(
        db,
        # With ANY, Postgres takes longer to estimate each of hundreds of keys than to look them up.
        "SELECT story_key, card_id FROM told_stories"
        " WHERE channel_id = %s AND story_key IN (SELECT string_to_table(%s, ' '))",
        [channel_id, " ".join(key for item in items for key in item.story_keys)],
    )
    return {row["story_key"]: row["card_id"] for row in found}
