"""What a question is asked amid: the asker's channels, the card, memories and people's messages."""

from collections.abc import Sequence
from dataclasses import replace

from core.base.chat.message import Subject
from core.base.chat.request import Conversation, Request
from core.base.services import Services
from core.base.store.database import rows
from core.base.text.plain import one_line
from core.base.text.sentences import Excerpt
from core.knowledge.memory.records import corrected_in
from core.knowledge.memory.threads import working_memory


async def across_channels(request: Request) -> Request:
    """In a DM, with the sight of the channels that the person is in at this moment.

    Raises Problem if the platform does not say which those are.
    """
    here, person = request.channel, request.person
    if not (here.direct and request.people and person.key.startswith(f"{here.platform}:")):
        return request
    known = await rows(
        request.db,
        "SELECT id, ref FROM channels WHERE workspace = %s AND NOT direct AND moved_to IS NULL"
        " AND EXISTS (SELECT FROM shelves"
        "     WHERE channel_id = channels.id OR channels.id = ANY (to_channels)) ORDER BY id",
        [here.workspace],
    )
    refs = [row["ref"] for row in known]
    joined = await request.people.channels_of(here, person.user, refs) if known else ()
    across = tuple(row["id"] for row in known if row["ref"] in joined)
    return replace(request, channel=replace(here, across=across))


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
