"""Where a web page's feed may be."""

import re
from html.parser import HTMLParser
from urllib.parse import urlsplit

from adapters.sources.addresses import web_address
from adapters.web.fields import web_link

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


def feed_candidates(page: str, url: str) -> tuple[list[str], list[str]]:
    """The feeds that the page advertises, and then guesses; each list has its best first."""
    links = _Links(url)
    try:
        links.feed(page[:_LONGEST_PAGE])
    except AssertionError:  # How html.parser reports a broken `<![`. Go by what came before.
        links.reset()
    advertised = sorted(links.advertised, key=lambda link: "comments" in link.lower())
    # Links to other hosts are a blogroll's.
    own = [link for link in links.linked if urlsplit(link).netloc == urlsplit(url).netloc]
    return _addresses(advertised)[:_MOST_ADVERTISED], _addresses(own[:2] + _common_places(url))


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
