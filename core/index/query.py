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
_IDENTIFIER_PART_WEIGHT = 0.5
_FAINT_WEIGHT = 0.2
# Words that make a question and are rare in the answer, and other languages' stop words, which
# look rare in a library that is mostly English.
_FAINT_TERMS = frozenset(
    keywords(
        """many much often say says tell explain mention according please
        le la les un une des du de est sont il elle ils que qui quoi quel quelle quand combien et
        der das dem den ein eine ist sind haben wie wer wann wo warum welche viel und von zu im
        el los las una es cual cuando donde quien como cuanto en del por para
        什么 多少 哪里 怎么 如何 什麼 哪裡 是多少 是什么 ですか 얼마 무엇"""
    )
)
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
    return Query(
        text=text,
        terms=dict(list(_weighted(topic).items())[:_MOST_TERMS]),
        phrases=tuple(phrase for phrase in _QUOTED.findall(text) if words(phrase))[:_MOST_PHRASES],
        wants_summary=bool(requests),
    )


def _weighted(text: str) -> dict[str, float]:
    """ERR_CONN_RESET counts for more than a word, and "err", "conn" and "reset" for less."""
    weights = dict.fromkeys(keywords(text), 1.0)
    weights |= dict.fromkeys(weights.keys() & _FAINT_TERMS, _FAINT_WEIGHT)
    for token in text.split():
        if whole := list(identifiers(token)):
            weights |= dict.fromkeys(keywords(token), _IDENTIFIER_PART_WEIGHT)
            weights |= dict.fromkeys(weights.keys() & whole, _IDENTIFIER_WEIGHT)
    return weights


def holds_phrase(text: str, phrase: str) -> bool:
    """Whatever the case, accents and punctuation."""
    return f" {' '.join(words(phrase))} " in f" {' '.join(words(text))} "
