"""What answering contributes to the bot."""

from collections.abc import Sequence
from functools import partial

from core.chat.commands import Command
from core.chat.erasure import Eraser
from core.chat.feature import Action, Feature
from core.library.answers.ask import ask
from core.library.answers.commands import ASK, VERIFY
from core.library.answers.context import show_sources
from core.library.answers.conversation import ask_with_files, on_other_text
from core.library.answers.desk import Desk
from core.library.answers.replies import SHOW_SOURCES
from core.library.answers.verify import OnWeb, verify, verify_subject
from core.library.answers.withdrawal import erase_answers
from core.library.library import Library
from core.models.chat import ChatModels


def feature(
    library: Library, models: ChatModels, commands: Sequence[Command], on_web: OnWeb
) -> Feature:
    """`commands` are all that the bot has, for telling a mistyped one from a question."""
    desk = Desk(library, models)
    return Feature(
        commands={ASK: partial(ask_with_files, desk), VERIFY: partial(verify, desk, on_web)},
        actions={
            SHOW_SOURCES: Action(handler=show_sources),
            "answers.discuss": Action(handler=partial(ask, desk), slow=True),
            "answers.verify_subject": Action(handler=partial(verify_subject, desk), slow=True),
        },
        on_other_text=partial(on_other_text, desk, commands),
        erasers=(Eraser(tables=("answers",), erase=erase_answers),),
    )
