"""What people do with a card: Save, Ignore and Remove, and asking why it was shown.

A vote belongs to one person, and shows on the card.
"""

from dataclasses import replace

from core.base.chat.events import Role
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    Message,
    Quote,
    Text,
    Title,
    bold,
    code,
    footnote,
    link,
    paragraph,
    text,
    whisper,
)
from core.base.chat.outbox import revise
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.store.database import Connection, Row, first, rows
from core.base.text.plain import count, shorten
from core.features.digest.candidates import items_had, told_keys, waiting_items
from core.features.digest.cards import (
    Comparison,
    NamedItem,
    card_ids,
    card_key,
    comparison_of,
    find_card,
    measured,
    redraw,
    rest_key,
)
from core.features.digest.interests import Mutes, mutes_of
from core.features.digest.items import Item, group
from core.knowledge.evidence.sources import Citation

_VOTES = {True: "save", False: "ignore", None: None}
_NOT_TRAINED = "Only managers' votes change the ranking in a server that anyone may join."


async def vote(request: Request, *, saved: bool, card: str = "", undo: bool = False) -> Result:
    """The command states what is wanted, so giving it twice changes nothing."""
    found = await _posted_telling(request, card)
    card_id, before = await _lock(request, found)
    after = saved if not undo else None if before == saved else before
    await _record(request, card_id, after)
    done = "Saved " if saved else "Ignored "
    return Result(
        messages=(
            whisper(
                "Took back your vote on " if undo else done,
                link(found.item.headline, found.item.url),
            ),
        ),
        fields={
            "card": card_id,
            "title": found.item.headline,
            "url": found.item.url,
            "vote": _VOTES[after],
        },
        notes=() if _trains(request) else (_NOT_TRAINED,),
    )


async def press_vote(request: Request, *, saved: bool, card: str) -> Result:
    """A second press takes the vote back. The card itself is the answer."""
    found = await find_card(request, card)
    card_id, before = await _lock(request, found)
    after = None if before == saved else saved
    await _record(request, card_id, after)
    return Result(fields={"title": found.item.headline, "vote": _VOTES[after]})


async def remove(request: Request, *, card: str = "") -> Result:
    found = await _posted_telling(request, card)
    if not found.card_id or not found.posted_at:
        raise Problem(
            "not_found", "That item was never posted here.", "To keep it out, use ignore."
        )
    await request.db.execute(
        "UPDATE cards SET removed_by = %s WHERE channel_id = %s AND id = %s",
        [request.person.key, request.channel.id, found.card_id],
    )
    await revise(request.db, request.channel.id, card_key(found.card_id), None)
    await revise(request.db, request.channel.id, rest_key(found.card_id), None)
    return answer(
        whisper("Removed ", link(found.item.headline, found.item.url)), card=found.card_id
    )


async def list_saved(request: Request, *, limit: int | None = None) -> Result:
    saved = await rows(
        request.db,
        """
        SELECT cards.id, coalesce(nullif(title, ''), left(text, 100)) AS title, url,
               array_agg(name ORDER BY voted_at) AS saved_by, count(*) OVER () AS total
        FROM votes JOIN cards ON (cards.channel_id, cards.id) = (votes.channel_id, card_id)
        JOIN items ON items.id = item_id
        WHERE votes.channel_id = %s AND saved AND removed_by IS NULL
        GROUP BY cards.id, items.id ORDER BY max(voted_at) DESC LIMIT %s
        """,
        [request.channel.id, limit or (1000 if request.person.operator else 20)],
    )
    if not saved:
        return answer(whisper("Nothing is saved here yet. Press Save on a card."), cards=[])
    total = saved[0]["total"]
    latest = f" The latest {len(saved)}:" if total > len(saved) else ""
    blocks = (
        paragraph(f"{count(total, 'card')} saved.{latest}"),
        Bullets(tuple(map(_line, saved))),
    )
    cards = [{name: row[name] for name in ("id", "title", "url", "saved_by")} for row in saved]
    return answer(Message(blocks=blocks, place="private"), cards=cards)


async def _posted_telling(request: Request, written: str) -> NamedItem:
    """Any source's address for a posted story means the card that it was posted as."""
    found = await find_card(request, written)
    told = {} if found.posted_at else await told_keys(request.db, request.channel.id, [found.item])
    return await find_card(request, min(told.values())) if told else found


async def _lock(request: Request, found: NamedItem) -> tuple[str, bool | None]:
    """The card's id and the person's vote. Votes take turns, so that the last edit shows them all."""
    db, channel_id = request.db, request.channel.id
    card_id = found.card_id or (await card_ids(db, channel_id, [found.item.id]))[found.item.id]
    await db.execute(
        "SELECT FROM cards WHERE channel_id = %s AND id = %s FOR NO KEY UPDATE",
        [channel_id, card_id],
    )
    mine = await first(
        db,
        "SELECT saved FROM votes WHERE channel_id = %s AND card_id = %s AND author = %s",
        [channel_id, card_id, request.person.key],
    )
    return card_id, mine["saved"] if mine else None


async def _record(request: Request, card_id: str, saved: bool | None) -> None:
    db, person = request.db, request.person
    card = [request.channel.id, card_id]
    await db.execute(
        "DELETE FROM votes WHERE channel_id = %s AND card_id = %s AND author = %s",
        [*card, person.key],
    )
    if saved is not None:
        await db.execute(
            "INSERT INTO votes VALUES (%s, %s, %s, %s, %s, %s)",
            [*card, person.key, shorten(person.name, 40), saved, _trains(request)],
        )
    await redraw(db, request.channel.id, card_id)


