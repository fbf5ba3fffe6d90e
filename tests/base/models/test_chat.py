import asyncio
import sys
from dataclasses import replace

import pytest
from aiohttp import web
from pydantic import BaseModel

from adapters.models.chat import OpenAIChat, chat_server
from bot.doctor import check_chat_model
from core.base.chat.request import Request
from core.base.errors import Problem
from core.base.models.budgets import Budgets, Payer
from core.base.models.chat import ChatModels, Tier, expire_replies, forget_replies
from core.base.models.server import WaitingLine
from core.base.store.database import rows
from core.features.admin.spending import show_usage
from tests.machine import ROOT
from tests.standins.model import HANG, Fault, Said, prompt_of
from tests.standins.payers import ANA, new_payer

YES = {"answer": "Yes"}


class Source(BaseModel):
    default: int = 0


class Reply(BaseModel):
    answer: str
    sources: list[Source] = []


@pytest.fixture
async def payer(database):
    return await new_payer(database)


@pytest.fixture
async def chat(server):
    chat = OpenAIChat(server.url, "sk-secret")
    yield chat
    await chat.close()


@pytest.fixture
def models(database, chat):
    return ChatModels(
        database, chat, {Tier.DEFAULT: "big", Tier.FAST: "small"}, Budgets(person_tokens=10_000)
    )


async def ask(models, payer, material="Is it?", tier=Tier.DEFAULT):
    reply = await models.ask(
        Reply, instructions="Answer.", material=material, tier=tier, payer=payer, purpose="ask"
    )
    return reply.answer


async def problem_of(call):
    with pytest.raises(Problem) as raised:
        await call
    return raised.value


async def test_each_tier_has_its_model_and_the_default_stands_in(server, models, payer):
    server.otherwise = YES
    for tier in Tier:
        assert await ask(models, payer, f"Is it {tier}?", tier) == "Yes"

    assert [body["model"] for body in server.requests] == ["small", "big", "big", "big"]
    assert {body["response_format"]["type"] for body in server.requests} == {"json_schema"}


async def test_with_no_server_the_models_say_what_to_set(database, payer):
    models = ChatModels(database, chat_server(None, ""), {Tier.DEFAULT: "big"})

    assert not models.available
    assert "INSIGHTGAP_MODEL" in (await problem_of(ask(models, payer))).remedy


@pytest.mark.parametrize(("forms", "refusals"), [(("json_object",), 1), ((), 2)])
async def test_a_server_without_schemas_is_asked_more_plainly_from_then_on(
    server, models, payer, forms, refusals
):
    server.forms, server.otherwise = forms, YES

    assert await ask(models, payer, "One?") == await ask(models, payer, "Two?") == "Yes"
    assert len(server.requests) == refusals + 2
    assert '"answer"' in server.prompts[-1]


async def test_a_reasoning_model_gets_only_the_parameters_that_it_takes(server, models, payer):
    server.reasoning, server.otherwise = True, YES

    assert await ask(models, payer) == "Yes"
    assert set(server.requests[-1]) == {
        *("model", "messages", "response_format", "max_completion_tokens")
    }


async def test_a_model_that_thinks_gets_a_second_try_and_the_room_from_then_on(
    server, models, payer
):
    server.thinking_tokens, server.otherwise = 9000, YES

    assert await ask(models, payer, "One?") == await ask(models, payer, "Two?") == "Yes"
    assert [body["max_tokens"] for body in server.requests] == [8192, 32_768, 32_768]
    assert ["temperature" in body for body in server.requests] == [True, False, False]


