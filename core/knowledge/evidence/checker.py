"""What code can tell of a text by its words: whether it invents an address, a figure or a quote.

That cannot show that a text follows from its source. `writing.check` has a model judge that.
"""

import re
from collections.abc import Sequence
from typing import Literal

from core.base.text.plain import one_line
from core.base.text.sentences import Sentence, sentences
from core.base.text.terms import fold, terms, words
from core.knowledge.evidence.comparison import figures, unstated_figures
from core.knowledge.evidence.figures import Amount

# Noticing a "not", which the comparison of terms leaves out.

NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|none|nicht|kein\w*|pas)\b|n['’]t\b", re.I
)
# Not the "No:" that opens an answer, nor the bound in "no more than".
_DENIAL = re.compile(
    r"\b(?:not|never|no(?= )|cannot|\w+n['’]t)\b(?! (?:more|less|fewer|longer|later|only)\b)", re.I
)


def reverses(text: str, quote: str) -> bool:
    """Whether the two say the same, in the same order, except that one of them denies it."""
    (own, denials), (theirs, their_denials) = _DENIAL.subn("", text), _DENIAL.subn("", quote)
    plain = not any(map(NEGATION.search, (own, theirs)))
    return plain and denials + their_denials == 1 and terms(own) == terms(theirs)


Fault = Literal["uncited", "address", "figure", "quote", "name", "reversed", "off_topic"]

# The share of a sentence's terms that must come from what it cites.
_LEAST_SHARED = 0.3
_MARKER = re.compile(r" ?[\[【［]([ ,]{0,12}\d[\d ,;–-]{0,200})[\]】］]")
# A bare name with a dot counts too: chat apps make links of hosts, and a file name is as easily
# made up. But neither ends as the setting "pool.max_size" does. Every repeat before the path has a
# bound, which keeps the search linear.
_ADDRESS = re.compile(
    r"[a-z][a-z0-9+]{1,15}://[^\s<>\"“”]+"
    r"|(?<![^\W_])(?!(?:[a-z0-9_]{1,63}\.){1,12}[a-z]{1,63}_[a-z](?![\w-]{0,200}[.@]\w))"
    r"(?:[^\W_][\w.+-]{0,63}@)?(?:[^\W_][\w-]{0,200}\.){1,12}[a-z]{2,63}(?![0-9a-zÀ-ž])"
    r"(?:[/?#:][^\s<>\"“”]*)?",
    re.IGNORECASE,
)
_HOST_AND_PATH = re.compile(r"(?:https?://)?(?:www\.)?([^/?#:]*)(.*)", re.IGNORECASE)
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060-\u2064]")
# After a digit, a straight mark means inches.
_QUOTED = re.compile(
    r'(?<![0-9])"([^"]+)"|„([^“”]+)[“”]|“([^”]+)”|«([^»]+)»|「([^」]+)」|`([^`]+)`'
    r"|(?<!\w)['‘]((?:[^'‘’]|(?<=\w)['’](?=\w))+)['’](?!\w)"
)
_COMMAND = re.compile("`([^`]+)`")
_COMMAND_OR_MARKER = re.compile(f"{_COMMAND.pattern}|{_MARKER.pattern}")
_NAME = re.compile(r"(?<=[\w,] )[^\W\d_]{3,}\b")
_NAME_CHARS = 4  # Enough to tell names apart, and to let "Germany" stand for "German".
_NAME_WITH_DIGIT = re.compile(r"(?<![\w.,])(?:[^\W\d]+[ -]\d[ -]|\d)[^\W\d]+\b")
_ELLIPSIS = re.compile(r"…|\.\.\.")
_NOT_A_WORD = re.compile(r"[\W_]+")


def invention(text: str, known: str) -> Fault | None:
    """Whether `text` has an address, a figure or a quote that `known` does not."""
    if unstated_addresses(text, known):
        return "address"
    if unstated_figures(text, known):
        return "figure"
    return "quote" if unstated_quotes(text, known) else None


def unstated_addresses(text: str, known: str) -> list[str]:
    own = _addresses(text)
    stated = _addresses(known) if own else set()
    return sorted(map("".join, own - stated - {(host, "") for host, _ in stated}))


