"""The help in chat, made from the command table."""

from collections.abc import Sequence
from dataclasses import replace

from core.chat.arguments import spelled, usage
from core.chat.commands import Command
from core.chat.events import Role
from core.chat.grammar import commands_called
from core.chat.message import Block, Bullets, Field, Message, code, footnote, paragraph, text
from core.chat.request import Request, Result, answer


async def show_help(commands: Sequence[Command], request: Request, *, command: str = "") -> Result:
    if not request.person.operator:
        commands = [each.as_offered_in_chat() for each in commands]
    if command:
        shown = commands_called(commands, command)
        blocks = tuple(block for found in shown for block in _explained(found))
    else:
        shown = [found for found in commands if found.role <= request.person.role]
        blocks = _overview(shown)
    return answer(
        Message(blocks=blocks, place="private"),
        commands=[{"name": c.name, "usage": usage(c), "help": c.help} for c in shown],
    )


def _overview(commands: Sequence[Command]) -> tuple[Block, ...]:
    brief = (replace(c, parameters=tuple(p for p in c.parameters if not p.named)) for c in commands)
    return (
        paragraph(
            "I read your sources, post what matters, and check claims against your documents."
        ),
        Bullets(tuple(text(code(usage(command)), f": {command.help}") for command in brief)),
        footnote("For a command's options and examples: ", code("help digest")),
    )


def _explained(command: Command) -> list[Block]:
    blocks: list[Block] = [paragraph(code(usage(command))), paragraph(command.help)]
    if command.parameters:
        lines = (text(code(spelled(p)), f": {p.help}") for p in command.parameters)
        blocks.append(Bullets(tuple(lines)))
    blocks += [Field("Example", text(code(example))) for example in command.examples]
    if command.role > Role.MEMBER:
        blocks.append(footnote(f"For {command.role.name.lower()}s."))
    return blocks
