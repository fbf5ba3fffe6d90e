"""Getting documents into the index: by keyword at once, and by meaning in the background.

There too, documents that an earlier version stored are read again from their originals.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import groupby

from core.base.chat.channels import Channel
from core.base.chat.message import Message, footnote
from core.base.chat.outbox import Origin, post, revise
from core.base.chat.request import Progress, Request
from core.base.errors import Problem
from core.base.models.server import Embedder
from core.base.outside.documents import Block, Parsed
from core.base.services import Services
from core.base.store.database import Connection, Database, Row, first, one, rows
from core.base.store.disk import require_room
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import shorten
from core.base.text.terms import mostly_english
from core.knowledge.documents.catalog import last_part, take_turn, turn_is_free
from core.knowledge.documents.sections import passages_of
from core.knowledge.search import embeddings
from core.knowledge.search.entries import Entry, rewriting

FILL_VECTORS = Job("library.fill_vectors")
REREAD = Job("documents.reread")
FOLLOW_REREADING = Job("corrections.follow_rereading")  # Named here, since features import this.

_log = logging.getLogger(__name__)
_progress_log = logging.getLogger("insightgap.progress")

MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_EMBEDDER = "all-MiniLM-L6-v2"
_LANGUAGE_SAMPLE = 100  # passages
_STEP_SECONDS = 5  # Then the job reports, and queues its own next step behind other work.
_PAUSE_AFTER_FAILURE = timedelta(minutes=5)
_REREADING_LEASE = timedelta(minutes=15)
_TITLE_CHARS = 300
_PART_CHARS = 4_000_000  # So much is cut into passages at a time.
# The rows of a long table are all alike in meaning, and are looked up by a name or a number. Their
# vectors would keep the embedder from every other document for an hour.
_TABLE_CHARS_BY_MEANING = 1_000_000
_ROW_CHARS_BY_MEANING = 5_000_000  # in all the tables of a document


def labels_of(name: str, parsed: Parsed) -> dict[str, str]:
    return {
        "title": shorten(parsed.title, _TITLE_CHARS),
        "name": last_part(name) if "://" in name else name,
    }


async def require_room_for(db: Connection, name: str, parsed: Parsed, file_bytes: int = 0) -> None:
    text_chars = await asyncio.to_thread(sum, (len(block.text) for block in parsed.blocks))
    await require_room(db, name, text_chars=text_chars, file_bytes=file_bytes)


async def index(
    db: Connection, entry: Entry, parsed: Parsed, progress: Progress | None = None
) -> tuple[str, ...]:
    """Gives the notes for whoever added it."""
    parts, done, plain_rows = _parts(parsed.blocks), 0, 0
    while done < len(parsed.blocks):
        if done and progress:
            await progress(f"Indexing {shorten(entry.name, 80)}: {done / len(parsed.blocks):.0%}")
        blocks, keywords_only = await asyncio.to_thread(next, parts)
        passages = await asyncio.to_thread(passages_of, blocks)
        passages = [each for each in passages if not (done and each.overview)]
        await entry.add(db, passages, keywords_only=keywords_only)
        done += len(blocks)
        plain_rows += len(blocks) * keywords_only
    note = (
        f"{plain_rows:,} of its rows are found by their words and figures only, as it is so long."
    )
    return (*parsed.notes, note) if plain_rows else parsed.notes


def _parts(blocks: Iterable[Block]) -> Iterator[tuple[list[Block], bool]]:
    """Runs of blocks, each with whether it is found by keyword only. Most documents are one."""
    chars = table_chars = row_chars = 0

    def part_of(block: Block) -> tuple[int, bool]:
        nonlocal chars, table_chars, row_chars
        chars += len(block.text)
        table_chars = table_chars + len(block.text) if block.kind == "row" else 0
        if 0 < table_chars <= _TABLE_CHARS_BY_MEANING:
            row_chars += len(block.text)
        beyond = table_chars > _TABLE_CHARS_BY_MEANING or row_chars > _ROW_CHARS_BY_MEANING
        return chars // _PART_CHARS, beyond and block.kind == "row"

    return ((list(run), keywords_only) for (_, keywords_only), run in groupby(blocks, part_of))


async def sweep_outdated(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    neglected = await rows(
        db,
        "SELECT id FROM channels WHERE id = coalesce(%s, id) AND now() >= ("
        " SELECT max(reread_at) FROM documents WHERE channel_id = channels.id)",
        [only and only.id],
    )
    for channel in neglected:
        await start_rereading(db, jobs, channel["id"])


async def start_rereading(db: Connection, jobs: Jobs, channel_id: int) -> None:
    """The last document's time is put off again and again, which keeps the sweep away."""
    if await first(
        db,
        """
        UPDATE documents SET reread_at = now() + %s WHERE id = (
            SELECT id FROM documents WHERE channel_id = %s AND reread_at IS NOT NULL
            ORDER BY reread_at DESC, id DESC LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id
        """,
        (_REREADING_LEASE, channel_id),
    ):
        await jobs.defer(db, REREAD, lock="reread", channel_id=channel_id)


