import asyncio
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from core.base.chat.channels import named_channel
from core.base.outside.exports import Bullets, Document, Heading, Paragraph, statement
from core.base.store.jobs import InlineJobs
from core.base.text.sentences import Excerpt, whole
from core.features.artifacts.artifacts import save_artifact
from core.features.artifacts.records import add_version, artifact_for, find
from core.features.watches.checks import Matcher
from core.features.watches.records import READ_NEWS
from tests.features.research.world import POWER, RIVAL_POWER
from tests.features.watches.world import CLAIM, LONGER, LONGEST, POLICY, changes, tick
from tests.knowledge.documents.looking import sql, tables_holding
from tests.standins.relating import relating
from tests.standins.web import Page, rss

REAL = "slack:T1:C1"


async def test_a_claim_with_no_evidence_hears_the_first_and_each_change_once(bot, world):
    await bot.run(f"follow {world.feed}")
    started = await bot.run(f"watch {CLAIM}")
    assert (started["verdict"], started["status"]) == ("not_found", "active")
    assert (await bot.run(f"watch {CLAIM.lower()}."))["id"] == started["id"]

    world.report("Osprey for admins", "Osprey keeps audit logs.")
    assert await changes(bot) == []
    world.report("Osprey in review", "Osprey keeps audit logs for 6 months.")
    assert await changes(bot) == ["“Osprey in review” seems to support the claim."]
    world.report("Osprey at work", POLICY)
    assert await changes(bot) == []

    world.report("Osprey 5 is out", LONGER)
    (alert,) = (await bot.run("watches check"))["alerts"]
    assert alert["changed"] == "“Osprey 5 is out” says 270 days, where the claim says 180 days."
    assert [each["quote"] for each in alert["citations"]] == [LONGER]

    world.report("A second outlet", "Osprey keeps its audit logs for 9 months.")
    world.web.publish("blog", "Notes on Osprey", f"{LONGER} That is good news for auditors.")
    await bot.run(["docs", "add", world.file("notes.md", "Osprey keeps audit logs 270 days.")])
    assert await changes(bot) == []

    world.report("Osprey 5 is out", LONGEST)  # An edit is news too.
    assert await changes(bot) == ["“Osprey 5 is out” says 365 days, where the claim says 180 days."]
    assert len((await bot.run(f"watches {started['id']}"))["history"]) == 3


async def test_a_source_that_is_followed_later_brings_its_news_but_not_its_past(bot, world):
    await bot.run(f"watch {CLAIM}")
    old = {"title": "Osprey 4", "description": LONGEST, "pubDate": datetime.now(UTC) - timedelta(3)}
    world.report("Osprey 5 is out", LONGER)
    await bot.run(f"follow {world.site.serve('/old', rss([old]))} {world.feed}")
    assert await changes(bot) == ["“Osprey 5 is out” says 270 days, where the claim says 180 days."]


async def test_a_search_finds_a_change_only_if_it_was_asked_for_and_the_web_is_on(bot, world):
    memory = await bot.run("remember Our Zanzibar contract costs 40,000 euros a year")
    await bot.run("watch the Zanzibar contract costs 40,000 euros")
    await bot.run(f"watch {CLAIM}")
    assert (await bot.run(f"watch {CLAIM} --web"))["searched"]
    await bot.run("watch Heron ships with 12 spare rotor blades")
    await bot.run(["docs", "add", world.file("h.md", "Heron ships with 12 spare rotor blades.")])
    world.web.publish("blog", "Notes on Osprey", f"{LONGER} That is good news for auditors.")

    await bot.run("web off")
    assert await changes(bot) == ["h.md seems to support the claim."] and not world.web.queries
    await bot.run("web on")
    world.web.down = True
    assert "The search failed" in (await bot.run("watches check"))["notes"][0]
    world.web.down = False
    assert len(await changes(bot)) == 1
    assert set(world.web.queries) == {CLAIM}

    await bot.run(f"forget {memory['id']}")
    assert len((await bot.run("watches"))["watches"]) == 2
    assert "watches" not in await tables_holding(bot, "Zanzibar")


