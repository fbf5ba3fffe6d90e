"""The repositories, packages and sites that a document names, as addresses that can be followed.

Each address is built from what stands verbatim in the document, and no host is asked.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from core.base.text.links import CHANGELOG_NAME, host_of

_LINK = re.compile(r"https?://[\w.:-]+(?:/[\w.~%+@/-]*)?(?![\w.:-]*@)", re.ASCII)
_REPOSITORY = re.compile(
    r"(?:(?<![\w.])(?:www\.)?github\.com[/:]|\buses: )"
    r"(?!(?:orgs|settings|topics|sponsors|apps|features|marketplace|users|example|user-attachments)/)"
    r"([\w-]+/[\w.-]*\w)",
    re.ASCII,
)
_PAGES = {
    "pypi": r"pypi\.org/project/",
    "npm": r"npmjs\.com/package/",
    "crate": r"crates\.io/crates/",
    "gem": r"rubygems\.org/gems/",
}
_INSTALLERS = {
    "pypi": r"(?:python3? -m |uv )?pip[3x]? install|(?:uv|poetry|pdm) add|uv tool install",
    "npm": r"(?:npm|pnpm|yarn|bun) (?:install|add|i)",
    "crate": r"cargo (?:add|install)",
    "gem": r"gem install|bundle add",
}
_NAME = r"(?:@[a-z\d][\w.-]*/)?[A-Za-z](?:[\w.-]*\w)?"
_REQUIREMENT = re.compile(rf"\s*[\"']?({_NAME})(?:\s*[\[=<>~!;@\"'#]|\s*$)")
# The word after any other option may be that option's value.
_SWITCHES = {"-U", "--upgrade", "--user", "-g", "--global", "-D", "--dev", "--save", "--save-dev"}
# Where people talk, keep files, shop or look things up. A link says nothing of using their news.
_NO_VENDORS = """amazon.com apple.com archive.org arxiv.org atlassian.net bit.ly bsky.app
calendly.com discord.com discord.gg doi.org dropbox.com example.com example.net example.org
facebook.com figma.com forms.gle github.com githubusercontent.com goo.gl google.com googleapis.com
gstatic.com ietf.org instagram.com linkedin.com loom.com medium.com microsoft.com notion.so
reddit.com schema.org sharepoint.com shields.io slack.com stackoverflow.com t.me tiktok.com
twitter.com vimeo.com w3.org wikimedia.org wikipedia.org x.com youtu.be youtube.com zoom.us
pypi.org pythonhosted.org npmjs.com crates.io rubygems.org"""
_SITE = re.compile(
    r"[\w-]+\.(?:(?:github|gitlab|readthedocs)\.io|(?:netlify|vercel)\.app|(?:com?|org|ac|gov)\.\w\w"
    r"|(?!(?:local|internal|test|example|invalid|lan|corp)$)[a-z]{2,})$"
)


def mentions_in(file_name: str, text: str) -> list[str]:
    repositories = (found.lower().removesuffix(".git") for found in _REPOSITORY.findall(text))
    packages = (*_installed(text), *_depended_on(file_name.lower(), text))
    found = (
        *(f"github:{repository}" for repository in repositories),
        *(f"{kind}:{name.lower()}" for kind, name in packages),
        *filter(None, (_vendor(link.rstrip(".:")) for link in _LINK.findall(text))),
    )
    return sorted({address for address in found if len(address) < 200})


def site_of(url: str | None) -> str:
    """The name that its owner registered: example.org for docs.example.org."""
    return found[0] if (found := _SITE.search(host_of(url)[-100:])) else ""


def _vendor(link: str) -> str | None:
    site, page = site_of(link), urlsplit(link).path.rstrip("/").rpartition("/")[2]
    if CHANGELOG_NAME.match(page) and not site.startswith(("github.com", "githubuser", "example.")):
        return link
    return f"https://{site}" if site and site not in _NO_VENDORS.split() else None


def _installed(text: str) -> Iterator[tuple[str, str]]:
    for kind, installer in _INSTALLERS.items():
        yield from ((kind, name) for name in re.findall(f"{_PAGES[kind]}({_NAME})", text))
        # Only where a command begins, since a sentence goes on with words that are no packages.
        command = rf"(?:^[ \t]*|[`>]|(?:\$|&&|RUN|sudo|run:) )(?:{installer}) ([^\n`#&|<;]*)"
        for arguments in re.findall(command, text, re.M):
            for word in (word for word in arguments.split() if word not in _SWITCHES):
                if not (found := _REQUIREMENT.match(word)):
                    break
                if not found[1].endswith((".whl", ".gz", ".tgz", ".zip", ".txt")):
                    yield kind, found[1]


def _depended_on(file_name: str, text: str) -> list[tuple[str, str]]:
    kind, listed = "pypi", list[str]()
    with suppress(ValueError, LookupError, TypeError, RecursionError):  # It is only named like one.
        if re.fullmatch(r"requirements.*\.(txt|in)", file_name):
            listed = text.splitlines()
        elif file_name == "pyproject.toml":
            listed = [*tomllib.loads(text)["project"]["dependencies"]]
        elif file_name == "package.json":
            kind, listed = "npm", [*json.loads(text)["dependencies"]]
        elif file_name == "cargo.toml":
            kind, listed = "crate", [*tomllib.loads(text)["dependencies"]]
        elif file_name == "gemfile":
            kind, listed = "gem", re.findall(r"^ *gem (\S+)", text, re.M)
    return [(kind, found[1]) for each in listed if (found := _REQUIREMENT.match(str(each)))]
