"""Making one page of a digest: sift, rank, compare, choose, write, and record what was told."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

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
    card_ids,
    measured,
    rescored,
    store_cards,
    store_comparisons,
)
from core.features.digest.holdings import Stock, scout, still_held, stock_of
from core.features.digest.items import Item, Story, blocks_of
from core.features.digest.ranking import weigh
from core.features.digest.similarity import RankedItem, Taste, pick
from core.features.digest.standing import Case, measure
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

_BASES = {
    "focus": "against the channel's focus",
    "votes": "against the channel's votes",
    "both": "against the channel's focus and votes",
    "freshness": "by freshness, as the channel had no focus and no votes",
}
_FURTHER = {
    "adjacent": "It is next to your interests. One place in five is kept for looking further.",
    "distant": "It is from another field. One place in five is kept for looking further.",
}

Cases = Mapping[int, Case]  # Of each item that was compared.


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    cards: list[RankedItem]  # With their scores from before the comparison.
    later: list[RankedItem]  # Items that are always posted, but must wait.
    waiting: set[int]  # Items that the next digest must weigh again.
    cases: Cases
    notes: list[str]


class ShownCard(NamedTuple):
    card: Card  # With its comparison worked in.
    item: Item
    comparison: Comparison | None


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
    stories = {story[0].id: story for story in await eligible_stories(db, channel_id, items)}
    if not stories:
        return Edition()
    leads = [story[0] for story in stories.values()]
    ranked, taste, notes = await weigh(services, db, channel_id, leads, order.focus, progress)
    stock = await stock_of(db, order.payer.channel)
    chosen = await _choose(services, db, order, stock, ranked, progress)
    places = {each.item.id: at for at, each in enumerate(_by_score(ranked, chosen.cases), 1)}
    materials = await _materials(db, chosen)
    wordings, on_wording = await compose(services, order, materials, taste, progress)
    ids = await card_ids(db, channel_id, [each.item.id for each in chosen.cards])
    cards = []
    for material, wording in zip(materials, wordings, strict=True):
        lead = material.ranked.item.id
        own, said = await _still_shown(db, order, ids[lead], material, wording)
        if said is not wording:
            on_wording.append(f"{_QUOTED} where a document changed while the model wrote.")
        place = f"{places[lead]:,} of {len(stories):,}"
        cards.append(_card(ids[lead], stories[lead], own, said, taste, place))
    shown = await _store(db, order, stock, cards, materials)
    if not order.preview:
        await _record_told(db, channel_id, {c.card.id: stories[c.item.id] for c in shown})
    return Edition(
        cards=shown,
        stories=len(stories),
        places={item.id: at for lead, at in places.items() for item in stories[lead]},
        held_over=frozenset(each.item.source_id for each in chosen.later),
        waiting=frozenset(item.id for lead in chosen.waiting for item in stories[lead]),
        by_freshness=taste.basis == "freshness",
        notes=(*notes, *chosen.notes, *dict.fromkeys(on_wording)),
    )


async def _materials(db: Connection, chosen: Selection) -> list[Material]:
    blocks = {id: case.blocks for id, case in chosen.cases.items()}
    if unread := [each.item.id for each in chosen.cards if each.item.id not in blocks]:
        blocks |= await blocks_of(db, unread)
    return [
        Material(ranked=each, blocks=blocks[each.item.id], case=chosen.cases.get(each.item.id))
        for each in chosen.cards
    ]


async def _still_shown(
    db: Connection, order: Order, card_id: str, material: Material, wording: Wording
) -> tuple[RankedItem, Wording]:
    """Without what draws on a memory or a document that has gone meanwhile."""
    channel, ranked = order.payer.channel, material.ranked
    if ranked.recalls and await draw_on(db, channel, REASON(card_id), [ranked.recalls.memory_id]):
        ranked = replace(ranked, recalls=None)
    seen = {holding.id for holding in material.held.values()} if wording.by_model else ()
    if await draw_on(db, channel, WORDING(card_id), seen):
        wording = await asyncio.to_thread(extract, material)
    return ranked, wording


async def _store(
    db: Connection, order: Order, stock: Stock, cards: Sequence[Card], materials: Sequence[Material]
) -> list[ShownCard]:
    channel = order.payer.channel
    plain, kept = [], {}
    for card, case in zip(cards, (each.case for each in materials), strict=True):
        if case and case.comparison:
            # What it quotes may have been removed while the cards were being written.
            if held := await still_held(db, channel, case.comparison):
                kept[card.id] = held
        elif case:
            card = replace(card, standing=NEW, reasons=(*card.reasons, NEW_TO_US))
        elif not stock:  # Then everything is new, and that is not worth saying.
            card = replace(card, standing=NEW)
        plain.append(card)
    await store_cards(db, channel.id, plain, posted=not order.preview)
    await store_comparisons(db, channel, [card.id for card in plain], kept)
    return [
        ShownCard(measured(card, kept.get(card.id)), each.ranked.item, kept.get(card.id))
        for card, each in zip(plain, materials, strict=True)
    ]


async def _record_told(db: Connection, channel_id: int, stories: Mapping[str, Story]) -> None:
    told = {key: card for card, story in stories.items() for i in story for key in i.story_keys}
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
    stock: Stock,
    ranked: Sequence[RankedItem],
    progress: Progress,
) -> Selection:
    """Items that are always posted come on top of the order's size."""
    always = [each for each in ranked if each.item.always]
    always.sort(key=lambda each: each.item.published_at, reverse=True)
    always, later = always[: order.most_always], always[order.most_always :]
    others = [each for each in ranked if not each.item.always]
    picked = await asyncio.to_thread(pick, others, order.size + _RUNNERS_UP * bool(stock))
    if not stock:
        return Selection(cards=[*always, *picked], later=later, waiting=set(), cases={}, notes=[])
    compare = partial(measure, services, db, order.payer, stock, progress, preview=order.preview)
    compared = [*picked[:_LEAST_PICKED], *always, *picked[_LEAST_PICKED:]][:MOST_COMPARED]
    rest = _without([*always, *others], compared)
    scouted, waiting = await _scouted(services, db, order, stock, rest)
    extra = _without(scouted, [*always, *picked])
    # Nothing conflicts with an earlier card. With only those, a runner-up needs a free place.
    spare = [] if stock.passages or stock.reports else picked[order.size :]
    first = _without([*compared, *scouted], [*spare, *extra])
    cases, notes = await compare([e.item for e in first], scouted=[e.item for e in extra])
    waiting |= {id for id, case in cases.items() if case.waits}
    waiting -= {each.item.id for each in always}
    lost_points = any(_score(each, cases) < each.score for each in picked)
    if lost_points and (late := [each.item for each in compared if each.item.id not in cases]):
        cases |= (await compare(late))[0]
    picked += [each for each in extra if _conflicts(each, cases)]
    picked = [each for each in picked if each.item.id not in waiting]
    cards = [*always, *await asyncio.to_thread(_settled, picked, cases, order.size)]
    conflicts = _by_score([each for each in cards if _conflicts(each, cases)], cases)
    unplaced = {each.item.id for each in _without(picked, cards) if _conflicts(each, cases)}
    uncompared = sum(each.item.id not in cases for each in cards)
    return Selection(
        cards=[*conflicts, *_without(cards, conflicts)],
        later=later,
        waiting=waiting | unplaced,
        cases=cases,
        notes=[*notes, *_left_out(len(waiting), len(unplaced), uncompared)],
    )


