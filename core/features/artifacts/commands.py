"""The commands that list and manage artifacts."""

from core.base.chat.commands import Command, Parameter

ARTIFACTS = "artifacts"  # the topic of completions

_ID = Parameter(
    name="id", help="Its number in the list.", required=True, max_chars=100, suggest=ARTIFACTS
)

LIST = Command(
    name="artifacts",
    help="List or search this channel's reports, plans and memos.",
    parameters=(Parameter(name="words", help="Only those with all these words.", kind="text"),),
    examples=("artifacts", "artifacts vector database"),
)
GET = Command(
    name="artifacts get",
    help="Get an artifact as a Markdown, PDF or DOCX file.",
    parameters=(
        _ID,
        Parameter(name="format", help="md unless given.", choices=("md", "pdf", "docx")),
        Parameter(name="version", help="The latest unless given.", kind="number", option=True),
        Parameter(name="out", help="The file's name. Its ending picks the format.", option=True),
    ),
    examples=("artifacts get 12 pdf", "artifacts get 12 --version 1 --out plan.docx"),
    slow=True,
)
DELETE = Command(
    name="artifacts delete",
    help="Delete an artifact with all its versions and posted copies.",
    parameters=(_ID,),
    examples=("artifacts delete 12",),
    overwrites=True,
)

COMMANDS = (LIST, GET, DELETE)
