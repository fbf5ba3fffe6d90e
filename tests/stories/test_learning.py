from tests.courses import PAGES, publish, queries
from tests.standins.routing import command, routing

CASCADES = (
    "Cascading replication lets one standby feed further standbys. That spares the bandwidth of the"
    " primary across regions. Timelines must be followed after a promotion upstream."
)


async def roadmap_by(team, who, site):
    publish(site)
    await team.restart(SEARXNG_URL=site.url())
    return (await team.command(who, "roadmap replication --web")).offering("Done 1")


def chart_in(posts):
    (chart,) = (seen.files["progress.png"] for seen in posts if seen.files)
    return chart


async def test_a_roadmap_is_ticked_off_charted_and_diagnosed(team, site):
    roadmap = await roadmap_by(team, "ana", site)
    assert "An introduction to replication" in roadmap.text and not roadmap.private_to

    ticked = (await team.press("ana", roadmap, "Done 1")).one("█░░░░░ 1 of 6 steps")
    assert "2 of 6" in (await team.press("ana", ticked, "Done 2")).text
    assert "2 of 6" in (await team.press("ana", roadmap, "Done 2")).text
    assert "1 of 6" in (await team.press("ana", ticked, "Undo 1")).text

    diagnosis = await team.command("ana", "progress")
    assert "Rests on roadmap 1, step 1" in diagnosis.text and not diagnosis.public
    assert chart_in(diagnosis).startswith(b"\x89PNG")


async def test_ticks_are_each_persons_own_and_outlive_a_new_plan(crowd, site):
    roadmap = await roadmap_by(crowd, "mia", site)
    assert (await crowd.press("ben", roadmap, "Done 6")).one("1 of 6").private_to == "ben"
    before = (await crowd.press("mia", roadmap, "My progress")).one("0 of 6")
    refused = await crowd.fill_in("ben", roadmap, "Re-plan", wish="less")
    assert "Only a manager" in refused.text

    publish(site, PAGES | {"Cascades": CASCADES})
    await crowd.fill_in("mia", roadmap, "Re-plan", wish="cascading")

    assert "1. Failover" in roadmap.text and "Cascades" in roadmap.text
    assert "1 of 7" in (await crowd.command("ben", "roadmaps open 1")).text
    assert "no longer part" in (await crowd.press("mia", before, "Done 2")).text

    assert "Only a manager" in (await crowd.press("ben", roadmap, "Delete")).text
    sure = (await crowd.press("mia", roadmap, "Delete")).one()
    await crowd.press("mia", sure, "Delete for good")
    assert roadmap.text == "This roadmap was deleted." and not roadmap.buttons


async def test_plain_words_make_a_roadmap_and_a_diagnosis_that_only_the_asker_sees(
    crowd, site, routing_only
):
    publish(site)
    wish = "Please make me a roadmap for replication."
    meant = {wish: command("roadmap replication"), "how am I doing?": command("progress")}
    routing_only.router = routing(meant)
    await crowd.restart(SEARXNG_URL=site.url(), **routing_only.settings)

    made = await crowd.mention("ben", wish)
    offer = made.offering("Plan from the web")
    assert "sends “replication” to a search engine" in offer.text and not queries(site)
    made = await crowd.press("ben", offer, "Plan from the web")
    await crowd.press("ben", made.offering("Done 1"), "Done 1")
    diagnosis = await crowd.mention("ben", "how am I doing?")

    assert diagnosis.one("1 of 6 steps").private_to == "ben" and chart_in(diagnosis)
    assert "1 of 6" not in crowd.messages.public.text
    assert "how am I doing" not in (await crowd.command("ben", "profile")).text
