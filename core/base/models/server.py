"""What is asked of the servers that run chat models and embedders."""

from __future__ import annotations

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from core.base.errors import Problem
from core.base.text.plain import shorten

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_OVERTAKING_SECONDS = 2  # Requests that leave this close together may arrive in any order.

MAX_IMAGES = 4
MAX_IMAGE_BYTES = 5_000_000

# By content, since a chat app's name for a file proves nothing.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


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


class TooLong(Problem):
    """The prompt did not fit the model's context, of which `tokens` is the size, if it showed."""

    def __init__(self, cause: str, tokens: int | None) -> None:
        remedy = "Give the model a longer context. For Ollama, set OLLAMA_CONTEXT_LENGTH=16384."
        super().__init__("model_context", cause, remedy)
        self.tokens = tokens


class ChatServer(Protocol):
    async def complete(self, prompt: Prompt, *, thinking: bool = False) -> Completion:
        """Retries what is worth retrying, then raises Problem. Cancelling drops the request.

        `thinking` leaves room for long reasoning before the answer.
        """


@dataclass(slots=True, eq=False)
class _Request:
    timer: asyncio.Timeout
    seconds: float
    sent_at: float
    due_at: float


class WaitingLine:
    """The requests that are out at one server, with time limits that leave out their waiting.

    A server with one slot, as Ollama is by default, queues requests without saying so. A request
    therefore has its whole time from the moment that the last one ahead of it ended. Those behind
    one that timed out gain nothing, or a hanging server would be waited for once for each.
    """

    def __init__(self) -> None:
        self._requests: list[_Request] = []

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        clock = asyncio.get_running_loop().time
        async with asyncio.timeout(None) as timer:
            request = _Request(timer, seconds, sent_at=clock(), due_at=clock() + seconds)
            self._requests.append(request)
            self._set_timers()
            try:
                yield
            finally:
                self._requests.remove(request)
                for other in () if timer.expired() else self._requests:
                    if other.sent_at > request.sent_at - _OVERTAKING_SECONDS:
                        other.due_at = clock() + other.seconds
                self._set_timers()

    def _set_timers(self) -> None:
        latest = 0.0
        for request in self._requests:
            latest = max(latest, request.due_at)
            if not request.timer.expired():
                request.timer.reschedule(latest)


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Identifies the vector space. Vectors under different names must never be compared."""

    async def embed(self, texts: Sequence[str], *, max_tokens: int = 256) -> NDArray[np.float32]:
        """One row of unit length per text, from about its first `max_tokens`. Raises Problem."""


class Reranker(Protocol):
    @property
    def name(self) -> str: ...

    async def scores(self, query: str, texts: Sequence[str]) -> list[float] | None:
        """The log odds that each text answers, or None in a language that it cannot read.

        Raises Problem.
        """


# Pictures for the vision tier.


def image_type(content: bytes) -> str | None:
    kinds = (kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL))
    return next(kinds, None)


def data_url(name: str, content: bytes) -> str:
    if len(content) > MAX_IMAGE_BYTES:
        limit = f"{MAX_IMAGE_BYTES / 1e6:g} MB"
        cause = f"{shorten(name, 100)} is over the limit of {limit} for an image."
        raise Problem("too_large", cause, "Crop it, or save it as a smaller JPEG.")
    return f"data:{image_type(content)};base64,{base64.b64encode(content).decode()}"
