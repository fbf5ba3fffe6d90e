"""The commands for skills."""

from dataclasses import replace

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

SKILLS = "skills"

_NAME = Parameter(name="name", help="The skill's name.", required=True, suggest=SKILLS)
_SHARE = Parameter(
    name="share", help="Who else may use it: workspace, or channels.", kind="text", option=True
)
_VERSION = Parameter(
    name="version", help="The latest unless given.", kind="number", option=True, maximum=100_000
)
_ARGUMENTS = Parameter(name="arguments", help="A value, or NAME=VALUE for each.", kind="text")


def _part(name: str, help: str) -> Parameter:
    return Parameter(name=name, help=help, kind="text", option=True, max_chars=4000)


SKILL = Command(
    name="skill",
    help="Draft a skill from a run, an attached SKILL.md, or a request to repeat on a schedule.",
    parameters=(
        Parameter(
            name="source",
            help="A run's number; your latest unless given. On the command line, also a file.",
        ),
        _part("task", "In place of a run: what to do, as you would ask for it."),
        _part(
            "schedule", "When to do that, as for schedule. It begins once the draft is accepted."
        ),
        _SHARE,
    ),
    examples=("skill 12", "skill --task research new Postgres releases --schedule mondays 8:00"),
    slow=True,
    takes_files=True,
)
LIST = Command(
    name="skills",
    help="List the skills and drafts with their uses and successes, or show one.",
    parameters=(replace(_NAME, required=False), _VERSION),
    examples=("skills", "skills pricing-plans"),
)
RUN = Command(
    name="skills run",
    help="Run a skill.",
    parameters=(_NAME, _ARGUMENTS),
    examples=("skills run pricing-plans Neon",),
)
ACCEPT = Command(
    name="skills accept",
    help="Accept a draft.",
    parameters=(_NAME, _SHARE),
    examples=("skills accept pricing-plans",),
    role=Role.MANAGER,
    overwrites=True,
)
EDIT = Command(
    name="skills edit",
    help="Change or share a draft or a skill. A changed skill is a new version.",
    parameters=(
        _NAME,
        _part("rename", "A new name."),
        _part("when", "When to use it."),
        _part("steps", "One a line, or with | between them. {braces} make a parameter."),
        _part("sources", "Written as the steps are. Links among them are read."),
        _part("output", "The form of the result. Naming PDF, DOCX or Markdown gives a file."),
        _SHARE,
    ),
    examples=(
        "skills edit pricing-plans --output PDF",
        "skills edit pricing-plans --share workspace",
    ),
    role=Role.MANAGER,
    overwrites=True,
)
DISCARD = Command(
    name="skills discard",
    help="Discard a draft, or else delete the skill with its versions and schedules.",
    parameters=(_NAME,),
    examples=("skills discard pricing-plans",),
    role=Role.MANAGER,
    overwrites=True,
)
SCHEDULE = Command(
    name="skills schedule",
    help="Run a skill regularly, with the rights that you have at each time.",
    parameters=(
        _NAME,
        Parameter(
            name="when", help="As for schedule, or off.", kind="text", required=True, max_chars=200
        ),
        replace(_ARGUMENTS, option=True),
    ),
    examples=("skills schedule pricing-plans mondays 9:00 --arguments Neon",),
    role=Role.MANAGER,
)
EXPORT = Command(
    name="skills export",
    help="Get a skill as SKILL.md.",
    parameters=(_NAME, _VERSION),
    examples=("skills export pricing-plans",),
)

COMMANDS = (SKILL, LIST, RUN, ACCEPT, EDIT, DISCARD, SCHEDULE, EXPORT)
