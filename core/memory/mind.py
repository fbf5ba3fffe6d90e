"""What memory works with."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from core.chat.erasure import Eraser
from core.memory.records import Memory
from core.models.chat import ChatModels
from core.models.embedding import Embedder
from core.store.database import Connection, Database


@dataclass(frozen=True, slots=True, kw_only=True)
class Mind:
    database: Database
    embedder: Embedder | None  # None for keywords only.
    models: ChatModels
    zone_named: Callable[[str], str]  # As `schedule` reads a zone. Raises Problem.
    erasers: Callable[[], Sequence[Eraser]]  # Those of all features.
    # Takes these memories' words out of runs and their traces, in every channel but the one given.
    untrace: Callable[[Connection, Sequence[Memory], int], Awaitable[None]]
