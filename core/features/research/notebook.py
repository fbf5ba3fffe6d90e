"""What a run of research is asked to do, and what it writes down as it goes.

Entries go by round, and a step reads only those of steps before it. So a step that is repeated
after a crash builds the same prompt, and gets the reply that was already paid for.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.runs.records import typed
from core.base.runs.run import Run
from core.base.store.database import Stored, rows
from core.base.text.sentences import Excerpt, Sentence
from core.base.text.terms import terms
from core.features.artifacts.artifacts import Output
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND
from core.knowledge.provenance import Kind, draw_on

RESEARCH = Kind("research")  # What a run found and drafted, by its id, and its result.

_KEPT_FOR_DAYS = 180
_MOST_CANDIDATES = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Effort:
    """How far a run goes."""

    queries: int  # In each round, over all aspects.
    aspects: int
    pages: int  # The new ones of a round.
    rounds: int  # A reply from the asker adds one.
    reading_chars: int  # What the model reads of the first round. Of a later one, half as much.
    writing_chars: int  # What the writer reads.
    sources: int  # The most that a report cites.
    words: int  # About how long a report is.
    skimmed_chars: int  # A passage is picked by this much of it, and written from whole.


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignment:
    """A run's input, and so a stored format. All of it may reach a search engine."""

    question: str
    effort_name: str
    is_claim: bool = False  # Then the answer is a verdict.
    card_title: str = ""
    card_text: str = ""
    thread: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # From a person or a feed, never from a model.
    output: Output | None = None

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.effort_name]

    @property
    def topic(self) -> str:
        """The question, with the card that its "this" or "it" may stand for."""
        return " ".join(dict.fromkeys(filter(None, (self.question, self.card_title))))


def assignment_of(run: Run) -> Assignment:
    return typed(Assignment, run.input)


class ResearchState(TypedDict, total=False):
    """What is checkpointed. Text is in the notebook and in the table of findings."""

    replans: int
    round: int
    steers_heard: int
    aspect: int  # A run that 0.3.0 or an earlier release paused reads each one by itself.
    next: str


# The entries of the notebook.


@dataclass(frozen=True, slots=True, kw_only=True)
class Aspect:
    title: str
    questions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Agenda:
    """What one round looks for. An aspect's number is its place, and stays the same."""

    aspects: tuple[Aspect, ...]  # By priority.
    queries: Mapping[int, Sequence[str]]
    wishes: tuple[str, ...] = ()  # What the asker added to the question.
    recent: bool = False  # The question is about how things stand today.

    def wanted(self, number: int, topic: str) -> str:
        """The words that a passage is ranked by."""
        return " ".join([*self.queries.get(number, ()), *self.aspects[number].questions, topic])


@dataclass(frozen=True, slots=True)
class Sketch:
    """The lowest hashes: a sample that two texts draw alike, and small enough to store."""

    runs: tuple[int, ...]
    numbers: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Visited:
    title: str
    sketch: Sketch
    copy_of: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class PagesRead:
    """What one round read."""

    passages: Mapping[int, Sequence[Excerpt]] = field(default_factory=dict)  # Best first.
    pages: Mapping[str, Visited] = field(default_factory=dict)  # The new ones, by address.
    rest: Sequence[Excerpt] = ()  # The other passages of short pages, should one be picked.


@dataclass(frozen=True, slots=True)
class Caveat:
    text: str
    partial: bool = True  # Something that was asked for is missing from the report.


class Notebook:
    def __init__(self, run: Run) -> None:
        self._run = run

    async def set_agenda(self, round: int, agenda: Agenda) -> None:
        await self._run.save(f"agenda:{round:03}", agenda)

    async def agendas(self, through: int | None = None) -> list[Agenda]:
        return list((await self._run.load_all("agenda:", Agenda)).values())[:through]

    async def agenda(self, round: int) -> Agenda:
        return (await self.agendas(round))[-1]

    async def asked(self, through: int) -> list[str]:
        agendas = await self.agendas(through)
        return [query for each in agendas for queries in each.queries.values() for query in queries]

    async def set_reading(self, round: int, reading: PagesRead) -> None:
        await self._run.save(f"reading:{round:03}", reading)

    async def reading(self, round: int) -> PagesRead:
        return await self._run.load(f"reading:{round:03}", PagesRead) or PagesRead()

    async def readings(self, through: int | None = None) -> list[PagesRead]:
        return list((await self._run.load_all("reading:", PagesRead)).values())[:through]

    async def note(self, text: str, *, partial: bool = True) -> None:
        key = hashlib.sha256(text.encode()).hexdigest()[:16]
        await self._run.save(f"note:{key}", Caveat(text, partial))

    async def notes(self) -> list[Caveat]:
        return list((await self._run.load_all("note:", Caveat)).values())


