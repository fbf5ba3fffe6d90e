"""The lines of stored documents, as `relate` takes them."""

from collections.abc import Collection

from core.base.store.database import Connection
from core.base.text.sentences import Excerpt
from core.knowledge.documents.catalog import documents_by_id
from core.knowledge.evidence.lines import Line, lines_of
from core.knowledge.search.passages import read_passages


async def document_lines(db: Connection, passage_ids: Collection[int]) -> dict[int, list[Line]]:
    """By passage. An overview only repeats others, so it is left out, as is what is no document's."""
    stored = await read_passages(db, passage_ids) if passage_ids else {}
    documents = await documents_by_id(db, {e.entry_id for e in stored.values()}) if stored else {}
    sources = {
        id: Excerpt(
            source=document.name,
            text="",
            title=document.title,
            url=document.url,
            dated=str(document.dated or ""),
            origin=id,
        )
        for id, document in documents.items()
    }
    return {
        id: lines_of(each.passage, sources[each.entry_id])
        for id, each in stored.items()
        if each.entry_id in sources and not each.passage.overview
    }
