"""The command that opens Home."""

from core.chat.commands import Command, Parameter

HOME = Command(
    name="home",
    help="See your approvals, runs, saved cards, roadmaps and more, from all your channels.",
    parameters=(
        Parameter(name="section", help="One part of it, such as runs."),
        Parameter(name="page", help="The page of that section.", kind="number", option=True),
    ),
    examples=("home", "home saved --page 2"),
)

COMMANDS = (HOME,)
