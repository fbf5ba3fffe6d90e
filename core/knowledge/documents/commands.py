"""The commands for documents."""

from dataclasses import replace

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

DOCUMENTS = "documents"  # the topic of completions

_NAME = Parameter(
    name="name",
    help="A document's name, or the link, folder or ZIP file that documents came in.",
    kind="text",
    required=True,
    max_chars=4000,
    suggest=DOCUMENTS,
)
_AUDIENCE = "The word workspace, or channels with commas between them."

ADD = Command(
    name="docs add",
    help="Add files, pasted text or links (the web, GitHub, Notion, Confluence, Drive) as documents.",
    parameters=(
        Parameter(
            name="sources",
            help="Links to pages, spaces or folders. On the command line, also files and folders.",
            kind="words",
            max_chars=4000,
        ),
        Parameter(
            name="text",
            help="Text to keep as a document.",
            kind="text",
            option=True,
            max_chars=39_000,
        ),
        Parameter(
            name="name", help="A name for the pasted text.", kind="text", option=True, max_chars=200
        ),
        Parameter(name="share", help=_AUDIENCE, kind="text", option=True, overwrites=True),
        Parameter(
            name="replace",
            help="Replace documents of the same names, wherever they came from.",
            kind="flag",
            overwrites=True,
        ),
        Parameter(
            name="confirm",
            help="As an admin, accept who will see a source that not everyone may read.",
            kind="flag",
            overwrites=True,
        ),
    ),
    examples=(
        "docs add https://example.org/handbook.pdf",
        "docs add https://github.com/acme/platform/tree/main/docs --share workspace",
        "docs add --name Retention --text We keep logs for 180 days.",
    ),
    role=Role.MANAGER,
    slow=True,
    takes_files=True,
)
LIST = Command(
    name="docs list",
    help="List the documents that this channel can search.",
    parameters=(Parameter(name="containing", help="Only names with this in them.", kind="text"),),
    examples=("docs list", "docs list policy"),
)
SEARCH = Command(
    name="docs search",
    help="Find passages in this channel's documents.",
    parameters=(
        Parameter(
            name="query",
            help="A question, keywords, a “quoted phrase” or a document's name.",
            kind="text",
            required=True,
            keeps_quotes=True,
        ),
        Parameter(
            name="limit",
            help="How many passages to show (5 by default).",
            kind="number",
            option=True,
            maximum=100,
        ),
    ),
    examples=("docs search how long do we keep logs", "docs search ERR_CONN_RESET --limit 10"),
    slow=True,
)
GET = Command(
    name="docs get",
    help="Get a document's original file.",
    parameters=(replace(_NAME, help="The document's name."),),
    examples=("docs get handbook.pdf",),
)
# These wait their turn behind a running `docs add`, so they keep off the short queue.
REMOVE = Command(
    name="docs remove",
    help="Erase a document and all that was derived from it.",
    parameters=(_NAME,),
    examples=("docs remove handbook.pdf",),
    role=Role.MANAGER,
    slow=True,
    overwrites=True,
)
SHARE = Command(
    name="docs share",
    help="Let other channels, or the whole workspace, search a document.",
    parameters=(
        _NAME,
        Parameter(name="to", help=_AUDIENCE, kind="text", option=True, required=True),
    ),
    examples=("docs share handbook.pdf --to workspace", "docs share plan.md --to #sales, #legal"),
    role=Role.MANAGER,
    slow=True,
    overwrites=True,
)
UNSHARE = Command(
    name="unshare",
    help="Keep a shared document or memory to this channel again.",
    parameters=(_NAME,),
    examples=("unshare handbook.pdf",),
    role=Role.MANAGER,
    slow=True,
    overwrites=True,
)
SYNC = Command(
    name="docs sync",
    help="Read this channel's linked sources again now, and fill in missing vectors.",
    examples=("docs sync",),
    role=Role.MANAGER,
    slow=True,
)

COMMANDS = (ADD, LIST, SEARCH, GET, REMOVE, SHARE, SYNC, UNSHARE)
