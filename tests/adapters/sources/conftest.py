import pytest

from adapters.sources.reader import Endpoints, Sources
from adapters.web.fetcher import Fetcher
from adapters.web.search.search import web_search
from core.base.errors import Problem


class NotingPacer:
    """Notes each wait instead of sleeping through it."""

    def __init__(self):
        self.turns = []
        self.holds = {}

    async def wait_turn(self, service, interval_seconds):
        self.turns.append((service, interval_seconds))

    async def hold(self, service, seconds):
        self.holds[service] = seconds


@pytest.fixture
def pacer():
    return NotingPacer()


@pytest.fixture
def github_token():
    return None


@pytest.fixture
async def sources(site, pacer, github_token):
    async def no_names(host):
        raise OSError("Tests reach only loopback.")

    fetcher = Fetcher(["127.0.0.1"], no_names)
    endpoints = Endpoints(
        arxiv_api=site.url("/arxiv"),
        arxiv_rss=site.url("/rss"),
        github=site.url(),
        pypi=site.url("/pypi/") + "{}/json",
        npm=site.url("/npm/") + "{}/latest",
        hacker_news=site.url("/hn"),
    )
    yield Sources(fetcher, web_search(searxng_url=site.url()), pacer, github_token, endpoints)
    await fetcher.close()


@pytest.fixture
def read(sources):
    async def read(written, cursor=None):
        return await sources.read(sources.address_of(str(written), local_files=True), cursor or {})

    return read


@pytest.fixture
def refusal(read):
    async def refusal(written, cursor=None):
        with pytest.raises(Problem) as raised:
            await read(written, cursor)
        return raised.value

    return refusal


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="feed.xml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved
