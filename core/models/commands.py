"""The commands of the model layer."""

from core.chat.commands import Command, Parameter

USAGE = Command(
    name="usage",
    help="Show the model tokens that this channel has used, and your daily budget.",
    parameters=(
        Parameter(
            name="days",
            help="How many days to look back (30 by default).",
            kind="number",
            option=True,
            maximum=366,
        ),
    ),
    examples=("usage", "usage --days 7"),
)


def _limit(name: str, help: str, maximum: int, minimum: int = 0) -> Parameter:
    return Parameter(
        name=name, help=help, kind="number", option=True, minimum=minimum, maximum=maximum
    )


BUDGET = Command(
    name="budget",
    help="Show this workspace's budgets. An admin may change them.",
    parameters=(
        _limit("run_tokens", "Model tokens for one run.", 10**9),
        _limit("run_minutes", "Minutes of work for one run.", 1440, minimum=1),
        _limit("person_tokens", "Model tokens a day for one person.", 10**10),
        _limit("workspace_tokens", "Model tokens a day for the workspace.", 10**11),
        _limit("digest_percent", "The share of those that is kept for digests.", 100),
        Parameter(name="reset", help="Go back to the operator's settings.", kind="flag"),
    ),
    examples=("budget", "budget --run-tokens 100000"),
)

COMMANDS = (USAGE, BUDGET)
