"""Memory's commands."""

from core.base.chat.commands import Command, Parameter

MAX_MEMORY_CHARS = 4000

REMEMBER = Command(
    name="remember",
    help="Keep a fact for this channel, or a preference of your own.",
    slow=True,
    parameters=(
        Parameter(
            name="text",
            help="What to remember.",
            kind="text",
            required=True,
            max_chars=MAX_MEMORY_CHARS,
            reads_as="statement",
        ),
        Parameter(
            name="at",
            help="When it was said, such as 2025-05-08T13:56. Now unless given.",
            kind="text",
            option=True,
            max_chars=60,
        ),
        Parameter(
            name="thread", help="The conversation that it is part of.", option=True, max_chars=200
        ),
        Parameter(
            name="share",
            help="Who else sees it: workspace, or channels.",
            kind="text",
            option=True,
            overwrites=True,
        ),
    ),
    examples=("remember We deploy on Fly", "remember I prefer short answers"),
)
RECALL = Command(
    name="recall",
    help="Find what this channel told me, asked and concluded.",
    parameters=(
        Parameter(name="query", help="What to look for.", kind="text", required=True),
        Parameter(name="limit", help="10 unless given.", kind="number", option=True, maximum=100),
    ),
    examples=("recall where we deploy", "recall what we researched last week"),
    slow=True,
)
FORGET = Command(
    name="forget",
    help="Erase one memory or, with me, all your words in this workspace.",
    parameters=(Parameter(name="id", help="A memory's id, or me.", required=True, max_chars=40),),
    examples=("forget 12", "forget me"),
    overwrites=True,
)
PROFILE = Command(
    name="profile",
    help="See, correct or export what I know of you.",
    parameters=(
        Parameter(
            name="what",
            help="The preference to set, or export for a file.",
            choices=("language", "length", "level", "zone", "export"),
        ),
        Parameter(
            name="value",
            help="Such as German, short, expert or Europe/Berlin, or off.",
            kind="text",
            max_chars=80,
        ),
    ),
    examples=("profile", "profile length short", "profile zone Europe/Berlin", "profile export"),
)

COMMANDS = (REMEMBER, RECALL, FORGET, PROFILE)
