import asyncio
import json
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from adapters.web.search.providers import INTERVAL_SECONDS
from adapters.web.search.search import web_search
from core.base.errors import Problem, Throttled
from core.base.outside.web import SearchHit
from core.base.store import pacing
from core.base.store.pacing import SharedPacer
from tests.adapters.sources.conftest import NotingPacer

KEY = "key-hunter2"
URL = "https://example.org/a"
HIT = SearchHit(url=URL, title="Rust & friends", snippet="It is fast.")
RESULT = {"title": "Rust &amp; friends", "url": URL, "content": "It is <b>fast</b>."}
SUCCESS = {"search_metadata": {"status": "Success"}}
FOUND = {
    "searxng": {"results": [RESULT, RESULT, {"url": "javascript:alert(1)"}]},
    "tavily": {"results": [RESULT]},
    "serpapi": {**SUCCESS, "organic_results": [{**RESULT, "link": URL, "snippet": "It is fast."}]},
    "firecrawl": {"success": True, "data": {"web": [{**RESULT, "description": "It is fast."}]}},
    "exa": {"results": [{**RESULT, "highlights": ["It is fast."]}]},
    "duckduckgo": (
        '<html><div class="result__body"><h2>Rust &amp; friends</h2>'
        f'<a href="{URL}">It is <b>fast</b>.</a></div></html>'
    ),
}
NOTHING = {
    "searxng": {"results": [], "unresponsive_engines": []},
    "tavily": {"results": []},
    "serpapi": {**SUCCESS, "error": "Google hasn't returned any results for this query."},
    "firecrawl": {"success": True, "data": {}},
    "exa": {"results": []},
    "duckduckgo": '<html><div class="no-results">No results.</div></html>',
}


def search_with(site, *providers):
    return web_search(
        searxng_url=site.url("/searxng/") if "searxng" in providers else None,
        tavily_key=KEY if "tavily" in providers else None,
        serpapi_key=KEY if "serpapi" in providers else None,
        firecrawl_key=KEY if "firecrawl" in providers else None,
        exa_key=KEY if "exa" in providers else None,
        endpoints={
            name: site.url(path_of(name.lower()))
            for name in ("Tavily", "SerpAPI", "Firecrawl", "Exa", "DuckDuckGo")
        },
    )


def path_of(provider):
    return "/firecrawl/v2/search" if provider == "firecrawl" else f"/{provider}/search"


async def failure(search, query="rust"):
    with pytest.raises(Problem) as raised:
        await search.search(query, 5)
    return raised.value


@pytest.mark.parametrize("provider", FOUND)
async def test_each_provider_gives_the_same_plain_hit(site, provider):
    site.serve(path_of(provider), FOUND[provider])

    assert await search_with(site, provider).search("c++ & rust", 5) == [HIT]


@pytest.mark.parametrize("provider", NOTHING)
async def test_nothing_found_is_an_empty_list(site, provider):
    site.serve(path_of(provider), NOTHING[provider])

    assert await search_with(site, provider).search("qzxv", 5) == []


async def test_each_provider_is_asked_in_its_own_way(site):
    await failure(
        search_with(site, "searxng", "tavily", "serpapi", "firecrawl", "exa"), "c++ & rust"
    )
    await failure(search_with(site), "c++ & rust")

    searxng, tavily, serpapi, firecrawl, exa, duckduckgo = site.visits
    assert searxng.query == {"q": "c++ & rust", "format": "json"}
    assert (tavily.method, tavily.headers["Authorization"]) == ("POST", f"Bearer {KEY}")
    assert json.loads(tavily.body).items() >= {"query": "c++ & rust", "max_results": 5}.items()
    assert serpapi.query == {"engine": "google", "q": "c++ & rust", "api_key": KEY}
    assert firecrawl.headers["Authorization"] == f"Bearer {KEY}"
    assert json.loads(firecrawl.body) == {"query": "c++ & rust", "limit": 5}
    assert exa.headers["x-api-key"] == KEY
    assert json.loads(exa.body).items() >= {"query": "c++ & rust", "numResults": 5}.items()
    assert parse_qs(duckduckgo.body.decode())["q"] == ["c++ & rust"]


