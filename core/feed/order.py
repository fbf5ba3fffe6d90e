"""What a digest is asked to be."""

from dataclasses import dataclass

from core.models.chat import Payer

DEFAULT_SIZE = 5
MOST_IN_CHAT = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    payer: Payer
    focus: str
    size: int = DEFAULT_SIZE
    preview: bool = False

    @property
    def most_always(self) -> int:
        """More than this of the items that are always posted wait for the next digest."""
        person = self.payer.person
        return 1000 if person and person.operator else MOST_IN_CHAT
