"""How watches and alerts are put to people and to scripts. No word comes from a model's pen."""

from collections.abc import Sequence
from dataclasses import replace

from core.base.browser import as_query, rules_of, sends
from core.base.chat.message import (
    Block,
    Button,
    Field,
    Message,
    Paragraph,
    Quote,
    bold,
    footnote,
    link,
    paragraph,
    text,
)
from core.base.store.database import Connection
from core.base.text.links import host_of
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, whole
from core.features.watches.records import Alert, Change, Watch
from core.knowledge.evidence.sources import References

PAUSE = "watches.pause"
RESUME = "watches.resume"
END = "watches.end"
SHOW = "watches.show"
SEARCH_DAILY = "watches.search_daily"
RESEARCH_AGAIN = "watches.research"
WATCHING = bold("Watching")

_PAUSED = bold("Paused")
_CHANGES_SHOWN = 3
_QUOTE_CHARS = 600
_NAME_CHARS = 100
_TITLE_CHARS = 150


def button(watch: Watch, label: str, action: str) -> Button:
    return Button(label=label, action=action, arguments={"id": str(watch.id)})


def controls(watch: Watch) -> tuple[Button, Button]:
    switch = button(watch, "Resume", RESUME) if watch.paused else button(watch, "Pause", PAUSE)
    return switch, button(watch, "End watch", END)


async def search_offer(db: Connection, message: Message, watch: Watch) -> Message:
    if watch.searchable or not (await rules_of(db, watch.channel_id)).on:
        return message
    shown, offer = _offer(watch)
    return replace(message, blocks=(*message.blocks, shown), buttons=(*message.buttons, offer))


def _offer(watch: Watch) -> tuple[Block, Button]:
    offer = button(watch, "Search daily", SEARCH_DAILY)
    return sends(offer.label, as_query(watch.conclusion.title), " every day"), offer


def title_of(watch: Watch) -> str:
    return shorten(watch.conclusion.title, _TITLE_CHARS)


def standing(watch: Watch) -> str:
    told = count(watch.alerts, "alert") if watch.alerts else "no change"
    return f"{'Paused · ' * watch.paused}{told} since {watch.created_at.date()}"


def notice(watch: Watch, news: str, *, ended: bool = False) -> Message:
    """What takes the place of the message that announced it."""
    state = bold("No longer watching") if ended else _PAUSED if watch.paused else WATCHING
    blocks = (paragraph(state, f": {title_of(watch)}"), footnote(f"Watch {watch.id} {news}"))
    return Message(blocks=blocks, buttons=() if ended else controls(watch), place="thread")


def under_verdict(shown: Message, watch: Watch, told: Message) -> Message | None:
    """The notice takes the place of the watch's two lines only. None if they are gone."""
    starts = [each.text[:1] if isinstance(each, Paragraph) else () for each in shown.blocks]
    if not (places := [n for n, start in enumerate(starts) if start in ((WATCHING,), (_PAUSED,))]):
        return None
    offer = _offer(watch) if not told.buttons else ()
    before, after = shown.blocks[: places[-1]], shown.blocks[places[-1] + 2 :]
    blocks = (*before, *told.blocks, *(each for each in after if each not in offer))
    others = [b for b in shown.buttons if b.action not in (PAUSE, RESUME, END) and b not in offer]
    return replace(shown, blocks=blocks, buttons=(*others, *told.buttons))


def what_changed(change: Change) -> str:
    ours, theirs = change.ours, change.theirs
    name = _name(theirs)
    if change.supports:
        return f"{name} {'supports' if change.certain else 'seems to support'} the claim."
    if not theirs.text:
        return f"{name} no longer has the sentence that we cited."
    same_source = ours.source == theirs.source
    if change.our_figure and change.their_figure:
        if same_source:
            return f"{name} now says {change.their_figure}, where it said {change.our_figure}."
        had = f"{_name(ours)} said" if ours.source else "the claim says"
        return f"{name} says {change.their_figure}, where {had} {change.our_figure}."
    return f"{name} {'now ' * same_source}says otherwise."