async def test_a_server_that_refuses_that_room_is_asked_with_no_cap(server, models, payer):
    too_much = Fault(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
    server.script(Said('{"answer": "Yes, unless', "length"), too_much, {"answer": "No"})

    assert await ask(models, payer) == "No"
    assert "max_tokens" not in server.requests[-1]


@pytest.mark.parametrize(
    ("model", "temperature"),
    [("gemini-2.5-flash", 0), ("google/gemini-3.1-pro", None), ("gemini-flash-latest", None)],
)
async def test_gemini_3_keeps_its_own_temperature(server, chat, model, temperature):
    server.script({"word": "Hi"})
    await check_chat_model(chat, model)

    assert server.requests[0].get("temperature") == temperature
    assert "X-Stainless-OS" not in server.headers


async def test_a_bad_reply_is_repaired_once_and_a_failure_is_not_kept(server, models, payer):
    server.script("Sure!", {"answer": 5}, {"answer": []}, YES)

    assert (await problem_of(ask(models, payer))).code == "model_bad_reply"
    assert await ask(models, payer) == "Yes"
    assert "answer: Input should be a valid string" in server.prompts[-1]


@pytest.mark.parametrize(
    "fault",
    [Fault(429, headers={"Retry-After": "0"}), Fault(503), Fault(200, "Provider down", 502)],
)
async def test_a_passing_failure_is_retried(server, models, payer, fault):
    server.script(fault, fault, YES)

    assert await ask(models, payer) == "Yes"


@pytest.mark.parametrize(
    ("reply", "code", "requests"),
    [
        (Fault(429, code="insufficient_quota"), "model_no_credit", 1),
        (Fault(402), "model_no_credit", 1),
        (Fault(429, headers={"Retry-After": "3600"}), "rate_limited", 1),
        (Fault(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "rate_limited", 1),
        (Fault(500), "model_failed", 3),
        (Fault(404), "model_unknown", 1),
        (Fault(400, code="context_length_exceeded"), "model_context", 1),
        (Said(None, "length"), "model_cut_off", 2),
        (Said(None, refusal="No."), "model_declined", 1),
        (lambda _: web.Response(text="<html>"), "model_bad_reply", 1),
        (lambda _: web.json_response({"choices": None}), "model_bad_reply", 1),
    ],
)
async def test_a_lasting_failure_is_named(server, models, payer, reply, code, requests):
    server.otherwise = reply

    assert (await problem_of(ask(models, payer))).code == code
    assert len(server.requests) == requests


async def test_a_wrong_key_is_named_but_never_shown(server, models, payer):
    server.key = "another"
    problem = await problem_of(ask(models, payer))

    assert "OPENAI_API_KEY" in problem.remedy
    assert "sk-secret" not in repr(problem)


@pytest.mark.parametrize(
    ("url", "key"), [("localhost:11434", ""), ("http://127.0.0.1:1/v1", "“sk-pasted”")]
)
async def test_a_mistyped_setting_is_named(url, key):
    assert (await problem_of(check_chat_model(OpenAIChat(url, key), "m"))).code == "bad_setting"


async def test_a_prompt_that_the_server_silently_cut_is_not_trusted(server, models, payer):
    server.context_tokens, server.otherwise = 4096, YES

    assert await ask(models, payer, "word " * 3000) == "Yes"
    for words in (3300, 5000, 9000):
        cut = await problem_of(ask(models, Payer(payer.channel), "word " * words))
        assert "OLLAMA_CONTEXT_LENGTH" in cut.remedy


@pytest.mark.parametrize(
    "refusal",
    [
        None,
        "This model's maximum context length is 4096 tokens. Your messages have 9000 tokens.",
        "the request exceeds the available context size (4096 tokens), try increasing it",
        "prompt is too long: 9000 tokens > 4096 maximum",
        "The context window was exceeded.",
    ],
)
async def test_a_small_server_is_noticed_fitted_and_remembered(
    database, server, chat, models, payer, refusal
):
    server.context_tokens = 4096
    server.otherwise = lambda body: (
        Fault(400, refusal) if refusal and len(prompt_of(body)) > 4 * 4096 else YES
    )
    assert await models.room(Tier.DEFAULT) > 200_000

    def attempt(room):
        return ask(models, Payer(payer.channel), ("word " * 8000)[:room])

    assert await models.fitted(Tier.DEFAULT, attempt) == "Yes"
    assert 5000 < len(server.prompts[-1]) < 4 * 4096
    another_worker = ChatModels(database, chat, {Tier.DEFAULT: "big", Tier.FAST: "small"})
    assert await another_worker.room(Tier.DEFAULT) < 4 * 4096
    assert await another_worker.room(Tier.FAST) > 200_000
    async with database.connection() as db:
        await db.execute("UPDATE model_calls SET called_at = now() - interval '2 hours'")
    assert await another_worker.room(Tier.DEFAULT) > 200_000


async def test_a_prompt_that_is_as_long_as_a_context_by_chance_is_trusted(server, models, payer):
    server.otherwise = YES
    await ask(models, payer, "x")

    assert await ask(models, payer, "x" * (4 * 4096 - len(server.prompts[0]))) == "Yes"
    assert len(server.requests) == 3


HALF_LOADED = """
import asyncio, importlib, sys, threading
from adapters.models.chat import OpenAIChat
from bot.doctor import check_chat_model

paused, wanted, import_module = threading.Event(), threading.Event(), importlib.import_module

def pause(event, arguments):
    if event == "import" and arguments[0].startswith("httpx."):
        paused.set()
        wanted.wait()

def importing(name, *more):
    if name == "httpx":
        wanted.set()
    return import_module(name, *more)

sys.addaudithook(pause)
importlib.import_module = importing
threading.Thread(target=import_module, args=["httpx"], daemon=True).start()
paused.wait()
asyncio.run(check_chat_model(OpenAIChat(sys.argv[1], None), "big"))
"""


async def test_the_first_request_works_while_another_thread_is_loading_httpx(server):
    server.script({"word": "Hi"})
    command = (sys.executable, "-c", HALF_LOADED, server.url)

    assert await (await asyncio.create_subprocess_exec(*command, cwd=ROOT)).wait() == 0


async def test_a_hanging_server_times_out(server, database, chat, payer):
    server.script(HANG)
    models = ChatModels(database, chat, {Tier.DEFAULT: "big"}, timeout_seconds=0.3)

    assert (await problem_of(ask(models, payer))).code == "model_timeout"


@pytest.fixture
async def passing(monkeypatch):
    """Lets seconds pass on the event loop's clock, at once."""
    loop, now = asyncio.get_running_loop(), [0.0]

    async def let_pass(seconds):
        for step in (0, seconds):
            now[0] += step
            for _ in range(10):
                await asyncio.sleep(0)

    monkeypatch.setattr(loop, "time", lambda: now[0])
    yield let_pass
    monkeypatch.undo()


def sent(line, limits):
    """Each request, and what answers it."""

    async def request(seconds, answered):
        async with line.timeout(seconds):
            return await answered.wait()

    events = [asyncio.Event() for _ in limits]
    return [
        asyncio.create_task(request(*each)) for each in zip(limits, events, strict=True)
    ], events


@pytest.mark.parametrize(
    ("limits", "turns"),
    [
        ([30] * 5, [(at, 12) for at in (0, 1, 2, 3, 4)]),
        ([30] * 5, [(at, 12) for at in (4, 2, 3, 1, 0)]),
        ([180, 30], [(0, 100), (1, 25)]),
    ],
)
async def test_waiting_at_a_server_with_one_slot_does_not_count(passing, limits, turns):
    requests, answers = sent(WaitingLine(), limits)
    for at, seconds in turns:
        await passing(seconds)
        answers[at].set()

    assert all(await asyncio.gather(*requests))


async def test_a_hanging_server_is_waited_for_once_and_later_replies_save_no_request(passing):
    line = WaitingLine()
    hanging, _ = sent(line, [30] * 5)
    await passing(20)
    (later,), (answer,) = sent(line, [30])
    answer.set()
    await passing(11)

    assert later.result()
    assert [type(request.exception()) for request in hanging] == [TimeoutError] * 5


async def test_cancelling_drops_the_request(server, models, payer):
    server.script(HANG)
    asking = asyncio.create_task(ask(models, payer))
    await server.hanging.wait()
    asking.cancel()

    with pytest.raises(asyncio.CancelledError):
        await asking
    await server.hung_up.wait()


async def test_a_repeated_request_is_free_but_only_in_its_channel(server, database, models, payer):
    server.script(YES, {"answer": "No"})

    assert await ask(models, payer) == await ask(models, payer) == "Yes"
    assert await ask(models, await new_payer(database, "other")) == "No"


async def test_stored_replies_can_be_forgotten_and_expire(server, database, models, payer):
    server.script(YES, {"answer": "No"})
    await ask(models, payer)
    async with database.connection() as db:
        await forget_replies(db, payer.channel.id)
        assert await ask(models, payer) == "No"

        await db.execute("UPDATE model_replies SET expires_at = now()")
        await expire_replies(db, None, None)
        assert await rows(db, "SELECT 1 FROM model_replies") == []


@pytest.mark.parametrize("reports_usage", [True, False])
async def test_a_spent_budget_stops_only_that_person_until_tomorrow(
    server, database, models, payer, reports_usage
):
    server.otherwise, server.reports_usage = YES, reports_usage
    await ask(models, payer, "word " * 9000)

    assert (await problem_of(ask(models, payer))).code == "over_budget"
    others = (None, replace(ANA, operator=True), replace(ANA, key="slack:BEN"))
    for n, person in enumerate(others):
        assert await ask(models, Payer(payer.channel, person), f"Is it {n}?") == "Yes"
    async with database.connection() as db:
        await db.execute("UPDATE model_calls SET called_at = called_at - interval '1 day'")
    assert await ask(models, payer) == "Yes"


async def test_usage_shows_this_channels_calls_and_failures(server, database, models, payer):
    server.script(YES, Fault(402), YES)
    await ask(models, payer)
    await problem_of(ask(models, payer, "Again?"))
    await ask(models, Payer((await new_payer(database, "other")).channel))

    async with database.connection() as db:
        request = Request(db=db, jobs=None, channel=payer.channel, person=ANA, progress=None)
        fields = (await show_usage(models.budgets, request)).fields

    (line,) = fields["usage"]
    assert (line.purpose, line.model, line.calls, line.failed) == ("ask", "big", 2, 1)
    assert fields["tokens_today"] == line.input_tokens + line.output_tokens > 0


async def test_the_doctor_tells_a_usable_model_from_one_that_only_chats(server, chat):
    server.script({"word": "Hi"}, "Hi!")

    assert "big" in await check_chat_model(chat, "big")
    assert (await problem_of(check_chat_model(chat, "big"))).code == "model_bad_reply"
