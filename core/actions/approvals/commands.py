"""The commands that call a tool, decide on a request, and say who may."""

from core.chat.commands import Command, Parameter

_ID = Parameter(name="id", help="The request.", required=True, suggest="approvals")

DO = Command(
    name="do",
    help="Call a tool with no model. One that writes outside waits for approval.",
    parameters=(
        Parameter(name="tool", help="The tool's name.", required=True, max_chars=200),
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
)
REJECT = Command(
    name="reject",
    help="Reject a request, or withdraw your own.",
    parameters=(
        _ID,
        Parameter(name="reason", help="For the requester.", kind="text", max_chars=300),
    ),
    examples=("reject 12 That is the old address",),
)
APPROVERS = Command(
    name="approvers",
    help="Show who approves actions in this channel. Admins can change it.",
    parameters=(
        Parameter(
            name="who",
            help="People, Slack user groups or Discord roles; or managers.",
            kind="words",
        ),
        Parameter(name="tool", help="Change it only for this tool.", option=True, max_chars=200),
        Parameter(
            name="quorum", help="How many must approve.", kind="number", option=True, maximum=10
        ),
        Parameter(
            name="self_approval",
            help="Whether people may approve their own. sole: only a sole manager.",
            option=True,
            choices=("yes", "no", "sole"),
        ),
        Parameter(
            name="expiry", help="How long a request waits: 3d, 12h, 30m.", kind="text", option=True
        ),
        Parameter(
            name="dms", help="The channel that decides requests from DMs, or off.", option=True
        ),
        Parameter(name="reset", help="Go back to the default.", kind="flag"),
    ),
    examples=("approvers", "approvers --tool send_email --quorum 2 --expiry 3d"),
)

COMMANDS = (DO, APPROVALS, APPROVE, REJECT, APPROVERS)
