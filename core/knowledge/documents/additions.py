"""`docs add` and `docs sync`, and what they tell of each file."""

import os
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace as changed
from functools import partial
from pathlib import PurePath

from core.base.chat.events import Role
from core.base.chat.grammar import bad_usage
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    Message,
    Text,
    bold,
    footnote,
    paragraph,
    say,
    text,
)
from core.base.chat.request import Request, Result, Upload, answer
from core.base.errors import Problem
from core.base.outside.connectors import Connector
from core.base.outside.documents import Original
from core.base.services import Services
from core.base.store.database import Connection, first, rows
from core.base.store.jobs import InlineJobs
from core.base.text.plain import count, one_line, shorten
from core.knowledge.access import WORKSPACE, Sharing, sharing_names
from core.knowledge.documents import indexing, links
from core.knowledge.documents.catalog import GONE_DAYS, PASTED, SUGGEST_SOURCES, take_turn
from core.knowledge.documents.commands import ADD
from core.knowledge.documents.exports import take_all
from core.knowledge.documents.intake import (
    PASTED_BY,
    PATH,
    UPLOAD,
    Intake,
    Outcome,
    Source,
    mark_gone,
    supersede,
)
from core.knowledge.documents.sharing import sharing_named
from core.knowledge.documents.sync import UNCONFIRMED, Sync

REPLACE_ACTION = "library.replace"
CONNECT_ACTION = "library.connect"

_MOST_LINES = 15
_MOST_NOTES = 10
_NAME_CHARS = 120
_PASTED_NAME_CHARS = 60
_SAYS = {
    "added": "is ready.",
    "replaced": "is ready, and replaced the earlier version.",
    "unchanged": "is here already, and has not changed.",
    "removed": f"was deleted or restricted, and no longer answers. It is kept for {GONE_DAYS} days.",
    "restored": "is back at its source, and answers again.",
}


async def _report(
    intake: Intake, shared_with: str, synced: set[str], db: Connection, *, buttons: bool
) -> Result:
    outcomes = intake.outcomes
    linked = [
        row for row in await links.links_of(db, intake.channel_id) if row["address"] in synced
    ]
    refused = [outcome for outcome in outcomes if outcome.problem]
    only_a_refusal = len(outcomes) == len(refused) == 1  # The problem then says it all.
    offer, button = _offer(intake, buttons=buttons)
    begun = not outcomes and any(row["listed_at"] for row in linked)
    blocks = (paragraph("I have begun to read it."),) if begun else _blocks(outcomes, shared_with)
    left_out = f"I left out {count(intake.left_out, 'file')} without text, such as pictures."
    counts = {"restricted": sum(row["restricted"] for row in linked)} if synced else {}
    notes = [*intake.notes, *[left_out] * bool(intake.left_out), *offer, *_notes(outcomes)]
    return Result(
        messages=() if only_a_refusal else (Message(blocks=blocks, buttons=button),),
        fields={"documents": [_fields(outcome) for outcome in outcomes], **counts},
        notes=(*notes, *(note for row in linked for note in links.link_notes(row))),
        problem=_problem(refused, len(outcomes)),
    )


def _offer(intake: Intake, *, buttons: bool) -> tuple[tuple[str, ...], tuple[Button, ...]]:
    """To replace the documents whose names were taken, with all that follows from it."""
    if not (clashes := [outcome.clash for outcome in intake.outcomes if outcome.clash]):
        return (), ()
    what = "the earlier document" if len(clashes) == 1 else count(len(clashes), "earlier document")
    how = "Press Replace" if buttons else "Add it again with --replace"
    offer = f"Is this a new version? {how} to erase {what} and take over the name."
    if readers := dict.fromkeys(n for each in intake.outcomes for n in each.holder_shared_with):
        offer += f" The sharing with {', '.join(readers)} then carries over."
    if intake.outdated:
        lacking = count(len(intake.outdated), "document")
        offer += f" I then stop answering from {lacking} that only the earlier export has."
    arguments = {
        "pairs": " ".join(f"{newer}>{older}" for newer, older in clashes),
        "outdated": " ".join(str(row["id"]) for row in intake.outdated),
    }
    button = Button(label="Replace", action=REPLACE_ACTION, arguments=arguments, style="danger")
    return (offer,), (button,) * buttons


