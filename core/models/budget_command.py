"""`budget`: anyone may look, and admins may lower it for their workspace."""

from dataclasses import fields

from core.chat.audited import audit_change
from core.chat.events import Role
from core.chat.message import Message, Table, code, footnote
from core.chat.request import Request, Result, answer
from core.errors import Problem
from core.models.budgets import CAPPED, Budgets, budgets_of, workspace_tokens_today

_CHANGE = """
    INSERT INTO budgets VALUES (%(workspace)s, %(run_tokens)s, %(run_minutes)s, %(person_tokens)s,
                                %(workspace_tokens)s, %(digest_percent)s)
    ON CONFLICT (workspace) DO UPDATE SET
        run_tokens = coalesce(excluded.run_tokens, budgets.run_tokens),
        run_minutes = coalesce(excluded.run_minutes, budgets.run_minutes),
        person_tokens = coalesce(excluded.person_tokens, budgets.person_tokens),
        workspace_tokens = coalesce(excluded.workspace_tokens, budgets.workspace_tokens),
        digest_percent = coalesce(excluded.digest_percent, budgets.digest_percent)
"""


async def show_budget(
    defaults: Budgets, request: Request, reset: bool = False, **given: int
) -> Result:
    db, workspace = request.db, request.channel.workspace
    if reset or given:
        request.require(Role.ADMIN, "change budgets")
        figures = {name: str(figure) for name, figure in given.items()}  # Zero is a change too.
        await audit_change(request, "budget", reset="yes" * reset, **figures)
    if reset:
        await db.execute("DELETE FROM budgets WHERE workspace = %s", [workspace])
    if given:
        _require_within(defaults, given)
        changes = {field.name: given.get(field.name) for field in fields(Budgets)}
        await db.execute(_CHANGE, {"workspace": workspace, **changes})
    budgets = await budgets_of(db, workspace, defaults)
    today = sum(await workspace_tokens_today(db, workspace))
    lines = (
        ("Tokens for a run", f"{budgets.run_tokens:,}"),
        ("Minutes for a run", f"{budgets.run_minutes:g}"),
        ("Tokens a day for a person", f"{budgets.person_tokens:,}"),
        ("Tokens a day for the workspace", f"{budgets.workspace_tokens:,}"),
        ("Of those, kept for digests", f"{budgets.digest_percent}%"),
    )
    hint = footnote(
        f"The workspace has used {today:,} today. An admin lowers a budget as in ",
        code("budget --run-tokens 100000"),
    )
    message = Message(blocks=(Table(("Budget", "Limit"), lines), hint), place="private")
    return answer(message, budgets=budgets, workspace_tokens_today=today)


def _require_within(operators: Budgets, given: dict[str, int]) -> None:
    for name in CAPPED:
        if given.get(name, 0) > (most := getattr(operators, name)):
            cause = f"The bot's operator allows --{name.replace('_', '-')} up to {most:,.10g}."
            raise Problem("not_allowed", cause, "Choose less, or ask them to raise the setting.")
