"""What a channel knows on the subjects of some items, looked up for all of them at once."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from core.base.chat.channels import Channel
from core.base.chat.layout.tidy import words
from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.outside.exports import Document
from core.base.services import Services
from core.base.store.database import Connection, Database, Row, first, rows
from core.base.text.sentences import Excerpt, Sentence, sentences_of
from core.features.artifacts.records import STORED_DOCUMENT
from core.features.digest.cards import Comparison, Holding
from core.features.digest.similarity import Candidate
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND
from core.knowledge.documents.lines import document_lines
from core.knowledge.evidence.lines import Line, changes_in
from core.knowledge.evidence.relate import size_of
from core.knowledge.memory.records import FACTS, memory_from
from core.knowledge.search.keywords import keywords
from core.knowledge.search.postings import Holders, Totals, totals_of
from core.knowledge.search.touches import CLOSE, Change, touched_by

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
    cards: Held
    closeness: float


async def stock_of(db: Connection, channel: Channel) -> Stock:
    of_documents = await visible(db, channel.audience, SHELF_KIND)
    of_facts = await visible(db, channel.audience, FACTS)
    documents, facts = [
        await totals_of(db, shelves) if shelves else Totals(entries=0, passages=0, terms=0)
        for shelves in (of_documents, of_facts)
    ]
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
        passages=documents.passages + facts.passages,
        documents=documents.entries,
        reports=reports,
        cards=cards,
    )


async def scout(
    services: Services, db: Connection, stock: Stock, items: Sequence[Candidate]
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
    close = [(each.closeness, item.id) for each, item in zip(found, items, strict=True)]
    return [item for closeness, item in sorted(close, reverse=True) if closeness >= CLOSE]


async def near_to(
    services: Services, db: Connection, stock: Stock, told: Mapping[Candidate, Sequence[Line]]
) -> list[Near]:
    """For each item, the sections, reports and cards that its changes touch."""
    texts = await asyncio.to_thread(
        lambda: {
            item: [Change(item.title, text) for text in changes_in(_without_title(item, lines))]
            for item, lines in told.items()
        }
    )
    if services.embedder and stock.passages:
        with suppress(Problem):  # Their words will do, and the ranking has said what failed.
            texts = await _embedded(services.database, services.embedder, texts)
    changes = list(texts.values())
    touched = await touched_by(
        db, stock.shelves, changes, passages=stock.passages, embedder=services.embedder
    )
    reports, cards = await asyncio.to_thread(
        lambda: (
            _near_rows(stock.reports, changes, _REPORTS),
            _near_rows(stock.cards, changes, _CARDS),
        )
    )
    sections = await _of_passages(db, {p for t in touched for p in t.passages[:_MOST_SECTIONS]})
    by_report = {
        at: await of_stored_report(db, stock.reports[at]["id"], stock.reports[at]["version"])
        for at in {at for near in reports for at in near}
    }
    sizes = await asyncio.to_thread(lambda: {p: size_of(list(s)) for p, s in sections.items()})

    def near(at: int) -> Near:
        room, chosen = SECTIONS_CHARS, []
        for passage in filter(sizes.__contains__, touched[at].passages):
            if sizes[passage] <= room:
                room -= sizes[passage]
                chosen.append(passage)
        held = [*(sections[p] for p in sorted(chosen)), *(by_report[r] for r in reports[at])]
        return Near(
            ours={line: by for each in held for line, by in each.items()},
            closest={line: by for p in chosen[:_CLOSEST] for line, by in sections[p].items()},
            cards={
                line: by for card in cards[at] for line, by in _of_card(stock.cards[card]).items()
            },
            closeness=max([touched[at].closeness, *reports[at].values()]),
        )

    return await asyncio.to_thread(lambda: list(map(near, range(len(changes)))))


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


def _without_title(item: Candidate, lines: Sequence[Line]) -> Sequence[Line]:
    """It goes with every change anyway."""
    return [line for line in lines if line.text != item.title] or lines


async def _embedded(
    database: Database, embedder: Embedder, texts: Mapping[Candidate, list[Change]]
) -> dict[Candidate, list[Change]]:
    """An item's changes are embedded once, for all channels. A lone paragraph has the item's vector."""
    async with database.connection() as db:
        query = "SELECT item_id, changes_mark, changes FROM item_vectors"
        query += " WHERE model = %s AND item_id = ANY (%s::bigint[]) AND changes IS NOT NULL"
        found = await db.execute(query, [embedder.name, [item.id for item in texts]], binary=True)
        stored = {(r["item_id"], r["changes_mark"]): r["changes"] for r in await found.fetchall()}
    embedded = {}
    for item, changes in texts.items():
        vectors: Sequence[NDArray[np.float32] | None] = [item.vector]
        if len(item.text) <= _ONE_THOUGHT_CHARS and "\n" not in item.text:
            vectors = [item.vector] * len(changes)
        elif item.vector is not None and len(changes) > 1:
            wording = [f"{item.title}\n{each.text}" for each in changes[:_MOST_EMBEDDED]]
            mark = blake2b(ascii([len(item.vector), wording]).encode(), digest_size=8).digest()
            if not (packed := stored.get((item.id, mark))):
                made = await embedder.embed(wording, max_tokens=_CHANGE_TOKENS)
                packed = made.astype("<f2").tobytes()
                async with database.connection() as db:
                    await db.execute(
                        "UPDATE item_vectors SET (changes_mark, changes) = (%s, %s)"
                        " WHERE (item_id, model) = (%s, %s)",
                        [mark, packed, item.id, embedder.name],
                    )
            vectors = list(np.frombuffer(packed, "<f2").reshape(len(wording), -1).astype("f4"))
        first_ones = [replace(c, vector=v) for c, v in zip(changes, vectors, strict=False)]
        embedded[item] = [*first_ones, *changes[len(first_ones) :]]
    return embedded


def _near_rows(
    found: Sequence[Row], texts: Sequence[Sequence[Change]], limit: int
) -> list[dict[int, float]]:
    """For each text, the positions of the closest with their closeness. They have no vectors."""
    if not found:
        return [{} for _ in texts]
    terms = [change.terms for text in texts for change in text]
    of_text = [at for at, text in enumerate(texts) for _ in text]
    held = [_held_terms(f"{r.get('title', '')} {r['text']}") for r in found]
    shared = Holders.among(held, set[str]().union(*terms)).shares(terms, limit)
    near: list[dict[int, float]] = [{} for _ in texts]
    for pair in np.argsort(-shared.weights, kind="stable"):
        if (closeness := 2 * float(shared.weights[pair])) < CLOSE:
            break
        if len(own := near[of_text[shared.queries[pair]]]) < limit:
            own.setdefault(int(shared.holders[pair]), closeness)
    return near


@lru_cache(maxsize=4096)  # Every digest reads the earlier cards again, and channels share many.
def _held_terms(text: str) -> tuple[str, ...]:
    return tuple(set(keywords(text)))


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
