"""Notion, Confluence and Google Drive, from `docs add` to their hourly sync."""

from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest
from aiohttp import web

from adapters.connectors import confluence, drive, notion
from bot.doctor import examine
from core.base.chat.events import Role
from core.knowledge.documents import links
from tests.adapters.files.samples import xlsx_of, zip_of
from tests.knowledge.documents.looking import changes, hits, names, quotes, sql, tables_holding
from tests.standins.wikis import Confluence, DataCenter, Drive, Notion
from tests.stories.conftest import team_on

EVERY = pytest.mark.parametrize("service", [Notion, Confluence, DataCenter, Drive])
LOGS = "Logs stay 30 days."


@pytest.fixture
async def connect(start_bot, monkeypatch):
    for module in (confluence, drive, notion):
        monkeypatch.setattr(module, "INTERVAL_SECONDS", 0)
    async with AsyncExitStack() as closing:

        async def connect(service, **settings):
            wiki = await closing.enter_async_context(service())
            wiki.page_size = 2
            wiki.logs = wiki.add("Retention", LOGS, parent=wiki.top)
            settings = {**wiki.settings, "INSIGHTGAP_EMBEDDING_MODEL": "off", **settings}
            return wiki, await start_bot(**settings)

        yield connect


async def add(bot, wiki, *options):
    return await bot.run(["docs", "add", wiki.address(wiki.top), "--confirm", *options])


async def next_hour(bot, sweep):
    await sql(bot, "UPDATE links SET due_at = due_at - interval '61 minutes'")
    await sweep(bot)


def section(wiki, title, **details):
    return wiki.add(title, parent=wiki.top, kind=wiki.top_kind, **details)


@EVERY
async def test_a_wiki_is_followed_and_only_its_changes_are_read(connect, sweep, service):
    wiki, bot = await connect(service)
    office = section(wiki, "Office")
    lunch, pets, moved = (
        wiki.add(title, body, parent=office)
        for title, body in [("Lunch", "Soup at noon."), ("Pets", "Dogs."), ("Desks", "Oak.")]
    )
    elsewhere = wiki.add("Elsewhere", "Quokkas.", kind=wiki.top_kind)
    assert "error" not in await add(bot, wiki)
    (hit,) = await hits(bot, "logs")
    assert (hit["source"], hit["quote"], hit["edited"]) == ("Retention", LOGS, "2025-03-04")
    assert wiki.logs.id.replace("-", "") in hit["url"]
    assert "(edited 2025-03-04)" in await bot.read("ask how long do logs stay?")

    wiki.bodies.clear()
    wiki.logs.edit("Logs stay 14 days.", title="Keeping logs")
    bikes = wiki.add("Bikes", "Racks.", parent=office)
    pets.deleted, moved.parent = True, elsewhere
    await next_hour(bot, sweep)

    assert sorted(wiki.bodies) == [wiki.logs.id, bikes.id]
    assert sorted(await quotes(bot, "days soup racks dogs oak quokkas")) == [
        "Logs stay 14 days.",
        "Racks.",
        lunch.body,
    ]
    assert (await hits(bot, "days"))[0]["source"] == "Keeping logs"
    await bot.read(["docs", "remove", wiki.address(wiki.top)])
    assert await tables_holding(bot, "ogs stay") == set()


@EVERY
async def test_a_restriction_is_inherited_and_stops_answers_by_the_next_sync(connect, service):
    wiki, bot = await connect(service)
    board = section(wiki, "Board")
    wiki.add("Plan", "We buy quokkas.", parent=wiki.add("Deals", parent=board, kind=wiki.top_kind))
    await add(bot, wiki)

    board.restricted = True
    synced = await bot.run("docs sync")
    assert await quotes(bot, "quokkas") == []
    assert (await bot.run("docs get Plan"))["error"]["code"] == "gone"
    assert "Deleted or restricted" in await bot.read("docs list")
    # Notion shows no sign of such a page, and a folder is no page.
    assert synced["restricted"] == {Notion: 0, Drive: 1}.get(service, 3)

    board.restricted = False
    assert changes(await bot.run("docs sync"))["Plan"] == "restored"

    board.restricted = True
    await bot.run("docs sync")
    await sql(bot, "UPDATE document_names SET gone_at = gone_at - interval '8 days'")
    await bot.run("docs sync")
    assert await tables_holding(bot, "uokka") == set()
    board.restricted = False
    assert changes(await bot.run("docs sync"))["Plan"] == "added"


