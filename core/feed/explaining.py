"""Why a card was shown, or an item was not."""

from dataclasses import replace

from core.chat.events import Role
from core.chat.message import Block, Bullets, Button, Message, Quote, Title, bold, paragraph, text
from core.chat.request import Request, Result, answer
from core.evidence.citations import Citation
from core.feed.candidates import items_had, told_keys
from core.feed.cards import Found, find_card
from core.feed.interests import Mutes, mutes_of
from core.feed.items import Item
from core.feed.standing.comparison import Comparison, comparison_of, measured
from core.feed.stories import group
from core.store.database import Connection, first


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
        blocks += [paragraph(bold("Evidence")), *(_quote(each, comparison) for each in citations)]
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
        reasons=reasons,
        citations=citations,
    )


def _quote(citation: Citation, comparison: Comparison | None) -> Quote:
    """The item's own sentences need no name."""
    if comparison and citation.source == comparison.ours.source:
        return Quote(citation.quote, text(comparison.our_place))
    return Quote(citation.quote)


async def _account(db: Connection, channel_id: int, found: Found) -> tuple[str, list[str]]:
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
    story = next(s for s in group([item, *await items_had(db, channel_id)]) if item in s.items)
    return next((f"“{other.headline}”" for other in story.items if other != item), None)


async def _ranking_of(db: Connection, channel_id: int, item: Item) -> tuple[str, str]:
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
