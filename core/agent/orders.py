"""Running a command that the model read in plain words, under the rules of a typed one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from uuid import uuid4

from core.agent.agents.calls import occurs
from core.agent.plan import Asked, fields_of
from core.base.chat.grammar import Call, parse_line, parse_message
from core.base.chat.layout.tidy import plain
from core.base.chat.message import Button, Message, code, footnote, paragraph, say
from core.base.chat.outbox import revise
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.text.plain import shorten

CONFIRM = "agent.confirm"

_LINE_CHARS = 300
_ADDRESS = re.compile(r"(?:https?://|[\w.+-]+@)?(?:[\w-]+\.)+(?:[a-z]{2,}|\d+\.\d+)\b[^\s\"”]*")
_SERVICE = re.compile(r"^\w+:(?!//)")


async def obey(services: Services, request: Request, asked: Asked, line: str) -> Result:
    call = vetted(services, asked, line)
    request.require(call.command.role, f"use {call.command.name}")
    if call == parse_message(services.commands, asked.text):  # It was typed after all.
        return await _run(services, request, call)
    if _only_echoes(services, asked, call) or await _overwrites(services, request, call):
        return _asking_first(request, line)
    return _naming(line, await _run(services, request, call))


def vetted(services: Services, asked: Asked, line: str) -> Call:
    try:
        call = _call(services, line)
    except Problem as problem:
        cause = f"I read that as “{shorten(line, _LINE_CHARS)}”. {problem.cause}"
        raise Problem(problem.code, cause, problem.remedy) from problem
    if made_up := next((a for a in _addresses(call) if not _is_theirs(a, asked.words)), None):
        cause = f"Your message does not give “{shorten(made_up, 100)}”, so I did nothing."
        raise Problem("missing_address", cause, "Ask again, with it written out in full.")
    return call


async def confirm(
    services: Services, request: Request, *, line: str, asker: str, key: str, go: str = ""
) -> Result:
    if request.person.key != asker:
        cause = "Only the person who asked can decide that."
        raise Problem("not_allowed", cause, "If you want it done, give the command yourself.")
    query = "DELETE FROM buttons WHERE action = %s AND arguments ->> 'key' = %s RETURNING id"
    if not await rows(request.db, query, [CONFIRM, key]):
        raise Problem("decided", "That has been decided already.", "Ask again, if you want to.")
    await revise(request.db, request.channel.id, key, None if go else say("I changed nothing."))
    if not go:
        return Result()
    call = _call(services, line)
    request.require(call.command.role, f"use {call.command.name}")
    return _naming(line, await _run(services, request, call))


def as_an_answer(result: Result) -> Result:
    """With the fields that `chat TEXT` always has."""
    said = "\n".join(plain(block) for each in result.messages for block in each.blocks)
    fields = {**fields_of([], "done"), "answer": said, **result.fields}
    return replace(result, fields=fields)


def _call(services: Services, line: str) -> Call:
    """What only the command line offers stays out of a model's reach."""
    whole = {each.name: each for each in services.commands}
    call = parse_line([each.as_offered_in_chat() for each in whole.values()], line)
    return replace(call, command=whole[call.command.name])


async def _run(services: Services, request: Request, call: Call) -> Result:
    uploads = request.uploads if call.command.takes_files else ()
    result = await services.router.route_call(call).run(replace(request, uploads=uploads))
    return replace(result, ran=(call.command.name, call.arguments))


def _addresses(call: Call) -> Iterator[str]:
    """Links, domains and mail addresses anywhere, and each source, person and channel."""
    for parameter in call.command.parameters:
        value = call.arguments.get(parameter.name, "")
        if isinstance(value, list):
            yield from (_SERVICE.sub("", each) for each in value)
        elif parameter.kind == "person":
            yield str(value)
        else:
            yield from (each.rstrip(".,;:!?)") for each in _ADDRESS.findall(str(value)))
            yield from re.findall(r"(?<!\S)#[\w-]+", str(value))


def _is_theirs(address: str, words: str) -> bool:
    return (
        address in words.split()
        or occurs(address, words)
        or occurs(address.removeprefix("https://"), words)
    )


def _only_echoes(services: Services, asked: Asked, call: Call) -> bool:
    """A weak model may hand back a sentence that only begins like a command."""
    with suppress(Problem):
        return call == parse_line(services.commands, asked.text)
    return False


async def _overwrites(services: Services, request: Request, call: Call) -> bool:
    command = call.command
    if command.setting and call.arguments:
        shown = await _run(services, request, Call(command, {}))
        return bool(shown.fields[command.setting])
    given = (each for each in command.parameters if each.name in call.arguments)
    return command.overwrites or any(each.overwrites for each in given)


def _asking_first(request: Request, line: str) -> Result:
    if not request.origin or request.uploads:  # Nobody can press, or the files would be gone.
        cause = f"I read that as “{line}”, which I do not run on plain words alone."
        raise Problem("needs_confirmation", cause, "If you mean it, give it as a command.")
    key = f"confirm:{uuid4()}"
    given = {"line": line, "asker": request.person.key, "key": key}
    message = Message(
        blocks=(paragraph("Shall I run ", code(line), "? Nothing has changed yet."),),
        buttons=(
            Button(label="Run it", action=CONFIRM, arguments={**given, "go": "y"}, style="danger"),
            Button(label="Cancel", action=CONFIRM, arguments=given),
        ),
        place="thread",
        subject=request.subject,
        key=key,
    )
    return Result(messages=(message,), ran=(CONFIRM, {}))


def _naming(line: str, result: Result) -> Result:
    """The line joins the reply, so that it has the same readers and is withdrawn with it."""
    told, messages = footnote("Ran ", code(shorten(line, _LINE_CHARS))), result.messages
    # A run's progress is rewritten, and a digest belongs to the channel.
    if messages and "run" not in result.fields and messages[0].place != "channel":
        messages = (replace(messages[0], blocks=(*messages[0].blocks, told)), *messages[1:])
    else:
        messages = (Message(blocks=(told,), place="thread"), *messages)
    final = result.final and partial(_finally_naming, line, result)
    fields = {**result.fields, "command": line}
    return replace(result, messages=messages, fields=fields, final=final)


async def _finally_naming(line: str, started: Result, db: Connection) -> Result:
    assert started.final
    return as_an_answer(_naming(line, await started.final(db)))
