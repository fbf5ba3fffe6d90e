"""One round of checks in a channel: weighing what was found, and telling each thread once."""

import asyncio
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from uuid import uuid4

from psycopg import Rollback

from core.base.chat.channels import Channel
from core.base.chat.message import Subject
from core.base.chat.outbox import Origin, post
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection, first, lock, one
from core.base.text.sentences import Excerpt, Sentence, whole
from core.base.text.terms import terms, words
from core.features.answers.records import AnswerRecord, ThreadTurn, store
from core.features.watches import records
from core.features.watches.messages import alert_in_words, alert_message, cited_by, sides_of
from core.features.watches.records import Alert, Change, Conclusion, Watch, alone
from core.knowledge.evidence.checker import NEGATION, shared_terms
from core.knowledge.evidence.comparison import figures, mismatches, unstated_figures
from core.knowledge.evidence.edits import Version, quoted_lines
from core.knowledge.evidence.relate import Pair, Relation, relate, relate_plainly
from core.knowledge.provenance import ANSWER, behind
from core.knowledge.search.rank import rarity

MOST_MODEL_CALLS = 20

_SAME_POINT = 0.5  # The share of terms by which two sentences are about one thing.
_LEAST_SHARE = 0.4  # Of the weight of our sentence's terms.
_SENTENCES_JUDGED, _SENTENCES_REMEMBERED = 100, 300
_WITHDRAWN = "This alert was withdrawn, because a source that it quoted was removed."

_SETTING = """
Here OURS is a conclusion that the team watches, with its evidence, and THEIRS are single lines picked
from news. Give "known" for each line that bears ours out. A line that agrees with any line of OURS is
no conflict. In a page or a feed, "we" is not the team.
"""

Wording = frozenset[str]


class WatchCheck:
    def __init__(self, services: Services, payer: Payer, *, posts: bool = True) -> None:
        """The command line prints a local channel's alerts, so for it nothing `posts`."""
        self.services, self.payer, self.channel = services, payer, payer.channel
        self.connection = services.database.connection
        # Not yet weighed, by watch: sentences on its subject, and changes in its own sources.
        self.near = defaultdict[int, list[Sentence]](list)
        self._found = defaultdict[int, list[Change]](list)
        self.alerts: list[tuple[Watch, Alert]] = []
        self.notes: list[str] = []
        self._posts, self._calls_left, self._model_failed = posts, MOST_MODEL_CALLS, False

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    async def reread(
        self, key: int, quotes: Sequence[Excerpt], now: Sequence[Sentence], *, in_full: bool = True
    ) -> None:
        """Only a source that was read `in_full` can be said to have dropped a sentence."""
        changes, reworded = await asyncio.to_thread(_changes_in_source, quotes, now)
        self._found[key] += [change for change in changes if change.theirs.text or in_full]
        self.near[key] += reworded

    async def weigh(self, watches: Sequence[Watch]) -> None:
        for watch in watches:
            near, found = self.near.pop(watch.id, []), self._found.pop(watch.id, [])
            if near or found:
                await self._weigh(watch, near, found)

    async def _weigh(self, watch: Watch, near: Sequence[Sentence], found: Sequence[Change]) -> None:
        told = list(found)
        if watch.alerts:  # This only saves work. Telling looks again, under a lock.
            async with self.connection() as db:
                told += await _told(db, watch)
        changes, doubtful = await asyncio.to_thread(_plainly, watch.conclusion, near, told)
        read: list[Sentence] = []
        if doubtful and self.services.models.available:
            changes, read = await self._by_model(watch, changes, doubtful)
        if not (found or changes or read):
            return
        async with self.services.database.transaction() as db:
            await self._tell(db, watch, [*found, *changes])
            await db.execute(
                "UPDATE watches SET weighed = (%s::bigint[] || weighed)[:%s] WHERE id = %s",
                [list(map(_mark, read)), _SENTENCES_REMEMBERED, watch.id],
            )

    async def _by_model(
        self, watch: Watch, changes: Sequence[Change], doubtful: Sequence[Sentence]
    ) -> tuple[list[Change], list[Sentence]]:
        """Its word stands for what it reads, and read before. Also gives what it read now."""
        async with self.connection() as db:
            row = await first(db, "SELECT weighed FROM watches WHERE id = %s", [watch.id])
        weighed = set(row["weighed"] if row else ())
        changes = [each for each in changes if _mark(whole(each.theirs)) not in weighed]
        unread = [each for each in doubtful if _mark(each) not in weighed][:_SENTENCES_JUDGED]
        if not unread or self._model_failed:
            return changes, []
        if not self._calls_left:
            self.note(f"After {MOST_MODEL_CALLS} model calls I compared by words and figures only.")
            return changes, []
        self._calls_left -= 1
        try:
            found = await relate(
                self.services.models, self.payer, watch.conclusion.held, unread, setting=_SETTING
            )
        except Problem as problem:
            self._model_failed = True
            self.note(f"The evidence was compared by words and figures only. {problem}")
            return changes, []
        rest = [each for each in changes if all(each.theirs.text != s.text for s in unread)]
        return [*await asyncio.to_thread(_changes_among, found, watch.conclusion), *rest], unread

    async def _tell(self, db: Connection, watch: Watch, found: Sequence[Change]) -> None:
        # Two jobs may have found the same change. The second sees the first one's alert.
        await lock(db, "alerts", watch.id)
        if not (changes := _untold(found, await _told(db, watch))):
            return
        origin = await _thread_of(db, watch)
        thread = origin.thread or origin.message or str(watch.answer_id)
        key = f"alert:{uuid4()}"
        async with db.transaction():
            if not (alert := await _store(db, self.channel, watch, changes, key, thread)):
                raise Rollback
            self.alerts.append((watch, alert))
            if self._posts:
                message = alert_message(watch, alert)
                subject = Subject(kind=ANSWER, id=thread)
                await post(db, watch.channel_id, replace(message, key=key, subject=subject), origin)


