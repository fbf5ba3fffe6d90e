"""What each model call cost, who pays for it, and how much may be spent."""

import math
import time
from dataclasses import astuple, dataclass, replace
from typing import LiteralString

from core.base.chat.channels import Channel, Person
from core.base.errors import Problem
from core.base.store.database import Connection, first, one, rows, tally
from core.base.text.plain import count

_LOW_SHARE = 0.25
_RAISE = "The bot's operator can raise it, or an admin who has lowered it with budget."
_TOMORROW = f"The budget starts again at midnight UTC. {_RAISE}"

# The operator pays, so no workspace gets more of these than the settings give.
CAPPED = ("run_tokens", "run_minutes", "person_tokens", "workspace_tokens")


@dataclass(frozen=True, slots=True, kw_only=True)
class Tab:
    """The run that a call is part of."""

    run_id: int
    root_id: int  # A run and its children share one budget.
    step: str
    deadline: float  # by time.monotonic()


@dataclass(frozen=True, slots=True)
class Payer:
    channel: Channel
    person: Person | None = None  # None for scheduled work.
    tab: Tab | None = None

    @property
    def author(self) -> str | None:
        return self.person.key if self.person else None


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCall:
    """In the order of the columns that `record_call` fills."""

    purpose: str
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    failure: str | None = None
    context_chars: int | None = None  # What would have fitted, if the prompt did not.


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # in dollars, when every model that was called has a price

    def __str__(self) -> str:
        tokens = count(self.input_tokens + self.output_tokens, "token")
        cost = "" if self.cost is None else f", {dollars(self.cost)}"
        return f"{count(self.calls, 'model call')}, {tokens}{cost}"


def dollars(cost: float) -> str:
    return f"${cost:,.{2 if cost >= 1 else 4}f}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Spending:
    purpose: str
    model: str
    calls: int
    failed: int
    input_tokens: int
    output_tokens: int
    cost: float | None


async def record_call(
    db: Connection, payer: Payer, call: ModelCall, price: Price | None = None
) -> None:
    cost = price and (call.input_tokens * price.input + call.output_tokens * price.output) / 1e6
    run = (payer.tab.run_id, payer.tab.root_id, payer.tab.step) if payer.tab else (None,) * 3
    await db.execute(
        "INSERT INTO model_calls (channel_id, author, purpose, model, input_tokens, output_tokens,"
        " failure, context_chars, cost, run_id, root_run_id, step)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
        (payer.channel.id, payer.author, *astuple(call), cost, *run),
    )
    await tally(db, "tokens", input=call.input_tokens, output=call.output_tokens)


async def noticed_context_chars(db: Connection, model: str) -> int | None:
    """It is forgotten after an hour, since the server may have been given more."""
    row = await one(
        db,
        "SELECT min(context_chars) AS chars FROM model_calls"
        " WHERE model = %s AND context_chars IS NOT NULL AND called_at > now() - interval '1 hour'",
        (model,),
    )
    return row["chars"] and int(row["chars"])


async def _tokens(db: Connection, condition: LiteralString, value: object) -> int:
    query = f"SELECT sum(input_tokens + output_tokens) FROM model_calls WHERE {condition}"
    return int((await one(db, query, [value]))["sum"] or 0)


async def tokens_today(db: Connection, person: Person) -> int:
    """In all channels together, since midnight UTC."""
    return await _tokens(db, "author = %s AND called_at >= date_trunc('day', now())", person.key)


async def usage_of_runs(db: Connection, run_ids: list[int]) -> Usage:
    row = await one(
        db,
        "SELECT count(*) AS calls, coalesce(sum(input_tokens), 0) AS input_tokens,"
        " coalesce(sum(output_tokens), 0) AS output_tokens,"
        " CASE count(cost) WHEN count(*) THEN sum(cost) END AS cost"
        " FROM model_calls WHERE run_id = ANY(%s)",
        (run_ids,),
    )
    return Usage(**row)


async def spending(db: Connection, channel: Channel, days: int) -> list[Spending]:
    found = await rows(
        db,
        "SELECT purpose, model, count(*) AS calls, count(failure) AS failed,"
        " sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(cost) AS cost"
        " FROM model_calls WHERE channel_id = %s AND called_at > now() - make_interval(days => %s)"
        " GROUP BY purpose, model ORDER BY sum(input_tokens + output_tokens) DESC, purpose, model",
        (channel.id, days),
    )
    return [Spending(**row) for row in found]


# How much may be spent: by a run, by a person in a day, and by a workspace in a day.


@dataclass(frozen=True, slots=True, kw_only=True)
class Budgets:
    """An answer takes up to 15,000 tokens with its check, and so does comparing a long release."""

    run_tokens: int = 600_000
    run_minutes: float = 15
    person_tokens: int = 1_500_000
    workspace_tokens: int = 20_000_000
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
    budgets = await budgets_of(db, payer.channel.workspace, defaults)
    allowance = await allowance_of(db, payer, budgets)
    if allowance.spent:
        raise Problem("over_budget", allowance.limit, allowance.remedy)


async def _token_limits(db: Connection, payer: Payer, budgets: Budgets) -> list[_Limit]:
    limits, person = [], payer.person
    if payer.tab:
        left = budgets.run_tokens - await _tokens(db, "root_run_id = %s", payer.tab.root_id)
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
    left = budgets.workspace_tokens - asked - max(kept, scheduled)
    return [*limits, _Limit(left, cause, _TOMORROW)]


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
