"""A model's reply to `relate`, scripted by words and not by numbers."""

import re

from tests.standins.model import prompt_of


def relating(*pairs, relation="conflicts"):
    """Each pair is words of lines of ours, and words of the lines of theirs that bear on them."""

    def reply(body):
        ours, _, theirs = prompt_of(body).partition("\nOURS\n")[2].partition("\nTHEIRS\n")
        return {
            "pairs": [
                {"theirs": number, "ours": _numbers(ours, own), "relation": relation}
                for own, other in pairs
                for number in _numbers(theirs, other)
            ]
        }

    return reply


def contradicting(*pairs):
    """The same for `relate_among`. It names each pair from both sides, as a careless model would."""

    def reply(body):
        found = [
            {"about": "it", "one": one, "other": other}
            for pair in pairs
            for own, theirs in (pair, pair[::-1])
            for one in _numbers(prompt_of(body), own)
            for other in _numbers(prompt_of(body), theirs)
        ]
        return {"contradictions": found}

    return reply


def _numbers(listing, words):
    listed = re.findall(r"^\[(\d+)\] (.*)$", listing, re.MULTILINE)
    return [int(number) for number, line in listed if words in line]
