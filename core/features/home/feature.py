"""Home, as a tab or a private message: showing it, and acting from it in another channel."""

import json
import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from core.base.chat.channels import LOCAL, Channel, channel_from
from core.base.chat.grammar import parse_called
from core.base.chat.layout.markdown import to_markdown
from core.base.chat.message import Block, Button, Message, Span, Title, footnote, paragraph, whisper
from core.base.chat.outbox import Origin, post
from core.base.chat.request import Request, Result, messages_of, problem_message, require_role
from core.base.chat.router import Action, Feature, Route
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.store.jobs import Jobs
from core.base.text.plain import shorten
from core.features.home import sections
from core.features.home.commands import HOME, SHARED, SHARED_REMOVE
from core.features.home.sections import COMMAND_MARK, SECTIONS, HomeEntry, Viewer
from core.features.home.shared import list_shared, remove_shared
from core.knowledge.memory.notes import observe

_GO, _ACT, _ACT_SLOWLY = "home.go", "home.act", "home.act_slowly"
_ON_A_PAGE, _IN_THE_OVERVIEW = 5, 2
# An answer that is longer than this does not fit above the page, and comes as a message.
_MOST_BLOCKS_ON_A_TAB, _MOST_CHARS_ON_A_TAB = 20, 6000


class HomeView(NamedTuple):
    """Where on Home a person is. Buttons hold it as JSON, so it is a stored format."""

    tab: bool = False  # On a Home tab, and not in a message.
    section: str = ""  # None of them for the overview.
    page: int = 1

    def go(self, label: str, section: str = "", page: int = 1) -> Button:
        there = json.dumps(HomeView(self.tab, section, page))
        return Button(label=label, action=_GO, arguments={"view": there})

    def carry(self, services: Services, button: Button, channel_id: int) -> Button:
        """A button that is pressed on Home, and acts in that channel."""
        meaning = json.dumps([json.dumps(self), channel_id, button.action, dict(button.arguments)])
        slow = services.router.is_slow(button.action.removeprefix(COMMAND_MARK))
        return replace(button, action=_ACT_SLOWLY if slow else _ACT, arguments={"carried": meaning})


class HomePage:
    """On a tab each entry has its buttons under it. In a message they are numbered."""

    def __init__(self, services: Services, view: HomeView, channels: Sequence[Channel]) -> None:
        self._services, self._view = services, view
        self._names = {channel.id: _name_of(channel) for channel in channels}
        self.message = Message(blocks=(), place="private")

    def add(self, blocks: Iterable[Block], buttons: Iterable[Button] = ()) -> None:
        blocks = (*self.message.blocks, *blocks)
        buttons = (*self.message.buttons, *(replace(b, after=len(blocks)) for b in buttons))
        self.message = replace(self.message, blocks=blocks, buttons=buttons)

    def overview(self, contents: Mapping[str, Sequence[HomeEntry]]) -> None:
        for name, entries in contents.items():
            title = self._head(name, entries)
            for entry in entries[:_IN_THE_OVERVIEW]:
                self._enter(entry if self._view.tab else replace(entry, buttons=()))
            if entries and not self._view.tab:
                self.add([], [self._view.go(title, name)])
            elif (more := len(entries) - _IN_THE_OVERVIEW) > 0:
                self.add(
                    [footnote(f"And {more} more.")], [self._view.go(f"All {title.lower()}", name)]
                )
        hint = footnote("Only you see this. It shows the channels that you are in now.")
        self.add([hint], [self._view.go("Refresh")])

    def section(self, name: str, entries: Sequence[HomeEntry]) -> None:
        last = max(1, math.ceil(len(entries) / _ON_A_PAGE))
        page = min(self._view.page, last)  # The last one may have been emptied meanwhile.
        start = (page - 1) * _ON_A_PAGE
        self._head(name, entries)
        for n, entry in enumerate(entries[start : start + _ON_A_PAGE], start + 1):
            self._enter(entry, "" if self._view.tab else str(n))
        turns = {"Previous": page - 1, "Next": page + 1}
        buttons = [self._view.go(label, name, to) for label, to in turns.items() if 0 < to <= last]
        self.add(
            [footnote(f"Page {page} of {last}")] * bool(entries), [*buttons, self._view.go("Home")]
        )

    def _head(self, name: str, entries: Sequence[HomeEntry]) -> str:
        section, more = SECTIONS[name], "+" * (len(entries) >= sections.MOST_ENTRIES)
        if entries:
            self.add([Title(f"{section.title} ({len(entries)}{more})")])
        else:
            self.add([Title(section.title), footnote(section.empty)])
        return section.title

    def _enter(self, entry: HomeEntry, number: str = "") -> None:
        title = Span(shorten(entry.title, 100), "bold", entry.url)
        about = " · ".join(filter(None, (self._names[entry.channel_id], entry.detail)))
        numbered = (replace(b, label=b.label + (number and f" #{number}")) for b in entry.buttons)
        self.add(
            [paragraph(number and f"{number}. ", title, f"\n{shorten(about, 160)}")],
            (self._view.carry(self._services, each, entry.channel_id) for each in numbered),
        )


