"""Telling a thread that a new version has changed what an answer, a verdict or a report quoted.

Each quoted line is compared with the document as it is now, starting from what its thread was last
told. So a job may run twice, or late, and tells nothing twice.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.message import (
    Block,
    Field,
    Message,
    Title,
    bold,
    footnote,
    link,
    marked,
    paragraph,
    text,
)
from core.base.chat.outbox import Origin, message_to_edit, post, revise
from core.base.chat.platform import Undeliverable
from core.base.chat.router import Feature
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, Row, first, lock, one, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, Sentence
from core.features.answers.records import cited_in
from core.features.answers.surroundings import as_seen_by
from core.features.artifacts.records import STORED_DOCUMENT
from core.knowledge.documents.catalog import documents_by_id, whole
from core.knowledge.documents.indexing import FOLLOW_REREADING
from core.knowledge.evidence.edits import Version, quoted_lines, substance
from core.knowledge.provenance import ANSWER, POST, Kind, Loss, Thing, draw_on, inherit, tie

CORRECT = Job("corrections.tell")
CORRECTION = Kind("correction")

MOST_THREADS = 5  # In one channel. In the others, the old message itself shows the change.
_QUIET_AFTER = timedelta(hours=1)
MOST_EDITS_SHOWN = 5
_NAME_CHARS = 120
_NOTICE = "correction:"
_MARK = paragraph(bold("A source has changed"), " since this was written.")

# The answers and reports that drew on these documents, in any version. One that has only been
# given another name is no earlier version of whatever takes its old name.
_QUOTERS = """
    SELECT edge.channel_id, kind, edge.key, entry_id, names, document_id, name, url
    FROM document_names named JOIN provenance edge
        ON owner_id = named.channel_id AND name = ANY (names)
    WHERE document_id = ANY (%s::bigint[]) AND kind IN ('answer', 'artifact') AND NOT EXISTS (
        SELECT FROM document_names WHERE document_id = entry_id AND name <> ALL (edge.names))
"""
# An alert or a brief is stored as an answer too, but it tells of its own day. A drafted update
# quotes the very line that it wants changed.
_POSTS = """
    SELECT key, id, thread, under, refs[1] AS ref, document FROM outbox JOIN (
        SELECT 'answer:' || %(key)s AS key, NULL::jsonb AS document WHERE %(kind)s = 'answer'
        UNION ALL
        SELECT message_key, document FROM artifact_copies JOIN artifact_versions
            USING (artifact_id, version)
        WHERE %(kind)s = 'artifact' AND artifact_id::text = %(key)s
            AND artifact_id NOT IN (SELECT artifact_id FROM drafted_updates)) shown USING (key)
    WHERE channel_id = %(channel_id)s AND NOT private AND message IS NOT NULL
        AND (refs <> '{}' OR state = 'waiting')
"""
_TOLD = """
    SELECT thread, under, NULL AS ref FROM outbox
    WHERE channel_id = %s AND starts_with(key, %s) AND created_at > now() - %s
"""
_WATCHED = """
    SELECT thread, under, refs[1] AS ref, names FROM watches
    JOIN outbox ON (outbox.channel_id, outbox.key) = (watches.channel_id, message_key)
    JOIN provenance edge ON (kind, edge.key) = ('watch', answer_id::text)
    WHERE watches.channel_id = %s AND NOT paused
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Edit:
    quoter: Row
    shown_in: Row
    quoted: str
    old: str  # What the thread knows: the quote, or what it was last told. Empty for a removal.
    new: Sentence
    told_by: Thing | None  # The correction that `old` comes from.


def feature(services: Services) -> Feature:
    return Feature(
        jobs={
            CORRECT: partial(correct, services),
            FOLLOW_REREADING: partial(follow_rereading, services),
        },
        on_new_documents=_defer,
        withdrawers={CORRECTION: _withdraw},
    )


async def _defer(db: Connection, jobs: Jobs, owner_id: int, document_ids: Sequence[int]) -> None:
    for channel_id, quoted in (await _readers(db, document_ids)).items():
        ids = " ".join(map(str, quoted))
        await jobs.defer(db, CORRECT, channel_id=channel_id, document_ids=ids)


async def correct(services: Services, jobs: Jobs, *, channel_id: int, document_ids: str) -> None:
    async with services.database.transaction() as db:
        channel = await _reader(services, db, channel_id)
        threads: dict[str, list[_Edit]] = defaultdict(list)
        for document_id in map(int, document_ids.split()):
            for edit in await _edits_in(db, channel, document_id):
                if edit.quoter["entry_id"] != document_id:
                    threads[_thread_of(edit.shown_in)].append(edit)
        told = set(map(_thread_of, await rows(db, _TOLD, [channel_id, _NOTICE, _QUIET_AFTER])))
        watches = await rows(db, _WATCHED, [channel_id])
        watched = {(_thread_of(row), name) for row in watches for name in row["names"]}
        for thread in sorted(threads, key=lambda t: -max(e.shown_in["id"] for e in threads[t])):
            # A watch has its own alert for the thread, and one message is enough.
            unwatched = any((thread, e.quoter["name"]) not in watched for e in threads[thread])
            if unwatched and len(told) < MOST_THREADS:
                told.add(thread)
            await _tell(db, channel, threads[thread], aloud=unwatched and thread in told)


