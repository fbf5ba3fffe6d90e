"""Files and folders on GitHub."""

import hashlib
import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any
from urllib.parse import quote, unquote, urlencode

from adapters.connectors.api import Api, day_of, not_set_up
from adapters.connectors.web import download, gone
from adapters.files import refusals
from adapters.files.folders import is_clutter
from adapters.web.fetcher import Fetcher
from adapters.web.replies import (
    GITHUB_API_URL,
    Fetched,
    Record,
    github_headers,
    record_of,
    require_good_token,
    require_within_limits,
)
from core.base.errors import Problem
from core.base.outside.connectors import GONE, PRIVATE, Changes, Cursor, Page, page_changed
from core.base.outside.documents import MAX_FILE_BYTES, Original

TO_WRITE = (
    "To write fixes back, GITHUB_TOKEN needs write access to the repository's Contents and"
    " Pull requests."
)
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

    @property
    def api(self) -> Api:
        """For writing."""

        async def headers() -> dict[str, str]:
            if not self.token:
                raise not_set_up("Writing to GitHub", "GITHUB_TOKEN")
            return github_headers(self.token)

        return Api(
            name="GitHub",
            url=f"{self.api_url}/repos/",
            setting="GITHUB_TOKEN",
            how_to_share="A pull request needs the address of a branch, and not of a tag.",
            how_to_write=TO_WRITE,
            headers=headers,
            pacer=None,
            interval_seconds=0,
        )

    async def check(self) -> str:
        """It costs nothing of the limit. GitHub does not tell what a fine-grained token may do."""
        (await self.get(f"{self.api_url}/rate_limit", "GitHub")).require_success("GitHub")
        return f"GitHub accepts the token. {TO_WRITE}"

    async def get(self, url: str, name: str, accept: str = "application/json") -> Fetched:
        reply = await download(self.fetcher, url, name, github_headers(self.token, accept))
        require_good_token(reply)
        require_within_limits(reply, self.token)
        return reply


class GitHubFiles:
    kind = "github"
    is_xml = False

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
        return Original(
            name=id,
            content=reply.body,
            markup=_text_of(reply.body),
            url=id,
            version=file["sha"],
            edited=await self._edited(file["path"]),
        )

    async def _edited(self, path: str) -> date | None:
        """The day of its last commit. That takes a request a file, which only a token affords."""
        github, place = self._github, self._place
        if not github.token:
            return None
        query = {"path": path, "per_page": 1} | ({} if place.ref == "HEAD" else {"sha": place.ref})
        url = f"{github.api_url}/repos/{place.repository}/commits?{urlencode(query)}"
        match (await github.get(url, self.address)).json():
            case [{"commit": {"committer": {"date": str(written)}}}, *_]:
                return day_of(written)
        return None

    def content_of(self, page: Original, markup: str) -> bytes:
        return markup.encode()

    async def replace(self, page: Original, markup: str, note: str) -> None:
        """It goes on from where an earlier attempt got to, since one fix has one branch."""
        path, branch = (await self._listed())[page.name]["path"], _branch(page, markup)
        api, repository, base = self._github.api, self._place.repository, self._place.ref
        if base == "HEAD":
            base = (await api.json(repository))["default_branch"]
        commit = (await api.json(f"{repository}/git/ref/heads/{quote(base)}"))["object"]["sha"]
        file, title = f"{repository}/contents/{quote(path)}", f"Update {path}"
        if (await api.json(file, ref=commit))["sha"] != page.version:
            raise page_changed()
        if not (there := await api.if_shown(file, ref=branch)):
            ref = {"ref": f"refs/heads/{branch}", "sha": commit}
            await api.write("POST", f"{repository}/git/refs", ref)
        try:
            if not there or there["sha"] == page.version:
                content = b64encode(markup.encode()).decode()
                edit = {"message": title, "content": content, "sha": page.version, "branch": branch}
                await api.write("PUT", file, edit)
            elif there["sha"] != _blob_sha(markup):
                cause = f"Someone has changed the file on the branch {branch}."
                raise Problem("refused", cause, "Merge or delete that branch.")
            pull = {"title": title, "body": note, "head": branch, "base": base}
            await api.write("POST", f"{repository}/pulls", pull)
        except Problem as problem:
            problem.remedy += f" The branch {branch} stays, and the next attempt uses it."
            raise

    async def read_back(self, page: Original, markup: str) -> Original:
        api, repository, branch = self._github.api, self._place.repository, _branch(page, markup)
        head = f"{repository.partition('/')[0]}:{branch}"
        if not (pulls := await api.json(f"{repository}/pulls", head=head)):
            return page
        path = quote((await self._listed())[page.name]["path"])
        there = await api.json(f"{repository}/contents/{path}", ref=branch)
        is_it = there["sha"] == _blob_sha(markup)
        return replace(page, markup=markup, url=pulls[0]["html_url"]) if is_it else page

    async def _listed(self) -> dict[str, dict[str, Any]]:
        if self._files is None:
            tree = await self._tree()
            self._truncated = bool(tree.get("truncated"))
            files = [entry for entry in tree["tree"] if _is_wanted(entry, self._place.path)]
            if len(files) > _MOST_FILES:
                raise refusals.too_large(self.address, f"holds over {_MOST_FILES:,} files")
            if not (files or self._truncated):
                raise gone(self.address)
            self._files = {replace(self._place, path=file["path"]).url: file for file in files}
        return self._files

    async def _tree(self) -> Record:
        place, repository = self._place, f"{self._github.api_url}/repos/{self._place.repository}"
        if self._github.token and not self._credentials:
            # The token raises the limits for a repository that GitHub calls public, and for no other.
            reply = await self._github.get(repository, self.address)
            private = record_of(reply.json()).get("private") if reply.status == 200 else None
            if private:
                raise _not_visible(PRIVATE, place)
            self._github = self._github if private is False else replace(self._github, token=None)
        for _ in range(3):
            url = f"{repository}/git/trees/{quote(place.ref, safe='')}?recursive=1"
            reply = await self._github.get(url, self.address)
            if reply.status != 404 or place.ref == "HEAD" or not place.path:
                break
            # An address does not show where a branch such as release/2.0 ends.
            more, _slash, path = place.path.partition("/")
            place = replace(place, ref=f"{place.ref}/{more}", path=path)
        if reply.status == 404:
            raise _not_visible(GONE, self._place)
        if reply.status == 409:
            cause = f"{place.repository} has no commits."
            raise Problem("empty", cause, "Add it once it has files.")
        reply.require_success("GitHub")
        if not isinstance((tree := record_of(reply.json())).get("tree"), list):
            raise Problem("bad_reply", "GitHub sent no list of files.", "Try again later.")
        self._place = place
        return tree


def _text_of(content: bytes) -> str:
    """Empty for a file that no diff can change. A PDF counts its own bytes."""
    with suppress(UnicodeDecodeError):
        return "" if content.startswith(b"%PDF") else content.decode()
    return ""


def _blob_sha(text: str) -> str:
    content = text.encode()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _branch(page: Original, markup: str) -> str:
    return f"insightgap/{_blob_sha(f'{page.name} {page.version} {markup}')[:12]}"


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
