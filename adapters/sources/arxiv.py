"""arXiv: a category's daily announcements, or the newest papers for a query."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

from adapters.sources import feeds
from adapters.sources.feeds import PAUSE_SECONDS, Cursor, PacedService, Page, Reading
from adapters.sources.formats import parse
from adapters.web.fetcher import Fetcher
from adapters.web.replies import Fetched
from core.base.errors import Problem, Throttled
from core.base.outside.sources import FeedEntry, Listing
from core.base.outside.web import Pacer
from core.base.text.plain import shorten

PAGE_SIZE = 100

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 40  # It stalls for up to half a minute before it says "too many".
_ANNOUNCED_WITHIN = timedelta(days=5)  # After submission, over a long weekend.
_CATEGORY = re.compile(
    r"(astro-ph|cond-mat|cs|econ|eess|gr-qc|hep-(?:ex|lat|ph|th)|math|math-ph|nlin|nucl-(?:ex|th)"
    r"|physics|q-bio|q-fin|quant-ph|stat)(?:\.([a-z-]+))?"
)
_PAPER = re.compile(r"(?:\d{4}\.\d{4,5}|[a-z-]+(?:\.[A-Z]{2})?/\d{7})(?:v\d+)?")
_TOKEN = re.compile(r'(?:\w+:)?(?:"[^"]*"|\[[^\]]*\])|[()]|[^\s()"]+')
_FIELD = re.compile(r"(?:ti|au|abs|co|jr|cat|rn|id|all|submittedDate|lastUpdatedDate):")
_TOTAL = re.compile(rb"totalResults[^<>]*>\s*(\d{1,12})")
_OPERATORS = ("AND", "OR", "ANDNOT")


class Arxiv:
    def __init__(self, fetcher: Fetcher, pacer: Pacer, *, api_url: str, rss_url: str) -> None:
        self._service = PacedService(
            "arXiv", fetcher, pacer, 3, pause_after=_pause, timeout_seconds=_TIMEOUT_SECONDS
        )
        self._one_connection = asyncio.Lock()
        self._api_url = api_url
        self._rss_url = rss_url

    async def read(self, query: str, cursor: Cursor) -> Reading:
        listing = Listing(address=f"arxiv:{query}", name=f"arXiv: {query}")
        if _categories(query):
            return await self._announcements(listing, query, cursor)
        first = await self._page(query, 0)
        return await feeds.catch_up(
            listing, first, lambda _, at: self._page(query, at), cursor, overlap=_ANNOUNCED_WITHIN
        )

    async def best(self, query: str, limit: int) -> Sequence[FeedEntry]:
        """The papers that fit best, of any age."""
        return (await self._page(query, 0, size=min(limit, PAGE_SIZE), by="relevance"))[0]

    async def get(self, url: str, headers: Mapping[str, str] | None = None) -> Fetched:
        async with self._one_connection:
            reply = await self._service.get(url, headers)
        if seconds := _pause(reply):  # With HTTP 200.
            raise Throttled("arXiv asks for fewer requests.", seconds)
        return reply

    async def _announcements(self, listing: Listing, categories: str, cursor: Cursor) -> Reading:
        found = await feeds.read_url(
            self.get, f"{self._rss_url}/{categories}", cursor, discover=False
        )
        if not isinstance(found, Listing):
            return found
        if found.name.startswith("Feed error"):
            remedy = "Pick one from https://arxiv.org/category_taxonomy."
            raise Problem("bad_query", f"arXiv has no category {categories}.", remedy)
        quiet = f"arXiv has announced nothing in {categories} today, as at weekends and holidays."
        notes = found.notes if found.entries else (quiet,)
        return replace(found, address=listing.address, name=listing.name, notes=notes)

    async def _page(
        self, query: str, start: int, *, size: int = PAGE_SIZE, by: str = "submittedDate"
    ) -> Page:
        asked = {"id_list": query} if _PAPER.fullmatch(query) else {"search_query": _search(query)}
        order = {"sortBy": by, "sortOrder": "descending"}
        window = {"start": start, "max_results": size}
        url = f"{self._api_url}?{urlencode({**asked, **order, **window})}"
        # The API now and then sends an empty page in the middle of its results.
        for _ in range(_ATTEMPTS):
            papers = await _papers(reply := await self.get(url))
            total = int(found[1]) if (found := _TOTAL.search(reply.body)) else 0
            if papers or not (start or total):
                return papers, start + len(papers) < total
        raise Problem("bad_reply", "arXiv keeps sending an empty page.", "Try again later.")


def _pause(reply: Fetched) -> float | None:
    """arXiv has several ways to say "too many", and seldom says for how long."""
    if reply.status in (406, 429, 503) or reply.body.startswith(b"Rate exceeded"):
        return reply.retry_after_seconds or PAUSE_SECONDS
    return None


async def _papers(reply: Fetched) -> Sequence[FeedEntry]:
    if reply.status != 400 or b"<feed" not in reply.body:
        reply.require_success("arXiv")
    feed = await parse(reply.body, url=reply.url)
    if not isinstance(feed, Listing):
        raise Problem("bad_reply", "arXiv sent no list of papers.", "Try again later.")
    if feed.entries and "/api/errors" in (feed.entries[0].guid or ""):
        said = shorten(feed.entries[0].text, 200).rstrip(".")
        cause = f"arXiv does not accept the query: {said}."
        raise Problem("bad_query", cause, 'Write it like arxiv:ti:"speculative decoding".')
    return feed.entries


def spell(query: str) -> str:
    return _categories(query) or query * bool(_TOKEN.search(query))


def _categories(query: str) -> str | None:
    """`cs.ai, cs.CL` is `cs.AI+cs.CL`. Without a separator, `math physics` is words to search."""
    separators = r"[\s,+]+" if "." in query else r"\s*[,+]\s*"
    names = set()
    for word in filter(None, re.split(separators, query.lower())):
        if not (found := _CATEGORY.fullmatch(word)):
            return None
        archive, subject = found[1], found[2] or ""
        names.add(f"{archive}.{subject.upper() if len(subject) == 2 else subject}".rstrip("."))
    return "+".join(sorted(names)) or None


def _search(query: str) -> str:
    """Every word is required. Left alone, arXiv would take any one of them."""
    terms: list[str] = []
    for token in _TOKEN.findall(query):
        starts_term = token not in (*_OPERATORS, ")")
        if starts_term and terms and terms[-1] not in (*_OPERATORS, "("):
            terms.append("AND")
        is_word = starts_term and token != "(" and not _FIELD.match(token)
        terms.append(f"all:{token}" if is_word else token)
    return " ".join(terms)
