"""What approvals work with."""

from dataclasses import dataclass

from core.actions.tools.toolbox import Toolbox
from core.chat.people import People
from core.store.database import Database


@dataclass(frozen=True, slots=True)
class Approvals:
    database: Database
    toolbox: Toolbox
    people: People
