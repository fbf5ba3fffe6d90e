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
from core.feed.cards import Card
from core.feed.items import Item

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


def card_blocks(card: Card) -> tuple[Block, ...]:
    fields = (("Why it matters", card.why), ("The gap", card.gap), ("Next step", card.next))
    # Without a model the card's own sentences are the quotes.
    evidence = card.citations[:1] if card.by_model else ()
    return (
        Title(card.title, card.url),
        *([paragraph(card.summary)] if card.summary not in ("", card.title) else []),
        *(Field(label, text(words)) for label, words in fields if words),
        *(Quote(citation.quote) for citation in evidence),
        Footnote(_small_print(card)),
    )


def card_message(
    card: Card, item: Item, saved_by: Sequence[str] = (), ignored_by: Sequence[str] = ()
) -> Message:
    votes = (("Saved", saved_by), ("Ignored", ignored_by))
    tally = " · ".join(f"{verb} by {_names(names)}" for verb, names in votes if names)
    this = {"card": card.id}
    return Message(
        blocks=(*card_blocks(card), *([footnote(tally)] if tally else [])),
        buttons=(
            Button(label="Save", action="feed.save", arguments=this, style="primary"),
            Button(label="Ignore", action="feed.ignore", arguments=this),
            Button(label="Research", action="research.subject"),
            Button(label="Details", action="feed.details", arguments=this),
            Button(label="Discuss", action="answers.discuss", form=_DISCUSS),
            Button(label="Verify", action="answers.verify_subject"),
        ),
        place="channel",
        subject=Subject(
            kind="card", id=card.id, title=card.title, url=card.url, text=item.text[:_SUBJECT_CHARS]
        ),
        key=card_key(card.id),
    )


def _small_print(card: Card) -> Text:
    sources: list[str | Span] = []
    for telling in card.sources[:_SOURCES_SHOWN]:
        sources += [", " if sources else "", link(telling.name, telling.url if sources else None)]
    unnamed = len(card.sources) - _SOURCES_SHOWN
    return text(
        f"{'Recent' if card.by_freshness else _KINDS[card.kind]} · score {card.score:.2f} · ",
        *sources,
        f" and {unnamed} more" if unnamed > 0 else "",
        f" · {card.published.day} {card.published:%b %Y} · ",
        code(card.id),
    )


def _names(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
