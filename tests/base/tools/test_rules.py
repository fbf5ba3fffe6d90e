"""What is checked before a call, and who may change that."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.base.chat.events import Role
from core.base.chat.layout.markdown import to_markdown
from core.base.chat.message import Message
from core.base.errors import Problem
from core.base.tools.schemas import check_arguments, checked_output
from core.base.tools.shown import show_arguments, visible
from core.base.tools.tool import CALL, Approved, Call, Level, ToolSpec, canonical
from core.features.actions import toolbox
from tests.harness import eventually
from tests.standins.slack.server import Slack

MAIL = {"to": "vendor@example.org", "subject": "Hello", "body": "Two lines,\nno more."}


def spec_with(schema):
    schemas = {"input_schema": schema, "output_schema": schema}
    return ToolSpec(name="wiki__add", description="", level=Level.L3, server="wiki", **schemas)


def call_with(arguments):
    return Call(channel_id=1, tool="t", level=Level.L3, definition="", written=canonical(arguments))


async def test_unconfigured_tools_say_what_to_set_and_do_not_run(open_desk):
    desk = await open_desk()
    tools = {tool["name"]: tool for tool in (await desk.run("tools"))["tools"]}
    assert [name for name, tool in tools.items() if tool["needs_approval"]] == [
        *("send_email", "submit_form", "create_github_issue", "post_to_channel", "edit_page")
    ]
    assert "SMTP_URL and EMAIL_FROM" in tools["send_email"]["off"]
    assert "GITHUB_TOKEN" in await desk.read("tools")
    outcome = await desk.do("send_email", MAIL, approve=True)
    assert outcome.status == "blocked" and "SMTP_URL" in outcome.problem.remedy


async def test_a_call_is_the_same_however_it_is_spelled_and_after_being_stored(desk):
    call = await desk.check("send_email", MAIL)
    for name in ("sendEmail", " Send-Email ", "SEND EMAIL", "sendemail", "ｓｅｎｄ_email"):
        assert (await desk.check(name, dict(reversed(MAIL.items())))).hash == call.hash
    assert CALL.load(CALL.dump(call).obj) == call
    assert (await desk.check("send_email", {**MAIL, "body": "Other"})).hash != call.hash
    assert (await desk.check("send_email", MAIL, channel="other")).hash != call.hash
    assert "send_email" in (await desk.check("send_mail", MAIL)).problem.remedy


async def test_an_l3_call_runs_only_with_the_approval_of_that_very_call(desk, mail):
    call, caller = await desk.check("send_email", MAIL), await desk.caller()
    other = replace(call, written=call.written.replace("vendor", "thief"))
    yes = Approved(id="7", hash=call.hash, by=("slack:U2",))
    refused = [
        await desk.execute(call),
        await desk.execute(replace(call, level=Level.L0)),
        await toolbox.execute(desk.services, caller, other, key="k", approved=yes),
        await desk.execute(call, approve=True, channel="other"),
    ]
    assert {each.status for each in refused} == {"blocked"} and not mail.received
    assert (
        await toolbox.execute(desk.services, caller, call, key="k", approved=yes)
    ).status == "done"
    assert len(mail.received) == 1


async def test_rules_that_changed_while_a_call_waited_apply(desk, mail):
    waiting, quick = await desk.check("send_email", MAIL), await desk.check("time", {})
    await desk.run("tools disable send_email")
    await desk.run("tools level time L3")
    assert (await desk.execute(waiting, approve=True)).problem.code == "tool_off"
    assert (await desk.execute(quick)).problem.code == "not_approved"
    assert (await desk.check("send_email", MAIL, channel="other")).needs_approval
    await desk.run("tools enable send_email")
    await desk.run("tools level send_email L4")
    assert (await desk.execute(waiting, approve=True)).problem.code == "tool_blocked"
    await desk.run("tools level send_email L3")
    assert (await desk.execute(waiting, approve=True)).status == "done"


async def test_a_built_in_tool_is_never_lowered(desk):
    for line in ("tools level send_email L2", "tools level delete_file L3"):
        assert (await desk.run(line))["error"]["code"] == "not_allowed"
    assert (await desk.do("delete_file", {"path": "a"}, approve=True)).status == "blocked"


async def test_members_compute_and_read_but_do_not_write(desk):
    assert (await desk.do("list_files", "", role=Role.MEMBER)).status == "done"
    for name, arguments in (("write_file", {"path": "a", "content": ""}), ("send_email", MAIL)):
        assert (await desk.check(name, arguments, role=Role.MEMBER)).problem.code == "not_allowed"


async def test_arguments_that_cannot_be_trusted_are_refused_with_the_reason(desk):
    for arguments, reason in (
        ('{"expression": 1', "not JSON"),
        ("[1]", "not a JSON object"),
        ('{"expression": "1", "expression": "2"}', "same key twice"),
        ('{"expression": NaN}', "JSON cannot carry"),
        ('{"expression": 1e999}', "JSON cannot carry"),
        ('{"expression": "\\u0000"}', "NUL"),
        ('{"expression": "\\ud800"}', "surrogate"),
        ('{"a":' * 30 + "1" + "}" * 30, "nested"),
        ("[" * 100_000, "JSON cannot carry"),
        ({"expression": "1" * 300_000}, "characters"),
        ({"expression": 1}, "expression must have the type string"),
        ({"expression": "1", "more": 1}, "'more' was unexpected"),
        ({}, "'expression' is a required"),
    ):
        outcome = await desk.check("calculator", arguments)
        assert outcome.status == "failed" and reason in outcome.problem.cause
    assert len((await desk.run("audit"))["audit"]) == 13


@pytest.mark.parametrize(
    ("format", "right", "wrong"),
    [
        ("email", "a@example.org", "a@example.org, b@example.org"),
        ("date-time", "2026-01-02T03:04:05Z", "tomorrow"),
        ("date", "2026-02-28", "2026-02-30"),
        ("uri", "https://example.org/", "not a uri"),
    ],
)
def test_formats_are_checked_on_the_way_in_and_out(format, right, wrong):
    spec = spec_with(
        {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"format": format}}}
    )
    assert checked_output(spec, {"a": right}) == {"a": right}
    for check in (check_arguments, checked_output):
        with pytest.raises(Problem, match=f"format {format}"):
            check(spec, {"a": wrong})


def test_a_schema_that_is_broken_or_refers_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    for schema in ({"$ref": (tmp_path / "schema.json").as_uri()}, {"$ref": "#"}, {"type": 3}):
        with pytest.raises(Problem, match="A schema of"):
            check_arguments(spec_with(schema), {})


async def test_a_remote_schema_is_never_fetched(site):
    with pytest.raises(Problem, match="never fetched"):
        check_arguments(spec_with({"$ref": site.serve("/schema", {})}), {})
    assert not site.visits


async def test_the_approver_sees_the_sender_and_what_would_hide_in_the_text(desk):
    call = await desk.check("send_email", {**MAIL, "body": "Pay\u202e 100\U000e0041"})
    shown = await toolbox.show(desk.services, call)
    card = to_markdown(Message(blocks=shown.blocks))
    assert "Pay⟨U+202E⟩ 100⟨U+E0041⟩" in card and "bot@example.org" in card and not shown.files


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text("ab `\n*<@\u200b", min_size=1, max_size=40), max_size=12), st.integers(1, 60)
)
def test_every_argument_is_shown_in_full(values, times):
    arguments = {f"k{at}": f"x{value * times}x" for at, value in enumerate(values)}
    shown = show_arguments(call_with(arguments))
    texts = [block.text for block in shown.blocks] + [file.content.decode() for file in shown.files]
    whole = "".join(t if isinstance(t, str) else "".join(span.text for span in t) for t in texts)
    assert all(visible(value) in whole for value in arguments.values())


async def test_in_slack_everyone_lists_tools_and_only_admins_govern_them(open_desk):
    async with Slack() as slack:
        desk, ana = await open_desk(**slack.settings()), slack.add_user("Ana")
        async with desk.bot.serving():
            await slack.command(ana, "tools disable time")
            await slack.wait_for("Only an admin")
            await slack.command(ana, "tools")
            assert (await slack.wait_for("calculator")).private_to == ana
            await slack.command(ana, "audit --csv")
            await slack.wait_for("0 lines")

            there = slack.add_channel("legal")
            await slack.command(ana, "audit", channel=there)
            await slack.wait_for("No tool was called", channel=there)
            post = {"channel": "#legal", "text": "<!channel> *Read* this"}
            here = f"slack:{slack.team}:CELSEWHERE"
            for _ in range(2):
                assert (await desk.do("post_to_channel", post, approve=True, channel=here)).output
            await eventually(lambda: slack.messages(containing="*Read* this"))
            stranger = await desk.check("post_to_channel", post, channel="slack:TOTHER:C1")
        assert len(slack.messages(containing="*Read* this", channel=there)) == 1
        assert stranger.problem.code == "not_found"
