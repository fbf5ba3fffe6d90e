"""The embedder and the reranker on this machine. They and their libraries load on first use."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from core.base.errors import Problem
from core.base.store.disk import MB, lack_of_room
from core.base.text.terms import mostly_english

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from adapters.models.hub import ModelFiles
    from adapters.models.onnx import CrossEncoder, Encoder

Loaded = TypeVar("Loaded")
Output = TypeVar("Output")

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_DOWNLOAD_BYTES = 150 * MB
_THREADS = min(os.cpu_count() or 1, 8)
_RETRY_AFTER_SECONDS = 300


class LocalModel(Generic[Loaded]):
    default: str
    # The words for what goes wrong.
    code: str
    noun: str
    kind: str
    setting: str

    def __init__(self, name: str = "") -> None:
        self.name = name or self.default
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix=self.code)
        self._loading = threading.Lock()
        self._loaded: Loaded | None = None
        self._failure: Problem | None = None
        self._failed_at = 0.0

    async def ready(self) -> Loaded:
        loop = asyncio.get_running_loop()
        return self._loaded or await loop.run_in_executor(self._threads, self.load)

    async def each(self, work: Callable[[str], Output], texts: Sequence[str]) -> list[Output]:
        loop, waiting = asyncio.get_running_loop(), enumerate(texts)
        outputs: dict[int, Output] = {}

        # One text at a time, so that a search gets its turn in the middle of a large upload.
        async def keep_a_core_busy() -> None:
            for at, text in waiting:
                outputs[at] = await loop.run_in_executor(self._threads, work, text)

        await asyncio.gather(*(keep_a_core_busy() for _ in range(_THREADS)))
        return [outputs[at] for at in range(len(texts))]

    def load(self) -> Loaded:
        """It blocks, downloads the model if need be, and raises Problem."""
        with self._loading:
            if self._failure and time.monotonic() - self._failed_at < _RETRY_AFTER_SECONDS:
                raise self._failure.with_traceback(None)
            try:
                self._loaded = self._loaded or self._open()
            except Problem as problem:
                self._failure, self._failed_at = problem, time.monotonic()
                raise
            return self._loaded

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def files(self) -> ModelFiles:
        from adapters.models import hub

        folder = Path(self.name).expanduser()
        if folder.is_dir() or self.name.startswith(("/", ".", "~")):
            files = hub.find(lambda name: folder / name if (folder / name).is_file() else None)
        elif not (files := hub.find(partial(hub.cached, self.name))):
            print(f"Downloading the {self.noun} {self.name}. This happens once.", file=sys.stderr)
            try:
                files = hub.find(partial(hub.fetched, self.name))
            # The hub's client lets through the errors of whichever transport it chose.
            except Exception as error:
                raise lack_of_room(hub.CACHE, _DOWNLOAD_BYTES) or Problem(
                    f"{self.code}_download",
                    f"The {self.noun} {self.name} could not be downloaded.",
                    "Check the connection to huggingface.co and the free disk space, or set"
                    f" {self.setting} to a folder that holds the model.",
                ) from error
        if files is None:
            raise Problem(
                f"{self.code}_unknown",
                f"No {self.noun} was found at {self.name}.",
                f"Set {self.setting} to a Hugging Face model or a folder that has tokenizer.json and"
                " onnx/model.onnx, or to off.",
            )
        return files

    def _open(self) -> Loaded:
        if not find_spec("onnxruntime"):
            raise Problem(
                f"{self.code}_missing",
                f"The local {self.code} needs onnxruntime, which has no build for Python 3.14 on"
                " Intel Macs or macOS 13.",
                f"Install insightgap with Python 3.13, or set {self.setting} to off.",
            )
        files = self.files()
        try:
            return self._start(files)
        # The runtime and the tokenizer raise bare Exceptions.
        except Exception as error:
            raise Problem(
                f"{self.code}_broken",
                f"The {self.noun} {self.name} could not be run.",
                f"Check that it is a {self.kind} in ONNX format, or a BERT checkpoint of one, and"
                " that the Hugging Face cache can be written. If its download is damaged, delete it"
                " from there.",
            ) from error

    def _start(self, files: ModelFiles) -> Loaded:
        raise NotImplementedError


class LocalEmbedder(LocalModel["Encoder"]):
    default = DEFAULT_MODEL
    code, noun, kind = "embedder", "embedding model", "sentence encoder"
    setting = "INSIGHTGAP_EMBEDDING_MODEL"

    async def embed(self, texts: Sequence[str], *, max_tokens: int = 256) -> NDArray[np.float32]:
        if not texts:
            return unit_rows([])
        encode = partial((await self.ready()).encode, max_tokens=max_tokens)
        return unit_rows(await self.each(encode, texts))

    def _start(self, files: ModelFiles) -> Encoder:
        from adapters.models.onnx import Encoder

        return Encoder(files)


class LocalReranker(LocalModel["CrossEncoder"]):
    default = "cross-encoder/ms-marco-MiniLM-L6-v2"
    code, noun, kind = "reranker", "reranker", "cross-encoder"
    setting = "INSIGHTGAP_RERANKER_MODEL"

    async def scores(self, query: str, texts: Sequence[str]) -> list[float] | None:
        model = await self.ready()
        if model.english_only and not (mostly_english([query]) and mostly_english(texts)):
            return None
        return await self.each(partial(model.score, query), texts)

    def _start(self, files: ModelFiles) -> CrossEncoder:
        from adapters.models.onnx import CrossEncoder

        return CrossEncoder(files)


def download(model: str = DEFAULT_MODEL) -> None:
    """Fetch an embedder and the reranker ahead of their first use."""
    LocalEmbedder(model).load()
    LocalReranker().load()


def unit_rows(rows: Sequence[Any]) -> NDArray[np.float32]:
    """Raises ValueError unless the rows are finite numbers, equally many in each."""
    import numpy as np

    if not rows:
        return np.zeros((0, 0), dtype=np.float32)
    matrix = np.asarray(rows, dtype=np.float32)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise ValueError("not a matrix of numbers")
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-12)
    return matrix
