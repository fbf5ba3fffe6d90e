"""What an agent's model is told beside its task. Answers from documents gather their own."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum
from uuid import UUID

from core.agent.plan import asked_of
from core.agent.thread import conversation_of
from core.base.chat.request import Conversation
from core.base.runs.run import Run
from core.base.services import Services
from core.base.store.database import Row, rows
from core.base.text.plain import one_line
from core.base.text.sentences import sentences
from core.base.text.terms import terms
from core.features.answers.records import AnswerRecord, earlier_turns
from core.features.research.queries import public_turns
from core.features.skills.records import matching_skill
from core.knowledge.memory.preferences import preferences_of
from core.knowledge.memory.recall import recall
from core.knowledge.memory.records import corrected_in
from core.knowledge.memory.threads import thread_key, working_memory
from core.knowledge.search.rank import rank

# With the instructions and the reply, that fits the 4,096 that Ollama starts with.
BUDGET_TOKENS = 3000

_BYTES_PER_TOKEN = 3.5  # An estimate: tokenizers differ, and bytes hold roughly in any script.
_LONGEST_BYTES = 600
_MOST_MEMORIES = 8


class PieceKind(StrEnum):
    """In the order in which they get room."""

    REQUEST = "request"
    PREFERENCES = "preferences"
    CARD = "card"
    MEMORY = "memory"
    OWN_REQUEST = "earlier request"
    PUBLIC_TURN = "earlier turn"
    RECENT = "recent message"
    SEGMENT = "older message"
    SUMMARY = "summary"
    SKILL = "skill"


# What a kind may take before the later ones have had theirs. The others have no such limit.
_SHARES = {PieceKind.MEMORY: 500, PieceKind.RECENT: 450, PieceKind.SEGMENT: 350}


@dataclass(frozen=True, slots=True, kw_only=True)
class Piece:
    kind: PieceKind
    name: str  # For the trace, which must hold none of its words.
    text: str
    place: float = 0  # Among those of its kind, for reading.
    memories: tuple[str, ...] = ()  # What is written from it goes when one of these does,
    answers: tuple[UUID, ...] = ()  # or a source of one of these.
    shortened: bool = False
    dropped: str = ""  # Why.

    @property
    def tokens(self) -> int:
        return tokens_in(f"{self.text}\n")


_HEADINGS = {
    PieceKind.SKILL: "How this team likes such a request done:",
    PieceKind.CARD: "The news card under discussion:",
    PieceKind.MEMORY: "What people here told the bot. It counts for more than the conversation:",
    PieceKind.SUMMARY: "Summary of the conversation:",
    PieceKind.SEGMENT: "Older messages:",
    PieceKind.RECENT: "Latest messages:",
    PieceKind.OWN_REQUEST: "Earlier requests, which are done:",
}


_ALL_HEADINGS = "\n\n".join(_HEADINGS.values())
_OWN_WORDS = frozenset({PieceKind.REQUEST, PieceKind.OWN_REQUEST})
_PRIVATE = frozenset(
    {PieceKind.MEMORY, PieceKind.RECENT, PieceKind.SEGMENT, PieceKind.SUMMARY, PieceKind.SKILL}
)


@dataclass(frozen=True, slots=True)
class Context:
    pieces: Sequence[Piece]  # Those that went in, in reading order.

    def texts(self, kind: PieceKind) -> tuple[str, ...]:
        return tuple(piece.text for piece in self.pieces if piece.kind is kind)

    @property
    def style(self) -> str:
        """For the instructions."""
        return " ".join(self.texts(PieceKind.PREFERENCES))

    @property
    def background(self) -> str:
        """For the material, before the request."""
        sections = ((heading, self.texts(kind)) for kind, heading in _HEADINGS.items())
        return "".join("\n".join([heading, *lines, "\n"]) for heading, lines in sections if lines)

    def drawn_on(self, answer: str) -> list[Piece]:
        """The background that the answer took words from."""
        borrowed = set(terms(answer)) - set(terms(" ".join(self.texts(PieceKind.REQUEST))))
        private = (piece for piece in self.pieces if piece.kind in _PRIVATE)
        return [piece for piece in private if not borrowed.isdisjoint(terms(piece.text))]

    def marked(self, record: AnswerRecord) -> AnswerRecord:
        """So that the answer goes with what it drew on."""
        drawn = self.drawn_on(record.turn.answer if record.turn else "")
        return replace(
            record,
            earlier=list({each for piece in drawn for each in piece.answers}),
            memories=[each for piece in drawn for each in piece.memories],
        )


class View(Enum):
    """What each sort of call may see. The builder does not so much as fetch the rest."""

    # These two decide what leaves the channel, so they hold nothing from documents or memories.
    ACTING = _OWN_WORDS  # chooses tools, recipients and addresses
    SEARCHING = frozenset({PieceKind.REQUEST, PieceKind.CARD, PieceKind.PUBLIC_TURN})

    MAKING = _OWN_WORDS | {PieceKind.PREFERENCES}  # writes a program, or reads an image
    TALKING = _PRIVATE | {PieceKind.REQUEST, PieceKind.PREFERENCES, PieceKind.CARD}

    def shows(self, kind: PieceKind) -> bool:
        return kind in self.value


async def build(services: Services, run: Run, view: View, task: str) -> Context:
    asked = asked_of(run)
    pieces = [Piece(kind=PieceKind.REQUEST, name="this message", text=task)]
    if view.shows(PieceKind.OWN_REQUEST):
        pieces += _turns(PieceKind.OWN_REQUEST, asked.earlier, task)
    async with conversation_of(run) as here:
        if view.shows(PieceKind.RECENT):
            pieces += await _history_of(services, here, asked.text, task)
        if view.shows(PieceKind.PUBLIC_TURN):
            pieces += _turns(PieceKind.PUBLIC_TURN, await public_turns(here), task)
        if view.shows(PieceKind.PREFERENCES):
            pieces += await _preferences(here)
        if view.shows(PieceKind.MEMORY):
            pieces += await _memories(services, here, task)
        if view.shows(PieceKind.SKILL):
            pieces += await _skill(here, task)
    shown = [piece for piece in (*pieces, *_card(run, task)) if view.shows(piece.kind)]
    judged = selected(shown, BUDGET_TOKENS - tokens_in(_ALL_HEADINGS))
    await _trace(run, view, judged)
    return Context(sorted((p for p in judged if not p.dropped), key=lambda p: p.place))


def tokens_in(text: str) -> int:
    return math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)


def compressed(piece: Piece, request: str) -> Piece:
    """On one line. A long one keeps its opening and the sentences closest to the request."""
    whole = one_line(piece.text)
    if len(whole.encode()) <= _LONGEST_BYTES:
        return replace(piece, text=whole)
    parts = sentences(whole)
    best = [each.item for each in rank(request, range(1, len(parts)), parts.__getitem__)]
    kept, room = dict[int, str](), _LONGEST_BYTES
    for at in (0, *best):
        if at == 0 or len(parts[at].encode()) < room or len(kept) == 1:
            most = room if at or not best else room // 2
            kept[at] = parts[at].encode()[:most].decode(errors="ignore")
            room = max(room - len(kept[at].encode()) - 1, 0)
    return replace(piece, text=" ".join(kept[at] for at in sorted(kept)), shortened=True)


def selected(pieces: Sequence[Piece], budget: int) -> list[Piece]:
    """All of them, with a reason on those left out. Within a kind, give the best first."""
    ranked = sorted(pieces, key=lambda piece: list(PieceKind).index(piece.kind))
    taken: set[int] = set()
    spent = Counter[PieceKind]()
    for shares in (_SHARES, {}):
        for at, piece in enumerate(ranked):
            room = min(budget - spent.total(), shares.get(piece.kind, budget) - spent[piece.kind])
            if at not in taken and not piece.dropped and piece.tokens <= room:
                taken.add(at)
                spent[piece.kind] += piece.tokens
    return [
        piece if at in taken or piece.dropped else replace(piece, dropped="over the budget")
        for at, piece in enumerate(ranked)
    ]


def _turns(kind: PieceKind, oldest_first: Sequence[str], task: str) -> list[Piece]:
    return [
        compressed(Piece(kind=kind, name=f"{n} back", text=text, place=-n), task)
        for n, text in enumerate(reversed(oldest_first), start=1)
    ]


async def _history_of(services: Services, here: Conversation, asked: str, task: str) -> list[Piece]:
    """Recent messages, older ones that bear on the request, and a summary."""
    working = await working_memory(services, here.db, here.channel, here.thread, task)
    listed = [
        *((PieceKind.RECENT, each) for each in reversed(working.recent)),
        *((PieceKind.SEGMENT, each) for each in working.older),
    ]
    origins = await _origins(here)
    texts = [working.summary, *(each.text for _, each in listed)]
    outdated = await corrected_in(here.db, here.channel.id, texts)
    pieces = []
    for kind, message in listed:
        origin = origins.get(message.id)
        reasons = {
            "it is the request": not message.from_bot and message.text == asked,
            "it holds a fact that was corrected": _holds(message.text, outdated),
            "it quotes documents through a report": origin and origin["through_a_report"],
        }
        piece = Piece(
            kind=kind,
            name=message.source,
            text=f"{'Bot' if message.from_bot else message.name}: {message.text}",
            place=message.turn or 0,
            memories=(message.source,),
            answers=(origin["answer_id"],) if origin and origin["answer_id"] else (),
            dropped=_first_that_holds(reasons),
        )
        pieces.append(compressed(piece, task))
    known = {row["answer_id"] for row in origins.values()}
    pieces += await _answers_outside(here, known, task)
    if working.summary:
        summary = _summary(working.summary, outdated, list(origins.values()))
        pieces.append(replace(summary, memories=await _peoples_messages(here)))
    return pieces


async def _origins(here: Conversation) -> dict[int, Row]:
    """What the bot's messages in the thread rest on."""
    found = await rows(
        here.db,
        "SELECT id, answer_id, answer_id IS NULL AND EXISTS (SELECT FROM provenance edge"
        " WHERE (edge.kind, key, source_kind) = ('memory', memories.id::text, 'document'))"
        " AS through_a_report"
        " FROM memories WHERE channel_id = %s AND thread = %s AND kind = 'message' AND from_bot",
        [here.channel.id, thread_key(here.channel, here.thread)],
    )
    return {row["id"]: row for row in found}


