"""`digest` and `more`, and what stands around the cards that they post."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from core.base.chat.events import Role
from core.base.chat.message import Block, Button, Message, bold, code, footnote, paragraph, whisper
from core.base.chat.request import Progress, Request, Result, answer
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection, first, one
from core.base.text.plain import count, shorten
from core.features.digest.candidates import (
    DEFAULT_SIZE,
    MAX_ITEMS,
    MOST_IN_CHAT,
    Order,
    lock_digests,
    mark_weighed,
    new_items,
    waiting_items,
)
from core.features.digest.cards import card_blocks, card_message, rest_blocks, rest_message
from core.features.digest.interests import focus_of, set_focus
from core.features.digest.items import Item, channel_items
from core.features.digest.polls import poll_all
from core.features.digest.sources import FollowedSource, follow_sources, regrouped, sources_of

if TYPE_CHECKING:
    from core.features.digest.edition import Edition

_ASK_FOR_FOCUS = (
    "Ranked by freshness, since this channel has no focus yet. Set one with the focus command."
)
_FAILURES_NAMED = 3


async def digest(
    services: Services,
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
    followed = await follow_sources(services, request, regrouped(sources), always=False)
    stored_focus = await focus_of(db, channel.id)
    order = Order(
        payer=Payer(channel, request.person),
        focus=focus or stored_focus,
        size=size,
        preview=preview,
    )
    result = await make_digest(services, db, order, since, request.progress)
    if focus and not stored_focus and not preview:
        await set_focus(request, focus)
    if followed.problem and not result.fields["cards"]:
        result = replace(result, messages=())  # The failure says it all.
    return replace(result, notes=(*followed.notes, *result.notes), problem=followed.problem)


async def more(services: Services, request: Request, *, digest: str = "", page: str = "") -> Result:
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
        waiting=await waiting_items(db, channel.id),
    )
    still_followed = "items.id = ANY(%(ids)s) AND followed.channel_id IS NOT NULL"
    items = await channel_items(db, channel.id, still_followed, {"ids": row["item_ids"]})
    edition = await _edition(services, db, order, items, request.progress)
    if not edition.cards:
        shown = [whisper("That digest has no more stories.")]
    elif order.preview:
        shown = [_preview(edition)]
    else:
        await db.execute("UPDATE digests SET pages = pages + 1 WHERE id = %s", [row["id"]])
        footer = _footer(edition, edition.notes, row["id"], row["pages"] + 1)
        shown = [*_posted_cards(edition), *footer]
    return Result(messages=tuple(shown), fields=_fields(edition), notes=edition.notes)


async def make_digest(
    services: Services, db: Connection, order: Order, since: datetime, progress: Progress
) -> Result:
    """The caller holds the channel's digest lock. Sources that were read since then are not read."""
    channel, asker = order.payer.channel, order.payer.person
    sources = await sources_of(db, channel.id)
    unread = (s for s in sources if not (s.resting or (s.read_at and s.read_at >= since)))
    if due := [source.id for source in unread if asker or not source.backing_off]:
        await poll_all(services, due, since, progress)
        sources = await sources_of(db, channel.id)
    # These were read before the items are, or one could slip by.
    latest = {source.id: source.latest_item for source in sources if not source.resting}
    items = await new_items(db, channel.id)
    edition = await _edition(services, db, order, items, progress)
    notes = (
        *_source_notes(sources),
        *[f"Only the newest {MAX_ITEMS:,} items were weighed."] * (len(items) == MAX_ITEMS),
        *([_ASK_FOR_FOCUS] if edition.by_freshness else []),
        *edition.notes,
    )
    if not order.preview:
        done = latest | dict.fromkeys(edition.held_over)
        await mark_weighed(db, channel.id, done, edition.waiting)
    if not edition.cards:
        shown = [whisper("No card is ready yet.") if edition.waiting else _nothing_new(sources)]
    elif order.preview:
        shown = [_preview(edition)]
    else:
        shown = [
            _header(edition, order.focus, sources),
            *_posted_cards(edition),
            *_footer(edition, notes, await _record(db, order, edition), page=1),
        ]
    return Result(messages=tuple(shown), fields=_fields(edition), notes=notes)


async def _edition(
    services: Services, db: Connection, order: Order, items: Sequence[Item], progress: Progress
) -> Edition:
    from core.features.digest.edition import make_edition  # It loads numpy.

    return await make_edition(services, db, order, items, progress)


def _preview(edition: Edition) -> Message:
    """One message, since a platform allows only a few private answers to one request."""
    line = f" · {len(edition.cards):,} of {edition.stories:,} stories{_tally(edition)}."
    opening = paragraph(bold("Preview"), line, " Nothing is marked as posted.")
    blocks: list[Block] = [opening]
    for card, _, comparison in edition.cards:  # A preview has no thread for the rest.
        blocks += (*card_blocks(card, comparison), *rest_blocks(comparison))
    return Message(blocks=tuple(blocks), place="private")


def _tally(edition: Edition) -> str:
    labels = Counter(each.comparison.label.lower() for each in edition.cards if each.comparison)
    plurals = {"already known": "already known"}
    return "".join(f" · {count(n, label, plurals.get(label, ''))}" for label, n in labels.items())


def _footer(edition: Edition, notes: Sequence[str], digest_id: int, page: int) -> list[Message]:
    left = count(edition.remaining, "more story", "more stories")
    blocks = tuple(
        map(footnote, [*([f"{left} in this digest."] if edition.remaining else []), *notes])
    )
    more = Button(
        label="More", action="feed.more", arguments={"digest": str(digest_id), "page": str(page)}
    )
    buttons = (more,) if edition.remaining else ()
    return [Message(blocks=blocks, buttons=buttons, place="channel")] if blocks else []


def _posted_cards(edition: Edition) -> list[Message]:
    """A terminal has no threads, so what belongs to a card must come before the next one."""
    written = (write(*each) for each in edition.cards for write in (card_message, rest_message))
    return list(filter(None, written))


def _fields(edition: Edition) -> dict[str, object]:
    return {"cards": [each.card for each in edition.cards]}


def _source_notes(sources: Sequence[FollowedSource]) -> list[str]:
    failing = [source for source in sources if source.error]
    notes = [
        f"{shorten(source.name, 60)} could not be read. {source.error}"
        for source in failing[:_FAILURES_NAMED]
    ]
    if unnamed := len(failing) - len(notes):
        notes.append(f"{count(unnamed, 'more source')} could not be read; sources lists them.")
    if resting := sum(source.resting for source in sources):
        notes.append(f"The web is off here, so I left out {count(resting, 'search: source')}.")
    return notes


def _nothing_new(sources: Sequence[FollowedSource]) -> Message:
    if not sources:
        line = paragraph("This channel has no sources yet. Add one with ", code("follow"), ".")
    elif all(source.error for source in sources):
        line = paragraph("There is no digest, because no source could be read.")
    else:
        line = paragraph("Nothing new since the last digest.")
    return Message(blocks=(line,), place="private")


def _header(edition: Edition, focus: str, sources: Sequence[FollowedSource]) -> Message:
    line = f" · {len(edition.cards):,} of {count(edition.stories, 'new story', 'new stories')}"
    blocks: list[Block] = [
        paragraph(bold("Digest"), line, f" from {count(len(sources), 'source')}", _tally(edition))
    ]
    if focus:
        blocks.append(footnote(f"Focus: {shorten(focus, 120)}"))
    return Message(blocks=tuple(blocks), place="channel")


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
