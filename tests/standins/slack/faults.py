"""What goes wrong between the bot and Slack: on demand, by seeded chance, or by rate limits."""

import random
import time
from collections import Counter, defaultdict, deque

# 429 and "500 before" leave no trace. The others happen after the call had its effect.
KINDS = ("429", "500 before", "500 after", "fatal_error", "dropped")
CALLS_A_MINUTE = {
    "apps.connections.open": 1,
    "chat.delete": 50,
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.open": 50,
    "conversations.replies": 50,
    "reactions.add": 50,
    "reactions.remove": 20,
}


class Faults:
    def __init__(self):
        self.injected = Counter()
        self.retry_after_seconds = 1
        self.rate_limits = False
        self._planned = []
        self._calls = defaultdict(deque)
        self.calm()

    def fail(self, method, kind, *, times=1, channel=None):
        """`method` is a Web API method, or response_url, upload, download or socket."""
        assert kind in KINDS
        self._planned += [(method, channel, kind)] * times

    def at_random(self, seed, rate, *, kinds=KINDS, methods=None):
        self._random, self._rate = random.Random(seed), rate
        self._kinds, self._methods = kinds, methods

    def calm(self):
        self._planned.clear()
        self.at_random(0, 0)

    def draw(self, method, channel=None):
        kind = self._next_planned(method, channel) or self._by_chance(method)
        if not kind and self.rate_limits and self._over_limit(method, channel):
            kind = "429"
        if kind:
            self.injected[kind] += 1
        return kind

    def _next_planned(self, method, channel):
        for plan in self._planned:
            if plan[0] == method and plan[1] in (None, channel):
                self._planned.remove(plan)
                return plan[2]
        return None

    def _by_chance(self, method):
        if (
            self._methods is None or method in self._methods
        ) and self._random.random() < self._rate:
            return self._random.choice(self._kinds)
        return None

    def _over_limit(self, method, channel):
        if method == "chat.postMessage":  # About one a second in a channel, with short bursts.
            calls, most, seconds = self._calls[method, channel], 4, 3
        else:
            calls, most, seconds = self._calls[method], CALLS_A_MINUTE.get(method, 100), 60
        while calls and calls[0] < time.monotonic() - seconds:
            calls.popleft()
        if len(calls) >= most:
            return True
        calls.append(time.monotonic())
        return False
