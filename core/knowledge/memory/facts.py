"""Facts and preferences that people state. A repeat merges, and a correction supersedes.

`relate` tells a correction from what is merely similar. In doubt both facts stay.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from core.base.chat.channels import Channel, Person
from core.base.chat.events import Role
from core.base.errors import Problem
from core.base.models.chat import ChatModels, Payer
from core.base.store.database import Connection, first, rows
from core.base.text.plain import one_line
from core.base.text.sentences import Excerpt, whole
from core.base.text.terms import fold
from core.knowledge.evidence.relate import Relation, relate, relate_plainly
from core.knowledge.memory.records import (
    Memory,
    MemoryKind,
    NewMemory,
    memory_from,
    store,
    take_turn,
)
from core.knowledge.search.rank import rank

_OWN = re.compile(r"\b(?:i|my|me|mine)\b")
_DATED = re.compile(r"\b(?:today|tonight|yesterday|tomorrow|ago|just|(?:last|next|this) \w+)\b")

_MOST_READ = 2000  # of a channel's facts, the latest
_CLOSEST, _LATEST = 20, 20  # of those, for a model. A correction may share no word with its fact.
_SIMILAR = 0.15  # The share of a new fact's words, by rarity, that an old one has.
_GAIN_OF_A_REPEAT = 0.15

_SETTING = """
Here both sides are notes that one team asked to have remembered, and "I" is whoever said each. Give
only "conflicts", where theirs takes the place of ours, so that ours is now only history. Notes about
different people or things both hold, as do two that can be true together. Give none if ours also says
something else that still holds.
"""


@dataclass(frozen=True, slots=True)
class Succession:
    """Where a new fact stands among the channel's. Time decides, since one may be entered late."""

    replaces: tuple[int, ...] = ()
    replaced_by: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Kept:
    memory: Memory
    repeated: bool = False
    superseded: tuple[Memory, ...] = ()
    notes: tuple[str, ...] = ()


async def keep(
    db: Connection,
    channel: Channel,
    person: Person,
    text: str,
    said_at: datetime,
    *,
    kind: MemoryKind = "fact",
    thread: str | None = None,
    is_turn: bool = False,
    succession: Succession | None = None,
) -> Kept:
    """A turn of a conversation is a repeat only within that conversation."""
    await take_turn(db, channel.id)
    own = person.key if kind == "preference" else ""
    mark = _fingerprint(text, person.key, said_at.date(), (thread or "") if is_turn else own)
    if repeat := await first(
        db,
        "UPDATE memories SET importance = least(importance + %s, 1)"
        " WHERE channel_id = %s AND fingerprint = %s AND superseded_by IS NULL RETURNING *",
        [_GAIN_OF_A_REPEAT, channel.id, mark],
    ):
        return Kept(memory_from(repeat), repeated=True)
    draft = NewMemory(kind=kind, text=text, said_at=said_at, thread=thread, fingerprint=mark)
    memory = await store(db, channel, person, draft)
    if not succession:
        return Kept(memory)
    # Any of them may have been forgotten or corrected while the model was reading.
    outdated = await rows(
        db,
        "UPDATE memories SET superseded_by = %s"
        " WHERE id = ANY (%s::bigint[]) AND superseded_by IS NULL RETURNING *",
        [memory.id, list(succession.replaces)],
    )
    await db.execute(
        "UPDATE memories SET superseded_by = later.id FROM memories later"
        " WHERE memories.id = %s AND later.id = %s",
        [memory.id, succession.replaced_by],
    )
    return Kept(memory, superseded=tuple(map(memory_from, outdated)), notes=succession.notes)


async def succession_of(
    models: ChatModels, db: Connection, payer: Payer, text: str, said_at: datetime
) -> Succession:
    """Ask before `keep`, which holds up every other change to the channel's memories."""
    found = await rows(
        db,
        "SELECT * FROM memories WHERE channel_id = %s AND kind = 'fact' AND superseded_by IS NULL"
        " ORDER BY said_at DESC, id DESC LIMIT %s",
        [payer.channel.id, _MOST_READ],
    )
    mine = _is_personal(text)
    facts = [
        fact
        for fact in map(memory_from, found)
        if not (mine and _is_personal(fact.text) and fact.author != payer.author)
    ]
    if not facts or any(_spelling(fact.text) == _spelling(text) for fact in facts):
        return Succession()
    ranked = rank(text, facts, lambda fact: fact.text)
    near = sorted({*(r.item for r in ranked[:_CLOSEST]), *facts[:_LATEST]}, key=lambda f: f.id)
    speaker = payer.person.name if payer.person else ""
    notes = [f"With no chat model, only another figure corrects a fact. {_hint(ranked[0].item)}"]
    if models.available:
        try:
            return await _succession(near, text, speaker, said_at, (models, payer))
        except Problem as problem:
            notes = [f"I could not tell what it corrects. {problem.cause} {_hint(ranked[0].item)}"]
    plain = await _succession(near, text, speaker, said_at, None)
    in_doubt = plain == Succession() and ranked[0].score() >= _SIMILAR
    return Succession(notes=tuple(notes)) if in_doubt else plain


async def _succession(
    facts: Sequence[Memory],
    text: str,
    speaker: str,
    said_at: datetime,
    judge: tuple[ChatModels, Payer] | None,
) -> Succession:
    new = whole(Excerpt(source="new", title=f"Said by {speaker}", text=text))
    lines = {
        whole(Excerpt(source=f.source, title=f"Said by {f.name}", text=f.text)): f for f in facts
    }
    earlier = [line for line, fact in lines.items() if fact.said_at <= said_at]
    later = [line for line, fact in lines.items() if fact.said_at > said_at]
    pairs = [
        pair
        for ours, theirs in ((earlier, [new]), ([new], later))
        for pair in (
            await relate(*judge, ours, theirs, setting=_SETTING)
            if judge
            else relate_plainly(ours, theirs, one_voice=True)
        )
        if pair.relation is Relation.CONFLICTS
    ]
    return Succession(
        replaces=tuple(lines[pair.ours].id for pair in pairs if pair.theirs is new),
        replaced_by=next((lines[pair.theirs].id for pair in pairs if pair.ours is new), None),
    )


def _hint(similar: Memory) -> str:
    return f"If this replaces {similar.source}, erase that with “forget {similar.id}”."


def may_change_facts(channel: Channel, person: Person) -> bool:
    return channel.direct or person.role >= Role.MANAGER


def _fingerprint(text: str, author: str, day: date, conversation: str) -> bytes:
    said = _spelling(text)
    parts = (said, author * _is_personal(said), str(day) * bool(_DATED.search(said)), conversation)
    return hashlib.sha256(ascii(parts).encode()).digest()[:16]


def _spelling(text: str) -> str:
    return one_line(text).casefold().rstrip(".! ")


def _is_personal(text: str) -> bool:
    """Words such as "I work in Berlin" are another fact for each who says them."""
    return bool(_OWN.search(fold(text)))
