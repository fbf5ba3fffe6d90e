import pytest

from adapters.sources.reader import Endpoints, Sources
from adapters.web.fetcher import Fetcher
from adapters.web.search.search import AllProviders, Catalog, web_search
from core.base.errors import Problem
from tests.adapters.sources.conftest import NotingPacer

A, B, C = (f"https://example.org/{name}" for name in "abc")
REPOSITORY = {"full_name": "acme/db", "html_url": "https://github.com/acme/db"}


@pytest.fixture
def pacer():
    return NotingPacer()


@pytest.fixture
async def search_with(site, pacer):
    fetcher = Fetcher(["127.0.0.1"])
    endpoints = Endpoints(arxiv_api=site.url("/arxiv"), github=site.url("/github"))

    def search_with(*providers, **options):
        web = web_search(
            searxng_url=site.url("/searxng") if "searxng" in providers else None,
            tavily_key="key" if "tavily" in providers else None,
            endpoints={"Tavily": site.url("/tavily/search"), "DuckDuckGo": site.url("/duckduckgo")},
        )
        sources = Sources(fetcher, web, pacer, None, endpoints)
        keyless = [Catalog("arXiv", sources.arxiv.best), Catalog("GitHub", sources.github.best)]
        return AllProviders(web, keyless, **options).search_all

    yield search_with
    await fetcher.close()


def results(*urls, content=""):
    return {"results": [{"url": url, "title": "Title", "content": content} for url in urls]}


async def test_providers_are_asked_together_and_a_page_that_both_found_is_first(site, search_with):
    site.serve("/searxng/search", results(A, B), delay_seconds=0.3)
    twin = "http://www.example.org/b/?utm_source=x"
    site.serve("/tavily/search", results(C, twin, content="More."), delay_seconds=0.3)

    found = await search_with("searxng", "tavily")("rust", 5)

    assert [hit.url for hit in found.hits] == [B, A, C]
    assert (found.hits[0].snippet, found.notes) == ("More.", ())
    assert site.most_at_once == len(site.visits) == 2


@pytest.mark.parametrize(
    ("fault", "said"), [({"status": 500}, "HTTP 500"), ({"delay_seconds": 60}, "much slower")]
)
async def test_a_provider_that_fails_or_lags_is_named(site, search_with, fault, said):
    site.serve("/searxng/search", results(A), **fault)
    site.serve("/tavily/search", results(B), delay_seconds=0.1)

    found = await search_with("searxng", "tavily", straggler_seconds=1)("rust", 5)

    assert [hit.url for hit in found.hits] == [B]
    assert len(found.notes) == 1 and "SearXNG" in found.notes[0] and said in found.notes[0]


async def test_a_quick_empty_answer_does_not_cut_a_slow_provider_short(site, search_with):
    site.serve("/searxng/search", results())
    site.serve("/tavily/search", results(B), delay_seconds=0.3)

    assert (await search_with("searxng", "tavily", straggler_seconds=0)("rust", 5)).hits


async def test_when_all_fail_the_search_fails(search_with):
    with pytest.raises(Problem) as raised:
        await search_with("searxng", "tavily")("rust", 5)

    assert "SearXNG" in raised.value.cause and "Tavily" in raised.value.cause


async def test_with_no_provider_set_the_keyless_ones_are_asked(site, search_with, pacer):
    site.serve("/github/search/repositories", {"items": [REPOSITORY]})

    found = await search_with(straggler_seconds=30)("What is a vector database?", 5)

    assert [hit.title for hit in found.hits] == ["acme/db"]
    assert [note.split()[0] for note in found.notes] == ["DuckDuckGo", "arXiv"]
    (arxiv,), (github,) = site.visits_to("/arxiv"), site.visits_to("/github/search/repositories")
    assert arxiv.query["search_query"] == "all:vector AND all:database"
    assert (arxiv.query["sortBy"], github.query["q"]) == ("relevance", "vector database is:public")
    assert sorted(pacer.turns) == [("GitHub search", 6), ("arXiv", 3)]


@pytest.mark.parametrize(
    ("query", "path", "file", "host"),
    [
        ("arXiv: electron", "/arxiv", "arxiv-search-page-1.xml", "arxiv.org"),
        ("github:tetris", "/github/search/repositories", "github-search.json", "github.com"),
    ],
)
async def test_a_prefix_asks_that_service_alone(site, shared, search_with, query, path, file, host):
    site.serve(path, (shared / "data/api" / file).read_bytes())

    found = await search_with("searxng")(query, 2)

    assert found.hits and all(host in hit.url and hit.title and hit.snippet for hit in found.hits)
    assert [visit.path for visit in site.visits] == [path]


async def test_a_quick_catalog_does_not_cut_duckduckgo_off(site, search_with):
    site.serve("/github/search/repositories", {"items": [REPOSITORY]})
    page = f'<html><div class="result__body"><h2>A</h2><a href="{A}">Text</a></div></html>'
    site.serve("/duckduckgo", page, delay_seconds=0.3)

    found = await search_with(straggler_seconds=0)("vector database", 5)

    assert A in [hit.url for hit in found.hits]
