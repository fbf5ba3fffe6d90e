"""Finding what was said: the messages that match, each with the talk around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo
from itertools import zip_longest

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.talk import excerpt_of
from core.base.chat.transcript import HIDDEN_PAST, MISSING_INTENT
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, Row, first, rows
from core.base.text.sentences import Excerpt
from core.knowledge.history.messages import SHELF_KIND
from core.knowledge.memory.recall import Asked, in_their_talk, periods_in, shortlisted
from core.knowledge.search.search import search

_HITS = 10
_HEADING_CHARS = 70  # What a message's author and date take in a prompt.
_THREAD_REACH, _CHANNEL_REACH = 15, 3  # messages on either side of a hit
_SAME_TALK = timedelta(hours=2)

_AROUND = """
    (SELECT id FROM history_messages WHERE {same} AND said_at < hit.said_at
        ORDER BY said_at DESC LIMIT %(reach)s)
    UNION ALL (SELECT id FROM history_messages WHERE {same} AND said_at > hit.said_at
        ORDER BY said_at LIMIT %(reach)s)
"""
_IN_CONVERSATION = _AROUND.format(
    same="(channel_id, conversation) = (hit.channel_id, hit.conversation)"
)
_IN_CHANNEL = _AROUND.format(
    same="channel_id = hit.channel_id AND coalesce(thread, ref) = ref"
    " AND said_at BETWEEN hit.said_at - %(near)s AND hit.said_at + %(near)s"
)
_WORDS = """history_messages said,
    LATERAL (SELECT id AS passage_id, text FROM passages WHERE entry_id = said.id LIMIT 1) words"""
_OF_THE_DAYS = f"""
    SELECT passage_id
    FROM unnest(%(firsts)s::date[], %(untils)s::date[]) period (first, until), LATERAL (
        SELECT passage_id FROM {_WORDS}
        WHERE channel_id = ANY (%(readers)s) AND said_at >= first AND said_at < until
        ORDER BY said_at LIMIT %(most)s) dated
"""


@dataclass(frozen=True, slots=True)
class Talks:
    # The best first, and each in its order. An excerpt's origin is its entry.
    said: Sequence[Sequence[Excerpt]] = ()
    notes: Sequence[str] = ()


async def talks_about(
    services: Services,
    db: Connection,
    channel: Channel,
    query: str,
    limit_chars: int,
    clock: tzinfo = UTC,
) -> Talks:
    """In the channel's history or, `across` channels, in those of a person's channels."""
    readers = [channel.id, *channel.across]
    kept = await rows(db, "SELECT * FROM histories WHERE channel_id = ANY (%s)", [readers])
    if not kept:
        return Talks()
    talks: dict[tuple[int, str], list[Row]] = {}
    taken = set[int]()
    hits = [
        await _around(db, id) for id in await best_messages(services, db, channel, query, _HITS)
    ]
    found_in = {hit[0]["channel_id"] for hit in hits if hit}
    hidden = {
        row["channel_id"]: why
        for row in kept
        if row["channel_id"] in found_in and (why := await _why_hidden(services, db, row))
    }
    hits = [hit for hit in hits if hit and hit[0]["channel_id"] not in hidden]
    # Every hit before any neighbour, and near neighbours before far ones.
    for nth in zip_longest(*hits):
        for hit, row in zip(hits, nth, strict=True):
            if row and row["id"] not in taken and len(row["text"]) <= limit_chars:
                taken.add(row["id"])
                limit_chars -= len(row["text"]) + _HEADING_CHARS
                talks.setdefault((row["channel_id"], hit[0]["conversation"]), []).append(row)
    said = [
        [
            excerpt_of(
                row["name"], row["text"], row["url"], row["said_at"].astimezone(clock), row["id"]
            )
            for row in sorted(talk, key=lambda row: row["said_at"])
        ]
        for talk in talks.values()
    ]
    unread = not all(row["read_at"] for row in kept)
    notes = ["I have not read all of the chat history yet."] * unread
    return Talks(said, [*notes, *hidden.values()])


async def _why_hidden(services: Services, db: Connection, history: Row) -> str:
    """Who may read a channel's past can change at any time, so the platform is asked each time."""
    try:
        if transcript := services.people.transcript(await channel_by_id(db, history["channel_id"])):
            await transcript.check()
    except Problem as problem:
        if problem.code == "no_token":  # This process cannot ask, so the last pass has the say.
            return str(history["problem"][1]) if HIDDEN_PAST in (history["problem"] or ()) else ""
        if problem.code != MISSING_INTENT:
            return f"I left out the chat history. {problem}"
    return ""


async def best_messages(
    services: Services, db: Connection, channel: Channel, query: str, limit: int
) -> list[int]:
    """Scored as memories are: a reply gains by the question before it, and by the day asked for."""
    found = await search(services, db, channel.audience, query, kinds=[SHELF_KIND])
    if not found:
        return []
    today = (now := services.clock()).date()
    asked = Asked(periods=periods_in(query, today, today), now=now)
    days = asked.days | {"readers": [channel.id, *channel.across]}
    of_the_days = await rows(db, _OF_THE_DAYS, days) if asked.periods else []
    read = await rows(
        db,
        f"""
        WITH hit AS (
            SELECT history_messages.*, passages.id = ANY (%(best)s::bigint[]) AS leads
            FROM passages JOIN history_messages ON history_messages.id = entry_id
            WHERE passages.id = ANY (%(listed)s::bigint[]))
        SELECT id, passage_id, channel_id, 'message' AS kind, text, author, name, false AS from_bot,
            said_at, conversation AS thread, 0 AS importance, '' AS act, '' AS topic, url,
            NULL AS superseded_by, (SELECT count(*) FROM history_messages WHERE said_at < said.said_at
                AND (channel_id, conversation) = (said.channel_id, said.conversation)) AS turn
        FROM {_WORDS} WHERE id = ANY (ARRAY(
            SELECT id FROM hit
            UNION SELECT near.id FROM hit, LATERAL ({_IN_CONVERSATION}) near WHERE leads))
        """,
        shortlisted(found, of_the_days),
    )
    return [each.memory.id for each in (await in_their_talk(found, read, asked))[:limit]]


async def _around(db: Connection, hit: int) -> list[Row]:
    """Itself, the start of its thread, and then the messages around it, nearest first."""
    row = await first(db, "SELECT thread FROM history_messages WHERE id = %s", [hit])
    thread = row and row["thread"]
    return await rows(
        db,
        f"""
        WITH hit AS (SELECT * FROM history_messages WHERE id = %(hit)s)
        SELECT * FROM {_WORDS} WHERE id = ANY (ARRAY(
            SELECT id FROM hit UNION SELECT root.id FROM hit JOIN history_messages root
                ON (root.channel_id, root.ref) = (hit.channel_id, hit.thread)
            UNION SELECT near.id FROM hit, LATERAL ({_IN_CONVERSATION if thread else _IN_CHANNEL}) near))
        ORDER BY id <> %(hit)s, ref IS DISTINCT FROM %(thread)s,
            abs(extract(epoch FROM said_at - (SELECT said_at FROM hit)))
        """,
        {
            "hit": hit,
            "thread": thread,
            "reach": _THREAD_REACH if thread else _CHANNEL_REACH,
            "near": _SAME_TALK,
        },
    )
