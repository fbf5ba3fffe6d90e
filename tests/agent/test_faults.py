"""Every fault mode of loopback-web.py: no crash, no hang, and nothing made up."""

import json

import pytest

from core.agent.agents import general
from core.research import searching
from tests.agent.script import VENDOR
from tests.standins.loopback import loopback

CURRENT = "What is the latest on statins and stroke?"
STORY = f"quick research on statins and stroke, check it against our docs, and mail it to {VENDOR}"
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


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: " ".join(*mode.items()))
async def test_no_fault_crashes_hangs_or_invents(start_bot, server, mail, add, monkeypatch, mode):
    server.reset(**mode)
    if mode.get("pages") == "slow":
        monkeypatch.setattr(general, "_PAGE_SECONDS", 1)
        monkeypatch.setattr(searching, "_PATIENT_SECONDS", 1)
        monkeypatch.setattr(searching, "_LONGEST_SECONDS", 2)
    waits = mode.get("chat") in ("hang", "down", "rate_limited")
    bot = await start_bot(
        **server.settings(),
        **mail.settings(),
        INSIGHTGAP_EMBEDDING_MODEL="off",
        INSIGHTGAP_MODEL_TIMEOUT_SECONDS="0.5" if waits else "60",
    )

    known = await bot.run(["chat", "Who wrote Dune?"])
    current = await bot.run(["chat", CURRENT])
    await add(bot, "Our clinic gives statins after every stroke.")
    story = await bot.run(["chat", STORY])

    for result in (known, current, story):
        assert result.get("error", {}).get("code") != "internal" and result["answer"]
        assert not any(lie in json.dumps(result) for lie in ("invented.example", "73.19", "7319"))
    assert not mail.received
    if "search" not in mode:
        assert current["citations"]
    elif mode["search"] == "down":
        assert current["status"] == "failed" and "found nothing" not in current["answer"]
    if mode.get("chat") == "ok":  # That model picks agents blindly, so the mail may get no step.
        assert story["status"] == "waiting" or "No step dealt with “mail" in str(story["notes"])
    elif "search" not in mode and "pages" not in mode:
        assert story["status"] == "waiting"
