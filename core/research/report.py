"""The report: the answer first, then what it rests on. Every word of a model's has been checked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from core.artifacts.document import (
    Block,
    Bullets,
    Document,
    Heading,
    Paragraph,
    Source,
    Table,
    sources_of,
    statement,
)
from core.chat.message import bold
from core.evidence.sources import Sentence
from core.library.answers.verdicts import Finding as Verdict
from core.library.answers.wording import LABELS, remarks
from core.research.contradictions import Pair, distinct, evident
from core.research.credibility import WEIGHTS, site_of
from core.research.dossier import Dossier
from core.research.language import headings_for
from core.research.layout import Setter, note
from core.research.statements import Statement
from core.research.writing import Lead, Section, as_found
from core.text.plain import count, one_line, shorten

_TITLE_CHARS = 200
_CLOSEST = 3
_MOST_DISAGREEMENTS = 5
_COPIES_NAMED = 3
_NOTHING = "Nothing that I read bears on this, so there is no answer to give."
_BRIEF = "No model wrote an answer. This is a brief of the best quotes, the closest first."
_NO_ANSWER = "No answer passed the check against the sources. These findings come closest."


@dataclass(frozen=True, slots=True, kw_only=True)
class Written:
    sections: Mapping[int, Section]
    lead: Lead | None
    verdict: Verdict | None
    language: str | None = None  # The one that the asker prefers, if a model wrote in it.


class Report:
    def __init__(self, dossier: Dossier, written: Written) -> None:
        self._dossier = dossier
        self._sections = written.sections
        self._verdict = written.verdict
        self._has_lead = written.lead is not None
        self._lead = written.lead or Lead()
        self._headings = headings_for(dossier.task.question, written.language)
        self._setter = Setter()
        self.references = self._setter.references
        self.disagreements = self._disagreements()
        self.cut = self._lead.cut + sum(each.cut for each in self._sections.values())

    def document(self, notes: Sequence[str], closing: str) -> Document:
        task, headings, lead = self._dossier.task, self._headings, self._lead
        blocks = [Heading(headings.answer), *self._answer(), *map(note, notes)]
        blocks += [*self._findings(), *self._disagreeing()]
        blocks += self._setter.listed(headings.risks, lead.risks)
        blocks += self._setter.listed(headings.actions, lead.actions, numbered=True)
        blocks += self._setter.listed(headings.missing, self._missing())
        sources = self._sources()
        facts = (
            str(datetime.now(UTC).date()),
            f"{task.effort_name} research",
            f"{count(len(self._dossier.pages), 'page')} read",
            f"{count(len(sources), 'source')} cited",
        )
        return Document(
            title=shorten(task.question, _TITLE_CHARS),
            subtitle=" · ".join(facts),
            blocks=tuple(blocks),
            sources=sources,
            sources_heading=headings.sources,
            closing=closing,
            language=headings.code,
        )

    def _answer(self) -> Iterator[Block]:
        findings = self._dossier.findings
        if self._verdict:
            yield from self._judged(self._verdict)
        elif not findings:
            yield Paragraph((statement(_NOTHING),), "lead")
        elif self._lead.answer:
            yield from self._setter.prose(self._lead.answer, lead=True)
        else:
            yield Paragraph((statement(_NO_ANSWER if self._has_lead else _BRIEF),))
            yield from self._setter.quotes([each.cited[0] for each in findings[:_CLOSEST]])

    def _judged(self, verdict: Verdict) -> Iterator[Block]:
        yield Paragraph(
            (statement(bold(LABELS[verdict.verdict]), ": ", verdict.claim.text),), "lead"
        )
        documents = [each.excerpt.origin for each in verdict.quoted if each.excerpt.origin]
        for remark in remarks(verdict):
            words = remark.replace("The documents", "The sources")
            yield Paragraph((statement(words, drew_on=documents),))
        sides = {"For": verdict.supporting, "Against": verdict.opposing, "": verdict.closest}
        for side, sentences in sides.items():
            if side and verdict.supporting and verdict.opposing:
                yield Paragraph((statement(bold(side)),))
            yield from self._setter.quotes(sentences)

    def _findings(self) -> list[Block]:
        shown = set(self.references.numbers) if not self._lead.answer else set()
        blocks: list[Block] = []
        for title, statements in self._groups():
            if rest := [each for each in statements if each.text or not shown >= {*each.cited}]:
                blocks += [Heading(title, 2), *self._setter.prose(rest)]
        if earlier := self._dossier.earlier:
            dated = zip(as_found(earlier), (each.found_on for each in earlier), strict=True)
            items = tuple((self._setter.said(each, f"Found on {day}: "),) for each, day in dated)
            blocks += [Heading("From earlier research", 2), Bullets(items)]
        return [Heading(self._headings.findings), *blocks] if blocks else []

    def _groups(self) -> Iterator[tuple[str, Sequence[Statement]]]:
        """By aspect. With no plan the first is the whole question, and is split by origin."""
        for number, section in self._sections.items():
            aspect, findings = self._dossier.aspects[number], self._dossier.about(number)
            if number or aspect.perspective or any(each.text for each in section.statements):
                yield aspect.title, section.statements
                continue
            yield "In the team's documents", as_found([f for f in findings if not f.public])
            yield "On the web", as_found([f for f in findings if f.public and f.round == 1])
            yield "Found by following those sources", as_found([f for f in findings if f.round > 1])

    def _disagreements(self) -> list[Pair]:
        findings = (*self._dossier.findings, *self._dossier.earlier)
        pairs = evident([sentence for each in findings for sentence in each.cited])
        pairs += [pair for each in self._sections.values() for pair in each.conflicts]
        return distinct([*pairs, *self._lead.conflicts])[:_MOST_DISAGREEMENTS]

    def _disagreeing(self) -> list[Block]:
        def side(sentence: Sentence) -> Statement:
            excerpt = sentence.excerpt
            name = shorten(excerpt.title or excerpt.source, 80)
            return Statement(f"“{one_line(sentence.text)}” ({name})", (sentence,))

        rows = tuple(
            tuple((self._setter.said(side(s)),) for s in pair) for pair in self.disagreements
        )
        table = Table(("One source says", "Another says"), rows)
        return [Heading(self._headings.disagreements), table] if rows else []

    def _missing(self) -> list[Statement]:
        dossier = self._dossier
        named = [
            ": ".join(filter(None, (a.title, " ".join(a.questions)))) for a in dossier.unanswered
        ]
        return [*map(Statement, named), *self._lead.missing] if dossier.findings else []

    def _sources(self) -> tuple[Source, ...]:
        """Ranked by how credible each is, and how much rests on it."""
        excerpts = {each.excerpt.source: each.excerpt for each in self.references.numbers}
        assessed = {name: self._dossier.credibility(each) for name, each in excerpts.items()}
        quotes = Counter(each.excerpt.source for each in self.references.numbers)
        described = {
            name: f"credibility {each.level}: {each.reason}{self._copies(name)}"
            for name, each in assessed.items()
        }
        listed = sources_of(self.references, described)
        return tuple(
            sorted(listed, key=lambda s: (-WEIGHTS[assessed[s.name].level], -quotes[s.name]))
        )

    def _copies(self, url: str) -> str:
        copies = [each for each, page in self._dossier.pages.items() if page.copy_of == url]
        sites = ", ".join(list(dict.fromkeys(map(site_of, copies)))[:_COPIES_NAMED])
        return f" · {count(len(copies), 'copy', 'copies')} at {sites}, counted once" * bool(copies)
