"""The commands for runs."""

from core.chat.commands import Command, Parameter

RUNS = Command(
    name="runs", help="List this channel's latest runs, such as research.", examples=("runs",)
)
CANCEL = Command(
    name="cancel",
    help="Stop a run. It keeps what it has.",
    parameters=(Parameter(name="id", help="The run.", required=True, suggest="open_runs"),),
    examples=("cancel 12",),
)
TRACE = Command(
    name="trace",
    help="Attach a page that replays a run step by step.",
    parameters=(Parameter(name="id", help="The run.", required=True, suggest="runs"),),
    examples=("trace 12",),
)

COMMANDS = (RUNS, CANCEL, TRACE)
