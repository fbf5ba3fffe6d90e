"""What a run has come to, for the command line."""

from dataclasses import replace

from core.chat.message import say
from core.chat.outbox import MESSAGE
from core.chat.request import Result
from core.models.usage import usage_of_runs
from core.runs.records import family_of, record_of
from core.runs.showing import state_of
from core.store.database import Connection, rows


async def outcome_of(db: Connection, run_id: int) -> Result:
    """For a handler that resumes a run: `Result(final=partial(outcome_of, run_id=...))`."""
    record, family = await record_of(db, run_id), await family_of(db, run_id)
    query = "SELECT message FROM run_messages WHERE run_id = ANY(%s) ORDER BY id"
    said = [MESSAGE.load(row["message"]) for row in await rows(db, query, [family])]
    result = record.result
    fields = {"run": str(run_id), "status": record.status, **result.fields}
    fields["usage"] = await usage_of_runs(db, family)
    if record.status in ("cancelled", "failed"):
        fields["status"] = record.status
    messages = [*said, *result.messages]
    if record.status not in ("done", "failed"):
        messages.append(say(f"Run {run_id}: {state_of(record)}"))
    return replace(
        result, messages=tuple(messages), fields=fields, problem=record.failure or result.problem
    )
