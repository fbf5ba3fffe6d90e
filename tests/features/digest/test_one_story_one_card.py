from datetime import UTC, datetime, timedelta

import pytest

from core.base.store.database import one
from core.base.text.links import canonical
from core.features.digest.items import blocks_of
from tests.news import titles
from tests.standins.web import rss

BODY = (
    "The central bank raised its main rate by a quarter point, citing stubborn prices for services."
)


def item(title, link=None, guid=None, description=BODY):
    link = link and (link if "://" in link else f"https://news.example{link}")
    return {"title": title, "link": link, "guid": guid, "description": description}


async def cards_over_two_polls(bot, site, before, after):
    first = titles(await bot.run(f"digest {site.serve('/feed', rss(before))}"))
    site.serve("/feed", rss(after))
    return first, titles(await bot.run("digest"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            item("Rates rsie", "/n/41-rates-rsie", "/n/41-rates-rsie"),
            item("Rates rise", "/n/41-rates-rise", "/n/41-rates-rise"),
        ),
        (item("Rates rsie", "/a", "a", "Up."), item("Rates rise", "/b", "b", "Up.")),
        (item("Rates rise", "/a", "poll-1"), item("Rates rise", "/a", "poll-2")),
        (
            item("Rates rise", "/a", "poll-1", "5 points"),
            item("Rates rise", "/a", "poll-2", "80 points"),
        ),
        (item("Rates rise", "/a?utm_campaign=mon"), item("Rates rise", "/a?utm_campaign=tue")),
        (item("Rates rise", "/a", "a"), item("Bank moves", "/a", "a", f"Update. {BODY}")),
        (item("Rates rise", "/a", "a"), item("Rates rise", "https://moved.example/a", "a")),
        (item("Toll is 12", "/a", "a"), item("Toll is 40", "/a", "a", f"Update. {BODY}")),
        (item("Rates rise", "/a;jsessionid=1"), item("Rates rise", "/a;jsessionid=2", None, "Up.")),
        (item("Rates rise"), item("Rates rise", description=f"{BODY} More follows.")),
        (
            item("On 2 things", "https://arxiv.org/abs/2203.01250v1", "v1"),
            item("Three new ideas", "http://arxiv.org/abs/2203.01250v2", "v2", "Rewritten."),
        ),
    ],
)
async def test_an_item_that_is_edited_is_not_posted_again(bot, site, before, after):
    assert await cards_over_two_polls(bot, site, [before], [after]) == ([before["title"]], [])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (item("Release 2.3.1", "/2.3.1", "1"), item("Release 2.3.2", "/2.3.2", "2")),
        (item("Release 2.3.1", "/latest", "latest"), item("Release 2.3.2", "/latest", "latest")),
        (item("Release 2.3.1", "/changes#2.3.1"), item("Release 2.3.2", "/changes#2.3.2")),
        (item("Rates rise", "/a", "post"), item("Cup final", "/b", "post", "A late goal won it.")),
        (item("Weekly notes", "/1", "1"), item("Weekly notes", "/2", "2", "We shipped search.")),
        (item("Status", "/", "1", "All is well."), item("Outage", "/", "2", "The API is down.")),
        (
            item("Letter 41", "/latest", "x"),
            item("Letter 42", "/latest", "x", "We shipped search."),
        ),
        (item("Widget server 2.0-beta", "/beta", "1"), item("Widget server 2.0", "/final", "2")),
    ],
)
async def test_a_new_story_is_posted_though_it_resembles_the_last(bot, site, before, after):
    found = await cards_over_two_polls(bot, site, [before], [after])
    assert found == ([before["title"]], [after["title"]])
    both = await bot.run(f"digest {site.serve('/both', rss([after, before]))}", channel="other")
    assert len(both["cards"]) == 2


async def test_three_items_with_one_guid_are_three_items_and_then_none(bot, site):
    three = [item(title, f"/{title}", "post") for title in ("Apples", "Boats", "Clouds")]
    first, second = await cards_over_two_polls(bot, site, three, three[::-1])

    assert (sorted(first), second) == (["Apples", "Boats", "Clouds"], [])
    assert (await bot.run("sources"))["sources"][0]["items"] == 3


async def test_items_with_no_date_or_a_future_one_are_dated_when_first_seen(bot, site):
    start = datetime.now(UTC)
    odd = [
        {**item("Empty date", "/1", description="One."), "pubDate": ""},
        item("No date", "/2", description="Two."),
        {**item("Future date", "/3", description="Three."), "pubDate": start + timedelta(days=900)},
    ]
    await bot.run(f"follow {site.serve('/feed', rss(odd))}")
    site.serve("/feed", rss([*odd, item("Really new", "/4")]))
    cards = (await bot.run("digest"))["cards"]

    assert [len(cards), cards[0]["title"]] == [4, "Really new"]
    for card in cards:
        assert start <= datetime.fromisoformat(card["published"]) <= datetime.now(UTC)
    assert titles(await bot.run("digest")) == []


async def test_one_story_from_several_sources_is_one_card_that_lists_them(bot, site):
    title = "Central bank raises interest rates again"
    tellings = {
        "Wire": item(title, "https://www.wire.example/rates/?utm_source=rss"),
        "Links": item("Rates are up", "http://wire.example/rates#comments", description=""),
        "Copy": item(
            f"{title} - Copy Daily", "https://copy.example/9", description=f"{BODY} More."
        ),
    }
    feeds = [site.serve(f"/{name}", rss([each], title=name)) for name, each in tellings.items()]

    (card,) = (await bot.run(["digest", *feeds]))["cards"]
    assert {source["name"] for source in card["sources"]} == set(tellings)


