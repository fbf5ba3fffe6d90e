"""`history on` for a Slack channel of 100,000 messages, through a kill and rate limits.

`serve` runs as a process, with no embedder and at its usual pace, against the stand-in. One request
in ten gets a 429, and a third of the way in the bot is killed. A tenth of the messages are replies,
in 40 threads. The words are LoCoMo's. Memory is the peak of the bot's processes, and of Postgres.
"""

import argparse
import asyncio
import time
from contextlib import suppress
from itertools import cycle
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import psutil

from core.base.chat.channels import named_channel
from core.base.store.database import one, rows
from core.knowledge.history.search import talks_about
from tests.benchmarks.imports import postgres_megabytes
from tests.benchmarks.locomo import conversations
from tests.benchmarks.long_pdf import megabytes
from tests.benchmarks.script import fresh_database
from tests.benchmarks.shelf import postgres_of
from tests.harness import environment, program, started
from tests.standins.slack.server import Slack
from tests.standins.slack.workspace import Message

THREADS = 40
YEAR_SECONDS = 360 * 86_400
STATE = "SELECT read_at, (SELECT count(*) FROM history_messages) FROM histories"
KEPT = "SELECT ref, text FROM history_messages said JOIN passages ON entry_id = said.id"


def fill(slack, total):
    people = [slack.add_user(f"Person {n}") for n in range(50)]
    words = cycle(turn["text"] for each in conversations().values() for turn in each["turns"])
    posts, first = slack.workspace.posts, time.time() - YEAR_SECONDS
    for n in range(total):
        ts, root = f"{first + n * YEAR_SECONDS / total:.6f}", n - n % (total // THREADS)
        thread = posts[root].ts if n % 10 == 9 else None
        content = {"text": f"{next(words)} #{n}".replace("&", "&amp;")}
        posts.append(Message(slack.channel, ts, people[n % 50], content, thread=thread))
    return {post.ts: post.content["text"].replace("&amp;", "&").strip() for post in posts}


def kill(process):
    for member in (*process.children(recursive=True), process):
        with suppress(psutil.Error):
            member.kill()
    process.wait()


async def serve_until(settings, db, done, peaks):
    postgres = await postgres_of(db)
    process = psutil.Popen(program("serve"), env=environment(**settings), stderr=DEVNULL)
    try:
        while not done(state := await one(db, STATE)):
            assert process.poll() is None, "The bot has stopped."
            peaks.append((megabytes(process), postgres_megabytes(postgres)))
            await asyncio.sleep(1)
    finally:
        kill(process)
    return state["count"]


async def measure(url, home, slack, total):
    written, key = fill(slack, total), f"slack:{slack.team}:{slack.channel}"
    slack.page_size, peaks = 999, []
    reads = ("conversations.history", "conversations.replies")
    slack.faults.at_random(1, 0.1, kinds=("429",), methods=reads)
    off = {"INSIGHTGAP_EMBEDDING_MODEL": "off"}
    settings = {**slack.settings(), **off, "DATABASE_URL": url, "INSIGHTGAP_HOME": home}
    settings["SEARXNG_URL"] = slack.url  # Nothing is searched.
    async with started(url, **off) as bot, bot.database.connection() as db:
        await bot.run("history on", channel=key)
        began = time.perf_counter()
        killed_at = await serve_until(settings, db, lambda now: now["count"] > total / 3, peaks)
        await serve_until(settings, db, lambda now: now["read_at"], peaks)
        print(f"Imported in {time.perf_counter() - began:.0f} s, with a kill at {killed_at:,}")
        print(f"and {slack.faults.injected['429']} rate limits.")
        kept = await rows(db, KEPT)
        entries = (await one(db, "SELECT count(*) FROM entries"))["count"]
        wrong = {(row["ref"], row["text"]) for row in kept} ^ set(written.items())
        print(f"{len(kept):,} messages, {entries:,} entries, {len(wrong)} lost or different.")
        own, both = max(own for own, _ in peaks), max(map(sum, peaks))
        size = (await one(db, "SELECT pg_database_size(current_database()) AS size"))["size"]
        print(f"At most {own:.0f} MB, with Postgres {both:.0f} MB; database {size / 1e6:.0f} MB.")
        began, channel = time.perf_counter(), await named_channel(db, key)
        await talks_about(bot.wired, db, channel, "Who went to the support group?", 8000)
        print(f"A search took {time.perf_counter() - began:.2f} s.", flush=True)
        began = time.perf_counter()
        await bot.run("history off", channel=key)
        print(f"`history off` took {time.perf_counter() - began:.0f} s.")
    assert not wrong and len(kept) == entries == total


async def main(total):
    with fresh_database() as url, TemporaryDirectory() as home:
        async with Slack() as slack:
            await measure(url, home, slack, total)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    asyncio.run(main(parser.parse_args().messages))
