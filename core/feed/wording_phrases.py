"""What an item is about, in its own words.

With no grammar to go on, a stretch of words is its subject only if the title and the text agree on
it. Naming no subject is better than naming a wrong one.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from core.feed.wording_highlights import ADDRESS, is_boilerplate
from core.text.terms import STOP_WORDS, words

_BREAK = re.compile(r"[^\w\s'’+#./-]+|--+|[.'’/-](?!\w)|(?<!\w)['’/-]|\n")
_CONTRACTION = re.compile(r"n['’]t$|['’]\w+$")
# Words that join or decorate a phrase, and say nothing by themselves.
_PLAIN_WORDS = STOP_WORDS | frozenset(
    """after again against all already although always among another around away back based because
    before best better between both come comes different done down during each even ever every few
    find first get gets getting going good got great here however just keep know last let like
    likely looking lot made make makes making many may might much must need needs never new next now
    off often once one only other out over own paper per really said same say says see several show
    shows since some somehow something still take takes thing things think though thoughts three
    through today too toward towards two under until up use used uses using versus very via vs want
    way well whether within without yet""".split()  # noqa: SIM905
)
_MOST_WORDS, _MOST_CHARS = 4, 40


def subject_of(title: str, sentences: Iterable[str]) -> str | None:
    """A phrase of the title that the text comes back to, or writes as a name."""
    telling = (each for each in sentences if not is_boilerplate(each) and each != title)
    in_text = [part for each in telling for run in _runs(each) for part in _parts(run)]
    times = Counter(map(str.lower, in_text))
    in_title = {part.lower() for run in _runs(title) for part in _parts(run)}
    # The text's spelling counts, since headlines capitalise Any Old Word.
    spellings = Counter(part for part in in_text if part.lower() in in_title)

    def is_subject(phrase: str) -> bool:
        comes_back = times[phrase.lower()] > 1
        always_capitalised = phrase[0].isupper() and not spellings[phrase.lower()]
        return (comes_back and (" " in phrase or always_capitalised)) or _is_name(phrase)

    found = [each for each in spellings if is_subject(each) and _is_usable(each)]
    return max(found, key=lambda each: times[each.lower()] * len(each.split()) ** 2, default=None)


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
    capitalised = all(word != word.lower() for word in phrase.split())
    return capitalised and phrase[1:] != phrase[1:].lower()


def _is_usable(phrase: str) -> bool:
    own = words(phrase)
    # In a script without spaces, a whole clause would pass for one word.
    is_short = 2 < len(phrase) <= _MOST_CHARS and len(own) <= 2 * _MOST_WORDS
    return is_short and phrase[0].isalpha() and len(set(own)) == len(own)
