"""Making one page of a digest: sift, rank, compare, choose, write, and record what was told."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from core.base.chat.message import Block
from core.base.chat.request import Progress
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection
from core.base.text.plain import count, shorten
from core.features.digest.candidates import Order, eligible_stories
from core.features.digest.cards import (
    FROM_MEMORY,
    NEW,
    NEW_TO_US,
    REASON,
    WORDING,
    Card,
    Comparison,
    Telling,
    card_blocks,
    card_ids,
    measured,
    rescored,
    rest_blocks,
    store_cards,
    store_comparisons,
)
from core.features.digest.holdings import Stock, scout, still_held, stock_of
from core.features.digest.items import Item, Story, blocks_of
from core.features.digest.ranking import weigh
from core.features.digest.similarity import RankedItem, Taste, pick
from core.features.digest.standing import Case, Standings, measure
from core.features.digest.wording import Material, Wording, draft_card, extract, worded
from core.knowledge.evidence.sources import Evidence
from core.knowledge.evidence.writing import Draft, check_all
from core.knowledge.provenance import draw_on

MOST_COMPARED = 200
_LEAST_PICKED = 20  # compared, however many items are always posted
_RUNNERS_UP = 10  # They take the places of what turns out to be known.
# An item that contradicts a document may be far from the focus. With a model, the rest wait.
MOST_SCOUTED, _SCOUTED_PLAINLY = 200, 30

MOST_WRITTEN = 25  # cards of one digest that a model writes
_CALLS_AT_ONCE = 5
_QUOTED = "Cards use the items' own sentences"

Comparisons = Mapping[int, Comparison | None]  # Of each item that was compared. None if it is new.


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    cards: list[RankedItem]  # With their scores from before the comparison.
    later: list[RankedItem]  # Items that are always posted, but must wait.
    waiting: frozenset[int]  # Items that the next digest must weigh again.
    places: dict[int, int]  # of each item, by score, from 1
    comparisons: Comparisons
    cases: Mapping[int, Case]
    notes: tuple[str, ...]
    had_knowledge: bool  # Without any, everything is new and that is not worth saying.


@dataclass(frozen=True, slots=True, kw_only=True)
class ChosenStory:
    story: Story
    material: Material
    place: int  # by score, from 1
    out_of: int


@dataclass(frozen=True, slots=True)
class ShownCard:
    card: Card  # With its comparison worked in.
    item: Item
    comparison: Comparison | None

    @property
    def previewed(self) -> tuple[Block, ...]:
        """A preview has no thread."""
        return (*card_blocks(self.card, self.comparison), *rest_blocks(self.comparison))


@dataclass(frozen=True, slots=True, kw_only=True)
class Edition:
    cards: list[ShownCard] = field(default_factory=list)
    stories: int = 0  # how many were eligible
    places: dict[int, int] = field(default_factory=dict)  # of each item that was ranked
    held_over: frozenset[int] = frozenset()  # sources with items that must still be posted
    waiting: frozenset[int] = frozenset()  # items for the next digest
    by_freshness: bool = False
    notes: tuple[str, ...] = ()

    @property
    def remaining(self) -> int:
        return len(set(self.places.values())) - len(self.cards)


async def make_edition(
    services: Services, db: Connection, order: Order, items: Sequence[Item], progress: Progress
) -> Edition:
    channel_id = order.payer.channel.id
    stories = {story.lead.id: story for story in await eligible_stories(db, channel_id, items)}
    if not stories:
        return Edition()
    weighed = await weigh(services, db, channel_id, list(stories.values()), order.focus, progress)
    leads = {lead: story.lead for lead, story in stories.items()}
    chosen = await _choose(services, db, order, weighed.ranked, leads, progress)
    blocks = await blocks_of(db, [each.candidate.id for each in chosen.cards])
    choices = [
        ChosenStory(
            story=stories[r.candidate.id],
            material=Material(
                item=leads[r.candidate.id],
                blocks=blocks[r.candidate.id],
                ranked=r,
                comparison=chosen.comparisons.get(r.candidate.id),
                case=chosen.cases.get(r.candidate.id),
            ),
            place=chosen.places[r.candidate.id],
            out_of=len(stories),
        )
        for r in chosen.cards
    ]
    cards, notes = await compose(
        services, db, order.payer, choices, weighed.taste, progress, preview=order.preview
    )
    shown = await _store(db, order, cards, [choice.story.lead for choice in choices], chosen)
    if not order.preview:
        await _record_told(db, channel_id, cards, [choice.story for choice in choices])
    return Edition(
        cards=shown,
        stories=len(stories),
        places={item.id: at for lead, at in chosen.places.items() for item in stories[lead].items},
        held_over=frozenset(leads[ranked.candidate.id].source_id for ranked in chosen.later),
        waiting=frozenset(item.id for lead in chosen.waiting for item in stories[lead].items),
        by_freshness=weighed.ranked[0].basis == "freshness",
        notes=(*weighed.notes, *chosen.notes, *notes),
    )


async def _store(
    db: Connection, order: Order, cards: Sequence[Card], items: Sequence[Item], chosen: Selection
) -> list[ShownCard]:
    channel, found = order.payer.channel, chosen.comparisons
    plain, kept = [], {}
    for card, item in zip(cards, items, strict=True):
        comparison = found.get(item.id)
        # What it quotes may have been removed while the cards were being written.
        if comparison and (held := await still_held(db, channel, comparison)):
            kept[card.id] = held
        is_new = item.id in found and not comparison
        reasons = (*card.reasons, NEW_TO_US) if is_new and chosen.had_knowledge else card.reasons
        plain.append(replace(card, standing=NEW if is_new else None, reasons=reasons))
    await store_cards(db, channel.id, plain, posted=not order.preview)
    await store_comparisons(db, channel, [card.id for card in plain], kept)
    return [
        ShownCard(measured(card, kept.get(card.id)), item, kept.get(card.id))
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


# Which stories become cards: the best and most varied, once their standing is known.


async def _choose(
    services: Services,
    db: Connection,
    order: Order,
    ranked: Sequence[RankedItem],
    items: Mapping[int, Item],
    progress: Progress,
) -> Selection:
    """Items that are always posted come on top of the order's size."""
    always = [each for each in ranked if items[each.candidate.id].always]
    always.sort(key=lambda each: each.candidate.published, reverse=True)
    always, later = always[: order.most_always], always[order.most_always :]
    others = [each for each in ranked if not items[each.candidate.id].always]
    stock = await stock_of(db, order.payer.channel)
    picked = await asyncio.to_thread(pick, others, order.size + _RUNNERS_UP * bool(stock))

    cases: dict[int, Case] = {}

    async def compare(some: Sequence[RankedItem]) -> Standings:
        shortlist = {each.candidate: items[each.candidate.id] for each in some}
        standings = await measure(
            services, db, order.payer, stock, shortlist, progress, preview=order.preview
        )
        cases.update(standings.cases)
        return standings

    waiting: set[int] = set()
    if stock:
        compared = [*picked[:_LEAST_PICKED], *always, *picked[_LEAST_PICKED:]][:MOST_COMPARED]
        rest = _without([*always, *others], compared)
        scouted, waiting = await _scouted(services, db, order, stock, rest)
        # Nothing conflicts with an earlier card. With only those, a runner-up needs a free place.
        spare = [] if stock.passages or stock.reports else picked[order.size :]
        standings = await compare([*_without(compared, spare), *scouted])
        found, notes = standings.comparisons, standings.notes
        lost_points = any(_score(each, found) < each.score for each in picked)
        if lost_points and (late := [each for each in compared if each.candidate.id not in found]):
            found |= (await compare(late)).comparisons
        waiting = (waiting | standings.waiting) - {each.candidate.id for each in always}
        picked += [e for e in _without(scouted, [*always, *picked]) if _conflicts(e, found)]
        picked = [each for each in picked if each.candidate.id not in waiting]
    else:
        found, notes = dict.fromkeys(each.candidate.id for each in (*always, *picked)), []
    cards = [*always, *await asyncio.to_thread(_settled, picked, found, order.size)]
    conflicts = _by_score([each for each in cards if _conflicts(each, found)], found)
    unplaced = {each.candidate.id for each in _without(picked, cards) if _conflicts(each, found)}
    uncompared = sum(each.candidate.id not in found for each in cards)
    return Selection(
        cards=[*conflicts, *(each for each in cards if not _conflicts(each, found))],
        later=later,
        waiting=frozenset(waiting | unplaced),
        places={each.candidate.id: at for at, each in enumerate(_by_score(ranked, found), 1)},
        comparisons=found,
        cases=cases,
        notes=(*notes, *_left_out(len(waiting), len(unplaced), uncompared)),
        had_knowledge=bool(stock),
    )


