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

COMMANDS = (USAGE,)
