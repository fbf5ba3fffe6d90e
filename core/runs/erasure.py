"""`forget me`, for runs."""

from collections.abc import Sequence

from core.chat.erasure import NOBODY, THEIRS, Eraser, Erasure
from core.runs.control import cancel
from core.runs.sweeping import empty
from core.store.database import Connection, rows


async def _stop_runs(erasure: Erasure, run_ids: Sequence[int]) -> None:
    """They post nothing more. When one has ended, its author's words are erased once more."""
    for run_id in run_ids:
        await cancel(erasure.db, erasure.jobs, run_id, NOBODY)
    await erasure.run(
        "UPDATE runs SET cancelled_by = %(nobody)s WHERE id = ANY (%(ids)s) AND ended_at IS NULL",
        ids=list(run_ids),
    )


async def erase_ended(db: Connection, run_ids: Sequence[int]) -> None:
    ended = await rows(
        db,
        "UPDATE runs SET erased = true, input = '{}', subject = NULL, result = NULL, failure = NULL,"
        " progress_line = '', progress_blocks = '[]'"
        " WHERE coalesce(root_id, id) IN ("
        "  SELECT id FROM runs WHERE id = ANY (%s::bigint[]) AND ended_at IS NOT NULL) RETURNING id",
        [list(run_ids)],
    )
    await empty(db, [row["id"] for row in ended])


async def _erase_runs(erasure: Erasure) -> Sequence[str]:
    own = await erasure.run(f"SELECT id, ended_at FROM runs WHERE {THEIRS} AND root_id IS NULL")
    still_open = [row["id"] for row in own if not row["ended_at"]]
    await _stop_runs(erasure, still_open)
    joined = await erasure.run(
        """
        SELECT coalesce(root_id, id) AS id, ended_at FROM runs
        WHERE channel_id = ANY (%(channels)s) AND author <> %(author)s AND id IN (
            SELECT run_id FROM run_steering WHERE author = %(author)s
            UNION SELECT run_id FROM run_waits WHERE author = %(author)s)
        """
    )
    await erase_ended(erasure.db, [row["id"] for row in (*own, *joined)])
    await erasure.run(
        f"""UPDATE runs SET title = 'Erased', person = person || '{{"name": "", "zone": null}}'
        WHERE {THEIRS}"""
    )
    remains = ["Your runs that were under way. They are stopping, and are erased when they have."]
    shared = ["What you told others' runs that are under way. Repeat this when they have ended."]
    return remains * bool(still_open) + shared * any(not row["ended_at"] for row in joined)


ERASER = Eraser(tables=("runs", "run_steering", "run_waits"), erase=_erase_runs)
