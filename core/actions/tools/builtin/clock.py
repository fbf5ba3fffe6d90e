"""The date and time."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from core.actions.tools.spec import TEXT, Level, ToolSpec, fields, string
from core.actions.tools.tool import Attempt, Done, Tool
from core.errors import Problem
from core.memory.preferences import zone_of
from core.store.database import Database
from core.text.plain import shorten

_TIME = ToolSpec(
    name="time",
    description="Give the current date and time.",
    input_schema=fields("zone", zone=string("Like Europe/Berlin. By default the asker's.", 64)),
    output_schema=fields(time={**TEXT, "format": "date-time"}, weekday=TEXT, zone=TEXT),
    level=Level.L0,
)


def time_tool(database: Database) -> Tool:
    return Tool(spec=_TIME, run=partial(_run, database))


async def _run(database: Database, attempt: Attempt) -> Done:
    if not (zone := attempt.call.arguments.get("zone")):
        async with database.connection() as db:
            zone = await zone_of(db, attempt.caller.channel, attempt.caller.person) or "UTC"
    try:
        now = datetime.now(ZoneInfo(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        cause = f"“{shorten(zone, 64)}” is not a time zone."
        raise Problem("bad_arguments", cause, "Name one like Europe/Berlin or UTC.") from None
    return Done({"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "zone": zone})
