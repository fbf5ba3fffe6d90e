"""A team in chat. Its events go through the real inbox, dispatcher and outbox."""

import itertools
from dataclasses import dataclass

import pytest

from core.base.chat.channels import named_channel
from core.base.chat.events import Attachment, Called, Event, Pressed, Profile, Role, Room, Said
from core.base.chat.inbox import Inbox
from core.base.chat.layout.markdown import to_markdown
from core.base.chat.message import Message
from core.base.chat.outbox import MESSAGE, post, with_ids
from core.base.store.database import one, rows
from core.base.store.jobs import InlineJobs
from tests.standins.model import ModelServer


@dataclass(frozen=True)
class Post:
    id: int
    message: Message | None
    thread: str | None

    @property
    def ref(self):
        return f"bot-{self.id}"

    @property
    def text(self):
        return to_markdown(self.message).replace("\\", "") if self.message else ""

    def button(self, label):
        return next(button.id for button in self.message.buttons if button.label == label)


class Team:
    def __init__(self, bot):
        self.bot = bot
        self.outsiders = set()  # The channels that have members from outside.
        self._files = {}
        self._numbers = itertools.count(1)
        self._jobs = InlineJobs(bot.wired.handlers({"slack": self}))
        self._inbox = Inbox(bot.database, bot.wired.router, self._jobs, ["T"])

    async def download(self, attachment, limit_bytes):
        return self._files[attachment.ref]

    async def room(self, workspace, channel):
        return Room(name=channel, outsiders=channel in self.outsiders)

    def transcript(self, workspace, channel):
        return None

    async def has_guests(self, channel):
        return False

    async def channels_of(self, workspace, user, among):
        return among

    async def add(self, name, content, channel="C"):
        """Returns the file's id in chat."""
        await self.say("docs add", files={name: content}, channel=channel)
        return list(self._files)[-1]

    async def say(self, text, *, reply_to=None, **where):
        """The bot's last post in answer."""
        return await self._act(Said(text, True, reply_to and reply_to.ref), **where)

    async def call(self, command, arguments, **where):
        return await self._act(Called(command, arguments), **where)

    async def press(self, pressed, label, answers=None, **where):
        return await self._act(
            Pressed(pressed.button(label), answers), message=pressed.ref, **where
        )

    async def delete_file(self, ref):
        await self._inbox.file_deleted("slack", "T", ref)
        await self._jobs.finish()

    async def post(self, message):
        async with self.bot.database.connection() as db:
            await post(db, (await named_channel(db, "slack:T:C")).id, message)
        return (await self.posts())[-1]

    async def now(self, earlier):
        """What an earlier post shows by now."""
        return next(each for each in await self.posts() if each.id == earlier.id)

    async def posts(self):
        async with self.bot.database.connection() as db:
            await db.execute("UPDATE outbox SET refs = ARRAY['bot-' || id]")
            found = await rows(db, "SELECT * FROM outbox WHERE key !~ '^progress' ORDER BY id")
        return [
            Post(
                row["id"],
                row["message"] and with_ids(MESSAGE.load(row["message"]), row["token"]),
                row["thread"] or row["under"],
            )
            for row in found
        ]

    async def dump(self):
        """Every row of every table, with binary values readable."""
        async with self.bot.database.transaction() as db:
            await db.execute("SET LOCAL bytea_output = 'escape'")
            tables = await rows(
                db, "SELECT tablename FROM pg_tables WHERE schemaname = 'insightgap'"
            )
            query = "SELECT string_agg(t::text, ' ') AS whole FROM {tablename} t"
            return " ".join([(await one(db, query.format(**t)))["whole"] or "" for t in tables])

    async def _act(
        self, body, *, channel="C", thread=None, message=None, files=(), role=Role.MANAGER
    ):
        number = next(self._numbers)
        attachments = []
        for name, content in dict(files).items():
            ref = f"F{number}-{name}"
            self._files[ref] = content.encode() if isinstance(content, str) else content
            attachments.append(Attachment(name=name, url="", size_bytes=len(content), ref=ref))
        before = len(await self.posts())
        await self._inbox.receive(
            Event(
                key=str(number),
                platform="slack",
                workspace="T",
                channel=channel,
                user=f"U{number}",
                body=body,
                thread=thread,
                message=message or (f"said-{number}" if isinstance(body, Said) else None),
                attachments=tuple(attachments),
                profile=Profile(name="Ana", role=role),
                room=Room(name=channel, outsiders=channel in self.outsiders),
            )
        )
        await self._jobs.finish()
        self.answers = (await self.posts())[before:]
        return self.answers[-1] if self.answers else None


@pytest.fixture
async def model():
    async with ModelServer() as server:
        yield server


@pytest.fixture
async def team_using(start_bot):
    async def start(model_url=None, **settings):
        if model_url:
            settings |= {"OPENAI_BASE_URL": model_url, "INSIGHTGAP_MODEL": "scripted"}
        return Team(await start_bot(**{"INSIGHTGAP_EMBEDDING_MODEL": "off", **settings}))

    return start


@pytest.fixture
async def team(team_using, model):
    return await team_using(model.url)


@pytest.fixture
async def team_without_model(team_using):
    return await team_using()
