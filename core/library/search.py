"""Searching the documents that a channel may see."""

from dataclasses import dataclass

from core.chat.scope import Channel
from core.index.passages import Sentence
from core.library.library import Document, Library
from core.store.database import Connection


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    document: Document
    text: str  # The section around the match, of about 2,500 characters at most.
    sentences: tuple[Sentence, ...]  # All of `text`, each with its place and offsets.
    matched: tuple[int, ...]  # Positions in `sentences`, best first.
    quote: str  # A verbatim part of `text`: the best sentence and its neighbours.
    where: str
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Found:
    hits: tuple[Hit, ...]  # Best first.
    notes: tuple[str, ...]  # What was degraded.
    documents_searched: int


async def search(
    library: Library, db: Connection, channel: Channel, query: str, limit: int
) -> Found:
    raise NotImplementedError