async def test_a_cited_page_that_fails_or_is_reworded_has_not_changed(bot, world):
    del world.web.pages[world.site.url("/lab")]
    report = await bot.run("verify --web 'The Kestrel board draws 15 watts under load'")
    started = await bot.run(f"watch --report {report['artifact']}")
    assert POWER in [each["quote"] for each in started["citations"]]

    world.site.route("/datasheet", lambda visit: Page("Down", status=503))
    assert "could not be read" in " ".join((await bot.run("watches check"))["notes"])
    world.web.publish("datasheet", "Sign in", "Enter your name and your password to go on reading.")
    assert await changes(bot) == []
    world.web.publish("datasheet", "Kestrel datasheet", "Under load the Kestrel board draws 15 W.")
    assert await changes(bot) == []

    world.web.publish("datasheet", "Kestrel datasheet", "Its connector takes a laptop charger.")
    assert await changes(bot) == ["“Kestrel datasheet” no longer has the sentence that we cited."]
    assert await changes(bot) == []
    world.web.publish("datasheet", "Kestrel datasheet", RIVAL_POWER)
    assert await changes(bot) == ["“Kestrel datasheet” now says 25 watts, where it said 15 watts."]


async def test_new_versions_and_shared_documents_are_news_and_take_their_alerts_along(bot, world):
    await bot.run(["docs", "add", world.file("policy.md", POLICY)])
    await bot.run(f"watch {CLAIM}")
    await bot.run(["docs", "add", world.file("policy.md", f"{POLICY}\n\nIt is written in Go.")])
    assert await changes(bot) == []
    await bot.run(["docs", "add", world.file("policy.md", LONGER)])
    assert await changes(bot) == ["policy.md now says 270 days, where it said 180 days."]

    await bot.run(["docs", "add", world.file("plan.md", LONGEST)], channel="other")
    assert await changes(bot) == []
    await bot.run("docs share plan.md --to workspace", channel="other")
    assert await changes(bot) == ["plan.md says 365 days, where policy.md said 180 days."]
    assert "365" in await bot.read("brief")

    await bot.run("unshare plan.md", channel="other")
    assert not {"alerts", "answers", "citations"} & await tables_holding(bot, "365 days")
    assert (await bot.run("watches"))["watches"][0]["alerts"] == 1
    await bot.run("docs remove policy.md")
    await bot.run("docs remove plan.md", channel="other")
    assert await tables_holding(bot, "Osprey") == set()


@pytest.mark.parametrize(
    ("before", "after", "figures"),
    [
        (
            "We keep audit logs for 180 days.",
            "We keep audit logs for 30 days.",
            ("30 days", "180 days"),
        ),
        (
            "Our launch is on 3 March 2027.",
            "Our launch is on 9 March 2027.",
            ("9 March 2027", "3 March 2027"),
        ),
        ("We keep audit logs for 180 days.", "We keep debug logs for 30 days.", None),
    ],
)
async def test_we_means_the_team_in_its_documents_but_not_in_a_feed(
    bot, world, before, after, figures
):
    await bot.run(f"follow {world.feed}")
    await bot.run(["docs", "add", world.file("old.md", before)])
    await bot.run(f"watch {before}")
    world.report("How one shop does it", after)
    assert await changes(bot) == []

    await bot.run(["docs", "add", world.file("new.md", after)])

    told = ["new.md says {}, where old.md said {}.".format(*figures)] if figures else []
    assert await changes(bot) == told


async def test_a_watch_outlives_a_document_unless_nothing_else_is_left(bot, world):
    ours = "Our Kestrel in Zanzibar draws 15 watts under load."
    await bot.run(["docs", "add", world.file("pilot.md", ours)])
    await bot.run("watch Kestrel needs 15 watts when idle")
    await bot.run("research Kestrel watts under load")
    await bot.run("web off")
    await bot.run("research how many watts does our Kestrel draw under load?")
    watches = [await bot.run(f"watch --report {report}") for report in "12"]
    assert [each["searched"] for each in watches] == [True, False]
    await bot.run(["docs", "add", world.file("pilot.md", f"{ours} It is painted green.")])

    await bot.run("docs remove pilot.md")

    assert await tables_holding(bot, "Zanzibar") == set()
    assert [each["id"] for each in (await bot.run("watches"))["watches"]] == ["2", "1"]
    assert POWER in [each["quote"] for each in (await bot.run("watches 2"))["citations"]]
    await bot.run("artifacts delete 1")
    assert [each["id"] for each in (await bot.run("watches"))["watches"]] == ["1"]


