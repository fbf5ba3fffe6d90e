"""Web queries: how they are made safe, and which words must not leave."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import TypeVar

from core.base.browser import as_query
from core.base.chat.channels import Channel
from core.base.chat.request import Conversation
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.text.sentences import Excerpt, sentences
from core.base.text.terms import terms, words
from core.features.answers.records import threads_of
from core.knowledge.documents.catalog import search
from core.knowledge.memory.recall import facts_about

T = TypeVar("T")

LINK = re.compile(r"\bhttps?://[^\s<>\"“”]*[^\s<>\"“”.,;:!?)]", re.IGNORECASE)

_RUN_TERMS = 4
_PARAPHRASE = 0.75  # Of a claim's terms, in one sentence.
_PASSAGES = 20

_MOST_TURNS = 4

_RUN_WORDS = 5
_MOST_WORDS = 20_000


def usable(queries: Iterable[str], asked: Iterable[str] = ()) -> list[str]:
    """Without repeats, and without addresses."""
    seen = {frozenset(terms(query)) for query in asked} | {frozenset[str]()}
    kept = []
    for query in map(as_query, queries):
        if (key := frozenset(terms(query))) not in seen:
            seen.add(key)
            kept.append(query)
    return kept


def in_turns(lists: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    return (each for turn in zip_longest(*lists) for each in turn if each is not None)


# What of a person's words repeats a document or a memory, and so goes to no search engine.


@dataclass(frozen=True, slots=True)
class Repeated:
    sentences: Sequence[str] = ()  # Of the person's own.
    documents: Sequence[Excerpt] = ()
    memories: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.sentences)


async def repeated_by(
    services: Services, db: Connection, channel: Channel, typed: str, *, public: str = ""
) -> Repeated:
    """`public` is text that is on the web or has been searched for. Its words give nothing away."""
    repeating, documents, memories = [], [], []
    known = terms(public)
    for line in dict.fromkeys(sentences(typed)):
        found = await search(services, db, channel, line, _PASSAGES, by_meaning=False)
        hits = [hit.document for hit in found.hits if _repeats(line, hit.text, known)]
        facts = await facts_about(services, db, channel, line)
        facts = [fact for fact in facts if _repeats(line, fact.text, known)]
        repeating += [line] * bool(hits or facts)
        documents += [Excerpt(source=each.name, text="", origin=each.id) for each in hits]
        memories += [fact.source for fact in facts]
    return Repeated(repeating, documents, memories)


async def public_turns(here: Conversation) -> tuple[str, ...]:
    """What this person has had researched there, oldest first. Nothing else was said for the web."""
    found = await rows(
        here.db,
        "SELECT title FROM runs WHERE channel_id = %s AND thread = ANY (%s) AND author = %s"
        " AND graph = 'research' ORDER BY id DESC LIMIT %s",
        [here.channel.id, threads_of(here), here.person.key, _MOST_TURNS],
    )
    return tuple(row["title"] for row in reversed(found))


def runs_of_words(text: str) -> set[int]:
    every = words(text)[:_MOST_WORDS]
    runs = zip(*(islice(every, at, None) for at in range(_RUN_WORDS)), strict=False)
    return {zlib.crc32(" ".join(run).encode()) for run in runs}


def _repeats(line: str, passage: str, public: Sequence[str]) -> bool:
    own = terms(line)
    if (_runs(own) & _runs(terms(passage))) - _runs(public):
        return True
    shared = (set(own).intersection(terms(each)) for each in sentences(passage))
    return any(len(s) >= _PARAPHRASE * len(set(own)) and s.difference(public) for s in shared)


def _runs(found: Sequence[str]) -> set[tuple[str, ...]]:
    return {tuple(found[at : at + _RUN_TERMS]) for at in range(len(found) - _RUN_TERMS + 1)}
