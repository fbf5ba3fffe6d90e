"""The chat model as research uses it: when it fails, the step goes on without it and says so."""

from collections.abc import Awaitable, Callable
from datetime import date
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from core.base.errors import Problem
from core.base.models.chat import Shape, Tier
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.plain import shorten
from core.features.research.notebook import Notebook
from core.knowledge.evidence.checker import has_mark, invention, without_marks
from core.knowledge.evidence.sources import Evidence
from core.knowledge.evidence.writing import Checked, Draft, check_all

T = TypeVar("T")

PURPOSE = "research"

# These are faults of one reply. After any other, the next call would most likely fail too.
_PASSING = ("model_bad_reply", "model_declined", "model_cut_off", "model_context")
_GIVEN_UP = "model:given_up"


def _lean(schema: dict[str, Any]) -> None:
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
        part.pop("default", None)


class Reply(BaseModel):
    # The schema is part of every prompt, and its titles and defaults tell a model nothing.
    model_config = ConfigDict(json_schema_extra=_lean)


class Model:
    def __init__(self, services: Services, run: Run) -> None:
        self._models = services.models
        self._run = run
        self.today: date = services.clock().date()
        self.problem: Problem | None = None  # Why the last call gave nothing, if it was made.

    @property
    def down(self) -> bool:
        return bool(self.problem and self.problem.code not in (*_PASSING, "over_budget"))

    async def usable(self) -> bool:
        return self._models.available and not await self._run.load(_GIVEN_UP, bool)

    async def ask(
        self, shape: type[Shape], instructions: str, material: str, tier: Tier
    ) -> Shape | None:
        return await self.attempt(lambda: self._call(shape, instructions, material, tier))

    async def read(
        self, shape: type[Shape], instructions: str, evidence: Evidence, ending: str, tier: Tier
    ) -> tuple[Shape, Evidence] | None:
        """With as much of the evidence as the model had room for. `ending` follows it."""

        async def within(room: int) -> tuple[Shape, Evidence]:
            room, size = max(room - len(ending), room // 4), len(evidence.listing())
            bare = sum(len(each.text) for each in evidence.sentences)
            shown = evidence if size <= room else evidence.within(room * bare // size)
            material = f"{shown.listing()}\n\n{ending}"
            return await self._call(shape, instructions, material, tier), shown

        return await self.attempt(lambda: self._models.fitted(tier, within))

    async def attempt(self, call: Callable[[], Awaitable[T]]) -> T | None:
        self.problem = None
        if not await self.usable():
            return None
        try:
            return await call()
        except Problem as problem:
            self.problem = problem
        await self._run.trace("model failure", cause=self.problem.cause)
        if self.problem.code == "over_budget":
            await self.give_up((await self._run.budget()).note)
        return None

    async def check(self, draft: Draft) -> Checked:
        return (await check_all(self._models, self._run.payer, [draft]))[0]

    async def give_up(self, why: str) -> None:
        """Do not wait for it again in this run."""
        await self._run.save(_GIVEN_UP, True)
        await Notebook(self._run).note(why)

    async def note_failure(self, consequence: str, *, partial: bool = True) -> None:
        if self.problem and self.problem.code != "over_budget":
            await Notebook(self._run).note(f"{consequence} {self.problem.cause}", partial=partial)

    async def _call(
        self, shape: type[Shape], instructions: str, material: str, tier: Tier
    ) -> Shape:
        return await self._models.ask(
            shape,
            instructions=instructions,
            material=f"Today is {self.today}.\n\n{material}",
            tier=tier,
            payer=self._run.payer,
            purpose=PURPOSE,
        )


def heading(text: str, known: str, limit_chars: int = 120) -> str:
    """Or a question. Empty if it brings a figure, an address or a quote of its own."""
    line, _ = without_marks(shorten(text, limit_chars))
    return "" if has_mark(line) or invention(line, known) else line
