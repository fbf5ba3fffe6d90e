"""The one model call that reads a request: as commands, a question, or a plan of steps.

It may write addresses and web queries. So it sees the asker's own words and bare facts, and nothing
that a document, a memory, a card, a page or another person has said.
"""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field

from core.agent.commands import MAIL
from core.agent.errands import steps_for
from core.agent.plan import GIVEN_PLAN, MOST_STEPS, Asked, Step, asked_of, with_theirs
from core.base.chat.commands import Command, Parameter
from core.base.chat.grammar import spelled
from core.base.errors import Problem
from core.base.models.chat import Payer, Tier
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.plain import one_line
from core.features.answers.commands import ASK
from core.features.skills.records import SkillStep
from core.knowledge.evidence.checker import unstated_addresses

_OFFERED = {
    "documents": "answers from the team's documents and memories. For anything about the team, for"
    " the present or recent events unless the request asks for the web, and when in doubt.",
    "verify": "checks a claim, or an earlier result, against the team's documents.",
    "general": "timeless general knowledge, writing, reading a link, or a web search that is asked for.",
    "vision": "looks at an attached image.",
    "research": "as the command research, but for one step of several, or for “research this”.",
    "artifacts": "turns a result into a PDF, Word or Markdown file, or fetches an earlier report.",
    "tools": "acts: sends mail, posts, opens an issue, submits a form, reads or writes the channel's"
    " files, calculates, tells the time, or uses a connected service.",
    "coding": "writes, runs or debugs a Python program, also to work something out.",
}

_INSTRUCTIONS = f"""
Route a message to a team's chat bot. It may be in any language. Do not answer it.
Most messages need one step or one command. Leave all other fields empty.

commands: what it wants done or listed that a command below does, in order. line: as one would type
it, with only the options that are asked for. Copy text, addresses and ids unchanged, and never make
one up. asked_by: the words of the message that ask for it, copied exactly.
A message that merely begins with a command's name is no command. A question about the team's own
work, or a wish about how to answer, is a documents step. A lasting fact or preference that is told
to the bot is for remember or profile. To forget something whose id is not given, recall it.

steps: everything else, in at most {MOST_STEPS} steps. agent is one of:
{chr(10).join(f"{agent}: {does}" for agent, does in _OFFERED.items())}
A summary of the thread, the channel or a document is a documents step.
task: this step's part, in the message's own words. For research, a web search and a report to fetch,
only the subject, and "" if the message just points at it. For verify, only the claim, if the message
states one.
effort: "quick" or "deep" for research that is asked to be so. Else "".
needs: the earlier steps whose results it uses, counted from 1. 0 is what the thread last showed, when
the message only points at it, as in "mail that" or "is that so?".
asks_for_web: the words that tell you to search the web or to research, copied exactly. Else "".

Research, --web and a web search send words to a search engine, and they may be private. Use them only
if this message orders it, even if only the web could answer. To look into the team's own affairs is
no such order.

since: to catch up on the channel, the first day to read, as YYYY-MM-DD. If none is named: "" in a
thread, and else yesterday.
keeps_decision: true if it asks to remember what the thread said or decided, without stating it.
reply: a short sentence in the message's language, only to return thanks or a greeting, or to ask for
a value that a command lacks. State no fact in it, and never say that something was done.

Commands follow. Sources are addresses, or arxiv:, github:, hn:, pypi: or search: with a query. WHEN is
English, as in "weekdays 9:00", "mon,thu 14:30 Europe/Berlin" or "off". In a card's thread, leave CARD
out.
"""


class WrittenCommand(BaseModel):
    line: str
    asked_by: str = ""


class WrittenStep(BaseModel):
    agent: str = Field(json_schema_extra={"enum": [*_OFFERED]})
    task: str = ""
    effort: str = ""
    needs: list[int] = []
    asks_for_web: str = ""


class Routing(BaseModel):
    steps: list[WrittenStep] = Field(default=[], json_schema_extra={"maxItems": MOST_STEPS})
    commands: list[WrittenCommand] = Field(default=[], max_length=MOST_STEPS)
    since: str = ""
    keeps_decision: bool = False
    reply: str = ""


async def read_request(
    services: Services, payer: Payer, asked: Asked, facts: Sequence[str]
) -> Routing:
    offered = (each for each in services.commands if each not in (ASK, MAIL))  # Those are steps.
    table = (_listed(each.as_offered_in_chat()) for each in offered)
    return await services.models.ask(
        Routing,
        instructions=_INSTRUCTIONS + "\n".join(table),
        material="\n".join([*facts, asked.before(f"Message:\n{asked.text}")]),
        tier=Tier.FAST,
        payer=payer,
        purpose="plan",
    )


def steps_in(routing: Routing, asked: Asked) -> list[Step]:
    steps: list[Step] = []
    if len(routing.steps) > MOST_STEPS:
        cause = f"I take at most {MOST_STEPS} steps in one request."
        raise Problem("too_many", cause, "Ask for the rest in another message.")
    for n, written in enumerate(routing.steps, start=1):
        agent, task = written.agent.strip().lower(), one_line(written.task)
        if agent not in _OFFERED or unstated_addresses(task, asked.words):
            cause = "The model's plan has a step or an address that you did not ask for."
            raise Problem("model_bad_reply", cause, "Try again, or in other words.")
        web = is_in(asked, written.asks_for_web)
        searches = agent == "research" or (agent == "general" and written.asks_for_web)
        if (searches and not web) or (agent == "vision" and not asked.images):
            agent = "documents"
        needs, back = with_theirs(steps, written.needs), 0 in written.needs or not task
        step = Step(n=n, agent=agent, task=task, needs=needs, web=web, refers_back=back)
        steps.append(replace(step, effort=written.effort))
    return steps


def is_in(asked: Asked, order: str) -> bool:
    """The model points at an order, and code sees that this very message has it."""
    order = one_line(order).casefold()
    return bool(order) and order in one_line(asked.text).casefold()


async def make_plan(services: Services, run: Run) -> tuple[list[Step], str]:
    """The steps, and how they were arrived at. Only a skill's bare request comes with none."""
    if given := await run.load(GIVEN_PLAN, list[Step]):
        return given, "as given"
    asked = asked_of(run)
    if asked.is_query:
        return [Step(n=1, agent="general", task=asked.text, web=True)], "by a button"
    if services.models.available:
        try:
            routing = await read_request(services, run.payer, asked, ["Give only steps."])
            if steps := steps_in(routing, asked):
                return steps, "by the model"
        except Problem as problem:
            await run.save("note:plan", f"I took this as one step. {problem}")
    (step,) = steps_for([SkillStep(asked.text)])
    return [replace(step, agent="vision") if asked.images else step], "by its opening"


def _listed(command: Command) -> str:
    return f"{' '.join([command.name, *map(_briefly, command.parameters)])}: {command.help}"


def _briefly(parameter: Parameter) -> str:
    """Every request pays for the table, so an option shows only a value that is no plain text."""
    form = spelled(parameter)
    if parameter.named:
        return form if parameter.choices or parameter.kind == "number" else form.split()[0]
    return form if parameter.required else f"[{form}]"
