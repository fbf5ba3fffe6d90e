"""What an item says: its own text, and the article behind it where the feed gives only a teaser."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from core.browsing.browser import Browser, Page
from core.errors import Problem
from core.evidence.sources import Evidence, Excerpt, Sentence
from core.feed.items import Item
from core.text.plain import count

DEADLINE_SECONDS = 10  # for all the articles of a digest
_MOST_READ = 30
_READ_AT_ONCE = 8
_TEASER_CHARS = 500
_COMPARED_CHARS = 12_000
_CUT_OFF = re.compile(r"(?:…|\.\.\.|read more|continue reading)\W*$", re.IGNORECASE)


def is_teaser(item: Item) -> bool:
    cut_off = len(item.text) < _TEASER_CHARS or _CUT_OFF.search(item.text[-40:])
    return bool(item.url and cut_off)


def sentences_told(item: Item, article: Page | None) -> list[Sentence]:
    """The title comes last, so that a full sentence is quoted where both say it."""
    own = Excerpt(
        source=item.url or item.source,
        text=item.text[: 2 * _COMPARED_CHARS],
        title=item.title,
        url=item.url,
        dated=str(item.published_at.date()),
    )
    parts = [
        replace(own, text=part.text[: 2 * _COMPARED_CHARS], where=part.where)
        for part in (article.excerpts[:20] if article else ())
    ]
    body = Evidence.of(*parts, own).within(_COMPARED_CHARS).sentences
    title = Evidence.of(replace(own, text=item.title, where="title")).sentences
    by_text: dict[str, Sentence] = {}
    for sentence in (*body, *title):
        by_text.setdefault(sentence.text, sentence)
    return list(by_text.values())


async def read_articles(
    browser: Browser, channel_id: int, teasers: Sequence[Item]
) -> tuple[dict[int, Page], list[str]]:
    """By their items' ids, with a note on those that were not read."""
    if not (await browser.rules(channel_id)).on:
        return {}, ["The web is off here, so I compared teasers and not their articles."]
    slots = asyncio.Semaphore(_READ_AT_ONCE)
    pages: dict[int, Page] = {}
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
