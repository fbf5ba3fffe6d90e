"""Choosing the embedder and the reranker, and embeddings from any OpenAI-compatible server."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from adapters.models.endpoint import Endpoint, Names, Refused
from adapters.models.local import LocalEmbedder, LocalReranker, unit_rows
from core.base.errors import Problem
from core.base.text.plain import one_line

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


_NAMES = Names(
    server="embedding server",
    url="INSIGHTGAP_EMBEDDING_URL",
    key="INSIGHTGAP_EMBEDDING_KEY",
    model="INSIGHTGAP_EMBEDDING_MODEL",
)
_BATCH_SIZES = (64, 10, 1)  # The next is tried when one is refused. DashScope takes 10.
_BYTES_PER_TOKEN = 5
_REST_SECONDS = 300


class RemoteEmbedder:
    def __init__(
        self, model: str, url: str | None, key: str | None, *, timeout_seconds: float = 60
    ) -> None:
        self.name = model
        self._endpoint = Endpoint(url, key, _NAMES)
        self._timeout_seconds = timeout_seconds
        self._resting_until = 0.0
        self._batch_size = _BATCH_SIZES[0]

    async def embed(self, texts: Sequence[str], *, max_tokens: int = 256) -> NDArray[np.float32]:
        inputs = [_input(text, max_tokens) for text in texts]
        rows: list[list[float]] = []
        while len(rows) < len(inputs):
            rows += await self._first_batch(inputs[len(rows) :])
        try:
            return unit_rows(rows)
        except (TypeError, ValueError) as error:
            raise self._endpoint.unexpected_reply() from error

    async def close(self) -> None:
        await self._endpoint.close()

    async def _first_batch(self, inputs: list[str]) -> list[list[float]]:
        size = self._batch_size
        while True:
            try:
                rows = await self._request(inputs[:size])
            except Refused as refusal:
                smaller = [limit for limit in _BATCH_SIZES if limit < min(size, len(inputs))]
                if refusal.code == "model_failed" or not smaller:
                    raise
                size = smaller[0]
            else:
                self._batch_size = size
                return rows

    async def _request(self, inputs: list[str]) -> list[list[float]]:
        hanging = Problem(
            "model_timeout",
            f"The embedding server did not answer within {self._timeout_seconds:g} seconds.",
            "Try again later.",
        )
        if time.monotonic() < self._resting_until:  # Each wait would hold a place in the queue.
            raise hanging
        body = {"model": self.name, "input": inputs, "encoding_format": "float"}
        try:
            async with asyncio.timeout(self._timeout_seconds):
                reply = await self._endpoint.post("/embeddings", body)
            # Some servers leave out an index of zero.
            by_index = {row.get("index") or 0: row["embedding"] for row in reply["data"]}
            return [by_index[index] for index in range(len(inputs))]
        except TimeoutError as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            raise hanging from error
        except (LookupError, TypeError, AttributeError) as error:
            raise self._endpoint.unexpected_reply() from error


def _input(text: str, max_tokens: int) -> str:
    """Bytes follow tokens more closely than characters do. OpenAI refuses an empty string."""
    limit = max_tokens * _BYTES_PER_TOKEN
    return one_line(text).encode()[:limit].decode(errors="ignore") or "-"


def embedder(
    model: str | None, url: str | None, key: str | None
) -> LocalEmbedder | RemoteEmbedder | None:
    """An address or a key means a server. Otherwise the model is a hub name or a folder."""
    model = (model or "").strip()
    if model.lower() == "off":
        return None
    if not (url or key):
        return LocalEmbedder(model)
    if not model:
        remedy = "Set INSIGHTGAP_EMBEDDING_MODEL to one that the server offers."
        raise Problem("bad_setting", "An embedding server is set, but no model.", remedy)
    return RemoteEmbedder(model, url, key)


def reranker(model: str | None, embedding_model: str | None) -> LocalReranker | None:
    """Whoever switched the embedder off wants keywords only, and no download."""
    chosen, embedding = ((name or "").strip() for name in (model, embedding_model))
    if (chosen or embedding).lower() == "off":
        return None
    return LocalReranker(chosen)
