import asyncio
from datetime import UTC, datetime, timedelta

from tests.news import DATABASES, FOOTBALL, GARDENS, items, link_of, titles
from tests.standins.web import rss

EVERYTHING = items(GARDENS, FOOTBALL, DATABASES)


async def test_a_first_digest_leads_with_the_focus_and_keeps_a_place_for_something_else(bot, site):
    feed = site.serve("/feed", rss(EVERYTHING))
    cards = (await bot.run(f"digest {feed} --focus 'Postgres database performance'"))["cards"]

    assert len(cards) == 5
    assert all(card["title"] in DATABASES for card in cards[:4])
    assert cards[4]["kind"] in ("adjacent", "distant")
    for card in cards:
        text = {**DATABASES, **GARDENS, **FOOTBALL}[card["title"]]
        assert card["url"] == link_of(card["title"])
        assert card["standing"] == "new"
        assert all(card[field] for field in ("id", "summary", "citations"))
        assert all(c["quote"] in f"{card['title']} {text}" for c in card["citations"])


async def test_later_digests_take_only_what_is_new_since_the_last(bot, site):
    feed = site.serve("/feed", rss(items(DATABASES)))
    assert len(titles(await bot.run(f"digest {feed} --size 2"))) == 2
    assert titles(await bot.run("digest")) == []
    assert site.visits[-1].status == 304

    site.serve("/feed", rss(items(FOOTBALL, DATABASES)))
    assert set(titles(await bot.run("digest"))) == set(FOOTBALL)


async def test_a_first_digest_takes_what_the_feed_holds_now_whatever_the_dates(bot, site):
    feed = site.serve("/feed", rss(items(FOOTBALL)))
    await bot.run(f"follow {feed}", channel="early")
    old = [{**item, "pubDate": datetime(2004, 5, 1, tzinfo=UTC)} for item in items(GARDENS)]
    site.serve("/feed", rss(old))

    assert set(titles(await bot.run(f"digest {feed}"))) == set(GARDENS)


async def test_a_preview_marks_nothing_and_its_ids_work(bot, site):
    feed = site.serve("/feed", rss(EVERYTHING))
    preview = await bot.run(f"digest {feed} --preview --size 1000 --focus gardening")
    assert len(preview["cards"]) == len(EVERYTHING)
    assert (await bot.run("focus"))["focus"] is None

    posted = await bot.run("digest --size 1000 --focus gardening")
    assert [card["id"] for card in posted["cards"]] == [card["id"] for card in preview["cards"]]


async def test_a_focus_given_to_a_digest_is_kept_only_where_there_was_none(bot, site):
    feed = site.serve("/feed", rss(EVERYTHING))
    await bot.run(f"digest {feed} --focus gardening")
    await bot.run("digest --focus football")
    assert (await bot.run("focus"))["focus"] == "gardening"


async def test_without_focus_or_votes_the_newest_comes_first_and_a_focus_is_asked_for(bot, site):
    now = datetime.now(UTC)
    dated = [
        {**item, "pubDate": now - timedelta(days=40 - at * 3)} for at, item in enumerate(EVERYTHING)
    ]
    result = await bot.run(f"digest {site.serve('/feed', rss(dated))}")

    assert titles(result)[0] == dated[-1]["title"]
    assert any("no focus" in note for note in result["notes"])


async def test_more_goes_on_down_the_same_digest_until_it_is_used_up(bot, site):
    seen = titles(await bot.run(f"digest {site.serve('/feed', rss(EVERYTHING))} --focus databases"))
    for expected in (5, 2, 0):
        page = titles(await bot.run("more"))
        assert len(page) == expected
        seen += page
    assert sorted(seen) == sorted(item["title"] for item in EVERYTHING)


