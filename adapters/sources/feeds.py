"""Feeds and OPML lists, on the web or in a file, and finding a site's feed."""

import asyncio
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from adapters.sources.addresses import path_of
from adapters.sources.discovery import feed_candidates
from adapters.sources.entries import Feed, source_name
from adapters.sources.formats import MAX_FEED_BYTES, OtherText, parse
from adapters.web.replies import Fetched
from core.errors import Problem
from core.feed.reading import Listing, Subscriptions, Unchanged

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
    if cursor or not discover:
        # An error or parking page must not move a known feed's followers to some other feed.
        cause = f"{reply.host} now sends something other than a feed at that address."
        raise Problem("not_a_feed", cause, "If that lasts, follow the site's address again.")
    return await _find_feed(web, content, reply)


async def read_file(address: str, cursor: Cursor) -> Reading:
    path = path_of(address)
    body = await asyncio.to_thread(_file_bytes, path)
    fingerprint = _fingerprint(body)
    if fingerprint == cursor.get("content"):
        return Unchanged()
    content = await parse(body)
    if isinstance(content, OtherText):
        cause = f"{path.name} is not a feed."
        raise Problem("not_a_feed", cause, "Give an RSS, Atom, JSON Feed or OPML file.")
    if isinstance(content, Subscriptions):
        return content
    return _listing(content, address, unnamed=path.name, cursor={"content": fingerprint})


async def _find_feed(web: Getter, page: OtherText, reply: Fetched) -> Listing:
    advertised, guesses = await asyncio.to_thread(feed_candidates, page.text, reply.url)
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
    raise failure


async def _read_candidate(web: Getter, address: str) -> Listing:
    reply = await _get(web, address, {})
    reply.require_success()
    content = await parse(reply.body, url=reply.url, charset=reply.charset)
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
        f"That page at {host} is not a feed, and no feed was found for it.",
        "Give the feed's own address, or use `seed` for a single page.",
    )
