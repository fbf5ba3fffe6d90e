"""Draws the README's picture: python -m tests.docs.picture [--phone FILE]

It is a digest of real release notes, in a channel that holds those projects' older documents. The
chat model comes from the usual settings. It needs ../shared, and Debian's `chromium` and `fonts-lato`.
"""

import argparse
import asyncio
import os
import subprocess
import tempfile
from contextlib import suppress
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt
from PIL import Image

from tests.benchmarks.drift import records
from tests.benchmarks.verdicts import SETTINGS
from tests.docs.pages import DOCS
from tests.docs.rows import rows_of
from tests.harness import eventually
from tests.machine import SHARED, isolate_environment, temporary_cluster
from tests.standins.web import Site, rss
from tests.stories.conftest import team_on

DRIFT = SHARED / "data/drift"
RELEASES = {
    "httpx 0.28.0": "28 Nov 2024",
    "pgvector 0.8.0": "30 Oct 2024",
    "pgvector 0.8.2": "25 Feb 2026",
}
WIDE, PHONE = 1100, 375


def entries():
    for release in records(DRIFT / "releases.jsonl"):
        if day := RELEASES.get(title := release["title"]):
            yield {
                "title": title,
                "link": f"https://releases.example/{title.replace(' ', '/')}",
                "description": MarkdownIt().render(release["text"]),
                "pubDate": f"{day} 12:00 GMT",
            }


async def columns(database_url, model):
    """The digest's opening and its first two cards, in two columns."""
    async with Site() as site:
        settings = {"INSIGHTGAP_EMBEDDING_MODEL": "", "SEARXNG_URL": site.url(), **model}
        async with team_on("slack", database_url, None, **settings) as team:
            for line in ("web off", "focus HTTP clients, vector search"):
                await team.command("ana", line)
            for folder in ("httpx", "pgvector"):
                await team.bot.run(["docs", "add", DRIFT / "docs" / folder], channel=team.key)
            feed = site.serve("/feed", rss(list(entries()), "Releases"))
            with suppress(TimeoutError):  # A model may take longer than a story waits.
                await team.command("ana", f"digest {feed}")
            await eventually(lambda: team.messages.cards, seconds=3600)
            await team.settle()
            seen = team.messages
            return [[seen.one("Digest ·"), seen.cards[0]], [seen.cards[1]]]


def page(shown, width):
    body = "".join(f"<section>{''.join(map(_message, column))}</section>" for column in shown)
    style = Path(__file__).with_suffix(".css").read_text()
    main = f'<main style="width: {width}px"><h1># platform</h1>{body}</main>'
    return f'<!doctype html><meta charset="utf-8"><style>{style}</style>{main}'


def _message(seen):
    rows = rows_of(seen.post)
    drawn = "".join(f'<p class="{row.kind}">{"".join(map(_span, row.spans))}</p>' for row in rows)
    return f"<article><i>i</i><div><h2>insightgap</h2>{drawn}</div></article>"


def _span(span):
    text, styles = span
    return f'<span class="{" ".join(filter(None, styles))}">{escape(text)}</span>'


def draw(html, file):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scene.html").write_text(html)
        options = (
            "--headless --no-sandbox --hide-scrollbars --disable-lcd-text --screenshot=scene.png"
            f" --window-size={WIDE},2400 --force-device-scale-factor=1.75 --user-data-dir=profile"
        )
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        command = ["chromium", *options.split(), offline, f"file://{folder}/scene.html"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with Image.open(Path(folder, "scene.png")) as shot:
            inked = shot.convert("RGB").point(lambda level: 255 - level).getbbox()
            colours = shot.convert("RGB").crop(inked).quantize(256, Image.Quantize.MAXCOVERAGE)
            colours.save(file, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=DOCS / "picture.png")
    parser.add_argument("--phone", type=Path, help="Also draw it there, at a phone's width.")
    files = parser.parse_args()
    chosen = {key: value for key, value in os.environ.items() if key.startswith(SETTINGS)}
    isolate_environment(os.environ)
    with temporary_cluster(durable=False) as cluster:
        posted = asyncio.run(columns(cluster.url, chosen))
    draw(page(posted, WIDE), files.out)
    if files.phone:
        draw(page(posted, PHONE), files.phone)