async def _scouted(
    services: Services, db: Connection, order: Order, stock: Stock, rest: Sequence[RankedItem]
) -> tuple[list[RankedItem], set[int]]:
    """Those that are close to what the team holds: the ones to compare now, and ids that wait."""
    by_id = {
        e.candidate.id: e for e in rest if order.waiting is None or e.candidate.id in order.waiting
    }
    close = await scout(services, db, stock, [each.candidate for each in by_id.values()])
    if order.preview or not services.models.available:
        return [by_id[item] for item in close[:_SCOUTED_PLAINLY]], set()
    return [by_id[item] for item in close[:MOST_SCOUTED]], set(close[MOST_SCOUTED:])


def _without(ranked: Sequence[RankedItem], taken: Sequence[RankedItem]) -> list[RankedItem]:
    ids = {each.candidate.id for each in taken}
    return [each for each in ranked if each.candidate.id not in ids]


def _score(ranked: RankedItem, found: Comparisons) -> float:
    return rescored(ranked.score, found.get(ranked.candidate.id))


def _conflicts(ranked: RankedItem, found: Comparisons) -> bool:
    comparison = found.get(ranked.candidate.id)
    return bool(comparison and comparison.conflicts)


def _settled(picked: Sequence[RankedItem], found: Comparisons, size: int) -> list[RankedItem]:
    """Conflicts take their places first, and the others are picked again if any has lost points."""
    conflicts = _by_score([each for each in picked if _conflicts(each, found)], found)[:size]
    rest = [each for each in picked if not _conflicts(each, found)]
    if any(_score(each, found) != each.score for each in rest):
        before = {each.candidate.id: each for each in rest}
        again = [replace(each, score=_score(each, found)) for each in _by_score(rest, found)]
        rest = [before[each.candidate.id] for each in pick(again, size - len(conflicts))]
    return [*conflicts, *rest][:size]


