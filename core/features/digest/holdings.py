"""What a channel knows on the subjects of some items, looked up for all of them at once."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, reduce
from hashlib import blake2b
from itertools import islice, zip_longest
from operator import ior

import numpy as np
from numpy.typing import NDArray

from core.base.chat.channels import Channel
from core.base.chat.layout.tidy import words
from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.outside.exports import Document
from core.base.services import Services
from core.base.store.database import Connection, Database, Row, first, rows
from core.base.text.memo import remembered
from core.base.text.sentences import Excerpt, Sentence, sentences_of
from core.features.artifacts.records import STORED_DOCUMENT
from core.features.digest.cards import Comparison, Holding
from core.features.digest.items import Item
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND
from core.knowledge.documents.lines import document_lines
from core.knowledge.evidence.relate import size_of
from core.knowledge.memory.records import FACTS, memory_from
from core.knowledge.search.keywords import keywords
from core.knowledge.search.postings import Holders, Terms, totals_of
from core.knowledge.search.touches import CLOSE, Change, Touched, by_text, touched_by

Held = dict[Sentence, Holding]  # Each sentence with the thing that holds it.

_MOST_REPORTS, _MOST_CARDS = 50, 200  # the latest
_REPORT_CHARS, _CARD_CHARS = 8000, 2000
_SCOUTED_CHARS, _SHORTEST_OPENING = 120_000, 200  # in all, and of one item
_MOST_EMBEDDED, _CHANGE_TOKENS = 200, 128  # of one item's changes
_ONE_THOUGHT_CHARS = 3000  # A paragraph that is longer is likely a text that lost its breaks.
# For each item:
SECTIONS_CHARS = 52_000
_MOST_SECTIONS = 100
_REPORTS, _CARDS, _CLOSEST = 2, 2, 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Stock:
    """All that a channel has to compare with."""

    shelves: Sequence[int]  # of documents and facts
    passages: int
    documents: int
    reports: Sequence[Row]
    cards: Sequence[Row]

    def __bool__(self) -> bool:
        return bool(self.passages or self.reports or self.cards)


@dataclass(frozen=True, slots=True, kw_only=True)
class Near:
    """What the channel holds on one item's subject."""

    ours: Held  # The team's position: from documents, facts and reports.
    closest: Held  # The few sections of those that are nearest, the nearest first.
    closeness: float


async def stock_of(db: Connection, channel: Channel) -> Stock:
    of_documents = await visible(db, channel.audience, SHELF_KIND)
    of_facts = await visible(db, channel.audience, FACTS)
    documents = await totals_of(db, of_documents)
    facts = (await totals_of(db, of_facts)).passages if of_facts else 0
    reports = await rows(
        db,
        "SELECT id, version, left(searchable, %s) AS text FROM artifacts"
        " JOIN artifact_versions ON (artifact_id, version) = (id, latest)"
        " WHERE channel_id = %s AND kind = 'report' ORDER BY id DESC LIMIT %s",
        [_REPORT_CHARS, channel.id, _MOST_REPORTS],
    )
    # A seed is left out: it is a person's own words, and no news.
    cards = await rows(
        db,
        "SELECT items.id, cards.id AS card_id, content ->> 'title' AS title, url, published_at,"
        " left(text, %s) AS text FROM cards JOIN items ON items.id = item_id"
        " WHERE channel_id = %s AND posted_at IS NOT NULL AND removed_by IS NULL"
        " AND author IS NULL ORDER BY posted_at DESC LIMIT %s",
        [_CARD_CHARS, channel.id, _MOST_CARDS],
    )
    return Stock(
        shelves=[*of_documents, *of_facts],
        passages=documents.passages + facts,
        documents=documents.entries,
        reports=reports,
        cards=cards,
    )


