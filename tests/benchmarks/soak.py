"""A steady mix of all kinds of work while things break: nothing lost or doubled, and memory flat.

    python -m tests.benchmarks.soak [MINUTES] [SEED]

`serve` and its own worker live throughout, so that their memory means something. A second worker is
the one that is killed. Both workers are frozen in turn, at a moment when they hold a transaction open.
"""

import asyncio
import json
import math
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import psutil

from core.base.store.database import Database, one
from tests.base.delivery.errands import Errands
from tests.base.delivery.ordeal import Crowd, Fate, Plan, settled
from tests.base.delivery.places import OnDiscord, OnSlack
from tests.base.delivery.processes import Process
from tests.base.delivery.reckoning import reckon
from tests.benchmarks.approval_crashes import SlowMail, Trials
from tests.benchmarks.many_runs import SCIFACT, UNLIMITED, missed, questions
from tests.features.watches.world import CLAIM, LONGER
from tests.machine import isolate_environment, temporary_cluster
from tests.standins.discord.service import Discord
from tests.standins.loopback import loopback
from tests.standins.model import Fault, ModelServer, prompt_of
from tests.standins.relating import relating
from tests.standins.slack.server import Slack
from tests.standins.web import Site

MISHAPS = (
    *("kill worker", "kill worker", "freeze worker", "freeze survivor"),
    *("restart postgres", "crash postgres", "fail chat", "fail search", "fail pages"),
)
MINUTES_FOR_ALL_MISHAPS, OUTAGE_SECONDS, FAULT_RATE = 7, 20, 0.03
EVENTS_A_SECOND, NEWS_CHANNELS = 3, 4
MOST_GROWTH = 0.05
EVERY_SECONDS = {"story": 10, "research": 12, "mail": 12, "watch": 30}
IN_A_TRANSACTION = """
    SELECT count(*) FROM pg_stat_activity
    WHERE application_name LIKE 'insightgap worker ' || %s || ' %%' AND state = 'idle in transaction'
"""


class LongFate(Fate):
    """It also has mishaps that last."""

    def __init__(self, plan, processes, cluster, faults, *, database, web, survivor):
        super().__init__(plan, processes, cluster, faults)
        self._database, self._web, self._survivor = database, web, survivor
        self.counts = Counter()

    async def befall(self, how, what):
        print(f"{time.strftime('%T')} {how} {what}", flush=True)
        self.counts["mishaps"] += 1
        if how == "fail":
            await asyncio.to_thread(self._web.reset, **{what: "down"})
            await asyncio.sleep(OUTAGE_SECONDS)
            await asyncio.to_thread(self._web.reset)
        elif how == "freeze":
            await self._freeze(self._survivor if what == "survivor" else self._processes[what].pid)
        else:
            await super().befall(how, what)

    async def _freeze(self, pid):
        try:
            for _ in range(200):
                os.kill(pid, signal.SIGCONT)
                await asyncio.sleep(0.03)
                os.kill(pid, signal.SIGSTOP)
                async with self._database.connection() as db:
                    if (await one(db, IN_A_TRANSACTION, [pid]))["count"]:
                        self.counts["freezes inside a transaction"] += 1
                        break
            await asyncio.sleep(OUTAGE_SECONDS)
        finally:
            os.kill(pid, signal.SIGCONT)


async def keep_weighing(processes, weights):
    """Resident memory, since PSS would move whenever the other worker is killed."""
    while True:
        for name, process in processes.items():
            weights[name].append(process.memory_info().rss / 1e6)
        await asyncio.sleep(2)


def is_flat(name, samples):
    """The first quarter has the loading of libraries and models in it, and so does not count."""
    size = len(samples) // 4
    quarters = [statistics.median(samples[at * size :][:size]) for at in range(4)]
    growth = quarters[3] / quarters[1] - 1
    by_quarter = ", ".join(f"{each:.0f}" for each in quarters)
    words = f"{name} has {by_quarter} MB by quarter: {growth:+.1%} from the second to the last"
    return f"{words} (at most {MOST_GROWTH:.0%})", growth <= MOST_GROWTH


async def keep_asking(errands, trials, crowd_acts):
    async def mail():
        trials.start_one()

    starts = {"story": errands.story, "research": errands.research, "watch": errands.watch}
    async with asyncio.TaskGroup() as group:
        second = 0
        while not (await asyncio.wait([crowd_acts], timeout=1))[0]:
            for place, (kind, every) in enumerate(EVERY_SECONDS.items()):
                if second % every == 2 * place:
                    group.create_task(starts.get(kind, mail)())
            second += 1


def papers(seed):
    with (SCIFACT / "corpus.jsonl").open() as lines:
        found = list(map(json.loads, lines))
    return random.Random(seed).sample(found, len(found))


