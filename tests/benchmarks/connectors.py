"""A first sync of a large Confluence space that is killed and throttled, and then one with ten changes.

The pages are small, there is no embedder, and the pause between two requests is taken out. Memory is
the peak of the program and its parser together.
"""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
import psycopg

from tests.benchmarks.script import fresh_database
from tests.harness import environment
from tests.standins.wikis import Confluence

UNPACED = (
    "from adapters.connectors import confluence; confluence.INTERVAL_SECONDS = 0;"
    "import runpy; runpy.run_module('bot', run_name='__main__')"
)
OLDEST = """SELECT coalesce(max(extract(epoch FROM now() - xact_start)), 0) FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend'"""


async def run(name, db, settings, *arguments, killed_when=lambda: False):
    start, peak, longest = time.perf_counter(), 0, 0
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", UNPACED, *arguments, "--json"),
        env=environment(**settings),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    output = asyncio.create_task(process.communicate())
    while not output.done():
        with suppress(psutil.Error, ProcessLookupError):
            program = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in (program, *program.children())))
            longest = max(longest, db.execute(OLDEST).fetchone()[0])
            if killed_when():
                process.kill()
        await asyncio.sleep(0.25)
    printed = output.result()[0]
    changes = (
        Counter(each["change"] for each in json.loads(printed)["documents"]) if printed else {}
    )
    print(
        f"{name}: {time.perf_counter() - start:.0f} s, {peak / 2**20:.0f} MB,"
        f" longest transaction {longest:.0f} s, {dict(changes) or 'killed'}"
    )


async def main(size):
    chance = random.Random(1)
    with fresh_database() as url, psycopg.connect(url, autocommit=True) as db:
        async with Confluence() as wiki:
            pages = [wiki.top]
            for number in range(1, size):
                body = f"<p>Service {number} keeps its logs for {chance.randrange(400)} days.</p>"
                parent = chance.choice(pages[: size // 20])
                pages.append(wiki.add(f"Service {number}", body, parent=parent))
            wiki.throttle(every=size // 20)
            settings = {**wiki.settings, "DATABASE_URL": url, "INSIGHTGAP_EMBEDDING_MODEL": "off"}

            def halfway():
                return len(wiki.bodies) >= size // 2

            await run("docs add", db, settings, "docs", "add", wiki.address(), killed_when=halfway)
            await run("docs sync", db, settings, "docs", "sync")
            held = [name for (name,) in db.execute("SELECT name FROM document_names")]
            assert sorted(held) == sorted(page.title for page in pages)
            assert db.execute("SELECT count(*) FROM documents").fetchone()[0] == size
            throttled = len(wiki.requests) // (size // 20)
            print(
                f"{len(held):,} documents from {len(wiki.bodies):,} bodies, {throttled} times 429"
            )

            wiki.bodies.clear()
            wiki.requests.clear()
            for page in (changed := chance.sample(pages, 10)):
                page.edit("<p>Its logs are no longer kept.</p>")
            await run("Ten changes", db, settings, "docs", "sync")
            assert sorted(wiki.bodies) == sorted(page.id for page in changed)
            print(f"{len(wiki.bodies)} bodies in {len(wiki.requests)} requests")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000)
    asyncio.run(main(parser.parse_args().pages))