class Matcher:
    """Finds the few new sentences on each watch's subject, without comparing every pair.

    A term that many watches use, such as "days", says little about which one is meant.
    """

    def __init__(self, held: Mapping[int, Sequence[Sentence]]) -> None:
        self._held = {key: {_wording(each.text) for each in own} for key, own in held.items()}
        users = Counter(term for own in self._held.values() for term in set().union(*own))
        self._weights = {term: rarity(n, len(held)) for term, n in users.items()}

    def near(self, news: Sequence[Sentence]) -> dict[int, list[Sentence]]:
        """For each watch that has any, the sentences on its subject, in the order given."""
        from core.knowledge.search.postings import Holders, Terms  # It loads numpy.

        titles = {title: _wording(title) for title in {each.excerpt.title for each in news}}
        # "It now lasts 30 days" has its subject in the title.
        told = [(own := _wording(each.text)) and own | titles[each.excerpt.title] for each in news]
        holders = Holders.among([Terms.of(dict.fromkeys(each, 1)) for each in told])

        def close_to(own: Wording) -> list[int]:
            wanted = Terms.of({term: self._weights[term] for term in own})
            shared, needed = holders.sharing(wanted), _LEAST_SHARE * wanted.weights.sum(dtype=float)
            return [int(at) for at in shared.holders[shared.weights >= needed]]

        found = {
            key: sorted({at for own in held for at in close_to(own)})
            for key, held in self._held.items()
        }
        return {key: [news[at] for at in close] for key, close in found.items() if close}


async def _told(db: Connection, watch: Watch) -> list[Change]:
    return [change for alert in await records.alerts_of(db, watch) for change in alert.changes]


def _plainly(
    conclusion: Conclusion, near: Sequence[Sentence], told: Sequence[Change]
) -> tuple[list[Change], list[Sentence]]:
    """The changes, and the sentences worth a model's reading: none that repeats ours or was told."""
    found = [pair for sentence in near for pair in relate_plainly(conclusion.held, [sentence])]
    changes = _changes_among(found, conclusion)
    new = [change for change in changes if _untold([change], told)]
    settled = {pair.theirs.text for pair in found if pair.relation is Relation.KNOWN}
    settled |= {each.theirs.text for each in (*told, *changes) if each not in new}
    return new, [each for each in near if each.text not in settled]


def _mark(sentence: Sentence) -> int:
    return zlib.crc32(f"{sentence.excerpt.title}\n{sentence.text}".encode(errors="replace"))


async def _thread_of(db: Connection, watch: Watch) -> Origin:
    """Where the watch was announced, or under that message. The command line posted none."""
    query = "SELECT thread, under, refs[1] AS ref FROM outbox WHERE channel_id = %s AND key = %s"
    if row := await first(db, query, [watch.channel_id, watch.message_key]):
        return Origin(thread=row["thread"], message=row["under"] or row["ref"])
    return Origin()


async def _store(
    db: Connection, channel: Channel, watch: Watch, changes: Sequence[Change], key: str, thread: str
) -> Alert | None:
    """None if a source was taken away meanwhile, or the watch was paused or ended. Then roll back."""
    sides = sides_of(changes)
    drawn_on = {*await behind(db, ANSWER(watch.answer_id)), *watch.conclusion.documents}
    drawn_on.update(each.origin for each in sides if each.origin)
    if (today := await records.all_standing_for(db, channel, drawn_on)) is None:
        return None
    # A version that was replaced can no longer be removed, so its successor answers for it.
    cited = [replace(s, origin=today[s.origin]) if s.origin else s for s in sides]
    record = AnswerRecord(
        turn=ThreadTurn("What has changed?", alert_in_words(watch, changes)),
        references=cited_by(cited),
        entries=today.values(),
        rests_on=watch.conclusion.reports,
        if_withdrawn=_WITHDRAWN,
    )
    answer_id, active = uuid4(), "SELECT 1 FROM watches WHERE id = %s AND NOT paused FOR KEY SHARE"
    stored = await store(
        db, channel, watch.asker, record, answer_id=answer_id, key=key, thread=thread
    )
    if not (stored and await first(db, active, [watch.id])):
        return None
    query = "INSERT INTO alerts (watch_id, answer_id, changes) VALUES (%s, %s, %s) RETURNING *"
    values = [watch.id, answer_id, records.CHANGES.dump(tuple(changes))]
    return records.ALERT.load(await one(db, query, values))


