"""The watches that the person started, those that have had an alert first."""

from core.home.section import Entry, Section, Viewer
from core.store.database import Connection
from core.watches.messages import SHOW, button, controls, standing, title_of
from core.watches.records import watches_where


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    watches = await watches_where(
        db,
        "author = %(person)s AND channel_id = ANY (%(channels)s) ORDER BY paused,"
        " (SELECT max(id) FROM alerts WHERE watch_id = watches.id) DESC NULLS LAST, id DESC"
        " LIMIT %(most)s",
        viewer.scope,
    )
    return [
        Entry(
            channel_id=watch.channel_id,
            id=str(watch.id),
            title=title_of(watch),
            detail=standing(watch),
            buttons=[button(watch, "Open", SHOW), *controls(watch)],
        )
        for watch in watches
    ]


SECTION = Section(
    name="watches", title="Watches", empty="Press Watch on a verdict or a report.", entries=entries
)
