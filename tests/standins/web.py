"""A web site on loopback whose pages a test sets, and a builder of feeds to put on it.

async with Site() as site:
    url = site.serve("/feed", rss([{"title": "Hello", "link": "https://example.org/1"}]))
"""

import asyncio
import hashlib
import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import format_datetime
from xml.sax.saxutils import escape

from aiohttp import web


@dataclass(frozen=True)
class Page:
    body: object = b""  # bytes, text, or a dict or list to send as JSON
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay_seconds: float = 0
    etag: bool = True  # Send an ETag, and answer 304 to a request that has it.


@dataclass
class Visit:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes
    target: str  # Path and query, with their escapes as they were sent.
    status: int | None = None


class Site:
    def __init__(self):
        self.visits = []
        self.most_at_once = 0
        self._at_once = 0
        self._pages = {}

    async def __aenter__(self):
        self._runner = web.ServerRunner(
            web.Server(self._answer, handler_cancellation=True, access_log=None),
            shutdown_timeout=0.1,
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def url(self, path=""):
        return f"http://127.0.0.1:{self.port}{path}"

    def serve(self, path, body=b"", **details):
        """Set a path's page, and return its URL. `details` are the fields of Page."""
        return self.route(path, lambda _: Page(body, **details))

    def route(self, path, answer):
        """Let a function, plain or async, make the Page for each Visit to a path."""
        self._pages[path] = answer
        return self.url(path)

    def visits_to(self, path):
        return [visit for visit in self.visits if visit.path == path]

    async def _answer(self, request):
        body = await request.read()
        visit = Visit(
            request.method,
            request.path,
            dict(request.query),
            request.headers,
            body,
            request.raw_path,
        )
        self.visits.append(visit)
        page = self._pages.get(request.path, lambda _: Page("Not found", status=404))(visit)
        if inspect.isawaitable(page):
            page = await page
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            await asyncio.sleep(page.delay_seconds)
        finally:
            self._at_once -= 1
        response = _response(page, visit)
        visit.status = response.status
        return response


def _response(page, visit):
    body = json.dumps(page.body) if isinstance(page.body, dict | list) else page.body
    body = body.encode() if isinstance(body, str) else body
    response = web.Response(body=body, status=page.status, headers=page.headers)
    response.headers.setdefault("Content-Type", _content_type(body))
    if page.etag and page.status == 200:
        etag = response.headers.setdefault("ETag", f'"{hashlib.sha256(body).hexdigest()[:16]}"')
        if visit.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers={"ETag": etag})
    return response


def _content_type(body):
    start = body[:200].lstrip().lower()
    if start.startswith((b"<!doctype html", b"<html")):
        return "text/html"
    if start.startswith(b"<"):
        return "application/xml"
    return "application/json" if start.startswith((b"{", b"[")) else "text/plain"


def rss(items, title="Example feed", link="https://example.org/"):
    """RSS 2.0. An item is a dict with any of title, link, description, guid and pubDate."""
    body = "".join(
        "<item>" + "".join(_element(name, value) for name, value in item.items()) + "</item>\n"
        for item in items
    )
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<rss version="2.0"><channel>\n'
        f"{_element('title', title)}{_element('link', link)}\n{body}</channel></rss>\n"
    )


def _element(name, value):
    if value is None:
        return ""
    text = format_datetime(value) if isinstance(value, datetime) else str(value)
    return f"<{name}>{escape(text)}</{name}>"
