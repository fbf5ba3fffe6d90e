"""Making a draft of runs. Code does all of it, and a model may only word its description better."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

from pydantic import BaseModel

from core.base.chat.channels import LOCAL, Channel, channel_by_id
from core.base.chat.outbox import post
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.models.chat import ChatModels, Tier
from core.base.services import Services
from core.base.store.database import Connection, Row, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import one_line, shorten
from core.features.skills.cards import card
from core.features.skills.records import (
    AGENTS,
    SLOT,
    WHEN_CHARS,
    Recipe,
    Skill,
    SkillStep,
    add_draft,
    checked,
    free_name,
    has_room,
    seen_in,
    take_turn,
)
from core.features.skills.templates import Template, fixed_terms, in_common
from core.knowledge.evidence.checker import invention

# The agent is "done" also when a step found nothing, and "partial" when it quotes for lack of a model.
_SUCCEEDED = """(runs.status = 'done' AND CASE result #>> '{json,status}'
    WHEN 'done' THEN NOT EXISTS (
        SELECT FROM run_steps WHERE run_id = runs.id AND verdict ~ ': empty$')
    WHEN 'partial' THEN graph = 'agent' AND result #> '{json,citations,0}' IS NOT NULL AND NOT EXISTS (
        SELECT FROM run_steps WHERE run_id = runs.id AND verdict ~ ': (empty|failed|stopped)$')
    ELSE false END)"""
REPEATABLE = "(graph IN ('research', 'agent') AND root_id IS NULL AND NOT erased)"

OFFER = Job("skills.offer")

_MOST_COMPARED = 50
_EFFORTS = {"quick": "quick ", "deep": "deep "}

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
    "verify": "A verdict with quotes from the documents",
    "general": "A short answer",
    "tools": "The outcome of the action",
    "artifacts": "A file",
    "coding": "A program and what it printed",
}

_TIMES = 3
_SMALL_TALK = ("general", "")  # Shapes of one step that reads nothing and does nothing.
_MOST_UNDECIDED = 3  # A channel that leaves so many drafts alone is offered no more.


@dataclass(frozen=True, slots=True, kw_only=True)
class PastRun:
    """An earlier run as a draft sees it: what was asked and the plan, and never what was found."""

    id: int
    author: str
    request: str
    steps: tuple[SkillStep, ...]
    stands_alone: bool  # It needed no card, file or earlier message.

    @property
    def shape(self) -> str:
        return " ".join(step.agent for step in self.steps)


@dataclass(frozen=True, slots=True)
class RequestKind:
    template: Template
    runs: Sequence[PastRun]  # The template's example is the first.

    @property
    def hashes(self) -> set[int]:
        return {zlib.crc32(term.encode()) for term in fixed_terms(self.template.text)}


class Polished(BaseModel):
    when: str


async def successes(db: Connection, channel_id: int, up_to: int | None = None) -> list[PastRun]:
    """The latest first, without those of skills. `up_to` is the latest run to give."""
    found = await rows(
        db,
        f"""
        SELECT id, author, graph, input, subject ->> 'kind' AS about, ARRAY(
            SELECT details::jsonb FROM run_events WHERE run_id = runs.id AND kind = 'plan'
            ORDER BY id) AS plan
        FROM runs WHERE channel_id = %(channel)s AND id <= coalesce(%(up_to)s::bigint, id)
            AND {REPEATABLE} AND {_SUCCEEDED} AND input ?| '{{text,question}}'
            AND NOT EXISTS (SELECT FROM skill_runs WHERE run_id = runs.id AND by_skill)
        ORDER BY id DESC LIMIT %(most)s
        """,
        {"channel": channel_id, "up_to": up_to, "most": _MOST_COMPARED},
    )
    return [past for row in found if (past := _past(row)).steps]


def kind_of(run: PastRun, earlier: Sequence[PastRun], times: int) -> RequestKind | None:
    """If, with this run, so many have the same steps and much the same words."""
    alike = [
        each
        for each in earlier
        if each.shape == run.shape and each.stands_alone and in_common([run.request, each.request])
    ]
    for others in combinations(alike[:_MOST_CANDIDATES], times - 1):
        if template := in_common([each.request for each in (run, *others)]):
            return RequestKind(template, (run, *others))
    return None


def recipe_of(kind: RequestKind) -> Recipe:
    template, done = kind.template, kind.runs[0].steps
    tasks = [template.applied_to(step.task) for step in done] if done[1:] else [template.text]
    sources = (source for step in done for source in _SOURCES.get(step.agent, ()))
    recipe = Recipe(
        when=shorten(f"When someone asks: {template.text}", WHEN_CHARS),
        steps=tuple(SkillStep(task, step.agent) for task, step in zip(tasks, done, strict=True)),
        asked_as=template.text,
        sources=tuple(dict.fromkeys(sources)),
        output=_OUTPUTS.get(done[-1].agent, ""),
    )
    return checked(recipe)


async def draft(db: Connection, channel: Channel, kind: RequestKind, recipe: Recipe) -> Skill:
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


async def sweep_runs(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    for row in await _count_runs(db, only):
        lock = f"skills:{row['channel_id']}"
        await jobs.defer(db, OFFER, lock=lock, channel_id=row["channel_id"], run_id=row["id"])


async def offer(services: Services, jobs: Jobs, *, channel_id: int, run_id: int) -> None:
    """Offer a draft, once, for a kind of request that keeps coming."""
    database = services.database
    async with database.connection() as db:
        channel = await channel_by_id(db, channel_id)
        if not (kind := await _new_kind(db, channel, run_id)):
            return
    recipe = recipe_of(kind)
    recipe = replace(recipe, when=await better_when(services.models, Payer(channel, None), recipe))
    async with database.transaction() as db:
        await take_turn(db, channel_id)
        if await _new_kind(db, channel, run_id) == kind:  # Nobody has been forgotten meanwhile.
            skill = await draft(db, channel, kind, recipe)
            opening = "This kind of request has worked three times. Shall I keep it as a skill?"
            await post(db, channel_id, await card(db, channel, skill, opening, offered=True))


async def catch_up(db: Connection, jobs: Jobs, channel: Channel) -> None:
    """At the command line nothing ticks, so listing the skills does what the tick would have."""
    if channel.platform != LOCAL:
        await sweep_runs(db, jobs, channel)
        return
    await take_turn(db, channel.id)
    for row in await _count_runs(db, channel):
        if kind := await _new_kind(db, channel, row["id"]):
            await draft(db, channel, kind, recipe_of(kind))


def _past(row: Row) -> PastRun:
    given = row["input"]
    if row["graph"] == "research":
        request = f"{_EFFORTS.get(given['effort_name'], '')}research {given['question']}"
        steps: Sequence[SkillStep] = [SkillStep(request, "research")]
    else:
        plan = {each["step"]: each for each in row["plan"]}.values()
        request = given["text"]
        steps = [SkillStep(request if len(plan) == 1 else s["task"], _agent(s)) for s in plan]
    leans = any(map(given.get, ("is_claim", "files", "images"))) or row["about"] == "card"
    return PastRun(
        id=row["id"],
        author=row["author"],
        request=request,
        steps=tuple(steps),
        stands_alone=not leans,
    )


def _agent(planned: Row) -> str:
    agent = "web" if planned["agent"] == "general" and planned.get("web") else planned["agent"]
    return agent if agent in AGENTS else ""


async def _count_runs(db: Connection, only: Channel | None) -> list[dict[str, int]]:
    """Gives the new successes that were no skill's. A run that failed may yet be retried."""
    return await rows(
        db,
        f"""
        WITH ended AS (
            SELECT runs.id, channel_id, {_SUCCEEDED} AS succeeded
            FROM runs JOIN channels ON channels.id = channel_id
            WHERE {REPEATABLE} AND status = 'done' AND ended_at > now() - %(within)s::interval
                AND CASE WHEN %(only)s::bigint IS NULL THEN platform <> 'local'
                    ELSE channel_id = %(only)s END
                AND NOT EXISTS (
                    SELECT FROM skill_runs WHERE run_id = runs.id AND succeeded IS NOT NULL)
            ORDER BY runs.id LIMIT 200),
        counted AS (
            INSERT INTO skill_runs (run_id, succeeded) SELECT id, succeeded FROM ended
            ON CONFLICT (run_id) DO UPDATE SET succeeded = excluded.succeeded
            WHERE skill_runs.succeeded IS NULL RETURNING run_id, by_skill)
        SELECT id, channel_id FROM ended JOIN counted ON run_id = id
        WHERE succeeded AND NOT by_skill ORDER BY id
        """,
        # Every tick looks at all channels, so it does not look far back.
        {"only": only and only.id, "within": "1 year" if only else "1 day"},
    )


async def _new_kind(db: Connection, channel: Channel, run_id: int) -> RequestKind | None:
    # A run that was started earlier may end later, so any of the channel's count.
    past = await successes(db, channel.id)
    run = next((each for each in past if each.id == run_id), None)
    if not run or not run.stands_alone or run.shape in _SMALL_TALK:
        return None
    kind = kind_of(run, [each for each in past if each is not run], _TIMES)
    if not kind or await _was_drafted(db, channel, kind):
        return None
    undecided = sum(not each.accepted for each in await seen_in(db, channel, drafts=True))
    if undecided >= _MOST_UNDECIDED or not await has_room(db, channel):
        return None
    try:
        steps = recipe_of(kind).steps
    except Problem:
        return None
    return None if any(each.recipe.steps == steps for each in await seen_in(db, channel)) else kind


async def _was_drafted(db: Connection, channel: Channel, kind: RequestKind) -> bool:
    query = "SELECT terms FROM skill_kinds WHERE channel_id = %s AND shape = %s"
    known = [row["terms"] for row in await rows(db, query, [channel.id, kind.runs[0].shape])]
    return any(len(kind.hashes & set(each)) >= _SAME_KIND * len(each) for each in known if each)
