"""The sections of Home. Each is one function that lists a person's entries in given channels."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from core.base.chat.channels import Channel, Person
from core.base.chat.commands import Command
from core.base.chat.events import Role
from core.base.chat.message import Button, Form, Question
from core.base.chat.request import Request, Result
from core.base.runs.records import RETRY_ACTION, Record, cancel_button, record_from
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.text.plain import shorten
from core.features.actions.cards import card, forwarded_card
from core.features.actions.decisions import list_approvals
from core.features.actions.records import (
    Approval,
    approvals_where,
    find_approval,
    name_of,
    state_of,
)
from core.features.admin.commands import TRACE
from core.features.artifacts.commands import GET
from core.features.digest.commands import FOCUS, SAVE, SCHEDULE, SOURCES, WHY
from core.features.digest.interests import focus_of
from core.features.roadmaps.records import SHOW, Roadmap, bar, button, followed_by, tick_button
from core.features.skills.cards import run_button, standing
from core.features.skills.commands import LIST
from core.features.skills.records import seen_in
from core.features.watches import messages
from core.features.watches.messages import controls, title_of
from core.features.watches.records import watches_where
from core.knowledge.memory.commands import FORGET

MOST_ENTRIES = 200
COMMAND_MARK = "command:"
REVIEW = "home.review"

_FOCUS = Question(name="topics", label="What the channel cares about", required=True)
_SCHEDULE = Question(name="when", label="When digests come", hint="weekdays 9:00", required=True)


@dataclass(frozen=True, slots=True)
class Viewer:
    person: Person
    channels: Sequence[Channel]  # Those that they are in at this moment.

    @property
    def scope(self) -> dict[str, object]:
        """The parameters of a section's query."""
        ids = [channel.id for channel in self.channels]
        return {"person": self.person.key, "channels": ids, "most": MOST_ENTRIES}


@dataclass(frozen=True, slots=True, kw_only=True)
class HomeEntry:
    channel_id: int
    id: str
    title: str
    url: str | None = None
    detail: str = ""
    buttons: Sequence[Button] = ()  # At most three. They act in the entry's channel.


@dataclass(frozen=True, slots=True)
class HomeSection:
    title: str
    empty: str  # What to say when there are no entries.
    entries: Callable[[Connection, Viewer], Awaitable[list[HomeEntry]]]


async def review(services: Services, request: Request, *, id: str) -> Result:
    """Approve is offered only here, under the whole request, and never beside a summary."""
    shown = await list_approvals(services, request, id=id)
    approval = await find_approval(request.db, request.channel, id)
    whole = (
        card(approval) if approval.channel_id == request.channel.id else forwarded_card(approval)
    )
    return replace(shown, messages=(replace(shown.messages[0], buttons=whole.buttons),))


