"""How often a card's standing is right, on model-labelled pairs of a document and a feed item.

Each pair has a channel of its own, which adds the document and asks for a digest of a loopback feed
that holds the item. With INSIGHTGAP_MODEL set (and OPENAI_BASE_URL or OPENAI_API_KEY), that model
judges. `--label new --sample 40` takes 40 of the hard negatives.
"""

import argparse
import asyncio
import json
import os
import random
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from html import escape
from pathlib import Path

from core.features.digest import edition
from tests.benchmarks.verdicts import SETTINGS
from tests.harness import started
from tests.machine import temporary_cluster
from tests.standins.web import Site, rss

PAIRS = Path(__file__).parent / "pairs"
STANDINGS = ("new", "known", "updates", "conflicts")
SETS = ("held_out", "tuning", "near_misses")
AT_ONCE = 12


def pairs_in(name):
    path = PAIRS / f"{name}.jsonl" if name in SETS else Path(name)
    if not path.is_file():
        sys.exit(f"There is no file {path}. Give {', '.join(SETS)} or a file of pairs.")
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]


async def add_document(bot, document, channel):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{Path(document['name']).name.removesuffix('.md')}.md"
        path.write_text(document["text"], encoding="utf-8")
        added = await bot.run(["docs", "add", path], channel=channel)
    assert "error" not in added, added["error"]


def feed_of(site, item, name):
    body = "".join(f"<p>{escape(part)}</p>" for part in item["text"].split("\n\n"))
    page = f"<html><title>{escape(item['title'])}</title><article>{body}</article></html>"
    entry = {
        "title": item["title"],
        "link": site.serve(f"/{name}/article", page),
        "description": body,
        "pubDate": datetime(2026, 1, 1, tzinfo=UTC),
    }
    return site.serve(f"/{name}/feed", rss([entry], link=site.url("/")))


async def standing_of(bot, site, pair, channel):
    await add_document(bot, pair["document"], channel)
    feed = feed_of(site, pair["item"], channel)
    digest = await bot.run(["digest", feed], channel=channel)
    if "error" in digest:
        print(f"{pair['id']}: {digest['error']}", file=sys.stderr)
    cards = digest.get("cards")
    return (cards[0]["standing"] or "not compared") if cards else "no card"


def share(part, whole):
    return f"{part / whole:.2f} ({part} of {whole})" if whole else "none"


def report(pairs, standings):
    outcomes = Counter(zip((pair["label"] for pair in pairs), standings, strict=True))
    for standing in STANDINGS:
        right, labelled = outcomes[standing, standing], sum(p["label"] == standing for p in pairs)
        precision, recall = share(right, standings.count(standing)), share(right, labelled)
        print(f"{standing:<10} precision {precision:<18} recall {recall}")
    print("\nBy label and trap:")
    traps = {}
    for pair, standing in zip(pairs, standings, strict=True):
        traps.setdefault((pair["label"], pair.get("trap") or "plain"), Counter())[standing] += 1
    for (label, trap), given in sorted(traps.items()):
        wrong = "".join(f", {n} {other}" for other, n in given.most_common() if other != label)
        print(f"  {label}, {trap}: {given[label]} of {given.total()} right{wrong}")


async def main(options):
    edition.MOST_WRITTEN = 0  # The cards' wording is not measured here.
    pairs = [pair for pair in pairs_in(options.pairs) if options.label in (None, pair["label"])]
    pairs = random.Random(1).sample(pairs, min(options.sample, len(pairs)))
    settings = {key: value for key, value in os.environ.items() if key.startswith(SETTINGS)}
    slots = asyncio.Semaphore(AT_ONCE)

    async def judged(pair):
        async with slots:
            return await standing_of(bot, site, pair, f"pair-{pair['id']}")

    with temporary_cluster(durable=False) as cluster:
        async with Site() as site, started(cluster.url, SEARXNG_URL=site.url(), **settings) as bot:
            standings = await asyncio.gather(*map(judged, pairs))
    model = settings.get("INSIGHTGAP_MODEL")
    print(f"{len(pairs)} model-labelled pairs, judged by {model or 'no model'}\n")
    report(pairs, standings)
    print(
        "\nWrong:",
        *(f"{p['id']} {s}" for p, s in zip(pairs, standings, strict=True) if s != p["label"]),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="?", default="held_out", help=f"{', '.join(SETS)} or a file")
    parser.add_argument("--label", choices=STANDINGS)
    parser.add_argument("--sample", type=int, default=1000)
    asyncio.run(main(parser.parse_args()))
