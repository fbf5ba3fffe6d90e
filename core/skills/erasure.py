"""`forget me`, for skills."""

from collections.abc import Sequence

from core.chat.erasure import Eraser, Erasure
from core.chat.message import say
from core.chat.outbox import revise
from core.skills.cards import offer_key


async def _erase(erasure: Erasure) -> Sequence[str]:
    await erasure.delete("skill_schedules")
    gone = await erasure.run(
        "DELETE FROM skill_versions USING skills WHERE skills.id = skill_id"
        " AND channel_id = ANY (%(channels)s) AND %(author)s = ANY (authors)"
        " RETURNING skill_id, channel_id"
    )
    for row in gone:
        await revise(erasure.db, row["channel_id"], offer_key(row["skill_id"]), say("Erased."))
    # The form of an Edit button holds a version's words, also of one that was discarded long ago.
    await erasure.run(
        "DELETE FROM buttons WHERE channel_id = ANY (%(channels)s) AND action = 'skills.edit'"
        " AND arguments ->> 'shown' NOT IN (SELECT id::text FROM skill_versions)"
    )
    used = await erasure.run(
        "SELECT 1 FROM skill_runs JOIN runs ON id = run_id"
        " WHERE skill_id = ANY (%(ids)s::bigint[]) AND author <> %(author)s LIMIT 1",
        ids=[row["skill_id"] for row in gone],
    )
    await erasure.run(
        "DELETE FROM skills WHERE channel_id = ANY (%(channels)s)"
        " AND NOT EXISTS (SELECT FROM skill_versions WHERE skill_id = skills.id)"
    )
    return ["Other people's runs of a skill that held your words."] * bool(used)


ERASER = Eraser(tables=("skill_schedules",), erase=_erase)
