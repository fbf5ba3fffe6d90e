"""What went before in a thread."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import zip_longest

from core.agent.plan import Work, asked_of, cited_by
from core.base.chat.request import Conversation, Request
from core.base.errors import Problem
from core.base.outside.exports import Heading, Paragraph, Quote, Statement, documents_in, statement
from core.base.runs.run import Run
from core.base.store.database import Row, first, rows
from core.base.text.sentences import Excerpt
from core.features.actions.cards import REJECT_ACTION
from core.features.answers.records import cited_in, threads_of
from core.features.artifacts import records
from core.features.artifacts.artifacts import sources_of
from core.features.artifacts.records import ARTIFACT
from core.features.research.queries import runs_of_words
from core.features.roadmaps.records import REPLAN
from core.features.watches.messages import END
from core.knowledge.evidence.sources import References
from core.knowledge.memory.threads import thread_key
from core.knowledge.provenance import ANSWER, DOCUMENT, MEMORY, POST, behind, standing_for

_MOST_EARLIER = 3
_LATELY = timedelta(minutes=10)  # A direct message has no thread to say what it follows.
# By a button of theirs.
_NUMBERED = {END: "watch", REPLAN: "roadmap", REJECT_ACTION: "approval request"}


@asynccontextmanager
async def conversation_of(run: Run) -> AsyncIterator[Conversation]:
    """It holds a transaction, so ask no model inside."""
    async with run.transaction() as db:
        thread = asked_of(run).thread
        yield Conversation(
            db=db, channel=run.channel, person=run.person, thread=thread, subject=run.subject
        )


async def earlier_requests(here: Conversation) -> dict[int, str]:
    """This person's by memory, oldest first, without any that repeats a passage quoted here."""
    where = {"channel": here.channel.id, "threads": threads_of(here)}
    found = await rows(
        here.db,
        "SELECT id, text FROM memories WHERE channel_id = %(channel)s AND kind = 'message'"
        " AND author = %(author)s AND NOT from_bot AND (thread = ANY (%(threads)s)"
        " OR thread = %(key)s AND said_at > now() - %(lately)s) ORDER BY id DESC LIMIT %(most)s",
        where
        | {"key": thread_key(here.channel, None), "lately": _LATELY}
        | {"author": here.person.key, "most": _MOST_EARLIER},
    )
    passages = await rows(
        here.db,
        "SELECT DISTINCT snapshot FROM citations JOIN answers ON id = answer_id"
        " WHERE channel_id = %(channel)s AND thread = ANY (%(threads)s)",
        where,
    )
    quoted = {run for row in passages for run in runs_of_words(row["snapshot"])}
    return {
        r["id"]: r["text"] for r in reversed(found) if quoted.isdisjoint(runs_of_words(r["text"]))
    }


async def numbered_in(request: Request) -> list[str]:
    """Such as "watch 3": what the thread or the message replied to shows, and commands can name."""
    origin = request.origin
    if not (refs := list(filter(None, (origin.thread, origin.reply_to))) if origin else []):
        return []
    found = await rows(
        request.db,
        """
        SELECT what, number FROM outbox, LATERAL (
            SELECT action AS what, arguments ->> 'id' AS number FROM buttons
            WHERE outbox_id = outbox.id AND action = ANY (%(actions)s)
            UNION ALL
            SELECT source_kind, source_key FROM provenance
            WHERE (kind, key, source_kind, channel_id) = (%(post)s, outbox.key, %(memory)s, %(channel)s)
        ) shown
        WHERE outbox.channel_id = %(channel)s AND NOT private
            AND (refs && %(refs)s OR asker IS NOT NULL AND coalesce(thread, under) = ANY (%(refs)s))
        GROUP BY 1, 2 ORDER BY max(outbox.id) DESC LIMIT 5
        """,
        {"channel": request.channel.id, "actions": list(_NUMBERED), "refs": refs}
        | {"post": POST, "memory": MEMORY},
    )
    return [f"{_NUMBERED.get(row['what'], row['what'])} {row['number']}" for row in found]


async def not_kept(here: Conversation, said: Sequence[Excerpt]) -> list[Excerpt]:
    """What people wrote to the bot is cited as its memory, so that `forget` finds the quote."""
    kept = await rows(
        here.db,
        "SELECT author, text FROM memories"
        " WHERE channel_id = %s AND thread = %s AND kind = 'message' AND NOT from_bot",
        [here.channel.id, thread_key(here.channel, here.thread)],
    )
    return [
        each
        for each in said
        if not any(row["author"] == each.author and each.text.endswith(row["text"]) for row in kept)
    ]


