"""A report as a person gets it: the whole document, and its opening in chat."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from core.base.chat import message
from core.base.chat.layout.tidy import words
from core.base.chat.message import Button, Form, Question, bold
from core.base.outside.exports import Block, Document, Heading, Paragraph, Quote, Source, statement
from core.base.text.links import host_of
from core.base.text.plain import count, shorten
from core.features.answers.verdicts import LABELS, remarks
from core.features.answers.verdicts import Finding as Verdict
from core.features.artifacts.records import Artifact
from core.features.research.draft import Dossier
from core.features.research.writeup import Pair, Setter, note

CHALLENGE_ACTION = "research.challenge"
_CHALLENGE_FORM = Form(
    title="Challenge this report",
    questions=(
        Question(
            name="claim",
            label="Which claim?",
            hint="Leave it empty to challenge the main conclusion. Search engines may see it.",
            multiline=True,
        ),
        Question(
            name="reason",
            label="Why do you doubt it?",
            hint="It guides the search, so search engines may see it.",
            multiline=True,
        ),
    ),
    submit="Challenge",
)

REPORT = "report"
REWORK_ACTION = "research.rework"
REWORKS = ("product plan", "decision memo")

_QUOTE_CHARS_IN_CHAT = 400
_NAME_CHARS = 100

_TITLE_CHARS = 200
_MOST_QUOTES = 30
_COPIES_NAMED = 3
_NOTHING = "Nothing that I read bears on this, so there is no answer to give."
_UNFINISHED = "Part of the research failed, and the rest gave no answer. There may well be one."
_BRIEF = "No model wrote an answer. This is a brief of the best quotes, the closest first."


def brief(
    dossier: Dossier,
    verdict: Verdict | None,
    conflicts: Sequence[Pair],
    setter: Setter,
    *,
    partial: bool,
) -> Document:
    """For a claim, and where no model wrote a report: quotes, the closest first."""
    blocks: list[Block] = [Heading(setter.labels.answer)]
    if verdict:
        blocks += _judged(verdict, setter)
    elif dossier.findings:
        blocks += [Paragraph((statement(_BRIEF),)), *setter.quotes(dossier.closest)]
    else:
        blocks.append(Paragraph((statement(_UNFINISHED if partial else _NOTHING),), "lead"))
    if rest := [each for each in dossier.picked.sentences if each not in setter.references.numbers]:
        blocks += [Heading(setter.labels.findings), *setter.quotes(rest[:_MOST_QUOTES])]
    return setter.document([*blocks, *setter.disagreements(conflicts)])


def finished(
    body: Document, dossier: Dossier, notes: Sequence[str], today: date, closing: str
) -> Document:
    facts = (
        str(today),
        f"{dossier.task.effort_name} research",
        f"{count(len(dossier.pages), 'page')} read",
        f"{count(len(body.sources), 'source')} cited",
    )
    return replace(
        noting(body, notes),
        title=shorten(dossier.task.question, _TITLE_CHARS),
        subtitle=" · ".join(facts),
        sources=tuple(replace(each, remark=_remark(each, dossier)) for each in body.sources),
        closing=closing,
    )


def noting(body: Document, notes: Sequence[str]) -> Document:
    """They close its opening, so that chat shows them too."""
    end = 1 + len(body.opening())
    return replace(body, blocks=(*body.blocks[:end], *map(note, notes), *body.blocks[end:]))


def _judged(verdict: Verdict, setter: Setter) -> Iterator[Block]:
    yield Paragraph((statement(bold(LABELS[verdict.verdict]), ": ", verdict.claim.text),), "lead")
    documents = [each.excerpt.origin for each in verdict.quoted if each.excerpt.origin]
    for remark in remarks(verdict):
        said = remark.replace("The documents", "The sources")
        yield Paragraph((statement(said, drew_on=documents),))
    sides = {"For": verdict.supporting, "Against": verdict.opposing, "": verdict.closest}
    for side, sentences in sides.items():
        if side and verdict.supporting and verdict.opposing:
            yield Paragraph((statement(bold(side)),))
        yield from setter.quotes(sentences)


def _remark(source: Source, dossier: Dossier) -> str:
    copies = [url for url, page in dossier.pages.items() if page.copy_of == source.name]
    sites = ", ".join(list(dict.fromkeys(map(host_of, copies)))[:_COPIES_NAMED])
    days = {each.found_on for each in dossier.findings if each.source.source == source.name}
    facts = [f"found by research on {day}" for day in sorted(days) if day]
    facts += [f"{count(len(copies), 'copy', 'copies')} at {sites}, counted once"] * bool(copies)
    return " · ".join(facts)


# A report in chat.


def opening(document: Document) -> Iterator[message.Block]:
    """What stands under the first heading, for a message. Each marker links to its source."""
    cited, marks = document.cited(), document.marks()
    for block in document.opening():
        match block:
            case Paragraph(look="note"):
                yield message.footnote(*(span for said in block.prose for span in said.text))
            case Paragraph(look="code"):
                yield message.CodeBlock(words(block.prose[0].text))
            case Paragraph():
                spans: list[str | message.Span] = []
                for said in block.prose:
                    urls = {marks[n]: cited[n][0].url for n in said.cites}
                    markers = [message.link(f"[{n}]", urls[n]) for n in sorted(urls)]
                    spans += [" " * bool(spans), *said.text, " " * bool(markers), *markers]
                yield message.paragraph(*spans)
            case Quote() if not cited[block.n][0].removed:
                source, quote = cited[block.n]
                name = message.link(shorten(source.title or source.name, _NAME_CHARS), source.url)
                quoted = shorten(quote.quote, _QUOTE_CHARS_IN_CHAT)
                placed = source.document_id and quote.where not in ("", source.title)
                where = f", {shorten(quote.where, _NAME_CHARS)}" if placed else ""
                yield message.Quote(quoted, message.text(f"[{marks[block.n]}] ", name, where))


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


def challenge_button(artifact_id: int, label: str = "Challenge") -> Button:
    which = {"report": str(artifact_id)}
    return Button(label=label, action=CHALLENGE_ACTION, arguments=which, form=_CHALLENGE_FORM)
