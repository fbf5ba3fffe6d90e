"""`usage`: what a channel has spent, and what the asker has today."""

from core.chat.message import Block, Message, Table, footnote, paragraph
from core.chat.request import Request, Result, answer
from core.models.budgets import Budgets, budgets_of
from core.models.usage import Spending, dollars, spending, tokens_today
from core.text.plain import count


async def show_usage(defaults: Budgets, request: Request, days: int = 30) -> Result:
    spent = await spending(request.db, request.channel, days)
    today = await tokens_today(request.db, request.person)
    budgets = await budgets_of(request.db, request.channel.workspace, defaults)
    budget = None if request.person.operator else budgets.person_tokens
    yours = f"You have used {count(today, 'token')} today"
    yours += "." if budget is None else f", of {budget:,}. The day ends at midnight UTC."
    return answer(
        Message(blocks=(*_summary(spent, days), footnote(yours)), place="private"),
        days=days,
        usage=spent,
        tokens_today=today,
        daily_budget=budget,
    )


def _summary(spent: list[Spending], days: int) -> tuple[Block, ...]:
    period = "day" if days == 1 else f"{days} days"
    if not spent:
        return (paragraph(f"This channel made no model calls in the last {period}."),)
    total = sum(line.input_tokens + line.output_tokens for line in spent)
    costs = [line.cost for line in spent if line.cost is not None]
    priced = f" The calls that had a price cost {dollars(sum(costs))}." if costs else ""
    header = ("For", "Model", "Calls", "Failed", "In", "Out", "Cost")[: 7 if costs else 6]
    return (
        paragraph(f"This channel used {count(total, 'token')} in the last {period}.{priced}"),
        Table(header, tuple(_row(line)[: len(header)] for line in spent)),
    )


def _row(line: Spending) -> tuple[str, ...]:
    figures = (line.calls, line.failed, line.input_tokens, line.output_tokens)
    cost = "" if line.cost is None else dollars(line.cost)
    return (line.purpose, line.model, *(f"{figure:,}" for figure in figures), cost)
