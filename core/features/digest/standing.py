"""Comparing a digest's shortlist with the channel's knowledge."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import zip_longest
from typing import NamedTuple

from core.base.browser import Browser, WebPage
from core.base.chat.request import Progress
from core.base.errors import Problem
from core.base.models.budgets import Payer, allowance_of, budgets_of
from core.base.models.chat import ChatModels
from core.base.outside.documents import Block
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.text.memo import remembered
from core.base.text.plain import count
from core.base.text.sentences import Excerpt, Sentence, sentences_of
from core.base.text.terms import terms, words
from core.features.digest.cards import Comparison, Side
from core.features.digest.holdings import Held, Near, Stock, earlier_cards, near_to
from core.features.digest.items import Item, blocks_of, parts_of_pages
from core.knowledge.documents.sections import passages_of
from core.knowledge.evidence.comparison import figures
from core.knowledge.evidence.lines import Line, changes_in, lines_of
from core.knowledge.evidence.relate import Pair, Relation, relate, relate_plainly, room_of, size_of
from core.knowledge.search.touches import Change

DEADLINE_SECONDS = 10  # for all the articles of a digest
_MOST_READ = 30
_READ_AT_ONCE = 8
_TEASER_CHARS = 500
_COMPARED_CHARS = 20_000
_CUT_OFF = re.compile(r"(?:…|\.\.\.|read more|continue reading)\W*$", re.IGNORECASE)

_ALIKE = 0.6  # of the shorter sentence's terms: another outlet words the same news in its own way

_CALLS_AT_ONCE = 4
_LOOKED_UP_AT_ONCE = 50  # Items share the postings that one lookup may read.
_NEWS_CHARS = 8000  # Of the items that share a call. Among more, a model overlooks changes.
_CHARS_PER_TOKEN = 3


@dataclass(frozen=True, slots=True)
class Dismissal:
    """Two statements that someone has declared to be no conflict."""

    ours: int
    their_figures: int
    their_terms: frozenset[int]

    @classmethod
    def of(cls, ours: str, theirs: str, their_figure: str) -> "Dismissal":
        stated = their_figure or " ".join(figure.text for figure in figures(theirs))
        numbers = [word for word in words(stated) if not word.isalpha()] or words(stated)
        return cls(mark(ours), mark(" ".join(numbers)), frozenset(map(mark, terms(theirs))))

    def is_among(self, dismissed: Sequence["Dismissal"]) -> bool:
        return any(
            (self.ours, self.their_figures) == (other.ours, other.their_figures)
            and len(self.their_terms & other.their_terms)
            >= _ALIKE * min(len(self.their_terms), len(other.their_terms))
            for other in dismissed
        )


class Told(NamedTuple):
    """What an item says: its lines to compare, and its changes to look up."""

    lines: Sequence[Line]
    changes: Sequence[Change]


@dataclass(slots=True, kw_only=True)
class Case:
    """One item beside what the channel holds on its subject."""

    item: Item
    blocks: Sequence[Block]
    theirs: Sequence[Line]
    near: Near
    pairs: Sequence[Pair] | None = None  # Once a model has judged it.
    waits: bool = False  # The budget left it out.
    comparison: Comparison | None = None  # None if the item is new.

    def settle(self, cards: Held, dismissed: Sequence[Dismissal]) -> None:
        """It blocks."""
        ours = self.near.ours
        pairs = relate_plainly(list(ours), self.theirs) if self.pairs is None else self.pairs
        # An earlier card is news and not the team's position, so it cannot be contradicted.
        news = [
            pair if pair.relation is Relation.KNOWN else replace(pair, relation=Relation.UPDATES)
            for pair in relate_plainly(list(cards), self.theirs)
        ]
        news.sort(key=lambda pair: pair.relation is not Relation.KNOWN)
        found = [
            Comparison(
                relation=pair.relation,
                holding=ours.get(pair.ours) or cards[pair.ours],
                ours=_side(pair.ours, pair.our_figure),
                theirs=_side(pair.theirs, pair.their_figure),
                by_model=pair.by_model,
            )
            for pair in (*pairs, *news)
            if not _dismissed(pair, dismissed)
        ]
        outdated: dict[object, Comparison] = {}
        for each in (each for each in found if each.outdates):
            outdated.setdefault((each.holding, each.ours.where, each.ours.quote), each)
        self.comparison = Comparison.of(list(outdated.values()) or found[:1])


async def measure(
    services: Services,
    db: Connection,
    payer: Payer,
    stock: Stock,
    progress: Progress,
    shortlist: Sequence[Item],
    *,
    preview: bool,
    scouted: Sequence[Item] = (),
) -> tuple[dict[int, Case], list[str]]:
    """By their items' ids, with notes on what was degraded.

    The `scouted` matter only if they conflict, so they are not set beside earlier cards.
    """
    channel_id, items = payer.channel.id, [*shortlist, *scouted]
    articles, notes = dict[int, WebPage](), list[str]()
    if stock.documents and (teasers := await _teasers_among(db, items)):
        await progress(f"Reading {count(len(teasers), 'article')}")
        articles, notes = await _read_articles(services.browser, channel_id, teasers)
    await progress("Comparing with what the channel knows")
    blocks = await blocks_of(db, [item.id for item in items])
    told = await asyncio.to_thread(
        lambda: [told_by(item, blocks.get(item.id, ()), articles.get(item.id)) for item in items]
    )
    changes = [each.changes for each in told]
    near: list[Near] = []
    for start in range(0, len(items), _LOOKED_UP_AT_ONCE):
        some = slice(start, start + _LOOKED_UP_AT_ONCE)
        near += await near_to(services, db, stock, items[some], changes[some])
    cases = [
        Case(item=item, blocks=blocks.get(item.id, ()), theirs=own.lines, near=held)
        for item, own, held in zip(items, told, near, strict=True)
    ]
    close = [case for case in cases if case.near.ours]
    if close and services.models.available and not preview:
        notes += await _judge(services.models, db, payer, close)
    dismissed = await _dismissed_in(db, channel_id)

    def settle() -> None:
        for case, cards in zip_longest(cases, earlier_cards(stock, changes[: len(shortlist)])):
            case.settle(cards or {}, dismissed)

    await asyncio.to_thread(settle)
    return {case.item.id: case for case in cases}, notes


async def dismiss(db: Connection, channel_id: int, pair: Dismissal) -> None:
    await db.execute(
        "INSERT INTO dismissed_conflicts VALUES (%s, %s, %s, %s::bigint[]) ON CONFLICT DO NOTHING",
        [channel_id, pair.ours, pair.their_figures, sorted(pair.their_terms)],
    )


def mark(text: str) -> int:
    """Equal for the same words, however they are wrapped or punctuated."""
    digest = blake2b(" ".join(words(text)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


async def _dismissed_in(db: Connection, channel_id: int) -> list[Dismissal]:
    found = await rows(db, "SELECT * FROM dismissed_conflicts WHERE channel_id = %s", [channel_id])
    return [Dismissal(r["ours"], r["their_figures"], frozenset(r["their_terms"])) for r in found]


async def _judge(
    models: ChatModels, db: Connection, payer: Payer, cases: Sequence[Case]
) -> list[str]:
    """Puts the model's pairs into the cases, the closest first, and gives a note if it failed."""
    budgets = await budgets_of(db, payer.channel.workspace, models.budgets)
    # Half of what the day has left is kept for writing the cards, and for other channels.
    tokens = min(budgets.run_tokens, (await allowance_of(db, payer, budgets)).tokens / 2)
    in_turn = sorted(cases, key=lambda case: (not case.item.always, -case.near.closeness))
    calls = await asyncio.to_thread(
        _packed, in_turn, await room_of(models), tokens * _CHARS_PER_TOKEN
    )
    slots = asyncio.Semaphore(_CALLS_AT_ONCE)
    failures: list[Problem] = []

    async def judge(call: Sequence[Case]) -> None:
        async with slots:
            if len(failures) >= _CALLS_AT_ONCE:  # The model is down: do not wait for it again.
                return
            try:
                pairs = await relate(models, payer, *_sides(call))
            except Problem as problem:
                failures.extend([problem] * (problem.code != "over_budget"))
                for case in call:
                    case.waits = problem.code == "over_budget"
                return
            held = {line: by for case in call for line, by in case.near.ours.items()}
            for case in call:  # A section that was shown for one item may be outdated by another.
                own = set(case.theirs)
                case.pairs = [pair for pair in pairs if pair.theirs in own]
                case.near = replace(case.near, ours=held)

    await asyncio.gather(*map(judge, calls))
    plainly = "Items were compared by their words and figures alone where the model failed."
    return [f"{plainly} {problem.cause}" for problem in failures[:1]]


