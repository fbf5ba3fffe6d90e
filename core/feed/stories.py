"""One story is one card, however many sources tell it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from core.feed.items import Item
from core.feed.sameness import numbers, overlap
from core.text.links import canonical
from core.text.terms import terms

_ALIKE = 0.6  # of the terms of two titles, and then of their texts
_TELLING_TITLE_TERMS = 5
_SAME_NEWS_WITHIN = timedelta(days=7)
_MOST_COMPARED = 30


@dataclass(frozen=True, slots=True)
class Story:
    items: tuple[Item, ...]

    @property
    def lead(self) -> Item:
        """The telling that the card is made from."""
        return max(self.items, key=lambda item: (item.always, len(item.text), -item.id))

    @property
    def keys(self) -> set[str]:
        return {key for item in self.items for key in item.story_keys}


def group(items: Sequence[Item]) -> list[Story]:
    parents = list(range(len(items)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = at = parents[parents[at]]
        return at

    for one, other in (*_sharing_keys(items), *_worded_alike(items)):
        parents[root(one)] = root(other)
    groups: defaultdict[int, list[Item]] = defaultdict(list)
    for at, item in enumerate(items):
        groups[root(at)].append(item)
    return [Story(tuple(members)) for members in groups.values()]


def _sharing_keys(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    first_with: dict[str, int] = {}
    for at, item in enumerate(items):
        for key in item.story_keys:
            if first_with.setdefault(key, at) != at:
                yield at, first_with[key]


class _Wording:
    def __init__(self, item: Item) -> None:
        self.item = item
        self.title = frozenset(terms(item.title))

    @cached_property
    def text(self) -> frozenset[str]:
        return frozenset(terms(self.item.text[:600]))


def _worded_alike(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Copies under other addresses. Titles are compared only if they share one of their rarest terms."""
    wordings = [_Wording(item) for item in items]
    frequency = Counter(term for wording in wordings for term in wording.title)
    earlier: defaultdict[object, list[int]] = defaultdict(list)
    for at, wording in enumerate(wordings):
        figures = numbers(wording.item.title)  # "Release 2.3.1" is not "Release 2.3.2".
        shared = sorted((frequency[term], term) for term in wording.title if frequency[term] > 1)
        buckets = [earlier[figures, term] for _, term in shared[:3]]
        for other in {other for bucket in buckets for other in bucket[-_MOST_COMPARED:]}:
            if _same_story(wording, wordings[other]):
                yield at, other
        for bucket in buckets:
            bucket.append(at)


def _same_story(one: _Wording, other: _Wording) -> bool:
    # Within one source a repeated title is a series, such as "Weekly notes".
    if one.item.source_id == other.item.source_id or overlap(one.title, other.title) < _ALIKE:
        return False
    if _different_releases(one.item, other.item):
        return False
    close_in_time = abs(one.item.published_at - other.item.published_at) <= _SAME_NEWS_WITHIN
    if one.title == other.title and len(one.title) >= _TELLING_TITLE_TERMS and close_in_time:
        return True
    return len(one.title) >= 3 and len(one.text) >= 8 and overlap(one.text, other.text) >= _ALIKE


def _different_releases(one: Item, other: Item) -> bool:
    """Papers and software releases have dependable addresses, and often near-identical wording."""
    links = {canonical(item.url or "") for item in (one, other)}
    return len(links) == 2 and all(
        link.startswith("arxiv:") or "/releases/" in link for link in links
    )
