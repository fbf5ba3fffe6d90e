"""Which addresses become links, and when a link must say where it leads."""

import re
import unicodedata
from urllib.parse import quote, unquote, urlsplit

from core.text.links import host_of

_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?|[0-9a-f:]+")
_ADDRESS = re.compile(
    r"(?<![\w.-])(?P<scheme>\w+://)?"
    r"(?P<host>(?:[\w-]+\.)+(?P<ending>[^\W\d_]{2,})|\d{1,3}(?:\.\d{1,3}){3})"
    r"(?::\d+)?(?P<path>/\S*)?"
)
# "Node.js" and "budget.pdf" are names that nobody takes for a site.
_FILE_ENDINGS = re.compile(r"c?js|ts|py|rs|md|cpp|txt|pdf|csv|jsonl?|html?|(?:doc|ppt|xls)x?|ya?ml")


def web_address(url: str | None) -> str | None:
    """The address in ASCII with nothing that could end a link, or None unless it is http(s)."""
    try:
        parts = urlsplit((url or "").strip())
        host = (parts.hostname or "").encode("idna").decode()
        port = f":{parts.port}" if parts.port else ""
        rest = parts._replace(scheme="", netloc="x").geturl().removeprefix("//x")
        rest = quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest), safe="%/?#:@!$&'+,;=")
    except ValueError:
        return None
    # A user name is refused because https://bank.example@evil.example reads as the bank.
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or not _HOST.fullmatch(host):
        return None
    path, mark, fragment = rest.partition("#")
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}{port}{path}{mark}{fragment.replace('#', '%23')}"


def true_target(label: str, url: str) -> str | None:
    """What to show beside a label that reads as some other address. None for an honest label."""
    seen = "".join(
        c for c in unicodedata.normalize("NFKC", label) if c.isprintable() or c.isspace()
    )
    for found in _ADDRESS.finditer(seen.lower()):
        host, path = found["host"].removeprefix("www."), found["path"] or ""
        if not (found["scheme"] or path) and _FILE_ENDINGS.fullmatch(found["ending"] or ""):
            continue
        if not f".{host_of(url)}".endswith(f".{host}"):
            return host_of(url)
        target = url.split("/", 3)[3:]
        if not unquote("".join(target)).lower().startswith(unquote(path[1:]).rstrip("….,;:)/")):
            return url.partition("://")[2]
    return None
