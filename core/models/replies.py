"""Replies kept for a short time, or for the life of their run, so that work which is run again
after a crash pays nothing.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

from core.chat.erasure import Erasure
from core.chat.scope import Channel
from core.models.server import Prompt
from core.models.usage import Payer
from core.store.database import Connection, first
from core.store.jobs import Jobs

KEPT_FOR = timedelta(minutes=30)


def _request_hash(payer: Payer, prompt: Prompt) -> bytes:
    request = [payer.tab and payer.tab.run_id, asdict(prompt)]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).digest()


async def stored_reply(db: Connection, payer: Payer, prompt: Prompt) -> str | None:
    row = await first(
        db,
        "SELECT reply FROM model_replies"
        " WHERE channel_id = %s AND request_hash = %s AND expires_at > now()",
        (payer.channel.id, _request_hash(payer, prompt)),
    )
    return row["reply"] if row else None


async def store_reply(db: Connection, payer: Payer, prompt: Prompt, reply: str) -> None:
    await db.execute(
        "INSERT INTO model_replies (channel_id, request_hash, author, reply, run_id, expires_at)"
        " VALUES (%s, %s, %s, %s, %s, coalesce(now() + %s::interval, 'infinity'))"
        " ON CONFLICT DO NOTHING",
        (
            *(payer.channel.id, _request_hash(payer, prompt), payer.author, reply),
            *((payer.tab.run_id, None) if payer.tab else (None, KEPT_FOR)),
        ),
    )


async def forget_run_replies(db: Connection, run_ids: list[int]) -> None:
    await db.execute("DELETE FROM model_replies WHERE run_id = ANY(%s)", (run_ids,))


async def forget_replies(db: Connection, channel_id: int) -> None:
    """Replies may repeat a document's words, so they go when one of the channel's does."""
    await db.execute("DELETE FROM model_replies WHERE channel_id = %s", (channel_id,))


async def erase_replies(erasure: Erasure) -> Sequence[str]:
    """A reply to anyone may repeat the person's words. The calls stay, for the daily budgets."""
    await erasure.run("DELETE FROM model_replies WHERE channel_id = ANY (%(channels)s)")
    return ("How many tokens you used.",)


async def expire_replies(db: Connection, jobs: Jobs, channel: Channel | None) -> None:
    await db.execute(
        "DELETE FROM model_replies WHERE (channel_id, request_hash) IN ("
        " SELECT channel_id, request_hash FROM model_replies WHERE expires_at <= now()"
        " FOR UPDATE SKIP LOCKED)"
    )
