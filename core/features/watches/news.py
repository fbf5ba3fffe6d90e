"""Where changes are looked for: in the items and documents marked as news, and on the web."""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from core.base.browser import WebPage
from core.base.chat.channels import channel_by_id
from core.base.errors import Problem
from core.base.models.budgets import Payer, require_budget
from core.base.services import Services
from core.base.store.database import Row, lock, one, rows
from core.base.store.jobs import Jobs
from core.base.text.links import canonical
from core.base.text.plain import shorten
from core.base.text.sentences import Excerpt, Sentence, sentences_of
from core.features.digest.items import Item, channel_items
from core.features.research.queries import usable
from core.features.watches import records
from core.features.watches.checks import Matcher, WatchCheck, changes_in_source
from core.features.watches.records import Change, Watch, active_in, is_open, watches_where
from core.features.watches.watches import follow_new_versions
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND, Document, documents_by_id
from core.knowledge.evidence.checker import shared_terms
from core.knowledge.provenance import standing_for
from core.knowledge.search.passages import passages_of_entries, read_passages

_MARKS_AT_ONCE = 500
_PASSAGES_AT_ONCE = 500
_SENTENCES_AT_ONCE = 5000
_BACK_CATALOGUE = timedelta(days=365)  # A newly followed source may list items of any age.

SEARCHES_A_DAY = 20  # In one channel. Those that have waited longest go first.
WATCHES_AT_ONCE = 20

_DAY = timedelta(days=1)
_TODAY = timedelta(hours=20)  # What was done since then belongs to this day's visit.
_HITS = 8
_HITS_READ = 3
_PAGES_AT_ONCE = 5
_SAME_PAGE = 0.3  # Of the quotes' terms, on a page whose title has changed.


async def read_news_job(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    async with services.database.connection() as db:
        channel = await channel_by_id(db, channel_id)
    await read_news(WatchCheck(services, Payer(channel, None)))


async def read_news(check: WatchCheck) -> None:
    """A mark goes only after its alerts are stored, so a crash repeats work and loses none."""
    database, channel = check.services.database, check.channel
    await follow_new_versions(check.services, channel)
    while True:
        async with database.connection() as db:
            marks = await rows(
                db,
                "SELECT id, item_id, document_id, before_watch FROM watch_chores"
                " WHERE channel_id = %s AND kind = 'news' ORDER BY id LIMIT %s",
                [channel.id, _MARKS_AT_ONCE],
            )
            if not marks:
                return
            watches = await active_in(db, channel) if await is_open(db, channel.id) else []
        if watches:
            await _Batch(check, watches).read(marks)
        async with database.connection() as db:
            query = "DELETE FROM watch_chores WHERE id = ANY (%s::bigint[])"
            await db.execute(query, [[mark["id"] for mark in marks]])


class _Batch:
    """All that it finds for a watch makes one message."""

    def __init__(self, check: WatchCheck, watches: Sequence[Watch]) -> None:
        self._check = check
        self._database = check.services.database
        self._watches = {watch.id: watch for watch in watches}
        self._found: dict[int, _Found] = defaultdict(_Found)

    async def read(self, marks: Sequence[Row]) -> None:
        held = {key: watch.conclusion.held for key, watch in self._watches.items()}
        matcher = await asyncio.to_thread(Matcher, held)
        await self._read_items(matcher, _marked(marks, "item_id"))
        await self._read_documents(matcher, _marked(marks, "document_id"))
        for key, found in sorted(self._found.items()):
            await self._check.weigh(self._watches[key], found.near, found.changes)

    async def _read_items(self, matcher: Matcher, marked: Mapping[int, int | None]) -> None:
        async with self._database.connection() as db:
            items = await channel_items(
                db,
                self._check.channel.id,
                "followed.channel_id = %(channel)s AND items.id = ANY (%(ids)s::bigint[])"
                " AND items.author IS NULL AND published_at > now() - %(age)s"
                " AND (followed.channel_id, items.source_id) NOT IN (TABLE resting_subscriptions)"
                " ORDER BY items.id",
                {"ids": list(marked), "age": _BACK_CATALOGUE},
            )
        told = await asyncio.to_thread(
            lambda: {each: marked[item.id] for item in items for each in _sentences_in(item)}
        )
        await self._match(matcher, told)

    async def _read_documents(self, matcher: Matcher, marked: Mapping[int, int | None]) -> None:
        async with self._database.connection() as db:
            documents = await documents_by_id(db, marked)
        told: dict[Sentence, int | None] = {}
        for document in documents.values():
            await self._reread(document)
            async for sentence in self._sentences(document):
                told[sentence] = marked[document.id]
                if len(told) > _SENTENCES_AT_ONCE:
                    await self._match(matcher, told)
                    told = {}
        await self._match(matcher, told)

    async def _match(self, matcher: Matcher, told: Mapping[Sentence, int | None]) -> None:
        """Each sentence comes with the first watch that it is no news to."""
        near = await asyncio.to_thread(matcher.near, list(told)) if told else {}
        for key, sentences in near.items():
            if news := [each for each in sentences if key < (told[each] or key + 1)]:
                self._found[key].near += news

    async def _reread(self, document: Document) -> None:
        """It may be a new version of one that a watch quotes."""
        names = {document.name, *document.other_names}
        now: list[Sentence] = []
        for watch in self._watches.values():
            older = []
            for quote in watch.conclusion.quotes:
                if quote.source in names and quote.origin and quote.origin != document.id:
                    async with self._database.connection() as db:
                        today = await standing_for(db, self._check.channel, [quote.origin])
                    older += [quote] * (today.get(quote.origin) == document.id)
            if older and (now := now or [each async for each in self._sentences(document)]):
                changes, reworded = await asyncio.to_thread(changes_in_source, older, now)
                self._found[watch.id].near += reworded
                self._found[watch.id].changes += changes

    async def _sentences(self, document: Document) -> AsyncIterator[Sentence]:
        async with self._database.connection() as db:
            shelves = await visible(db, self._check.channel.audience, SHELF_KIND)
            ids = await passages_of_entries(db, shelves, [document.id])
        place = Excerpt(
            source=document.name,
            text="",
            title=document.title,
            url=document.url,
            dated=str(document.dated or f"added {document.added}"),
            origin=document.id,
        )
        for start in range(0, len(ids), _PASSAGES_AT_ONCE):
            some = ids[start : start + _PASSAGES_AT_ONCE]
            async with self._database.connection() as db:
                stored = await read_passages(db, some)
            for passage in (stored[each].passage for each in some if each in stored):
                for each in () if passage.overview else passage.sentences:
                    excerpt = replace(place, text=passage.text, where=each.where)
                    yield Sentence(excerpt, each.start, each.end)


@dataclass(slots=True)
class _Found:
    near: list[Sentence] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)


