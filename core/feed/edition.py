"""Making one page of a digest: sift, rank, compare, choose, write, and record what was told."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from core.chat.request import Progress
from core.feed.candidates import eligible_stories
from core.feed.card_message import NEW_TO_US
from core.feed.cards import Card, store_cards
from core.feed.choosing import Chosen, choose
from core.feed.composing import Choice, compose
from core.feed.feeds import Feeds
from core.feed.items import Item
from core.feed.order import Order
from core.feed.standing.comparison import NEW, Comparison, measured
from core.feed.standing.records import still_held, store_comparisons
from core.feed.stories import Story
from core.feed.weighing import weigh
from core.store.database import Connection, lock


@dataclass(frozen=True, slots=True)
class Shown:
    card: Card  # With its comparison worked in.
    item: Item
    comparison: Comparison | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Edition:
    cards: list[Shown] = field(default_factory=list)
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
    await lock(db, "digest", channel_id)


async def make_edition(
    feeds: Feeds, db: Connection, order: Order, items: Sequence[Item], progress: Progress
) -> Edition:
    channel_id = order.payer.channel.id
    stories = {story.lead.id: story for story in await eligible_stories(db, channel_id, items)}
    if not stories:
        return Edition()
    weighed = await weigh(feeds, db, channel_id, list(stories.values()), order.focus, progress)
    leads = {lead: story.lead for lead, story in stories.items()}
    chosen = await choose(feeds, db, order, weighed.ranked, leads, progress)
    choices = [
        Choice(
            story=stories[r.candidate.id],
            ranked=r,
            place=chosen.places[r.candidate.id],
            out_of=len(stories),
        )
        for r in chosen.cards
    ]
    cards, notes = await compose(
        feeds, db, order.payer, choices, weighed.taste, progress, preview=order.preview
    )
    shown = await _store(db, order, cards, [choice.story.lead for choice in choices], chosen)
    if not order.preview:
        await _record_told(db, channel_id, cards, [choice.story for choice in choices])
    return Edition(
        cards=shown,
        stories=len(stories),
        places={item.id: at for lead, at in chosen.places.items() for item in stories[lead].items},
        held_over=frozenset(leads[ranked.candidate.id].source_id for ranked in chosen.later),
        by_freshness=weighed.ranked[0].basis == "freshness",
        notes=(*weighed.notes, *chosen.notes, *notes),
    )


async def _store(
    db: Connection, order: Order, cards: Sequence[Card], items: Sequence[Item], chosen: Chosen
) -> list[Shown]:
    channel, found = order.payer.channel, chosen.comparisons
    plain, kept = [], {}
    for card, item in zip(cards, items, strict=True):
        comparison = found.get(item.id)
        # What it quotes may have been removed while the cards were being written.
        if comparison and await still_held(db, channel, comparison):
            kept[card.id] = comparison
        is_new = item.id in found and not comparison
        reasons = (*card.reasons, NEW_TO_US) if is_new and chosen.had_knowledge else card.reasons
        plain.append(replace(card, standing=NEW if is_new else None, reasons=reasons))
    await store_cards(db, channel.id, plain, posted=not order.preview)
    await store_comparisons(db, channel, [card.id for card in plain], kept)
    return [
        Shown(measured(card, kept.get(card.id)), item, kept.get(card.id))
        for card, item in zip(plain, items, strict=True)
    ]


async def _record_told(
    db: Connection, channel_id: int, cards: Sequence[Card], stories: Sequence[Story]
) -> None:
    told = {key: card.id for card, story in zip(cards, stories, strict=True) for key in story.keys}
    await db.execute(
        "INSERT INTO told_stories SELECT %s, unnest(%s::text[]), unnest(%s::text[])"
        " ON CONFLICT DO NOTHING",
        [channel_id, list(told), list(told.values())],
    )
