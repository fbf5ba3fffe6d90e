"""`forget me`, for requests and the decisions on them."""

from collections.abc import Sequence

from core.chat.erasure import SETTINGS_STAY, THEIRS, Eraser, Erasure
from core.runs.erasure import erase_ended

_ASKED = """
    SELECT approvals.id, run_id, ended_at IS NOT NULL AND NOT EXISTS (
        SELECT FROM approvals open
        WHERE open.run_id = runs.id AND closed_at IS NULL AND status <> 'replaced') AS over
    FROM approvals JOIN runs ON runs.id = run_id
    WHERE runs.channel_id = ANY (%(channels)s)
        AND (runs.author = %(author)s OR run_id IN (SELECT run_id FROM approvals WHERE {theirs}))
"""


async def _erase(erasure: Erasure) -> Sequence[str]:
    asked = await erasure.run(_ASKED.format(theirs=THEIRS))
    over = [row["id"] for row in asked if row["over"]]
    await erasure.run(
        """
        DELETE FROM buttons WHERE starts_with(action, 'approvals.')
            AND channel_id = ANY (%(channels)s) AND arguments ->> 'id' = ANY (%(ids)s)
        """,
        ids=list(map(str, over)),
    )
    await erasure.run("DELETE FROM approvals WHERE id = ANY (%(ids)s)", ids=over)
    explained = await erasure.run(
        """
        WITH theirs AS (
            UPDATE approval_decisions decision SET name = 'someone', reason = '' FROM approvals
            WHERE approvals.id = approval_id AND decision.author = %(author)s
                AND channel_id = ANY (%(channels)s)
            RETURNING approval_id)
        UPDATE approvals SET outcome = outcome || '{"reason": "", "by": []}'
        WHERE id IN (TABLE theirs) RETURNING run_id, status
        """
    )
    rejected = [row["run_id"] for row in explained if row["status"] == "rejected"]
    await erase_ended(erasure.db, [*rejected, *(row["run_id"] for row in asked)])
    remains = [SETTINGS_STAY] * bool(await erasure.disown("approval_rules", "approval_channels"))
    still_open = ["Requests of yours, until they are withdrawn or their outcome is settled."]
    return remains + still_open * (len(over) < len(asked))


ERASER = Eraser(
    tables=("approvals", "approval_decisions", "approval_rules", "approval_channels"), erase=_erase
)
