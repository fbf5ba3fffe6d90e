"""Skills, their versions, and who sees them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from core.base.chat.channels import Audience, Channel
from core.base.errors import Problem
from core.base.store.database import Connection, Stored, first, lock, one, rows
from core.base.text.plain import one_line, shorten
from core.base.text.terms import terms
from core.knowledge.access import Sharing
from core.knowledge.search.rank import rank

MOST_STEPS = 6
MOST_PARAMETERS = 5
MOST_SOURCES = 10
NAME_CHARS = 64
WHEN_CHARS = 1024
LINE_CHARS = 500
GUIDANCE_CHARS = 30_000
_ADVICE_CHARS = 2000

AGENTS = ("research", "web", "documents", "verify", "general", "tools", "artifacts", "coding")
# {results} is the tools' own, and stands for what earlier steps found.
SLOT = re.compile(r"\{(?!results\})([a-z][a-z0-9_]{0,19})\}")
BULLET = re.compile(r"\s*(?:\d{1,3}[.)]|[-*+•])\s+")

MOST_SKILLS = 100
_VERSIONS = f"""
    SELECT DISTINCT ON (skills.id) skills.id, channel_id, name, to_workspace, to_channels,
        v.id AS version_id, version, recipe, authors, accepted_at IS NOT NULL AS accepted,
        (SELECT count(*) FROM skill_runs WHERE skill_id = skills.id) AS uses,
        (SELECT count(*) FROM skill_runs WHERE skill_id = skills.id AND succeeded) AS successes
    FROM skills JOIN skill_versions v ON skill_id = skills.id
    WHERE {Audience.SEES}
        AND (accepted_at IS NOT NULL OR %(drafts)s AND channel_id = %(reader)s)
        AND skills.id = coalesce(%(skill)s::bigint, skills.id)
        AND v.id = coalesce(%(version_id)s::bigint, v.id)
        AND version = coalesce(%(version)s::integer, version)
    ORDER BY skills.id, version DESC
"""

_TAGGED = re.compile(rf"(.+?) ?\[({'|'.join(AGENTS)})\]", re.IGNORECASE)
# `skills run` could not tell a skill of such a name from the command.
_RESERVED = ("run", "accept", "edit", "discard", "schedule", "export")
_SAY_NOTHING = frozenset({"quick", "deep", "research"})  # Code puts these before a run's question.
_NAME_WORDS, _MADE_NAME_CHARS = 3, 40


@dataclass(frozen=True, slots=True)
class SkillStep:
    task: str
    agent: str = ""  # Without one, the words decide.

    def __str__(self) -> str:
        return f"{self.task} [{self.agent}]" if self.agent else self.task


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    """What a skill says. It is a stored format."""

    when: str
    steps: tuple[SkillStep, ...]
    asked_as: str = ""  # The wording of the requests that it is for, with their parameters.
    sources: tuple[str, ...] = ()
    output: str = ""
    guidance: str = ""  # The rest of an imported file. It never chooses an action or a query.
    imported: bool = False  # For good: no edit lets it run code.

    @property
    def advice(self) -> str:
        """For a model that answers a request like its own."""
        return shorten(" ".join([self.when, self.output, self.guidance]), _ADVICE_CHARS)

    @property
    def parameters(self) -> tuple[str, ...]:
        return slots_in(" ".join([*(step.task for step in self.steps), *self.sources]))


_RECIPE = Stored(Recipe)


@dataclass(frozen=True, slots=True, kw_only=True)
class Skill:
    """In one of its versions."""

    id: int
    channel_id: int
    name: str
    to_workspace: bool
    to_channels: list[int]
    version_id: int
    version: int
    recipe: Recipe
    authors: list[str]
    accepted: bool
    uses: int
    successes: int

    @property
    def sharing(self) -> Sharing:
        return Sharing(self.to_workspace, frozenset(self.to_channels))

    @property
    def label(self) -> str:
        return f"{self.name}, version {self.version}"

    @property
    def usage(self) -> str:
        return " ".join(["skills run", self.name, *(f"{n}=…" for n in self.recipe.parameters)])


def slots_in(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(SLOT.findall(template)))


def fixed_terms(template: str) -> set[str]:
    return set(terms(SLOT.sub(" ", template))) - _SAY_NOTHING


def filled(template: str, arguments: Mapping[str, str]) -> str:
    return SLOT.sub(lambda slot: arguments[slot[1]], template)


def items_in(lines: Iterable[str]) -> tuple[str, ...]:
    """Without their numbers or bullets."""
    bare = (line[mark.end() :] if (mark := BULLET.match(line)) else line for line in lines)
    return tuple(filter(None, map(one_line, bare)))


def step_from(item: str) -> SkillStep:
    tagged = _TAGGED.fullmatch(item)
    return SkillStep(tagged[1], tagged[2].lower()) if tagged else SkillStep(item)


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


def for_request(asked: str, steps: tuple[SkillStep, ...]) -> Recipe:
    when = shorten(f"When someone asks: {asked}", WHEN_CHARS)
    return checked(Recipe(when=when, steps=steps, asked_as=asked))


async def seen_in(
    db: Connection,
    channel: Channel,
    *,
    drafts: bool = False,
    skill: int | None = None,
    version: int | None = None,
    version_id: int | None = None,
) -> list[Skill]:
    """Each in its latest version, the channel's own first. Others' drafts are never seen."""
    wanted = {"drafts": drafts, "skill": skill, "version": version, "version_id": version_id}
    read = await rows(db, _VERSIONS, channel.audience.scope | wanted)
    found = (Skill(**{**row, "recipe": _RECIPE.load(row["recipe"])}) for row in read)
    return sorted(found, key=lambda each: (each.channel_id != channel.id, each.name))


async def find(
    db: Connection, channel: Channel, name: str, *, drafts: bool = True, version: int | None = None
) -> Skill:
    for skill in await seen_in(db, channel, drafts=drafts, version=version):
        if skill.name == name.lower():
            return skill
    if not drafts and name.lower() in await names_in(db, channel):
        cause = f"{name.lower()} is only a draft so far."
        raise Problem(
            "not_found", cause, f"A manager accepts it with: skills accept {name.lower()}"
        )
    what = f"skill “{shorten(name, NAME_CHARS)}”"
    cause = f"This channel has no {what}{f' in version {version}' if version else ''}."
    raise Problem("not_found", cause, "The command skills lists them, and their drafts.")


async def matching_skill(db: Connection, channel: Channel, text: str) -> Skill | None:
    """For an agent's context: the skill that has half of the request's terms, and two at least.

    Only its steps have been checked for quotes, so keep it from any call that writes web queries.
    """
    about = {f"{each.name} {each.recipe.when}": each for each in await seen_in(db, channel)}
    asked = fixed_terms(text)
    close = (each for each in about if len(asked & fixed_terms(each)) >= max(2, len(asked) / 2))
    return next((about[each.item] for each in rank(text, close, str)), None)


async def take_turn(db: Connection, channel_id: int) -> None:
    """One change to a channel's skills at a time, until the transaction ends."""
    await lock(db, "skills", channel_id)


