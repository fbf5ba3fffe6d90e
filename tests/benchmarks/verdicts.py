"""How often `verify` gives the right verdict with your model, on SciFact and WiCE.

Set OPENAI_BASE_URL, INSIGHTGAP_MODEL and, if needed, OPENAI_API_KEY. Each claim is checked against
the paper or page that its annotators read, since their label holds for that alone. A claim takes
one model call, and a compound one up to five. No target is set.
"""

import argparse
import asyncio
import os
import random
import sys
from collections import Counter

from tests.benchmarks.one_page import add_page
from tests.benchmarks.shelf import records
from tests.harness import started
from tests.machine import temporary_cluster

RIGHT = {
    "SUPPORT": {"supported"},
    "CONTRADICT": {"contradicted"},
    "NOINFO": {"not_found"},
    "supported": {"supported"},
    "partially_supported": {"mixed"},
    "not_supported": {"not_found", "contradicted"},
}
SETTINGS = ("OPENAI_", "INSIGHTGAP_MODEL", "INSIGHTGAP_EMBEDDING_")


def sample(name, size):
    cases = records(f"{name}/claims.jsonl")
    return random.Random(0).sample(cases, min(size, len(cases)))


def scifact(size):
    papers = {paper["id"]: paper for paper in records("scifact/corpus.jsonl")}
    for case in sample("scifact", size):
        cited = [papers[each] for each in case["relevant"]]
        evidence = [part for paper in cited for part in (paper["title"], paper["text"])]
        yield case | {"id": f"scifact-{case['id']}", "evidence": evidence}


async def verdict_on(bot, case):
    result = await bot.run(["verify", "--", case["claim"]], channel=await add_page(bot, case))
    for remark in filter(None, [result.get("error"), *result["notes"]]):
        print(f"{case['id']}: {remark}", file=sys.stderr)
    return result.get("verdict", "failed")


def report(name, pairs):
    right = sum(verdict in RIGHT[label] for label, verdict in pairs)
    labels = Counter(label for label, _ in pairs)
    false = [verdict for label, verdict in pairs if "supported" not in RIGHT[label]]
    print(f"{name}: {right} of {len(pairs)} right")
    print(f"  always giving the commonest label: {max(labels.values())}")
    print(f"  wrongly called supported: {false.count('supported')} of {len(false)}")
    for label in sorted(labels):
        print(f"  {label}: {dict(Counter(verdict for own, verdict in pairs if own == label))}")


async def main(size, only):
    settings = {name: value for name, value in os.environ.items() if name.startswith(SETTINGS)}
    if not settings.get("INSIGHTGAP_MODEL"):
        sys.exit("Set INSIGHTGAP_MODEL, with OPENAI_BASE_URL or OPENAI_API_KEY.")
    sets = {"scifact": scifact(size), "wice": sample("wice", size)}
    with temporary_cluster(durable=False) as cluster:
        async with started(cluster.url, **settings) as bot:
            for name in [only] if only else sets:
                report(name, [(case["label"], await verdict_on(bot, case)) for case in sets[name]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=50, help="claims from each set")
    parser.add_argument("--only", choices=("scifact", "wice"))
    arguments = parser.parse_args()
    asyncio.run(main(max(arguments.sample, 1), arguments.only))
