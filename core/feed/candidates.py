"""Which stories a channel could get next."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta

from core.feed.interests import Mutes, mutes_of
from core.feed.items import Item, channel_items
from core.feed.stories import Story, group
from core.store.database import Connection, rows

MAX_ITEMS = 20_000  # weighed in one digest, newest first
_RETOLD_WITHIN = timedelta(days=30)


async def new_items(db: Connection, channel_id: int) -> list[Item]:
    """What arrived since the last digest, and all that a newly followed source holds."""
    return await channel_items(
        db,
        channel_id,
        """
        followed.channel_id = %(channel)s AND items.id > coalesce(seen_through, 0)
        AND (held OR seen_through IS NOT NULL) AND (title <> '' OR text <> '' OR url IS NOT NULL)
        AND (followed.channel_id, items.source_id) NOT IN (TABLE resting_subscriptions)
        ORDER BY always DESC, published_at DESC, items.id LIMIT %(most)s
        """,
        {"most": MAX_ITEMS},
    )


async def latest_items(db: Connection, channel_id: int) -> dict[int, int]:
    """Each followed source's latest item, or 0. Ask before `new_items`, or one could slip by."""
    found = await rows(
        db,
        "SELECT source_id, (SELECT coalesce(max(id), 0) FROM items WHERE source_id = f.source_id) AS id"
        " FROM subscriptions f WHERE channel_id = %s"
        " AND (channel_id, source_id) NOT IN (TABLE resting_subscriptions)",
        [channel_id],
    )
    return {row["source_id"]: row["id"] for row in found}


async def mark_weighed(db: Connection, channel_id: int, latest: Mapping[int, int]) -> None:
    await db.execute(
        """
        UPDATE subscriptions SET seen_through = latest
        FROM unnest(%s::bigint[], %s::bigint[]) AS weighed (source_id, latest)
        WHERE channel_id = %s AND subscriptions.source_id = weighed.source_id
        """,
        [list(latest), list(latest.values()), channel_id],
    )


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
            if story.keys.isdisjoint(told) and had_ids.isdisjoint(item.id for item in story.items)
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
        "SELECT story_key, card_id FROM told_stories WHERE channel_id = %s AND story_key = ANY(%s)",
        [channel_id, [key for item in items for key in item.story_keys]],
    )
    return {row["story_key"]: row["card_id"] for row in found}