def _blocks(outcomes: Sequence[Outcome], shared_with: str) -> tuple[Block, ...]:
    if not outcomes:
        return (paragraph("No linked source has anything to read."),)
    kept = any(outcome.change for outcome in outcomes)
    sharing = (footnote(f"Shared with {shared_with}."),) if shared_with and kept else ()
    if len(outcomes) == 1:
        return (paragraph(*_line(outcomes[0])), *sharing)
    tally = Counter(outcome.change or "refused" for outcome in outcomes)
    summary = ", ".join(f"{number:,} {change}" for change, number in tally.items())
    # What needs attention goes first, since a long batch is cut short.
    order = (None, "removed", "replaced", "restored", "duplicate", "added")
    news = [outcome for outcome in outcomes if outcome.change != "unchanged"]
    shown = sorted(news, key=lambda outcome: order.index(outcome.change))[:_MOST_LINES]
    more = len(news) - len(shown)
    return (
        paragraph(bold(f"{count(len(outcomes), 'file')}:"), f" {summary}."),
        *((Bullets(tuple(map(_line, shown))),) if shown else ()),
        *((footnote(f"And {more:,} more."),) if more else ()),
        *sharing,
    )


def _line(outcome: Outcome) -> Text:
    name = bold(shorten(outcome.name, _NAME_CHARS))
    if outcome.problem:
        why = str(outcome.problem)
        if why.startswith(f"{outcome.name} "):
            why = "It" + why.removeprefix(outcome.name)
        return text(name, f" was refused. {why}")
    if outcome.change == "duplicate":
        return text(name, f" is here already, as {shorten(outcome.same_as or '', _NAME_CHARS)}.")
    given = shorten(outcome.given_name or "", _NAME_CHARS)
    beside = f" Another document is called {given}, and stays as it is." if given else ""
    return text(name, f" {_SAYS[outcome.change or '']}{beside}")


def _fields(outcome: Outcome) -> dict[str, object]:
    problem = outcome.problem
    return {
        "name": outcome.name,
        "status": "refused" if problem else "removed" if outcome.change == "removed" else "ready",
        "error": problem and str(problem),
        "code": problem and problem.code,
        "change": outcome.change,
        "given_name": outcome.given_name or outcome.name,
        "same_as": outcome.same_as,
        "notes": outcome.notes,
    }


def _notes(outcomes: Sequence[Outcome]) -> list[str]:
    named = [(shorten(each.name, _NAME_CHARS), note) for each in outcomes for note in each.notes]
    notes = [note if note.startswith(f"In {name}, ") else f"{name}: {note}" for name, note in named]
    more = len(notes) - _MOST_NOTES
    return notes[:_MOST_NOTES] + [f"And {count(more, 'more such note')}."] * (more > 0)


def _problem(refused: Sequence[Outcome], total: int) -> Problem | None:
    if not refused or (first := refused[0].problem) is None:
        return None
    if len(refused) == 1:
        name = shorten(refused[0].name, _NAME_CHARS)
        cause = first.cause if refused[0].name in first.cause else f"{name}: {first.cause}"
        return Problem(first.code, cause, first.remedy)
    names = ", ".join(shorten(outcome.name, _NAME_CHARS) for outcome in refused[:5])
    return Problem(
        "some_refused",
        f"{len(refused):,} of {total:,} files were refused: {names}{', …' * (len(refused) > 5)}.",
        "See the reason given for each. Any others were kept.",
    )


async def add(
    services: Services,
    request: Request,
    sources: Sequence[str] = (),
    text: str = "",
    name: str = "",
    share: str = "",
    replace: bool = False,
    confirm: bool = False,
) -> Result:
    if name and not text:
        raise bad_usage(ADD, "--name only names pasted text.")
    # In chat an option runs to the end of the line, so it takes in the links written after it.
    linked = [word for word in share.split() if services.connectors.link_of(word)]
    sources = [*sources, *linked]
    share = " ".join(word for word in share.split() if word not in linked)
    if not (sources or text or request.uploads):
        if not (request.subject and request.subject.url):
            raise bad_usage(ADD, "Attach a file, give a link, or paste something after --text.")
        sources = [request.subject.url]
    async with _opened(services, request) as intake:
        intake.confirmed = replace
        # A channel that this creates has to outlast an interruption, as the files do.
        named = changed(request, db=intake.db)
        sharing = await sharing_named(named, share) if share else Sharing()
        admin = request.person.role >= Role.ADMIN
        found = {each: services.connectors.connect(each, credentials=admin) for each in sources}
        paths = [written for written, connector in found.items() if not connector]
        syncs = [
            await _link(services, request, intake, connector, sharing, confirm)
            for connector in filter(None, found.values())
        ]
        if paths or text or request.uploads:  # Only now, since a sync takes the turn page by page.
            await take_turn(request.db, request.channel.id)
        for upload in request.uploads:
            await _take_upload(intake, upload, sharing)
        for written in paths:
            await _take_path(intake, request, written, sharing)
        if text:
            await _take_pasted(intake, text, name, sharing)
    result = await _finish(services, request, intake, sharing, syncs)
    return await _asking(request, intake, result, sharing, share)