def _packed(cases: Sequence[Case], room: int, budget: float) -> list[list[Case]]:
    """The cases of each call. Those beyond the `budget` of characters are marked as waiting.

    The first is always tried, or one that is larger than the budget would wait for ever.
    """
    calls: list[list[Case]] = []
    size = 0  # of the last call
    for case in cases:
        ours, theirs = map(size_of, _sides([*calls[-1], case] if calls else [case]))
        joins = bool(calls) and ours + theirs <= room and theirs <= _NEWS_CHARS
        grown = ours + theirs if joins else sum(map(size_of, _sides([case])))
        cost = grown - size * joins
        case.waits = bool(calls) and cost > budget
        if not case.waits:
            budget, size = budget - cost, grown
            calls += [[*calls.pop(), case] if joins else [case]]
    return calls


def _sides(cases: Sequence[Case]) -> tuple[list[Sentence], list[Sentence]]:
    ours = dict.fromkeys(line for case in cases for line in case.near.ours)
    by_source = sorted(ours, key=lambda line: line.excerpt.source)
    return by_source, [line for case in cases for line in case.theirs]


# What an item says: its own text, and the article behind it where the feed gives only a teaser.


async def _teasers_among(db: Connection, items: Sequence[Item]) -> list[Item]:
    """The page around one release of a changelog is no article: it tells of the other releases."""
    short = (i for i in items if len(i.text) < _TEASER_CHARS or _CUT_OFF.search(i.text[-40:]))
    linked = [item for item in short if item.url]
    anchored = [item.id for item in linked if "#" in str(item.url)]
    parts = await parts_of_pages(db, anchored) if anchored else ()
    return [item for item in linked if item.id not in parts]


