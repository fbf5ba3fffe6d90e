"""A run as a tree: its steps, what they recorded, and the runs that it started."""

import base64
import hashlib
import html
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from core.base.errors import redacted
from core.base.models.budgets import Usage, usage_of_runs
from core.base.runs.records import (
    Record,
    duration,
    family_of,
    record_from,
    steering_of,
    without_secrets,
)
from core.base.store.database import Connection, one, rows
from core.base.text.plain import clean, count

_MOST_ROWS = 300
_MOST_CHARS = 4000
_REPLAY = (
    '<p id="replay" hidden><button type="button">Replay</button>'
    '<input type="range" min="0" aria-label="Steps shown"><output></output></p>'
)


@dataclass(frozen=True, slots=True)
class Noted:
    kind: str
    details: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class TracedStep:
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
class RunSummary:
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
class Trace(RunSummary):
    input: dict[str, Any]
    steering: list[str]
    notes: list[str]
    steps: list[TracedStep]
    children: list["Trace"]


async def summary_of(db: Connection, record: Record) -> RunSummary:
    family = await family_of(db, record.id)
    query = "SELECT sum(worked_seconds) AS seconds FROM runs WHERE id = ANY(%s)"
    return RunSummary(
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
    children = await rows(db, "SELECT * FROM runs WHERE parent_id = %s ORDER BY id", [record.id])
    return Trace(
        **{field.name: getattr(summary, field.name) for field in fields(summary)},
        input=without_secrets(record.input),
        steering=without_secrets(await steering_of(db, record.id)),
        notes=without_secrets(notes),
        steps=await _steps(db, record.id),
        children=[await trace_of(db, record_from(child)) for child in children],
    )


async def _steps(db: Connection, run_id: int) -> list[TracedStep]:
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
    return [TracedStep(events=events[row.pop("key")], **row) for row in found]


# A trace as one HTML page that asks the network for nothing. Every value passes `_text`.


def page_of(trace: Trace) -> str:
    style, script = (Path(__file__).with_suffix(end).read_text("utf-8") for end in (".css", ".js"))
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Run {_text(trace.id)}: {_text(trace.title)}</title><style>{style}</style></head>"
        f"<body><h1>{_text(trace.title)}</h1>{_about(trace)}{_REPLAY}{_timeline(trace)}"
        f"<script>{script}</script></body></html>\n"
    )


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _text(words: object) -> str:
    return html.escape(clean(str(words)))


def _about(trace: Trace) -> str:
    facts = (
        f"{trace.kind} run {trace.id}",
        trace.author,
        f"{trace.started_at:%Y-%m-%d %H:%M} UTC",
        f"{duration(trace.seconds)} of work",
        trace.usage,
    )
    remarks = [*(f"Steered: {text}" for text in trace.steering), *trace.notes]
    return (
        f'<p class="facts">{_badge(trace.outcome)} {" · ".join(map(_text, facts))}</p>'
        + "".join(f'<p class="note">{_text(remark)}</p>' for remark in remarks)
        + _folded("Input", trace.input)
    )


def _badge(status: str) -> str:
    return f'<span class="badge {_text(status)}">{_text(status)}</span>'


def _timeline(trace: Trace) -> str:
    longest = max((step.seconds for step in trace.steps), default=0)
    entries = [(step.started_at, _step(step, longest)) for step in trace.steps]
    entries += [(child.started_at, _child(child)) for child in trace.children]
    entries.sort(key=lambda entry: entry[0])
    return f"<ol>{''.join(markup for _, markup in entries)}</ol>"


def _child(child: Trace) -> str:
    return f'<li class="child"><h2>{_text(child.title)}</h2>{_about(child)}{_timeline(child)}</li>'


def _step(step: TracedStep, longest: float) -> str:
    spent = f"{count(step.calls, 'call')}, {count(step.tokens, 'token')} · " if step.calls else ""
    return (
        f"<li><details{' open' if step.events else ''}><summary><b>{_text(step.node)}</b>"
        f"{'' if step.status == 'done' else _badge(step.status)}<i>{_text(step.verdict or '')}</i>"
        f'<span class="facts">{spent}{duration(step.seconds)}</span>'
        f'<progress value="{step.seconds:.3f}" max="{longest:.3f}"></progress></summary>'
        f"{_events(step.events)}{_folded('Input', step.input)}{_folded('Output', step.output)}"
        "</details></li>"
    )


def _events(events: Sequence[Noted]) -> str:
    by_kind = defaultdict(list)
    for event in events:
        by_kind[event.kind].append(event.details)
    return "".join(
        f"<h3>{_text(kind)}</h3>{_value(each if len(each) > 1 else each[0])}"
        for kind, each in by_kind.items()
    )


def _folded(label: str, value: Any) -> str:
    if value in (None, {}):
        return ""
    return f'<details class="data"><summary>{label}</summary>{_value(value)}</details>'


def _value(value: Any) -> str:
    match value:
        case dict():
            pairs = (f"<dt>{_text(key)}</dt><dd>{_value(each)}</dd>" for key, each in value.items())
            return f"<dl>{''.join(pairs)}</dl>"
        case []:
            return "none"
        case list():
            more = f"<p>And {len(value) - _MOST_ROWS:,} more.</p>" if value[_MOST_ROWS:] else ""
            return _list(value[:_MOST_ROWS]) + more
        case str():
            return _text(value[:_MOST_CHARS] + "…" * (len(value) > _MOST_CHARS))
        case float():
            return _text(round(value, 3))
    return "" if value is None else _text(json.dumps(value))


def _list(items: list[Any]) -> str:
    if all(isinstance(item, dict) for item in items):
        return _table(items)
    return f"<ul>{_each('li', map(_value, items))}</ul>"


def _table(lines: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for line in lines for key in line))
    body = (_each("td", (_value(line.get(key)) for key in columns)) for line in lines)
    return f"<table><tr>{_each('th', map(_text, columns))}</tr>{_each('tr', body)}</table>"


def _each(tag: str, contents: Iterable[str]) -> str:
    return "".join(f"<{tag}>{content}</{tag}>" for content in contents)
