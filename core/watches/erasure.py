"""What becomes of watches when a document that they quote is taken away, or a person is forgotten.

One whose very claim repeats a document or a memory goes with the answer that it rests on.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from core.artifacts.records import find
from core.chat.channels import channel_by_id
from core.chat.erasure import SETTINGS_STAY, Eraser, Erasure
from core.chat.outbox import revise
from core.errors import Problem
from core.library.answers.withdrawal import withdraw
from core.store.database import Connection, rows
from core.watches.conclusions import Conclusion, of_report
from core.watches.messages import notice
from core.watches.origins import standing_for
from core.watches.records import CONCLUSION, Watch, watches_where

DERIVED = "watch"  # Its key is the id of the watch's answer.
ENDED = "This watch has ended, because a source that it quoted was removed."


async def erase_documents(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    """The watch goes on with what is left, if anything is."""
    which = "answer_id = %(answer)s::uuid FOR NO KEY UPDATE"
    for watch in await watches_where(db, which, {"answer": key}):
        left = await _without(db, watch, document_ids)
        if not left.held:
            await withdraw(db, [watch.answer_id])
            continue
        query = "UPDATE watches SET conclusion = %s WHERE id = %s"
        await db.execute(query, [CONCLUSION.dump(left), watch.id])
        news = "goes on without a source that was removed."
        await revise(db, channel_id, watch.message_key, notice(watch, news))


async def end_with_deleted_reports(db: Connection, channel_ids: Sequence[int]) -> None:
    """Their alerts go too, since these repeat what the reports concluded."""
    found = await rows(
        db,
        """
        SELECT unnest(ARRAY(SELECT answer_id FROM alerts WHERE watch_id = watches.id) || answer_id)
        FROM watches WHERE channel_id = ANY (%s::bigint[]) AND conclusion ->> 'report' IS NOT NULL
            AND NOT EXISTS (SELECT FROM artifacts WHERE id = (conclusion ->> 'report')::bigint)
        """,
        [list(channel_ids)],
    )
    await withdraw(db, [row["unnest"] for row in found])


async def _without(db: Connection, watch: Watch, lost: Collection[int]) -> Conclusion:
    conclusion, channel = watch.conclusion, await channel_by_id(db, watch.channel_id)
    kept = []
    for each in conclusion.documents:  # It may be an older version of one that was lost.
        today = await standing_for(db, channel, [each])
        kept += [each] * bool(today and each not in lost and today[each].origin not in lost)
    said = conclusion.title  # A verdict is withdrawn with any of its sources.
    if conclusion.report:
        with suppress(Problem):  # It was deleted. If not, it has lost the documents by now.
            said = of_report(await find(db, channel.id, conclusion.report, conclusion.version)).said
    quotes = tuple(each for each in conclusion.quotes if not each.origin or each.origin in kept)
    return replace(conclusion, said=said, quotes=quotes, documents=tuple(kept))


async def _erase(erasure: Erasure) -> Sequence[str]:
    """A watch goes with whoever started it, and with whoever made its claim."""
    await erasure.run(
        "DELETE FROM watches WHERE %(author)s IN (author, asker) AND channel_id = ANY (%(channels)s)"
    )
    briefs = await erasure.run(
        "SELECT id FROM briefs JOIN answers ON id = answer_id"
        " WHERE %(author)s = ANY (people) AND channel_id = ANY (%(channels)s)"
    )
    await withdraw(erasure.db, [row["id"] for row in briefs])
    return (SETTINGS_STAY,) if await erasure.disown("brief_schedules") else ()


ERASER = Eraser(tables=("watches", "brief_schedules"), erase=_erase)
