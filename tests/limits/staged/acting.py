"""The agent, tools, skills and the MCP server."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest
from mcp import Client

from adapters.mcp import server
from adapters.tools import mail as tools_mail
from adapters.tools.mcp_session import MAX_TOOLS
from core.agent.agents import answers as answering
from core.agent.agents.calls import _MOST_CALLS, _MOST_LISTED
from core.agent.plan import MOST_STEPS
from core.base.chat.request import Result
from core.base.tools.schemas import MAX_OUTPUT_CHARS
from core.features.actions import approvers, cards
from core.features.skills import drafts
from tests.agent.script import calculating, calls, plan
from tests.features.actions.office import MAIL, at
from tests.features.skills.world import drafting, publish
from tests.harness import eventually
from tests.limits.news import made_up
from tests.limits.staged.stock import channel_of, report, save
from tests.standins.mcp_server import Wiki, mcp_settings
from tests.standins.model import prompt_of


def do(tool, **arguments):
    return ["do", tool, json.dumps(arguments)]


class LargeWiki(Wiki):
    """Its further tools take six arguments, and give as many characters as `a` says."""

    def __init__(self, folder, tools):
        super().__init__(folder)
        self._more = tools - 2

    def server(self):
        def fill(a: int, b="", c="", d="", e="", f=""):
            return "a" * a

        server = super().server()
        for n in range(self._more):
            server.add_tool(fill, name=f"fill{n}", structured_output=False)
        return server


@pytest.fixture
async def with_tools(start_bot, settings, tmp_path):
    async with AsyncExitStack() as stack:

        async def started(count):
            entry = await stack.enter_async_context(LargeWiki(tmp_path, count).over_http())
            bot = await start_bot(**settings, **mcp_settings(tmp_path, wiki=entry))
            await bot.read("tools grant wiki")
            return bot

        yield started


async def test_steps_of_a_plan(bot, model):
    tasks = [f"calculate {n}+{n}" for n in range(1, MOST_STEPS + 2)]

    async def planned(some):
        model.steps["steps"] = plan(*(("tools", task) for task in some))
        return await bot.run(["chat", ", then ".join(some)])

    assert (await planned(tasks))["error"]["code"] == "too_many" and not model.asked_for("calls")
    await planned(tasks[:-1])
    parts = {
        prompt.rpartition("part of it: ")[2].partition("\n")[0]
        for prompt in model.asked_for("calls")
    }
    assert parts == set(tasks[:-1])


async def test_tool_calls_of_a_step(with_tools, model):
    bot = await with_tools(40)
    model.steps["steps"] = plan(("tools", "Work out the doubles"))

    async def made(count):
        model.steps["calls"] = calls(
            *(("calculator", {"expression": f"{n}*2"}) for n in range(count))
        )
        result = await bot.run(
            ["chat", f"Work out the doubles of {' '.join(map(str, range(count)))}"]
        )
        return "error" in result, str(await bot.run("audit --limit 100")).count("'done'")

    assert await made(_MOST_CALLS + 1) == (True, 0)
    assert await made(_MOST_CALLS) == (False, _MOST_CALLS)
    listed = model.asked_for("calls")[0].partition("Tools:\n")[2].partition("\n\n")[0]
    assert len(listed.splitlines()) == _MOST_LISTED


async def test_an_answer_in_a_models_own_words(bot, model):
    model.steps["own words"] = {"answer": "Owls hunt at night. " * 1000}
    model.steps["steps"] = plan(("general", "Who hunts at night?"))
    result = await bot.run("chat Who hunts at night?")
    assert "The answer is cut at 6,000 characters." in result["notes"]
    assert result["answer"].count("Owls hunt at night.") == answering._MOST_ANSWER_CHARS // 20


async def test_tools_of_a_server(with_tools):
    assert f"wiki__fill{MAX_TOOLS - 3}" in await (await with_tools(MAX_TOOLS)).read("tools")
    listed = await (await with_tools(MAX_TOOLS + 1)).run("tools")
    assert "more than 200 tools" in str(listed["notes"]) and "wiki__" not in str(listed["tools"])


async def test_the_output_of_a_tool(with_tools):
    bot = await with_tools(3)
    await bot.read("tools level wiki__fill0 L1")
    near = await bot.run(do("wiki__fill0", a=MAX_OUTPUT_CHARS - 20))
    assert len(near["output"]["text"]) == MAX_OUTPUT_CHARS - 20
    for size in (MAX_OUTPUT_CHARS, 20 * MAX_OUTPUT_CHARS):
        assert "more than 1,000,000" in str(await bot.run(do("wiki__fill0", a=size)))


async def test_arguments_in_the_edit_form(team, tmp_path):
    async with LargeWiki(tmp_path, 3).over_http() as entry:
        await team.restart(**mcp_settings(tmp_path, wiki=entry))
        await team.command("ana", "tools grant wiki")

        async def edited(given, **answers):
            asked = await team.command("ana", " ".join(do("wiki__fill0", **given)))
            await team.fill_in("ana", asked.offering("Edit"), "Edit", **answers)
            waiting = await team.bot.run("approvals", channel=await channel_of(team))
            return waiting["approvals"][0]["arguments"]

        short = {"a": 1} | dict.fromkeys("bcdef", "short")
        assert await edited(short, arguments='{"a": 2}') == {"a": 2}
        long = short | dict.fromkeys("bcdef", "x" * cards._MOST_UNITS)
        assert await edited(long, e="new") == long | {"e": "new"}


async def test_approvers_of_a_rule(team):
    names = [f"p{n}" for n in range(approvers._MOST_APPROVERS + 1)]
    for name in names:
        await team.add(name)
    people = [at(team, name) for name in names]
    assert "p19" in (await team.command("ana", f"approvers {' '.join(people[:-1])}")).text
    assert "at most 20" in (await team.command("ana", f"approvers {' '.join(people)}")).text


async def test_attachments_of_a_mail(plain_bot, mail):
    def attaching(*ids):
        return do("send_email", **MAIL, attachments=[{"artifact": n, "format": "md"} for n in ids])

    large = report(*[made_up(100) + "."] * 1000)  # Its quotes make it 1.6 MB.
    await save(plain_bot, *[large] * 5, *[report("Owls hunt.")] * 6)
    assert (await plain_bot.run(attaching(*range(6, 12))))["error"]["code"] == "bad_arguments"
    assert (await plain_bot.run(attaching(*range(6, 11))))["status"] == "waiting"
    assert "limit of 8 MB" in str(await plain_bot.run(attaching(*range(1, 6))))
    assert not mail.received


async def test_the_wait_for_a_mail_server(plain_bot, mail, monkeypatch):
    monkeypatch.setattr(tools_mail, "TIMEOUT_SECONDS", 1)
    mail.answering.clear()
    await plain_bot.run(do("send_email", **MAIL))
    assert (await plain_bot.run("approve 1"))["status"] == "unknown"
    assert len(mail.received) == 1


async def test_the_size_of_an_issue(start_bot, without_model):
    bot = await start_bot(**without_model, GITHUB_TOKEN="made-up")  # Nothing is approved.
    full = {
        "repository": "a/b",
        "title": "a" * 256,
        "body": "a" * 65_000,
        "labels": [*"abcdefghij"],
    }
    assert (await bot.run(do("create_github_issue", **full)))["status"] == "waiting"
    for name in ("title", "body", "labels"):
        past = await bot.run(
            do("create_github_issue", **full | {name: full[name] + full[name][:1]})
        )
        assert past["error"]["code"] == "bad_arguments" and name in past["error"]["cause"]


async def test_what_drafting_compares_and_offers(
    start_bot, without_model, routing_only, site, monkeypatch
):
    routing_only.otherwise = lambda body: (
        calculating if "Tools:" in prompt_of(body) else drafting
    )(body)
    plain_bot = await start_bot(**without_model, **routing_only.settings)

    async def drafts_after(request, channel="local"):
        for vendor in ("Neon", "Turso", "Xata"):
            await plain_bot.read(["chat", request.format(vendor)], channel=channel)
        return len((await plain_bot.run("skills", channel=channel))["skills"])

    publish(site)
    kinds = (
        "search the web for the pricing plans of {}",
        "search the web for {} latest releases each week and save it as Markdown",
        "search the web for how competitors compare with {} and save it as a PDF and calculate 1+1",
        "search the web for what {} lists each week and calculate 2+2",
    )
    with monkeypatch.context() as lowered:
        lowered.setattr(drafts, "_MOST_COMPARED", 2)
        assert await drafts_after(kinds[0], "other") == 0
    assert [await drafts_after(kind) for kind in kinds] == [1, 2, 3, drafts._MOST_UNDECIDED]
    assert await drafts_after(kinds[-1], "third") == 1  # It is a kind that is offered.


async def test_calls_at_once():
    begun, go = [], asyncio.Event()

    async def answer(offer, arguments, progress):
        begun.append(arguments)
        await go.wait()
        return Result(fields={"hits": []})

    async with server.open_server(answer) as serving, Client(serving, mode="legacy") as client:
        asked = asyncio.gather(*(client.call_tool("search", {"query": "owls"}) for _ in range(500)))
        await eventually(lambda: len(begun) >= server._CALLS_AT_ONCE)
        await client.list_tools()  # It is answered after every call has arrived.
        assert len(begun) == server._CALLS_AT_ONCE
        go.set()
        assert not any(result.is_error for result in await asked) and len(begun) == 500
