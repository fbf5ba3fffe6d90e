"""The runs that the person started, open ones first."""

from core.chat.message import Button
from core.home.section import Entry, Section, Viewer, runs_command
from core.runs.commands import TRACE
from core.runs.records import Record, record_from
from core.runs.showing import RETRY_ACTION, cancel_button
from core.store.database import Connection, rows


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    found = await rows(
        db,
        """
        SELECT * FROM runs
        WHERE author = %(person)s AND channel_id = ANY (%(channels)s)
            AND parent_id IS NULL AND NOT erased
        ORDER BY ended_at IS NULL DESC, id DESC LIMIT %(most)s
        """,
        viewer.scope,
    )
    return [_entry(record_from(row)) for row in found]


def _entry(run: Record) -> Entry:
    id = str(run.id)
    buttons = [runs_command("Post trace", TRACE, id=id)]
    if not run.ended_at:
        buttons.append(cancel_button(run.id))
    elif run.status == "failed":
        buttons.append(Button(label="Retry", action=RETRY_ACTION, arguments={"id": id}))
    detail = f"Run {id} · {run.outcome.replace('_', ' ')} · {run.started_at.date()}"
    return Entry(channel_id=run.channel_id, id=id, title=run.title, detail=detail, buttons=buttons)


SECTION = Section(name="runs", title="Runs", empty="Try research QUESTION.", entries=entries)
