"""The worker that `serve` brings along, in a process of its own.

Platforms allow three seconds for an acknowledgement. In one process with the work, that is missed
as soon as a digest is ranked while many people click.
"""

import asyncio
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable

_NICENESS = 5


class OwnWorker:
    """Create it before any thread, connection or event loop, since it forks."""

    def __init__(self, work: Callable[[], int]) -> None:
        self._line, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            self._line.close()
            sys.exit(_work_when_told(theirs, work))
        theirs.close()

    def start(self, on_exit: Callable[[], None]) -> None:
        """It waits for this, so that a mistake in the set-up is reported only once."""
        loop = asyncio.get_running_loop()

        def hung_up() -> None:
            loop.remove_reader(self._line)
            on_exit()

        self._line.sendall(b".")
        loop.add_reader(self._line, hung_up)

    async def stop(self) -> bool:
        """Let it finish what is under way. False if it had failed."""
        os.kill(self._pid, signal.SIGTERM)
        _, status = await asyncio.to_thread(os.waitpid, self._pid, 0)
        return os.waitstatus_to_exitcode(status) in (0, -signal.SIGTERM)


def _work_when_told(line: socket.socket, work: Callable[[], int]) -> int:
    def die_with_serve() -> None:
        line.recv(1)
        os._exit(1)

    if not line.recv(1):
        return 0
    os.nice(_NICENESS)
    threading.Thread(target=die_with_serve, daemon=True).start()
    return work()
