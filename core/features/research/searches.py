"""A round's searches, the pages that they lead to, and the passages of those worth reading.

The only addresses that are ever read are a search engine's, a card's, and those that a person typed.
"""

import asyncio
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby

from core.base.browser import WebPage
from core.base.errors import Problem
from core.base.outside.web import Searched
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.links import host_of
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, Sentence, sentence_spans
from core.base.text.terms import terms
from core.features.research.copies import original_of, sketch
from core.features.research.notebook import (
    Agenda,
    Assignment,
    Notebook,
    PagesRead,
    ResearchState,
    Visited,
    assignment_of,
)
from core.features.research.plan import plan_blocks
from core.features.research.queries import in_turns
from core.knowledge.documents.sections import passages_of
from core.knowledge.search.rank import Texts, rank, varied

WEB_OFF = "The web is off in this channel, so it was not searched."

_LEAST_TERMS_OF_A_QUOTE = 3
_HEADING_CHARS = 100  # About what naming a passage's source adds to a prompt.
_ENGINES_WEIGHT = 2  # Against 1 for the passage and 1 for its whole page.
_RECENT_WEIGHT = 2  # For a page of today, where the question is about the present.
_HALVED_AT_DAYS = 180
MOST_CHARS_OF_A_PAGE = 300_000
_SHORT_PAGE = 12  # passages

Standing = dict[str, float]  # From 0 to 1 for each address, by its place in the results.

_HITS = 10
_MOST_LINKS = 5
_HALVED_AT_PLACE = 5
_LATER_QUERY = 0.6  # An aspect's first query is its best.
# Once half of the pages are in, one slow site must not hold the round up.
_PATIENT_SECONDS, _LONGEST_SECONDS = 10, 25


async def search(services: Services, run: Run, state: ResearchState) -> None:
    notebook, round = Notebook(run), state["round"]
    agenda = await notebook.agenda(round)
    await run.progress(f"Round {round}: searching…", plan_blocks(agenda))
    reading = PagesRead()
    if (await services.browser.rules(run.channel.id)).on:
        reading = await Round(services, run, round, agenda, assignment_of(run)).read()
    else:
        await notebook.note(WEB_OFF, partial=False)
    await notebook.set_reading(round, reading)


