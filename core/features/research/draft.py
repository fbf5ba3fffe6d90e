"""Writing a report. One call sees all the findings in their context, and concludes last."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from core.base.models.chat import Tier
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.sentences import Excerpt, Sentence
from core.base.text.terms import language_of, words
from core.features.answers.claims import Claim
from core.features.answers.verdicts import Finding as Verdict
from core.features.answers.verdicts import judge, unjudged
from core.features.research.model import Model
from core.features.research.notebook import (
    Assignment,
    Finding,
    Notebook,
    ResearchState,
    Visited,
    assignment_of,
    findings_of,
)
from core.features.research.plan import asking, searched_for
from core.features.research.searches import units_in
from core.features.research.writeup import HOW_TO_WRITE_UP, Pair, Setter, WriteUp, check, set_out
from core.knowledge.evidence.relate import Relation, relate, relate_plainly
from core.knowledge.evidence.sources import Evidence
from core.knowledge.memory.preferences import preferences_of

# What may hold a document's words is saved under "written:", and goes when one is removed.
WRITTEN, _CONFLICTS, _VERDICT = "written:report", "written:conflicts", "written:verdict"

_INSTRUCTIONS = f"""
Write a research report for a colleague who has to decide or act on it, and who will read nothing
else. It has about {{words}} words, and more if the question needs a complete list.
Settle first what an expert would tell them, and let that give the sections, in the order of the
question: never let what the sources happen to cover set the outline. The first section is the very
thing that was asked for: the options side by side, the effect and its size, the list of what changes,
or the setup itself. Every part of the question gets a full answer, with the reasons: explain how a
thing works or why results differ wherever that helps to decide.
Use all that the sources have on the question. For a study, say what kind it is, how large and about
whom, give its key figures, absolute ones above all, and say what they mean. For software, give the
exact names, versions, defaults and remedies, and show the code or configuration that is needed.
Give each point the room that it has in the decision. A source that bears on it only indirectly gets
a sentence at the most, and one that is beside the point is left out, however few that leaves.
Where things are compared, or many are alike in form, give a table. End with what to do: for each
kind of case if the advice differs, or as steps in the order in which they must be done, with how to
tell that it worked.
If the question is about the present, go by the newest sources, give their dates, and say that there
may be something newer. Where an older source is outdated, give what holds now.
You may have only parts of a page. A search marked "(in vain)" brought nothing new that helps.
{HOW_TO_WRITE_UP}"""
_SETTING = """
Here OURS and THEIRS are the same lines, which one report draws on, and neither is newer. Give only
"conflicts", for lines of two different sources that cannot both be true, and each such pair once.
A later version that changes something, or a study of other people or doses, is no conflict.
"""
_MOST_EARLIER = 2
_MOST_CONFLICTS = 3
_CLOSEST = 3
_COMPARED_CHARS = 8000  # Both sides hold them, so they are paid for twice.


@dataclass(frozen=True, slots=True, kw_only=True)
class Dossier:
    """What a report is written from: the best findings, from as many sources as it may cite."""

    task: Assignment
    findings: Sequence[Finding]  # Best first, and those of earlier runs last.
    pages: Mapping[str, Visited]  # All that were read.
    passages: Sequence[Excerpt]  # Of those pages, picked or not.

    @property
    def closest(self) -> tuple[Sentence, ...]:
        return tuple(each.cited[0] for each in self.findings[:_CLOSEST])

    @property
    def picked(self) -> Evidence:
        return Evidence(tuple(unit for each in self.findings for unit in each.cited))

    @property
    def evidence(self) -> Evidence:
        """The findings and, as far as there is room, their whole passages and then their pages."""
        picked = self.picked.within(self.task.effort.writing_chars).sentences
        room = self.task.effort.writing_chars - _length(picked)
        passages: dict[Excerpt, list[Sentence]] = {}
        for unit in picked:
            passages.setdefault(unit.excerpt, []).append(unit)
        sources = list(dict.fromkeys(each.source for each in passages))
        of_pages = [each for source in sources for each in self.passages if each.source == source]
        for passage in dict.fromkeys([*passages, *of_pages]):
            own = passages.get(passage, [])
            # A document's section may run over pages, and only its picked units know theirs.
            whole = own if passage.origin else units_in(passage)
            if (more := _length(whole) - _length(own)) <= room:
                passages[passage], room = whole, room - more
        together = sorted(passages, key=lambda each: (sources.index(each.source), each.part))
        return Evidence(tuple(unit for each in together for unit in passages[each]))


async def outline(services: Services, run: Run, state: ResearchState) -> ResearchState:
    """What is to be written: a report, a verdict, or only that nothing was found."""
    if not (dossier := await dossier_of(run)).findings:
        return {"next": "publish"}
    await run.progress("Writing…")
    return {"next": "judge_claim" if dossier.task.is_claim else "write"}


async def write(services: Services, run: Run, state: ResearchState) -> None:
    dossier, notebook, model = await dossier_of(run), Notebook(run), Model(services, run)
    async with run.transaction() as db:
        preferences = await preferences_of(db, run.channel, run.person)
    wanted, tried = asking(dossier.task, (await notebook.agendas())[-1].wishes), await _tried(run)
    instructions = _INSTRUCTIONS.format(words=dossier.task.effort.words) + preferences.instructions
    ending = f"{tried}\n{wanted}"
    if not (
        read := await model.read(WriteUp, instructions, dossier.evidence, ending, Tier.STRATEGIC)
    ):
        await model.note_failure("The report could not be written.")
        return
    await run.progress("Checking the report against its sources…")
    draft, shown = read
    cited = shown.pick(n for part in chain(*draft.groups) for n in part.cites)
    checked, _ = await asyncio.gather(
        check(model, draft, shown, wanted, tried), _compare(services, run, dossier, Evidence(cited))
    )
    setter = Setter(preferences.language or language_of(dossier.task.question), shown, wanted)
    written = set_out(draft, checked, setter, conflicts=await conflicts_of(run, dossier))
    for note in checked.notes:
        await notebook.note(note, partial=False)
    if written:
        await run.save(WRITTEN, written)
    else:
        await notebook.note("Nothing that the model wrote was borne out.", partial=False)
    await run.verdict(f"{checked.dropped} cut by the check")


async def judge_claim(services: Services, run: Run, state: ResearchState) -> None:
    """For a claim, a verdict takes the place of the report. It is reached as `verify` does it."""
    dossier, model = await dossier_of(run), Model(services, run)
    claim, evidence = Claim(dossier.task.question), dossier.evidence
    if verdict := await model.attempt(lambda: judge(services.models, run.payer, claim, evidence)):
        await run.save(_VERDICT, verdict)
        await run.verdict(verdict.verdict)
    await model.note_failure("The closest quotes are shown without a verdict.")


async def dossier_of(run: Run) -> Dossier:
    task, readings = assignment_of(run), await Notebook(run).readings()
    # A sentence that several sites repeat is one finding.
    firsts: dict[tuple[str, ...], Finding] = {}
    for each in sorted(await findings_of(run), key=lambda f: (bool(f.found_on), -f.confidence)):
        firsts.setdefault(tuple(words(each.quoted)), each)
    own = [each for each in firsts.values() if not each.found_on]
    sources = list(dict.fromkeys(each.source.source for each in own))
    # They add to a run's own, and never stand in for them.
    earlier = [each for each in firsts.values() if own and each.source.source not in sources]
    earlier = earlier[:_MOST_EARLIER]
    best = sources[: task.effort.sources - len(earlier)]
    return Dossier(
        task=task,
        findings=[*(each for each in own if each.source.source in best), *earlier],
        pages={url: page for each in readings for url, page in each.pages.items()},
        passages=[p for each in readings for p in chain(*each.passages.values(), each.rest)],
    )


async def verdict_of(run: Run, dossier: Dossier) -> Verdict:
    judged = await run.load(_VERDICT, Verdict)
    return judged or unjudged(Claim(dossier.task.question), dossier.closest)


async def conflicts_of(run: Run, dossier: Dossier) -> list[Pair]:
    """Where no model compared the sources, they are the same statement with another figure."""
    if (pairs := await run.load(_CONFLICTS, list[Pair])) is None:
        lines = dossier.picked.within(_COMPARED_CHARS).sentences
        pairs = [
            (pair.ours, pair.theirs)
            for at, line in enumerate(lines)
            for pair in relate_plainly(lines[:at], [line])
            if pair.relation is Relation.CONFLICTS
        ]
    apart = {frozenset(p): p for p in pairs if p[0].excerpt.source != p[1].excerpt.source}
    return list(apart.values())[:_MOST_CONFLICTS]


async def _compare(services: Services, run: Run, dossier: Dossier, cited: Evidence) -> None:
    """A quick run pays for the call only to judge the lines whose figures differ."""
    model, lines = Model(services, run), cited.within(_COMPARED_CHARS).sentences
    if (
        assignment_of(run).effort_name == "quick"
        or len({each.excerpt.source for each in lines}) < 2
    ):
        lines = tuple(dict.fromkeys(chain(*await conflicts_of(run, dossier))))
    if not lines:
        return
    pairs = await model.attempt(
        lambda: relate(services.models, run.payer, lines, lines, setting=_SETTING)
    )
    await model.note_failure("Sources were compared by their figures alone.", partial=False)
    if pairs is not None:
        conflicts = [(p.ours, p.theirs) for p in pairs if p.relation is Relation.CONFLICTS]
        await run.save(_CONFLICTS, conflicts)


async def _tried(run: Run) -> str:
    """So that the writer can tell what was not found from what was not looked for."""
    agendas, findings = await Notebook(run).agendas(), await findings_of(run)
    fruitful = {(each.round, each.aspect) for each in findings if each.public}
    queries = {
        query: (round, aspect) in fruitful
        for round, agenda in enumerate(agendas, start=1)
        for aspect, some in agenda.queries.items()
        for query in some
    }
    if not any(each.pages for each in await Notebook(run).readings()):
        return "No page of the web was read."
    return searched_for([q if helped else f"{q} (in vain)" for q, helped in queries.items()])


def _length(units: Iterable[Sentence]) -> int:
    return sum(each.end - each.start for each in units)
