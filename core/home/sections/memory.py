"""What the person told the bot, and what it still holds true."""

from core.home.section import Entry, Section, Viewer, runs_command
from core.memory.commands import FORGET
from core.store.database import Connection, Row, rows


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    found = await rows(
        db,
        """
        SELECT id::text, channel_id, kind, text, said_at FROM memories
        WHERE author = %(person)s AND channel_id = ANY (%(channels)s)
            AND kind IN ('fact', 'preference') AND superseded_by IS NULL
        ORDER BY said_at DESC, memories.id DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    return list(map(_entry, found))


def _entry(memory: Row) -> Entry:
    id = memory["id"]
    return Entry(
        channel_id=memory["channel_id"],
        id=id,
        title=memory["text"],
        detail=f"{memory['kind'].capitalize()} {id} · {memory['said_at'].date()}",
        buttons=[runs_command("Forget", FORGET, id=id)],
    )


SECTION = Section(name="memory", title="Memory", empty="Try remember TEXT.", entries=entries)
