"""A path in a repository, from `docs add` to its sync."""

import hashlib
from functools import partial

import pytest

from adapters.connectors.github import GitHub
from adapters.connectors.registry import Registry
from adapters.web.fetcher import Fetcher
from bot.doctor import examine
from core.base.chat.events import Role
from tests.knowledge.documents.looking import changes, hits, names, sql
from tests.standins.web import Page

LINK = "https://github.com/acme/wiki/tree/release/2.0/docs"
FILES = "https://github.com/acme/wiki/blob/release/2.0/docs"
TREE = "/repos/acme/wiki/git/trees/release/2.0"


@pytest.fixture(params=["made-up", None], ids=["with a token", "without"])
async def reader_bot(request, plain_bot, site):
    fetcher = Fetcher(allow_hosts=["127.0.0.1"])
    github = GitHub(fetcher, request.param, site.url(), site.url("/raw"))
    plain_bot.rewire(connectors=Registry(github))
    yield plain_bot
    await fetcher.close()


def push(site, **files):
    tree = []
    for name, text in files.items():
        sha = hashlib.sha256(text.encode()).hexdigest()
        tree.append({"path": f"docs/{name}.md", "type": "blob", "sha": sha})
        site.serve(f"/repos/acme/wiki/git/blobs/{sha}", text)
        site.serve(f"/raw/acme/wiki/release/2.0/docs/{name}.md", text)
    site.serve(TREE, {"tree": tree})
    return tree


async def test_a_folder_on_a_branch_with_a_slash_follows_its_changes(reader_bot, site):
    push(site, logs="Logs stay 30 days.", lunch="Lunch is at noon.", pets="Dogs are welcome.")
    await reader_bot.read(f"docs add {LINK}")
    push(site, logs="Logs stay 14 days.", lunch="Lunch is at noon.")

    assert changes(await reader_bot.run("docs sync")) == {
        f"{FILES}/logs.md": "replaced",
        f"{FILES}/lunch.md": "unchanged",
        f"{FILES}/pets.md": "removed",
    }
    (hit,) = await hits(reader_bot, "logs")
    assert (hit["quote"], hit["url"]) == ("Logs stay 14 days.", f"{FILES}/logs.md")

    await reader_bot.read(f"docs remove {LINK}")
    assert await names(reader_bot) == []


async def test_only_changed_files_are_read_and_a_partial_listing_takes_none_away(reader_bot, site):
    push(site, logs="Logs stay 30 days.", lunch="Lunch is at noon.")
    await reader_bot.read(f"docs add {LINK}")
    site.visits.clear()
    await reader_bot.read("docs sync")
    assert all("/trees/" in visit.path for visit in site.visits)

    site.serve(TREE, {"tree": [], "truncated": True})
    assert "only part" in await reader_bot.read("docs sync")
    assert len(await names(reader_bot)) == 2


async def test_a_repository_or_folder_that_is_gone_stops_answering_until_it_is_back(
    reader_bot, site
):
    push(site, logs="Logs stay 30 days.")
    await reader_bot.read(f"docs add {LINK}")

    site.serve(TREE, {"message": "Not Found"}, status=404)
    await reader_bot.run("docs sync")
    assert await hits(reader_bot, "logs") == []
    assert "GITHUB_TOKEN" in await reader_bot.read("docs list")
    push(site, logs="Logs stay 30 days.")
    assert changes(await reader_bot.run("docs sync")) == {f"{FILES}/logs.md": "restored"}

    push(site)
    await reader_bot.run("docs sync")
    assert await names(reader_bot) == []

    push(site, logs="Logs stay 30 days.")
    assert changes(await reader_bot.run("docs sync")) == {f"{FILES}/logs.md": "restored"}
    assert await names(reader_bot) == [f"{FILES}/logs.md"]


