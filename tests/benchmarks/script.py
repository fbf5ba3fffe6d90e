"""Driving the real program as a script does, on a database of its own."""

import asyncio
import json
import os
import time
from contextlib import contextmanager

from tests.harness import run_program
from tests.machine import isolate_environment, temporary_cluster


@contextmanager
def fresh_database():
    isolate_environment(os.environ)
    with temporary_cluster() as cluster:
        run_program("sources", DATABASE_URL=cluster.url)
        yield cluster.url


async def run_lines(database_url, lines, **settings):
    """The results of `chat --json`, and the seconds that it took, start-up included."""
    start = time.perf_counter()
    done = await asyncio.to_thread(
        run_program, "chat", "--json", input="\n".join(lines), DATABASE_URL=database_url, **settings
    )
    results = [json.loads(line) for line in done.stdout.splitlines()]
    failed = [result["error"] for result in results if "error" in result]
    assert len(results) == len(lines) and not failed, (failed, done.stderr)
    return results, time.perf_counter() - start