async def scout(
    services: Services, db: Connection, stock: Stock, items: Sequence[Item]
) -> list[int]:
    """The ids of those that are close to one of the team's passages, the closest first.

    They may be a thousand, so it goes by their openings and the vectors that they have already.
    """
    opening = max(_SCOUTED_CHARS // (len(items) or 1), _SHORTEST_OPENING)
    texts = [
        [
            Change(item.title, paragraph, None if at else item.vector)
            for at, paragraph in enumerate(item.text[:opening].split("\n\n"))
        ]
        for item in items
    ]
    found = await touched_by(
        db, stock.shelves, texts, passages=stock.passages, embedder=services.embedder
    )
    close = [(max(near.values()), item.id) for near, item in zip(found, items, strict=True) if near]
    return [item for _, item in sorted(close, reverse=True)]


async def near_to(
    services: Services,
    db: Connection,
    stock: Stock,
    items: Sequence[Item],
    texts: Sequence[Sequence[Change]],
) -> list[Near]:
    """For each item, the sections and reports that its changes touch."""
    if services.embedder and stock.passages:
        with suppress(Problem):  # Their words will do, and the ranking has said what failed.
            texts = await _embedded(services.database, db, services.embedder, items, texts)
    touched = await touched_by(
        db, stock.shelves, texts, passages=stock.passages, embedder=services.embedder
    )
    reports = await asyncio.to_thread(_near_rows, stock.reports, texts, _REPORTS)
    sections = await _of_passages(db, {p for t in touched for p in islice(t, _MOST_SECTIONS)})
    by_report = {
        at: await of_stored_report(db, stock.reports[at]["id"], stock.reports[at]["version"])
        for at in {at for near in reports for at in near}
    }
    size = cache(lambda passage: size_of(list(sections[passage])))

    def near(passages: Touched, reported: Touched) -> Near:
        room, chosen = SECTIONS_CHARS, []
        for passage in filter(sections.__contains__, passages):
            if size(passage) <= room:
                room -= size(passage)
                chosen.append(passage)
        return Near(
            ours=_merged(
                [*(sections[p] for p in sorted(chosen)), *(by_report[r] for r in reported)]
            ),
            closest=_merged(sections[p] for p in chosen[:_CLOSEST]),
            closeness=max([*passages.values(), *reported.values()], default=0),
        )

    return await asyncio.to_thread(lambda: list(map(near, touched, reports)))


def earlier_cards(stock: Stock, texts: Sequence[Sequence[Change]]) -> list[Held]:
    """For each text, the sentences of the cards that its changes touch. It blocks."""
    return [
        _merged(_of_card(stock.cards[at]) for at in near)
        for near in _near_rows(stock.cards, texts, _CARDS)
    ]


async def still_held(db: Connection, channel: Channel, comparison: Comparison) -> Comparison | None:
    """The pairs whose side of ours is still there.

    Whatever takes one away now waits for this transaction, and then finds its rows.
    """
    shelves = [s for kind in (SHELF_KIND, FACTS) for s in await visible(db, channel.audience, kind)]
    found = await rows(
        db,
        "SELECT id FROM entries WHERE id = ANY (%s::bigint[]) AND shelf_id = ANY (%s::bigint[])"
        " ORDER BY id FOR SHARE",
        [[p.holding.id for p in comparison.pairs if p.holding.is_entry], shelves],
    )
    entries = {row["id"] for row in found}
    kept = [
        pair
        for pair in comparison.pairs
        if pair.holding.kind == "card"
        or (pair.holding.is_entry and pair.holding.id in entries)
        or (pair.holding.kind == "report" and await _still_reported(db, channel, pair))
    ]
    return Comparison.of(kept)


def _merged(parts: Iterable[Held]) -> Held:
    return reduce(ior, parts, Held())


async def _embedded(
    database: Database,
    db: Connection,
    embedder: Embedder,
    items: Sequence[Item],
    texts: Sequence[Sequence[Change]],
) -> list[list[Change]]:
    """An item's changes are embedded once, for all channels. A lone paragraph has the item's vector."""
    query = "SELECT item_id, changes_mark, changes FROM item_vectors"
    query += " WHERE model = %s AND item_id = ANY (%s::bigint[]) AND changes IS NOT NULL"
    found = await db.execute(query, [embedder.name, [item.id for item in items]], binary=True)
    stored = {(r["item_id"], r["changes_mark"]): r["changes"] for r in await found.fetchall()}
    embedded = []
    for item, changes in zip(items, texts, strict=True):
        vectors: Sequence[NDArray[np.float32] | None] = [item.vector]
        if len(item.text) <= _ONE_THOUGHT_CHARS and "\n" not in item.text:
            vectors = [item.vector] * len(changes)
        elif item.vector is not None and len(changes) > 1:
            wording = [f"{item.title}\n{each.text}" for each in changes[:_MOST_EMBEDDED]]
            mark = blake2b(ascii([len(item.vector), wording]).encode(), digest_size=8).digest()
            if not (packed := stored.get((item.id, mark))):
                made = await embedder.embed(wording, max_tokens=_CHANGE_TOKENS)
                packed = made.astype("<f2").tobytes()
                async with database.connection() as apart:
                    await apart.execute(
                        "UPDATE item_vectors SET (changes_mark, changes) = (%s, %s)"
                        " WHERE (item_id, model) = (%s, %s)",
                        [mark, packed, item.id, embedder.name],
                    )
            vectors = list(np.frombuffer(packed, "<f2").reshape(len(wording), -1).astype("f4"))
        embedded.append([Change(c.title, c.text, v) for c, v in zip_longest(changes, vectors) if c])
    return embedded


def _near_rows(
    found: Sequence[Row], texts: Sequence[Sequence[Change]], limit: int
) -> list[Touched]:
    """For each text, the positions of the closest. They have no vectors."""
    if not found:
        return [{} for _ in texts]
    holders = Holders.among([_held_terms(r.get("title", ""), r["text"]) for r in found])
    shared = holders.shares([change.terms for text in texts for change in text], limit)
    pairs = zip(*(each.tolist() for each in shared), strict=True)
    close = ((change, at, 2 * share) for change, at, share in pairs if 2 * share >= CLOSE)
    return [dict(islice(near.items(), limit)) for near in by_text(texts, close)]


@remembered
def _held_terms(title: str, text: str) -> Terms:
    return Terms.of(dict.fromkeys(keywords(f"{title} {text}"), 1))


async def _still_reported(db: Connection, channel: Channel, comparison: Comparison) -> bool:
    report_id = comparison.holding.id
    query = "SELECT latest FROM artifacts WHERE id = %s AND channel_id = %s FOR SHARE"
    report = await first(db, query, [report_id, channel.id])
    stated = await of_stored_report(db, report_id, report["latest"]) if report else {}
    return any(sentence.text == comparison.ours.quote for sentence in stated)


# The sentences of a passage, a report or an earlier card.


async def _of_passages(db: Connection, ids: Collection[int]) -> dict[int, Held]:
    if not ids:
        return {}
    held: dict[int, Held] = {
        passage: {line: Holding(kind="document", id=line.excerpt.origin or 0) for line in lines}
        for passage, lines in (await document_lines(db, ids)).items()
    }
    query = "SELECT * FROM memories WHERE passage_id = ANY (%s::bigint[]) AND superseded_by IS NULL"
    for row in await rows(db, query, [list(ids)]):
        fact = memory_from(row)
        excerpt = Excerpt(source=fact.source, text=fact.text, dated=str(fact.said_at.date()))
        holding = Holding(kind="memory", id=fact.id)
        held[row["passage_id"]] = dict.fromkeys(sentences_of(excerpt), holding)
    return held


async def of_stored_report(db: Connection, report_id: int, version: int) -> Held:
    """Nothing if it has been deleted."""
    query = "SELECT * FROM artifact_versions WHERE (artifact_id, version) = (%s, %s)"
    if not (row := await first(db, query, [report_id, version])):
        return {}
    return _of_report(
        report_id, STORED_DOCUMENT.load(row["document"]), str(row["created_at"].date())
    )


def _of_card(row: Row) -> Held:
    excerpt = Excerpt(
        source=row["url"] or f"card {row['card_id']}",
        text=row["text"] or row["title"],
        where=row["title"],
        title=row["title"],
        url=row["url"],
        dated=str(row["published_at"].date()),
    )
    return dict.fromkeys(sentences_of(excerpt), Holding(kind="card", id=row["id"]))


def _of_report(report_id: int, report: Document, dated: str) -> Held:
    """What it states on evidence, and what it quotes. Remarks and open questions are no knowledge."""
    cited = {n: pair for n, pair in report.cited().items() if not pair[0].removed}
    claims = [
        (words(said.text), {*said.drew_on, *(cited[n][0].document_id for n in said.cites)})
        for said in report.statements()
        if said.cites and cited.keys() >= set(said.cites)
    ]
    claims += [(quote.quote, {source.document_id}) for source, quote in cited.values()]
    held: Held = {}
    for text, documents in claims:
        excerpt = Excerpt(
            source=f"artifact {report_id}",
            text=text,
            where=report.title,
            title=report.title,
            dated=dated,
        )
        rests_on = tuple(sorted(filter(None, documents)))
        holding = Holding(kind="report", id=report_id, documents=rests_on)
        held = dict.fromkeys(sentences_of(excerpt), holding) | held
    return held