async def test_pausing_ending_scope_and_bad_input(bot, world):
    await bot.run(f"follow {world.feed}")
    watch = (await bot.run(f"watch {CLAIM}"))["id"]
    assert (await bot.run(f"watches end {watch}", channel="other"))["error"]["code"] == "not_found"
    assert (await bot.run(f"watches pause {watch}"))["status"] == "paused"
    world.report("Osprey 5 is out", LONGER)
    assert await changes(bot) == []
    await bot.run(f"watches resume {watch}")
    assert len(await changes(bot, watch)) == 1
    await bot.run(f"watches end {watch}")
    assert (await bot.run("watches"))["watches"] == []
    refused = {
        "watch": "bad_usage",
        "watch how long are logs kept?": "no_claim",
        "watch --report 7": "not_found",
        "watches pause many": "not_found",
        "brief daily 9:00": "bad_schedule",
    }
    assert {line: (await bot.run(line))["error"]["code"] for line in refused} == refused
    assert "brief fridays" in (await bot.run("brief weekly"))["error"]["remedy"]


async def test_a_watch_that_is_resumed_hears_what_came_during_its_pause(bot, world):
    await bot.run(f"follow {world.feed}")
    await bot.run("watch Heron ships with 12 spare rotor blades")
    watch = (await bot.run(f"watch {CLAIM}"))["id"]
    await bot.run(f"watches pause {watch}")
    world.report("Osprey 5 is out", LONGER)
    world.report("Heron 2 is out", "Heron ships with 8 spare rotor blades.")
    await bot.run(["docs", "add", world.file("plan.md", LONGEST)])
    (heron,) = await changes(bot)

    await bot.run(f"watches resume {watch}")

    (osprey,) = await changes(bot)
    assert "Heron 2" in heron and "270 days" in osprey and "365 days" in osprey


async def test_a_watch_that_is_resumed_hears_what_was_edited_or_shared_meanwhile(bot, world):
    world.report("Osprey 5 is out", "It has a new logo.")
    await bot.run(f"follow {world.feed}")
    await bot.run(["docs", "add", world.file("plan.md", LONGEST)], channel="other")
    policy = world.file("policy.md", POLICY)
    await bot.run(["docs", "add", policy])
    watch = (await bot.run(f"watch {CLAIM}"))["id"]
    await bot.run(f"watches pause {watch}")
    world.report("Osprey 5 is out", LONGER)
    await bot.run("digest --preview")
    await bot.run("docs share plan.md --to workspace", channel="other")
    await bot.run(["docs", "add", world.file(policy.name, POLICY.replace("180", "90"))])
    await tick(bot)

    await bot.run(f"watches resume {watch}")

    (told,) = await changes(bot)
    assert "270 days" in told and "365 days" in told and "90 days" in told


async def test_a_quiet_day_costs_no_model_call_and_racing_jobs_tell_once(start_bot, world, model):
    bot = await start_bot(**world.settings, OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="small")
    await bot.run(f"follow {world.feed}", channel=REAL)
    await bot.run(["docs", "add", world.file("policy.md", POLICY)], channel=REAL)
    await bot.run(f"watch {CLAIM}", channel=REAL)
    model.requests.clear()
    world.report("Compost", "Kitchen scraps and dry leaves rot into rich soil in 180 days.")
    world.report("Osprey in review", POLICY)
    assert await changes(bot, channel=REAL) == [] and not model.requests

    item = "INSERT INTO items (source_id, title, text, marks, story_keys, published_at)"
    item += " SELECT source_id, %s, %s, '{}', '{}', now() FROM subscriptions"
    async with bot.database.transaction() as slow:
        await slow.execute(item, ["Osprey 5 is out", LONGER])
        async with bot.database.connection() as db:
            await db.execute(item, ["Tulips", "Plant them in October."])
        await tick(bot)  # It has now passed an item with a higher id.
    assert not model.requests

    (channel,) = await sql(bot, "SELECT channel_id FROM watches")
    read_news = bot.wired.router.jobs[READ_NEWS]
    await asyncio.gather(*(read_news(InlineJobs({}), **channel) for _ in range(3)))
    assert model.requests  # It refused them, so words and figures decided.
    assert len(await sql(bot, "SELECT id FROM outbox WHERE key LIKE 'alert:%'")) == 1


