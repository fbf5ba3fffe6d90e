"""A package, followed where its registry says that its changes are told."""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from adapters.sources.entries import bad_source, web_address
from adapters.sources.feeds import Reading
from adapters.web.fetcher import Fetcher
from adapters.web.replies import record_of
from core.base.errors import Problem
from core.base.outside.sources import Listing
from core.base.text.links import CHANGELOG_NAME

_REPOSITORY = re.compile(r"github(?:\.com[/:]|:)(?!sponsors/)([\w-]+/[\w.-]+)")
_HOME_FIELDS = ("changelog_uri", "source_code_uri", "repository", "home_page", "homepage")


def spell(query: str) -> str:
    if not re.fullmatch(r"(?:@[\w.-]+/)?\w[\w.-]*", query, re.ASCII):
        raise bad_source("That is not the name of a package.")
    return query.lower()


async def read(
    fetcher: Fetcher, url: str, follow: Callable[[str], Awaitable[Reading]], query: str, _: object
) -> Reading:
    """The listing has the address that was found, so the registry is asked only once."""
    reply = await fetcher.get(url.format(quote(query, safe="@/")))
    remedy = "Follow the address of its repository or its changelog instead."
    if reply.status == 404:
        raise Problem("not_found", f"{reply.host} has no package {query}.", remedy)
    reply.require_success()
    whole = record_of(reply.json())
    about = record_of(whole.get("info") or whole.get("crate") or whole)
    links = {**record_of(about.get("project_urls")), **{k: about.get(k) for k in _HOME_FIELDS}}
    changelogs = [web_address(str(v)) for k, v in links.items() if CHANGELOG_NAME.search(k)]
    repositories = [f"github:{found}" for found in _REPOSITORY.findall(str(links))]
    failure = Problem("not_a_feed", f"{query} names no changelog or repository.", remedy)
    for address in filter(None, (*changelogs[:1], *repositories[:1])):
        try:
            if isinstance(reading := await follow(address), Listing):
                return reading
        except Problem as problem:
            failure = problem
    raise failure
