"""What watches add to the bot, and `watches`: listing, showing, checking and pausing them."""

from dataclasses import replace
from functools import partial

from core.base.chat.channels import LOCAL, Channel
from core.base.chat.events import Role
from core.base.chat.message import (
    Block,
    Bullets,
    Button,
    Field,
    Message,
    Subject,
    bold,
    code,
    footnote,
    paragraph,
    text,
    whisper,
)
from core.base.chat.outbox import message_to_edit, revise
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Action, Feature
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.services import Services
from core.base.store.database import Connection, lock, rows
from core.base.text.plain import count, shorten
from core.features.answers.claims import Claim
from core.features.answers.records import WATCH, send
from core.features.answers.verify import judged
from core.features.digest.polls import poll_all
from core.features.digest.sources import sources_of
from core.features.research.feature import research
from core.features.watches import commands, messages, news, records, watches
from core.features.watches.brief import brief, post_brief
from core.features.watches.checks import WatchCheck
from core.features.watches.messages import controls, standing, title_of, watch_fields
from core.features.watches.records import Watch, alerts_of, find, watches_where

_PAGE = "watches.page"

_ON_A_PAGE = 10
_QUOTES_SHOWN = 3
_ALERTS_SHOWN = 3


def feature(services: Services) -> Feature:
    pause, resume = partial(_switch, paused=True), partial(_switch, paused=False)
    return Feature(
        commands={
            commands.WATCH: partial(watches.watch, services),
            commands.LIST: _list_watches,
            commands.CHECK: partial(_check_now, services),
            commands.PAUSE: pause,
            commands.RESUME: resume,
            commands.END: _end,
            commands.BRIEF: partial(brief, services),
        },
        actions={
            WATCH: Action(handler=partial(watches.watch_verdict, services)),
            "watches.report": Action(handler=partial(watches.watch_report, services)),
            messages.SHOW: Action(handler=_show),
            messages.SEARCH_DAILY: Action(handler=watches.search_daily),
            messages.PAUSE: Action(handler=pause),
            messages.RESUME: Action(handler=resume),
            messages.END: Action(handler=_end),
            _PAGE: Action(handler=_list_watches),
            messages.RESEARCH_AGAIN: Action(handler=partial(_research_again, services), slow=True),
        },
        jobs={
            records.READ_NEWS: partial(news.read_news_job, services),
            records.VISIT_WEB: partial(news.visit_web_job, services),
            records.POST_BRIEF: partial(post_brief, services),
        },
        sweeps=(partial(records.sweep, services),),
        suggesters={commands.WATCHES: _suggest},
        withdrawers={records.QUOTES: watches.withdraw},
        erasers=(records.ERASER,),
    )


async def _switch(request: Request, *, id: str, paused: bool) -> Result:
    watch = replace(await _own(request, id, "pause or resume"), paused=paused)
    await lock(request.db, "watches", request.channel.id)
    if paused:
        await records.pause(request.db, watch)
    else:
        await records.resume(request.db, request.channel, watch)
    await _announce(request, watch, "paused" if paused else "resumed")
    now = "paused. It catches up when it is resumed" if paused else "being checked again"
    message = replace(whisper(f"Watch {watch.id} is {now}."), buttons=controls(watch))
    return answer(message, **watch_fields(watch))


async def _own(request: Request, written: str, to_do: str) -> Watch:
    watch = await find(request.db, request.channel, written)
    if watch.author != request.person.key:
        request.require(Role.MANAGER, f"{to_do} someone else's watch")
    return watch


async def _announce(request: Request, watch: Watch, done: str) -> None:
    """Others in the thread would go on trusting a message that says "Watching"."""
    by = "the operator" if request.person.operator else request.person.name
    notice = messages.notice(watch, f"was {done} by {by}.", ended=done == "ended")
    db, where = request.db, (watch.channel_id, watch.message_key)
    if watch.message_key.startswith(records.OWN_MESSAGE):
        await revise(db, *where, notice)
        return
    shown = await message_to_edit(db, *where)
    if shown and (edited := messages.under_verdict(shown, watch, notice)):
        await revise(db, *where, edited)