class Round:
    def __init__(
        self,
        services: Services,
        run: Run,
        number: int,
        agenda: Agenda,
        task: Assignment,
        beyond: Collection[str] = (),
    ) -> None:
        """`beyond` has addresses that are not to be read again."""
        self._browser = services.browser
        self._today = services.clock().date()
        self._run = run
        self._number = number
        self._agenda = agenda
        self._task = task
        self._beyond = beyond
        self.failed_searches = 0
        self._notebook = Notebook(run)

    async def read(self) -> PagesRead:
        earlier = await self._notebook.readings(through=self._number - 1)
        known = {url: visited for each in earlier for url, visited in each.pages.items()}
        standings = await self._standings()
        chosen = _to_read(standings.values(), known, self._task.effort.pages)
        await self._run.progress(f"Round {self._number}: reading {count(len(chosen), 'page')}…")
        fetched = await self._pages(chosen)
        pages = {url: page for url, page in fetched.items() if page.url not in self._beyond}
        # A page goes by the address at which its redirects ended.
        standings = {
            aspect: {pages[url].url: score for url, score in standing.items() if url in pages}
            for aspect, standing in standings.items()
        }
        read = {page.url: page for page in pages.values()}
        if any(sum(len(e.text) for e in p.excerpts) > MOST_CHARS_OF_A_PAGE for p in read.values()):
            note = f"Of a very long page, only the first {MOST_CHARS_OF_A_PAGE:,} characters were used."
            await self._notebook.note(note, partial=False)
        new = await asyncio.to_thread(_visited, read.values(), known)
        originals = [page for url, page in read.items() if not (known | new)[url].copy_of]
        reading = await asyncio.to_thread(self._passages, originals, standings, earlier)
        await self._trace(new, reading.passages)
        return replace(reading, pages=new)

    async def _standings(self) -> dict[int, Standing]:
        queries = [query for some in self._agenda.queries.values() for query in some]
        results = dict(zip(queries, await asyncio.gather(*map(self._hits, queries)), strict=True))
        failures = [each for each in results.values() if isinstance(each, Problem)]
        self.failed_searches = len(failures)
        await self._report(failures, len(results), "searches failed")
        links = dict.fromkeys(await self._links(), 1.0)
        standings = {aspect: dict(links) for aspect in self._agenda.queries or [0]}
        for aspect, some in self._agenda.queries.items():
            for position, query in enumerate(some):
                urls = [] if isinstance(found := results[query], Problem) else found
                weight = _LATER_QUERY if position and self._number == 1 else 1
                for place, url in enumerate(urls):
                    score = weight * _HALVED_AT_PLACE / (_HALVED_AT_PLACE + place)
                    standings[aspect][url] = max(score, standings[aspect].get(url, 0))
        return standings

    async def _links(self) -> list[str]:
        links = list(dict.fromkeys(self._task.links if self._number == 1 else ()))
        if len(links) > _MOST_LINKS:
            note = f"Only the first {_MOST_LINKS} of the {len(links)} links were opened."
            await self._notebook.note(note, partial=False)
        return links[:_MOST_LINKS]

    async def _hits(self, query: str) -> list[str] | Problem:
        try:
            found = await self._run.memo(
                f"search:{query}",
                Searched,
                lambda: self._browser.search(self._run.consent, query, _HITS),
            )
        except Problem as problem:
            await self._run.trace("query", query=query, results=problem.cause)
            return problem
        await self._run.trace("query", query=query, results=len(found.hits))
        for note in found.notes:
            await self._notebook.note(note, partial=False)
        return [hit.url for hit in found.hits if hit.url not in self._beyond]

    async def _pages(self, urls: Sequence[str]) -> dict[str, WebPage]:
        tasks: dict[str, asyncio.Task[WebPage | Problem]] = {}
        try:
            async with self._browser.rounds:
                patient_until = time.monotonic() + _PATIENT_SECONDS
                tasks = {url: asyncio.create_task(self._page(url)) for url in urls}
                await _half_of(tasks.values(), patient_until)
            await _most_of(tasks.values(), patient_until)
            outcomes = {url: t.result() if t.done() else _too_slow(url) for url, t in tasks.items()}
        finally:
            for task in tasks.values():
                task.cancel()
        failures = {url: each for url, each in outcomes.items() if isinstance(each, Problem)}
        if failures:
            dropped = [{"page": url, "why": problem.cause} for url, problem in failures.items()]
            await self._run.trace("not read", pages=dropped)
        await self._report(list(failures.values()), len(urls), "pages could not be read")
        return {url: each for url, each in outcomes.items() if isinstance(each, WebPage)}

    async def _page(self, url: str) -> WebPage | Problem:
        try:
            return await self._browser.read(self._run.channel.id, url)
        except Problem as problem:
            return problem

    async def _report(self, failures: Sequence[Problem], tried: int, what: str) -> None:
        """A failure is never passed off as finding nothing."""
        if not failures:
            return
        first = failures[0]
        if len(failures) == tried and self._number == 1:
            raise Problem(first.code, f"The {what}. {first.cause}", first.remedy)
        note = f"In round {self._number}, {len(failures)} of {tried} {what}. {first.cause}"
        await self._notebook.note(note, partial=2 * len(failures) >= tried)

    def _passages(
        self,
        pages: Sequence[WebPage],
        standings: Mapping[int, Standing],
        earlier: Sequence[PagesRead],
    ) -> PagesRead:
        """The aspects take turns at their best, until the round has enough. None is read twice."""
        pool = Pool(pages, self._today if self._agenda.recent else None)
        rankings = {
            aspect: pool.best(self._agenda.wanted(aspect, self._task.topic), standing)
            for aspect, standing in standings.items()
        }
        seen = {p for each in earlier for some in each.passages.values() for p in some}
        owners: dict[Excerpt, int] = {}
        unread = [filter(lambda p: p not in seen and p not in owners, r) for r in rankings.values()]
        for _ in range(max(map(len, rankings.values()))):
            for aspect, best in zip(rankings, unread, strict=True):
                if passage := next(best, None):
                    owners[passage] = aspect
        room = self._task.effort.reading_chars // (1 if self._number == 1 else 2)
        kept = list(within(owners, room, self._task.effort.skimmed_chars))
        sources = list(dict.fromkeys(each.source for each in kept))
        kept.sort(key=lambda each: (sources.index(each.source), each.part))
        short = (p for p in pool.passages if p.source in sources and p.part[1] <= _SHORT_PAGE)
        return PagesRead(
            passages={aspect: [p for p in kept if owners[p] == aspect] for aspect in standings},
            rest=[each for each in short if each not in kept and each not in seen],
        )

    async def _trace(
        self, pages: Mapping[str, Visited], passages: Mapping[int, Sequence[Excerpt]]
    ) -> None:
        kept = {each.source for some in passages.values() for each in some}

        def fate(url: str) -> str:
            if original := pages[url].copy_of:
                return f"dropped: a copy of {original}"
            return "kept" if url in kept else "dropped: other pages match better"

        listed = [
            {"page": url, "title": each.title, "fate": fate(url)} for url, each in pages.items()
        ]
        await self._run.trace("read", pages=listed)
        await self._run.verdict(count(len(pages), "new page"))


