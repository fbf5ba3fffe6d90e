"""What admins let a channel do on the web."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from core.errors import Problem
from core.store.database import Connection, one
from core.text.plain import shorten

WEB_OFF = "web_off"
DOMAIN_BLOCKED = "domain_blocked"


@dataclass(frozen=True, slots=True)
class Rules:
    on: bool
    domains: Mapping[str, bool]  # True where allowed, False where blocked.

    def admits(self, url: str) -> bool:
        """The rule for the nearest domain decides. Once any is allowed, those without one are out."""
        labels = host_in(url).split(".")
        for start in range(len(labels)):
            if (allowed := self.domains.get(".".join(labels[start:]))) is not None:
                return allowed
        return not any(self.domains.values())

    def require_on(self) -> None:
        if not self.on:
            cause = "The web is turned off in this channel."
            raise Problem(WEB_OFF, cause, "An admin can turn it on with `web on`.")

    def require(self, url: str) -> None:
        self.require_on()
        if not self.admits(url):
            cause = f"This channel may not use {shorten(host_in(url), 100) or 'that address'}."
            raise Problem(DOMAIN_BLOCKED, cause, "An admin sees and changes the rules with `web`.")


def host_in(url: str) -> str:
    """In lower-case ASCII, as it is looked up. Empty if there is none."""
    try:
        return (urlsplit(url.strip()).hostname or "").encode("idna").decode().rstrip(".")
    except ValueError:
        return ""


async def rules_of(db: Connection, channel_id: int) -> Rules:
    row = await one(
        db,
        """
        SELECT NOT EXISTS (SELECT FROM web_off WHERE channel_id = %(id)s) AS is_on,
            (SELECT jsonb_object_agg(domain, allowed) FROM web_domains WHERE channel_id = %(id)s)
                AS domains
        """,
        {"id": channel_id},
    )
    return Rules(row["is_on"], row["domains"] or {})
