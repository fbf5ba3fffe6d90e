"""Public pages, kept for a day for all channels."""

from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256

from core.chat.scope import Channel
from core.store.database import Connection, first
from core.store.jobs import Jobs
from core.store.stored import Stored
from core.web import Download

KEPT_FOR = timedelta(days=1)

_DOWNLOAD = Stored(Download)


@dataclass(frozen=True, slots=True)
class Visit:
    download: Download
    hosts: tuple[str, ...]  # All that were asked on the way: another channel may block one.


async def cached(db: Connection, url: str, max_age: timedelta) -> Visit | None:
    query = "SELECT download, hosts FROM pages WHERE key = %s AND fetched_at > now() - %s"
    row = await first(db, query, [_key(url), max_age])
    return Visit(_DOWNLOAD.load(row["download"]), tuple(row["hosts"])) if row else None


async def keep(db: Connection, url: str, visit: Visit) -> None:
    await db.execute(
        "INSERT INTO pages (key, download, hosts) VALUES (%s, %s, %s) ON CONFLICT (key)"
        " DO UPDATE SET download = excluded.download, hosts = excluded.hosts, fetched_at = now()",
        [_key(url), _DOWNLOAD.dump(visit.download), list(visit.hosts)],
    )


async def expire_pages(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    await db.execute(
        "DELETE FROM pages WHERE key = ANY (ARRAY("
        " SELECT key FROM pages WHERE fetched_at < now() - %s LIMIT 200 FOR UPDATE SKIP LOCKED))",
        [KEPT_FOR],
    )


def _key(url: str) -> bytes:
    # The exact address: `canonical` would take a paper's abstract for its PDF.
    return sha256(url.strip().partition("#")[0].encode(errors="replace")).digest()
