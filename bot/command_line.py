"""Reading the command line, and its help. Nothing here imports anything slow."""

import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.commands import COMMANDS, OPTIONS, PROGRAM, SECTIONS
from core.chat.arguments import spelled, usage
from core.chat.commands import Command
from core.chat.grammar import Call, commands_called, parse_argv, parse_line
from core.errors import Problem

_ALL = {command.name: command for command in (*COMMANDS, *PROGRAM)}
# The form that an error shows leaves out the options that every command has.
_UNSHOWN = tuple(replace(option, command_line_only=True) for option in OPTIONS)
_WITH_OPTIONS = [replace(c, parameters=c.parameters + _UNSHOWN) for c in _ALL.values()]
_WIDTH = 100


@dataclass(frozen=True, slots=True)
class Invocation:
    call: Call
    channel: str
    as_json: bool


def read_argv(argv: Sequence[str], default_channel: str = "local") -> Invocation:
    call = parse_argv(_WITH_OPTIONS, argv)
    arguments = dict(call.arguments)
    # A script's unset variable must not send its command to the default channel.
    if "channel" not in arguments and {"--channel", "--channel="} & set(_before_dashes(argv)):
        raise Problem("bad_usage", "--channel is empty.", "Name a channel, or leave it out.")
    channel = str(arguments.pop("channel", default_channel))
    as_json = bool(arguments.pop("json", False))
    return Invocation(Call(_ALL[call.command.name], arguments), channel, as_json)


def help_wanted(argv: Sequence[str]) -> str | None:
    """The help that these arguments ask for, if they do."""
    words = _before_dashes(argv)
    if not ({"-h", "--help"} & set(words) or (words[:1] == ["help"] and "--json" not in words)):
        return None
    named = [word for word in words if not word.startswith("-")]
    name = " ".join((named[1:] if named[:1] == ["help"] else named)[:2])
    if not name:
        return _overview()
    return "\n\n".join(map(_explained, commands_called(list(_ALL.values()), name)))


def _before_dashes(argv: Sequence[str]) -> Sequence[str]:
    """After `--`, nothing is an option."""
    return argv[: argv.index("--")] if "--" in argv else argv


def _overview() -> str:
    sections = {**SECTIONS, "Running it": PROGRAM}
    return "\n\n".join(
        [
            "insightgap finds what your team does not know yet, and proves it.",
            "Usage: insightgap [COMMAND] [--json] [--channel ID]\n"
            "With no command it serves the platforms that have tokens, or else opens a chat here.",
            *(
                f"{title}\n{_table([(c.name, c.help) for c in some])}"
                for title, some in sections.items()
            ),
            "For a command's options and examples: insightgap COMMAND --help",
        ]
    )


def _explained(command: Command) -> str:
    rows = [(spelled(parameter), parameter.help) for parameter in command.parameters + OPTIONS]
    examples = "".join(f"\n  insightgap {_for_a_shell(example)}" for example in command.examples)
    parts = [f"Usage: insightgap {usage(command)}", command.help, _table(rows)]
    return "\n\n".join([*parts, f"Examples{examples}"])


def _for_a_shell(example: str) -> str:
    """Examples are written for chat, where text needs no quotes."""
    call = parse_line(_WITH_OPTIONS, example)
    for parameter in call.command.parameters:
        if parameter.kind == "text" and (text := str(call.arguments.get(parameter.name, ""))):
            before, _, after = example.rpartition(f" {text}")
            example = f"{before} {shlex.quote(text)}{after}" if before else example
    return example


def _table(rows: Sequence[tuple[str, str]]) -> str:
    width = max(14, *(len(name) + 2 for name, _ in rows))
    return "\n".join(
        textwrap.fill(f"  {name:{width}}{meaning}", _WIDTH, subsequent_indent=" " * (width + 2))
        for name, meaning in rows
    )
