"""A page or a file at a web address."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote_to_bytes, urlsplit, urlunsplit

from adapters.files import refusals
from adapters.web.fetcher import Fetcher
from adapters.web.replies import Fetched
from core.base.errors import Problem
from core.base.outside.connectors import GONE, Changes, Cursor, Page
from core.base.outside.documents import MAX_FILE_BYTES, Original

TIMEOUT_SECONDS = 120
# An escaped delimiter, such as %2F, means something else than the delimiter.
_ESCAPED_DELIMITER = re.compile(r"(%(?:2[356BF]|3[BDF]))", re.I)
_TRACKING = re.compile(r"utm_\w+=|fbclid=|gclid=")
GOOGLE_FILE = re.compile(
    r"(https://docs\.google\.com/(document|spreadsheets|presentation))(?:/u/\d+)?(/d/[\w-]{20,})"
)
_GOOGLE_FORMATS = {"document": "docx", "spreadsheets": "xlsx", "presentation": "pptx"}


@dataclass
class Web:
    fetcher: Fetcher
    address: str = ""
    kind = "web"
    hourly = False  # Each reading is a whole download.

    def connect(self, written: str, *, credentials: bool) -> "Web | None":
        return Web(self.fetcher, link) if (link := one_spelling(written)) else None

    async def is_open(self) -> bool:
        return True

    async def changes(self, cursor: Cursor | None) -> Changes:
        return Changes(pages=[Page(id=self.address)])

    async def find(self, id: str) -> Page:
        raise gone(id)

    async def read(self, id: str) -> Original:
        google = GOOGLE_FILE.match(id)  # Its page is an editor; the text is in its export.
        url = f"{id}/export?format={_GOOGLE_FORMATS[google[2]]}" if google else id
        reply = await download(self.fetcher, url, id)
        if reply.status == 401 or reply.led_to_sign_in(id):
            raise refusals.sign_in_page(id)
        if reply.status in (404, 410):
            raise gone(id)
        reply.require_success()
        media_type = reply.headers.get("content-type", "")
        return Original(name=id, content=reply.body, url=id, media_type=media_type)


def one_spelling(written: str) -> str | None:
    """Without any user name and password, since a link is shown in every citation."""
    try:
        address = urlsplit(written.strip())
        host, port = (address.hostname or "").encode("idna").decode(), address.port
        path, query = _escaped(address.path), _escaped(address.query)
    except ValueError:
        return None
    if address.scheme not in ("http", "https") or not host:
        return None
    host = f"[{host}]" if ":" in host else host
    if port and port != {"http": 80, "https": 443}[address.scheme]:
        host += f":{port}"
    query = "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
    link = urlunsplit((address.scheme, host, path or "/", query, ""))
    return google[1] + google[3] if (google := GOOGLE_FILE.match(link)) else link


def _escaped(text: str) -> str:
    return "".join(
        piece.upper() if odd % 2 else quote(unquote_to_bytes(piece), safe="/:@!$&'()*+,;=?")
        for odd, piece in enumerate(_ESCAPED_DELIMITER.split(text))
    )


async def download(
    fetcher: Fetcher, url: str, name: str, headers: dict[str, str] | None = None
) -> Fetched:
    try:
        return await fetcher.get(
            url, headers=headers, max_bytes=MAX_FILE_BYTES, timeout_seconds=TIMEOUT_SECONDS
        )
    except Problem as problem:
        if problem.code == "too_large":
            raise refusals.too_large(name) from problem
        raise


def gone(link: str) -> Problem:
    return Problem(GONE, f"There is nothing at {link}.", "Check the address in a browser.")