# Findings have a table of their own, where later runs find them too.


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A stored format. One that quotes a document is deleted with that document."""

    aspect: int
    round: int
    cited: tuple[Sentence, ...]  # All from one source, each with a snapshot of its passage.
    confidence: float  # From 0 to 1, by its place among those that were picked with it.
    found_on: str = ""  # Set when it comes from an earlier run.

    @property
    def source(self) -> Excerpt:
        return self.cited[0].excerpt

    @property
    def quoted(self) -> str:
        return " ".join(sentence.text for sentence in self.cited)

    @property
    def public(self) -> bool:
        """Only then may a call that writes web queries see it."""
        return self.source.origin is None


async def keep(run: Run, batch: str, findings: Sequence[Finding]) -> None:
    if not findings:
        return
    async with run.transaction() as db:
        documents = {each.source.origin for each in findings if each.source.origin}
        gone = await draw_on(db, run.channel, RESEARCH(run.id), documents)
        await db.cursor().executemany(
            """
            INSERT INTO findings (run_id, batch, position, channel_id, document_id, finding, terms)
            SELECT %(run)s, %(batch)s, %(position)s, %(channel)s, %(document)s, %(finding)s, %(terms)s
            WHERE %(document)s::bigint IS NULL
                OR EXISTS (SELECT FROM documents WHERE id = %(document)s FOR KEY SHARE)
            ON CONFLICT DO NOTHING
            """,
            [
                {"run": run.id, "batch": batch, "position": position, "channel": run.channel.id}
                | {"document": each.source.origin, "finding": _FINDING.dump(each)}
                | {"terms": _terms(each)}
                for position, each in enumerate(findings)
                if each.source.origin not in gone
            ],
        )


async def findings_of(run: Run) -> list[Finding]:
    async with run.transaction() as db:
        query = "SELECT finding FROM findings WHERE run_id = %s ORDER BY batch, position"
        return [_FINDING.load(row["finding"]) for row in await rows(db, query, [run.id])]


async def earlier_findings(run: Run, question: str, least_share: float) -> list[Finding]:
    """The channel's own, with at least this share of the question's terms. Closest first."""
    wanted = sorted(set(terms(question)))
    async with run.transaction() as db:
        await db.execute(
            "DELETE FROM findings WHERE channel_id = %s AND found_on < current_date - %s",
            [run.channel.id, _KEPT_FOR_DAYS],
        )
        found = await rows(
            db,
            """
            SELECT finding, found_on FROM findings,
                LATERAL (SELECT count(*) FROM unnest(terms) term WHERE term = ANY (%(terms)s)) shared
            WHERE channel_id = %(channel)s AND run_id <> %(run)s AND terms && %(terms)s::text[]
                AND shared.count >= %(least)s
                AND (document_id IS NULL OR EXISTS (
                    SELECT FROM entries WHERE id = document_id AND shelf_id = ANY (%(shelves)s)))
            ORDER BY shared.count DESC, run_id DESC, batch, position LIMIT %(most)s
            """,
            {"channel": run.channel.id, "run": run.id, "terms": wanted, "most": _MOST_CANDIDATES}
            | {"least": max(2, least_share * len(wanted))}
            | {"shelves": await visible(db, run.channel.audience, SHELF_KIND)},
        )
    return [replace(_FINDING.load(row["finding"]), found_on=str(row["found_on"])) for row in found]


_FINDING = Stored(Finding)


def _terms(finding: Finding) -> list[str]:
    # A reused finding must not be found again under the day of its reuse.
    text = "" if finding.found_on else f"{finding.source.title} {finding.quoted}"
    return sorted(set(terms(text)))


async def _erase(erasure: Erasure) -> Sequence[str]:
    """For `forget me`: they show what the person asked."""
    await erasure.run(f"DELETE FROM findings WHERE run_id IN (SELECT id FROM runs WHERE {THEIRS})")
    return ()


ERASER = Eraser(erase=_erase)

EFFORTS = {
    "quick": Effort(
        queries=2,
        aspects=2,
        pages=10,
        rounds=1,
        reading_chars=9000,
        writing_chars=6000,
        sources=8,
        words=300,
        skimmed_chars=1500,
    ),
    "thorough": Effort(
        queries=6,
        aspects=3,
        pages=40,
        rounds=2,
        reading_chars=26_000,
        writing_chars=60_000,
        sources=24,
        words=1200,
        skimmed_chars=320,
    ),
    "deep": Effort(
        queries=8,
        aspects=5,
        pages=40,
        rounds=3,
        reading_chars=26_000,
        writing_chars=60_000,
        sources=30,
        words=1500,
        skimmed_chars=320,
    ),
}
