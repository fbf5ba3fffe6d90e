"""What a question is asked amid: the asker's channels, the card, memories and people's messages."""

from collections.abc import Sequence
from dataclasses import replace

from core.base.chat.channels import Channel
from core.base.chat.message import Subject
from core.base.chat.people import People
from core.base.chat.request import Conversation, Request
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.text.plain import one_line
from core.base.text.sentences import Excerpt
from core.knowledge.memory.records import corrected_in
from core.knowledge.memory.threads import working_memory


async def across_channels(request: Request) -> Request:
    if not request.people:
        return request
    channel = await as_seen_by(request.people, request.db, request.channel, request.person.key)
    return replace(request, channel=channel)


async def as_seen_by(people: People, db: Connection, here: Channel, author: str) -> Channel:
    """A DM, with the sight of the channels that the person is in at this moment.

    Raises Problem if the platform does not say which those are.
    """
    platform, _, user = author.partition(":")
    if not (here.direct and platform == here.platform):
        return here
    known = await rows(
        db,
        "SELECT id, ref FROM channels WHERE workspace = %s AND NOT direct AND moved_to IS NULL"
        " AND EXISTS (SELECT FROM shelves"
        "     WHERE channel_id = channels.id OR channels.id = ANY (to_channels)) ORDER BY id",
        [here.workspace],
    )
    refs = [row["ref"] for row in known]
    joined = await people.channels_of(here, user, refs) if known else ()
    return replace(here, across=tuple(row["id"] for row in known if row["ref"] in joined))


def card_of(subject: Subject | None) -> list[Excerpt]:
    if not subject or not subject.text:
        return []
    source = subject.url or subject.title
    return [Excerpt(source=source, text=subject.text, title=subject.title, url=subject.url)]


def as_said(messages: Sequence[Excerpt]) -> list[Excerpt]:
    """So that neither the model nor a reader takes one for a document."""
    return [replace(each, source=f"said by {each.source}") for each in messages]


async def told_here(services: Services, here: Conversation, question: str) -> list[Excerpt]:
    """What people wrote to the bot in this thread: of late, or earlier on this subject."""
    working = await working_memory(services, here.db, here.channel, here.thread, question)
    told = [each for each in (*working.older, *reversed(working.recent)) if not each.from_bot]
    corrected = await corrected_in(here.db, here.channel.id, (one_line(m.text) for m in told))
    return [
        Excerpt(
            source=each.source,
            text=each.text,
            where=f"said by {each.name} in this thread",
            dated=str(each.said_at.date()),
        )
        for each in told
        if each.text != question and not any(fact in one_line(each.text) for fact in corrected)
    ]
