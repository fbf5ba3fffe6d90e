"""Items: the entries of sources as they are stored, and the stories that several of them tell."""

import asyncio
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate, chain
from typing import TYPE_CHECKING, LiteralString, NamedTuple

from core.base.outside.documents import Block
from core.base.outside.sources import FeedEntry
from core.base.store.database import Connection, Stored, one, rows
from core.base.text.links import canonical, masked
from core.base.text.memo import remembered
from core.base.text.plain import clean, one_line, shorten
from core.base.text.sentences import sentences
from core.base.text.terms import fold, terms, words
from core.knowledge.evidence.checker import NEGATION

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_VERSION = re.compile(r"\d+(?:\.\d+)+(?:[- ]?(?:alpha|beta|rc|pre|dev))?", re.IGNORECASE)
_TELLING_TEXT_CHARS = 80  # Shorter text is often boilerplate, such as "Comments".
_MOST_NOMINEES = 20
_RELATED, _REWORDED = 0.2, 0.6  # shares of words that two versions have in common

_FEWEST_NEW_WORDS = 3
_NOTICE_CHARS = 1000  # In a longer entry, another word is most likely an editor's.

_BLOCKS = Stored(tuple[Block, ...])
_MAX_TITLE_CHARS = 500
_MAX_TEXT_CHARS = 20_000
_MAX_URL_CHARS = 2000

_ALIKE = 0.6  # of the terms of two titles, and then of their texts
_TELLING_TITLE_TERMS = 5
_SAME_NEWS_WITHIN = timedelta(days=7)
_MOST_COMPARED = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class Known:
    id: int
    entry: FeedEntry
    story_keys: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Match:
    keys: list[str]
    item: Known | None = None
    outdates: int | None = None
    news: str = ""


class Item(NamedTuple):
    """An item as one channel sees it. A digest makes hundreds, which a dataclass is too slow for."""

    id: int
    title: str
    text: str
    published_at: datetime
    source: str
    source_id: int = 0
    url: str | None = None
    story_keys: Sequence[str] = ()
    always: bool = False
    seeded: bool = False
    vector: "NDArray[np.float32] | None" = None  # Once it is ranked.

    @property
    def headline(self) -> str:
        """Microblogs have no titles."""
        return self.title or shorten(self.text, 100) or self.url or "Untitled"


Story = Sequence[Item]  # Its tellings. The card is made from the first.


async def channel_items(
    db: Connection, channel_id: int, condition: LiteralString, parameters: Mapping[str, object]
) -> list[Item]:
    """The items that meet the condition, which may refer to `followed`, the subscription."""
    found = await rows(
        db,
        f"""
        SELECT items.id, title, coalesce(news, text) AS text, url, story_keys, published_at,
               items.source_id,
               coalesce(nullif(sources.name, ''), followed.name, sources.address) AS source,
               coalesce(always, false) AS always, items.author IS NOT NULL AS seeded
        FROM items JOIN sources ON sources.id = items.source_id
        LEFT JOIN subscriptions followed
            ON followed.source_id = items.source_id AND followed.channel_id = %(channel)s
        WHERE {condition}
        """,
        {"channel": channel_id, **parameters},
    )
    return [Item(**{**row, "source": masked(row["source"])}) for row in found]


async def parts_of_pages(db: Connection, item_ids: Sequence[int]) -> set[int]:
    """Those that link to an anchor. One that a feed hangs on many pages only counts its readers."""
    found = await rows(
        db,
        """
        SELECT id FROM items
        WHERE id = ANY (%s::bigint[]) AND split_part(url, '#', 2) <> '' AND NOT EXISTS (
            SELECT FROM items other WHERE other.source_id = items.source_id
                AND split_part(other.url, '#', 2) = split_part(items.url, '#', 2)
                AND other.url <> items.url)
        """,
        [list(item_ids)],
    )
    return {row["id"] for row in found}


