"""Reading a command from a line of chat, from a command line, or from a native slash command."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Argument
from core.base.errors import Problem
from core.base.text.plain import clean, shorten
from core.base.text.terms import STOP_WORDS, terms

_LIKENESS = 0.75
_LONGEST_NAME_CHARS = 40


MAX_WORDS = 1000

MAX_LINE_CHARS = 40_000

# Phones curl quotation marks, and join two hyphens into a long dash.
_WORD = re.compile(r"""["“„«]([^"“”„«»]*)["”“»](?!\S)|['‘`]([^'‘’`]*)['’`](?!\S)|\S+""")
_OPTION = re.compile(r"(?:--|[—–]-?)([a-zA-Z][\w-]*)(?:=(.*))?", re.DOTALL)
# A number, a card's id, a person, an address or a file's name: no word of a sentence.
_NO_WORD = re.compile(r"[#@]\S+|\d+|(?=[a-z]*\d)[a-z\d]{8}|\S*\w[:./]/*\w\S*|/\S+")
_PREFIX = re.compile(r"\s*(\w+)\s*[:：]")


@dataclass(frozen=True, slots=True)
class Call:
    command: Command
    arguments: Mapping[str, Argument]


@dataclass(frozen=True, slots=True)
class _Word:
    value: str
    raw: str  # as it was typed
    space: str = " "  # what came before it


def parse_line(commands: Sequence[Command], line: str) -> Call:
    """Text typed in chat, where nobody needs quotes: an option's text runs to the next option."""
    if len(line) > MAX_LINE_CHARS:
        raise Problem(
            "too_long",
            f"That message is over the limit of {MAX_LINE_CHARS:,} characters.",
            "Shorten it, or attach the text as a file.",
        )
    return _call(commands, _words(_without_colon(clean(line))), in_chat=True)


def parse_argv(commands: Sequence[Command], argv: Sequence[str]) -> Call:
    return _call(commands, [_Word(word, word) for word in argv], in_chat=False)


def parse_message(
    commands: Sequence[Command], message: str, *, beyond_doubt: bool = False
) -> Call | None:
    """The command in a mention or a reply, where a sentence may begin with a command's name too.

    It is beyond doubt if it is marked as one, or has a value that no sentence would. Any other is
    for a model to judge. With none, it is a command unless it asks or its values have the wrong form.
    """
    if has_prefix(commands, message):
        return parse_line(commands, message)
    words = _words(_without_colon(clean(message[:MAX_LINE_CHARS])))
    try:
        command, rest = _command(commands, words)
    except Problem:
        return None
    own = {each.name.replace("_", "-") for each in command.parameters if each.named}
    options = [found[1].lower() for word in rest if (found := _OPTION.fullmatch(word.raw))]
    if not rest or _OPTION.fullmatch(rest[0].raw) or any(_misspelled(o, own) for o in options):
        return parse_line(commands, message)  # Nobody chats like that, so a mistake is named.
    if rest[-1].raw.endswith(("?", "？", "؟")):
        return None
    try:
        call = parse_line(commands, message)
    except Problem:
        return None
    given = [(p, call.arguments[p.name]) for p in command.parameters if p.name in call.arguments]
    if command.name == "help":
        return call if rest[0].value.lower() in {c.name.split()[0] for c in commands} else None
    quoted = len(rest) == 1 and rest[0].value != rest[0].raw
    if quoted or _PREFIX.match(message):
        return call
    sure = not beyond_doubt or any(_is_exact(*each) for each in given)
    return call if sure and all(_fits(command, *each) for each in given) else None


def hint_for(commands: Sequence[Command], message: str) -> str:
    """For a message that was not obeyed, and that no model has read."""
    words = _words(message)
    try:
        command, _ = _command(commands, words)
    except Problem as problem:
        return problem.remedy if len(words) <= 3 and _commands_like(commands, words) else ""
    marked = f"{command.name} “…”" if " " in command.name else f"{command.name}: …"
    return f"To give the command, write {marked}" if command.parameters else ""


