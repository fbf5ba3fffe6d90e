"""What answering contributes to the bot."""

from dataclasses import replace
from functools import partial

from core.base.chat.request import Request, Result
from core.base.chat.router import Action, Feature, Handler
from core.base.chat.talk import said_in
from core.base.services import Services
from core.features.answers import records
from core.features.answers.ask import ask, discuss
from core.features.answers.commands import ASK, VERIFY
from core.features.answers.records import SHOW_SOURCES, WRONG, mark_wrong, show_sources
from core.features.answers.verify import verify, verify_subject
from core.knowledge import provenance


def feature(services: Services) -> Feature:
    return Feature(
        commands={
            ASK: partial(_amid_talk, services, ask),
            VERIFY: partial(_amid_talk, services, verify),
        },
        actions={
            SHOW_SOURCES: Action(handler=show_sources),
            WRONG: Action(handler=mark_wrong),
            "answers.discuss": Action(handler=partial(discuss, services), slow=True),
            "answers.verify_subject": Action(handler=partial(verify_subject, services), slow=True),
        },
        withdrawers={provenance.ANSWER: records.withdraw},
        erasers=(records.ERASER,),
    )


async def _amid_talk(
    services: Services, handler: Handler, request: Request, **arguments: object
) -> Result:
    """Typed in a thread, a question or a claim brings that thread. A bare `verify` means the card."""
    if not (arguments.get("question") or arguments.get("claim")):
        return await handler(services, request, **arguments)
    db, channel = request.db, request.channel
    heard = await said_in(services.people, db, channel, request.person, request.origin)
    result = await handler(services, request, said=heard.said, **arguments)
    return replace(result, notes=(*result.notes, *heard.notes))
