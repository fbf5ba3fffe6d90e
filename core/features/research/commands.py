"""The commands that start research, and challenge its reports."""

from core.base.chat.commands import Command, Parameter
from core.features.artifacts.commands import ARTIFACTS

EFFORT_NAMES = ("quick", "thorough", "deep")  # Not from `assignment`, which would slow --help.

RESEARCH = Command(
    name="research",
    help="Research a question on the web and in the documents, and attach a checked report.",
    parameters=(
        Parameter(name="question", help="What you want to find out.", kind="text", required=True),
        Parameter(
            name="effort",
            help="How far to go. Thorough unless given.",
            option=True,
            choices=EFFORT_NAMES,
        ),
        Parameter(name="out", help="The report's file: .md, .pdf or .docx.", option=True),
    ),
    examples=(
        "research is pgvector fast enough for ten million vectors?",
        "research do statins prevent stroke? --effort deep --out statins.pdf",
    ),
    free_text=True,
)

_NUMBER = r"^#?\d+\.?$"
_PROPOSAL = Parameter(
    name="id", help="Its number in `challenges`.", required=True, max_chars=100, looks_like=_NUMBER
)

CHALLENGE = Command(
    name="challenge",
    help="Search for the case against a report, and propose a new version if there is one.",
    parameters=(
        Parameter(
            name="report",
            help="Its number in `artifacts`.",
            required=True,
            max_chars=100,
            looks_like=_NUMBER,
            suggest=ARTIFACTS,
        ),
        Parameter(
            name="claim", help="The main conclusion unless given.", kind="text", max_chars=1000
        ),
        Parameter(
            name="reason", help="Why you doubt it.", kind="text", option=True, max_chars=1000
        ),
    ),
    examples=("challenge 12", "challenge 12 it draws 15 watts --reason ours runs hot"),
)
CHALLENGES = Command(
    name="challenges",
    help="List the new versions that challenges have proposed, and that wait for a decision.",
    examples=("challenges",),
)
ACCEPT = Command(
    name="challenges accept",
    help="Make a proposed version the report's latest. For its asker and for managers.",
    parameters=(_PROPOSAL,),
    examples=("challenges accept 31",),
    overwrites=True,
)
DISMISS = Command(
    name="challenges dismiss",
    help="Turn a proposed version down. For the report's asker and for managers.",
    parameters=(_PROPOSAL,),
    examples=("challenges dismiss 31",),
    overwrites=True,
)
REWORK = Command(
    name="rework",
    help="Turn a report into a product plan or a decision memo.",
    parameters=(
        Parameter(name="into", help="What to make.", required=True, choices=("plan", "memo")),
        Parameter(
            name="report",
            help="Its number in `artifacts`. In a report's thread, leave it out.",
            max_chars=100,
            looks_like=_NUMBER,
            suggest=ARTIFACTS,
        ),
    ),
    examples=("rework memo 12",),
)

COMMANDS = (RESEARCH, REWORK, CHALLENGE, CHALLENGES, ACCEPT, DISMISS)
