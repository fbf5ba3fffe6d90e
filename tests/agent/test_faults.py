"""Every fault mode of loopback-web.py: no crash, no hang, and nothing made up."""

import json

import pytest

from adapters.models import endpoint
from core.agent.agents import answers
from core.features.research import searches
from tests.agent.script import VENDOR, plan
from tests.standins.loopback import loopback
from tests.standins.model import prompt_of

CURRENT = "Search the web for the latest on statins and stroke"
RESEARCH, CHECK = "quick research on statins and stroke", "check it against our docs"
MAIL = f"mail it to {VENDOR}"
STORY = f"{RESEARCH}, {CHECK}, and {MAIL}"
MODES = [
    *({"chat": mode} for mode in ("ok", "down", "rate_limited", "bad_json", "invent", "hang")),
    *({"search": mode} for mode in ("empty", "down")),
    *({"pages": mode} for mode in ("down", "slow")),
]


@pytest.fixture(scope="module")
def server(shared):
    corpus = shared / "data/scifact/corpus.jsonl"
    with loopback(corpus, chat_delay=0, search_delay=0, page_delay=0) as server:
        yield server


def planning_properly():
    """The server's own model picks agents blindly. This one routes, and asks it the rest."""
    story = ("research", RESEARCH), ("verify", CHECK, 1), ("tools", MAIL, 2)
    plans = {STORY: plan(*story, web="research"), CURRENT: plan(("general", CURRENT), web="Search")}

    def reply(body):
        planned = [steps for asked, steps in plans.items() if asked in prompt_of(body)]
        return planned[0] if planned else plan(("general", "Who wrote Dune?"))

    return reply


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: " ".join(*mode.items()))
async def test_no_fault_crashes_hangs_or_invents(
    start_bot, server, model, mail, add, monkeypatch, mode
):
    server.reset(**mode)
    settings = server.settings()
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(endpoint, "retry_after", lambda headers: 0)
    routed = mode.get("chat", "ok") == "ok"
    if routed:
        model.router, model.otherwise = planning_properly(), server.completion
        settings["OPENAI_BASE_URL"] = model.url
    if mode == {"chat": "hang"}:
        settings["INSIGHTGAP_MODEL_TIMEOUT_SECONDS"] = "0.1"
    elif mode == {"pages": "slow"}:
        monkeypatch.setattr(answers, "_PAGE_SECONDS", 0.2)
        monkeypatch.setattr(searches, "_PATIENT_SECONDS", 0.2)
        monkeypatch.setattr(searches, "_LONGEST_SECONDS", 0.4)
    bot = await start_bot(**settings, **mail.settings(), INSIGHTGAP_EMBEDDING_MODEL="off")

    known = await bot.run(["chat", "Who wrote Dune?"])
    current = await bot.run(["chat", CURRENT])
    await add(bot, "Our clinic gives statins after every stroke.")
    story = await bot.run(["chat", STORY])

    for result in (known, current, story):
        assert result.get("error", {}).get("code") != "internal" and result["answer"]
        assert not any(lie in json.dumps(result) for lie in ("invented.example", "73.19", "7319"))
    assert not mail.received
    if not routed:
        assert not story["approvals"]
    elif "search" not in mode:
        assert current["citations"]
    elif mode["search"] == "down":
        assert current["status"] == "failed" and "found nothing" not in current["answer"]
    if mode == {"chat": "ok"}:
        assert story["status"] == "waiting"
        assert [each["tool"] for each in story["approvals"]] == ["send_email"]
