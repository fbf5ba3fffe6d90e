import asyncio
import gc
import ipaddress
import os
import signal
import socket
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from core.base.store.database import Database, connect
from core.base.store.migrations import migrate
from tests.machine import SHARED, isolate_environment, temporary_cluster

pytest_plugins = ["tests.repeats"]

isolate_environment(os.environ)
# No test needs the world's certificates, and every HTTP client would spend 30 ms loading them.
os.environ.update(SSL_CERT_FILE="", SSL_CERT_DIR=str(Path(__file__).parent))
# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(50_000)  # As in the program.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through every imported module.


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Real data links to real hosts. To the tests, none of them exists."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        try:
            allowed = name in (None, "localhost") or ipaddress.ip_address(name).is_loopback
        except ValueError:
            allowed = False
        if not allowed:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture(scope="session")
def shared() -> Path:
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def server_url():
    """A Postgres server with a migrated database, `migrated`, for tests to copy."""

    async def prepare(url):
        async with await connect(url) as db:
            await migrate(db)

    with temporary_cluster(durable=False) as cluster:
        with psycopg.connect(cluster.url, autocommit=True) as db:
            db.execute("CREATE DATABASE migrated")
        loop = asyncio.new_event_loop()
        loop.run_until_complete(prepare(make_conninfo(cluster.url, dbname="migrated")))
        loop.close()
        yield cluster.url


@pytest.fixture
def database_url(server_url):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} TEMPLATE migrated STRATEGY FILE_COPY")
        yield make_conninfo(server_url, dbname=name)
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
async def database(database_url):
    async with Database(database_url) as database:
        yield database


@pytest.fixture
async def site():
    from tests.standins.web import Site

    async with Site() as site:
        yield site


@pytest.fixture
async def routing_only():
    """A model that routes plain words and refuses all else. Its `settings` set it up."""
    from tests.standins.model import ModelServer

    async with ModelServer() as model:
        model.settings = {"INSIGHTGAP_MODEL": "router", "OPENAI_BASE_URL": model.url}
        yield model


@pytest.fixture
async def start_bot(database_url):
    """`await start_bot(SETTING="value")`. Every bot of one test has the same database."""
    from tests.harness import started

    async with AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(started(database_url, **settings))


@pytest.fixture
async def bot(start_bot):
    """With the default embedder and no chat model."""
    return await start_bot()
