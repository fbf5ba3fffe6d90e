"""What a query asks for, beyond its words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from core.index.keywords import identifiers, keywords
from core.text.plain import one_line
from core.text.terms import words

MAX_QUERY_CHARS = 2000
_MOST_TERMS = 100
_MOST_PHRASES = 3
_IDENTIFIER_WEIGHT = 1.5
_QUOTED = re.compile(r'["“„«「`]([^"“”„«»「」`]+)["”“»」`]')
_ASKS_FOR_SUMMARY = re.compile(
    r"\b(?:summari[sz]e|sum up|tl;?dr"
    r"|(?:(?:give|show) (?:me|us) )?(?:an? )?(?:summary|overview|gist|outline) of"
    r"|(?:main|key) (?:points|takeaways|findings))\b"
    r"|^summary\W*$|^what(?:'s| is| are)(?=.* about\W*$)",
    re.IGNORECASE,
)
_ANY_DOCUMENT = re.compile(
    r"\b(?:this|that|the|these|my|our) (?:documents?|docs?|files?|pdf)\b|\bplease\b", re.IGNORECASE
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    text: str
    terms: Mapping[str, float]  # with how much each counts
    phrases: tuple[str, ...]  # What stood in quotation marks.
    wants_summary: bool


def analyse(written: str) -> Query:
    text = one_line(written)[:MAX_QUERY_CHARS]
    topic, requests = _ASKS_FOR_SUMMARY.subn("", text)
    if requests:
        text = topic = _ANY_DOCUMENT.sub("", topic).strip()
    terms = dict.fromkeys(identifiers(topic), _IDENTIFIER_WEIGHT)
    for term in keywords(topic):
        terms.setdefault(term, 1)
    return Query(
        text=text,
        terms=dict(list(terms.items())[:_MOST_TERMS]),
        phrases=tuple(phrase for phrase in _QUOTED.findall(text) if words(phrase))[:_MOST_PHRASES],
        wants_summary=bool(requests),
    )


def holds_phrase(text: str, phrase: str) -> bool:
    """Whatever the case, accents and punctuation."""
    return f" {' '.join(words(phrase))} " in f" {' '.join(words(text))} "
