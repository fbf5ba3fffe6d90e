"""From a query to the memories that bear on it: those that a search finds, and the talk around them."""

import calendar
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import chain

from core.base.chat.channels import Channel
from core.base.services import Services
from core.base.store.database import Connection, Row, one, rows
from core.base.text.sentences import Excerpt
from core.knowledge.evidence.figures import find_labels
from core.knowledge.memory.records import EVENTS, FACTS, Memory, memory_from
from core.knowledge.search.search import Search, search

# A month by itself is read only with a capital, which few people type in chat.
_MAYBE_MONTH = re.compile(r"\b[a-z]{4,}|(?<=\b[Ii]n )may|\bmay(?! [A-Za-z])")
_YEAR = re.compile(r"\b(?:in|of|during) ((?:19|20)\d\d)\b")
_AGO = re.compile(r"\b(\d{1,3}) (day|week)s? ago\b")
_RELATIVE = re.compile(r"\b(?:today|yesterday|(?:this|last) (?:week|month|year))\b")
# People tell of things some days after they happened, and seldom long before.
_DAYS_TO_TELL, _DAYS_AHEAD = 7, 1.5

SHORTLIST = 50  # from each of keywords, meaning and dates
_REACH_TURNS = 2
_MOST_OF_A_PERIOD = 5000
_WITH_NEIGHBOURS = 20  # of each shortlist
_BATCHES_WHILE_ASKED = 2
_HALF_LIFE_DAYS = 30
_EVENT_SHARE = 0.5  # That a question was asked, in its very words, must not outrank its answer.
_MATCH = 0.9  # for the best match that the search found
_IMPORTANCE = 0.08
_RECENCY = 0.02
# Shares of the match of the turns around it, by their distance. An answer seldom repeats the words
# of the question before it.
_NEIGHBOURS = ((-2, 0.2), (-1, 0.45), (1, 0.15), (2, 0.1))
_THREAD = 0.6  # of the best match in its thread
_DATE = 0.8  # when it was said on the days that the question names
_SUBSTANCE = 0.35  # for telling something, as against a greeting or a question
_NO_EMBEDDER = "Recalled by keyword only: the embedder is off, so keywords take its weight."

_OF_THE_DAYS = """
    SELECT passage_id
    FROM unnest(%(firsts)s::date[], %(untils)s::date[]) period (first, until), LATERAL (
        SELECT passage_id FROM memories
        WHERE channel_id = %(channel)s AND kind IN ('fact', 'conclusion', 'event')
            AND said_at >= first AND said_at < until
        ORDER BY kind, said_at LIMIT %(most)s) said
"""
# The listed memories, the turns around the best of them, and whatever corrected them.
_READ = """
    WITH RECURSIVE found AS (
        SELECT * FROM memories WHERE passage_id = ANY (%(listed)s::bigint[])
        UNION SELECT later.* FROM found, LATERAL (
            SELECT * FROM memories WHERE id = found.superseded_by LIMIT 1) later
    ), beside AS (
        SELECT near.* FROM found, LATERAL (
            SELECT * FROM memories
            WHERE (channel_id, thread, kind) = (found.channel_id, found.thread, found.kind)
                AND turn BETWEEN found.turn - %(reach)s AND found.turn + %(reach)s
            ORDER BY turn) near  -- Written as a join, it may be planned as a scan of them all.
        WHERE found.passage_id = ANY (%(best)s::bigint[]))
    SELECT DISTINCT ON (id) id, passage_id, channel_id, kind, text, author, name, from_bot,
        said_at, thread, turn, importance, act, topic, superseded_by, url
    FROM (TABLE found UNION ALL TABLE beside) memory
    WHERE (SELECT shelf_id FROM entries WHERE id = memory.id) = ANY (%(shelves)s::bigint[])
"""

_MOST_FACTS = 6
_OF_THE_PAST = re.compile(r"\b(?:before|used to|previous(?:ly)?|former(?:ly)?|history)\b", re.I)
_MOST_INTERESTS = 30
_INTEREST_LASTS = timedelta(days=90)
_WEIGHTS = {"researched": 1.0, "verified": 0.8, "asked": 0.6}


@dataclass(frozen=True, slots=True)
class Period:
    """Days that a question asks about: "on 8 May 2023", "in June", "last week"."""

    first: date
    last: date

    def nearness(self, day: date) -> float:
        """1 within the period, and falling by half every few days outside it."""
        late, early = (day - self.last).days, (self.first - day).days
        return float(0.5 ** max(0, late / _DAYS_TO_TELL, early / _DAYS_AHEAD))

    @property
    def told_until(self) -> date:
        return self.last + timedelta(days=_DAYS_TO_TELL + 1)


@dataclass(frozen=True, slots=True)
class Recalled:
    memory: Memory
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Recollection:
    # Best first. A superseded fact is among them as history, always below its correction.
    memories: tuple[Recalled, ...] = ()
    notes: tuple[str, ...] = ()  # What was degraded.


