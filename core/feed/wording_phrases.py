"""What an item is about, in its own words.

With no grammar to go on, a stretch of words counts as a phrase only if the item gives a sign of
it: it stands alone in the title, it comes back, or it is written as a name.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from core.feed.wording_highlights import ADDRESS, is_boilerplate
from core.text.terms import STOP_WORDS, terms, words

_BREAK = re.compile(r"[^\w\s'’+#./-]+|--+|[.'’/-](?!\w)|(?<!\w)['’/-]|\n")
_CONTRACTION = re.compile(r"n['’]t$|['’]\w+$")
# Words that join or decorate a phrase, and say nothing by themselves.
_PLAIN_WORDS = STOP_WORDS | frozenset(
    """after again against all already although always among another around away back based because
    before best better between both come comes different done down during each even ever every few
    find first get gets getting going good got great here however just keep know last let like
    likely looking lot made make makes making many may might much must need needs never new next now
    off often once one only other out over own paper per really said same say says see several show
    shows since some something still take takes thing things think though thoughts three through
    today too toward towards two under until up use used uses using versus very via vs want way well
    whether within without yet""".split()  # noqa: SIM905
)
_MOST_WORDS, _MOST_CHARS = 4, 40
_MOST_PHRASES = 5


def key_phrases(title: str, sentences: Iterable[str]) -> list[str]:
    """The most telling first. None repeats a word of another, or is simply the title."""
    in_title = list(_runs(title))
    in_text = [run for each in sentences if not is_boilerplate(each) for run in _runs(each)]
    times = Counter(part.lower() for run in in_title + in_text for part in _parts(run))
    titled = set(terms(title))
    phrases = [" ".join(run) for run in in_title if len(run) <= _MOST_WORDS]
    phrases += [
        part
        for run in in_title + in_text
        for part in _parts(run)
        if (" " in part and times[part.lower()] > 1) or _is_name(part)
    ]

    def telling(phrase: str) -> float:
        own = terms(phrase)
        weight = times[phrase.lower()] ** 0.5 * min(len(phrase.split()), 3) ** 0.8
        return float(weight * (2 if titled.issuperset(own) else 1))

    usable = [each for each in dict.fromkeys(phrases) if _is_usable(each, title)]
    return _without_overlap(sorted(usable, key=telling, reverse=True))[:_MOST_PHRASES]


def _runs(text: str) -> Iterator[list[str]]:
    """The stretches between punctuation and plain words."""
    for clause in _BREAK.split(ADDRESS.sub("\n", text)):
        run: list[str] = []
        for word in clause.split():
            if _CONTRACTION.sub("", word.lower()) not in _PLAIN_WORDS:
                run.append(word)
            elif run:
                yield run
                run = []
        if run:
            yield run


def _parts(run: Sequence[str]) -> Iterator[str]:
    for start in range(len(run)):
        for end in range(start + 1, min(start + _MOST_WORDS, len(run)) + 1):
            yield " ".join(run[start:end])


def _is_name(phrase: str) -> bool:
    """A capital at the very start proves nothing: a sentence may begin there."""
    return phrase[1:] != phrase[1:].lower() and not any(map(str.islower, phrase.split()))


def _is_usable(phrase: str, title: str) -> bool:
    has_a_word = any(not term.isdigit() for term in terms(phrase))
    return has_a_word and 2 < len(phrase) <= _MOST_CHARS and words(phrase) != words(title)


def _without_overlap(phrases: Iterable[str]) -> list[str]:
    kept: list[str] = []
    covered: set[str] = set()
    for phrase in phrases:
        if covered.isdisjoint(own := terms(phrase)):
            kept.append(phrase)
            covered.update(own)
    return kept
