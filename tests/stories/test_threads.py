"""The bot among people who talk to each other."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.serve import serving
from core.base.chat.channels import Person, named_channel
from core.base.chat.events import Role
from core.base.chat.inbox import overhear
from core.base.chat.outbox import Origin
from core.base.chat.router import Feature
from core.base.chat.talk import said_in
from core.base.store.jobs import Job
from tests.harness import add_feature, eventually
from tests.knowledge.documents.looking import tables_holding
from tests.standins.discord import world
from tests.stories.conftest import team_on


@pytest.fixture
async def crowd(crowd):
    await crowd.let_read()
    return crowd


@pytest.fixture
async def server(database_url, tmp_path):
    async with team_on("discord", database_url, tmp_path) as team:
        await team.add("ben")
        yield team


async def heard(team, *, since=None, channel=None, **origin):
    """What a request of ana's would be given."""
    user = getattr(team.people["ana"], "id", team.people["ana"])
    async with team.bot.database.connection() as db:
        here = await named_channel(db, channel or team.key)
        ana = Person(key=f"{here.platform}:{user}", name="ana", role=Role.ADMIN)
        return await said_in(team.bot.wired.people, db, here, ana, Origin(**origin), since)


def lines(found):
    return [f"{each.source}: {each.text}" for each in found.said]


async def test_a_thread_is_read_with_its_authors_and_links_and_is_not_kept(crowd):
    await crowd.write("ben", "Lunch?")
    root = await crowd.write("mia", "Shall we leave Zanzibar?")
    replies = [await crowd.write("ben", f"Reason {n}.", under=root) for n in range(17)]
    await crowd.mention("ana", "sources", under=root)

    found = await heard(crowd, thread=crowd.ref_of(root))

    assert lines(found) == [
        "mia: Shall we leave Zanzibar?",
        *(f"ben: Reason {n}." for n in range(17)),
    ]
    assert crowd.link_of(replies[-1]) in found.said[-1].url and not found.notes
    assert found.said[0].dated.startswith(str(datetime.now(UTC).year))
    assert not await tables_holding(crowd.bot, "Zanzibar")


async def test_catching_up_reads_the_channel_and_new_replies_to_older_threads(crowd):
    await crowd.write("ben", "Old news.")
    root = await crowd.write("mia", "Which queue?")
    since = datetime.now(UTC) - timedelta(milliseconds=1)  # Discord's times are that coarse.
    await crowd.write("ben", "The build is green.")
    await crowd.write("ben", "Postgres.", under=root)

    found = await heard(crowd, since=since)

    assert lines(found) == ["mia: Which queue?", "ben: Postgres.", "ben: The build is green."]


async def test_a_thread_that_cannot_be_read_is_not_taken_for_an_empty_one(crowd):
    root = await crowd.write("mia", "Which queue?")
    await crowd.write("ben", "Postgres.", under=root)
    crowd.fail_next("read", "500 before", times=3)
    assert "did not answer" in (await heard(crowd, thread=crowd.ref_of(root))).notes[0]

    if crowd.open_to_all:
        crowd.discord.content_intent, remedy = False, "Message Content Intent"
    else:
        crowd.slack.scopes.remove("channels:history")
        remedy = "channels:history. Paste the output of `insightgap manifest`"
    assert remedy in (await heard(crowd, thread=crowd.ref_of(root))).notes[0]


async def test_on_discord_only_what_every_reader_may_see_is_read(server):
    await server.let_read()
    discord, ben, hour = server.discord, server.people["ben"], timedelta(hours=1)
    claim = await server.write("ben", "We deploy on Fridays.")
    secret = discord.add_thread(server.channel, ben, "pay", private=True)
    await discord.say(ben, "Raises are frozen.", where=secret)

    assert lines(await heard(server, reply_to=claim.post.id)) == ["ben: We deploy on Fridays."]
    assert len((await heard(server, since=datetime.now(UTC) - hour)).said) == 1
    inside = f"discord:{discord.server.id}:{secret.id}"
    assert lines(await heard(server, channel=inside)) == ["ben: Raises are frozen."]

    server.channel.past_hidden_from.add(ben)
    found = await heard(server, reply_to=claim.post.id)
    assert not found.said and "Not everyone in #general" in found.notes[0]
    await discord.deny(server.channel, world.HISTORY)
    assert "give its role Read Message History" in (await heard(server, reply_to="1")).notes[0]


async def test_the_intent_is_asked_for_only_where_it_hides_something(server):
    await server.mention("ana", "ask: where do we deploy?")
    root = server.last_written
    assert "Intent" not in (await server.reply("ana", root, "ask: and when?")).text

    await server.write("ben", "On Fridays.", under=root)
    assert "Message Content Intent" in (await server.reply("ana", root, "ask: so when?")).text


async def test_a_follow_up_needs_no_mention_until_someone_else_joins(crowd):
    await crowd.mention("ana", "ask: where do we deploy?")
    root = crowd.last_written

    await crowd.talk("ana", "focus databases", under=root)
    await eventually(lambda: crowd.messages.containing("databases"))

    mia = getattr(crowd.people["mia"], "id", crowd.people["mia"])
    await crowd.talk("ana", f"<@{mia}> focus", under=root)
    await crowd.talk("mia", "focus gardens", under=root)
    await crowd.talk("ana", "focus football", under=root)
    assert "databases" in (await crowd.mention("ana", "focus", under=root)).text
    assert len(crowd.messages) == 3


async def test_the_listener_marks_a_request_and_a_worker_takes_the_mark_away(crowd):
    await crowd.stop()
    crowd._serving = lambda: serving(crowd.bot.wired, work=False)
    await crowd.start()
    await crowd._mention(crowd.people["ana"], "focus", None, {})
    request = crowd.last_written.post
    await eventually(lambda: request.reactions)
    assert not crowd.messages

    del crowd._serving
    await crowd.restart()
    await crowd.expect("no focus yet")
    await eventually(lambda: not request.reactions)


async def test_a_feature_overhears_only_where_it_asked_to(crowd, monkeypatch):
    job, overheard = Job("test.overheard"), []

    def feature(services):
        async def hear(jobs, *, channel_id, thread, message, root):
            transcript = services.people.transcript(here)
            overheard.append((await transcript.message(thread or None, message)).text)

        return Feature(jobs={job: hear})

    add_feature(monkeypatch, feature)
    await crowd.restart()
    asked, other = await crowd.write("ben", "Who knows?"), await crowd.write("ben", "Lunch?")
    async with crowd.bot.database.connection() as db:
        here = await named_channel(db, crowd.key)
        await overhear(db, here.id, job, crowd.ref_of(asked))
        await overhear(db, here.id, job)

    await crowd.talk("mia", "Pizza.", under=other)
    await crowd.talk("mia", "I do.", under=asked)
    await crowd.talk("mia", "Where is the key?")

    await eventually(lambda: len(overheard) == 2)
    assert overheard == ["I do.", "Where is the key?"]
