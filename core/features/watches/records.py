"""Watches and their alerts in Postgres.

A watch, an alert and a brief each rest on an answer. They are withdrawn as answers are, and the
agent finds an alert as the latest answer of its thread.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from core.base.chat.channels import LOCAL, Channel
from core.base.chat.erasure import Eraser, Erasure
from core.base.chat.layout.tidy import words
from core.base.errors import Problem
from core.base.outside.exports import Document, Paragraph, Quote, documents_in
from core.base.services import Services
from core.base.store.database import Connection, Stored, first, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import one_line, shorten
from core.base.text.sentences import Excerpt, Sentence, whole
from core.features.answers.records import cited_in
from core.features.answers.verdicts import LABELS
from core.features.artifacts.records import ARTIFACT, Artifact
from core.knowledge.evidence.checker import shared_terms
from core.knowledge.provenance import Kind, Thing, standing_for

MOST_QUOTES = 20
QUOTES = Kind("watch")  # What a watch quotes and can do without, by the id of its answer.
OWN_MESSAGE = "watch:"  # How the key begins, unless the watch was announced under its verdict.

_SAID_CHARS = 500
_CLOSE = 0.4  # Of a claim's terms.
_UNJUDGED = f"{LABELS['unjudged']}: "

READ_NEWS = Job("watches.read_news")
VISIT_WEB = Job("watches.visit_web")
POST_BRIEF = Job("watches.post_brief")

Timer = Literal["web", "brief"]

_JOBS = {"news": READ_NEWS, "web": VISIT_WEB, "brief": POST_BRIEF}
# The terminal chat keeps its jobs in memory, and a queued job gives up in the end.
_OFFER_AGAIN_AFTER = timedelta(minutes=15)


@dataclass(frozen=True, slots=True, kw_only=True)
class Conclusion:
    """What a watch keeps of a verdict or a report, with its evidence. A stored format."""

    title: str  # The claim or the question, in a person's words.
    said: str  # What was concluded. It may hold the words of documents.
    claims: tuple[str, ...] = ()
    quotes: tuple[Excerpt, ...] = ()
    documents: tuple[int, ...] = ()  # Ids of all that it drew on, quoted or not.
    report: int | None = None
    version: int | None = None

    @property
    def held(self) -> list[Sentence]:
        """What news is compared with. A claim is an excerpt without a source."""
        # To go against a claim that was found wanting is to agree with the verdict.
        refuted = self.said.startswith((f"{LABELS['contradicted']}:", f"{LABELS['mixed']}:"))
        claimed = (Excerpt(source="", text=claim) for claim in self.claims if not refuted)
        return list(map(whole, (*self.quotes, *claimed)))

    @property
    def reports(self) -> list[Thing]:
        """A watch and its alerts repeat what the report concluded, and so go with it."""
        return [ARTIFACT(self.report)] if self.report else []

    @property
    def of_pages(self) -> list[Excerpt]:
        """A document with an address is not among these: its link is read again anyway."""
        return [each for each in self.quotes if each.url and not each.origin]


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """A stored format."""

    ours: Excerpt
    theirs: Excerpt  # With no text where the source has dropped our sentence.
    our_figure: str = ""
    their_figure: str = ""
    certain: bool = False  # A model judged it, or the very source that was cited has changed.
    supports: bool = False  # It is the first evidence for a claim that had none.


@dataclass(frozen=True, slots=True, kw_only=True)
class Watch:
    id: int
    channel_id: int
    author: str
    asker: str
    answer_id: UUID
    message_key: str
    conclusion: Conclusion
    searchable: bool  # Someone asked for its title to be put to the web.
    paused: bool
    created_at: datetime
    alerts: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    id: int
    answer_id: UUID
    changes: tuple[Change, ...]
    created_at: datetime


CONCLUSION, CHANGES = Stored(Conclusion), Stored(tuple[Change, ...])
_WATCH, ALERT = Stored(Watch), Stored(Alert)


async def watches_where(db: Connection, condition: str, **parameters: object) -> list[Watch]:
    found = await rows(
        db,
        "SELECT id, channel_id, author, asker, answer_id, message_key, conclusion, searchable,"
        " paused, created_at, (SELECT count(*) FROM alerts WHERE watch_id = watches.id) AS alerts"
        f" FROM watches WHERE {condition}",
        parameters,
    )
    return list(map(_WATCH.load, found))


async def active_in(db: Connection, channel: Channel) -> list[Watch]:
    return await watches_where(
        db, "channel_id = %(channel)s AND NOT paused ORDER BY id", channel=channel.id
    )


async def find(db: Connection, channel: Channel, written: str) -> Watch:
    if number := re.fullmatch(r"#?([0-9]{1,18})", written):
        this = "channel_id = %(channel)s AND id = %(id)s"
        for watch in await watches_where(db, this, channel=channel.id, id=int(number[1])):
            return watch
    cause = f"This channel has no watch {shorten(written, 40)}. It may have ended."
    raise Problem("not_found", cause, "List them with `watches`.")


async def pause(db: Connection, watch: Watch) -> None:
    """It keeps the news that is still unread, and a trigger adds what comes later."""
    await db.execute("UPDATE watches SET paused = true WHERE id = %s", [watch.id])
    await db.execute(
        "INSERT INTO missed_news SELECT %(watch)s, item_id, document_id FROM watch_chores"
        " WHERE channel_id = %(channel)s AND kind = 'news'"
        " AND coalesce(%(watch)s < before_watch, true) ON CONFLICT DO NOTHING",
        {"watch": watch.id, "channel": watch.channel_id},
    )


async def resume(db: Connection, channel: Channel, watch: Watch) -> None:
    """What it missed is news again. Older watches have seen that, and tell nothing twice."""
    await db.execute("UPDATE watches SET paused = false WHERE id = %s", [watch.id])
    await db.execute(
        "WITH missed AS (DELETE FROM missed_news WHERE watch_id = %s RETURNING *)"
        " INSERT INTO watch_chores (channel_id, local, kind, before_watch, item_id, document_id)"
        " SELECT %s, %s, 'news', watch_id + 1, item_id, document_id FROM missed",
        [watch.id, channel.id, channel.platform == LOCAL],
    )
    await start_daily_visits(db, channel)


async def alerts_of(db: Connection, watch: Watch) -> list[Alert]:
    query = "SELECT * FROM alerts WHERE watch_id = %s ORDER BY id"
    return list(map(ALERT.load, await rows(db, query, [watch.id])))


async def all_standing_for(
    db: Connection, channel: Channel, entry_ids: Collection[int]
) -> dict[int, int] | None:
    """As `standing_for`, but None if the channel no longer sees one of them."""
    today = await standing_for(db, channel, entry_ids)
    return today if today.keys() >= set(entry_ids) else None


# Taking a conclusion from a verdict or a report.


async def of_verdict(db: Connection, channel_id: int, answer_id: UUID) -> tuple[Conclusion, str]:
    """With the key of the person who made the claim."""
    query = "SELECT * FROM answers WHERE id = %s AND channel_id = %s"
    if not (verdict := await first(db, query, [answer_id, channel_id])):
        raise Problem("not_found", "That verdict was withdrawn.", "Verify the claim again.")
    quotes = [alone(sentence) for sentence in (await cited_in(db, answer_id)).values()]
    claim = shorten(verdict["question"], _SAID_CHARS)
    if verdict["answer"] in (LABELS["unjudged"], LABELS["not_found"]):
        # Its quotes are only the closest that there were, which need not be close.
        quotes = [q for q in quotes if shared_terms(claim, f"{q.heading} {q.text}") >= _CLOSE]
    conclusion = Conclusion(
        title=claim,
        said=f"{verdict['answer']}: {claim}".removeprefix(_UNJUDGED),
        claims=tuple(verdict["claims"]),
        quotes=tuple(quotes[:MOST_QUOTES]),
        documents=tuple(sorted({each.origin for each in quotes if each.origin})),
    )
    return conclusion, verdict["author"]


def of_report(report: Artifact) -> Conclusion:
    """Quotes are numbered in the order of use, so those of the answer are the last to be cut."""
    document = report.document
    quotes = [
        source.sentence(cited).excerpt
        for _, (source, cited) in sorted(document.cited().items())
        if not source.removed
    ]
    leads = (b for b in document.opening() if isinstance(b, Paragraph) and b.look == "lead")
    lead = [one_line(words(each.text)) for block in leads for each in block.prose]
    label, _, claim = " ".join(lead).partition(": ")
    is_verdict = label in LABELS.values()
    said = " ".join(lead) or _opening_quotes(document) or document.title
    return Conclusion(
        title=document.title,
        said=shorten(said.removeprefix(_UNJUDGED), _SAID_CHARS),
        claims=(claim,) if is_verdict else (),
        quotes=tuple(quotes[:MOST_QUOTES]),
        documents=tuple(sorted(documents_in(document))),
        report=report.id,
        version=report.version,
    )


def alone(sentence: Sentence) -> Excerpt:
    return replace(sentence.excerpt, text=sentence.text)


def _opening_quotes(document: Document) -> str:
    """Where no model wrote an answer. One quote alone would pass for it, though the next differs."""
    cited = document.cited()
    shown = [cited[block.n] for block in document.opening() if isinstance(block, Quote)]
    quotes = [f"“{one_line(each.quote)}”" for source, each in shown if not source.removed]
    return " and ".join(quotes[:2])


# What is due, as rows that one query of the tick finds. Triggers add the news.


async def sweep(services: Services, db: Connection, jobs: Jobs, only: Channel | None) -> None:
    now = services.clock()
    due = await rows(
        db,
        f"""
        UPDATE watch_chores SET offer_at = %(again)s WHERE id = ANY (ARRAY(
            SELECT id FROM watch_chores
            WHERE {"channel_id = %(only)s" if only else "NOT local"} AND offer_at <= %(now)s
            ORDER BY offer_at LIMIT 2000 FOR UPDATE SKIP LOCKED))
        RETURNING channel_id, kind
        """,
        {"now": now, "again": now + _OFFER_AGAIN_AFTER, "only": only and only.id},
    )
    for channel_id, kind in sorted({(row["channel_id"], row["kind"]) for row in due}):
        await defer(db, jobs, channel_id, kind)


async def defer(db: Connection, jobs: Jobs, channel_id: int, kind: str) -> None:
    # Two lanes for the web, so that it never takes all the places on the long queue.
    lane = channel_id % 2 if kind == "web" else channel_id
    await jobs.defer(db, _JOBS[kind], lock=f"watches:{kind}:{lane}", channel_id=channel_id)


async def set_timer(db: Connection, channel: Channel, kind: Timer, at: datetime) -> None:
    await db.execute(
        "INSERT INTO watch_chores (channel_id, local, kind, due_at, offer_at)"
        " VALUES (%(channel)s, %(local)s, %(kind)s, %(at)s, %(at)s)"
        " ON CONFLICT (channel_id, kind) WHERE kind <> 'news'"
        " DO UPDATE SET due_at = %(at)s, offer_at = %(at)s",
        {"channel": channel.id, "local": channel.platform == LOCAL, "kind": kind, "at": at},
    )


async def start_daily_visits(db: Connection, channel: Channel) -> None:
    await db.execute(
        "INSERT INTO watch_chores (channel_id, local, kind, due_at, offer_at)"
        " VALUES (%s, %s, 'web', now() + interval '1 day', now() + interval '1 day')"
        " ON CONFLICT DO NOTHING",
        [channel.id, channel.platform == LOCAL],
    )


async def drop_timer(db: Connection, channel_id: int, kind: Timer) -> None:
    query = "DELETE FROM watch_chores WHERE channel_id = %s AND kind = %s"
    await db.execute(query, [channel_id, kind])


async def is_due(db: Connection, channel_id: int, kind: Timer, now: datetime) -> bool:
    """A transaction that is told so holds the timer, and the next one sees how it was set."""
    query = (
        "SELECT 1 FROM watch_chores WHERE channel_id = %s AND kind = %s AND due_at <= %s FOR UPDATE"
    )
    return await first(db, query, [channel_id, kind, now]) is not None


async def is_open(db: Connection, channel_id: int) -> bool:
    query = "SELECT 1 FROM channels WHERE id = %s AND closed IS NULL"
    return await first(db, query, [channel_id]) is not None


async def _erase(erasure: Erasure) -> Sequence[str]:
    """A watch goes with whoever started it, and with whoever made its claim."""
    await erasure.run(
        "DELETE FROM watches WHERE %(author)s IN (author, asker) AND channel_id = ANY (%(channels)s)"
    )
    return ()


ERASER = Eraser(erase=_erase, erases=("watches",), disowns=("brief_schedules",))