@pytest.mark.parametrize("reader_bot", ["made-up"], indirect=True)
async def test_only_an_admin_adds_a_private_repository(reader_bot, chat, site):
    mia, ana = await chat(), await chat(role=Role.ADMIN)
    missing = await mia.send(f"docs add {LINK}")
    push(site, logs="Logs stay 30 days.")
    site.serve("/repos/acme/wiki", {"private": True})

    assert str((await mia.send(f"docs add {LINK}")).problem) == str(missing.problem)
    assert not any("Authorization" in visit.headers for visit in site.visits_to(TREE))

    await ana.run(f"docs add {LINK}")
    push(site, logs="Logs stay 14 days.")
    assert changes(await mia.run("docs sync")) == {f"{FILES}/logs.md": "replaced"}


@pytest.mark.parametrize("reader_bot", ["made-up"], indirect=True)
async def test_a_managers_link_is_read_with_the_token_only_while_it_is_public(
    reader_bot, chat, site
):
    mia, ana = await chat(), await chat(role=Role.ADMIN)
    push(site, logs="Logs stay 30 days.")
    site.serve("/repos/acme/wiki", {"private": False})
    await mia.run(f"docs add {LINK}")
    assert "Authorization" in site.visits_to(TREE)[0].headers

    site.serve("/repos/acme/wiki", {"private": True})
    push(site, logs="Logs stay 30 days.", plan="We buy Initech.")
    await ana.run("docs sync")
    await sql(reader_bot, "UPDATE document_names SET gone_at = gone_at - interval '30 days'")
    await ana.run("docs sync")
    assert await names(reader_bot, mia.key) == []

    assert list(changes(await ana.run(f"docs add {LINK}")).values()) == ["restored", "added"]


@pytest.mark.parametrize(
    ("reader_bot", "status", "dated"),
    [("made-up", 200, "(edited 2025-03-04)"), ("made-up", 500, "(added "), (None, 200, "(added ")],
    indirect=["reader_bot"],
)
async def test_a_citation_gives_the_day_of_the_last_commit_or_says_added(
    reader_bot, site, status, dated
):
    def commits(visit):
        assert visit.query == {"path": "docs/logs.md", "sha": "release/2.0", "per_page": "1"}
        last = {"commit": {"committer": {"date": "2025-03-04T10:00:00Z"}}}
        return Page([last] if status == 200 else "Down", status=status)

    site.route("/repos/acme/wiki/commits", commits)
    push(site, logs="Logs stay 30 days.")
    await reader_bot.read(f"docs add {LINK}")

    assert dated in await reader_bot.read("ask how long do logs stay?")


async def test_doctor_tries_the_token(start_bot, site, monkeypatch):
    def limits(visit):
        return Page({}, status=200 if visit.headers["Authorization"] == "Bearer good" else 401)

    site.route("/rate_limit", limits)
    monkeypatch.setattr("bot.doctor.GitHub", partial(GitHub, api_url=site.url()))
    for token, status in (("good", "ok"), ("expired", "failed")):
        off = {"INSIGHTGAP_EMBEDDING_MODEL": "off", "INSIGHTGAP_RERANKER_MODEL": "off"}
        bot = await start_bot(GITHUB_TOKEN=token, SEARXNG_URL=site.url(), **off)
        checks = {each.name: each for each in (await examine(bot.wired.settings)).fields["checks"]}
        assert checks["github"].status == status
    assert "GITHUB_TOKEN" in checks["github"].remedy


@pytest.mark.parametrize("command", [f"docs add {LINK}", "docs sync"])
async def test_pages_that_a_running_sync_took_first_are_still_told_of(
    reader_bot, site, sweep, command
):
    async def overtaken(_):
        site.serve(TREE, {"tree": tree})
        await sql(reader_bot, "UPDATE links SET due_at = now()")
        await sweep(reader_bot)
        return Page({"tree": tree})

    push(site, logs="Logs stay 30 days.")
    await reader_bot.read(f"docs add {LINK}")
    tree = push(site, logs="Logs stay 14 days.")
    site.route(TREE, overtaken)

    assert changes(await reader_bot.run(command)) == {f"{FILES}/logs.md": "unchanged"}
