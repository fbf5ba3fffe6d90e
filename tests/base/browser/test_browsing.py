import asyncio

import pytest
import typst

from adapters.files.pages import REQUESTS_PER_HOST, WebPages
from adapters.web.fetcher import Fetcher
from core.base.browser import expire_pages
from core.base.chat.channels import named_channel
from core.base.errors import Problem
from core.base.outside.web import Consent
from core.base.store.database import rows
from core.base.store.jobs import InlineJobs
from core.features.digest.polls import sweep_sources
from tests.standins.web import Site

TEXT = "The board has 8 GB of memory, and it draws five watts when it is idle."
PAGE = f"""<html><head><title>The board</title>
<meta property="article:published_time" content="2024-03-05T10:00:00Z"></head>
<body><nav><a href="/">Home</a></nav><article><p>{TEXT}</p></article></body></html>"""
HOSTS = ("example.com", "docs.example.com", "notexample.com", "xn--bcher-kva.example")


@pytest.fixture
async def site():
    async with Site() as site:
        hits = [{"url": f"https://{host}/", "title": host, "content": TEXT} for host in HOSTS]
        site.serve("/search", {"results": hits})
        yield site


@pytest.fixture
async def bot(start_bot, site):
    return await start_bot(
        SEARXNG_URL=site.url(),
        INSIGHTGAP_EMBEDDING_MODEL="off",
        INSIGHTGAP_ALLOW_HOSTS="127.0.0.1,localhost",
    )


async def channel_id(bot, name):
    async with bot.database.connection() as db:
        return (await named_channel(db, name)).id


async def read(bot, url, channel="local"):
    return await bot.wired.browser.read(await channel_id(bot, channel), url)


async def search(bot, channel="local"):
    return await bot.wired.browser.search(
        Consent(await channel_id(bot, channel), True), "board", 10
    )


async def refusal(attempt):
    with pytest.raises(Problem) as raised:
        await attempt
    return raised.value.code


async def test_a_page_is_read_once_for_all_channels_until_it_expires(bot, site):
    url = site.serve("/board", PAGE)

    page = await read(bot, url)

    (excerpt,) = page.excerpts
    assert (excerpt.source, excerpt.title, excerpt.dated) == (url, "The board", "2024-03-05")
    assert excerpt.text == TEXT
    assert await read(bot, f"{url}#top", "other") == page and len(site.visits) == 1
    async with bot.database.connection() as db:
        await db.execute("UPDATE pages SET fetched_at = now() - interval '25 hours'")
        await read(bot, url)
        assert len(site.visits) == 2
        await db.execute("UPDATE pages SET fetched_at = now() - interval '25 hours'")
        await expire_pages(db, InlineJobs({}), None)
        assert await rows(db, "SELECT 1 FROM pages") == []


async def test_a_page_that_is_not_for_everyone_is_not_kept(bot, site):
    url = site.serve("/board", PAGE)
    private = site.serve("/mine", PAGE, headers={"Cache-Control": "max-age=60, private"})

    for each in (
        private,
        f"{url}?token=s3",
        f"{url}?X-Amz-Signature=1",
        url.replace("//", "//a:b@"),
    ):
        assert (await read(bot, each)).title == "The board"

    async with bot.database.connection() as db:
        assert await rows(db, "SELECT 1 FROM pages") == []


async def test_a_pdf_is_read_page_by_page_whatever_it_is_served_as(bot, site):
    pdf = typst.compile(f"= Data sheet\n#pagebreak(){TEXT}".encode())

    page = await read(bot, site.serve("/get", pdf, headers={"Content-Type": "text/html"}))

    assert page.title == "Data sheet"
    assert [(e.where, e.text) for e in page.excerpts] == [("p. 1", "Data sheet"), ("p. 2", TEXT)]
    assert await refusal(read(bot, site.serve("/cut.pdf", pdf[:300]))) == "damaged"


async def test_a_very_long_text_is_cut_with_a_note(bot, site):
    page = await read(bot, site.serve("/log", "A line of text.\n\n" * 40_000))

    assert 499_990 < len(page.excerpts[0].text) <= 500_000 and "500,000" in page.notes[0]


