from dataclasses import replace

import pytest

from core.base.chat.channels import named_channel
from core.base.outside.exports import Cited, Document, Paragraph, Source, statement
from core.base.store.database import rows
from core.base.store.jobs import InlineJobs
from core.features.artifacts.artifacts import save_artifact
from core.features.digest import standing
from core.features.digest.edition import compose
from core.features.digest.schedules import sweep_schedules
from tests.knowledge.documents.looking import tables_holding
from tests.news import DATABASES, GARDENS
from tests.standins.web import rss

OURS = "Kestrel Cloud keeps audit logs for 180 days in Zanzibar."
THEIRS = "Kestrel Cloud keeps audit logs for 270 days."
FOCUS = "--focus 'Postgres database performance'"


def news(title, text, link=None):
    return {"title": title, "description": text, "guid": title, **({"link": link} if link else {})}


def others():
    return [news(title, text) for title, text in (DATABASES | GARDENS).items()]


def by_title(result):
    return {card["title"]: card for card in result["cards"]}


async def add(bot, text, name="runbook.md", channel="local"):
    result = await bot.run(["docs", "add", "--name", name, "--text", text], channel=channel)
    assert "error" not in result


@pytest.fixture
async def bot(start_bot):
    return await start_bot(INSIGHTGAP_EMBEDDING_MODEL="off")


@pytest.fixture
def feed(site):
    return site.serve("/feed", rss([*others(), news("Kestrel Cloud audit logs", THEIRS)]))


async def test_a_conflict_far_from_the_focus_leads_and_what_is_known_sinks(bot, site, monkeypatch):
    monkeypatch.setattr("core.features.digest.edition._RUNNERS_UP", 2)
    feed = site.serve("/feed", rss([*others(), news("Kestrel Cloud audit logs", THEIRS)]))
    before = (await bot.run(f"digest {feed} {FOCUS} --preview --size 3"))["cards"]
    best = before[0]
    assert [card["standing"] for card in before] == ["new"] * 3
    await add(bot, f"# Retention\n\n{OURS}")
    await add(bot, f"# {best['title']}\n\n{DATABASES[best['title']]}", "notes.md")

    everything = await bot.run(f"digest {FOCUS} --preview --size 1000")
    known = by_title(everything)[best["title"]]
    assert len(everything["cards"]) == len(others()) + 1
    assert known["standing"] == "known" and known["score"] < before[1]["score"]
    assert known["gap"].startswith("Already known: notes.md")

    conflict, *rest = (await bot.run(f"digest {FOCUS} --size 3"))["cards"]
    assert [card["standing"] for card in (conflict, *rest)] == ["conflicts", "new", "new"]
    assert all(conflict["score"] > card["score"] for card in rest)
    assert conflict["gap"] == (
        "Possible conflict: runbook.md (Retention) says 180 days; this item says 270 days."
    )
    assert {OURS, THEIRS} <= {citation["quote"] for citation in conflict["citations"]}
    assert "That put it at the top." in await bot.read(f"why {conflict['id']}")
    assert all(card["standing"] for card in (await bot.run("more"))["cards"])


async def test_a_teasers_article_is_read_if_the_channel_has_documents_and_the_web(
    bot, site, monkeypatch
):
    monkeypatch.setattr(standing, "DEADLINE_SECONDS", 60)
    filler = "".join(
        f"<p>{text} Readers asked about it at length.</p>" for text in GARDENS.values()
    )
    page = f"<html><body><article><h1>Changes</h1>{filler}<p>{THEIRS}</p></article></body></html>"
    link = site.serve("/changes", page)
    teasers = [news("Changes in March", "Read on…", link), news("Gone", "", site.url("/gone"))]
    await bot.run(f"digest {site.serve('/feed', rss(teasers))} --preview")
    await add(bot, OURS)
    await bot.run("web off")
    assert "The web is off" in await bot.read("digest --preview")
    assert {visit.path for visit in site.visits} == {"/feed"}

    await bot.run("web on")
    result = await bot.run("digest")

    assert [card["standing"] for card in result["cards"]] == ["conflicts", "new"]
    assert {"source": link, "quote": THEIRS}.items() <= result["cards"][0]["citations"][-2].items()
    assert any("For 1 item I compared the teaser" in note for note in result["notes"])


