"""Where plain words go: python -m tests.benchmarks.routing OUT.jsonl [EVERY_NTH]

The model comes from the usual settings. Only the routing call is made, and no command is run.
"""

import asyncio
import json
import os
import sys
from datetime import UTC
from pathlib import Path

from bot.services import open_bot
from bot.settings import settings_from
from core.agent import orders, router
from core.agent.plan import Asked
from core.base.chat.channels import named_channel
from core.base.chat.grammar import parse_message
from core.base.chat.request import Request, unreported
from core.base.errors import Problem
from tests.machine import ROOT

HANDBOOK = ROOT.parent / "shared/data/handbook"
QUESTIONS = 20
# Which outcomes a label stands for, where it is not just the command of that name.
RIGHT = {None: {"documents"}, "summary": {"documents", "catch up"}}


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def cases():
    questions = lines_of(HANDBOOK / "questions.jsonl")
    sample = questions[:: len(questions) // QUESTIONS][:QUESTIONS]
    requests = lines_of(HANDBOOK / "requests.jsonl")
    return {
        "requests": [each for each in requests if each["command"]],
        "look-alikes": [each for each in requests if not each["command"]],
        "other commands and languages": lines_of(
            Path(__file__).with_name("routing_requests.jsonl")
        ),
        "questions": [{"text": each["question"], "command": None} for each in sample],
    }


async def routed(bot, channel, text):
    """The outcome's name, and what was written for it."""
    if call := parse_message(bot.commands, text, beyond_doubt=True):
        return call.command.name, "typed"
    asked = Asked(text=text, has_documents=True)
    async with bot.database.connection() as db:
        request = Request(
            db=db, jobs=None, channel=channel, person=bot.operator, progress=unreported
        )
        facts = await router._facts(bot, request, asked, UTC)
    routing, steps, notes = await router._read(bot, request, asked, facts)
    written = routing.model_dump(exclude_defaults=True) | ({"notes": notes} if notes else {})
    try:
        calls = [orders.vetted(bot, asked, each.line) for each in routing.commands]
    except Problem as problem:
        return "refused", written | {"problem": str(problem)}
    if calls:
        return calls[0].command.name, written
    if routing.keeps_decision or routing.since:
        return "decision" if routing.keeps_decision else "catch up", written
    return "steps" if steps[1:] else steps[0].agent if steps else "reply", written


async def main(out, every="1"):
    async with open_bot(settings_from(os.environ)) as bot:
        async with bot.database.connection() as db:
            channel = await named_channel(db, "routing")
        named = [(name, each) for name, some in cases().items() for each in some[:: int(every)]]
        outcomes = await asyncio.gather(*(routed(bot, channel, each["text"]) for _, each in named))
    rows = [
        {"set": name, **case, "got": got, "written": written}
        | {"right": got in RIGHT.get(case["command"], {case["command"]})}
        for (name, case), (got, written) in zip(named, outcomes, strict=True)
    ]
    Path(out).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    for name in dict(named):
        right = [row["right"] for row in rows if row["set"] == name]
        print(f"{name}: {sum(right)} of {len(right)}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
