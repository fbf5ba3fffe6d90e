"""Cards and their comparisons: as they are stored, and as people and scripts see them."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Literal

from core.base.chat.channels import Channel
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    Field,
    Footnote,
    Form,
    Message,
    Question,
    Quote,
    Span,
    Subject,
    Text,
    Title,
    bold,
    footnote,
    link,
    paragraph,
    text,
)
from core.base.chat.outbox import revise
from core.base.chat.request import Request
from core.base.errors import Problem
from core.base.store.database import Connection, Row, Stored, first, rows
from core.base.text.plain import count, shorten
from core.features.artifacts.records import ARTIFACT
from core.features.digest.gist import BULLET, gist_of
from core.features.digest.items import Item, blocks_of, channel_items, link_mark
from core.knowledge.evidence.relate import Relation
from core.knowledge.evidence.sources import Citation
from core.knowledge.provenance import DOCUMENT, MEMORY, Kind, Loss, draw_on, inherit, tie, untie

FROM_MEMORY = "It is close to what this channel "  # How that reason begins.
REASON = Kind("reason")  # That reason, by the id of its card.
_ID_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # none that is easily misread

NEW = "new"
_KNOWN_KEEPS = 0.25  # of its score
_NAME_CHARS = 80

# Reasons that the small print repeats.
NEW_TO_US = "It is new to us: nothing that the channel holds says this or speaks against it."
DISMISSED = "A manager marked it as not a conflict."
_REMARKS = {NEW_TO_US: "new to us", DISMISSED: "marked as not a conflict"}

_SUBJECT_CHARS = 4000
_NAMES_SHOWN = 3
_SOURCES_SHOWN = 5
_PAIRS_LISTED = 30
_KINDS = {"relevant": "Relevant", "adjacent": "Adjacent", "distant": "From another field"}
_HOLDINGS = {"document": ["document"], "memory": ["memory", "memories"], "report": ["report"]}
_DISCUSS = Form(
    title="Discuss this card",
    questions=(Question(name="question", label="Your question", required=True, multiline=True),),
    submit="Ask",
)

COMPARED = Kind("card")
WORDING = Kind("wording")  # What a model wrote on a card, having read the team's own texts.


@dataclass(frozen=True, slots=True)
class Telling:
    """One source's version of the story."""

    name: str
    url: str | None


@dataclass(frozen=True, slots=True)
class Outdated:
    """A line of ours, and the item's line that outdates it."""

    document: str
    where: str
    ours: str
    theirs: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    id: str
    title: str
    url: str | None
    kind: str
    score: float
    summary: str
    why: str
    gap: str
    next: str
    standing: str | None = None
    outdates: tuple[Outdated, ...] = ()
    citations: tuple[Citation, ...]
    sources: tuple[Telling, ...]
    published: datetime
    reasons: tuple[str, ...]  # why it was chosen
    by_model: bool
    by_freshness: bool  # With nothing to be relevant to, its kind says little.


CARD = Stored(Card)


