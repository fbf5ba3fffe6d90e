"""A run as a tree: its steps, what they recorded, and the runs that it started."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from core.models.usage import Usage, usage_of_runs
from core.runs.records import Record, children_of, family_of
from core.store.database import Connection, rows


@dataclass(frozen=True, slots=True)
class Noted:
    kind: str
    details: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    node: str
    status: str
    verdict: str | None
    input: Any
    output: Any
    started_at: datetime
    seconds: float
    calls: int
    tokens: int
    events: list[Noted]


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    id: str
    kind: str
    title: str
    status: str
    author: str
    started_at: datetime
    seconds: float
    usage: Usage
    input: dict[str, Any]
    steering: list[str]
    notes: list[str]
    steps: list[Step]
    children: list["Trace"]


async def trace_of(db: Connection, record: Record) -> Trace:
    query = "SELECT text FROM run_steering WHERE run_id = %s ORDER BY id"
    children = [await trace_of(db, child) for child in await children_of(db, record.id)]
    return Trace(
        id=str(record.id),
        kind=record.graph,
        title=record.title,
        status=record.status,
        author=record.person.name,
        started_at=record.started_at,
        seconds=record.worked_seconds + sum(child.seconds for child in children),
        usage=await usage_of_runs(db, await family_of(db, record.id)),
        input=record.input,
        steering=[row["text"] for row in await rows(db, query, [record.id])],
        notes=[*record.result.notes, *([record.failure.cause] if record.failure else [])],
        steps=await _steps(db, record.id),
        children=children,
    )


async def _steps(db: Connection, run_id: int) -> list[Step]:
    events = defaultdict(list)
    for row in await rows(db, "SELECT * FROM run_events WHERE run_id = %s ORDER BY id", [run_id]):
        events[row["step"]].append(Noted(row["kind"], row["details"]))
    found = await rows(
        db,
        """
        SELECT key, node, status, verdict, input, output, started_at, seconds, calls, tokens
        FROM run_steps, LATERAL (
            SELECT count(*) AS calls, coalesce(sum(input_tokens + output_tokens), 0) AS tokens
            FROM model_calls WHERE model_calls.run_id = run_steps.run_id AND step = key) AS spent
        WHERE run_id = %s ORDER BY started_at
        """,
        [run_id],
    )
    return [Step(events=events[row.pop("key")], **row) for row in found]