def _holds(text: str, facts: Sequence[str]) -> bool:
    return any(fact in one_line(text) for fact in facts)


def _first_that_holds(reasons: Mapping[str, object]) -> str:
    """For `Piece.dropped`."""
    return next((reason for reason, holds in reasons.items() if holds), "")


async def _answers_outside(here: Conversation, known: set[object], task: str) -> list[Piece]:
    """An answer to a slash command is in no thread until someone replies to it."""
    turns = await earlier_turns(here)
    texts = {key: f"Asked: {turn.question} Bot: {turn.answer}" for key, turn in turns.items()}
    outdated = await corrected_in(here.db, here.channel.id, texts.values())
    blank = Piece(kind=PieceKind.RECENT, name="an earlier answer", text="")
    return [
        compressed(replace(blank, text=text, place=at - len(texts), answers=(key,)), task)
        for at, (key, text) in enumerate(texts.items())
        if key not in known and not _holds(text, outdated)
    ]


def _summary(summary: str, outdated: Sequence[str], origins: Sequence[Row]) -> Piece:
    lines = [line for line in summary.splitlines() if not _holds(line, outdated)]
    quotes = any(row["through_a_report"] for row in origins)
    return Piece(
        kind=PieceKind.SUMMARY,
        name="this thread",
        text="\n".join(lines),
        answers=tuple(row["answer_id"] for row in origins if row["answer_id"]),
        shortened=len(lines) < len(summary.splitlines()),
        dropped="it may quote documents through a report" if quotes else "",
    )


