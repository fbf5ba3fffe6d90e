from adapters.discord.interactions import BARE_NAME
from adapters.discord.messages import MENTION_HINT
from core.base.chat.grammar import parse_line
from core.base.store.database import first
from tests.harness import eventually
from tests.standins.discord.world import Interaction
from tests.stories.team import ChatTeam, Seen


class DiscordTeam(ChatTeam):
    open_to_all = True
    live_markup = r"@everyone|<@&?\d+>"

    def __init__(self, database_url, discord):
        super().__init__(database_url)
        self.discord = discord
        self.channel = discord.server.general
        self.settings |= discord.settings

    @property
    def key(self):
        return f"discord:{self.channel.server.id}:{self.channel.id}"

    def move_to(self, name):
        self.channel = self.discord.add_channel(name)

    def leave(self, name, channel_name):
        (channel,) = (c for c in self.channel.server.channels if c.name == channel_name)
        channel.hidden_from.add(self.people[name])
        self.discord.announce_channel(channel)

    def tag(self, name):
        return self.people[name].id  # What the picker of a slash command gives.

    def posts(self):
        return [post for post in self.discord.messages() if post.text != MENTION_HINT]

    @property
    def last_written(self):
        return Seen([p for p in self.discord.posts.values() if not p.author.bot][-1], self)

    def ref_of(self, seen):
        return seen.post.id

    def link_of(self, seen):
        return f"/channels/{self.channel.server.id}/{seen.post.channel.id}/{seen.post.id}"

    async def let_read(self):
        self.discord.content_intent = True
        await self.restart()

    def files_of(self, post):
        return post.files

    def reader_of(self, post):
        return self.name_of(post.private_to)

    def is_under(self, post, root):
        return post.thread == root.id

    def as_sent(self, seen):
        return str(seen.post.body)

    def copy_here(self, seen):
        self.discord.publish(self.channel, self.discord.bot, seen.post.body, ())
        return self.messages[-1]

    def fail_next(self, call, fault, times=1):
        calls = {"post": "POST /channels", "edit": "PATCH /channels", "whisper": "POST /webhooks"}
        calls |= {"who": "GET /guilds/.*/members", "read": "GET /channels/.*/messages$"}
        self.discord.faults.once(fault, calls[call], times=times)

    def mend(self):
        self.discord.faults.clear()

    async def _add(self, name, role):
        user = self.discord.add_user(name, admin=role == "admin")
        if role == "manager":
            await self.bot.read(f"role {user.id} manager", channel=self.key)
        return user

    async def _command(self, user, line):
        call = parse_line(self.bot.wired.router.commands, line)
        options = {
            name: " ".join(value) if isinstance(value, list) else value
            for name, value in call.arguments.items()
        }
        name = call.command.name
        if any(each.name.startswith(f"{name} ") for each in self.bot.wired.router.commands):
            name += f" {BARE_NAME}"
        command = self.discord.command(user, name, where=self.channel, **options)
        await self._taken(await command)

    async def _mention(self, user, text, root, files):
        where = {"where": self.channel, "thread": root}
        if root and root.thread:  # Discord has no thread within a thread.
            where = {"where": root.channel}
        await self._taken(await self.discord.say(user, text, mention=True, files=files, **where))

    async def _talk(self, user, text, root):
        await self.discord.say(user, text, where=self.channel, thread=root)
        await self._caught_up(user)

    async def _edit(self, post, text):
        await self.discord.edit_message(post, text)
        await self._caught_up(post.author)

    async def _delete(self, post):
        await self.discord.delete_message(post)
        await self._caught_up(post.author)

    async def _tell(self, user, text):
        await self._taken(await self.discord.say(user, text, where=self.discord.dm(user)))

    async def _press(self, user, post, label):
        await self._taken(await self.discord.press(user, post, label))

    async def _fill_in(self, user, post, label, answers):
        await self._press(user, post, label)
        await self._taken(await self.discord.submit(user, answers))

    async def _replay(self):
        await self.discord.replay(self._latest)
        await self._caught_up(self.people["ana"])

    async def _taken(self, act):
        async def stored():
            async with self.bot.database.connection() as db:
                return await first(db, "SELECT 1 FROM inbox WHERE key = %s", [f"message:{act.id}"])

        assert await (act.acknowledged() if isinstance(act, Interaction) else eventually(stored))
        self._latest = act

    async def _caught_up(self, user):
        """Messages are not acknowledged. But the gateway keeps its order, and this is answered."""
        await self.discord.complete(user, "unfollow", where=self.channel, source="")