@dataclass(frozen=True, slots=True, kw_only=True)
class Asked:
    periods: Sequence[Period]
    now: datetime

    @property
    def days(self) -> dict[str, object]:
        """For a query of what was said in them."""
        firsts, untils = [p.first for p in self.periods], [p.told_until for p in self.periods]
        return {"firsts": firsts, "untils": untils, "most": _MOST_OF_A_PERIOD}

    def on_the_day(self, memory: Memory) -> float:
        return max((each.nearness(memory.said_at.date()) for each in self.periods), default=0.0)


@dataclass(frozen=True, slots=True)
class Interest:
    act: str
    topic: str
    weight: float  # From 0 to 1, by the act and its age.
    memory_id: int


async def recall(
    services: Services,
    db: Connection,
    channel: Channel,
    query: str,
    limit: int,
    *,
    kinds: Sequence[str] = (FACTS, EVENTS),
    among: Collection[int] | None = None,
    patient: bool = False,
) -> Recollection:
    """What the channel holds, or was offered by others, on the shelves of these `kinds`.

    `among` limits it to some passages. The `patient` wait until every memory has its vector.
    """
    # Storing a memory does not wait for its vector, and no bot may be running to fill it in.
    batches = math.inf if patient else _BATCHES_WHILE_ASKED
    found = await search(
        services, db, channel.audience, query, kinds=kinds, among=among, batches_to_fill=batches
    )
    if not found:
        return Recollection(notes=() if services.embedder else (_NO_EMBEDDER,))
    asked = await _asked(db, channel, found.query.text)
    dated = asked.periods and among is None
    of_the_days = (
        await rows(db, _OF_THE_DAYS, asked.days | {"channel": channel.id}) if dated else []
    )
    listed = shortlisted(found, of_the_days, max(SHORTLIST, limit), among)
    cursor = await db.execute(
        _READ, listed | {"shelves": list(found.shelves)}, binary=True, prepare=False
    )
    ranked = await in_their_talk(found, await cursor.fetchall(), asked)
    notes = _notes(found) if services.embedder else (_NO_EMBEDDER,)
    return Recollection(memories=tuple(ranked[:limit]), notes=notes)


async def facts_about(
    services: Services, db: Connection, channel: Channel, question: str
) -> list[Excerpt]:
    """Best first. What was corrected is given only to a question about the past."""
    found = await recall(services, db, channel, question, _MOST_FACTS, kinds=(FACTS,))
    facts = [each.memory for each in found.memories]
    return [_excerpt(f) for f in facts if not f.superseded_by or _OF_THE_PAST.search(question)]


async def interests_of(db: Connection, channel_id: int) -> list[Interest]:
    """What the channel lately researched, had verified or asked about."""
    found = await rows(
        db,
        """
        SELECT act, topic, extract(epoch FROM now() - max(said_at))::float AS age, max(id) AS id
        FROM memories WHERE channel_id = %s AND kind IN ('event', 'conclusion') AND said_at > now() - %s
            AND act = ANY (%s)
        GROUP BY act, topic ORDER BY age LIMIT %s
        """,
        [channel_id, _INTEREST_LASTS, list(_WEIGHTS), _MOST_INTERESTS],
    )
    lasts = _INTEREST_LASTS.total_seconds()
    return [
        Interest(
            row["act"], row["topic"], _WEIGHTS[row["act"]] * 0.5 ** (row["age"] / lasts), row["id"]
        )
        for row in found
    ]


def periods_in(question: str, today: date, latest: date) -> list[Period]:
    """A month with no year is the last such month up to `latest`, the newest memory's day."""
    text = question.lower()
    exact = [*_written(question, latest), *_relative(text, today)]
    return exact or [_year(int(year)) for year in _YEAR.findall(text)]


async def _asked(db: Connection, channel: Channel, text: str) -> Asked:
    now = datetime.now(UTC)
    query = "SELECT max(said_at) FROM memories WHERE channel_id = %s AND kind = 'fact'"
    periods = periods_in(text, now.date(), now.date())
    if periods and (latest := (await one(db, query, [channel.id]))["max"]):
        # Only an imported conversation lies wholly in the past.
        periods = list({*periods, *periods_in(text, now.date(), latest.date())})
    return Asked(periods=periods, now=now)


def shortlisted(
    found: Search,
    of_the_days: Sequence[Row],
    size: int = SHORTLIST,
    among: Collection[int] | None = None,
) -> dict[str, object]:
    """For a query: the passages that are `listed`, and the `best`, whose neighbours are read too."""
    lists = [found.keywords.best(size, among), list(found.meaning.nearest)[:size]]
    if dated := [row["passage_id"] for row in of_the_days]:
        lists.append(list(dict.fromkeys([*found.keywords.best(size, dated), *dated[:size]]))[:size])
    best = [passage for each in lists for passage in each[:_WITH_NEIGHBOURS]]
    return {"listed": list(chain(*lists)), "best": best, "reach": _REACH_TURNS}


