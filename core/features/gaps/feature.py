"""`gaps`, `gaps dismiss` and `helpdesk`."""

from functools import partial

from core.base.chat.events import Role
from core.base.chat.inbox import overhear, stop_overhearing
from core.base.chat.message import (
    Bullets,
    Message,
    Text,
    Title,
    code,
    footnote,
    link,
    paragraph,
    text,
    whisper,
)
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Action, Feature
from core.base.errors import Problem
from core.base.models.chat import Payer
from core.base.services import Services
from core.base.store.database import first
from core.base.text.plain import shorten
from core.features.answers.records import HEAR_REPLY
from core.features.gaps import commands
from core.features.gaps.gaps import Gap, link_to, open_gaps, sort_out
from core.features.gaps.overheard import HEAR_QUESTION, KEEP, hear_question, hear_reply, keep

_SHOWN, _LINKS = 20, 3
_QUESTION_CHARS = 200
_ON = (
    "This is a help channel. A chat model reads each message outside threads. If it is a question that"
    " the team's knowledge answers, I reply in its thread. For any other question I stay silent, and"
    " list it under gaps."
)
_OFF = "This is no help channel: I answer when someone mentions me."


def feature(services: Services) -> Feature:
    return Feature(
        commands={
            commands.GAPS: partial(_list, services),
            commands.DISMISS: _dismiss,
            commands.HELPDESK: partial(_helpdesk, services),
        },
        actions={KEEP: Action(handler=partial(keep, services), role=Role.MANAGER, slow=True)},
        jobs={
            HEAR_QUESTION: partial(hear_question, services),
            HEAR_REPLY: partial(hear_reply, services),
        },
    )


async def _list(services: Services, request: Request) -> Result:
    notes = await sort_out(services, request.db, Payer(request.channel, request.person))
    gaps = await open_gaps(request.db, request.channel)
    lines = [await _line(services, request, gap) for gap in gaps[:_SHOWN]]
    lines += [text(f"and {len(gaps) - _SHOWN:,} more")] * (len(gaps) > _SHOWN)
    how = footnote("Answer one in its thread, add a document, or use ", code("gaps dismiss ID"))
    blocks = (Title("Asked here, and not answered"), Bullets(tuple(lines)), how)
    shown = Message(blocks=blocks, place="private") if gaps else whisper("No gaps are listed here.")
    listed = [{"id": gap.id, "question": gap.question, "times": len(gap.askings)} for gap in gaps]
    return Result(messages=(shown,), fields={"gaps": listed}, notes=tuple(notes))


async def _line(services: Services, request: Request, gap: Gap) -> Text:
    line = text(f"{shorten(gap.question, _QUESTION_CHARS)} · {gap.how_often} · gap {gap.id}")
    for asking in gap.askings[-_LINKS:]:
        if url := await link_to(services, request.channel, asking):
            line += text(" · ", link(f"{asking['created_at']:%b %d}", url))
    return line


async def _dismiss(request: Request, *, id: int) -> Result:
    query = "DELETE FROM askings WHERE channel_id = %s AND gap = %s RETURNING 1"
    if not await first(request.db, query, [request.channel.id, id]):
        raise Problem("not_found", f"This channel has no gap {id}.", "The command gaps lists them.")
    return answer(whisper(f"Dismissed gap {id}."), dismissed=id)


async def _helpdesk(services: Services, request: Request, *, state: str = "") -> Result:
    db, channel = request.db, request.channel
    query = "SELECT 1 FROM overhearing WHERE channel_id = %s AND job = %s"
    on = bool(await first(db, query, [channel.id, HEAR_QUESTION.name]))
    if state in ("", "on" if on else "off"):
        return answer(whisper(_ON if on else _OFF), on=on)
    request.require(Role.MANAGER, "switch a help channel on or off")
    if on:
        await stop_overhearing(db, channel.id, HEAR_QUESTION)
    elif channel.direct or not (transcript := services.people.transcript(channel)):
        cause = "I answer every message here already."
        raise Problem("bad_usage", cause, "Use helpdesk on in a Slack or Discord channel.")
    else:
        services.models.require()
        await transcript.check()
        await overhear(db, channel.id, HEAR_QUESTION)
    who = "The operator" if request.person.operator else request.person.name
    news = paragraph(f"{who} switched helpdesk {state}. {_OFF if on else _ON}")
    return answer(Message(blocks=(news,), place="channel"), on=not on)
