"""How a card looks."""

from collections.abc import Sequence

from core.chat.message import (
    Block,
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
    code,
    footnote,
    link,
    paragraph,
    text,
)
from core.evidence.contrast.relation import Relation
from core.feed.cards import Card
from core.feed.items import Item
from core.feed.standing.comparison import Comparison

# Reasons that the small print repeats.
NEW_TO_US = "It is new to us: nothing that the channel holds says this or speaks against it."
DISMISSED = "A manager marked it as not a conflict."
_REMARKS = {NEW_TO_US: "new to us", DISMISSED: "marked as not a conflict"}

_SUBJECT_CHARS = 4000
_NAMES_SHOWN = 3
_SOURCES_SHOWN = 5
_KINDS = {"relevant": "Relevant", "adjacent": "Adjacent", "distant": "From another field"}
_DISCUSS = Form(
    title="Discuss this card",
    questions=(Question(name="question", label="Your question", required=True, multiline=True),),
    submit="Ask",
)


def card_key(card_id: str) -> str:
    return f"card:{card_id}"


def card_blocks(card: Card, comparison: Comparison | None) -> tuple[Block, ...]:
    gap = "" if comparison else card.gap
    fields = (("Why it matters", card.why), ("The gap", gap), ("Next step", card.next))
    # Without a model the card's own sentences are the quotes.
    evidence = card.citations[:1] if card.by_model and not comparison else ()
    said = ("", card.title, _their_quote(comparison))
    return (
        Title(card.title, card.url),
        *([paragraph(card.summary)] if card.summary not in said else []),
        *(_side_by_side(comparison) if comparison else ()),
        *(Field(label, text(words)) for label, words in fields if words),
        *(Quote(citation.quote) for citation in evidence),
        Footnote(_small_print(card)),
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
        Quote(ours.quote, text(link(comparison.our_place, ours.url))),
    ]
    if _their_quote(comparison):
        blocks.append(Quote(theirs.quote, text(link("this item", theirs.url))))
    return blocks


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
        # Research writes web queries from the subject, so it holds the item's words alone.
        subject=Subject(
            kind="card", id=card.id, title=card.title, url=card.url, text=item.text[:_SUBJECT_CHARS]
        ),
        key=card_key(card.id),
    )


def _buttons(card: Card, comparison: Comparison | None) -> tuple[Button, ...]:
    """Discord lays them out in rows of five, so those for a conflict share the second row."""
    this = {"card": card.id}
    usual = (
        Button(label="Save", action="feed.save", arguments=this, style="primary"),
        Button(label="Ignore", action="feed.ignore", arguments=this),
        Button(label="Research", action="research.subject"),
        Button(label="Details", action="feed.details", arguments=this),
        Button(label="Discuss", action="answers.discuss", form=_DISCUSS),
    )
    if not (comparison and comparison.conflicts):
        return (*usual, Button(label="Verify", action="answers.verify_subject"))
    return (
        *usual,
        Button(label="Verify", action="feed.verify", arguments=this),
        Button(label="Draft an update", action="feed.draft_update", arguments=this),
        Button(label="Not a conflict", action="feed.not_a_conflict", arguments=this),
    )


def _small_print(card: Card) -> Text:
    sources: list[str | Span] = []
    for telling in card.sources[:_SOURCES_SHOWN]:
        sources += [", " if sources else "", link(telling.name, telling.url if sources else None)]
    unnamed = len(card.sources) - _SOURCES_SHOWN
    return text(
        "Recent" if card.by_freshness else _KINDS[card.kind],
        *(f" · {_REMARKS[reason]}" for reason in card.reasons if reason in _REMARKS),
        f" · score {card.score:.2f} · ",
        *sources,
        f" and {unnamed} more" if unnamed > 0 else "",
        f" · {card.published.day} {card.published:%b %Y} · ",
        code(card.id),
    )


def _names(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
