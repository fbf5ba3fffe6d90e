"""Prints docs/commands.md from the command table: python -m scripts.reference > docs/commands.md"""

from collections.abc import Sequence

from bot.commands import OPTIONS, PROGRAM, SECTIONS
from core.chat.arguments import spelled, usage
from core.chat.commands import Command, Parameter
from core.chat.events import Role

_HEAD = """\
# Commands

This page is generated from the command table by `python -m scripts.reference`.

The same words work after `./run`, after `/insightgap` or a mention in Slack, as slash commands in
Discord, and in the terminal chat. In chat nothing needs quotes. [Scripts](scripts.md) describes the
JSON results. On the command line every command also takes:
"""


def reference() -> str:
    parts = [_HEAD + "\n" + _parameters(OPTIONS)]
    for title, commands in {**SECTIONS, "Command line only": PROGRAM}.items():
        parts += [f"## {title}", *map(_command, commands)]
    return "\n\n".join(parts) + "\n"


def _command(command: Command) -> str:
    who = f" For {command.role.name.lower()}s." if command.role > Role.MEMBER else ""
    examples = ", ".join(f"`{example}`" for example in command.examples)
    parts = [
        f"### `{usage(command)}`",
        command.help + who,
        _parameters(command.parameters),
        examples and f"For example: {examples}",
    ]
    return "\n\n".join(filter(None, parts))


def _parameters(parameters: Sequence[Parameter]) -> str:
    return "\n".join(f"- `{spelled(parameter)}`: {parameter.help}" for parameter in parameters)


if __name__ == "__main__":
    print(reference(), end="")
