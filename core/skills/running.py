"""Running a skill. It is a request like any other, with the rights of whoever makes it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from core.chat.request import Request, Result
from core.errors import Problem
from core.skills.desk import Desk, Errand
from core.skills.quotes import refuse_quotes
from core.skills.recipe import LINE_CHARS, Recipe, Step, filled
from core.skills.records import Skill, find
from core.store.database import Connection
from core.text.plain import one_line

_LINK = re.compile(r"https?://\S+")
_FILE = re.compile(r"\b(?:pdf|docx|markdown)\b|\bword (?=file|document)", re.IGNORECASE)


async def run_by_name(desk: Desk, request: Request, *, name: str, arguments: str = "") -> Result:
    skill = await find(request.db, request.channel, name, drafts=False)
    return await run(desk, request, skill, arguments_from(skill, arguments))


async def run(desk: Desk, request: Request, skill: Skill, arguments: Mapping[str, str]) -> Result:
    await refuse_quotes(desk.library, request, skill)
    if set(skill.recipe.parameters) - set(arguments):
        raise _needs(skill)
    given = ", ".join(arguments.values())
    errand = Errand(
        title=f"{skill.name}: {given}" if given else skill.name,
        steps=tuple(Step(filled(s.task, arguments), s.agent) for s in steps_of(skill.recipe)),
        note=f"Used the skill {skill.label}.",
        may_run_code=not skill.recipe.imported,
    )
    started = await desk.start(request, errand)
    await request.db.execute(
        "INSERT INTO skill_runs VALUES (%s, %s, true)", [int(str(started.fields["run"])), skill.id]
    )
    return _naming(skill, started)


def steps_of(recipe: Recipe) -> list[Step]:
    """With the links among its sources to read, and a file as its output asks."""
    steps = list(recipe.steps)
    readers = (at for at, step in enumerate(steps) if step.agent in ("research", "web"))
    at = next(readers, 0)
    links = [link for link in _LINK.findall(" ".join(recipe.sources)) if link not in steps[at].task]
    if steps[at].agent in ("research", "web", ""):
        steps[at] = replace(steps[at], task=" ".join([steps[at].task, *links]))
    file = _FILE.search(recipe.output)
    if file and not any(_FILE.search(step.task) for step in steps):
        steps.append(Step(f"export it as {file[0].strip()}", "artifacts"))
    return steps


def arguments_from(skill: Skill, written: str) -> dict[str, str]:
    """From `subject=Neon region=EU`, or from values in order with commas between them."""
    names, written = skill.recipe.parameters, one_line(written)
    before, *named = re.split(rf"(?:^|,? )({'|'.join(names) or '(?!)'})=", written)
    if named and not before:
        given = dict(zip(named[::2], named[1::2], strict=True))
    else:
        values = written.split(",") if len(names) > 1 else [written] * bool(written)
        given = dict(zip(names, values, strict=True)) if len(values) == len(names) else {"": ""}
    arguments = {name: value.strip(' "“”') for name, value in given.items()}
    if set(arguments) != set(names) or not all(
        0 < len(v) <= LINE_CHARS for v in arguments.values()
    ):
        raise _needs(skill)
    return arguments


def _needs(skill: Skill) -> Problem:
    form = " ".join(f"{name}=…" for name in skill.recipe.parameters)
    takes = f"{form}, each of up to {LINE_CHARS} characters" if form else "no arguments"
    remedy = f"Write it as: skills run {skill.name} {form}".strip()
    return Problem("bad_usage", f"The skill {skill.name} takes {takes}.", remedy)


def _naming(skill: Skill, result: Result) -> Result:
    fields = {**result.fields, "skill": skill.name, "version": skill.version}
    return replace(result, fields=fields, final=result.final and partial(_final, skill, result))


async def _final(skill: Skill, started: Result, db: Connection) -> Result:
    assert started.final
    return _naming(skill, await started.final(db))
