"""What people do about a conflict: verify it, or say that it is none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from core.base.chat.message import link, whisper
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.text.sentences import Excerpt, Sentence, whole
from core.features.answers.claims import Claim
from core.features.answers.records import send
from core.features.answers.verdicts import Finding
from core.features.answers.verify import verdict_on, verify
from core.features.digest.cards import (
    DISMISSED,
    NEW,
    Card,
    Comparison,
    comparison_of,
    drop_comparison,
    find_card,
    rewrite,
)
from core.features.digest.holdings import stock_of
from core.features.digest.items import Item
from core.features.digest.ranking import item_vectors
from core.features.digest.standing import Dismissal, dismiss, measure
from core.knowledge.evidence.comparison import Mismatch
from core.knowledge.evidence.relate import Relation

_OVER_BUDGET = "The model's budget is spent, so I compared by words and figures alone."


async def verify_claim(services: Services, request: Request, card: str) -> Result:
    """The item is compared again as a digest does it, with the documents as they are now."""
    db, payer = request.db, Payer(request.channel, request.person)
    shown, item, before = await conflict_on(request, card)
    if not services.models.available:
        return await verify(services, request, before.theirs.quote)
    stock = replace(await stock_of(db, request.channel), reports=(), cards=())
    if services.embedder:
        with suppress(Problem):  # Its words will do.
            vectors = await item_vectors(
                services.database, db, services.embedder, {item.id: item}, request.progress
            )
            item = item._replace(vector=vectors[item.id])
    cases, notes = await measure(
        services, db, payer, stock, request.progress, [item], preview=False
    )
    by_change: dict[str, list[Comparison]] = {}
    now = cases[item.id].comparison
    for pair in now.pairs if now else ():
        by_change.setdefault(pair.theirs.quote, []).append(pair)
    findings = [_finding(Claim(change), pairs) for change, pairs in by_change.items()]
    findings = findings or [Finding(claim=Claim(before.theirs.quote), verdict="not_found")]
    notes += [_OVER_BUDGET] * cases[item.id].waits
    return await send(request, verdict_on(shown.title, findings, stock.documents, notes))


def _finding(claim: Claim, pairs: Sequence[Comparison]) -> Finding:
    quotes = tuple(map(_our_line, pairs))
    figures = (Mismatch(p.theirs.figure, (p.ours.figure,)) for p in pairs if p.ours.figure)
    found = Finding(claim=claim, verdict="unjudged", differences=tuple(dict.fromkeys(figures)))
    if pairs[0].relation is Relation.KNOWN:
        return replace(found, verdict="supported", supporting=quotes)
    if pairs[0].conflicts and pairs[0].by_model:
        return replace(found, verdict="contradicted", opposing=quotes)
    return replace(found, verdict="not_found" if pairs[0].by_model else "unjudged", closest=quotes)


def _our_line(pair: Comparison) -> Sentence:
    ours, holding = pair.ours, pair.holding
    origin = holding.id if holding.kind == "document" else None
    return whole(
        Excerpt(source=ours.source, text=ours.quote, where=ours.where, url=ours.url, origin=origin)
    )


async def not_a_conflict(request: Request, card: str) -> Result:
    db, channel_id = request.db, request.channel.id
    shown, _, comparison = await conflict_on(request, card)
    for pair in comparison.pairs:
        theirs = pair.theirs
        await dismiss(db, channel_id, Dismissal.of(pair.ours.quote, theirs.quote, theirs.figure))
    settled = replace(shown, standing=NEW, reasons=(DISMISSED, *shown.reasons))
    await rewrite(db, channel_id, settled)
    await drop_comparison(db, channel_id, shown.id)
    told = whisper(
        "Noted: ",
        link(shown.title, shown.url),
        " is not a conflict. I will not raise those statements here again.",
    )
    return Result(messages=(told,), fields={"card": shown.id, "standing": NEW})


async def conflict_on(request: Request, written: str) -> tuple[Card, Item, Comparison]:
    found = await find_card(request, written)
    comparison = found.card and await comparison_of(request.db, request.channel.id, found.card.id)
    if not (found.card and comparison and comparison.outdates):
        cause = "That card has no open conflict."
        remedy = "It may have been dismissed, or its source removed. `why` shows how it stands."
        raise Problem("no_conflict", cause, remedy)
    return found.card, found.item, comparison
