"""Taking note of an exchange. Its memories are written by a job, so that no reply waits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from core.base.chat.channels import Channel, Person, channel_by_id
from core.base.chat.erasure import NOBODY
from core.base.chat.layout.tidy import plain
from core.base.chat.message import Footnote, Message, Quote
from core.base.chat.request import Exchange
from core.base.runs.records import family_of
from core.base.services import Services
from core.base.store.database import Connection, Stored, first, one
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import clean, shorten
from core.knowledge.memory.commands import COMMANDS, MAX_MEMORY_CHARS
from core.knowledge.memory.records import REQUEST, STATED, NewMemory, store, take_turn
from core.knowledge.memory.threads import SUMMARIZE, thread_key, unsummarized
from core.knowledge.provenance import ANSWER, MEMORY, draw_on, tie

NOTE = Job("memory.note", "short")
FORGET_AGAIN = Job("memory.forget_again")

_TOPIC_CHARS = 300
_LEAST_QUESTION_WORDS = 2
_VERDICTS = {
    "supported": "The sources support it.",
    "contradicted": "The sources contradict it.",
    "mixed": "The sources disagree.",
}
_DECISIONS = {
    **dict.fromkeys(("approve", "approvals.approve"), "approved"),
    **dict.fromkeys(("reject", "approvals.reject"), "rejected"),
}
_VOTES = {"save": "saved", "ignore": "ignored"}

_OWN_COMMANDS = frozenset(command.name for command in COMMANDS)
_ANSWER_KEY = "answer:"


@dataclass(frozen=True, slots=True)
class Episode:
    """The person's own words and a checked outcome, and never what a source says."""

    act: str
    topic: str
    outcome: str = ""
    kind: Literal["event", "conclusion"] = "event"

    @property
    def text(self) -> str:
        return f"{self.act.capitalize()} “{self.topic}”. {self.outcome}".strip()


@dataclass(frozen=True, slots=True, kw_only=True)
class ExchangeNote:
    person: Person
    at: datetime
    thread: str | None
    said: str
    replied: str
    episode: Episode | None = None
    answer_id: UUID | None = None
    run_id: int | None = None  # The run that ended.
    began: int | None = None  # The run that these plain words began.


_STORED = Stored(ExchangeNote)


async def observe(db: Connection, jobs: Jobs, exchange: Exchange) -> None:
    channel, author = exchange.channel, exchange.person.key
    if exchange.run and exchange.run.cancelled_by == NOBODY:
        await jobs.defer(db, FORGET_AGAIN, channel_id=channel.id, author=author)
    elif (note := _note_of(exchange)) and exchange.in_chat:
        row = await one(
            db,
            "INSERT INTO unnoted_exchanges (channel_id, author, note) VALUES (%s, %s, %s)"
            " RETURNING id",
            [channel.id, author, _STORED.dump(note)],
        )
        await jobs.defer(db, NOTE, lock=f"memory:{channel.id}", exchange_id=row["id"])
    elif note:
        # The command line would wait for a job too, and would load every feature to run it.
        await write_note(db, channel, note)


async def write_waiting(services: Services, jobs: Jobs, *, exchange_id: int) -> None:
    async with services.database.transaction() as db:
        query = "SELECT channel_id FROM unnoted_exchanges WHERE id = %s"
        if not (waiting := await first(db, query, [exchange_id])):
            return
        await take_turn(db, waiting["channel_id"])  # before the row, as `forget me` locks them
        query = "DELETE FROM unnoted_exchanges WHERE id = %s RETURNING *"
        if not (row := await first(db, query, [exchange_id])):
            return
        channel, note = await channel_by_id(db, row["channel_id"]), _STORED.load(row["note"])
        await write_note(db, channel, note)
        thread = thread_key(channel, note.thread)
        if thread and services.models.available and await unsummarized(db, channel.id, thread):
            lock = f"summary:{channel.id}:{thread}"
            await jobs.defer(db, SUMMARIZE, lock=lock, channel_id=channel.id, thread=thread)


async def write_note(db: Connection, channel: Channel, note: ExchangeNote) -> None:
    await take_turn(db, channel.id)
    query = "SELECT FROM answers WHERE id = %s FOR KEY SHARE"
    if note.answer_id and await first(db, query, [note.answer_id]) is None:
        return  # It was withdrawn a moment ago.
    stored = [await store(db, channel, note.person, draft) for draft in _drafts(channel, note)]
    words = [STATED(memory.id) for memory in stored]
    if note.answer_id:
        await tie(db, channel.id, ANSWER(note.answer_id), words)
    if note.began:
        await tie(db, channel.id, REQUEST(note.began), words)
    if note.run_id:
        await _tie_to_sources(db, channel, note, [memory.id for memory in stored])


