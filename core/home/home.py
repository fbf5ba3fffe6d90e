"""Showing Home, and acting from it. Each time, the platform says which channels a person is in."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from core.chat.channels import channel_from
from core.chat.exchanges import Observer
from core.chat.grammar import parse_called
from core.chat.layout.markdown import to_markdown
from core.chat.message import Button, Message, paragraph, whisper
from core.chat.outbox import Origin, post
from core.chat.people import People
from core.chat.request import Request, Result, require_role
from core.chat.results import messages_of, problem_message
from core.chat.router import Route, Router
from core.chat.scope import LOCAL
from core.errors import Problem
from core.home.contents import SECTIONS, section_called
from core.home.pages import Page, name_of
from core.home.section import COMMAND_MARK, Entry, Viewer
from core.home.storing import as_message, as_tab
from core.home.view import View
from core.store.database import rows

# An answer that is longer than this does not fit above the page, and comes as a message.
_MOST_BLOCKS_ON_A_TAB, _MOST_CHARS_ON_A_TAB = 20, 6000


@dataclass(frozen=True, slots=True)
class Home:
    people: People
    router: Callable[[], Router]  # Home is itself part of it.
    observe: Observer

    async def show(self, request: Request, *, section: str = "", page: int = 1) -> Result:
        return await self._show(request, View(section=section, page=page))

    async def open_tab(self, request: Request) -> Result:
        return await self._show(request, View(tab=True))

    async def go(self, request: Request, *, view: str) -> Result:
        return await self._show(request, View.read(view))

    async def act(self, request: Request, /, *, carried: str, **answers: str) -> Result:
        written, channel_id, action, arguments = json.loads(carried)
        view = View.read(written)
        try:
            viewer = await self._viewer(request)
        except Problem as problem:
            return await _unanswered(request, view, problem)
        try:
            async with request.db.transaction():
                there = await self._moved(request, viewer, channel_id)
                route = self._route(action, arguments, answers)
                require_role(there.person, route.role, f"use {route.name}")
                result = await route.run(there)
                await self.observe(there.db, there.jobs, route.exchange(there, result))
                said = await self._answers(there, view, result)
        except Problem as problem:
            said = [problem_message(problem)]
        if said and not view.tab:
            return Result(messages=tuple(map(as_message, said)))
        page = await self._page(request, viewer, view, above=list(map(_on_a_tab, said)))
        apart = map(as_message, filter(_needs_a_message, said))
        return replace(page, messages=(*page.messages, *apart))

    async def _show(self, request: Request, view: View) -> Result:
        try:
            viewer = await self._viewer(request)
        except Problem as problem:
            return await _unanswered(request, view, problem)
        return await self._page(request, viewer, view)

    async def _page(
        self, request: Request, viewer: Viewer, view: View, above: Sequence[Message] = ()
    ) -> Result:
        sections = [section_called(view.section)] if view.section else SECTIONS
        contents = {each: await each.entries(request.db, viewer) for each in sections}
        page = Page(view, viewer.channels, partial(self._carry, view))
        for message in above:
            page.add(message.blocks, message.buttons)
        if view.section:
            page.section(sections[0], contents[sections[0]])
        else:
            page.overview(contents)
        keys = {channel.id: channel.key for channel in viewer.channels}
        return Result(
            messages=(
                await as_tab(request, page.message) if view.tab else as_message(page.message),
            ),
            fields={each.name: [_described(e, keys) for e in contents[each]] for each in sections},
        )

    async def _viewer(self, request: Request) -> Viewer:
        here, person = request.channel, request.person
        if person.operator and here.platform != LOCAL:
            return Viewer(person, [here])
        known = await rows(
            request.db,
            """
            SELECT * FROM channels WHERE workspace = %s AND closed IS NULL AND (
                NOT direct OR id IN (SELECT channel_id FROM inbox WHERE author = %s))
            """,
            [here.workspace, person.key],
        )
        if not person.operator:
            joined = await self.people.channels_of(here, person.user, [row["ref"] for row in known])
            known = [row for row in known if row["ref"] in joined]
        return Viewer(person, list(map(channel_from, known)))

    async def _moved(self, request: Request, viewer: Viewer, channel_id: int) -> Request:
        """The same person, with the role that they have now, asking in that channel."""
        channel = next((each for each in viewer.channels if each.id == channel_id), None)
        if not channel:
            cause = "That belongs to a channel that you are no longer in."
            raise Problem("not_allowed", cause, "Join it again to use this button.")
        person = request.person
        if not person.operator:
            channel = await self.people.as_it_is_now(channel)
            person = await self.people.person(channel, person.user)
        origin = Origin(asker=person.key)
        return replace(
            request, channel=channel, person=person, origin=origin, thread=None, subject=None
        )

    def _route(
        self, action: str, arguments: Mapping[str, str], answers: Mapping[str, str]
    ) -> Route:
        router = self.router()
        if not action.startswith(COMMAND_MARK):
            return router.route_action(action, {**arguments, **answers})
        given = json.loads(arguments["given"]) | answers
        name = action.removeprefix(COMMAND_MARK)
        return router.route_call(parse_called(router.commands, name, given))

    def _carry(self, view: View, button: Button, channel_id: int) -> Button:
        slow = self.router().is_slow(button.action.removeprefix(COMMAND_MARK))
        return view.carry(button, channel_id, slow=slow)

    async def _answers(self, there: Request, view: View, result: Result) -> list[Message]:
        """What is for the person comes back to Home. The rest is posted where it belongs."""
        messages = messages_of(result) + [problem_message(p) for p in [result.problem] if p]
        public = [message for message in messages if message.place != "private"]
        for message in public:
            await post(there.db, there.channel.id, message, there.origin)
        private = [
            replace(
                each, buttons=tuple(self._carry(view, b, there.channel.id) for b in each.buttons)
            )
            for each in messages
            if each.place == "private"
        ]
        return private + [whisper(f"I answered in {name_of(there.channel)}.")] * bool(public)


async def _unanswered(request: Request, view: View, problem: Problem) -> Result:
    """What a tab showed before must go: it may be from a channel that they have left since."""
    if not view.tab:
        raise problem
    failure = replace(problem_message(problem), buttons=(view.go("Refresh"),))
    return Result(messages=(await as_tab(request, failure),))


def _needs_a_message(message: Message) -> bool:
    too_long = len(to_markdown(message)) > _MOST_CHARS_ON_A_TAB
    return bool(message.files) or too_long or len(message.blocks) > _MOST_BLOCKS_ON_A_TAB


def _on_a_tab(message: Message) -> Message:
    if _needs_a_message(message):
        return Message(blocks=(paragraph("My answer is in the Messages tab."),))
    return message


def _described(entry: Entry, keys: Mapping[int, str]) -> dict[str, object]:
    shown = {name: getattr(entry, name) for name in ("id", "title", "url", "detail")}
    return {**shown, "channel": keys[entry.channel_id]}
