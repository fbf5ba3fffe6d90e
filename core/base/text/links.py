"""The many addresses of one page."""

import re
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

CHANGELOG_NAME = re.compile(
    r"change[ _-]?log|\bchanges\b|release[ _-]?notes|\breleases\b|(?-i:NEWS|HISTORY)", re.I
)

_TRACKING = re.compile(
    r"(utm|mc|mtm|pk|hsa|at|ns|oly|vero|wt)[_.].*|_hs.*|_ga|_gl|(fb|g|d|ms|y|tw|tt)clid|[gw]braid"
    r"|igshid|mkt_tok|ref|ref_src|ref_url|referrer|cmpid|cmp|ncid|ocid|smid|xtor|rss|spm|si|guccounter"
)
_TRACKING_VALUE = re.compile(r"rss.*|feed|atom|newsletter|email|twitter")
_SECRET = re.compile(
    r"(?<=://)[^/@]+(?=@)|(?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=auth=))[^&]+", re.I
)
_ARXIV = re.compile(r"/(?:abs|pdf|html)/(.+?)(?:v\d+)?(?:\.pdf)?")
_PREPRINT_VERSION = re.compile(r"(?<=\d)v\d+(?:\.\w+)*$")


def host_of(url: str | None) -> str:
    try:
        return (urlsplit(url or "").hostname or "").removeprefix("www.")
    except ValueError:
        return ""


@lru_cache(maxsize=1024)  # Each of a source's items bears its name.
def masked(address: str) -> str:
    """A private feed's address holds its password, which the rest of the channel should not see."""
    return _SECRET.sub("…", address)


def canonical(url: str) -> str:
    """Equal for addresses that differ in scheme, tracking parameters, fragment or paper version."""
    try:
        parts = urlsplit(url.strip())
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return url
    host = host_of(url).removeprefix("m.")
    # In a single-page application the fragment is the page.
    route = f"#{parts.fragment}" if re.match(r"!?/\w", parts.fragment) else ""
    path = unquote(parts.path).partition(";jsessionid=")[0].rstrip("/") + route
    if f".{host}".endswith(".arxiv.org") and (paper := _ARXIV.fullmatch(path)):
        return f"arxiv:{paper[1]}"
    if host in ("biorxiv.org", "medrxiv.org"):
        path = _PREPRINT_VERSION.sub("", path)
    if host == "youtu.be":
        return f"youtube.com/watch?v={path[1:]}"
    kept = sorted(pair for pair in parse_qsl(parts.query, True) if not _tracks(*pair))
    return f"{host}{port}{path}{'?' * bool(kept)}{urlencode(kept)}"


def _tracks(name: str, value: str) -> bool:
    if name.lower() in ("source", "src", "from", "via"):
        return bool(_TRACKING_VALUE.fullmatch(value.lower()))
    return bool(_TRACKING.fullmatch(name.lower()))
