"""A release outdates a page, and the fix is written to it once a second person has approved."""

import asyncio
import json
import re
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from adapters.connectors import confluence, notion
from adapters.connectors.github import GitHub
from adapters.connectors.registry import Registry
from adapters.web.fetcher import Fetcher
from tests.features.digest.test_conflict_cards import THEIRS, feed_saying
from tests.features.research.world import step_of
from tests.features.watches.world import after_a_tick
from tests.knowledge.documents.looking import sql, tables_holding
from tests.standins.github import Repository
from tests.standins.model import Fault, ModelServer, finding, prompt_of
from tests.standins.relating import relating
from tests.standins.wikis import TOKEN, Confluence, DataCenter, Drive, Notion
from tests.stories.conftest import team_on

STORAGE = (
    '<ac:structured-macro ac:name="toc"><ac:parameter ac:name="maxLevel">180</ac:parameter>'
    '</ac:structured-macro><h2>Logs</h2><p><a href="https://kestrel.example/180">Kestrel Cloud</a>'
    " keeps audit logs for <strong>180</strong>&nbsp;days.</p><p>Badges last 180 days.</p>"
)
MARKDOWN = (
    "## Logs\n\n[Kestrel Cloud](https://kestrel.example/180) keeps audit logs for **180** days."
    "\n\nBadges last 180 days."
)
BODIES = {Confluence: STORAGE, DataCenter: STORAGE, Repository: MARKDOWN.replace("\n", "\r\n")}
WRITABLE = pytest.mark.parametrize("service", [Repository, Notion, Confluence, DataCenter])


def fixed(body):
    return re.sub(r"(?<=[*g][*>])180(?=\*\*|</strong)", "270", body)


@pytest.fixture
async def connect(database_url, tmp_path, monkeypatch):
    for module in (confluence, notion):
        monkeypatch.setattr(module, "INTERVAL_SECONDS", 0)
    async with AsyncExitStack() as stack:

        async def connect(service, platform="slack", pages=None, **settings):
            wiki = await stack.enter_async_context(service())
            for title, body in (pages or {"Retention": BODIES.get(service, MARKDOWN)}).items():
                wiki.page = wiki.add(title, body, parent=wiki.top)
            team = await stack.enter_async_context(
                team_on(platform, database_url, tmp_path, **wiki.settings, **settings)
            )
            if service is Repository:
                stack.push_async_callback((fetcher := Fetcher(["127.0.0.1"])).close)
                team.bot.rewire(connectors=Registry(GitHub(fetcher, TOKEN, wiki.url)))
            await team.add("mia", "manager")
            await team.add("ben", "member")
            await team.command("ana", f"docs add {wiki.address(wiki.top)} --confirm")
            return wiki, team

        yield connect


async def outdated(team, site, news=THEIRS):
    feed = feed_saying(site, ("Kestrel Cloud 2.0", news))
    return (await team.command("ana", f"digest {feed}")).offering("Draft an update")


async def asked(team, site):
    return (await team.press("mia", await outdated(team, site), "Draft an update")).offering(
        "Approve"
    )


def before_writing(wiki, fault):
    """`fault` comes once, with the request that would change the page or open the pull request."""

    def once(request):
        if request.method == "GET" or not re.search(r"/(pulls|markdown|\d+)$", request.path):
            return None
        wiki.fault = lambda _: None
        return fault()

    wiki.fault = once


@pytest.mark.parametrize("platform", ["slack", "discord"])
@WRITABLE
async def test_an_approved_fix_changes_the_page_once_and_corrects_the_old_answer(
    connect, site, service, platform
):
    wiki, team = await connect(service, platform)
    before = wiki.page.body
    question = "ask How long does Kestrel Cloud keep audit logs?"
    answer = (await team.command("ben", question)).public.one("180")
    card = await outdated(team, site)

    request = (await team.press("mia", card, "Draft an update")).offering("Approve")
    (line,) = [each for each in re.split(r"\r?\n|(?=<p>)", before) if "Kestrel" in each]
    assert request.is_under(card)
    assert f"-{line}\n+{fixed(line)}" in request.text
    assert "cannot approve your own" in (await team.press("mia", request, "Approve")).text
    assert "under way" in (await team.press("mia", card, "Draft an update")).text
    assert not wiki.writes

    await team.press("ana", request, "Approve")
    await team.replay()
    assert "It ran." in request.text
    if service is Repository:
        (pull,) = wiki.pulls
        assert wiki.page.body == before and pull["html_url"] in request.text
        wiki.merge(pull)
        await team.command("ana", "docs sync")
    await after_a_tick(team)

    assert wiki.page.body == fixed(before) != before and len(wiki.writes) == 1
    correction = team.messages.one("Correction.")
    assert correction.is_under(answer) and "270" in correction.text
    assert "has changed" in (await team.press("mia", card, "Draft an update")).text