def _is_exact(parameter: Parameter, value: Argument) -> bool:
    parts = value if isinstance(value, list) else str(value).split()
    is_json = parameter.keeps_quotes and parts[0].startswith("{")
    return is_json or bool(parameter.choices) or all(map(_NO_WORD.fullmatch, parts))


def _fits(command: Command, parameter: Parameter, value: Argument) -> bool:
    text = " ".join(value) if isinstance(value, list) else str(value)
    if parameter.reads_as == "keywords":  # Each is one that a search would keep, or joins two.
        return STOP_WORDS.isdisjoint(re.findall(r"[\w-]{2,}", text.lower().replace(" and ", " ")))
    if parameter.reads_as == "statement" or command.free_text:
        return len(terms(text)) > 1
    first = value[0] if isinstance(value, list) else text
    return bool(re.search(parameter.looks_like, first, re.IGNORECASE))


def _without_colon(line: str) -> str:
    prefix = _PREFIX.match(line)
    return f"{prefix[1]} {line[prefix.end() :]}" if prefix else line


def parse_called(commands: Sequence[Command], name: str, given: Mapping[str, Argument]) -> Call:
    command, _ = _command(commands, _words(name))
    lists = {parameter.name for parameter in command.parameters if parameter.kind == "words"}
    arguments = {
        key: [word.value for word in _words(value)]
        if key in lists and isinstance(value, str)
        else value
        for key, value in given.items()
    }
    return Call(command, checked(command, arguments))


def has_prefix(commands: Sequence[Command], message: str) -> bool:
    """Whether it starts like "verify:", which calls the bot without a mention."""
    prefix = _PREFIX.match(message)
    return bool(prefix and any(c.free_text and c.name == prefix[1].lower() for c in commands))


def commands_called(commands: Sequence[Command], name: str) -> list[Command]:
    """The command of this name, and all those of its group."""
    group = [command for command in commands if f"{command.name} ".startswith(f"{name.lower()} ")]
    return group or [_command(commands, _words(name))[0]]


def _words(line: str) -> list[_Word]:
    words, end = [], 0
    for match in _WORD.finditer(line):
        words.append(_Word(match[match.lastindex or 0], match[0], line[end : match.start()]))
        end = match.end()
    return words


def _command(commands: Sequence[Command], words: list[_Word]) -> tuple[Command, list[_Word]]:
    by_name = {command.name: command for command in commands}
    for length in (2, 1):
        if command := by_name.get(_typed(words[:length]) if words else "help"):
            return command, words[length:]
    raise _unknown(commands, words)


def _typed(words: list[_Word]) -> str:
    return " ".join(word.value.lower().removeprefix("/") for word in words)


def _commands_like(commands: Sequence[Command], words: list[_Word]) -> list[str]:
    """By spelling: the command of two words, or that of one, or else all of the group."""
    names = [command.name for command in commands]
    first, both = _typed(words[:1]), _typed(words[:2])
    group = _misspelled(first, {name.split()[0] for name in names})
    members = {name.split()[1]: name for name in names if name.startswith(f"{group} ")}
    plural = {name.split()[1]: name for name in names if re.match(rf"{group}e?s ", name)}
    if second := _misspelled(both.removeprefix(first).strip(), members | plural):
        return [(plural | members)[second]]
    if group in names:
        return [group]
    return list(members.values()) or [name for name in names if name.endswith(f" {first}")]


def _unknown(commands: Sequence[Command], words: list[_Word]) -> Problem:
    meant = _commands_like(commands, words)
    typed = shorten(_typed(words[: 2 if meant and " " in meant[0] else 1]), 40)
    examples = {command.name: command.examples[0] for command in commands if command.examples}
    if _OPTION.fullmatch(words[0].raw):
        remedy = "Put the command first, and its options after it."
    elif not meant:
        remedy = "Use help to list the commands."
    else:
        *others, last = meant
        remedy = f"Did you mean {' or '.join(filter(None, (', '.join(others), last)))}?"
        if not others and examples.get(last, last) != last:
            remedy += f" For example: {examples[last]}"
    return Problem("unknown_command", f"There is no command “{typed}”.", remedy)


