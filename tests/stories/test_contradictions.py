"""Documents that contradict each other are found when asked for, and when one arrives."""

import asyncio
import subprocess

import pytest

from core.features.contradictions import check, feature
from tests.features.watches.world import after_a_tick
from tests.harness import environment, eventually, program, started
from tests.knowledge.documents.looking import sql
from tests.knowledge.memory.looking import dump
from tests.standins.model import HANG, Fault, ModelServer, prompt_of
from tests.standins.relating import contradicting

POLICY = "# Logs\n\nAudit logs matter to us. We keep those logs for half a year.\n"
RUNBOOK = "# Cleaning\n\nThe nightly job wipes:\n\n- audit logs, once a fortnight old\n"
PAIR = ("half a year", "fortnight")
SUBJECTS = ("Audit logs", "Rental cars", "Tomato seeds", "Violin strings")


@pytest.fixture
async def model():
    async with ModelServer(contradictor=contradicting(PAIR)) as model:
        yield model


def using(model):
    return {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "test"}


async def add(bot, folder, channel="local", **documents):
    for name, text in documents.items():
        (folder / f"{name}.md").write_text(text)
    paths = [folder / f"{name}.md" for name in documents]
    assert "error" not in await bot.run(["docs", "add", *paths], channel=channel)


async def add_unnoticed(bot, folder, channel="local", **documents):
    await add(bot, folder, channel, **documents)
    await sql(bot, "DELETE FROM new_documents RETURNING 1")


def long_pages():
    """Two on each subject, too long for one prompt of a small model."""
    return {
        f"page{n}{side}": f"# {subject}\n\n{subject} stay for {period}.\n\n"
        + " ".join(f"{subject} have rule {side}{rule} as well." for rule in range(30))
        for n, subject in enumerate(SUBJECTS)
        for side, period in zip("ab", PAIR, strict=True)
    }


async def test_a_check_states_its_cost_shows_each_pair_once_and_goes_with_a_document(
    crowd, model, tmp_path
):
    await crowd.restart(**using(model), INSIGHTGAP_MODEL_PRICES="test=2/10")
    await add_unnoticed(crowd.bot, tmp_path, crowd.key, policy=POLICY, runbook=RUNBOOK)
    await add(crowd.bot, tmp_path, "elsewhere", secret="Audit logs of the merger are kept longer.")

    await crowd.command("ben", "docs check")

    assert "$" in crowd.messages.one("at most 1 model call").text
    found = crowd.messages.one("I found 1 contradiction.")
    for words in ("Audit logs matter to us.", "job wipes", "policy.md", "Cleaning", "Used 1 model"):
        assert words in found.text
    assert [each for each in crowd.messages if each.files]
    assert "merger" not in model.comparisons[0]

    again = await crowd.bot.run("docs check", channel=crowd.key)
    ((one, other),) = [each["citations"] for each in again["conflicts"]]
    assert one["quote"] in POLICY and other["quote"] in RUNBOOK and again["usage"]["calls"] == 0

    await crowd.command("mia", "docs remove runbook.md")
    assert "fortnight" not in crowd.messages.text
    assert not [each for each in crowd.messages if each.files]
    assert not [name for name, text in (await dump(crowd.bot)).items() if "fortnight" in text]


async def test_a_new_document_is_checked_by_itself_and_a_pair_is_told_once(crowd, model, tmp_path):
    async def publish(**documents):
        await add(crowd.bot, tmp_path, crowd.key, **documents)
        await after_a_tick(crowd)
        return crowd.messages.containing("In new or changed documents")

    await crowd.restart(**using(model))
    assert not await publish(policy=POLICY, faq="Ask Ana how long we keep audit logs.")
    (notice,) = await publish(runbook=RUNBOOK)
    assert "half a year" in notice.text and "fortnight" in notice.text

    assert len(await publish(runbook=RUNBOOK + "- old tickets\n")) == 1
    assert len((await crowd.bot.run("docs check faq.md", channel=crowd.key))["conflicts"]) == 0
    assert len((await crowd.bot.run("docs check policy.md", channel=crowd.key))["conflicts"]) == 1

    assert len(await publish(runbook=RUNBOOK.replace("a fortnight", "six months"))) == 1
    assert (await crowd.bot.run("docs check", channel=crowd.key))["conflicts"] == []
    await crowd.command("mia", "docs remove policy.md")
    assert "half a year" not in crowd.messages.text


