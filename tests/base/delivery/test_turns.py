"""Who is served next when there is more to do than there are places."""

import asyncio
import inspect
import threading
from collections import Counter
from dataclasses import replace

import pytest

from bot.tick import running
from core.base.chat import delivery
from core.base.chat.channels import open_channel
from core.base.chat.message import whisper
from core.base.chat.outbox import Origin, post
from core.base.chat.platform import Part
from core.base.store import queue
from core.base.store import queue as queues
from core.base.store.database import connect, one, rows
from core.base.store.jobs import Job
from core.base.store.migrations import applied, create_as_of, migrate
from core.base.store.shares import PLENTY
from tests.base.store.test_migrations import empty_url  # noqa: F401
from tests.harness import eventually

WORK = Job("test.work")


class Office:
    """Places are written "workspace/channel". A job lasts until it is let go."""

    def __init__(self, database):
        self.database, self.queue = database, queues.Queue(database.url, {WORK: self._work})
        self.started, self.gates = [], {}

    async def _work(self, jobs, *, channel_id, place, number):
        self.started.append((place, number))
        await self.gates.setdefault(place, asyncio.Semaphore(0)).acquire()

    async def add(self, place, count, lock=None):
        async with self.database.transaction() as db:
            channel = await open_channel(db, "slack", *place.split("/"))
            for number in range(count):
                ids = {"channel_id": channel.id, "place": place, "number": number}
                await self.queue.defer(db, WORK, lock=lock, **ids)

    def let_go(self, *places, count=1000):
        for place in places:
            for _ in range(count):
                self.gates.setdefault(place, asyncio.Semaphore(0)).release()

    async def first(self, count):
        await eventually(lambda: len(self.started) >= count)
        return [place for place, _ in self.started[:count]]


@pytest.fixture
def office(database, monkeypatch):
    monkeypatch.setattr(queue, "_DRAIN_SECONDS", 0)
    monkeypatch.setattr(queue, "_POLL_SECONDS", 600)
    return Office(database)


async def test_workspaces_take_turns_and_so_do_their_channels(office, monkeypatch):
    monkeypatch.setattr(office.queue, "_shares", replace(PLENTY, long=1, spare=0))
    places = {"big/a": 20, "big/b": 2, "big/c": 2, "small/x": 3}
    for place, count in places.items():
        await office.add(place, count)
    office.let_go(*places)

    async with running(office.queue.work()):
        order = await office.first(27)

    assert order[:9] == [
        *("big/a", "small/x", "big/b", "small/x", "big/c", "small/x", "big/a", "big/b", "big/c")
    ]
    assert [number for place, number in office.started if place == "big/a"] == list(range(20))


@pytest.mark.parametrize("newcomer", ["small/x", "big/b"])
async def test_a_lone_channel_has_every_place_until_another_needs_its_half(office, newcomer):
    await office.add("big/a", 30)
    async with running(office.queue.work()):
        assert await office.first(8) == ["big/a"] * 8
        await office.add(newcomer, 30)
        for ended in range(1, 7):
            office.let_go("big/a", count=1)
            order = await office.first(8 + ended)
    assert order[8:] == [newcomer] * 4 + ["big/a"] * 2


async def test_a_lock_keeps_its_order_whoever_has_the_turn(office):
    await office.add("big/a", 4, lock="lane")
    await office.add("small/x", 2, lock="lane")
    await office.add("big/a", 1)
    async with running(office.queue.work()):
        await office.first(2)
        office.let_go("big/a", "small/x")
        await office.first(7)
    assert office.started[2:] == [
        *(("big/a", n) for n in (1, 2, 3)),
        ("small/x", 0),
        ("small/x", 1),
    ]


async def test_a_job_starts_though_the_one_before_it_ended_while_it_was_being_queued(office):
    await office.add("big/a", 1, lock="ana")
    async with running(office.queue.work()):
        await office.first(1)
        async with office.database.transaction() as db:
            await office.queue.defer(db, WORK, lock="ana", channel_id=0, place="late", number=0)
            office.let_go("big/a")

            async def alone():
                return len(await rows(db, "SELECT id FROM procrastinate_jobs")) == 1

            await eventually(alone)
        assert await office.first(2) == ["big/a", "late"]


