import pytest

from tests.features.research.world import POWER, RIVAL_POWER
from tests.features.watches.world import CLAIM, LONGER, POLICY, after_a_tick
from tests.knowledge.documents.looking import tables_holding
from tests.stories.conftest import team_on


@pytest.fixture
async def office(request, database_url, tmp_path, world):
    async with team_on(request.param, database_url, tmp_path, **world.settings) as team:
        await team.add("ben", "member")
        await team.add("eve", "member")
        await team.add("mia", "manager")
        await team.command("ana", f"follow {world.feed}")
        yield team


@pytest.mark.parametrize("office", ["slack"], indirect=True)
async def test_a_watched_verdict_is_told_in_its_thread_and_ends_with_its_document(office, world):
    await office.mention("ana", "docs add", files={"policy.md": POLICY.encode()})
    verdict = (await office.command("ben", f"verify {CLAIM}")).offering("Watch")
    watching = (await office.press("ben", verdict, "Watch")).one("Watching")
    assert "Nothing is sent to a search engine" in watching.text
    assert "Only a manager" in (await office.press("eve", watching, "End watch")).text
    assert CLAIM in (await office.home("ben")).text

    world.report("Osprey 5 is out", LONGER)
    world.report("What is new in Osprey", "Osprey keeps audit logs for 9 months.")
    await office.command("ana", "digest")
    await after_a_tick(office)

    alert = office.messages.one("We concluded")
    assert alert.is_under(verdict) and POLICY in alert.text and LONGER in alert.text
    assert "says 270 days, where policy.md said 180 days" in alert.text
    assert "9 months" not in alert.text

    await office.press("ben", alert, "Research again")
    assert world.web.queries and not any("180" in query for query in world.web.queries)

    brief = (await office.command("ana", "brief")).one("What we learned")
    assert "270 days" in brief.text and "Saved" not in brief.text
    assert f"{CLAIM} · the evidence has changed since" in brief.text
    assert "may outdate 1 line in 1 document" in brief.text

    await office.command("ana", "docs remove policy.md")
    assert "watch has ended" in watching.text and "withdrawn" in alert.text
    assert "withdrawn" in brief.text
    assert "Nothing is watched" in (await office.command("ben", "watches")).text
    assert not {"watches", "alerts", "answers"} & await tables_holding(office.bot, "180 days")


@pytest.mark.parametrize("office", ["slack", "discord"], indirect=True)
async def test_a_watched_claim_shows_its_state_and_keeps_its_verdict(office):
    await office.mention("ana", "docs add", files={"policy.md": POLICY.encode()})
    watching = (await office.command("ben", f"watch {CLAIM}")).one("Watching")

    await office.press("ben", watching, "Pause")
    assert "Watching" not in watching.text and "was paused by ben" in watching.text
    assert list(watching.buttons) == ["Sources", "Wrong", "Resume", "End watch"]
    await office.press("ben", watching, "Resume")
    assert "Watching" in watching.text and "paused" not in watching.text.lower()
    await office.command("mia", "watches end 1")
    assert "No longer watching" in watching.text and "was ended by mia" in watching.text
    assert POLICY in watching.text and list(watching.buttons) == ["Sources", "Wrong"]

    await office.command("ana", "docs remove policy.md")
    assert not office.messages.containing("180 days")

    unproven = (await office.command("ben", f"watch {CLAIM}")).offering("Search daily")
    await office.press("ben", unproven, "End watch")
    assert "Search daily" not in unproven.buttons and "Search daily" not in unproven.text


@pytest.mark.parametrize("office", ["discord"], indirect=True)
async def test_the_daily_visit_finds_that_a_page_under_a_report_has_changed(office, world):
    del world.web.pages[world.site.url("/lab")]
    report = (await office.command("ben", "research Kestrel watts under load")).offering("Watch")
    await office.press("ben", report, "Watch")
    await office.command("ana", "brief fridays 16:00 UTC")
    world.web.publish("datasheet", "Kestrel datasheet", f"{RIVAL_POWER} It takes a laptop charger.")
    world.web.publish("blog", "A hungry board", f"{RIVAL_POWER} We measured it at the wall.")
    async with office.bot.database.connection() as db:
        await db.execute("DELETE FROM pages")  # As a day does to them.

    office.skip(days=7, minutes=1)
    await after_a_tick(office)
    await after_a_tick(office)

    alert = office.messages.one("We concluded")
    assert alert.is_under(report) and POWER in alert.text and RIVAL_POWER in alert.text
    assert "now says 25 watts, where it said 15 watts" in alert.text
    assert world.site.visits_to("/blog")
    brief = office.messages.one("What we learned")

    warning = (await office.command("ben", "forget me")).offering("Erase my words")
    await office.press("ben", warning, "Erase my words")
    assert "withdrawn" in brief.text
    assert not {"watches", "alerts"} & await tables_holding(office.bot, "Kestrel")


@pytest.mark.parametrize("office", ["slack"], indirect=True)
async def test_the_brief_marks_a_verdict_whose_document_has_changed_since(office):
    await office.mention("ana", "docs add", files={"policy.md": POLICY.encode()})
    await office.command("ben", f"verify {CLAIM}")
    assert "has changed" not in (await office.command("ana", "brief")).one(CLAIM).text

    await office.mention("ana", "docs add --replace", files={"policy.md": LONGER.encode()})
    await after_a_tick(office)

    assert f"{CLAIM} · the evidence has changed" in (await office.command("ana", "brief")).text
