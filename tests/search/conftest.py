import pytest

from tests.standins.web import Site


@pytest.fixture
async def site():
    async with Site() as site:
        yield site
