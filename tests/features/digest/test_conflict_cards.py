import pytest

from tests.features.digest.test_card_writing import draft
from tests.features.research.world import MEMORY, QUESTION, Researcher, Web, step_of
from tests.knowledge.documents.looking import tables_holding
from tests.standins.model import Fault, ModelServer, prompt_of
from tests.standins.relating import relating
from tests.standins.web import rss
from tests.stories.conftest import team_on

OURS = "Kestrel Cloud keeps audit logs for 180 days in Zanzibar."
THEIRS = "Kestrel Cloud keeps audit logs for 270 days."


def feed_saying(site, *stories):
    entries = [{"title": title, "description": text, "guid": title} for title, text in stories]
    return site.serve("/feed", rss(entries))


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_a_conflict_is_shown_verified_drafted_and_withdrawn(
    platform, database_url, tmp_path, site
):
    async with team_on(platform, database_url, tmp_path) as team:
        await team.add("ben", "member")
        await team.mention("ana", "docs add", files={"runbook.md": OURS.encode()})
        stories = ("Kestrel Cloud audit logs", THEIRS), ("Retention", THEIRS.replace("270", "30"))
        posts = await team.command("ana", f"digest {feed_saying(site, *stories)}")
        card, other = posts.cards.one("270"), posts.cards.one("30 days")
        assert "2 possible conflicts" in posts[0].text
        assert "says 180 days; this item says 270 days" in card.text
        assert "Zanzibar" in card.text
        assert card.buttons[:4] == ["Save", "Ignore", "Draft an update", "Discuss"]
        assert card.post.menu == ["Research", "Details", "Verify", "Not a conflict"]

        assert "270 days" in (await team.press("ben", card, "Verify")).one("Zanzibar").text
        drafted = await team.press("ben", card, "Draft an update")
        assert drafted.one("270 days in Zanzibar").is_under(card)
        assert [b"**270**" in file for seen in drafted for file in seen.files.values()] == [True]
        assert "Only a manager" in (await team.press("ben", other, "Not a conflict")).text
        await team.press("ana", other, "Not a conflict")
        assert "marked as not a conflict" in other.text and "Zanzibar" not in other.text
        assert "Draft an update" not in other.buttons
        await team.press("ben", card, "Save")
        assert "Zanzibar" in card.text

        await team.command("ana", "docs remove runbook.md")

        assert "Saved by ben" in card.text and "180" not in card.text
        assert "Zanzibar" not in team.messages.text
        assert await tables_holding(team.bot, "Zanzibar") == set()


async def test_research_on_a_conflict_keeps_our_sentence_from_the_web_and_its_report_counts(
    database_url, tmp_path, site
):
    web, researcher = Web(site), Researcher()
    researcher.steps |= {
        "pairs": relating(("180 days", "270 days")),
        "summary": draft(summary="", why="", next=""),
    }
    async with ModelServer(otherwise=researcher) as model:
        settings = {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "small"}
        async with team_on(
            "slack", database_url, tmp_path, SEARXNG_URL=site.url(), **settings
        ) as team:
            await team.mention("ana", "docs add", files={"runbook.md": OURS.encode()})
            feed = feed_saying(site, (QUESTION, THEIRS), ("Roses", "Prune them in March."))
            card = (await team.command("ana", f"digest {feed}")).cards[0]
            assert "Conflict" in card.text and "Possible" not in card.text
            assert [step_of(body) for body in model.requests].count("pairs") == 1

            await team.press("ana", card, "Draft an update")
            await team.press("ana", card, "Research")
            writers = [body for body in model.requests if step_of(body) in ("aspects", "gaps")]
            sent = " ".join([*map(prompt_of, writers), *web.queries])
            assert writers and web.queries
            assert "Zanzibar" not in sent and "180 days" not in sent

            researcher.steps["pairs"] = Fault(401)
            feed_saying(site, ("Kestrel board memory", MEMORY.replace("8", "16")))
            posts = await team.command("ana", "digest")
            later = posts.cards.one("Possible conflict")
            assert MEMORY in later.text and "The report" in later.text
            assert "figures alone where the model failed" in posts.text

            await team.press("ana", later, "Draft an update")
            update = (await team.bot.run("artifacts update", channel=team.key))["artifacts"][0]
            reading = f"artifacts get {update['id']}"
            assert "8 GB" in (await team.bot.run(reading, channel=team.key))["markdown"]

            report = (await team.bot.run("artifacts report", channel=team.key))["artifacts"][-1]
            await team.command("ana", f"artifacts delete {report['id']}")

            assert "8 GB" not in later.text and "16 GB" in later.text
            left = (await team.bot.run(reading, channel=team.key))["markdown"]
            assert "8 GB" not in left and "16 GB" in left
