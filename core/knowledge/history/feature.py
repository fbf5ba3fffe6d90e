"""`history`, `history on` and `history off`."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from core.base.chat.channels import LOCAL
from core.base.chat.message import Message, code, say
from core.base.chat.outbox import post
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Feature
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import first, one
from core.base.text.plain import count
from core.knowledge.history import commands, passes, speakers
from core.knowledge.history.messages import ERASER, erase

_LOOK_BACK = timedelta(days=365)


def feature(services: Services) -> Feature:
    return Feature(
        commands={
            commands.SHOW: _show,
            commands.ON: partial(_switch_on, services),
            commands.OFF: partial(_switch_off, services),
        },
        jobs={passes.READ: partial(passes.read, services)},
        sweeps=(passes.sweep,),
        erasers=(ERASER, speakers.ERASER),
    )


async def _show(request: Request) -> Result:
    db, key = request.db, [request.channel.id]
    if not (kept := await first(db, "SELECT * FROM histories WHERE channel_id = %s", key)):
        off = say("History is off here. A manager can switch it on with ", code("history on"), ".")
        return answer(off, on=False, messages=0)
    query = "SELECT count(*) FROM history_messages WHERE channel_id = %s"
    messages = (await one(db, query, key))["count"]
    state = f"History is on: {count(messages, 'message')} since {kept['since'].date()}."
    notes = [] if kept["read_at"] else ["I have not read all of it yet."]
    if problem := kept["problem"]:
        notes.append(f"Reading is held up, and I keep trying. {problem[1]} {problem[2]}")
    return replace(answer(say(state), on=True, messages=messages), notes=tuple(notes))


async def _switch_on(services: Services, request: Request) -> Result:
    db, channel = request.db, request.channel
    if channel.direct:
        cause = "A direct message has no talk between people to keep."
        raise Problem("bad_usage", cause, "Use history on in a channel.")
    if request.origin and (transcript := services.people.transcript(channel)):
        await transcript.check(request.person.user)
    if not await first(
        db,
        "INSERT INTO histories VALUES (%s, now() - %s) ON CONFLICT DO NOTHING RETURNING 1",
        [channel.id, _LOOK_BACK],
    ):
        return await _show(request)
    if request.origin:  # What the command line switches on is left to the running bot's sweep.
        await passes.go_on(db, request.jobs, channel)
    news = say(
        f"{_who(request)} switched history on. I now keep what people write in this channel and its"
        " threads, from a year back, and answer its members from it. Edits and deletions follow. ",
        code("forget me"),
        " erases your messages from it, and a manager's ",
        code("history off"),
        " erases all.",
    )
    return await _announce(request, news, on=True)


async def _switch_off(services: Services, request: Request) -> Result:
    db, key = request.db, [request.channel.id]
    if not await first(db, "DELETE FROM histories WHERE channel_id = %s RETURNING 1", key):
        return await _show(request)
    erased = count(await erase(services, db, request.channel.id, "true"), "message")
    news = say(f"{_who(request)} switched history off. I erased my copy of {erased}.")
    return await _announce(request, news, on=False)


async def _announce(request: Request, news: Message, *, on: bool) -> Result:
    """All whose messages it concerns are told, wherever the command was given."""
    news = replace(news, place="channel")
    if not request.origin and request.channel.platform != LOCAL:
        await post(request.db, request.channel.id, news)
    return answer(news, on=on, messages=0)


def _who(request: Request) -> str:
    return "The operator" if request.person.operator else request.person.name
