"""`remember`, `recall` and `profile`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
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
    say,
    text,
    whisper,
)
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Action, Feature
from core.base.chat.slots import clock_of
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection, one, rows
from core.base.text.plain import count, shorten
from core.knowledge.access import Sharing, sharing_names, sharing_of, shelf_for
from core.knowledge.documents.sharing import sharing_named
from core.knowledge.memory import commands, erasure, preferences, records
from core.knowledge.memory.facts import Kept, keep, keep_fact, require_facts
from core.knowledge.memory.notes import FORGET_AGAIN, NOTE, write_waiting
from core.knowledge.memory.recall import recall
from core.knowledge.memory.records import FACTS, Memory, NewMemory, memory_from
from core.knowledge.memory.threads import SUMMARIZE, summarize
from core.knowledge.provenance import MEMORY, quoting
from core.knowledge.search.entries import move_entries

_SHOWN = 10
_MOST_EXPORTED = 10_000

_THAT = re.compile(r"^that (?=(?:I|[Ww]e|[Oo]ur|[Mm]y|the|[A-Z]\w*)\b)")  # "remember that we ..."
_FIRST_YEAR = 1900
_NOTED = "Noted for you, in every channel here."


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


async def _remember(
    services: Services,
    request: Request,
    *,
    text: str,
    at: str = "",
    thread: str = "",
    share: str = "",
) -> Result:
    """Preferences, or else the whole as one fact."""
    words, stated, notes = _THAT.sub("", text), dict[str, str](), list[str]()
    if services.models.available and not (at or thread or share):
        try:
            payer = Payer(request.channel, request.person)
            stated = await preferences.preferences_in(services.models, payer, words)
        except Problem as problem:
            notes.append(f"I could not read it as a preference, so it is a fact. {problem.cause}")
    if stated:
        return await _prefer(request, words, stated)
    require_facts(request)
    if share:
        request.require(Role.MANAGER, "share a memory")
    said_at = await _moment(request, at) if at else datetime.now(UTC)
    if thread:  # What is said in a conversation corrects nothing.
        turn = NewMemory(kind="fact", text=text, said_at=said_at, thread=thread)
        kept = await keep(request, turn, among=thread)
    else:
        kept = await keep_fact(services.models, request, words, said_at)
        kept = replace(kept, notes=(*kept.notes, *notes))
    if not share:
        return await confirm(request, kept)
    db, memory, named = request.db, kept.memory, await sharing_named(request, share)
    sharing = named | await _readers(db, memory)
    await move_entries(db, [memory.id], await shelf_for(db, memory.channel_id, FACTS, sharing))
    names = await sharing_names(db, sharing, named.channels)
    return await confirm(request, kept, footnote(f"Shared with {', '.join(names)}."), shared=names)


async def confirm(request: Request, kept: Kept, *more: Block, shared: Sequence[str] = ()) -> Result:
    memory, notes = kept.memory, list(kept.notes)
    opening = "I knew that already, as " if kept.repeated else "Remembered, as "
    blocks: list[Block] = [
        paragraph(opening, code(memory.source), f": {shorten(memory.text, 300)}")
    ]
    for old in kept.superseded:
        blocks.append(footnote(f"It replaces {old.source}, which stays as history."))
        # A correction is not shared unasked, so those who had the old fact now have none.
        had, has = await _readers(request.db, old), await _readers(request.db, memory)
        if has | had != has and not has.workspace:
            notes.append(
                f"The old fact was shared with {', '.join(await sharing_names(request.db, had))}, and"
                " the correction is not. To share it, give it to remember again with --share."
            )
    message = await quoting(request, Message(blocks=(*blocks, *more)), [memory.id])
    fields = {**_kept_fields(kept), "shared": shared}
    return Result(messages=(message,), fields=fields, notes=tuple(notes))


async def _prefer(request: Request, words: str, stated: Mapping[str, str]) -> Result:
    draft = NewMemory(kind="preference", text=words, said_at=datetime.now(UTC))
    kept = await keep(request, draft, among=request.person.key)
    await preferences.set_preferences(request, stated, kept.memory.id)
    listed = ", ".join(f"{name}: {value}" for name, value in stated.items())
    told = f"{_NOTED} {listed[0].upper()}{listed[1:]}. "
    message = say(told, code("profile"), " shows and changes it.")
    message = await quoting(request, message, [kept.memory.id])
    return answer(message, **_kept_fields(kept), preferences=stated)


async def _moment(request: Request, written: str) -> datetime:
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        moment = None
    if moment is None or moment.year < _FIRST_YEAR:
        cause = f"I cannot read “{shorten(written, 40)}” as a time."
        raise Problem("bad_usage", cause, "Write it as 2025-05-08, or 2025-05-08T13:56+02:00.")
    if moment.tzinfo is None:
        zone = await preferences.zone_of(request.db, request.channel, request.person)
        moment = moment.replace(tzinfo=clock_of(zone) if zone else UTC)
    if moment > datetime.now(UTC) + timedelta(days=1):
        cause = f"{moment.date()} is in the future."
        raise Problem("bad_usage", cause, "--at is when it was said. Put other dates in the text.")
    return moment


async def _readers(db: Connection, memory: Memory) -> Sharing:
    entry = await one(db, "SELECT shelf_id FROM entries WHERE id = %s", [memory.id])
    return await sharing_of(db, entry["shelf_id"])


def _kept_fields(kept: Kept) -> dict[str, object]:
    superseded = [str(old.id) for old in kept.superseded]
    return {"id": str(kept.memory.id), "repeated": kept.repeated, "superseded": superseded}


async def _recall(
    services: Services, request: Request, *, query: str, limit: int = _SHOWN
) -> Result:
    patient = request.person.operator
    found = await recall(services, request.db, request.channel, query, limit, patient=patient)
    message = whisper("I remember nothing about that here.")
    if lines := tuple(_line(each.memory) for each in found.memories):
        how = ("These stay until they are erased by number, as in ", code("forget ID"), ".")
        message = Message(blocks=(Bullets(lines), footnote(*how)), place="private")
    message = await quoting(request, message, [each.memory.id for each in found.memories])
    memories = [
        {**_memory_fields(each.memory), "score": round(each.score, 6)} for each in found.memories
    ]
    return Result(messages=(message,), fields={"memories": memories}, notes=found.notes)


async def _profile(request: Request, *, what: str = "", value: str = "") -> Result:
    if what == "export":
        return await _export(request)
    if what and not value:
        raise Problem("bad_usage", f"profile {what} needs a value.", "Add one, or off to clear it.")
    if what:
        new = None if value.lower() == "off" else preferences.value_of(what, value)
        await preferences.set_preferences(request, {what: new})
    own, facts, events = await preferences.profile_of(request.db, request.channel, request.person)
    if what:
        message = whisper(f"{_NOTED} {what.capitalize()}: {new or 'off'}.")
    else:
        message = await _overview(request, own.stated, facts[:_SHOWN], events[:_SHOWN])
    return answer(
        message,
        preferences=own,
        memories=list(map(_memory_fields, facts)),
        events=list(map(_memory_fields, events)),
    )


async def _overview(
    request: Request, stated: Mapping[str, str], facts: Sequence[Memory], events: Sequence[Memory]
) -> Message:
    listed = ", ".join(f"{name}: {value}" for name, value in stated.items())
    blocks: list[Block] = [Field("Your preferences", text(listed or "None yet."))]
    for title, memories in (("What you told me here", facts), ("What you did here", events)):
        if memories:
            blocks += [paragraph(bold(title)), Bullets(tuple(map(_line, memories)))]
    correct = ("Correct it with ", code("profile length short"), " or ", code("forget ID"), ". ")
    take = (code("profile export"), " gives all as a file, and ", code("forget me"), " erases it.")
    message = Message(blocks=(*blocks, footnote(*correct, *take)), place="private")
    return await quoting(request, message, [each.id for each in (*facts, *events)])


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
        "preferences": asdict(
            await preferences.preferences_of(request.db, request.channel, request.person)
        ),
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