def feature(services: Services) -> Feature:
    act = partial(_act, services)
    return Feature(
        commands={
            HOME: partial(_home, services),
            SHARED: list_shared,
            SHARED_REMOVE: partial(remove_shared, services),
        },
        actions={
            _GO: Action(handler=partial(_go, services)),
            _ACT: Action(handler=act),
            _ACT_SLOWLY: Action(handler=act, slow=True),
            sections.REVIEW: Action(handler=partial(sections.review, services)),
        },
        sweeps=(_erase_shown,),
        on_home_opened=partial(_show, services, view=HomeView(tab=True)),
    )


async def _act(services: Services, request: Request, /, *, carried: str, **answers: str) -> Result:
    written, channel_id, action, arguments = json.loads(carried)
    view = HomeView(*json.loads(written))
    try:
        viewer = await _viewer(services, request)
    except Problem as problem:
        return await _unanswered(request, view, problem)
    try:
        async with request.db.transaction():
            there = await _moved(services, request, viewer, channel_id)
            route = _route(services, action, arguments, answers)
            require_role(there.person, route.role, f"use {route.name}")
            result = await route.run(there)
            await observe(there.db, there.jobs, route.exchange(there, result))
            said = await _answers(services, there, view, result)
    except Problem as problem:
        said = [problem_message(problem)]
    if said and not view.tab:
        return Result(messages=tuple(map(_as_message, said)))
    page = await _page(services, request, viewer, view, above=said)
    apart = map(_as_message, filter(_needs_a_message, said))
    return replace(page, messages=(*page.messages, *apart))


async def _viewer(services: Services, request: Request) -> Viewer:
    """Each time, the platform says which channels the person is in."""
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
        joined = await services.people.channels_of(here, person.user, [row["ref"] for row in known])
        known = [row for row in known if row["ref"] in joined]
    return Viewer(person, list(map(channel_from, known)))


async def _unanswered(request: Request, view: HomeView, problem: Problem) -> Result:
    """What a tab showed before must go: it may be from a channel that they have left since."""
    if not view.tab:
        raise problem
    failure = replace(problem_message(problem), buttons=(view.go("Refresh"),))
    return Result(messages=(await _as_tab(request, failure),))


async def _as_tab(request: Request, message: Message) -> Message:
    """A person has one, which is edited. One that could not be shown before is tried again."""
    key = f"home:{request.person.key}"
    await request.db.execute(
        "UPDATE outbox SET state = 'waiting', failures = 0"
        " WHERE channel_id = %s AND key = %s AND state IN ('failed', 'unknown')",
        [request.channel.id, key],
    )
    return replace(message, place="home", key=key)


