"""What each model call cost, and who pays for it."""

from dataclasses import dataclass

from core.chat.scope import Channel, Person
from core.store.database import Connection, one, rows
from core.store.tallies import tally
from core.text.plain import count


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
class Call:
    purpose: str
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    failure: str | None = None


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float

    def of(self, call: Call) -> float:
        return (call.input_tokens * self.input + call.output_tokens * self.output) / 1e6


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


async def record_call(db: Connection, payer: Payer, call: Call, price: Price | None = None) -> None:
    tab = payer.tab
    await db.execute(
        "INSERT INTO model_calls"
        " (channel_id, author, purpose, model, input_tokens, output_tokens, failure,"
        " cost, run_id, root_run_id, step) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
        (
            payer.channel.id,
            payer.author,
            call.purpose,
            call.model,
            call.input_tokens,
            call.output_tokens,
            call.failure,
            price.of(call) if price else None,
            *((tab.run_id, tab.root_id, tab.step) if tab else (None, None, None)),
        ),
    )
    await tally(db, "tokens", input=call.input_tokens, output=call.output_tokens)


async def tokens_today(db: Connection, person: Person) -> int:
    """In all channels together, since midnight UTC."""
    row = await one(
        db,
        "SELECT coalesce(sum(input_tokens + output_tokens), 0) AS tokens FROM model_calls"
        " WHERE author = %s AND called_at >= date_trunc('day', now())",
        (person.key,),
    )
    return int(row["tokens"])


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
