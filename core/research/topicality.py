"""With no model to read them, whether a page and its sentences are about the question at all."""

import math
from collections.abc import Sequence

from core.evidence.sources import Evidence, Excerpt, Sentence
from core.research.passages import best_sentence
from core.research.queries import NAME
from core.text.terms import terms

# Questions are full of these, and any text has a few.
_ANY_SUBJECT = frozenset(
    terms(
        """all best better both case enough good just like make many much need new one only other
        really same some thing use very way well work worth two three four five six seven eight
        nine ten hundred thousand million billion cause effect high increase low reduce risk"""
    )
)
_SHARE_IN_A_PAGE = 0.3
_LEAST_IN_A_PAGE, _ENOUGH_IN_A_PAGE = 2, 4
_LEAST_IN_A_QUOTE = 2


def quote_on_topic(
    page: Sequence[Excerpt], topics: Sequence[str], searched_for: str
) -> Sentence | None:
    """The best sentence among one page's passages, if both are about any of the `topics`."""
    sentences = Evidence.of(*page).sentences
    title, asked = _telling(page[0].title.partition("(")[0]), set(terms(searched_for))
    if title and title <= asked:  # It is the very page that was asked for by name.
        return best_sentence(sentences, searched_for)
    has = title.union(*(terms(each.text) for each in page))
    for topic in topics:
        wanted = _telling(topic)
        if wanted and len(wanted & has) >= _needed(len(wanted)):
            # A sentence need not repeat what its page's title has said.
            least = min(_LEAST_IN_A_QUOTE - bool(wanted & title), len(wanted))
            close = [s for s in sentences if len(wanted.intersection(terms(s.text))) >= least]
            if best := best_sentence(close, topic):
                return best
    return best_sentence([each for each in sentences if _opens_with(asked, each)], searched_for)


def _opens_with(asked: set[str], sentence: Sentence) -> bool:
    """Whether its subject is a name that was searched for. To mention one is not enough."""
    name = NAME.match(sentence.text)
    own = set(terms(name[0])) if name else set()
    return len(own) > 1 and own <= asked


def _telling(text: str) -> set[str]:
    every = set(terms(text))
    return every - _ANY_SUBJECT or every


def _needed(wanted: int) -> int:
    share = max(_LEAST_IN_A_PAGE, math.ceil(_SHARE_IN_A_PAGE * wanted))
    return min(share, _ENOUGH_IN_A_PAGE, wanted)