async def test_every_item_of_an_always_source_is_posted_on_top_of_the_size(bot, site):
    await bot.run(f"follow {site.serve('/alerts', rss(items(GARDENS)))} --always")
    await bot.run(f"follow {site.url('/alerts')}")
    await bot.run("mute roses")
    found = titles(await bot.run(f"digest {site.serve('/feed', rss(items(DATABASES)))} --size 1"))

    assert set(found[:4]) == set(GARDENS)
    assert len(found) == 5


async def test_muted_words_and_domains_stay_out_and_why_says_so(bot, site):
    feed = rss(items(GARDENS) + items(FOOTBALL, host="blog.spam.example"))
    for word in ("Tomato", "https://www.spam.example/", "pos"):  # "pos" is only part of "compost".
        await bot.run(["mute", word])
    found = titles(await bot.run(f"digest {site.serve('/feed', feed)} --preview"))

    assert set(found) == set(GARDENS) - {"Tomatoes that thrive on a balcony"}
    why = await bot.run(f"why {link_of('Tomatoes that thrive on a balcony')}")
    assert (why["status"], why["reasons"]) == ("muted", ["“tomato” is muted in this channel."])
    await bot.run("unmute spam.example")
    assert set(FOOTBALL) <= set(titles(await bot.run("digest")))


async def test_why_explains_cards_and_what_was_left_out(bot, site):
    feed = site.serve("/feed", rss(items(DATABASES, FOOTBALL)))
    (card,) = (await bot.run(f"digest {feed} --focus Postgres --size 1"))["cards"]
    site.serve("/feed", rss(items(GARDENS)))
    await bot.run(f"follow {feed}")

    shown = await bot.run(f"why {card['id']}")
    assert shown["status"] == "posted"
    assert shown["reasons"][0] == "It ranked 1 of 8, against the channel's focus."
    outranked = await bot.run(f"why {link_of('Late goal settles the cup final')}?utm_source=x")
    assert outranked["status"] == "outranked"
    assert (await bot.run(f"why {link_of('Compost in a small garden')}"))["status"] == "waiting"


async def test_a_seed_is_offered_and_pulls_in_more_like_it(bot, site):
    await bot.run(["seed", "We want to grow roses and tomatoes in the office garden."])
    found = titles(await bot.run(f"digest {site.serve('/feed', rss(EVERYTHING))} --size 3"))

    assert "We want to grow roses and tomatoes in the office garden." in found
    assert len(set(found) & set(GARDENS)) == 2
    assert titles(await bot.run("digest", channel="other")) == []


async def test_a_seeded_link_is_read(bot, site):
    body = "<p>" + " ".join(DATABASES.values()) + "</p>"
    page = site.serve(
        "/post", f"<html><title>Notes on Postgres</title><article>{body}</article></html>"
    )
    await bot.run(f"seed {page}")

    (card,) = (await bot.run("digest"))["cards"]
    assert (card["title"], card["url"]) == ("Notes on Postgres", page)
    await bot.run("unfollow seeds")
    assert (await bot.run("sources"))["sources"] == []


async def test_two_digests_at_once_post_each_story_once(bot, site):
    await bot.run(f"follow {site.serve('/feed', rss(EVERYTHING))}")
    both = await asyncio.gather(bot.run("digest"), bot.run("digest"))
    assert sorted(len(titles(result)) for result in both) == [0, 5]


async def test_without_an_embedder_it_ranks_by_keywords_and_says_so(start_bot, site):
    for model, note in (("off", "is off"), ("/no/such/model", "keywords only")):
        bot = await start_bot(INSIGHTGAP_EMBEDDING_MODEL=model)
        feed = site.serve("/feed", rss(EVERYTHING))
        result = await bot.run(f"digest {feed} --focus football --preview")
        assert titles(result)[0] in FOOTBALL
        assert any(note in each for each in result["notes"])


async def test_a_channel_without_sources_gets_an_empty_digest_and_a_hint(bot):
    assert await bot.run("digest") == {"cards": [], "notes": []}
    assert "no sources yet" in await bot.read("digest")
