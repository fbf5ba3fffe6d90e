"""Stored answers: the turns of a thread, their citations, and the messages that show them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby, pairwise
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from core.base.browser import withdraw_offer
from core.base.chat.channels import Channel
from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.chat.inbox import overhear
from core.base.chat.message import (
    Block,
    Button,
    File,
    Footnote,
    Form,
    Message,
    Paragraph,
    Question,
    Subject,
    Text,
    bold,
    link,
    say,
    text,
    whisper,
)
from core.base.chat.outbox import Origin, revise
from core.base.chat.request import Conversation, Request, Result
from core.base.errors import Problem
from core.base.models.chat import forget_replies
from core.base.store.database import Connection, first, rows
from core.base.store.jobs import Job
from core.base.text.plain import count, one_line, shorten
from core.base.text.sentences import Excerpt, Sentence
from core.base.text.terms import terms
from core.features.answers.surroundings import across_channels
from core.knowledge.access import visible
from core.knowledge.documents.catalog import MEMORY_SHELF_KIND, SHELF_KIND
from core.knowledge.evidence.sources import Evidence, References
from core.knowledge.history import messages as history
from core.knowledge.history.speakers import entries_for
from core.knowledge.provenance import (
    ANSWER,
    Loss,
    Thing,
    behind,
    draw_on,
    inherit,
    memory_ids,
    standing_for,
    tie,
    untie,
)
from core.knowledge.search.quotes import shown

REMOVED = "This answer was withdrawn, because a source that it quoted was removed."

SHOW_SOURCES = "answers.sources"
WRONG = "answers.wrong"
WATCH = "watches.verdict"  # Named here, since watches import answers.
HEAR_REPLY = Job("gaps.hear_reply")  # And so do gaps.
_NO_DOCUMENTS = "This channel has no documents yet. A manager can add some with docs add."

_TURNS_REMEMBERED = 3
_DM_PAUSE = timedelta(minutes=30)  # After it, a message in a DM begins a new conversation.
_REASON_CHARS = 2000
_WHY = Form(
    title="What is wrong?",
    questions=(
        Question(
            name="reason",
            label="What is wrong, and what is right?",
            hint="The channel's managers can read this.",
            required=True,
            multiline=True,
        ),
    ),
    submit="Send",
)

_NAME_CHARS = 120
_PATH_CHARS = 50

_AROUND_CHARS = 300
_REPLACED = ". A newer version has replaced this document; this is the text as it was quoted."


@dataclass(frozen=True, slots=True)
class ThreadTurn:
    question: str
    answer: str


@dataclass(frozen=True, slots=True, kw_only=True)
class AnswerRecord:
    turn: ThreadTurn | None  # None for a draft, whose words are not kept.
    references: References
    uncited: Sequence[Sentence] = ()  # Its wording may have come from these too.
    earlier: Sequence[UUID] = ()  # And from these answers,
    memories: Sequence[str] = ()  # these memories,
    entries: Collection[int] = ()  # these further documents or memories,
    speakers: Collection[str] = ()  # and these people's messages.
    rests_on: Collection[Thing] = ()  # Anything else that it goes with.
    claims: Sequence[str] = ()  # For a verdict, the parts that were checked.
    if_withdrawn: str = ""  # What its messages then say, where the usual sentence would not do.
    found: bool | None = None  # For a question, whether it was answered,
    missing: str = ""  # and what of it nothing covered.


@dataclass(frozen=True, slots=True, kw_only=True)
class AnswerReply:
    """An answer or a verdict that is written, and not yet stored."""

    record: AnswerRecord
    blocks: Sequence[Block]
    fields: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
    files: tuple[File, ...] = ()
    buttons: tuple[Button, ...] = ()  # Besides Sources and Wrong.
    id: UUID = field(default_factory=uuid4)


async def send(request: Request, reply: AnswerReply) -> Result:
    if not (message := await keep(request, reply)):
        # Returned and not raised, so that the model's stored reply stays deleted.
        return Result(problem=source_changed())
    fields = {**reply.fields, "citations": reply.record.references.citations}
    return Result(messages=(message,), fields=fields, notes=tuple(reply.notes))


async def keep(here: Conversation, reply: AnswerReply) -> Message | None:
    """Store it, and give the message that shows it. None if a source was taken away meanwhile."""
    thread, key = next(iter(threads_of(here)), str(reply.id)), f"answer:{reply.id}"
    db, channel, record = here.db, here.channel, reply.record
    author = here.person.key
    if not await store(db, channel, author, record, answer_id=reply.id, key=key, thread=thread):
        await forget_replies(db, channel.id)
        return None
    which = {"answer": str(reply.id)}
    sources = [Button(label="Sources", action=SHOW_SOURCES, arguments=which)]
    wrong = Button(label="Wrong", action=WRONG, arguments=which, form=_WHY)
    return Message(
        blocks=tuple(reply.blocks),
        buttons=(*sources * bool(record.references.citations), *reply.buttons, wrong),
        files=reply.files,
        place="thread",
        subject=here.subject or Subject(kind=ANSWER, id=thread),
        key=key,
    )


async def store(
    db: Connection,
    channel: Channel,
    author: str,
    record: AnswerRecord,
    *,
    answer_id: UUID,
    key: str,
    thread: str = "",
) -> bool:
    """False, with nothing stored, if a source was taken away while the answer was being written."""
    this, turn = ANSWER(answer_id), record.turn or ThreadTurn("", "")
    excerpts = [sentence.excerpt for sentence in (*record.references.numbers, *record.uncited)]
    quoted = [each.source for each in excerpts if is_memory(each)]
    authors = {*record.speakers, *(each.author for each in excerpts if each.author)}
    speakers = await entries_for(db, channel.id, authors)
    entries = {*record.entries, *speakers.values(), *memory_ids([*quoted, *record.memories])}
    gone = await draw_on(db, channel, this, entries | {e.origin for e in excerpts if e.origin})
    query = "SELECT FROM answers WHERE id = ANY (%s) FOR KEY SHARE"
    earlier = await rows(db, query, [list(record.earlier)])
    if gone or len(earlier) < len(record.earlier):
        await untie(db, channel.id, [this])
        return False
    await db.execute(
        "INSERT INTO answers (id, channel_id, author, thread, question, answer, message_keys,"
        " claims, if_withdrawn, found, missing)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
        (
            *(answer_id, channel.id, author, record.turn and thread, turn.question, turn.answer),
            *([key], list(record.claims), record.if_withdrawn, record.found, record.missing),
        ),
    )
    if channel.across:
        await db.execute(
            "INSERT INTO read_across SELECT %s, unnest(%s::bigint[]) ON CONFLICT DO NOTHING",
            [channel.id, list(channel.across)],
        )
    parents = list(map(ANSWER, record.earlier))
    await inherit(db, this, parents)
    await tie(db, channel.id, this, [*parents, *record.rests_on])
    await _store_citations(db, answer_id, record.references, speakers)
    return True


async def withdraw(db: Connection, loss: Loss) -> bool:
    query = "DELETE FROM answers WHERE id = %s RETURNING message_keys, if_withdrawn"
    for answer in await rows(db, query, [loss.key]):
        for key in answer["message_keys"]:
            await revise(db, loss.channel_id, key, say(answer["if_withdrawn"] or REMOVED))
            await withdraw_offer(db, loss.channel_id, key)
            if answer["if_withdrawn"]:  # Of two that share a message, it has the last word.
                await db.execute(
                    "UPDATE answers SET message_keys = array_remove(message_keys, %(key)s)"
                    " WHERE channel_id = %(channel)s AND %(key)s = ANY (message_keys)",
                    {"channel": loss.channel_id, "key": key},
                )
    return True


async def show_sources(request: Request, answer: str) -> Result:
    """The Sources button: each quote among the words around it, as they were when it was cited."""
    answer_id, key = UUID(answer), f"sources:{uuid4()}"
    query = "UPDATE answers SET message_keys = message_keys || %s::text"
    query += " WHERE id = %s AND channel_id = %s"  # So that this message is withdrawn with it.
    kept = (await request.db.execute(query, [key, answer_id, request.channel.id])).rowcount
    quoted = await behind(request.db, ANSWER(answer_id))
    today = await standing_for(request.db, (await across_channels(request)).channel, quoted)
    # A channel that gains outside members loses sight of documents without anyone removing them.
    if not kept or len(today) < len(quoted):
        return Result(messages=(whisper(REMOVED),))
    replaced = {old for old, new in today.items() if old != new}
    blocks: list[Block] = []
    for n, sentence in (await cited_in(request.db, answer_id)).items():
        remark = _REPLACED if sentence.excerpt.origin in replaced else ""
        source = reference(n, sentence) + text(remark)
        # Running text would lose the lines of a list, and the spaces of code.
        as_quoted = sentence.excerpt.code or (sentence.excerpt.origin and "\n" in sentence.text)
        blocks += (
            shown(sentence, source) if as_quoted else [_in_context(sentence), Footnote(source)]
        )
    return Result(messages=(Message(blocks=tuple(blocks), place="private", key=key),))


async def mark_wrong(request: Request, answer: str, reason: str) -> Result:
    """The Wrong button. A person's second press replaces their reason."""
    noted = await request.db.execute(
        """
        INSERT INTO objections (answer_id, channel_id, author, reason)
        SELECT id, channel_id, %s, %s FROM answers WHERE id = %s AND channel_id = %s FOR KEY SHARE
        ON CONFLICT (answer_id, author) DO UPDATE SET reason = excluded.reason, created_at = now()
        """,
        [request.person.key, reason[:_REASON_CHARS], UUID(answer), request.channel.id],
    )
    await note_asking(request, UUID(answer), answered=False)
    thanks = "Thank you, I have recorded that. I answer from the documents, so correct it there."
    return Result(messages=(whisper(thanks if noted.rowcount else REMOVED),))


