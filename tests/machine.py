"""What tests and benchmarks need of the machine, kept apart from the user's own set-up."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
from platformdirs import user_cache_path

from adapters.postgres.cluster import Cluster
from bot.settings import Settings

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
CACHE = user_cache_path("insightgap")


def isolate_environment(environment):
    for name in list(environment):
        if name.upper().endswith("_PROXY"):
            del environment[name]
    # Empty, and not unset, so that a developer's .env has no say either.
    environment.update({name.upper(): "" for name in Settings.model_fields})
    environment["HF_HUB_OFFLINE"] = "1"


@contextmanager
def temporary_cluster(*, durable=True):
    with tempfile.TemporaryDirectory(prefix="insightgap-") as home:
        cluster = Cluster(Path(home), CACHE)
        try:
            with cluster.in_use() as url:
                if not durable:
                    with psycopg.connect(url, autocommit=True) as db:
                        db.execute("ALTER SYSTEM SET fsync = off")
                        db.execute("SELECT pg_reload_conf()")
                yield cluster
        finally:
            cluster.control("stop", "--mode=immediate")
