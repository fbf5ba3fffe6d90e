"""What people do with roadmaps: ask for one, list, tick, re-plan and delete."""

from dataclasses import replace
from functools import partial
from typing import Any

from core.base.chat.channels import Channel
from core.base.chat.events import Role
from core.base.chat.message import Field, bold, paragraph, say, text, whisper
from core.base.chat.request import Request, Result, answer
from core.base.chat.router import Action, Feature
from core.base.errors import Problem
from core.base.runs.records import plain
from core.base.runs.run import Graph, start
from core.base.services import Services
from core.base.store.database import Connection
from core.base.text.plain import count, one_line, shorten
from core.base.text.terms import terms
from core.features.roadmaps import commands, records
from core.features.roadmaps.diagnosis import chart_of, diagnose
from core.features.roadmaps.records import MOST_STEPS, Roadmap, Wanted, bar, button, described

_MOST_CHARS = 200
_MOST_IN_CHAT, _MOST_AT_COMMAND_LINE = 20, 1000


def feature(services: Services) -> Feature:
    graph = graph_of(services)
    show, replan = partial(_show, services), partial(_replan, graph)
    return Feature(
        commands={
            commands.ROADMAP: partial(_create, graph),
            commands.LIST: _list_roadmaps,
            commands.SHOW: show,
            commands.DONE: _tick_by_number,
            commands.REPLAN: replan,
            commands.DELETE: _delete,
            commands.PROGRESS: partial(diagnose, services),
        },
        actions={
            records.TICK: Action(handler=_tick),
            records.UNTICK: Action(handler=partial(_tick, undo=True)),
            records.SHOW: Action(handler=show, slow=True),
            records.WITH_THE_WEB: Action(handler=partial(_create, graph, web=True)),
            records.REPLAN: Action(handler=replan),
            records.ASK_TO_DELETE: Action(handler=_ask_to_delete),
            records.DELETE: Action(handler=_delete),
        },
        graphs=(graph,),
        withdrawers={records.ROADMAP: records.withdraw},
        erasers=(records.ERASER,),
        suggesters={commands.ROADMAPS: _suggest},
    )


def wanted_for(topic: str, *, web: bool) -> Wanted:
    topic = topic.strip(" .:!?")
    if not terms(topic):
        raise Problem("bad_usage", "That names no topic.", "Try: roadmap Postgres replication")
    return Wanted(topic=_short(topic, "topic"), web=web)


def graph_of(services: Services) -> Graph:
    def build() -> Any:
        from core.features.roadmaps.graph import roadmap_graph  # LangGraph is slow to load.

        return roadmap_graph(services)

    return Graph(name="roadmap", version=1, build=build)


async def _show(services: Services, request: Request, *, id: str) -> Result:
    roadmap = await _find(request, id)
    chart, notes = await chart_of(services, [roadmap])
    message = replace(records.own_roadmap(roadmap), files=chart)
    return Result(messages=(message,), fields={"roadmap": described(roadmap)}, notes=notes)


async def _find(request: Request, id: str, *, lock: bool = False) -> Roadmap:
    return await records.find(request.db, request.channel.id, id, request.person.key, lock=lock)


async def _replan(
    graph: Graph, request: Request, *, id: str, wish: str = "", web: bool = False
) -> Result:
    roadmap = await _own(request, id, "re-plan")
    if len(roadmap.kept) >= MOST_STEPS:
        cause = f"All {MOST_STEPS} steps have been done, and a roadmap has no room for more."
        raise Problem("nothing_to_plan", cause, "Ask for a new roadmap.")
    web = web or any(not r.document_id for step in roadmap.steps for r in step.lesson.readings)
    wanted = Wanted(topic=roadmap.topic, wish=_short(wish, "wish"), roadmap_id=roadmap.id, web=web)
    title = f"New plan: {roadmap.topic}"
    return await start(
        request, graph, title=title, input=plain(wanted), dedupe=str(roadmap.id), web_asked=web
    )


async def _own(request: Request, id: str, to_do: str) -> Roadmap:
    roadmap = await _find(request, id, lock=True)
    if roadmap.author != request.person.key:
        request.require(Role.MANAGER, f"{to_do} someone else's roadmap")
    return roadmap


def _short(words: str, what: str) -> str:
    if len(words := one_line(words)) > _MOST_CHARS:
        raise Problem("too_long", f"A {what} may have {_MOST_CHARS} characters.", "Shorten it.")
    return words


async def _create(graph: Graph, request: Request, *, topic: str, web: bool = False) -> Result:
    wanted = wanted_for(topic, web=web)
    same = f"{request.person.key} {wanted.topic.casefold()} {web}"
    title = f"Roadmap: {wanted.topic}"
    return await start(request, graph, title=title, input=plain(wanted), dedupe=same, web_asked=web)


async def _list_roadmaps(request: Request) -> Result:
    most = _MOST_IN_CHAT if request.origin else _MOST_AT_COMMAND_LINE
    found = await records.in_channel(request.db, request.channel.id, request.person.key, most)
    if not found:
        return answer(whisper("This channel has no roadmaps yet. Try roadmap TOPIC."), roadmaps=[])
    message = records.private(
        records.SEVERAL,
        (Field(f"{each.id}. {each.topic}", text(bar(each))) for each in found),
        (button(each, f"Open {each.id}", records.SHOW) for each in found),
    )
    return Result(
        messages=(message,),
        fields={"roadmaps": list(map(described, found))},
        notes=(f"Only the newest {most:,} are listed.",) * (len(found) == most),
    )


async def _tick_by_number(request: Request, *, id: str, step: int, undo: bool = False) -> Result:
    steps = (await _find(request, id, lock=True)).steps
    if step > len(steps):
        cause = f"That roadmap has only {count(len(steps), 'step')}."
        raise Problem("not_found", cause, f"See them with roadmaps open {id}.")
    return await _tick(request, id=id, step=str(steps[step - 1].id), undo=undo)


async def _tick(request: Request, *, id: str, step: str, undo: bool = False) -> Result:
    order = [each.id for each in (await _find(request, id, lock=True)).steps]
    if int(step) not in order:
        cause = "That step is no longer part of the roadmap."
        raise Problem("not_found", cause, f"See the present plan with roadmaps open {id}.")
    await request.db.execute(
        "DELETE FROM roadmap_ticks WHERE step_id = %s AND author = %s"
        if undo
        else "INSERT INTO roadmap_ticks VALUES (%s, %s) ON CONFLICT DO NOTHING",
        [int(step), request.person.key],
    )
    roadmap = await _find(request, id)
    message = records.after_tick(roadmap, roadmap.steps[order.index(int(step))])
    return answer(message, roadmap=described(roadmap))


async def _delete(request: Request, *, id: str) -> Result:
    roadmap = await _own(request, id, "delete")
    await records.erase(request.db, roadmap)
    return answer(say(f"Deleted roadmap {roadmap.id}."), deleted=str(roadmap.id))


async def _ask_to_delete(request: Request, *, id: str) -> Result:
    roadmap = await _own(request, id, "delete")
    sure = replace(button(roadmap, "Delete for good", records.DELETE), style="danger")
    question = paragraph("Delete ", bold(roadmap.topic), ", with everyone's ticks?")
    return answer(records.private(roadmap.id, [question], [sure]))


async def _suggest(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    found = await records.in_channel(db, channel.id, "", 100)
    labels = {str(each.id): shorten(f"{each.id}: {each.topic}", 100) for each in found}
    return [(id, label) for id, label in labels.items() if typed.casefold() in label.casefold()]
