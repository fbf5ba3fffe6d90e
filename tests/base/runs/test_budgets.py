import pytest

from core.base.chat.channels import Person, named_channel
from core.base.chat.events import Role
from core.base.errors import Problem
from core.base.models.budgets import Budgets, ModelCall, Payer, record_call, require_budget


async def test_a_graph_that_watches_its_budget_ends_by_itself(start_bot, play, model):
    bot = await start_bot(
        **model.settings, INSIGHTGAP_RUN_TOKENS="1000", INSIGHTGAP_MODEL_PRICES="small=2/10"
    )
    result = await play(bot, "costly wisely")
    usage = result["usage"]
    assert (
        result["status"] == "done" and 750 < usage["input_tokens"] + usage["output_tokens"] < 1000
    )
    cost = (usage["input_tokens"] * 2 + usage["output_tokens"] * 10) / 1e6
    assert usage["cost"] == pytest.approx(cost) and usage["calls"] == len(model.requests)
    assert f"${cost:.4f}" in await bot.read("usage")


async def test_one_that_does_not_is_stopped_with_what_it_has(start_bot, play, model, stage):
    bot = await start_bot(**model.settings)
    await bot.run("budget --run-tokens 300")
    result = await play(bot, "costly")
    assert result["status"] == "partial" and result["usage"]["calls"] < 7
    assert result["notes"] == ["The run ended with what it had. A run may use 300 model tokens."]
    assert await stage.column("SELECT count(*) FROM model_replies") == [0]


async def test_a_run_that_takes_too_long_ends_with_what_it_has(start_bot, play):
    result = await play(await start_bot(INSIGHTGAP_RUN_MINUTES="0.01"), "slow")
    assert result["status"] == "partial" and "may work for 0.01 minutes" in result["notes"][0]


async def test_waiting_is_not_work(bot, play, stage):
    await play(bot, "fork")
    await stage.column("UPDATE runs SET started_at = now() - interval '2 days' RETURNING id")
    async with bot.serving():
        for key in ("mail", "post"):
            await stage.resume(bot, key, "Ana")
        await stage.until("done")
    assert (await stage.marks())[-1] == "conclude"


async def test_people_cannot_spend_the_share_that_is_kept_for_digests(database):
    budgets = Budgets(workspace_tokens=1000, digest_percent=20)
    ana, ben = (Person(key=f"slack:{name}", name=name, role=Role.ADMIN) for name in "AB")
    operator = Person(key="local:me", name="me", role=Role.ADMIN, operator=True)
    async with database.connection() as db:
        one, two, far = [await named_channel(db, f"slack:{c}") for c in ("T:1", "T:2", "U:1")]
        await record_call(
            db, Payer(one, ana), ModelCall(purpose="ask", model="m", input_tokens=800)
        )
        with pytest.raises(Problem, match="200 are kept for digests"):
            await require_budget(db, Payer(two, ben), budgets)
        for payer in (Payer(two), Payer(two, operator), Payer(far, ben)):
            await require_budget(db, payer, budgets)
        await record_call(db, Payer(one), ModelCall(purpose="digest", model="m", input_tokens=200))
        with pytest.raises(Problem, match="1,000 model tokens a day"):
            await require_budget(db, Payer(two), budgets)


async def test_only_an_admin_changes_budgets_and_only_for_that_workspace(slack, bot, ana):
    async with bot.serving():
        await slack.command(ana, "budget --run-minutes 5")
        await slack.wait_for("Only an admin may change budgets")
        await slack.command(slack.add_user("Ada", admin=True), "budget --run-minutes 5")
        await slack.wait_for("Minutes for a run")
    there = f"slack:{slack.team}:{slack.channel}"
    changed = (await bot.run("budget --digest-percent 0", channel=there))["budgets"]
    assert (changed["run_minutes"], changed["digest_percent"]) == (5, 0)
    assert (await bot.run("budget"))["budgets"]["run_minutes"] == 15
    assert (await bot.run("budget --reset", channel=there))["budgets"]["run_minutes"] == 15


async def test_a_price_that_cannot_be_read_is_named(start_bot):
    with pytest.raises(Problem, match=r"INSIGHTGAP_MODEL_PRICES .* MODEL=IN/OUT"):
        await start_bot(INSIGHTGAP_MODEL_PRICES="small=2")


async def test_the_operators_settings_are_the_ceiling_even_when_lowered_later(bot, start_bot):
    for option in ("run-tokens", "run-minutes", "person-tokens", "workspace-tokens"):
        error = (await bot.run(f"budget --{option} {60 if 'minutes' in option else 10**8}"))[
            "error"
        ]
        assert f"operator allows --{option} up to" in error["cause"]
    await bot.run("budget --run-tokens 300000 --digest-percent 50")
    budgets = (await (await start_bot(INSIGHTGAP_RUN_TOKENS="9000")).run("budget"))["budgets"]
    assert (budgets["run_tokens"], budgets["digest_percent"]) == (9000, 50)
