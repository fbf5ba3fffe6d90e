"""Checking sections against the rest, for as many tokens as it is given."""

import asyncio
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from core.base.chat.channels import Channel
from core.base.chat.message import footnote
from core.base.errors import Problem
from core.base.models.budgets import Payer, dollars
from core.base.models.chat import Tier
from core.base.models.server import TooLong
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.plain import count
from core.base.text.sentences import Sentence
from core.features.contradictions import records
from core.features.contradictions.batches import Transaction, batches_of, ties_of
from core.knowledge.documents.lines import document_lines
from core.knowledge.evidence.relate import CALL_CHARS, relate_among

PURPOSE = "docs check"
AT_ONCE = 6

_NEIGHBOUR_CHARS = 20_000  # What a short document is shown with.
_TIMES_SHOWN = 2.2  # The prompts' characters for each one of a section, with numbers and headings.
_CHARS_PER_TOKEN = 3.5
_INSTRUCTION_TOKENS = 500
_MOST_CHARS = 3_000_000  # Of sections. Looking up more takes longer than a run may work.


@dataclass(frozen=True, slots=True, kw_only=True)
class _Plan:
    wanted: set[int]  # passages
    batches: list[list[int]]
    marks: dict[int, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    services: Services
    channel: Channel
    tokens: float
    documents: Collection[int] = ()  # All of them unless given.
    run: Run | None = None  # None when nobody asked.

    @property
    def _transaction(self) -> Transaction:
        return self.run.transaction if self.run else self.services.database.transaction

    async def go(self) -> Problem | None:
        """One call's failure stops no other. It is given back, and its sections stay unchecked."""
        return await self.services.models.fitted(Tier.DEFAULT, self._within)

    async def _within(self, room: int) -> Problem | None:
        run, planning = self.run, partial(self._plan, min(room, CALL_CHARS))
        plan = await (run.memo(f"plan {room}", _Plan, planning) if run else planning())
        open_batches = Counter(id for batch in plan.batches for id in batch)
        turns, problems = asyncio.Semaphore(AT_ONCE), list[Problem]()
        whole = open_batches.total()

        async def mark(ids: Collection[int]) -> None:
            marks = [plan.marks[id] for id in ids if id in plan.wanted and not open_batches[id]]
            async with self._transaction() as db:
                await records.mark_checked(db, self.channel, marks, self.services.models.available)

        async def judge(batch: list[int]) -> None:
            judging = partial(self._judge, batch, plan)
            try:
                async with turns:
                    await (run.memo(str(batch), type(None), judging) if run else judging())
            except Problem as problem:
                problems.append(problem)
                return
            open_batches.subtract(batch)
            await mark(batch)
            if run:
                await run.progress(f"Comparing: {1 - open_batches.total() / whole:.0%}")

        await mark(plan.wanted)
        async with asyncio.TaskGroup() as group:
            for batch in plan.batches:
                group.create_task(judge(batch))
        if too_long := [each for each in problems if isinstance(each, TooLong)]:
            raise too_long[0]
        return problems[0] if problems else None

    async def _plan(self, call_chars: int) -> _Plan:
        by_model = self.services.models.available
        async with self._transaction() as db:
            sections = await records.sections_of(db, self.channel, by_model=by_model)
            await records.keep_marks_of(db, self.channel, sections)
        own = [s for s in sections if not self.documents or s.document_id in self.documents]
        due = [each for each in own if not each.checked]
        # Whoever names a document that has been checked wants a second look.
        due = due or (own if self.run and self.documents else [])
        affordable = (self.tokens * _CHARS_PER_TOKEN - call_chars) / _TIMES_SHOWN
        most = min(affordable, _MOST_CHARS) if by_model else _MOST_CHARS
        totals = accumulate(each.chars for each in due)
        wanted = [s for s, total in zip(due, totals, strict=True) if total <= most] or due[:1]
        shown = _TIMES_SHOWN * sum(each.chars for each in wanted) + _NEIGHBOUR_CHARS
        calls, call_chars = math.ceil(shown / call_chars), min(call_chars, int(shown))
        library = _TIMES_SHOWN * sum(each.chars for each in sections)
        if self.run and wanted:
            line = (
                f"Checking {f'{len(wanted):,} of ' * (wanted != due)}{count(len(due), 'section')}"
            )
            line += f"{self._cost(calls, min(calls * call_chars, library)) * by_model}."
            # The command line shows no blocks.
            await self.run.progress("Looking up…" if self.run.origin else line, [footnote(line)])
        if library > call_chars:
            ties = await ties_of(self.services, self._transaction, self.channel, sections, wanted)
            most_batches = calls if by_model else len(ties)
            batches = await batches_of(self._transaction, ties, most_batches, call_chars)
        else:  # Where all fits into one prompt, a look-up could only miss something.
            several = len({each.document_id for each in sections}) > 1
            batches = [[each.id for each in sections]] if wanted and several else []
        ids, batched = {each.id for each in wanted}, {id for batch in batches for id in batch}
        marks = {each.id: each.mark for each in sections if each.id in ids or each.id in batched}
        return _Plan(wanted=ids, batches=batches, marks=marks)

    def _cost(self, calls: int, chars: float) -> str:
        models = self.services.models
        tokens = int(round(chars / _CHARS_PER_TOKEN + calls * _INSTRUCTION_TOKENS, -2))
        price = models.prices.get(models.names.get(Tier.DEFAULT, ""))
        cost = f" ({dollars(tokens * price.input / 1e6)})" if price else ""
        return f" in at most {count(calls, 'model call')}, for about {tokens:,} tokens{cost}"

    async def _judge(self, batch: Sequence[int], plan: _Plan) -> None:
        async with self._transaction() as db:
            lines = await document_lines(db, batch)
        marks: dict[Sentence, str] = {
            line: plan.marks[id] for id in sorted(lines) for line in lines[id]
        }
        payer = self.run.payer if self.run else Payer(self.channel)
        for pair in await relate_among(self.services.models, payer, list(marks), purpose=PURPOSE):
            async with self._transaction() as db:
                await records.record(db, self.channel, pair, marks, told=self.run is not None)
