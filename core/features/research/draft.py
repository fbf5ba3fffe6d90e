"""The reviewed plan is the outline. Its sections are written side by side with the lead."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from pydantic import Field

from core.base.models.chat import Tier
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.sentences import Sentence
from core.base.text.terms import words
from core.features.answers.claims import Claim
from core.features.answers.evidence import Gathered
from core.features.answers.verdicts import Finding as Verdict
from core.features.answers.verdicts import judge, unjudged
from core.features.research.credibility import WEIGHTS, Assessor
from core.features.research.notebook import (
    Agenda,
    Aspect,
    Assignment,
    Finding,
    Notebook,
    ResearchState,
    Visited,
    assignment_of,
    findings_of,
    unanswered,
)
from core.features.research.plan import asking
from core.features.research.statements import (
    HOW_TO_STATE,
    CheckedStatement,
    Checker,
    DraftStatement,
    Model,
    Reply,
)
from core.knowledge.evidence.relate import Relation, relate, relate_plainly
from core.knowledge.evidence.sources import Evidence
from core.knowledge.memory.preferences import style_for

_MOST_EARLIER = 2

Pair = tuple[Sentence, Sentence]

_SETTING = """
Here OURS and THEIRS are the same lines, which one report quotes, and neither is newer. Give only
"conflicts", for lines of two different sources that cannot both be true, and each such pair once.
"""
_SECTION = f"""
Write this section of a report as 2 to 6 statements that read as one paragraph, the main point
first. Merge what sources agree on, and keep their caveats. {HOW_TO_STATE}
"""
_LEAD = f"""
Write the lead of a report. "answer": 1 to 3 statements that answer the question directly, or none
if the sentences do not. "risks": up to 3 risks or limits that they state. {HOW_TO_STATE}
"actions": up to 3 next steps for the asker. "missing": up to 2 things that the sentences leave
open.
"""

_CLOSEST = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Dossier:
    """What a report is written from: the best findings, from as many sources as it may cite."""

    task: Assignment
    aspects: Sequence[Aspect]
    unanswered: Sequence[Aspect]
    wishes: Sequence[str]
    findings: Sequence[Finding]  # This run's own, best first.
    earlier: Sequence[Finding]  # They add to a run's own, and never stand in for them.
    pages: Mapping[str, Visited]  # All that were read.
    credibility: Assessor

    def about(self, aspect: int) -> list[Finding]:
        return [each for each in self.findings if each.aspect == aspect]


class SectionDraft(Reply):
    statements: list[DraftStatement] = Field(max_length=8)


class LeadDraft(Reply):
    answer: list[DraftStatement] = Field(max_length=4)
    risks: list[DraftStatement] = Field(default=[], max_length=4)
    actions: list[str] = Field(default=[], max_length=4)
    missing: list[str] = Field(default=[], max_length=4)


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportSection:
    statements: tuple[CheckedStatement, ...]
    conflicts: tuple[Pair, ...] = ()  # Only a run that an earlier release began has any.
    cut: int = 0  # Sentences that failed the checker.


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    answer: tuple[CheckedStatement, ...] = ()
    risks: tuple[CheckedStatement, ...] = ()
    actions: tuple[CheckedStatement, ...] = ()
    missing: tuple[CheckedStatement, ...] = ()
    conflicts: tuple[Pair, ...] = ()
    cut: int = 0


async def outline(services: Services, run: Run, state: ResearchState) -> ResearchState:
    """After a single round an aspect has so few findings that they are its section as they are."""
    dossier = await dossier_of(run)
    await run.progress("Writing…")
    worth_a_call = dossier.task.effort.levels > 1 and await Model(services, run).usable()
    long = [number for number in range(len(dossier.aspects)) if len(dossier.about(number)) > 1]
    last = "judge_claim" if dossier.task.is_claim else "write_lead"
    return {"aspects": long if worth_a_call else [], "next": last}


async def write_section(services: Services, run: Run, state: ResearchState) -> None:
    dossier, number, model = await dossier_of(run), state["aspect"], Model(services, run)
    aspect, wanted = dossier.aspects[number], asking(dossier.task, dossier.wishes)
    evidence = _evidence_of(dossier, (s for each in dossier.about(number) for s in each.cited))
    material = f"{evidence.listing()}\n\n{wanted}\nSection: {aspect.title}"
    instructions = await _as_preferred(run, _SECTION)
    if not (draft := await model.ask(SectionDraft, instructions, material, Tier.DEFAULT)):
        await model.note_failure(f"“{aspect.title}” lists its findings, as it was not written up.")
        return
    checker = await Checker(evidence, wanted).read(model, draft)
    section = ReportSection(
        statements=checker.passed(draft.statements) or as_found(dossier.about(number)),
        cut=checker.cut,
    )
    await run.save(f"written:section:{number}", section)
    await run.verdict(f"{checker.cut} cut by the checker")


async def write_lead(services: Services, run: Run, state: ResearchState) -> None:
    dossier, model = await dossier_of(run), Model(services, run)
    if not dossier.findings:
        return
    turns = zip_longest(*map(dossier.about, range(len(dossier.aspects))), dossier.earlier)
    evidence = _evidence_of(
        dossier, (s for turn in turns for each in turn if each for s in each.cited)
    )
    wanted = asking(dossier.task, dossier.wishes)
    instructions = await _as_preferred(run, _LEAD)
    draft = await model.ask(
        LeadDraft, instructions, f"{evidence.listing()}\n\n{wanted}", Tier.DEFAULT
    )
    if not draft:
        await model.note_failure("The best findings stand in for an answer, as none was written.")
        return
    checker = await Checker(evidence, wanted).read(model, draft)
    lead = Lead(
        answer=checker.passed(draft.answer),
        risks=checker.passed(draft.risks),
        actions=checker.passed(draft.actions),
        missing=checker.passed(draft.missing),
        conflicts=await _judged_apart(services, run, evidence.sentences),
        cut=checker.cut,
    )
    await run.save("written:lead", lead)
    await run.verdict(f"{checker.cut} cut by the checker")


async def judge_claim(services: Services, run: Run, state: ResearchState) -> None:
    """For a claim, a verdict takes the place of the lead. It is reached as `verify` does it."""
    dossier, model = await dossier_of(run), Model(services, run)
    if not dossier.findings:
        return
    claim, gathered = Claim(dossier.task.question), _gathered(dossier)
    if verdict := await model.attempt(lambda: judge(services.models, run.payer, claim, gathered)):
        await run.save("written:verdict", verdict)
        await run.verdict(verdict.verdict)
    await model.note_failure("The closest quotes are shown without a verdict.")


async def dossier_of(run: Run) -> Dossier:
    task, notebook, credibility = assignment_of(run), Notebook(run), await Assessor.of(run)
    agenda = [Agenda(aspects=(), queries={}), *await notebook.agendas()][-1]
    everything = await findings_of(run)
    found = _distinct(
        sorted(
            everything,
            key=lambda f: (bool(f.found_on), -f.confidence * WEIGHTS[credibility(f.source).level]),
        )
    )
    own = [each for each in found if not each.found_on]
    read = {each.source.source for each in own}
    earlier = [each for each in found if each.source.source not in read][:_MOST_EARLIER]
    return Dossier(
        task=task,
        aspects=agenda.aspects,
        unanswered=[agenda.aspects[n] for n in unanswered(agenda.aspects, everything)],
        wishes=agenda.wishes,
        findings=_from_best_sources(own, task.effort.sources - len(earlier)),
        earlier=earlier if own else (),
        pages={url: page for each in await notebook.readings() for url, page in each.pages.items()},
        credibility=credibility,
    )


async def sections_of(run: Run, dossier: Dossier) -> dict[int, ReportSection]:
    """One for each aspect that has findings, whether or not it was written up."""
    written = await run.load_all("written:section:", ReportSection)
    return {
        number: written.get(f"written:section:{number}")
        or ReportSection(statements=as_found(findings))
        for number in range(len(dossier.aspects))
        if (findings := dossier.about(number))
    }


async def verdict_of(run: Run, dossier: Dossier) -> Verdict:
    judged = await run.load("written:verdict", Verdict)
    return judged or unjudged(Claim(dossier.task.question), _gathered(dossier).closest)


def as_found(findings: Sequence[Finding]) -> tuple[CheckedStatement, ...]:
    return tuple(CheckedStatement(finding.claim, finding.cited) for finding in findings)


def _evidence_of(dossier: Dossier, best_first: Iterable[Sentence]) -> Evidence:
    """As many as one call may read, with those of one passage together."""
    kept = Evidence(tuple(dict.fromkeys(best_first))).within(dossier.task.effort.passage_chars)
    passages = list(dict.fromkeys(each.excerpt for each in kept.sentences))
    return Evidence(
        tuple(sorted(kept.sentences, key=lambda s: (passages.index(s.excerpt), s.start)))
    )


async def _as_preferred(run: Run, instructions: str) -> str:
    async with run.transaction() as db:
        return instructions + await style_for(db, run.channel, run.person)


def _gathered(dossier: Dossier) -> Gathered:
    return Gathered(
        evidence=_evidence_of(dossier, (s for each in dossier.findings for s in each.cited)),
        closest=tuple(each.cited[0] for each in dossier.findings[:_CLOSEST]),
        documents_searched=0,
        notes=(),
    )


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """A sentence that several sites repeat is one finding."""
    firsts: dict[tuple[str, ...], Finding] = {}
    for finding in findings:
        firsts.setdefault(tuple(words(finding.quoted)), finding)
    return list(firsts.values())


def _from_best_sources(findings: Sequence[Finding], most: int) -> list[Finding]:
    """The aspects take turns, so that none is crowded out."""
    aspects = sorted({each.aspect for each in findings})
    turns = zip_longest(*([each for each in findings if each.aspect == a] for a in aspects))
    sources = list(dict.fromkeys(each.source.source for turn in turns for each in turn if each))
    return [each for each in findings if each.source.source in sources[:most]]


# Sources that disagree.


def evident(sentences: Sequence[Sentence]) -> list[Pair]:
    """The same statement with another figure. Each meets only those before it, and so meets once."""
    return [
        (pair.ours, pair.theirs)
        for at, sentence in enumerate(sentences)
        for pair in relate_plainly([s for s in sentences[:at] if _apart(s, sentence)], [sentence])
        if pair.relation is Relation.CONFLICTS
    ]


def distinct_pairs(pairs: Iterable[Pair]) -> list[Pair]:
    return list({frozenset(pair): pair for pair in pairs}.values())


async def _judged_apart(
    services: Services, run: Run, lines: Sequence[Sentence]
) -> tuple[Pair, ...]:
    if len({each.excerpt.source for each in lines}) < 2:
        return ()
    model = Model(services, run)
    pairs = await model.attempt(
        lambda: relate(services.models, run.payer, lines, lines, setting=_SETTING)
    )
    await model.note_failure("Sources were compared by their figures alone.", partial=False)
    conflicts = ((p.ours, p.theirs) for p in pairs or () if p.relation is Relation.CONFLICTS)
    return tuple(pair for pair in conflicts if _apart(*pair))


def _apart(one: Sentence, other: Sentence) -> bool:
    return one.excerpt.source != other.excerpt.source
