"""When a document is taken away, what artifacts took from it goes too. So do a person's own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.artifacts.document import Cited, Document, Prose, Source, Statement
from core.artifacts.messages import withdrawn_copy
from core.artifacts.proposals import withdraw_proposal, withdraw_proposals
from core.artifacts.records import DOCUMENT, find, searchable
from core.chat.erasure import THEIRS, Erasure
from core.chat.message import Span
from core.chat.outbox import revise
from core.store.database import Connection, rows

_ERASED = (Span("(Erased, because its source was removed.)", "italic"),)


def documents_in(document: Document) -> set[int]:
    quoted = {source.document_id for source in document.sources if source.document_id}
    return quoted | {each for said in document.statements() for each in said.drew_on}


def without(document: Document, document_ids: Collection[int]) -> Document:
    """Citation numbers stay as they were, so that the rest still reads the same."""
    gone = set(document_ids)
    numbers = {n for n, (source, _) in document.cited().items() if source.document_id in gone}

    def kept(prose: Prose) -> Prose:
        left: list[Statement] = []
        for said in prose:
            lost = numbers.intersection(said.cites)
            if not lost and gone.isdisjoint(said.drew_on):
                left.append(said)
                continue
            if left and left[-1].text == _ERASED:
                lost.update(left.pop().cites)
            left.append(Statement(_ERASED, tuple(sorted(lost))))
        return tuple(left)

    sources = (_removed(each) if each.document_id in gone else each for each in document.sources)
    return replace(document.reworded(kept), sources=tuple(sources))


async def erase_documents(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    """Erase them from every version of the artifact `key`, and withdraw copies and proposals."""
    query = "SELECT latest FROM artifacts WHERE id = %s FOR NO KEY UPDATE"
    for found in await rows(db, query, [int(key)]):
        await withdraw_proposals(
            db, int(key), "a document that it drew on was removed", document_ids
        )
        for version in range(1, found["latest"] + 1):
            artifact = await find(db, channel_id, int(key), version)
            if (document := without(artifact.document, document_ids)) == artifact.document:
                continue
            await db.execute(
                "UPDATE artifact_versions SET document = %s, searchable = %s"
                " WHERE artifact_id = %s AND version = %s",
                [DOCUMENT.dump(document), searchable(document), artifact.id, version],
            )
            query = (
                "SELECT message_key FROM artifact_copies WHERE (artifact_id, version) = (%s, %s)"
            )
            for copy in await rows(db, query, [artifact.id, version]):
                await revise(db, channel_id, copy["message_key"], withdrawn_copy(artifact))


async def erase_person(erasure: Erasure) -> Sequence[str]:
    for own in await erasure.run(f"SELECT id FROM artifacts WHERE {THEIRS} FOR NO KEY UPDATE"):
        await withdraw_proposals(erasure.db, own["id"], "its report was deleted")
    for own in await erasure.run(f"DELETE FROM proposals WHERE {THEIRS} RETURNING id, channel_id"):
        await withdraw_proposal(erasure.db, own["channel_id"], own["id"], "its author is forgotten")
    erased = await erasure.run(f"DELETE FROM artifacts WHERE {THEIRS} RETURNING id::text")
    query = "DELETE FROM derivations WHERE kind = 'artifact' AND key = ANY (%(keys)s)"
    await erasure.run(query, keys=[row["id"] for row in erased])
    reworked = await erasure.run(
        "UPDATE artifact_versions version SET author = %(nobody)s FROM artifacts"
        " WHERE id = artifact_id AND version.author = %(author)s"
        " AND channel_id = ANY (%(channels)s) RETURNING 1"
    )
    return ("Versions of others' artifacts that I wrote for you.",) if reworked else ()


def _removed(source: Source) -> Source:
    return Source(name="", quotes=tuple(Cited(each.n, "") for each in source.quotes), removed=True)
