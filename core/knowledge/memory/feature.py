"""`remember`, `recall` and `profile`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from core.base.chat.events import Role
from core.base.chat.message import (
    Block,
    Bullets,
    Field,
    File,
    Message,
    Span,
    Text,
    bold,
    code,
    footnote,
    paragraph,
    text,
    whisper,
)
from core.base.chat.request import Conversation, Request, Result
from core.base.chat.router import Action, Feature
from core.base.chat.slots import clock_of
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection, one, rows
from core.base.text.plain import count, shorten
from core.knowledge.access import Sharing, sharing_names, sharing_of, shelf_for
from core.knowledge.documents.sharing import sharing_named
from core.knowledge.memory import commands, erasure, records
from core.knowledge.memory.facts import Kept, keep, may_change_facts, succession_of
from core.knowledge.memory.notes import FORGET_AGAIN, NOTE, write_waiting
from core.knowledge.memory.preferences import (
    preferences_in,
    preferences_of,
    profile_of,
    set_preferences,
    value_of,
    zone_of,
)
from core.knowledge.memory.recall import recall
from core.knowledge.memory.records import FACTS, Memory, memory_from
from core.knowledge.memory.threads import SUMMARIZE, summarize
from core.knowledge.provenance import MEMORY, quoting
from core.knowledge.search.entries import move_entries

_SHOWN = 10
_MOST_EXPORTED = 10_000

_THAT = re.compile(r"^that (?=(?:I|[Ww]e|[Oo]ur|[Mm]y|the|[A-Z]\w*)\b)")  # "remember that we ..."
_FIRST_YEAR = 1900


@dataclass(frozen=True, slots=True)
class MemoryReply:
    """It names the memories that it repeats, so that whoever posts it can tie it to them."""

    message: Message
    fields: Mapping[str, object] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    found: Sequence[int] = ()
    stated: Sequence[int] = ()

    @property
    def memory_ids(self) -> list[int]:
        return [*self.found, *self.stated]


def feature(services: Services) -> Feature:
    return Feature(
        commands={
            commands.REMEMBER: partial(_remember, services),
            commands.RECALL: partial(_recall, services),
            commands.FORGET: partial(erasure.forget, services),
            commands.PROFILE: _profile,
        },
        actions={
            erasure.CONFIRM_ACTION: Action(handler=partial(erasure.forget_me, services), slow=True)
        },
        jobs={
            NOTE: partial(write_waiting, services),
            SUMMARIZE: partial(summarize, services),
            FORGET_AGAIN: partial(erasure.forget_again, services),
        },
        withdrawers={MEMORY: records.withdraw},
        unsharers=(partial(erasure.unshare, services),),
        erasers=(erasure.ERASER,),
    )


async def remembered(services: Services, here: Conversation, words: str) -> MemoryReply:
    """Keep what someone asks to be remembered: preferences, or else the whole as one fact."""
    words, now = _THAT.sub("", words), datetime.now(UTC)
    if stated := preferences_in(words):
        return await _preferred(here, words, stated)
    require_facts(here)
    return await _confirmation(here.db, await _keep_fact(services, here, words, now), ())


async def _keep_fact(services: Services, here: Conversation, words: str, said_at: datetime) -> Kept:
    db, channel, person = here.db, here.channel, here.person
    succession = await succession_of(services.models, db, Payer(channel, person), words, said_at)
    return await keep(
        db, channel, person, words, said_at, thread=here.thread, succession=succession
    )


async def _preferred(here: Conversation, words: str, stated: Mapping[str, str]) -> MemoryReply:
    db, channel, person = here.db, here.channel, here.person
    kept = await keep(db, channel, person, words, datetime.now(UTC), kind="preference")
    await set_preferences(db, channel, person, stated, kept.memory.id)
    listed = ", ".join(f"{name}: {value}" for name, value in stated.items())
    told = f"Noted for you, in every channel here. {listed[0].upper()}{listed[1:]}. "
    message = Message(blocks=(paragraph(told, code("profile"), " shows and changes it."),))
    fields = {**_kept_fields(kept), "preferences": stated}
    return MemoryReply(message, fields, stated=[kept.memory.id])


async def recalled(
    services: Services, here: Conversation, query: str, limit: int = _SHOWN
) -> MemoryReply:
    patient = here.person.operator
    found = await recall(services, here.db, here.channel, query, limit, patient=patient)
    lines = tuple(_line(each.memory) for each in found.memories)
    listed = Message(blocks=(Bullets(lines),), place="private")
    memories = [
        {**_memory_fields(each.memory), "score": round(each.score, 6)} for each in found.memories
    ]
    return MemoryReply(
        listed if lines else whisper("I remember nothing about that here."),
        {"memories": memories},
        found.notes,
        found=[each.memory.id for each in found.memories],
    )


async def known_of(here: Conversation) -> MemoryReply:
    known = await profile_of(here.db, here.channel, here.person)
    facts, events = known.facts, known.events
    stated = ", ".join(f"{name}: {value}" for name, value in known.preferences.stated.items())
    blocks: list[Block] = [Field("Your preferences", text(stated or "None yet."))]
    for title, memories in (("What you told me here", facts), ("What you did here", events)):
        if memories:
            blocks += [paragraph(bold(title)), Bullets(tuple(map(_line, memories[:_SHOWN])))]
    correct = ("Correct it with ", code("profile length short"), " or ", code("forget ID"), ". ")
    take = (code("profile export"), " gives all as a file, and ", code("forget me"), " erases it.")
    return MemoryReply(
        Message(blocks=(*blocks, footnote(*correct, *take)), place="private"),
        {
            "preferences": known.preferences,
            "memories": list(map(_memory_fields, facts)),
            "events": list(map(_memory_fields, events)),
        },
        found=[each.id for each in (*facts[:_SHOWN], *events[:_SHOWN])],
    )


async def send(request: Request, reply: MemoryReply) -> Result:
    message = await quoting(request, reply.message, reply.memory_ids)
    return Result(messages=(message,), fields=reply.fields, notes=reply.notes)


async def _remember(
    services: Services,
    request: Request,
    *,
    text: str,
    at: str = "",
    thread: str = "",
    share: str = "",
) -> Result:
    if not (at or thread or share):
        return await send(request, await remembered(services, request, text))
    require_facts(request)
    if share:
        request.require(Role.MANAGER, "share a memory")
    db, channel, person = request.db, request.channel, request.person
    said_at = await _moment(request, at) if at else datetime.now(UTC)
    if thread:  # What is said in a conversation corrects nothing.
        kept = await keep(db, channel, person, text, said_at, thread=thread, is_turn=True)
    else:
        kept = await _keep_fact(services, request, _THAT.sub("", text), said_at)
    sharing = await _share(request, kept, await sharing_named(request, share)) if share else ()
    return await send(request, await _confirmation(db, kept, sharing))


def require_facts(here: Conversation) -> None:
    if not may_change_facts(here.channel, here.person):
        here.require(Role.MANAGER, "change what this channel remembers")


async def _moment(request: Request, written: str) -> datetime:
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        moment = None
    if moment is None or moment.year < _FIRST_YEAR:
        cause = f"I cannot read “{shorten(written, 40)}” as a time."
        raise Problem("bad_usage", cause, "Write it as 2025-05-08, or 2025-05-08T13:56+02:00.")
    if moment.tzinfo is None:
        zone = await zone_of(request.db, request.channel, request.person)
        moment = moment.replace(tzinfo=clock_of(zone) if zone else UTC)
    if moment > datetime.now(UTC) + timedelta(days=1):
        cause = f"{moment.date()} is in the future."
        raise Problem("bad_usage", cause, "--at is when it was said. Put other dates in the text.")
    return moment


async def _share(request: Request, kept: Kept, named: Sharing) -> tuple[str, ...]:
    db, memory = request.db, kept.memory
    sharing = named | await _readers(db, memory)
    await move_entries(db, [memory.id], await shelf_for(db, memory.channel_id, FACTS, sharing))
    return await sharing_names(db, sharing, named.channels)


async def _readers(db: Connection, memory: Memory) -> Sharing:
    entry = await one(db, "SELECT shelf_id FROM entries WHERE id = %s", [memory.id])
    return await sharing_of(db, entry["shelf_id"])


async def _confirmation(db: Connection, kept: Kept, sharing: tuple[str, ...]) -> MemoryReply:
    shared = [footnote(f"Shared with {', '.join(sharing)}.")] if sharing else []
    return MemoryReply(
        Message(blocks=(*_told(kept), *shared)),
        {**_kept_fields(kept), "shared": sharing},
        (*kept.notes, *await _left_behind(db, [kept])),
        stated=[kept.memory.id],
    )


def _told(kept: Kept) -> list[Block]:
    opening = "I knew that already, as " if kept.repeated else "Remembered, as "
    return [
        paragraph(opening, code(kept.memory.source), f": {shorten(kept.memory.text, 300)}"),
        *(
            footnote(f"It replaces {old.source}, which stays as history.")
            for old in kept.superseded
        ),
    ]


def _kept_fields(kept: Kept) -> dict[str, object]:
    superseded = [str(old.id) for old in kept.superseded]
    return {"id": str(kept.memory.id), "repeated": kept.repeated, "superseded": superseded}


async def _left_behind(db: Connection, kept: Sequence[Kept]) -> tuple[str, ...]:
    """A correction is not shared unasked, so those who had the old fact now have none."""
    notes = []
    for new, old in ((each.memory, old) for each in kept for old in each.superseded):
        had, has = await _readers(db, old), await _readers(db, new)
        if has | had != has and not has.workspace:
            names = ", ".join(await sharing_names(db, had))
            notes.append(
                f"The old fact was shared with {names}, and the correction is not."
                " To share it, give it to remember again with --share."
            )
    return tuple(notes)


async def _recall(
    services: Services, request: Request, *, query: str, limit: int = _SHOWN
) -> Result:
    return await send(request, await recalled(services, request, query, limit))


async def _profile(request: Request, *, what: str = "", value: str = "") -> Result:
    if what == "export":
        return await _export(request)
    if what and not value:
        raise Problem("bad_usage", f"profile {what} needs a value.", "Add one, or off to clear it.")
    if what:
        new = None if value.lower() == "off" else value_of(what, value)
        await set_preferences(request.db, request.channel, request.person, {what: new})
    return await send(request, await known_of(request))


async def _export(request: Request) -> Result:
    """A person's own words from the whole workspace, so it is for their eyes only."""
    found = await rows(
        request.db,
        """
        SELECT memories.*, coalesce(nullif(channels.name, ''), ref) AS channel
        FROM memories JOIN channels ON channels.id = channel_id
        WHERE author = %s AND workspace = %s AND NOT from_bot ORDER BY said_at DESC LIMIT %s
        """,
        [request.person.key, request.channel.workspace, _MOST_EXPORTED],
    )
    exported = {
        "preferences": asdict(await preferences_of(request.db, request.channel, request.person)),
        "memories": [
            {**_memory_fields(memory_from(row)), "channel": row["channel"]} for row in found
        ],
    }
    file = File("profile.json", json.dumps(exported, indent=1, ensure_ascii=False).encode())
    told = paragraph(f"Your preferences, and {count(len(found), 'memory', 'memories')} of yours.")
    cut = (f"It has the latest {_MOST_EXPORTED:,} only.",) * (len(found) == _MOST_EXPORTED)
    message = Message(blocks=(told,), files=(file,), place="private")
    return Result(messages=(message,), fields=exported, notes=cut)


def _memory_fields(memory: Memory) -> dict[str, object]:
    return {
        "id": str(memory.id),
        "text": memory.text,
        "kind": memory.kind,
        "by": memory.name,
        "at": memory.said_at.isoformat(),
        "thread": memory.thread,
        "superseded_by": str(memory.superseded_by) if memory.superseded_by else None,
    }


def _line(memory: Memory) -> Text:
    history = Span("History, since corrected: ", "italic") if memory.superseded_by else ""
    origin = ", ".join(filter(None, (memory.name, str(memory.said_at.date()))))
    return text(history, shorten(memory.text, 300), f" ({origin}) ", code(str(memory.id)))