async def _moved(services: Services, request: Request, viewer: Viewer, channel_id: int) -> Request:
    """The same person, with the role that they have now, asking in that channel."""
    channel = next((each for each in viewer.channels if each.id == channel_id), None)
    if not channel:
        cause = "That belongs to a channel that you are no longer in."
        raise Problem("not_allowed", cause, "Join it again to use this button.")
    person = request.person
    if not person.operator:
        channel = await services.people.as_it_is_now(channel)
        person = await services.people.person(channel, person.user)
    origin = Origin(asker=person.key)
    return replace(
        request, channel=channel, person=person, origin=origin, thread=None, subject=None
    )


def _route(
    services: Services, action: str, arguments: Mapping[str, str], answers: Mapping[str, str]
) -> Route:
    router = services.router
    if not action.startswith(COMMAND_MARK):
        return router.route_action(action, {**arguments, **answers})
    given = json.loads(arguments["given"]) | answers
    name = action.removeprefix(COMMAND_MARK)
    return router.route_call(parse_called(router.commands, name, given))


async def _answers(
    services: Services, there: Request, view: HomeView, result: Result
) -> list[Message]:
    """What is for the person comes back to Home. The rest is posted where it belongs."""
    messages = messages_of(result) + [problem_message(p) for p in [result.problem] if p]
    public = [message for message in messages if message.place != "private"]
    for message in public:
        await post(there.db, there.channel.id, message, there.origin)
    carry = partial(view.carry, services, channel_id=there.channel.id)
    private = [
        replace(m, buttons=tuple(map(carry, m.buttons))) for m in messages if m not in public
    ]
    return private + [whisper(f"I answered in {_name_of(there.channel)}.")] * bool(public)


def _name_of(channel: Channel) -> str:
    return "your direct messages" if channel.direct else f"#{channel.name or 'unnamed'}"


def _as_message(message: Message) -> Message:
    return replace(message, key=f"home:{secrets.token_hex(8)}")


async def _page(
    services: Services,
    request: Request,
    viewer: Viewer,
    view: HomeView,
    above: Sequence[Message] = (),
) -> Result:
    names = [view.section] if view.section else SECTIONS
    contents = {name: await SECTIONS[name].entries(request.db, viewer) for name in names}
    page = HomePage(services, view, viewer.channels)
    for message in above:
        shown = (
            whisper("My answer is in the Messages tab.") if _needs_a_message(message) else message
        )
        page.add(shown.blocks, shown.buttons)
    if view.section:
        page.section(view.section, contents[view.section])
    else:
        page.overview(contents)
    keys = {channel.id: channel.key for channel in viewer.channels}

    def described(entry: HomeEntry) -> dict[str, object]:
        shown = {name: getattr(entry, name) for name in ("id", "title", "url", "detail")}
        return {**shown, "channel": keys[entry.channel_id]}

    return Result(
        messages=(await _as_tab(request, page.message) if view.tab else _as_message(page.message),),
        fields={name: list(map(described, entries)) for name, entries in contents.items()},
    )


def _needs_a_message(message: Message) -> bool:
    too_long = len(to_markdown(message)) > _MOST_CHARS_ON_A_TAB
    return bool(message.files) or too_long or len(message.blocks) > _MOST_BLOCKS_ON_A_TAB


async def _home(
    services: Services, request: Request, *, section: str = "", page: int = 1
) -> Result:
    if section and section.lower() not in SECTIONS:
        cause = f"Home has no section “{shorten(section, 40)}”."
        raise Problem("not_found", cause, f"It has {', '.join(SECTIONS)}.")
    return await _show(services, request, HomeView(section=section.lower(), page=page))


async def _show(services: Services, request: Request, view: HomeView) -> Result:
    try:
        viewer = await _viewer(services, request)
    except Problem as problem:
        return await _unanswered(request, view, problem)
    return await _page(services, request, viewer, view)


async def _go(services: Services, request: Request, *, view: str) -> Result:
    return await _show(services, request, HomeView(*json.loads(view)))


async def _erase_shown(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """Home repeats words from many places. They are stored only until they are shown."""
    await db.execute(
        "UPDATE outbox SET message = NULL"
        " WHERE starts_with(key, 'home:') AND message IS NOT NULL AND state <> 'waiting'"
    )
