"""What the bot offers about itself: help, roles, a channel's rules for the web, and spending."""

import re
from collections.abc import Sequence
from functools import partial

from core.base.browser import Rules, expire_pages, host_in, rules_of
from core.base.chat.channels import LOCAL
from core.base.chat.erasure import ERASER, Eraser
from core.base.chat.events import Role
from core.base.chat.grammar import bad_usage
from core.base.chat.help import show_help
from core.base.chat.inbox import CHECK_FILE, check_file, sweep_files
from core.base.chat.marks import UNMARK, sweep_marks, unmark
from core.base.chat.message import (
    Block,
    Bullets,
    Field,
    Message,
    Span,
    bold,
    code,
    footnote,
    paragraph,
    text,
    whisper,
)
from core.base.chat.moves import CHECK_ROOM, check_room, room_changed
from core.base.chat.people import role_of
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Feature
from core.base.errors import Problem
from core.base.models.chat import erase_replies, expire_replies
from core.base.services import Services
from core.base.store.database import Row, one, rows
from core.base.text.plain import shorten
from core.base.tools.audit import record_change
from core.features.admin import commands
from core.features.admin.spending import show_budget, show_usage

MAX_DOMAINS = 500

_DOMAIN = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")


def feature(services: Services) -> Feature:
    database, people, budgets = services.database, services.people, services.models.budgets
    return Feature(
        commands={
            commands.ROLE: _give_role,
            commands.ROLES: _list_roles,
            commands.BLOCK: partial(_give_role, role="blocked"),
            commands.UNBLOCK: partial(_give_role, role="default"),
            commands.HELP: partial(show_help, services.sections),
            commands.WEB: _web,
            commands.USAGE: partial(show_usage, budgets),
            commands.BUDGET: partial(show_budget, budgets),
        },
        jobs={
            CHECK_FILE: partial(check_file, database, people),
            UNMARK: partial(unmark, database, people),
            CHECK_ROOM: partial(check_room, database, people),
        },
        sweeps=(sweep_files, sweep_marks, expire_pages, expire_replies),
        on_room_changed=room_changed,
        erasers=(
            Eraser(disowns=("web_off", "web_domains")),
            Eraser(erases=("model_replies", "model_calls"), erase=erase_replies),
            ERASER,
        ),
    )


# Roles that admins give, on top of what the platform says.


async def _give_role(request: Request, *, person: str, role: str) -> Result:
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


async def _list_roles(request: Request) -> Result:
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
    # Names can be changed and shared, so only an id will do: digits, or Slack's capitals.
    if not (user.isascii() and user.isalnum() and (user.isdigit() or user.isupper())):
        raise Problem(
            "not_found",
            f"I cannot tell who “{shorten(written, 40)}” is.",
            "Pick the person from the list that opens when you type @, or give their user id.",
        )
    query = (
        "INSERT INTO members (workspace, person) VALUES (%s, %s) ON CONFLICT (workspace, person)"
    )
    query += " DO UPDATE SET person = excluded.person RETURNING *"
    return await one(request.db, query, [channel.workspace, f"{channel.platform}:{user}"])


def _name(member: Row) -> str:
    return str(member["name"] or member["person"].partition(":")[2])


def _shown(member: Row) -> Span:
    """Someone who never used the bot is known only by an id, which the platform shows as a name."""
    return bold(member["name"]) if member["name"] else Span(_name(member), person=_name(member))


def _label(role: Role) -> str:
    return {Role.BLOCKED: "blocked", Role.ADMIN: "an admin"}.get(role, f"a {role.name.lower()}")


# A channel's rules for the web.


async def _web(request: Request, change: str = "", domains: Sequence[str] = ()) -> Result:
    named = [_domain(each) for written in domains for each in written.split(",") if each.strip()]
    if bool(named) != (change in ("allow", "block", "clear")):
        raise bad_usage(commands.WEB, f"web {change} {'takes no' if named else 'needs a'} domain.")
    db, channel_id, author = request.db, request.channel.id, request.person.key
    if change == "clear":
        query = (
            "DELETE FROM web_domains WHERE channel_id = %s AND domain = ANY (%s) RETURNING domain"
        )
        cleared = {row["domain"] for row in await rows(db, query, [channel_id, named])}
        if unknown := [domain for domain in named if domain not in cleared]:
            cause = f"This channel has no rule for {unknown[0]}."
            raise Problem("not_found", cause, "See its rules with `web`.")
    elif named:
        await db.cursor().executemany(
            "INSERT INTO web_domains (channel_id, domain, allowed, author) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (channel_id, domain)"
            " DO UPDATE SET allowed = excluded.allowed, author = excluded.author",
            [(channel_id, domain, change == "allow", author) for domain in named],
        )
    elif change == "on":
        await db.execute("DELETE FROM web_off WHERE channel_id = %s", [channel_id])
    elif change == "off":
        query = "INSERT INTO web_off (channel_id, author) VALUES (%s, %s) ON CONFLICT DO NOTHING"
        await db.execute(query, [channel_id, author])
    rules = await rules_of(db, channel_id)
    if len(rules.domains) > MAX_DOMAINS:
        cause = f"A channel has rules for at most {MAX_DOMAINS} domains."
        raise Problem("too_many", cause, "Drop some with `web clear`.")
    if change:
        await record_change(request, "web", change=change, domains=",".join(named))
    return _shown_rules(rules, changed=bool(change))


def _shown_rules(rules: Rules, *, changed: bool) -> Result:
    allowed = sorted(domain for domain, allows in rules.domains.items() if allows)
    blocked = sorted(rules.domains.keys() - allowed)
    off = "The web is off in this channel: no research or tool uses it, and search: sources rest."
    blocks: list[Block] = [paragraph("The web is on in this channel." if rules.on else off)]
    for label, listed in (("Only these are used", allowed), ("Blocked", blocked)):
        blocks += [Field(label, text(code(", ".join(listed))))] * bool(listed)
    if rules.domains:
        blocks.append(footnote("Drop a rule with ", code("web clear DOMAIN"), "."))
    message = Message(blocks=tuple(blocks), place="reply" if changed else "private")
    return answer(message, on=rules.on, allowed=allowed, blocked=blocked)


def _domain(written: str) -> str:
    """People also paste a page's address, or write *.example.com."""
    bare = written.strip().removeprefix("*").removeprefix(".")
    host = host_in(bare if "//" in bare else f"//{bare}")
    if not _DOMAIN.fullmatch(host) or len(host) > 253:
        raise bad_usage(commands.WEB, f"“{shorten(written, 60)}” is not a domain.")
    return host.removeprefix("www.") if host.count(".") > 1 else host
