"""The terminal as the core sees it: posting is printing, and a button is a number to type."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.status import Status
from rich.text import Text

from adapters.terminal.lines import save
from adapters.terminal.render import remark, show
from core.base.chat.layout.tidy import plain, tidy
from core.base.chat.message import File, Message
from core.base.chat.outbox import MESSAGE
from core.base.chat.platform import Destination, Part
from core.base.errors import Problem
from core.base.text.plain import one_line, shorten


@dataclass(frozen=True, slots=True, kw_only=True)
class NumberedButton:
    """A button that was printed, and the message that has it."""

    button: str
    message: str
    thread: str | None


class TerminalPlatform:
    post_interval_seconds = 0.0

    def __init__(self, folder: Path, console: Console | None = None) -> None:
        self.actions: dict[int, NumberedButton] = {}
        self._folder = folder
        self.console = console or Console()
        self._numbers: dict[str, int] = {}
        self._shown: dict[str, Message] = {}
        self._spinner: Status | None = None

    def render(self, message: Message, squeeze: int = 0) -> Sequence[Part]:
        words = Part(payload=MESSAGE.dump(replace(message, files=())).obj)
        return [words, *(Part(payload={}, files=(file,)) for file in message.files)]

    async def send(self, to: Destination, part: Part, key: str) -> str:
        for file in part.files:
            await self._save(file)
        if part.payload:
            self._post(to, key, MESSAGE.load(part.payload))
        return key

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        return key if key in self._shown else None

    async def edit(self, to: Destination, ref: str, part: Part, key: str) -> None:
        message = MESSAGE.load(part.payload)
        if _is_progress(message):
            self._spin(message)
            return
        before = self._shown.get(ref)
        self._remember(to, ref, message)
        self.remark(self._change(before or Message(blocks=message.blocks), message))

    async def delete(self, to: Destination, ref: str) -> None:
        if message := self._shown.pop(ref, None):
            self.remark(f"Withdrawn: “{_name(message)}”")

    def show(self, message: Message) -> None:
        show(message, self.console, self._numbers)
        self.console.line()

    def remark(self, words: str) -> None:
        remark(words, self.console)

    @contextmanager
    def working(self) -> Iterator[None]:
        """On a screen, progress is one line beside a spinner, which leaves no trace."""
        if not self.console.is_interactive:
            yield
            return
        try:
            with self.console.status("") as self._spinner:
                yield
        finally:
            self._spinner = None

    def _post(self, to: Destination, ref: str, message: Message) -> None:
        if _is_progress(message):
            self._spin(message)
            return
        if root := self._shown.get(to.thread or to.under or ""):
            self.remark(f"↳ On “{_name(root)}”")
        self._remember(to, ref, message)
        self.show(message)

    async def _save(self, file: File) -> None:
        try:
            self.remark(f"Saved {await asyncio.to_thread(save, file, self._folder)}")
        except Problem as problem:
            self.remark(str(problem))

    def _spin(self, message: Message) -> None:
        if self._spinner:
            words = one_line(" ".join(map(plain, tidy(message.blocks))))
            self._spinner.update(Text(words, "dim"))

    def _remember(self, to: Destination, ref: str, message: Message) -> None:
        self._shown[ref] = message
        for button in message.buttons:
            number = self._numbers.setdefault(button.id, len(self._numbers) + 1)
            self.actions[number] = NumberedButton(
                button=button.id, message=ref, thread=to.thread or to.under
            )

    def _change(self, before: Message, after: Message) -> str:
        old_blocks = set(tidy(before.blocks))
        added = " ".join(plain(block) for block in tidy(after.blocks) if block not in old_blocks)
        old_buttons = {(button.id, button.label) for button in before.buttons}
        offered = [
            f"({self._numbers[button.id]}) {button.label}"
            for button in after.buttons
            if (button.id, button.label) not in old_buttons
        ]
        news = " ".join([shorten(added, 160), *offered]).strip()
        return f"Updated “{_name(before)}”" + (f": {news}" if news else ".")


def _is_progress(message: Message) -> bool:
    return (message.key or "").startswith("progress")


def _name(message: Message) -> str:
    return shorten("".join(map(plain, tidy(message.blocks)[:1])), 40)
