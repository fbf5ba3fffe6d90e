"""How much may be spent: by a run, by a person in a day, and by a workspace in a day."""

import math
import time
from dataclasses import dataclass, replace

from core.errors import Problem
from core.models.usage import Payer, tokens_today
from core.store.database import Connection, first, one

_LOW_SHARE = 0.25
_RAISE = "The bot's operator can raise it, or an admin who has lowered it with budget."
_TOMORROW = f"The budget starts again at midnight UTC. {_RAISE}"

# The operator pays, so no workspace gets more of these than the settings give.
CAPPED = ("run_tokens", "run_minutes", "person_tokens", "workspace_tokens")


@dataclass(frozen=True, slots=True, kw_only=True)
class Budgets:
    run_tokens: int = 300_000
    run_minutes: float = 15
    person_tokens: int = 500_000
    workspace_tokens: int = 5_000_000
    digest_percent: int = 20  # of the workspace's tokens, which only scheduled work may use


@dataclass(frozen=True, slots=True, kw_only=True)
class Allowance:
    tokens: float  # left, of the tightest budget
    seconds: float
    low: bool  # Less than a quarter of a run's tokens or time is left.
    limit: str  # The sentence that names the tightest budget.
    remedy: str

    @property
    def spent(self) -> bool:
        return self.tokens <= 0 or self.seconds <= 0

    @property
    def note(self) -> str:
        """For the notes of a run that ends early."""
        return f"The run ended with what it had. {self.limit}"


@dataclass(frozen=True, slots=True)
class _Limit:
    left: float
    cause: str
    remedy: str


async def budgets_of(db: Connection, workspace: str, defaults: Budgets) -> Budgets:
    row = await first(db, "SELECT * FROM budgets WHERE workspace = %s", [workspace]) or {}
    chosen = {name: v for name, v in row.items() if v is not None and name != "workspace"}
    capped = {name: min(v, getattr(defaults, name)) for name, v in chosen.items() if name in CAPPED}
    return replace(defaults, **chosen | capped)


async def allowance_of(db: Connection, payer: Payer, budgets: Budgets) -> Allowance:
    limits = await _token_limits(db, payer, budgets)
    tightest = min(limits, key=lambda limit: limit.left, default=_Limit(math.inf, "", ""))
    tokens = tightest.left
    seconds = payer.tab.deadline - time.monotonic() if payer.tab else math.inf
    token_share = tokens / max(1, min(budgets.run_tokens, budgets.person_tokens))
    time_share = seconds / (budgets.run_minutes * 60)
    if tokens > 0 and time_share < token_share:
        minutes = f"{budgets.run_minutes:g} minute{'' if budgets.run_minutes == 1 else 's'}"
        tightest = _Limit(tokens, f"A run may work for {minutes}.", _RAISE)
    return Allowance(
        tokens=max(0, tokens),
        seconds=max(0, seconds),
        low=min(token_share, time_share) < _LOW_SHARE,
        limit=tightest.cause,
        remedy=tightest.remedy,
    )


async def require_budget(db: Connection, payer: Payer, defaults: Budgets) -> None:
    allowance = await allowance_of(
        db, payer, await budgets_of(db, payer.channel.workspace, defaults)
    )
    if allowance.spent:
        raise Problem("over_budget", allowance.limit, allowance.remedy)


async def _token_limits(db: Connection, payer: Payer, budgets: Budgets) -> list[_Limit]:
    limits, person = [], payer.person
    if payer.tab:
        left = budgets.run_tokens - await _run_tokens(db, payer.tab.root_id)
        limits.append(_Limit(left, f"A run may use {budgets.run_tokens:,} model tokens.", _RAISE))
    if person and person.operator:
        return limits
    if person:
        left = budgets.person_tokens - await tokens_today(db, person)
        cause = f"A person may use {budgets.person_tokens:,} model tokens a day."
        limits.append(_Limit(left, cause, _TOMORROW))
    asked, scheduled = await workspace_tokens_today(db, payer.channel.workspace)
    kept = budgets.workspace_tokens * budgets.digest_percent // 100 if person else 0
    cause = f"This workspace may use {budgets.workspace_tokens:,} model tokens a day"
    cause += f", of which {kept:,} are kept for digests." if kept else "."
    return [
        *limits,
        _Limit(budgets.workspace_tokens - asked - max(kept, scheduled), cause, _TOMORROW),
    ]


async def _run_tokens(db: Connection, root_id: int) -> int:
    row = await one(
        db,
        "SELECT coalesce(sum(input_tokens + output_tokens), 0) AS tokens FROM model_calls"
        " WHERE root_run_id = %s",
        [root_id],
    )
    return int(row["tokens"])


async def workspace_tokens_today(db: Connection, workspace: str) -> tuple[int, int]:
    """What people asked for, and what was scheduled."""
    row = await one(
        db,
        """
        SELECT coalesce(sum(input_tokens + output_tokens) FILTER (WHERE author IS NOT NULL), 0) AS asked,
               coalesce(sum(input_tokens + output_tokens) FILTER (WHERE author IS NULL), 0) AS scheduled
        FROM model_calls JOIN channels ON channels.id = channel_id
        WHERE workspace = %s AND called_at >= date_trunc('day', now())
        """,
        [workspace],
    )
    return int(row["asked"]), int(row["scheduled"])
