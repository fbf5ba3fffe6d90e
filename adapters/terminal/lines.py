"""What a typed line means: a press, a reply in a thread, or words for the bot."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from uuid import uuid4

from adapters.terminal.platform import Action, TerminalPlatform
from core.chat.events import Event, Pressed, Said
from core.chat.message import Form, Question
from core.chat.scope import LOCAL
from core.errors import Problem
from core.text.plain import one_line

Ask = Callable[[str], Awaitable[str]]  # Shows a prompt. Raises EOFError when there is no more.

_PRESS = re.compile(r"\(?(\d{1,9})\)?")
_CALLING = re.compile(r"(?:[@/]insightgap|\./run)(?:\s+|$)", re.IGNORECASE)  # As the manual writes.
_REPLY = re.compile(r"reply\s+(\d{1,9})(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


class Interrupted(Exception):
    """Ctrl-C at a prompt."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Interpreter:
    platform: TerminalPlatform
    form_of: Callable[[str], Awaitable[Form | None]]
    channel: str
    ask: Ask

    async def event_for(self, line: str) -> Event:
        line = line.strip()
        if calling := _CALLING.match(line):
            return self._event(Said(line[calling.end() :] or "help", addressed=True))
        if press := _PRESS.fullmatch(line):
            action = self._action(press[1])
            form = await self.form_of(action.button)
            answers = await self._fill_in(form) if form else None
            return self._event(Pressed(action.button, answers), action.thread, action.message)
        if reply := _REPLY.fullmatch(line):
            action = self._action(reply[1])
            if not reply[2]:
                raise Problem("bad_usage", "The reply is empty.", f"Type: {line} YOUR WORDS")
            said = Said(reply[2], addressed=True, reply_to=action.message)
            return self._event(said, action.thread or action.message)
        return self._event(Said(line, addressed=True))

    def _action(self, number: str) -> Action:
        if action := self.platform.actions.get(int(number)):
            return action
        raise Problem(
            "not_found",
            f"There is no action {number}.",
            "Type a number that is shown under a message, or help for the commands.",
        )

    def _event(
        self, body: Said | Pressed, thread: str | None = None, message: str | None = None
    ) -> Event:
        key = uuid4().hex
        return Event(
            key=key,
            platform=LOCAL,
            workspace=LOCAL,
            channel=self.channel,
            user="operator",
            body=body,
            thread=thread,
            message=message or key,
        )

    async def _fill_in(self, form: Form) -> dict[str, str]:
        self.platform.remark(form.title)
        return {question.name: await self._answer(question) for question in form.questions}

    async def _answer(self, question: Question) -> str:
        self._explain(question)
        while True:
            typed = (await self.ask(f"{one_line(question.label)}: ")).strip()
            if not typed or typed == "-":
                answer = "" if typed else question.initial
                if answer or not question.required:
                    return answer
                self.platform.remark("This one needs an answer.")
            elif not question.choices:
                return typed
            elif ticked := _ticked(question, typed):
                return ticked
            else:
                self.platform.remark(f"Type numbers from 1 to {len(question.choices)}.")

    def _explain(self, question: Question) -> None:
        if question.hint:
            self.platform.remark(question.hint)
        for number, (value, label) in enumerate(question.choices, 1):
            tick = "x" if value in question.initial.split("\n") else "_"
            self.platform.remark(f"{number}. [{tick}] {label}")
        if question.choices:
            self.platform.remark("Type the numbers to tick, with spaces between them.")
        if question.initial:
            kept = "the ticks" if question.choices else f"“{question.initial}”"
            self.platform.remark(f"Enter keeps {kept}, and - clears.")


def _ticked(question: Question, typed: str) -> str | None:
    values = {str(number): value for number, (value, _) in enumerate(question.choices, 1)}
    numbers = dict.fromkeys(typed.replace(",", " ").split())
    return "\n".join(values[n] for n in numbers) if numbers.keys() <= values.keys() else None
