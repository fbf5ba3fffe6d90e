"""What the providers' replies have in common."""

from collections.abc import Iterable

from adapters.web.fields import Record, moment, records_of, text_of, web_link
from adapters.web.markup import markup_line
from core.errors import Problem
from core.text.plain import shorten
from core.web import SearchHit

MAX_TITLE_CHARACTERS = 300
MAX_SNIPPET_CHARACTERS = 2_000


def results_in(answer: Record, provider: str, remedy: str = "Try again later.") -> list[Record]:
    """A missing list is a failure, and never "nothing found"."""
    if not isinstance(answer.get("results"), list):
        raise search_failed(f"{provider} sent no list of results.", remedy)
    return records_of(answer["results"])


def hits_from(
    results: Iterable[Record], *, url: str, snippet: str, date: str = ""
) -> list[SearchHit]:
    """The keywords name each field as the provider does. A result with no web link is dropped."""
    hits: dict[str, SearchHit] = {}
    for result in results:
        if (link := web_link(result.get(url))) and link not in hits:
            hits[link] = SearchHit(
                url=link,
                title=shorten(markup_line(text_of(result, "title")), MAX_TITLE_CHARACTERS),
                snippet=shorten(markup_line(text_of(result, snippet)), MAX_SNIPPET_CHARACTERS),
                published=moment(result.get(date)),
            )
    return list(hits.values())


def search_failed(cause: str, remedy: str = "Try again later.") -> Problem:
    return Problem("search_failed", cause, remedy)