async def _scouted(
    services: Services, db: Connection, order: Order, stock: Stock, rest: Sequence[RankedItem]
) -> tuple[list[RankedItem], set[int]]:
    """Those that are close to what the team holds: the ones to compare now, and ids that wait."""
    by_id = {e.item.id: e for e in rest if order.waiting is None or e.item.id in order.waiting}
    close = await scout(services, db, stock, [each.item for each in by_id.values()])
    if order.preview or not services.models.available:
        return [by_id[item] for item in close[:_SCOUTED_PLAINLY]], set()
    return [by_id[item] for item in close[:MOST_SCOUTED]], set(close[MOST_SCOUTED:])


def _without(ranked: Sequence[RankedItem], taken: Sequence[RankedItem]) -> list[RankedItem]:
    ids = {each.item.id for each in taken}
    return [each for each in ranked if each.item.id not in ids]


def _score(ranked: RankedItem, cases: Cases) -> float:
    case = cases.get(ranked.item.id)
    return rescored(ranked.score, case.comparison if case else None)


def _conflicts(ranked: RankedItem, cases: Cases) -> bool:
    case = cases.get(ranked.item.id)
    return bool(case and case.comparison and case.comparison.conflicts)


def _settled(picked: Sequence[RankedItem], cases: Cases, size: int) -> list[RankedItem]:
    """Conflicts take their places first, and the others are picked again if any has lost points."""
    conflicts = _by_score([each for each in picked if _conflicts(each, cases)], cases)[:size]
    rest = [each for each in picked if not _conflicts(each, cases)]
    if any(_score(each, cases) != each.score for each in rest):
        before = {each.item.id: each for each in rest}
        again = [replace(each, score=_score(each, cases)) for each in _by_score(rest, cases)]
        rest = [before[each.item.id] for each in pick(again, size - len(conflicts))]
    return [*conflicts, *rest][:size]


