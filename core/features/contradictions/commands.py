"""The command that checks documents against each other."""

from core.base.chat.commands import Command, Parameter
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
