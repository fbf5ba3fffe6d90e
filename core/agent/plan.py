"""What was asked, the steps that it takes, and the work that each comes to. All are stored formats."""

import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from core.base.chat.layout.tidy import words
from core.base.chat.message import Message, say
from core.base.chat.outbox import revise
from core.base.errors import Problem
from core.base.outside.exports import Source, Statement, statement
from core.base.runs.engine import blank
from core.base.runs.records import outbox_key, show_progress, typed
from core.base.runs.run import Run, abandon
from core.base.store.database import Connection, first
from core.base.text.plain import shorten
from core.features.answers.records import REMOVED
from core.knowledge.evidence.sources import Citation
from core.knowledge.provenance import Kind, Loss, draw_on, memory_ids

GRAPH = "agent"
MOST_STEPS = 6
GIVEN_PLAN = "skill:plan"  # The key under which a run finds the router's steps, or a skill's.

WORK = Kind("agent")  # By the run's id, and after a space the key of the message that shows it.
SUMMARY = "summary"  # The key of the message that lists the steps at the end.
ERASED = "erased"  # The key under which an open run finds that it was withdrawn.

# partial: there is a result, with something missing. empty: it looked, and found nothing.
# stopped: a person said no, or a step that it needs gave nothing.
Status = Literal["done", "partial", "empty", "stopped", "failed", "waiting"]

