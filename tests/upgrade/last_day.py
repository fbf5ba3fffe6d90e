"""A release's last day. keep_release.py runs this inside that release's checkout, so it may import
only what every release has."""

import asyncio
import gzip
import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import tomllib
from datetime import UTC, datetime
from pathlib import Path

from adapters.postgres.cluster import installed
from bot.command_line import COMMANDS, PROGRAM
from core.base.store.database import Database, one
from tests.features.actions.office import sending, served
from tests.features.research.world import QUESTION, Researcher, Web
from tests.features.skills.world import skill_file
from tests.harness import eventually, run_program
from tests.machine import CACHE, ROOT, isolate_environment, temporary_cluster
from tests.news import DATABASES, GARDENS, items
from tests.standins.model import HANG, ModelServer
from tests.standins.slack.server import Slack
from tests.standins.smtp import MailServer
from tests.standins.web import Site, rss
from tests.stories.on_slack import SlackTeam

DOCUMENTS = {
    "retention.md": b"# Retention\n\nWe keep audit logs for 180 days.\n",
    "vendors.md": b"Osprey Cloud keeps database snapshots for 21 days.\n",
    "offices.csv": "office,desks\nZürich,12\n東京,30\n".encode(),
}
FACT = "Our launch is in Lisbon."
SKILL = skill_file("research the price of {board} in dollars")
CLAIM = "We keep audit logs for 180 days."
CONFLICT = {"Changes at Osprey Cloud": "Osprey Cloud now keeps database snapshots for 7 days."}


def offers(command):
    return any(each.name == command for each in (*COMMANDS, *PROGRAM))


async def main(releases):
    isolate_environment(os.environ)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    folder = releases / version
    if folder.exists():
        sys.exit(f"{version} is kept already. Raise the version in pyproject.toml first.")
    with temporary_cluster() as cluster, tempfile.TemporaryDirectory() as scratch:
        os.environ["INSIGHTGAP_HOME"] = scratch
        outside = await live(cluster.url)
        files = {
            "database.sql.gz": gzip.compress(dump(cluster.url), mtime=0),
            "outside.json": json.dumps(outside, indent=1, ensure_ascii=False).encode(),
            "migrations.sha256": checksums().encode(),
        }
        if offers("backup"):
            done = run_program("backup", f"{scratch}/backup", DATABASE_URL=cluster.url)
            assert done.returncode == 0, done.stderr
            files["database.backup"] = Path(scratch, "backup").read_bytes()
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    print(f"Kept {version} in {folder}: {', '.join(files)}.")


async def live(url):
    """Gives what the world outside the database knows at the end."""
    async with (
        Slack() as slack,
        Site() as site,
        MailServer() as mail,
        ModelServer(otherwise=Researcher()) as model,
    ):
        Web(site)
        team = SlackTeam(url, slack)
        await team.start(
            **mail.settings(),
            SEARXNG_URL=site.url(),
            INSIGHTGAP_EMBEDDING_MODEL="word-counts",
            INSIGHTGAP_EMBEDDING_URL=model.url,
        )
        try:
            await use(team, site)
        finally:
            await team.stop()
        await kill_during_research(team, url, model)
        assert not mail.received
        return {
            "ended_at": datetime.now(UTC).isoformat(),
            "site": f"127.0.0.1:{site.port}",
            "has_watch": offers("watch"),
            "people": team.people,
            "users": slack.workspace.users,
            "posts": [
                {
                    name: getattr(post, name)
                    for name in ("channel", "ts", "user", "content", "thread")
                }
                for post in slack.workspace.history(slack.channel)
            ],
        }


async def use(team, site):
    await team.add("ana", "admin")
    await team.add("mia", "manager")
    await team.mention("ana", "docs add", files=DOCUMENTS)
    await team.command("ana", f"remember {FACT}")
    draft = await team.mention("ana", "skill", files={"SKILL.md": SKILL})
    await team.press("ana", draft.offering("Accept"), "Accept")
    feed = site.serve("/feed", rss(items(DATABASES, GARDENS, host=f"127.0.0.1:{site.port}")))
    assert (await team.command("ana", f"digest {feed}")).cards
    await team.command("ana", "schedule weekdays 9:00")
    await team.command("mia", "ask who wrote Hamlet?")
    if offers("watch"):
        await watch_and_conflict(team, site)
    assert (await team.command("mia", sending())).offering("Approve")


async def watch_and_conflict(team, site):
    news = site.serve("/news", rss(items(CONFLICT, host=f"127.0.0.1:{site.port}")))
    (await team.command("ana", f"digest {news}")).cards.one("21 days")
    verdict = (await team.command("ana", f"verify {CLAIM}")).offering("Watch")
    await team.press("ana", verdict, "Watch")
    assert "180 days" in (await team.command("ana", "watches")).text


async def kill_during_research(team, url, model):
    """The first round has its findings, and the model is still looking for gaps."""
    model.otherwise.steps["gaps"] = HANG
    settings = team.settings | {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "small"}
    connections = team.slack.courier.connections
    async with Database(url) as database, database.connection() as db:

        async def halfway():
            query = """SELECT (SELECT count(*) FROM findings) > 0
                       AND NOT EXISTS (SELECT FROM outbox WHERE state = 'waiting') AS reached"""
            return model.hanging.is_set() and (await one(db, query))["reached"]

        async with served(url, settings):
            await team.slack.connected(connections + 1)
            await team.slack.say(team.people["mia"], f"research: {QUESTION}", mention=True)
            await eventually(halfway, seconds=120)
        await model.hung_up.wait()
        assert (await one(db, "SELECT status FROM runs WHERE graph = 'research'"))[
            "status"
        ] == "running"


def dump(url):
    command = [
        installed(CACHE) / "pg_dump",
        "--no-owner",
        "--no-acl",
        "--restrict-key=release",
        url,
    ]
    sql = subprocess.run(command, check=True, capture_output=True).stdout
    private = (ROOT, Path.home(), tempfile.gettempdir(), socket.gethostname(), "xoxb-", "xapp-")
    for word in map(str, private):
        assert len(word) < 4 or word.encode() not in sql, f"The dump holds {word}."
    return sql


def checksums():
    files = sorted((ROOT / "migrations").glob("*.sql"))
    return "".join(f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in files)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "releases"))
