"""Attaching the chart of a person's progress."""

from collections.abc import Sequence
from dataclasses import replace

from core.chat.message import File
from core.chat.request import Result
from core.errors import Problem
from core.learning.desk import Charts
from core.learning.records import Roadmap


async def with_chart(charts: Charts, roadmaps: Sequence[Roadmap], result: Result) -> Result:
    if not roadmaps:
        return result
    try:
        chart = File("progress.png", await charts.progress(roadmaps))
    except Problem as problem:
        return replace(result, notes=(*result.notes, problem.cause))
    (message,) = result.messages
    return replace(result, messages=(replace(message, files=(chart,)),))