def _marked(marks: Sequence[Row], column: str) -> dict[int, int | None]:
    """Of two marks for one thing, the one counts that is news to more watches."""
    widest_last = sorted(marks, key=lambda mark: mark["before_watch"] or math.inf)
    return {mark[column]: mark["before_watch"] for mark in widest_last if mark[column]}


def _sentences_in(item: Item) -> list[Sentence]:
    excerpt = Excerpt(
        source=item.url or item.source,
        text=f"{item.title}\n\n{item.text}".strip(),
        title=item.title,
        url=item.url,
        dated=str(item.published_at.date()),
    )
    # A headline is the last resort, since the text says the same with more care.
    sentences = sentences_of(excerpt)
    return sorted(sentences, key=lambda sentence: sentence.start < len(item.title))


# The daily visit to the web: the pages that watches cite are read again, and some are searched for.


async def visit_web_job(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    """It takes a few watches, and queues its own next step behind other work."""
    now = services.clock()
    async with services.database.connection() as db:
        if not await records.is_due(db, channel_id, "web", now):
            return
        channel = await channel_by_id(db, channel_id)
        may = await is_open(db, channel_id)
    check = WatchCheck(services, Payer(channel, None))
    visit = WebVisit(check, max_age=timedelta(hours=1))
    await follow_new_versions(services, channel)
    unread = await visit.waiting(now) if may and await visit.is_allowed() else []
    if unread:
        await visit.read_pages(unread, now)
    elif may and await visit.is_allowed():
        await visit.search(await visit.due_for_search(now), now)
    async with services.database.transaction() as db:
        if unread:
            await records.defer(db, jobs, channel_id, "web")
            return
        await lock(db, "watches", channel_id)
        if await active_in(db, channel):
            await records.set_timer(db, channel, "web", now + _DAY)
        else:
            await records.drop_timer(db, channel_id, "web")


class WebVisit:
    def __init__(self, check: WatchCheck, *, max_age: timedelta) -> None:
        self._check = check
        self._database = check.services.database
        self._browser = check.services.browser
        self._channel = check.channel
        self._max_age = max_age
        self._pages: dict[str, WebPage | None] = {}
        self._slots = asyncio.Semaphore(_PAGES_AT_ONCE)

    async def is_allowed(self) -> bool:
        if not (on := (await self._browser.rules(self._channel.id)).on):
            self._check.note("The web is off in this channel, so no page was read or searched for.")
        return on

    async def waiting(self, now: datetime | None = None) -> list[Watch]:
        """Those whose pages were read longest ago: before today, if `now` is given."""
        async with self._database.connection() as db:
            return await watches_where(
                db,
                "channel_id = %(channel)s AND NOT paused"
                " AND pages_read_at < coalesce(%(today)s::timestamptz, 'infinity')"
                " ORDER BY pages_read_at, id LIMIT %(most)s",
                {"channel": self._channel.id, "today": now and now - _TODAY}
                | {"most": WATCHES_AT_ONCE},
            )

    async def due_for_search(self, now: datetime) -> list[Watch]:
        async with self._database.connection() as db:
            which = {"channel": self._channel.id, "today": now - _TODAY}
            query = "SELECT count(*) FROM watches WHERE channel_id = %(channel)s"
            done = await one(db, f"{query} AND searched_at >= %(today)s", which)
            return await watches_where(
                db,
                "channel_id = %(channel)s AND NOT paused AND searchable"
                " AND searched_at < %(today)s ORDER BY searched_at, id LIMIT %(left)s",
                {**which, "left": max(0, SEARCHES_A_DAY - done["count"])},
            )

    async def read_pages(self, watches: Sequence[Watch], now: datetime) -> None:
        await self._read([url for watch in watches for url in _cited(watch)])
        for watch in watches:
            found = _Found()
            for url, quotes in _cited(watch).items():
                if page := self._pages[url]:
                    await self._reread(page, quotes, found)
            if found.changes or found.near:
                await self._check.weigh(watch, found.near, found.changes)
        async with self._database.connection() as db:
            query = "UPDATE watches SET pages_read_at = %s WHERE id = ANY (%s::bigint[])"
            await db.execute(query, [now, [watch.id for watch in watches]])

    async def search(self, watches: Sequence[Watch], now: datetime) -> None:
        """What fails for one watch would fail for the next, so the rest wait for another day."""
        try:
            for watch in watches:
                for query in await self._queries(watch, now):
                    await self._search(watch, query)
        except Problem as problem:
            self._check.note(f"The search failed. {problem}")

    async def _queries(self, watch: Watch, now: datetime) -> list[str]:
        if not watch.searchable:
            return []
        async with self._database.connection() as db:
            await require_budget(db, self._check.payer, self._check.services.models.budgets)
            await db.execute("UPDATE watches SET searched_at = %s WHERE id = %s", [now, watch.id])
        return usable([watch.conclusion.title])

    async def _search(self, watch: Watch, query: str) -> None:
        found = await self._browser.search(watch.consent, query, _HITS)
        self._check.note(*found.notes)
        cited, began = set(map(canonical, _cited(watch))), watch.created_at.date()
        urls = [
            hit.url
            for hit in found.hits
            if canonical(hit.url) not in cited
            and not (hit.published and hit.published.date() < began)
        ][:_HITS_READ]
        await self._read(urls)
        # What was written before the conclusion is no change.
        pages = [p for url in urls if (p := self._pages[url]) and not "" < p.dated < str(began)]
        near = await asyncio.to_thread(
            lambda: Matcher({watch.id: watch.conclusion.held}).near(_sentences(*pages))
        )
        if near:
            await self._check.weigh(watch, near[watch.id])

    async def _reread(self, page: WebPage, quotes: Sequence[Excerpt], found: _Found) -> None:
        """A sign-in form, an error page or half a PDF is a failed reading, and not a change."""
        now = await asyncio.to_thread(_sentences, page)
        cited = " ".join(quote.text for quote in quotes)
        text = " ".join(excerpt.text for excerpt in page.excerpts)
        if not now or (page.title != quotes[0].title and shared_terms(cited, text) < _SAME_PAGE):
            self._check.note(f"{shorten(page.url, 120)} no longer looks like the cited page.")
            return
        changes, reworded = await asyncio.to_thread(changes_in_source, quotes, now)
        found.changes += [change for change in changes if change.theirs.text or not page.notes]
        found.near += reworded

    async def _read(self, urls: Sequence[str]) -> None:
        await asyncio.gather(*map(self._read_one, set(urls) - self._pages.keys()))

    async def _read_one(self, url: str) -> None:
        try:
            async with self._slots:
                self._pages[url] = await self._browser.read(self._channel.id, url, self._max_age)
        except Problem as problem:
            self._pages[url] = None
            self._check.note(f"{shorten(url, 120)} could not be read. {problem.cause}")


def _cited(watch: Watch) -> dict[str, list[Excerpt]]:
    """A document with an address is not among these: its link is read again anyway."""
    pages = defaultdict(list)
    for quote in watch.conclusion.quotes:
        if quote.url and not quote.origin:
            pages[quote.url].append(quote)
    return pages


def _sentences(*pages: WebPage) -> list[Sentence]:
    return [each for page in pages for excerpt in page.excerpts for each in sentences_of(excerpt)]