def _call(commands: Sequence[Command], words: list[_Word], *, in_chat: bool) -> Call:
    command, rest = _command(commands, words)
    given, loose = _options(command, rest, in_chat=in_chat)
    values = [word.raw for word in loose]
    for parameter in command.parameters:
        if loose and not parameter.named:
            taken = len(loose) if parameter.kind in ("text", "words") else 1
            given[parameter.name], loose = _value(parameter, loose[:taken]), loose[taken:]
    # "watch end 3" fits the form of a command, but nobody wants that watched.
    doubtful = len(values) > 1 and all(map(str.isdecimal, values[1:]))
    may_be_a_slip = (loose or doubtful) and rest[0].raw == rest[0].value
    if may_be_a_slip and _commands_like(commands, words) != [command.name]:
        raise _unknown(commands, words)
    listing = {each.name for each in commands} & {f"{command.name}s", f"{command.name}es"}
    if listing and values == ["list"]:
        raise bad_usage(command, f"{command.name} lists nothing.", listing.pop())
    if loose:
        raise bad_usage(command, f"{command.name} does not take “{shorten(loose[0].raw, 40)}”.")
    return Call(command, checked(command, given))


def _options(
    command: Command, words: list[_Word], *, in_chat: bool
) -> tuple[dict[str, Argument], list[_Word]]:
    named = {p.name.replace("_", "-"): p for p in command.parameters if p.named}
    # In a sentence, as in "what does --force do", an option unlike ours is only a word.
    has_text = any(p.kind == "text" and not p.named for p in command.parameters)
    prose = in_chat and has_text
    loose: list[_Word] = []
    taken: dict[Parameter, list[_Word]] = {}
    into, room = loose, 0
    for at, word in enumerate(words):
        if word.raw == "--" and not in_chat:
            loose.extend(words[at + 1 :])
            break
        option = _OPTION.fullmatch(word.raw)
        if option and (parameter := named.get(option[1].lower())):
            into = taken.setdefault(parameter, [])
            if parameter.kind != "words":
                into.clear()
            room = _room(parameter, in_chat=in_chat)
            if option[2] is not None:
                into.append(_Word(option[2], option[2]))
                room -= 1
        elif option and (not prose or _misspelled(option[1].lower(), named)):
            raise _unknown_option(command, f"--{option[1]}")
        elif word.raw.startswith("-") and word.raw[1:] in named and not has_text:
            raise _unknown_option(command, word.raw)
        else:
            (into if room > 0 else loose).append(word)
            closed = word.value != word.raw and len(into) == 1  # The whole value was in quotes.
            room = 0 if closed else room - 1
    return {p.name: _option_value(command, p, found) for p, found in taken.items()}, loose


def _room(parameter: Parameter, *, in_chat: bool) -> int:
    """How many words an option takes."""
    if parameter.kind == "flag":
        return 0
    return MAX_LINE_CHARS if in_chat and parameter.kind in ("text", "words") else 1


def _option_value(command: Command, parameter: Parameter, words: list[_Word]) -> Argument:
    if (parameter.kind == "flag") == bool(words):
        needs = "takes no value" if words else "needs a value"
        raise bad_usage(command, f"--{parameter.name.replace('_', '-')} {needs}.")
    return _value(parameter, words) if words else True


def _value(parameter: Parameter, words: list[_Word]) -> Argument:
    if parameter.kind == "words":
        return [word.value for word in words]
    if len(words) == 1 and not parameter.keeps_quotes:
        return words[0].value
    return "".join(word.space + word.raw for word in words).strip()