@pytest.mark.parametrize("followed", ["/CHANGELOG.md", "/feed"])
async def test_a_short_release_is_not_blamed_for_the_rest_of_its_page(bot, site, followed):
    releases = {"2.1.1": "Fixed a typo in the installer.", "2.1.0": THEIRS}
    sections = "".join(f"## {version}\n\n{text}\n\n" for version, text in releases.items())
    page = site.serve("/CHANGELOG.md", f"# Changelog\n\n{sections}")
    site.serve("/feed", rss([news(v, text, f"{page}#{v}") for v, text in releases.items()]))
    await add(bot, OURS)

    result = await bot.run(f"digest {site.url(followed)}")

    assert {card["title"][-5:]: card["standing"] for card in result["cards"]} == {
        "2.1.0": "conflicts",
        "2.1.1": "new",
    }
    assert [visit.path for visit in site.visits] == [followed]


async def test_a_mark_that_a_feed_hangs_on_every_link_leaves_its_articles_read(bot, site):
    links = [site.serve(path, f"<p>{THEIRS}</p>") for path in ("/march", "/april")]
    teasers = [news(link[-5:], "Read on…", f"{link}#from-the-feed") for link in links]
    await add(bot, OURS)

    await bot.run(f"digest {site.serve('/feed', rss(teasers))}")

    assert {visit.path for visit in site.visits} == {"/feed", "/march", "/april"}


async def test_differing_from_an_earlier_card_is_an_update_and_a_preview_is_no_card(bot, site):
    first = news("Kestrel Cloud audit logs", THEIRS.replace("270", "180"))
    await bot.run(f"digest {site.serve('/feed', rss([first]))} --preview")
    assert (await bot.run("digest"))["cards"][0]["standing"] == "new"

    feed = site.serve("/feed", rss([first, news("Audit logs at Kestrel Cloud change", THEIRS)]))
    (card,) = (await bot.run("digest"))["cards"]

    assert card["standing"] == "updates"
    assert "the earlier card “Kestrel Cloud audit logs” says 180 days" in card["gap"]
    elsewhere = await bot.run(f"digest {feed}", channel="sales")
    assert {card["standing"] for card in elsewhere["cards"]} == {"new"}


async def test_a_repeat_of_an_earlier_card_gives_way_to_a_runner_up_that_is_compared_too(bot, site):
    first = news("Kestrel Cloud audit logs", THEIRS)
    await bot.run(f"digest {site.serve('/feed', rss([first]))}")
    site.serve("/feed", rss([first, news("Audit logs at Kestrel Cloud", THEIRS), *others()]))

    result = await bot.run("digest --focus 'Kestrel Cloud audit logs, Postgres' --size 1")

    (card,) = result["cards"]
    assert card["title"] in DATABASES and card["standing"] == "new"
    (repeat,) = [each for each in (await bot.run("more"))["cards"] if "Kestrel" in each["title"]]
    assert repeat["standing"] == "known"


async def test_a_dismissed_conflict_is_not_raised_again_but_another_figure_is(bot, site, feed):
    await add(bot, OURS)
    card = (await bot.run(f"digest {feed} --size 1"))["cards"][0]
    assert (await bot.run(f"conflict dismiss {card['id']}", channel="sales"))["error"]
    await bot.run(f"conflict dismiss {card['id']}")
    assert (await bot.run(f"why {card['id']}"))["standing"] == "new"
    assert (await bot.run(f"conflict draft {card['id']}"))["error"]["code"] == "no_conflict"

    again = news("Kestrel Cloud and audit logs", THEIRS.replace("keeps", "now keeps"))
    other = news("Audit logs at Kestrel Cloud", THEIRS.replace("270", "30"))
    site.serve("/feed", rss([again, other]))
    cards = by_title(await bot.run("digest"))

    assert cards[again["title"]]["standing"] != "conflicts"
    assert cards[other["title"]]["standing"] == "conflicts"


