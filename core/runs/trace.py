"""A run as a tree: its steps, what they recorded, and the runs that it started."""

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from core.errors import redacted
from core.models.usage import Usage, usage_of_runs
from core.runs.records import Record, children_of, family_of, steering_of
from core.runs.values import without_secrets
from core.store.database import Connection, one, rows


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
class Summary:
    id: str
    kind: str
    title: str
    status: str
    outcome: str  # The status, or for a run that is done its result's, such as "partial".
    author: str
    started_at: datetime
    seconds: float
    usage: Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace(Summary):
    input: dict[str, Any]
    steering: list[str]
    notes: list[str]
    steps: list[Step]
    children: list["Trace"]


async def summary_of(db: Connection, record: Record) -> Summary:
    family = await family_of(db, record.id)
    query = "SELECT sum(worked_seconds) AS seconds FROM runs WHERE id = ANY(%s)"
    return Summary(
        id=str(record.id),
        kind=record.graph,
        title=redacted(record.title),
        status=record.status,
        outcome=record.outcome,
        author=record.person.name,
        started_at=record.started_at,
        seconds=(await one(db, query, [family]))["seconds"],
        usage=await usage_of_runs(db, family),
    )


async def trace_of(db: Connection, record: Record) -> Trace:
    summary = await summary_of(db, record)
    notes = [*record.result.notes, *([record.failure.cause] if record.failure else [])]
    return Trace(
        **{field.name: getattr(summary, field.name) for field in fields(summary)},
        input=without_secrets(record.input),
        steering=without_secrets(await steering_of(db, record.id)),
        notes=without_secrets(notes),
        steps=await _steps(db, record.id),
        children=[await trace_of(db, child) for child in await children_of(db, record.id)],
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