async def confirm_readers(
    services: Services, request: Request, *, addresses: str, share: str
) -> Result:
    return await add(services, request, addresses.split(), share=share, confirm=True)


async def _asking(
    request: Request, intake: Intake, result: Result, sharing: Sharing, share: str
) -> Result:
    """In chat, a source that waits for an admin's word is a question, and no failure."""
    waiting = [
        each.name for each in intake.outcomes if each.problem and each.problem.code == UNCONFIRMED
    ]
    if not (waiting and _in_chat(request)):
        return result
    names = await sharing_names(request.db, sharing, sharing.channels)
    others = ["the workspace" if name == WORKSPACE else name for name in names]
    guests = ", its outside members included" if request.channel.audience.outsiders else ""
    readers = f"everyone in this channel{guests}{''.join(f', and in {each}' for each in others)}"
    question = paragraph(
        f"I cannot tell that the whole team may read {', '.join(waiting)}. If I add it, ",
        bold(readers),
        " can search and read it, with all that is under it now or later.",
    )
    arguments = {"addresses": " ".join(waiting), "share": share}
    button = Button(label="Add for these readers", action=CONNECT_ACTION, arguments=arguments)
    refused = sum(1 for outcome in intake.outcomes if outcome.problem)
    return changed(
        result,
        messages=(*result.messages, Message(blocks=(question,), buttons=(button,))),
        problem=result.problem if refused > len(waiting) else None,
    )


async def add_uploads(services: Services, request: Request, *, replaces: bool) -> Result:
    """For files that were shared with the bot without a command."""
    request.require(Role.MANAGER, "add documents")
    await take_turn(request.db, request.channel.id)
    async with _opened(services, request) as intake:
        for upload in request.uploads:
            await _take_upload(intake, upload, Sharing(), replaces=replaces)
    return await _finish(services, request, intake, Sharing())


async def sync(services: Services, request: Request) -> Result:
    async with _opened(services, request) as intake:
        linked = await links.links_of(intake.db, request.channel.id)
        syncs = [Sync(services, intake, link, takes_over=False) for link in linked]
        for each in syncs:
            await _start(intake, each)
    await indexing.start_rereading(request.db, request.jobs, request.channel.id)
    return await _finish(services, request, intake, Sharing(), syncs)


async def confirm_replacing(request: Request, *, pairs: str, outdated: str) -> Result:
    """A name's row lasts as long as its version, so the button replaces only what it showed."""
    db = request.db
    await take_turn(db, request.channel.id)
    replaced = []
    for pair in pairs.split():
        newer_id, older_id = map(int, pair.split(">"))
        query = "SELECT name FROM document_names WHERE id IN (%s, %s) ORDER BY id <> %s"
        if len(both := await rows(db, query, (newer_id, older_id, older_id))) == 2:
            await supersede(db, newer_id, older_id)
            replaced.append(both[0]["name"])
    if not replaced:
        cause = "That has been replaced, changed or removed since."
        raise Problem("changed", cause, "Use docs list to see what is here now.")
    gone = await mark_gone(db, list(map(int, outdated.split())))
    what = shorten(replaced[0], 200) if len(replaced) == 1 else count(len(replaced), "document")
    rest = f" I no longer answer from {count(len(gone), 'other document')}." if gone else ""
    return answer(say("Replaced ", bold(what), f".{rest}"), replaced=replaced)


@asynccontextmanager
async def _opened(services: Services, request: Request) -> AsyncIterator[Intake]:
    """Files go in on a connection of their own, so that an interruption keeps them."""
    async with services.database.connection() as db:
        yield Intake(
            services.documents, db, request.channel.id, request.person.key, request.progress
        )


def _in_chat(request: Request) -> bool:
    return bool(request.origin) or not request.person.operator


