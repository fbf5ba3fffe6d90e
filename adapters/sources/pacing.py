"""Fetching from a service that has rate rules."""

from collections.abc import Callable, Mapping

from adapters.web.fetcher import MAX_BYTES, TIMEOUT_SECONDS, Fetcher
from adapters.web.replies import Fetched
from core.errors import Throttled
from core.web import Pacer

PAUSE_SECONDS = 600.0  # When a service does not say how long.


def asked_pause(reply: Fetched) -> float | None:
    if reply.status == 429:
        return reply.retry_after_seconds or PAUSE_SECONDS
    return reply.retry_after_seconds if reply.status == 503 else None


class PacedService:
    def __init__(
        self,
        name: str,
        fetcher: Fetcher,
        pacer: Pacer,
        *,
        interval_seconds: float,
        pause_after: Callable[[Fetched], float | None] = asked_pause,
        advice: str = "",
        timeout_seconds: float = TIMEOUT_SECONDS,
    ) -> None:
        self._name = name
        self._fetcher = fetcher
        self._pacer = pacer
        self._interval_seconds = interval_seconds
        self._pause_after = pause_after
        self._advice = advice
        self._timeout_seconds = timeout_seconds

    async def get(
        self, url: str, *, headers: Mapping[str, str] | None = None, max_bytes: int = MAX_BYTES
    ) -> Fetched:
        """A pause that the service asks for holds back all of its sources, in every process."""
        await self._pacer.wait_turn(self._name, self._interval_seconds)
        reply = await self._fetcher.get(
            url, headers=headers, max_bytes=max_bytes, timeout_seconds=self._timeout_seconds
        )
        if seconds := self._pause_after(reply):
            await self._pacer.hold(self._name, seconds)
            if reply.status >= 400:
                cause = f"{self._name} asks for fewer requests. {self._advice}"
                raise Throttled(cause.strip(), seconds)
        return reply
