import asyncio
import json

import pytest

from core.feed import polling
from core.store.jobs import InlineJobs
from tests.news import DATABASES, FOOTBALL, GARDENS, items, titles
from tests.standins.web import rss


async def test_every_real_feed_gives_the_entries_of_its_manifest(start_bot, shared):
    bot = await start_bot(INSIGHTGAP_EMBEDDING_MODEL="off")
    folder = shared / "data" / "feeds"
    for expected in map(json.loads, (folder / "manifest.jsonl").read_text().splitlines()):
        name = expected["file"]
        result = await bot.run(["digest", folder / name, "--size", "1000"], channel=name)
        sources = (await bot.run("sources", channel=name))["sources"]
        if name == "truncated.rss":
            assert "cut off" in result["error"]["cause"]
            assert sources == []
        elif name.endswith(".opml"):
            assert len(sources) == expected["entries"]
            assert all(source["error"] for source in sources)  # No host exists for the tests.
            assert (sources[0]["name"], sources[0]["url"]) == (
                expected["first_title"],
                expected["first_link"],
            )
        else:
            assert [source["items"] for source in sources] == [expected["entries"]], name
            assert len(result["cards"]) == expected["entries"], name
            assert expected["first_title"] in (None, *titles(result)), name


async def test_a_sites_address_and_its_feeds_are_one_source(bot, site):
    feed = site.serve("/news.xml", rss(items(GARDENS), title="Garden news"))
    home = site.serve(
        "/", '<html><link rel="alternate" type="application/rss+xml" href="/news.xml">'
    )
    await bot.run(f"follow {home}")
    (source,) = (await bot.run(f"follow {feed}"))["sources"]

    assert (source["name"], source["url"], source["items"]) == ("Garden news", feed, 4)
    assert (await bot.run(f"unfollow {home}"))["sources"] == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<html><p>Only a page.</p></html>", "feed"),
        (rss(items(GARDENS))[:500], "cut off"),
        (b"<rss>" + b" " * 30_000_000, "MB"),
    ],
    ids=["page", "truncated", "oversized"],
)
async def test_what_is_no_feed_is_refused_and_the_rest_is_followed(bot, site, body, cause):
    good, bad = site.serve("/good", rss(items(GARDENS))), site.serve("/bad", body)
    result = await bot.run(f"follow {bad} {good}")

    assert bad in result["error"]["cause"]
    assert cause in result["error"]["cause"]
    assert [source["url"] for source in result["sources"]] == [good]


async def test_a_failing_source_is_named_and_holds_up_nothing(bot, site):
    good = site.serve("/good", rss(items(FOOTBALL)))
    flaky = site.serve("/flaky", rss(items(GARDENS), title="Flaky"))
    await bot.run(f"digest {good} {flaky} --size 20")
    site.serve("/good", rss(items(DATABASES)))
    site.serve("/flaky", "Oops", status=500)

    result = await bot.run("digest --size 20")
    assert set(titles(result)) == set(DATABASES)
    assert any("Flaky could not be read" in note and "500" in note for note in result["notes"])
    assert "Failing" in await bot.read("sources")

    site.serve("/flaky", rss(items(GARDENS), title="Flaky"))
    assert titles(await bot.run("digest")) == []
    assert [source["error"] for source in (await bot.run("sources"))["sources"]] == [None, None]


async def test_a_source_that_hangs_is_left_behind(bot, site, monkeypatch):
    monkeypatch.setattr(polling, "_STRAGGLER_SECONDS", 0.5)
    await bot.run(
        f"follow {site.serve('/good', rss(items(FOOTBALL)))} {site.serve('/slow', rss([]))}"
    )
    site.serve("/slow", rss([]), delay_seconds=600)

    result = await bot.run("digest")
    assert set(titles(result)) == set(FOOTBALL)
    assert any("much slower" in note for note in result["notes"])


async def test_a_source_that_is_down_when_followed_is_kept(bot, site):
    feed = site.serve("/feed", "Oops", status=502)
    result = await bot.run(f"follow {feed}")
    assert "followed all the same" in result["error"]["remedy"]

    site.serve("/feed", rss(items(FOOTBALL)))
    assert set(titles(await bot.run("digest"))) == set(FOOTBALL)


async def test_retry_after_binds_even_a_digest_that_someone_asks_for(bot, site):
    feed = site.serve("/feed", rss(items(FOOTBALL)))
    await bot.run(f"follow {feed}")
    site.serve("/feed", "Slow down", status=429, headers={"Retry-After": "600"})
    for line in ("digest", "digest", f"digest {feed}"):
        await bot.run(line)
    assert [visit.status for visit in site.visits] == [200, 429]


async def test_channels_that_ask_at_once_share_one_fetch(bot, site):
    feed = site.serve("/feed", rss(items(FOOTBALL)), delay_seconds=0.5)
    for channel in "abc":
        await bot.run(f"follow {feed}", channel=channel)
    site.visits.clear()

    results = await asyncio.gather(*(bot.run("digest", channel=channel) for channel in "abc"))
    assert [len(titles(result)) for result in results] == [2, 2, 2]
    assert len(site.visits) == 1


async def test_items_that_pass_through_a_feed_between_digests_are_not_missed(bot, site):
    await bot.run(f"digest {site.serve('/feed', rss(items(FOOTBALL)))}")
    site.serve("/feed", rss(items(GARDENS)))
    jobs = InlineJobs(bot.wired.table.jobs)
    async with bot.database.connection() as db:
        await db.execute(
            "UPDATE sources SET next_poll_at = now(), polled_at = now() - interval '1h'"
        )
        await polling.sweep_sources(db, jobs, None)
    await jobs.finish()
    site.serve("/feed", rss([]))

    assert set(titles(await bot.run("digest"))) == set(GARDENS)


async def test_a_private_feeds_secret_is_not_shown_to_the_channel(bot, site):
    feed = site.serve("/feed", rss(items(FOOTBALL), title=""))
    shown = await bot.read(f"follow {feed}?token=hunter2") + await bot.read("digest")
    assert "hunter2" not in shown + await bot.read("sources")


async def test_unfollowing_what_is_not_followed_suggests_what_is(bot, site):
    feed = site.serve("/feed", rss([], title="Garden news"))
    await bot.run(f"follow {feed}")
    assert feed in (await bot.run("unfollow garden"))["error"]["remedy"]
    assert (await bot.run("unfollow Garden news"))["sources"] == []
