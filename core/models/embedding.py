"""Turning text into vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Identifies the vector space. Vectors under different names must never be compared."""

    async def embed(self, texts: Sequence[str], *, max_tokens: int = 256) -> NDArray[np.float32]:
        """One row of unit length per text, from about its first `max_tokens`. Raises Problem."""
