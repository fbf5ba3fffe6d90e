"""Every fault mode of loopback-web.py: no crash, no hang, and nothing made up."""

import json

import pytest

from core.features.research import searches
from tests.standins.loopback import loopback


@pytest.fixture(scope="module")
def corpus(shared):
    path = shared / "data/scifact/corpus.jsonl"
    return path, {row["id"]: row["text"] for row in map(json.loads, path.open())}


@pytest.fixture(scope="module")
def server(corpus):
    with loopback(corpus[0], chat_delay=0, search_delay=0, page_delay=0) as server:
        yield server


@pytest.fixture
def research(start_bot, server):
    async def in_mode(timeout=60, **modes):
        server.reset(**modes)
        bot = await start_bot(**server.settings(), INSIGHTGAP_MODEL_TIMEOUT_SECONDS=str(timeout))
        return await bot.run("research 'Do statins prevent stroke?'")

    return in_mode


@pytest.mark.parametrize("chat", ["ok", "invent", "down", "rate_limited", "bad_json", "hang"])
async def test_whatever_the_model_does_the_quotes_are_real(research, corpus, chat):
    result = await research(chat=chat, timeout=1 if chat == "hang" else 60)
    assert result["status"] == ("done" if chat == "ok" else "partial")
    assert result["citations"]
    assert result["status"] == "done" or "brief of the best quotes" in result["report"]
    for each in result["citations"]:
        assert each["quote"] in " ".join(corpus[1][each["source"].rpartition("/")[2]].split())
    assert not [
        word for word in ("invented.example", "73.19", "[7319]") if word in json.dumps(result)
    ]


async def test_an_empty_search_is_no_evidence(research):
    result = await research(search="empty")
    assert (result["status"], result["citations"]) == ("no_evidence", [])


@pytest.mark.parametrize(
    "modes", [{"search": "down"}, {"pages": "down"}, {"pages": "slow"}], ids=str
)
async def test_a_web_that_is_down_is_an_error_and_never_nothing_found(research, monkeypatch, modes):
    monkeypatch.setattr(searches, "_PATIENT_SECONDS", 1)
    monkeypatch.setattr(searches, "_LONGEST_SECONDS", 2)
    result = await research(**modes)
    assert result["status"] == "failed" and result["error"]["remedy"]
    assert ("searches failed" if "search" in modes else "could not be read") in result["error"][
        "cause"
    ]