def _note_of(exchange: Exchange) -> ExchangeNote | None:
    # What these say is a memory already, and a copy would outlive `forget`.
    if exchange.name in _OWN_COMMANDS or {"preferences", "memories"} & set(exchange.result.fields):
        return None
    # A run's progress is no reply. Its result comes as an exchange of its own.
    starts_run = "run" in exchange.result.fields and not exchange.run
    public = [m for m in exchange.result.messages if m.place in ("reply", "thread")]
    shown = [] if starts_run else public
    keys = [m.key for m in shown if m.key and m.key.startswith(_ANSWER_KEY)]
    # What was answered privately is kept from the thread's other readers.
    is_talk = bool(exchange.said and (public or not exchange.result.messages))
    in_thread = exchange.in_chat and bool(is_talk or keys or exchange.run)
    question = exchange.arguments.get("question") or exchange.arguments.get("claim") or ""
    plain_words = "" if exchange.name else exchange.said or exchange.arguments.get("text", "")
    episode = _episode_of(exchange)
    if not (in_thread or episode or plain_words):
        return None
    said = plain_words or ("" if exchange.run else exchange.said or question)
    return ExchangeNote(
        person=exchange.person,
        at=datetime.now(UTC),
        thread=exchange.thread,
        said=clean(str(said)).strip()[:MAX_MEMORY_CHARS] if in_thread or plain_words else "",
        replied=_words_of(shown, with_quotes=bool(keys)) if in_thread else "",
        episode=episode,
        answer_id=UUID(keys[0].removeprefix(_ANSWER_KEY)) if keys else None,
        run_id=exchange.run.id if exchange.run else None,
        began=int(str(exchange.result.fields["run"])) if starts_run and said else None,
    )


def _episode_of(exchange: Exchange) -> Episode | None:
    fields, given, run = exchange.result.fields, exchange.arguments, exchange.run
    asked = run.title if run else given.get("claim") or given.get("question") or given.get("text")
    topic = shorten(str(asked or ""), _TOPIC_CHARS)
    if exchange.name in _DECISIONS and fields.get("decided"):
        reason = shorten(str(given.get("reason", "")), _TOPIC_CHARS)
        return Episode(
            _DECISIONS[exchange.name], str(fields["decided"]), reason and f"Why: {reason}"
        )
    if act := _VOTES.get(str(fields.get("vote"))):
        return Episode(act, shorten(str(fields["title"]), _TOPIC_CHARS))
    if len(topic.split()) < _LEAST_QUESTION_WORDS and topic.isascii() and not run:
        return None
    if "verdict" in fields:
        verdict = _VERDICTS.get(str(fields["verdict"]))
        outcome = verdict or "There was no verdict."
        return Episode("verified", topic, outcome, "conclusion" if verdict else "event")
    if run and (exchange.name == "research" or "report" in fields or "researched" in fields):
        topic = shorten(str(fields.get("researched", topic)), _TOPIC_CHARS)
        if artifact := fields.get("artifact"):
            return Episode("researched", topic, f"The report is artifact {artifact}.", "conclusion")
        return Episode("researched", topic, "Nothing came of it.")
    return Episode("asked", topic) if "answer" in fields and exchange.name else None


def _words_of(messages: list[Message], *, with_quotes: bool) -> str:
    """Only an answer's quotes are followed when their document goes."""
    left_out = (Footnote,) if with_quotes else (Footnote, Quote)
    blocks = [
        block for each in messages for block in each.blocks if not isinstance(block, left_out)
    ]
    return clean("\n".join(map(plain, blocks))).strip()[:MAX_MEMORY_CHARS]


def _drafts(channel: Channel, note: ExchangeNote) -> Iterator[NewMemory]:
    """All go with the answer, since a question or a claim may quote its document too."""
    thread = thread_key(channel, note.thread)
    said = NewMemory(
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


async def _tie_to_sources(
    db: Connection, channel: Channel, note: ExchangeNote, ids: list[int]
) -> None:
    """What a run left behind goes with all that it read, and its request with the documents."""
    run = await one(
        db,
        """
        WITH read AS (
            SELECT entry_id, source_kind FROM provenance
            WHERE kind IN ('research', 'agent') AND split_part(key, ' ', 1) = ANY (%(family)s))
        SELECT result IS NULL AND status = 'done' AS cleared,
            ARRAY(SELECT entry_id FROM read) AS entries,
            ARRAY(SELECT entry_id FROM read WHERE source_kind = 'document') AS documents, ARRAY(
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
        read = run["entries" if memory_id in ids else "documents"]
        if run["cleared"] or await draw_on(db, channel, MEMORY(memory_id), read):
            await db.execute("DELETE FROM memories WHERE id = %s", [memory_id])
