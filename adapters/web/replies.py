"""A server's reply: what its status means, and its links, dates and values, however written."""

import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import urljoin, urlsplit
from zoneinfo import ZoneInfo, available_timezones

from lxml import etree

from adapters.web.decoding import charset_in
from core.base.errors import Problem, Throttled
from core.base.text.plain import one_line

DEFAULT_PAUSE_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 86_400.0

_SIGN_IN_PATH = re.compile(
    r"/(log-?in|sign[-_]?in|servicelogin|sso|saml2?|authorize)\b(?!-\w+-)", re.I
)


@dataclass(frozen=True, slots=True)
class Fetched:
    url: str  # After redirects, without a user name or password.
    status: int
    headers: Mapping[str, str]  # Names match in any case.
    body: bytes  # Unpacked.

    @property
    def host(self) -> str:
        """What messages name: the rest of a URL may hold a key."""
        return urlsplit(self.url).hostname or ""

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def charset(self) -> str | None:
        return charset_in(self.headers.get("content-type", ""))

    @property
    def retry_after_seconds(self) -> float | None:
        seconds = retry_after(self.headers)
        return None if seconds is None else _bounded_pause(seconds)

    def require_success(self, name: str = "") -> None:
        """Raise the Problem that a status other than 2xx stands for."""
        name, status, pause = name or self.host, self.status, self.retry_after_seconds
        if status == 429 or (status == 503 and pause):
            cause = f"{name} asks for fewer requests (HTTP {status})."
            raise Throttled(cause, pause or DEFAULT_PAUSE_SECONDS)
        if status in (401, 403):
            cause = f"{name} refused the request (HTTP {status})."
            raise Problem("access_denied", cause, "It may need a sign-in, or keep bots out.")
        if status in (404, 410):
            cause = f"{name} has nothing at that address (HTTP {status})."
            raise Problem("not_found", cause, "Check the address in a browser.")
        if not 200 <= status < 300:
            remedy = "Try again later." if status >= 500 else "Check the address in a browser."
            raise Problem("http_error", f"{name} answered with HTTP {status}.", remedy)

    def led_to_sign_in(self, asked: str) -> bool:
        return bool(
            _SIGN_IN_PATH.search(urlsplit(self.url).path) and not _SIGN_IN_PATH.search(asked)
        )

    def json(self) -> Any:
        """The body as JSON, or None if it is something else."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    written = headers.get("retry-after", "")
    try:
        seconds = float(written)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(written) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def _bounded_pause(seconds: float) -> float:
    """A wrong clock or header must neither cancel a pause nor silence a source for good."""
    return min(max(seconds, 1.0), LONGEST_PAUSE_SECONDS)


MAX_URL_CHARACTERS = 2_000

Record = Mapping[str, Any]

_WEEKDAY = re.compile(r"^[^\d\s,]+,\s*")  # In any language.
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d))?)?")
_CLOCK_AND_ZONE = re.compile(
    r"(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*"
    r"(?:(?:GMT|UTC?)?\s?(?P<sign>[-+−])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b"
    r"|(?P<name>[a-z]+(?:/[\w/-]+)?))?(?:\s*\(.*\))?",
    re.IGNORECASE,
)
# Mail's standard settles these, whatever else they stand for.
_MAIL_ZONES = {"Z": 0, "UT": 0, "EST": -5, "CST": -6, "CDT": -5, "MST": -7, "PST": -8}


def web_link(written: object, base: str = "") -> str | None:
    """An absolute http(s) URL, or None. It is not otherwise changed."""
    if not isinstance(written, str) or not (link := one_line(re.sub(r"[\t\r\n]", "", written))):
        return None
    try:
        if not urlsplit(link).scheme:
            link = urljoin(base, link)
        parts = urlsplit(link)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    if not usable or " " in parts.netloc or len(link) > MAX_URL_CHARACTERS:
        return None
    return link.replace(" ", "%20")


def moment(written: object) -> datetime | None:
    """A date with its zone; UTC where it names none."""
    # Site generators write year 1, which the mail parser takes for 2001, or 1970 for "no date".
    if not isinstance(written, str) or " 0001 " in written:
        return None
    clock = _CLOCK_AND_ZONE.search(written)
    local = written.replace(clock[0], f"{clock['clock']} ", 1) if clock else written
    for read in (datetime.fromisoformat, _mail_date, _year_first):
        with suppress(ValueError, OverflowError):
            found = read(local.strip())
            if not 1970 < found.year < 9999:
                return None
            if clock and clock["half"] and found.hour <= 12:
                found = found.replace(hour=found.hour % 12 + 12 * (clock["half"] in "pP"))
            return found.replace(tzinfo=(clock and _zone(clock)) or found.tzinfo or UTC)
    return None


def unknown_zone(written: str) -> str:
    """The zone that a date names, if `moment` had to take it for UTC. IST stands for three."""
    clock = _CLOCK_AND_ZONE.search(written)
    return clock["name"][:40] if clock and clock["name"] and not _zone(clock) else ""


def _zone(clock: re.Match[str]) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(offset if clock["sign"] == "+" else -offset)
    name = (clock["name"] or "UTC").upper()
    if name in ("UTC", "GMT", *_MAIL_ZONES):
        return timezone(timedelta(hours=_MAIL_ZONES.get(name, 0)))
    return _named_zones().get(name)


@cache
def _named_zones() -> dict[str, tzinfo]:
    """The zones by their names, and by those of their abbreviations that mean one offset."""
    zones = [ZoneInfo(name) for name in available_timezones() if "/" in name]
    offsets = defaultdict(set)
    for day in (datetime(2025, month, 15, tzinfo=zone) for zone in zones for month in (1, 7)):
        offsets[str(day.tzname()).upper()].add(timezone(day.utcoffset() or timedelta()))
    clear = {name: found.pop() for name, found in offsets.items() if len(found) == 1}
    return {**clear, **{zone.key.upper(): zone for zone in zones}}


def _mail_date(written: str) -> datetime:
    written = _WEEKDAY.sub("", written)
    return parsedate_to_datetime(written if ":" in written else f"{written} 00:00")


def _year_first(written: str) -> datetime:
    if not (found := _YEAR_FIRST.match(written)):
        raise ValueError(written)
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
    return datetime(year, month, day, hour, minute, second, tzinfo=UTC)


def text_of(record: Record, *names: str) -> str:
    """The first of these fields that holds text or a whole number."""
    for name in names:
        value = record.get(name)
        if type(value) in (str, int) and str(value).strip():
            return str(value)
    return ""


def record_of(value: object) -> Record:
    return value if isinstance(value, Mapping) else {}


def records_of(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


GITHUB_API_URL = "https://api.github.com"
TOKEN_ADVICE = "With GITHUB_TOKEN set, it allows more."


def github_headers(
    token: str | None, accept: str = "application/vnd.github+json"
) -> dict[str, str]:
    return {"Accept": accept, **({"Authorization": f"Bearer {token}"} if token else {})}


def github_pause(reply: Fetched) -> float | None:
    """A limit is a 403 or a 429. The last request that is allowed also says when it lifts."""
    if reply.status in (403, 429, 503) and reply.retry_after_seconds:
        return reply.retry_after_seconds
    if reply.headers.get("x-ratelimit-remaining") == "0":
        reset = reply.headers.get("x-ratelimit-reset", "")
        seconds = float(reset) - time.time() if reset.isdecimal() else DEFAULT_PAUSE_SECONDS
        return _bounded_pause(seconds)
    # The secondary limit, on bursts, may be named only in the message.
    limited = reply.status == 429 or (reply.status == 403 and b"rate limit" in reply.body.lower())
    return DEFAULT_PAUSE_SECONDS if limited else None


def require_good_token(reply: Fetched) -> None:
    if reply.status == 401:
        remedy = "The bot's operator can renew or unset GITHUB_TOKEN."
        raise Problem("access_denied", "GitHub does not accept the token.", remedy)


def require_within_limits(reply: Fetched, token: str | None) -> None:
    if reply.status in (403, 429) and (seconds := github_pause(reply)):
        cause = "GitHub asks for fewer requests."
        raise Throttled(cause if token else f"{cause} {TOKEN_ADVICE}", seconds)


# The pages that a site's guard sends to a bot in place of what it asked for, often with status 200.
#
# They are known by marks of their protocol. Their words are translated and customised, and an
# article may quote them. Marks that these guards also put on real pages, such as Cloudflare's
# `/cdn-cgi/challenge-platform/` script or any of their cookies, prove nothing.

_HEADERS = (
    ("Cloudflare", "cf-mitigated", {"challenge"}),
    ("AWS WAF", "x-amzn-waf-action", {"challenge", "captcha"}),
    ("Vercel", "x-vercel-mitigated", {"challenge"}),
    ("SiteGround", "sg-captcha", {"challenge"}),
)
# The guard, an element's attribute, and what stands in that.
_ELEMENTS = (
    ("Anubis", "//script/@id", r"anubis_(?:challenge|version)"),
    ("Anubis", "//script/@src", r"/\.within\.website/x/cmd/anubis/"),
    ("Akamai", "//meta/@content", r"[?&]bm-verify="),
    ("DataDome", "//script/@src", r"//ct\.captcha-delivery\.com/"),
    ("DDoS-Guard", "//script/@src", r"/\.well-known/ddos-guard/js-challenge/"),
    ("Fastly", "//img/@src", r"/_fs-ch-\w+/assets/errorIcon\.svg"),
    ("Fastly", "//script/@src", r"/_fs-ch-\w+/script\.js"),
    ("Imperva", "//iframe/@src", r"/_Incapsula_Resource\?"),
    ("SiteGround", "//meta/@content", r"/\.well-known/sgcaptcha/"),
)
_START_BYTES = 100_000


def refuse_challenge(reply: Fetched) -> None:
    by_header = (guard for guard, name, values in _HEADERS if reply.headers.get(name) in values)
    if guard := next(by_header, None) or next(_by_element(reply), None):
        raise Problem(
            "access_denied",
            f"{reply.host} keeps bots out: it sent a challenge from {guard} in place of the content.",
            "Ask the site to admit insightgap, or save the page in a browser and add that file.",
        )


def _by_element(reply: Fetched) -> Iterator[str]:
    start = reply.body[:_START_BYTES]
    parser = etree.HTMLParser(encoding="iso-8859-1")  # The marks are ASCII, whatever it declares.
    for guard, path, mark in _ELEMENTS if "html" in reply.media_type else ():
        if re.search(mark.encode(), start) and (page := etree.HTML(start, parser)) is not None:
            yield from (guard for value in page.xpath(path) if re.search(mark, value))
