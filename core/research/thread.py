"""What was said earlier in a thread, as far as a call that writes web queries may know it."""

from core.chat.request import Request
from core.library.answers.records import threads_of
from core.research.copies import runs_of_words
from core.store.database import rows

_MOST_TURNS = 4


async def public_turns(request: Request) -> tuple[str, ...]:
    """Oldest first. No answer that drew on documents or memories, nor a question that quotes one."""
    found = await rows(
        request.db,
        """
        SELECT question, created_at,
            CASE WHEN NOT private AND NOT EXISTS (SELECT FROM answer_origins WHERE answer_id = id)
                THEN answer END AS answer,
            ARRAY(SELECT snapshot FROM citations WHERE answer_id = id
                AND (document_id IS NOT NULL OR source = ANY (memories))) AS passages
        FROM answers WHERE channel_id = %(channel)s AND thread = ANY (%(threads)s)
        UNION ALL SELECT title, started_at, NULL, '{}' FROM runs
        WHERE channel_id = %(channel)s AND thread = ANY (%(threads)s) AND graph = 'research'
        ORDER BY created_at DESC LIMIT %(most)s
        """,
        {"channel": request.channel.id, "threads": threads_of(request), "most": _MOST_TURNS},
    )
    return tuple(
        " ".join(filter(None, (row["question"], row["answer"])))
        for row in reversed(found)
        if runs_of_words(row["question"]).isdisjoint(runs_of_words("\n".join(row["passages"])))
    )
