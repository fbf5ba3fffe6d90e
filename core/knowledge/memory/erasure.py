"""`forget ID`, `forget me`, and the other ways in which a memory is taken back."""

import re
from collections.abc import Sequence
from uuid import uuid4

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.erasure import FAREWELL, THEIRS, Eraser, Erasure
from core.base.chat.events import Role
from core.base.chat.message import Bullets, Button, Message, code, paragraph, say, text
from core.base.chat.request import Conversation, Request, Result, answer
from core.base.errors import Problem
from core.base.models.chat import forget_replies
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.store.jobs import Jobs
from core.base.text.plain import shorten
from core.knowledge import provenance
from core.knowledge.access import Sharing, shelf_for
from core.knowledge.memory.records import (
    FACTS,
    STATED,
    Memory,
    memories_where,
    mend_history,
    take_turn,
)
from core.knowledge.memory.threads import thread_key
from core.knowledge.provenance import MEMORY, withdraw_person
from core.knowledge.search.entries import move_entries

CONFIRM_ACTION = "memory.forget_me"

_ID = re.compile(r"(?:memory[ :]?|#)?([0-9]{1,18})", re.I)
_WARNING = (
    "This erases what you said to me in this whole workspace: your memories, preferences, questions,"
    " runs, reports, votes, seeds, pasted documents, and a focus that you wrote. It cannot be undone."
)


async def forget(services: Services, request: Request, *, id: str) -> Result:
    if id.lower() == "me":
        if request.origin is None:
            return await forget_me(services, request)
        button = Button(label="Erase my words", action=CONFIRM_ACTION, style="danger")
        return answer(Message(blocks=(paragraph(_WARNING),), buttons=(button,), place="private"))
    memory, revived = await erase_memory(services, request, id)
    blocks = [paragraph("Erased ", code(memory.source), ".")]
    for old in revived:
        holds = f"It had replaced this, which now holds again: “{shorten(old.text, 300)}”"
        blocks.append(paragraph(holds, " To erase that too: ", code(f"forget {old.id}")))
    message = Message(blocks=tuple(blocks), place="private")
    message = await provenance.quoting(request, message, [each.id for each in revived])
    return answer(message, forgotten=str(memory.id))


async def erase_memory(
    services: Services, here: Conversation, id: str
) -> tuple[Memory, Sequence[Memory]]:
    """What was erased, and the facts that it had replaced, which hold again."""
    db, channel = here.db, here.channel
    await take_turn(db, channel.id)
    if not (memory := await _find(db, channel, id)):
        cause = f"No memory of this channel has the id “{shorten(id, 40)}”, so I erased nothing."
        raise Problem("not_found", cause, "The command recall shows their ids.")
    if memory.author != here.person.key:
        here.require(Role.MANAGER, "erase what someone else said")
    await mend_history(db, [memory.id])
    revived = await memories_where(
        db, "superseded_by = %s AND id <> superseded_by ORDER BY id", memory.id
    )
    # People say the same words again unprompted. Nothing made those from it, so no edge leads there.
    erased = await rows(
        db,
        """
        DELETE FROM memories WHERE id = %(id)s OR channel_id = %(channel)s AND strpos(text, %(text)s) > 0
            AND (kind = 'message' AND thread = %(thread)s
                OR kind IN ('message', 'event') AND author = %(author)s AND NOT from_bot)
        RETURNING id
        """,
        {"id": memory.id, "channel": channel.id, "text": memory.text, "author": memory.author}
        | {"thread": thread_key(channel, memory.thread)},
    )
    await provenance.withdraw(
        services, db, [kind(row["id"]) for row in erased for kind in (MEMORY, STATED)]
    )
    await forget_replies(db, channel.id)
    return memory, revived


async def forget_me(services: Services, request: Request) -> Result:
    db, channel = request.db, request.channel
    remains = await withdraw_person(
        services, db, request.jobs, channel.workspace, request.person.key
    )
    remains.append("Backups of the database, until the operator deletes them.")
    blocks = (
        paragraph("I erased your words in this workspace. What remains:"),
        Bullets(tuple(map(text, remains))),
    )
    message = Message(blocks=blocks, place="private", key=f"{FAREWELL}{uuid4()}")
    return answer(message, forgotten="me", remains=remains)


async def forget_again(services: Services, jobs: Jobs, *, channel_id: int, author: str) -> None:
    """A run that `forget me` cancelled has ended, and has written some more on its way."""
    async with services.database.transaction() as db:
        channel = await channel_by_id(db, channel_id)
        await withdraw_person(services, db, jobs, channel.workspace, author)


async def unshare(services: Services, request: Request, name: str) -> Result | None:
    """None if `name` is no fact of this channel."""
    db, channel = request.db, request.channel
    memory = await _find(db, channel, name)
    if not memory or memory.kind != "fact":
        return None
    await move_entries(db, [memory.id], await shelf_for(db, channel.id, FACTS, Sharing()))
    await provenance.withdraw(services, db, [MEMORY(memory.id)], but_in=channel.id)
    told = say("Only this channel sees ", code(memory.source), " now.")
    return answer(told, unshared=[memory.source])


async def _erase_memories(erasure: Erasure) -> Sequence[str]:
    for row in await erasure.run(
        f"SELECT channel_id FROM memories WHERE {THEIRS}"
        f" UNION SELECT channel_id FROM unnoted_exchanges WHERE {THEIRS} ORDER BY 1"
    ):
        await take_turn(erasure.db, row["channel_id"])
    # The bot may have repeated their words to others in the same thread.
    await erasure.withdraw(
        MEMORY,
        "DELETE FROM memories WHERE from_bot AND (channel_id, thread) IN"
        f" (SELECT channel_id, thread FROM memories WHERE {THEIRS}) RETURNING id",
    )
    theirs = await erasure.run(f"SELECT id FROM memories WHERE {THEIRS}")
    await mend_history(erasure.db, [row["id"] for row in theirs])
    # They take back their words, not the news: what they corrected must not quietly hold again.
    await erasure.run(
        "UPDATE memories SET superseded_by = id"
        f" WHERE kind = 'fact' AND superseded_by IN (SELECT id FROM memories WHERE {THEIRS})"
    )
    await erasure.withdraw(MEMORY, f"DELETE FROM memories WHERE {THEIRS} RETURNING id")
    await erasure.run(
        "DELETE FROM preferences WHERE author = %(author)s AND workspace = %(workspace)s"
    )
    return ()


async def _find(db: Connection, channel: Channel, written: str) -> Memory | None:
    number = int(found[1]) if (found := _ID.fullmatch(written)) else None
    return next(
        iter(await memories_where(db, "id = %s AND channel_id = %s", number, channel.id)), None
    )


ERASER = Eraser(
    erase=_erase_memories, erases=("memories", "preferences"), deletes=("unnoted_exchanges",)
)
