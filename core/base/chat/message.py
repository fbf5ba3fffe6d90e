"""What the bot says, independent of any platform.

No string in a Message is ever parsed as markup. Emphasis, links and mentions are values of their
own, so that text from a feed, a document or a model cannot become one. Messages are stored in the
outbox as JSON: field names and `kind` words are a stored format.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    style: Literal["plain", "bold", "italic", "code"] = "plain"
    url: str | None = None  # Renderers link http(s) addresses only, and show the rest as text.
    person: str | None = None  # A platform user id, shown as a mention that notifies nobody.
    group: str | None = None  # The same for a Slack user group or a Discord role.
    notifies: bool = False  # The person or group is notified. Set it only for ids that code chose.


Text = tuple[Span, ...]


def text(*pieces: str | Span) -> Text:
    return tuple(Span(piece) if isinstance(piece, str) else piece for piece in pieces if piece)


def bold(words: str) -> Span:
    return Span(words, "bold")


def code(words: str) -> Span:
    return Span(words, "code")


def with_code(words: str) -> Text:
    """For words whose backticks hold what a source has. No other markup is read."""
    pieces = enumerate(re.split("`([^`]+)`", words))
    return tuple(code(piece) if at % 2 else Span(piece) for at, piece in pieces if piece)


def link(label: str, url: str | None) -> Span:
    return Span(label, url=url)


@dataclass(frozen=True, slots=True)
class Title:
    text: str
    url: str | None = None
    kind: Literal["title"] = "title"
    id: str = ""  # What commands call the thing. Only a terminal shows it, where they are typed.


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: Text
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True, slots=True)
class Field:
    """A bold label and its text, at full width so that it reads well on a phone."""

    label: str
    text: Text
    kind: Literal["field"] = "field"


@dataclass(frozen=True, slots=True)
class Bullets:
    items: tuple[Text, ...]
    start: int = 0  # The first item's number, where the items are steps.
    kind: Literal["bullets"] = "bullets"

    def marked(self, bullet: str) -> list[tuple[str, Text]]:
        """Each item with what stands before it."""
        numbered = enumerate(self.items, self.start)
        return [(f"{n}. " if self.start else f"{bullet} ", item) for n, item in numbered]


@dataclass(frozen=True, slots=True)
class Quote:
    text: str
    source: Text = ()
    kind: Literal["quote"] = "quote"


@dataclass(frozen=True, slots=True)
class CodeBlock:
    text: str
    language: str = ""
    kind: Literal["code"] = "code"


@dataclass(frozen=True, slots=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    kind: Literal["table"] = "table"


@dataclass(frozen=True, slots=True)
class Footnote:
    """Small print: scores, origins, what was degraded."""

    text: Text
    kind: Literal["footnote"] = "footnote"


Block = Title | Paragraph | Field | Bullets | Quote | CodeBlock | Table | Footnote


def paragraph(*pieces: str | Span) -> Paragraph:
    return Paragraph(text(*pieces))


def footnote(*pieces: str | Span) -> Footnote:
    return Footnote(text(*pieces))


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """One input of a form. With `choices` any number may be ticked; they come back one a line."""

    name: str
    label: str
    hint: str = ""
    initial: str = ""
    required: bool = False
    multiline: bool = False
    choices: tuple[tuple[str, str], ...] = ()  # (value, label)


@dataclass(frozen=True, slots=True, kw_only=True)
class Form:
    title: str
    questions: tuple[Question, ...]  # Five at most, which is Discord's limit.
    submit: str = "Submit"


@dataclass(frozen=True, slots=True, kw_only=True)
class Button:
    label: str
    action: str  # The name of an Action. Names are a stored format: old buttons still use them.
    arguments: Mapping[str, str] = field(default_factory=dict)
    style: Literal["plain", "primary", "danger"] = "plain"
    form: Form | None = None  # Opens on a press; the action runs when it is submitted.
    in_menu: bool = False  # In the menu after the other buttons, which holds two to five.
    after: int | None = None  # On a Home tab it stands under this many blocks, and not at the end.
    id: str = ""  # Given by the outbox, and all that a platform ever sees of the action.


@dataclass(frozen=True, slots=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Subject:
    """What a message is about. Replies to the message, and in its thread, get it as context."""

    kind: str
    id: str
    title: str = ""
    url: str | None = None
    text: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    blocks: tuple[Block, ...]
    buttons: tuple[Button, ...] = ()
    files: tuple[File, ...] = ()
    # private: for the asker's eyes. reply: where the request was made. thread: in the thread of
    # the message that was pressed or written. channel: at the top level, wherever it was asked for.
    # home: as the asker's Home tab, in answer to something that they did there.
    place: Literal["private", "reply", "thread", "channel", "home"] = "reply"
    subject: Subject | None = None
    key: str | None = None  # Unique in its channel, for a message that will be edited later.
    under: str | None = None  # The key of an earlier message, in whose thread this one goes.
    keeps_files: bool = False  # For an edit: the files that were posted with it stay.


def say(*pieces: str | Span) -> Message:
    return Message(blocks=(paragraph(*pieces),))


def whisper(*pieces: str | Span) -> Message:
    return Message(blocks=(paragraph(*pieces),), place="private")


def marked(text: str, other: str) -> Text:
    """With the words in bold that the other text lacks."""
    own = text.split()
    matches = SequenceMatcher(None, own, other.split(), autojunk=False).get_matching_blocks()
    same = {each.a + step for each in matches for step in range(each.size)}
    spans: list[Span] = []
    for kept, run in groupby(enumerate(own), key=lambda pair: pair[0] in same):
        stretch = " ".join(word for _, word in run)
        spans += [Span(" "), Span(stretch) if kept else bold(stretch)]
    return tuple(spans[1:])
