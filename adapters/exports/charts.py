"""Charts as PNG. Their words reach typst as JSON data, and never as source."""

import asyncio
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from adapters.exports.exporter import EXPORTING
from core.errors import Problem
from core.learning.records import Roadmap
from core.text.plain import shorten

log = logging.getLogger(__name__)

_TEMPLATE = Path(__file__).with_name("progress.typ")


class TypstCharts:
    async def progress(self, roadmaps: Sequence[Roadmap]) -> bytes:
        content = json.dumps(list(map(_content, roadmaps)))
        return await asyncio.get_running_loop().run_in_executor(EXPORTING, _drawn, content)


def _content(roadmap: Roadmap) -> dict[str, object]:
    steps = [
        {
            "n": step.n,
            "title": shorten(step.lesson.title, 60),
            "done": step.done_at and step.done_at.date().isoformat(),
            "next": step == roadmap.next_step,
        }
        for step in roadmap.steps
    ]
    return {"topic": shorten(roadmap.topic, 80), "steps": steps}


def _drawn(content: str) -> bytes:
    import typst

    try:
        compiler = typst.Compiler(_TEMPLATE, sys_inputs={"roadmaps": content})
        png = compiler.compile(format="png", ppi=160)
    except BaseException as error:  # A panic in typst's Rust is no Exception.
        log.exception("A chart could not be drawn.")
        raise Problem("export_failed", "The chart could not be drawn.", "Try again.") from error
    assert isinstance(png, bytes)
    return png
