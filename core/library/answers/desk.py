"""What answering works with."""

from dataclasses import dataclass

from core.library.library import Library
from core.models.chat import ChatModels


@dataclass(frozen=True, slots=True)
class Desk:
    library: Library
    models: ChatModels
