"""Running a skill, now or on a schedule. It is a request like any other, with its asker's rights."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from psycopg.types.json import Jsonb

from core.base.chat.channels import LOCAL, Channel, Person, channel_by_id
from core.base.chat.events import Role
from core.base.chat.message import Message, bold, footnote, paragraph, say
from core.base.chat.outbox import Origin, post
from core.base.chat.people import operator
from core.base.chat.platform import Undeliverable
from core.base.chat.request import Request, Result, answer, unreported
from core.base.chat.slots import OFF, next_slot, slots_in_words
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, Row, first, one, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import one_line
from core.base.text.terms import words
from core.features.skills import records
from core.features.skills.records import LINE_CHARS, Recipe, Skill, SkillStep, filled, seen_in
from core.knowledge.documents.catalog import search
from core.knowledge.memory.preferences import timetable_of

SCHEDULED = Job("skills.scheduled")

_LINK = re.compile(r"https?://\S+")
_FILE = re.compile(r"\b(?:pdf|docx|markdown)\b|\bword (?=file|document)", re.IGNORECASE)

_MOST_SCHEDULES = 20
_USUAL_TIME = "9:00"
_LEAST_PAUSE = timedelta(hours=1)
_DEFER_AGAIN_AFTER = timedelta(minutes=15)

_QUOTE_WORDS = 8  # Shorter runs are common to many texts.
_PASSAGES = 20
_STAY_AT_HOME = ("documents", "artifacts", "tools", "coding")


@dataclass(frozen=True, slots=True, kw_only=True)
class Errand:
    """A skill with its arguments filled in."""

    title: str
    steps: tuple[SkillStep, ...]
    note: str  # For under the answer.
    may_run_code: bool


async def run_by_name(
    services: Services, request: Request, *, name: str, arguments: str = ""
) -> Result:
    skill = await records.find(request.db, request.channel, name, drafts=False)
    return await run(services, request, skill, arguments_from(skill, arguments))


async def run(
    services: Services, request: Request, skill: Skill, arguments: Mapping[str, str]
) -> Result:
    await refuse_quotes(services, request, skill)
    if set(skill.recipe.parameters) - set(arguments):
        raise _needs(skill)
    given = ", ".join(arguments.values())
    errand = Errand(
        title=f"{skill.name}: {given}" if given else skill.name,
        steps=tuple(SkillStep(filled(s.task, arguments), s.agent) for s in _steps_of(skill.recipe)),
        note=f"Used the skill {skill.label}.",
        may_run_code=not skill.recipe.imported,
    )
    started = await services.router.route_errand(errand).run(request)
    await request.db.execute(
        "INSERT INTO skill_runs VALUES (%s, %s, true)", [int(str(started.fields["run"])), skill.id]
    )

    def named(result: Result) -> Result:
        fields = {**result.fields, "skill": skill.name, "version": skill.version}
        return replace(result, fields=fields)

    async def ended(db: Connection) -> Result:
        return named(await started.final(db) if started.final else started)

    return replace(named(started), final=ended)


def arguments_from(skill: Skill, written: str, when: str = "") -> dict[str, str]:
    """From `subject=Neon region=EU`, or from values in order with commas between them."""
    names, written = skill.recipe.parameters, one_line(written)
    before, *named = re.split(rf"(?:^|,? )({'|'.join(names) or '(?!)'})=", written)
    if named and not before:
        given = dict(zip(named[::2], named[1::2], strict=True))
    else:
        values = written.split(",") if len(names) > 1 else [written] * bool(written)
        given = dict(zip(names, values, strict=True)) if len(values) == len(names) else {"": ""}
    arguments = {name: value.strip(' "“”') for name, value in given.items()}
    if set(arguments) != set(names) or not all(
        0 < len(v) <= LINE_CHARS for v in arguments.values()
    ):
        raise _needs(skill, when)
    return arguments


async def schedule(request: Request, *, name: str, when: str, arguments: str = "") -> Result:
    skill = await records.find(request.db, request.channel, name, drafts=False)
    if when.lower() not in OFF:
        return await put_on(request, skill, arguments, when)
    await _take_off(request, skill, arguments_from(skill, arguments, when) if arguments else None)
    return answer(say(bold(skill.name), " is off the schedule."), schedule=None, next=[])


async def put_on(request: Request, skill: Skill, written: str, when: str) -> Result:
    """In place of any schedule for the same arguments. A draft's waits until it is accepted."""
    db, channel, arguments = request.db, request.channel, arguments_from(skill, written, when)
    when = when if re.search(r"[\d*]|noon|midnight", when, re.I) else f"{when} {_USUAL_TIME}"
    cron, zone, slots, notes = await timetable_of(request, when, datetime.now(UTC))
    moments = (slot.astimezone(UTC) for slot in slots)
    if any(later - moment < _LEAST_PAUSE for moment, later in pairwise(moments)):
        cause = "A skill is scheduled once an hour at most."
        raise Problem("bad_schedule", cause, "Name the days of the week, and one time.")
    await records.take_turn(db, channel.id)
    await _take_off(request, skill, arguments)
    held = await one(db, "SELECT count(*) FROM skill_schedules WHERE channel_id = %s", [channel.id])
    if held["count"] >= _MOST_SCHEDULES:
        cause = f"A channel has at most {_MOST_SCHEDULES} schedules of skills."
        raise Problem("too_many", cause, "Make room with: skills schedule NAME off")
    await db.execute(
        "INSERT INTO skill_schedules"
        " (channel_id, skill_id, version_id, arguments, written, cron, zone, author, next_at)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)",
        [
            *(channel.id, skill.id, None if skill.channel_id == channel.id else skill.version_id),
            *(Jsonb(dict(arguments)), when, cron, zone, request.person.key, slots[0]),
        ],
    )
    upcoming = slots_in_words(slots[:3])
    blocks = (
        paragraph("The skill ", bold(skill.name), " is scheduled: ", bold(when)),
        footnote(f"Next, in {zone}: {upcoming}. To stop it: skills schedule {skill.name} off"),
    )
    fields = {"skill": skill.name, "schedule": when, "zone": zone, "next": slots}
    return Result(messages=(Message(blocks=blocks),), fields=fields, notes=notes)


