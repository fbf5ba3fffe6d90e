"""The date and time."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from core.actions.tools.spec import TEXT, Level, ToolSpec, fields, string
from core.actions.tools.tool import Attempt, Done, Tool
from core.errors import Problem
from core.text.plain import shorten


async def _run(attempt: Attempt) -> Done:
    zone = attempt.call.arguments.get("zone") or attempt.caller.person.zone or "UTC"
    try:
        now = datetime.now(ZoneInfo(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        cause = f"“{shorten(zone, 64)}” is not a time zone."
        raise Problem("bad_arguments", cause, "Name one like Europe/Berlin or UTC.") from None
    return Done({"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "zone": zone})


TIME = Tool(
    spec=ToolSpec(
        name="time",
        description="Give the current date and time.",
        input_schema=fields("zone", zone=string("Like Europe/Berlin. By default the asker's.", 64)),
        output_schema=fields(time={**TEXT, "format": "date-time"}, weekday=TEXT, zone=TEXT),
        level=Level.L0,
    ),
    run=_run,
)
