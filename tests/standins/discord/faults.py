"""Failures of the REST API: planned one by one, or drawn from a seed."""

import random
import re
from collections import Counter
from dataclasses import dataclass

KINDS = ("429", "500 before", "500 after", "dropped")  # The last two come after the effect.


@dataclass(frozen=True)
class Fault:
    kind: str  # one of KINDS, "global 429" or "slow"
    seconds: float  # for a 429 or "slow"


class Faults:
    def __init__(self):
        self.injected = Counter()
        self._planned = []
        self._chance = None

    def once(self, kind, call="", *, seconds=0.05, times=1):
        """`call` is a pattern to search for in "METHOD /path"."""
        self._planned += [(call, Fault(kind, seconds))] * times

    def randomly(self, seed, rate, call="", *, kinds=KINDS):
        self._chance = (random.Random(seed), rate, call, kinds)

    def clear(self):
        self._planned, self._chance = [], None

    def draw(self, call):
        if fault := self._next_planned(call) or self._by_chance(call):
            self.injected[fault.kind] += 1
        return fault

    def _next_planned(self, call):
        for at, (pattern, _) in enumerate(self._planned):
            if re.search(pattern, call):
                return self._planned.pop(at)[1]
        return None

    def _by_chance(self, call):
        if not self._chance:
            return None
        dice, rate, pattern, kinds = self._chance
        if re.search(pattern, call) and dice.random() < rate:
            return Fault(dice.choice(kinds), dice.choice((0.05, 0.3, 1.5)))
        return None
