"""What a card says, with a model and without."""

import json

import pytest

from core.features.digest import edition
from tests.knowledge.documents.looking import tables_holding
from tests.news import DATABASES, GARDENS, items
from tests.standins.model import Fault, ModelServer
from tests.standins.relating import relating
from tests.standins.web import rss

RELEASE = """
<h2>2.0.0</h2><p>Released on 2026-08-14.</p>
<h3>Added</h3><ul><li>Add a dark theme (#12)</li><li>Quill keeps audit logs for 90 days</li></ul>
<h3>Fixed</h3><ul><li>Avoid a crash on empty files</li></ul>
<h3>Breaking changes</h3><ul><li><p>Require a key for every upload (#7, #8)</p>
<p>This bug has been fixed in this release.</p><ul><li>Keys are made in the console</li></ul></li></ul>
"""


def draft(**changes):
    texts = {
        "summary": "Vacuum can clean several indexes of one table at once.",
        "why": "Shorter maintenance keeps your queries fast.",
        "gap": "",
        "next": "Time a vacuum on your largest table.",
    }
    fields = {name: {"sentences": [1], "text": text} for name, text in (texts | changes).items()}
    return fields | {"summary": [fields["summary"]]}


async def card_for(bot, site, description, title="Quill 2.0.0"):
    feed = site.serve("/one", rss([{"title": title, "description": description}]))
    (card,) = (await bot.run(f"digest {feed}"))["cards"]
    return card


@pytest.mark.parametrize("rest", ["", "<ul>" + "<li>Tidy one more module</li>" * 2000], ids=len)
async def test_a_release_leads_with_what_breaks(bot, site, rest):
    card = await card_for(bot, site, RELEASE + rest)

    assert card["summary"].split("\n")[:2] == [
        "Breaking changes:",
        "• Require a key for every upload",
    ]
    assert "Released" not in card["summary"] and "This bug" not in card["summary"]
    assert card["citations"][0]["quote"] == "Require a key for every upload (#7, #8)"
    assert (card["why"], card["gap"], card["next"]) == ("", "", "")


async def test_what_outdates_a_document_comes_before_other_changes(bot, site):
    await bot.read(["docs", "add", "--text", "Quill keeps audit logs for 30 days."])
    card = await card_for(bot, site, RELEASE.replace("Breaking changes", "Uploads"))

    assert card["summary"].startswith("Added:\n• Quill keeps audit logs for 90 days\n")


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("", "Quill 2.0.0"),
        ("<p>Article URL: https://example.org/a</p><p>Points: 3</p>", "Quill 2.0.0"),
        (
            "<p>Ana Lee, writing for The Paper:<p>Its graph is kept on disk.",
            "Its graph is kept on disk.",
        ),
        (
            "arXiv:2603.1v1 Announce Type: new\nAbstract: Its graph is on disk.",
            "Its graph is on disk.",
        ),
        ("我们今天发布了开源数据库的新版本。", "我们今天发布了开源数据库的新版本。"),
    ],
)
async def test_an_article_is_given_by_its_opening(bot, site, text, summary):
    assert (await card_for(bot, site, text))["summary"] == summary


@pytest.fixture
async def model():
    async with ModelServer() as model:
        yield model


@pytest.fixture
async def writer(start_bot, model):
    return await start_bot(OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="any")


@pytest.fixture
async def follower(writer, site):
    await writer.run(f"follow {site.serve('/feed', rss(items(DATABASES, GARDENS)))}")
    await writer.run("focus vacuum and index maintenance")
    return writer


async def test_a_model_writes_the_posted_cards_and_no_others(follower, model):
    model.script(draft())
    await follower.run("digest --preview")
    result = await follower.run("digest --size 1")

    (card,) = result["cards"]
    assert (card["gap"], card["next"]) == ("", "Time a vacuum on your largest table.")
    assert card["citations"][0]["quote"] == "Vacuum now cleans several indexes of a table at once."
    assert (len(model.requests), len(model.checks), result["notes"]) == (1, 1, [])


