"""Every secret is a canary, every service repeats it in its errors, and none may come out."""

import asyncio
import json
import logging
import sys
from functools import partial
from urllib.parse import quote

import pytest
from psycopg.conninfo import make_conninfo

from adapters.connectors.github import GitHub
from bot.doctor import examine
from bot.settings import settings_from
from core.base.chat.request import json_of
from core.base.errors import Problem
from core.base.store.database import rows
from tests.bot.operating.port import Port
from tests.harness import run_program
from tests.standins.mcp_server import mcp_settings
from tests.standins.smtp import MailServer
from tests.standins.web import Page

PASSWORD = "CANARY/p@ss w:rd+1"
KEYS = {
    name: f"CANARY{at}of{len(name)}"
    for at, name in enumerate(
        ["OPENAI_API_KEY", "INSIGHTGAP_EMBEDDING_KEY", "GITHUB_TOKEN", "SLACK_SIGNING_SECRET"]
    )
}
TELLS_ALL = "import os, sys; sys.exit(f'Cannot start with {os.environ[\"WIKI\"]} {sys.argv[2]}')"


def echo(visit):
    return Page({"error": f"Refused {visit.query} {dict(visit.headers)}"}, status=500)


async def all_tables(bot):
    async with bot.database.connection() as db:
        tables = await rows(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'insightgap'")
        names = [table["tablename"] for table in tables]
        found = {name: str(await rows(db, f"SELECT t::text FROM {name} t")) for name in names}
    return {name: text.replace(b"CANARY".hex(), "CANARY") for name, text in found.items()}


async def test_no_secret_reaches_a_log_a_table_a_trace_or_a_person(
    start_bot, database_url, slack, site, model, logs, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr("adapters.models.endpoint._ATTEMPTS", 1)
    monkeypatch.setattr(slack, "bot_token", "xoxb-CANARY-bot")
    monkeypatch.setattr(slack, "app_token", "xapp-CANARY-app")
    model.key = "another"  # It answers "Incorrect API key provided: ...".
    servers = mcp_settings(
        tmp_path,
        local={"command": sys.executable, "args": ["-c", TELLS_ALL, "--api-key", "CANARYargument"]}
        | {"env": {"WIKI": "CANARY-environment"}},
        remote={"url": site.route("/mcp", echo) + "?access=1&key=CANARYinUrl"}
        | {"headers": {"X-Wiki": "Bearer CANARY-in-header"}},
    )
    signed_in = f"http://ana:{quote(PASSWORD, safe='')}@127.0.0.1:{site.port}"
    site.route("/search", echo)
    site.route("/feed", echo)
    site.route("/rate_limit", echo)
    monkeypatch.setattr("bot.doctor.GitHub", partial(GitHub, api_url=site.url()))
    async with MailServer("smtps") as mail:
        bot = await start_bot(
            **{**KEYS, **slack.settings(), **model.settings, **mail.settings(PASSWORD), **servers},
            DATABASE_URL=make_conninfo(database_url, password="CANARY-database"),
            SEARXNG_URL=signed_in,
            INSIGHTGAP_EMBEDDING_URL=model.url,
            INSIGHTGAP_EMBEDDING_MODEL="small",
        )
        shown = {"doctor": json_of(await examine(bot.wired.settings))}

    async def careless(*_, **__):
        raise ValueError(f"Cannot use {KEYS['OPENAI_API_KEY']} at {signed_in}?token=CANARYother")

    ana = slack.add_user("Ana", admin=True)
    async with bot.serving() as service:
        await slack.command(
            ana, f"follow http://ana:CANARYfeed@127.0.0.1:{site.port}/feed?key=CANARY"
        )
        await slack.wait_for("500")
        await slack.command(ana, "docs add --name fleet --text We have two vans.")
        await slack.wait_for("fleet")
        shown["research"] = str(await bot.run("research 'Why is the sky blue?' --effort quick"))
        monkeypatch.setattr(bot.wired.models, "ask", careless)
        await slack.command(ana, "research Why is grass green? --effort quick")
        await slack.wait_for("went wrong on my side")
        shown["metrics"] = await Port(service.port).page()
    here = f"slack:{slack.team}:{slack.channel}"
    for run, channel in (("1", "local"), ("2", here)):
        traced = await bot.result(f"trace {run}", channel=channel)
        shown[f"trace {run}"] = json_of(traced) + traced.messages[0].files[0].content.decode()
    shown["chat"] = str([message.content for message in slack.messages()])
    shown["printed"] = "".join(capfd.readouterr())
    shown |= {f"{name} log": stream.getvalue() for name, stream in logs.items()}
    tables = await all_tables(bot)

    # A private feed cannot be read without its address.
    leaks = {name for name, text in (shown | tables).items() if "canary" in text.lower()}
    assert leaks == {"sources", "subscriptions"}, [
        (name, text[max(0, (at := text.lower().find("canary")) - 200) : at + 50])
        for name, text in (shown | tables).items()
        if name in leaks
    ]
    assert "__error__" in tables["checkpoint_writes"]
    assert "Cannot start with [masked] [masked]" in shown["plain log"]
    lines = [json.loads(line) for line in shown["json log"].splitlines()]
    (crash,) = (line for line in lines if line["message"] == "Run 2 failed unexpectedly.")
    assert "ValueError: Cannot use [masked] at http://" in crash.pop("traceback")
    assert crash.pop("time").endswith("+00:00") and crash.pop("message")
    assert crash == {
        "level": "error",
        "logger": "core.base.runs.engine",
        "job": "runs.advance",
        "run": "2",
        "channel": here,
    }


@pytest.mark.parametrize(
    "name",
    [f"{each}_API_KEY" for each in ("TAVILY", "SERPAPI", "FIRECRAWL", "EXA")]
    + ["DISCORD_TOKEN", "PGPASSWORD"],
)
def test_a_secret_is_masked_however_it_is_spelled(name, logs):
    secret = f'{name} CANARY/"é+1'
    settings_from({name: secret})
    words = f"{secret} {quote(secret)} {quote(secret, safe='')} {json.dumps(secret)} {secret!r}"
    logging.getLogger("some.library").debug("%s", words)

    assert "CANARY" not in repr(Problem("refused", words, words)) + logs["plain"].getvalue()


@pytest.mark.parametrize(
    "words",
    [
        "Write postgresql://USER:PASSWORD@HOST/NAME.",
        "Is postgres running? Ask ollama, or stop insightgap.",
        "See https://example.org/find?q=keys&keyword=tokens or https://example.org/@ana.",
        "https://…@example.org/feed?key=…: It failed.",
    ],
)
def test_ordinary_words_stay(words):
    settings_from({"DATABASE_URL": "postgresql://me:postgres@db/x", "OPENAI_API_KEY": "ollama"})

    assert Problem("plain", words, "").cause == words


async def test_a_start_that_fails_says_why_in_json_too():
    address = f"postgresql://ana:{quote(PASSWORD, safe='')}@127.0.0.1:9/db"
    settings = {"DATABASE_URL": address, "INSIGHTGAP_LOG_FORMAT": "json"}
    done = await asyncio.to_thread(run_program, "serve", **settings)

    (line,) = map(json.loads, done.stderr.splitlines())
    assert (done.returncode, done.stdout, line["level"]) == (1, "", "critical")
    assert "The database cannot be used" in line["message"] and "CANARY" not in done.stderr
