"""What people said to each other around a request. It is read live, and stored nowhere."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

from core.base.chat.channels import Channel, Person
from core.base.chat.outbox import Origin
from core.base.chat.people import People
from core.base.chat.transcript import MISSING_INTENT, Posted, Transcript
from core.base.errors import Problem
from core.base.store.database import Connection, rows
from core.base.text.plain import clean, one_line
from core.base.text.sentences import Excerpt

MOST_MESSAGES = 500
MOST_THREADS = 20  # of a channel. Each takes a request, and Slack allows 50 a minute.
_MOST_PAGES = 40
_CUT = "There was more than I can read at once, so older messages were left out."


@dataclass(frozen=True, slots=True)
class Heard:
    said: tuple[Excerpt, ...] = ()  # One for each message, oldest first, with a thread's together.
    notes: tuple[str, ...] = ()  # What could not be read, and how to mend that.


@dataclass(slots=True)
class _Reading:
    transcript: Transcript
    found: dict[str, Posted]
    cut: bool = False

    async def around(
        self, channel: Channel, person: Person, origin: Origin, since: datetime | None
    ) -> None:
        thread, blind = origin.thread or await self.transcript.own_thread(), None
        try:
            if thread or origin.reply_to or since:
                await self.transcript.check(person.user)
        except Problem as problem:
            if problem.code != MISSING_INTENT:
                raise
            blind = problem
        try:
            if origin.reply_to and (
                quoted := await self.transcript.message(thread, origin.reply_to)
            ):
                self.found[quoted.ref] = quoted
            if thread:
                await self.thread(thread)
            if since and thread != channel.ref:
                await self.channel(since)
        finally:
            hidden = [m for m in self.found.values() if blind and m.by != "bot" and not m.to_bot]
            for message in hidden:
                del self.found[message.ref]
        if blind and hidden:  # A talk with the bot alone misses nothing, and needs no advice.
            raise blind

    async def thread(self, root: str, since: datetime | None = None) -> None:
        async for _ in self._pages(root, since):
            pass

    async def channel(self, since: datetime) -> None:
        threads = {root: at async for page in self._pages(None, since) for root, at in page}
        self.cut |= len(threads) > MOST_THREADS
        for root in sorted(threads, key=threads.__getitem__)[-MOST_THREADS:]:
            await self.thread(root, since)

    async def _pages(
        self, thread: str | None, since: datetime | None
    ) -> AsyncIterator[Iterable[tuple[str, datetime]]]:
        """Keeps each page's messages, and gives its threads."""
        cursor = ""
        for _ in range(_MOST_PAGES):
            page = await self.transcript.page(thread, since, cursor)
            self.found |= {each.ref: each for each in page.messages}
            yield page.threads.items()
            if not (cursor := page.cursor):
                return
        self.cut = True


async def said_in(
    people: People,
    db: Connection,
    channel: Channel,
    person: Person,
    origin: Origin | None,
    since: datetime | None = None,
    clock: tzinfo = UTC,
) -> Heard:
    """The request's thread and the message that it replies to, and with `since` the channel.

    Nothing is read from anywhere else, so all who read the answer could have read this too.
    """
    if not (origin and (transcript := people.transcript(channel))):
        return Heard()
    reading, notes = _Reading(transcript, {}), []
    try:
        await reading.around(channel, person, origin, since)
    except Problem as problem:
        what = "all of the conversation" if reading.found else "the conversation"
        notes.append(f"I could not read {what}. {problem}")
    asked = await requests_among(db, channel, reading.found)
    requests = {ref for ref, author in asked.items() if author == person.key}
    if origin.message in requests:  # "That" is never what someone wrote a moment later.
        asked_at = reading.found[origin.message].at
        requests.update(each.ref for each in reading.found.values() if each.at > asked_at)
    found = sorted(
        (m for m in reading.found.values() if m.text and m.by != "bot" and m.ref not in requests),
        key=lambda each: each.at,
    )
    earlier, kept = found[:-MOST_MESSAGES], found[-MOST_MESSAGES:]
    kept[:0] = [each for each in earlier if each.ref in (origin.thread, origin.reply_to)]
    began = {each.thread or each.ref: each.at for each in reversed(kept)}
    # What a reply points at comes last, since that is what “this” means.
    kept.sort(key=lambda each: (each.ref == origin.reply_to, began[each.thread or each.ref]))
    said = (
        replace(
            excerpt_of(each.name, each.text, each.url, each.at.astimezone(clock)),
            author=f"{channel.platform}:{each.user}",
        )
        for each in kept
    )
    notes += [_CUT] * bool(reading.cut or earlier)
    if since and not (kept or notes):
        notes.append(f"People have written nothing to each other here since {since:%Y-%m-%d}.")
    return Heard(tuple(said), tuple(notes))


async def is_between(transcript: Transcript, thread: str, user: str) -> bool:
    """Whether nobody but this person and the bot has spoken in the thread."""
    reading = _Reading(transcript, {})
    await reading.thread(thread)
    speakers = {each.user for each in reading.found.values() if each.by == "person"}
    return speakers <= {user} and not reading.cut


async def requests_among(db: Connection, channel: Channel, refs: Iterable[str]) -> dict[str, str]:
    """Those that the bot took as meant for it, with their authors. A question is no evidence."""
    found = await rows(
        db,
        "SELECT ref, author FROM unnest(%s::text[]) ref JOIN inbox ON platform = %s"
        " AND key IN ('message:' || ref, 'message:' || %s || ':' || ref)",
        [list(refs), channel.platform, channel.ref],
    )
    return {row["ref"]: row["author"] for row in found}


def excerpt_of(name: str, text: str, url: str, at: datetime, origin: int | None = None) -> Excerpt:
    dated = f"{at:%Y-%m-%d %H:%M}"
    return Excerpt(source=one_line(name), text=clean(text), url=url, dated=dated, origin=origin)
