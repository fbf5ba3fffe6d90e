"""Roles that admins give, on top of what the platform says."""

from core.chat.events import Role
from core.chat.identity import role_of
from core.chat.message import Bullets, Message, Span, bold, text, whisper
from core.chat.request import Request, Result, answer
from core.chat.scope import LOCAL
from core.errors import Problem
from core.store.database import Row, one, rows
from core.text.plain import shorten


async def give_role(request: Request, *, person: str, role: str) -> Result:
    wanted = None if role == "default" else Role[role.upper()]
    member = await _member(request, person)
    if member["person"] == request.person.key:
        raise Problem("not_allowed", "You cannot change your own role.", "Ask another admin.")
    name = _name(member)
    actual = role_of({**member, "granted_role": wanted})
    if wanted not in (None, actual):
        why = "a guest or an outside member" if member["guest"] else "an admin of the workspace"
        raise Problem("not_allowed", f"{name} is {why}.", "Change that on the platform first.")
    await request.db.execute(
        "UPDATE members SET granted_role = %s WHERE workspace = %s AND person = %s",
        [None if wanted is None else int(wanted), member["workspace"], member["person"]],
    )
    now = "has the role that the platform gives" if wanted is None else f"is now {_label(wanted)}"
    return answer(whisper(_shown(member), f" {now}."), person=member["person"], role=role)


async def list_roles(request: Request) -> Result:
    members = await rows(
        request.db,
        "SELECT * FROM members WHERE workspace = %s AND granted_role IS NOT NULL"
        " ORDER BY granted_role DESC, name",
        [request.channel.workspace],
    )
    lines = tuple(text(_shown(m), f" is {_label(role_of(m))}") for m in members)
    message = Message(blocks=(Bullets(lines),), place="private")
    return answer(
        message if members else whisper("Everyone has the role that the platform gives."),
        roles=[
            {"person": m["person"], "name": m["name"], "role": role_of(m).name.lower()}
            for m in members
        ],
    )


async def _member(request: Request, written: str) -> Row:
    channel = request.channel
    if channel.platform == LOCAL:
        raise Problem(
            "bad_usage",
            "Roles belong to a Slack or Discord workspace.",
            "Name one of its channels, as in --channel slack:TEAM:CHANNEL.",
        )
    user = written.removeprefix("@")
    query = "SELECT * FROM members WHERE workspace = %s AND person = %s"
    scope = [channel.workspace, f"{channel.platform}:{user}"]
    # Names can be changed and shared, so only an id will do: digits, or Slack's capitals.
    if not (user.isascii() and user.isalnum() and (user.isdigit() or user.isupper())):
        raise Problem(
            "not_found",
            f"I cannot tell who “{shorten(written, 40)}” is.",
            "Pick the person from the list that opens when you type @, or give their user id.",
        )
    insert = "INSERT INTO members (workspace, person) VALUES (%s, %s) ON CONFLICT DO NOTHING"
    await request.db.execute(insert, scope)
    return await one(request.db, query, scope)


def _name(member: Row) -> str:
    return str(member["name"] or member["person"].partition(":")[2])


def _shown(member: Row) -> Span:
    """Someone who never used the bot is known only by an id, which the platform shows as a name."""
    return bold(member["name"]) if member["name"] else Span(_name(member), person=_name(member))


def _label(role: Role) -> str:
    return {Role.BLOCKED: "blocked", Role.ADMIN: "an admin"}.get(role, f"a {role.name.lower()}")
