"""The text that a claim is about, as the one document of a channel of its own."""

import tempfile
from pathlib import Path


async def add_page(bot, case):
    """Returns the channel."""
    channel = f"claim-{case['id']}"
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.txt"
        page.write_text("\n\n".join(case["evidence"]), encoding="utf-8")
        added = await bot.run(["docs", "add", page], channel=channel)
    assert "error" not in added, added["error"]
    return channel
