"""Real release notes against the same projects' older documents.

    python -m tests.benchmarks.drift [--lookup] [--data FOLDER] [--only TITLE...] [--out FILE]

All the documents are shared with one channel for each release, which asks for a digest of a loopback
feed that holds it. With INSIGHTGAP_MODEL set, that model judges. `--lookup` puts a stand-in that finds
nothing in its place, which measures only what a model is shown. Every alarm is written to `--out`,
since the labels are not complete and an alarm has to be read. With DATABASE_URL, the documents are
embedded only once.
"""

import argparse
import asyncio
import json
import os
import secrets
import tempfile
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from markdown_it import MarkdownIt

from core.base.text.terms import words
from core.features.digest import edition
from tests.benchmarks.standing import share
from tests.benchmarks.verdicts import SETTINGS
from tests.harness import started
from tests.machine import SHARED, temporary_cluster
from tests.standins.model import ModelServer
from tests.standins.web import Site, rss

AT_ONCE = 12


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def holds(text, quote):
    return f" {' '.join(words(quote))} " in f" {' '.join(words(text))} "


def same(one, other):
    return holds(one, other) or holds(other, one)


def is_labelled(alarm, label):
    return alarm["document"].endswith(label["doc"]) and same(alarm["ours"], label["ours"])


def record_prompts(bot):
    """By channel."""
    models, prompts = bot.wired.models, defaultdict(list)
    ask = models.ask

    async def recorded(shape, **call):
        prompts[call["payer"].channel.ref].append(call["instructions"] + call["material"])
        return await ask(shape, **call)

    models.ask = recorded
    return prompts


async def outcomes(bot, site, releases):
    prompts, slots, run = record_prompts(bot), asyncio.Semaphore(AT_ONCE), secrets.token_hex(3)

    async def outcome(at, release):
        html = MarkdownIt().render(release["text"])
        entry = {"title": release["title"], "description": html, "pubDate": "1 Jan 2026 00:00 GMT"}
        channel, feed = f"release-{run}-{at}", site.serve(f"/{at}", rss([entry]))
        async with slots:
            digest = await bot.run(["digest", feed], channel=channel)
        if failed := [note for note in digest["notes"] if "failed" in note]:
            print(release["title"], failed)
        (card,) = digest["cards"]
        return release | card | {"prompts": prompts[channel]}

    return await asyncio.gather(*(outcome(at, each) for at, each in enumerate(releases)))


def report(name, cards, stale):
    changes = defaultdict(list)
    for label in stale:
        changes[label["release"], label["theirs"]].append(label)
    tally = Counter()
    for card in cards:
        for labels in (own for (title, _), own in changes.items() if title == card["title"]):
            tally["changes"] += 1
            tally["shown"] += any(holds(p, e["ours"]) for p in card["prompts"] for e in labels)
            tally["found"] += any(is_labelled(a, e) for a in card["outdates"] for e in labels)
        own = [label for label in stale if label["release"] == card["title"]]
        for alarm in card["outdates"]:
            alarm["labelled"] = any(is_labelled(alarm, label) for label in own)
    alarms = [alarm for card in cards for alarm in card["outdates"]]
    quiet = [card for card in cards if card["quiet"]]
    prompts = [prompt for card in cards for prompt in card["prompts"]]
    print(
        f"{name}, {len(cards)} releases\n"
        f"  changes shown beside a line that they outdate: {share(tally['shown'], tally['changes'])}\n"
        f"  changes found: {share(tally['found'], tally['changes'])}\n"
        f"  lines called outdated: {len(alarms)}, {sum(a['labelled'] for a in alarms)} labelled so\n"
        f"  quiet releases: {len(quiet)}, {sum(bool(c['outdates']) for c in quiet)} with an alarm,"
        f" {sum(c['standing'] == 'conflicts' for c in quiet)} called a conflict\n"
        f"  calls: {len(prompts)}, {sum(map(len, prompts)) // len(cards):,} characters a release"
    )


async def main(options):
    edition.MOST_WRITTEN = 0  # The cards' wording is not measured here.
    releases = records(options.data / "releases.jsonl")
    releases = [each for each in releases if each["title"].startswith(tuple(options.only))]
    settings = {key: value for key, value in os.environ.items() if key.startswith(SETTINGS)}
    async with AsyncExitStack() as stack:
        url = os.environ.get("DATABASE_URL")
        url = url or stack.enter_context(temporary_cluster(durable=False)).url
        site = await stack.enter_async_context(Site())
        if options.lookup:
            model = await stack.enter_async_context(ModelServer(otherwise={"pairs": []}))
            settings |= {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "finds-nothing"}
        bot = await stack.enter_async_context(started(url, SEARXNG_URL=site.url(), **settings))
        added = await bot.run(["docs", "add", options.data / "docs", "--share", "workspace"])
        assert "error" not in added, added["error"]
        cards = await outcomes(bot, site, releases)
    stale = records(options.data / "stale.jsonl")
    for project in dict.fromkeys(card["title"].split()[0] for card in cards):
        report(project, [card for card in cards if card["title"].startswith(project)], stale)
    report("All", cards, stale)
    alarms = [{"release": card["title"], **each} for card in cards for each in card["outdates"]]
    options.out.write_text("".join(f"{json.dumps(each)}\n" for each in alarms), "utf-8")
    print(f"The alarms are in {options.out}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lookup", action="store_true")
    parser.add_argument("--data", type=Path, default=SHARED / "data/drift")
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir()) / "drift.jsonl")
    asyncio.run(main(parser.parse_args()))
