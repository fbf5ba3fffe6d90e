"""`skill`: a draft from a run, or from a SKILL.md. And the way back out to such a file."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

from core.chat.events import Role
from core.chat.message import File, bold, say
from core.chat.request import Request, Result, answer
from core.errors import Problem
from core.models.usage import Payer
from core.runs.records import find_run
from core.skills import records
from core.skills.desk import Desk
from core.skills.drafting import Kind, better_when, draft, kind_of, recipe_of
from core.skills.history import REPEATABLE, successes
from core.skills.managing import show
from core.skills.sharing import widen
from core.skills.skill_file import FILE_NAME, MAX_FILE_BYTES, read_skill, write_skill
from core.skills.templates import guessed_from
from core.store.database import first
from core.text.plain import shorten

_OPENING = "Here is a draft. It does nothing until a manager accepts it."


async def create(desk: Desk, request: Request, *, source: str = "", share: str = "") -> Result:
    if share:
        request.require(Role.MANAGER, "share a skill")
    if request.uploads or (source and not re.fullmatch(r"#?\d+", source)):
        skill, notes = await _imported(desk, request, source)
    else:
        skill, notes = await _from_run(request, source, desk), ()
    await widen(request, skill, share)
    return replace(await show(request, skill, _OPENING), notes=notes)


async def save_this(request: Request) -> Result:
    shown = await show(request, await _from_run(request, "", None), _OPENING)
    return replace(shown, messages=(replace(shown.messages[0], place="thread"),))


async def export(request: Request, *, name: str, version: int | None = None) -> Result:
    skill = await records.find(request.db, request.channel, name, version=version)
    written = write_skill(skill.name, skill.recipe)
    message = say("The skill ", bold(skill.label), ".")
    return answer(replace(message, files=(File(FILE_NAME, written.encode()),)), text=written)


async def _from_run(request: Request, number: str, polisher: Desk | None) -> records.Skill:
    db, channel = request.db, request.channel
    run_id = (await find_run(db, channel, number)).id if number else await _run_meant(request)
    past = await successes(db, channel.id, run_id)
    if not past or past[0].id != run_id:
        cause = f"Run {run_id} is no research or request that has succeeded, or is a skill's own."
        raise Problem("bad_skill", cause, "Save one that is done. The command runs lists them.")
    run, *others = past
    kind = kind_of(run, others, 3) or kind_of(run, others, 2)
    if not kind or not kind.template.example:
        kind = Kind(guessed_from(run.request), (run,))
    recipe = recipe_of(kind)
    for skill in await records.seen_in(db, channel, drafts=True):
        if skill.channel_id == channel.id and skill.recipe.steps == recipe.steps:
            cause = f"That is saved already, as {skill.name}."
            raise Problem("exists", cause, f"See it with: skills {skill.name}")
    if polisher:
        payer = Payer(channel, request.person)
        recipe = replace(recipe, when=await better_when(polisher.models, payer, recipe))
    return await draft(db, channel, kind, recipe)


async def _run_meant(request: Request) -> int:
    """The latest in the thread or of the message replied to. Outside one, the person's latest."""
    origin = request.origin
    row = await first(
        request.db,
        f"""
        SELECT id FROM runs WHERE channel_id = %(channel)s AND {REPEATABLE}
            AND CASE WHEN %(thread)s::text IS NULL THEN author = %(author)s
                ELSE thread = %(thread)s OR EXISTS (
                    SELECT FROM outbox
                    WHERE outbox.channel_id = runs.channel_id AND refs @> ARRAY[%(thread)s::text]
                        AND key ~ ('^(progress:run|report|run):' || runs.id || '(:|$)')) END
        ORDER BY id DESC LIMIT 1
        """,
        {
            "channel": request.channel.id,
            "thread": origin and origin.thread,
            "author": request.person.key,
        },
    )
    if not row:
        remedy = "Say it in the thread of a run, give a run's number, or attach a SKILL.md."
        raise Problem("not_found", "I see no run here to make a skill of.", remedy)
    return int(row["id"])


async def _imported(
    desk: Desk, request: Request, path: str
) -> tuple[records.Skill, tuple[str, ...]]:
    request.require(Role.MANAGER, "import a skill")
    file = await _file(request, path)
    if len(file.content) > MAX_FILE_BYTES:
        cause = f"{shorten(file.name, 80)} is over the limit of {MAX_FILE_BYTES // 1000} kB."
        raise Problem("too_large", cause, "Shorten it.")
    name, recipe, notes = read_skill(
        *await asyncio.to_thread(desk.read_file, file.name, file.content)
    )
    skill = await records.add_draft(request.db, request.channel, name, recipe, [request.person.key])
    return skill, notes


async def _file(request: Request, path: str) -> File:
    if len(request.uploads) == 1:
        (upload,) = request.uploads
        if upload.problem:
            raise upload.problem
        return File(upload.name, upload.content)
    if request.uploads or not request.person.operator:
        cause = "A skill comes from a run's number, or from one attached file."
        raise Problem("bad_usage", cause, f"Attach one {FILE_NAME}.")
    return await asyncio.to_thread(_local_file, path)


def _local_file(written: str) -> File:
    try:
        path = Path(written).expanduser()
        path = path / FILE_NAME if path.is_dir() else path
        if path.is_file():
            with path.open("rb") as file:
                return File(path.name, file.read(MAX_FILE_BYTES + 1))
        why = "there is no such file"
    except (OSError, RuntimeError):
        why = "it cannot be opened"
    cause = f"I cannot read {shorten(written, 200)}: {why}."
    raise Problem("not_found", cause, f"Name a {FILE_NAME}, or the folder that holds one.")
