"""Facts and preferences that people state. A repeat merges, and a correction supersedes.

`relate` tells a correction from what is merely similar. In doubt both facts stay.
"""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from core.base.chat.channels import Person
from core.base.chat.events import Role
from core.base.chat.request import Conversation
from core.base.errors import Problem
from core.base.models.chat import ChatModels, Payer
from core.base.store.database import first, rows
from core.base.text.plain import one_line
from core.base.text.sentences import Excerpt, whole
from core.base.text.terms import fold
from core.knowledge.evidence.relate import Relation, relate, relate_plainly
from core.knowledge.memory.records import (
    Memory,
    NewMemory,
    memories_where,
    memory_from,
    store,
    take_turn,
)
from core.knowledge.provenance import MEMORY, tie, words_of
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


def require_facts(here: Conversation) -> None:
    if not here.channel.direct:
        here.require(Role.MANAGER, "change what this channel remembers")


async def keep(here: Conversation, draft: NewMemory, among: str = "") -> Kept:
    """It is a repeat only `among` those of the same person or conversation, if one is named."""
    db, said = here.db, _spelling(draft.text)
    await take_turn(db, here.channel.id)
    day = str(draft.said_at.date()) * bool(_DATED.search(said))
    parts = (said, here.person.key * _is_personal(said), day, among)
    mark = hashlib.sha256(ascii(parts).encode()).digest()[:16]
    if repeat := await first(
        db,
        "UPDATE memories SET importance = least(importance + %s, 1)"
        " WHERE channel_id = %s AND fingerprint = %s AND superseded_by IS NULL RETURNING *",
        [_GAIN_OF_A_REPEAT, here.channel.id, mark],
    ):
        return Kept(memory_from(repeat), repeated=True)
    return Kept(await store(db, here.channel, here.person, replace(draft, fingerprint=mark)))


async def keep_fact(
    models: ChatModels, here: Conversation, text: str, said_at: datetime, by: Person | None = None
) -> Kept:
    """It corrects what it conflicts with. `by` said it, where that is not whoever has it kept."""
    payer, sayer = Payer(here.channel, here.person), replace(here, person=by or here.person)
    # Asked before `keep`, which holds up every other change to the channel's memories.
    succession = await _succession_of(models, payer, sayer, text, said_at)
    kept = await keep(sayer, NewMemory(kind="fact", text=text, said_at=said_at, thread=here.thread))
    if kept.repeated:
        return kept
    # Any of them may have been forgotten or corrected while the model was reading.
    outdated = await rows(
        here.db,
        "UPDATE memories SET superseded_by = %s"
        " WHERE id = ANY (%s::bigint[]) AND superseded_by IS NULL RETURNING *",
        [kept.memory.id, list(succession.replaces)],
    )
    await here.db.execute(
        "UPDATE memories SET superseded_by = later.id FROM memories later"
        " WHERE memories.id = %s AND later.id = %s",
        [kept.memory.id, succession.replaced_by],
    )
    return replace(kept, superseded=tuple(map(memory_from, outdated)), notes=succession.notes)


async def credit(
    here: Conversation, fact: Memory, url: str | None, people: Collection[str]
) -> None:
    """For a fact from a thread. It has these people's words, and goes with any of them."""
    theirs = [words_of(here.channel.workspace, each) for each in people]
    await tie(here.db, here.channel.id, MEMORY(fact.id), theirs)
    await here.db.execute("UPDATE memories SET url = %s WHERE id = %s", [url, fact.id])


async def _succession_of(
    models: ChatModels, payer: Payer, here: Conversation, text: str, said_at: datetime
) -> Succession:
    held = "channel_id = %s AND kind = 'fact' AND superseded_by IS NULL"
    held += " ORDER BY said_at DESC, id DESC LIMIT %s"
    mine, speaker = _is_personal(text), here.person.name
    facts = [
        fact
        for fact in await memories_where(here.db, held, here.channel.id, _MOST_READ)
        if not (mine and _is_personal(fact.text) and fact.author != here.person.key)
    ]
    if not facts or any(_spelling(fact.text) == _spelling(text) for fact in facts):
        return Succession()
    ranked = rank(text, facts, lambda fact: fact.text)
    near = sorted({*(r.item for r in ranked[:_CLOSEST]), *facts[:_LATEST]}, key=lambda f: f.id)
    why = "With no chat model, only another figure corrects a fact."
    if models.available:
        try:
            return await _succession(near, text, speaker, said_at, (models, payer))
        except Problem as problem:
            why = f"I could not tell what it corrects. {problem.cause}"
    plain, similar = await _succession(near, text, speaker, said_at, None), ranked[0].item
    hint = f"{why} If this replaces {similar.source}, erase that with “forget {similar.id}”."
    in_doubt = plain == Succession() and ranked[0].score() >= _SIMILAR
    return Succession(notes=(hint,)) if in_doubt else plain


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


def _spelling(text: str) -> str:
    return one_line(text).casefold().rstrip(".! ")


def _is_personal(text: str) -> bool:
    """Words such as "I work in Berlin" are another fact for each who says them."""
    return bool(_OWN.search(fold(text)))
