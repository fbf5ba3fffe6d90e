"""Finding the few new sentences that are on a watch's subject, without comparing every pair."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from core.evidence.sources import Sentence
from core.text.terms import terms

_LEAST_TERMS = 2
_LEAST_SHARE = 0.4  # Of the weight of our sentence's terms.

Terms = frozenset[str]


class Matcher:
    """A term that many watches use, such as "days", says little about which one is meant."""

    def __init__(self, held: Mapping[int, Sequence[Sentence]]) -> None:
        self._held = {key: {_wording(each.text) for each in own} for key, own in held.items()}
        users = Counter(term for own in self._held.values() for term in set().union(*own))
        self._weights = {term: math.log1p(len(held) / n) for term, n in users.items()}

    def near(self, news: Sequence[Sentence]) -> dict[int, list[Sentence]]:
        """For each watch that has any, the sentences on its subject, in the order given."""
        titles = {title: _wording(title) for title in {each.excerpt.title for each in news}}
        told = [_wording(each.text) for each in news]
        places = defaultdict(list)
        for at, sentence in enumerate(news):
            # "It now lasts 30 days" has its subject in the title.
            told[at] = own = told[at] and told[at] | titles[sentence.excerpt.title]
            for term in own:
                if term in self._weights:
                    places[term].append(at)
        found = {
            key: sorted({at for own in held for at in self._close(own, told, places)})
            for key, held in self._held.items()
        }
        return {key: [news[at] for at in close] for key, close in found.items() if close}

    def _close(
        self, own: Terms, told: Sequence[Terms], places: Mapping[str, list[int]]
    ) -> Iterator[int]:
        weight = self._weights.__getitem__
        needed = _LEAST_SHARE * sum(map(weight, own))
        rarest_first = sorted(filter(places.__contains__, own), key=lambda term: len(places[term]))
        left, candidates = sum(map(weight, rarest_first)), set[int]()
        # A sentence with none of the rare terms cannot make up for that with the common ones.
        for term in rarest_first[: 1 - _LEAST_TERMS]:
            if left < needed:
                break
            candidates.update(places[term])
            left -= weight(term)
        for at in candidates:
            shared = own & told[at]
            if len(shared) >= _LEAST_TERMS and sum(map(weight, shared)) >= needed:
                yield at


def _wording(text: str) -> Terms:
    """Without bare numbers, since those are what a change changes."""
    return frozenset(term for term in terms(text) if not term.isdigit())