async def _list_watches(request: Request, *, id: str = "", page: int | str = 1) -> Result:
    if id:
        return await _show(request, id=id)
    newest = "channel_id = %(channel)s ORDER BY id DESC"
    watches = await watches_where(request.db, newest, channel=request.channel.id)
    fields = list(map(watch_fields, watches))
    if not watches:
        how = ("Nothing is watched here. Press Watch on a verdict or a report, or use ",)
        return answer(whisper(*how, code("watch CLAIM"), "."), watches=fields)
    pages = -(-len(watches) // _ON_A_PAGE)
    page = min(int(page), pages)
    shown = watches[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]
    lines = tuple(text(bold(str(w.id)), f" {title_of(w)} · {standing(w)}") for w in shown)
    buttons = [messages.button(watch, f"Open {watch.id}", messages.SHOW) for watch in shown]
    if page < pages:
        buttons.append(Button(label="More", action=_PAGE, arguments={"page": str(page + 1)}))
    place = f"{count(len(watches), 'watch', 'watches')}{f' · page {page} of {pages}' * (pages > 1)}"
    hint = footnote(f"{place} · Open one to see its evidence, or to pause or end it.")
    message = Message(blocks=(Bullets(lines), hint), buttons=tuple(buttons), place="private")
    return answer(message, watches=fields)


async def _show(request: Request, *, id: str) -> Result:
    db, channel = request.db, request.channel
    watch = await find(db, channel, id)
    alerts, conclusion = await alerts_of(db, watch), watch.conclusion
    sides = messages.sides_of([change for alert in alerts for change in alert.changes])
    documents = {*conclusion.documents, *(side.origin for side in sides if side.origin)}
    # A channel that gains outside members loses sight of documents without anyone removing them.
    if await records.all_standing_for(db, channel, documents) is None:
        hidden = whisper(f"Watch {watch.id} rests on a document that this channel no longer sees.")
        return answer(replace(hidden, buttons=controls(watch)), **watch_fields(watch))
    blocks: list[Block] = [
        paragraph(bold(f"Watch {watch.id}"), f": {title_of(watch)}"),
        Field("We concluded", text(conclusion.said)),
        *map(messages.quoted, conclusion.quotes[:_QUOTES_SHOWN]),
    ]
    if told := [
        text(f"{alert.created_at.date()}: {messages.what_changed(change)}")
        for alert in alerts[-_ALERTS_SHOWN:]
        for change in alert.changes
    ]:
        blocks += [paragraph(bold("What changed")), Bullets(tuple(told))]
    blocks.append(footnote(f"{standing(watch)} · {count(len(conclusion.quotes), 'quote')} watched"))
    message = Message(blocks=tuple(blocks), buttons=controls(watch), place="private")
    return answer(
        await messages.search_offer(db, message, watch) if request.origin else message,
        **watch_fields(watch),
        conclusion=conclusion.said,
        citations=messages.cited_by(conclusion.quotes).citations,
        history=[messages.alert_fields(watch, alert) for alert in alerts],
    )


async def _check_now(services: Services, request: Request, *, id: str = "") -> Result:
    chosen = [await _own(request, id, "check")] if id else []
    if not chosen:
        request.require(Role.MANAGER, "check all of a channel's watches")
    elif chosen[0].paused:
        raise Problem("paused", f"Watch {chosen[0].id} is paused.", "Resume it first.")
    if not (active := len(await records.active_in(request.db, request.channel))):
        return answer(whisper("This channel has no watch to check."), alerts=[])
    printed = request.origin is None and request.channel.platform == LOCAL
    check = WatchCheck(services, Payer(request.channel, request.person), posts=not printed)
    await _read_sources(check, request)
    await news.read_news(check)
    if (await services.browser.rules(request.channel.id)).on:
        await request.progress("Reading the cited pages and searching…")
        await news.visit_web_now(check, chosen)
        if not chosen and active > (most := news.WATCHES_AT_ONCE):
            check.note(f"The web was used for the {most} watches that waited longest.")
    else:
        check.note("The web is off in this channel, so no page was read or searched for.")
    found = f"{count(len(check.alerts), 'alert')}." if check.alerts else "I found no change."
    shown = (
        [messages.alert_message(*each) for each in check.alerts] if request.origin is None else []
    )
    summary = whisper(f"Checked {count(active, 'watch', 'watches')}. {found}")
    return Result(
        messages=(*(replace(each, place="private") for each in shown), summary),
        fields={"alerts": [messages.alert_fields(*each) for each in check.alerts]},
        notes=tuple(check.notes),
    )


async def _read_sources(check: WatchCheck, request: Request) -> None:
    sources = [s.id for s in await sources_of(request.db, request.channel.id) if not s.resting]
    await poll_all(check.services, sources, check.services.clock(), request.progress)
    query = "SELECT count(*) FROM sources WHERE id = ANY (%s::bigint[]) AND error IS NOT NULL"
    for failing in await rows(request.db, f"{query} HAVING count(*) > 0", [sources]):
        check.note(f"{count(failing['count'], 'source')} could not be read. `sources` says why.")


async def _end(request: Request, *, id: str) -> Result:
    watch = await _own(request, id, "end")
    await request.db.execute("DELETE FROM watches WHERE id = %s", [watch.id])
    await _announce(request, watch, "ended")
    fields = {**watch_fields(watch), "status": "ended"}
    return answer(whisper(f"Watch {watch.id} has ended."), **fields)


async def _research_again(services: Services, request: Request, *, id: str, alert: str) -> Result:
    """The new source is read as a card's link is. A private claim still goes to no search engine."""
    watch = await find(request.db, request.channel, id)
    alerts = await alerts_of(request.db, watch)
    sources = [c.theirs for each in alerts if str(each.id) == alert for c in each.changes]
    question = watch.conclusion.title if watch.searchable or watch.conclusion.report else ""
    if public := next((each for each in sources if each.url and not each.origin), None):
        title = public.title or public.text
        card = Subject(kind="card", id=f"alert-{alert}", title=title, url=public.url)
        request, question = replace(request, subject=card), question or title
    if question:
        return await research(services, request, question=question)
    claims = list(map(Claim, watch.conclusion.claims))
    return await send(request, await judged(services, request, watch.conclusion.title, claims))


async def _suggest(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    found = await rows(
        db,
        "SELECT id, conclusion ->> 'title' AS title FROM watches WHERE channel_id = %s"
        " AND strpos(lower(id || ' ' || (conclusion ->> 'title')), lower(%s)) > 0"
        " ORDER BY id DESC LIMIT 25",
        [channel.id, typed],
    )
    return [(str(row["id"]), shorten(f"{row['id']} {row['title']}", 100)) for row in found]
