"""Findings: from the pages of a round, from the documents, and from earlier runs.

The call that reads pages also proposes the next queries, so it must never see a document.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Literal

from pydantic import Field

from core.base.models.chat import Tier
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, Sentence
from core.base.text.terms import terms
from core.features.answers.evidence import Gathered, gather
from core.features.research.notebook import (
    Agenda,
    Finding,
    Notebook,
    ResearchState,
    assignment_of,
    earlier_findings,
    keep,
)
from core.features.research.plan import asking
from core.features.research.queries import NAME, following_queries
from core.features.research.searches import best_sentence, within
from core.features.research.statements import HOW_TO_STATE, DraftStatement, Model, Reply
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND
from core.knowledge.evidence.sources import Evidence
from core.knowledge.evidence.writing import Draft, Part

# Questions are full of these, and any text has a few.
_ANY_SUBJECT = frozenset(
    terms(
        """all best better both case enough good just like make many much need new one only other
        really same some thing use very way well work worth two three four five six seven eight
        nine ten hundred thousand million billion cause effect high increase low reduce risk"""
    )
)
_SHARE_IN_A_PAGE = 0.3
_LEAST_IN_A_PAGE, _ENOUGH_IN_A_PAGE = 2, 4
_LEAST_IN_A_QUOTE = 2

_WEB_INSTRUCTIONS = f"""
State up to 5 findings that help to answer the question for this aspect, those against it too, each
from one source. Give none if no sentence helps. {HOW_TO_STATE}
In "queries", give up to 2 short web searches for what is still open.
"""
_CONFIDENCE = {"high": 0.9, "medium": 0.7, "low": 0.4}
_MOST_SENTENCES = 3
_LEAST_SHARED_TERMS = 2
_FIRST_ROUNDS_SHARE = 0.75  # Of a brief's sources. The rest is for what they lead to.
_QUOTES_FOLLOWED = 3

_DOCUMENT_INSTRUCTIONS = f"""
These sentences are from the asker's own documents. State up to 5 findings that bear on the
question, each from one source and with the number of its aspect. Give none if no sentence does.
{HOW_TO_STATE}
"""
_QUOTE_CONFIDENCE = 0.7
_CLOSE_TO_THE_QUESTION = 0.6  # The share of its terms that an earlier finding must have.
_MOST_RECALLED = 10


class DraftFinding(DraftStatement):
    confidence: Literal["high", "medium", "low"] = "medium"


class Extraction(Reply):
    findings: list[DraftFinding] = Field(default=[], max_length=8)
    queries: list[str] = Field(default=[], max_length=4)


class FoundAtHome(DraftFinding):
    aspect: int = 1


class Notes(Reply):
    findings: list[FoundAtHome] = Field(default=[], max_length=8)


async def extract(services: Services, run: Run, state: ResearchState) -> None:
    task, notebook, model = assignment_of(run), Notebook(run), Model(services, run)
    round, number = state["round"], state["aspect"]
    agenda = await notebook.agenda(round)
    aspect, wanted = agenda.aspects[number], asking(task, agenda.wishes)
    passages = (await notebook.reading(round)).passages[number]
    evidence = Evidence.of(*within(passages, task.effort.passage_chars))
    await run.progress(f"Round {round}: taking notes…")
    material = (
        f"{evidence.listing()}\n\n{wanted}\nAspect: {aspect.title} {' '.join(aspect.questions)}"
    )
    if reply := await model.ask(Extraction, _WEB_INSTRUCTIONS, material, Tier.FAST):
        topic = agenda.wanted(number, task.topic)
        found = [(each, number) for each in reply.findings]
        findings = await _checked(model, found, evidence, wanted, topic, round)
        if findings or not reply.findings:
            await _write_down(run, round, number, findings, reply.queries)
            return
        unfounded = (
            f"The model's findings on “{aspect.title}” failed the checker, so it has quotes."
        )
        await notebook.note(unfounded, partial=False)
    await model.note_failure(
        f"“{aspect.title}” is missing the model's reading, and has only quotes."
    )
    await run.save(f"down:{round:03}:{number}", model.down)
    await quote_instead(run, round, number)


async def quote_instead(run: Run, round: int, number: int) -> None:
    """With no model, the best sentence of each of the best pages is the finding."""
    task, notebook = assignment_of(run), Notebook(run)
    agenda, readings = await notebook.agenda(round), await notebook.readings(through=round)
    share = _FIRST_ROUNDS_SHARE if round == 1 else 1 - _FIRST_ROUNDS_SHARE
    most = max(2, int(task.effort.sources * share) // max(1, len(agenda.queries)))
    quoted = [await run.load(f"quoted:{r:03}:{number}", list[str]) or [] for r in range(1, round)]
    passages = [p for p in readings[-1].passages[number] if all(p.source not in q for q in quoted)]
    best = list(islice(_best_quotes(passages, agenda, number, task.topic), most))
    await run.save(f"quoted:{round:03}:{number}", [each.excerpt.source for each in best])
    findings = [
        Finding(aspect=number, round=round, cited=(each,), confidence=_confidence(round, place))
        for place, each in enumerate(best)
    ]
    leads = following_queries(task.topic, best[:_QUOTES_FOLLOWED])
    await _write_down(run, round, number, findings, leads)


async def _checked(
    model: Model,
    found: Sequence[tuple[DraftFinding, int]],
    evidence: Evidence,
    question: str,
    topic: str,
    round: int,
) -> list[Finding]:
    """Each is `found` with its aspect. Of a claim that fails, the sentences on the topic stay."""
    by_source = [
        (draft, aspect, tuple(run))
        for draft, aspect in found
        for picked in [evidence.pick(draft.sentences)[:_MOST_SENTENCES]]
        for _, run in groupby(picked, key=lambda sentence: sentence.excerpt.source)
    ]
    drafts = [
        Draft([Part(text=draft.text, cites=[*range(1, len(cited) + 1)])], Evidence(cited), question)
        for draft, _, cited in by_source
    ]
    findings = []
    for (draft, aspect, cited), checked in zip(by_source, await model.check(drafts), strict=True):
        claim = checked.each[0].text
        confidence = _CONFIDENCE[draft.confidence if claim else "low"]
        if kept := tuple(each for each in cited if claim or _bears_on(topic, each.text)):
            findings.append(
                Finding(aspect=aspect, round=round, cited=kept, confidence=confidence, claim=claim)
            )
    return findings


def _bears_on(topic: str, text: str) -> bool:
    wanted = set(terms(topic))
    return len(wanted.intersection(terms(text))) >= min(_LEAST_SHARED_TERMS, len(wanted))


async def _write_down(
    run: Run, round: int, aspect: int, findings: Sequence[Finding], leads: Sequence[str]
) -> None:
    await keep(run, f"{round:03}:{aspect}", findings)
    await Notebook(run).set_leads(round, aspect, leads)
    listed = [
        {"finding": shorten(each.claim or each.quoted, 200), "source": each.source.source}
        | {"confidence": f"{each.confidence:.1f}"}
        for each in findings
    ]
    await run.trace("found", findings=listed)
    await run.verdict(count(len(findings), "finding"))


def _confidence(round: int, place: int) -> float:
    """No model has read it, so at best it is medium. It falls with each place and each round."""
    return _CONFIDENCE["medium"] / (1 + (place + 2 * (round - 1)) / 8)


# Neither of these steps writes a query, and neither puts a document's words in the trace.


async def read_documents(services: Services, run: Run, state: ResearchState) -> None:
    task, notebook, model = assignment_of(run), Notebook(run), Model(services, run)
    agenda = await notebook.agenda(1)
    if not (gathered := await _gather(services, run, agenda)):
        return
    for note in gathered.notes:
        await notebook.note(note, partial=False)
    evidence, wanted = gathered.evidence, asking(task, agenda.wishes)
    aspects = "\n".join(f"Aspect {n}: {each.title}" for n, each in enumerate(agenda.aspects, 1))
    material = f"{evidence.listing()}\n\n{wanted}\n{aspects}"
    if reply := await model.ask(Notes, _DOCUMENT_INSTRUCTIONS, material, Tier.FAST):
        planned = len(agenda.aspects)
        found = [(f, f.aspect - 1 if 0 < f.aspect <= planned else 0) for f in reply.findings]
        findings = await _checked(model, found, evidence, wanted, task.topic, round=1)
    else:
        await model.note_failure(
            "The documents are missing the model's reading, and are only quoted."
        )
        findings = [
            Finding(aspect=0, round=1, cited=(each,), confidence=_QUOTE_CONFIDENCE)
            for each in gathered.closest
        ]
    await keep(run, "000:documents", findings)
    await run.verdict(
        f"{count(len(findings), 'finding')} in {gathered.documents_searched} searched"
    )


async def recall(services: Services, run: Run, state: ResearchState) -> None:
    rules = await services.browser.rules(run.channel.id)
    earlier = await earlier_findings(run, assignment_of(run).topic, _CLOSE_TO_THE_QUESTION)
    allowed = [e for e in earlier if not e.public or (rules.on and rules.admits(e.source.source))]
    recalled = [replace(each, aspect=0, round=0) for each in allowed[:_MOST_RECALLED]]
    await keep(run, "earlier", recalled)
    await run.verdict(count(len(recalled), "earlier finding"))


async def _gather(services: Services, run: Run, agenda: Agenda) -> Gathered | None:
    questions = " ".join(question for each in agenda.aspects for question in each.questions)
    async with services.database.connection() as db:
        if not await visible(db, run.channel.audience, SHELF_KIND):
            return None
        topic = assignment_of(run).topic
        gathered = await gather(services, db, run.channel, topic, context=questions)
    return gathered if gathered.evidence.sentences else None


# With no model to read them, whether a page and its sentences are about the question at all.


def _best_quotes(
    passages: Iterable[Excerpt], agenda: Agenda, number: int, topic: str
) -> Iterator[Sentence]:
    pages: dict[str, list[Excerpt]] = {}
    for passage in passages:
        pages.setdefault(passage.source, []).append(passage)
    # With no plan, later queries are names picked out of quotes, and lead anywhere.
    aspect, planned = agenda.aspects[number], number or agenda.aspects[number].perspective
    own = [*aspect.questions, *agenda.queries.get(number, ())] if planned else agenda.wishes
    wanted = agenda.wanted(number, topic)
    return filter(None, (_quote_on_topic(page, [*own, topic], wanted) for page in pages.values()))


def _quote_on_topic(
    page: Sequence[Excerpt], topics: Sequence[str], searched_for: str
) -> Sentence | None:
    """The best sentence among one page's passages, if both are about any of the `topics`."""
    sentences = Evidence.of(*page).sentences
    title, asked = _telling(page[0].title.partition("(")[0]), set(terms(searched_for))
    if title and title <= asked:  # It is the very page that was asked for by name.
        return best_sentence(sentences, searched_for)
    has = title.union(*(terms(each.text) for each in page))
    for topic in topics:
        wanted = _telling(topic)
        if wanted and len(wanted & has) >= _needed(len(wanted)):
            # A sentence need not repeat what its page's title has said.
            least = min(_LEAST_IN_A_QUOTE - bool(wanted & title), len(wanted))
            close = [s for s in sentences if len(wanted.intersection(terms(s.text))) >= least]
            if best := best_sentence(close, topic):
                return best
    return best_sentence([each for each in sentences if _opens_with(asked, each)], searched_for)


def _telling(text: str) -> set[str]:
    every = set(terms(text))
    return every - _ANY_SUBJECT or every


def _needed(wanted: int) -> int:
    share = max(_LEAST_IN_A_PAGE, math.ceil(_SHARE_IN_A_PAGE * wanted))
    return min(share, _ENOUGH_IN_A_PAGE, wanted)


def _opens_with(asked: set[str], sentence: Sentence) -> bool:
    """Whether its subject is a name that was searched for. To mention one is not enough."""
    name = NAME.match(sentence.text)
    own = set(terms(name[0])) if name else set()
    return len(own) > 1 and own <= asked
