"""Where on Home a person is, and the buttons that lead from there. Both are a stored format."""

import json
from dataclasses import dataclass, replace

from core.chat.message import Button

GO, ACT, ACT_SLOWLY = "home.go", "home.act", "home.act_slowly"


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    tab: bool = False  # On a Home tab, and not in a message.
    section: str = ""  # None of them for the overview.
    page: int = 1

    @classmethod
    def read(cls, written: str) -> "View":
        tab, section, page = json.loads(written)
        return cls(tab=tab, section=section, page=page)

    @property
    def written(self) -> str:
        return json.dumps([self.tab, self.section, self.page])

    def go(self, label: str, section: str = "", page: int = 1) -> Button:
        there = replace(self, section=section, page=page)
        return Button(label=label, action=GO, arguments={"view": there.written})

    def carry(self, button: Button, channel_id: int, *, slow: bool) -> Button:
        """A button that is pressed on Home, and acts in that channel."""
        meaning = json.dumps([self.written, channel_id, button.action, dict(button.arguments)])
        return replace(button, action=ACT_SLOWLY if slow else ACT, arguments={"carried": meaning})