@pytest.mark.parametrize(
    ("provider", "status", "body", "said"),
    [
        ("searxng", 403, "Forbidden", "search.formats"),
        ("searxng", 200, "<html>Sign in</html>", "SEARXNG_URL"),
        ("searxng", 200, {"results": [], "unresponsive_engines": [["bing", "x"]]}, "engines"),
        ("searxng", 429, "Too Many Requests", "server.limiter"),
        ("searxng", 308, "", "SEARXNG_URL"),
        ("tavily", 400, {"detail": {"error": "Query is too long."}}, "Query is too long"),
        ("firecrawl", 408, {"success": False, "error": "Request timed out"}, "timed out"),
        ("exa", 403, {"error": f"{KEY} is blocked by policy"}, "blocked by policy"),
        ("tavily", 401, {"detail": {"error": f"Bad key {KEY}"}}, "TAVILY_API_KEY"),
        ("tavily", 432, {"detail": {"error": "Plan"}}, "spending limit"),
        ("tavily", 200, {"results": None}, "no list of results"),
        ("serpapi", 401, {"error": "Invalid API key."}, "SERPAPI_API_KEY"),
        ("serpapi", 429, {"error": "Your account has run out of searches."}, "no credits"),
        ("serpapi", 200, {"error": f"{KEY} is suspended"}, "suspended"),
        ("serpapi", 503, {"error": "Failed"}, "HTTP 503"),
        ("firecrawl", 401, {"success": False}, "FIRECRAWL_API_KEY"),
        ("firecrawl", 402, {"success": False}, "no credits"),
        ("firecrawl", 200, {"success": False, "error": f"{KEY} is suspended"}, "suspended"),
        ("exa", 401, {"error": "Invalid API key"}, "EXA_API_KEY"),
        ("exa", 402, {"error": "Credits"}, "no credits"),
        ("exa", 200, {"error": "Failed"}, "no list of results"),
        ("duckduckgo", 202, "<html>Prove that you are human</html>", "turned the search away"),
        ("duckduckgo", 502, "<html>Bad gateway</html>", "HTTP 502"),
        ("duckduckgo", 200, "<html>Prove that you are human</html>", "TAVILY_API_KEY"),
    ],
)
async def test_a_failure_is_never_an_empty_list(site, caplog, provider, status, body, said):
    site.serve(path_of(provider), body, status=status)

    problem = await failure(search_with(site, provider))

    assert said in str(problem) and "browser" not in problem.remedy
    assert KEY not in str(problem) + caplog.text


async def test_a_searxng_behind_a_password_gets_it(site):
    site.serve("/search", FOUND["searxng"])

    await web_search(searxng_url=site.url().replace("//", "//ana:p%40w@")).search("rust", 5)

    assert site.visits[0].headers["Authorization"] == "Basic YW5hOnBAdw=="


async def test_the_next_provider_stands_in_for_one_that_fails(site):
    site.serve("/searxng/search", status=500)
    site.serve("/tavily/search", FOUND["tavily"])
    search = search_with(site, "searxng", "tavily", "serpapi")

    assert await search.search("rust", 5) == [HIT]
    assert search.name == "SearXNG, then Tavily, then SerpAPI"
    assert site.visits_to("/serpapi/search") == []


async def test_when_all_fail_each_is_named_and_duckduckgo_is_not_asked(site):
    site.serve("/searxng/search", status=429, headers={"Retry-After": "300"})
    site.serve("/tavily/search", status=429, headers={"Retry-After": "20"})

    problem = await failure(search_with(site, "searxng", "tavily"))

    assert isinstance(problem, Throttled)
    assert problem.retry_after_seconds == 20
    assert "SearXNG" in problem.cause and "Tavily" in problem.cause
    assert len(site.visits) == 2