@WRITABLE
async def test_a_page_that_has_changed_is_drafted_again_for_a_new_approval(connect, site, service):
    wiki, team = await connect(service)
    first = await asked(team, site)
    wiki.page.edit(wiki.page.body.replace(" keeps", " always keeps"))
    theirs = wiki.page.body

    second = (await team.press("ana", first, "Approve")).offering("Approve")

    assert "nothing was written" in first.text and not wiki.writes
    assert "always keeps" in second.text
    await team.press("ana", second, "Approve")
    if service is Repository:
        wiki.merge(*wiki.pulls)
    assert wiki.page.body == fixed(theirs) and len(wiki.writes) == 1


@pytest.mark.parametrize("service", [Notion, Confluence, DataCenter])
async def test_an_edit_in_the_last_moment_is_not_overwritten(connect, site, service):
    wiki, team = await connect(service)
    request = await asked(team, site)
    before_writing(
        wiki,
        lambda: wiki.page.edit(
            fixed(wiki.page.body).replace("270 ", "270  ").replace("keeps", "stores")
        ),
    )

    posts = await team.press("ana", request, "Approve")

    assert "stores" in wiki.page.body and not wiki.writes
    assert "nothing was written" in request.text and "no longer has the outdated" in posts.text


@pytest.mark.parametrize("service", [Repository, Confluence])
async def test_a_lost_write_goes_to_a_person_and_is_never_doubled(connect, site, service):
    wiki, team = await connect(service)
    request = await asked(team, site)
    before_writing(wiki, lambda: web.Response(status=502))

    await team.press("ana", request, "Approve")
    await after_a_tick(team)
    assert "unknown whether" in request.text and not getattr(wiki, "pulls", wiki.writes)

    await team.press("ana", request, "Run it again")
    assert "It ran." in request.text
    assert len(wiki.writes) == len(getattr(wiki, "pulls", wiki.writes)) == 1


async def test_reading_back_settles_a_write_whose_answer_was_lost(connect, site):
    wiki, team = await connect(Notion)
    request = await asked(team, site)
    before_writing(wiki, lambda: wiki.page.edit(fixed(MARKDOWN)) or web.Response(status=504))

    await team.press("ana", request, "Approve")

    assert "It ran." in request.text
    assert "270" in (await team.command("ben", "docs search audit logs")).text


async def test_a_refusal_names_the_permission_and_a_removal_takes_the_request_back(connect, site):
    wiki, team = await connect(Notion)
    card = await outdated(team, site)
    posts = await team.press("ben", card, "Draft an update")
    assert "Ask a manager" in posts.text and posts[-1].files and "Request" not in posts.text

    request = (await team.press("mia", card, "Draft an update")).offering("Approve")
    wiki.page.edit(MARKDOWN.replace(" days.", " days in Zanzibar.", 1))
    before_writing(wiki, lambda: web.Response(status=403))
    request = (await team.press("ana", request, "Approve")).offering("Approve")
    assert "Zanzibar" in request.text
    await team.command("ana", "docs remove Retention")
    await after_a_tick(team)
    assert "Approve" not in request.buttons and "Zanzibar" not in team.messages.public.text
    assert await tables_holding(team.bot, "Zanzibar") == set()

    await team.command("ana", f"docs add {wiki.address(wiki.top)}")
    edit = {"page": f"https://www.notion.so/{wiki.page.id.replace('-', '')}"}
    edit["diff"] = "@@ 1\n-## Logs\n+## Audit logs"
    typed = await team.bot.run(["do", "edit_page", json.dumps(edit)], channel=team.key)
    refused = await team.bot.run(f"approve {typed['approval']}", channel=team.key)
    assert refused["status"] == "failed" and "Update content" in refused["error"]["remedy"]


async def test_the_command_line_asks_and_an_approver_edits_the_diff(connect, site):
    wiki, team = await connect(Confluence)
    await outdated(team, site)
    (card,) = await sql(team.bot, "SELECT id FROM cards")

    draft = await team.bot.run(f"conflict draft {card['id']}", channel=team.key)
    await after_a_tick(team)
    assert "270" in draft["after"] and draft["updates"][0]["approval"] == draft["approval"] == "1"
    (waiting,) = (await team.bot.run("approvals", channel=team.key))["approvals"]
    diff = waiting["arguments"]["diff"].replace("270", "365")
    posts = await team.fill_in("mia", team.messages.offering("Approve"), "Edit", diff=diff)
    await team.press("ana", posts.offering("Approve"), "Approve")

    assert wiki.page.body == fixed(STORAGE).replace("270", "365")


async def test_other_sources_get_the_draft_as_a_file(connect, site):
    _, team = await connect(Drive, pages={"Retention": THEIRS.replace("270", "180")})

    *_, draft = await team.press("mia", await outdated(team, site), "Draft an update")

    assert [b"**270**" in file for file in draft.files.values()] == [True]


