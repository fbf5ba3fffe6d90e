"""Many channels whose digests are all due at 9:00, with no chat model.

    python -m tests.benchmarks.many_channels [CHANNELS]

A real `serve` and one more `worker` post to the Slack stand-in, with its rate limits on. Each channel
follows 20 feeds, which are fetched and embedded already and give it 200 new items, SciFact's abstracts.
There is one feed for every two channels, so a smaller run shares as much. A channel has a focus of its
own, a month of earlier cards, ten votes, and ten documents of its own, which are abstracts too.
Their check for contradictions has ended before the clock starts.
The first run embeds for a few minutes, and the vectors are kept.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import psycopg

from core.base.chat.channels import open_channel
from core.base.store.database import connect, one, rows
from core.base.text.sentences import sentences
from core.features.digest.polls import poll_all, source_at
from core.features.digest.ranking import embedding_text
from tests.base.delivery.processes import Process
from tests.benchmarks.shelf import records
from tests.benchmarks.vector_cache import CachedEmbedder
from tests.harness import started
from tests.machine import CACHE, isolate_environment, temporary_cluster
from tests.standins.slack.server import Slack
from tests.standins.web import Site, rss

TARGET_SECONDS = 90
MOST_FEEDS, FOLLOWED, DOCUMENTS = 500, 20, 10
NEW, EARLIER = 10, 5  # items of each feed
VOTES, CARDS = 10, 5
TOPICS = """stem cells, breast cancer, gut microbiome, insulin resistance, DNA repair, T cells, malaria,
    heart failure, gene expression, vaccines, obesity, Alzheimer's disease, antibiotic resistance, HIV,
    autophagy, smoking, chromatin, depression, ageing, inflammation, clinical trials, mitochondria,
    pregnancy, kidney disease, synaptic plasticity, microRNA, tuberculosis, stroke, vitamin D"""

_HISTORY = """
    INSERT INTO cards (channel_id, id, item_id, content, posted_at)
    SELECT channel_id, 'c' || id, id, jsonb_build_object('title', title, 'summary', text),
        now() - interval '1 day' * (1 + id % 28)
    FROM subscriptions JOIN items USING (source_id) WHERE id <= seen_through;
    INSERT INTO told_stories
    SELECT channel_id, unnest(story_keys), cards.id FROM cards JOIN items ON items.id = item_id
    ON CONFLICT DO NOTHING
"""
_VOTES = """
    INSERT INTO votes SELECT channel_id, 'c' || seen_through, author, 'Ana', n %% 3 > 0, true FROM (
        SELECT *, row_number() OVER (PARTITION BY channel_id ORDER BY source_id) AS n FROM subscriptions
    ) numbered WHERE n <= %s
"""
# New documents are checked against each other, and a team's would have been long before 9:00.
_CHECKING = """
    SELECT EXISTS (TABLE new_documents)
        OR EXISTS (SELECT FROM procrastinate_jobs WHERE status IN ('todo', 'doing')) AS busy
"""
_BUSY = """
    SELECT EXISTS (SELECT FROM schedules WHERE next_at <= now() OR owed_since IS NOT NULL)
        OR EXISTS (SELECT FROM outbox WHERE state = 'waiting') AS busy