# Holding a command's arguments to its declaration.


def spelled(parameter: Parameter) -> str:
    name = parameter.name.replace("_", "-")
    value = "|".join(parameter.choices) or ("N" if parameter.kind == "number" else name.upper())
    value += "..." if parameter.kind == "words" else ""
    if parameter.kind == "flag":
        return f"--{name}"
    return f"--{name} {value}" if parameter.option else value


def usage(command: Command) -> str:
    parts = (spelled(p) if p.required else f"[{spelled(p)}]" for p in command.parameters)
    return " ".join((command.name, *parts))


def bad_usage(command: Command, cause: str, meant: str | None = None) -> Problem:
    guess = f"Did you mean {meant}? " if meant else ""
    form = usage(command.as_offered_in_chat())
    telling = (f" For example: {each}" for each in command.examples if each != command.name)
    return Problem("bad_usage", cause, f"{guess}Write it as: {form}.{next(telling, '')}")


def _unknown_option(command: Command, typed: str) -> Problem:
    """It may be another option, or a choice, as --deep is for --effort deep."""
    offered: dict[str, str] = {}
    for parameter in command.parameters:
        name = parameter.name.replace("_", "-")
        option = f"--{name} " * parameter.named
        offered |= {name: option.strip()} if option else {}
        offered |= {choice: option + choice for choice in parameter.choices}
    meant = closest(typed.lstrip("-").lower(), offered)
    cause = f"{command.name} has no option {shorten(typed, 40)}."
    return bad_usage(command, cause, meant and offered[meant])


def checked(command: Command, given: Mapping[str, Argument]) -> dict[str, Argument]:
    arguments: dict[str, Argument] = {}
    for parameter in command.parameters:
        value = _checked(command, parameter, given.get(parameter.name, ""))
        if value not in ("", []):
            arguments[parameter.name] = value
        elif parameter.required:
            raise bad_usage(command, f"{command.name} needs {spelled(parameter).rstrip('.')}.")
    return arguments


def _checked(command: Command, parameter: Parameter, value: Argument) -> Argument:
    if isinstance(value, list):
        if len(value) > MAX_WORDS:
            raise bad_usage(command, f"{command.name} takes at most {MAX_WORDS:,} values at once.")
        return [word for given in value if (word := _text(command, parameter, given))]
    if value == "" or isinstance(value, bool):
        return value
    if parameter.kind == "number":
        return _number(command, parameter, str(value))
    return _text(command, parameter, str(value))


def _number(command: Command, parameter: Parameter, value: str) -> int:
    if re.fullmatch(r"\d{1,12}", value) and parameter.minimum <= int(value) <= parameter.maximum:
        return int(value)
    raise bad_usage(
        command,
        f"The {parameter.name} must be a whole number from {parameter.minimum} to"
        f" {parameter.maximum:,}, not “{shorten(value, 40)}”.",
    )


def _text(command: Command, parameter: Parameter, value: str) -> str:
    if len(value) > parameter.max_chars:
        raise Problem(
            "too_long",
            f"The {parameter.name} has {len(value):,} characters.",
            f"Shorten it to at most {parameter.max_chars:,}.",
        )
    value = clean(value).strip()
    if not parameter.choices or not value:
        return value
    if value.lower() not in parameter.choices:
        cause = f"“{shorten(value, 40)}” is not a known {parameter.name}."
        raise bad_usage(command, cause, closest(value.lower(), parameter.choices))
    return value.lower()


def closest(typed: str, offered: Collection[str]) -> str | None:
    """The option or the choice that `typed` abbreviates or misspells."""
    return next((each for each in offered if each.startswith(typed)), _misspelled(typed, offered))


def _misspelled(typed: str, offered: Collection[str]) -> str | None:
    close = difflib.get_close_matches(typed[:_LONGEST_NAME_CHARS], offered, 1, _LIKENESS)
    return close[0] if close else None
