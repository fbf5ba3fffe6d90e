"""The whole program, wired as in production, for tests to talk to."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

from bot.command_line import FEATURES, read_argv
from bot.oneshot import run_once
from bot.serve import serving
from bot.services import open_bot
from bot.settings import settings_from
from core.base.chat.layout.markdown import to_markdown
from core.base.chat.request import Result, json_of, messages_of
from core.base.errors import Problem
from tests.machine import ROOT

DEFAULTS = {"INSIGHTGAP_ALLOW_HOSTS": "127.0.0.1", "INSIGHTGAP_LISTEN": "127.0.0.1:0"}


class Operator:
    """Someone at the command line. `wired` is the bot.wiring.Bot."""

    def __init__(self, wired):
        self.wired = wired
        self.database = wired.database

    async def result(self, line, *, channel="local") -> Result:
        try:
            argv = shlex.split(line) if isinstance(line, str) else [str(word) for word in line]
            return await run_once(self.wired, read_argv(argv, channel))
        except Problem as problem:
            return Result(problem=problem)

    async def run(self, line, *, channel="local"):
        """What --json prints. `line` is a string as for a shell, or a list of arguments."""
        return json.loads(json_of(await self.result(line, channel=channel)))

    async def read(self, line, *, channel="local"):
        """What a person reads, as Markdown."""
        result = await self.result(line, channel=channel)
        assert not result.problem, str(result.problem)
        return "\n\n".join(to_markdown(message) for message in messages_of(result))

    def rewire(self, **services):
        """Swap a service, such as the clock or a reader with other endpoints."""
        vars(self.wired).update(services)
        vars(self.wired).pop("router", None)
        self.wired._feature.cache_clear()

    @asynccontextmanager
    async def serving(self, *, post_interval_seconds=0.0):
        """`serve` in this process, by default without the platforms' pauses between posts."""
        async with serving(self.wired) as service:
            if post_interval_seconds is not None:
                for platform in service.platforms.values():
                    platform.post_interval_seconds = post_interval_seconds
                    platform.read_interval_seconds = post_interval_seconds
            yield service


@asynccontextmanager
async def started(database_url, **settings):
    """Settings go by their names in the environment."""
    async with open_bot(
        settings_from({**DEFAULTS, "DATABASE_URL": database_url, **settings})
    ) as bot:
        yield Operator(bot)


def add_feature(monkeypatch, feature, *commands):
    """A test's own feature, loaded as the product's are."""
    monkeypatch.setitem(sys.modules, "added_feature", SimpleNamespace(feature=feature))
    monkeypatch.setitem(FEATURES, "added_feature", commands)


def program(*arguments):
    return [sys.executable, "-P", "-m", "bot", *map(str, arguments)]


def environment(**settings):
    return {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        **DEFAULTS,
        **{k: str(v) for k, v in settings.items()},
    }


def run_program(*arguments, input=None, cwd=None, **settings):
    """The command line in a process of its own."""
    return subprocess.run(
        program(*arguments),
        input=input or "",
        cwd=cwd,
        env=environment(**settings),
        capture_output=True,
        text=True,
        timeout=150,
    )


async def eventually(condition, *, seconds=30):
    """The first true value of `condition`, which may be a coroutine function."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.02)
