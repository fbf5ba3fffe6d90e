"""From 100 slow feeds to a digest, and how quickly the program starts."""

import asyncio
import json
import statistics
import subprocess
import tempfile
import time

from tests.benchmarks.script import fresh_database, run_lines
from tests.harness import environment
from tests.machine import ROOT, SHARED
from tests.standins.web import Site, rss

FEEDS, ITEMS = 100, 50


async def digests(url):
    corpus = map(json.loads, (SHARED / "data/scifact/corpus.jsonl").read_text().splitlines())
    entries = [
        {"title": paper["title"], "description": paper["text"], "link": f"https://x.example/{at}"}
        for at, paper in enumerate(corpus)
    ]
    async with Site() as site:
        feeds = [
            site.serve(
                f"/{at}", rss(entries[at * ITEMS :][:ITEMS], f"Feed {at}"), delay_seconds=0.2
            )
            for at in range(FEEDS)
        ]
        (first,), seconds = await run_lines(url, [f"digest {' '.join(feeds)} --focus 'stem cells'"])
        print(f"First digest: {len(first['cards'])} cards in {seconds:.1f} s (target 45)")
        (second,), seconds = await run_lines(url, ["digest"])
        print(f"Second digest: {len(second['cards'])} cards in {seconds:.1f} s (target 5)")


def start_up(home, target_seconds, *arguments):
    times = []
    for _ in range(10):
        start = time.perf_counter()
        settings = environment(INSIGHTGAP_HOME=home)
        subprocess.run([ROOT / "run", *arguments], env=settings, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    median = statistics.median(times[1:])
    print(f"./run {' '.join(arguments)}: median {median:.2f} s (target {target_seconds})")


if __name__ == "__main__":
    with fresh_database() as database_url:
        asyncio.run(digests(database_url))
    with tempfile.TemporaryDirectory() as folder:
        start_up(folder, 0.5, "--help")
        start_up(folder, 1.5, "sources")
        start_up(folder, 1.5, "docs", "list")
        subprocess.run(
            [ROOT / "run", "db", "stop"], env=environment(INSIGHTGAP_HOME=folder), check=True
        )
