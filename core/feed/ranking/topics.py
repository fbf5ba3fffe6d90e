"""Reading a focus: the topics that it lists, and those that it rules out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from core.text.plain import one_line
from core.text.terms import terms

MOST_TOPICS = 40
_CLAUSE_END = re.compile(r"[;\n；。•]|[.!?](?:\s|$)")
_LIST_SEPARATOR = re.compile(r"[,，、()]|:\s|\s(?:and|or|&|/|as well as)\s", re.IGNORECASE)
_RULING_OUT = re.compile(
    r"(?:^|[,(]|\sbut\s|\s(?=except|excluding))\s*(?:(?:we|i)(?:\s(?:are|am)|['’](?:re|m))?\s)?"
    r"(?:not|no(?!\s(?:code|sql)\b)|nothing|except|excluding|(?:do not|don['’]t)\s(?:want|care))\s",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(
    r"^(?:(?:[-*]|and|or|also|especially|mostly|mainly|anything|everything|about|for|on|in"
    r"|such as|like|including|interested in|related to|news (?:about|on))\s+"
    r"|(?:we|i|our team|my team)(?:\s(?:are|am|is)|['’](?:re|m))?\s(?:also\s)?"
    r"(?:(?:work|focus|care|build|make|develop|run|use|follow|stud(?:y|ies)|research)(?:s|ing)?\s)?"
    r"(?:an?\s)?)+",
    re.IGNORECASE,
)
_EDGE_PUNCTUATION = " \"'“”‘’,:;!?"


@dataclass(frozen=True, slots=True)
class Topics:
    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]


@lru_cache(maxsize=64)
def topics_of(focus: str) -> Topics:
    wanted: list[str] = []
    unwanted: list[str] = []
    for clause in _CLAUSE_END.split(focus):
        asked, *ruled_out = _RULING_OUT.split(one_line(clause))
        wanted += _listed(asked)
        unwanted += _listed(", ".join(ruled_out))
    if not wanted and not unwanted and focus.strip():
        wanted = [one_line(focus)]
    return Topics(
        tuple(dict.fromkeys(wanted))[:MOST_TOPICS], tuple(dict.fromkeys(unwanted))[:MOST_TOPICS]
    )


def phrases_used(topic: str, item_uses: Callable[[str], bool]) -> list[str]:
    """The longest stretches of the topic that the item uses."""
    runs: list[list[str]] = [[]]
    for word in topic.split():
        if runs[-1] and item_uses(" ".join([*runs[-1], word])):
            runs[-1].append(word)
        else:
            runs.append([word] if item_uses(word) else [])
    for run in runs:
        while run and not terms(run[-1]):
            run.pop()
    return [" ".join(run).strip(_EDGE_PUNCTUATION) for run in runs if run]


def _listed(clause: str) -> list[str]:
    parts = (part.strip(_EDGE_PUNCTUATION) for part in _LIST_SEPARATOR.split(clause))
    return [topic for part in parts if terms(topic := _PREAMBLE.sub("", part))]
