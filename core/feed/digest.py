"""The `digest` command, and More."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from core.chat.events import Role
from core.chat.message import whisper
from core.chat.request import Progress, Request, Result, answer
from core.errors import Problem
from core.feed import digest_messages as messages
from core.feed.candidates import MAX_ITEMS, latest_items, mark_weighed, new_items
from core.feed.edition import Edition, lock_digests, make_edition
from core.feed.feeds import Feeds
from core.feed.following import follow_sources, regrouped, sources_of
from core.feed.interests import focus_of, set_focus
from core.feed.items import channel_items
from core.feed.order import DEFAULT_SIZE, MOST_IN_CHAT, Order
from core.feed.polling import poll_all
from core.models.chat import Payer
from core.store.database import Connection, first, one


async def digest(
    feeds: Feeds,
    request: Request,
    *,
    sources: Sequence[str] = (),
    focus: str = "",
    size: int = DEFAULT_SIZE,
    preview: bool = False,
) -> Result:
    if sources:
        request.require(Role.MANAGER, "add sources")
    if not preview:
        request.require(Role.MANAGER, "post a digest (anyone may look with --preview)")
    if size > MOST_IN_CHAT and not request.person.operator:
        cause = f"A digest in chat has at most {MOST_IN_CHAT} cards."
        raise Problem("bad_usage", cause, "Ask for fewer, then press More.")
    db, channel = request.db, request.channel
    await lock_digests(db, channel.id)
    since = (await one(db, "SELECT now()"))["now"]
    followed = await follow_sources(feeds, request, regrouped(sources), always=False)
    stored_focus = await focus_of(db, channel.id)
    order = Order(
        payer=Payer(channel, request.person),
        focus=focus or stored_focus,
        size=size,
        preview=preview,
    )
    result = await make_digest(feeds, db, order, since, request.progress)
    if focus and not stored_focus and not preview:
        await set_focus(request, focus)
    if followed.problem and not result.fields["cards"]:
        result = replace(result, messages=())  # The failure says it all.
    return replace(result, notes=(*followed.notes, *result.notes), problem=followed.problem)


async def make_digest(
    feeds: Feeds, db: Connection, order: Order, since: datetime, progress: Progress
) -> Result:
    """The caller holds the channel's digest lock. Sources that were read since then are not read."""
    channel, asker = order.payer.channel, order.payer.person
    active = [source for source in await sources_of(db, channel.id) if not source.resting]
    due = [source.id for source in active if asker or not source.backing_off]
    await poll_all(feeds, due, since, progress)
    sources = await sources_of(db, channel.id)
    latest = await latest_items(db, channel.id)
    items = await new_items(db, channel.id)
    edition = await make_edition(feeds, db, order, items, progress)
    notes = (
        *messages.source_notes(sources),
        *[f"Only the newest {MAX_ITEMS:,} items were weighed."] * (len(items) == MAX_ITEMS),
        *([messages.ASK_FOR_FOCUS] if edition.by_freshness else []),
        *edition.notes,
    )
    if not order.preview:
        done = {source: item for source, item in latest.items() if source not in edition.held_over}
        await mark_weighed(db, channel.id, done)
    if not edition.cards:
        shown = [messages.nothing_new(sources)]
    elif order.preview:
        shown = [messages.preview(edition)]
    else:
        shown = [
            messages.header(edition, order.focus, sources),
            *messages.posted_cards(edition),
            *messages.footer(edition, notes, await _record(db, order, edition), page=1),
        ]
    return Result(messages=tuple(shown), fields=_fields(edition), notes=notes)


async def more(feeds: Feeds, request: Request, *, digest: str = "", page: str = "") -> Result:
    """The next cards of a digest, ranked again so that the votes since then count."""
    db, channel = request.db, request.channel
    await lock_digests(db, channel.id)
    row = await first(
        db,
        "SELECT * FROM digests WHERE channel_id = %s AND id = coalesce(%s, id) ORDER BY id DESC LIMIT 1",
        [channel.id, int(digest) if digest else None],
    )
    if not row:
        raise Problem(
            "not_found", "This channel has had no digest yet.", "Ask for one with digest."
        )
    if page and int(page) != row["pages"]:
        return answer(whisper("Those cards are posted already, further down."), cards=[])
    order = Order(
        payer=Payer(channel, request.person),
        focus=row["focus"] or await focus_of(db, channel.id),
        preview=request.person.role < Role.MANAGER,  # Others may look, but not fill the channel.
    )
    still_followed = "items.id = ANY(%(ids)s) AND followed.channel_id IS NOT NULL"
    items = await channel_items(db, channel.id, still_followed, {"ids": row["item_ids"]})
    edition = await make_edition(feeds, db, order, items, request.progress)
    if not edition.cards:
        shown = [whisper("That digest has no more stories.")]
    elif order.preview:
        shown = [messages.preview(edition)]
    else:
        await db.execute("UPDATE digests SET pages = pages + 1 WHERE id = %s", [row["id"]])
        footer = messages.footer(edition, edition.notes, row["id"], row["pages"] + 1)
        shown = [*messages.posted_cards(edition), *footer]
    return Result(messages=tuple(shown), fields=_fields(edition), notes=edition.notes)


async def _record(db: Connection, order: Order, edition: Edition) -> int:
    person = order.payer.person
    row = await one(
        db,
        "INSERT INTO digests (channel_id, focus, author, item_ids, places)"
        " VALUES (%s, %s, %s, %s, %s) RETURNING id",
        [
            *(order.payer.channel.id, order.focus, person and person.key),
            *(list(edition.places), list(edition.places.values())),
        ],
    )
    return int(row["id"])


def _fields(edition: Edition) -> dict[str, object]:
    return {"cards": [each.card for each in edition.cards]}