@EVERY
async def test_a_listing_that_fails_or_misses_a_page_takes_nothing_away(connect, service):
    wiki, bot = await connect(service)
    pages = [wiki.add("Notes", f"Meeting {n}.", parent=wiki.top) for n in range(4)]
    await add(bot, wiki)
    before = await names(bot)
    assert len(await quotes(bot, "meeting")) == 4

    for status in (500, 404):
        wiki.fault = lambda request, status=status: (
            web.Response(status=status)
            if {"cursor", "pageToken"} & request.query.keys() or request.method == "POST"
            else None
        )
        assert "error" in await bot.run("docs sync")
        assert await names(bot) == before

    wiki.fault, pages[1].unlisted = lambda _: None, True
    assert set(changes(await bot.run("docs sync")).values()) == {"unchanged"}
    assert await names(bot) == before


@EVERY
async def test_a_short_pause_is_waited_out(connect, service):
    wiki, bot = await connect(service)
    refusals = [wiki.throttled(1)]
    wiki.fault = lambda r: refusals.pop() if refusals and wiki.logs.id[-4:] in r.path else None

    assert "error" not in await add(bot, wiki)
    assert (refusals, await quotes(bot, "logs")) == ([], [LOGS])


async def test_a_long_sync_goes_on_in_steps_and_after_a_long_pause(
    connect, chat, sweep, monkeypatch
):
    wiki, bot = await connect(Confluence)
    for number in range(5):
        wiki.add(f"Owl {number}", "Owls hunt.", parent=wiki.top)
    monkeypatch.setattr(links, "STEP_SECONDS", 0)
    ana = await chat(bot=bot, role=Role.ADMIN)
    assert "goes on" in (await ana.run(f"docs add {wiki.address()}"))["notes"][0]

    wiki.fault = lambda _: wiki.throttled(600) if len(wiki.bodies) == 3 else None
    for _ in range(12):
        await sweep(bot)
    assert len(await names(bot, ana.key)) == 3
    assert (await ana.run("docs list"))["links"][0]["waiting"] == 4

    wiki.fault = lambda _: None
    await sql(bot, "UPDATE links SET due_at = now(); DELETE FROM service_turns")
    for _ in range(6):
        await sweep(bot)
    assert sorted(wiki.bodies) == sorted(wiki.leaves)
    assert len(await sql(bot, "SELECT 1 FROM outbox WHERE message::text LIKE '%7 documents%'")) == 1
    # The command line has no running bot to leave the rest to.
    assert len((await bot.run(["docs", "add", wiki.address()]))["documents"]) == 7


@EVERY
async def test_an_admin_confirms_the_readers_that_the_service_does_not_tell(connect, chat, service):
    wiki, bot = await connect(service)
    wiki.is_open, address = False, wiki.address(wiki.top)
    mia, ana = await chat(bot=bot), await chat(bot=bot, role=Role.ADMIN)

    for line in (f"docs add {address}", f"docs add {address} --confirm"):
        assert (await mia.run(line))["error"]["code"] == "not_allowed"
    assert wiki.requests == []
    assert "--confirm" in (await bot.run(["docs", "add", address]))["error"]["remedy"]
    (question,) = (await ana.send(f"docs add {address}")).messages
    assert wiki.bodies == []

    (button,) = question.buttons
    assert bot.wired.router.route_action(button.action, button.arguments).role is Role.ADMIN
    await ana.run(f"docs add {button.arguments['addresses']} --confirm")
    assert await quotes(bot, "logs", ana.key) == [LOGS]
    for line in ("docs share Retention --to workspace", f"docs add {address} --share workspace"):
        assert (await mia.run(line))["error"]["code"] == "not_allowed"