async def test_the_brief_has_the_gaps_of_a_report_in_the_askers_preferred_language(bot):
    gaps = (Heading("Was nicht zu finden war"), Bullets(((statement("Der Preis"),),)))
    report = Document(title="What does it cost?", blocks=(Heading("Antwort"), *gaps), language="de")
    async with bot.database.transaction() as db:
        channel = await named_channel(db, "local")
        number = await artifact_for(db, channel.id, "report", "local:operator", None)
        await add_version(db, channel.id, number, report, "local:operator", None)
    assert (await bot.run("brief"))["open_questions"][0]["text"] == "Der Preis (report 1)"


async def test_the_brief_has_the_weeks_saves_questions_and_ignored_sources(bot, world):
    assert "nothing to tell" in await bot.read("brief")
    world.report("Compost", "Kitchen scraps and dry leaves rot into rich soil.")
    world.report("Tulips", "Bulbs go into the ground in October.")
    for card in (await bot.run(f"digest {world.feed}"))["cards"]:
        await bot.run(f"ignore {card['id']}")
    await bot.run(["docs", "add", world.file("policy.md", POLICY)])
    await bot.run("ask who wrote Hamlet?")
    await bot.run("verify the moon is made of cheese")

    week = await bot.run("brief")
    assert [x["text"] for x in week["open_questions"]] == ["Not found: the moon is made of cheese"]
    assert [x["text"] for x in week["gaps"]] == ["who wrote Hamlet? (asked 1 time)"]
    assert week["ignored_sources"][0]["text"] == "Example feed: 3 cards ignored, none saved"

    await bot.run(f"save {card['id']}")
    shown = await bot.read("brief")
    assert card["title"] in shown and "ignored" not in shown and "What changed" not in shown


def test_among_many_like_watches_only_the_one_on_the_subject_is_matched():
    def said(name, days):
        return whole(Excerpt(source="s", text=f"{name} keeps audit logs for {days} days."))

    draw = random.Random(8)
    names = ["".join(draw.choices("bcdfghklmnprtvz", k=9)) for _ in range(1500)]
    matcher = Matcher({key: [said(name, 180)] for key, name in enumerate(names[:1000])})
    news = [said(name, 270) for name in names[995:]]

    assert matcher.near(news) == {995 + at: [news[at]] for at in range(5)}


async def test_a_model_sees_a_change_in_other_words_and_reads_a_page_once(start_bot, world, model):
    bot = await start_bot(**world.settings, OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="small")
    await bot.run("watch Osprey audit logs are free on every plan --web")
    news = "Osprey will bill for audit logs on every plan."
    world.web.publish("blog", "Notes on Osprey", f"{news} Customers were surprised to hear it.")
    model.script(relating(("are free", "will bill")))

    shown = await bot.read("watches check")

    assert "The evidence has changed" in shown and news in shown and "possible" not in shown
    assert await changes(bot) == [] and len(model.requests) == 1


async def test_a_watch_follows_its_report_to_a_new_version(bot, world):
    report = await bot.run("research Kestrel dollars")
    watch = await bot.run(f"watch --report {report['artifact']}")
    async with bot.database.transaction() as db:
        channel = await named_channel(db, "local")
        old = await find(db, channel.id, int(report["artifact"]))
        lead = Paragraph((statement("It is cheap."),), "lead")
        new = replace(old.document, blocks=(old.document.blocks[0], lead))
        await save_artifact(db, channel, new, kind="report", author=old.author, replaces=old.id)

    assert await changes(bot) == []
    assert (await bot.run(f"watches {watch['id']}"))["conclusion"] == "It is cheap."


async def test_a_long_table_is_matched_in_pieces_and_to_its_end(bot, world, monkeypatch):
    held, near = [], Matcher.near
    monkeypatch.setattr("core.features.watches.news._SENTENCES_AT_ONCE", 50)
    monkeypatch.setattr("core.features.watches.news._PASSAGES_AT_ONCE", 2)
    monkeypatch.setattr(Matcher, "near", lambda m, news: held.append(len(news)) or near(m, news))
    await bot.run(["docs", "add", world.file("policy.md", POLICY)])
    await bot.run(f"watch {CLAIM}")
    rows = "".join(f"| Seat {n} | Room {n % 7} |\n" for n in range(400))
    table = f"| What | Where |\n|---|---|\n{rows}\n{LONGER}"

    await bot.run(["docs", "add", world.file("seats.md", table)])

    assert await changes(bot) == ["seats.md says 270 days, where policy.md said 180 days."]
    assert max(held) <= 50
