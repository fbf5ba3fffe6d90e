"""The skills and drafts of the person's channels."""

from core.chat.events import Role
from core.home.section import MOST_ENTRIES, Entry, Section, Viewer, runs_command
from core.skills.cards import run_button, standing
from core.skills.commands import LIST
from core.skills.records import seen_in
from core.store.database import Connection


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    query = "SELECT DISTINCT channel_id FROM skills WHERE channel_id = ANY (%(channels)s)"
    owners = {row["channel_id"] async for row in await db.execute(query, viewer.scope)}
    decides = viewer.person.role >= Role.MANAGER
    return [
        Entry(
            channel_id=channel.id,
            id=str(skill.id),
            title=skill.name,
            detail=standing(skill),
            # A draft is accepted only where its steps are shown.
            buttons=[
                runs_command("Open", LIST, name=skill.name),
                *[run_button(skill)] * skill.accepted,
            ],
        )
        for channel in viewer.channels
        if channel.id in owners
        for skill in await seen_in(db, channel, drafts=decides)
        if skill.channel_id == channel.id
    ][:MOST_ENTRIES]


SECTION = Section(
    name="skills", title="Skills", empty="Say “save this as a skill” under a run.", entries=entries
)
