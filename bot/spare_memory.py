"""Giving freed memory back to the system.

glibc keeps what the embedder and the parsers freed, so that a worker would stay as large as it was
during its largest digest. And at the threshold that `main` sets, Python would keep the cycles that
runs leave behind for hours.
"""

import asyncio
import ctypes
import gc
import itertools

_EVERY_SECONDS = 10
_TRIMS_TO_A_COLLECTION = 6  # One stops the event loop for a fifth of a second.


async def keep_giving_back() -> None:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Other C libraries have none.
    for turn in itertools.count(1):
        await asyncio.sleep(_EVERY_SECONDS)
        if turn % _TRIMS_TO_A_COLLECTION == 0:
            gc.collect()
        if trim:
            await asyncio.to_thread(trim, 0)
