"""How often a channel's history gives the messages that answer a question about LoCoMo.

Each conversation is a channel of the Slack stand-in, with every turn a message outside any thread,
and is imported by `history on`, which is made to look back as far as the data's dates. A hit is one
message: recall@10 is the share of a question's evidence turns among the ten best. The second figure
is for all that a model is shown, which is those ten with their neighbours in 8,000 characters.
"""

import argparse
import asyncio
import html
import math
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from core.base.chat.channels import named_channel
from core.base.store.database import rows
from core.knowledge.history.search import best_messages, talks_about
from core.knowledge.search.embeddings import catch_up, own_shelves
from tests.benchmarks.locomo import LIMIT, TUNED_ON, conversations
from tests.benchmarks.script import fresh_database
from tests.benchmarks.vector_cache import CachedEmbedder
from tests.harness import eventually, started
from tests.standins.slack.server import Slack
from tests.standins.slack.workspace import Message

TARGET = 0.80
SHOWN_CHARS = 8000


def post(slack, name, turns):
    """The channel's key, and each turn's ref."""
    channel, refs = slack.add_channel(name), {}
    people = {each: slack.add_user(each) for each in {turn["speaker"] for turn in turns}}
    for n, turn in enumerate(turns):
        at = datetime.fromisoformat(turn["time"]).replace(tzinfo=UTC).timestamp()
        refs[turn["id"]], text = f"{at + n / 100:.6f}", html.escape(turn["text"], quote=False)
        message = Message(channel, refs[turn["id"]], people[turn["speaker"]], {"text": text})
        slack.workspace.posts.append(message)
    return f"slack:{slack.team}:{channel}", refs


async def measure(wired, db, key, refs, questions):
    channel = await named_channel(db, key)
    await catch_up(wired.database, db, wired.embedder, await own_shelves(db, channel.id), math.inf)
    kept = await rows(
        db, "SELECT ref, id FROM history_messages WHERE channel_id = %s", [channel.id]
    )
    ids, shares = {row["ref"]: row["id"] for row in kept}, []
    for question in questions:
        wanted = [ids[refs[turn]] for turn in question["evidence"]]
        best = await best_messages(wired, db, channel, question["question"], LIMIT)
        talks = await talks_about(wired, db, channel, question["question"], SHOWN_CHARS)
        shown = {each.origin for talk in talks.said for each in talk}
        shares.append([fmean(id in found for id in wanted) for found in (best, shown)])
    return shares


async def main(cache):
    with fresh_database() as url:
        async with Slack() as slack, started(url, **slack.settings()) as bot:
            bot.rewire(embedder=CachedEmbedder(bot.wired.embedder, cache))
            slack.page_size = 999
            data = conversations()
            posted = [post(slack, name, each["turns"]) for name, each in data.items()]
            for key, _ in posted:
                await bot.run("history on", channel=key)
            async with bot.database.connection() as db:

                async def imported():
                    return not await rows(db, "SELECT FROM histories WHERE read_at IS NULL")

                await db.execute("UPDATE histories SET since = '2020-01-01'")
                async with bot.serving():
                    await eventually(imported, seconds=600)
                results = [
                    await measure(bot.wired, db, *channel, each["questions"])
                    for channel, each in zip(posted, data.values(), strict=True)
                ]
    parts = {"first three": results[:TUNED_ON], "others": results[TUNED_ON:], "all": results}
    for name, part in parts.items():
        shares = [share for each in part for share in each]
        best, shown = map(fmean, zip(*shares, strict=True))
        print(f"{name}, {len(shares)} questions: recall@10 {best:.3f}, shown {shown:.3f}")
    print(f"Target: {TARGET}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(tempfile.gettempdir()) / "insightgap-locomo-vectors.sqlite"
    parser.add_argument("--cache", type=Path, default=default, help="where vectors are kept")
    asyncio.run(main(parser.parse_args().cache))
