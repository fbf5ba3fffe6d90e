"""Turning a note into working, episodic and semantic memory."""

from collections.abc import Iterator
from dataclasses import replace

from core.chat.channels import channel_by_id
from core.chat.scope import Channel
from core.library.derived import track
from core.memory.hearing import hear
from core.memory.mind import Mind
from core.memory.noting import STORED, Note
from core.memory.records import DERIVED, Draft, store, take_turn
from core.memory.remembering import take_in
from core.memory.summaries import SUMMARIZE, is_behind
from core.memory.threads import thread_key
from core.runs.records import family_of
from core.store.database import Connection, first, one
from core.store.jobs import Jobs


async def write_noted(mind: Mind, jobs: Jobs, *, exchange_id: int) -> None:
    async with mind.database.transaction() as db:
        query = "SELECT channel_id FROM unnoted_exchanges WHERE id = %s"
        if not (waiting := await first(db, query, [exchange_id])):
            return
        await take_turn(db, waiting["channel_id"])  # before the row, as `forget me` locks them
        query = "DELETE FROM unnoted_exchanges WHERE id = %s RETURNING *"
        if not (row := await first(db, query, [exchange_id])):
            return
        channel, note = await channel_by_id(db, row["channel_id"]), STORED.load(row["note"])
        await write(mind, db, channel, note)
        thread = thread_key(channel, note.thread)
        if thread and await is_behind(db, channel.id, thread):
            lock = f"summary:{channel.id}:{thread}"
            await jobs.defer(db, SUMMARIZE, lock=lock, channel_id=channel.id, thread=thread)


async def write(mind: Mind, db: Connection, channel: Channel, note: Note) -> None:
    await take_turn(db, channel.id)
    if note.plain_words:
        heard = hear(note.said, mind.zone_named)
        await take_in(db, channel, note.person, heard, note.at, note.thread)
    query = "SELECT FROM answers WHERE id = %s FOR KEY SHARE"
    if note.answer_id and await first(db, query, [note.answer_id]) is None:
        return  # It was withdrawn a moment ago.
    stored = [await store(db, channel, note.person, draft) for draft in _drafts(channel, note)]
    if note.run_id:
        await _tie_to_documents(db, channel, note, [memory.id for memory in stored])


def _drafts(channel: Channel, note: Note) -> Iterator[Draft]:
    """All go with the answer, since a question or a claim may quote its document too."""
    thread = thread_key(channel, note.thread)
    said = Draft(
        kind="message", text=note.said, said_at=note.at, thread=thread, answer_id=note.answer_id
    )
    if thread and note.said:
        yield said
    if thread and note.replied:
        yield replace(said, text=note.replied, from_bot=True)
    if episode := note.episode:
        yield replace(
            said, kind=episode.kind, text=episode.text, act=episode.act, topic=episode.topic
        )


async def _tie_to_documents(db: Connection, channel: Channel, note: Note, ids: list[int]) -> None:
    """What a run left behind, and the message that began it, go with any document that it read."""
    run = await one(
        db,
        """
        SELECT result IS NULL AND status = 'done' AS cleared, ARRAY(
            SELECT document_id FROM derivations WHERE kind IN ('research', 'agent')
                AND split_part(key, ' ', 1) = ANY (%(family)s)) AS documents, ARRAY(
            SELECT id FROM memories WHERE channel_id = runs.channel_id AND thread = %(thread)s
                AND kind = 'message' AND author = runs.author AND text = input ->> 'text') AS began
        FROM runs WHERE id = %(run)s
        """,
        {
            "run": note.run_id,
            "family": [str(each) for each in await family_of(db, note.run_id or 0)],
            "thread": thread_key(channel, note.thread),
        },
    )
    for memory_id in (*ids, *run["began"]):
        # A run's result is cleared when a document goes, which may have been a moment ago.
        if run["cleared"] or await track(DERIVED, db, channel, str(memory_id), run["documents"]):
            await db.execute("DELETE FROM memories WHERE id = %s", [memory_id])
