"""What every request to GitHub's API shares: its address, its headers and its limits."""

import time

from adapters.web.replies import DEFAULT_PAUSE_SECONDS, Fetched, bounded_pause
from core.errors import Problem, Throttled

GITHUB_API_URL = "https://api.github.com"
TOKEN_ADVICE = "With GITHUB_TOKEN set, it allows more."


def github_headers(
    token: str | None, accept: str = "application/vnd.github+json"
) -> dict[str, str]:
    return {"Accept": accept, **({"Authorization": f"Bearer {token}"} if token else {})}


def github_pause(reply: Fetched) -> float | None:
    """A limit is a 403 or a 429. The last request that is allowed also says when it lifts."""
    if reply.status in (403, 429, 503) and reply.retry_after_seconds:
        return reply.retry_after_seconds
    if reply.headers.get("x-ratelimit-remaining") == "0":
        reset = reply.headers.get("x-ratelimit-reset", "")
        return (
            bounded_pause(float(reset) - time.time())
            if reset.isdecimal()
            else DEFAULT_PAUSE_SECONDS
        )
    # The secondary limit, on bursts, may be named only in the message.
    limited = reply.status == 429 or (reply.status == 403 and b"rate limit" in reply.body.lower())
    return DEFAULT_PAUSE_SECONDS if limited else None


def require_good_token(reply: Fetched) -> None:
    if reply.status == 401:
        remedy = "The bot's operator can renew or unset GITHUB_TOKEN."
        raise Problem("access_denied", "GitHub does not accept the token.", remedy)


def require_within_limits(reply: Fetched, token: str | None) -> None:
    if reply.status in (403, 429) and (seconds := github_pause(reply)):
        cause = "GitHub asks for fewer requests."
        raise Throttled(cause if token else f"{cause} {TOKEN_ADVICE}", seconds)
