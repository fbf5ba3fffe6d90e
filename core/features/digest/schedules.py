"""Scheduled digests, and the form that gets a channel from an invitation to its first one.

A slot is a row, so it fires once however many processes look at it.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

from core.base.chat.channels import LOCAL, Channel, channel_by_id
from core.base.chat.erasure import NOBODY
from core.base.chat.events import Role
from core.base.chat.message import (
    Button,
    Form,
    Message,
    Question,
    bold,
    code,
    footnote,
    paragraph,
    say,
    whisper,
)
from core.base.chat.outbox import Origin, post
from core.base.chat.request import Request, Result, answer, messages_of, unreported
from core.base.chat.slots import (
    OFF,
    next_slot,
    parse_timetable,
    slots_in_words,
    upcoming_slots,
    zone_named,
)
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection, Row, first, one, rows
from core.base.store.jobs import Job, Jobs
from core.features.digest.candidates import Order, lock_digests
from core.features.digest.digest import digest, make_digest
from core.features.digest.interests import focus_of, set_focus
from core.features.digest.sources import sources_of
from core.knowledge.memory.preferences import zone_of

SCHEDULED_DIGEST = Job("feed.scheduled_digest")

# The terminal chat keeps its jobs in memory, and a queued job gives up in the end.
_DEFER_AGAIN_AFTER = timedelta(minutes=15)
_SHARED_READING = timedelta(minutes=15)

_NO_SOURCES = "This channel follows no sources yet, so none will come. Add some with follow."
_STARTERS = (
    ("https://news.ycombinator.com/rss", "Hacker News: the front page"),
    ("https://lobste.rs/rss", "Lobsters: programming"),
    ("https://github.blog/feed/", "The GitHub Blog"),
    ("https://feeds.arstechnica.com/arstechnica/index", "Ars Technica: technology news"),
    ("https://krebsonsecurity.com/feed/", "Krebs on Security"),
    ("arxiv:cs.AI", "arXiv: artificial intelligence"),
)
_FORM = Form(
    title="Set up digests",
    submit="Start",
    questions=(
        Question(
            name="focus",
            label="What does this channel work on?",
            hint="A few topics, such as: Postgres performance, vector search",
            required=True,
            multiline=True,
        ),
        Question(
            name="sources",
            label="Your sources",
            hint="One a line: a site, a feed, github:owner/repo, arxiv:cs.CL or hn:query",
            multiline=True,
        ),
        Question(name="starters", label="Suggested sources", choices=_STARTERS),
        Question(
            name="when",
            label="When should digests come?",
            hint="For example weekdays 9:00 Europe/Berlin, or off",
            initial="weekdays 9:00",
        ),
    ),
)


async def schedule(services: Services, request: Request, *, when: str = "") -> Result:
    db, channel_id = request.db, request.channel.id
    current = await first(db, "SELECT * FROM schedules WHERE channel_id = %s", [channel_id])
    if not when:
        if current:
            return _described(current, services.clock(), place="private")
        how = code("schedule weekdays 9:00")
        return answer(whisper("No digests are scheduled. Try ", how, "."), schedule=None, next=[])
    request.require(Role.MANAGER, "change the schedule")
    if when.lower() in OFF:
        await db.execute("DELETE FROM schedules WHERE channel_id = %s", [channel_id])
        return answer(say("Scheduled digests are off."), schedule=None, next=[])
    timetable = parse_timetable(when)
    own_zone = await zone_of(request.db, request.channel, request.person)
    known_zone = timetable.zone or own_zone or (current and current["zone"])
    zone = zone_named(known_zone or "UTC")
    row = await one(
        db,
        """
        INSERT INTO schedules VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (channel_id) DO UPDATE
        SET (written, cron, zone, author, next_at) = (
            excluded.written, excluded.cron, excluded.zone, excluded.author, excluded.next_at)
        RETURNING *
        """,
        [
            *(channel_id, when, timetable.cron, zone, request.person.key),
            next_slot(timetable.cron, zone, services.clock()),
        ],
    )
    notes = []
    if not known_zone:
        notes.append("I do not know your time zone, so this is UTC. Add yours to change it.")
    if request.channel.platform == LOCAL:
        notes.append("Digests of a local channel appear while its terminal chat is open.")
    if request.origin and not await sources_of(db, channel_id):
        notes.append(_NO_SOURCES)
    return replace(_described(row, services.clock(), place="reply"), notes=tuple(notes))


async def sweep_schedules(
    services: Services, db: Connection, jobs: Jobs, only: Channel | None
) -> None:
    now = services.clock()
    due = await rows(
        db,
        """
        SELECT schedules.* FROM schedules JOIN channels ON channels.id = channel_id
        WHERE (next_at <= %(now)s OR deferred_at < %(now)s - %(again)s) AND closed IS NULL
        AND CASE WHEN %(only)s::bigint IS NULL THEN platform <> 'local' ELSE channel_id = %(only)s END
        LIMIT 200 FOR UPDATE OF schedules SKIP LOCKED
        """,
        {"now": now, "again": _DEFER_AGAIN_AFTER, "only": only and only.id},
    )
    for row in due:
        # The next slot is counted from now, so any number of missed ones make one digest.
        await db.execute(
            "UPDATE schedules SET owed_since = %s, deferred_at = %s, next_at = %s WHERE channel_id = %s",
            [
                row["next_at"] if row["next_at"] <= now else row["owed_since"],
                *(now, next_slot(row["cron"], row["zone"], now), row["channel_id"]),
            ],
        )
        lock = f"digest:{row['channel_id']}"
        await jobs.defer(db, SCHEDULED_DIGEST, lock=lock, channel_id=row["channel_id"])


async def post_scheduled(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    async with services.database.transaction() as db:
        await lock_digests(db, channel_id)
        query = "SELECT *, now() FROM schedules WHERE channel_id = %s AND owed_since IS NOT NULL"
        if not (owed := await first(db, query, [channel_id])):
            return
        payer = Payer(await channel_by_id(db, channel_id), None)
        order = Order(payer=payer, focus=await focus_of(db, channel_id))
        # Channels that are due at the same moment share one reading of each source.
        since = min(owed["now"], max(owed["owed_since"], owed["now"] - _SHARED_READING))
        result = await make_digest(services, db, order, since, unreported)
        for message in result.messages if result.fields["cards"] else ():
            asker = None if owed["author"] == NOBODY else owed["author"]
            await post(db, channel_id, message, Origin(asker=asker))
        await db.execute(
            "UPDATE schedules SET owed_since = NULL, deferred_at = NULL"
            " WHERE channel_id = %s AND owed_since = %s",
            [channel_id, owed["owed_since"]],
        )


async def offer_setup(request: Request) -> Result:
    blocks = (
        paragraph(
            "Hello! I read your sources and post the few stories that matter to this channel."
            " Tell me what you work on, and I will post a first digest."
        ),
        footnote("A manager can fill in the form. For everything else, use ", code("help"), "."),
    )
    start = Button(label="Set up", action="feed.setup", style="primary", form=_FORM)
    return answer(Message(blocks=blocks, buttons=(start,)))


async def set_up(
    services: Services, request: Request, *, focus: str, sources: str, starters: str, when: str
) -> Result:
    """A mistake in one answer does not cost the others."""
    await lock_digests(request.db, request.channel.id)
    if focus:
        await set_focus(request, focus)
    try:
        scheduled = await schedule(services, request, when=when) if when else Result()
    except Problem as problem:
        remedy = f"The rest is set up; set the time with the schedule command. {problem.remedy}"
        scheduled = Result(problem=Problem(problem.code, problem.cause, remedy))
    # The form's sources are followed next.
    scheduled = replace(scheduled, notes=tuple(n for n in scheduled.notes if n != _NO_SOURCES))
    posted = await digest(services, request, sources=f"{starters} {sources}".split())
    problems = [problem for problem in (posted.problem, scheduled.problem) if problem]
    posted = replace(posted, messages=(*messages_of(scheduled), *posted.messages))
    if not problems:
        return posted
    causes, remedies = "\n".join(p.cause for p in problems), " ".join(p.remedy for p in problems)
    return replace(posted, problem=Problem(problems[0].code, causes, remedies))


def _described(row: Row, now: datetime, place: Literal["private", "reply"]) -> Result:
    local = upcoming_slots(row["cron"], row["zone"], now)
    upcoming = slots_in_words(local[:3])
    blocks = (
        paragraph("Digests are scheduled: ", bold(row["written"])),
        footnote(f"Next, in {row['zone']}: {upcoming}"),
    )
    return answer(
        Message(blocks=blocks, place=place), schedule=row["written"], zone=row["zone"], next=local
    )
