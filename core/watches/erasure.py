"""`forget me`. Documents and memories reach watches through the answers that these rest on."""

from collections.abc import Sequence

from core.chat.erasure import SETTINGS_STAY, Eraser, Erasure
from core.library.answers.withdrawal import withdraw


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
