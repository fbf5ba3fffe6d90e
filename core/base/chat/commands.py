"""How a command is declared. One declaration gives the chat grammar, Discord's slash command, the
command line and the help.

Declarations hold no handlers and import next to nothing, which keeps `--help` quick.
"""

from dataclasses import dataclass, replace
from typing import Literal

from core.base.chat.events import Role


@dataclass(frozen=True, slots=True, kw_only=True)
class Parameter:
    name: str  # The handler's keyword argument. It is left out of the call when not given.
    help: str
    # word: one word. text: the rest of the line. words: a list. number: a whole number.
    # flag: true when present. person: one word, which adapters turn into a platform user id.
    kind: Literal["word", "text", "words", "number", "flag", "person"] = "word"
    option: bool = False  # Written as --name. Flags always are.
    required: bool = False
    choices: tuple[str, ...] = ()
    minimum: int = 1
    maximum: int = 1000
    max_chars: int = 2000
    keeps_quotes: bool = False  # For text in which quotation marks mean something, as in a search.
    # With no model, a mention whose value is of another form is talk, and no command.
    looks_like: str = ""  # A pattern.
    reads_as: Literal["anything", "keywords", "statement"] = "anything"
    overwrites: bool = False  # As for a Command, when this is given.
    suggest: str | None = None  # The topic under which a feature offers completions.
    command_line_only: bool = False  # Not offered in chat. Its handler still checks who gave it.

    @property
    def named(self) -> bool:
        return self.option or self.kind == "flag"


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    name: str  # One word, or two for a group such as "docs add".
    help: str  # One sentence of at most 100 characters, which is Discord's limit.
    parameters: tuple[Parameter, ...] = ()
    examples: tuple[str, ...] = ()
    role: Role = Role.MEMBER  # The least that may run it. A handler may ask for more.
    slow: bool = False  # It waits for the web or a model, so it runs on the long queue.
    free_text: bool = False  # In a chat message it needs a colon, and then needs no mention.
    takes_files: bool = False
    overwrites: bool = False  # Or erases, or cannot be taken back. Plain words then need a press.
    setting: str = ""  # They need one too if this field of the bare command's result has a value.
    # The label of a Slack message shortcut and a Discord context menu, at most 24 characters.
    # They call the command with the picked message's text as its first parameter, and its files.
    shortcut: str | None = None

    def as_offered_in_chat(self) -> "Command":
        offered = tuple(each for each in self.parameters if not each.command_line_only)
        return replace(self, parameters=offered)