async def _finish(
    services: Services,
    request: Request,
    intake: Intake,
    sharing: Sharing,
    syncs: Sequence[Sync] = (),
) -> Result:
    """A long sync goes on without the request's transaction: in jobs, or before the command ends."""
    await indexing.start_filling(services, request.db, request.jobs, request.channel.id, request)
    if request.origin and any(outcome.change == "added" for outcome in intake.outcomes):
        lock = f"suggest:{request.channel.id}"
        await request.jobs.defer(
            request.db, SUGGEST_SOURCES, lock=lock, channel_id=request.channel.id
        )
    shared_with = ", ".join(await sharing_names(request.db, sharing, sharing.channels))
    intake.notes += await indexing.language_advice(services, request.db, request.channel.id)
    synced = {each.link["address"] for each in syncs}
    told = partial(_report, intake, shared_with, synced, buttons=_in_chat(request))

    async def to_the_end(db: Connection) -> Result:
        jobs = InlineJobs({indexing.FILL_VECTORS: partial(indexing.fill_vectors, services)})
        intake.db = db
        for each in syncs:
            if each.unfinished:
                await each.go_on()
        await indexing.start_filling(services, db, jobs, intake.channel_id)
        await jobs.finish()
        return await told(db)

    result = await told(request.db)
    return changed(result, final=to_the_end) if any(each.unfinished for each in syncs) else result


async def _link(
    services: Services,
    request: Request,
    intake: Intake,
    connector: Connector,
    sharing: Sharing,
    confirmed: bool,
) -> Sync:
    start = len(intake.outcomes)
    link = await links.add_link(request, intake, connector, sharing, confirmed=confirmed)
    sync = Sync(services, intake, link, takes_over=True)
    await _start(intake, sync)
    if sync.link["listed_at"] and _in_chat(request):
        query = "UPDATE links SET report_in = %s WHERE id = %s"
        await intake.db.execute(query, (request.thread or "", link["id"]))
    elif len(intake.outcomes) == start and not sync.link["listed_at"]:
        intake.refuse(connector.address, _holds_nothing(connector.address))
    if link["new"]:
        await links.drop_if_barren(intake.db, link["id"])
    return sync


async def _start(intake: Intake, sync: Sync) -> None:
    """Another sync of the link may run meanwhile, and leave this one no page to tell of."""
    start = len(intake.outcomes)
    await sync.start(links.STEP_SECONDS)
    if len(intake.outcomes) == start and not sync.link["listed_at"]:
        query = "SELECT name FROM document_names WHERE link_id = %s AND gone_at IS NULL ORDER BY id"
        held = await rows(intake.db, query, [sync.link["id"]])
        intake.outcomes += (Outcome(name=row["name"], change="unchanged") for row in held)


async def _take_upload(
    intake: Intake, upload: Upload, sharing: Sharing, *, replaces: bool = True
) -> None:
    problem = upload.problem
    query = "SELECT 1 FROM deleted_uploads WHERE channel_id = %s AND ref = %s"
    if not problem and await first(intake.db, query, (intake.channel_id, upload.ref)):
        cause = f"{upload.name} was deleted in chat."
        problem = Problem("deleted", cause, "Share it again to add it.")
    if problem:
        intake.refuse(upload.name, problem)
        return
    source = Source(
        name=one_line(upload.name),
        origin=f"{UPLOAD}{upload.ref} {one_line(upload.name)}",  # A message's files may share a ref.
        sharing=sharing,
        replaces=replaces,
        upload_ref=upload.ref,
    )
    files = partial(intake.reader.unpack, Original(name=upload.name, content=upload.content))
    await take_all(intake, upload.name, files, source)


async def _take_pasted(intake: Intake, text: str, name: str, sharing: Sharing) -> None:
    first_line = shorten(text.splitlines()[0].lstrip("# ") or text, _PASTED_NAME_CHARS)
    pasted = Original(name=name or first_line, content=text.encode(), media_type=PASTED)
    # Two texts that merely begin alike, as the notes of two meetings do, are not versions of one.
    meant = bool(name) or intake.confirmed
    origin = PASTED_BY + intake.author
    await intake.take(
        pasted, Source(name=pasted.name, origin=origin, sharing=sharing, replaces=meant)
    )


async def _take_path(intake: Intake, request: Request, written: str, sharing: Sharing) -> None:
    start = len(intake.outcomes)
    files = partial(intake.reader.gather, written, local_files=request.person.operator)
    # Links are not followed: `current` is one origin, whichever release it points to.
    path = os.path.abspath(os.path.expanduser(written))  # noqa: PTH100, PTH111, ASYNC240
    folder = os.path.isdir(path)  # noqa: PTH112, ASYNC240 (Path's own raises on a long name)
    name = one_line(PurePath(written).name or written)
    source = Source(name=name, origin=PATH + one_line(path), sharing=sharing, folder=folder)
    await take_all(intake, written, files, source)
    if len(intake.outcomes) == start:
        intake.refuse(written, _holds_nothing(written))


def _holds_nothing(place: str) -> Problem:
    cause = f"{shorten(place, 200)} holds no documents."
    return Problem("empty", cause, "Check that it is the right place, and is not restricted.")
