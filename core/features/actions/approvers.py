"""Who may decide a request, by the admins' rules and by what the platform says now."""

import logging
import re
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Literal

from psycopg.types.json import Jsonb

from core.base.chat.channels import LOCAL, Channel, Person, channel_from
from core.base.chat.events import Role
from core.base.chat.message import Field, Message, text
from core.base.chat.people import People
from core.base.chat.platform import Roster
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.runs.records import plain, typed
from core.base.services import Services
from core.base.store.database import Connection, Row, first, rows
from core.base.text.plain import count, one_line, shorten
from core.base.tools.audit import record_change
from core.base.tools.tool import Blocked, is_in_chat
from core.features.actions import catalog

log = logging.getLogger(__name__)

EVERY_TOOL = ""

_MOST_LOOKUPS = 25  # Among more people than this, someone is taken to qualify.

_MOST_APPROVERS = 20
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
_LONGEST = timedelta(days=90)
_USER = re.compile(r"\d{15,20}|[UW][A-Z0-9]{2,20}")
_OWN = {
    "yes": "A requester who is an approver may approve their own.",
    "no": "Nobody may approve their own.",
    "sole": "Only a sole manager may approve their own.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Approver:
    id: str  # The platform's own.
    name: str
    group: bool = False  # A Slack user group or a Discord role.


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    approvers: tuple[Approver, ...] = ()  # With none, the managers.
    quorum: int = 1
    self_approval: Literal["yes", "no", "sole"] = "sole"  # sole: if there is no other manager
    expiry: timedelta = timedelta(days=7)


async def rule_for(db: Connection, channel_id: int, tool: str) -> Rule:
    rules = await rules_of(db, channel_id)
    return rules.get(tool, rules[EVERY_TOOL])


async def rules_of(db: Connection, channel_id: int) -> dict[str, Rule]:
    """By tool, starting with EVERY_TOOL."""
    query = "SELECT * FROM approval_rules WHERE channel_id = %s ORDER BY tool"
    found = await rows(db, query, [channel_id])
    base = [row for row in found if row["tool"] == EVERY_TOOL]
    return {EVERY_TOOL: Rule()} | {row["tool"]: _layered([*base, row]) for row in found}


async def approvals_channel(db: Connection, workspace: str) -> Channel | None:
    row = await first(
        db,
        "SELECT channels.* FROM approval_channels JOIN channels ON channels.id = channel_id"
        " WHERE approval_channels.workspace = %s",
        [workspace],
    )
    return channel_from(row) if row else None


def deciders(rule: Rule) -> str:
    if not rule.approvers:
        return "a manager" if rule.quorum == 1 else f"{rule.quorum} managers"
    names = [f"@{each.name}" if each.group else each.name for each in rule.approvers]
    return " or ".join(names) if rule.quorum == 1 else f"{rule.quorum} of {', '.join(names)}"


async def require_approver(people: People, channel: Channel, rule: Rule, person: Person) -> None:
    if person.operator:
        return
    if not await _is_approver(people, channel, rule, await people.person(channel, person.user)):
        cause = f"This request is for {deciders(rule)} to decide."
        raise Problem("not_allowed", cause, "Ask them, or ask an admin to make you an approver.")


async def no_longer_approvers(
    people: People, channel: Channel, rule: Rule, users: Collection[str]
) -> set[str]:
    still = {
        person.user
        async for person in _persons(people, channel, users)
        if await _is_approver(people, channel, rule, person)
    }
    return set(users) - still


async def require_quorum(people: People, channel: Channel, rule: Rule, requester: Person) -> None:
    """Raises Blocked if too few could approve. Where the platform does not say, it may wait."""
    try:
        if not is_in_chat(requester) or await _has_quorum(people, channel, rule, requester):
            return
    except Problem as problem:
        log.warning("The approvers of %s could not be counted: %s", channel.key, problem.cause)
        return
    if channel.direct:
        cause = "Nobody could approve this: requests from direct messages have no channel to go to."
        remedy = "Ask for it in a channel, or ask an admin to run `approvers --dms #channel`."
    else:
        cause = (
            f"Nobody could approve this: it needs {deciders(rule)},"
            f" and #{channel.name} has too few of them who may approve a request of yours."
        )
        remedy = "Invite one, or ask an admin to change the rule with `approvers`."
    raise Blocked("no_approver", cause, remedy)


def _layered(layers: list[Row]) -> Rule:
    names = [field.name for field in fields(Rule)]
    return typed(Rule, {n: row[n] for row in layers for n in names if row[n] is not None})


async def _is_approver(people: People, channel: Channel, rule: Rule, person: Person) -> bool:
    if not rule.approvers:
        return person.role >= Role.MANAGER
    if person.role is Role.BLOCKED:
        return False
    if any(each.id == person.user for each in rule.approvers if not each.group):
        return True
    for each in rule.approvers:
        if each.group and await people.in_group(channel, person.user, each.id):
            return True
    return False


async def _persons(people: People, channel: Channel, users: Iterable[str]) -> AsyncIterator[Person]:
    for user in users:
        try:
            yield await people.person(channel, user)
        except Problem as problem:
            if problem.code != "not_found":  # They have left.
                raise


async def may_approve_own(people: People, channel: Channel, rule: Rule, person: Person) -> bool:
    if rule.self_approval != "sole":
        return rule.self_approval == "yes"
    # In the whole workspace, or anyone could become the sole manager of a new private channel.
    others = await people.other_managers(channel, person.user)
    if others.unnamed or len(others.users) > _MOST_LOOKUPS:
        return False
    async for other in _persons(people, channel, others.users):
        if other.role >= Role.MANAGER:
            return False
    return True


async def _has_quorum(people: People, channel: Channel, rule: Rule, requester: Person) -> bool:
    others = Roster() if channel.direct else await _candidates(people, channel, rule, requester)
    missing = rule.quorum - others.unnamed
    async for other in _persons(people, channel, others.users[:_MOST_LOOKUPS]):
        missing -= other.role >= (Role.MEMBER if rule.approvers else Role.MANAGER)
        if missing <= 0:
            break
    if missing <= 0 or len(others.users) > _MOST_LOOKUPS:
        return True
    return (
        missing == 1
        and await _is_approver(people, channel, rule, requester)
        and await may_approve_own(people, channel, rule, requester)
    )


async def _candidates(people: People, channel: Channel, rule: Rule, requester: Person) -> Roster:
    """Those besides the requester who may be approvers, and would see the card."""
    present = await people.members(channel)
    if rule.approvers:
        rosters = [
            await people.others_in(channel, requester.user, each.id)
            if each.group
            else Roster((each.id,))
            for each in rule.approvers
        ]
    elif present is None:
        rosters = [await people.other_managers(channel, requester.user)]
    else:
        rosters = [Roster(tuple(present))]
    users = {user for roster in rosters for user in roster.users} - {requester.user}
    seeing = users if present is None else users.intersection(present)
    return Roster(tuple(sorted(seeing)), sum(roster.unnamed for roster in rosters))


# `approvers`, the command with which admins say who decides.


async def set_or_show(
    services: Services,
    request: Request,
    *,
    who: Sequence[str] = (),
    tool: str = EVERY_TOOL,
    quorum: int | None = None,
    self_approval: str | None = None,
    expiry: str | None = None,
    dms: str | None = None,
    reset: bool = False,
) -> Result:
    changes = bool(who or quorum or self_approval or expiry)
    if changes or reset or dms:
        request.require(Role.ADMIN, "change who approves")
    if dms:
        await record_change(request, "approvers", dms=await _route_dms(request, dms))
    if changes or reset:
        if request.channel.direct:
            cause = "A request from a direct message follows the rules of the channel it goes to."
            raise Problem("bad_usage", cause, "Set them there.")
        if tool:
            tool = (await catalog.declared(services, request.channel.id, tool)).name
    if reset:
        query = "DELETE FROM approval_rules WHERE channel_id = %s AND tool = %s"
        await request.db.execute(query, [request.channel.id, tool])
        await record_change(request, "approvers", tool=tool, reset="yes")
    notes: list[str] = []
    if changes:
        named = await _named(services, request, who, notes) if who else []
        stored = Jsonb(plain(named)) if who else None
        await _save(request, tool, [stored, quorum, self_approval, expiry and _duration(expiry)])
        ids = ",".join("&" * each.group + each.id for each in named) or "managers"
        rest = {"quorum": quorum, "self_approval": self_approval, "expiry": expiry}
        await record_change(request, "approvers", tool=tool, who=who and ids, **rest)
    return replace(await _show(request), notes=tuple(notes))


async def _route_dms(request: Request, written: str) -> str:
    """Gives the channel's key, or off."""
    db, here = request.db, request.channel
    await db.execute("DELETE FROM approval_channels WHERE workspace = %s", [here.workspace])
    if written.lower() == "off":
        return "off"
    channel = here if written.lower() == "here" else await request.find_channel(written)
    if channel.direct or channel.platform == LOCAL:
        cause = "Requests from direct messages must go to a Slack or Discord channel."
        raise Problem("bad_usage", cause, "Name one, as in `approvers --dms #approvals`.")
    query = "INSERT INTO approval_channels VALUES (%s, %s, %s)"
    await db.execute(query, [here.workspace, channel.id, request.person.key])
    return channel.key


async def _named(
    services: Services, request: Request, who: Sequence[str], notes: list[str]
) -> list[Approver]:
    words = dict.fromkeys(word for each in who for word in re.findall("@?[^@,]+", each))
    if list(words) == ["managers"]:
        return []
    if request.channel.platform == LOCAL:
        cause = "In a local channel the operator decides."
        raise Problem("bad_usage", cause, "Name approvers in a Slack or Discord channel.")
    if len(words) > _MOST_APPROVERS:
        cause = f"A rule takes at most {_MOST_APPROVERS} approvers."
        raise Problem("too_long", cause, "Put them in a user group or a role.")
    found = [await _approver(services, request, word.removeprefix("@"), notes) for word in words]
    return list(dict.fromkeys(found))


async def _approver(
    services: Services, request: Request, written: str, notes: list[str]
) -> Approver:
    # A person's name can be changed and shared, so only their id will do.
    is_user, bare = bool(_USER.fullmatch(written)), written.removeprefix("&")
    if request.person.operator:  # The command line cannot ask the platform.
        if not is_user and not re.fullmatch("&[A-Z0-9]{2,20}", written):
            cause = f"“{shorten(written, 40)}” is not an id."
            raise Problem("not_found", cause, "Give a user's id, or a group's id after an &.")
        return Approver(id=bare, name=bare, group=not is_user)
    if is_user:
        return Approver(
            id=written, name=(await services.people.person(request.channel, written)).name
        )
    group = await services.people.group(request.channel, bare)
    if group.silent:
        notes.append(group.silent)
    return Approver(id=group.id, name=one_line(group.name), group=True)


async def _save(request: Request, tool: str, values: Sequence[object]) -> None:
    await request.db.execute(
        """
        INSERT INTO approval_rules AS old
            (channel_id, tool, approvers, quorum, self_approval, expiry, author)
        VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (channel_id, tool) DO UPDATE
        SET approvers = coalesce(excluded.approvers, old.approvers),
            quorum = coalesce(excluded.quorum, old.quorum),
            self_approval = coalesce(excluded.self_approval, old.self_approval),
            expiry = coalesce(excluded.expiry, old.expiry), author = excluded.author
        """,
        [request.channel.id, tool, *values, request.person.key],
    )
    for rule in (await rules_of(request.db, request.channel.id)).values():
        if 0 < len(rule.approvers) < rule.quorum and not any(each.group for each in rule.approvers):
            cause = f"A quorum of {rule.quorum} needs at least as many approvers."
            raise Problem("bad_usage", cause, "Name more, or lower it with --quorum.")


def _duration(written: str) -> timedelta:
    if found := re.fullmatch(r"(\d{1,6}) ?([a-z]*?)s?", written.lower()):
        unit = next((each for name, each in _UNITS.items() if name.startswith(found[2])), None)
        if unit and found[2] and timedelta() < unit * int(found[1]) <= _LONGEST:
            return unit * int(found[1])
    cause = f"“{shorten(written, 40)}” is not a time from one minute to {_LONGEST.days} days."
    raise Problem("bad_usage", cause, "Write it as in 3d, 12h or 30m.")


async def _show(request: Request) -> Result:
    rules = await rules_of(request.db, request.channel.id)
    channel = await approvals_channel(request.db, request.channel.workspace)
    blocks = [Field(tool or "Every tool", text(_worded(rule))) for tool, rule in rules.items()]
    going = f"They go to #{channel.name or channel.key}." if channel else "They have no channel."
    return answer(
        Message(blocks=(*blocks, Field("Requests from DMs", text(going))), place="private"),
        rules=[
            {
                "tool": tool or None,
                "approvers": rule.approvers,
                "quorum": rule.quorum,
                "self_approval": rule.self_approval,
                "expiry_seconds": int(rule.expiry.total_seconds()),
            }
            for tool, rule in rules.items()
        ],
        dms=channel and channel.key,
    )


def _worded(rule: Rule) -> str:
    name, unit = next(pair for pair in _UNITS.items() if not rule.expiry % pair[1])
    expires = f"A request expires after {count(rule.expiry // unit, name)}."
    return f"Decided by {deciders(rule)}. {_OWN[rule.self_approval]} {expires}"
