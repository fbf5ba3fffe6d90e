"""How long a sender may still speak in its channel, for the adapters to ask at the last instant."""

import time
from contextvars import ContextVar
from dataclasses import dataclass


class LeaseLost(Exception):
    """Another process has taken over the channel, or may have."""


@dataclass(slots=True)
class Hold:
    until: float  # By the wall clock, which goes on while a machine sleeps.


HOLD: ContextVar[Hold | None] = ContextVar("hold", default=None)


async def require_hold(*_: object) -> None:
    """A hook for just before a request's body is written to its socket.

    A frozen process wakes up in the middle of what it was doing, before any timer can stop it. By
    then another may have looked for its post, found none, and sent it.
    """
    if (hold := HOLD.get()) and time.time() > hold.until:
        raise LeaseLost
