"""Making a draft of runs. Code does all of it, and a model may only word its description better."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from pydantic import BaseModel

from core.chat.scope import Channel
from core.errors import Problem
from core.evidence.checker import invention
from core.models.chat import ChatModels, Tier
from core.models.usage import Payer
from core.skills.history import Past
from core.skills.recipe import SLOT, WHEN_CHARS, Recipe, Step, checked
from core.skills.records import Skill, add_draft, free_name, take_turn
from core.skills.templates import Template, fixed_terms, in_common
from core.store.database import Connection, rows
from core.text.plain import one_line, shorten

_INSTRUCTIONS = """
These are the steps of a saved request. Words in {braces} change from one use to the next.
when: one sentence that says when to use it, beginning with "Use it". Add no facts or addresses.
"""
_MOST_CANDIDATES = 10
_SAME_KIND = 0.6  # The share of a known kind's terms.
_NAME_WORDS = 3
_NAME_CHARS = 40
_WEB, _DOCUMENTS = "the web", "this channel's documents"
_SOURCES = {"research": (_WEB, _DOCUMENTS), "web": (_WEB,), "documents": (_DOCUMENTS,)}
_OUTPUTS = {
    "research": "A report with checked quotes",
    "web": "A short answer with its sources",
    "documents": "An answer with quotes from the documents",
    "general": "A short answer",
    "tools": "The outcome of the action",
    "artifacts": "A file",
    "coding": "A program and what it printed",
}


@dataclass(frozen=True, slots=True)
class Kind:
    template: Template
    runs: Sequence[Past]  # The template's example is the first.

    @property
    def hashes(self) -> set[int]:
        return {zlib.crc32(term.encode()) for term in fixed_terms(self.template.text)}


class Polished(BaseModel):
    when: str


def kind_of(run: Past, earlier: Sequence[Past], times: int) -> Kind | None:
    """If, with this run, so many have the same steps and much the same words."""
    alike = [
        each
        for each in earlier
        if each.shape == run.shape and each.stands_alone and in_common([run.request, each.request])
    ]
    for others in combinations(alike[:_MOST_CANDIDATES], times - 1):
        if template := in_common([each.request for each in (run, *others)]):
            return Kind(template, (run, *others))
    return None


async def was_drafted(db: Connection, channel: Channel, kind: Kind) -> bool:
    query = "SELECT terms FROM skill_kinds WHERE channel_id = %s AND shape = %s"
    known = [row["terms"] for row in await rows(db, query, [channel.id, kind.runs[0].shape])]
    return any(len(kind.hashes & set(each)) >= _SAME_KIND * len(each) for each in known if each)


def recipe_of(kind: Kind) -> Recipe:
    template, done = kind.template, kind.runs[0].steps
    tasks = [template.applied_to(step.task) for step in done] if done[1:] else [template.text]
    sources = (source for step in done for source in _SOURCES.get(step.agent, ()))
    recipe = Recipe(
        when=shorten(f"When someone asks: {template.text}", WHEN_CHARS),
        steps=tuple(Step(task, step.agent) for task, step in zip(tasks, done, strict=True)),
        asked_as=template.text,
        sources=tuple(dict.fromkeys(sources)),
        output=_OUTPUTS.get(done[-1].agent, ""),
    )
    return checked(recipe)


async def draft(db: Connection, channel: Channel, kind: Kind, recipe: Recipe) -> Skill:
    await take_turn(db, channel.id)
    await db.execute(
        "INSERT INTO skill_kinds VALUES (%s, %s, %s)",
        [channel.id, kind.runs[0].shape, sorted(kind.hashes)],
    )
    name = await free_name(db, channel, name_for(kind.template.text))
    return await add_draft(db, channel, name, recipe, [run.author for run in kind.runs])


def name_for(template: str) -> str:
    written = re.findall(r"[^\W_]+", SLOT.sub(" ", template).lower())
    telling = list(dict.fromkeys(word for word in written if fixed_terms(word)))[:_NAME_WORDS]
    return "-".join([*telling, *["skill"] * (len(telling) < 2)])[:_NAME_CHARS].rstrip("-")


async def better_when(models: ChatModels, payer: Payer, recipe: Recipe) -> str:
    steps = "\n".join(step.task for step in recipe.steps)
    with suppress(Problem):  # As with no model: what code wrote will do.
        polished = await models.ask(
            Polished,
            instructions=_INSTRUCTIONS,
            material=steps,
            tier=Tier.FAST,
            payer=payer,
            purpose="skill",
        )
        when = one_line(polished.when)
        if 0 < len(when) <= WHEN_CHARS and not invention(when, steps):
            return when
    return recipe.when
