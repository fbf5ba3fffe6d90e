"""Parsing in child processes, so that a file can crash or exhaust nothing but its own parser."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

from adapters.files import refusals
from core.base.errors import Problem
from core.base.outside.documents import MAX_FILE_BYTES, Block, Parsed

# Two, so that one long scan does not hold up everyone else's files.
_PROCESSES = 2
_IDLE_SECONDS = 30
_PAGE_BLOCKS = 10_000
_USUAL_BYTES = 10_000_000
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "TESSDATA_PREFIX")


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    seconds: float = 120  # For a file of the usual size at most. A larger one gets its share more.
    ocr_seconds: float = 480  # On top of `seconds`. Pages that do not fit are named.
    memory_bytes: int = 1024 * 2**20


class Parsers:
    """Starts children on demand and keeps them between the files of a batch."""

    def __init__(self, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._turns = asyncio.Semaphore(_PROCESSES)
        self._idle: dict[_Child, asyncio.TimerHandle] = {}

    async def parse(self, name: str, content: bytes, media_type: str = "") -> Parsed:
        if len(content) > MAX_FILE_BYTES:
            raise refusals.too_large(name)
        seconds = self._limits.seconds * max(1, len(content) / _USUAL_BYTES)
        file = {"name": name, "media_type": media_type, "ocr_seconds": self._limits.ocr_seconds}
        request = {**file, "size": len(content), "seconds": seconds}
        async with self._turns:
            child = self._take()
            try:
                reply = await asyncio.to_thread(child.ask, request, content)
            except BaseException:
                child.stop()
                raise
            if reply is None:
                raise _death_of(name, child.stop(), seconds)
            if len(content) > _USUAL_BYTES or reply["blocks"] > _PAGE_BLOCKS:
                child.stop()  # Its memory is needed for what comes next.
            else:
                loop = asyncio.get_running_loop()
                self._idle[child] = loop.call_later(_IDLE_SECONDS, self._retire, child)
        if "problem" in reply:
            raise Problem(*reply["problem"])
        blocks = _PackedBlocks(reply["pages"], reply["blocks"])
        return Parsed(
            title=reply["title"],
            blocks=blocks if len(blocks) > _PAGE_BLOCKS else tuple(blocks),
            dated=date.fromisoformat(reply["dated"]) if reply["dated"] else None,
            notes=tuple(reply["notes"]),
        )

    async def close(self) -> None:
        for child in list(self._idle):
            self._retire(child)

    def _take(self) -> "_Child":
        while self._idle:
            child, retirement = self._idle.popitem()
            retirement.cancel()
            if child.process.poll() is None:
                return child
            child.stop()
        return _Child(self._limits.memory_bytes)

    def _retire(self, child: "_Child") -> None:
        self._idle.pop(child).cancel()
        child.stop()


def _death_of(name: str, status: int | None, seconds: float) -> Problem:
    if status == -signal.SIGALRM:
        return refusals.too_large(name, f"takes over {seconds:.4g} seconds to read")
    return Problem(
        "damaged",
        f"{name} is damaged or needs too much memory: the reader stopped on it.",
        "Export it again, in parts if it is large.",
    )


class _Child:
    def __init__(self, memory_bytes: int) -> None:
        environment = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        environment |= {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            # Each thread of numpy or Tesseract reserves memory that counts against the cap.
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_THREAD_LIMIT": "1",
        }
        arguments = [str(os.getpid()), str(memory_bytes), str(_PAGE_BLOCKS)]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "adapters.files.child", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Parsers' warnings quote the document.
            env=environment,
            cwd="/",
            start_new_session=True,
        )
        # Also runs when the program exits, or forgets this child.
        self.stop = weakref.finalize(self, _end, self.process)

    def ask(self, request: dict[str, Any], content: bytes) -> dict[str, Any] | None:
        """The reply, or None if the child died. JSON, as a pickle would let it run code here."""
        requests, replies = self.process.stdin, self.process.stdout
        assert requests and replies
        try:
            requests.write(json.dumps(request).encode() + b"\n")
            requests.write(content)
            requests.flush()
            reply: dict[str, Any] = json.loads(replies.readline())
            reply["pages"] = []
            for _ in range(0, reply["blocks"], _PAGE_BLOCKS):
                if not (page := replies.readline()).endswith(b"\n"):
                    return None
                reply["pages"].append(zlib.compress(page, 1))
        except (OSError, ValueError):
            return None
        return reply


def _end(process: subprocess.Popen[bytes]) -> int:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # Its own group, which holds any Tesseract.
    with suppress(BrokenPipeError), process:
        pass  # Leaving the block closes the pipes.
    return process.wait()


@dataclass(frozen=True)
class _PackedBlocks(Sequence[Block]):
    """Unpacked a page at a time. As objects, a table's rows take many times the memory."""

    pages: Sequence[bytes]
    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Block]:
        for page in self.pages:
            blocks = json.loads(zlib.decompress(page))
            for text, where, headings, kind, parents, marker, links in blocks:
                yield Block(
                    text=text,
                    where=where,
                    headings=tuple(headings),
                    kind=kind,
                    parents=tuple(parents),
                    marker=marker,
                    links=tuple(map(tuple, links)),
                )

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(islice(self, *index.indices(self.length)))
        return next(islice(self, range(self.length)[index], None))