async def follow_rereading(services: Services, jobs: Jobs, *, document_id: int) -> None:
    """A newer parser may word a line otherwise. Unless that is noted, the next edit is blamed."""
    async with services.database.transaction() as db:
        for channel_id in await _readers(db, [document_id]):
            channel = await _reader(services, db, channel_id)
            for edit in await _edits_in(db, channel, document_id):
                await _record(db, channel, edit)


# Finding what changed.


async def _readers(db: Connection, document_ids: Sequence[int]) -> dict[int, list[int]]:
    """For each channel, those of the documents that it has quoted."""
    query = f"SELECT channel_id, array_agg(DISTINCT document_id) AS ids FROM ({_QUOTERS}) quoters"
    found = await rows(db, f"{query} GROUP BY 1 ORDER BY 1", [list(document_ids)])
    return {row["channel_id"]: row["ids"] for row in found}


async def _reader(services: Services, db: Connection, channel_id: int) -> Channel:
    """A DM sees what its person sees now. While the platform does not say, the job is retried."""
    channel = await channel_by_id(db, channel_id)
    query = "SELECT author FROM answers WHERE channel_id = %s AND starts_with(author, %s) LIMIT 1"
    asker = await first(db, query, [channel_id, f"{channel.platform}:"]) if channel.direct else None
    try:
        return await as_seen_by(services.people, db, channel, asker["author"]) if asker else channel
    except Problem as problem:
        if isinstance(problem, Undeliverable) or problem.code == "no_token":
            return channel
        raise


async def _edits_in(db: Connection, channel: Channel, document_id: int) -> list[_Edit]:
    await lock(db, "corrections", channel.id)
    # With the lock, removing or unsharing it waits for this transaction, and then finds its edges.
    await db.execute("SELECT FROM entries WHERE id = %s FOR SHARE", [document_id])
    if not (blocks := await _blocks_of(db, channel, document_id)):
        return []
    version, edits = await asyncio.to_thread(Version, blocks), []
    query = f"{_QUOTERS} AND edge.channel_id = %s ORDER BY edge.id"
    for quoter in await rows(db, query, [[document_id], channel.id]):
        for shown_in in await rows(db, _POSTS, quoter):
            query = (
                "SELECT * FROM corrections WHERE (channel_id, message_key, source) = (%s, %s, %s)"
            )
            earlier = await rows(db, query, [channel.id, shown_in["key"], quoter["name"]])
            told = {row["quoted"]: row for row in earlier}
            for line in await _lines_quoted(db, quoter, shown_in):
                last = told.get(line.text)
                known, told_by = (_as_told(last), CORRECTION(last["id"])) if last else (line, None)
                if new := await asyncio.to_thread(_news, version, line, known):
                    edit = partial(_Edit, quoter=quoter, shown_in=shown_in, quoted=line.text)
                    edits.append(edit(old=known.text, new=new, told_by=told_by))
    return edits


def _news(version: Version, quoted: Sentence, known: Sentence) -> Sentence | None:
    if known.text:
        return version.successor(known)
    back = version.successor(quoted) or quoted  # It had been removed.
    return back if back.text else None


async def _blocks_of(db: Connection, channel: Channel, document_id: int) -> list[Sentence]:
    """None of a document that the channel does not see."""
    return [
        line
        for document in (await documents_by_id(db, [document_id])).values()
        for passage in await whole(db, channel, document)
        for block in passage.blocks
        for excerpt in [Excerpt(source="", text=passage.text, where=block.where)]
        for line in quoted_lines(Sentence(excerpt, block.start, block.end))
    ]


async def _lines_quoted(db: Connection, quoter: Row, shown_in: Row) -> list[Sentence]:
    if quoter["kind"] == ANSWER:
        quotes = list((await cited_in(db, quoter["key"])).values())
    else:
        cited = STORED_DOCUMENT.load(shown_in["document"]).cited()
        quotes = [source.sentence(each) for source, each in cited.values()]
    other_names = set(quoter["names"]) - {quoter["name"]}  # Each goes on to versions of its own.
    own = (q for q in quotes if q.excerpt.origin == quoter["entry_id"])
    lines = (line for q in own if q.excerpt.source not in other_names for line in quoted_lines(q))
    return list({line.text: line for line in lines}.values())


