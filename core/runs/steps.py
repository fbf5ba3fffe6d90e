"""Running one node, and recording it for the trace."""

import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime
from psycopg.types.json import Jsonb
from pydantic_core import to_jsonable_python

from core.errors import Problem
from core.runs.run import Run
from core.runs.shift import Shift
from core.runs.values import without_secrets
from core.store.stored import storable

_MOST_SHOWN_CHARS = 4000


def traced(step: Callable[[Run, Any], Awaitable[Any]]) -> Callable[[Any], Awaitable[Any]]:
    async def run_step(state: Any) -> Any:
        shift = get_runtime(Shift).context
        about = get_config()["metadata"]
        key = about["langgraph_checkpoint_ns"]  # The same each time that this task is run.
        await shift.hold.query(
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
            await shift.hold.query(
                "UPDATE run_steps SET status = %s, output = %s, seconds = seconds + %s"
                " WHERE run_id = %s AND key = %s",
                [status, _shown(output), time.monotonic() - began, shift.record.id, key],
            )

    return run_step


def _shown(value: object) -> Jsonb:
    shown = without_secrets(storable(to_jsonable_python(value, inf_nan_mode="null", fallback=repr)))
    written = json.dumps(shown, ensure_ascii=False)
    return Jsonb(shown if len(written) <= _MOST_SHOWN_CHARS else written[:_MOST_SHOWN_CHARS] + "…")
