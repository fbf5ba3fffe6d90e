"""All that the features offer, and the way from an event to its handler."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from core.base.chat.channels import Channel
from core.base.chat.commands import Command
from core.base.chat.erasure import Eraser
from core.base.chat.events import (
    Called,
    Event,
    FileDeleted,
    HomeOpened,
    Invited,
    Notice,
    Pressed,
    Role,
    RoomChanged,
    Said,
    Typed,
)
from core.base.chat.grammar import Call, parse_called, parse_line, parse_message
from core.base.chat.outbox import find_button
from core.base.chat.request import Exchange, Request, Result
from core.base.errors import Problem
from core.base.store.database import Connection
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import clean

# Called with the Request, then the command's arguments (or the button's) by keyword.
Handler = Callable[..., Awaitable[Result]]
Suggester = Callable[[Connection, Channel, str], Awaitable[list[tuple[str, str]]]]
# Runs in a transaction every few seconds, in any number of processes at once: it finds rows that
# are due and defers jobs for them. The terminal chat passes its channel, and wants no other's.
Sweep = Callable[[Connection, Jobs, Channel | None], Awaitable[None]]
# Gets a channel's id and those of its documents that are new or new versions, once for each batch.
# It runs in a sweep, so it only defers jobs. A file that is merely read again is not among them.
Arrival = Callable[[Connection, Jobs, int, Sequence[int]], Awaitable[None]]
# Sees a message to the bot before the grammar does. It gives a quick handler, or None to pass.
Claim = Callable[[Connection, Channel, Event], Awaitable[Handler | None]]
# Blanks or deletes a thing whose source is gone. Called with a Connection and a provenance.Loss.
Withdrawer = Callable[..., Awaitable[bool]]


class Versioned(Protocol):
    """A `runs.run.Graph`. Runs are built on chat, so it cannot be imported here."""

    @property
    def name(self) -> str: ...
    @property
    def version(self) -> int: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Action:
    """What a button does. The answers to its form arrive as further keyword arguments."""

    handler: Handler
    role: Role = Role.MEMBER
    slow: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Feature:
    commands: Mapping[Command, Handler] = field(default_factory=dict)
    actions: Mapping[str, Action] = field(default_factory=dict)
    jobs: Mapping[Job, Callable[..., Awaitable[None]]] = field(default_factory=dict)
    graphs: Sequence[Versioned] = ()
    claims: Sequence[Claim] = ()
    sweeps: Sequence[Sweep] = ()
    withdrawers: Mapping[Any, Withdrawer] = field(default_factory=dict)  # by the kind of thing
    # For `unshare` of what is no document. Each gives None for a name that is not its own.
    unsharers: Sequence[Callable[[Request, str], Awaitable[Result | None]]] = ()
    erasers: Sequence[Eraser] = ()  # for `forget me`
    suggesters: Mapping[str, Suggester] = field(default_factory=dict)
    on_new_documents: Arrival | None = None
    on_invited: Handler | None = None
    on_home_opened: Handler | None = None
    on_file_deleted: Handler | None = None  # gets `ref`
    on_room_changed: Handler | None = None  # gets `new_ref`
    on_errand: Handler | None = None  # gets `errand`: a skill with its arguments filled in
    on_other_text: Handler | None = None  # gets `text`: addressed to the bot, and no command
    reads_language: Callable[[], bool] = bool  # Then `on_other_text` gets doubtful commands too.


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    handler: Handler
    arguments: Mapping[str, object] = field(default_factory=dict)
    role: Role = Role.MEMBER
    name: str = "this button"
    called: str = ""  # The name of the command or the action.
    slow: bool = False
    takes_files: bool = False

    async def run(self, request: Request) -> Result:
        return await self.handler(request, **self.arguments)

    def exchange(self, request: Request, result: Result, said: str = "") -> Exchange:
        name, arguments = result.ran or (self.called, self.arguments)
        return Exchange(
            channel=request.channel,
            person=request.person,
            name=name,
            result=result,
            arguments=arguments,
            said=said,
            thread=request.thread,
            in_chat=request.origin is not None,
        )


class Router:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._handlers = {c: h for feature in features for c, h in feature.commands.items()}
        self._actions = {n: a for feature in features for n, a in feature.actions.items()}
        self.commands = tuple(self._handlers)
        self.jobs = {job: h for feature in features for job, h in feature.jobs.items()}
        self.graphs = [graph for feature in features for graph in feature.graphs]
        self._claims = [claim for feature in features for claim in feature.claims]
        self.sweeps = [sweep for feature in features for sweep in feature.sweeps]
        self.on_new_documents = [f.on_new_documents for f in features if f.on_new_documents]
        self.withdrawers = {k: w for feature in features for k, w in feature.withdrawers.items()}
        self.unsharers = [each for feature in features for each in feature.unsharers]
        self.erasers = [eraser for feature in features for eraser in feature.erasers]
        self.suggesters = {t: s for feature in features for t, s in feature.suggesters.items()}

    def route_call(self, call: Call) -> Route:
        command = call.command
        return Route(
            handler=self._handlers[command],
            arguments=call.arguments,
            role=command.role,
            name=command.name,
            called=command.name,
            slow=command.slow,
            takes_files=command.takes_files,
        )

    async def route(self, db: Connection, channel: Channel, event: Event) -> Route:
        match event.body:
            case Typed(text):
                return self.route_call(parse_line(self.commands, text))
            case Called(name, arguments):
                return self.route_call(parse_called(self.commands, name, arguments))
            case Said(text):
                for claim in self._claims:
                    if handler := await claim(db, channel, event):
                        return Route(handler=handler)
                return self.route_message(text, has_files=bool(event.attachments))
            case Pressed() as pressed:
                return await self._route_press(db, channel, pressed)
            case unspoken:
                return self._route_unspoken(unspoken)

    def _route_unspoken(self, body: Notice | HomeOpened) -> Route:
        match body:
            case Invited():
                return Route(handler=next(f.on_invited for f in self._features if f.on_invited))
            case HomeOpened():
                handler = next(f.on_home_opened for f in self._features if f.on_home_opened)
                return Route(handler=handler)
            case FileDeleted(ref):
                handler = next(f.on_file_deleted for f in self._features if f.on_file_deleted)
                return Route(handler=handler, arguments={"ref": ref}, slow=True)
            case RoomChanged(new_ref):
                handler = next(f.on_room_changed for f in self._features if f.on_room_changed)
                return Route(handler=handler, arguments={"new_ref": new_ref})

    def route_message(self, text: str, *, has_files: bool = False) -> Route:
        other = next((f.on_other_text for f in self._features if f.on_other_text), None)
        strict = any(feature.reads_language() for feature in self._features)
        only_files = has_files and not text.strip()
        call = None if only_files else parse_message(self.commands, text, beyond_doubt=strict)
        if call or not other:
            return self.route_call(call or parse_line(self.commands, text))
        return Route(handler=other, arguments={"text": clean(text)}, slow=True, takes_files=True)

    async def _route_press(self, db: Connection, channel: Channel, pressed: Pressed) -> Route:
        button = await find_button(db, channel.key, pressed.button)
        if not button or button.action not in self._actions:
            raise Problem(
                "not_found",
                "I do not know that button. It may come from another installation of the bot.",
                "Use a button on a newer message, or the matching command.",
            )
        asked = [question.name for question in button.form.questions] if button.form else []
        answers = {name: clean((pressed.answers or {}).get(name, "")).strip() for name in asked}
        return self.route_action(button.action, {**button.arguments, **answers})

    def route_errand(self, errand: object) -> Route:
        handler = next(f.on_errand for f in self._features if f.on_errand)
        return Route(handler=handler, arguments={"errand": errand})

    def route_action(self, name: str, arguments: Mapping[str, str]) -> Route:
        action = self._actions[name]
        return Route(
            handler=action.handler,
            arguments=arguments,
            role=action.role,
            slow=action.slow,
            called=name,
        )

    def is_slow(self, name: str) -> bool:
        """The action or the command of this name."""
        if action := self._actions.get(name):
            return action.slow
        return any(command.slow for command in self.commands if command.name == name)
