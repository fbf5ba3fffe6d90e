"""What runs contribute to the bot."""

from core.chat.feature import Feature
from core.runs.control import ADVANCE, WIND_UP
from core.runs.engine import Engine
from core.runs.sweeping import erase_old, revive


def feature(engine: Engine) -> Feature:
    return Feature(
        jobs={ADVANCE: engine.advance, WIND_UP: engine.wind_up}, sweeps=(revive, erase_old)
    )