def _by_score(ranked: Sequence[RankedItem], found: Comparisons) -> list[RankedItem]:
    return sorted(ranked, key=lambda each: -_score(each, found))


def _left_out(unjudged: int, unplaced: int, uncompared: int) -> Iterator[str]:
    if unjudged:
        items = count(unjudged, "item")
        yield f"The budget left out {items} close to what you hold. The next digest takes that up."
    if unplaced:
        yield f"There was no place for {count(unplaced, 'more conflict')}. More continues from here."
    if uncompared:
        yield f"I compared {MOST_COMPARED} items, which left out {count(uncompared, 'card')}."


# From the chosen stories to finished cards.


async def compose(
    services: Services,
    db: Connection,
    payer: Payer,
    choices: Sequence[ChosenStory],
    taste: Taste,
    progress: Progress,
    *,
    preview: bool,
) -> tuple[list[Card], list[str]]:
    """The cards, and notes on what was degraded."""
    written: list[Wording | None] = []
    if not services.models.available:
        notes = [f"{_QUOTED}, since no chat model is set."]
    elif preview:
        notes = [f"{_QUOTED} in a preview. The model writes them when they are posted."]
    else:
        await progress("Writing cards")
        written, notes = await _written(services, payer, choices, taste)
    ids = await card_ids(db, payer.channel.id, [choice.story.lead.id for choice in choices])
    plain = await asyncio.to_thread(lambda: [extract(choice.material) for choice in choices])
    cards = []
    for choice, quoted, wording in zip_longest(choices, plain, written):
        card_id, ranked = ids[choice.story.lead.id], choice.material.ranked
        if ranked.recalled and await draw_on(db, payer.channel, REASON(card_id), [ranked.recalled]):
            ranked = replace(ranked, recalls=None)
        if wording and wording.by_model:
            seen = {holding.id for holding in choice.material.held.values()}
            if await draw_on(db, payer.channel, WORDING(card_id), seen):
                wording = None
                notes.append(f"{_QUOTED} where a document changed while the model wrote.")
        cards.append(_card(card_id, choice, ranked, wording or quoted))
    return cards, list(dict.fromkeys(notes))


