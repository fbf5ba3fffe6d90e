"""How often the right sentences are quoted on WiCE, with no chat model.

A quote is right if it is a sentence that WiCE's annotators chose, or part of one. Only claims that
are supported wholly or in part count. No target is set.
"""

import argparse
import asyncio
from pathlib import Path
from statistics import fmean

from core.base.chat.channels import named_channel
from core.base.text.terms import words
from core.features.answers.evidence import gather
from tests.benchmarks.one_page import add_page
from tests.benchmarks.shelf import records
from tests.benchmarks.signals import without
from tests.benchmarks.vector_cache import CachedEmbedder
from tests.harness import started
from tests.machine import CACHE, temporary_cluster

WAYS = {"keywords": ["vectors"], "vectors": ["keywords"], "both": []}  # and what each goes without
COLUMNS = ("first is right", "any is right", "share right")
LEAST_WORDS = 4  # A shorter piece could be part of any sentence.


def same(quote, sentence):
    short, long = sorted((words(quote), words(sentence)), key=len)
    return short == long or (len(short) >= LEAST_WORDS and " ".join(short) in " ".join(long))


def measure(case, quotes):
    sets = [[case["evidence"][at] for at in chosen] for chosen in case["supporting"] if chosen]
    right = [any(same(quote, each) for chosen in sets for each in chosen) for quote in quotes]
    return any(right[:1]), any(right), fmean(right or [0])


async def scores(bot, case):
    name = await add_page(bot, case)
    found = {}
    async with bot.database.connection() as db:
        channel = await named_channel(db, name)
        for way, parts in WAYS.items():
            with without(bot.wired, parts) as library:
                gathered = await gather(library, db, channel, case["claim"])
            quotes = [sentence.text for sentence in gathered.closest]
            found[way] = measure(case, quotes)
    result = await bot.run(["verify", "--", case["claim"]], channel=name)
    found["verify"] = measure(case, [citation["quote"] for citation in result["citations"]])
    return found


async def main(cache):
    cases = [case for case in records("wice/claims.jsonl") if case["label"] != "not_supported"]
    with temporary_cluster(durable=False) as cluster:
        async with started(cluster.url) as bot:
            library = bot.wired
            bot.rewire(embedder=CachedEmbedder(library.embedder, cache))
            results = [await scores(bot, case) for case in cases]
    print(f"{len(cases)} claims, up to three quotes each", *COLUMNS, sep=" | ")
    for way in results[0]:
        means = map(fmean, zip(*(result[way] for result in results), strict=True))
        print(f"{way:<10}", *(f"{mean:.3f}" for mean in means), sep=" | ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE / "benchmark-vectors.sqlite")
    asyncio.run(main(parser.parse_args().cache))
