"""Draws the README's picture from the messages of docs/day.md: python -m tests.docs.picture

It needs Debian's `chromium` and `fonts-lato`.
"""

import asyncio
import os
import subprocess
import tempfile
from html import escape
from pathlib import Path

from tests.docs.day import new_day, steps
from tests.docs.pages import DOCS
from tests.docs.rows import Row, rows_of
from tests.machine import isolate_environment, temporary_cluster

LAST_ACT = "ana, in the thread: @insightgap mail that to ops@example.org"
_GAP = Row("gap", [("· · ·", set())])


def scene(team):
    """The channel and the conflict's thread, as HTML."""
    seen = team.messages
    header, conflict = seen.one("Digest ·"), seen.offering("Not a conflict")
    channel = [rows_of(each.post) for each in (header, conflict, seen.one("Saved by"))]
    report, alert, request = (
        rows_of(seen.offering(label).post) for label in ("Challenge", "Research again", "Approve")
    )
    asked = Row(
        "section", [("@insightgap", {"link"}), (LAST_ACT.partition("@insightgap")[2], set())]
    )
    thread = [
        _message(_without(report, "│ A nightly export", up_to="No chat model")),
        _message(_without(alert, "We concluded", up_to="What changed")),
        _message([asked], who="ana"),
        _message(_without(_without(request, "Why", up_to="to\n"), "subject", up_to="It waits")),
    ]
    panes = {"# platform": map(_message, channel), "Thread": thread}
    body = "".join(
        f"<section><h1>{title}</h1>{''.join(messages)}</section>"
        for title, messages in panes.items()
    )
    style = Path(__file__).with_suffix(".css").read_text()
    return f'<!doctype html><meta charset="utf-8"><style>{style}</style><main>{body}</main>'


def _without(rows, first, *, up_to):
    start, end = (
        next(at for at, row in enumerate(rows) if str(row).startswith(words))
        for words in (first, up_to)
    )
    return [*rows[:start], _GAP, *rows[end:]]


def _message(rows, who="insightgap"):
    drawn = "".join(f'<p class="{row.kind}">{"".join(map(_span, row.spans))}</p>' for row in rows)
    return f'<article class="{who}"><i>{who[0]}</i><div><h2>{who}</h2>{drawn}</div></article>'


def _span(span):
    text, styles = span
    return f'<span class="{" ".join(filter(None, styles))}">{escape(text)}</span>'


async def _played(database_url):
    async with new_day(database_url) as day:
        for step in steps():
            await day.play(step.act)
            if step.act == LAST_ACT:
                return scene(day.team)
    raise SystemExit(f"docs/day.md no longer has the act “{LAST_ACT}”.")


def draw(page, file):
    from PIL import Image

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scene.html").write_text(page)
        options = (
            "--headless --no-sandbox --hide-scrollbars --disable-lcd-text --screenshot=scene.png"
        )
        options += (
            " --window-size=1100,1400 --force-device-scale-factor=1.75 --user-data-dir=profile"
        )
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        command = ["chromium", *options.split(), offline, f"file://{folder}/scene.html"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with Image.open(Path(folder, "scene.png")) as shot:
            inked = shot.convert("RGB").point(lambda level: 255 - level).getbbox()
            colours = shot.convert("RGB").crop(inked).quantize(256, Image.Quantize.MAXCOVERAGE)
            colours.save(file, optimize=True)


if __name__ == "__main__":
    isolate_environment(os.environ)
    with temporary_cluster(durable=False) as cluster:
        draw(asyncio.run(_played(cluster.url)), DOCS / "picture.png")
