"""What a skill says. It is a stored format."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from core.errors import Problem
from core.text.plain import one_line, shorten

MOST_STEPS = 6
MOST_PARAMETERS = 5
MOST_SOURCES = 10
NAME_CHARS = 64
WHEN_CHARS = 1024
LINE_CHARS = 500
GUIDANCE_CHARS = 30_000

AGENTS = ("research", "web", "documents", "general", "tools", "artifacts", "coding")
# {results} is the tools' own, and stands for what earlier steps found.
SLOT = re.compile(r"\{(?!results\})([a-z][a-z0-9_]{0,19})\}")
BULLET = re.compile(r"\s*(?:\d{1,3}[.)]|[-*+•])\s+")

_TAGGED = re.compile(rf"(.+?) ?\[({'|'.join(AGENTS)})\]", re.IGNORECASE)
# `skills run` could not tell a skill of such a name from the command.
_RESERVED = ("run", "accept", "edit", "discard", "schedule", "export")


@dataclass(frozen=True, slots=True)
class Step:
    task: str
    agent: str = ""  # Without one, the words decide.

    def __str__(self) -> str:
        return f"{self.task} [{self.agent}]" if self.agent else self.task


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    when: str
    steps: tuple[Step, ...]
    asked_as: str = ""  # The wording of the requests that it is for, with their parameters.
    sources: tuple[str, ...] = ()
    output: str = ""
    guidance: str = ""  # The rest of an imported file. It never chooses an action or a query.
    imported: bool = False  # For good: no edit lets it run code.

    @property
    def parameters(self) -> tuple[str, ...]:
        return slots_in(" ".join([*(step.task for step in self.steps), *self.sources]))


def slots_in(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(SLOT.findall(template)))


def filled(template: str, arguments: Mapping[str, str]) -> str:
    return SLOT.sub(lambda slot: arguments[slot[1]], template)


def items_in(lines: Iterable[str]) -> tuple[str, ...]:
    """Without their numbers or bullets."""
    bare = (line[mark.end() :] if (mark := BULLET.match(line)) else line for line in lines)
    return tuple(filter(None, map(one_line, bare)))


def step_from(item: str) -> Step:
    tagged = _TAGGED.fullmatch(item)
    return Step(tagged[1], tagged[2].lower()) if tagged else Step(item)


def name_from(written: str) -> str:
    name = "-".join(re.findall(r"[^\W_]+", written.lower()))
    if not name or len(name) > NAME_CHARS or name in _RESERVED:
        raise Problem(
            "bad_skill",
            f"“{shorten(written, 80)}” cannot be a skill's name.",
            f"Use up to {NAME_CHARS} letters, digits and hyphens, as in compare-releases.",
        )
    return name


def checked(recipe: Recipe) -> Recipe:
    lines = [*(step.task for step in recipe.steps), *recipe.sources, recipe.output, recipe.asked_as]
    limits = {
        f"from 1 to {MOST_STEPS} steps": 0 < len(recipe.steps) <= MOST_STEPS,
        f"at most {MOST_PARAMETERS} parameters": len(recipe.parameters) <= MOST_PARAMETERS,
        f"at most {MOST_SOURCES} sources": len(recipe.sources) <= MOST_SOURCES,
        f"at most {LINE_CHARS} characters in a step, a source or its output": all(
            len(line) <= LINE_CHARS for line in lines
        ),
        f"a description of 1 to {WHEN_CHARS:,} characters": 0 < len(recipe.when) <= WHEN_CHARS,
        f"at most {GUIDANCE_CHARS:,} characters of guidance": len(recipe.guidance)
        <= GUIDANCE_CHARS,
    }
    for limit, holds in limits.items():
        if not holds:
            raise Problem("bad_skill", f"A skill has {limit}.", "Change that, and try again.")
    fits = set(slots_in(recipe.asked_as)) == set(recipe.parameters)
    return recipe if fits else replace(recipe, asked_as="")
