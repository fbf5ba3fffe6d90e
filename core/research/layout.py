"""Setting checked statements as the blocks of an artifact, and as a few lines of chat."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from core.artifacts.document import Block, Bullets, Document, Heading, Paragraph, Quote, statement
from core.artifacts.document import Statement as Said
from core.artifacts.records import Artifact
from core.chat import message
from core.chat.message import Button
from core.evidence.citations import References
from core.evidence.sources import Sentence
from core.research.challenge.showing import challenge_button
from core.research.statements import Statement
from core.text.plain import one_line, shorten

REPORT = "report"
REWORK_ACTION = "research.rework"
REWORKS = ("product plan", "decision memo")

_QUOTE_CHARS_IN_CHAT = 400
_NAME_CHARS = 100


class Setter:
    """Numbers citations in the order in which blocks are asked for."""

    def __init__(self) -> None:
        self.references = References()

    def said(self, checked: Statement, before: str = "") -> Said:
        words = checked.text or " ".join(f"“{one_line(each.text)}”" for each in checked.cited)
        return statement(before, words, cites=self._numbers(checked.cited), drew_on=checked.drew_on)

    def quotes(self, sentences: Sequence[Sentence]) -> list[Block]:
        return [Quote(n) for n in self._numbers(sentences)]

    def prose(self, statements: Sequence[Statement], *, lead: bool = False) -> Iterator[Block]:
        for written, some in groupby(statements, key=lambda each: bool(each.text)):
            if written:
                yield Paragraph(tuple(map(self.said, some)), "lead" if lead else "plain")
            else:
                yield from self.quotes([sentence for each in some for sentence in each.cited])

    def listed(
        self, heading: str, items: Sequence[Statement], *, numbered: bool = False
    ) -> list[Block]:
        bullets = Bullets(tuple((self.said(each),) for each in items), numbered)
        return [Heading(heading), bullets] if items else []

    def _numbers(self, sentences: Sequence[Sentence]) -> list[int]:
        self.references.cite(sentences)
        return [self.references.numbers[each] for each in sentences]


def note(words: str) -> Paragraph:
    return Paragraph((statement(words),), "note")


def opening(document: Document) -> Iterator[message.Block]:
    """What stands under the first heading, for a message. Each marker links to its source."""
    cited = document.cited()
    for block in document.opening():
        match block:
            case Paragraph(look="note"):
                yield message.footnote(*(span for said in block.prose for span in said.text))
            case Paragraph():
                spans: list[str | message.Span] = []
                for said in block.prose:
                    markers = [message.link(f"[{n}]", cited[n][0].url) for n in said.cites]
                    spans += [" " * bool(spans), *said.text, " " * bool(markers), *markers]
                yield message.paragraph(*spans)
            case Quote() if not cited[block.n][0].removed:
                source, quote = cited[block.n]
                name = message.link(shorten(source.title or source.name, _NAME_CHARS), source.url)
                words = shorten(quote.quote, _QUOTE_CHARS_IN_CHAT)
                placed = source.document_id and quote.where not in ("", source.title)
                where = f", {shorten(quote.where, _NAME_CHARS)}" if placed else ""
                yield message.Quote(words, message.text(f"[{block.n}] ", name, where))


def report_buttons(saved: Artifact) -> tuple[Button, ...]:
    if saved.kind != REPORT or not saved.document.sources:
        return ()
    which = {"artifact": str(saved.id)}
    reworks = (
        Button(label=kind.capitalize(), action=REWORK_ACTION, arguments={**which, "kind": kind})
        for kind in REWORKS
    )
    watch = Button(label="Watch", action="watches.report", arguments=which)
    return (watch, challenge_button(saved.id), *reworks)
