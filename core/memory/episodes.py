"""Episodic memory: the line that an exchange leaves behind.

It is made of the person's own words and of a checked outcome, never of what a source says.
"""

from dataclasses import dataclass
from typing import Literal

from core.chat.exchanges import Exchange
from core.text.plain import shorten

_TOPIC_CHARS = 300
_LEAST_QUESTION_WORDS = 2
_VERDICTS = {
    "supported": "The sources support it.",
    "contradicted": "The sources contradict it.",
    "mixed": "The sources disagree.",
}
_DECISIONS = {
    **dict.fromkeys(("approve", "approvals.approve"), "approved"),
    **dict.fromkeys(("reject", "approvals.reject"), "rejected"),
}
_VOTES = {"save": "saved", "ignore": "ignored"}


@dataclass(frozen=True, slots=True)
class Episode:
    act: str
    topic: str
    outcome: str = ""
    kind: Literal["event", "conclusion"] = "event"

    @property
    def text(self) -> str:
        return f"{self.act.capitalize()} “{self.topic}”. {self.outcome}".strip()


def episode_of(exchange: Exchange) -> Episode | None:
    fields, given, run = exchange.result.fields, exchange.arguments, exchange.run
    asked = run.title if run else given.get("claim") or given.get("question") or given.get("text")
    topic = shorten(str(asked or ""), _TOPIC_CHARS)
    if exchange.name in _DECISIONS and fields.get("decided"):
        reason = shorten(str(given.get("reason", "")), _TOPIC_CHARS)
        return Episode(
            _DECISIONS[exchange.name], str(fields["decided"]), reason and f"Why: {reason}"
        )
    if act := _VOTES.get(str(fields.get("vote"))):
        return Episode(act, shorten(str(fields["title"]), _TOPIC_CHARS))
    if "points" in fields:  # A diagnosis would count itself, and would move the digest.
        return None
    if len(topic.split()) < _LEAST_QUESTION_WORDS and topic.isascii() and not run:
        return None
    if "verdict" in fields:
        verdict = _VERDICTS.get(str(fields["verdict"]))
        kind: Literal["event", "conclusion"] = "conclusion" if verdict else "event"
        return Episode("verified", topic, verdict or "There was no verdict.", kind)
    if run and (exchange.name == "research" or "report" in fields or "researched" in fields):
        topic = shorten(str(fields.get("researched", topic)), _TOPIC_CHARS)
        if artifact := fields.get("artifact"):
            return Episode("researched", topic, f"The report is artifact {artifact}.", "conclusion")
        return Episode("researched", topic, "Nothing came of it.")
    return Episode("asked", topic) if "answer" in fields and exchange.name else None