@dataclass(frozen=True, slots=True, kw_only=True)
class NamedItem:
    """The item that someone named, with its card if it has one."""

    item: Item
    card_id: str | None = None
    card: Card | None = None
    posted_at: datetime | None = None
    removed: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Holding:
    """A thing that the channel knows."""

    kind: Literal["document", "memory", "report", "card"]
    id: int  # For a card, that of its item.
    documents: tuple[int, ...] = ()  # Those that a report's sentence rests on.

    @property
    def is_entry(self) -> bool:
        return self.kind in ("document", "memory")

    def is_in(self, loss: Loss) -> bool:
        entries = loss.ids(DOCUMENT, MEMORY)
        if self.kind == "report":
            return self.id in loss.ids(ARTIFACT) or not entries.isdisjoint(self.documents)
        return self.id in entries

    @property
    def links(self) -> tuple[int | None, int | None]:
        """The columns `memory_id` and `report_id`, which tell drafted updates apart."""
        return (
            self.id if self.kind == "memory" else None,
            self.id if self.kind == "report" else None,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Side:
    source: str  # As a citation names it.
    where: str
    quote: str
    url: str | None = None
    figure: str = ""  # The one that differs, as the quote writes it.
    lead: str = ""  # What leads into the list, table or code that the quote stands in.

    @property
    def place(self) -> str:
        parts = (self.source, self.where)
        return ", ".join(shorten(part, _NAME_CHARS) for part in parts if part)

    @property
    def name(self) -> str:
        """The place within a sentence, where its comma would read as the end of a clause."""
        if not (self.source and self.where):
            return self.place
        return f"{shorten(self.source, _NAME_CHARS)} ({shorten(self.where, _NAME_CHARS)})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """One of their lines beside one of ours."""

    relation: Relation
    holding: Holding
    ours: Side
    theirs: Side
    by_model: bool = False
    others: tuple["Comparison", ...] = ()  # The further lines that the item outdates.

    @classmethod
    def of(cls, pairs: Sequence["Comparison"]) -> "Comparison | None":
        """The first is the weightiest, and stands for them all."""
        return replace(pairs[0], others=tuple(pairs[1:])) if pairs else None

    @property
    def pairs(self) -> tuple["Comparison", ...]:
        return (replace(self, others=()), *self.others)

    @property
    def outdates(self) -> bool:
        """An earlier card is news and not the team's position, so nothing in it needs mending."""
        plain_update = self.relation is Relation.UPDATES and not self.by_model
        return self.conflicts or (plain_update and self.holding.kind != "card")

    @property
    def reach(self) -> str:
        """Such as: outdates 4 lines in 3 documents."""
        kinds = Counter[str](
            kind for kind, _ in {(p.holding.kind, p.holding.id) for p in self.pairs}
        )
        places = [count(kinds[kind], *names) for kind, names in _HOLDINGS.items() if kinds[kind]]
        verb = "outdates" if self.by_model else "may outdate"
        return f"{verb} {count(len(self.pairs), 'line')} in {' and '.join(places)}"

    @property
    def conflicts(self) -> bool:
        return self.relation is Relation.CONFLICTS

    @property
    def label(self) -> str:
        if self.conflicts:
            return "Conflict" if self.by_model else "Possible conflict"
        return "Already known" if self.relation is Relation.KNOWN else "Update"

    @property
    def our_place(self) -> str:
        match self.holding.kind:
            case "card":
                return f"the earlier card “{shorten(self.ours.where, _NAME_CHARS)}”"
            case "report":
                return f"the report “{shorten(self.ours.where, _NAME_CHARS)}”"
        return self.ours.place

    @property
    def our_name(self) -> str:
        return self.ours.name if self.our_place == self.ours.place else self.our_place

    @property
    def account(self) -> str:
        """Such as: runbook.pdf (p. 4) says 180 days; this item says 270 days."""
        if self.relation is Relation.KNOWN:
            return f"{self.our_name} says the same."
        if self.ours.figure and self.theirs.figure:
            figures = (
                f"{self.our_name} says {self.ours.figure}; this item says {self.theirs.figure}."
            )
            return f"{figures} It {self.reach}." if self.others else figures
        if self.outdates:
            return f"this item {self.reach}."
        return f"this item is newer than what {self.our_name} says."


COMPARISON = Stored(Comparison)


async def card_ids(db: Connection, channel_id: int, item_ids: Sequence[int]) -> dict[int, str]:
    """An item keeps one id in a channel, from its first preview or vote on."""
    fresh = ["".join(secrets.choice(_ID_LETTERS) for _ in range(8)) for _ in item_ids]
    await db.execute(
        "INSERT INTO cards (channel_id, id, item_id) SELECT %s, unnest(%s::text[]), unnest(%s::bigint[])"
        " ON CONFLICT (item_id, channel_id) DO NOTHING",
        [channel_id, fresh, list(item_ids)],
    )
    query = "SELECT item_id, id FROM cards WHERE channel_id = %s AND item_id = ANY(%s)"
    return {
        row["item_id"]: row["id"] for row in await rows(db, query, [channel_id, list(item_ids)])
    }


async def store_cards(
    db: Connection, channel_id: int, cards: Sequence[Card], *, posted: bool
) -> None:
    await db.execute(
        "UPDATE cards SET content = card, posted_at = CASE WHEN %s THEN now() END"
        " FROM unnest(%b::jsonb[]) card"
        " WHERE channel_id = %s AND id = card ->> 'id' AND posted_at IS NULL",
        [posted, list(map(CARD.dump, cards)), channel_id],
    )


async def find_card(request: Request, written: str) -> NamedItem:
    """By a card's id, by an item's address, or else the card whose thread this is."""
    if not written and request.subject and request.subject.kind == "card":
        written = request.subject.id
    if not written:
        remedy = "Reply in its thread, or give its address or the id that Details shows."
        raise Problem("bad_usage", "Which card do you mean?", remedy)
    db, channel_id = request.db, request.channel.id
    items = await channel_items(
        db,
        channel_id,
        """
        items.id = (
            SELECT item_id FROM (
                SELECT item_id, posted_at, true AS exact FROM cards
                WHERE channel_id = %(channel)s AND id = lower(%(written)s)
                UNION ALL
                SELECT items.id, posted_at, url = %(written)s FROM items
                LEFT JOIN cards ON item_id = items.id AND channel_id = %(channel)s
                WHERE marks @> ARRAY[%(link)s::text] AND (cards.id IS NOT NULL OR source_id IN (
                    SELECT source_id FROM subscriptions WHERE channel_id = %(channel)s))) AS named
            ORDER BY exact DESC, posted_at DESC NULLS LAST, item_id DESC LIMIT 1)
        """,
        {"written": written, "link": link_mark(written)},
    )
    if not items:
        raise Problem(
            "not_found",
            f"This channel has no card or item “{shorten(written, 100)}”.",
            "Give the id in a card's Details, or the address of an item from one of its sources.",
        )
    query = "SELECT * FROM cards WHERE channel_id = %s AND item_id = %s"
    row = await first(db, query, [channel_id, items[0].id])
    return _named(items[0], row) if row else NamedItem(item=items[0])


def _named(item: Item, row: Row) -> NamedItem:
    return NamedItem(
        item=item,
        card_id=row["id"],
        card=row["content"] and CARD.load(row["content"]),
        posted_at=row["posted_at"],
        removed=row["removed_by"] is not None,
    )


async def suggest_cards(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    found = await rows(
        db,
        """
        SELECT id, content ->> 'title' AS title FROM cards
        WHERE channel_id = %s AND posted_at IS NOT NULL AND removed_by IS NULL
        AND strpos(lower(id || ' ' || (content ->> 'title')), lower(%s)) > 0
        ORDER BY posted_at DESC LIMIT 25
        """,
        [channel.id, typed],
    )
    return [(row["id"], row["title"]) for row in found]


async def withdraw_reason(db: Connection, loss: Loss) -> bool:
    await db.execute(
        """
        UPDATE cards SET content = jsonb_set(content, '{reasons}', to_jsonb(ARRAY(
            SELECT reason FROM jsonb_array_elements_text(content -> 'reasons') reason
            WHERE NOT starts_with(reason, %s))))
        WHERE channel_id = %s AND id = %s
        """,
        [FROM_MEMORY, loss.channel_id, loss.key],
    )
    return True


async def withdraw_wording(db: Connection, loss: Loss) -> bool:
    """Any of the model's words may echo what was lost, so the item's own take their place."""
    found = await _locked(db, loss.channel_id, loss.key)
    if found and found.card:
        gist = gist_of(found.item, (await blocks_of(db, [found.item.id]))[found.item.id])
        card = replace(found.card, summary=gist.summary, citations=gist.citations, by_model=False)
        await rewrite(db, loss.channel_id, replace(card, why="", gap="", next=""))
        await redraw(db, loss.channel_id, loss.key)
    return True


async def _locked(db: Connection, channel_id: int, card_id: str) -> NamedItem | None:
    """So that no vote draws it again from what it read before."""
    query = "SELECT * FROM cards WHERE channel_id = %s AND id = %s FOR NO KEY UPDATE"
    if not (row := await first(db, query, [channel_id, card_id])):
        return None
    (item,) = await channel_items(db, channel_id, "items.id = %(id)s", {"id": row["item_id"]})
    return _named(item, row)


async def rewrite(db: Connection, channel_id: int, card: Card) -> None:
    query = "UPDATE cards SET content = %s WHERE channel_id = %s AND id = %s"
    await db.execute(query, [CARD.dump(card), channel_id, card.id])


# A comparison is kept only while the channel may see what it quotes.


async def comparison_of(db: Connection, channel_id: int, card_id: str) -> Comparison | None:
    query = "SELECT content FROM comparisons WHERE channel_id = %s AND card_id = %s"
    row = await first(db, query, [channel_id, card_id])
    return COMPARISON.load(row["content"]) if row else None


async def store_comparisons(
    db: Connection, channel: Channel, card_ids: Sequence[str], by_card: Mapping[str, Comparison]
) -> None:
    """In place of those from an earlier preview of these cards. Ask `still_held` first."""
    query = "DELETE FROM comparisons WHERE channel_id = %s AND card_id = ANY (%s)"
    await db.execute(query, [channel.id, list(card_ids)])
    await untie(db, channel.id, list(map(COMPARED, card_ids)))
    for card_id, comparison in by_card.items():
        this = COMPARED(card_id)
        query = "INSERT INTO comparisons VALUES (%s, %s, %s)"
        await db.execute(query, [channel.id, card_id, COMPARISON.dump(comparison)])
        holdings = {pair.holding for pair in comparison.pairs}
        await draw_on(db, channel, this, {h.id for h in holdings if h.is_entry})
        for report in (each for each in holdings if each.kind == "report"):
            await tie(db, channel.id, this, [ARTIFACT(report.id)])
            await inherit(db, this, [ARTIFACT(report.id)], only=report.documents)


async def drop_comparison(
    db: Connection, channel_id: int, card_id: str, loss: Loss | None = None
) -> bool:
    """The pairs that a `loss` takes, or else all of them. True if none is left."""
    card = [channel_id, card_id]
    found = await _locked(db, channel_id, card_id)
    if found and found.card and found.card.by_model and not loss:
        # Its remarks took the conflict for real.
        await rewrite(db, channel_id, replace(found.card, why="", gap="", next=""))
    before = await comparison_of(db, channel_id, card_id)
    pairs = before.pairs if before else ()
    kept = [pair for pair in pairs if loss and not pair.holding.is_in(loss)]
    # If no pair owns up to what was lost, none is safe to keep.
    left = Comparison.of(kept) if len(kept) < len(pairs) else None
    await db.execute("DELETE FROM comparisons WHERE channel_id = %s AND card_id = %s", card)
    if left:
        await db.execute(
            "INSERT INTO comparisons VALUES (%s, %s, %s)", [*card, COMPARISON.dump(left)]
        )
    await redraw(db, channel_id, card_id)
    return not left


async def withdraw_comparison(db: Connection, loss: Loss) -> bool:
    return await drop_comparison(db, loss.channel_id, loss.key, loss)


def measured(card: Card, comparison: Comparison | None) -> Card:
    """The card as it is shown. It is stored without this, which may have to be taken back."""
    if not comparison:
        return card
    gap = f"{comparison.label}: {comparison.account}"
    effect = {
        Relation.CONFLICTS: " That put it at the top.",
        Relation.KNOWN: " It lost points for that.",
    }.get(comparison.relation, "")
    return replace(
        card,
        standing=comparison.relation.value,
        score=round(rescored(card.score, comparison), 6),
        gap=gap,
        outdates=tuple(
            Outdated(pair.ours.source, pair.ours.where, pair.ours.quote, pair.theirs.quote)
            for pair in comparison.pairs
            if pair.outdates
        ),
        citations=_with_both(card.citations, comparison),
        reasons=(gap + effect, *card.reasons),
    )


def rescored(score: float, comparison: Comparison | None) -> float:
    """Other scores end at 1, so a conflict is above them all."""
    if comparison and comparison.conflicts:
        return 1 + score
    return score * _KNOWN_KEEPS if comparison and comparison.relation is Relation.KNOWN else score


def _with_both(cited: tuple[Citation, ...], comparison: Comparison) -> tuple[Citation, ...]:
    for side in (side for pair in comparison.pairs for side in (pair.theirs, pair.ours)):
        if not any((each.source, each.quote) == (side.source, side.quote) for each in cited):
            cited += (Citation(len(cited) + 1, side.source, side.where, side.quote),)
    return cited


# How a card looks.


def card_message(
    card: Card,
    item: Item,
    comparison: Comparison | None,
    saved_by: Sequence[str] = (),
    ignored_by: Sequence[str] = (),
) -> Message:
    votes = (("Saved", saved_by), ("Ignored", ignored_by))
    tally = " · ".join(f"{verb} by {_names(names)}" for verb, names in votes if names)
    return Message(
        blocks=(*card_blocks(card, comparison), *([footnote(tally)] if tally else [])),
        buttons=_buttons(card, comparison),
        place="channel",
        subject=_subject(card, item),
        key=card_key(card.id),
    )


def rest_message(card: Card, item: Item, comparison: Comparison | None) -> Message | None:
    """In the card's thread: the outdated lines that it has no room for."""
    if not (blocks := rest_blocks(comparison)):
        return None
    return Message(
        blocks=blocks,
        place="channel",
        subject=_subject(card, item),
        key=rest_key(card.id),
        under=card_key(card.id),
    )


def rest_blocks(comparison: Comparison | None) -> tuple[Block, ...]:
    if not (comparison and comparison.others):
        return ()
    by_change: dict[str, list[Comparison]] = {comparison.theirs.quote: []}
    for pair in comparison.others[:_PAIRS_LISTED]:
        by_change.setdefault(pair.theirs.quote, []).append(pair)
    blocks: list[Block] = []
    for change, pairs in by_change.items():
        if pairs and change == comparison.theirs.quote:
            blocks.append(paragraph(bold("The same change also touches")))
        elif pairs:
            blocks.append(Field("Another change", text(_in_context(pairs[0].theirs))))
        blocks += map(_our_quote, pairs)
    if (unlisted := len(comparison.others) - _PAIRS_LISTED) > 0:
        blocks.append(footnote(f"Details lists {count(unlisted, 'more line')}."))
    return tuple(blocks)


def _subject(card: Card, item: Item) -> Subject:
    """Research writes web queries from it, so it holds the item's words alone."""
    own = item.text[:_SUBJECT_CHARS]
    return Subject(kind="card", id=card.id, title=card.title, url=card.url, text=own)


def card_blocks(card: Card, comparison: Comparison | None) -> tuple[Block, ...]:
    gap = "" if comparison else card.gap
    remarks = (("Why it matters", card.why), ("The gap", gap), ("Next step", card.next))
    compared = _side_by_side(comparison) if comparison else []
    # What outdates the team's texts leads: in the model's points, or else as it is quoted.
    quoted_first = not card.by_model and comparison and comparison.outdates
    summary = _summary(card, _their_quote(comparison))
    return (
        Title(card.title, card.url, id=card.id),
        *([*compared, *summary] if quoted_first else [*summary, *compared]),
        *(Field(label, text(words)) for label, words in remarks if words and card.by_model),
        Footnote(_small_print(card)),
    )


def _summary(card: Card, quoted: str) -> list[Block]:
    """Without what repeats the title, or a line that is `quoted` elsewhere on the card."""
    lines = [
        line.removeprefix(quoted).lstrip()
        for line in card.summary.split("\n")
        if line != card.title and not quoted.startswith(line.removeprefix(BULLET).rstrip(".…"))
    ]
    blocks: list[Block] = []
    heading = ""  # It waits for its list, of which nothing may be left.
    for listed, run in groupby(lines, lambda line: line.startswith(BULLET)):
        if listed:
            blocks += [paragraph(bold(heading))] * bool(heading)
            blocks.append(Bullets(tuple(text(line.removeprefix(BULLET)) for line in run)))
            continue
        for line in run:
            heading = line.removesuffix(":") if line.endswith(":") else ""
            blocks += [paragraph(line)] * (not heading)
    return blocks


def card_key(card_id: str) -> str:
    return f"card:{card_id}"


def rest_key(card_id: str) -> str:
    return f"outdated:{card_id}"


async def redraw(db: Connection, channel_id: int, card_id: str) -> None:
    """A card that is not showing is left alone."""
    found = await _locked(db, channel_id, card_id)
    if not (found and found.card and found.posted_at) or found.removed:
        return
    query = "SELECT name, saved FROM votes WHERE channel_id = %s AND card_id = %s ORDER BY voted_at"
    votes = await rows(db, query, [channel_id, card_id])
    names = ([v["name"] for v in votes if v["saved"] == side] for side in (True, False))
    comparison = await comparison_of(db, channel_id, card_id)
    card, item = measured(found.card, comparison), found.item
    await revise(db, channel_id, card_key(card_id), card_message(card, item, comparison, *names))
    await revise(db, channel_id, rest_key(card_id), rest_message(card, item, comparison))


def _names(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _buttons(card: Card, comparison: Comparison | None) -> tuple[Button, ...]:
    """Four fit across a phone. Discuss stays out of the menu, since Discord would keep it chosen."""
    this, outdates = {"card": card.id}, bool(comparison and comparison.outdates)
    draft = Button(label="Draft an update", action="feed.draft_update", arguments=this)
    verify = Button(label="Verify", action="answers.verify_subject", in_menu=True)
    dismiss = Button(
        label="Not a conflict", action="feed.not_a_conflict", arguments=this, in_menu=True
    )
    return (
        Button(label="Save", action="feed.save", arguments=this, style="primary"),
        Button(label="Ignore", action="feed.ignore", arguments=this),
        *[draft] * outdates,
        Button(label="Research", action="research.subject", in_menu=outdates),
        Button(label="Discuss", action="answers.discuss", form=_DISCUSS),
        Button(label="Details", action="feed.details", arguments=this, in_menu=True),
        replace(verify, action="feed.verify", arguments=this) if outdates else verify,
        *[dismiss] * outdates,
    )


def _their_quote(comparison: Comparison | None) -> str:
    """Empty where it would only repeat ours."""
    differs = comparison and comparison.relation is not Relation.KNOWN
    return comparison.theirs.quote if comparison and differs else ""


def _side_by_side(comparison: Comparison) -> list[Block]:
    account, ours, theirs = comparison.account, comparison.ours, comparison.theirs
    if not account.startswith(ours.name):  # A file's name keeps its case.
        account = account[0].upper() + account[1:]
    blocks: list[Block] = [
        Field(comparison.label, text(account)),
        _our_quote(comparison),
    ]
    if _their_quote(comparison):
        blocks.append(Quote(_in_context(theirs), text(link("this item", theirs.url))))
    return blocks


def _our_quote(pair: Comparison) -> Quote:
    return Quote(_in_context(pair.ours), text(link(pair.our_place, pair.ours.url)))


def _in_context(side: Side) -> str:
    return f"{side.lead}\n{side.quote}".strip()


def _small_print(card: Card) -> Text:
    sources: list[str | Span] = []
    for telling in card.sources[:_SOURCES_SHOWN]:
        sources += [", " if sources else "", link(telling.name, telling.url if sources else None)]
    unnamed = len(card.sources) - _SOURCES_SHOWN
    kind = "Recent" if card.by_freshness else _KINDS[card.kind]
    fit = kind if card.by_model else card.why.rstrip(".") or kind
    # What outdates the team's own texts is from no other field, whatever the focus says.
    fits = [] if card.outdates and fit == kind else [fit]
    remarks = [_REMARKS[reason] for reason in card.reasons if reason in _REMARKS]
    return text(
        *(f"{each} · " for each in (*fits, *remarks)),
        *sources,
        f" and {unnamed} more" if unnamed > 0 else "",
        f" · {card.published.day} {card.published:%b %Y}",
    )
