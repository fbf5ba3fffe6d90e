"""What every kind of source is read into, and the limits that its entries keep to."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit
from urllib.request import url2pathname

from adapters.files.formats.html import first_blocks
from adapters.web.guard import literal_address
from adapters.web.replies import MAX_URL_CHARACTERS, web_link
from core.base.errors import Problem
from core.base.outside.documents import Block
from core.base.outside.sources import FeedEntry
from core.base.text.plain import one_line, shorten

MAX_ENTRIES = 5_000
MAX_NAME_CHARACTERS = 120
MAX_TITLE_CHARACTERS = 500
MAX_TEXT_CHARACTERS = 20_000
MAX_MARKUP_CHARACTERS = 10 * MAX_TEXT_CHARACTERS
TOO_MANY_ENTRIES = f"Only the first {MAX_ENTRIES:,} items were read."


def entry(
    *,
    title: str,
    blocks: Sequence[Block],
    url: str | None,
    guid: str = "",
    published: datetime | None = None,
) -> FeedEntry:
    kept = first_blocks(blocks, MAX_TEXT_CHARACTERS)
    return FeedEntry(
        title=shorten(title, MAX_TITLE_CHARACTERS),
        text="\n\n".join(block.text for block in kept),
        blocks=kept,
        url=url,
        guid=one_line(guid) or None,
        published=published,
    )


def source_name(name: str) -> str:
    return shorten(name, MAX_NAME_CHARACTERS)


_BARE_SITE = re.compile(
    r"(?P<host>localhost|[\d.]{7,15}|(?:[\w-]+\.)+[^\W\d][\w-]+)(?::\d+)?(?:[/?#]\S*)?"
)
_FILE_SUFFIXES = (".xml", ".rss", ".atom", ".rdf", ".json", ".opml", ".txt", ".html")
_PATH = re.compile(r"[/\\~.]|[A-Za-z]:[/\\]|[^:]*[/\\]")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def web_address(written: str) -> str | None:
    """For an http(s) or feed: URL, or a bare `example.org/blog`."""
    written = re.sub(r"(?i)^feed:(?://)?(?=https?://)", "", written.strip())
    written = re.sub(r"(?i)^feed://", "http://", written)
    if (bare := _BARE_SITE.fullmatch(written)) and not bare["host"].endswith(_FILE_SUFFIXES):
        has_certificate = bare["host"] != "localhost" and not literal_address(bare["host"])
        written = f"{'https' if has_certificate else 'http'}://{written}"
    if not (link := web_link(written)):
        return None
    parts = urlsplit(link)
    user, at, host = parts.netloc.rpartition("@")
    host = host.lower().removesuffix(_DEFAULT_PORTS[parts.scheme])
    return urlunsplit((parts.scheme, user + at + host, parts.path, parts.query, ""))


def feed_address(written: str, *, local_files: bool) -> str:
    """An http(s) or file: URL. The disk is consulted only for someone who may name files."""
    if len(written) > MAX_URL_CHARACTERS:
        raise bad_source(f"A source's address has at most {MAX_URL_CHARACTERS:,} characters.")
    if local_files and os.path.isfile(written):  # noqa: PTH113 (Path's own raises on a long name)
        return Path(written).resolve().as_uri()
    if address := web_address(written):
        return address
    is_file_url = written.lower().startswith("file:")
    is_file_name = ":" not in written and written.lower().endswith(_FILE_SUFFIXES)
    if not (is_file_url or is_file_name or _PATH.match(written)):
        raise bad_source("That is not a source that the bot can follow.")
    if not local_files:
        cause = "Files on the bot's machine can be followed only from its command line."
        raise Problem("local_file", cause, "Give the feed's web address instead.")
    try:
        return (path_of(written) if is_file_url else Path(written)).expanduser().resolve().as_uri()
    except (OSError, RuntimeError, ValueError) as error:
        raise bad_source("That is not a path on this machine.") from error


def path_of(file_url: str) -> Path:
    return Path(url2pathname(urlsplit(file_url).path))


def bad_source(cause: str) -> Problem:
    return Problem(
        "bad_source",
        cause,
        "Give the address of a feed or a site, or arxiv:cs.AI, github:owner/repo, "
        "hn:WORDS or search:WORDS.",
    )
