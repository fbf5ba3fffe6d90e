"""The memory of an idle `serve`: the summed PSS of its processes and of the embedded Postgres."""

import asyncio
import os
import tempfile
from pathlib import Path

import psutil

from adapters.postgres.cluster import Cluster
from tests.base.delivery.processes import Process
from tests.machine import CACHE, isolate_environment
from tests.news import DATABASES, GARDENS, items
from tests.standins.discord.service import Discord
from tests.standins.model import ModelServer
from tests.standins.slack.server import Slack
from tests.standins.web import Site, rss

TARGET_MB = 600
REST_SECONDS = 20
FEEDS = 100  # of 50 items each


def megabytes(processes):
    """PSS splits shared pages among their users, so other Pythons on the machine would lower it.
    The second figure counts each page of a file as if nobody else had it open."""
    pss, files = 0, {}
    for process in processes:
        for area in process.memory_maps():
            pss += area.pss
            if Path(area.path).is_file() and not area.path.startswith("/dev/"):
                own, most = files.get(area.path, (0, 0))
                files[area.path] = (own + area.pss, max(most, area.rss))
    lent = sum(max(0, most - own) for own, most in files.values())
    return pss / 1e6, (pss + lent) / 1e6


async def report(when, serve, home):
    await asyncio.sleep(REST_SECONDS)
    postmaster = int((home / "postgres/data/postmaster.pid").read_text().split()[0])
    listener, postgres = psutil.Process(serve.pid), psutil.Process(postmaster)
    parts = {
        "listener": [listener],
        "worker": listener.children(recursive=True),
        "Postgres": [postgres, *postgres.children()],
    }
    total, alone = megabytes([process for part in parts.values() for process in part])
    each = ", ".join(f"{name} {megabytes(part)[0]:.0f}" for name, part in parts.items())
    print(f"{when}: {total:.0f} MB ({each}); {alone:.0f} if nothing is shared (target {TARGET_MB})")


def follow_these(site):
    stories = items(DATABASES, GARDENS, host=f"127.0.0.1:{site.port}")
    for at in range(FEEDS):
        own = [
            story | {"title": f"{story['title']} {at}.{n}", "link": f"{story['link']}/{at}/{n}"}
            for story in stories
            for n in range(5)
        ]
        yield site.serve(f"/{at}", rss(own, f"Feed {at}"))


async def measure(home):
    async with Slack() as slack, Discord() as discord, Site() as site, ModelServer() as model:
        settings = slack.settings() | discord.settings | {"INSIGHTGAP_HOME": home}
        settings |= {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "small"}
        settings["SEARXNG_URL"] = site.url()
        handbook = site.serve("/handbook.md", "# Backups\n\nWe keep backups for 180 days.")
        found = site.serve(
            "/page", "<html><body><p>Backups are kept for 30 days.</p></body></html>"
        )
        site.serve("/search", {"results": [{"url": found, "title": "Backups", "content": "Days"}]})
        ana = slack.add_user("Ana", admin=True)

        async def ask(command, expected):
            await slack.command(ana, command)
            await slack.wait_for(expected, seconds=300)

        async with Process("serve", settings, home / "serve.log") as serve:
            await report("Just started", serve, home)
            await ask(f"digest {' '.join(follow_these(site))} --focus databases", "Feed ")
            await ask(f"docs add {handbook}", "handbook")
            await ask("docs search how long backups are kept", "180 days")
            await report("After a digest and a search", serve, home)
            await ask("research how long are backups kept --effort quick", "Done.")
            await report("After research too", serve, home)


if __name__ == "__main__":
    isolate_environment(os.environ)
    with tempfile.TemporaryDirectory(prefix="insightgap-") as folder:
        try:
            asyncio.run(measure(Path(folder)))
        finally:
            Cluster(Path(folder), CACHE).control("stop", "--mode=immediate")