def _to_read(standings: Iterable[Standing], known: Mapping[str, Visited], most: int) -> list[str]:
    """The best `most` new addresses. Known ones among them come too, for their other passages."""
    chosen = []
    for url in dict.fromkeys(in_turns(sorted(s, key=lambda url: -s[url]) for s in standings)):
        if most > 0:
            chosen.append(url)
            most -= url not in known
    return chosen


def _visited(pages: Iterable[WebPage], known: Mapping[str, Visited]) -> dict[str, Visited]:
    """Of several copies, the first that was found stands for them all."""
    originals = {url: each.sketch for url, each in known.items() if not each.copy_of}
    new = {}
    for page in pages:
        if page.url not in known:
            own = sketch("\n".join(part.text for part in page.excerpts)[:MOST_CHARS_OF_A_PAGE])
            copy_of = original_of(own, originals)
            new[page.url] = Visited(title=shorten(page.title, 120), sketch=own, copy_of=copy_of)
            if not copy_of:
                originals[page.url] = own
    return new


async def _half_of(tasks: Collection[asyncio.Task[WebPage | Problem]], until: float) -> None:
    late = set(tasks)
    while 2 * len(late) > len(tasks) and (seconds := until - time.monotonic()) > 0:
        _, late = await asyncio.wait(late, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)


async def _most_of(
    tasks: Collection[asyncio.Task[WebPage | Problem]], patient_until: float
) -> None:
    if tasks:
        done, late = await asyncio.wait(tasks, timeout=patient_until - time.monotonic())
        if late and 2 * sum(isinstance(task.result(), WebPage) for task in done) < len(tasks):
            await asyncio.wait(late, timeout=_LONGEST_SECONDS - _PATIENT_SECONDS)


def _too_slow(url: str) -> Problem:
    return Problem("timeout", f"{host_of(url)} was too slow to answer.", "Try again later.")


# A model reads only the best passages of a round's pages.


