"""Feeds and OPML lists, on the web or in a file, and finding a site's feed or changelog."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from html.parser import HTMLParser
from pathlib import Path
from typing import NoReturn, Protocol
from urllib.parse import urlsplit

from adapters.sources.changelogs import product_in, read_changelog
from adapters.sources.entries import Feed, path_of, source_name, web_address
from adapters.sources.formats import MAX_FEED_BYTES, OtherText, parse
from adapters.web.fetcher import MAX_BYTES, TIMEOUT_SECONDS, Fetcher
from adapters.web.replies import Fetched, moment, web_link
from core.base.errors import Problem, Throttled
from core.base.outside.sources import FeedEntry, Listing, Subscriptions, Unchanged
from core.base.outside.web import Pacer
from core.base.text.links import CHANGELOG_NAME, host_of

_MOST_ADVERTISED = 3
_LONGEST_PAGE = 2_000_000
_FEED_TYPE = re.compile(r"(?:rss|atom|rdf)\+xml|feed\+json")
_FEED_PATH = re.compile(r"(?:[/.](?:feed|rss|atom)(?:\.xml|\.json|/)?|/index\.xml)$")
_COMMON_PATHS = ("feed", "feed.xml", "rss", "rss.xml", "atom.xml", "index.xml", "feed.json")
# A site's main feed stands for these sections, but not for `/@someone` or for one article.
_MAIN_SECTIONS = ("/blog", "/news", "/posts", "/articles", "/index.html", "/index.php")


class _Links(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.advertised: list[str] = []
        self.linked: list[str] = []
        self.changelogs: list[str] = []
        self._base = url

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        said = {name: (value or "").lower() for name, value in attrs}
        written = dict(attrs).get("href") or ""
        link = web_link(re.sub(r"^feed://", "http://", written), self._base)
        if not link:
            return
        if tag == "base":
            self._base = link
        elif tag == "link" and _advertises(said.get("rel", ""), said.get("type", ""), link):
            self.advertised.append(link)
        elif tag == "a" and _FEED_PATH.search(urlsplit(link).path):
            self.linked.append(link)
        elif tag == "a" and CHANGELOG_NAME.match(link.rstrip("/").rpartition("/")[2]):
            self.changelogs.append(link)


def _feed_candidates(page: str, url: str) -> tuple[list[str], list[str], list[str]]:
    """The feeds that the page advertises, guesses, and the site's changelogs, each best first."""
    links = _Links(url)
    try:
        links.feed(page[:_LONGEST_PAGE])
    except AssertionError:  # How html.parser reports a broken `<![`. Go by what came before.
        links.reset()
    advertised = sorted(links.advertised, key=lambda link: "comments" in link.lower())
    # Links to other hosts are a blogroll's.
    own = [link for link in links.linked if urlsplit(link).netloc == urlsplit(url).netloc]
    logs = [link for link in links.changelogs if f".{host_of(link)}".endswith(f".{host_of(url)}")]
    guesses = _addresses(own[:2] + _common_places(url))
    return _addresses(advertised)[:_MOST_ADVERTISED], guesses, _addresses(logs)[:2]


def _advertises(relation: str, media_type: str, link: str) -> bool:
    if not {"alternate", "feed"} & set(relation.split()):
        return False
    # WordPress advertises its API as application/json too.
    by_path = media_type.endswith(("/json", "/xml")) and _FEED_PATH.search(urlsplit(link).path)
    return bool(_FEED_TYPE.search(media_type) or by_path)


def _common_places(url: str) -> list[str]:
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    folders = [] if path.endswith((".html", ".htm", ".php")) else [path]
    if path in _MAIN_SECTIONS:
        folders.append("")
    origin = f"{parts.scheme}://{parts.netloc}"
    return [f"{origin}{folder}/{name}" for folder in folders for name in _COMMON_PATHS]


def _addresses(links: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(web_address, links))))


Cursor = Mapping[str, str]
Reading = Listing | Unchanged | Subscriptions

_ACCEPT = "application/atom+xml,application/rss+xml,application/feed+json,*/*;q=0.8"
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_STOP_GUESSING = ("timeout", "rate_limited")


