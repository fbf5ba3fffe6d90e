"""A card's reason and next step, from what ranking and the item's text show for certain."""

import re
from collections.abc import Sequence

from core.feed.ranking.model import Ranked, Taste
from core.feed.ranking.topics import topics_of
from core.text.plain import shorten
from core.text.terms import terms

_QUOTED_CHARS = 70
_ADVISORY = re.compile(r"\b(?:CVE-\d{4}-\d{4,}|GHSA(?:-\w{4}){3})\b")
_VERSION = re.compile(r"(?<![\w.$€£])(?:v\d+(?:\.\d+)+|\d+\.\d+\.\d+)(?:-\w+)?(?![.\d]*\d)")
_BREAKING = re.compile(r"breaking change|deprecat|no longer support", re.IGNORECASE)
_REPOSITORY = re.compile(
    r"\b(?:code|data|models?|available)\b[^.\n]{0,80}"
    r"(https?://(?:github\.com|gitlab\.com|huggingface\.co)/[\w.-]+/[\w.-]*\w)(?![\w-]|\.\w)",
    re.IGNORECASE,
)
_STUDY = re.compile(
    r"\b(?:we (?:propose|present|introduce|show|demonstrate|found|report)|our results"
    r"|this (?:paper|study)|(?:our|extensive) experiments|experimental results)",
    re.IGNORECASE,
)


def quoted(*phrases: str) -> str:
    *most, last = (f"“{shorten(phrase, _QUOTED_CHARS)}”" for phrase in phrases)
    return f"{', '.join(most)} and {last}" if most else last


def reason(ranked: Ranked, taste: Taste, phrases: Sequence[str]) -> str:
    reasons = [_from_focus(ranked, taste), _from_votes(ranked, taste, phrases)]
    return " ".join(filter(None, reasons)) or _without_a_match(ranked, phrases)


def next_step(ranked: Ranked, text: str, phrases: Sequence[str]) -> str:
    title = ranked.candidate.title
    if advisory := _ADVISORY.search(f"{title}\n{text}"):
        return f"Check whether {advisory[0]} affects anything that you run."
    if version := _VERSION.search(title):
        if _BREAKING.search(text):
            return f"Go through what {version[0]} breaks or deprecates before you upgrade."
        return f"Compare {version[0]} with the version that you run."
    if repository := _REPOSITORY.search(text):
        return f"Try {repository[1]} on a case of your own."
    return _reading_step(ranked, text, quoted(phrases[0]) if phrases else "")


def _reading_step(ranked: Ranked, text: str, subject: str) -> str:
    your_work = f"your work on {quoted(ranked.topic)}" if ranked.topic else "your work"
    if _STUDY.search(text):
        return f"Check whether its results {subject and f'on {subject} '}carry over to {your_work}."
    read = f"Read what it says about {subject}" if subject else "Read it"
    if ranked.like:
        return f"{read}, and compare that with the card that you saved."
    if ranked.topic:
        return f"{read}, and decide whether it affects {your_work}."
    return f"{read}, then save or ignore it to steer the next digest."


def _from_focus(ranked: Ranked, taste: Taste) -> str:
    if ranked.topic and ranked.kind == "relevant":
        others = [
            each
            for each in ranked.matched
            if each in topics_of(taste.focus).wanted and each != ranked.topic
        ]
        also = f", and mentions {quoted(*others)}" if others else ""
        return f"It is on your topic {quoted(ranked.topic)}{also}."
    if ranked.topic:
        others = [each for each in ranked.matched if each != ranked.topic]
        also = f", and mentions {quoted(*others)}" if others else ""
        return f"It borders on your topic {quoted(ranked.topic)}{also}."
    if ranked.matched:
        return f"It is outside your focus, but mentions {quoted(*ranked.matched)}."
    return ""


def _from_votes(ranked: Ranked, taste: Taste, phrases: Sequence[str]) -> str:
    if ranked.like:
        return f"It is close to {quoted(ranked.like)}, which you saved."
    if ranked.kind == "distant" or ranked.topic:
        return ""
    saved = [set(terms(example.title)) for example in taste.examples if example.liked]
    shared = [each for each in phrases if any(set(terms(each)) <= title for title in saved)]
    if shared:
        return f"Like cards that you saved, it deals with {quoted(*shared[:2])}."
    return f"Your saves lean towards items like this one{_on(phrases)}." if saved else ""


def _without_a_match(ranked: Ranked, phrases: Sequence[str]) -> str:
    source = shorten(ranked.candidate.source, _QUOTED_CHARS)
    if ranked.basis in ("focus", "both"):
        return f"It is outside your focus: an item from {source}{_on(phrases)}."
    if ranked.basis == "votes" and ranked.kind != "relevant":
        return f"Your votes do not point to it: an item from {source}{_on(phrases)}."
    return f"You follow {source}, and this item{_on(phrases)} is new to the channel."


def _on(phrases: Sequence[str]) -> str:
    return f" on {quoted(phrases[0])}" if phrases else ""
