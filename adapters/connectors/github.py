"""Files and folders on GitHub."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

from adapters.connectors.web import download, gone
from adapters.files import refusals
from adapters.files.folders import is_clutter
from adapters.web.fetcher import Fetcher
from adapters.web.replies import (
    GITHUB_API_URL,
    Fetched,
    github_headers,
    record_of,
    require_good_token,
    require_within_limits,
)
from core.base.errors import Problem
from core.base.outside.connectors import GONE, PRIVATE, Changes, Cursor, Page
from core.base.outside.documents import MAX_FILE_BYTES, Original

_MOST_FILES = 20_000
_REPOSITORY = r"(?P<repository>[\w-]+/[\w.-]*[\w-])"
_SHORT = re.compile(rf"github:{_REPOSITORY}(?:/(?P<path>.*))?", re.I)
_URL = re.compile(
    rf"https?://(?:www\.)?github\.com/{_REPOSITORY}"
    r"(?:/(?:tree|blob)/(?P<ref>[^/?#]+)(?P<path>[^?#]*))?/?(?:[?#].*)?",
    re.I,
)
_NOT_A_DOCUMENT = re.compile(
    r"(\.(png|jpe?g|gif|svg|webp|ico|woff2?|ttf|mp[34]|gz|jar|so|lock|min\.js)|-lock\.json)$", re.I
)


@dataclass(frozen=True, slots=True)
class GitHubPath:
    repository: str
    ref: str
    path: str

    @classmethod
    def parse(cls, written: str) -> "GitHubPath | None":
        found = _SHORT.fullmatch(written.strip()) or _URL.fullmatch(written.strip())
        if not found:
            return None
        repository = found["repository"].lower().removesuffix(".git")
        ref = unquote(found.groupdict().get("ref") or "HEAD")
        return cls(repository, ref, unquote(found["path"] or "").strip("/"))

    @property
    def url(self) -> str:
        """GitHub redirects between blob and tree, so one form serves files and folders."""
        kind = "blob" if self.path else "tree"
        place = quote(f"{self.ref}/{self.path}".rstrip("/"))
        return f"https://github.com/{self.repository}/{kind}/{place}"


@dataclass(frozen=True, slots=True)
class GitHub:
    fetcher: Fetcher
    token: str | None = None
    api_url: str = GITHUB_API_URL
    raw_url: str = "https://raw.githubusercontent.com"
    kind = "github"

    def connect(self, written: str, *, credentials: bool) -> "GitHubFiles | None":
        place = GitHubPath.parse(written)
        return GitHubFiles(self, place, credentials) if place else None

    async def get(self, url: str, name: str, accept: str = "application/json") -> Fetched:
        reply = await download(self.fetcher, url, name, github_headers(self.token, accept))
        require_good_token(reply)
        require_within_limits(reply, self.token)
        return reply

    async def for_anyone(self, place: GitHubPath) -> "GitHub":
        """The token raises the limits for a repository that GitHub calls public, and for no other."""
        reply = await self.get(f"{self.api_url}/repos/{place.repository}", place.url)
        private = record_of(reply.json()).get("private") if reply.status == 200 else None
        if private:
            raise _not_visible(PRIVATE, place)
        return self if private is False else replace(self, token=None)

    async def tree(self, asked: GitHubPath) -> tuple[GitHubPath, dict[str, Any]]:
        place = asked
        for _ in range(3):
            tree = f"{place.repository}/git/trees/{quote(place.ref, safe='')}?recursive=1"
            reply = await self.get(f"{self.api_url}/repos/{tree}", place.url)
            if reply.status != 404 or place.ref == "HEAD" or not place.path:
                break
            # An address does not show where a branch such as release/2.0 ends.
            more, _slash, path = place.path.partition("/")
            place = replace(place, ref=f"{place.ref}/{more}", path=path)
        if reply.status == 404:
            raise _not_visible(GONE, asked)
        if reply.status == 409:
            raise Problem(
                "empty", f"{asked.repository} has no commits.", "Add it once it has files."
            )
        reply.require_success("GitHub")
        listing = reply.json()
        if not isinstance(listing, dict) or not isinstance(listing.get("tree"), list):
            raise Problem("bad_reply", "GitHub sent no list of files.", "Try again later.")
        return place, listing


class GitHubFiles:
    kind = "github"

    def __init__(self, github: GitHub, place: GitHubPath, credentials: bool) -> None:
        self.address = place.url
        self.hourly = bool(github.token)  # Without one the API allows only 60 requests an hour.
        self._github = github
        self._place = place
        self._credentials = credentials
        self._files: dict[str, dict[str, Any]] | None = None
        self._truncated = False

    async def is_open(self) -> bool:
        return True  # GitHub tells, and only an admin's link opens a private repository.

    async def changes(self, cursor: Cursor | None) -> Changes:
        pages = [Page(id=url, version=file["sha"]) for url, file in (await self._listed()).items()]
        note = f"GitHub listed only part of {self._place.repository}." if self._truncated else ""
        return Changes(pages=pages, note=note)

    async def find(self, id: str) -> Page | None:
        if file := (await self._listed()).get(id):
            return Page(id=id, version=file["sha"])
        if self._truncated:
            return None
        raise gone(id)

    async def read(self, id: str) -> Original:
        if not (file := (await self._listed()).get(id)):
            raise gone(id)
        if file.get("size", 0) > MAX_FILE_BYTES:
            raise refusals.too_large(id)
        github, place = self._github, self._place
        if github.token:
            url = f"{github.api_url}/repos/{place.repository}/git/blobs/{file['sha']}"
        else:
            url = f"{github.raw_url}/{place.repository}/{quote(place.ref + '/' + file['path'])}"
        reply = await github.get(url, id, "application/vnd.github.raw+json")
        reply.require_success("GitHub")
        return Original(name=id, content=reply.body, url=id, version=file["sha"])

    async def _listed(self) -> dict[str, dict[str, Any]]:
        if self._files is None:
            if self._github.token and not self._credentials:
                self._github = await self._github.for_anyone(self._place)
            place, listing = await self._github.tree(self._place)
            self._place, self._truncated = place, bool(listing.get("truncated"))
            files = [entry for entry in listing["tree"] if _is_wanted(entry, place.path)]
            if len(files) > _MOST_FILES:
                raise refusals.too_large(place.url, f"holds over {_MOST_FILES:,} files")
            if not (files or self._truncated):
                raise gone(place.url)
            self._files = {replace(place, path=file["path"]).url: file for file in files}
        return self._files


def _not_visible(code: str, place: GitHubPath) -> Problem:
    """The same words whether it is private or does not exist, as GitHub's own are."""
    return Problem(
        code,
        f"GitHub shows no repository or branch for {place.url}.",
        "Check the address. Only an admin can add a private repository, with a GITHUB_TOKEN that"
        " may read it.",
    )


def _is_wanted(entry: dict[str, Any], folder: str) -> bool:
    path, prefix = entry["path"], f"{folder}/".lstrip("/")
    if entry["type"] != "blob" or entry.get("mode") == "120000":  # A symbolic link.
        return False
    inside = path.startswith(prefix) and not is_clutter(path.removeprefix(prefix))
    return path == folder or (inside and not _NOT_A_DOCUMENT.search(path))
