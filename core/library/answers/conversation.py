"""A message to the bot that is no command: files to add, a question, or a slip of the finger."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from core.chat.commands import Command
from core.chat.events import Role
from core.chat.message import Message, Span, code, say
from core.chat.request import Request, Result
from core.errors import Problem
from core.library.adding import add_uploads
from core.library.answers.ask import ask
from core.library.answers.commands import MAX_QUESTION_CHARS, VERIFY
from core.library.answers.desk import Desk
from core.library.answers.records import has_documents

_GREETING = re.compile(r"(?:hi|hello|hey|good morning|what can you do|who are you)\W*", re.I)
_THANKS = re.compile(r"(?:thanks|thank you|thx|ok|okay|got it|great|nice)?\W*", re.I)
_LONGEST_SLIP_WORDS = 5
_LIKENESS = 0.8


async def on_other_text(
    desk: Desk, commands: Sequence[Command], request: Request, text: str
) -> Result:
    text = text.strip()
    if len(text) > MAX_QUESTION_CHARS:
        raise Problem(
            "too_long",
            f"A question may have {MAX_QUESTION_CHARS:,} characters at most.",
            "Shorten it. To add the text as a document, attach it as a file.",
        )
    if request.uploads:
        return await ask_with_files(desk, request, text)
    if _THANKS.fullmatch(text):
        return Result()
    if hint := await _hint(commands, request, text):
        return Result(messages=(hint,))
    result = await ask(desk, request, text)
    if text.lower().startswith(f"{VERIFY.name} "):
        return replace(
            result, notes=(*result.notes, "For a verdict, write “verify:” with a colon.")
        )
    return result


async def ask_with_files(desk: Desk, request: Request, question: str) -> Result:
    if not request.uploads:
        return await ask(desk, request, question)
    if request.person.role < Role.MANAGER:
        refusal = _in_thread(
            "Only a manager may add documents, so I did not read what you attached. "
            "To check a draft without adding it, attach it to ",
            code("verify:"),
        )
        added = Result(messages=(refusal,))
    else:
        added = await add_uploads(desk.library, request)
    if not question:
        return added
    names = " ".join(upload.name for upload in request.uploads)
    answered = await ask(desk, request, question, about=names)
    return Result(
        messages=(*(replace(m, place="thread") for m in added.messages), *answered.messages),
        fields={**added.fields, **answered.fields},
        notes=(*added.notes, *answered.notes),
        problem=added.problem or answered.problem,
    )


async def _hint(commands: Sequence[Command], request: Request, text: str) -> Message | None:
    if meant := _near_miss(commands, text):
        example = meant.examples[0] if meant.examples else meant.name
        if meant.free_text:
            example = example.replace(meant.name, f"{meant.name}:", 1)
        return _in_thread(
            *("Did you mean ", code(meant.name), ", as in ", code(example), "? "),
            *(code("help"), " lists the commands, and ", code("ask:"), " asks the documents."),
        )
    if _GREETING.fullmatch(text):
        return _introduction("I post digests, and answer from this channel's documents. ")
    if not (request.subject and request.subject.text) and not await has_documents(request):
        return _introduction("I answer from this channel's documents, and it has none yet. ")
    return None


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


def _introduction(opening: str) -> Message:
    return _in_thread(
        *(opening, "A manager can add documents with ", code("docs add")),
        *(", or by sending me files. ", code("help"), " lists all that I do."),
    )


def _in_thread(*pieces: str | Span) -> Message:
    return replace(say(*pieces), place="thread")