def unstated_quotes(text: str, known: str) -> list[str]:
    """Words may differ in case and punctuation. In a command, every sign counts."""
    commands = [each for each in _COMMAND.findall(text) if one_line(each) not in one_line(known)]
    phrases = (each for quote in _QUOTED.findall(text) for each in _ELLIPSIS.split("".join(quote)))
    return commands or [each for each in phrases if _bare(each) not in _bare(known)]


def without_marks(text: str) -> tuple[str, list[int]]:
    """The text on one line, and the numbers that the model put into it as "[1]"."""
    text = one_line(text)
    # In a command, "[0]" is part of the command.
    bare = _COMMAND_OR_MARKER.sub(lambda found: found[0] if found[1] else "", text)
    marks = " ".join(_MARKER.findall(_COMMAND.sub("", text)))
    return one_line(bare), [int(n) for n in re.findall(r"\d+", marks)]


def without_names(text: str, known: str) -> str:
    """Without such as "tier 2 support" or "5xx", where `known` has just that and it has no unit."""

    def blanked(found: re.Match[str]) -> str:
        bare = all(isinstance(f, Amount) and not f.unit and f.value < 10 for f in figures(found[0]))
        stated = re.search(rf"(?<![\w.,]){re.escape(found[0])}\b", known, re.IGNORECASE)
        return "…" if bare and stated else found[0]

    return _NAME_WITH_DIGIT.sub(blanked, text)


def has_mark(text: str) -> bool:
    return bool(_MARKER.search(_COMMAND.sub("", text)))


def word_fault(text: str, cited: Sequence[Sentence], context: str, question: str) -> Fault | None:
    """The strict rules, for when no model judges. They cut much that is faithful.

    The `question` lends its names, but not its figures, which may be the very thing in doubt.
    """
    known = f"{stated_in(cited)}\n{context}"
    # A bare "No." has no subject of its own, and stands or falls with its reason.
    telling = [each for each in sentences(text) if len(each) > len("Nein.")] or [text]
    faults = (invention(each, known) or _stray(each, cited, known, question) for each in telling)
    return next(filter(None, faults), None)


def shared_terms(text: str, other: str) -> float:
    """The share of the terms of `text` that `other` has too.

    A figure's own words do not count against it: "six months" may stand for "180 days".
    """
    own, theirs = set(terms(text)), set(terms(other))
    respelled = set(terms(" ".join(figure.text for figure in figures(text)))) - theirs
    own = own - respelled or own
    return len(own & theirs) / len(own) if own else 0.0


def stated_in(cited: Sequence[Sentence]) -> str:
    # A place such as "page 12" is left out, or it would vouch for "12 servers".
    excerpts = dict.fromkeys(sentence.excerpt for sentence in cited)
    names = [name for each in excerpts for name in (each.title, each.source, each.url or "")]
    return "\n".join([*(one_line(sentence.text) for sentence in cited), *names])


def _stray(sentence: str, cited: Sequence[Sentence], known: str, question: str) -> Fault | None:
    if not cited:
        return "uncited"
    if all(reverses(sentence, each.text) for each in cited):
        return "reversed"
    in_place = " ".join([known, *(each.excerpt.where for each in cited)])
    anchored = figures(sentence) or any(shared_terms(sentence, each.text) for each in cited)
    if not anchored or shared_terms(sentence, in_place) < _LEAST_SHARED:
        return "off_topic"
    # The sentence beside the cited one may be what says who "she" is.
    around = " ".join([in_place, question, *{each.excerpt.text for each in cited}])
    beginnings = {word[:_NAME_CHARS] for word in words(around)}
    dates = " ".join(figure.text for figure in figures(sentence))
    names = [name for name in _NAME.findall(sentence) if name[1:].islower() and name[0].isupper()]
    if any(fold(name)[:_NAME_CHARS] not in beginnings for name in names if name not in dates):
        return "name"
    return None


def _addresses(text: str) -> set[tuple[str, str]]:
    """Hosts in lower case, each with its path. Another case in a path is another page."""
    found = (each.rstrip(".,;:!?)]}'’/`*_") for each in _ADDRESS.findall(_INVISIBLE.sub("", text)))
    return {(parts[1].lower(), parts[2]) for parts in map(_HOST_AND_PATH.match, found) if parts}


def _bare(text: str) -> str:
    return _NOT_A_WORD.sub("", fold(text))