def quoted(excerpt: Excerpt, before: str = "") -> Quote:
    where = f", {shorten(excerpt.where, _NAME_CHARS)}" if excerpt.where else ""
    dated = f" ({excerpt.dated})" if excerpt.dated else ""
    label = excerpt.source if excerpt.origin else excerpt.title or excerpt.source
    source = link(shorten(label, _NAME_CHARS) or "the claim", excerpt.url)
    return Quote(shorten(excerpt.text, _QUOTE_CHARS), text(before, source, where + dated))


def alert_message(watch: Watch, alert: Alert) -> Message:
    changes, conclusion = alert.changes, watch.conclusion
    asked = [] if conclusion.title in conclusion.said else [": ", title_of(watch)]
    blocks: list[Block] = [
        paragraph(bold(_heading(changes)), *asked),
        Field("We concluded", text(conclusion.said)),
    ]
    for change in changes[:_CHANGES_SHOWN]:
        blocks.append(Field("What changed", text(what_changed(change))))
        blocks.append(quoted(change.ours, "Then: " * bool(change.ours.source)))
        if change.theirs.text:
            blocks.append(quoted(change.theirs, "Now: "))
        elif change.theirs.url:
            blocks.append(footnote(link("See the page as it is now", change.theirs.url)))
    small_print = [f"Watch {watch.id}"]
    if not any(change.certain for change in changes):
        small_print.append("found by comparing words and figures, with no model")
    if (more := len(changes) - _CHANGES_SHOWN) > 0:
        small_print.append(f"for {count(more, 'more change')}: watches {watch.id}")
    which = {"id": str(watch.id), "alert": str(alert.id)}
    again = Button(label="Research again", action=RESEARCH_AGAIN, arguments=which, style="primary")
    blocks.append(footnote(" · ".join(small_print)))
    return Message(blocks=tuple(blocks), buttons=(again, *controls(watch)), place="thread")


def alert_in_words(watch: Watch, changes: Sequence[Change]) -> str:
    """What the agent passes on when someone says "mail that"."""
    lines = [f"{_heading(changes)}: {watch.conclusion.title}"]
    lines.append(f"We concluded: {watch.conclusion.said}")
    for change in changes[:_CHANGES_SHOWN]:
        lines += [f"What changed: {what_changed(change)}", f"Then: “{change.ours.text}”"]
        lines += [f"Now: “{change.theirs.text}”"] * bool(change.theirs.text)
    return "\n".join(lines)


def cited_by(excerpts: Sequence[Excerpt]) -> References:
    references = References()
    references.cite(whole(each) for each in excerpts if each.source and each.text)
    return references


def sides_of(changes: Sequence[Change]) -> list[Excerpt]:
    return [side for change in changes for side in (change.ours, change.theirs)]


def watch_fields(watch: Watch) -> dict[str, object]:
    return {
        "id": str(watch.id),
        "title": watch.conclusion.title,
        "status": "paused" if watch.paused else "active",
        "searched": watch.searchable,
        "alerts": watch.alerts,
        "created_at": watch.created_at,
    }


def alert_fields(watch: Watch, alert: Alert) -> dict[str, object]:
    return {
        "watch": str(watch.id),
        "conclusion": watch.conclusion.said,
        "changed": " ".join(map(what_changed, alert.changes)),
        "citations": cited_by(sides_of(alert.changes)).citations,
        "created_at": alert.created_at,
    }


def _name(excerpt: Excerpt) -> str:
    if excerpt.origin:
        return shorten(excerpt.source, _NAME_CHARS)
    title = excerpt.title and f"“{shorten(excerpt.title, _NAME_CHARS)}”"
    return title or host_of(excerpt.url) or shorten(excerpt.source, _NAME_CHARS)


def _heading(changes: Sequence[Change]) -> str:
    if all(change.supports for change in changes):
        return "The first evidence is in"
    return f"The evidence {'has' if any(each.certain for each in changes) else 'may have'} changed"
