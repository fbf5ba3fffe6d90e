"""What `ask` and `verify` say with your model, on a company's handbook and on Wikipedia revisions.

Set OPENAI_BASE_URL, INSIGHTGAP_MODEL and, if needed, OPENAI_API_KEY. Verdicts are scored here.
Whether an answer is right and whole takes a reader, so each is written out beside its label.
"""

import argparse
import asyncio
import json
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from core.base.chat.layout.markdown import to_markdown
from core.base.chat.request import json_of, messages_of
from core.base.store.database import Database, one
from tests.benchmarks.shelf import records
from tests.benchmarks.vector_cache import CachedEmbedder, cache_scores
from tests.harness import started
from tests.machine import CACHE, SHARED, temporary_cluster

SETTINGS = ("OPENAI_", "INSIGHTGAP_")
TOKENS = """
    SELECT coalesce(sum(input_tokens + output_tokens), 0)::int AS tokens, count(*) AS calls
    FROM model_calls JOIN channels ON channels.id = channel_id WHERE key = %s
"""


async def add(bot, path, channel):
    added = await bot.run(["docs", "add", path], channel=channel)
    assert "error" not in added, added["error"]


async def run(bot, turns, case, command, words, channel):
    """Each case has a channel of its own, by which its tokens are counted."""
    async with turns:
        result = await bot.result([command, "--", words], channel=channel)
    async with bot.database.connection() as db:
        spent = await one(db, TOKENS, [channel])
    shown = "\n".join(to_markdown(message) for message in messages_of(result))
    return case | spent | {"result": json.loads(json_of(result)), "shown": shown}


async def questions(bot, turns, chosen):
    cases = list(enumerate(records("handbook/questions.jsonl")))[chosen]
    done = await asyncio.gather(
        *(run(bot, turns, case | {"n": n}, "ask", case["question"], f"q{n}") for n, case in cases)
    )
    outcomes = Counter((each["kind"] != "none", each["result"].get("answered")) for each in done)
    print(f"questions, by (answerable, answered): {dict(outcomes)}")
    return done


async def claims(bot, turns, chosen):
    cases = list(enumerate(records("handbook/claims.jsonl")))[chosen]
    done = await asyncio.gather(
        *(run(bot, turns, case, "verify", case["claim"], f"c{n}") for n, case in cases)
    )
    score("claims", [("supported" if each["true"] else "contradicted", each) for each in done])
    return done


async def revisions(bot, turns, chosen):
    """From the first half of the file. The second was read while the rules for figures were set."""
    cases = random.Random(0).sample(records("revisions/pairs.jsonl")[:450], 150)[chosen]
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            page = Path(folder) / "page.md"
            page.write_text(f"# {case['title']}\n\n{case['evidence']}\n", encoding="utf-8")
            await add(bot, page, case["id"])
    done = await asyncio.gather(
        *(run(bot, turns, case, "verify", case["claim"], case["id"]) for case in cases)
    )
    score("revisions", [(each["label"], each) for each in done])
    return done


def score(name, labelled):
    pairs = Counter((label, case["result"].get("verdict")) for label, case in labelled)
    right = sum(times for (label, verdict), times in pairs.items() if label == verdict)
    print(f"{name}: {right} of {len(labelled)} right. By (label, verdict): {dict(pairs)}")


SETS = {"questions": questions, "claims": claims, "revisions": revisions}


async def measure(bot, turns, name, asked):
    done = await SETS[name](bot, turns, slice(None, None, asked.every))
    tokens, calls = (median(each[field] for each in done) for field in ("tokens", "calls"))
    print(f"{name}: the median takes {tokens:,.0f} tokens in {calls:g} calls", flush=True)
    (asked.output / f"{name}.jsonl").write_text("".join(f"{json.dumps(c)}\n" for c in done))


async def main(asked):
    settings = {name: value for name, value in os.environ.items() if name.startswith(SETTINGS)}
    if not settings.get("INSIGHTGAP_MODEL"):
        sys.exit("Set INSIGHTGAP_MODEL, with OPENAI_BASE_URL or OPENAI_API_KEY.")
    asked.output.mkdir(parents=True, exist_ok=True)
    names, turns = asked.only or SETS, asyncio.Semaphore(asked.at_once)
    with temporary_cluster(durable=False) as cluster:
        # A command's own pool is small, and each case holds a connection while the model thinks.
        pool = Database(cluster.url, max_connections=asked.at_once + 20, reserved=10)
        async with started(cluster.url, **settings) as bot, pool as bot.database:
            bot.rewire(database=bot.database)
            bot.rewire(embedder=CachedEmbedder(bot.wired.embedder, asked.cache))
            cache_scores(bot.wired.reranker, asked.cache)
            if set(names) != {"revisions"}:
                await add(bot, SHARED / "data/handbook/docs", "handbook")
                await bot.read("docs share docs --to workspace", channel="handbook")
            await asyncio.gather(*(measure(bot, turns, name, asked) for name in names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for the answers")
    parser.add_argument("--only", choices=SETS, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    parser.add_argument("--at-once", type=int, default=4)
    parser.add_argument("--cache", type=Path, default=CACHE / "benchmark-vectors.sqlite")
    asyncio.run(main(parser.parse_args()))
