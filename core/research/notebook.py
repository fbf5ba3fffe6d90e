"""What a run writes down as it goes.

Entries go by round, and a step reads only those of steps before it. So a step that is repeated
after a crash builds the same prompt, and gets the reply that was already paid for.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from core.evidence.sources import Excerpt
from core.research.copies import Sketch
from core.runs.run import Run


@dataclass(frozen=True, slots=True, kw_only=True)
class Aspect:
    title: str
    questions: tuple[str, ...] = ()
    perspective: str = ""  # Empty when it is in the asker's own words.


@dataclass(frozen=True, slots=True, kw_only=True)
class Agenda:
    """What one round looks for. An aspect's number is its place, and stays the same."""

    aspects: tuple[Aspect, ...]  # By priority.
    queries: Mapping[int, Sequence[str]]
    wishes: tuple[str, ...] = ()  # What the asker added to the question.

    def wanted(self, number: int, topic: str) -> str:
        """The words that a passage is ranked by."""
        aspect = self.aspects[number]
        planned = [topic, *aspect.questions] if aspect.perspective else []
        return " ".join([*self.queries.get(number, ()), *planned]) or topic


@dataclass(frozen=True, slots=True, kw_only=True)
class Visited:
    title: str
    sketch: Sketch
    copy_of: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """What one round read."""

    passages: Mapping[int, Sequence[Excerpt]] = field(default_factory=dict)  # Best first.
    pages: Mapping[str, Visited] = field(default_factory=dict)  # The new ones, by address.


@dataclass(frozen=True, slots=True)
class Note:
    text: str
    partial: bool = True  # Something that was asked for is missing from the report.


def shared_out(queries: Mapping[int, Sequence[str]], most: int) -> dict[int, list[str]]:
    """Each aspect gets its first query before any gets its second."""
    turns = zip_longest(*([(aspect, q) for q in each] for aspect, each in queries.items()))
    kept: dict[int, list[str]] = {}
    for aspect, query in [pair for turn in turns for pair in turn if pair][:most]:
        kept.setdefault(aspect, []).append(query)
    return kept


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

    async def set_reading(self, round: int, reading: Reading) -> None:
        await self._run.save(f"reading:{round:03}", reading)

    async def reading(self, round: int) -> Reading:
        return await self._run.load(f"reading:{round:03}", Reading) or Reading()

    async def readings(self, through: int | None = None) -> list[Reading]:
        return list((await self._run.load_all("reading:", Reading)).values())[:through]

    async def set_leads(self, round: int, aspect: int, queries: Sequence[str]) -> None:
        await self._run.save(f"leads:{round:03}:{aspect}", queries)

    async def leads(self, round: int, aspect: int) -> list[str] | None:
        """The next queries that were proposed. None until the aspect's passages have been read."""
        return await self._run.load(f"leads:{round:03}:{aspect}", list[str])

    async def note(self, text: str, *, partial: bool = True) -> None:
        key = hashlib.sha256(text.encode()).hexdigest()[:16]
        await self._run.save(f"note:{key}", Note(text, partial))

    async def notes(self) -> list[Note]:
        return list((await self._run.load_all("note:", Note)).values())
