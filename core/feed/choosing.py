"""Which stories become cards: the best and most varied, once their standing is known."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from core.chat.request import Progress
from core.feed.feeds import Feeds
from core.feed.items import Item
from core.feed.order import Order
from core.feed.ranking.model import Ranked
from core.feed.ranking.variety import pick
from core.feed.standing.comparison import Comparison, rescored
from core.feed.standing.holdings import Stock, closest, stock_of
from core.store.database import Connection
from core.text.plain import count

MOST_COMPARED = 200
_LEAST_PICKED = 20  # compared, however many items are always posted
_RUNNERS_UP = 10  # They take the places of what turns out to be known.
_NEAR_DOCUMENTS = 8  # An item that contradicts a document may be far from the focus.


@dataclass(frozen=True, slots=True, kw_only=True)
class Chosen:
    cards: list[Ranked]  # With their scores from before the comparison.
    later: list[Ranked]  # Items that are always posted, but must wait.
    places: dict[int, int]  # of each item, by score, from 1
    comparisons: Mapping[
        int, Comparison | None
    ]  # of each item that was compared; None if it is new
    notes: tuple[str, ...]
    had_knowledge: bool  # Without any, everything is new and that is not worth saying.


async def choose(
    feeds: Feeds,
    db: Connection,
    order: Order,
    ranked: Sequence[Ranked],
    items: Mapping[int, Item],
    progress: Progress,
) -> Chosen:
    """Items that are always posted come on top of the order's size."""
    always = [each for each in ranked if items[each.candidate.id].always]
    always.sort(key=lambda each: each.candidate.published, reverse=True)
    always, later = always[: order.most_always], always[order.most_always :]
    others = [each for each in ranked if not items[each.candidate.id].always]
    stock = await stock_of(db, order.payer.channel)
    picked = await asyncio.to_thread(pick, others, order.size + _RUNNERS_UP * bool(stock))

    async def compare(some: Sequence[Ranked]) -> tuple[dict[int, Comparison | None], list[str]]:
        from core.feed.standing.measuring import measure  # Its patterns are slow to load.

        shortlist = {each.candidate: items[each.candidate.id] for each in some}
        return await measure(
            feeds, db, order.payer, stock, shortlist, progress, preview=order.preview
        )

    if stock:
        compared = [*picked[:_LEAST_PICKED], *always, *picked[_LEAST_PICKED:]][:MOST_COMPARED]
        scouted = await _scouted(db, stock, _without([*always, *others], compared))
        # Nothing conflicts with an earlier card. With only those, a runner-up needs a free place.
        spare = [] if stock.passages or stock.reports else picked[order.size :]
        found, notes = await compare([*_without(compared, spare), *scouted])
        lost_points = any(_score(each, found) < each.score for each in picked)
        if lost_points and (late := [each for each in compared if each.candidate.id not in found]):
            found |= (await compare(late))[0]
        unpicked = _without(scouted, [*always, *picked])
        picked += [each for each in unpicked if _conflicts(each, found)]
    else:
        found, notes = dict.fromkeys(each.candidate.id for each in (*always, *picked)), []
    cards = [*always, *await asyncio.to_thread(_settled, picked, found, order.size)]
    conflicts = _by_score([each for each in cards if _conflicts(each, found)], found)
    return Chosen(
        cards=[*conflicts, *(each for each in cards if not _conflicts(each, found))],
        later=later,
        places={each.candidate.id: at for at, each in enumerate(_by_score(ranked, found), 1)},
        comparisons=found,
        notes=(*notes, *_left_out(cards, picked, found)),
        had_knowledge=bool(stock),
    )


async def _scouted(db: Connection, stock: Stock, rest: Sequence[Ranked]) -> list[Ranked]:
    near = await closest(db, stock, [each.candidate for each in rest], _NEAR_DOCUMENTS)
    return [each for each in rest if each.candidate.id in near]


def _without(ranked: Sequence[Ranked], taken: Sequence[Ranked]) -> list[Ranked]:
    ids = {each.candidate.id for each in taken}
    return [each for each in ranked if each.candidate.id not in ids]


def _left_out(
    cards: Sequence[Ranked], picked: Sequence[Ranked], found: Mapping[int, Comparison | None]
) -> Iterator[str]:
    if waiting := sum(_conflicts(each, found) for each in _without(picked, cards)):
        yield f"There was no place for {count(waiting, 'more conflict')}. More continues from here."
    if uncompared := sum(each.candidate.id not in found for each in cards):
        yield f"I compared {MOST_COMPARED} items, which left out {count(uncompared, 'card')}."


def _settled(
    picked: Sequence[Ranked], found: Mapping[int, Comparison | None], size: int
) -> list[Ranked]:
    """Conflicts take their places first, and the others are picked again if any has lost points."""
    conflicts = _by_score([each for each in picked if _conflicts(each, found)], found)[:size]
    rest = [each for each in picked if not _conflicts(each, found)]
    if any(_score(each, found) != each.score for each in rest):
        before = {each.candidate.id: each for each in rest}
        again = [replace(each, score=_score(each, found)) for each in _by_score(rest, found)]
        rest = [before[each.candidate.id] for each in pick(again, size - len(conflicts))]
    return [*conflicts, *rest][:size]


def _conflicts(ranked: Ranked, found: Mapping[int, Comparison | None]) -> bool:
    comparison = found.get(ranked.candidate.id)
    return bool(comparison and comparison.conflicts)


def _score(ranked: Ranked, found: Mapping[int, Comparison | None]) -> float:
    return rescored(ranked.score, found.get(ranked.candidate.id))


def _by_score(ranked: Sequence[Ranked], found: Mapping[int, Comparison | None]) -> list[Ranked]:
    return sorted(ranked, key=lambda each: -_score(each, found))
