"""What a result looks like to whoever it is sent to."""

from tests.agent.script import SPECS, VENDOR


async def test_a_report_is_checked_and_mailed(bot, add):
    await add(bot, SPECS)
    request = f"research the Kestrel board, check it against our docs, and mail it to {VENDOR}"
    await bot.run(["chat", request])
    (waiting,) = (await bot.run("approvals"))["approvals"]
    assert waiting["arguments"]["subject"] == "The Kestrel board"
    assert "Kestrel" in waiting["arguments"]["body"]

    await bot.run(["chat", f"mail artifact 1 to {VENDOR} as Markdown"])
    newest = (await bot.run("approvals"))["approvals"][0]
    assert newest["arguments"]["attachments"] == [{"artifact": 1, "format": "md", "version": 1}]


async def test_a_tools_output_is_the_answer(bot):
    assert (await bot.run(["chat", "what is 12 * 7?"]))["answer"] == "84"
    assert (await bot.run(["chat", "what is 2^3 × 3 ÷ 2?"]))["answer"] == "12.0"