@pytest.mark.parametrize("service", [Confluence, DataCenter, Drive])
async def test_a_source_that_was_open_to_all_stops_answering_when_it_closes(connect, service):
    wiki, bot = await connect(service)
    await bot.read(["docs", "add", wiki.address(wiki.top)])

    wiki.is_open = False
    await bot.run("docs sync")
    assert await names(bot) == []
    assert changes(await add(bot, wiki))["Retention"] == "restored"


@EVERY
async def test_doctor_and_a_sync_name_a_credential_that_has_expired(connect, site, service):
    async def doctor():
        checks = (await examine(bot.wired.settings)).fields["checks"]
        return {c.status for c in checks if c.name in ("notion", "confluence", "drive")} - {"off"}

    wiki, bot = await connect(service, SEARXNG_URL=site.url())
    await add(bot, wiki)
    assert await doctor() == {"ok"}

    wiki.token, kept = "another", wiki.token
    assert await doctor() == {"failed"}
    assert (await bot.run("docs sync"))["error"]["code"] == "access_denied"
    assert await quotes(bot, "logs") == [LOGS]
    await bot.run("docs sync")
    assert await quotes(bot, "logs") == []
    wiki.token = kept
    assert changes(await bot.run("docs sync"))["Retention"] == "restored"


async def test_a_credential_follows_no_redirect_and_no_link(connect, site):
    wiki, bot = await connect(Confluence)
    wiki.fault = lambda _: web.Response(status=302, headers={"Location": site.url("/away")})
    assert (await add(bot, wiki))["error"]["code"] == "access_denied"

    await bot.read(["docs", "add", site.serve("/wiki/spaces/ENG", "A site of its own.")])
    assert [visit.headers.get("Authorization") for visit in site.visits] == [None]


async def test_confluence_keeps_out_what_stands_under_an_ancestor_that_it_hides(connect):
    wiki, bot = await connect(Confluence)
    wiki.add("Plan", "Quokkas.", parent=wiki.add("Draft", parent=wiki.top, kind="draft"))
    wiki.add("Deal", "Quokkas.", parent=wiki.add("Board", kind="folder", restricted=True))

    assert (await bot.run(["docs", "add", wiki.address()]))["restricted"] == 2
    assert sorted(await names(bot)) == ["Handbook", "Retention"]
    wiki.logs.restricted = True
    assert (await bot.run(["docs", "add", wiki.address(wiki.logs)]))["restricted"] == 1


async def test_the_addresses_of_one_page_are_one_link(connect):
    wiki, bot = await connect(DataCenter)
    site, link = wiki.settings["CONFLUENCE_URL"], bot.wired.connectors.link_of
    assert (
        link(f"{site}/x/6gM") == link(f"{site}/spaces/ENG/pages/1002/A") == wiki.address(wiki.logs)
    )
    row = f"https://app.notion.com/p/{'a' * 32}?v={'b' * 32}&p={'c' * 32}"
    assert link(row) == link(f"https://acme.notion.site/Plan-{'c' * 32}#{'d' * 32}")

    assert changes(await bot.run(f"docs add {site}/display/ENG/Retention")) == {
        "Retention": "added"
    }


async def test_a_public_link_moves_to_the_credential_when_an_admin_adds_it_again(
    connect, start_bot
):
    wiki, bot = await connect(DataCenter)
    wiki.fault = lambda _: web.Response(text="The public overview.")
    earlier = await start_bot(INSIGHTGAP_EMBEDDING_MODEL="off")
    await earlier.read(["docs", "add", wiki.address()])
    wiki.fault = lambda _: None

    await bot.read(["docs", "add", wiki.address()])

    assert await names(bot) == ["Handbook", "Retention"]
    assert (await bot.run("docs list"))["gone"] == [wiki.address()]


NOTION_PAGE = """# Deploys {color="blue"}
<callout icon="!">
\tFreeze from <mention-date start="2026-12-20"/>, says <mention-user url="u">Ana</mention-user>.
</callout>
It costs \\$5.
1. Build
\t```sh
\tmake  all
\t```
\t- [x] Signed
<table header-row="true">
\t<tr>
\t\t<td>Tier</td>
\t\t<td>Days</td>
\t</tr>
\t<tr>
\t\t<td>**Gold**</td>
\t\t<td>~~30~~ 90</td>
\t</tr>
</table>
After the table."""


