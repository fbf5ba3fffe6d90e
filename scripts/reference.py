"""Writes docs/commands.md and docs/settings.md from the code: python -m scripts.reference"""

from collections.abc import Sequence
from pathlib import Path

from bot.command_line import OPTIONS, PROGRAM, SECTIONS
from bot.settings import Settings
from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role
from core.base.chat.grammar import spelled, usage

_DOCS = Path(__file__).resolve().parent.parent / "docs"
_COMMANDS_HEAD = """\
# Commands

This page is generated from the command table by `python -m scripts.reference`.

The same words work after `./run`, after `/insightgap` or a mention in Slack, as slash commands in
Discord, and in the terminal chat. In chat nothing needs quotes. [Scripts](scripts.md) describes the
JSON results. On the command line every command also takes:
"""
_SETTINGS_HEAD = """\
# Settings

This page is generated from `bot/settings.py` by `python -m scripts.reference`.

Nothing is required. The environment wins over `.env` in the checkout, and that over `.env` in
`INSIGHTGAP_HOME`. A `.env` in the current folder is never read. An empty value means the default.
Lists are comma-separated. `./run doctor` tries each part for real.

Every line of `.env` joins the environment, so what libraries read there works too: `HTTPS_PROXY`,
`SSL_CERT_FILE` and [their kin](setup.md#proxies-and-private-hosts), `HF_ENDPOINT`,
`HF_HOME` or `PGSSLROOTCERT`."""
_SECTION_STARTING_AT = {
    "insightgap_home": "Database and process",
    "slack_bot_token": "Platforms and people",
    "openai_base_url": "Models",
    "searxng_url": "The web",
    "smtp_url": "Tools",
}


def pages() -> dict[Path, str]:
    return {_DOCS / "commands.md": _commands(), _DOCS / "settings.md": _settings()}


def _settings() -> str:
    lines = [_SETTINGS_HEAD]
    for name, field in Settings.model_fields.items():
        if title := _SECTION_STARTING_AT.get(name):
            lines += [
                "",
                f"## {title}",
                "",
                "| Setting | Default | Meaning |",
                "| --- | --- | --- |",
            ]
        lines.append(f"| `{name.upper()}` | {_default(field.default)} | {field.description} |")
    return "\n".join(lines) + "\n"


def _default(value: object) -> str:
    match value:
        case (str(host), int(port)):
            return f"`{host}:{port}`"
        case bool():
            return f"`{str(value).lower()}`"
        case int() | float() | str():
            return f"`{value}`"
    return ""


def _commands() -> str:
    parts = [_COMMANDS_HEAD + "\n" + _parameters(OPTIONS)]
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
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
