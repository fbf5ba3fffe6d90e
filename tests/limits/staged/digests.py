from core.features.digest import holdings, ranking
from core.features.digest.candidates import MOST_IN_CHAT
from core.features.digest.edition import MOST_WRITTEN
from tests.features.digest.test_card_writing import draft
from tests.features.research.world import step_of
from tests.limits.news import OURS, THEIRS, made_up, unrelated
from tests.limits.staged.stock import report, save
from tests.standins.web import rss


async def test_cards_of_a_digest_in_chat(team, site):
    feed = site.serve("/feed", rss(unrelated(30)))
    past = await team.command("ana", f"digest {feed} --size {MOST_IN_CHAT + 1}")
    at = await team.command("ana", f"digest {feed} --size {MOST_IN_CHAT}")
    assert "at most 20 cards" in past.text and len(at.cards) == MOST_IN_CHAT

    alerts = site.serve("/alerts", rss(unrelated(MOST_IN_CHAT + 1)))
    await team.command("ana", f"follow {alerts} --always")
    assert [len((await team.command("ana", "digest")).cards) for _ in "12"] == [MOST_IN_CHAT, 1]


async def test_what_a_model_does_for_one_digest(bot, model, site):
    model.steps |= {"pairs": {"pairs": []}, "summary": draft()}
    await bot.read(["docs", "add", "--text", OURS])
    items = [
        {"title": made_up(6), "description": f"<p>{THEIRS.replace('270', str(n))}<p>{made_up(30)}."}
        for n in range(200, 201 + MOST_WRITTEN)
    ]
    result = await bot.run(f"digest {site.serve('/feed', rss(items))} --size 100")

    steps = list(map(step_of, model.requests))
    assert len(result["cards"]) == len(items)
    assert (steps.count("summary"), steps.count("pairs")) == (MOST_WRITTEN, 2)
    assert "after the first 25" in str(result["notes"])


async def test_votes_that_train(plain_bot, site):
    async def best():
        return (await plain_bot.run("digest --preview --size 1"))["cards"][0]["title"]

    liked = "Barn owls hunt voles in winter meadows"
    items = [{"title": liked}, *unrelated(ranking._MOST_EXAMPLES)]
    cards = (await plain_bot.run(f"digest {site.serve('/feed', rss(items))} --size 1000"))["cards"]
    *others, last = sorted(cards, key=lambda card: card["title"] != liked)
    for card in others:
        await plain_bot.read(["save", card["id"]])
    alike = "Why meadows suit hunting owls"
    site.serve("/feed", rss([*unrelated(20), {"title": alike}]))

    assert await best() == alike
    await plain_bot.read(["save", last["id"]])
    assert await best() != alike


async def test_reports_that_an_item_is_compared_with(plain_bot, site):
    feed = site.serve("/feed", rss([{"title": "Kestrel Cloud audit logs", "description": THEIRS}]))

    async def standing():
        return (await plain_bot.run(f"digest {feed} --preview"))["cards"][0]["standing"]

    others = [report(f"{made_up(9)}.") for _ in range(holdings._MOST_REPORTS)]
    await save(plain_bot, report(OURS), *others[1:])
    assert await standing() != "new"
    await save(plain_bot, others[0])
    assert await standing() == "new"