async def note_asking(
    request: Request, answer_id: UUID, *, answered: bool, overheard: bool = False
) -> None:
    """For `gaps`. A reply in its thread may be the answer that was missing."""
    db, channel, origin = request.db, request.channel, request.origin or Origin()
    root = origin.thread or origin.message or f"answer:{answer_id}"
    noted = await db.execute(
        """
        INSERT INTO askings (answer_id, channel_id, answered, overheard, thread, message, root)
        SELECT id, channel_id, %s, %s, %s, %s, %s FROM answers
        WHERE id = %s AND channel_id = %s AND question <> ''
        ON CONFLICT (answer_id) DO UPDATE SET answered = false, root = excluded.root
        """,
        [answered, overheard, origin.thread, origin.message, root, answer_id, channel.id],
    )
    if noted.rowcount and request.origin and not (answered or channel.direct):
        await overhear(db, channel.id, HEAR_REPLY, root)


def drawn_on(
    written: str, question: str, cited: Iterable[Sentence], shown: Evidence
) -> list[Sentence]:
    """The uncited units that a model took words from, so that its text is erased with them."""
    explained = " ".join([question, *(sentence.text for sentence in cited)])
    borrowed = set(terms(written)) - set(terms(explained))
    # A rewording shares a few words with some of many pages by chance, but not a phrase. One word
    # may be all that a short memory has to tell.
    phrases = {pair for pair in pairwise(terms(written)) if borrowed.issuperset(pair)}
    return [
        each
        for each in shown.sentences
        if not phrases.isdisjoint(pairwise(terms(each.text)))
        or (is_memory(each.excerpt) and not borrowed.isdisjoint(terms(each.text)))
    ]