async def _approvals(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """Requests that wait for the person, and their own that wait for others."""
    waiting = await approvals_where(
        db,
        """
        closed_at IS NULL AND (status = 'unknown'
            OR status IN ('unconfirmed', 'waiting') AND expires_at > now())
        AND (channel_id = ANY (%(channels)s) OR decided_in = ANY (%(channels)s) AND confirmed)
        ORDER BY id DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    joined = {channel.id for channel in viewer.channels}
    return [
        HomeEntry(
            channel_id=each.channel_id if each.channel_id in joined else each.decided_in,
            id=str(each.id),
            title=f"Request {each.id}: {each.call.tool}",
            detail=f"Asked by {name_of(each.requester)}. {state_of(each)}",
            buttons=[Button(label="Review", action=REVIEW, arguments={"id": str(each.id)})],
        )
        for each in waiting
        if _concerns(each, viewer.person)
    ]


def _concerns(approval: Approval, person: Person) -> bool:
    if person.operator or person.key == approval.requester.key:
        return True
    if approval.undecided and any(each.author == person.key for each in approval.chose("approve")):
        return False
    # Who is in a group is asked only at the press.
    named = approval.rule.approvers
    return (
        any(a.group or a.id == person.user for a in named) if named else person.role >= Role.MANAGER
    )


async def _runs(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """The runs that the person started, open ones first."""
    found = await rows(
        db,
        """
        SELECT * FROM runs
        WHERE author = %(person)s AND channel_id = ANY (%(channels)s)
            AND parent_id IS NULL AND NOT erased
        ORDER BY ended_at IS NULL DESC, id DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    return [_run_entry(record_from(row)) for row in found]


def _run_entry(run: Record) -> HomeEntry:
    id = str(run.id)
    buttons = [_command("Post trace", TRACE, id=id)]
    if not run.ended_at:
        buttons.append(cancel_button(run.id))
    elif run.status == "failed":
        buttons.append(Button(label="Retry", action=RETRY_ACTION, arguments={"id": id}))
    detail = f"Run {id} · {run.outcome.replace('_', ' ')} · {run.started_at.date()}"
    return HomeEntry(
        channel_id=run.channel_id, id=id, title=run.title, detail=detail, buttons=buttons
    )


def _command(label: str, command: Command, /, **arguments: str | bool) -> Button:
    """An entry's button may name any action or, with this, any command."""
    action = COMMAND_MARK + command.name
    return Button(label=label, action=action, arguments={"given": json.dumps(arguments)})


async def _listed(
    db: Connection, viewer: Viewer, query: str, buttons: Callable[[str], list[Button]]
) -> list[HomeEntry]:
    """The query's columns are an entry's fields, and `buttons` gets its id."""
    found = await rows(db, f"{query} LIMIT %(most)s", viewer.scope)
    return [HomeEntry(**row, buttons=buttons(row["id"])) for row in found]


async def _saved_cards(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    query = """
        SELECT cards.id, cards.channel_id, url, 'Saved ' || voted_at::date AS detail,
            coalesce(nullif(title, ''), left(text, 100)) AS title
        FROM votes JOIN cards ON (cards.channel_id, cards.id) = (votes.channel_id, card_id)
        JOIN items ON items.id = item_id
        WHERE votes.author = %(person)s AND votes.channel_id = ANY (%(channels)s)
            AND saved AND removed_by IS NULL ORDER BY voted_at DESC
    """

    def buttons(id: str) -> list[Button]:
        return [_command("Details", WHY, card=id), _command("Unsave", SAVE, card=id, undo=True)]

    return await _listed(db, viewer, query, buttons)


async def _watches(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """The watches that the person started, those that have had an alert first."""
    watches = await watches_where(
        db,
        "author = %(person)s AND channel_id = ANY (%(channels)s) ORDER BY paused,"
        " (SELECT max(id) FROM alerts WHERE watch_id = watches.id) DESC NULLS LAST, id DESC"
        " LIMIT %(most)s",
        **viewer.scope,
    )
    return [
        HomeEntry(
            channel_id=watch.channel_id,
            id=str(watch.id),
            title=title_of(watch),
            detail=messages.standing(watch),
            buttons=[messages.button(watch, "Open", messages.SHOW), *controls(watch)],
        )
        for watch in watches
    ]


async def _artifacts(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """The reports, plans and memos that the person asked for."""
    query = """
        SELECT id::text, channel_id, coalesce(nullif(document ->> 'title', ''), 'Untitled') AS title,
            concat(initcap(kind), ' ', id, ' · ', created_at::date) AS detail
        FROM artifacts JOIN artifact_versions ON (artifact_id, version) = (id, latest)
        WHERE artifacts.author = %(person)s AND channel_id = ANY (%(channels)s)
        ORDER BY created_at DESC
    """

    def buttons(id: str) -> list[Button]:
        return [_command(f"Post {f.upper()}", GET, id=id, format=f) for f in ("pdf", "docx")]

    return await _listed(db, viewer, query, buttons)


async def _roadmaps(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """The roadmaps that the person asked for or has begun."""
    channel_ids = [channel.id for channel in viewer.channels]
    followed = await followed_by(db, channel_ids, viewer.person.key, MOST_ENTRIES)
    return list(map(_roadmap_entry, followed))


def _roadmap_entry(roadmap: Roadmap) -> HomeEntry:
    detail, buttons = bar(roadmap), [button(roadmap, "Open", SHOW)]
    if step := roadmap.next_step:
        detail += f" · next is step {step.n}, {step.lesson.title}"
        buttons.append(replace(tick_button(roadmap, step), label="Tick off next"))
    return HomeEntry(
        channel_id=roadmap.channel_id,
        id=str(roadmap.id),
        title=roadmap.topic,
        detail=detail,
        buttons=buttons,
    )


async def _skills(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """The skills and drafts of the person's channels."""
    query = "SELECT DISTINCT channel_id FROM skills WHERE channel_id = ANY (%(channels)s)"
    owners = {row["channel_id"] async for row in await db.execute(query, viewer.scope)}
    decides = viewer.person.role >= Role.MANAGER
    return [
        HomeEntry(
            channel_id=channel.id,
            id=str(skill.id),
            title=skill.name,
            detail=standing(skill),
            # A draft is accepted only where its steps are shown.
            buttons=[
                _command("Open", LIST, name=skill.name),
                *[run_button(skill)] * skill.accepted,
            ],
        )
        for channel in viewer.channels
        if channel.id in owners
        for skill in await seen_in(db, channel, drafts=decides)
        if skill.channel_id == channel.id
    ][:MOST_ENTRIES]


async def _memories(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    """What the person told the bot, and what it still holds true."""
    query = """
        SELECT id::text, channel_id, text AS title,
            concat(initcap(kind), ' ', id, ' · ', said_at::date) AS detail
        FROM memories WHERE author = %(person)s AND channel_id = ANY (%(channels)s)
            AND kind IN ('fact', 'preference') AND superseded_by IS NULL
        ORDER BY said_at DESC, memories.id DESC
    """
    return await _listed(db, viewer, query, lambda id: [_command("Forget", FORGET, id=id)])


async def _settings(db: Connection, viewer: Viewer) -> list[HomeEntry]:
    query = """
        SELECT id AS channel_id, key AS id, '' AS title, concat('Digests: ',
            coalesce((SELECT written FROM schedules WHERE channel_id = id), 'when asked for'), ' · web ',
            coalesce((SELECT 'off' FROM web_off WHERE channel_id = id), 'on')) AS detail
        FROM channels WHERE id = ANY (%(channels)s) ORDER BY direct, name
    """
    buttons = [_command("Sources", SOURCES)]
    if viewer.person.role >= Role.MANAGER:
        for command, question in ((FOCUS, _FOCUS), (SCHEDULE, _SCHEDULE)):
            form = Form(title=command.name.capitalize(), questions=(question,))
            buttons.append(replace(_command(f"Set {command.name}", command), form=form))
    return [
        replace(each, title=f"Focus: {shorten(await focus_of(db, each.channel_id), 80) or 'none'}")
        for each in await _listed(db, viewer, query, lambda _: buttons)
    ]


# By the name in `home NAME`. Buttons hold it, so it is a stored format.
SECTIONS = {
    "approvals": HomeSection("Waiting approvals", "Nothing waits for you.", _approvals),
    "runs": HomeSection("Runs", "Try research QUESTION.", _runs),
    "saved": HomeSection("Saved cards", "Press Save on a card.", _saved_cards),
    "watches": HomeSection("Watches", "Press Watch on a verdict or a report.", _watches),
    "artifacts": HomeSection("Artifacts", "Research makes a report.", _artifacts),
    "roadmaps": HomeSection("Roadmaps", "Try roadmap TOPIC.", _roadmaps),
    "skills": HomeSection("Skills", "Say “save this as a skill” under a run.", _skills),
    "memory": HomeSection("Memory", "Try remember TEXT.", _memories),
    "settings": HomeSection("Settings", "Invite me to a channel.", _settings),
}