async def blocks_of(db: Connection, item_ids: Sequence[int]) -> dict[int, list[Block]]:
    """They are not part of an Item, since a digest weighs thousands and looks into a few."""
    query = (
        "SELECT id, coalesce(news, text) AS text, blocks FROM items WHERE id = ANY (%s::bigint[])"
    )
    return {
        row["id"]: [block for block in _BLOCKS.load(row["blocks"]) if block.text in row["text"]]
        if row["blocks"]
        else [Block(text=t, where="") for t in map(one_line, row["text"].split("\n\n")) if t]
        for row in await rows(db, query, [list(item_ids)])
    }


async def store_entries(
    db: Connection, source_id: int, listed: Sequence[FeedEntry], *, author: str | None = None
) -> list[int]:
    """Store entries that are new and update those that changed. Gives the item of each.

    An entry that has gained news, as on a status page, becomes a new item in place of its old one.
    The caller holds the source's row lock, so a source's item ids grow in the order of commits.
    """
    entries = [_tidy(entry) for entry in listed]
    entry_marks = await asyncio.to_thread(lambda: [marks(entry) for entry in entries])
    known = await _known(db, source_id, [each for found in entry_marks for each in found])
    matches = await asyncio.to_thread(_match, entries, known)
    new: list[list[object]] = []
    changed = []
    for entry, match, own_marks in zip(entries, matches, entry_marks, strict=True):
        if match.item and replace(entry, published=None, blocks=()) == match.item.entry:
            continue
        blocks = _BLOCKS.dump(entry.blocks) if entry.blocks else None
        values = [entry.title, entry.text, blocks, entry.url, entry.guid, own_marks, match.keys]
        if match.item:
            changed.append([*values, match.item.id])
        elif match.outdates:
            news = await _outdate(db, match.outdates, match.news)
            new.append([*values, news, None, source_id, author])
        else:
            new.append([*values, None, entry.published, source_id, author])
    await db.cursor().executemany(
        "UPDATE items SET (title, text, blocks, url, guid, marks, story_keys)"
        " = (%s, %s, %s, %s, %s, %s, %s) WHERE id = %s",
        changed,
    )
    new_ids = iter(await _insert(db, new))
    return [match.item.id if match.item else next(new_ids) for match in matches]


def mark(kind: str, value: str) -> str:
    return f"{kind}:{hashlib.blake2b(value.encode(), digest_size=10).hexdigest()}"


def link_mark(url: str) -> str:
    return mark("link", canonical(url))


def marks(entry: FeedEntry) -> list[str]:
    """What may lead from a changed entry to its item."""
    found = [mark("text", entry.text or entry.title)]
    if entry.url:
        found.append(link_mark(entry.url))
    if entry.guid:
        found.append(mark("guid", entry.guid))
    if not entry.url:
        found.append(mark("title", entry.title))
    return found


def _tidy(entry: FeedEntry) -> FeedEntry:
    url = one_line(entry.url or "")
    believable = entry.published and entry.published > datetime(1971, 1, 1, tzinfo=UTC)
    ends = accumulate(len(block.text) + 2 for block in entry.blocks)
    return FeedEntry(
        title=shorten(entry.title, _MAX_TITLE_CHARS),
        text=clean(entry.text[:_MAX_TEXT_CHARS]).strip(),
        blocks=entry.blocks[: sum(end <= _MAX_TEXT_CHARS + 2 for end in ends)],
        url=url if 0 < len(url) <= _MAX_URL_CHARS else None,
        guid=one_line(entry.guid or "")[:_MAX_URL_CHARS] or None,
        published=entry.published if believable else None,
    )


