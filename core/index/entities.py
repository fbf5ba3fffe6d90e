"""The names in a text, found by their capitals and their shape, with no model."""

import re
from collections.abc import Iterator, Sequence

from core.text.terms import STOP_WORDS, fold

_LONGEST_NAME_WORDS = 8
_MOST_PLAIN_WORDS = 2  # as in "Odisha cyclone" or "Falcon billing service"
_LONGEST_KEY_CHARS = 120
_WORD = re.compile(r"[^\W_]+")
_CAPITALISED = r"[A-ZÀ-ÖØ-ÞĀ-ŽΑ-ΩА-Я][^\W_]*"
_NAME = re.compile(rf"\b{_CAPITALISED}(?:[ _-](?:{_CAPITALISED}|\d+\b))*")
_SERVICE_NAME = re.compile(r"\b[a-z][a-z0-9]*(?:_[a-z0-9]+)+\b")
_QUALIFIER = re.compile(r"\s*\([^()]*\)$|^\d+(?:\.\d+)*[.)]\s+")


def key_of(name: str) -> str:
    """One spelling for "The Hague", "the hague" and "HAGUE"."""
    words = _WORD.findall(fold(name))
    while words and words[0] in STOP_WORDS:
        del words[0]
    return " ".join(words)[:_LONGEST_KEY_CHARS]


def subject_of(title: str) -> str:
    """The entity that a title or heading is about: "Falcon (project)" is about "falcon"."""
    key = key_of(_QUALIFIER.sub("", title))
    return key if _is_name(key) else ""


def entities(text: str) -> set[str]:
    keys = map(key_of, (*_NAME.findall(text), *_SERVICE_NAME.findall(text)))
    return set(filter(_is_name, keys))


def possible_subjects(text: str, *, any_case: bool = False) -> dict[str, tuple[int, int]]:
    """Every run of words that might be some passage's subject, with its offsets.

    Where a name ends cannot be told from "Battle of Guam in July". The known subjects decide.
    """
    return {key: span for key, span in _runs(text, any_case) if _is_name(key)}


def _runs(text: str, any_case: bool) -> Iterator[tuple[str, tuple[int, int]]]:
    words = list(_WORD.finditer(text))
    for first, word in enumerate(words):
        if (any_case or not word[0].islower()) and fold(word[0]) not in STOP_WORDS:
            run = words[first : first + _LONGEST_NAME_WORDS]
            yield from _beginnings(run, len(run) if any_case else _MOST_PLAIN_WORDS)


def _beginnings(
    run: Sequence[re.Match[str]], plain_words: int
) -> Iterator[tuple[str, tuple[int, int]]]:
    key = ""
    for word in run:
        key = f"{key} {fold(word[0])}".lstrip()
        if word[0] not in STOP_WORDS:
            yield key, (run[0].start(), word.end())
            plain_words -= word[0].islower()
            if not plain_words:
                return


def _is_name(key: str) -> bool:
    return len(key) > 2 and not key.isdigit()