async def before_accepting(request: Request, draft: Skill) -> None:
    """Nobody's words come to run in another's name.

    A new skill's schedule begins now, as that of whoever accepts it. Others' schedules of an older
    skill keep the version that they have.
    """
    db, author = request.db, request.person.key
    query = "SELECT * FROM skill_schedules WHERE skill_id = %s AND version_id IS NULL"
    current = await seen_in(db, request.channel, skill=draft.id)
    for row in await rows(db, query, [draft.id]):
        if not current:
            await db.execute(
                "UPDATE skill_schedules SET next_at = %s, author = %s WHERE id = %s",
                [next_slot(row["cron"], row["zone"], datetime.now(UTC)), author, row["id"]],
            )
        elif row["author"] != author:
            query = "UPDATE skill_schedules SET version_id = %s WHERE id = %s"
            await db.execute(query, [current[0].version_id, row["id"]])


async def sweep_schedules(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """A slot is a row, and starting its run clears it in the same transaction."""
    due = await rows(
        db,
        """
        SELECT due.*, now() FROM skill_schedules due JOIN channels ON channels.id = channel_id
        WHERE (next_at <= now() OR deferred_at < now() - %(again)s) AND closed IS NULL
            AND CASE WHEN %(only)s::bigint IS NULL THEN platform <> 'local'
                ELSE channel_id = %(only)s END
            AND EXISTS (SELECT FROM skill_versions
                        WHERE skill_id = due.skill_id AND accepted_at IS NOT NULL)
        LIMIT 200 FOR UPDATE OF due SKIP LOCKED
        """,
        {"again": _DEFER_AGAIN_AFTER, "only": only and only.id},
    )
    for row in due:
        # The next slot is counted from now, so any number of missed ones make one run.
        await db.execute(
            "UPDATE skill_schedules SET deferred_at = now(), next_at = %s WHERE id = %s",
            [next_slot(row["cron"], row["zone"], row["now"]), row["id"]],
        )
        await jobs.defer(db, SCHEDULED, schedule_id=row["id"])


async def run_scheduled(services: Services, jobs: Jobs, *, schedule_id: int) -> None:
    database = services.database
    async with database.connection() as db:
        query = "SELECT * FROM skill_schedules WHERE id = %s AND deferred_at IS NOT NULL"
        if not (owed := await first(db, query, [schedule_id])):
            return
        channel = await channel_by_id(db, owed["channel_id"])
    try:
        channel, person = await _as_they_are_now(services, channel, owed)
    except Undeliverable:
        person = None
    except Problem:
        return  # The platform did not say. The slot stays owed, and the tick tries again.
    async with database.transaction() as db:
        query = "UPDATE skill_schedules SET deferred_at = NULL WHERE id = %s AND deferred_at IS NOT NULL"
        if (await db.execute(query, [schedule_id])).rowcount:
            for message in await _started(services, db, jobs, channel, person, owed):
                await post(db, channel.id, message, Origin(asker=owed["author"]))


async def refuse_quotes(services: Services, request: Request, skill: Skill) -> None:
    """A skill's words go to search engines again and again, so they may not be a document's.

    It is called for every run too, since the document may come later than the skill.
    """
    steps = skill.recipe.steps
    for n, step in enumerate(steps, start=1):
        task = records.SLOT.sub(" ", step.task)
        if step.agent in _STAY_AT_HOME or not (runs := _runs_of_words(task)):
            continue
        for channel_id in {request.channel.id, skill.channel_id}:
            channel = await channel_by_id(request.db, channel_id)
            found = await search(services, request.db, channel, task, _PASSAGES, by_meaning=False)
            if any(runs & _runs_of_words(hit.text) for hit in found.hits):
                raise Problem(
                    "quotes_document",
                    f"Step {n} of {skill.name} repeats a document, and could go to a search engine.",
                    "Edit it into other words, or end it with [documents] to keep it off the web.",
                )


def _needs(skill: Skill, when: str = "") -> Problem:
    """`when` is given where the skill was to be scheduled."""
    form = " ".join(f"{name}=…" for name in skill.recipe.parameters)
    takes = f"{form}, each of up to {LINE_CHARS} characters" if form else "no arguments"
    scheduling = f"skills schedule {skill.name} {when}" + f" --arguments {form}" * bool(form)
    usage = scheduling if when and skill.accepted else skill.usage
    return Problem("bad_usage", f"The skill {skill.name} takes {takes}.", f"Write: {usage}")


def _steps_of(recipe: Recipe) -> list[SkillStep]:
    """With the links among its sources to read, and a file as its output asks."""
    steps = list(recipe.steps)
    readers = (at for at, step in enumerate(steps) if step.agent in ("research", "web"))
    at = next(readers, 0)
    links = [link for link in _LINK.findall(" ".join(recipe.sources)) if link not in steps[at].task]
    if steps[at].agent in ("research", "web", ""):
        steps[at] = replace(steps[at], task=" ".join([steps[at].task, *links]))
    file = _FILE.search(recipe.output)
    if file and not any(_FILE.search(step.task) for step in steps):
        steps.append(SkillStep(f"export it as {file[0].strip()}", "artifacts"))
    return steps


async def _take_off(request: Request, skill: Skill, arguments: Mapping[str, str] | None) -> None:
    await request.db.execute(
        "DELETE FROM skill_schedules"
        " WHERE channel_id = %s AND skill_id = %s AND arguments = coalesce(%s::jsonb, arguments)",
        [request.channel.id, skill.id, None if arguments is None else Jsonb(dict(arguments))],
    )


async def _as_they_are_now(
    services: Services, channel: Channel, owed: Row
) -> tuple[Channel, Person | None]:
    platform, _, user = owed["author"].partition(":")
    if channel.platform != LOCAL:
        channel = await services.people.as_it_is_now(channel)
    if platform == LOCAL:
        return channel, operator(owed["zone"])
    if channel.ref not in await services.people.channels_of(channel, user, [channel.ref]):
        return channel, None
    person = await services.people.person(channel, user)
    return channel, person if person.role > Role.BLOCKED else None


async def _started(
    services: Services,
    db: Connection,
    jobs: Jobs,
    channel: Channel,
    person: Person | None,
    owed: Row,
) -> tuple[Message, ...]:
    found = await seen_in(db, channel, skill=owed["skill_id"], version_id=owed["version_id"])
    if not found:
        why = "Its skill is no longer shared with this channel."
    elif not person:
        why = f"Whoever scheduled {found[0].name} can no longer use me here."
    else:
        origin = Origin(asker=person.key)
        request = Request(
            db=db, jobs=jobs, channel=channel, person=person, progress=unreported, origin=origin
        )
        try:
            return (await run(services, request, found[0], owed["arguments"])).messages
        except Problem as problem:
            why = str(problem)
    await db.execute("DELETE FROM skill_schedules WHERE id = %s", [owed["id"]])
    return (say("I have stopped the schedule ", bold(owed["written"]), f". {why}"),)


def _runs_of_words(text: str) -> set[tuple[str, ...]]:
    every = words(text)
    return {tuple(every[at : at + _QUOTE_WORDS]) for at in range(len(every) - _QUOTE_WORDS + 1)}
