"""The commands for roadmaps."""

from core.base.chat.commands import Command, Parameter

ROADMAPS = "roadmaps"

_ID = Parameter(name="id", help="The roadmap's number.", required=True, suggest=ROADMAPS)
_WEB = Parameter(name="web", help="Search the web for reading too.", kind="flag")

ROADMAP = Command(
    name="roadmap",
    help="Plan 5 to 10 steps for learning a topic, from the documents or the web too.",
    parameters=(
        Parameter(
            name="topic", help="What you want to learn.", kind="text", required=True, max_chars=200
        ),
        _WEB,
    ),
    examples=("roadmap our deploy process", "roadmap Postgres replication --web"),
)
LIST = Command(
    name="roadmaps",
    help="List this channel's roadmaps, with your progress.",
    examples=("roadmaps",),
)
SHOW = Command(
    name="roadmaps open",
    help="Show a roadmap with your progress, and attach a chart.",
    parameters=(_ID,),
    examples=("roadmaps open 3",),
    slow=True,
)
DONE = Command(
    name="roadmaps done",
    help="Tick off a step for yourself.",
    parameters=(
        _ID,
        Parameter(name="step", help="The step's number.", kind="number", required=True, maximum=10),
        Parameter(name="undo", help="Take the tick back.", kind="flag"),
    ),
    examples=("roadmaps done 3 1",),
)
REPLAN = Command(
    name="roadmaps replan",
    help="Plan anew the steps that nobody has done.",
    parameters=(
        _ID,
        Parameter(name="wish", help="What should be different.", kind="text", max_chars=200),
        _WEB,
    ),
    examples=("roadmaps replan 3 more on failover",),
    overwrites=True,
)
DELETE = Command(
    name="roadmaps delete",
    help="Delete a roadmap, with everyone's ticks.",
    parameters=(_ID,),
    examples=("roadmaps delete 3",),
    overwrites=True,
)
PROGRESS = Command(
    name="progress",
    help="See how you are doing: progress, strengths, weak spots and what to do next.",
    examples=("progress",),
    slow=True,
)

COMMANDS = (ROADMAP, LIST, SHOW, DONE, REPLAN, DELETE, PROGRESS)
