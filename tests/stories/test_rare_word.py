"""A rare word is planted in a source, every feature is used, and then the source is taken away.

The seed picks the word and the order of the features. Set RARE_WORD_SEED to try others.
"""
# ruff: noqa: F811  (The fixtures are the agent's.)

import os
import random
import re
import string

import pytest

from tests.agent.conftest import mail, model, settings, web, without_model  # noqa: F401
from tests.agent.script import VENDOR, calls, mailing, plan
from tests.features.actions.office import column
from tests.features.watches.world import after_a_tick
from tests.knowledge.memory.looking import dump
from tests.standins.relating import relating
from tests.standins.routing import routing
from tests.standins.web import rss
from tests.stories.conftest import team_on

SEED = os.environ.get("RARE_WORD_SEED", "1")
QUESTION = "How much memory does our Kestrel board have?"
CLAIM = "The Kestrel board has 4 GB of memory."
NEWS = "The Kestrel board now has 16 GB of memory."


class Story:
    def __init__(self, team, site, word):
        self.team, self.site, self.word = team, site, word
        self.sentence = f"The Kestrel board has 4 GB of memory in the {word} rack."
        self.thread = None

    async def plant(self, source, share):
        team, sharing = self.team, " --share workspace" * share
        if source == "document":
            await team.command("mia", f"docs add --name specs{sharing} --text {self.sentence}")
            self.name = "specs"
            return
        if source == "memory":
            await team.command("mia", f"remember {self.sentence}{sharing}")
        else:
            self.thread = (await team.mention("mia", f"{self.sentence} Who wrote Dune?"))[-1]
        query = f"SELECT min(id) FROM memories WHERE text ~ '{self.word}'"
        (self.name,) = await column(team.bot.database, query)

    async def press(self, posts, label):
        offered = [seen for seen in posts if label in seen.buttons]
        return await self.team.press("ana", offered[-1], label) if offered else []

    async def mention(self, text):
        return await self.team.mention("ana", text, under=self.thread)

    async def look_up(self):
        for line in ("docs search Kestrel", "docs get specs", "recall Kestrel", "home"):
            await self.team.command("ana", line)
        await self.team.command("mia", "profile")
        await self.mention("What do you remember about Kestrel?")

    async def ask(self):
        await self.press(await self.team.command("ana", f"ask {QUESTION}"), "Sources")

    async def pass_on(self):
        answer = (await self.mention(QUESTION))[-1]
        for request in ("save that as Markdown", f"mail that to {VENDOR}"):
            await self.team.reply("ana", answer, request)

    async def plan(self):
        await self.mention(f"{QUESTION} Then mail the answer to {VENDOR}")

    async def watch(self):
        await self.press(await self.team.command("ana", f"verify {CLAIM}"), "Watch")

    async def research(self):
        report = await self.team.command("ana", "research Kestrel board memory")
        for label in ("Watch", "Markdown", "Challenge"):
            await self.press(report, label)
        query = "SELECT max(id) FROM artifacts WHERE kind = 'report'"
        (number,) = await column(self.team.bot.database, query)
        await self.team.mention("ana", f"mail artifact {number} to {VENDOR}")

    async def learn(self):
        await self.team.command("ana", "roadmap Kestrel board")

    async def digest(self):
        item = {
            "title": "Kestrel board memory",
            "link": self.site.url("/news"),
            "description": NEWS,
        }
        cards = await self.team.command("ana", f"digest {self.site.serve('/feed', rss([item]))}")
        for label in ("Details", "Draft an update", "Verify"):
            await self.press(cards, label)

    async def occurrences(self):
        tables = await dump(self.team.bot)
        return {name: n for name, text in tables.items() if (n := text.count(self.word))}

    def showing(self, posts):
        """Slack lets nobody take back a message that only one person sees."""
        return [
            seen
            for seen in posts.public
            if self.word in f"{seen.text} {list(seen.files.values())}".lower()
        ]


@pytest.mark.parametrize(
    ("source", "ending", "reaches"),
    [
        ("document", "docs remove", "citations findings watches comparisons approvals"),
        ("document", "unshare", "citations findings watches comparisons approvals"),
        ("memory", "forget", "citations artifact_versions comparisons approvals"),
        ("memory", "unshare", "citations artifact_versions comparisons approvals"),
        ("memory", "forget me", "citations artifact_versions comparisons approvals"),
        ("message", "forget", "citations artifact_versions runs approvals"),
        ("message", "forget me", "citations artifact_versions runs approvals"),
    ],
    ids=lambda value: re.sub(r".* approvals", "", value),
)
async def test_a_word_goes_with_its_source(
    source,
    ending,
    reaches,
    database_url,
    tmp_path,
    settings,
    model,
    web,
    mail,
):
    chance = random.Random(f"{SEED} {source} {ending}")
    word = "zq" + "".join(chance.choices(string.ascii_lowercase, k=6)) + "x"  # It has no ending.
    model.steps["calls"] = calls(mailing())
    model.steps["pairs"] = relating((word, "16 GB"))
    limit = {"INSIGHTGAP_REQUESTS_PER_MINUTE": "1000"}
    async with team_on("slack", database_url, tmp_path, **settings | limit) as team:
        await team.add("mia", "manager")
        story, home = Story(team, web.site, word), team.slack.channel
        general = plan(("general", "Who wrote Dune?"))
        model.steps["steps"] = routing({f"{story.sentence} Who wrote Dune?": general})
        await story.plant(source, share=ending == "unshare")
        kept, shown = {}, []
        if ending == "unshare":
            kept, shown = await story.occurrences(), story.showing(team.messages)
            team.move_to("readers")
        elif (source, ending) == ("message", "forget me"):
            shown = story.showing(team.messages)  # As it says, the reply to their own words stays.

        uses = [story.look_up, story.ask, story.pass_on, story.plan, story.watch]
        uses += [story.research, story.learn, story.digest]
        chance.shuffle(uses)
        for use in uses:
            await use()
        await after_a_tick(team)
        await team.command("ana", "brief")
        reached = set(await story.occurrences())
        if uses.index(story.research) < uses.index(story.digest):
            reached.add("comparisons")  # The card may quote the report's pages instead.
        assert set(reaches.split()) - reached == set()

        team.slack.channel = home
        if ending == "forget me":
            await team.press("mia", (await team.command("mia", ending)).one(), "Erase my words")
        else:
            await team.command("mia", f"{ending} {story.name}")
        await after_a_tick(team)  # which winds up the runs that waited

        assert await story.occurrences() == kept
        assert story.showing(team.messages) == shown
        assert not mail.received
