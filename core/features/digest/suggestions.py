"""What a channel might follow, going by its documents. No host is asked until someone presses."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.message import Bullets, Button, Message, bold, code, footnote, paragraph, text
from core.base.chat.outbox import QUOTING, post
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.models.chat import Tier
from core.base.services import Services
from core.base.store.database import Connection, first, rows
from core.base.store.jobs import Jobs
from core.base.text.plain import shorten
from core.features.digest.items import mark
from core.features.digest.mentions import mentions_in, site_of
from core.features.digest.sources import follow, how_to_follow, list_sources, sources_of
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND, Document, documents_by_id, last_part
from core.knowledge.provenance import POST, draw_on, quoting

FOLLOW_ACTION, SUGGEST_ACTION = "feed.follow", "feed.suggest"

_MOST_SHOWN, _MOST_UNASKED, _MOST_JUDGED = 10, 5, 150
_NAMED_DOCUMENTS = 3
_SCANNED_BYTES = 500_000
_OWN_REPOSITORIES = 4
_INSTRUCTIONS = """\
A team's documents name the numbered repositories, packages and sites below. Pick those whose \
releases or changelog the team would want to hear of, most useful first: software and services that \
it depends on, and whose changes could make its documents wrong. Leave out the team's own \
repositories and sites, placeholders from examples, social and chat sites, shops, perks and works \
of reference. Of several for one product, pick the one most likely to hold its release notes. \
Pick at most 10, and none if none is worth it."""


class Picked(BaseModel):
    numbers: list[int]


@dataclass(frozen=True, slots=True)
class Suggestion:
    address: str
    documents: Sequence[Document]

    @property
    def key(self) -> str:
        """All that a button or the channel keeps, so that the name goes with its documents."""
        return mark("source", self.address)

    @property
    def name(self) -> str:
        return self.address.removeprefix("https://").removeprefix("github:")

    @property
    def why(self) -> str:
        names = [shorten(each.name, 80) for each in self.documents[:_NAMED_DOCUMENTS]]
        more = len(self.documents) - len(names)
        return f"named in {', '.join(names)}{f' and {more:,} more' if more else ''}"


async def follow_or_suggest(
    services: Services, request: Request, *, sources: Sequence[str] = (), always: bool = False
) -> Result:
    if not sources:
        return await suggest(services, request)
    return await follow(services, request, sources=list(sources), always=always)


async def suggest(services: Services, request: Request) -> Result:
    named = await _unfollowed(services, request.db, request.channel)
    payer = Payer(request.channel, request.person)
    chosen, notes = await _chosen(services, payer, named)
    if not (chosen := chosen[:_MOST_SHOWN]):
        nothing = paragraph("The documents here name nothing more that I would follow.")
        message = Message(blocks=(nothing, how_to_follow()), place="private")
        return replace(answer(message, suggestions=[]), notes=notes)
    message = await quoting(request, _message(chosen), _shown_documents(chosen))
    found = [{"source": s.address, "documents": [d.name for d in s.documents]} for s in chosen]
    return replace(answer(message, suggestions=found), notes=notes)


async def list_and_offer(services: Services, request: Request) -> Result:
    """Choosing may take a model's time, which `sources` does not wait for."""
    listed = await list_sources(request)
    named = await _unfollowed(services, request.db, request.channel)
    if not (named if services.models.available else _plausible(named)):
        return listed
    (message,) = listed.messages
    hint = footnote("The documents here name more to follow. See what with ", code("follow"), ".")
    buttons = (Button(label="Suggest sources", action=SUGGEST_ACTION),) * bool(request.origin)
    offer = replace(message, blocks=(*message.blocks, hint), buttons=buttons)
    return replace(listed, messages=(offer,))


