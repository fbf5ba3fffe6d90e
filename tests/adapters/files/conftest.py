import pytest

from adapters.files.reader import Documents
from adapters.web.fetcher import Fetcher


@pytest.fixture
async def fetcher():
    fetcher = Fetcher(allow_hosts=["127.0.0.1"])
    yield fetcher
    await fetcher.close()


@pytest.fixture
async def documents():
    documents = Documents()
    yield documents
    await documents.close()
