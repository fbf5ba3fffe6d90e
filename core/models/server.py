"""What is asked of a server that runs chat models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol


@dataclass(frozen=True, slots=True)
class Turn:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[str, ...] = ()  # As data: URLs.


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    model: str
    turns: tuple[Turn, ...]
    schema: Mapping[str, Any]  # The JSON Schema of the reply. Not every server enforces it.

    @property
    def chars(self) -> int:
        return sum(len(turn.content) for turn in self.turns)


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    input_tokens: int
    output_tokens: int
    ending: Literal["complete", "cut_off", "declined"] = "complete"


class ChatServer(Protocol):
    async def complete(self, prompt: Prompt) -> Completion:
        """Retries what is worth retrying, then raises Problem. Cancelling drops the request."""
