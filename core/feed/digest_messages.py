"""What stands around the cards of a digest."""

from collections import Counter
from collections.abc import Sequence

from core.chat.message import Block, Button, Message, bold, code, footnote, paragraph
from core.feed.card_message import card_blocks, card_message
from core.feed.edition import Edition
from core.feed.following import Source
from core.text.plain import count, shorten

ASK_FOR_FOCUS = (
    "Ranked by freshness, since this channel has no focus yet. Set one with the focus command."
)
_FAILURES_NAMED = 3


def source_notes(sources: Sequence[Source]) -> list[str]:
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


def header(edition: Edition, focus: str, sources: Sequence[Source]) -> Message:
    line = f" · {len(edition.cards):,} of {count(edition.stories, 'new story', 'new stories')}"
    blocks: list[Block] = [
        paragraph(bold("Digest"), line, f" from {count(len(sources), 'source')}", _tally(edition))
    ]
    if focus:
        blocks.append(footnote(f"Focus: {shorten(focus, 120)}"))
    return Message(blocks=tuple(blocks), place="channel")


def _tally(edition: Edition) -> str:
    labels = Counter(each.comparison.label.lower() for each in edition.cards if each.comparison)
    plurals = {"already known": "already known"}
    return "".join(f" · {count(n, label, plurals.get(label, ''))}" for label, n in labels.items())


def posted_cards(edition: Edition) -> list[Message]:
    return [card_message(each.card, each.item, each.comparison) for each in edition.cards]


def footer(edition: Edition, notes: Sequence[str], digest_id: int, page: int) -> list[Message]:
    left = count(edition.remaining, "more story", "more stories")
    blocks = tuple(
        map(footnote, [*([f"{left} in this digest."] if edition.remaining else []), *notes])
    )
    more = Button(
        label="More", action="feed.more", arguments={"digest": str(digest_id), "page": str(page)}
    )
    buttons = (more,) if edition.remaining else ()
    return [Message(blocks=blocks, buttons=buttons, place="channel")] if blocks else []


def preview(edition: Edition) -> Message:
    """One message, since a platform allows only a few private answers to one request."""
    line = f" · {len(edition.cards):,} of {edition.stories:,} stories{_tally(edition)}."
    opening = paragraph(bold("Preview"), line, " Nothing is marked as posted.")
    cards = (block for each in edition.cards for block in card_blocks(each.card, each.comparison))
    return Message(blocks=(opening, *cards), place="private")


def nothing_new(sources: Sequence[Source]) -> Message:
    if not sources:
        line = paragraph("This channel has no sources yet. Add one with ", code("follow"), ".")
    elif all(source.error for source in sources):
        line = paragraph("There is no digest, because no source could be read.")
    else:
        line = paragraph("Nothing new since the last digest.")
    return Message(blocks=(line,), place="private")
