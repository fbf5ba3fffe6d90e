"""The reports, plans and memos that the person asked for."""

from core.artifacts.commands import GET
from core.home.section import Entry, Section, Viewer, runs_command
from core.store.database import Connection, Row, rows


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    found = await rows(
        db,
        """
        SELECT id::text, channel_id, kind, document ->> 'title' AS title, created_at
        FROM artifacts JOIN artifact_versions ON (artifact_id, version) = (id, latest)
        WHERE artifacts.author = %(person)s AND channel_id = ANY (%(channels)s)
        ORDER BY created_at DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    return list(map(_entry, found))


def _entry(artifact: Row) -> Entry:
    id = artifact["id"]
    return Entry(
        channel_id=artifact["channel_id"],
        id=id,
        title=artifact["title"] or "Untitled",
        detail=f"{artifact['kind'].capitalize()} {id} · {artifact['created_at'].date()}",
        buttons=[
            runs_command(f"Post {format.upper()}", GET, id=id, format=format)
            for format in ("pdf", "docx")
        ],
    )


SECTION = Section(
    name="artifacts", title="Artifacts", empty="Research makes a report.", entries=entries
)
