"""The sections of Home, in their order."""

from core.errors import Problem
from core.home.section import Section
from core.home.sections import (
    approvals,
    artifacts,
    memory,
    roadmaps,
    runs,
    saved,
    settings,
    skills,
    watches,
)
from core.text.plain import shorten

SECTIONS = (
    approvals.SECTION,
    runs.SECTION,
    saved.SECTION,
    watches.SECTION,
    artifacts.SECTION,
    roadmaps.SECTION,
    skills.SECTION,
    memory.SECTION,
    settings.SECTION,
)


def section_called(name: str) -> Section:
    if found := next((each for each in SECTIONS if each.name == name.lower()), None):
        return found
    names = ", ".join(each.name for each in SECTIONS)
    raise Problem("not_found", f"Home has no section “{shorten(name, 40)}”.", f"It has {names}.")
