"""Turning a note into working, episodic and semantic memory."""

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
from core.store.database import Connection, first, rows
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
    thread = thread_key(channel, note.thread)
    message = Draft(kind="message", text=note.said, said_at=note.at, thread=thread)
    if thread and note.said:
        await store(db, channel, note.person, message)
    if thread and note.replied:
        await _store_derived(db, channel, note, replace(message, text=note.replied, from_bot=True))
    if note.plain_words:
        heard = hear(note.said, mind.zone_named)
        await take_in(db, channel, note.person, heard, note.at, note.thread)
    if episode := note.episode:
        draft = replace(
            message, kind=episode.kind, text=episode.text, act=episode.act, topic=episode.topic
        )
        if episode.kind == "conclusion" and episode.act == "verified":
            await _store_derived(db, channel, note, draft)
        else:
            await store(db, channel, note.person, draft)


async def _store_derived(db: Connection, channel: Channel, note: Note, draft: Draft) -> None:
    """It goes with its answer, or with any document that its run drew on."""
    query = "SELECT FROM answers WHERE id = %s FOR KEY SHARE"
    if note.answer_id and await first(db, query, [note.answer_id]) is None:
        return
    memory = await store(db, channel, note.person, replace(draft, answer_id=note.answer_id))
    if note.run_id is None:
        return
    family = [str(each) for each in await family_of(db, note.run_id)]
    query = (
        "SELECT document_id FROM derivations"
        " WHERE kind IN ('research', 'agent') AND split_part(key, ' ', 1) = ANY (%s)"
    )
    documents = [row["document_id"] for row in await rows(db, query, [family])]
    # A run's result is cleared when a document goes, which may have been a moment ago.
    query = "SELECT FROM runs WHERE id = %s AND result IS NULL"
    cleared = await first(db, query, [note.run_id]) is not None
    if cleared or await track(DERIVED, db, channel, str(memory.id), documents):
        await db.execute("DELETE FROM memories WHERE id = %s", [memory.id])
