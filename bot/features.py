"""Each feature, under the commands that it declares."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from bot.commands import COMMANDS
from core.chat import builtin
from core.chat.commands import Command
from core.chat.feature import Feature
from core.feed import commands as feed
from core.library import commands as library
from core.library.answers import commands as answers
from core.models import commands as models

if TYPE_CHECKING:
    from bot.wiring import Bot


def _feed(bot: Bot) -> Feature:
    from core.feed.feature import feature

    return feature(bot.feeds)


def _answers(bot: Bot) -> Feature:
    from core.library.answers.feature import feature

    return feature(bot.library, bot.models, COMMANDS)


def _library(bot: Bot) -> Feature:
    from core.library.feature import feature

    return feature(bot.library)


def _models(bot: Bot) -> Feature:
    from core.models.feature import feature

    return feature(bot.models)


def _basics(bot: Bot) -> Feature:
    from core.chat.basics import basics

    return basics(COMMANDS)


FEATURES: dict[tuple[Command, ...], Callable[[Bot], Feature]] = {
    feed.COMMANDS: _feed,
    answers.COMMANDS: _answers,
    library.COMMANDS: _library,
    models.COMMANDS: _models,
    builtin.COMMANDS: _basics,
}
