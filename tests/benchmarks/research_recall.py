"""How often a thorough run with no model cites a gold source.

    python -m tests.benchmarks.research_recall [scifact|multihop]

The 100 SciFact claims are a seeded sample of the even-placed ones that are labelled as supported or
contradicted. Ranking weights were chosen on the odd-placed ones and the first 20 multi-hop
questions, which are left out here. Each question has a channel of its own.
"""

import asyncio
import json
import os
import random
import sys
import time

from tests.harness import started
from tests.machine import SHARED, isolate_environment, temporary_cluster
from tests.standins.loopback import loopback

AT_ONCE = 3


def cases(name):
    file = {"scifact": "claims", "multihop": "questions"}[name]
    rows = [json.loads(line) for line in (SHARED / f"data/{name}/{file}.jsonl").open()]
    if name == "multihop":
        return [(row["question"], set(row["relevant"])) for row in rows[20:]]
    settled = [row for row in rows if row["label"] != "NOINFO"][::2]
    return [(row["claim"], set(row["relevant"])) for row in random.Random(0).sample(settled, 100)]


async def measure(name, database_url):
    turns = asyncio.Semaphore(AT_ONCE)

    async def cited(number, question):
        async with turns:
            result = await bot.run(["research", "--", question], channel=f"{name}-{number}")
        assert "error" not in result, result
        return {each["source"].rpartition("/")[2] for each in result["citations"]}

    asked, began, cpu = cases(name), time.monotonic(), time.process_time()
    with loopback(SHARED / f"data/{name}/corpus.jsonl", search_delay=0, page_delay=0) as server:
        async with started(database_url, **server.settings(model=False)) as bot:
            found = await asyncio.gather(*(cited(n, case[0]) for n, case in enumerate(asked)))
    pairs = [(sources, gold) for sources, (_, gold) in zip(found, asked, strict=True)]
    print(
        f"{name}: {len(pairs)} runs."
        f" A gold source: {sum(bool(s & gold) for s, gold in pairs) / len(pairs):.0%}"
        f"{' (target 90%)' * (name == 'scifact')}."
        f" All gold sources: {sum(s >= gold for s, gold in pairs) / len(pairs):.0%}."
        f" Sources cited: {sum(map(len, found)) / len(found):.1f} on average,"
        f" {max(map(len, found))} at most."
        f" {time.monotonic() - began:.0f} s, {time.process_time() - cpu:.0f} s of CPU.",
        flush=True,
    )


if __name__ == "__main__":
    isolate_environment(os.environ)
    with temporary_cluster(durable=False) as cluster:
        for name in sys.argv[1:] or ("scifact", "multihop"):
            asyncio.run(measure(name, cluster.url))
