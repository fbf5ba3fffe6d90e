"""What an agent is given. An agent is a function from an `AgentJob` to `Work`.

It may raise Problem, and must be safe to repeat.
"""

from dataclasses import dataclass

from core.agent.plan import WORK, Asked, Step, Work, joined, plan_of, points_back
from core.agent.thread import conversation_of, under_discussion
from core.base.chat.message import say
from core.base.models.chat import Shape, Tier
from core.base.runs.run import Run
from core.base.services import Services
from core.knowledge.memory.preferences import style_for
from core.knowledge.provenance import draw_on, memory_ids

MOST_RETRIES = 2


class MustWait(Exception):
    """The step needs a person, and is called again when nothing else is left to do."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentJob:
    services: Services
    run: Run
    asked: Asked
    step: Step
    alone: bool  # It is the only step.
    handed: tuple[Work, ...]  # From the steps that it needs.
    attempt: int  # Counts from 0.
    advice: str  # What was wrong with the attempt before.
    may_wait: bool

    @property
    def task(self) -> str:
        """In the person's own words, where they are all about this step."""
        return self.asked.text if self.alone else self.step.task or self.asked.text

    @property
    def topic(self) -> str:
        """What "it" may stand for in a web query: the card's title, or an earlier request."""
        subject = self.run.subject
        return subject.title if subject and subject.kind == "card" else self.asked.topic

    async def title(self) -> str:
        """For what is made of `material`."""
        needs = self.step.needs
        named = (await plan_of(self.run))[needs[0] - 1].task if needs else ""
        title = named if named and not points_back(named) else self.topic or "Summary"
        return title[0].upper() + title[1:]

    async def style(self) -> str:
        """The person's preferences, for the instructions."""
        async with self.run.transaction() as db:
            return await style_for(db, self.run.channel, self.run.person)

    async def material(self) -> Work:
        """What "it" stands for: the earlier steps' results, or else the thread's latest."""
        back = points_back(self.task) if self.step.refers_back is None else self.step.refers_back
        if self.handed or not back:
            return joined(self.handed)
        async with conversation_of(self.run) as here:
            material = await under_discussion(here)
            await draw_on(here.db, here.channel, WORK(self.run.id), memory_ids(material.memories))
        return material

    async def ask_model(
        self,
        shape: type[Shape],
        instructions: str,
        material: str,
        tier: Tier = Tier.DEFAULT,
        images: tuple[str, ...] = (),
    ) -> Shape:
        again = f"\n\nTry {self.attempt} failed. {self.advice}" if self.attempt else ""
        return await self.services.models.ask(
            shape,
            instructions=instructions,
            material=material + again,
            tier=tier,
            payer=self.run.payer,
            purpose=self.step.agent,
            images=images,
        )

    async def ask_person(self, key: str, question: str) -> str | None:
        """None at the command line, where nobody can be asked."""
        if self.run.can_ask and not self.may_wait:
            raise MustWait
        answer = await self.run.ask(f"question:{self.step.n}:{key}", say(question))
        return answer.text if answer else None