async def _written(
    services: Services, payer: Payer, choices: Sequence[ChosenStory], taste: Taste
) -> tuple[list[Wording | None], list[str]]:
    slots = asyncio.Semaphore(_CALLS_AT_ONCE)
    failures: list[Problem] = []

    async def attempt(choice: ChosenStory) -> Draft | None:
        async with slots:
            if len(failures) >= _CALLS_AT_ONCE:  # The model is down: do not wait for it again.
                return None
            try:
                return await draft_card(services.models, payer, choice.material, taste)
            except Problem as problem:
                failures.append(problem)
                return None

    drafts = await asyncio.gather(*map(attempt, choices[:MOST_WRITTEN]))
    checked = await check_all(
        services.models, payer, [d or Draft((), Evidence(())) for d in drafts]
    )
    written = [
        worded(each, choice.material) if each.each else None
        for choice, each in zip(choices, checked, strict=False)
    ]
    notes = [f"{_QUOTED} where the model failed. {problem.cause}" for problem in failures[:1]]
    if not failures and any(wording and not wording.by_model for wording in written):
        notes.append(f"{_QUOTED} where the model's did not pass the evidence check.")
    notes += [each.unjudged for each in checked if each.unjudged][:1]
    if len(choices) > MOST_WRITTEN:
        notes.append(f"{_QUOTED} after the first {MOST_WRITTEN}.")
    return written, notes


def _card(card_id: str, choice: ChosenStory, ranked: RankedItem, wording: Wording) -> Card:
    lead = choice.story.lead
    if lead.seeded:  # It would otherwise be said to resemble itself.
        wording = replace(wording, why="Someone in this channel seeded it.")
    tellings = {item.source_id: item for item in (lead, *reversed(choice.story.items), lead)}
    return Card(
        id=card_id,
        title=lead.headline,
        url=lead.url,
        kind=ranked.kind,
        score=round(ranked.score, 6),
        summary=wording.summary,
        why=wording.why,
        gap=wording.gap,
        next=wording.next,
        citations=wording.citations,
        sources=tuple(Telling(shorten(item.source, 60), item.url) for item in tellings.values()),
        published=lead.published_at,
        reasons=tuple(reason for reason in _reasons(choice, ranked) if reason),
        by_model=wording.by_model,
        by_freshness=ranked.basis == "freshness",
    )


def _reasons(choice: ChosenStory, ranked: RankedItem) -> list[str | None]:
    lead = choice.story.lead
    basis = {
        "focus": "against the channel's focus",
        "votes": "against the channel's votes",
        "both": "against the channel's focus and votes",
        "freshness": "by freshness, as the channel had no focus and no votes",
    }[ranked.basis]
    kind = {
        "adjacent": "It is next to your interests. One place in five is kept for looking further.",
        "distant": "It is from another field. One place in five is kept for looking further.",
    }.get(ranked.kind)
    resembles = None if lead.seeded else ranked.like
    return [
        f"Every item of {lead.source} is posted." if lead.always else None,
        f"It ranked {choice.place:,} of {choice.out_of:,}, {basis}.",
        f"It uses words of the focus: {', '.join(ranked.matched)}." if ranked.matched else None,
        f"It is like “{shorten(resembles, 100)}”, which was saved." if resembles else None,
        f"{FROM_MEMORY}{ranked.recalls}." if ranked.recalls else None,
        f"It lost points for being like “{shorten(ranked.unlike, 100)}”, which was ignored."
        if ranked.unlike
        else None,
        kind if ranked.basis != "freshness" and not lead.always else None,
    ]