async def test_a_story_is_not_told_again_by_a_source_followed_later(bot, site):
    title = "Central bank raises interest rates again"
    first = site.serve("/first", rss([item(title, "/rates")]))
    await bot.run(f"digest {first}")
    await bot.run(f"unfollow {first}")
    copy = site.serve("/copy", rss([item(title, "https://copy.example/9", description="Short.")]))

    assert titles(await bot.run(f"digest {first} {copy}")) == []
    assert (await bot.run("why https://copy.example/9"))["status"] == "duplicate"


async def test_releases_with_the_same_notes_in_two_sources_stay_apart(bot, site):
    one = site.serve("/one", rss([item("Widget server release 2.3.1", "/a")]))
    other = site.serve("/other", rss([item("Widget server release 2.3.2", "/b")]))
    assert len(titles(await bot.run(f"digest {one} {other}"))) == 2


async def test_a_hostile_title_stays_text_and_a_script_link_is_dropped(bot, site):
    title = "Patch now @everyone <!channel> <@&42>"
    feed = site.serve("/feed", rss([{"title": title, "link": "javascript:alert(1)"}]))
    (card,) = (await bot.run(f"digest {feed}"))["cards"]
    assert (card["title"], card["url"]) == (title, None)


def test_addresses_of_different_pages_stay_different():
    pages = ["/a?id=1", "/a?id=2", "/A", "/a", "/a?source=code", ":8080/a", "/a?from=2020"]
    pages += ["/#/posts/1", "/#/posts/2"]
    assert len({canonical(f"https://x.example{page}") for page in pages}) == len(pages)


@pytest.mark.parametrize("link", ["/show", None], ids=["one page for all", "no links"])
async def test_episodes_under_one_blurb_are_separate_stories(bot, site, link):
    tides, bees, maps = (item(title, link, title) for title in ("Tides", "Bees", "Maps"))
    first, second = await cards_over_two_polls(bot, site, [bees, tides], [maps, bees])
    assert (sorted(first), second) == (["Bees", "Tides"], ["Maps"])


async def test_under_one_blurb_a_mended_typo_is_no_news_but_another_day_is(bot, site):
    def briefings(*days):
        return [item(f"The morning briefing for {day}", f"/{day}", day) for day in days]

    before, after = briefings("Sunday", "Satruday"), briefings("Monday", "Saturday")
    _, second = await cards_over_two_polls(bot, site, before, after)
    assert second == ["The morning briefing for Monday"]


async def test_posts_without_titles_that_reuse_both_ids_are_separate_stories(bot, site):
    before, after = (item(None, "/now", "now", text) for text in ("Rain at last.", "We shipped."))
    found = await cards_over_two_polls(bot, site, [before], [after])
    assert found == (["Rain at last."], ["We shipped."])


async def test_a_vote_by_any_sources_address_lands_on_the_posted_card(bot, site):
    title = "Central bank raises interest rates again"
    links = ["https://wire.example/rates", "https://copy.example/9"]
    feeds = [site.serve(f"/{at}", rss([item(title, link)])) for at, link in enumerate(links)]
    (card,) = (await bot.run(["digest", *feeds]))["cards"]

    assert [(await bot.run(["save", link]))["card"] for link in links] == [card["id"]] * 2


OUTAGE = "<p>Investigating: uploads fail for some customers in the Frankfurt region.</p>"
RESOLVED = "<p>Resolved: files were lost.</p>"


async def digest_of_status(bot, site, description):
    url = site.serve("/status", rss([item("Upload outage", "/i/7", "7", description)]))
    await bot.run(f"follow {url}")
    return await bot.run("digest")


@pytest.mark.parametrize("later", [RESOLVED + OUTAGE, OUTAGE + RESOLVED, RESOLVED])
async def test_an_entry_that_gains_news_gets_one_more_card_and_a_mended_typo_none(bot, site, later):
    assert titles(await digest_of_status(bot, site, OUTAGE)) == ["Upload outage"]
    mended = OUTAGE.replace("fail for some customers", "fial for soem custmoers")
    assert titles(await digest_of_status(bot, site, mended)) == []

    (card,) = (await digest_of_status(bot, site, later))["cards"]

    assert "Resolved: files were lost." in str(card)
    assert titles(await digest_of_status(bot, site, later.replace("files", "flies"))) == []


@pytest.mark.parametrize(
    ("word", "other"),
    [("Investigating", "Resolved"), ("some", "all"), ("fail", "no longer fail"), ("fail", "work")],
)
async def test_a_status_that_changes_one_word_of_substance_gets_a_card(bot, site, word, other):
    await digest_of_status(bot, site, OUTAGE)

    (card,) = (await digest_of_status(bot, site, OUTAGE.replace(word, other)))["cards"]

    assert other in card["summary"]
    assert titles(await bot.run("digest")) == []


async def test_news_that_comes_before_the_first_card_makes_one_card_and_keeps_its_blocks(bot, site):
    url = site.serve("/status", rss([item("Upload outage", "/i/7", "7", OUTAGE)]))
    await bot.run(f"follow {url}")

    digest = await digest_of_status(bot, site, f"{OUTAGE}<ul><li>Some files were lost</li></ul>")

    assert titles(digest) == ["Upload outage"]
    async with bot.database.connection() as db:
        newest = await one(db, "SELECT max(id) AS id FROM items")
        lead_in, point = (await blocks_of(db, [newest["id"]]))[newest["id"]]
    assert (point.kind, point.parents) == ("item", (lead_in.text,))
