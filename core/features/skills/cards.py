"""How a skill is shown."""

from dataclasses import asdict

from core.base.chat.channels import Channel
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    Field,
    Form,
    Message,
    Question,
    Title,
    code,
    footnote,
    paragraph,
    text,
)
from core.base.store.database import Connection, Row, rows
from core.base.text.plain import count, shorten
from core.features.skills.records import Skill
from core.knowledge.access import sharing_names

ACCEPT = "skills.accept"
EDIT = "skills.edit"
DISCARD = "skills.discard"
RUN = "skills.run"

_GUIDANCE_CHARS = 600
_FORM_UNITS = 3000  # Slack would cut a longer text, and the cut one would be saved.
_IMPORTED = "Imported, so it runs no code. Check its recipients and links."


def offer_key(skill_id: int) -> str:
    return f"skill:{skill_id}"


async def card(
    db: Connection, channel: Channel, skill: Skill, opening: str = "", *, offered: bool = False
) -> Message:
    """All that can choose an action is shown in full, since that is what a manager accepts."""
    recipe, own = skill.recipe, skill.channel_id == channel.id
    before = {"When to use it": recipe.when, "Parameters": ", ".join(recipe.parameters)}
    after = {
        "Asked as": "" if recipe.asked_as in recipe.when else recipe.asked_as,
        "Sources": ", ".join(recipe.sources),
        "Output": recipe.output,
        "Guidance": shorten(recipe.guidance, _GUIDANCE_CHARS),
        "Scheduled": "; ".join(map(_schedule, await _schedules_of(db, channel, skill))),
        "Shared with": ", ".join(await sharing_names(db, skill.sharing)) * own,
    }
    blocks: list[Block] = [
        *[paragraph(opening)] * bool(opening),
        Title(skill.name),
        *_fields(before),
        Bullets(tuple(text(f"Step {n}: {step}") for n, step in enumerate(recipe.steps, start=1))),
        *_fields(after),
        *[footnote(_IMPORTED)] * recipe.imported,
        footnote(standing(skill), *text(" · ", code(skill.usage)) * skill.accepted),
    ]
    return Message(
        blocks=tuple(blocks),
        buttons=buttons(skill) if own else (run_button(skill),),
        key=offer_key(skill.id) if offered else None,
    )


def standing(skill: Skill) -> str:
    if not skill.accepted:
        return f"Draft of version {skill.version}, for a manager to decide"
    return f"Version {skill.version} · {count(skill.uses, 'use')}, {skill.successes} succeeded"


def buttons(skill: Skill) -> tuple[Button, ...]:
    shown = {"shown": str(skill.version_id)}
    form = _edit_form(skill)
    fits = all(len(each.initial.encode("utf-16-le")) <= 2 * _FORM_UNITS for each in form.questions)
    edit = (Button(label="Edit", action=EDIT, arguments=shown, form=form),) * fits
    if skill.accepted:
        return (run_button(skill), *edit)
    return (
        Button(label="Accept", action=ACCEPT, arguments=shown, style="primary"),
        *edit,
        Button(label="Discard", action=DISCARD, arguments=shown, style="danger"),
    )


def run_button(skill: Skill) -> Button:
    asked = (
        Question(name=f"for_{each}", label=each, required=True) for each in skill.recipe.parameters
    )
    form = Form(title="Run the skill", questions=tuple(asked), submit="Run")
    shown = {"shown": str(skill.version_id)}
    return Button(label="Run", action=RUN, arguments=shown, form=form if form.questions else None)


async def described(db: Connection, channel: Channel, skill: Skill) -> dict[str, object]:
    """For --json."""
    own = skill.channel_id == channel.id
    return {
        "name": skill.name,
        "status": "accepted" if skill.accepted else "draft",
        "version": skill.version,
        **asdict(skill.recipe),
        "parameters": skill.recipe.parameters,
        "uses": skill.uses,
        "successes": skill.successes,
        "shared": await sharing_names(db, skill.sharing) if own else (),
        "schedules": await _schedules_of(db, channel, skill),
    }


async def _schedules_of(db: Connection, channel: Channel, skill: Skill) -> list[Row]:
    return await rows(
        db,
        "SELECT written, zone, arguments, next_at AS next,"
        " (SELECT version FROM skill_versions WHERE id = version_id) FROM skill_schedules"
        " WHERE channel_id = %s AND skill_id = %s ORDER BY id",
        [channel.id, skill.id],
    )


def _fields(values: dict[str, str]) -> list[Field]:
    return [Field(label, text(value)) for label, value in values.items() if value]


def _schedule(row: Row) -> str:
    given = ", ".join(row["arguments"].values())
    kept = f", in version {row['version']}" if row["version"] else ""
    return f"{row['written']} ({row['zone']}){f' for {given}' if given else ''}{kept}"


def _edit_form(skill: Skill) -> Form:
    recipe = skill.recipe
    steps = Question(
        name="steps",
        label="Steps, one a line",
        hint="{braces} make a parameter.",
        initial="\n".join(map(str, recipe.steps)),
        required=True,
        multiline=True,
    )
    sources = "\n".join(recipe.sources)
    questions = (
        Question(name="rename", label="Name", initial=skill.name, required=True),
        Question(name="when", label="When to use it", initial=recipe.when, required=True),
        steps,
        Question(name="sources", label="Sources, one a line", initial=sources, multiline=True),
        Question(name="output", label="Output", hint="PDF gives a file.", initial=recipe.output),
    )
    return Form(title="Edit the skill", questions=questions, submit="Save")