async def _peoples_messages(here: Conversation) -> tuple[str, ...]:
    """Nothing says which of them a line of the summary came from."""
    found = await rows(
        here.db,
        "SELECT id FROM memories"
        " WHERE channel_id = %s AND thread = %s AND kind = 'message' AND NOT from_bot",
        [here.channel.id, thread_key(here.channel, here.thread)],
    )
    return tuple(f"memory {row['id']}" for row in found)


async def _preferences(here: Conversation) -> list[Piece]:
    preferences = await preferences_of(here.db, here.channel, here.person)
    name, text = ", ".join(preferences.stated), preferences.instructions
    return [Piece(kind=PieceKind.PREFERENCES, name=name, text=text)] if text else []


async def _memories(services: Services, here: Conversation, task: str) -> list[Piece]:
    found = await recall(services, here.db, here.channel, task, _MOST_MEMORIES)
    pieces = []
    for memory in (each.memory for each in found.memories):
        reasons = {
            "it was corrected": memory.superseded_by,
            "it is a preference, and those count only for their owner": memory.kind == "preference",
            "it only says that something was asked": memory.act == "asked",
        }
        piece = Piece(
            kind=PieceKind.MEMORY,
            name=memory.source,
            text=f"{memory.name}, {memory.said_at.date()}: {memory.text}",
            place=memory.said_at.timestamp(),
            memories=(memory.source,),
            dropped=_first_that_holds(reasons),
        )
        pieces.append(compressed(piece, task))
    return pieces


async def _skill(here: Conversation, task: str) -> list[Piece]:
    if not (skill := await matching_skill(here.db, here.channel, task)):
        return []
    return [
        compressed(Piece(kind=PieceKind.SKILL, name=skill.name, text=skill.recipe.advice), task)
    ]


def _card(run: Run, task: str) -> list[Piece]:
    """Any other subject, such as an answer or a report, may hold the words of documents."""
    if not (card := run.subject) or card.kind != "card":
        return []
    piece = Piece(kind=PieceKind.CARD, name="this thread's", text=f"{card.title}. {card.text}")
    return [compressed(piece, task)]


async def _trace(run: Run, view: View, pieces: Sequence[Piece]) -> None:
    await run.trace(
        "context",
        view=view.name.lower(),
        tokens=sum(piece.tokens for piece in pieces if not piece.dropped),
        budget=BUDGET_TOKENS,
        not_in_this_view=", ".join(kind for kind in PieceKind if not view.shows(kind)),
        pieces=[
            {"kind": piece.kind, "from": piece.name, "tokens": piece.tokens, "fate": _fate(piece)}
            for piece in pieces
        ],
    )


def _fate(piece: Piece) -> str:
    if piece.dropped:
        return f"dropped: {piece.dropped}"
    return "in, shortened" if piece.shortened else "in"
