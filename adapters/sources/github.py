"""GitHub: a repository's releases or changelog, or the repositories that match a search."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import quote, urlencode

from adapters.connectors.github import GitHubPath
from adapters.files.formats.html import text_blocks
from adapters.files.formats.markup import markdown_blocks
from adapters.sources.changelogs import read_changelog
from adapters.sources.entries import MAX_MARKUP_CHARACTERS, bad_source, entry, source_name
from adapters.sources.feeds import (
    Cursor,
    PacedService,
    Page,
    Reading,
    catch_up,
    conditions,
    no_changelog,
    validators,
)
from adapters.sources.formats import MAX_FEED_BYTES
from adapters.web.decoding import decode
from adapters.web.fetcher import Fetcher
from adapters.web.replies import (
    TOKEN_ADVICE,
    Fetched,
    Record,
    github_headers,
    github_pause,
    moment,
    record_of,
    records_of,
    require_good_token,
    text_of,
    web_link,
)
from core.base.errors import Problem
from core.base.outside.sources import FeedEntry, Listing, Unchanged, no_repository
from core.base.outside.web import Pacer

RELEASES_PER_PAGE = 30  # A hundred, with their lists of assets, can pass the limit on size.
REPOSITORIES = 100
ACTIVE_WITHIN = timedelta(days=90)

_REPOSITORY = re.compile(r"([a-z\d][\w-]*/(?!\.+$)[\w.-]+?)(?:\.git|/releases)?/?", re.ASCII)
_SIMPLER_QUERY = "Use at most 256 characters and five of AND, OR and NOT, and check its qualifiers."


class GitHub:
    def __init__(self, fetcher: Fetcher, pacer: Pacer, *, url: str, token: str | None) -> None:
        service = partial(
            PacedService,
            fetcher=fetcher,
            pacer=pacer,
            pause_after=github_pause,
            advice="" if token else TOKEN_ADVICE,
        )
        self._core = service("GitHub", interval_seconds=0.1)
        self._search = service("GitHub search", interval_seconds=2 if token else 6)
        self._url = url
        self._token = token

    def spell(self, query: str) -> str:
        if not query:
            raise bad_source("github: needs owner/repo or words to search for.")
        return _repository(query) or query

    def rest_seconds(self, query: str) -> float:
        # Without a token there are 60 requests an hour, and a "not modified" costs one too.
        return 60 if self._token and _repository(query) else 1_800

    async def read(self, query: str, cursor: Cursor) -> Reading:
        if _repository(query):
            return await self._releases(query, cursor)
        return await self._repositories(query)

    async def best(self, query: str, limit: int) -> Sequence[FeedEntry]:
        """The public repositories that fit best, of any age."""
        asked = {"q": f"{query} is:public", "per_page": str(min(limit, REPOSITORIES))}
        return (await self._found(query, asked)).entries

    async def changelog(self, file: GitHubPath, cursor: Cursor) -> Listing:
        path = f"/repos/{file.repository}/contents/{quote(file.path)}"
        path += "" if file.ref == "HEAD" else f"?{urlencode({'ref': file.ref})}"
        headers = {**github_headers(self._token), "Accept": "application/vnd.github.raw+json"}
        reply = await self._core.get(self._url + path, headers=headers, max_bytes=MAX_FEED_BYTES)
        require_good_token(reply)
        if reply.status == 404:
            cause = f"GitHub has no file {file.path} in {file.repository}."
            raise Problem("not_found", cause, "Check the address in a browser.")
        reply.require_success("GitHub")
        name, url = file.repository.partition("/")[2], file.url
        log = await asyncio.to_thread(
            read_changelog, decode(reply.body), url, cursor, url=url, name=name
        )
        return replace(
            log or no_changelog("GitHub"), private=await self._is_private(file.repository)
        )

    async def _releases(self, repository: str, cursor: Cursor) -> Reading:
        path = f"/repos/{repository}/releases?per_page={RELEASES_PER_PAGE}"

        async def next_page(pages: int, _: int) -> Page:
            reply = await self._get(self._core, f"{path}&page={pages + 1}", {})
            return await asyncio.to_thread(_release_page, reply, repository)

        reply = await self._get(self._core, path, cursor)
        if reply.status == 304:
            return Unchanged()
        page = await asyncio.to_thread(_release_page, reply, repository)
        if not page.entries:  # Many projects only tag their releases, and tell of them in a file.
            try:
                log = await self.changelog(GitHubPath(repository, "HEAD", "CHANGELOG.md"), cursor)
                return replace(log, address=f"github:{repository}")
            except Problem as problem:
                if "history" in cursor or problem.code not in ("not_found", "not_a_feed"):
                    raise
        private = await self._is_private(repository)
        listing = Listing(
            address=f"github:{repository}",
            name=source_name(f"{repository} releases"),
            entries=(),
            cursor={} if private else validators(reply),  # to notice when it is made public
            private=private,
            notes=() if page.entries else (f"{repository} has published no releases.",),
        )
        return await catch_up(listing, page, next_page, cursor)

    async def _is_private(self, repository: str) -> bool:
        if not self._token:
            return False
        reply = await self._get(self._core, f"/repos/{repository}", {})
        reply.require_success("GitHub")
        return record_of(reply.json()).get("private") is not False

    async def _repositories(self, query: str) -> Listing:
        asked = {"q": f"{query} is:public" if self._token else query, "per_page": str(REPOSITORIES)}
        if not re.search(r"\b(?:created|pushed):", query):
            asked["q"] += f" pushed:>={(datetime.now(UTC) - ACTIVE_WITHIN).date()}"
        if "sort:" not in query:
            asked["sort"] = "stars"
        return await self._found(query, asked)

    async def _found(self, query: str, asked: dict[str, str]) -> Listing:
        reply = await self._get(self._search, f"/search/repositories?{urlencode(asked)}", {})
        if reply.status == 422:
            raise Problem("bad_query", "GitHub does not accept that search.", _SIMPLER_QUERY)
        reply.require_success("GitHub")
        found = record_of(reply.json())
        timed_out = found.get("incomplete_results")
        if "items" not in found or (timed_out and not found["items"]):
            raise Problem("bad_reply", "GitHub did not finish the search.", "Try again later.")
        # The query's own qualifiers may ask for more than is:public allows.
        public = [each for each in records_of(found["items"]) if not each.get("private")]
        return Listing(
            address=f"github:{query}",
            name=source_name(f"GitHub: {query}"),
            entries=tuple(map(_repository_entry, public)),
            notes=("GitHub's search ran out of time, so some are missing.",) if timed_out else (),
        )

    async def _get(self, service: PacedService, path: str, cursor: Cursor) -> Fetched:
        headers = {**github_headers(self._token), **conditions(cursor)}
        reply = await service.get(self._url + path, headers=headers, max_bytes=MAX_FEED_BYTES)
        require_good_token(reply)
        return reply


def _repository(query: str) -> str | None:
    found = _REPOSITORY.fullmatch(query.lower())
    return found[1] if found else None


def _release_page(reply: Fetched, repository: str) -> Page:
    if reply.status == 404:
        raise no_repository(repository)
    reply.require_success("GitHub")
    releases = reply.json()
    if not isinstance(releases, list):
        raise Problem("bad_reply", "GitHub sent no list of releases.", "Try again later.")
    return Page(
        [
            _release_entry(item, repository)
            for item in records_of(releases)
            if not item.get("draft")
        ],
        has_more='rel="next"' in reply.headers.get("link", ""),
    )


def _release_entry(release: Record, repository: str) -> FeedEntry:
    body = text_of(release, "body")[:MAX_MARKUP_CHARACTERS]
    return entry(
        title=_release_title(release, repository),
        blocks=markdown_blocks(body),
        url=web_link(release.get("html_url")),
        guid=text_of(release, "html_url", "id"),
        published=moment(text_of(release, "published_at", "created_at")),
    )


def _release_title(release: Record, repository: str) -> str:
    """Project, version and name, each said once: most releases are called only `v1.2`."""
    written = re.search(r"([^/]+)/releases/tag/", text_of(release, "html_url"))
    project = written[1] if written else repository.partition("/")[2]
    tag, title = text_of(release, "tag_name"), text_of(release, "name")
    if re.sub(r"^\D+(?=\d)", "", tag) not in title:
        title = f"{tag}: {title}" if title else tag
    if not re.search(rf"(?i)(?<!\w){re.escape(project)}(?!\w)", title):
        title = f"{project} {title}"
    return f"{title} (pre-release)" if release.get("prerelease") else title


def _repository_entry(repository: Record) -> FeedEntry:
    name, about = text_of(repository, "full_name"), text_of(repository, "description")
    topics = repository.get("topics")
    facts = {
        "Language": text_of(repository, "language"),
        "Topics": ", ".join(map(str, topics)) if isinstance(topics, list) else "",
    }
    details = " ".join(f"{label}: {value}." for label, value in facts.items() if value)
    return entry(
        title=name,
        blocks=text_blocks(f"{about}\n\n{details}"),
        url=web_link(repository.get("html_url")),
        guid=text_of(repository, "html_url", "id"),
        published=moment(repository.get("created_at")),
    )