async def test_a_model_words_every_line_of_every_page_and_what_fails_is_left_to_a_person(
    connect, site
):
    code = (
        '<ac:structured-macro ac:name="code"><ac:plain-text-body><![CDATA[quill --max-idle "5"]]>'
        "</ac:plain-text-body></ac:structured-macro>"
    )
    pages = {
        "Setup": f"<p>Start Quill with <code>--max-idle</code>.</p>{code}",
        "Tuning": "<p>Quill reads --max-idle once.</p><p>Quill has --max-idle for ports.</p>"
        "<p>Quill takes <em>only</em> --max-idle here.</p><p>Quill logs --max-idle daily.</p>",
    }
    flaws = {"for ports": "for port 8443", "only ": "", "daily": "hourly"}

    def reply(body):
        if step_of(body) == "pairs":
            return relating(("Quill ", "renamed"))(body)  # It misses the line of code.
        if step_of(body) != "rewrites":
            return Fault(400)  # The card does without its wording.
        lines = re.findall(r"^\[(\d+)\] (?:\(code\)\s+)?(.*--max-idle.*)$", prompt_of(body), re.M)
        for old, new in {"max-idle": "idle-limit", **flaws}.items():
            lines = [(n, text.replace(old, new)) for n, text in lines]
        return {"rewrites": [{"line": int(n), "text": text} for n, text in lines]}

    async with ModelServer(otherwise=reply) as model:
        model.judge = finding(
            {"hourly": "Quill logs --idle-limit."}
        )  # True, and not the least change.
        settings = {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "small"}
        wiki, team = await connect(Confluence, pages=pages, **settings)
        card = await outdated(team, site, "Quill's --max-idle is renamed to --idle-limit.")
        posts = await team.press("mia", card, "Draft an update")
        left = posts.one("3 lines of 4").text
        assert all(word in left for word in ("ports", "only", "daily")) and "once" not in left
        assert any(each.files for each in posts)
        for request in posts.containing("edit_page"):
            await team.press("ana", request, "Approve")

    setup, tuning = (leaf.body for leaf in wiki.leaves.values() if leaf.body)
    assert setup == pages["Setup"].replace("max-idle", "idle-limit")
    assert tuning == pages["Tuning"].replace("max-idle", "idle-limit", 1)


@pytest.mark.parametrize("service", [Repository, Notion, Confluence])
async def test_a_line_on_a_removed_option_is_deleted_even_if_it_was_reworded_meanwhile(
    connect, site, service
):
    lines = "Quill has --port.", "Quill has --max-idle.", "Quill has --host."
    item, frame = (
        ("<li><p>{}</p></li>", "<ul>{}</ul>") if service is Confluence else ("- {}\n", "{}")
    )

    def reply(body):
        if step_of(body) == "pairs":
            return relating(("--max-idle", "removed"))(body)
        if step_of(body) != "rewrites":
            return Fault(400)
        # It also asks for the neighbours to go, which nothing has outdated.
        return {"rewrites": [], "deletions": re.findall(r"^\[(\d+)\]", prompt_of(body), re.M)}

    async with ModelServer(otherwise=reply) as model:
        pages = {"Options": frame.format("".join(map(item.format, lines)))}
        settings = {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "small"}
        wiki, team = await connect(service, pages=pages, **settings)
        card = await outdated(team, site, "Quill's --max-idle is removed.")
        first = (await team.press("mia", card, "Draft an update")).offering("Approve")
        wiki.page.edit(wiki.page.body.replace("has --max", "also has --max"))
        second = (await team.press("ana", first, "Approve")).offering("Approve")
        assert "nothing was written" in first.text and not wiki.writes
        await team.press("ana", second, "Approve")

    assert "It ran." in second.text
    if service is Repository:
        wiki.merge(*wiki.pulls)
    assert wiki.page.body == frame.format("".join(map(item.format, lines[::2])))


async def test_a_press_shows_that_a_draft_is_coming_while_the_model_writes(connect, site):
    seen = asyncio.Event()

    async def reply(body):
        if step_of(body) == "pairs":
            return relating(("180", "270"))(body)
        if step_of(body) == "rewrites":
            await seen.wait()
        return Fault(400)

    async with ModelServer(otherwise=reply) as model:
        _, team = await connect(Notion, OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="small")
        press = asyncio.create_task(
            team.press("mia", await outdated(team, site), "Draft an update")
        )
        await team.expect("Drafting")
        seen.set()
        await press

    assert not team.messages.containing("Drafting")


async def test_two_files_of_one_message_on_discord_are_both_kept(database_url, tmp_path):
    async with team_on("discord", database_url, tmp_path) as team:
        files = {"logs.md": b"Logs stay 30 days.", "lunch.md": b"Soup is at noon."}
        assert "gone" not in (await team.mention("ana", "docs add", files=files)).text
        assert "30 days" in (await team.command("ana", "docs search logs")).text
