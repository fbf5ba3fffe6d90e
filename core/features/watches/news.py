"""Where changes are looked for: in the items and documents marked as news, and on the web."""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from core.base.browser import WebPage
from core.base.chat.channels import channel_by_id
from core.base.errors import Problem
from core.base.models.budgets import Payer, require_budget
from core.base.outside.web import Consent
from core.base.services import Services
from core.base.store.database import Row, lock, rows
from core.base.store.jobs import Jobs
from core.base.text.links import canonical
from core.base.text.plain import shorten
from core.base.text.sentences import Excerpt, Sentence, sentences_of
from core.features.digest.items import Item, channel_items
from core.features.research.queries import usable
from core.features.watches import records
from core.features.watches.checks import Matcher, WatchCheck
from core.features.watches.records import Watch, active_in, is_open, watches_where
from core.features.watches.watches import follow_new_versions
from core.knowledge.documents import catalog
from core.knowledge.evidence.checker import shared_terms
from core.knowledge.provenance import standing_for

SEARCHES_A_DAY = 20  # In one channel. Those that have waited longest go first.
WATCHES_AT_ONCE = 20

_MARKS_AT_ONCE = _PASSAGES_AT_ONCE = 500
_SENTENCES_AT_ONCE = 5000
_BACK_CATALOGUE = timedelta(days=365)  # A newly followed source may list items of any age.
_TODAY = timedelta(hours=20)  # What was done since then belongs to this day's visit.
_HITS, _HITS_READ = 8, 3
_PAGES_AT_ONCE = 5
_SAME_PAGE = 0.3  # Of the quotes' terms, on a page whose title has changed.

_MARKS = """
    SELECT id, item_id, document_id, before_watch FROM watch_chores
    WHERE channel_id = %s AND kind = 'news' ORDER BY id LIMIT %s
"""
_MARKED_ITEMS = """
    followed.channel_id = %(channel)s AND items.id = ANY (%(ids)s::bigint[])
    AND items.author IS NULL AND published_at > now() - %(age)s
    AND (followed.channel_id, items.source_id) NOT IN (TABLE resting_subscriptions) ORDER BY items.id
"""
_ACTIVE = "channel_id = %(channel)s AND NOT paused"
_UNREAD = f"{_ACTIVE} AND pages_read_at < %(since)s ORDER BY pages_read_at, id LIMIT %(most)s"
_UNSEARCHED = f"""
    {_ACTIVE} AND searchable AND searched_at < %(since)s ORDER BY searched_at, id
    LIMIT greatest(0, %(most)s - (
        SELECT count(*) FROM watches WHERE channel_id = %(channel)s AND searched_at >= %(since)s))
"""