class Getter(Protocol):
    async def get(self, url: str, *, headers: Mapping[str, str], max_bytes: int) -> Fetched: ...


def conditions(cursor: Cursor) -> dict[str, str]:
    """The headers that let a server answer "nothing changed"."""
    return {header: cursor[name] for name, header in _VALIDATORS.items() if name in cursor}


def validators(reply: Fetched) -> dict[str, str]:
    found = {name: reply.headers.get(name, "") for name in _VALIDATORS}
    return {name: v for name, v in found.items() if v and v.isascii() and v.isprintable()}


async def read_url(web: Getter, address: str, cursor: Cursor, *, discover: bool = True) -> Reading:
    reply = await _get(web, address, cursor)
    if cursor and (reply.status == 304 or _fingerprint(reply.body) == cursor.get("content")):
        return Unchanged()
    reply.require_success()
    content = await parse(reply.body, url=reply.url, charset=reply.charset)
    if isinstance(content, Subscriptions):
        return content
    if isinstance(content, Feed):
        return _web_listing(content, address, reply)
    if "history" in cursor:
        return await _web_changelog(content, address, reply, cursor) or no_changelog(reply.host)
    if cursor or not discover:
        # An error or parking page must not move a known feed's followers to some other feed.
        cause = f"{reply.host} now sends something other than a feed at that address."
        raise Problem("not_a_feed", cause, "If that lasts, follow the site's address again.")
    return await _find_feed(web, content, address, reply)


async def read_file(address: str, cursor: Cursor) -> Reading:
    path = path_of(address)
    body = await asyncio.to_thread(_file_bytes, path)
    fingerprint = _fingerprint(body)
    if fingerprint == cursor.get("content"):
        return Unchanged()
    content = await parse(body)
    if isinstance(content, OtherText):
        name = product_in(content.text) or path.parent.name
        if log := await asyncio.to_thread(
            read_changelog, content.text, address, cursor, url=None, name=name
        ):
            return replace(log, cursor={**log.cursor, "content": fingerprint})
        cause = f"{path.name} is not a feed or a changelog."
        raise Problem("not_a_feed", cause, "Give an RSS, Atom, JSON Feed, OPML or changelog file.")
    if isinstance(content, Subscriptions):
        return content
    return _listing(content, address, unnamed=path.name, cursor={"content": fingerprint})


async def _find_feed(web: Getter, page: OtherText, asked: str, reply: Fetched) -> Listing:
    advertised, guesses, logs = await asyncio.to_thread(_feed_candidates, page.text, reply.url)
    changelog = await _web_changelog(page, asked, reply, {})
    if changelog and CHANGELOG_NAME.search(urlsplit(asked).path):
        # Every page of a site advertises its blog, which is not what was asked for.
        advertised, guesses = [link for link in advertised if CHANGELOG_NAME.search(link)], []
    failure = _no_feed(reply.host)
    for address in dict.fromkeys([*advertised, *guesses]):
        try:
            return await _read_candidate(web, address)
        except Problem as problem:
            if address in advertised[:1]:
                cause = f"The page names a feed that cannot be read. {problem.cause}"
                failure = Problem(problem.code, cause, problem.remedy)
            if problem.code in _STOP_GUESSING:
                raise
    if changelog:
        return changelog
    for address in logs:
        with suppress(Problem):
            return await _read_candidate(web, address, changelog=True)
    raise failure


async def _web_changelog(
    page: OtherText, address: str, reply: Fetched, cursor: Cursor
) -> Listing | None:
    name = product_in(page.text) or host_of(address)
    log = await asyncio.to_thread(
        read_changelog, page.text, address, cursor, url=address, name=name
    )
    fresh = {**validators(reply), "content": _fingerprint(reply.body)}
    return log and replace(log, cursor={**log.cursor, **fresh})


def no_changelog(place: str) -> NoReturn:
    cause = f"What {place} sends has no sections that are headed by a version or a date."
    raise Problem("not_a_feed", cause, "Check in a browser that the changelog is at that address.")


