"""What a model that answers in its own words is told of the thread and the channel.

No call that writes a web query, an address or a recipient gets any of this.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from uuid import UUID

from core.base.chat.request import Conversation
from core.base.services import Services
from core.base.store.database import rows
from core.base.text.plain import one_line, shorten
from core.base.text.terms import terms
from core.features.answers.records import earlier_turns
from core.features.skills.records import matching_skill
from core.knowledge.memory.recall import recall
from core.knowledge.memory.records import corrected_in
from core.knowledge.memory.threads import thread_key, working_memory

_PIECE_CHARS = 2000
_MOST_MEMORIES = 8

_SKILL = "How this team likes such a request done:"
_OLDER = "Older messages:"
_RECENT = "Latest messages:"
_MEMORIES = "What people here told the bot. It counts for more than the conversation:"
_CARD = "The news card under discussion:"


@dataclass(frozen=True, slots=True)
class Piece:
    heading: str
    text: str
    memories: tuple[str, ...] = ()  # What is written from it goes when one of these does,
    answers: tuple[UUID, ...] = ()  # or a source of one of these.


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


def written_out(pieces: Sequence[Piece], room: int) -> str:
    """Without as many of the first as it takes to fit."""
    whole = "".join(
        "\n".join([heading, *(shorten(each.text, _PIECE_CHARS) for each in some), "\n"])
        for heading, some in groupby(pieces, lambda piece: piece.heading)
    )
    return written_out(pieces[1:], room) if pieces and len(whole) > room else whole


def drawn_on(pieces: Sequence[Piece], request: str, answer: str) -> list[Piece]:
    """Those that the answer took words from. A card is public, and does not count."""
    borrowed = set(terms(answer)) - set(terms(request))
    return [p for p in pieces if p.heading != _CARD and not borrowed.isdisjoint(terms(p.text))]


async def _conversation(services: Services, here: Conversation, task: str) -> list[Piece]:
    """Without a fact that was corrected, and without what quotes documents through a report."""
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
    pieces = []
    for heading, some in ((_OLDER, working.older), (_RECENT, working.recent)):
        for each in sorted(some, key=lambda message: message.turn or 0):
            if each.id not in quoting and (each.from_bot or each.text != task):
                said = f"{'Bot' if each.from_bot else each.name}: {each.text}"
                answer = (answers[each.id],) if each.id in answers else ()
                pieces.append(Piece(heading, said, (each.source,), answer))
    # An answer to a slash command is in no thread until someone replies to it.
    for key, turn in (await earlier_turns(here)).items():
        if key not in answers.values():
            pieces.append(Piece(_RECENT, f"Asked: {turn.question} Bot: {turn.answer}", (), (key,)))
    outdated = await corrected_in(here.db, here.channel.id, [each.text for each in pieces])
    return [each for each in pieces if not any(fact in one_line(each.text) for fact in outdated)]


async def _memories(services: Services, here: Conversation, task: str) -> list[Piece]:
    """A preference counts only for its owner, and that something was asked tells nothing."""
    found = await recall(services, here.db, here.channel, task, _MOST_MEMORIES)
    memories = sorted((each.memory for each in found.memories), key=lambda each: each.said_at)
    return [
        Piece(_MEMORIES, f"{each.name}, {each.said_at.date()}: {each.text}", (each.source,))
        for each in memories
        if not each.superseded_by and each.kind != "preference" and each.act != "asked"
    ]
