"""The command that starts research."""

from core.chat.commands import Command, Parameter
from core.research.effort import EFFORTS

RESEARCH = Command(
    name="research",
    help="Research a question on the web and in the documents, and attach a checked report.",
    parameters=(
        Parameter(name="question", help="What you want to find out.", kind="text", required=True),
        Parameter(
            name="effort",
            help="How far to go. Thorough unless given.",
            option=True,
            choices=tuple(EFFORTS),
        ),
        Parameter(name="out", help="The report's file: .md, .pdf or .docx.", option=True),
    ),
    examples=(
        "research is pgvector fast enough for ten million vectors?",
        "research do statins prevent stroke? --effort deep --out statins.pdf",
    ),
    free_text=True,
)

COMMANDS = (RESEARCH,)
