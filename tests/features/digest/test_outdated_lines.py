"""A release's changes against the lines of the documents that they touch."""

import pytest

from tests.features.research.world import step_of
from tests.knowledge.documents.looking import tables_holding
from tests.news import GARDENS
from tests.standins.model import ModelServer, prompt_of
from tests.standins.relating import relating
from tests.standins.web import rss
from tests.stories.conftest import team_on

DOCUMENTS = {
    "setup.md": "# Quill\n\nTo reach Zanzibar, start Quill with:\n\n- the max_idle option\n- a key\n",
    "tuning.md": "# Tuning Quill\n\nRaise the max_idle option in Timbuktu.\n\nQuill logs to a file.\n",
}
CHANGES = ["The max_idle option was removed.", "Quill logs go to the console.", *GARDENS.values()]
RELEASE = {"title": "Quill 2.0", "description": "".join(f"<li>{each}</li>" for each in CHANGES)}
JUDGE = relating(("max_idle", "was removed"), ("to a file", "console"))


@pytest.fixture
async def model(monkeypatch):
    monkeypatch.setattr("core.features.digest.edition.MOST_WRITTEN", 0)
    async with ModelServer(otherwise=JUDGE) as server:
        yield server


def using(model):
    return {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "m"}


async def add_documents(bot, documents=DOCUMENTS):
    for name, text in documents.items():
        await bot.read(["docs", "add", "--name", name, "--text", text])


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_a_card_counts_the_lines_and_its_thread_lists_them_while_they_are_held(
    platform, database_url, tmp_path, site, model
):
    async with team_on(platform, database_url, tmp_path, **using(model)) as team:
        for name, text in DOCUMENTS.items():
            await team.mention("ana", "docs add", files={name: text.encode()})
        posts = await team.command("ana", f"digest {site.serve('/feed', rss([RELEASE]))}")

        card, rest = posts.offering("Not a conflict"), posts.one("Timbuktu")
        assert "outdates 3 lines in 2 documents" in card.text
        assert "start Quill with:" in card.text and "a key" not in card.text
        assert rest.is_under(card) and "go to the console" in rest.text
        verdict = (await team.press("ana", card, "Verify")).one("Contradicted")
        assert all(words in verdict.text for words in ("Timbuktu", "to a file"))

        await team.command("ana", "docs remove setup.md")
        assert "outdates 2 lines in 1 document" in card.text and "Timbuktu" in card.text
        assert await tables_holding(team.bot, "Zanzibar") == set()
        await team.command("ana", "docs remove tuning.md")
        assert not team.messages.containing("to a file")
        assert await tables_holding(team.bot, "Timbuktu") == set()


async def test_with_no_model_a_removed_name_is_an_update(start_bot, site):
    bot = await start_bot(INSIGHTGAP_EMBEDDING_MODEL="off")
    await add_documents(bot)

    (card,) = (await bot.run(f"digest {site.serve('/feed', rss([RELEASE]))}"))["cards"]

    assert card["standing"] == "updates" and "may outdate 2 lines in 2 documents" in card["gap"]
    assert card["outdates"][1] == {
        "document": "tuning.md",
        "where": "Tuning Quill",
        "ours": "Raise the max_idle option in Timbuktu.",
        "theirs": CHANGES[0],
    }
    quotes = {each["quote"] for each in card["citations"]}
    assert all({each["ours"], each["theirs"]} <= quotes for each in card["outdates"])


async def test_unrelated_items_cost_no_call_and_changes_are_embedded_once(start_bot, site, model):
    bot = await start_bot(
        **using(model), INSIGHTGAP_EMBEDDING_MODEL="counts", INSIGHTGAP_EMBEDDING_URL=model.url
    )
    await bot.read(["docs", "add", "--share", "workspace", "--text", DOCUMENTS["tuning.md"]])
    await bot.run(f"digest {site.serve('/roses', rss([{'title': 'Prune roses early'}]))}")
    assert not model.requests

    feed = site.serve("/feed", rss([RELEASE]))
    for channel in ("one", "other"):
        assert (await bot.run(f"digest {feed}", channel=channel))["cards"][0]["outdates"]

    assert [text for batch in model.embedded for text in batch].count(
        f"Quill 2.0 {CHANGES[0]}"
    ) == 1


async def test_every_close_item_is_judged_and_what_the_budget_leaves_out_waits(
    start_bot, site, model
):
    plans = [f"{size}{kind}" for size in ("mini", "mega", "giga") for kind in "abcd"]
    documents = {
        f"{plan}.md": f"The {plan} plan of {plan}corp has {'many ' * 60}seats." for plan in plans
    }
    items = [
        {"title": plan, "description": f"The {plan} plan of {plan}corp is gone."} for plan in plans
    ]
    feed = site.serve("/feed", rss(items))
    model.otherwise = relating(*((f"{plan}corp",) * 2 for plan in plans))
    bot = await start_bot(**using(model), INSIGHTGAP_EMBEDDING_MODEL="off")
    await add_documents(bot, documents)
    poor = await start_bot(
        **using(model), INSIGHTGAP_EMBEDDING_MODEL="off", INSIGHTGAP_RUN_TOKENS="1000"
    )

    first = await poor.run(f"digest {feed} --size 20")
    second = await bot.run("digest --size 20")

    assert "The next digest takes that up" in str(first["notes"]) and second["cards"]
    cards = first["cards"] + second["cards"]
    assert sorted(c["title"] for c in cards if c["standing"] == "conflicts") == sorted(plans)
    assert list(map(step_of, model.requests)) == ["pairs", "pairs"]
    assert prompt_of(model.requests[0]).count("is gone") == len(first["cards"])
    assert (await bot.run("digest"))["cards"] == []
