"""A card's reason and next step, from what ranking and the item's text show for certain."""

import re

from core.feed.ranking.model import Ranked, Taste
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
    r"\b(?:we (?:propose|present|introduce|show|demonstrate|found|report)|our (?:results|findings)"
    r"|this (?:paper|study)|(?:our|extensive) experiments|experimental results)",
    re.IGNORECASE,
)
_THREAD = re.compile(r"reddit\.com/r/\w+/comments/|news\.ycombinator\.com/item|/questions/\d+/")
_RECORDING = re.compile(r"youtube\.com/watch|youtu\.be/|vimeo\.com/\d|\.(?:mp3|m4a|mp4)(?:\?|$)")
_BENCHMARK = re.compile(r"\bbenchmark", re.IGNORECASE)
_HOW_TO = re.compile(r"^how to\b|\btutorial\b|\bstep[- ]by[- ]step\b", re.IGNORECASE)


def quoted(*phrases: str) -> str:
    *most, last = (f"“{shorten(phrase, _QUOTED_CHARS)}”" for phrase in phrases)
    return f"{', '.join(most)} and {last}" if most else last


def reason(ranked: Ranked, taste: Taste, subject: str | None) -> str:
    reasons = [_from_focus(ranked), _from_votes(ranked, taste, subject)]
    return " ".join(filter(None, reasons)) or _without_a_match(ranked)


def next_step(ranked: Ranked, url: str | None, text: str, subject: str | None) -> str:
    """`subject` is what the item is about, if that is certain and new to the channel."""
    title = ranked.candidate.title
    if advisory := _ADVISORY.search(f"{title}\n{text}"):
        return f"Check whether {advisory[0]} affects anything that you run."
    if version := _VERSION.search(title):
        if _BREAKING.search(text):
            return f"Go through what {version[0]} breaks or deprecates before you upgrade."
        return f"Compare {version[0]} with the version that you run."
    if repository := _REPOSITORY.search(text):
        return f"Try {repository[1]} on a case of your own."
    work = f"your work on {quoted(ranked.topic)}" if ranked.topic else "your work"
    if _STUDY.search(text):
        on = f" on {quoted(subject)}" if subject else ""
        return f"Check whether its results{on} carry over to {work}."
    return _step_for_its_form(title, url or "") or _reading_step(ranked, subject, work)


def _step_for_its_form(title: str, url: str) -> str | None:
    if _THREAD.search(url):
        return "Read the replies: the feed has only the opening post."
    if _RECORDING.search(url):
        return "Play it if its description is promising: the feed has no transcript."
    if _BENCHMARK.search(title):
        return "Check that what it measures is like your own set-up before you rely on it."
    if _HOW_TO.search(title):
        return "Try its method on one small case of your own."
    return None


def _reading_step(ranked: Ranked, subject: str | None, work: str) -> str:
    if ranked.like:
        return "Read it beside the card that you saved, and note where they differ."
    if ranked.topic and ranked.kind == "relevant":
        what = f"its account of {quoted(subject)}" if subject else "it"
        return f"Read {what}, and note what that changes for {work}."
    if ranked.topic:
        return f"Skim it for an idea that {work} could borrow."
    return "Save it to get more like it, or ignore it to get fewer."


def _from_focus(ranked: Ranked) -> str:
    if not ranked.topic:
        matched = ranked.matched
        return f"It is outside your focus, but mentions {quoted(*matched)}." if matched else ""
    topic, item = quoted(ranked.topic), ranked.candidate
    wanted = set(terms(ranked.topic))
    others = [each for each in ranked.matched if not wanted.issuperset(terms(each))]
    also = f" It also mentions {quoted(*others)}." if others else ""
    if ranked.kind != "relevant":
        if ranked.topic in ranked.matched:
            return f"It touches on your topic {topic}.{also}"
        mentions = f", and mentions {quoted(*ranked.matched)}" if ranked.matched else ""
        return f"It borders on your topic {topic}{mentions}."
    if wanted and wanted.issubset(terms(item.title)):
        return f"Your topic {topic} is in its title.{also}"
    if item.vector is not None and wanted.isdisjoint(terms(f"{item.title} {item.text}")):
        return f"It is close in meaning to your topic {topic}, without using the words.{also}"
    return f"It is on your topic {topic}.{also}"


def _from_votes(ranked: Ranked, taste: Taste, subject: str | None) -> str:
    if ranked.like:
        return f"It is close to {quoted(ranked.like)}, which you saved."
    if ranked.kind == "distant" or ranked.topic:
        return ""
    saved = [set(terms(example.title)) for example in taste.examples if example.liked]
    if subject and any(title.issuperset(terms(subject)) for title in saved):
        return f"Like a card that you saved, it deals with {quoted(subject)}."
    return "Your saves lean towards items like this one." if saved else ""


def _without_a_match(ranked: Ranked) -> str:
    source = shorten(ranked.candidate.source, _QUOTED_CHARS)
    if ranked.basis in ("focus", "both"):
        return f"It is outside your focus, and shows what else {source} covers."
    if ranked.basis == "votes" and ranked.kind != "relevant":
        return f"Your votes do not point to it. It shows what else {source} covers."
    return f"You follow {source}, and the channel has not had this item."