async def reply_to(web, body):
    """Routing and comparing must be right for their results to be counted. Other text is filler."""
    if "\nTHEIRS\n" in prompt_of(body):
        return relating((CLAIM, LONGER))(body)
    try:
        return await asyncio.to_thread(web.completion, body)
    except KeyError:  # It is down, and sent an error in place of choices.
        return Fault(503)


async def account(database, crowd, errands, trials):
    async with database.connection() as db:
        await settled(db)
        counts, broken = await reckon(db, crowd.deeds, crowd.cards)
        slowest = await one(db, "SELECT max(handled_at - received_at) FROM inbox")
    more, also_broken = errands.reckon()
    counts.update(more)
    counts["mails asked for"], counts["mails sent"] = len(trials.started), len(trials.mail.received)
    counts["mails whose unknown outcome went to a person"] = trials.report.doubts.total()
    counts["presses of Retry after a provider failed"] = errands.retries
    counts["seconds until the slowest request was handled"] = round(slowest["max"].total_seconds())
    for channel, fault in trials.report.faults.items():
        counts["lost" if fault == "lost" else "answered twice"] += 1
        broken.append(f"The mail of {channel}: {fault}")
    return counts, broken + also_broken


async def soak(plan, cluster, web, logs):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        slack, discord, site, mail = [await enter(s()) for s in (Slack, Discord, Site, SlowMail)]
        settings = (
            slack.settings() | discord.settings | mail.settings() | web.settings() | UNLIMITED
        )
        model = await enter(ModelServer(otherwise=partial(reply_to, web)))
        settings |= {"DATABASE_URL": cluster.url, "OPENAI_BASE_URL": model.url}
        places = [OnSlack(slack, plan.channels), OnDiscord(discord, plan.channels)]
        processes = {
            name: await enter(Process(name, settings, logs / f"{name}.log"))
            for name in ("serve", "worker")
        }
        listener = psutil.Process(processes["serve"].pid)
        (survivor,) = listener.children()
        database = await enter(Database(cluster.url))
        crowd, trials = Crowd(plan, places, site), Trials(database, slack, mail, plan.seed)
        errands = Errands(slack, site, papers(plan.seed), questions())
        await crowd.get_cards()
        await errands.schedule_digests(NEWS_CHANNELS)
        for place in places:
            place.fail(plan.seed, plan.fault_rate)
        faults, weights = (slack.faults, discord.faults), defaultdict(list)
        fate = LongFate(
            plan, processes, cluster, faults, database=database, web=web, survivor=survivor.pid
        )
        async with asyncio.TaskGroup() as group:
            weighing = group.create_task(
                keep_weighing({"the listener": listener, "the worker": survivor}, weights)
            )
            acts = group.create_task(crowd.act(processes["serve"]))
            acts.add_done_callback(lambda _: weighing.cancel())
            group.create_task(fate.strike(crowd.deeds))
            group.create_task(keep_asking(errands, trials, acts))
        await trials.judge()
        await asyncio.gather(*(place.finish() for place in places))
        counts, broken = await account(database, crowd, errands, trials)
        counts.update(fate.counts)
        counts["failed calls to the platforms"] = sum(each.injected.total() for each in faults)
        broken += [f"{name} died" for name, each in processes.items() if not each.alive]
        return counts, broken + fate.broken, weights


def main(minutes=60.0, seed=1.0):
    plan = Plan(
        seed=int(seed),
        events=round(minutes * 60 * EVENTS_A_SECOND),
        mishaps=MISHAPS * math.ceil(minutes / MINUTES_FOR_ALL_MISHAPS),
        fault_rate=FAULT_RATE,
        channels=math.ceil(minutes / 2),  # So that none reaches its limit of muted words.
        events_per_second=EVENTS_A_SECOND,
    )
    logs = Path(tempfile.mkdtemp(prefix="insightgap-soak-"))
    print(f"{minutes:g} minutes with seed {plan.seed}. Logs are in {logs}", flush=True)
    with temporary_cluster() as cluster, loopback(SCIFACT / "corpus.jsonl", chat_delay=1) as web:
        counts, broken, weights = asyncio.run(soak(plan, cluster, web, logs))
    for name, count in counts.items():
        print(f"{name}: {count:,}")
    print(*broken, sep="\n")
    lost, doubled = counts["lost"], counts["answered twice"]
    checks = {
        f"{lost} lost and {doubled} doubled": not (lost or doubled),
        "every effect matches its answer, and every card its votes": not broken,
    }
    return missed(checks | dict(is_flat(*each) for each in weights.items()))


if __name__ == "__main__":
    isolate_environment(os.environ)
    sys.exit(main(*map(float, sys.argv[1:3])))