def _as_told(row: Row) -> Sentence:
    start = row["passage"].find(row["text"])
    excerpt = Excerpt(source=row["source"], text=row["passage"], where=row["place"])
    return Sentence(excerpt, start, start + len(row["text"]))


# Telling it.


def _thread_of(shown_in: Row) -> str:
    return str(shown_in["thread"] or shown_in["under"] or shown_in["ref"] or "")


async def _tell(db: Connection, channel: Channel, edits: list[_Edit], *, aloud: bool) -> None:
    if not (edits := [edit for edit in edits if await _record(db, channel, edit)]):
        return
    for key in dict.fromkeys(edit.shown_in["key"] for edit in edits):
        own = [edit for edit in edits if edit.shown_in["key"] == key]
        if not aloud:
            await _rest_on(db, channel, POST(key), own)
        old = await _mark(db, channel, key, () if aloud else _shown(own))
    if aloud:
        key, at = f"{_NOTICE}{secrets.token_hex(8)}", edits[-1].shown_in
        await _rest_on(db, channel, POST(key), edits)
        blocks = (
            paragraph(bold("Correction."), " What I quoted here has changed."),
            *_shown(edits),
        )
        notice = Message(
            blocks=blocks, place="thread", subject=old.subject if old else None, key=key
        )
        origin = Origin(thread=at["thread"], message=at["under"] or at["ref"])
        await post(db, channel.id, notice, origin)


async def _record(db: Connection, channel: Channel, edit: _Edit) -> bool:
    """False if what quoted it was withdrawn meanwhile. From here on, a withdrawal waits."""
    if not await first(
        db,
        "SELECT 1 FROM provenance WHERE (kind, key, source_kind, source_key, channel_id) ="
        " (%(kind)s, %(key)s, 'document', %(entry_id)s::text, %(channel_id)s) FOR KEY SHARE",
        edit.quoter,
    ):
        return False
    row = await one(
        db,
        """
        INSERT INTO corrections (channel_id, message_key, source, quoted, text, place, passage)
        VALUES (%s, %s, %s, %s, %s, %s, %s)
        ON CONFLICT (channel_id, message_key, md5(source), md5(quoted)) DO UPDATE
        SET (text, place, passage) = (excluded.text, excluded.place, excluded.passage) RETURNING id
        """,
        (
            *(channel.id, edit.shown_in["key"], edit.quoter["name"], edit.quoted),
            *(edit.new.text, edit.new.excerpt.where, edit.new.excerpt.text),
        ),
    )
    await _rest_on(db, channel, CORRECTION(row["id"]), [edit])
    return True


async def _rest_on(db: Connection, channel: Channel, thing: Thing, edits: list[_Edit]) -> None:
    """It goes with either version, and with the answer or the report."""
    quoters = {Thing(edit.quoter["kind"], edit.quoter["key"]) for edit in edits}
    await draw_on(db, channel, thing, {edit.quoter["document_id"] for edit in edits})
    await inherit(db, thing, quoters, only={edit.quoter["entry_id"] for edit in edits})
    await inherit(db, thing, {edit.told_by for edit in edits if edit.told_by})
    await tie(db, channel.id, thing, quoters)


async def _mark(
    db: Connection, channel: Channel, key: str, shown: Sequence[Block]
) -> Message | None:
    old = await message_to_edit(db, channel.id, key)
    if old and old.blocks:  # Once its words are pruned, an edit would blank it.
        own = [block for block in old.blocks if block != _MARK]
        at = isinstance(own[0], Title)
        blocks = (*own[:at], _MARK, *shown, *own[at:])
        await revise(db, channel.id, key, replace(old, blocks=blocks, keeps_files=True))
    return old


def _shown(edits: Sequence[_Edit]) -> list[Block]:
    distinct = {(e.quoter["name"], substance(e.old), e.new.text): e for e in edits}
    blocks: list[Block] = []
    for edit in list(distinct.values())[:MOST_EDITS_SHOWN]:
        old, new, where = edit.old, edit.new.text, shorten(edit.new.excerpt.where, _NAME_CHARS)
        if old and new:
            blocks += [Field("It said", marked(old, new)), Field("It now says", marked(new, old))]
        else:
            blocks.append(Field("It says again" if new else "It no longer says", text(new or old)))
        source = link(shorten(edit.quoter["name"], _NAME_CHARS), edit.quoter["url"])
        blocks.append(footnote(source, where and f", {where}"))
    if (more := len(distinct) - MOST_EDITS_SHOWN) > 0:
        blocks.append(footnote(f"{count(more, 'more quoted line')} changed too. Please ask again."))
    return blocks


async def _withdraw(db: Connection, loss: Loss) -> bool:
    await db.execute("DELETE FROM corrections WHERE id = %s", [int(loss.key)])
    return True
