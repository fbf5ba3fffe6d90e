"""What answering contributes to the bot."""

from functools import partial

from core.base.chat.router import Action, Feature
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
            ASK: partial(ask, services),
            VERIFY: partial(verify, services),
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
