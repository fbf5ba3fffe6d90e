"""Feeds and OPML lists, on the web or in a file, and finding a site's feed or changelog."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from adapters.files.formats import html
from adapters.sources.changelogs import product_in, read_changelog
from adapters.sources.entries import path_of, web_address
from adapters.sources.formats import MAX_FEED_BYTES, Content, parse
from adapters.web.fetcher import TIMEOUT_SECONDS, Fetcher
from adapters.web.replies import Fetched, moment, web_link
from core.base.errors import Problem, Throttled
from core.base.outside.sources import FeedEntry, Listing, Subscriptions, Unchanged
from core.base.outside.web import Pacer
from core.base.text.links import CHANGELOG_NAME, host_of
from core.base.text.plain import one_line

Cursor = Mapping[str, str]
Reading = Listing | Unchanged | Subscriptions
Getter = Callable[[str, Mapping[str, str]], Awaitable[Fetched]]  # Takes an address and headers.

_ACCEPT = {"Accept": "application/atom+xml,application/rss+xml,application/feed+json,*/*;q=0.8"}
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_STOP_GUESSING = ("timeout", "rate_limited")


def conditions(cursor: Cursor) -> dict[str, str]:
    """The headers that let a server answer "nothing changed"."""
    return {header: cursor[name] for name, header in _VALIDATORS.items() if name in cursor}


def validators(reply: Fetched) -> dict[str, str]:
    found = {name: reply.headers.get(name, "") for name in _VALIDATORS}
    return {name: v for name, v in found.items() if v and v.isascii() and v.isprintable()}


async def read_url(get: Getter, address: str, cursor: Cursor, *, discover: bool = True) -> Reading:
    reply = await get(address, _ACCEPT | conditions(cursor))
    if cursor and (reply.status == 304 or _is_as_before(reply, cursor)):
        return Unchanged()
    if not isinstance(content := await _content(reply, address, reply.host), str):
        return content
    if "history" in cursor:
        return await _changelog(content, address, reply, cursor) or no_changelog(reply.host)
    if cursor or not discover:
        # An error or parking page must not move a known feed's followers to some other feed.
        cause = f"{reply.host} now sends something other than a feed at that address."
        raise Problem("not_a_feed", cause, "If that lasts, follow the site's address again.")
    return await _find_feed(get, content, address, reply)


async def read_file(address: str, cursor: Cursor) -> Reading:
    path = path_of(address)
    file = Fetched("", 200, {}, await asyncio.to_thread(_file_bytes, path))
    if _is_as_before(file, cursor):
        return Unchanged()
    if not isinstance(content := await _content(file, address, path.name), str):
        return content
    if log := await _changelog(content, address, file, cursor):
        return log
    cause = f"{path.name} is not a feed or a changelog."
    raise Problem("not_a_feed", cause, "Give an RSS, Atom, JSON Feed, OPML or changelog file.")


async def _content(reply: Fetched, address: str, unnamed: str) -> Content:
    reply.require_success()
    found = await parse(reply.body, url=reply.url, charset=reply.charset)
    if not isinstance(found, Listing):
        return found
    return replace(
        found, address=address, name=one_line(found.name) or unnamed, cursor=_mark(reply)
    )


async def _changelog(text: str, address: str, reply: Fetched, cursor: Cursor) -> Listing | None:
    url = address if reply.url else None
    # The name stays as it was first read, or items that were renamed would be news again.
    product = cursor.get("product", "") if "history" in cursor else product_in(text)
    name = product or host_of(url) or path_of(address).parent.name
    log = await asyncio.to_thread(read_changelog, text, address, cursor, url=url, name=name)
    return log and replace(log, cursor={**log.cursor, **_mark(reply), "product": product})


def no_changelog(place: str) -> NoReturn:
    cause = f"What {place} sends has no sections that are headed by a version or a date."
    raise Problem("not_a_feed", cause, "Check in a browser that the changelog is at that address.")


def _mark(reply: Fetched) -> Cursor:
    """The hash saves parsing again what a server without validators sends again."""
    return {**validators(reply), "content": hashlib.sha256(reply.body).hexdigest()}


def _is_as_before(reply: Fetched, cursor: Cursor) -> bool:
    return _mark(reply)["content"] == cursor.get("content")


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


# Finding the feed of a site.

_MOST_ADVERTISED = 3
_LONGEST_PAGE = 2_000_000
_FEED_TYPE = re.compile(r"(?:rss|atom|rdf)\+xml|feed\+json")
_FEED_PATH = re.compile(r"(?:[/.](?:feed|rss|atom)(?:\.xml|\.json|/)?|/index\.xml)$")
_COMMON_PATHS = ("feed", "feed.xml", "rss", "rss.xml", "atom.xml", "index.xml", "feed.json")
# A site's main feed stands for these sections, but not for `/@someone` or for one article.
_MAIN_SECTIONS = ("/blog", "/news", "/posts", "/articles", "/index.html", "/index.php")


async def _find_feed(get: Getter, page: str, asked: str, reply: Fetched) -> Listing:
    advertised, guesses, logs = await asyncio.to_thread(_candidates, page, reply.url)
    changelog = await _changelog(page, asked, reply, {})
    if changelog and CHANGELOG_NAME.search(urlsplit(asked).path):
        # Every page of a site advertises its blog, which is not what was asked for.
        advertised, guesses = [link for link in advertised if CHANGELOG_NAME.search(link)], []
    failure = Problem(
        "not_a_feed",
        f"That page at {reply.host} is not a feed, and no feed was found for it."
        " Nor is it a changelog, with sections that are headed by a version or a date.",
        "Give the feed's or the changelog's own address, or use `seed` for a single page.",
    )
    for address in dict.fromkeys([*advertised, *guesses]):
        try:
            return await _read_candidate(get, address)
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
            return await _read_candidate(get, address, changelog=True)
    raise failure


async def _read_candidate(get: Getter, address: str, *, changelog: bool = False) -> Listing:
    reply = await get(address, _ACCEPT)
    content = await _content(reply, address, reply.host)
    if changelog and isinstance(content, str):
        return await _changelog(content, address, reply, {}) or no_changelog(reply.host)
    if not isinstance(content, Listing):
        raise Problem("not_a_feed", "It is no feed.", "Tell the site's publisher.")
    return content


def _candidates(page: str, url: str) -> tuple[list[str], list[str], list[str]]:
    """The feeds that the page advertises, guesses, and the site's changelogs, each best first."""
    root = html.parse(page[:_LONGEST_PAGE])
    base = web_link(root.xpath("string(//base/@href)"), url) or url
    advertised, linked, logs = [], [], []
    for each in root.xpath("//link[@href] | //a[@href]"):
        link = web_address(web_link(re.sub("^feed://", "http://", each.get("href")), base) or "")
        if not link:
            continue
        if each.tag == "link":
            advertised += [link] * _advertises(each.get("rel", ""), each.get("type", ""), link)
        elif _FEED_PATH.search(urlsplit(link).path):
            linked += [link] * (host_of(link) == host_of(url))  # Others are a blogroll's.
        elif CHANGELOG_NAME.match(link.rstrip("/").rpartition("/")[2]):
            logs += [link] * f".{host_of(link)}".endswith(f".{host_of(url)}")
    advertised = sorted(dict.fromkeys(advertised), key=lambda link: "comments" in link.lower())
    guesses = linked[:2] + _common_places(url)
    return advertised[:_MOST_ADVERTISED], guesses, [*dict.fromkeys(logs)][:2]