async def _read_articles(
    browser: Browser, channel_id: int, teasers: Sequence[Item]
) -> tuple[dict[int, WebPage], list[str]]:
    """By their items' ids, with a note on those that were not read."""
    if not (await browser.rules(channel_id)).on:
        return {}, ["The web is off here, so I compared teasers and not their articles."]
    slots = asyncio.Semaphore(_READ_AT_ONCE)
    pages: dict[int, WebPage] = {}
    causes: list[str] = []

    async def read(item: Item) -> None:
        async with slots:
            try:
                pages[item.id] = await browser.read(channel_id, item.url or "")
            except Problem as problem:
                causes.append(problem.cause)

    try:
        async with asyncio.timeout(DEADLINE_SECONDS), asyncio.TaskGroup() as group:
            for item in teasers[:_MOST_READ]:
                group.create_task(read(item))
    except TimeoutError:
        causes.append(f"I waited {DEADLINE_SECONDS} seconds.")
    if not (unread := len(teasers) - len(pages)):
        return pages, []
    cause = causes[0] if causes else f"A digest reads {_MOST_READ} at most."
    return pages, [f"For {count(unread, 'item')} I compared the teaser, not the article. {cause}"]


def told_by(item: Item, blocks: Sequence[Block], article: WebPage | None) -> Told:
    own = Excerpt(
        source=item.url or item.source,
        text=item.title,
        title=item.title,
        url=item.url,
        dated=str(item.published_at.date()),
    )
    parts = article.excerpts[:50] if article else ()
    return _told(own, tuple(blocks), tuple((p.text[:_COMPARED_CHARS], p.where) for p in parts))


@remembered
def _told(own: Excerpt, blocks: tuple[Block, ...], article: tuple[tuple[str, str], ...]) -> Told:
    lines = [
        Line(sentence.excerpt, sentence.start, sentence.end)
        for text, where in article
        for sentence in sentences_of(replace(own, text=text, where=where))
    ]
    passages = (passage for passage in passages_of(blocks) if not passage.overview)
    lines += [line for passage in passages for line in lines_of(passage, own)]
    by_text: dict[str, Line] = {}
    room = _COMPARED_CHARS
    for line in (line for line in lines if any(map(str.isalpha, line.text))):  # Not "(#2463)".
        if line.text not in by_text and (room := room - len(line.text)) >= 0:
            by_text[line.text] = line
    if own.title:  # It comes last, so that a full sentence is quoted where both say it.
        by_text.setdefault(own.title, Line(replace(own, where="title"), 0, len(own.title)))
    # The title goes with every change anyway.
    body = [line for text, line in by_text.items() if text != own.title] or by_text.values()
    return Told([*by_text.values()], [Change(own.title, text) for text in changes_in(body)])


def _dismissed(pair: Pair, dismissed: Sequence[Dismissal]) -> bool:
    if not dismissed or pair.relation is Relation.KNOWN:
        return False
    return Dismissal.of(pair.ours.text, pair.theirs.text, pair.their_figure).is_among(dismissed)


def _side(line: Sentence, figure: str) -> Side:
    return Side(
        source=line.excerpt.source,
        where=line.excerpt.where,
        quote=line.text,
        url=line.excerpt.url,
        figure=figure,
        lead=line.lead if isinstance(line, Line) else "",
    )