async def _read_candidate(web: Getter, address: str, *, changelog: bool = False) -> Listing:
    reply = await _get(web, address, {})
    reply.require_success()
    content = await parse(reply.body, url=reply.url, charset=reply.charset)
    if changelog and isinstance(content, OtherText):
        return await _web_changelog(content, address, reply, {}) or no_changelog(reply.host)
    if not isinstance(content, Feed):
        raise Problem("not_a_feed", "It is no feed.", "Tell the site's publisher.")
    return _web_listing(content, address, reply)


async def _get(web: Getter, address: str, cursor: Cursor) -> Fetched:
    headers = {"Accept": _ACCEPT, **conditions(cursor)}
    return await web.get(address, headers=headers, max_bytes=MAX_FEED_BYTES)


def _web_listing(feed: Feed, address: str, reply: Fetched) -> Listing:
    cursor = {**validators(reply), "content": _fingerprint(reply.body)}
    return _listing(feed, address, unnamed=reply.host, cursor=cursor)


def _listing(feed: Feed, address: str, *, unnamed: str, cursor: Cursor) -> Listing:
    name = source_name(feed.title) or source_name(unnamed)
    return Listing(
        address=address, name=name, entries=feed.entries, cursor=cursor, notes=feed.notes
    )


def _fingerprint(body: bytes) -> str:
    """Saves parsing again what a server without validators sends again."""
    return hashlib.sha256(body).hexdigest()


def _file_bytes(path: Path) -> bytes:
    try:
        if not path.exists():
            raise Problem("not_found", f"There is no file {path.name}.", "Check the path.")
        if not path.is_file():
            raise Problem("not_a_feed", f"{path.name} is not a file.", "Name the feed's own file.")
        if path.stat().st_size > MAX_FEED_BYTES:
            cause = f"{path.name} is larger than the limit of {MAX_FEED_BYTES // 2**20} MB."
            raise Problem("too_large", cause, "Use a smaller feed.")
        return path.read_bytes()
    except OSError as error:
        cause = f"{path.name} cannot be read: {error.strerror}."
        raise Problem("unreadable", cause, "Check the path and the file's permissions.") from error


def _no_feed(host: str) -> Problem:
    return Problem(
        "not_a_feed",
        f"That page at {host} is not a feed, and no feed was found for it."
        " Nor is it a changelog, with sections that are headed by a version or a date.",
        "Give the feed's or the changelog's own address, or use `seed` for a single page.",
    )


PAUSE_SECONDS = 600.0  # When a service does not say how long.


def asked_pause(reply: Fetched) -> float | None:
    if reply.status == 429:
        return reply.retry_after_seconds or PAUSE_SECONDS
    return reply.retry_after_seconds if reply.status == 503 else None


class PacedService:
    """Fetching from a service that has rate rules."""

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


MAX_PAGES = 5


@dataclass(frozen=True, slots=True)
class Page:
    entries: Sequence[FeedEntry]
    has_more: bool


async def catch_up(
    listing: Listing,
    page: Page,
    next_page: Callable[[int, int], Awaitable[Page]],
    cursor: Cursor,
    *,
    overlap: timedelta = timedelta(0),
) -> Listing:
    """Fill `listing` from its first `page` on. A source that was never read needs no more pages.

    `next_page` takes the number of pages and of entries so far. `overlap` is how late after its
    date an entry may appear.
    """
    entries, pages, notes = list(page.entries), 1, listing.notes
    last_read = moment(cursor.get("newest"))
    while last_read and page.has_more:
        if any(item.published and item.published <= last_read - overlap for item in page.entries):
            break
        if pages == MAX_PAGES:
            notes += (f"Only the newest {len(entries):,} items were read.",)
            break
        try:
            page = await next_page(pages, len(entries))
        except Problem as problem:
            # The old cursor makes the next read go back as far again.
            notes += (f"Older items are still to be read. {problem.cause}",)
            return replace(listing, entries=tuple(entries), cursor=cursor, notes=notes)
        entries += page.entries
        pages += 1
    newest = max((item.published for item in entries if item.published), default=last_read)
    reached = {**listing.cursor, **({"newest": newest.isoformat()} if newest else {})}
    return replace(listing, entries=tuple(entries), cursor=reached, notes=notes)