async def names_in(db: Connection, channel: Channel) -> set[str]:
    return {skill.name for skill in await seen_in(db, channel, drafts=True)}


def _new_name(recipe: Recipe, taken: set[str]) -> str:
    written = re.findall(r"[^\W_]+", SLOT.sub(" ", recipe.asked_as).lower())
    telling = list(dict.fromkeys(filter(fixed_terms, written)))[:_NAME_WORDS]
    name = "-".join([*telling, *["skill"] * (len(telling) < 2)])[:_MADE_NAME_CHARS].rstrip("-")
    names = (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)


async def add_draft(
    db: Connection, channel: Channel, name: str, recipe: Recipe, authors: Collection[str]
) -> Skill:
    """Under a name that exists, it is the next version, and replaces any earlier draft.

    With no name, it is a new skill that is named for its request.
    """
    await take_turn(db, channel.id)
    name = name or _new_name(recipe, await names_in(db, channel))
    query = "SELECT id FROM skills WHERE channel_id = %s AND name = %s"
    if not (row := await first(db, query, [channel.id, name])):
        held = await one(db, "SELECT count(*) FROM skills WHERE channel_id = %s", [channel.id])
        if held["count"] >= MOST_SKILLS:
            cause = f"A channel has at most {MOST_SKILLS} skills."
            raise Problem("too_many", cause, "Make room with skills discard NAME.")
        query = "INSERT INTO skills (channel_id, name) VALUES (%s, %s) RETURNING id"
        row = await one(db, query, [channel.id, name])
    await drop_draft(db, row["id"])
    await db.execute(
        "INSERT INTO skill_versions (skill_id, version, recipe, authors)"
        " SELECT %(id)s, coalesce(max(version), 0) + 1, %(recipe)s, %(authors)s"
        " FROM skill_versions WHERE skill_id = %(id)s",
        {"id": row["id"], "recipe": _RECIPE.dump(recipe), "authors": sorted(set(authors))},
    )
    return await find(db, channel, name)


async def drop_draft(db: Connection, skill_id: int) -> None:
    query = "DELETE FROM skill_versions WHERE skill_id = %s AND accepted_at IS NULL"
    await db.execute(query, [skill_id])