async def under_discussion(here: Conversation) -> Work:
    """The artifact replied to, or the thread's latest answer or artifact, or else its card."""
    subject = here.subject
    if subject and subject.kind == ARTIFACT and not await _alerted_since(here, int(subject.id)):
        return gist_of(await records.find(here.db, here.channel.id, int(subject.id)))
    latest = await first(
        here.db,
        """
        SELECT id AS answer_id, NULL AS artifact_id, answer, question, claims, created_at,
            thread = ANY (%(threads)s) AS in_thread
        FROM answers WHERE channel_id = %(channel)s AND (thread = ANY (%(threads)s)
            OR %(loose)s AND thread IS NOT NULL AND created_at > now() - %(lately)s)
        UNION ALL SELECT NULL, artifacts.id, NULL, NULL, NULL, started_at, thread = ANY (%(threads)s)
        FROM artifacts JOIN runs ON runs.id::text = run
        WHERE runs.channel_id = %(channel)s AND (thread = ANY (%(threads)s)
            OR %(loose)s AND started_at > now() - %(lately)s)
        ORDER BY in_thread DESC NULLS LAST, created_at DESC LIMIT 1
        """,
        {"channel": here.channel.id, "threads": threads_of(here)}
        | {"loose": here.channel.direct and not subject, "lately": _LATELY},
    )
    if latest and latest["artifact_id"]:
        return gist_of(await records.find(here.db, here.channel.id, latest["artifact_id"]))
    if latest:
        return await _answer(here, latest)
    card = (subject.title, subject.text, subject.url) if subject else ()
    return Work(prose=tuple(statement(part) for part in card if part))


async def _alerted_since(here: Conversation, artifact_id: int) -> bool:
    """A watch has told this thread that the artifact's latest version is out of date."""
    query = """
        SELECT 1 FROM alerts JOIN answers ON answers.id = answer_id
        WHERE channel_id = %s AND thread = ANY (%s) AND alerts.created_at > (
            SELECT max(created_at) FROM artifact_versions WHERE artifact_id = %s)
    """
    where = [here.channel.id, threads_of(here), artifact_id]
    return await first(here.db, query, where) is not None


def gist_of(artifact: records.Artifact) -> Work:
    """What stands under its first heading."""
    document = artifact.document
    cited, prose = document.cited(), list[Statement]()
    for block, following in zip_longest(document.blocks, document.blocks[1:]):
        if isinstance(block, Heading) and prose:
            break
        if isinstance(block, Paragraph) and not _is_remark(block, following):
            prose += block.prose
        elif isinstance(block, Quote) and not cited[block.n][0].removed:
            prose.append(statement(f"“{cited[block.n][1].quote}”", cites=[block.n]))
    return Work(
        prose=tuple(prose),
        sources=cited_by(prose, document.sources),
        documents=tuple(documents_in(document)),
        artifact=artifact.id,
    )


def _is_remark(paragraph: Paragraph, following: object) -> bool:
    """Small print, or the line that introduces quotes. It is no claim, and nothing to pass on."""
    uncited = paragraph.look == "plain" and not any(each.cites for each in paragraph.prose)
    return paragraph.look == "note" or (uncited and isinstance(following, Quote))


async def _require_own(here: Conversation, entry_ids: Sequence[int]) -> None:
    """A DM reads other channels. What leaves one is for that channel's rules and approvers."""
    seen = await standing_for(here.db, here.channel, entry_ids)
    if here.channel.direct and len(seen) < len(entry_ids):
        cause = (
            "That answer draws on another channel, so I do not send, save or reuse it from here."
        )
        remedy = "Ask your question in that channel, and then ask for this in the answer's thread."
        raise Problem("not_allowed", cause, remedy)


async def _answer(here: Conversation, row: Row) -> Work:
    references, this = References(), ANSWER(row["answer_id"])
    await _require_own(here, await behind(here.db, this))
    references.cite((await cited_in(here.db, row["answer_id"])).values())
    words = f"{row['answer']}: {row['question']}" if row["claims"] else row["answer"]  # A verdict.
    return Work(
        prose=(statement(words, cites=references.numbers.values()),),
        sources=tuple(sources_of(references)),
        documents=tuple(await behind(here.db, this, DOCUMENT)),
        memories=tuple(f"memory {each}" for each in await behind(here.db, this, MEMORY)),
    )
