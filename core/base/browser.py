"""The gate that every search and every page passes: a channel's rules, and the cache of pages."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from hashlib import sha256
from itertools import groupby
from typing import Protocol
from urllib.parse import urlsplit

from core.base.chat.channels import Channel
from core.base.chat.message import Button, Footnote, Message, bold, footnote
from core.base.errors import Problem
from core.base.outside.documents import Block
from core.base.outside.web import Consent, Searched, WideSearch
from core.base.store.database import Connection, Database, Stored, first, one
from core.base.store.jobs import Jobs
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt
from core.base.text.terms import terms

WEB_OFF = "web_off"
DOMAIN_BLOCKED = "domain_blocked"

_KEPT_FOR = timedelta(days=1)  # Public pages, for all channels.

ROUNDS_AT_ONCE = 4
_SPARE_HITS = 10  # Asked for on top of the limit where rules may drop some.
_CONNECTIONS = 2  # A burst of pages would otherwise make the pool open all that it may.

SEARCH = "agent.search"  # The action of the button that offers a search. The agent handles it.
MAX_QUERY_CHARS = 300

_LABEL = "Search the web"
_ADDRESS = re.compile(r"\S*(?:://|@)\S+|\S+\.\w{2,}[/?#]\S*")


@dataclass(frozen=True, slots=True)
class Rules:
    """What admins let a channel do on the web."""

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


@dataclass(frozen=True, kw_only=True)
class WebPage:
    """The text of a page or a PDF. The cache holds it as JSON."""

    url: str  # After redirects. It is the `source` of each excerpt.
    title: str
    blocks: tuple[Block, ...]  # Without menus and banners. Only those of a PDF have a place.
    dated: str = ""  # The ISO date that it states.
    notes: tuple[str, ...] = ()  # What was not read.
    public: bool = False  # Anyone would have been sent the same, and the site lets it be kept.

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks)

    @cached_property
    def excerpts(self) -> tuple[Excerpt, ...]:
        """The whole article, or each page of a PDF. At least one."""
        own = Excerpt(source=self.url, text="", title=self.title, url=self.url, dated=self.dated)
        return tuple(
            replace(own, text="\n\n".join(block.text for block in there), where=where)
            for where, there in groupby(self.blocks, lambda block: block.where)
        )


_PAGE = Stored(WebPage)


class PageReader(Protocol):
    def prepare(self) -> None:
        """Start loading what reading needs, and return at once."""

    async def article(self, url: str, admit: Callable[[str], None] = ...) -> WebPage:
        """`admit` hears of each address before it is asked for, redirects too, and may raise."""


class Browser:
    """Call it from as many tasks as you like. The rules are read anew for each call."""

    def __init__(self, database: Database, search: WideSearch, pages: PageReader) -> None:
        self._database = database
        self._search = search
        self._pages = pages
        # If all runs asked for their pages together, the last would time out behind the others'.
        self.rounds = asyncio.Semaphore(ROUNDS_AT_ONCE)
        self._turn = asyncio.Semaphore(_CONNECTIONS)

    def prepare(self) -> None:
        """Call it before a wait, such as for a plan, and the first page is read sooner."""
        self._pages.prepare()

    async def rules(self, channel_id: int) -> Rules:
        async with self._turn, self._database.connection() as db:
            return await rules_of(db, channel_id)

    async def search(self, consent: Consent, query: str, limit: int) -> Searched:
        """No hits means that nothing was found.

        Raises Problem: web_not_asked, web_off, or all providers failed.
        A query that starts with `arxiv:` or `github:` goes to that service alone.
        """
        if not consent.given:
            cause = "Nobody asked for the web, so nothing was sent to a search engine."
            raise Problem("web_not_asked", cause, "Write “search the web for” and the words.")
        rules = await self.rules(consent.channel_id)
        rules.require_on()
        self.prepare()
        found = await self._search.search_all(query, limit + _SPARE_HITS * bool(rules.domains))
        admitted = tuple(hit for hit in found.hits if rules.admits(hit.url))
        if found.hits and not admitted:
            note = f"This channel's domain rules left out {count(len(found.hits), 'result')}."
            return Searched((), (*found.notes, note))
        return replace(found, hits=admitted[:limit])

    async def read(self, channel_id: int, url: str, max_age: timedelta = _KEPT_FOR) -> WebPage:
        """A whole page or PDF. Raises Problem: web_off, domain_blocked, or why it cannot be had."""
        async with self._turn, self._database.connection() as db:
            rules = await rules_of(db, channel_id)
            rules.require(url)
            query = "SELECT download, hosts FROM pages WHERE key = %s AND fetched_at > now() - %s"
            kept = await first(db, query, [_key(url), max_age])
        if not kept:
            return await self._visit(url, rules)
        for host in kept["hosts"]:
            rules.require(f"//[{host}]" if ":" in host else f"//{host}")
        return _PAGE.load(kept["download"])

    async def _visit(self, url: str, rules: Rules) -> WebPage:
        hosts: list[str] = []  # All that are asked on the way: another channel may block one.

        def admit(address: str) -> None:
            rules.require(address)
            hosts.append(host_in(address))

        page = await self._pages.article(url, admit)
        if page.public:
            async with self._turn, self._database.connection() as db:
                await db.execute(
                    "INSERT INTO pages (key, download, hosts) VALUES (%s, %s, %s) ON CONFLICT (key)"
                    " DO UPDATE SET download = excluded.download, hosts = excluded.hosts,"
                    " fetched_at = now()",
                    [_key(url), _PAGE.dump(page), hosts],
                )
        return page


async def expire_pages(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    await db.execute(
        "DELETE FROM pages WHERE key = ANY (ARRAY("
        " SELECT key FROM pages WHERE fetched_at < now() - %s LIMIT 200 FOR UPDATE SKIP LOCKED))",
        [_KEPT_FOR],
    )


def _key(url: str) -> bytes:
    # The exact address: `canonical` would take a paper's abstract for its PDF.
    return sha256(url.strip().partition("#")[0].encode(errors="replace")).digest()


# Offering a search that nobody asked for: a button, under the very words that it would send.


def as_query(words: str) -> str:
    """Without addresses, since some engines fetch one that they are sent."""
    return shorten(_ADDRESS.sub(" ", words), MAX_QUERY_CHARS).rstrip("…")


def sends(label: str, query: str, more: str = "") -> Footnote:
    return footnote(bold(label), f" sends “{query}” to a search engine{more}.")


async def offering_search(db: Connection, channel_id: int, message: Message, words: str) -> Message:
    query = as_query(words)
    if not terms(query) or not (await rules_of(db, channel_id)).on:
        return message
    button = Button(label=_LABEL, action=SEARCH, arguments={"query": query})
    blocks = (*message.blocks, sends(_LABEL, query))
    return replace(message, blocks=blocks, buttons=(*message.buttons, button))


async def withdraw_offer(db: Connection, channel_id: int, message_key: str) -> None:
    """Unlike most buttons, this one's row holds words."""
    await db.execute(
        "DELETE FROM buttons WHERE action = %s"
        " AND outbox_id = (SELECT id FROM outbox WHERE channel_id = %s AND key = %s)",
        [SEARCH, channel_id, message_key],
    )
