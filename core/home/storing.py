"""Home repeats words from many places. They are stored only until they are shown."""

import secrets
from dataclasses import replace

from core.chat.message import Message
from core.chat.request import Request
from core.chat.scope import Channel
from core.store.database import Connection
from core.store.jobs import Jobs


def as_message(message: Message) -> Message:
    return replace(message, key=f"home:{secrets.token_hex(8)}")


async def as_tab(request: Request, message: Message) -> Message:
    """A person has one, which is edited. One that could not be shown before is tried again."""
    key = f"home:{request.person.key}"
    await request.db.execute(
        "UPDATE outbox SET state = 'waiting', failures = 0"
        " WHERE channel_id = %s AND key = %s AND state IN ('failed', 'unknown')",
        [request.channel.id, key],
    )
    return replace(message, place="home", key=key)


async def erase_shown(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    await db.execute(
        "UPDATE outbox SET message = NULL"
        " WHERE starts_with(key, 'home:') AND message IS NOT NULL AND state <> 'waiting'"
    )
