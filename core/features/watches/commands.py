"""The commands for watches and the weekly brief."""

from dataclasses import replace

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

WATCHES = "watches"
MAX_CLAIM_CHARS = 500

_ID = Parameter(
    name="id", help="The watch's number.", required=True, looks_like=r"^#?\d+$", suggest=WATCHES
)

WATCH = Command(
    name="watch",
    help="Keep a claim or a report under watch, and hear when the evidence changes.",
    parameters=(
        Parameter(
            name="claim",
            help="The statement to watch.",
            kind="text",
            max_chars=MAX_CLAIM_CHARS,
            reads_as="statement",
        ),
        Parameter(
            name="report",
            help="In its place, a report's number, as artifacts lists it.",
            kind="number",
            option=True,
            maximum=10**15,
        ),
        Parameter(name="web", help="Search the web for it every day.", kind="flag"),
    ),
    examples=("watch Kestrel keeps logs for 180 days --web", "watch --report 3"),
    slow=True,
)
LIST = Command(
    name="watches",
    help="List this channel's watches, or show one with its evidence and alerts.",
    parameters=(
        replace(_ID, required=False),
        Parameter(name="page", help="The page of the list.", kind="number", option=True),
    ),
    examples=("watches", "watches 3"),
)
CHECK = Command(
    name="watches check",
    help="Check the watches now: against sources, documents, cited pages and a search.",
    parameters=(replace(_ID, required=False, help="Use the web for this watch only."),),
    examples=("watches check 3",),
    slow=True,
)
PAUSE = Command(
    name="watches pause",
    help="Stop checking a watch for now.",
    parameters=(_ID,),
    examples=("watches pause 3",),
)
RESUME = Command(
    name="watches resume",
    help="Check a paused watch again.",
    parameters=(_ID,),
    examples=("watches resume 3",),
)
END = Command(
    name="watches end",
    help="End a watch for good.",
    parameters=(_ID,),
    examples=("watches end 3",),
    overwrites=True,
)
BRIEF = Command(
    name="brief",
    help="Post what this channel learned in the last week, or schedule that for every week.",
    parameters=(
        Parameter(
            name="when",
            help="A day and a time, or off. Leave it out to get the brief now.",
            kind="text",
            max_chars=200,
            looks_like=r"^(?:off$|\d|(?:(?:every|each|on|weekly) )*(?:mon|tue|wed|thu|fri|sat|sun))",
            overwrites=True,
        ),
    ),
    examples=("brief", "brief fridays 16:00 Europe/Berlin", "brief off"),
    role=Role.MANAGER,
)

COMMANDS = (WATCH, LIST, CHECK, PAUSE, RESUME, END, BRIEF)
