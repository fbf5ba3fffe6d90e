"""What one sentence talks about, and whether it asserts anything."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from core.evidence.contrast.vocabulary import FILLER, PROPERTIES, concept
from core.evidence.units import unit_named
from core.text.plain import one_line
from core.text.sentences import MAX_SENTENCE_CHARS
from core.text.terms import STOP_WORDS, words

_LOOK_BACK_CHARS = 60
_TOKEN = re.compile(r"[^\W_]+")
# With the label that opens a part of an abstract, such as "RESULTS".
_MARKUP = re.compile(r"[*`]+|https?://\S+|^(?:#+|[-+•]|[0-9]{1,2}[.)]|[A-Z]{7,}:?(?= [A-Z0-9])) ")
_OPENS = re.compile(r"(?:^|[:|.!?] |[\"“(])$")
_ENDS_IN_NUMBER = re.compile(r"[0-9][ -]?°?$")
_AFTER_NUMBER = re.compile(r"[0-9](?:[ -]°?|°)([^\W\d_][^\W_]*)")
_NOT_A_NAME = re.compile(r"(?:[^su]s|ing|ed|ly|tion|ment|ity|ance|ence)$")
# "Acme keeps logs" and "Acme's logs", but not "Audit logs are kept".
_FOLLOWS_A_NAME = re.compile(
    r"['’]s| [A-Z0-9]| (?:now|has|will|does|no longer|(?:is|was) an?)\b"
    r"| [a-z]{2,}[^s\W]s (?!are|were|have|will|may|can|must|now|do|[a-z]+ (?:after|for|in) [0-9])"
)
# What is proposed, asked, rumoured, supposed or only passing does not change what stands.
_UNSETTLED = re.compile(
    r"\?\W*$|^(?:if|suppose|imagine)\b|\b(?:could|might|would|whether|hypothetical\w*"
    r"|for example|for instance|may (?:soon|rise|fall|raise|increase|cut|drop|change)"
    r"|propos\w+|consider(?:s|ing)|exploring|mulling|evaluating|consult(?:ation|ing) on"
    r"|(?:tabled?|introduce)[sd]? (?:an? )?(?:\w+ ){0,2}bill|to vote on|manifesto|seek(?:s|ing) views"
    r"|^(?:the|this|an?) (?:bill|motion|draft|rfc)|(?:recommend|suggest)(?:s|ed)? \w+ing"
    r"|draft (?:bill|rule|law|guid\w+|regulation|standard)|aims? (?:to|for)"
    r"|(?:plans?|planning|intends?|expected|likely) to|predict(?:s|ed)|forecasts?|analysts \w+"
    r"|wants?|wish\w*|hop(?:es|ing)|urg(?:es?|ed|ing)|argu(?:es?|ed|ing)|petition\w*"
    r"|(?:calls|called|calling|asks?|asked|asking|pushing|lobbying) for(?! papers)"
    r"|rumou?r\w*|reportedly|allegedly|unconfirmed|speculat\w+|myth|falsely|wrongly|mistakenly"
    r"|denie[sd] (?:that|reports)|rejected (?:an?|the)"
    r"|temporar(?:y|ily) (?:offer|rais|cut|lower)\w*|limited time|during \w+ only|promotional)\b",
    re.IGNORECASE,
)


class Word(NamedTuple):
    term: str
    start: int
    end: int
    capital: bool
    opens: bool  # It would have a capital in any case.


@dataclass(frozen=True, eq=False)
class Statement:
    """Only its terms are read at once, since most sentences share too few to be read further."""

    text: str
    terms: frozenset[str]

    @cached_property
    def words(self) -> tuple[Word, ...]:
        """Those that carry meaning."""
        return tuple(word for match in _TOKEN.finditer(self.text) for word in _words(match))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(w.term for w in self.words if w.capital and _is_name(w, self.text))

    @cached_property
    def openers(self) -> frozenset[str]:
        """First words that may be names, unless seen in lower case."""
        return frozenset(w.term for w in self.words if w.opens and _may_be_name(w, self.text))

    @cached_property
    def common(self) -> frozenset[str]:
        """Those seen in lower case."""
        return frozenset(word.term for word in self.words if not word.capital)

    @cached_property
    def unsettled(self) -> bool:
        return bool(_UNSETTLED.search(self.text))

    def terms_in(self, start: int, end: int) -> frozenset[str]:
        return frozenset(word.term for word in self.words if start <= word.start < end)


@lru_cache(maxsize=8192)
def _read(written: str) -> Statement:
    text = _MARKUP.sub("", one_line(unicodedata.normalize("NFKC", written)))[:MAX_SENTENCE_CHARS]
    bare = _AFTER_NUMBER.sub(lambda match: "0" if unit_named(match[1]) else match[0], text)
    return Statement(text, frozenset(chain.from_iterable(map(_terms_of, _TOKEN.findall(bare)))))


def statement(text: str) -> Statement:
    return _read(text[:MAX_SENTENCE_CHARS])


def before(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    """The match of a pattern that ends in "$", among the few words before a place."""
    return pattern.search(text, max(at - _LOOK_BACK_CHARS, 0), at)


def _words(match: re.Match[str]) -> list[Word]:
    token = match[0]
    if not (found := _terms_of(token)):
        return []
    start, end = match.span()
    capital, lead = token != token.lower(), match.string[max(start - 3, 0) : start]
    if _ENDS_IN_NUMBER.search(lead) and unit_named(token):
        return []  # "GB" is no name, and no subject.
    opens = capital and bool(_OPENS.search(lead))
    return [Word(term, start, end, capital, opens) for term in found]


@lru_cache(maxsize=50_000)
def _terms_of(token: str) -> tuple[str, ...]:
    if token[0].isdigit() and token.isascii():
        return ()
    if token in ("US", "WHO", "IT"):
        return (token,)
    found = (concept(word) for word in words(token) if word not in STOP_WORDS)
    return tuple(term for term in found if term not in FILLER)


def _is_name(word: Word, text: str) -> bool:
    token = text[word.start : word.end]
    if not word.opens or not token[1:].islower():
        return True
    possible = _may_be_name(word, text) or token.endswith("ly")  # "Boardly costs" has no adverb.
    return possible and bool(_FOLLOWS_A_NAME.match(text, word.end))


def _may_be_name(word: Word, text: str) -> bool:
    return word.term not in PROPERTIES and not _NOT_A_NAME.search(text, word.start, word.end)
