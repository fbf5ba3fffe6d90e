"""Lines from a script."""

import asyncio
import os


class Pipe:
    """Reads without a thread, which would keep the program from ending while it waits."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unread = bytearray()

    async def line(self) -> str:
        while b"\n" not in self._unread and (more := await self._read()):
            self._unread += more
        if not self._unread:
            raise EOFError
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode("utf-8-sig", errors="replace").removesuffix("\r")

    async def _read(self) -> bytes:
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        try:
            loop.add_reader(self._descriptor, ready.set)
        except OSError:  # A file on disk cannot be waited for, and need not be.
            return os.read(self._descriptor, 65536)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(self._descriptor)
        return os.read(self._descriptor, 65536)