async def test_a_dismissed_pair_stays_away_until_one_of_its_lines_changes(crowd, model, tmp_path):
    async def pairs(**documents):
        await add_unnoticed(crowd.bot, tmp_path, crowd.key, **documents)
        return (await crowd.bot.run("docs check", channel=crowd.key))["conflicts"]

    await crowd.restart(**using(model))
    (pair,) = await pairs(policy=POLICY, runbook=RUNBOOK)
    assert f"Pair {pair['id']}" in (await crowd.command("ben", "docs check")).text
    line = f"docs dismiss {pair['id']}"
    assert "Only a manager" in (await crowd.command("ben", line)).text
    assert (await crowd.bot.run(line, channel="elsewhere"))["error"]["code"] == "not_found"

    assert "Dismissed" in (await crowd.command("mia", line)).text

    assert await pairs(runbook=RUNBOOK + "- old tickets\n") == []
    assert len(await pairs(runbook=RUNBOOK.replace("audit logs", "all logs"))) == 1


async def test_many_new_documents_cost_little_and_make_one_message(
    crowd, model, tmp_path, monkeypatch
):
    monkeypatch.setattr(feature, "DAILY_TOKENS", 1)
    await crowd.restart(**using(model))
    await add(crowd.bot, tmp_path, crowd.key, **long_pages())
    await after_a_tick(crowd)
    await add(crowd.bot, tmp_path, crowd.key, policy=POLICY)
    await after_a_tick(crowd)

    assert len(model.comparisons) == 1
    assert "docs check looks at the rest" in crowd.messages.one("In new or changed").text


async def test_with_no_model_only_figures_are_compared_and_only_in_what_the_channel_sees(
    crowd, tmp_path
):
    legal = crowd.key
    await add(crowd.bot, tmp_path, legal, law="We keep audit logs for 90 days.")
    crowd.move_to("sales")
    await crowd.command("ana", "docs list")
    ours = {"policy": "We keep audit logs for 180 days.", "runbook": RUNBOOK}
    await add_unnoticed(crowd.bot, tmp_path, crowd.key, **ours)
    await crowd.command("ben", "docs check")
    assert "differing figures" in crowd.messages.one("no possible contradiction").text

    await crowd.bot.run(f"docs share law.md --to {crowd.key}", channel=legal)
    await crowd.command("ben", "docs check law.md")
    assert "90 days" in crowd.messages.one("1 possible contradiction").text

    await crowd.bot.run("unshare law.md", channel=legal)
    await crowd.settle()
    assert "90 days" not in crowd.messages.text
    assert "no document called" in (await crowd.command("ben", "docs check law.md")).text


async def test_a_check_that_fails_or_runs_out_keeps_its_pairs_and_goes_on_later(
    database_url, model, tmp_path
):
    settings = using(model) | {"INSIGHTGAP_MODEL_CONTEXT_TOKENS": "4096"}
    async with started(database_url, **settings, INSIGHTGAP_RUN_TOKENS="3000") as bot:
        await add(bot, tmp_path, **long_pages())
        first = await bot.run("docs check")
    assert first["conflicts"] and first["unchecked"] and "left unchecked" in str(first["notes"])

    async with started(database_url, **settings) as bot:
        judge, model.contradictor = model.contradictor, Fault(400)
        failed = await bot.run("docs check")
        assert failed["error"] and failed["conflicts"] == first["conflicts"] and failed["unchecked"]
        model.contradictor = judge
        last = await bot.run("docs check")
    assert len(last["conflicts"]) > len(first["conflicts"]) and not last["unchecked"]


def hanging_after_one(model):
    judge = model.contradictor
    model.contradictor = lambda body: (
        judge(body) if prompt_of(body) == model.comparisons[0] else HANG
    )
    return judge


async def test_a_stopped_check_shows_what_it_has(crowd, model, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "AT_ONCE", 1)
    await crowd.restart(**using(model), INSIGHTGAP_MODEL_CONTEXT_TOKENS="4096")
    await add_unnoticed(crowd.bot, tmp_path, crowd.key, **long_pages())
    hanging_after_one(model)
    asking = asyncio.create_task(crowd.command("ben", "docs check"))
    await model.hanging.wait()

    (run,) = (await crowd.bot.run("runs", channel=crowd.key))["runs"]
    await crowd.bot.run(f"cancel {run['id']}", channel=crowd.key)
    await asking

    kept = crowd.messages.one("so far").text
    assert "fortnight" in kept and "left unchecked" in kept


async def test_after_a_kill_no_finished_call_is_paid_for_again(database_url, model, tmp_path):
    settings = using(model) | {"INSIGHTGAP_MODEL_CONTEXT_TOKENS": "4096"}
    async with started(database_url, **settings) as bot:
        await add(bot, tmp_path, **long_pages())
        judge, env = hanging_after_one(model), environment(DATABASE_URL=database_url, **settings)
        with subprocess.Popen(program("docs", "check"), env=env) as first:
            try:
                await eventually(lambda: sql(bot, "SELECT 1 FROM model_replies"), seconds=60)
            finally:
                first.kill()
        model.contradictor = judge
        result = await bot.run("docs check")

    assert model.comparisons.count(model.comparisons[0]) == 1
    assert (result["run"], result["unchecked"]) == ("1", 0)
