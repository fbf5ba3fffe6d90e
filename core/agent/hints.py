"""Messages that need no plan: a greeting, a wish that a command meets, or a slip of the finger."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from core.agent.plan import COURTESY
from core.chat.commands import Command
from core.chat.message import Message, Span, bold, code, say

_GREETING = re.compile(r"(?:hi|hello|hey|good morning|what can you do|who are you)\W*", re.I)
_THIS = r"(?:this|that|it|(?:the |this |that |your )?(?:report|claim|conclusion|verdict))"
_WATCH = re.compile(
    rf"{COURTESY}(?:keep (?:an eye|tabs|watch) on\b|keep (?:me|us) (?:posted|updated|informed)\b"
    rf"|(?:watch|monitor|track) {_THIS}(?: for (?:me|us|changes))?\W*$"
    rf"|(?:tell|notify|alert|let) (?:me|us)(?: know)? (?:if|when) (?:{_THIS}|anything) changes\b)",
    re.IGNORECASE,
)
_CHALLENGE = re.compile(
    rf"{COURTESY}(?:(?:challenge|poke holes in|(?:argue|make the case) against) {_THIS}(?: #?\d+)?"
    r"|play (?:the )?devil['’]?s advocate)\W*$",
    re.IGNORECASE,
)
_ADDING = re.compile(rf"{COURTESY}(?:add|upload|import) \S*[./]\w\S*", re.IGNORECASE)
_LONGEST_SLIP_WORDS = 5
_LIKENESS = 0.8


def hint_for(commands: Sequence[Command], text: str) -> Message | None:
    if _GREETING.fullmatch(text):
        return introduction(
            "I post digests, answer from this channel's documents, research the web, "
            "watch conclusions, and use tools, with a person's approval for anything that goes out. "
        )
    if _WATCH.match(text):
        return _in_thread(
            *("To start a watch, press ", bold("Watch"), " under a verdict or a report, "),
            *("or name the claim, as in ", code("watch Kestrel keeps logs for 180 days"), "."),
        )
    if _CHALLENGE.match(text):
        return _in_thread(
            *("To hear the case against a report, press ", bold("Challenge"), " under it, "),
            *("or give its number in ", code("artifacts"), ", as in ", code("challenge 12"), "."),
        )
    if _ADDING.fullmatch(text):
        return _in_thread(
            *("Did you mean ", code("docs add"), ", for a document, or ", code("follow")),
            ", for a feed or a site? Write the address after it.",
        )
    if not (meant := _near_miss(commands, text)):
        return None
    example = next((each for each in meant.examples if each != meant.name), meant.name)
    if meant.free_text:
        example = example.replace(meant.name, f"{meant.name}:", 1)
    as_in: list[str | Span] = [", as in ", code(example)] if example != meant.name else []
    return _in_thread(
        *("Did you mean ", code(meant.name), *as_in, "? "),
        *(code("help"), " lists the commands, and ", code("ask:"), " asks the documents."),
    )


def introduction(opening: str) -> Message:
    return _in_thread(
        *(opening, "A manager can add documents with ", code("docs add")),
        *(", or by sending me files. ", code("help"), " lists all that I do."),
    )


def _near_miss(commands: Sequence[Command], text: str) -> Command | None:
    words = text.lower().removeprefix("/").split() or [""]
    if not words[0].endswith(":") and (len(words) > _LONGEST_SLIP_WORDS or "?" in words[-1][-1:]):
        return None
    by_name = {command.name: command for command in commands}
    for typed in (" ".join(words[:2]), words[0].rstrip(":")):
        names = [name for name in by_name if name.count(" ") == typed.count(" ")]
        for name in difflib.get_close_matches(typed[:40], names, n=1, cutoff=_LIKENESS):
            # "ask what we keep" lacks only its colon, and is answered as the question that it is.
            return None if by_name[name].free_text and name == typed else by_name[name]
    return None


def _in_thread(*pieces: str | Span) -> Message:
    return replace(say(*pieces), place="thread")
