"""Where a request was made, and by whom."""

from dataclasses import dataclass

from core.chat.events import Role

LOCAL = "local"


@dataclass(frozen=True, slots=True, kw_only=True)
class Channel:
    id: int  # What every scoped row refers to.
    key: str  # "slack:TEAM:CHANNEL", "discord:GUILD:CHANNEL" or a local name
    platform: str
    workspace: str  # "slack:TEAM", "discord:GUILD" or "local"
    name: str
    direct: bool
    outsiders: bool
    open_to_all: bool

    @property
    def ref(self) -> str:
        """The platform's own id for it."""
        return self.key.rpartition(":")[2]


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    key: str  # "PLATFORM:USER", which is what `author` columns hold
    name: str
    role: Role
    zone: str | None = None
    operator: bool = False  # At the command line: no personal limits, and may name local files.

    @property
    def user(self) -> str:
        return self.key.partition(":")[2]
