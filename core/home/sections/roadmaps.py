"""The roadmaps that the person asked for or has begun."""

from dataclasses import replace

from core.home.section import MOST_ENTRIES, Entry, Section, Viewer
from core.learning.messages import SHOW, bar, button, tick_button
from core.learning.records import Roadmap, followed_by
from core.store.database import Connection


async def entries(db: Connection, viewer: Viewer) -> list[Entry]:
    channel_ids = [channel.id for channel in viewer.channels]
    return list(map(_entry, await followed_by(db, channel_ids, viewer.person.key, MOST_ENTRIES)))


def _entry(roadmap: Roadmap) -> Entry:
    detail, buttons = bar(roadmap), [button(roadmap, "Open", SHOW)]
    if step := roadmap.next_step:
        detail += f" · next is step {step.n}, {step.lesson.title}"
        buttons.append(replace(tick_button(roadmap, step), label="Tick off next"))
    return Entry(
        channel_id=roadmap.channel_id,
        id=str(roadmap.id),
        title=roadmap.topic,
        detail=detail,
        buttons=buttons,
    )


SECTION = Section(name="roadmaps", title="Roadmaps", empty="Try roadmap TOPIC.", entries=entries)