def _trains(request: Request) -> bool:
    return request.person.role >= Role.MANAGER or not request.channel.open_to_all


def _line(row: Row) -> Text:
    by = shorten(", ".join(row["saved_by"]), 60)
    return text(link(shorten(row["title"], 120), row["url"]), f", saved by {by} ", code(row["id"]))


# Why a card was shown, or an item was not.


async def why(request: Request, *, card: str = "") -> Result:
    found = await find_card(request, card)
    comparison = await comparison_of(request.db, request.channel.id, found.card_id or "")
    found = replace(found, card=found.card and measured(found.card, comparison))
    status, reasons = await _account(request.db, request.channel.id, found)
    shown = status in ("posted", "removed")
    citations = found.card.citations if found.card else ()
    blocks: list[Block] = [
        Title(found.item.headline, found.item.url),
        paragraph(bold("Why this card" if shown else "Why it has not been posted")),
        Bullets(tuple(text(reason) for reason in reasons)),
    ]
    if citations:
        blocks += [paragraph(bold("Evidence")), *(_quote(c, found, comparison) for c in citations)]
    if found.card:
        blocks.append(footnote(f"Score {found.card.score:.2f} · card ", code(found.card.id)))
    removable = status == "posted" and request.person.role >= Role.MANAGER
    remove = Button(
        label="Remove card",
        action="feed.remove",
        arguments={"card": found.card_id or ""},
        style="danger",
    )
    return answer(
        Message(blocks=tuple(blocks), buttons=(remove,) if removable else (), place="private"),
        card=found.card_id,
        title=found.item.headline,
        url=found.item.url,
        status=status,
        standing=found.card and found.card.standing,
        score=found.card and found.card.score,
        reasons=reasons,
        citations=citations,
    )


async def _account(db: Connection, channel_id: int, found: NamedItem) -> tuple[str, list[str]]:
    item = found.item
    chosen_for = list(found.card.reasons) if found.card else []
    if found.removed:
        return "removed", ["A manager removed it.", *chosen_for]
    if found.posted_at:
        return "posted", chosen_for
    if mute := Mutes(await mutes_of(db, channel_id)).hit(item):
        return "muted", [f"“{mute}” is muted in this channel."]
    if await first(
        db,
        "SELECT 1 FROM votes WHERE channel_id = %s AND card_id = %s",
        [channel_id, found.card_id],
    ):
        return "voted", ["Someone here has voted on it already, so it is not news to the channel."]
    if twin := await _told_as(db, channel_id, item):
        return "duplicate", [f"The channel has had the same story, as {twin}."]
    status, reason = await _ranking_of(db, channel_id, item)
    return status, [reason, *(f"In a preview: {line}" for line in chosen_for)]


async def _told_as(db: Connection, channel_id: int, item: Item) -> str | None:
    for card_id in (await told_keys(db, channel_id, [item])).values():
        return f"card {card_id}"
    story = next(s for s in group([item, *await items_had(db, channel_id)]) if item in s)
    return next((f"“{other.headline}”" for other in story if other != item), None)


async def _ranking_of(db: Connection, channel_id: int, item: Item) -> tuple[str, str]:
    if item.id in await waiting_items(db, channel_id):
        return "waiting", "The last digest had no room for it, so the next one will weigh it again."
    ranked = await first(
        db,
        """
        SELECT created_at, places[array_position(item_ids, %(item)s::bigint)] AS place,
               (SELECT max(place) FROM unnest(places) place) AS out_of
        FROM digests WHERE channel_id = %(channel)s AND %(item)s = ANY(item_ids) ORDER BY id DESC LIMIT 1
        """,
        {"channel": channel_id, "item": item.id},
    )
    if ranked:
        day = f"{ranked['created_at'].day} {ranked['created_at']:%B}"
        return "outranked", (
            f"It ranked {ranked['place']:,} of {ranked['out_of']:,} in the digest of {day}, and the"
            " places went to better matches, or to other topics. Save it to get more like it."
        )
    followed = await first(
        db,
        "SELECT seen_through, held FROM subscriptions JOIN items USING (source_id)"
        " WHERE channel_id = %s AND items.id = %s",
        [channel_id, item.id],
    )
    if not followed:
        return "unfollowed", "The channel no longer follows its source."
    if followed["seen_through"] is None and followed["held"]:
        return "waiting", "It is waiting for the next digest."
    if followed["seen_through"] is not None and item.id > followed["seen_through"]:
        return "waiting", "It arrived after the last digest, and the next one will weigh it."
    return "passed_over", (
        "No digest ranked it. It missed the shortlist, was muted at the time, or had left its feed"
        " before the channel's first digest."
    )


def _quote(citation: Citation, found: NamedItem, comparison: Comparison | None) -> Quote:
    """The item's own sentences need no name."""
    for pair in comparison.pairs if comparison else ():
        if (citation.source, citation.quote) == (pair.ours.source, pair.ours.quote):
            return Quote(citation.quote, text(pair.our_place))
    is_own = citation.source in (found.item.url, found.item.source)
    place = ", ".join(filter(None, (citation.source, citation.where)))
    return Quote(citation.quote, () if is_own else text(place))
