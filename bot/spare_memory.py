"""Giving freed memory back to the system.

glibc keeps what the embedder and the parsers freed, so that a worker would stay as large as it was
during its largest digest.
"""

import asyncio
import ctypes

_EVERY_SECONDS = 10


async def keep_giving_back() -> None:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Other C libraries have none.
    while trim:
        await asyncio.sleep(_EVERY_SECONDS)
        await asyncio.to_thread(trim, 0)