async def in_their_talk(found: Search, read: Sequence[Row], asked: Asked) -> list[Recalled]:
    """`read` has memories' rows, or the like."""
    by_passage = await found.scores([row["passage_id"] for row in read])
    matched = {row["id"]: by_passage[row["passage_id"]] for row in read}
    memories = {row["id"]: memory_from(row) for row in read}
    scored = _scores(memories.values(), {id: each.overall for id, each in matched.items()}, asked)
    bearing = [m for m in memories.values() if matched[m.id].related or asked.on_the_day(m) == 1]
    threads = {memory.thread for memory in bearing} - {None}
    kept = {m.id for m in bearing} | {m.id for m in memories.values() if m.thread in threads}
    # Oldest first, so that a score is handed along a whole chain of corrections.
    for old in sorted(memories.values(), key=lambda memory: (memory.said_at, memory.id)):
        if old.id in kept and old.superseded_by and old.superseded_by in memories:
            kept.add(old.superseded_by)
            scored[old.superseded_by] = max(scored[old.superseded_by], scored[old.id])
        if old.superseded_by:
            scored[old.id] *= 0.8
    best = sorted(kept, key=lambda each: (-scored[each], -each))
    return [Recalled(memories[each], scored[each]) for each in best]


def _scores(
    memories: Collection[Memory], found: Mapping[int, float], asked: Asked
) -> dict[int, float]:
    """By memory id, like the scores that the search `found`."""
    best = max(found.values(), default=0) or 1
    matches = {id: _MATCH * score / best for id, score in found.items()}
    around = _surroundings(memories, matches)
    return {
        memory.id: (matches[memory.id] + around[memory.id] + _standing(memory, asked))
        * (_EVENT_SHARE if memory.kind == "event" and not asked.periods else 1)
        for memory in memories
    }


def _surroundings(memories: Collection[Memory], matches: Mapping[int, float]) -> dict[int, float]:
    threads: dict[object, dict[int, int]] = {}
    for memory in memories:
        key = (memory.channel_id, memory.kind, memory.thread or memory.id)
        threads.setdefault(key, {})[memory.turn or 0] = memory.id
    gains = {}
    for turns in threads.values():
        best = max(matches[each] for each in turns.values())
        for turn, own in turns.items():
            # With no neighbour it stands for itself, so that a lone fact can compete with talk.
            beside = (w * matches[turns.get(turn + step, own)] for step, w in _NEIGHBOURS)
            gains[own] = sum(beside) + _THREAD * best
    return gains


def _standing(memory: Memory, asked: Asked) -> float:
    age_days = max((asked.now - memory.said_at).total_seconds() / 86_400, 0)
    return float(
        _IMPORTANCE * memory.importance
        + _RECENCY * 0.5 ** (age_days / _HALF_LIFE_DAYS)
        + _DATE * asked.on_the_day(memory)
        + _SUBSTANCE * _substance(memory)
    )


def _substance(memory: Memory) -> float:
    told = min(len(memory.text) / 200, 1) if memory.thread else 1
    return told / 2 if memory.text.endswith("?") else told


def _notes(found: Search) -> tuple[str, ...]:
    if found.meaning.note:
        return (found.meaning.note,)
    if found.filling_problem:
        return (f"New memories were recalled by keyword only. {found.filling_problem}",)
    if found.unfilled:
        return (
            f"Some memories ({found.unfilled:,}) have no vector yet, and went by keyword only.",
        )
    return ()


def _excerpt(fact: Memory) -> Excerpt:
    where = "history, since corrected" if fact.superseded_by else ""
    dated = str(fact.said_at.date())
    return Excerpt(source=fact.source, text=fact.text, where=where, url=fact.url, dated=dated)


def _days(first: date, length: int = 1) -> Period:
    return Period(first, first + timedelta(days=length - 1))


def _written(question: str, latest: date) -> Iterator[Period]:
    labels, _ = find_labels(_MAYBE_MONTH.sub(lambda word: word[0].title(), question))
    for year, month, day in (each for x in labels if x.kind == "date" for each in x.readings):
        year = year or latest.year - (int(month or 1) > latest.month)
        with suppress(ValueError):  # There is no such day.
            first = date(int(year), int(month or 1), int(day or 1))
            yield _days(first) if day else _month(first) if month else _year(first.year)


def _month(day: date) -> Period:
    return _days(day.replace(day=1), calendar.monthrange(day.year, day.month)[1])


def _relative(text: str, today: date) -> Iterator[Period]:
    monday = today - timedelta(days=today.weekday())
    named = {
        "today": _days(today),
        "yesterday": _days(today - timedelta(days=1)),
        "this week": _days(monday, 7),
        "last week": _days(monday - timedelta(days=7), 7),
        "this month": _month(today),
        "last month": _month(today.replace(day=1) - timedelta(days=1)),
        "this year": _year(today.year),
        "last year": _year(today.year - 1),
    }
    yield from (named[words] for words in _RELATIVE.findall(text))
    for number, unit in _AGO.findall(text):
        length = 7 if unit == "week" else 1
        yield _days(today - timedelta(days=int(number) * length + length // 2), length)


def _year(year: int) -> Period:
    return Period(date(year, 1, 1), date(year, 12, 31))