async def test_jobs_that_the_last_release_queued_take_turns_too(database, empty_url):  # noqa: F811
    async with database.connection() as db:
        released = {name for name in await applied(db) if name < "0017"}
    async with await connect(empty_url) as db:
        await create_as_of(db, released)
        await db.execute(
            """
            INSERT INTO channels (key, platform, workspace, ref, outsiders)
            VALUES ('a', 'slack', 'big', 'a', false), ('x', 'slack', 'small', 'x', false);
            INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args)
            SELECT 'long', 'old', channel, jsonb_build_object('channel_id', channel)
            FROM unnest(ARRAY[1, 1, 1, 2]) AS channel
            """
        )
        await migrate(db)
        start, order = "SELECT id FROM start_job('long', NULL, '{big}', '{1}')", []
        while started := await rows(db, start):
            order.append(started[0]["id"])
            await db.execute("DELETE FROM procrastinate_jobs WHERE status = 'doing'")
    assert order == [4, 1, 2, 3]


@pytest.mark.parametrize(("channel", "lock"), [("n", "n"), ("1", "n"), ("1", "1"), ("n", "n % 2")])
async def test_finding_the_next_job_does_not_read_those_that_wait(database, channel, lock):
    async with database.connection() as db:
        await db.execute(
            f"""
            ANALYZE procrastinate_jobs;
            INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args)
            SELECT 'long', 'any', {lock}, jsonb_build_object('channel_id', {channel})
            FROM generate_series(1, 1000) AS n
            """
        )
        await db.execute("VACUUM procrastinate_jobs")
        read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                  WHERE relname ~ '^(procrastinate_)?jobs_?'"""
        async with db.transaction():
            before = (await one(db, read))["sum"]
            for _ in range(3):
                await db.execute("SELECT start_job('long', NULL, '{}', '{}')")
            assert 0 < (await one(db, read))["sum"] - before < 500


async def test_every_job_names_something_that_tells_its_channel(bot):
    async with bot.database.connection() as db:
        query = "SELECT prosrc FROM pg_proc WHERE proname = 'channel_of_job'"
        known = (await one(db, query))["prosrc"]
    unplaced = [
        job.name
        for job, handler in bot.wired.handlers({}).items()
        if not any(f"'{name}'" in known for name in inspect.signature(handler).parameters)
    ]
    for_many_channels = {"feed.poll", "retention.prune", "corrections.follow_rereading"}
    assert set(unplaced) <= for_many_channels


class Recorder:
    name, post_interval_seconds = "slack", 0

    def __init__(self):
        self.sent = []

    def render(self, message, squeeze=0):
        return [Part(payload={})]

    async def send(self, to, part, key):
        self.sent.append(f"{to.workspace}/{to.channel}")
        return key


async def test_posts_take_turns_in_the_same_way(database, monkeypatch):
    monkeypatch.setattr(delivery, "_CHANNELS_AT_ONCE", 2)
    places = {"big/chatty": 40, **{f"big/{n}": 1 for n in range(20)}, "small/x": 1}
    async with database.transaction() as db:
        for place, count in places.items():
            channel = await open_channel(db, "slack", *place.split("/"))
            for _ in range(count):
                await post(db, channel.id, whisper("Hello"), Origin(asker="slack:ana"))
    platform = Recorder()

    async with running(delivery.Sender(database, {"slack": platform}).run()):
        await eventually(lambda: len(platform.sent) == sum(places.values()))

    assert Counter(platform.sent) == places
    assert [each for each in platform.sent if each != "big/chatty"].index("small/x") < 3


async def test_a_post_does_not_wait_for_the_threads_that_long_jobs_use(database):
    async with database.transaction() as db:
        channel = await open_channel(db, "slack", "big", "a")
        await post(db, channel.id, whisper("Hello"), Origin(asker="slack:ana"))
    platform, over = Recorder(), threading.Event()
    ranking = asyncio.gather(*(asyncio.to_thread(over.wait) for _ in range(40)))
    try:
        async with running(delivery.Sender(database, {"slack": platform}).run()):
            await eventually(lambda: platform.sent == ["big/a"])
    finally:
        over.set()
        await ranking
