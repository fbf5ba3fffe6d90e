"""Steps with no model: one for each reading, with a gap to fill in one of its own sentences."""

import re
from collections import Counter
from collections.abc import Sequence

from core.learning.desk import Wanted
from core.learning.material import Material
from core.learning.records import Lesson
from core.text.plain import one_line
from core.text.terms import terms

_FIRST = frozenset(terms("introduction intro overview basics beginner started fundamentals primer"))
_LAST = frozenset(terms("advanced internals tuning troubleshooting production scaling pitfalls"))
_WORD = re.compile(r"(?<![\w'’.,/-])(?:\d+(?:[.,]\d+)*|[^\W\d]\w{3,24})(?![\w'’/-]|[.,]\w)")


def plain_lessons(wanted: Wanted, found: Sequence[Material], most: int) -> list[Lesson]:
    """The first `most` readings, with introductions before the rest and advanced ones after."""
    having = Counter(term for each in found for term in set(terms(each.text)))
    return [_lesson(wanted, each, having) for each in sorted(found[:most], key=_stage)]


def _stage(material: Material) -> int:
    title = terms(material.reading.title)
    return bool(_LAST.intersection(title)) - bool(_FIRST.intersection(title))


def _lesson(wanted: Wanted, material: Material, having: Counter[str]) -> Lesson:
    title = material.reading.title
    opening, *rest = map(one_line, material.sentences)
    gap = _with_gap(rest, f"{wanted.topic} {title} {opening}", having)
    return Lesson(
        title=title,
        goal=f"Be able to explain: “{opening}”",
        readings=(material.reading,),
        question=f"What fills the gap? “{gap}”" if gap else "Which example would show this?",
    )


def _with_gap(sentences: Sequence[str], shown: str, having: Counter[str]) -> str | None:
    """Hides a figure, or else the word that the fewest readings have. Never one that is `shown`."""
    given_away = set(terms(shown))
    candidates = [
        ((word[0].isdigit(), -max(having[term] for term in own), len(word)), sentence, word)
        for sentence in sentences
        for word in _WORD.findall(sentence)
        if (own := set(terms(word))) - given_away and sentence.count(word) == 1
        if not word.endswith("ly")
    ]
    if not candidates:
        return None
    _, sentence, word = max(candidates)
    return sentence.replace(word, "[…]")
