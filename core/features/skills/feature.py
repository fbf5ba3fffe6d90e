"""What people do with skills, by command or button: draft, accept, share, discard."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from core.base.chat.channels import Channel
from core.base.chat.erasure import Eraser, Erasure
from core.base.chat.events import Role
from core.base.chat.grammar import bad_usage
from core.base.chat.message import Bullets, File, Message, bold, code, say, text, whisper
from core.base.chat.outbox import revise
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Action, Feature
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection
from core.base.text.plain import one_line, shorten
from core.features.skills import cards, commands, drafts, records, schedules
from core.features.skills.cards import card, described, offer_key, standing
from core.features.skills.files import FILE_NAME, skill_in_file, write_skill
from core.features.skills.records import Skill, SkillStep, checked, items_in, name_from, step_from
from core.knowledge.access import Sharing
from core.knowledge.documents.sharing import sharing_named

_DISCARDED = say("This was discarded.")

_WHEN_CHARS = 120
_MOST_SUGGESTIONS = 25

_OPENING = "Here is a draft. It does nothing until a manager accepts it."
_NO_PARAMETER = "It has no parameter. To give it one, edit a step and put a word in {braces}."


def feature(services: Services) -> Feature:
    accept, edit = partial(_accept, services), partial(_edit, services)
    return Feature(
        commands={
            commands.SKILL: partial(_create, services),
            commands.LIST: _list_skills,
            commands.RUN: partial(schedules.run_by_name, services),
            commands.ACCEPT: accept,
            commands.EDIT: edit,
            commands.DISCARD: _discard,
            commands.SCHEDULE: schedules.schedule,
            commands.EXPORT: _export,
        },
        actions={
            cards.ACCEPT: Action(handler=accept, role=Role.MANAGER),
            cards.EDIT: Action(handler=edit, role=Role.MANAGER),
            cards.DISCARD: Action(handler=_discard, role=Role.MANAGER),
            cards.RUN: Action(handler=partial(_press_run, services)),
        },
        jobs={
            drafts.OFFER: partial(drafts.offer, services),
            schedules.SCHEDULED: partial(schedules.run_scheduled, services),
        },
        sweeps=(drafts.sweep_runs, schedules.sweep_schedules),
        unsharers=(_unshare,),
        erasers=(Eraser(erase=_erase, deletes=("skill_schedules",)),),
        suggesters={commands.SKILLS: _suggest},
    )


async def delete_skill(db: Connection, channel_id: int, skill_id: int) -> None:
    """With its versions and schedules."""
    await records.take_turn(db, channel_id)
    await db.execute("DELETE FROM skills WHERE id = %s", [skill_id])
    await revise(db, channel_id, offer_key(skill_id), _DISCARDED)


async def _accept(
    services: Services, request: Request, *, name: str = "", shown: str = "", share: str = ""
) -> Result:
    skill = await _own(request, name, shown)
    await _widen(request, skill, share)
    if skill.accepted:
        return await _show(request, skill, "This is accepted already.")
    await _put_in_force(services, request, skill)
    return await _show(request, skill, f"Accepted {skill.label}.")


async def _own(request: Request, name: str, shown: str) -> Skill:
    db, channel = request.db, request.channel
    await records.take_turn(db, channel.id)
    skill = await (_as_shown(request, shown) if shown else records.find(db, channel, name))
    if skill.channel_id != channel.id:
        cause = f"{skill.name} belongs to another channel."
        raise Problem("not_allowed", cause, "Change it there, or export it and import it here.")
    return skill


async def _as_shown(request: Request, shown: str, *, drafts: bool = True) -> Skill:
    for skill in await records.seen_in(request.db, request.channel, drafts=drafts):
        if str(skill.version_id) == shown:
            return skill
    cause = "That skill has been changed or discarded since it was shown."
    raise Problem("changed", cause, "See it as it is now with: skills NAME")


async def _widen(request: Request, skill: Skill, share: str) -> None:
    if share:
        await _set_sharing(request, skill, skill.sharing | await sharing_named(request, share))


async def _set_sharing(request: Request, skill: Skill, sharing: Sharing) -> None:
    await request.db.execute(
        "UPDATE skills SET to_workspace = %s, to_channels = %s WHERE id = %s",
        [sharing.workspace, sorted(sharing.channels), skill.id],
    )


async def _show(request: Request, skill: Skill, opening: str = "") -> Result:
    """As it is now. The message that offered it follows suit."""
    db, channel = request.db, request.channel
    (skill,) = await records.seen_in(db, channel, drafts=True, version_id=skill.version_id)
    if opening:
        await revise(db, channel.id, offer_key(skill.id), await card(db, channel, skill))
    message = await card(db, channel, skill, opening)
    return answer(message, skills=[await described(db, channel, skill)])


async def _put_in_force(services: Services, request: Request, skill: Skill) -> None:
    await schedules.refuse_quotes(services, request, skill)
    await schedules.before_accepting(request, skill)
    query = "UPDATE skill_versions SET accepted_at = now() WHERE id = %s"
    await request.db.execute(query, [skill.version_id])


async def _edit(
    services: Services,
    request: Request,
    *,
    name: str = "",
    shown: str = "",
    share: str = "",
    **given: str,
) -> Result:
    """A draft stays a draft. An accepted skill gets its next version."""
    db, skill = request.db, await _own(request, name, shown)
    await _widen(request, skill, share)
    name = await _renamed(request, skill, given.get("rename", skill.name))
    recipe = skill.recipe
    if "steps" in given:
        recipe = replace(recipe, steps=tuple(map(step_from, _lines(given["steps"]))))
    if "sources" in given:
        recipe = replace(recipe, sources=_lines(given["sources"]))
    when, output = given.get("when", recipe.when), given.get("output", recipe.output)
    recipe = checked(replace(recipe, when=one_line(when), output=one_line(output)))
    if recipe == skill.recipe:
        return await _show(request, skill, "Saved.")
    authors = [*skill.authors, request.person.key]
    edited = await records.add_draft(db, request.channel, name, recipe, authors)
    if skill.accepted:
        await _put_in_force(services, request, edited)
    return await _show(request, edited, f"Saved as version {edited.version}.")


async def _renamed(request: Request, skill: Skill, written: str) -> str:
    name = name_from(written)
    if name != skill.name:
        if name in await records.names_in(request.db, request.channel):
            raise Problem("taken", f"There is a skill {name} already.", "Choose another name.")
        await request.db.execute("UPDATE skills SET name = %s WHERE id = %s", [name, skill.id])
    return name


def _lines(written: str) -> tuple[str, ...]:
    """A slash command has only one line, so a bar parts them too."""
    return items_in(re.split(r"\n| \| ", written))


async def _create(
    services: Services, request: Request, *, source: str = "", share: str = "", **given: str
) -> Result:
    if given:
        return await _draft_on_schedule(request, given.get("task", ""), given.get("schedule", ""))
    if share:
        request.require(Role.MANAGER, "share a skill")
    if request.uploads or (source and not re.fullmatch(r"#?\d+", source)):
        request.require(Role.MANAGER, "import a skill")
        name, recipe, notes = await skill_in_file(services, request, source)
        db, authors = request.db, [request.person.key]
        skill = await records.add_draft(db, request.channel, name, recipe, authors)
    else:
        skill = await drafts.from_run(services, request, source)
        notes = (_NO_PARAMETER,) * (not skill.recipe.parameters)
    await _widen(request, skill, share)
    return replace(await _show(request, skill, _OPENING), notes=notes)


async def _list_skills(request: Request, *, name: str = "", version: int | None = None) -> Result:
    db, channel = request.db, request.channel
    # At the command line nothing ticks, so listing does what the tick would have.
    await drafts.sweep_runs(db, request.jobs, channel)
    if name:
        shown = await _show(request, await records.find(db, channel, name, version=version))
        return replace(shown, messages=(replace(shown.messages[0], place="private"),))
    return replace(await _listing(channel, db), final=partial(_listing, channel))


async def _listing(channel: Channel, db: Connection) -> Result:
    skills = await records.seen_in(db, channel, drafts=True)
    lines = tuple(
        text(bold(each.name), f": {shorten(each.recipe.when, _WHEN_CHARS)} · {standing(each)}")
        for each in skills
    )
    none = whisper("No skills yet. Write ", code("skill"), " in a run's thread.")
    return answer(
        Message(blocks=(Bullets(lines),), place="private") if skills else none,
        skills=[await described(db, channel, each) for each in skills],
    )


async def _discard(request: Request, *, name: str = "", shown: str = "") -> Result:
    """The draft, if there is one, or else the skill with its versions and schedules."""
    db, skill = request.db, await _own(request, name, shown)
    if shown and skill.accepted:
        cause = f"{skill.name} has been accepted since."
        raise Problem("changed", cause, f"To delete it, write: skills discard {skill.name}")
    if skill.accepted or skill.version == 1:
        await delete_skill(db, skill.channel_id, skill.id)
    else:
        await records.drop_draft(db, skill.id)
        await revise(db, skill.channel_id, offer_key(skill.id), _DISCARDED)
    what = "the skill " if skill.accepted else "the draft of "
    message = say(f"Discarded {what}", bold(skill.name), ". I will not offer it again.")
    return answer(message, discarded=skill.name)


async def _export(request: Request, *, name: str, version: int | None = None) -> Result:
    skill = await records.find(request.db, request.channel, name, version=version)
    written = write_skill(skill.name, skill.recipe)
    message = say("The skill ", bold(skill.label), ".")
    return answer(replace(message, files=(File(FILE_NAME, written.encode()),)), text=written)


async def _press_run(services: Services, request: Request, *, shown: str, **answers: str) -> Result:
    skill = await _as_shown(request, shown, drafts=False)
    arguments = {name.removeprefix("for_"): one_line(v) for name, v in answers.items() if v}
    return await schedules.run(services, request, skill, arguments)


async def _unshare(request: Request, name: str) -> Result | None:
    for skill in await records.seen_in(request.db, request.channel, drafts=True):
        if (skill.channel_id, skill.name) == (request.channel.id, name.lower()):
            await _set_sharing(request, skill, Sharing())
            message = say("Only this channel sees the skill ", bold(skill.name), " now.")
            return answer(message, unshared=[skill.name])
    return None


async def _erase(erasure: Erasure) -> Sequence[str]:
    gone = await erasure.run(
        "DELETE FROM skill_versions USING skills WHERE skills.id = skill_id"
        " AND channel_id = ANY (%(channels)s) AND %(author)s = ANY (authors)"
        " RETURNING skill_id, channel_id"
    )
    for row in gone:
        await revise(erasure.db, row["channel_id"], offer_key(row["skill_id"]), say("Erased."))
    # The form of an Edit button holds a version's words, also of one that was discarded long ago.
    await erasure.run(
        "DELETE FROM buttons WHERE channel_id = ANY (%(channels)s) AND action = 'skills.edit'"
        " AND arguments ->> 'shown' NOT IN (SELECT id::text FROM skill_versions)"
    )
    used = await erasure.run(
        "SELECT 1 FROM skill_runs JOIN runs ON id = run_id"
        " WHERE skill_id = ANY (%(ids)s::bigint[]) AND author <> %(author)s LIMIT 1",
        ids=[row["skill_id"] for row in gone],
    )
    await erasure.run(
        "DELETE FROM skills WHERE channel_id = ANY (%(channels)s)"
        " AND NOT EXISTS (SELECT FROM skill_versions WHERE skill_id = skills.id)"
    )
    return ["Other people's runs of a skill that held your words."] * bool(used)


async def _draft_on_schedule(request: Request, wish: str, when: str) -> Result:
    request.require(Role.MANAGER, "schedule a skill")
    if not (wish and when):
        raise bad_usage(commands.SKILL, "--task and --schedule go together.")
    recipe = records.for_request(wish, (SkillStep(wish),))
    skill = await records.add_draft(request.db, request.channel, "", recipe, [request.person.key])
    scheduled = await schedules.put_on(request, skill, "", when)
    shown = await _show(request, skill, "Accept this, and its schedule begins.")
    return replace(shown, fields={**scheduled.fields, **shown.fields}, notes=scheduled.notes)


async def _suggest(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    names = (each.name for each in await records.seen_in(db, channel, drafts=True))
    return [(name, name) for name in names if typed.lower() in name][:_MOST_SUGGESTIONS]
