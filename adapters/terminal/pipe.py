"""Lines from a script."""

import asyncio
import os

from core.errors import Problem

MAX_LINE_BYTES = 2_000_000  # Room for a tool's longest arguments, in any script and quoting.


class Pipe:
    """Reads without a thread, which would keep the program from ending while it waits."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unread = bytearray()
        self._refused = False  # The line at the start of `_unread` is to be passed over.

    async def line(self) -> str:
        """Raises Problem as soon as a line is too long. The next call gives the line after it."""
        while self._refused:
            await self._fill()
            _, ended, self._unread = self._unread.partition(b"\n")
            self._refused = not ended
        await self._fill()
        line, _, rest = self._unread.partition(b"\n")
        if len(line) > MAX_LINE_BYTES:
            self._refused = True
            cause = f"That line is over the limit of {MAX_LINE_BYTES // 10**6} MB."
            raise Problem("too_long", cause, "Shorten it. A long text goes in as a file.")
        self._unread = rest
        return line.decode("utf-8-sig", errors="replace").removesuffix("\r")

    async def _fill(self) -> None:
        while b"\n" not in self._unread and len(self._unread) <= MAX_LINE_BYTES:
            if not (more := await self._read()):
                break
            self._unread += more
        if not self._unread:
            raise EOFError

    async def _read(self) -> bytes:
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        try:
            loop.add_reader(self._descriptor, ready.set)
        except OSError:  # A file on disk cannot be waited for, and need not be.
            await asyncio.sleep(0)  # But Ctrl-C must get its turn in one that never ends.
            return os.read(self._descriptor, 65536)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(self._descriptor)
        return os.read(self._descriptor, 65536)