async def test_with_the_web_off_nothing_leaves_that_channel(bot, site):
    url = site.serve("/board", PAGE)
    await read(bot, url, "other")

    assert (await bot.run("web off"))["on"] is False

    assert await refusal(read(bot, url)) == await refusal(search(bot)) == "web_off"
    assert len(site.visits) == 1 and (await search(bot, "other")).hits
    await bot.run("web on")
    assert (await search(bot)).hits


async def test_with_the_web_off_search_sources_rest(bot, site):
    await bot.run("follow search:boards")
    await bot.run("web off")
    async with bot.database.transaction() as db:
        await db.execute("UPDATE sources SET rest_until = '-infinity', next_poll_at = '-infinity'")
        await db.execute("UPDATE sources SET polled_at = '-infinity'")
        await sweep_sources(db, jobs := InlineJobs(bot.wired.router.jobs), None)
    await jobs.finish()

    digest = await bot.run("digest")

    assert digest["cards"] == [] and "web is off" in " ".join(digest["notes"])
    assert (await bot.run("follow search:chips"))["error"]["code"] == "web_off"
    assert "resting" in await bot.read("sources") and len(site.visits) == 1
    await bot.run("web on")
    assert (await bot.run("digest"))["cards"]


@pytest.mark.parametrize(
    ("changes", "left"),
    [
        (["block https://WWW.Example.com/page"], HOSTS[2:]),
        (["block *.example.com, bücher.example"], HOSTS[2:3]),
        (["allow example.com"], HOSTS[:2]),
        (["allow example.com", "block docs.example.com."], HOSTS[:1]),
        (["allow example.com", "clear example.com"], HOSTS),
        (["allow example.net"], ()),
    ],
)
async def test_domain_rules_filter_what_a_search_finds(bot, changes, left):
    for change in changes:
        await bot.read(f"web {change}")

    found = await search(bot)

    assert tuple(hit.title for hit in found.hits) == left
    assert bool(found.notes) == (not left)


async def test_a_block_holds_after_a_redirect_and_in_the_cache(bot, site):
    target = site.serve("/board", PAGE).replace("127.0.0.1", "localhost")
    short = site.serve("/short", status=302, headers={"Location": target})
    assert (await bot.run("web block localhost"))["blocked"] == ["localhost"]

    assert await refusal(read(bot, short)) == "domain_blocked"
    assert site.visits_to("/board") == []
    assert (await read(bot, short, "other")).url == target
    assert await refusal(read(bot, short)) == "domain_blocked"


@pytest.mark.parametrize("line", ["block", "off example.com", "block a..b", "block <b>", "of"])
async def test_a_mistaken_rule_changes_nothing(bot, line):
    assert (await bot.run(f"web {line}"))["error"]["code"] == "bad_usage"
    assert await bot.run("web") == {"on": True, "allowed": [], "blocked": [], "notes": []}


async def test_a_host_gets_a_few_requests_at_a_time_and_none_once_it_asks_for_a_pause(bot, site):
    urls = [site.serve(f"/{n}", PAGE, delay_seconds=0.1) for n in range(20)]

    await asyncio.gather(*(read(bot, url) for url in urls))

    assert 1 < site.most_at_once <= REQUESTS_PER_HOST
    busy = site.serve("/busy", status=429, headers={"Retry-After": "60"})
    assert (
        await refusal(read(bot, busy)) == await refusal(read(bot, site.url("/x"))) == "rate_limited"
    )
    assert site.visits_to("/x") == []


async def test_pages_that_wait_for_a_slow_host_give_up_with_those_before_them(site, monkeypatch):
    monkeypatch.setattr("adapters.files.pages.FETCH_SECONDS", 0.3)
    pages = WebPages(fetcher := Fetcher(["127.0.0.1"]), None)
    url = site.serve("/slow", PAGE, delay_seconds=60)

    codes = await asyncio.gather(*(refusal(pages.article(url)) for _ in range(60)))

    await fetcher.close()
    assert set(codes) == {"timeout"} and len(site.visits) < 60