async def reread(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    """A document keeps its id, and so its names, its sharing and all that rests on it."""
    database, deadline = services.database, time.monotonic() + _STEP_SECONDS
    async with database.connection() as db:
        while document := await _next_outdated(db, channel_id):
            try:
                await _reread(services, db, jobs, document)
            except Problem as problem:
                _progress_log.warning("Stored documents will be read again later. %s", problem)
                return
            # One by one, so that the channel is never searched by keyword only meanwhile.
            await embeddings.catch_up(
                database, db, services.embedder, [document["shelf_id"]], batches=4
            )
            if time.monotonic() >= deadline:
                break
    async with database.transaction() as db:
        query = "SELECT count(*) FROM documents WHERE channel_id = %s AND reread_at IS NOT NULL"
        if left := (await one(db, query, [channel_id]))["count"]:
            _progress_log.info("Reading stored documents again: %s to go.", f"{left:,}")
            await start_rereading(db, jobs, channel_id)
        else:
            await start_filling(services, db, jobs, channel_id)


async def _next_outdated(db: Connection, channel_id: int) -> Row | None:
    cursor = await db.execute(
        """
        SELECT id, channel_id, original, media_type, (SELECT shelf_id FROM entries
                WHERE id = documents.id),
            (SELECT CASE WHEN edited IS NULL THEN given_name ELSE name END FROM document_names
                WHERE document_id = documents.id ORDER BY id LIMIT 1) AS name
        FROM documents WHERE channel_id = %s AND reread_at IS NOT NULL
        ORDER BY reread_at, id LIMIT 1
        """,
        [channel_id],
        binary=True,
    )
    return await cursor.fetchone()


async def _reread(services: Services, db: Connection, jobs: Jobs, document: Row) -> None:
    name, parsed = document["name"], None
    try:
        parsed = await services.documents.parse(name, document["original"], document["media_type"])
    except Problem as problem:
        _log.warning("Document %s stays as it was read before: %s", document["id"], problem.code)
    async with db.transaction():
        await take_turn(db, document["channel_id"])
        still_due = await first(
            db,
            "UPDATE documents SET reread_at = NULL WHERE id = %s AND reread_at IS NOT NULL"
            " RETURNING id",
            [document["id"]],
        )
        if still_due and parsed:
            await require_room_for(db, name, parsed)
            async with rewriting(db, document["id"], **labels_of(name, parsed)) as entry:
                await index(db, entry, parsed)
            await db.execute(
                "UPDATE documents SET dated = %s, notes = %s WHERE id = %s",
                (parsed.dated, list(parsed.notes), document["id"]),
            )
            await jobs.defer(db, FOLLOW_REREADING, document_id=document["id"])


async def start_filling(
    services: Services, db: Connection, jobs: Jobs, channel_id: int, asker: Request | None = None
) -> None:
    """An asker in chat gets a message that shows the progress, unless the work is quick."""
    if services.embedder and (total := await _unfilled(db, services.embedder, channel_id)):
        in_chat = asker is not None and not asker.person.operator
        notice = f"vectors:{secrets.token_hex(6)}" if in_chat else ""
        thread = (asker and asker.thread) or ""
        await _defer(db, jobs, channel_id, total=total, notice=notice, thread=thread)


async def language_advice(services: Services, db: Connection, channel_id: int) -> list[str]:
    """Once, for a channel whose documents are mostly in a language that the embedder cannot read."""
    if not (services.embedder and services.embedder.name.endswith(_ENGLISH_EMBEDDER)):
        return []
    sample = await rows(
        db,
        """
        SELECT left(text, 600) AS text FROM passages WHERE entry_id IN (
            SELECT documents.id FROM documents JOIN channels ON channels.id = channel_id
            WHERE channel_id = %(channel)s AND NOT told_of_languages
            ORDER BY md5(documents.id::text) LIMIT %(size)s)
        ORDER BY position LIMIT %(size)s
        """,
        {"channel": channel_id, "size": _LANGUAGE_SAMPLE},
    )
    if mostly_english([row["text"] for row in sample]):
        return []
    await db.execute("UPDATE channels SET told_of_languages = true WHERE id = %s", [channel_id])
    return [
        "Most of these documents are not in English, and the embedder knows only English, so they"
        " are found mainly by their exact words. To find them by meaning, the operator can set"
        f" INSIGHTGAP_EMBEDDING_MODEL={MULTILINGUAL_EMBEDDER} and restart. They are then indexed"
        " again in the background."
    ]


async def sweep_vectors(
    services: Services, db: Connection, jobs: Jobs, only: Channel | None
) -> None:
    if services.embedder:
        for channel_id in await embeddings.claim_neglected(db, services.embedder.name, only):
            await start_filling(services, db, jobs, channel_id)


async def fill_vectors(
    services: Services, jobs: Jobs, *, channel_id: int, total: int, notice: str, thread: str
) -> None:
    if services.embedder is None:
        return
    try:
        left = await _fill_a_while(services.database, services.embedder, channel_id)
    except Problem as problem:
        line = f"The documents can be searched by keyword only, for now. {problem}"
        _progress_log.warning(line)
        async with services.database.transaction() as db:
            await embeddings.hold_work(db, channel_id, _PAUSE_AFTER_FAILURE)
            await _show(db, channel_id, notice, thread, line)
        return
    total = max(total, left)
    line = f"Indexing by meaning: {total - left:,} of {total:,} chunks."
    _progress_log.info(line)
    async with services.database.transaction() as db:
        if left:
            await _show(db, channel_id, notice, thread, f"{line} Keywords are found already.")
            await _defer(db, jobs, channel_id, total=total, notice=notice, thread=thread)
        else:
            await embeddings.hold_work(db, channel_id, timedelta())
            await revise(db, channel_id, notice, _notice(notice, "Indexing by meaning is done."))


async def _fill_a_while(database: Database, embedder: Embedder, channel_id: int) -> int:
    """How many chunks are left."""
    async with database.connection() as db:
        await require_room(db, "The index by meaning", text_chars=0)
        shelves = await embeddings.own_shelves(db, channel_id)
    deadline = time.monotonic() + _STEP_SECONDS
    while True:
        filled = await embeddings.fill_some(database, embedder, shelves)
        late = time.monotonic() >= deadline
        if filled and not late:
            continue
        async with database.connection() as db:
            left = await _unfilled(db, embedder, channel_id)
        if late or not left:
            return left
        await asyncio.sleep(0.2)  # Another process has the last ones.


async def _unfilled(db: Connection, embedder: Embedder, channel_id: int) -> int:
    shelves = await embeddings.own_shelves(db, channel_id)
    return await embeddings.count_unfilled(db, shelves, embedder.name)


async def _defer(db: Connection, jobs: Jobs, channel_id: int, **progress: int | str) -> None:
    await embeddings.hold_work(db, channel_id)
    lock = f"vectors:{channel_id}"
    await jobs.defer(db, FILL_VECTORS, lock=lock, channel_id=channel_id, **progress)


async def _show(db: Connection, channel_id: int, notice: str, thread: str, line: str) -> None:
    if notice:
        await post(db, channel_id, _notice(notice, line), Origin(message=thread or None))


def _notice(key: str, line: str) -> Message:
    return Message(blocks=(footnote(line),), place="thread", key=key)


async def sweep_arrivals(
    services: Services, db: Connection, jobs: Jobs, only: Channel | None
) -> None:
    """Tell the features that a document is new, or has a new version, however it came."""
    query = (
        "SELECT DISTINCT channel_id FROM new_documents WHERE channel_id = coalesce(%s, channel_id)"
    )
    for owner in await rows(db, query, [only and only.id]):
        # Files commit one by one. Waiting for the turn makes one batch of a whole sync.
        if await turn_is_free(db, owner["channel_id"]):
            query = "DELETE FROM new_documents WHERE channel_id = %s RETURNING document_id"
            ids = sorted(row["document_id"] for row in await rows(db, query, [owner["channel_id"]]))
            for tell in services.router.on_new_documents if ids else ():
                await tell(db, jobs, owner["channel_id"], ids)