def _advertises(relation: str, media_type: str, link: str) -> bool:
    if not {"alternate", "feed"} & set(relation.lower().split()):
        return False
    media_type = media_type.lower()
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


# Services that have rate rules, and give their entries page by page.

PAUSE_SECONDS = 600.0  # When a service does not say how long.
MAX_PAGES = 5

Page = tuple[Sequence[FeedEntry], bool]  # With whether more follow.


def asked_pause(reply: Fetched) -> float | None:
    if reply.status == 429:
        return reply.retry_after_seconds or PAUSE_SECONDS
    return reply.retry_after_seconds if reply.status == 503 else None


@dataclass(frozen=True, slots=True)
class PacedService:
    name: str
    fetcher: Fetcher
    pacer: Pacer
    interval_seconds: float
    pause_after: Callable[[Fetched], float | None] = asked_pause
    advice: str = ""
    timeout_seconds: float = TIMEOUT_SECONDS

    async def get(self, url: str, headers: Mapping[str, str] | None = None) -> Fetched:
        """A pause that the service asks for holds back all of its sources, in every process."""
        await self.pacer.wait_turn(self.name, self.interval_seconds)
        reply = await self.fetcher.get(
            url, headers=headers, max_bytes=MAX_FEED_BYTES, timeout_seconds=self.timeout_seconds
        )
        if seconds := self.pause_after(reply):
            await self.pacer.hold(self.name, seconds)
            if reply.status >= 400:
                raise Throttled(
                    f"{self.name} asks for fewer requests. {self.advice}".strip(), seconds
                )
        return reply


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
    latest, has_more = page
    entries, pages, notes = list(latest), 1, listing.notes
    last_read = moment(cursor.get("newest"))
    while last_read and has_more:
        if any(item.published and item.published <= last_read - overlap for item in latest):
            break
        if pages == MAX_PAGES:
            notes += (f"Only the newest {len(entries):,} items were read.",)
            break
        try:
            latest, has_more = await next_page(pages, len(entries))
        except Problem as problem:
            # The old cursor makes the next read go back as far again.
            notes += (f"Older items are still to be read. {problem.cause}",)
            return replace(listing, entries=tuple(entries), cursor=cursor, notes=notes)
        entries += latest
        pages += 1
    newest = max((item.published for item in entries if item.published), default=last_read)
    reached = {**listing.cursor, **({"newest": newest.isoformat()} if newest else {})}
    return replace(listing, entries=tuple(entries), cursor=reached, notes=notes)