async def _known(db: Connection, source_id: int, wanted: list[str]) -> list[Known]:
    found = await rows(
        db,
        "SELECT id, title, text, url, guid, story_keys FROM items"
        " WHERE source_id = %s AND NOT outdated"
        " AND EXISTS (SELECT FROM unnest(marks) mark WHERE mark IN (SELECT unnest(%s::text[])))"
        " ORDER BY id",
        [source_id, wanted],
    )
    return [
        Known(
            id=row["id"],
            entry=FeedEntry(title=row["title"], text=row["text"], url=row["url"], guid=row["guid"]),
            story_keys=tuple(row["story_keys"]),
        )
        for row in found
    ]


async def _outdate(db: Connection, item_id: int, news: str) -> str | None:
    """What its successor has to tell: also all that this item never told. None is the whole text."""
    old = await one(
        db,
        "UPDATE items SET outdated = true WHERE id = %s RETURNING news,"
        " EXISTS (SELECT FROM cards WHERE item_id = items.id AND posted_at IS NOT NULL) AS told",
        [item_id],
    )
    if old["told"]:
        return news
    return f"{news}\n\n{old['news']}"[:_MAX_TEXT_CHARS] if old["news"] else None


async def _insert(db: Connection, values: Sequence[Sequence[object]]) -> list[int]:
    if not values:
        return []
    cursor = db.cursor()
    await cursor.executemany(
        # An item without a date, or with one in the future, is dated when it is first seen.
        "INSERT INTO items (title, text, blocks, url, guid, marks, story_keys, news, published_at,"
        " source_id, author) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, least(%s, now()), %s, %s)"
        " RETURNING id",
        values,
        returning=True,
    )
    return [row["id"] async for result in cursor.results() for row in await result.fetchall()]


# Nothing in a feed is a dependable id. Guids change with every poll or are the same for all
# entries, links are mended, and a changelog points every entry at one page. So an id only
# nominates, and the words decide.


def _match(entries: Sequence[FeedEntry], known: Sequence[Known]) -> list[_Match]:
    stock = _stock_texts(entries)
    story_keys, matches = StoryKeys(known, stock), []
    for entry, item in zip(entries, _recognise(entries, known, stock), strict=True):
        keys = story_keys.of(entry)
        if not item:
            matches.append(_Match(keys=keys))
            continue
        # Its link stands for the story as it was first told, which a channel may have had.
        link = link_mark(item.entry.url or "")
        if news := _news(entry, item.entry):
            matches.append(_Match(keys=[k for k in keys if k != link], outdates=item.id, news=news))
        else:
            # An edited item keeps its first keys, under which it may have been posted.
            latest = [key for key in keys if key != link or key in item.story_keys]
            matches.append(
                _Match(keys=[*dict.fromkeys([*item.story_keys[:3], *latest])], item=item)
            )
    return matches


def _news(new: FeedEntry, old: FeedEntry) -> str:
    """The paragraphs by which an entry has grown, or turned. Mending and counting are no news."""
    is_teaser = not old.text or old.text.rstrip("] ").endswith(("…", "..."))
    is_paper = canonical(new.url or "").startswith("arxiv:")
    if is_teaser or is_paper or _ids(new) != _ids(old) or not any(_ids(new)):
        return ""
    if new.text == old.text:
        return new.text if _turned(new.title, old.title) else ""
    had, has = ({w for w in words(f"{e.title} {e.text}") if w.isalpha()} for e in (old, new))
    gone, come = sorted(had - has), sorted(has - had)
    fresh, lost = _unlike(come, gone), _unlike(gone, come)
    before, after = old.text.split("\n\n"), new.text.split("\n\n")
    only_added = len(after) > len(before) and set(before) <= set(after)
    grown = len(fresh) >= _FEWEST_NEW_WORDS and 2 * len(fresh) >= min(4 * len(lost), len(has))
    places = [at for at, paragraph in enumerate(after) if not fresh.isdisjoint(words(paragraph))]
    if places and (only_added or grown):
        return "\n\n".join(after[places[0] : places[-1] + 1])
    if len(old.text) > _NOTICE_CHARS:
        return ""
    was, now = set(sentences(old.text)), set(sentences(new.text))
    turned = [s for s in now - was if any(_turned(s, earlier) for earlier in was - now)]
    return "\n\n".join(each for each in after if any(s in each for s in turned))


