import asyncio
import csv
import io

import psycopg
import pytest

from core.base.tools.audit import AuditEntry, masked, record
from tests.harness import eventually

MAIL = {"to": "vendor@example.org", "subject": "Hello", "body": "Our plan."}


async def exported(desk, line="audit --csv"):
    (file,) = (await desk.bot.result(line)).messages[0].files
    return list(csv.DictReader(io.StringIO(file.content.decode("utf-8-sig"), newline="")))


async def test_every_call_has_a_line_in_its_own_channel(desk):
    await desk.do("calculator", {"expression": "1/0"})
    await desk.do("delete_file", {"path": "a"})
    await desk.do("rm -rf", {})
    await desk.do("send_email", MAIL, approve=True, run="1")
    await desk.do("time", {}, channel="other")
    lines = (await desk.run("audit"))["audit"]
    assert [(line["tool"], line["outcome"], line["reason"]) for line in lines] == [
        ("send_email", "done", ""),
        ("", "failed", "unknown_tool"),
        ("delete_file", "blocked", "tool_blocked"),
        ("calculator", "failed", "no_result"),
    ]
    assert lines[1]["arguments"] == '{"tool": "rm_rf"}'
    sent = lines[0]
    assert (sent["who"], sent["approvers"], sent["run"]) == ("slack:U1", "slack:U2", "1")
    assert sent["hash"] == (await desk.check("send_email", MAIL)).hash
    shown = await desk.read("audit")
    assert "To: vendor@example.org · Subject: Hello · Body: Our plan." in shown
    assert "failed (no result)" in shown and "{" not in shown
    newest = await desk.run("audit --limit 3")
    assert newest["notes"] == [f"For older lines add --before {lines[2]['id']}."]
    assert (await desk.run(f"audit --before {lines[2]['id']}"))["audit"] == lines[3:]


async def test_a_call_that_was_cut_short_stays_started(desk, mail):
    mail.answering.clear()
    sending = asyncio.create_task(desk.do("send_email", MAIL, approve=True))
    await eventually(lambda: mail.received)
    sending.cancel()
    await asyncio.gather(sending, return_exceptions=True)
    assert [line["outcome"] for line in (await desk.run("audit"))["audit"]] == ["started"]


async def test_lines_cannot_be_changed_but_their_arguments_can_be_erased(desk):
    await desk.do("send_email", MAIL)
    await desk.do("send_email", MAIL, approve=True)
    async with desk.bot.database.connection() as db:
        for query in ("UPDATE audit SET tool = ''", "DELETE FROM audit", "TRUNCATE audit CASCADE"):
            with pytest.raises(psycopg.Error, match="append-only"):
                await db.execute(query)
    before = (await desk.run("audit"))["audit"]
    erase = f"audit erase {before[0]['id']}"
    assert (await desk.run(erase, channel="other"))["error"]["code"] == "not_found"
    assert (await desk.run("audit"))["audit"] == before
    await desk.run(erase)
    erasure, *after = (await desk.run("audit"))["audit"]
    assert after == [{**line, "arguments": None} for line in before]
    assert (erasure["tool"], erasure["reason"]) == ("audit erase", f"line={before[0]['id']}")


async def test_an_admins_changes_are_lines_that_cannot_be_erased(open_desk, tmp_path):
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"wiki": {"command": "false"}}}')
    desk = await open_desk(INSIGHTGAP_MCP_CONFIG=str(tmp_path / "mcp.json"))
    changes = {
        "tools disable time": "tool=time",
        "tools enable time": "tool=time",
        "tools level writeFile L3": "tool=write_file level=L3",
        "tools grant wiki": "server=wiki",
        "tools revoke wiki": "server=wiki",
        "approvers managers --quorum 2 --expiry 3d": "who=managers quorum=2 expiry=3d",
        "approvers --tool send_email --reset": "tool=send_email reset=yes",
        "approvers --dms off": "dms=off",
        "budget --run-tokens 20000 --digest-percent 0": "run_tokens=20000 digest_percent=0",
        "budget --reset": "reset=yes",
        "web block www.a.example b.example": "change=block domains=a.example,b.example",
        "web off": "change=off",
    }
    refused = ("tools level send_email L1", "approvers --expiry never", "budget --run-minutes 99")
    for line in (*changes, "approvers", "budget", "web", "web clear c.example", *refused):
        await desk.run(line)
    await desk.run("audit erase 3")
    *lines, _ = reversed((await desk.run("audit"))["audit"])
    assert [line["reason"] for line in lines] == list(changes.values())
    for command, line in zip(changes, lines, strict=True):
        assert command.startswith(line["tool"]) and line["outcome"] == "changed"
        assert line["who"] == "local:operator"


async def test_the_export_holds_no_formula_and_no_secret(open_desk):
    desk = await open_desk(SLACK_SIGNING_SECRET="plainlookingvalue")
    await desk.do("write_file", {"path": "a", "content": 'plainlookingvalue,"Größe"\n=1+1'})
    formulas = ['=HYPERLINK("x")', "+1", "-1", "@SUM(A1)", "\t=1", " =1", "12e45"]
    channel = (await desk.caller()).channel
    async with desk.bot.database.connection() as db:
        for at, name in enumerate(formulas):
            person = f"slack:U{at + 2}"
            query = "INSERT INTO members (workspace, person, name) VALUES ('local', %s, %s)"
            await db.execute(query, [person, name])
            entry = AuditEntry(channel_id=channel.id, person=person, tool="time", hash="a")
            await record(db, entry, "done")
    written, *others = reversed(await exported(desk))
    assert [row["name"] for row in others] == [f"'{name}" for name in formulas]
    assert written["arguments"] == '{"content": "[masked],\\"Größe\\"\\n=1+1", "path": "a"}'


@pytest.mark.parametrize(
    "value",
    [
        {"data": {"apiKey": "hunter2"}},
        {"data": [{"Password": ["hunter2"]}]},
        "https://ana:hunter2@example.org/",
        "https://example.org/?a=1&access_token=hunter2",
        "https://example.org/?key=hunter2",
        "https://hooks.slack.com/services/T1/B1/hunter2",
        "https://discord.com/api/webhooks/1/hunter2",
        "Authorization: Bearer hunter2",
        "the password: hunter2 is new",
        "TOKEN = 'a hunter2'",
        "use ghp_hunter2hunter2hunter2",
    ],
)
def test_secrets_are_masked_by_name_and_by_shape(value):
    assert "hunter2" not in str(masked(value))


def test_ordinary_words_are_not_masked():
    ordinary = {"author": "Ana", "max_tokens": 5, "body": "Basic understanding of the token budget"}
    assert masked(ordinary, ["Ana"]) == ordinary
