"""Who decides, and for how long a request waits."""

from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Literal

from core.chat.channels import channel_from
from core.chat.scope import Channel
from core.runs.values import typed
from core.store.database import Connection, Row, first, rows

EVERY_TOOL = ""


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
    query = "SELECT * FROM approval_rules WHERE channel_id = %s AND tool IN ('', %s) ORDER BY tool"
    return _layered(await rows(db, query, [channel_id, tool]))


async def rules_of(db: Connection, channel_id: int) -> dict[str, Rule]:
    """By tool, starting with EVERY_TOOL."""
    query = "SELECT * FROM approval_rules WHERE channel_id = %s ORDER BY tool"
    found = await rows(db, query, [channel_id])
    base = [row for row in found if row["tool"] == EVERY_TOOL]
    return {EVERY_TOOL: Rule()} | {row["tool"]: _layered([*base, row]) for row in found}


def _layered(layers: list[Row]) -> Rule:
    names = [field.name for field in fields(Rule)]
    return typed(Rule, {n: row[n] for row in layers for n in names if row[n] is not None})


async def approvals_channel(db: Connection, workspace: str) -> Channel | None:
    row = await first(
        db,
        "SELECT channels.* FROM approval_channels JOIN channels ON channels.id = channel_id"
        " WHERE approval_channels.workspace = %s",
        [workspace],
    )
    return channel_from(row) if row else None
