"""The chat model as research uses it: when it fails, the step goes on without it and says so."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from core.errors import Problem
from core.models.chat import Tier
from core.models.reading import Shape
from core.research.desk import Desk
from core.research.notebook import Notebook
from core.runs.run import Run

T = TypeVar("T")

PURPOSE = "research"

# These are faults of one reply. After any other, the next call would most likely fail too.
_PASSING = ("model_bad_reply", "model_declined", "model_cut_off", "model_context")
_GIVEN_UP = "model:given_up"


class Model:
    def __init__(self, desk: Desk, run: Run) -> None:
        self._models = desk.models
        self._run = run
        self.problem: Problem | None = None  # Why the last call gave nothing, if it was made.

    @property
    def down(self) -> bool:
        return bool(self.problem and self.problem.code not in _PASSING)

    async def usable(self) -> bool:
        return self._models.available and not await self._run.load(_GIVEN_UP, bool)

    async def ask(
        self, shape: type[Shape], instructions: str, material: str, tier: Tier
    ) -> Shape | None:
        return await self.attempt(
            lambda: self._models.ask(
                shape,
                instructions=instructions,
                material=material,
                tier=tier,
                payer=self._run.payer,
                purpose=PURPOSE,
            )
        )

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

    async def give_up(self, why: str) -> None:
        """Do not wait for it again in this run."""
        await self._run.save(_GIVEN_UP, True)
        await Notebook(self._run).note(why)

    async def note_failure(self, consequence: str, *, partial: bool = True) -> None:
        if self.problem and self.problem.code != "over_budget":
            await Notebook(self._run).note(f"{consequence} {self.problem.cause}", partial=partial)
