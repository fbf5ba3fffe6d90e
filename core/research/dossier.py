"""What a report is written from: the best findings, from no more sources than its effort allows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from core.research.coverage import unanswered
from core.research.credibility import WEIGHTS, Assessor
from core.research.desk import Assignment, assignment_of
from core.research.findings import Finding, findings_of
from core.research.notebook import Agenda, Aspect, Notebook, Visited
from core.runs.run import Run
from core.text.terms import words

_MOST_EARLIER = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Dossier:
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