def is_memory(excerpt: Excerpt) -> bool:
    return not excerpt.origin and bool(re.fullmatch(r"memory \d+", excerpt.source))


def threads_of(here: Conversation) -> list[str]:
    """A reply to an answer carries on where that one left off, in a thread or not."""
    replied_to = here.subject.id if here.subject and here.subject.kind == ANSWER else None
    return [thread for thread in (replied_to, here.thread) if thread]


async def has_documents(request: Request) -> bool:
    kinds, audience = (SHELF_KIND, MEMORY_SHELF_KIND, history.SHELF_KIND), request.channel.audience
    shelves = [shelf for kind in kinds for shelf in await visible(request.db, audience, kind)]
    query = "SELECT 1 FROM entries WHERE shelf_id = ANY (%s::bigint[]) LIMIT 1"
    return await first(request.db, query, [shelves]) is not None


async def earlier_turns(here: Conversation) -> Mapping[UUID, ThreadTurn]:
    """Oldest first."""
    found = await rows(
        here.db,
        "SELECT id, question, answer FROM answers WHERE channel_id = %s"
        " AND (thread = ANY (%s) OR %s AND thread IS NOT NULL AND created_at > now() - %s)"
        " ORDER BY created_at DESC LIMIT %s",
        (here.channel.id, threads_of(here), here.channel.direct, _DM_PAUSE, _TURNS_REMEMBERED),
    )
    return {row["id"]: ThreadTurn(row["question"], row["answer"]) for row in reversed(found)}