async def offer(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    """After documents were added. It speaks at most once a day, and weighs each name only once."""
    async with services.database.connection() as db:
        query = "SELECT weighed_sources FROM channels WHERE id = %s"
        row = await first(db, f"{query} AND suggested_at < now() - interval '1 day'", [channel_id])
        if not row:
            return
        channel = await channel_by_id(db, channel_id)
        named = await _unfollowed(services, db, channel)
    weighed = set(row["weighed_sources"])
    if weighed.issuperset(each.key for each in named):
        return
    chosen, _ = await _chosen(services, Payer(channel), named)
    new = [each for each in chosen[:_MOST_SHOWN] if each.key not in weighed][:_MOST_UNASKED]
    key = f"{QUOTING}{mark('suggested', str(services.clock()))}"
    async with services.database.transaction() as db:
        if new and not await draw_on(db, channel, POST(key), _shown_documents(new)):
            await post(db, channel_id, replace(_message(new), key=key))
        await db.execute(
            "UPDATE channels SET weighed_sources = %s,"
            " suggested_at = CASE WHEN %s THEN now() ELSE suggested_at END WHERE id = %s",
            [[*weighed.union(each.key for each in named)], bool(new), channel_id],
        )


async def press_follow(services: Services, request: Request, *, key: str) -> Result:
    for each in await _named(services, request.db, request.channel):
        if each.key == key:
            return await follow(services, request, sources=[each.address])
    cause = "No document here names that any more."
    raise Problem("not_found", cause, "Use follow with no address to see what they name now.")


def _message(chosen: Sequence[Suggestion]) -> Message:
    return Message(
        blocks=(
            paragraph("The documents here name these. Shall I follow their releases and changes?"),
            Bullets(tuple(text(bold(each.name), f": {each.why}") for each in chosen)),
            footnote("I look for a feed or a changelog only once a manager follows it."),
        ),
        buttons=tuple(
            Button(
                label=shorten(f"Follow {s.name}", 70),
                action=FOLLOW_ACTION,
                arguments={"key": s.key},
            )
            for s in chosen
        ),
    )


def _shown_documents(chosen: Sequence[Suggestion]) -> set[int]:
    return {document.id for each in chosen for document in each.documents[:_NAMED_DOCUMENTS]}


async def _chosen(
    services: Services, payer: Payer, named: Sequence[Suggestion]
) -> tuple[list[Suggestion], tuple[str, ...]]:
    """The model gives only numbers, since it sees what the documents say."""
    if not (named and services.models.available):
        return _plausible(named), ()
    judged = named[:_MOST_JUDGED]
    try:
        picked = await services.models.ask(
            Picked,
            instructions=_INSTRUCTIONS,
            material="\n".join(f"{n}. {s.address}, {s.why}" for n, s in enumerate(judged, 1)),
            tier=Tier.FAST,
            payer=payer,
            purpose="sources",
        )
    except Problem as problem:
        return _plausible(named), (f"These were chosen without the model. {problem.cause}",)
    return [judged[n - 1] for n in dict.fromkeys(picked.numbers) if 0 < n <= len(judged)], ()


def _plausible(named: Sequence[Suggestion]) -> list[Suggestion]:
    """Without a model: not the team's own, nor a site that one document links to in passing."""
    owners = Counter(s.name.partition("/")[0] for s in named if s.address.startswith("github:"))
    own = {o for o, n in owners.items() if n >= _OWN_REPOSITORIES and 2 * n > owners.total()}
    homes = {document.url or "" for each in named for document in each.documents}
    own |= {home.split("/")[3] for home in homes if home.startswith("https://github.com/")}
    own |= {site_of(home) for home in homes} - {""}
    projects = {s.name.partition("/")[2] for s in named if s.address.startswith("github:")}

    def is_plausible(each: Suggestion) -> bool:
        kind, _, name = each.address.partition(":")
        if kind == "github":
            return name.partition("/")[0] not in own
        if not (site := site_of(each.address)):
            return name not in projects
        is_passing = each.name == site and len(each.documents) < 2
        return not is_passing and not site.startswith((*own, *(f"{p}." for p in projects)))

    def weight(each: Suggestion) -> float:
        return len(each.documents) / (3 if each.name == site_of(each.address) else 1)

    return sorted(filter(is_plausible, named), key=weight, reverse=True)


async def _unfollowed(services: Services, db: Connection, channel: Channel) -> list[Suggestion]:
    followed = {a for each in await sources_of(db, channel.id) for a in (each.url, each.asked_as)}
    followed |= {f"https://{site_of(address)}" for address in followed}
    # A repository's changelog file, or a package, stands for the repository too.
    followed |= {each for address in followed for each in mentions_in("", address)}
    return [each for each in await _named(services, db, channel) if each.address not in followed]


async def _named(services: Services, db: Connection, channel: Channel) -> list[Suggestion]:
    """Those that most documents name come first."""
    shelves = await visible(db, channel.audience, SHELF_KIND)
    await _scan(services, shelves)
    found = await rows(
        db,
        "SELECT id, mentions FROM documents JOIN entries USING (id)"
        " WHERE shelf_id = ANY (%s::bigint[]) AND mentions <> '{}'",
        [shelves],
    )
    documents = await documents_by_id(db, [row["id"] for row in found])
    naming = defaultdict(list)
    for row in found:
        for address in row["mentions"] if row["id"] in documents else ():
            naming[address].append(documents[row["id"]])
    named = (Suggestion(a, sorted(some, key=lambda d: d.name)) for a, some in naming.items())
    return sorted(named, key=lambda each: (-len(each.documents), each.address))


async def _scan(services: Services, shelves: Sequence[int]) -> None:
    """Each document once. Only a file of text has its links' targets, so others go by their words."""
    while True:
        async with services.database.transaction() as db:
            unscanned = await rows(
                db,
                """
                SELECT id, substr(original, 1, %(most)s) AS original,
                    (SELECT min(given_name) FROM document_names
                        WHERE document_id = documents.id) AS name,
                    (SELECT left(string_agg(text, E'\\n'), %(most)s) FROM passages
                        WHERE entry_id = documents.id AND position < 500) AS words
                FROM documents JOIN entries USING (id)
                WHERE shelf_id = ANY (%(shelves)s::bigint[]) AND mentions IS NULL
                LIMIT 50 FOR NO KEY UPDATE OF documents SKIP LOCKED
                """,
                {"most": _SCANNED_BYTES, "shelves": list(shelves)},
            )
            for row in unscanned:
                is_text = b"\0" not in row["original"] and not row["original"].startswith(b"%PDF")
                words = row["original"].decode("utf-8-sig", "replace") if is_text else row["words"]
                found = await asyncio.to_thread(
                    mentions_in, last_part(row["name"] or ""), words or ""
                )
                await db.execute(
                    "UPDATE documents SET mentions = %s WHERE id = %s", [found, row["id"]]
                )
        if not unscanned:
            return
