"""The sentences of a passage, a report or an earlier card, each with the thing that holds it."""

from collections.abc import Collection

from core.artifacts.document import Document
from core.artifacts.records import DOCUMENT
from core.chat.layout.tidy import words
from core.evidence.sources import Excerpt, Sentence, sentences_of
from core.feed.standing.comparison import Holding
from core.index.passages import Passage
from core.index.stored import read_passages
from core.library.catalog import documents_by_id
from core.library.library import Document as Filed
from core.memory.records import memories_by_id
from core.store.database import Connection, Row, first

Held = dict[Sentence, Holding]


async def of_passages(db: Connection, ids: Collection[int]) -> dict[int, Held]:
    if not ids:
        return {}
    stored = await read_passages(db, ids)
    entries = {each.entry_id for each in stored.values()}
    documents = await documents_by_id(db, entries)
    facts = {m.id: m for m in await memories_by_id(db, entries) if not m.superseded_by}
    held: dict[int, Held] = {}
    for passage_id, each in stored.items():
        if document := documents.get(each.entry_id):
            held[passage_id] = _of_document(document, each.passage)
        elif fact := facts.get(each.entry_id):
            excerpt = Excerpt(source=fact.source, text=fact.text, dated=str(fact.said_at.date()))
            holding = Holding(kind="memory", id=fact.id)
            held[passage_id] = dict.fromkeys(sentences_of(excerpt), holding)
    return held


def _of_document(document: Filed, passage: Passage) -> Held:
    excerpts = {
        where: Excerpt(
            source=document.name,
            text=passage.text,
            where=where,
            title=document.title,
            url=document.url,
            dated=str(document.dated or ""),
            origin=document.id,
        )
        for where in {sentence.where for sentence in passage.sentences}
    }
    holding = Holding(kind="document", id=document.id)
    body = [each for each in passage.sentences if each.text not in passage.headings]
    return {Sentence(excerpts[s.where], s.start, s.end): holding for s in body or passage.sentences}


async def of_stored_report(db: Connection, report_id: int, version: int) -> Held:
    """Nothing if it has been deleted."""
    query = "SELECT * FROM artifact_versions WHERE (artifact_id, version) = (%s, %s)"
    if not (row := await first(db, query, [report_id, version])):
        return {}
    return _of_report(report_id, DOCUMENT.load(row["document"]), str(row["created_at"].date()))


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


def of_card(row: Row) -> Held:
    excerpt = Excerpt(
        source=row["url"] or f"card {row['card_id']}",
        text=row["text"] or row["title"],
        where=row["title"],
        title=row["title"],
        url=row["url"],
        dated=str(row["published_at"].date()),
    )
    return dict.fromkeys(sentences_of(excerpt), Holding(kind="card", id=row["id"]))
