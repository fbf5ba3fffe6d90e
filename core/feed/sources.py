"""The commands that change and show a channel's sources."""

import re
from collections.abc import Sequence

from core.chat.message import Block, Bullets, Message, Text, bold, code, link, paragraph, say, text
from core.chat.request import Request, Result, answer
from core.chat.scope import Channel
from core.errors import Problem
from core.feed.feeds import Feeds
from core.feed.following import Source, find_sources, follow_sources, regrouped, sources_of
from core.feed.items import store_entries
from core.feed.polling import source_at
from core.feed.reading import Entry
from core.feed.sameness import mark
from core.store.database import Connection
from core.text.links import masked
from core.text.plain import count, shorten

_SEEDS = "Seeds"
_LINK = re.compile(r"https?://\S+", re.IGNORECASE)
_LISTED_ON_FOLLOW = 10


async def follow(
    feeds: Feeds, request: Request, *, sources: list[str], always: bool = False
) -> Result:
    followed = await follow_sources(feeds, request, regrouped(sources), always=always)
    every = await sources_of(request.db, request.channel.id)
    added = [source for source in every if source.id in followed.ids]
    blocks: list[Block] = [
        paragraph(f"Following {count(len(added), 'source')}."),
        Bullets(tuple(map(_line, added[:_LISTED_ON_FOLLOW]))),
    ]
    if len(added) > _LISTED_ON_FOLLOW:
        failing = sum(source.error is not None for source in added)
        blocks.append(paragraph(f"{failing} of them failed. See all with ", code("sources"), "."))
    return Result(
        messages=(Message(blocks=tuple(blocks)),) if added else (),
        fields={"sources": _fields(every)},
        notes=(*followed.notes, *(f"{s.name}: {note}" for s in added for note in s.notes)),
        problem=followed.problem,
    )


async def unfollow(feeds: Feeds, request: Request, *, source: str) -> Result:
    every = await sources_of(request.db, request.channel.id)
    gone = find_sources(feeds, request, every, source)
    ids = [each.id for each in gone]
    await request.db.execute(
        "DELETE FROM subscriptions WHERE channel_id = %s AND source_id = ANY(%s)",
        [request.channel.id, ids],
    )
    await request.db.execute(
        "UPDATE items SET held = false WHERE source_id = ANY(%s) AND author IS NOT NULL", [ids]
    )
    what = gone[0].name if len(gone) == 1 else count(len(gone), "source")
    left = [each for each in every if each.id not in ids]
    return answer(say("No longer following ", bold(what), "."), sources=_fields(left))


async def list_sources(request: Request) -> Result:
    every = await sources_of(request.db, request.channel.id)
    failing_first = sorted(every, key=lambda source: source.error is None)
    blocks: tuple[Block, ...] = (
        paragraph(f"This channel follows {count(len(every), 'source')}."),
        Bullets(tuple(map(_line, failing_first))) if every else how_to_follow(),
    )
    return answer(Message(blocks=blocks, place="private"), sources=_fields(every))


def how_to_follow() -> Block:
    return paragraph("Add one with ", code("follow"), " and the address of a feed or a site.")


async def seed(feeds: Feeds, request: Request, *, link_or_note: str) -> Result:
    entry = await _seed_entry(feeds, link_or_note)
    db, channel = request.db, request.channel
    source_id = await source_at(db, f"seeds:{channel.key}", read=False)
    await db.execute("UPDATE sources SET name = %s WHERE id = %s", [_SEEDS, source_id])
    await db.execute(
        "INSERT INTO subscriptions (channel_id, source_id, asked_as, author)"
        " VALUES (%s, %s, 'seeds', %s) ON CONFLICT DO NOTHING",
        [channel.id, source_id, request.person.key],
    )
    seeded = await store_entries(db, source_id, [entry], author=request.person.key)
    await db.execute("UPDATE items SET held = true WHERE id = ANY(%s)", [seeded])
    title = entry.title or shorten(entry.text, 100)
    return answer(
        say(
            "Seeded ",
            link(title, entry.url),
            ". The next digest weighs it, and looks for more like it.",
        ),
        title=title,
        url=entry.url,
    )


async def _seed_entry(feeds: Feeds, written: str) -> Entry:
    if not _LINK.fullmatch(written):
        # Without an id of its own, a note would pass for an edit of a similar one.
        return Entry(title="", text=written, url=None, guid=mark("note", written))
    try:
        article = await feeds.articles.article(written)
    except Problem as problem:
        remedy = f"{problem.remedy} Or seed a few sentences about it instead."
        raise Problem(problem.code, problem.cause, remedy) from problem
    return Entry(title=article.title, text=article.text, url=written)


async def suggest_sources(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    every = await sources_of(db, channel.id)
    return [
        # Discord takes values of 100 characters at most.
        (source.url if masked(source.url)[:100] == source.url else source.name, source.name)
        for source in every
        if typed.casefold() in f"{source.name} {source.url}".casefold()
    ]


def _line(source: Source) -> Text:
    address = "" if source.url.startswith(("http", "seeds:", "file:")) else f" ({source.url})"
    linkable = source.url.startswith("http") and masked(source.url) == source.url
    return text(
        link(source.name, source.url) if linkable else bold(source.name),
        address if source.name != source.url else "",
        f": {count(source.items, 'item')}",
        ", every one posted" if source.always else "",
        ", resting while the web is off" if source.resting else "",
        f". Failing: {source.error}" if source.error else "",
    )


def _fields(sources: Sequence[Source]) -> list[dict[str, object]]:
    return [
        {"name": s.name, "url": s.url, "items": s.items, "error": s.error, "always": s.always}
        for s in sources
    ]
