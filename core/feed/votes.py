"""Save, Ignore and Remove. A vote belongs to one person, and shows on the card."""

from core.chat.events import Role
from core.chat.message import Bullets, Message, Text, code, link, paragraph, text, whisper
from core.chat.outbox import revise
from core.chat.request import Request, Result, answer
from core.errors import Problem
from core.feed.candidates import told_keys
from core.feed.card_message import card_key
from core.feed.cards import Found, card_ids, find_card
from core.feed.redrawing import redraw
from core.store.database import Row, first, rows
from core.text.plain import count, shorten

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


async def _posted_telling(request: Request, written: str) -> Found:
    """Any source's address for a posted story means the card that it was posted as."""
    found = await find_card(request, written)
    told = {} if found.posted_at else await told_keys(request.db, request.channel.id, [found.item])
    return await find_card(request, min(told.values())) if told else found


def _trains(request: Request) -> bool:
    return request.person.role >= Role.MANAGER or not request.channel.open_to_all


async def _lock(request: Request, found: Found) -> tuple[str, bool | None]:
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


def _line(row: Row) -> Text:
    by = shorten(", ".join(row["saved_by"]), 60)
    return text(link(shorten(row["title"], 120), row["url"]), f", saved by {by} ", code(row["id"]))