def _by_score(ranked: Sequence[RankedItem], cases: Cases) -> list[RankedItem]:
    return sorted(ranked, key=lambda each: -_score(each, cases))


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
    order: Order,
    materials: Sequence[Material],
    taste: Taste,
    progress: Progress,
) -> tuple[list[Wording], list[str]]:
    """With notes on what was degraded."""
    written: list[Wording | None] = []
    if not services.models.available:
        notes = [f"{_QUOTED}, since no chat model is set."]
    elif order.preview:
        notes = [f"{_QUOTED} in a preview. The model writes them when they are posted."]
    else:
        await progress("Writing cards")
        written, notes = await _written(services, order.payer, materials, taste)
    both = zip_longest(written, materials)
    return await asyncio.to_thread(lambda: [own or extract(each) for own, each in both]), notes


async def _written(
    services: Services, payer: Payer, materials: Sequence[Material], taste: Taste
) -> tuple[list[Wording | None], list[str]]:
    slots = asyncio.Semaphore(_CALLS_AT_ONCE)
    failures: list[Problem] = []

    async def attempt(material: Material) -> Draft:
        async with slots:
            try:
                if len(failures) < _CALLS_AT_ONCE:  # Or the model is down, and not worth the wait.
                    return await draft_card(services.models, payer, material, taste)
            except Problem as problem:
                failures.append(problem)
            return Draft((), Evidence(()))

    drafts = await asyncio.gather(*map(attempt, materials[:MOST_WRITTEN]))
    checked = await check_all(services.models, payer, drafts)
    written = [
        worded(each, material) if each.each else None
        for material, each in zip(materials, checked, strict=False)
    ]
    notes = [f"{_QUOTED} where the model failed. {problem.cause}" for problem in failures[:1]]
    if not failures and any(wording and not wording.by_model for wording in written):
        notes.append(f"{_QUOTED} where the model's did not pass the evidence check.")
    notes += [each.unjudged for each in checked if each.unjudged][:1]
    if len(materials) > MOST_WRITTEN:
        notes.append(f"{_QUOTED} after the first {MOST_WRITTEN}.")
    return written, notes


def _card(
    card_id: str, story: Story, ranked: RankedItem, wording: Wording, taste: Taste, place: str
) -> Card:
    lead = ranked.item
    tellings = {item.source_id: item for item in (lead, *reversed(story))}
    return Card(
        id=card_id,
        title=lead.headline,
        url=lead.url,
        kind=ranked.kind,
        score=round(ranked.score, 6),
        summary=wording.summary,
        # A seed would otherwise be said to resemble itself.
        why="Someone in this channel seeded it." if lead.seeded else wording.why,
        gap=wording.gap,
        next=wording.next,
        citations=wording.citations,
        sources=tuple(Telling(shorten(item.source, 60), item.url) for item in tellings.values()),
        published=lead.published_at,
        reasons=tuple(_reasons(ranked, taste, place)),
        by_model=wording.by_model,
        by_freshness=taste.basis == "freshness",
    )


def _reasons(ranked: RankedItem, taste: Taste, place: str) -> Iterator[str]:
    lead = ranked.item
    if lead.always:
        yield f"Every item of {lead.source} is posted."
    yield f"It ranked {place}, {_BASES[taste.basis]}."
    if matched := ranked.matched:
        yield f"It uses words of the focus: {', '.join(matched)}."
    if ranked.like and not lead.seeded:
        yield f"It is like “{shorten(ranked.like, 100)}”, which was saved."
    if did := ranked.recalls:
        yield f"{FROM_MEMORY}{'asked about' if did.act == 'asked' else did.act}: “{did.topic}”."
    if ranked.unlike:
        yield f"It lost points for being like “{shorten(ranked.unlike, 100)}”, which was ignored."
    if ranked.kind in _FURTHER and taste.basis != "freshness" and not lead.always:
        yield _FURTHER[ranked.kind]