async def read_news_job(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    async with services.database.connection() as db:
        channel = await channel_by_id(db, channel_id)
    await read_news(WatchCheck(services, Payer(channel)))


async def read_news(check: WatchCheck) -> None:
    """A mark goes only after its alerts are stored, so a crash repeats work and loses none."""
    channel = check.channel
    await follow_new_versions(check.services, channel)
    while True:
        async with check.connection() as db:
            if not (marks := await rows(db, _MARKS, [channel.id, _MARKS_AT_ONCE])):
                return
            watches = await active_in(db, channel) if await is_open(db, channel.id) else []
        if watches:
            await _read_marked(check, watches, marks)
        async with check.connection() as db:
            query = "DELETE FROM watch_chores WHERE id = ANY (%s::bigint[])"
            await db.execute(query, [[mark["id"] for mark in marks]])


async def _read_marked(check: WatchCheck, watches: Sequence[Watch], marks: Sequence[Row]) -> None:
    """All that it finds for a watch makes one message."""
    items, documents = _marked(marks, "item_id"), _marked(marks, "document_id")
    matcher = await asyncio.to_thread(Matcher, {each.id: each.conclusion.held for each in watches})
    async with check.connection() as db:
        which = {"ids": list(items), "age": _BACK_CATALOGUE}
        listed = await channel_items(db, check.channel.id, _MARKED_ITEMS, which)
        added = await catalog.documents_by_id(db, documents)
    news = await asyncio.to_thread(
        lambda: {s: items[i.id] for i in listed for s in _sentences_in(i)}
    )

    async def match() -> None:
        for key, near in (await asyncio.to_thread(matcher.near, list(news))).items():
            check.near[key] += [each for each in near if key < news[each]]
        news.clear()

    for document in added.values():
        await _reread(check, watches, document)
        async for sentence in _sentences_of(check, document):
            news[sentence] = documents[document.id]
            if len(news) >= _SENTENCES_AT_ONCE:
                await match()
    if news:
        await match()
    await check.weigh(watches)


def _marked(marks: Sequence[Row], column: str) -> dict[int, float]:
    """Each thing with the first watch that it is no news to. Of two marks, the wider counts."""
    return dict(sorted((m[column], m["before_watch"] or math.inf) for m in marks if m[column]))


def _sentences_in(item: Item) -> list[Sentence]:
    excerpt = Excerpt(
        source=item.url or item.source,
        text=f"{item.title}\n\n{item.text}".strip(),
        title=item.title,
        url=item.url,
        dated=str(item.published_at.date()),
    )
    # A headline is the last resort, since the text says the same with more care.
    return sorted(sentences_of(excerpt), key=lambda sentence: sentence.start < len(item.title))


async def _reread(check: WatchCheck, watches: Sequence[Watch], document: catalog.Document) -> None:
    """It may be a new version of one that a watch quotes."""
    names, now = {document.name, *document.other_names}, list[Sentence]()
    quoted = {w.id: [q for q in w.conclusion.quotes if q.source in names] for w in watches}
    older = {q.origin for quotes in quoted.values() for q in quotes if q.origin} - {document.id}
    async with check.connection() as db:
        today = await standing_for(db, check.channel, older)
    for key, quotes in quoted.items():
        replaced = [q for q in quotes if today.get(q.origin or 0) == document.id]
        if replaced and (now := now or [each async for each in _sentences_of(check, document)]):
            await check.reread(key, replaced, now)


async def _sentences_of(check: WatchCheck, document: catalog.Document) -> AsyncIterator[Sentence]:
    """A few passages at a time, since a table may have millions of rows."""
    async with check.connection() as db:
        ids, place = await catalog.passage_ids(db, check.channel, document), document.excerpt
    for start in range(0, len(ids), _PASSAGES_AT_ONCE):
        async with check.connection() as db:
            passages = await catalog.passages_at(db, ids[start : start + _PASSAGES_AT_ONCE])
        for passage in passages:
            for each in passage.sentences:
                excerpt = replace(place, text=passage.text, where=each.where)
                yield Sentence(excerpt, each.start, each.end)


# The daily visit to the web: the pages that watches cite are read again, and some are searched for.


async def visit_web_job(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    """It takes a few watches, and queues its own next step behind other work."""
    now, max_age, unread = services.clock(), timedelta(hours=1), list[Watch]()
    async with services.database.connection() as db:
        if not await records.is_due(db, channel_id, "web", now):
            return
        channel, may = await channel_by_id(db, channel_id), await is_open(db, channel_id)
    check = WatchCheck(services, Payer(channel))
    await follow_new_versions(services, channel)
    if may and (await services.browser.rules(channel_id)).on:
        if unread := await _waiting(check, _UNREAD, now - _TODAY, WATCHES_AT_ONCE):
            await _read_cited(check, unread, max_age)
        else:
            due = await _waiting(check, _UNSEARCHED, now - _TODAY, SEARCHES_A_DAY)
            await _search_for(check, due, max_age)
    async with services.database.transaction() as db:
        await lock(db, "watches", channel_id)
        if unread:
            await records.defer(db, jobs, channel_id, "web")
        elif await active_in(db, channel):
            await records.set_timer(db, channel, "web", now + timedelta(days=1))
        else:
            await records.drop_timer(db, channel_id, "web")


async def visit_web_now(check: WatchCheck, chosen: Sequence[Watch]) -> None:
    """For those that were chosen, or else for those that have waited longest."""
    tomorrow = check.services.clock() + timedelta(days=1)
    watches = chosen or await _waiting(check, _UNREAD, tomorrow, WATCHES_AT_ONCE)
    await _read_cited(check, watches, timedelta())
    await _search_for(check, [each for each in watches if each.searchable], timedelta())


async def _waiting(check: WatchCheck, condition: str, since: datetime, most: int) -> list[Watch]:
    async with check.connection() as db:
        return await watches_where(db, condition, channel=check.channel.id, since=since, most=most)


async def _read_cited(check: WatchCheck, watches: Sequence[Watch], max_age: timedelta) -> None:
    """A sign-in form, an error page or half a PDF is a failed reading, and not a change."""
    cited = defaultdict[tuple[int, str], list[Excerpt]](list)
    for watch in watches:
        for quote in watch.conclusion.of_pages:
            cited[watch.id, str(quote.url)].append(quote)
    pages = await _read(check, {url for _, url in cited}, max_age)
    for (key, url), quotes in cited.items():
        if not (page := pages.get(url)):
            continue
        now = await asyncio.to_thread(_sentences_on, [page])
        said, text = (" ".join(each.text for each in some) for some in (quotes, page.excerpts))
        if now and (page.title == quotes[0].title or shared_terms(said, text) >= _SAME_PAGE):
            await check.reread(key, quotes, now, in_full=not page.notes)
        else:
            check.note(f"{shorten(page.url, 120)} no longer looks like the cited page.")
    await check.weigh(watches)
    async with check.connection() as db:
        query = "UPDATE watches SET pages_read_at = %s WHERE id = ANY (%s::bigint[])"
        await db.execute(query, [check.services.clock(), [watch.id for watch in watches]])


async def _search_for(check: WatchCheck, watches: Sequence[Watch], max_age: timedelta) -> None:
    """What fails for one watch would fail for the next, so the rest wait for another day."""
    try:
        for watch in watches:
            async with check.connection() as db:
                await require_budget(db, check.payer, check.services.models.budgets)
                query = "UPDATE watches SET searched_at = %s WHERE id = %s"
                await db.execute(query, [check.services.clock(), watch.id])
            for query in usable([watch.conclusion.title]):
                await _search(check, watch, query, max_age)
    except Problem as problem:
        check.note(f"The search failed. {problem}")


async def _search(check: WatchCheck, watch: Watch, query: str, max_age: timedelta) -> None:
    """What was written before the conclusion is no change."""
    consent, began = Consent(watch.channel_id, watch.searchable), watch.created_at.date()
    found = await check.services.browser.search(consent, query, _HITS)
    check.note(*found.notes)
    cited = {canonical(str(quote.url)) for quote in watch.conclusion.of_pages}
    later = (hit.url for hit in found.hits if not (hit.published and hit.published.date() < began))
    urls = [url for url in later if canonical(url) not in cited][:_HITS_READ]
    pages = [
        p for p in (await _read(check, urls, max_age)).values() if not "" < p.dated < str(began)
    ]
    matcher = Matcher({watch.id: watch.conclusion.held})
    check.near |= await asyncio.to_thread(lambda: matcher.near(_sentences_on(pages)))
    await check.weigh([watch])


async def _read(check: WatchCheck, urls: Iterable[str], max_age: timedelta) -> dict[str, WebPage]:
    """Those that can be read, in the order given."""
    turn = asyncio.Semaphore(_PAGES_AT_ONCE)

    async def read(url: str) -> tuple[str, WebPage | None]:
        try:
            async with turn:
                return url, await check.services.browser.read(check.channel.id, url, max_age)
        except Problem as problem:
            check.note(f"{shorten(url, 120)} could not be read. {problem.cause}")
            return url, None

    return {url: page for url, page in await asyncio.gather(*map(read, urls)) if page}


def _sentences_on(pages: Iterable[WebPage]) -> list[Sentence]:
    return [each for page in pages for excerpt in page.excerpts for each in sentences_of(excerpt)]