class Pool:
    """The passages of some pages. Building one takes a while, so do it off the event loop."""

    def __init__(self, pages: Sequence[WebPage], today: date | None) -> None:
        """Given `today`, recent pages come first."""
        self._recency = {page.url: _recency(page.dated, today) for page in pages}
        self.passages = [
            replace(passage, part=(nth, len(of_page)))
            for of_page in (list(_passages(page)) for page in pages)
            for nth, passage in enumerate(of_page, start=1)
        ]
        self._urls = [page.url for page in pages]
        own = [terms(passage.text) for passage in self.passages]
        titles = {page.url: terms(page.title) for page in pages}
        whole = {url: list(title) for url, title in titles.items()}
        for passage, words in zip(self.passages, own, strict=True):
            whole[passage.source] += words
        self._by_page = Texts([whole[url] for url in self._urls])
        self._by_passage = Texts(
            [titles[each.source] + words for each, words in zip(self.passages, own, strict=True)]
        )

    def best(self, query: str, standing: Mapping[str, float]) -> list[Excerpt]:
        """Those that share a term with the query, of the pages that the engines gave a `standing`."""
        of_page = dict(zip(self._urls, self._by_page.scores(query), strict=True))
        scored = zip(self.passages, self._by_passage.scores(query), strict=True)
        match = {p: own + of_page[p.source] for p, own in scored if own and p.source in standing}
        # Only a page's head start wears off with each further passage. How well it matches does
        # not, or one long page on the very subject would lose to many that are beside it.
        head_starts = (
            (each, _ENGINES_WEIGHT * standing[each.source] + self._recency[each.source])
            for each in sorted(match, key=lambda each: -match[each])
        )
        left = dict(varied(head_starts, lambda each: each.source))
        return sorted(match, key=lambda each: -match[each] - left[each])


def within(passages: Iterable[Excerpt], room_chars: int, each_chars: int) -> Iterator[Excerpt]:
    """As many as a prompt has room for, if it shows this much of each."""
    for passage in passages:
        # A character of Chinese costs about as many tokens as its three bytes of English would.
        size = len(passage.text[:each_chars].encode()) + _HEADING_CHARS
        if size <= room_chars:
            room_chars -= size
            yield passage


def units_in(passage: Excerpt) -> list[Sentence]:
    """What a model can point at: each sentence, and each block of code whole."""
    units, at, length = [], 0, len(passage.text)
    for start, end in (*passage.code, (length, length)):
        spans = sentence_spans(passage.text[at:start])
        units += [Sentence(passage, at + first, at + last) for first, last in spans]
        units += [Sentence(passage, start, end)] * (start < end)
        at = end
    return units


def best_sentence(sentences: Iterable[Sentence], query: str) -> Sentence | None:
    """A heading or a question states nothing."""
    statements = (
        each
        for each in sentences
        if len(set(terms(each.text))) >= _LEAST_TERMS_OF_A_QUOTE
        and not each.text.endswith(("?", "？"))
    )
    return next((each.item for each in rank(query, statements, lambda each: each.text)), None)


def _recency(dated: str, today: date | None) -> float:
    if not (dated and today):
        return 0
    age_days = abs((today - date.fromisoformat(dated)).days)
    return _RECENT_WEIGHT * _HALVED_AT_DAYS / (_HALVED_AT_DAYS + age_days)


def _passages(page: WebPage) -> Iterator[Excerpt]:
    """Its sections, each under its headings. A PDF's end with their page."""
    room, blocks = MOST_CHARS_OF_A_PAGE, []
    for block in page.blocks:
        if room > 0 and block.text != page.title:
            # With its parents, a list that runs on would have its lead-in where the page has none.
            blocks.append(replace(block, text=block.text[:room], parents=()))
        room -= len(block.text)
    for where, there in groupby(blocks, lambda block: block.where):
        for passage in passages_of(list(there)):
            if not passage.overview:
                code = tuple((b.start, b.end) for b in passage.blocks if b.kind == "code")
                headings = (page.title, *passage.headings)
                yield replace(
                    page.excerpts[0], text=passage.text, where=where, code=code, headings=headings
                )
