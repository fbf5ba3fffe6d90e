"""GitHub: a repository's releases or changelog, or the repositories that match a search."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode

from adapters.connectors.github import GitHubPath
from adapters.files.formats.html import text_blocks
from adapters.files.formats.markup import markdown_blocks
from adapters.sources import feeds
from adapters.sources.changelogs import read_changelog
from adapters.sources.entries import MAX_MARKUP_CHARACTERS, entry
from adapters.sources.feeds import Cursor, PacedService, Page, Reading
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
        advice, between_searches = ("", 2) if token else (TOKEN_ADVICE, 6)
        self._core = PacedService("GitHub", fetcher, pacer, 0.1, github_pause, advice)
        self._search = replace(self._core, name="GitHub search", interval_seconds=between_searches)
        self._url = url
        self.token = token

    async def read(self, query: str, cursor: Cursor) -> Reading:
        if _repository(query):
            return await self._releases(query, cursor)
        asked = {"q": f"{query} is:public" if self.token else query, "per_page": str(REPOSITORIES)}
        if not re.search(r"\b(?:created|pushed):", query):
            asked["q"] += f" pushed:>={(datetime.now(UTC) - ACTIVE_WITHIN).date()}"
        return await self._found(query, asked if "sort:" in query else {**asked, "sort": "stars"})

    async def best(self, query: str, limit: int) -> Sequence[FeedEntry]:
        """The public repositories that fit best, of any age."""
        asked = {"q": f"{query} is:public", "per_page": str(min(limit, REPOSITORIES))}
        return (await self._found(query, asked)).entries

    async def changelog(self, file: GitHubPath, cursor: Cursor) -> Listing:
        path = f"/repos/{file.repository}/contents/{quote(file.path)}"
        path += "" if file.ref == "HEAD" else f"?{urlencode({'ref': file.ref})}"
        reply = await self._get(path, {"Accept": "application/vnd.github.raw+json"})
        if reply.status == 404:
            cause = f"GitHub has no file {file.path} in {file.repository}."
            raise Problem("not_found", cause, "Check the address in a browser.")
        reply.require_success("GitHub")
        name, url = file.repository.partition("/")[2], file.url
        log = await asyncio.to_thread(
            read_changelog, decode(reply.body), url, cursor, url=url, name=name
        )
        log = log or feeds.no_changelog("GitHub")
        return replace(log, private=await self._is_private(file.repository))

    async def _releases(self, repository: str, cursor: Cursor) -> Reading:
        path = f"/repos/{repository}/releases?per_page={RELEASES_PER_PAGE}"

        async def next_page(pages: int, _: int) -> Page:
            reply = await self._get(f"{path}&page={pages + 1}")
            return await asyncio.to_thread(_release_page, reply, repository)

        reply = await self._get(path, feeds.conditions(cursor))
        if reply.status == 304:
            return Unchanged()
        releases, _ = page = await asyncio.to_thread(_release_page, reply, repository)
        if not releases:  # Many projects only tag their releases, and tell of them in a file.
            try:
                log = await self.changelog(GitHubPath(repository, "HEAD", "CHANGELOG.md"), cursor)
                return replace(log, address=f"github:{repository}")
            except Problem as problem:
                if "history" in cursor or problem.code not in ("not_found", "not_a_feed"):
                    raise
        private = await self._is_private(repository)
        listing = Listing(
            address=f"github:{repository}",
            name=f"{repository} releases",
            cursor={} if private else feeds.validators(reply),  # to notice when it is made public
            private=private,
            notes=() if releases else (f"{repository} has published no releases.",),
        )
        return await feeds.catch_up(listing, page, next_page, cursor)

    async def _is_private(self, repository: str) -> bool:
        if not self.token:
            return False
        reply = await self._get(f"/repos/{repository}")
        reply.require_success("GitHub")
        return record_of(reply.json()).get("private") is not False

    async def _found(self, query: str, asked: dict[str, str]) -> Listing:
        reply = await self._get(f"/search/repositories?{urlencode(asked)}")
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
            name=f"GitHub: {query}",
            entries=tuple(map(_repository_entry, public)),
            notes=("GitHub's search ran out of time, so some are missing.",) if timed_out else (),
        )

    async def _get(self, path: str, headers: Mapping[str, str] | None = None) -> Fetched:
        service = self._search if path.startswith("/search/") else self._core
        reply = await service.get(
            self._url + path, {**github_headers(self.token), **(headers or {})}
        )
        require_good_token(reply)
        return reply


def spell(query: str) -> str:
    return _repository(query) or query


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
    published = (each for each in records_of(releases) if not each.get("draft"))
    entries = [_release_entry(each, repository) for each in published]
    return entries, 'rel="next"' in reply.headers.get("link", "")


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
