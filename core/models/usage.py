"""What each model call cost, and who pays for it."""

from dataclasses import dataclass

from core.chat.scope import Channel, Person
from core.errors import Problem
from core.store.database import Connection, one, rows


@dataclass(frozen=True, slots=True)
class Payer:
    channel: Channel
    person: Person | None = None  # None for scheduled work.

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Spending:
    purpose: str
    model: str
    calls: int
    failed: int
    input_tokens: int
    output_tokens: int


async def record_call(db: Connection, payer: Payer, call: Call) -> None:
    await db.execute(
        "INSERT INTO model_calls"
        " (channel_id, author, purpose, model, input_tokens, output_tokens, failure)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s)",
        (
            payer.channel.id,
            payer.author,
            call.purpose,
            call.model,
            call.input_tokens,
            call.output_tokens,
            call.failure,
        ),
    )


async def tokens_today(db: Connection, person: Person) -> int:
    """In all channels together, since midnight UTC."""
    row = await one(
        db,
        "SELECT coalesce(sum(input_tokens + output_tokens), 0) AS tokens FROM model_calls"
        " WHERE author = %s AND called_at >= date_trunc('day', now())",
        (person.key,),
    )
    return int(row["tokens"])


async def require_budget(db: Connection, person: Person | None, daily_tokens: int | None) -> None:
    if person is None or person.operator or daily_tokens is None:
        return
    if await tokens_today(db, person) >= daily_tokens:
        raise Problem(
            "over_budget",
            f"You have used your {daily_tokens:,} model tokens for today.",
            "The budget starts again at midnight UTC. Whoever runs the bot can raise it.",
        )


async def spending(db: Connection, channel: Channel, days: int) -> list[Spending]:
    found = await rows(
        db,
        "SELECT purpose, model, count(*) AS calls, count(failure) AS failed,"
        " sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens"
        " FROM model_calls WHERE channel_id = %s AND called_at > now() - make_interval(days => %s)"
        " GROUP BY purpose, model ORDER BY sum(input_tokens + output_tokens) DESC, purpose, model",
        (channel.id, days),
    )
    return [Spending(**row) for row in found]
