"""A team that uses the whole bot, whichever platform it is on.

    card, *_ = (await team.command("ana", f"digest {feed}")).cards
    await team.add("ben", "member")
    await team.press("ben", card, "Save")
    assert "Saved by ben" in card.text

People go by name, and "ana", an admin, is always there. An act returns once the bot has done all
that it is going to do, with what it posted meanwhile. To look on while the bot works, run the act
as a task and use `expect`.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import timedelta

from core.base.store.database import one
from tests.harness import eventually, started

BUSY = """
    SELECT EXISTS (SELECT FROM inbox WHERE handled_at IS NULL)
        OR EXISTS (SELECT FROM outbox WHERE state = 'waiting')
        OR EXISTS (SELECT FROM procrastinate_jobs WHERE status IN ('todo', 'doing')
                   AND coalesce(scheduled_at, now()) <= now()) AS busy
"""


@dataclass(frozen=True, repr=False)
class Seen:
    """One message of the bot's, as it looks at the moment."""

    post: object
    team: "Team" = field(compare=False)

    @property
    def text(self):
        return self.post.text

    @property
    def buttons(self):
        return self.post.buttons

    @property
    def files(self):
        return self.team.files_of(self.post)

    @property
    def private_to(self):
        """The name of the only person who can see it."""
        return self.team.reader_of(self.post)

    def is_under(self, root):
        return self.team.is_under(self.post, root.post)

    def __repr__(self):
        return repr(self.text)


class Posts(list):
    @property
    def text(self):
        return "\n".join(seen.text for seen in self)

    @property
    def cards(self):
        return Posts(seen for seen in self if "Save" in seen.buttons)

    @property
    def public(self):
        return Posts(seen for seen in self if not seen.private_to)

    def containing(self, words):
        return Posts(seen for seen in self if words in seen.text)

    def one(self, words=""):
        found = self.containing(words)
        assert len(found) == 1, f"{len(found)} messages hold {words!r}, among {self}"
        return found[0]

    def offering(self, label):
        return next(seen for seen in reversed(self) if label in seen.buttons)


class Team:
    """A platform's driver has `key`, `posts`, and the methods that begin with an underscore."""

    def __init__(self, database_url):
        self.people = {}
        self.settings = {"INSIGHTGAP_EMBEDDING_MODEL": "off"}
        self._database_url = database_url
        self._running = AsyncExitStack()
        self._skipped = timedelta()

    async def start(self, **settings):
        """Settings go by their names in the environment, and last over later restarts."""
        self.settings |= settings
        bot = started(self._database_url, **self.settings)
        self.bot = await self._running.enter_async_context(bot)
        now = self.bot.wired.clock
        self.bot.rewire(clock=lambda: now() + self._skipped)
        await self._running.enter_async_context(self._serving())

    async def stop(self):
        await self._running.aclose()

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    def skip(self, **length):
        """Move the clock of schedules forward, as in `skip(days=1)`."""
        self._skipped += timedelta(**length)

    async def add(self, name, role="member"):
        """A member, a manager or an admin, made in the way that is usual on the platform."""
        self.people[name] = await self._add(name, role)

    # What people do

    async def command(self, who, line):
        """A slash command. On Discord the line's arguments go into the native options."""
        return await self._after(self._command(self.people[who], line))

    async def mention(self, who, text, *, under=None, files=None):
        """`under` is a message in whose thread to write, and `files` maps names to bytes."""
        root = under and under.post
        return await self._after(self._mention(self.people[who], text, root, files or {}))

    async def reply(self, who, message, text):
        return await self.mention(who, text, under=message)

    async def press(self, who, message, label):
        return await self._after(self._press(self.people[who], message.post, label))

    async def fill_in(self, who, message, label, **answers):
        """Press a button that opens a form, and submit it. Questions left out keep their start."""
        return await self._after(self._fill_in(self.people[who], message.post, label, answers))

    async def home(self, who):
        """Open Home: Slack's tab, or else the command."""
        return (await self.command(who, "home"))[-1]

    async def press_on_home(self, who, page, label, **answers):
        """Gives what Home shows next. With `answers`, the button opens a form."""
        act = self.fill_in(who, page, label, **answers) if answers else self.press(who, page, label)
        return self._home_after(page, await act)

    def _home_after(self, page, posts):
        return [seen for seen in posts if seen.private_to][-1]

    # What people see

    @property
    def messages(self):
        """All that the bot has posted and not withdrawn, for anyone's eyes, oldest first."""
        return Posts(Seen(post, self) for post in self.posts())

    def seen_by(self, who):
        return Posts(seen for seen in self.messages if seen.private_to in (None, who))

    async def expect(self, words):
        """Wait for a message that holds these words, and give the latest such."""
        try:
            return (await eventually(lambda: self.messages.containing(words)))[-1]
        except TimeoutError:
            raise AssertionError(f"No {words!r} among {self.messages}") from None

    async def settle(self):
        async def idle():
            async with self.bot.database.connection() as db:
                return not (await one(db, BUSY))["busy"]

        await eventually(idle, seconds=60)

    def name_of(self, user):
        return next((name for name, each in self.people.items() if each == user), None)

    async def _after(self, act):
        before = set(self.messages)
        await act
        await self.settle()
        return Posts(seen for seen in self.messages if seen not in before)


class ChatTeam(Team):
    """Where there are several people and several channels."""

    def _serving(self):
        return self.bot.serving()

    async def talk(self, who, text, *, under=None):
        """Words for other people."""
        return await self._after(self._talk(self.people[who], text, under and under.post))

    async def write(self, who, text, *, under=None):
        """The same, but it gives their own message, to write under, edit or delete."""
        await self.talk(who, text, under=under)
        return self.last_written

    async def edit(self, message, text):
        await self._after(self._edit(message.post, text))

    async def delete(self, message):
        await self._after(self._delete(message.post))

    async def tell(self, who, text):
        """A direct message to the bot."""
        return await self._after(self._tell(self.people[who], text))

    async def replay(self):
        """The platform delivers the latest act again."""
        return await self._after(self._replay())
