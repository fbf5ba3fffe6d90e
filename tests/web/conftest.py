import pytest

from adapters.web.fetcher import Fetcher
from tests.standins.web import Site


@pytest.fixture
async def site():
    async with Site() as site:
        yield site


@pytest.fixture
async def fetcher():
    fetcher = Fetcher(["127.0.0.1"])
    yield fetcher
    await fetcher.close()