_EARLIER_CHARS = 600
_POINTS_BACK = re.compile(
    r"\b(?:it|them|those|these|(?:this|that)(?=\W*$| (?:to|as|against|with|into|in|up|for)\b)"
    r"|(?:the|an?|your) (?:summary|results?|answer|findings|report|output|file|pdf|verdict))\b"
    r"|^\w+ (?:against|as|to) ",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Asked:
    """A run's input."""

    text: str
    earlier: tuple[str, ...] = ()  # The same person's requests in this thread, oldest first.
    thread: str | None = None
    since: str = ""  # From when on to read the channel, in ISO form.
    has_documents: bool = False
    has_card: bool = False
    files: str = ""  # The names of the documents that came with it.
    images: int = 0
    may_run_code: bool = True  # An imported skill may not.
    is_query: bool = False  # A button showed the text, and it is searched for as it stands.

    @property
    def words(self) -> str:
        """All that may choose an agent, a tool, a recipient, an address or a web query."""
        return "\n".join((*self.earlier, self.text))

    def before(self, request: str) -> str:
        """For a model, which is to know the earlier requests and not to repeat them."""
        earlier = (f"Earlier, and done: {shorten(each, _EARLIER_CHARS)}" for each in self.earlier)
        return "\n".join([*earlier, request])

    @property
    def topic(self) -> str:
        """The latest earlier request that names its subject."""
        return next((each for each in reversed(self.earlier) if not points_back(each)), "")

    def require_code_allowed(self) -> None:
        if not self.may_run_code:
            cause = "An imported skill runs no code."
            raise Problem("not_allowed", cause, "Ask for the program in a message of your own.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    n: int  # Counts from 1.
    agent: str
    task: str  # Written from `Asked.words` alone, so it may go to a search engine.
    needs: tuple[int, ...] = ()  # Earlier steps, with all that they need in turn.
    web: bool = False  # The person asked for the web, for this step.
    refers_back: bool | None = None  # To what the thread last showed. A skill's step does not say.
    effort: str = ""  # For research, where it is not the usual one.


@dataclass(frozen=True, slots=True)
class Requested:
    id: str
    tool: str
    status: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """Stored as JSON. It may hold the words of documents and pages, so it is only ever data."""

    status: Status = "done"
    message: Message | None = None
    prose: tuple[Statement, ...] = ()  # For later steps, and for `answer`.
    sources: tuple[Source, ...] = ()
    remark: str = ""  # For `answer`, where there is no prose.
    documents: tuple[int, ...] = ()  # All that it drew on. It is erased with any of them.
    memories: tuple[str, ...] = ()  # The same, by their sources.
    artifact: int | None = None
    approvals: tuple[Requested, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)  # Further ones for --json.
    notes: tuple[str, ...] = ()
    error: tuple[str, str, str] | None = None
    fault: str = ""  # The check that it failed, where another try might pass.

    @property
    def usable(self) -> bool:
        return self.status in ("done", "partial")

    @property
    def entries(self) -> tuple[int, ...]:
        return tuple(sorted({*self.documents, *memory_ids(self.memories)}))

    @property
    def text(self) -> str:
        lines = (
            f"{words(each.text)} {''.join(f'[{n}]' for n in each.cites)}".strip()
            for each in self.prose
        )
        return "\n".join(lines) or self.remark

    @property
    def citations(self) -> list[Citation]:
        found = (Citation(q.n, s.name, q.where, q.quote) for s in self.sources for q in s.quotes)
        return sorted(found, key=lambda citation: citation.n)


def asked_of(run: Run) -> Asked:
    return typed(Asked, run.input)


async def plan_of(run: Run) -> list[Step]:
    return await run.load("plan", list[Step]) or []


def with_theirs(earlier: Sequence[Step], needs: Iterable[int]) -> tuple[int, ...]:
    """Only earlier steps count, so no plan has a loop."""
    wanted = set(needs)
    return tuple(sorted({n for s in earlier if s.n in wanted for n in (s.n, *s.needs)}))


def points_back(words: str) -> bool:
    """For words that no model has read, such as a skill's."""
    return bool(_POINTS_BACK.search(words))


def failed(problem: Problem, fault: str = "") -> Work:
    error = (problem.code, problem.cause, problem.remedy)
    return Work(status="failed", error=error, remark=problem.cause, fault=fault)


def work_key(n: int) -> str:
    return f"work:{n}"


async def work_of(run: Run, n: int) -> Work:
    return await run.load(work_key(n), Work) or SOURCE_GONE


def joined(works: Iterable[Work]) -> Work:
    """Their prose in one, with the citations numbered through."""
    whole = Work()
    for work in works:
        offset = max((each.n for each in whole.citations), default=0)
        prose = [replace(s, cites=tuple(n + offset for n in s.cites)) for s in work.prose]
        sources = [
            replace(source, quotes=tuple(replace(q, n=q.n + offset) for q in source.quotes))
            for source in work.sources
        ]
        whole = Work(
            prose=(*whole.prose, *prose),
            sources=(*whole.sources, *sources),
            documents=tuple(sorted({*whole.documents, *work.documents})),
            memories=(*whole.memories, *work.memories),
            artifact=work.artifact or whole.artifact,
        )
    return whole


def cited_by(prose: Sequence[Statement], sources: Iterable[Source]) -> tuple[Source, ...]:
    numbers = {n for each in prose for n in each.cites}
    cut = (replace(s, quotes=tuple(q for q in s.quotes if q.n in numbers)) for s in sources)
    return tuple(source for source in cut if source.quotes and not source.removed)


@asynccontextmanager
async def unless_removed(run: Run, *works: Work) -> AsyncIterator[list[Work]]:
    """Store or post them inside. A removal has then either replaced them here, or finds them."""
    if not any(work.entries for work in works):
        yield list(works)
        return
    async with run.transaction() as db:
        kept = []
        for work in works:
            this = WORK(f"{run.id} {work.message.key if work.message else ''}")
            kept.append(SOURCE_GONE if await draw_on(db, run.channel, this, work.entries) else work)
        yield kept


async def withdraw(db: Connection, loss: Loss) -> bool:
    """All that the run holds goes, and it stops."""
    number, _, message_key = loss.key.partition(" ")
    run_id = int(number)
    query = "UPDATE runs SET result = NULL WHERE id = %s AND graph = %s RETURNING ended_at"
    if not (run := await first(db, query, [run_id, GRAPH])):
        return False
    await revise(db, loss.channel_id, message_key, say(REMOVED))
    if run["ended_at"]:
        await blank(db, [run_id], "Withdrawn")
        return True
    for table in ("run_events", "run_messages"):
        await db.execute(f"DELETE FROM {table} WHERE run_id = %s", [run_id])
    # The rest goes as it winds up, which also withdraws the requests that wait for approval.
    await db.execute("DELETE FROM run_data WHERE run_id = %s AND key LIKE 'work:%%'", [run_id])
    await db.execute(
        "INSERT INTO run_data VALUES (%s, %s, 'true') ON CONFLICT DO NOTHING", [run_id, ERASED]
    )
    await abandon(db, run_id)
    return True


async def withdraw_request(db: Connection, loss: Loss) -> bool:
    """Its progress message and its summary show these words too."""
    if not await withdraw(db, loss):
        return False
    await db.execute(
        "UPDATE runs SET title = 'Withdrawn', input = '{}', progress_blocks = '[]' WHERE id = %s",
        [int(loss.key)],
    )
    await show_progress(db, int(loss.key))
    await revise(db, loss.channel_id, outbox_key(int(loss.key), SUMMARY), None)
    return True


def fields_of(works: Sequence[Work], status: str) -> dict[str, object]:
    spoken = (w if w.prose else replace(w, prose=(statement(w.remark),)) for w in works)
    whole = joined(spoken)
    return {
        **{name: value for work in works for name, value in work.fields.items()},
        **({"artifact": str(whole.artifact)} if whole.artifact else {}),
        "answer": whole.text.strip(),
        "citations": whole.citations,
        "status": status,
        "approvals": [each for work in works for each in work.approvals],
    }


SOURCE_GONE = failed(
    Problem(
        "source_changed",
        "A document or a memory that I had read was removed or replaced.",
        "Ask again.",
    )
)