@pytest.mark.parametrize("query", [" ", "x" * 401], ids=["empty", "long"])
async def test_an_empty_or_overlong_query_is_refused_before_it_is_sent(site, query):
    assert (await failure(search_with(site, "tavily"), query)).code == "bad_query"
    assert site.visits == []


@pytest.mark.parametrize(
    ("provider", "file", "first_title"),
    [
        ("searxng", "searxng-search.json", "Welcome to Python.org"),
        ("tavily", "tavily-search.json", "Pydantic AI: Agent Framework"),
        ("firecrawl", "firecrawl-search.json", "Firecrawl - The Web Data API for AI"),
        ("serpapi", "serpapi-search.json", "All About Coffee - Page 522 - Google Books Result"),
    ],
)
async def test_recorded_replies_give_their_hits(site, shared, provider, file, first_title):
    site.serve(path_of(provider), (shared / "data/api" / file).read_bytes())

    hits = await search_with(site, provider).search("anything", 3)

    assert (len(hits), hits[0].title) == (3, first_title)
    assert hits[0].snippet


@pytest.mark.parametrize("file", ["exa-search-highlights.json", "exa-search-text.json"])
async def test_exas_recorded_replies_give_highlights_or_text(site, shared, file):
    recorded = (shared / "data/api" / file).read_bytes()
    site.serve("/exa/search", recorded)

    hits = await search_with(site, "exa").search("anything", 3)

    assert [hit.url for hit in hits] == [each["url"] for each in json.loads(recorded)["results"]]
    assert "Pydantic AI" in hits[0].snippet


async def test_serpapis_recorded_error_is_passed_on(site, shared):
    site.serve("/serpapi/search", (shared / "data/api/serpapi-error.json").read_bytes())

    assert "credit is too low" in (await failure(search_with(site, "serpapi"))).cause


async def test_each_query_to_duckduckgo_waits_for_its_turn(site):
    pacer = NotingPacer()
    search = web_search(
        pacer, endpoints={"DuckDuckGo": site.serve("/html", FOUND["duckduckgo"], etag=False)}
    )

    await asyncio.gather(*(search.search(query, 5) for query in "abc"))

    assert (pacer.turns, pacer.holds) == ([("DuckDuckGo", INTERVAL_SECONDS)] * 3, {})


async def test_after_a_202_no_process_asks_duckduckgo_not_even_one_that_was_waiting(
    site, database, monkeypatch
):
    url = site.serve("/html", FOUND["duckduckgo"], status=202)
    first, waiting, later = (
        web_search(SharedPacer(database), endpoints={"DuckDuckGo": url}) for _ in "abc"
    )
    asleep, refused = asyncio.Event(), asyncio.Event()

    async def sleep_until_refused(seconds):
        asleep.set()
        await refused.wait()

    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep_until_refused))
    await SharedPacer(database).wait_turn("DuckDuckGo", 20)
    queued = asyncio.create_task(failure(waiting))
    await asleep.wait()
    async with database.connection() as db:  # So that the next to come goes at once.
        await db.execute("UPDATE service_turns SET next_at = now()")

    problems = [await failure(first)]
    refused.set()
    problems += [await queued, await failure(later)]

    assert len(site.visits) == 1
    assert all(p.retry_after_seconds > 300 and "SEARXNG_URL" in str(p) for p in problems)


async def test_the_bot_keeps_a_pause_that_another_process_began(start_bot, site):
    bot = await start_bot(SEARXNG_URL="")
    await SharedPacer(bot.database).hold("DuckDuckGo", 600)
    (duckduckgo,) = bot.wired.outside.search.providers
    duckduckgo._url = site.serve("/html", FOUND["duckduckgo"])

    assert isinstance(await failure(duckduckgo), Throttled)
    assert site.visits == []
