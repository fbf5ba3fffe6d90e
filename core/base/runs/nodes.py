"""The part that needs LangGraph: tracing each node, and taking a graph to its end or its next wait."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import ERROR
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, StateSnapshot
from psycopg.types.json import Jsonb
from pydantic_core import to_jsonable_python

from core.base.errors import Problem
from core.base.runs.records import without_secrets
from core.base.runs.run import Graph, OneStep, Run
from core.base.runs.shift import Shift, uncut
from core.base.store.database import storable

Compiled = CompiledStateGraph[Any, Any, Any, Any]

_MOST_STEPS = 500

_MOST_SHOWN_CHARS = 4000

# With tracing off, LangChain fails every graph if one of its older switches for it is set.
for _switch in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):
    os.environ.pop(_switch, None)


def node(step: Callable[[Run, Any], Awaitable[Any]]) -> Any:
    """Make a LangGraph node of `step(run, state)`, which then shows in the trace.

    A node starts again from its top after a crash, a Retry and every wait. If it raises a Problem,
    the run fails with those words and a Retry button.
    """

    async def run_step(state: Any) -> Any:
        shift = get_runtime(Shift).context
        about = get_config()["metadata"]
        key = about["langgraph_checkpoint_ns"]  # The same each time that this task is run.
        await shift.query(
            "INSERT INTO run_steps (run_id, key, node, input) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (run_id, key) DO UPDATE SET status = 'running'",
            [shift.record.id, key, about["langgraph_node"], _shown(state)],
        )
        began, status, output = time.monotonic(), "stopped", None
        try:
            output = await step(Run(shift, key), state)
            status = "done"
            return output
        except GraphBubbleUp:
            status = "waiting"
            raise
        except Exception as error:
            status = "failed"
            output = error.cause if isinstance(error, Problem) else None
            raise
        finally:
            await shift.query(
                "UPDATE run_steps SET status = %s, output = %s, seconds = seconds + %s"
                " WHERE run_id = %s AND key = %s",
                [status, _shown(output), time.monotonic() - began, shift.record.id, key],
            )

    return run_step


class _NoState(TypedDict, total=False):
    status: str


@cache
def compiled(build: Callable[[], StateGraph[Any, Any, Any, Any]] | OneStep) -> Compiled:
    if not isinstance(build, OneStep):
        return build().compile()
    graph = StateGraph(_NoState).add_node(build.name, node(lambda run, _: build.step(run)))
    return graph.set_entry_point(build.name).compile()


async def drive(graph: Graph, shift: Shift) -> bool:
    """True when the graph has reached its end."""
    program = compiled(graph.build).copy({"checkpointer": _Checkpoints(shift)})
    config: RunnableConfig = {
        "configurable": {"thread_id": str(shift.record.id)},
        "recursion_limit": _MOST_STEPS,
    }
    # LANGSMITH_TRACING, set for some other program, would send every state to a third party.
    with langsmith.tracing_context(enabled=False):
        opening = await _opening(shift, await program.aget_state(config))
        state = await program.ainvoke(opening, config, context=shift, durability="sync")
    return "__interrupt__" not in (state or {})


async def _opening(shift: Shift, last: StateSnapshot) -> Any:
    if last.created_at is None:
        return {}
    query = "SELECT key FROM run_waits WHERE run_id = %s AND answer IS NOT NULL"
    answered = [row["key"] for row in await shift.query(query, [shift.record.id])]
    resumed = {each.id: each.value for each in last.interrupts if each.value in answered}
    return Command(resume=resumed) if resumed else None


def _shown(value: object) -> Jsonb:
    shown = without_secrets(storable(to_jsonable_python(value, inf_nan_mode="null", fallback=repr)))
    written = json.dumps(shown, ensure_ascii=False)
    return Jsonb(shown if len(written) <= _MOST_SHOWN_CHARS else written[:_MOST_SHOWN_CHARS] + "…")


class _Checkpoints(AsyncPostgresSaver):
    def __init__(self, shift: Shift) -> None:
        super().__init__(shift.db, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        self.lock = shift.turns

    async def aget_tuple(self, *arguments: Any, **options: Any) -> Any:
        return await uncut(super().aget_tuple(*arguments, **options))

    async def aput(self, *arguments: Any, **options: Any) -> Any:
        return await uncut(super().aput(*arguments, **options))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], *more: Any, **options: Any
    ) -> None:
        # LangGraph would keep the words of a node's exception, which may hold a key or a quote.
        kept = [
            (channel, type(value).__name__ if channel == ERROR else value)
            for channel, value in writes
        ]
        await uncut(super().aput_writes(config, kept, *more, **options))
