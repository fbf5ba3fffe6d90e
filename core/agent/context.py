"""What a model that answers in its own words is told of the thread and the channel.

No call that writes a web query, an address or a recipient gets any of this.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from uuid import UUID

from core.base.chat.request import Conversation
from core.base.services import Services
from core.base.store.database import rows
from core.base.text.plain import one_line, shorten
from core.base.text.sentences import sentences
from core.base.text.terms import terms
from core.features.answers.records import earlier_turns
from core.features.skills.records import matching_skill
from core.knowledge.memory.recall import recall
from core.knowledge.memory.records import corrected_in
from core.knowledge.memory.threads import summary_of, thread_key, working_memory
from core.knowledge.search.rank import rank

BUDGET_CHARS = 21_000  # About 7,000 tokens, or less where the model has less room.

_PIECE_CHARS = 600
_MOST_MEMORIES = 8

_SKILL = "How this team likes such a request done:"
_SUMMARY = "Summary of the conversation:"
_OLDER = "Older messages:"
_RECENT = "Latest messages:"
_MEMORIES = "What people here told the bot. It counts for more than the conversation:"
_CARD = "The news card under discussion:"

_QUOTES = "it may quote documents through a report"
_CORRECTED = "it holds a fact that was corrected"


@dataclass(frozen=True, slots=True)
class Piece:
    heading: str
    text: str
    memories: tuple[str, ...] = ()  # What is written from it goes when one of these does,
    answers: tuple[UUID, ...] = ()  # or a source of one of these.
    dropped: str = ""  # Why.


async def background_of(services: Services, here: Conversation, task: str) -> list[Piece]:
    """In reading order, which puts what matters most last."""
    skill, card = await matching_skill(here.db, here.channel, task), here.subject
    pieces = [Piece(_SKILL, skill.recipe.advice)] if skill else []
    pieces += await _conversation(services, here, task)
    pieces += await _memories(services, here, task)
    # Any other subject, such as an answer or a report, may hold the words of documents.
    if card and card.kind == "card":
        pieces.append(Piece(_CARD, f"{card.title}. {card.text}"))
    return pieces


def selected(pieces: Sequence[Piece], request: str, room: int) -> list[Piece]:
    """All of them, compressed, with a reason on those left out. The last get room first."""
    judged = []
    room = min(room, BUDGET_CHARS) - sum(len(each) + 2 for each in {p.heading for p in pieces})
    for piece in reversed(pieces):
        text = _compressed(one_line(piece.text), request)
        dropped = piece.dropped or "over the budget" * (len(text) >= room)
        room -= 0 if dropped else len(text) + 1
        judged.append(replace(piece, text=text, dropped=dropped))
    return judged[::-1]


def written_out(pieces: Sequence[Piece]) -> str:
    sections = groupby((each for each in pieces if not each.dropped), lambda each: each.heading)
    return "".join(
        "\n".join([head, *(each.text for each in some), "\n"]) for head, some in sections
    )


def traced(piece: Piece) -> dict[str, object]:
    """With none of its words."""
    fate = f"dropped: {piece.dropped}" if piece.dropped else "in"
    source = piece.memories[0] if len(piece.memories) == 1 else ""
    return {"under": piece.heading, "from": source, "characters": len(piece.text), "fate": fate}


def drawn_on(pieces: Sequence[Piece], request: str, answer: str) -> list[Piece]:
    """Those that the answer took words from. A card is public, and does not count."""
    borrowed = set(terms(answer)) - set(terms(request))
    shown = (each for each in pieces if not each.dropped and each.heading != _CARD)
    return [each for each in shown if not borrowed.isdisjoint(terms(each.text))]


def _compressed(text: str, request: str) -> str:
    """A long one keeps its opening, and the sentences that are closest to the request."""
    if len(text) <= _PIECE_CHARS:
        return text
    parts = [shorten(each, _PIECE_CHARS // 2 - 1) for each in sentences(text)]
    kept, room = [], _PIECE_CHARS
    for at in (0, *(each.item for each in rank(request, range(1, len(parts)), parts.__getitem__))):
        if len(parts[at]) < room:
            kept.append(at)
            room -= len(parts[at]) + 1
    return " ".join(parts[at] for at in sorted(kept))


async def _conversation(services: Services, here: Conversation, task: str) -> list[Piece]:
    working = await working_memory(services, here.db, here.channel, here.thread, task)
    replies = await rows(
        here.db,
        "SELECT id, answer_id, answer_id IS NULL AND EXISTS ("
        " SELECT FROM provenance edge WHERE (edge.kind, key, source_kind)"
        " = ('memory', memories.id::text, 'document')) AS quotes"
        " FROM memories WHERE channel_id = %s AND thread = %s AND kind = 'message' AND from_bot",
        [here.channel.id, thread_key(here.channel, here.thread)],
    )
    quoting = {row["id"] for row in replies if row["quotes"]}
    answers = {row["id"]: row["answer_id"] for row in replies if row["answer_id"]}
    summary, sources = await summary_of(here.db, here.channel, here.thread)
    behind = (tuple(sources), tuple(answers.values()), _QUOTES * bool(quoting))
    pieces = [Piece(_SUMMARY, line, *behind) for line in summary.splitlines()]
    for heading, some in ((_OLDER, working.older), (_RECENT, working.recent)):
        for each in sorted(some, key=lambda message: message.turn or 0):
            if each.from_bot or each.text != task:
                said = f"{'Bot' if each.from_bot else each.name}: {each.text}"
                answer = (answers[each.id],) if each.id in answers else ()
                dropped = _QUOTES * (each.id in quoting)
                pieces.append(Piece(heading, said, (each.source,), answer, dropped))
    # An answer to a slash command is in no thread until someone replies to it.
    for key, turn in (await earlier_turns(here)).items():
        if key not in answers.values():
            pieces.append(Piece(_RECENT, f"Asked: {turn.question} Bot: {turn.answer}", (), (key,)))
    outdated = await corrected_in(here.db, here.channel.id, [each.text for each in pieces])
    return [
        replace(each, dropped=_CORRECTED)
        if any(f in one_line(each.text) for f in outdated)
        else each
        for each in pieces
    ]


async def _memories(services: Services, here: Conversation, task: str) -> list[Piece]:
    """A preference counts only for its owner, and that something was asked tells nothing."""
    found = await recall(services, here.db, here.channel, task, _MOST_MEMORIES)
    memories = sorted((each.memory for each in found.memories), key=lambda each: each.said_at)
    pieces = []
    for each in memories:
        if each.kind != "preference" and each.act != "asked":
            said = f"{each.name}, {each.said_at.date()}: {each.text}"
            dropped = _CORRECTED * bool(each.superseded_by)
            pieces.append(Piece(_MEMORIES, said, (each.source,), dropped=dropped))
    return pieces