async def test_what_a_model_invents_does_not_reach_the_card(follower, model):
    invented = {
        "summary": 'It calls vacuum "the fastest ever built".',
        "why": "It is 73% faster.",
        "gap": "N/A",
        "next": "Read https://invented.example/more today.",
    }
    model.script(draft(**invented))
    result = await follower.run("digest --size 1")

    assert not any(words in json.dumps(result) for words in ("fastest", "73%", "N/A", "invented."))
    assert result["cards"][0]["summary"].startswith("Vacuum now cleans")
    assert "did not pass the evidence check" in str(result["notes"])


async def test_a_model_that_is_down_costs_no_cards_and_is_named(follower, model):
    model.otherwise = Fault(401)
    result = await follower.run("digest --size 10")

    assert len(result["cards"]) == 10
    assert all(card["summary"] for card in result["cards"])
    assert any("where the model failed" in note for note in result["notes"])


@pytest.mark.parametrize("tokens", [None, 3000])
async def test_the_model_reads_the_whole_item_or_else_what_breaks(start_bot, model, site, tokens):
    small = {"INSIGHTGAP_MODEL_CONTEXT_TOKENS": str(tokens)} if tokens else {}
    bot = await start_bot(OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="any", **small)
    model.script(draft())
    chores = "".join(f"<li>Tidy the module with the number {n}</li>" for n in range(400))
    await card_for(bot, site, f"<h3>Chores</h3><ul>{chores}</ul>{RELEASE}")

    assert "Require a key for every upload" in model.prompts[0]
    assert ("number 399" in model.prompts[0]) == (tokens is None)


@pytest.mark.parametrize("pairs", [[], [("30 days", "90 days")]], ids=["new", "outdating"])
async def test_what_a_model_wrote_beside_a_document_goes_with_it(writer, model, site, pairs):
    ours = "Quill keeps audit logs for 30 days in Zanzibar."
    await writer.read(["docs", "add", "--name", "runbook", "--text", ours])
    model.script(relating(*pairs), draft(summary="It has a date.", why="Zanzibar holds your logs."))
    card = await card_for(writer, site, RELEASE)
    assert ours in model.prompts[1] and card["why"] == "Zanzibar holds your logs."

    await writer.run("docs remove runbook")

    assert await tables_holding(writer, "Zanzibar") == set()
    assert "Require a key" in str((await writer.run(f"why {card['id']}"))["citations"])


async def test_a_card_says_so_if_a_document_changed_under_the_model(
    writer, model, site, monkeypatch
):
    await writer.read(["docs", "add", "--name", "runbook", "--text", "Quill keeps audit logs."])
    check_all = edition.check_all

    async def check_and_remove(*arguments):
        checked = await check_all(*arguments)
        await writer.run("docs remove runbook")
        return checked

    monkeypatch.setattr(edition, "check_all", check_and_remove)
    model.script(relating(), draft(summary="It has a date.", why="Quill holds your logs."))
    feed = site.serve("/one", rss([{"title": "Quill 2.0.0", "description": RELEASE}]))
    result = await writer.run(f"digest {feed}")

    assert "Require a key" in result["cards"][0]["summary"]
    assert "a document changed while the model wrote" in str(result["notes"])


async def test_a_cards_further_lines_stand_before_the_next_card(bot, site):
    for name in ("runbook", "policy"):
        ours = f"Quill keeps audit logs for 30 days.\n\nThis is the {name}."
        await bot.read(["docs", "add", "--name", name, "--text", ours])
    stories = [{"title": "Quill 2.0.0", "description": RELEASE}]
    stories += [{"title": "Tulips", "description": "Plant the bulbs in autumn."}]

    printed = await bot.read(f"digest {site.serve('/two', rss(stories))}")

    assert printed.index("Quill 2.0.0") < printed.index("also touches") < printed.index("Tulips")