@pytest.mark.parametrize("kind", ["document", "memory"])
async def test_what_is_shared_counts_until_it_is_taken_back(bot, feed, kind):
    async def card_in(channel, options=""):
        return (await bot.run(f"digest {feed} --size 1 {options}", channel=channel))["cards"][0]

    if kind == "document":
        name, remove = "runbook.md", "docs remove"
        await bot.run(["docs", "add", "--name", name, "--share", "sales", "--text", OURS])
    else:
        name, remove = (await bot.run(["remember", OURS, "--share", "sales"]))["id"], "forget"
    assert (await card_in("legal"))["standing"] == "new"
    cards = {channel: await card_in(channel) for channel in ("local", "sales")}
    for channel, card in cards.items():
        draft = await bot.run(f"conflict draft {card['id']}", channel=channel)
        assert (draft["before"], draft["after"]) == (OURS, OURS.replace("180", "270"))
        assert "for **270** days" in draft["draft"] and THEIRS in draft["draft"]
        repeated = await bot.run(f"conflict draft {card['id']}", channel=channel)
        assert repeated["artifact"] == draft["artifact"]

    await bot.run(f"unshare {name}")
    assert "Zanzibar" in await bot.read(f"why {cards['local']['id']}")
    assert "Zanzibar" not in await bot.read(f"why {cards['sales']['id']}", channel="sales")
    assert not (await bot.run("artifacts Zanzibar", channel="sales"))["artifacts"]

    await bot.run(f"{remove} {name}")
    assert await tables_holding(bot, "Zanzibar") == set()
    assert await tables_holding(bot, "180 days") == set()


async def test_an_article_that_never_comes_costs_no_card(bot, site, monkeypatch):
    monkeypatch.setattr(standing, "DEADLINE_SECONDS", 0.05)
    link = site.serve("/slow", "<p>Late.</p>", delay_seconds=1)
    await add(bot, OURS)
    feed = site.serve("/feed", rss([news("Kestrel Cloud audit logs", THEIRS, link)]))

    result = await bot.run(f"digest {feed}")

    assert result["cards"][0]["standing"] == "conflicts"
    assert any("I waited" in note for note in result["notes"])


async def test_a_document_removed_while_cards_are_written_is_not_quoted(bot, feed, monkeypatch):
    async def after_a_removal(*arguments, **options):
        await bot.run("docs remove runbook.md")
        return await compose(*arguments, **options)

    monkeypatch.setattr("core.features.digest.edition.compose", after_a_removal)
    await add(bot, OURS)

    assert (await bot.run(f"digest {feed}"))["cards"][0]["standing"] is None
    assert await tables_holding(bot, "Zanzibar") == set()


async def test_vectors_find_a_passage_whose_words_are_too_common(start_bot, feed, monkeypatch):
    monkeypatch.setattr("core.knowledge.search.postings._MOST_HOLDERS", 0)
    bot = await start_bot()
    for number, text in enumerate([*GARDENS.values(), OURS]):
        await add(bot, text, f"{number}.md")

    assert (await bot.run(f"digest {feed} --size 20"))["cards"][0]["standing"] == "conflicts"


async def test_a_scheduled_digest_shows_a_conflict_until_its_author_is_forgotten(bot, feed):
    async def posted():
        async with bot.database.connection() as db:
            return str(await rows(db, "SELECT message FROM outbox"))

    await bot.run(["remember", OURS])
    await bot.run(f"follow {feed}")
    await bot.run("schedule daily 9:00")
    jobs = InlineJobs(bot.wired.router.jobs)
    async with bot.database.transaction() as db:
        await db.execute("UPDATE schedules SET next_at = now() - interval '1 minute'")
        await sweep_schedules(bot.wired, db, jobs, await named_channel(db, "local"))
    await jobs.finish()
    assert "1 possible conflict" in await posted() and OURS in await posted()

    await bot.read("forget me")

    assert THEIRS in await posted()
    assert await tables_holding(bot, "Zanzibar") == set()


async def test_a_report_that_goes_with_its_author_leaves_cards_and_drafts(bot, feed):
    source = Source(name="https://kestrel.example/", quotes=(Cited(1, OURS),))
    report = Document(
        title="Logs", blocks=(Paragraph((statement(OURS, cites=[1]),)),), sources=(source,)
    )
    author = bot.wired.operator
    async with bot.database.connection() as db:
        channel = await named_channel(db, "local")
        await save_artifact(db, channel, report, kind="report", author=author.key)
    bot.wired.operator = replace(author, key="local:ben")
    card = (await bot.run(f"digest {feed}"))["cards"][0]
    draft = await bot.run(f"conflict draft {card['id']}")
    assert "Zanzibar" in draft["draft"]

    bot.wired.operator = author
    await bot.read("forget me")

    assert THEIRS in (await bot.run(f"artifacts get {draft['artifact']}"))["markdown"]
    assert await tables_holding(bot, "Zanzibar") == set()
