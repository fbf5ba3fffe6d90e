"""Earlier runs, as a draft sees them: what people asked and the plan, and never what was found."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.skills.recipe import AGENTS, Step
from core.store.database import Connection, Row, rows

_MOST_COMPARED = 50
_EFFORTS = {"quick": "quick ", "deep": "deep "}

# The agent is "done" also when a step found nothing, and "partial" when it quotes for lack of a model.
SUCCEEDED = """(runs.status = 'done' AND CASE result #>> '{json,status}'
    WHEN 'done' THEN NOT EXISTS (
        SELECT FROM run_steps WHERE run_id = runs.id AND verdict ~ ': empty$')
    WHEN 'partial' THEN graph = 'agent' AND result #> '{json,citations,0}' IS NOT NULL AND NOT EXISTS (
        SELECT FROM run_steps WHERE run_id = runs.id AND verdict ~ ': (empty|failed|stopped)$')
    ELSE false END)"""
REPEATABLE = "(graph IN ('research', 'agent') AND root_id IS NULL AND NOT erased)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Past:
    id: int
    author: str
    request: str
    steps: tuple[Step, ...]
    stands_alone: bool  # It needed no card, file or earlier message.

    @property
    def shape(self) -> str:
        return " ".join(step.agent for step in self.steps)


async def successes(db: Connection, channel_id: int, up_to: int | None = None) -> list[Past]:
    """The latest first, without those of skills. `up_to` is the latest run to give."""
    found = await rows(
        db,
        f"""
        SELECT id, author, graph, input, subject ->> 'kind' AS about, ARRAY(
            SELECT details::jsonb FROM run_events WHERE run_id = runs.id AND kind = 'plan'
            ORDER BY id) AS plan
        FROM runs WHERE channel_id = %(channel)s AND id <= coalesce(%(up_to)s::bigint, id)
            AND {REPEATABLE} AND {SUCCEEDED} AND input ?| '{{text,question}}'
            AND NOT EXISTS (SELECT FROM skill_runs WHERE run_id = runs.id AND by_skill)
        ORDER BY id DESC LIMIT %(most)s
        """,
        {"channel": channel_id, "up_to": up_to, "most": _MOST_COMPARED},
    )
    return [past for row in found if (past := _past(row)).steps]


def _past(row: Row) -> Past:
    given = row["input"]
    if row["graph"] == "research":
        request = f"{_EFFORTS.get(given['effort_name'], '')}research {given['question']}"
        steps: Sequence[Step] = [Step(request, "research")]
    else:
        plan = {each["step"]: each for each in row["plan"]}.values()
        request = given["text"]
        steps = [Step(request if len(plan) == 1 else s["task"], _agent(s)) for s in plan]
    leans = any(map(given.get, ("is_claim", "files", "images"))) or row["about"] == "card"
    return Past(
        id=row["id"],
        author=row["author"],
        request=request,
        steps=tuple(steps),
        stands_alone=not leans,
    )


def _agent(planned: Row) -> str:
    agent = "web" if planned["agent"] == "general" and planned.get("web") else planned["agent"]
    return agent if agent in AGENTS else ""