async def test_notions_markdown_keeps_its_blocks(connect):
    wiki, bot = await connect(Notion)
    wiki.logs.edit(NOTION_PAGE, title="Node.js")
    wiki.add("", "The rest of a long page.", parent=wiki.logs, kind="block")
    connector = bot.wired.connectors.connect(wiki.address(wiki.logs), credentials=True)
    page = await connector.read((await connector.changes(None)).pages[0].id)

    parsed = await bot.wired.documents.parse(page.title, page.content, page.media_type)

    assert page.markup.startswith(NOTION_PAGE)
    assert [(block.kind, block.text) for block in parsed.blocks] == [
        ("heading", "Node.js"),
        ("heading", "Deploys"),
        ("paragraph", "Freeze from 2026-12-20, says Ana."),
        ("paragraph", "It costs $5."),
        ("item", "Build"),
        ("code", "make  all"),
        ("item", "☑ Signed"),
        ("row", "Tier: Gold; Days: 90"),
        ("paragraph", "After the table."),
        ("paragraph", "The rest of a long page."),
    ]


async def test_notion_gives_what_its_search_misses_and_an_edit_in_the_same_minute(
    connect, monkeypatch
):
    wiki, bot = await connect(Notion)
    monkeypatch.setattr(notion, "MOST_ROWS", wiki.most_rows // 2500)
    wiki.most_rows = notion.MOST_ROWS
    wiki.add("Missed", "Quokkas.", parent=wiki.top, unlisted=True)
    vendors = wiki.add(
        "Vendors", parent=wiki.add("", parent=wiki.top, kind="block"), kind="database"
    )
    for number in range(9):
        row = wiki.add(f"Vendor {number}", parent=vendors, unlisted=True)
        row.properties = {"Tier": {"type": "select", "select": {"name": f"Gold{number}"}}}
    wiki.logs.edit(at=(now := datetime.now(UTC)))
    await add(bot, wiki)
    assert len(await names(bot)) == 12
    assert (await quotes(bot, "gold8"))[0] == "Tier: Gold8"

    wiki.logs.edit("Logs stay 14 days.", at=now)
    await bot.run("docs sync")
    assert await quotes(bot, "logs") == ["Logs stay 14 days."]


async def test_drive_exports_its_own_kinds_and_names_what_it_cannot_read(connect):
    wiki, bot = await connect(Drive)
    sheet = xlsx_of([["Team", "Cups"], ["Leafs", 13]])
    cups = wiki.add("Cups", sheet, parent=wiki.top, kind="spreadsheet")
    wiki.add("old.zip", zip_of({"a.md": "Apples."}), parent=wiki.top, kind="application/zip")
    wiki.add("Huge", bytes(11 * 2**20), parent=wiki.top, kind="presentation")
    wiki.add("logo.png", b"\x89PNG", parent=wiki.top, kind="image/png")

    assert sorted(changes(await add(bot, wiki)).values()) == [*["added"] * 3, "too_large"]
    assert await quotes(bot, "leafs") == ["Team: Leafs; Cups: 13"]
    assert (await hits(bot, "apples"))[0]["source"] == "old.zip/a.md"
    assert "10 MB" in await bot.read("docs list")
    alone = await bot.run(["docs", "add", wiki.address(cups)], channel="sales")
    assert changes(alone) == {"Cups": "added"}


@pytest.mark.every_platform
@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_the_end_of_a_long_sync_is_told_under_the_mention_that_began_it(
    platform, database_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(confluence, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(links, "STEP_SECONDS", 0)
    async with (
        Confluence() as wiki,
        team_on(platform, database_url, tmp_path, **wiki.settings) as team,
    ):
        wiki.add("Retention", LOGS, parent=wiki.top)
        await team.mention("ana", f"docs add {wiki.address(wiki.top)} --confirm")

        assert (await team.expect("can be searched now")).is_under(team.last_written)
