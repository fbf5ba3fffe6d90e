"""The pages' examples, really run. A feed on loopback stands for each real source."""

import asyncio
import json
import re
import shlex
import shutil
import subprocess

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from adapters.tools.mcp_config import read_servers
from bot.backups import back_up_or_restore
from bot.command_line import read_argv
from bot.settings import settings_from
from core.base.errors import Problem
from tests.docs.pages import DOCS, PAGES, README, blocks, chat_lines, shell_lines
from tests.docs.world import FILES
from tests.harness import environment, program, run_program, started
from tests.stories.conftest import team_on


async def test_the_readmes_commands_work(database_url, world, tmp_path):
    settings = {**world.settings, "DATABASE_URL": database_url, "INSIGHTGAP_HOME": tmp_path}
    settings["INSIGHTGAP_ALLOW_HOSTS"] = "127.0.0.1"
    shutil.copytree(DOCS, tmp_path / "docs")
    printed = {}
    for words in shell_lines(README):
        done = await asyncio.to_thread(run_program, *map(world.with_our_feed, words), **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        printed[words[0] if words else "chat"] = done.stdout
    assert "Notion" in printed["ask"] and "Faster Postgres vacuum" in printed["digest"]
    assert json.loads(printed["manifest"])["features"]["slash_commands"]
    assert "ok. Postgres" in printed["doctor"] and "digest" in printed["--help"]


async def test_what_the_readme_says_you_can_say_works(database_url, world):
    table = README.read_text().partition("## What you can say")[2].partition("\n## ")[0]
    said = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|[^|]+", table, re.MULTILINE)))
    async with team_on("slack", database_url, None, **world.settings) as team:
        latest = (
            await team.mention("ana", "docs add", files={"a.md": FILES["runbook.md"].encode()})
        )[0]
        for line in map(world.with_our_feed, said):
            text = line.removeprefix("@insightgap ")
            posts = await team.mention("ana", text, under=latest if text != line else None)
            assert posts and "did not work" not in posts.text, line
            latest = posts[0]
        assert {"Save", "Challenge", "End watch", "Approve"} <= {
            label for seen in team.messages for label in seen.buttons
        }


@pytest.mark.parametrize("page", [p for p in PAGES if chat_lines(p)], ids=lambda page: page.name)
async def test_a_pages_chat_examples_work(page, bot, world):
    for line, shown in chat_lines(page):
        if "wiki" in line:
            continue  # It needs the operator's own MCP server.
        answer = await bot.read(world.with_our_feed(line))
        assert set(re.findall(r"\w+", shown)) - {"from"} <= set(re.findall(r"\w+", answer))


async def test_the_example_of_an_approval_sends_its_mail(bot, mail):
    results = [await bot.run(words) for words in shell_lines(DOCS / "actions.md")]
    assert [result.get("status") for result in results] == ["waiting", None, "done"]
    assert [each.recipients for each in mail.received] == [["vendor@example.org"]]


async def test_the_example_of_a_move_works(bot, database_url, server_url):
    await bot.run("focus vector search")
    *_, backup, restore = shell_lines(DOCS / "operations.md")
    with psycopg.connect(server_url, autocommit=True) as db:
        db.execute("CREATE DATABASE moved_as_documented")
    new_url = make_conninfo(server_url, dbname="moved_as_documented")
    for url, words in ((database_url, backup), (new_url, restore)):
        done = await back_up_or_restore(settings_from({"DATABASE_URL": url}), read_argv(words).call)
        assert {"file", "made_at", "rows"} <= set(done.fields)
    async with started(new_url) as moved:
        assert (await moved.run("focus"))["focus"] == "vector search"


async def test_the_example_of_a_skill_is_taken(bot, tmp_path):
    (tmp_path / "SKILL.md").write_text(*blocks(DOCS / "memory.md", "markdown"))
    (skill,) = (await bot.run("skill ./SKILL.md"))["skills"]
    assert (skill["parameters"], len(skill["steps"])) == (["vendor"], 2)


def test_the_json_examples_are_read_as_they_stand(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_KEY", "made-up")
    servers = {}
    for code in (code for page in PAGES for code in blocks(page, "json")):
        if "mcpServers" in json.loads(code):
            (tmp_path / "servers.json").write_text(code)
            servers |= read_servers(tmp_path / "servers.json")
    assert not [server for server in servers.values() if isinstance(server, Problem)]
    assert read_argv(servers["insightgap"].args).call.command.name == "mcp"


def test_the_console_examples_print_what_the_docs_say(database_url):
    examples = [code.split("\n", 1) for page in PAGES for code in blocks(page, "console")]
    assert examples
    for command, expected in examples:
        line = command.removeprefix("$ ").replace("./run", shlex.join(program()))
        settings = environment(DATABASE_URL=database_url)
        assert subprocess.check_output(line, shell=True, env=settings, text=True) == expected
