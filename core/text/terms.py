"""Turning text into the terms that keyword matching compares."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse

import Stemmer

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # Their vowel signs are no letters to `re`.
_WORD = re.compile(rf"([{_UNSPACED}]+)|[{_INDIC}]+|[^\W_{_UNSPACED}]+")
_ASCII_GAPS = bytes(code if chr(code).isalnum() or code > 127 else 32 for code in range(256))
_PLAIN_LETTERS = {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\xad": ""}
_ACCENT = re.compile("[\u0300-\u036f]")
STOP_WORDS = frozenset(
    """a about also an and any are as at be been being but by can could did do does for from had
    has have he her his how i if in into is it its me more most my no not of on or our she should so
    such than that the their them then there these they this those to us was we were what when where
    which while who whom whose why will with would you your s t""".split()  # noqa: SIM905
)
_stemmers = threading.local()  # A stemmer must not be shared between threads.


def fold(text: str) -> str:
    """Lower case without accents, so that "Molière" and "MOLIERE" are equal."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    folded = unicodedata.normalize("NFC", bare)
    for letter, plain in _PLAIN_LETTERS.items():  # `translate` is slow outside ASCII.
        folded = folded.replace(letter, plain)
    return folded


def words(text: str) -> list[str]:
    """Folded words. Scripts that are written without spaces give pairs of characters."""
    # Cutting at ASCII's punctuation first is several times faster than the pattern alone.
    spaced = fold(text).encode(errors="replace").translate(_ASCII_GAPS).decode()
    if spaced.isascii():
        return spaced.split()
    found: list[str] = []
    for part in spaced.split():
        found += (part,) if part.isascii() else _words_of_any_script(part)
    return found


def _words_of_any_script(text: str) -> Iterator[str]:
    for match in _WORD.finditer(text):
        word = match[0]
        if match[1] and len(word) > 2:
            yield from (word[at : at + 2] for at in range(len(word) - 1))
        else:
            yield word


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    return str(_stemmers.english.stemWord(word))


def terms(text: str) -> list[str]:
    return list(map(stem, filterfalse(STOP_WORDS.__contains__, words(text))))
