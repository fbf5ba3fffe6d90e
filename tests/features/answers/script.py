"""Replies for the scripted model, which name sentences by their words and not their numbers."""

import re

from tests.standins.model import prompt_of

HERE = "slack:T:C"
POLICY = """# Data policy

## Retention

We keep logs for 180 days. Backups are encrypted at rest.

## Access

Only the security team may read audit trails.
"""


def numbers(body, phrases):
    listed = re.findall(r"^\[(\d+)\] (.*)", prompt_of(body), re.MULTILINE)
    return [next(int(n) for n, sentence in listed if phrase in sentence) for phrase in phrases]


def part(kind, text, *cited, sums=()):
    """`cited` are phrases of the units that it cites."""
    return lambda body: {"kind": kind, "text": text, "cites": numbers(body, cited), "sums": sums}


def writes(*parts, **more):
    return lambda body: {"parts": [each(body) for each in parts], **more}


def states(*statements):
    """Each statement is its text, and then phrases of the units that it cites."""
    return writes(*(part("text", *each) for each in statements))


def judges(verdict, *supporting, against=(), **more):
    return lambda body: {
        "supporting": numbers(body, supporting),
        "contradicting": numbers(body, against),
        "verdict": verdict,
        **more,
    }
