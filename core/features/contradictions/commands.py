"""The commands that check documents against each other."""

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role
from core.knowledge.documents.commands import DOCUMENTS

CHECK = Command(
    name="docs check",
    help="Find where this channel's documents contradict each other.",
    parameters=(
        Parameter(
            name="name",
            help="Check only this document, link or folder against the rest.",
            kind="text",
            max_chars=4000,
            suggest=DOCUMENTS,
        ),
    ),
    examples=("docs check", "docs check handbook.pdf"),
)
DISMISS = Command(
    name="docs dismiss",
    help="Stop reporting a pair that docs check took for a contradiction.",
    parameters=(
        Parameter(
            name="id", help="The pair's number.", kind="number", required=True, maximum=10**15
        ),
    ),
    examples=("docs dismiss 3",),
    role=Role.MANAGER,
    overwrites=True,
)

COMMANDS = (CHECK, DISMISS)
