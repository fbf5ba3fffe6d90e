"""How well twenty votes predict a real reader's taste, through the command line."""

import asyncio
import json
from datetime import UTC, datetime

from tests.benchmarks.script import fresh_database, run_lines
from tests.machine import SHARED
from tests.standins.web import Site, rss

FEED_SIZE = 100


def auc(scored):
    """The chance that a liked item scores above another one. `scored` is (score, liked) pairs."""
    liked = [score for score, is_liked in scored if is_liked]
    others = [score for score, is_liked in scored if not is_liked]
    wins = sum((one > other) + (one == other) / 2 for one in liked for other in others)
    return wins / (len(liked) * len(others))


async def measure(url, site, name, embedder, votes=20):
    papers = list(map(json.loads, (SHARED / "data/reader" / name).read_text().splitlines()))
    entries = [
        {
            "title": paper["title"],
            "description": paper["summary"],
            "link": paper["url"],
            "pubDate": datetime.fromisoformat(paper["published"]).replace(tzinfo=UTC),
        }
        for paper in papers
    ]
    feeds = [
        site.serve(f"/{name}/{at}", rss(entries[at : at + FEED_SIZE]))
        for at in range(0, len(entries), FEED_SIZE)
    ]
    lines = [
        f"follow {' '.join(feeds)}",
        *[f"save {paper['url']}" for paper in papers if paper["liked"]][: votes // 2],
        *[f"ignore {paper['url']}" for paper in papers if not paper["liked"]][: votes // 2],
        "digest --preview --size 1000",
    ]
    lines = [f"{line} --channel {name}{embedder}{votes}" for line in lines]
    results, _ = await run_lines(url, lines, INSIGHTGAP_EMBEDDING_MODEL=embedder)
    liked = {paper["url"]: paper["liked"] for paper in papers}
    cards = results[-1]["cards"]
    by_score = auc([(card["score"], liked[card["url"]]) for card in cards])
    by_order = auc([(-at, liked[card["url"]]) for at, card in enumerate(cards)])
    print(
        f"{name}, {'keywords only' if embedder else 'default embedder'}, {votes} votes:"
        f" {len(cards)} cards,"
        f" AUC {by_score:.3f} by score and {by_order:.3f} by order (target 0.86, aim 0.90)"
    )


async def main(url):
    async with Site() as site:
        for name in ("items.jsonl", "rated.jsonl"):
            for embedder in ("", "off"):
                await measure(url, site, name, embedder)
        for votes in (40, 80, 160):  # To tell whether the method or the few votes set the limit.
            await measure(url, site, "items.jsonl", "", votes)


if __name__ == "__main__":
    with fresh_database() as database_url:
        asyncio.run(main(database_url))
