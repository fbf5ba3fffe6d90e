from tests.standins.slack.workspace import BOT_USER
from tests.stories.team import ChatTeam, Seen


class SlackTeam(ChatTeam):
    open_to_all = False
    live_markup = r"<!channel>|<@U\w+>"

    def __init__(self, database_url, slack):
        super().__init__(database_url)
        self.slack = slack
        self.settings |= slack.settings()

    @property
    def key(self):
        return f"slack:{self.slack.team}:{self.slack.channel}"

    def move_to(self, name):
        """From now on people act in a new channel."""
        self.slack.channel = self.slack.add_channel(name)

    def leave(self, name, channel_name):
        (channel,) = (c for c in self.slack.workspace.channels.values() if c.name == channel_name)
        channel.absent.add(self.people[name])

    async def home(self, who):
        await self._after(self.slack.open_home(self.people[who]))
        return Seen(self.slack.methods.homes[self.people[who]], self)

    def _home_after(self, page, posts):
        return page

    def tag(self, name):
        return f"<@{self.people[name]}>"

    def posts(self):
        return self.slack.messages()

    @property
    def last_written(self):
        return Seen(
            [post for post in self.slack.workspace.posts if post.user != BOT_USER][-1], self
        )

    def ref_of(self, seen):
        return seen.post.ts

    def link_of(self, seen):
        return f"/archives/{seen.post.channel}/p{seen.post.ts.replace('.', '')}"

    async def let_read(self):
        """Slack needs no switch for reading what does not mention the bot."""

    def files_of(self, post):
        return {file.name: file.content for file in post.files if not file.deleted}

    def reader_of(self, post):
        return self.name_of(post.private_to or self.slack.workspace.channels[post.channel].user)

    def is_under(self, post, root):
        return post.thread == root.ts

    def as_sent(self, seen):
        return str(seen.post.content)

    def copy_here(self, seen):
        """A message with the same buttons, in the channel that people are in now."""
        post = seen.post
        self.slack.workspace.post(self.slack.channel, post.user, post.content)
        return self.messages[-1]

    def fail_next(self, call, fault, times=1):
        methods = {"post": "chat.postMessage", "edit": "chat.update", "whisper": "response_url"}
        methods |= {"who": "users.info", "read": "conversations.replies"}
        self.slack.faults.fail(methods[call], fault, times=times)

    def mend(self):
        self.slack.faults.calm()

    async def _add(self, name, role):
        return self.slack.add_user(name, admin=role == "admin", guest=role == "member")

    async def _command(self, user, line):
        self._taken(await self.slack.command(user, line))

    async def _mention(self, user, text, root, files):
        act = await self.slack.say(user, text, mention=True, thread=root, files=files)
        await self.slack.courier.settle()
        self._taken(act)

    async def _talk(self, user, text, root):
        self._taken(await self.slack.say(user, text, thread=root))

    async def _edit(self, post, text):
        self._taken(await self.slack.edit(post, text))

    async def _delete(self, post):
        self._taken(await self.slack.delete(post))

    async def _tell(self, user, text):
        self._taken(await self.slack.say(user, text, channel=self.slack.dm(user)))

    async def _press(self, user, post, label):
        self._taken(await self.slack.press(user, post, label))

    async def _fill_in(self, user, post, label, answers):
        await self._press(user, post, label)
        self._taken(await self.slack.submit(user, answers))

    async def _replay(self):
        assert await self.slack.replay(self._latest)

    def _taken(self, act):
        assert act.acked
        self._latest = act
