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
    shows since some somehow something still take takes thing things think though thoughts three
    through today too toward towards two under until up use used uses using versus very via vs want
    way well whether within without yet""".split()  # noqa: SIM905
)
_MOST_WORDS, _MOST_CHARS = 4, 40
_MOST_PHRASES = 5


def key_phrases(title: str, sentences: Iterable[str]) -> list[str]:
    """The most telling first. None repeats a word of another, or is simply the title."""
    in_title = list(_runs(title))
    in_text = [run for each in sentences if not is_boilerplate(each) for run in _runs(each)]
    parts = [part for run in in_title + in_text for part in _parts(run)]
    times = Counter(map(str.lower, parts))
    whole = (" ".join(run) for run in in_title if len(run) <= _MOST_WORDS)
    phrases = [each for each in whole if " " in each or times[each.lower()] > 1]
    phrases += [part for part in parts if " " in part and times[part.lower()] > 1]
    # Headlines capitalise Any Old Word, so there only a word like "iPad" or "CSS" is a name.
    names = [part for run in in_text for part in _parts(run) if _is_name(part)]
    names += [word for run in in_title for word in run if _is_name(word)]
    titled, named = set(terms(title)), set(names)

    def telling(phrase: str) -> float:
        length = min(sum(word[0].isalpha() for word in phrase.split()), 3)
        signs = titled.issuperset(terms(phrase)) + 0.5 * (phrase in named)
        return float(times[phrase.lower()] ** 0.5 * length**0.8 * (1 + signs))

    usable = [each for each in dict.fromkeys(phrases + names) if _is_usable(each, title)]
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
    capitalised = all(word != word.lower() for word in phrase.split())
    return capitalised and phrase[1:] != phrase[1:].lower()


def _is_usable(phrase: str, title: str) -> bool:
    own = words(phrase)
    # In a script without spaces, a whole clause would pass for one word.
    is_short = len(phrase) <= _MOST_CHARS and len(own) <= 2 * _MOST_WORDS
    has_a_word = len(phrase) > 2 and any(not term.isdigit() for term in terms(phrase))
    return is_short and has_a_word and len(set(own)) == len(own) and own != words(title)


def _without_overlap(phrases: Iterable[str]) -> list[str]:
    kept: list[str] = []
    covered: set[str] = set()
    for phrase in phrases:
        if covered.isdisjoint(own := terms(phrase)):
            kept.append(phrase)
            covered.update(own)
    return kept