"""


def publish(site, feeds):
    """The earlier items are made of sentences dealt at random, since the abstracts are too few."""
    dealer, papers = random.Random(9), records("scifact/corpus.jsonl")
    pool = [sentence for paper in papers for sentence in sentences(paper["text"])]
    for feed in range(feeds):
        earlier = [
            {"title": dealer.choice(pool)[:120], "text": " ".join(dealer.sample(pool, 8))}
            for _ in range(EARLIER)
        ]
        entries = [
            {"title": each["title"], "description": each["text"], "link": site.url(f"/{feed}/{n}")}
            for n, each in enumerate([*earlier, *papers[feed * NEW :][:NEW]])
        ]
        yield site.serve(f"/{feed}", rss(entries, f"Feed {feed}"))


async def fetch(feeds, db, addresses):
    sources = [await source_at(db, address) for address in addresses]
    await poll_all(feeds, sources, datetime.now(UTC), lambda line: asyncio.sleep(0))
    return sources


async def store_vectors(embedder, db, items):
    vectors = await embedder.embed([embedding_text(item["title"], item["text"]) for item in items])
    await db.execute(
        "INSERT INTO item_vectors SELECT unnest(%s::bigint[]), %s, unnest(%b::bytea[])",
        [[item["id"] for item in items], embedder.name, [each.tobytes() for each in vectors]],
    )


async def add_documents(bot, channel, papers):
    with tempfile.TemporaryDirectory() as folder:
        for paper in papers:
            Path(folder, f"{paper['id']}.md").write_text(f"# {paper['title']}\n\n{paper['text']}")
        added = await bot.run(["docs", "add", folder], channel=channel)
    assert "error" not in added, added["error"]


async def furnish(bot, slack, site, channels):
    """Gives the channels as Slack names them."""
    dealer, author = random.Random(9), f"slack:{slack.add_user('Ana')}"
    refs = [slack.add_channel(f"team-{n}") for n in range(channels)]
    topics = [topic.strip() for topic in TOPICS.split(",")]
    bot.rewire(embedder=CachedEmbedder(bot.wired.embedder, CACHE / "benchmark-vectors.sqlite"))
    feeds = min(max(channels // 2, FOLLOWED), MOST_FEEDS)
    async with bot.database.connection() as db:
        sources = await fetch(bot.wired, db, list(publish(site, feeds)))
        for ref in refs:
            channel = await open_channel(db, "slack", slack.team, ref)
            await db.execute(
                """
                WITH followed AS (
                    INSERT INTO subscriptions (channel_id, source_id, asked_as, author, seen_through)
                    SELECT %(channel)s, source_id, '', %(author)s, (array_agg(id ORDER BY id))[%(had)s]
                    FROM items WHERE source_id = ANY (%(sources)s::bigint[]) GROUP BY source_id),
                focused AS (INSERT INTO focuses VALUES (%(channel)s, %(focus)s, %(author)s))
                INSERT INTO schedules VALUES (
                    %(channel)s, 'daily 9:00', '0 9 * * *', 'UTC', %(author)s, now() + interval '1 day')
                """,
                {"channel": channel.id, "author": author, "had": EARLIER}
                | {"sources": dealer.sample(sources, FOLLOWED)}
                | {"focus": f"{', '.join(dealer.sample(topics, 3))}, and team {ref}'s grants"},
            )
        await db.execute("UPDATE channels SET outsiders = false, checked_at = now()")
        await db.execute(_HISTORY)
        await db.execute(_VOTES, [VOTES])
        new_or_voted = (
            "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY source_id ORDER BY id) AS n"
            " FROM items) numbered WHERE n >= %s"
        )
        await store_vectors(bot.wired.embedder, db, await rows(db, new_or_voted, [EARLIER]))
        spare = records("scifact/corpus.jsonl")[MOST_FEEDS * NEW :]
        for ref in refs:
            await add_documents(bot, f"slack:{slack.team}:{ref}", dealer.sample(spare, DOCUMENTS))
        await db.execute("VACUUM ANALYZE")
    return refs


def count_queries(cluster):
    with psycopg.connect(cluster.url, autocommit=True) as db:
        db.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
        db.execute("CREATE EXTENSION pg_stat_statements")
    cluster.control("restart", "--mode=fast")


class Meter:
    """The processor time and memory of each kind of process, with their children."""

    def __init__(self, **pids):
        self._roots = {kind: list(map(psutil.Process, each)) for kind, each in pids.items()}
        self._before = {kind: self._cpu_seconds(kind) for kind in pids}
        self.peak_megabytes = dict.fromkeys(pids, 0)

    def spent(self):
        return {kind: self._cpu_seconds(kind) - before for kind, before in self._before.items()}

    def weigh(self):
        for kind, peak in self.peak_megabytes.items():
            now = self._sum(kind, lambda process: process.memory_full_info().pss / 1e6)
            self.peak_megabytes[kind] = max(peak, now)

    def _cpu_seconds(self, kind):
        return self._sum(kind, lambda process: sum(process.cpu_times()[:4]))

    def _sum(self, kind, measure):
        total = 0
        for root in self._roots[kind]:
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    total += measure(process)
        return total


async def postmaster_of(db):
    return psutil.Process((await one(db, "SELECT pg_backend_pid() AS pid"))["pid"]).ppid()


async def nine_o_clock(db, slack, meter):
    """The seconds until the last message is posted."""
    await db.execute("SELECT pg_stat_statements_reset()")
    start = time.monotonic()
    await db.execute("UPDATE schedules SET next_at = now()")
    async with asyncio.timeout(30 * TARGET_SECONDS):
        while (await one(db, _BUSY))["busy"]:
            meter.weigh()  # Seldom, since reading every process's pages takes from the same cores.
            await asyncio.sleep(10)
    return max(post.posted_at for post in slack.workspace.posts) - start


def check_each_got_one(slack, refs):
    posts = {ref: [] for ref in refs}
    for post in (post for post in slack.workspace.posts if not post.thread):
        posts[post.channel].append(post)
    for ref, (header, *cards, footer) in posts.items():
        assert header.text.startswith("Digest") and "More" in footer.buttons, (ref, header.text)
        titles = {card.text.partition("\n")[0] for card in cards if "Save" in card.buttons}
        assert len(titles) == len(cards) == CARDS, (ref, [card.text for card in cards])


def report(slack, site, channels, seconds, spent, peak_megabytes):
    print(
        f"{channels:,} channels got one digest each, in {len(slack.workspace.posts):,} posts,"
        f" within {seconds:.0f} s (target {TARGET_SECONDS} for 1,000)."
    )
    parts = ", ".join(f"{kind} {each / channels:.3f}" for kind, each in spent.items())
    total = sum(spent.values())
    print(f"CPU: {total:.0f} s, or {total / channels:.3f} a digest ({parts}).")
    peaks = ", ".join(f"{kind} {each:.0f} MB" for kind, each in peak_megabytes.items())
    print(f"Peak memory (summed PSS): {peaks}.")
    asked = Counter(visit.path for visit in site.visits)
    print(
        f"{asked.total():,} requests to {len(asked):,} feeds."
        f" Slack refused {slack.faults.injected['429']:,} calls as too fast."
    )


async def report_queries(db, channels):
    queries = await rows(db, "SELECT * FROM pg_stat_statements ORDER BY total_exec_time DESC")
    print(f"{sum(row['calls'] for row in queries) / channels:.0f} queries a digest. The slowest:")
    for row in queries[:5]:
        each = (
            f"{row['total_exec_time'] / channels:5.1f} ms in {row['calls'] / channels:4.1f} calls"
        )
        print(f"  {each}: {' '.join(row['query'].split())[:70]}")


async def measure(url, channels, log):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        slack, site, db = await enter(Slack()), await enter(Site()), await enter(await connect(url))
        async with started(url) as bot:
            refs = await furnish(bot, slack, site, channels)
        settings = slack.settings() | {"DATABASE_URL": url, "SEARXNG_URL": site.url()}
        bots = [await enter(Process(kind, settings, log)) for kind in ("serve", "worker")]
        while (await one(db, _CHECKING))["busy"]:
            await asyncio.sleep(1)
        slack.faults.rate_limits = True
        site.visits.clear()
        meter = Meter(bot=[each.pid for each in bots], Postgres=[await postmaster_of(db)])
        own_before = time.process_time()
        seconds = await nine_o_clock(db, slack, meter)
        spent = meter.spent() | {"stand-ins": time.process_time() - own_before}
        check_each_got_one(slack, refs)
        report(slack, site, channels, seconds, spent, meter.peak_megabytes)
        await report_queries(db, channels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channels", type=int, nargs="?", default=1000)
    wanted = parser.parse_args().channels
    isolate_environment(os.environ)
    with temporary_cluster() as postgres, tempfile.TemporaryDirectory() as folder:
        count_queries(postgres)
        asyncio.run(measure(postgres.url, wanted, Path(folder) / "bot.log"))
