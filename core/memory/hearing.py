"""The preferences and facts in a person's own words to the bot, found with no model."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from core.errors import Problem
from core.text.plain import one_line, shorten
from core.text.sentences import sentences

LANGUAGES = """Arabic Bengali Bulgarian Catalan Chinese Croatian Czech Danish Dutch English Finnish
French German Greek Hebrew Hindi Hungarian Indonesian Italian Japanese Korean Malay Norwegian
Persian Polish Portuguese Romanian Russian Serbian Slovak Spanish Swahili Swedish Tamil Thai Turkish
Ukrainian Urdu Vietnamese""".split()  # noqa: SIM905

_VALUES = {
    "language": {name.lower(): name for name in LANGUAGES},
    "length": {
        **dict.fromkeys(("short", "shorter", "brief", "briefly", "concise", "terse"), "short"),
        **dict.fromkeys(("medium",), "medium"),
        **dict.fromkeys(("long", "longer", "detailed", "thorough"), "long"),
    },
    "level": {
        **dict.fromkeys(("beginner", "novice", "newbie"), "beginner"),
        **dict.fromkeys(("intermediate",), "intermediate"),
        **dict.fromkeys(("expert", "advanced"), "expert"),
    },
}
_LONGEST_SENTENCE_CHARS = 300
_REPLIES = "(?:answers?|repl(?:y|ies)|responses?)"
_WISH = "i(?: always| really| now)? (?:prefer|like|want)|i(?:'d| would) (?:prefer|like)"
_LASTING = re.compile(r",? ?\b(?:always|from now on|in (?:the )?future)\b,?", re.I)
_POLITE = re.compile(r",? ?\b(?:please|actually|now)\b,?", re.I)
_LENGTH = f"(?P<length>{'|'.join(_VALUES['length'])})"
_LANGUAGE = f"(?P<language>{'|'.join(_VALUES['language'])})"
_STATED = [
    re.compile(pattern, re.I)
    for pattern in (
        f"(?:{_WISH}) {_LENGTH} {_REPLIES}(?: in {_LANGUAGE})?",
        f"(?:(?:{_WISH})|keep) (?:my |your |the )?{_REPLIES} (?:to be )?{_LENGTH}",
        f"(?:(?:{_WISH}) (?:my |your )?{_REPLIES} in|i prefer|my language is) {_LANGUAGE}",
        f"i(?: am|'m) (?:an? )?(?:complete |total )?(?P<level>{'|'.join(_VALUES['level'])})",
        r"my time ?zone is (?P<zone>[\w/+ -]+)",
        r"i(?: am|'m) (?:in|on) (?:the )?(?P<zone>[\w/+ -]+?) time(?: ?zone)?",
        r"i(?: am|'m) in (?P<zone>\w+/[\w/-]+)",
    )
]
# "Answer in German" is meant for this once, unless it says otherwise.
_ORDERED = [
    re.compile(pattern, re.I)
    for pattern in (
        f"(?:answer|reply|respond|write|speak)(?: to)?(?: me)? (?:in )?{_LANGUAGE}",
        f"(?:answer|reply|be|keep it|give me) {_LENGTH}(?: {_REPLIES})?",
    )
]
_OF_THE_TEAM = re.compile(r"(?:(?:actually|correction|fyi|from now on)[,:]? )?(?:we|our) ", re.I)
# A question, a wish, a guess, or words that mean nothing outside their thread.
_NO_FACT = re.compile(
    r"\?|\b(?:needs?|wants?|should|could|would|might|may|must|maybe|wonder(?:ing)?|think|looking"
    r"|trying|please|you|your|this|that|these|those|it|them|how|what|which|whether|why|if)\b",
    re.I,
)
# Whoever says "Our build is broken" wants help, and it will not be true for long.
_TROUBLE = re.compile(
    r"\b(?:broken?|stuck|(?:is|are|went) (?:\w+ )?(?:down|slow)|fail(?:s|ed|ing)|crash(?:es|ed|ing)"
    r"|ha(?:ve|s|ving) (?:an? |some )?(?:problems?|issues?|trouble|questions?|bugs?)"
    r"|(?:get|getting|got|see|seeing) (?:an? )?(?:\w+ )?errors?"
    r"|can(?:not|['’]t)|(?:not|\w+n['’]t) (?:work|working|know|sure))\b",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Heard:
    preferences: dict[str, dict[str, str]] = field(default_factory=dict)  # by the sentence
    facts: list[str] = field(default_factory=list)
    nothing_else: bool = False


def hear(text: str, zone_named: Callable[[str], str]) -> Heard:
    said = [one_line(sentence) for sentence in sentences(text)]
    short = [sentence for sentence in said if len(sentence) <= _LONGEST_SENTENCE_CHARS]
    wishes = {each: values for each in short if (values := _preferences_in(each, zone_named))}
    facts = [each for each in short if _is_fact(each)]
    return Heard(wishes, facts, bool(said) and {*wishes, *facts} == set(said))


def value_of(name: str, written: str, zone_named: Callable[[str], str]) -> str:
    if name == "zone":
        return zone_named(written)
    if value := _VALUES[name].get(written.lower()):
        return value
    known = ", ".join(dict.fromkeys(_VALUES[name].values()))
    cause = f"“{shorten(written, 40)}” is not a {name} that I know."
    raise Problem("bad_usage", cause, f"Choose from: {known}.")


def _preferences_in(sentence: str, zone_named: Callable[[str], str]) -> dict[str, str]:
    bare, lasting = _LASTING.subn("", sentence.replace("’", "'").rstrip(".! "))
    patterns = [*_STATED, *_ORDERED] if lasting else _STATED
    values: dict[str, str] = {}
    for clause in _POLITE.sub("", bare).split(" and "):
        found = next(filter(None, (each.fullmatch(clause.strip()) for each in patterns)), None)
        if not found:
            return {}
        with suppress(Problem):  # "I am in good time" names no zone.
            stated = {name: value for name, value in found.groupdict().items() if value}
            values |= {name: value_of(name, value, zone_named) for name, value in stated.items()}
    return values


def _is_fact(sentence: str) -> bool:
    claim = re.split(r"\bbecause\b", sentence, maxsplit=1)[0]  # A reason may be worded freely.
    of_the_team = _OF_THE_TEAM.match(claim) and len(claim.split()) > 2
    asks = "?" in sentence or _NO_FACT.search(claim) or _TROUBLE.search(claim)
    return bool(of_the_team) and not asks