async def cited_in(db: Connection, answer_id: UUID) -> dict[int, Sentence]:
    found = await rows(db, "SELECT * FROM citations WHERE answer_id = %s ORDER BY n", [answer_id])
    return {
        row["n"]: Sentence(
            Excerpt(
                source=row["source"],
                text=row["snapshot"],
                where=row["place"],
                url=row["url"],
                dated=row["dated"],
                origin=row["document_id"],
                code=tuple(map(tuple, row["code"])),
            ),
            row["start"],
            row["stop"],
        )
        for row in found
    }


def source_changed() -> Problem:
    cause = "A document or a memory was removed or replaced while I was reading it."
    return Problem("source_changed", cause, "Ask again.")


def quote(n: int, sentence: Sentence) -> list[Block]:
    return shown(sentence, reference(n, sentence))


def reference(n: int, sentence: Sentence) -> Text:
    return reference_to({n: sentence})


def reference_to(cited: Mapping[int, Sentence]) -> Text:
    """One line for the passages of one source, by their marks."""
    excerpt = next(iter(cited.values())).excerpt
    places = dict.fromkeys(filter(None, (s.excerpt.where.rstrip(":") for s in cited.values())))
    listed = "; ".join(places)
    if len(places) > 1 and len(listed) > _NAME_CHARS:  # Sources names each.
        listed = count(len(places), "place")
    where = listed and f", {shorten(listed, _NAME_CHARS)}"
    dated = f" ({excerpt.dated})" if excerpt.dated else ""
    name, folders = excerpt.source, excerpt.source.split("/")
    if len(name) > _PATH_CHARS and len(folders) > 2 and "://" not in name:
        name = "/".join(["…", *folders[-2:]])
    return text(_marks(cited), " ", link(shorten(name, _NAME_CHARS), excerpt.url), where + dated)


def _marks(numbers: Iterable[int]) -> str:
    """A long run is given by its ends, as in [1][3]–[9]."""
    by_run = groupby(enumerate(numbers), lambda each: each[1] - each[0])
    runs = ([f"[{n}]" for _, n in run] for _, run in by_run)
    return "".join(f"{run[0]}–{run[-1]}" if len(run) > 3 else "".join(run) for run in runs)


def searched(documents: int) -> str:
    return f"I searched {count(documents, 'document')}." if documents else _NO_DOCUMENTS


async def _store_citations(
    db: Connection, answer_id: UUID, references: References, speakers: Mapping[str, int]
) -> None:
    await db.cursor().executemany(
        "INSERT INTO citations"
        " (answer_id, n, document_id, source, place, url, dated, snapshot, start, stop, code)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
        [
            (
                *(answer_id, n, excerpt.origin or speakers.get(excerpt.author)),
                *(excerpt.source, excerpt.where, excerpt.url),
                *(excerpt.dated, excerpt.text, sentence.start, sentence.end, Jsonb(excerpt.code)),
            )
            for sentence, n in references.numbers.items()
            for excerpt in [sentence.excerpt]
        ],
    )


def _in_context(sentence: Sentence) -> Paragraph:
    passage = sentence.excerpt.text
    before = shorten(passage[: sentence.start][::-1], _AROUND_CHARS)[::-1]
    after = shorten(passage[sentence.end :], _AROUND_CHARS)
    return Paragraph(
        text(before and f"{before} ", bold(one_line(sentence.text)), after and f" {after}")
    )


async def _erase(erasure: Erasure) -> Sequence[str]:
    await erasure.withdraw(ANSWER, f"SELECT id FROM answers WHERE {THEIRS} FOR UPDATE")
    return ()


ERASER = Eraser(erase=_erase, deletes=("answers", "objections"))
