"""The commands that list, govern and call tools, and decide on requests."""

from functools import partial

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

_TOOL = Parameter(name="tool", help="The tool's name.", required=True, max_chars=200)
_SERVER = Parameter(name="server", help="The MCP server's name.", required=True, max_chars=200)

TOOLS = Command(
    name="tools",
    help="List this channel's tools, or describe one.",
    parameters=(Parameter(name="tool", help="The tool to describe.", max_chars=200),),
    examples=("tools", "tools send_email"),
    slow=True,
)
# They may ask an MCP server what it offers.
_governing = partial(Command, role=Role.ADMIN, slow=True, overwrites=True)
ENABLE = _governing(
    name="tools enable",
    help="Turn a tool back on in this channel.",
    parameters=(_TOOL,),
    examples=("tools enable run_python",),
)
DISABLE = _governing(
    name="tools disable",
    help="Turn a tool off in this channel.",
    parameters=(_TOOL,),
    examples=("tools disable run_python",),
)
LEVEL = _governing(
    name="tools level",
    help="Set a tool's level in this channel: L3 needs approval, and L4 is blocked.",
    parameters=(
        _TOOL,
        Parameter(
            name="level",
            help="L0 computes, L1 reads, L2 writes locally, L3 writes outside, L4 is blocked.",
            required=True,
            choices=("l0", "l1", "l2", "l3", "l4"),
        ),
    ),
    examples=("tools level wiki__search L1",),
)
GRANT = _governing(
    name="tools grant",
    help="Let this channel use the tools of an MCP server.",
    parameters=(_SERVER,),
    examples=("tools grant wiki",),
)
REVOKE = _governing(
    name="tools revoke",
    help="Take an MCP server's tools away from this channel.",
    parameters=(_SERVER,),
    examples=("tools revoke wiki",),
    slow=False,
)
_number = partial(Parameter, kind="number", option=True)
AUDIT = Command(
    name="audit",
    help="Show this channel's tool calls, refused ones too, or export them as CSV.",
    parameters=(
        Parameter(name="csv", help="Attach them as a CSV file.", kind="flag"),
        _number(
            name="limit", help="How many: 20 by default, and 10,000 in a file.", maximum=10_000
        ),
        _number(name="before", help="Only those before the line with this id.", maximum=10**12),
    ),
    examples=("audit", "audit --csv"),
    role=Role.MANAGER,
)
AUDIT_ERASE = Command(
    name="audit erase",
    help="Erase a call's arguments from the audit, its request and its run. The line stays.",
    parameters=(
        Parameter(name="line", help="The line's id.", kind="number", required=True, maximum=10**12),
    ),
    examples=("audit erase 12",),
    role=Role.ADMIN,
    overwrites=True,
)

TOOL_COMMANDS = (TOOLS, ENABLE, DISABLE, LEVEL, GRANT, REVOKE, AUDIT, AUDIT_ERASE)


_ID = Parameter(name="id", help="The request.", required=True, suggest="approvals")

DO = Command(
    name="do",
    help="Call a tool with no model. One that writes outside waits for approval.",
    parameters=(
        _TOOL,
        Parameter(
            name="arguments",
            help="One JSON object.",
            kind="text",
            max_chars=200_000,
            looks_like=r"\{",
            keeps_quotes=True,
        ),
        Parameter(
            name="why", help="A reason, for the approver.", kind="text", option=True, max_chars=300
        ),
    ),
    examples=('do calculator {"expression": "6 * 7"}',),
    overwrites=True,
)
APPROVALS = Command(
    name="approvals",
    help="List the requests that wait in this channel, or show one in full.",
    parameters=(Parameter(name="id", help="The request to show.", suggest="approvals"),),
    examples=("approvals", "approvals 12"),
)
APPROVE = Command(
    name="approve",
    help="Approve a request, which then runs once.",
    parameters=(
        _ID,
        Parameter(name="again", help="Repeat an action whose outcome is unknown.", kind="flag"),
    ),
    examples=("approve 12",),
    overwrites=True,
)
REJECT = Command(
    name="reject",
    help="Reject a request, or withdraw your own.",
    parameters=(
        _ID,
        Parameter(name="reason", help="For the requester.", kind="text", max_chars=300),
    ),
    examples=("reject 12 That is the old address",),
    overwrites=True,
)
_rule = partial(Parameter, option=True, overwrites=True)
APPROVERS = Command(
    name="approvers",
    help="Show who approves actions in this channel. Admins can change it.",
    parameters=(
        Parameter(
            name="who",
            help="People, Slack user groups or Discord roles; or managers.",
            kind="words",
            overwrites=True,
        ),
        Parameter(name="tool", help="Change it only for this tool.", option=True, max_chars=200),
        _rule(name="quorum", help="How many must approve.", kind="number", maximum=10),
        _rule(
            name="self_approval",
            help="Whether people may approve their own. sole: only a sole manager.",
            choices=("yes", "no", "sole"),
        ),
        _rule(name="expiry", help="How long a request waits: 3d, 12h, 30m.", kind="text"),
        _rule(name="dms", help="The channel that decides requests from DMs, or off."),
        Parameter(name="reset", help="Go back to the default.", kind="flag", overwrites=True),
    ),
    examples=("approvers", "approvers --tool send_email --quorum 2 --expiry 3d"),
)

APPROVAL_COMMANDS = (DO, APPROVALS, APPROVE, REJECT, APPROVERS)
