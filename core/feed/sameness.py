"""Recognising a source's entry as one that it listed before.

Nothing in a feed is a dependable id. Guids change with every poll or are the same for all entries,
links are mended, and a changelog points every entry at one page. So an id only nominates, and the
words decide.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from core.feed.reading import Entry
from core.text.links import canonical
from core.text.terms import fold, words

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_VERSION = re.compile(r"\d+(?:\.\d+)+(?:[- ]?(?:alpha|beta|rc|pre|dev))?", re.IGNORECASE)
_TELLING_TEXT_CHARS = 80  # Shorter text is often boilerplate, such as "Comments".
_MOST_NOMINEES = 20
_RELATED, _REWORDED = 0.2, 0.6  # shares of words that two versions have in common


@dataclass(frozen=True, slots=True, kw_only=True)
class Known:
    id: int
    entry: Entry
    story_keys: tuple[str, ...]


def mark(kind: str, value: str) -> str:
    return f"{kind}:{hashlib.blake2b(value.encode(), digest_size=10).hexdigest()}"


def link_mark(url: str) -> str:
    return mark("link", canonical(url))


def marks(entry: Entry) -> list[str]:
    """What may lead from a changed entry to its item."""
    found = [mark("text", entry.text or entry.title)]
    if entry.url:
        found.append(link_mark(entry.url))
    if entry.guid:
        found.append(mark("guid", entry.guid))
    if not entry.url:
        found.append(mark("title", entry.title))
    return found


def numbers(title: str) -> frozenset[str]:
    return frozenset(_NUMBER.findall(title))


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 0.0


def stock_texts(entries: Sequence[Entry]) -> frozenset[str]:
    """What a source puts under several titles, such as a podcast's blurb. It identifies nothing."""
    titled = Counter(text for text, _ in {(entry.text, entry.title) for entry in entries})
    return frozenset(text for text, titles in titled.items() if titles > 1)


def recognise(
    entries: Sequence[Entry], known: Sequence[Known], stock: frozenset[str]
) -> list[Known | None]:
    """For each entry, the item that it is. No item is given to two entries."""
    unchanged: defaultdict[object, list[Known]] = defaultdict(list)
    for item in known:
        unchanged[_content(item.entry)].append(item)
    found = [same.pop(0) if (same := unchanged[_content(entry)]) else None for entry in entries]

    nominees: defaultdict[str, dict[int, Known]] = defaultdict(dict)
    for item in (item for left in unchanged.values() for item in left):
        for each in marks(item.entry):
            nominees[each][item.id] = item
    ids_in_use = Counter(_ids(entry) for entry in entries)
    for at, entry in enumerate(entries):
        if not found[at] and nominees:
            found[at] = _take(entry, nominees, stock, ids_are_its_own=ids_in_use[_ids(entry)] == 1)
    return found


def _take(
    entry: Entry,
    nominees: defaultdict[str, dict[int, Known]],
    stock: frozenset[str],
    *,
    ids_are_its_own: bool,
) -> Known | None:
    for each in reversed(marks(entry)):
        for item in list(nominees[each].values())[-_MOST_NOMINEES:]:
            if _is_edit(entry, item.entry, stock, ids_are_its_own=ids_are_its_own):
                for taken in marks(item.entry):
                    del nominees[taken][item.id]
                return item
    return None


def _content(entry: Entry) -> object:
    return (entry.title, entry.text, entry.url)


def _ids(entry: Entry) -> tuple[str | None, str | None]:
    return entry.guid, entry.url and canonical(entry.url)


def _is_edit(new: Entry, old: Entry, stock: frozenset[str], *, ids_are_its_own: bool) -> bool:
    (guid, link), (old_guid, old_link) = _ids(new), _ids(old)
    same_link = bool(link) and link == old_link
    if same_link and str(link).startswith("arxiv:"):
        return True
    if set(_VERSION.findall(new.title)) != set(_VERSION.findall(old.title)):
        return False
    if (guid or link) and (guid, link) == (old_guid, old_link) and ids_are_its_own:
        return _is_update(new, old)
    if numbers(new.title) != numbers(old.title):
        return False
    related = same_link or (guid and guid == old_guid) or not (guid or link or old_guid or old_link)
    if new.text != old.text:
        return bool(related) and _is_retelling(new, old, same_link=same_link)
    if len(new.text) >= _TELLING_TEXT_CHARS and new.text not in stock:
        # A mended headline changes the link and the guid that are made from it.
        return bool(related) or _similar_titles(new, old)
    return bool(related or new.text) and _is_typo(new, old)


def _is_update(new: Entry, old: Entry) -> bool:
    """For two entries with the same ids, which a feed may also give to each day's latest post."""
    if new.text and old.text and (not new.title or numbers(new.title) != numbers(old.title)):
        # "Issue 42" is written much like "Issue 41", so only their texts can tell.
        return _shared_words(replace(new, title=""), replace(old, title="")) >= _RELATED
    return _similar_titles(new, old) or _shared_words(new, old) >= _RELATED


def _is_retelling(new: Entry, old: Entry, *, same_link: bool) -> bool:
    """For two entries with different texts, and one id in common or none at all."""
    if new.title and new.title == old.title and same_link and new.url and "#" not in new.url:
        return True
    return _similar_titles(new, old) and _shared_words(new, old) >= _REWORDED


def _similar_titles(new: Entry, old: Entry) -> bool:
    """Alike enough to be a correction."""
    return SequenceMatcher(None, fold(new.title[:200]), fold(old.title[:200])).ratio() >= 0.85


def _is_typo(new: Entry, old: Entry) -> bool:
    """Letters swapped, or one wrong. "Monday" for "Sunday" is more than that."""
    letters, others = (Counter(filter(str.isalnum, fold(each.title))) for each in (new, old))
    wrong = max((letters - others).total(), (others - letters).total())
    return wrong <= 1 and _similar_titles(new, old)


def _shared_words(new: Entry, old: Entry) -> float:
    return overlap(*(frozenset(words(f"{e.title} {e.text[:2000]}")) for e in (new, old)))


class StoryKeys:
    """Gives one source's new entries the keys under which other sources may tell the same story."""

    def __init__(self, known: Sequence[Known], stock: frozenset[str]) -> None:
        self._stock = stock
        self._owners = {key: item.entry for item in known for key in item.story_keys}

    def of(self, entry: Entry) -> list[str]:
        keys = [mark("entry", repr(_content(entry)))]
        if len(entry.text) >= _TELLING_TEXT_CHARS:
            keys.append(mark("words", fold(" ".join(f"{entry.title} {entry.text}".split()))))
        if entry.url:
            key = link_mark(entry.url)
            owner = self._owners.setdefault(key, entry)
            # A page that the source also gives for another story does not identify this one.
            if owner is entry or _is_edit(entry, owner, self._stock, ids_are_its_own=False):
                keys.append(key)
        return keys
