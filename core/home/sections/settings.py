"""How each of the person's channels is set up."""

from core.chat.events import Role
from core.chat.message import Form, Question
from core.feed.commands import FOCUS, SCHEDULE, SOURCES
from core.feed.interests import focus_of
from core.home.section import Entry, Section, Viewer, runs_command
from core.store.database import Connection, Row, rows
from core.text.plain import shorten

_FOCUS = Form(
    title="Focus",
    questions=(Question(name="topics", label="What the channel cares about", required=True),),
)
_SCHEDULE = Form(
    title="Schedule",
    questions=(
        Question(name="when", label="When digests come", hint="weekdays 9:00", required=True),
    ),
)


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    found = await rows(
        db,
        """
        SELECT id, key, (SELECT written FROM schedules WHERE channel_id = id) AS schedule,
            EXISTS (SELECT FROM web_off WHERE channel_id = id) AS web_off
        FROM channels WHERE id = ANY (%(channels)s) ORDER BY direct, name LIMIT %(most)s
        """,
        viewer.scope,
    )
    return [_entry(row, await focus_of(db, row["id"]), viewer.person.role) for row in found]


def _entry(channel: Row, focus: str, role: Role) -> Entry:
    changing = [
        runs_command("Set focus", FOCUS, form=_FOCUS),
        runs_command("Set schedule", SCHEDULE, form=_SCHEDULE),
    ]
    return Entry(
        channel_id=channel["id"],
        id=channel["key"],
        title=f"Focus: {shorten(focus, 80) or 'none'}",
        detail=f"Digests: {channel['schedule'] or 'when asked for'}"
        f" · web {'off' if channel['web_off'] else 'on'}",
        buttons=[runs_command("Sources", SOURCES), *changing * (role >= Role.MANAGER)],
    )


SECTION = Section(
    name="settings", title="Settings", empty="Invite me to a channel.", entries=entries
)
