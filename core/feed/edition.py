"""Making one page of a digest: sift, rank, choose, write, and record what was told."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from core.chat.request import Progress
from core.feed.candidates import eligible_stories
from core.feed.cards import Card, store_cards
from core.feed.composing import Choice, compose
from core.feed.feeds import Feeds
from core.feed.items import Item
from core.feed.ranking.model import Ranked
from core.feed.ranking.variety import pick
from core.feed.stories import Story
from core.feed.weighing import weigh
from core.models.chat import Payer
from core.store.database import Connection

DEFAULT_SIZE = 5
MOST_IN_CHAT = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    payer: Payer
    focus: str
    size: int = DEFAULT_SIZE
    preview: bool = False

    @property
    def most_always(self) -> int:
        """More than this of the items that are always posted wait for the next digest."""
        person = self.payer.person
        return 1000 if person and person.operator else MOST_IN_CHAT


@dataclass(frozen=True, slots=True, kw_only=True)
class Edition:
    cards: list[tuple[Card, Item]] = field(default_factory=list)
    stories: int = 0  # how many were eligible
    places: dict[int, int] = field(default_factory=dict)  # of each item that was ranked
    held_over: frozenset[int] = frozenset()  # sources with items that must still be posted
    by_freshness: bool = False
    notes: tuple[str, ...] = ()

    @property
    def remaining(self) -> int:
        return len(set(self.places.values())) - len(self.cards)


async def lock_digests(db: Connection, channel_id: int) -> None:
    """One digest at a time in a channel, or two would choose the same stories."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtextextended('digest', %s))", [channel_id])


async def make_edition(
    feeds: Feeds, db: Connection, order: Order, items: Sequence[Item], progress: Progress
) -> Edition:
    channel_id = order.payer.channel.id
    stories = {story.lead.id: story for story in await eligible_stories(db, channel_id, items)}
    if not stories:
        return Edition()
    weighed = await weigh(feeds, db, channel_id, list(stories.values()), order.focus, progress)
    places = {ranked.candidate.id: at for at, ranked in enumerate(weighed.ranked, 1)}
    chosen, later = await asyncio.to_thread(_choose, weighed.ranked, stories, order)
    choices = [
        Choice(
            story=stories[r.candidate.id],
            ranked=r,
            place=places[r.candidate.id],
            out_of=len(stories),
        )
        for r in chosen
    ]
    cards, notes = await compose(
        feeds, db, order.payer, choices, weighed.taste, progress, preview=order.preview
    )
    await store_cards(db, channel_id, cards, posted=not order.preview)
    if not order.preview:
        await _record_told(db, channel_id, cards, [choice.story for choice in choices])
    return Edition(
        cards=[(card, choice.story.lead) for card, choice in zip(cards, choices, strict=True)],
        stories=len(stories),
        places={item.id: at for lead, at in places.items() for item in stories[lead].items},
        held_over=frozenset(stories[ranked.candidate.id].lead.source_id for ranked in later),
        by_freshness=weighed.ranked[0].basis == "freshness",
        notes=(*weighed.notes, *notes),
    )


def _choose(
    ranked: Sequence[Ranked], stories: dict[int, Story], order: Order
) -> tuple[list[Ranked], list[Ranked]]:
    """The cards, and the items that are always posted but must wait. Those come on top of `size`."""
    always = [each for each in ranked if stories[each.candidate.id].lead.always]
    always.sort(key=lambda each: each.candidate.published, reverse=True)
    others = [each for each in ranked if not stories[each.candidate.id].lead.always]
    chosen = always[: order.most_always] + (pick(others, order.size) if others else [])
    return chosen, always[order.most_always :]


async def _record_told(
    db: Connection, channel_id: int, cards: Sequence[Card], stories: Sequence[Story]
) -> None:
    told = {key: card.id for card, story in zip(cards, stories, strict=True) for key in story.keys}
    await db.execute(
        "INSERT INTO told_stories SELECT %s, unnest(%s::text[]), unnest(%s::text[])"
        " ON CONFLICT DO NOTHING",
        [channel_id, list(told), list(told.values())],
    )
