"""Comparing a digest's shortlist with the channel's knowledge."""

import asyncio
from collections.abc import Mapping, Sequence

from core.browsing.browser import Page
from core.chat.request import Progress
from core.errors import Problem
from core.evidence.contrast.judging import judged
from core.evidence.contrast.local import worth_judging
from core.evidence.contrast.relation import Relation
from core.feed.feeds import Feeds
from core.feed.items import Item
from core.feed.ranking.model import Candidate
from core.feed.standing.articles import is_teaser, read_articles, sentences_told
from core.feed.standing.case import Case, case_of
from core.feed.standing.comparison import Comparison
from core.feed.standing.dismissals import Pair, dismissed_in
from core.feed.standing.held import Held
from core.feed.standing.holdings import Stock, held_on
from core.models.chat import ChatModels, Payer
from core.store.database import Connection
from core.text.plain import count

MOST_JUDGED = 8  # items of one digest that a model compares
_CALLS_AT_ONCE = 4
_LOOKED_UP_AT_ONCE = 50  # Items share the postings that one lookup may read.


async def measure(
    feeds: Feeds,
    db: Connection,
    payer: Payer,
    stock: Stock,
    shortlist: Mapping[Candidate, Item],
    progress: Progress,
    *,
    preview: bool,
) -> tuple[dict[int, Comparison | None], list[str]]:
    """Each item's comparison, or None if it is new, and notes on what was degraded."""
    channel_id, items = payer.channel.id, list(shortlist.values())
    articles, notes = dict[int, Page](), list[str]()
    if stock.has_documents and (teasers := list(filter(is_teaser, items))):
        await progress(f"Reading {count(len(teasers), 'article')}")
        articles, notes = await read_articles(feeds.browser(), channel_id, teasers)
    await progress("Comparing with what the channel knows")
    told = await asyncio.to_thread(lambda: [sentences_told(i, articles.get(i.id)) for i in items])
    model = feeds.embedder.name if feeds.embedder else None
    held: list[Held] = []
    for start in range(0, len(items), _LOOKED_UP_AT_ONCE):
        batch = slice(start, start + _LOOKED_UP_AT_ONCE)
        held += await held_on(db, stock, list(shortlist)[batch], told[batch], model)
    cases = await asyncio.to_thread(lambda: list(map(case_of, held, told)))
    dismissed = await dismissed_in(db, channel_id)
    if feeds.models.available and not preview:
        notes += await _judge(feeds.models, payer, cases, dismissed)
    outcomes = {item.id: case.outcome(dismissed) for item, case in zip(items, cases, strict=True)}
    return outcomes, notes


async def _judge(
    models: ChatModels, payer: Payer, cases: list[Case], dismissed: Sequence[Pair]
) -> list[str]:
    """Puts the model's verdicts into `cases`, and gives notes on where it has none."""
    worthy = await asyncio.to_thread(_worthy, cases, dismissed)
    slots = asyncio.Semaphore(_CALLS_AT_ONCE)
    failures: list[Problem] = []

    async def judge(at: int) -> None:
        async with slots:
            if len(failures) >= _CALLS_AT_ONCE:  # The model is down: do not wait for it again.
                return
            case = cases[at]
            try:
                cases[at] = case.with_verdict(await judged(models, payer, case.ours, case.theirs))
            except Problem as problem:
                failures.append(problem)

    await asyncio.gather(*map(judge, worthy[:MOST_JUDGED]))
    by_words = "Items were compared by their words and figures alone"
    if failures:
        return [f"{by_words} where the model failed. {failures[0].cause}"]
    return [f"{by_words} after the closest {MOST_JUDGED}."] if worthy[MOST_JUDGED:] else []


def _worthy(cases: Sequence[Case], dismissed: Sequence[Pair]) -> list[int]:
    """Suspected conflicts come first, since a false alarm costs the most."""

    def urgency(at: int) -> tuple[bool, int]:
        suspected = cases[at].outcome(dismissed)
        return bool(suspected and suspected.relation is Relation.CONFLICTS), cases[at].closeness

    worthy = [at for at, c in enumerate(cases) if c.ours and worth_judging(c.ours, c.theirs)]
    return sorted(worthy, key=urgency, reverse=True)