def _turned(new: str, old: str) -> bool:
    """The same sentence but for a word or two of substance: "Resolved" for "Investigating"."""
    had, has = ({word for word in words(each) if word.isalpha()} for each in (old, new))
    gone, come = ([w for w in some if terms(w)] for some in (had - has, has - had))
    changed = [
        sum(not any(terms(w) == terms(o) or _letters_apart(w, o) <= 1 for o in other) for w in own)
        for own, other in ((gone, come), (come, gone))
    ]
    denied = bool(NEGATION.search(new)) != bool(NEGATION.search(old))
    return bool(had & has) and max(changed) < _FEWEST_NEW_WORDS and (denied or any(changed))


def _unlike(some: list[str], others: list[str]) -> set[str]:
    """Those words that are not another spelling. Among many, spellings no longer matter."""
    few = len(some) * len(others) < 1000
    return {word for word in some if not (few and get_close_matches(word, others, 1, 0.7))}


def _recognise(
    entries: Sequence[FeedEntry], known: Sequence[Known], stock: frozenset[str]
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


class StoryKeys:
    """Gives one source's new entries the keys under which other sources may tell the same story."""

    def __init__(self, known: Sequence[Known], stock: frozenset[str]) -> None:
        self._stock = stock
        self._owners = {key: item.entry for item in known for key in item.story_keys}

    def of(self, entry: FeedEntry) -> list[str]:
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


def _stock_texts(entries: Sequence[FeedEntry]) -> frozenset[str]:
    """What a source puts under several titles, such as a podcast's blurb. It identifies nothing."""
    titled = Counter(text for text, _ in {(entry.text, entry.title) for entry in entries})
    return frozenset(text for text, titles in titled.items() if titles > 1)


def _content(entry: FeedEntry) -> object:
    return (entry.title, entry.text, entry.url)


def _ids(entry: FeedEntry) -> tuple[str | None, str | None]:
    return entry.guid, entry.url and canonical(entry.url)


def _take(
    entry: FeedEntry,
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


def _is_edit(
    new: FeedEntry, old: FeedEntry, stock: frozenset[str], *, ids_are_its_own: bool
) -> bool:
    (guid, link), (old_guid, old_link) = _ids(new), _ids(old)
    same_link = bool(link) and link == old_link
    if same_link and str(link).startswith("arxiv:"):
        return True
    if set(_VERSION.findall(new.title)) != set(_VERSION.findall(old.title)):
        return False
    if (guid or link) and (guid, link) == (old_guid, old_link) and ids_are_its_own:
        return _is_update(new, old)
    if _numbers(new.title) != _numbers(old.title):
        return False
    related = same_link or (guid and guid == old_guid) or not (guid or link or old_guid or old_link)
    if new.text != old.text:
        return bool(related) and _is_retelling(new, old, same_link=same_link)
    if len(new.text) >= _TELLING_TEXT_CHARS and new.text not in stock:
        # A mended headline changes the link and the guid that are made from it.
        return bool(related) or _similar_titles(new, old)
    return bool(related or new.text) and _is_typo(new, old)


def _is_update(new: FeedEntry, old: FeedEntry) -> bool:
    """For two entries with the same ids, which a feed may also give to each day's latest post."""
    if new.text and old.text and (not new.title or _numbers(new.title) != _numbers(old.title)):
        # "Issue 42" is written much like "Issue 41", so only their texts can tell.
        return _shared_words(replace(new, title=""), replace(old, title="")) >= _RELATED
    return _similar_titles(new, old) or _shared_words(new, old) >= _RELATED


def _numbers(title: str) -> frozenset[str]:
    return frozenset(_NUMBER.findall(title))


def _shared_words(new: FeedEntry, old: FeedEntry) -> float:
    return _overlap(*(frozenset(words(f"{e.title} {e.text[:2000]}")) for e in (new, old)))


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return shared and shared / (len(one) + len(other) - shared)


def _similar_titles(new: FeedEntry, old: FeedEntry) -> bool:
    """Alike enough to be a correction."""
    return SequenceMatcher(None, fold(new.title[:200]), fold(old.title[:200])).ratio() >= 0.85


def _is_retelling(new: FeedEntry, old: FeedEntry, *, same_link: bool) -> bool:
    """For two entries with different texts, and one id in common or none at all."""
    if new.title and new.title == old.title and same_link and new.url and "#" not in new.url:
        return True
    return _similar_titles(new, old) and _shared_words(new, old) >= _REWORDED


def _is_typo(new: FeedEntry, old: FeedEntry) -> bool:
    """Letters swapped, or one wrong. "Monday" for "Sunday" is more than that."""
    return _letters_apart(new.title, old.title) <= 1 and _similar_titles(new, old)


def _letters_apart(one: str, other: str) -> int:
    letters, others = (Counter(filter(str.isalnum, fold(each))) for each in (one, other))
    return max((letters - others).total(), (others - letters).total())


# One story is one card, however many sources tell it.


def group(items: Sequence[Item]) -> list[Story]:
    parents = list(range(len(items)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = at = parents[parents[at]]
        return at

    for at, other in (*_sharing_keys(items), *_worded_alike(items)):
        parents[root(at)] = root(other)
    groups: defaultdict[int, list[Item]] = defaultdict(list)
    for at, item in enumerate(items):
        groups[root(at)].append(item)
    for story in (each for each in groups.values() if len(each) > 1):
        lead = max(story, key=lambda item: (item.always, len(item.text), -item.id))
        story.insert(0, story.pop(story.index(lead)))
    return list(groups.values())


def _sharing_keys(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    first_with: dict[str, int] = {}
    for at, item in enumerate(items):
        for key in item.story_keys:
            if first_with.setdefault(key, at) != at:
                yield at, first_with[key]


def _worded_alike(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Copies under other addresses. Titles are compared only if they share one of their rarest terms."""
    titles = [_terms_of(item.title) for item in items]
    frequency = Counter(chain.from_iterable(titles))
    repeated = {term: (times, term) for term, times in frequency.items() if times > 1}
    earlier: defaultdict[object, list[int]] = defaultdict(list)
    for at, title in enumerate(titles):
        figures = _numbers(items[at].title)  # "Release 2.3.1" is not "Release 2.3.2".
        shared = sorted(filter(None, map(repeated.get, title)))
        buckets = [earlier[figures, term] for _, term in shared[:3]]
        for other in {other for bucket in buckets for other in bucket[-_MOST_COMPARED:]}:
            if _overlap(title, titles[other]) >= _ALIKE and _same_story(items[at], items[other]):
                yield at, other
        for bucket in buckets:
            bucket.append(at)


@remembered
def _terms_of(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def _same_story(one: Item, other: Item) -> bool:
    """For two whose titles are alike."""
    # Within one source a repeated title is a series, such as "Weekly notes".
    if one.source_id == other.source_id or _different_releases(one, other):
        return False
    title = _terms_of(one.title)
    close_in_time = abs(one.published_at - other.published_at) <= _SAME_NEWS_WITHIN
    if title == _terms_of(other.title) and len(title) >= _TELLING_TITLE_TERMS and close_in_time:
        return True
    text, other_text = _terms_of(one.text[:600]), _terms_of(other.text[:600])
    return len(title) >= 3 and len(text) >= 8 and _overlap(text, other_text) >= _ALIKE


def _different_releases(one: Item, other: Item) -> bool:
    """Papers and software releases have dependable addresses, and often near-identical wording."""
    links = {canonical(item.url or "") for item in (one, other)}
    return len(links) == 2 and all(
        link.startswith("arxiv:") or "/releases/" in link for link in links
    )
