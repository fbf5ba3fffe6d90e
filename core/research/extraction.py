"""Findings from an aspect's web passages. The same call proposes the next queries, so it must never
see a document."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Literal

from pydantic import Field

from core.evidence.sources import Evidence, Excerpt, Sentence
from core.models.chat import Tier
from core.research.desk import Desk, State, assignment_of
from core.research.findings import Finding, keep
from core.research.model import Model
from core.research.notebook import Agenda, Notebook
from core.research.passages import within
from core.research.planning import asking
from core.research.queries import following_queries
from core.research.shapes import Reply
from core.research.statements import HOW_TO_STATE, Checker, Draft
from core.research.topicality import quote_on_topic
from core.runs.run import Run
from core.text.plain import count, shorten
from core.text.terms import terms

_INSTRUCTIONS = f"""
State up to 5 findings that help to answer the question for this aspect, those against it too, each
from one source. Give none if no sentence helps. {HOW_TO_STATE}
In "queries", give up to 2 short web searches for what is still open.
"""
_CONFIDENCE = {"high": 0.9, "medium": 0.7, "low": 0.4}
_MOST_SENTENCES = 3
_LEAST_SHARED_TERMS = 2
_FIRST_ROUNDS_SHARE = 0.75  # Of a brief's sources. The rest is for what they lead to.
_QUOTES_FOLLOWED = 3


class Found(Draft):
    confidence: Literal["high", "medium", "low"] = "medium"


class Extraction(Reply):
    findings: list[Found] = Field(default=[], max_length=8)
    queries: list[str] = Field(default=[], max_length=4)


async def extract(desk: Desk, run: Run, state: State) -> None:
    task, notebook, model = assignment_of(run), Notebook(run), Model(desk, run)
    round, number = state["round"], state["aspect"]
    agenda = await notebook.agenda(round)
    aspect, wanted = agenda.aspects[number], asking(task, agenda.wishes)
    passages = (await notebook.reading(round)).passages[number]
    evidence = Evidence.of(*within(passages, task.effort.passage_chars))
    await run.progress(f"Round {round}: taking notes…")
    material = (
        f"{evidence.listing()}\n\n{wanted}\nAspect: {aspect.title} {' '.join(aspect.questions)}"
    )
    if reply := await model.ask(Extraction, _INSTRUCTIONS, material, Tier.FAST):
        topic = agenda.wanted(number, task.topic)
        findings = [
            each
            for found in reply.findings
            for each in checked(found, evidence, wanted, topic, aspect=number, round=round)
        ]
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


def checked(
    found: Found, evidence: Evidence, question: str, topic: str, *, aspect: int, round: int
) -> Iterator[Finding]:
    """A claim that fails is dropped. Its sentences stay, if they are on the topic."""
    picked = evidence.pick(found.sentences)[:_MOST_SENTENCES]
    for _, run in groupby(picked, key=lambda sentence: sentence.excerpt.source):
        cited = tuple(run)
        alone = found.model_copy(update={"sentences": range(1, len(cited) + 1)})
        claim = Checker(Evidence(cited), question).fact(alone)
        confidence = _CONFIDENCE[found.confidence if claim else "low"]
        if not claim:
            cited = tuple(each for each in cited if _bears_on(topic, each.text))
        if cited:
            text = claim.text if claim else ""
            yield Finding(
                aspect=aspect, round=round, cited=cited, confidence=confidence, claim=text
            )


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
    return filter(None, (quote_on_topic(page, [*own, topic], wanted) for page in pages.values()))


def _confidence(round: int, place: int) -> float:
    """No model has read it, so at best it is medium. It falls with each place and each round."""
    return _CONFIDENCE["medium"] / (1 + (place + 2 * (round - 1)) / 8)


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