def _wording(text: str) -> Wording:
    """Without bare numbers, since those are what a change changes."""
    return frozenset(term for term in terms(text) if not term.isdigit())


# Telling a change from agreement, and from a change that was told already.


def _changes_in_source(
    quotes: Sequence[Excerpt], now: Sequence[Sentence]
) -> tuple[list[Change], list[Sentence]]:
    """What became of the quotes, in the page or the document that they were taken from.

    Also gives the new wordings in which code sees no change, for a model to read.
    """
    version, changes, reworded = Version(now), list[Change](), list[Sentence]()
    for line in (line for quote in quotes for line in quoted_lines(whole(quote))):
        if (later := version.successor(line)) is None:
            continue
        theirs = alone(later) if later.text else replace(now[0].excerpt, text="", where="")
        change = Change(ours=alone(line), theirs=theirs, certain=True)
        differences = mismatches(line.text, later.text)
        turned = bool(NEGATION.search(line.text)) != bool(NEGATION.search(later.text))
        if rival := next((each for each in differences if each.stated), None):
            changes.append(replace(change, our_figure=rival.claimed, their_figure=rival.stated[0]))
        elif differences or turned or not later.text:
            changes.append(change)
        else:
            reworded.append(later)
    return changes, reworded


def _changes_among(found: Sequence[Pair], conclusion: Conclusion) -> list[Change]:
    """What merely repeats a quote is none, even if it goes against the claim or another quote."""
    changes = [_change(each) for each in found if each.relation is not Relation.KNOWN]
    changes.sort(key=lambda change: not change.ours.source)  # A quote says more than the claim.
    if not conclusion.quotes:
        changes += [replace(_change(each), supports=True) for each in found if _bears_out(each)]
    return [
        change
        for change in changes
        if not any(_echoes(change, quote) for quote in conclusion.quotes if quote != change.ours)
    ]


def _untold(changes: Iterable[Change], told: Iterable[Change]) -> list[Change]:
    known = list(told)
    start = len(known)
    # A dropped sentence is the least that can be said, so it gives way to a new figure.
    for change in sorted(changes, key=lambda change: not change.theirs.text):
        if not any(_same(change, earlier) for earlier in known):
            known.append(change)
    return known[start:]


def _spelled(text: str) -> str:
    """Whatever its spacing and punctuation, and so that "180" is not found in "1800"."""
    return f" {' '.join(words(text))} "


def _change(pair: Pair) -> Change:
    return Change(
        ours=alone(pair.ours),
        theirs=alone(pair.theirs),
        our_figure=pair.our_figure,
        their_figure=pair.their_figure,
        certain=pair.by_model,
    )


def _bears_out(pair: Pair) -> bool:
    ours, theirs = pair.ours.text, pair.theirs.text
    return pair.relation is Relation.KNOWN and not unstated_figures(ours, theirs)


def _echoes(change: Change, quote: Excerpt) -> bool:
    said = change.theirs.text
    if change.their_figure:
        return _same_point(said, quote.text) and _gives(quote.text, change.their_figure)
    return _spelled(said) == _spelled(quote.text)


def _same_point(one: str, other: str) -> bool:
    shares = (shared_terms(one, other), shared_terms(other, one)) if one and other else (0,)
    return max(shares) >= _SAME_POINT


def _gives(sentence: str, figure: str) -> bool:
    """In any unit. The checker passes over a faint figure, such as "two", so that must be spelled."""
    if all(each.faint for each in figures(figure)):
        return _spelled(figure) in _spelled(sentence)
    return not unstated_figures(figure, sentence)


def _same(change: Change, earlier: Change) -> bool:
    """Outlets differ in wording and in units, so a change is known by its figure if it has one."""
    if change.supports or earlier.supports:  # Support is news only as the first word on a claim.
        return change.supports and change.ours == earlier.ours
    theirs, told = change.theirs.text, earlier.theirs.text
    if theirs and _spelled(theirs) == _spelled(told):
        return True
    if not (_same_point(change.ours.text, earlier.ours.text) or _same_point(theirs, told)):
        return False
    if change.their_figure:
        return _gives(told, change.their_figure)
    if theirs and earlier.their_figure:
        return _gives(theirs, earlier.their_figure)
    return not theirs or bool(told)
