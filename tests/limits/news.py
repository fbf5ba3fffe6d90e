"""Texts for the tries: two that conflict, and any number that have nothing in common."""

import random
from string import ascii_lowercase

OURS = "Kestrel Cloud keeps audit logs for 180 days."
THEIRS = "Kestrel Cloud keeps audit logs for 270 days."

_chance = random.Random(1)


def made_up(words):
    return " ".join("".join(_chance.choices(ascii_lowercase, k=7)) for _ in range(words))


def unrelated(count):
    return [{"title": made_up(5), "description": f"{made_up(20)}."} for _ in range(count)]
