"""What a roadmap can be made of: pages and sections that were read, and are on the topic."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, zip_longest
from typing import TypeVar

from pydantic import BaseModel

from core.base.errors import Problem
from core.base.models.chat import Tier
from core.base.runs.records import typed
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.plain import count, one_line, shorten
from core.base.text.sentences import sentences
from core.base.text.terms import terms
from core.features.research.queries import usable
from core.features.roadmaps.records import PURPOSE, Reading, Wanted
from core.knowledge.documents.catalog import Hit
from core.knowledge.search.rank import rank

T = TypeVar("T")

PAGES, NOTES = "pages", "notes:web"

_CHARS_OF_A_PAGE = 20_000
_SENTENCE_CHARS = range(20, 301)
_KEPT_SENTENCES = 4
_FEWEST_TERMS = 12  # Less is a stub, and no reading.
_LEAST_OF_THE_TOPIC = 0.5  # The share of its terms that a reading must have.
_SAME_TEXT = 0.8

_INSTRUCTIONS = """
Someone wants to learn a topic. Write 5 short web search queries that find good reading on it,
from the foundations to advanced practice. Each names the topic and covers another part of it.
"""
_MOST_QUERIES = 6
_MOST_PAGES = 18
_PAGES_AT_ONCE = 6


@dataclass(frozen=True, slots=True)
class Material:
    reading: Reading
    sentences: tuple[str, ...]  # Its most telling ones, in their own order.

    @property
    def text(self) -> str:
        return one_line(" ".join((f"{self.reading.title}.", *self.sentences)))


class Queries(BaseModel):
    queries: list[str] = []


async def search(services: Services, run: Run, state: object) -> None:
    """Find pages to read. This node sees only the learner's own words, and never a document."""
    wanted, notes, found = typed(Wanted, run.input), list[str](), list[Material]()
    if not (await services.browser.rules(run.channel.id)).on:
        notes.append("The web is turned off in this channel, so only its documents were used.")
    elif not wanted.web:
        notes.append("Only this channel's documents were used. Add --web to search the web too.")
    else:
        await run.progress("Searching the web…")
        queries = await _queries(services, run, wanted)
        await run.trace("search", queries=queries)
        hits = await asyncio.gather(*(_urls(services, run, query, notes) for query in queries))
        urls = list(dict.fromkeys(in_turns(*hits)))[:_MOST_PAGES]
        await run.progress(f"Reading {count(len(urls), 'page')}…")
        turn = asyncio.Semaphore(_PAGES_AT_ONCE)
        read = await asyncio.gather(*(_read(services, run, url, wanted, turn) for url in urls))
        found = [each for page in read for each in page or ()]
        if unread := read.count(None):
            notes.append(f"Left out {count(unread, 'page')} that could not be read.")
    await run.save(PAGES, found)
    await run.save(NOTES, notes)
    await run.verdict(f"{count(len(found), 'page')} on the topic")


def from_hit(hit: Hit, wanted: Wanted) -> Iterable[Material]:
    """A hit may span several short sections. Mere lines, rows or pages count as one reading."""
    document, passage = hit.document, hit.best.passage
    headings = {
        b.where: passage.text[b.start : b.end] for b in passage.blocks if b.kind == "heading"
    }
    for where, section in groupby(hit.sentences, lambda s: s.where if headings else hit.where):
        named = ", ".join(filter(None, (document.title or document.name, where)))
        reading = Reading(
            source=document.name,
            title=shorten(headings.get(where, named).lstrip("# "), 100),
            where=where,
            url=document.url,
            document_id=document.id,
        )
        written = [each.text for each in section]
        yield from _on_topic(reading, written, f"{document.name} {named}", wanted)


def distinct(found: Iterable[Material], used: Iterable[Reading]) -> list[Material]:
    """Without what a kept step reads already, and without mirrors of one text."""
    places = {(each.source, each.where) for each in used}
    kept: dict[Material, set[str]] = {}
    for each in found:
        own = set(terms(" ".join(each.sentences)))
        mirrored = any(len(own & other) > _SAME_TEXT * len(own | other) for other in kept.values())
        if not mirrored and (place := (each.reading.source, each.reading.where)) not in places:
            places.add(place)
            kept[each] = own
    return list(kept)


def in_turns(*lists: Sequence[T]) -> list[T]:
    """The best of each list, then the second best of each, and so on."""
    return [each for each in chain.from_iterable(zip_longest(*lists)) if each is not None]


async def _queries(services: Services, run: Run, wanted: Wanted) -> list[str]:
    written = Queries()
    with suppress(Problem):  # The topic itself will do.
        written = await services.models.ask(
            Queries,
            instructions=_INSTRUCTIONS,
            material=wanted.worded,
            tier=Tier.FAST,
            payer=run.payer,
            purpose=PURPOSE,
        )
    return usable([f"{wanted.topic} {wanted.wish}", *written.queries])[:_MOST_QUERIES]


async def _urls(services: Services, run: Run, query: str, notes: list[str]) -> list[str]:
    async def ask() -> list[str]:
        searched = await services.browser.search(run.consent, query, _MOST_PAGES)
        notes.extend(searched.notes)
        return [hit.url for hit in searched.hits]

    try:
        return await run.memo(f"search {query}", list[str], ask)
    except Problem as problem:
        notes.append(f"A web search failed. {problem.cause}")
        return []


async def _read(
    services: Services, run: Run, url: str, wanted: Wanted, turn: asyncio.Semaphore
) -> list[Material] | None:
    """None if it cannot be read."""
    try:
        async with turn:
            page = await services.browser.read(run.channel.id, url)
    except Problem as problem:
        await run.trace("unread", url=url, cause=problem.cause)
        return None
    reading = Reading(source=page.url, title=shorten(page.title or page.url, 100), url=page.url)
    whole = "\n\n".join(each.text for each in page.excerpts)[:_CHARS_OF_A_PAGE]
    return await asyncio.to_thread(lambda: _on_topic(reading, sentences(whole), page.title, wanted))


def _on_topic(
    reading: Reading, written: Sequence[str], heading: str, wanted: Wanted
) -> list[Material]:
    """With its best sentences. Nothing, if the text is too slight or about something else."""
    topic, own = set(terms(wanted.topic)), set(terms(" ".join(written)))
    covered = topic & own.union(terms(heading))
    statements = [
        each
        for each in dict.fromkeys(written)
        if len(each) in _SENTENCE_CHARS and one_line(each).strip("#. ") not in heading
        if not each.endswith(("?", "？"))
    ]
    if (
        not statements
        or len(own) < _FEWEST_TERMS
        or len(covered) < _LEAST_OF_THE_TOPIC * len(topic)
    ):
        return []
    best = rank(f"{wanted.topic} {wanted.wish} {heading}", statements, str)[:_KEPT_SENTENCES]
    telling = sorted((each.item for each in best), key=statements.index)
    return [Material(replace(reading, quote=telling[0]), tuple(telling))]
